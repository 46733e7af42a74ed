"""Method `complete`: samples the masses of regions and the paths of a process without truncation and without atoms."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from numpy.random import Generator

from app.core.arrays import Floats
from app.core.cancellation import checkpoint
from app.core.chunks import iterate_chunks
from app.core.cost import Cost
from app.core.errors import UnsupportedError
from app.engine.numerics.variates import AtomColumns
from app.engine.processes.base_measure.regions import Regions
from app.engine.processes.masses.mass_sampler import MassDraws, MassSampler
from app.engine.processes.masses.partition import Aggregation, Partition, build_partition, estimate_split_count
from app.engine.processes.process import Process
from app.engine.processes.sampling.blocks import Block, Chunk, Stream, compute_max_block_size, iterate_blocks

# Above this mean cumulative mass, survival is below exp(−745), which is 0 in float64, with probability 1 − 1e-14.
_MAX_SURVIVAL_MASS = 1000
_CHUNK_SIZE = 65536


@dataclass(frozen=True, eq=False)
class UntruncatedSampler:
    """Samples the total mass, the mass of each of `regions`, and the paths at the sorted `times`, jointly."""

    process: Process
    regions: Regions | None = None
    times: Floats | None = None

    def __post_init__(self) -> None:
        process = self.process
        if process.kernel:
            raise UnsupportedError(
                "method", "Method complete samples no atoms, and a kernel needs them. Use method rounds or ranked."
            )
        process.fixed.require_locations_for(self.regions)
        if self.times is not None:
            if process.dimension > 1:
                raise UnsupportedError(
                    "times",
                    f"Paths need a one-dimensional base, and this one has {process.dimension} coordinates. "
                    "Use regions instead of times.",
                )
            process.fixed.require_locations("times")

    @property
    def lists(self) -> list[str]:
        """The names of the per-atom outputs, of which there are none."""
        return []

    @cached_property
    def value_shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape of each output in one draw."""
        shapes: dict[str, tuple[int, ...]] = {"total_mass": ()}
        if self.regions is not None:
            shapes["region_mass"] = (len(self.regions),)
        if self.times is not None:
            shapes |= dict.fromkeys(self.process.law.observation.paths, (len(self.times),))
        return shapes

    @property
    def values_per_draw(self) -> int:
        return sum(shape[0] if shape else 1 for shape in self.value_shapes.values())

    @property
    def planning_memory(self) -> float:
        """The approximate peak bytes of building the partition, which `draw_work` and `estimate_cost` do."""
        time_count = 0 if self.times is None else len(self.times)
        cell_count = time_count + estimate_split_count(self.process, self.regions)
        bytes_per_cell = 600.0 if self.process.base.needs_quadrature else 300.0
        return bytes_per_cell * cell_count + 30 * len(self.process.fixed)

    @property
    def draw_work(self) -> float:
        """The work of one draw, in the units of `Cost`."""
        return 1.5 * self._mass_sampler.variate_count + 4 * len(self.process.fixed) + self._addition_count / 16

    def estimate_cost(self, draws: range) -> Cost:
        """Estimate the cost of the draws with these indices."""
        block_elements = compute_max_block_size(draws, self._elements_per_draw) * (self._elements_per_draw + 1)
        component_count = len(self._partition.components.masses)
        memory = 8 * (10 * block_elements + 16 * component_count + 2 * self._addition_count)
        return Cost(len(draws) * (self.draw_work + self.values_per_draw), memory, len(draws) * self.values_per_draw)

    def iterate_tasks(self, seed: int, draws: range) -> Iterator[Callable[[], Chunk]]:
        """Yield independent tasks that sample consecutive blocks of `draws`."""
        return (partial(self._sample_block, block) for block in iterate_blocks(seed, draws, self._elements_per_draw))

    def _sample_block(self, block: Block) -> Chunk:
        """Sample and sum the whole block before slicing it, because NumPy's order of additions depends on the shape."""
        rng, requested = block.get_stream(Stream.WEIGHTS), block.requested
        values = _aggregate_draws(self._mass_sampler.sample_masses(rng, block.size), self._partition.diffuse)
        if len(self.process.fixed):
            fixed_values = _aggregate_draws(self._sample_fixed_atoms(rng, block.size), self._partition.fixed)
            for name, fixed_value in fixed_values.items():
                values[name] += fixed_value
        values = {name: array[..., requested.start : requested.stop] for name, array in values.items()}
        if "cumulative_hazard" in values:
            # ∏(1 − π) ≥ 1 − Σπ, which the approximate hazard of an aggregated term may violate slightly.
            values["survival"] = np.maximum(np.exp(-values["cumulative_hazard"]), 1 - values["cumulative_mass"])
        return Chunk(block.first + requested.start, len(requested), {name: values[name] for name in self.value_shapes})

    @cached_property
    def _partition(self) -> Partition:
        return build_partition(self.process, self.regions, self.times)

    @cached_property
    def _mass_sampler(self) -> MassSampler:
        law, components = self.process.law, self._partition.components
        time_stops = self._partition.diffuse.time_stops
        needs_hazard = None
        if time_stops is not None and "survival" in self.value_shapes:
            mean_masses = components.masses * law.cumulant(1, components.parameters)
            needs_hazard = mean_masses.cumsum() < _MAX_SURVIVAL_MASS
            needs_hazard[time_stops[-1] :] = False
        return law.make_mass_sampler(components, needs_hazard)

    @property
    def _addition_count(self) -> int:
        """The number of additions per draw that give the masses of the regions."""
        trees = self._partition.diffuse.region_sums, self._partition.fixed.region_sums
        return sum(tree.addition_count for tree in trees if tree)

    @cached_property
    def _elements_per_draw(self) -> float:
        """The number of array elements that one draw occupies at a time, which determines the block size."""
        return max(self._mass_sampler.variate_count / 2 + 2 * len(self.process.fixed), self.values_per_draw / 2)

    def _sample_fixed_atoms(self, rng: Generator, draw_count: int) -> MassDraws:
        law, fixed, order = self.process.law, self.process.fixed, self._partition.fixed_order
        weights = np.empty((len(order), draw_count))
        for chunk in iterate_chunks(len(order), 1 + _CHUNK_SIZE // draw_count):
            atoms = order[chunk].repeat(draw_count)
            columns = law.sample_fixed_weights(rng, fixed.masses[atoms], fixed.parameters[atoms], len(atoms))
            weights[chunk] = columns["weights"].reshape(-1, draw_count)
        return MassDraws(weights, law.compute_hazard(weights) if "survival" in self.value_shapes else None)


def _aggregate_draws(draws: MassDraws, aggregation: Aggregation) -> AtomColumns:
    """Return the additive outputs by name, with the draws on the last axis."""
    checkpoint()
    values: AtomColumns = {}
    if aggregation.region_sums is not None:
        values["region_mass"] = aggregation.region_sums.compute_sums(draws.weights)
    if aggregation.time_stops is None:
        return values | {"total_mass": draws.weights.sum(axis=0)}
    if draws.hazards is not None:
        values["cumulative_hazard"] = _compute_prefix_sums(draws.hazards)[aggregation.time_stops]
    prefix_sums = _compute_prefix_sums(draws.weights)
    return values | {"total_mass": prefix_sums[-1].copy(), "cumulative_mass": prefix_sums[aggregation.time_stops]}


def _compute_prefix_sums(values: Floats) -> Floats:
    """Return the sums of the first 0, 1, ..., all rows."""
    sums = np.zeros((len(values) + 1, values.shape[1]))
    values.cumsum(axis=0, out=sums[1:])
    return sums
