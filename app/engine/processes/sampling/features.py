"""Exact sampling of feature matrices, in time proportional to their nonzero entries.

An observation contains an atom of hazard t with probability 1 − e^(−t). The atoms that occur in M observations form a
finite Poisson process. Each has a truncated geometric first row, and occurs independently in the later rows.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from numpy.random import Generator

from app.core.arrays import Ints
from app.core.cost import Cost
from app.engine.numerics.variates import sample_truncated_geometric
from app.engine.processes.kernel.kernel import Kernel
from app.engine.processes.process import Process
from app.engine.processes.sampling.atom_sources import (
    AtomSource,
    add_fixed_locations,
    add_locations,
    add_marks,
    sample_fixed_atoms,
    squeeze_scalar_points,
)
from app.engine.processes.sampling.batch import Batch, merge_batches
from app.engine.processes.sampling.blocks import (
    ATOM_LAYOUT,
    Block,
    Chunk,
    Stream,
    compute_max_block_size,
    iterate_blocks,
)
from app.engine.processes.sampling.feature_entries import sample_entries
from app.engine.processes.truncation.envelopes import make_observed_atom_source

# Tail bounds on a draw fail with probability e^(−20), about 2e-9.
_TAIL_EXPONENT = 20
# The factor by which a draw at its tail bound may exceed the work limit.
_TAIL_WORK_ALLOWANCE = 4
_ATOM_LISTS = ("atoms", "weights", "centers", "decays")
_LAYOUT = ATOM_LAYOUT._replace(atom_index="column")


@dataclass(frozen=True, eq=False)
class FeatureSampler:
    """Samples sparse matrices with `observation_count` rows and one column for each fixed or observed atom."""

    process: Process
    observation_count: int

    def __post_init__(self) -> None:
        law = self.process.law
        max_shape = self.process.fixed.masses.max(initial=0)
        max_scale = max(law.compute_hazard_scale(parameter) for parameter in self._parameter_extremes)
        max_weight = max_scale * (math.sqrt(max_shape) + math.sqrt(2 * _TAIL_EXPONENT)) ** 2
        law.observation.validate_max_weight(max_weight, law.parameter_name)

    @property
    def _parameter_extremes(self) -> tuple[float, float]:
        parameter_function = self.process.base.parameter_function
        return parameter_function.minimum, parameter_function.maximum

    @cached_property
    def source(self) -> AtomSource:
        return make_observed_atom_source(self.process.law, self.process.base, self.observation_count)

    @cached_property
    def candidate_count(self) -> float:
        """The expected number of atoms in a draw before thinning, including fixed atoms."""
        return self.source.candidate_count + len(self.process.fixed)

    @cached_property
    def expected_entry_count(self) -> float:
        """The expected number of nonzero entries in a draw, before thinning by a kernel."""
        law, base, fixed = self.process.law, self.process.base, self.process.fixed
        diffuse_per_row = base.mass * base.compute_mean(partial(law.compute_feature_count, 1))
        fixed_per_row = float(law.compute_fixed_presence(fixed.masses, fixed.parameters).sum())
        return self.observation_count * (diffuse_per_row + fixed_per_row)

    @property
    def max_entry_count(self) -> float:
        """Bernstein's tail bound on the number of entries. A single large atom can fill an entire column."""
        law, mean = self.process.law, self.expected_entry_count
        weight_scale = max(law.cumulant(3, value) / law.cumulant(2, value) for value in self._parameter_extremes)
        variance_ratio = 1 + self.observation_count * min(weight_scale, 1)
        jump_scale = 1 + self.observation_count * min(weight_scale, 1 / 3)
        return float(mean + math.sqrt(2 * _TAIL_EXPONENT * mean * variance_ratio) + _TAIL_EXPONENT * jump_scale)

    @property
    def items_per_draw(self) -> float:
        return self.expected_entry_count + self.candidate_count * self.process.max_dimension

    @property
    def draw_work(self) -> float:
        """The work of one draw, for comparison with the per-draw limit."""
        return max(self.expected_entry_count, self.candidate_count, self.max_entry_count / _TAIL_WORK_ALLOWANCE)

    def estimate_cost(self, draws: range) -> Cost:
        """Estimate the expected cost of the draws with these indices."""
        process, entry_count = self.process, self.expected_entry_count
        atom_value_count = self.candidate_count * (2 + process.dimension + process.center_dimension)
        work = 1 + entry_count * max(1, process.center_dimension / 3) + atom_value_count
        value_count = 2 + entry_count * (2 + len(process.law.observation.entry_fields)) + atom_value_count
        memory = entry_count * self._entry_bytes + 8 * (3 * atom_value_count + 8 * self.candidate_count + 12)
        block_size = compute_max_block_size(draws, self.items_per_draw)
        return Cost(len(draws) * work, block_size * memory, len(draws) * value_count)

    @property
    def tail_event_memory(self) -> float:
        """The bytes that a draw with `max_entry_count` entries needs beyond the estimate of `estimate_cost`."""
        return (self.max_entry_count - self.expected_entry_count) * self._entry_bytes

    @property
    def _entry_bytes(self) -> int:
        return 8 * (8 + 3 * len(self.process.law.observation.entry_fields) + 2 * self.process.center_dimension)

    def iterate_tasks(self, seed: int, draws: range) -> Iterator[Callable[[], Chunk]]:
        """Yield tasks that return the chunks of these draws, in order. Each task may run on any thread."""
        return (partial(self._make_chunk, block) for block in iterate_blocks(seed, draws, self.items_per_draw))

    def _make_chunk(self, block: Block) -> Chunk:
        start, stop = block.requested.start, block.requested.stop
        entries, features = (batch.slice_draws(start, stop) for batch in self._sample_block(block))
        shape = np.stack([np.full(stop - start, self.observation_count), features.counts])
        atoms = squeeze_scalar_points(features.select_columns(_ATOM_LISTS), self.process)
        return Chunk(block.first + start, stop - start, {"shape": shape}, (entries, atoms), _LAYOUT)

    def _sample_block(self, block: Block) -> tuple[Batch, Batch]:
        """Return the entries of a block's matrices, and their features in column order."""
        process, observation = self.process, self.process.law.observation
        rng = block.get_stream(Stream.WEIGHTS)
        features = self._sample_features(rng, block.size)
        entries = sample_entries(rng, features, self.observation_count)
        if process.kernel:
            features = add_marks(features, process.kernel, process.fixed, rng)
            features, entries = _thin_by_kernel(rng, process.kernel, features, entries)
        values = observation.sample_entry_values(rng, features["weights"], entries["feature"])
        features, column_index = _sort_by_first_row(rng, features, self.observation_count)
        entries = entries.assign_columns(column=column_index[entries["feature"]], **values)
        return entries.select_columns(["row", "column", *observation.entry_fields]), features

    def _sample_features(self, rng: Generator, draw_count: int) -> Batch:
        """Sample the fixed and observed atoms, with their `hazard` and `first_row` (−1 for a fixed atom)."""
        process, law = self.process, self.process.law
        batches = self.source.sample(rng, draw_count, location_rng=rng)
        observed = merge_batches([batch.select_columns(["weights", "atoms"]) for batch in batches])
        observed = add_locations(observed, process, rng)
        hazards = np.minimum(law.compute_hazard(observed["weights"]), 1e3)
        first_row = sample_truncated_geometric(rng, hazards, self.observation_count)
        observed = observed.assign_columns(hazard=hazards, first_row=first_row)
        if not len(process.fixed):
            return observed
        fixed = sample_fixed_atoms(process, rng, draw_count).select_columns(["weights"])
        fixed = add_fixed_locations(fixed, process, rng)
        fixed = fixed.assign_columns(
            hazard=law.compute_hazard(fixed["weights"]), first_row=np.full(fixed.item_count, -1)
        )
        return merge_batches([fixed, observed])


def _thin_by_kernel(rng: Generator, kernel: Kernel, features: Batch, entries: Batch) -> tuple[Batch, Batch]:
    """Keep each entry with probability equal to its kernel value, and update the features' `first_row`.

    A diffuse feature with no remaining entry gets the row count as its first row.
    """
    feature_index = entries["feature"]
    separation = kernel.shape.compute_separation(
        kernel.covariates.take(entries["row"], axis=1), features["centers"].take(feature_index, axis=1)
    )
    kernel_values = kernel.shape.evaluate(separation, features["decays"][feature_index])
    entries = entries.filter_items(rng.random(entries.item_count) < kernel_values)
    first_row = np.where(features["first_row"] < 0, -1, len(kernel))
    np.minimum.at(first_row, entries["feature"], entries["row"])
    return features.assign_columns(first_row=first_row), entries


def _sort_by_first_row(rng: Generator, features: Batch, row_count: int) -> tuple[Batch, Ints]:
    """Order the features as columns: fixed atoms, then the others by first row, omitting those that never occur.

    Returns:
        The ordered features, and the column index of each item of `features`.
    """
    first_row, feature_count = features["first_row"], features.item_count
    positions = features.compute_positions()
    # Ties are broken at random. Otherwise the first columns would all come from the first envelope.
    key = np.where(first_row < 0, positions - feature_count, first_row + rng.random(feature_count) / 2)
    ordered = features.select_columns(_ATOM_LISTS).assign_columns(feature=np.arange(feature_count)).sort_items(key)
    column_index = np.empty(feature_count, dtype=np.int64)
    column_index[ordered["feature"]] = positions
    if first_row.max(initial=0) >= row_count:
        ordered = ordered.filter_items(first_row[ordered["feature"]] < row_count)
    return ordered, column_index
