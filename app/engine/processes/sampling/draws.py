"""Seeded draws of a truncated process."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial, reduce

import numpy as np
from numpy.random import Generator

from app.core.arrays import Floats
from app.core.cancellation import checkpoint
from app.core.chunks import iterate_chunks
from app.core.cost import Cost
from app.engine.numerics.variates import sample_zero_truncated_poisson
from app.engine.processes.kernel.cost_model import PRODUCTS_PER_VALUE
from app.engine.processes.sampling.atom_sources import (
    AtomSource,
    add_fixed_locations,
    add_locations,
    add_marks,
    sample_fixed_atoms,
)
from app.engine.processes.sampling.batch import Batch, merge_batches
from app.engine.processes.sampling.blocks import (
    BLOCK_ITEMS,
    Block,
    Chunk,
    Stream,
    compute_max_block_size,
    iterate_blocks,
)
from app.engine.processes.sampling.normalization import add_normalized_weights
from app.engine.processes.sampling.outputs import INDEX_LISTS, DrawOutputs
from app.engine.processes.truncation.rounds import Rounds

type _SampledBlock = tuple[Floats, Batch | None]


@dataclass(frozen=True, eq=False)
class Sampler(DrawOutputs):
    """Samples the atoms that a truncation method retains, and computes the requested outputs from them."""

    @cached_property
    def source(self) -> AtomSource:
        return self.method.make_source()

    @cached_property
    def candidate_count(self) -> float:
        """The expected number of atoms in a draw before thinning, including fixed atoms."""
        return self.source.candidate_count + len(self.process.fixed)

    @property
    def draw_work(self) -> float:
        """The work of one draw: candidates × covariates × regions."""
        return self.candidate_count * self.work_per_atom

    def estimate_cost(self, draws: range) -> Cost:
        """Estimate the cost of the draws with these indices."""
        work_per_draw = 1 + self.values_per_draw + self.draw_work * max(1, self.process.max_dimension / 3)
        if "local_correlation" in self.include:
            work_per_draw += 2000 + self.candidate_count * self.values_per_draw / PRODUCTS_PER_VALUE
        atom_count = self.method.expected_atom_count + len(self.process.fixed)
        value_count = self.values_per_draw + atom_count * self.values_per_atom
        return Cost(len(draws) * work_per_draw, self._estimate_memory(draws), len(draws) * value_count)

    def _estimate_memory(self, draws: range) -> float:
        """Estimate the peak bytes of one block and one chunk's outputs. Tests compare this with the measured peak."""
        process, candidate_count = self.process, self.candidate_count
        varies = process.base.parameter_function.varies
        block_size = compute_max_block_size(draws, candidate_count * process.max_dimension)
        array_count = 8 + 4 * varies + 6 * (len(self.lists) > 2) + self.method.is_ordered
        array_count += 4 * ("normalized_weights" in self.lists)
        if self.values_per_atom + self.values_per_draw > 1 or varies:
            array_count += 3 * (process.dimension + process.center_dimension) - 2
        output_per_draw = 4 * (self.draw_work * (self.work_per_atom > 1) + self.values_per_draw)
        output_values = min(output_per_draw * len(draws), max(output_per_draw, 36 * BLOCK_ITEMS))
        # Sorting pads each draw to the length of the longest in its block.
        padding = 2 * (4 + 5 * math.sqrt(candidate_count)) * self.method.is_ordered
        return 8 * (block_size * ((candidate_count + 1) * array_count + padding) + output_values)

    def iterate_tasks(self, seed: int, draws: range) -> Iterator[Callable[[], Chunk]]:
        """Yield tasks that return the chunks of these draws, in order. Each task may run on any thread."""
        # Covariates, regions and times multiply a block's size, so a large block is split into several chunks.
        chunk_size = max(1, int(1.1 * BLOCK_ITEMS / (self.draw_work + self.values_per_draw / 8)))
        max_unsplit_size = max(chunk_size, 4 * BLOCK_ITEMS / max(self.draw_work, self.values_per_draw))
        for block in iterate_blocks(seed, draws, self.candidate_count * self.process.max_dimension):
            if len(block.requested) <= max_unsplit_size:
                yield partial(self._make_chunk, block, block.requested)
                continue
            sampled = self._sample_block(block)
            for chunk in iterate_chunks(len(block.requested), chunk_size):
                yield partial(self._make_chunk, block, block.requested[chunk], sampled)

    def _make_chunk(self, block: Block, draws: range, sampled: _SampledBlock | None = None) -> Chunk:
        """Return the outputs of `draws`, which are indices within `block`."""
        checkpoint()
        total_mass, atoms = sampled or self._sample_block(block)
        if atoms is not None:
            atoms = atoms.slice_draws(draws.start, draws.stop)
        return self.compute_outputs(block.first + draws.start, total_mass[draws.start : draws.stop], atoms)

    def _sample_block(self, block: Block) -> _SampledBlock:
        """Return each draw's total mass and, if any other output is requested, its atoms."""
        rng = block.get_stream(Stream.WEIGHTS)
        location_rng = block.get_stream(Stream.LOCATIONS) if "atoms" in self._source_columns else None
        batches = self.source.sample(rng, block.size, location_rng)
        if len(self.process.fixed):
            batches.append(sample_fixed_atoms(self.process, rng, block.size))
        total_mass = reduce(np.add, (batch.sum_by_draw(batch["weights"]) for batch in batches))
        if not self.lists and len(self.value_shapes) == 1:
            return total_mass, None
        batches = [batch.select_columns(self._source_columns) for batch in batches]
        fixed = batches.pop() if len(self.process.fixed) else None
        diffuse = merge_batches(batches, align_log_weights=True)
        return total_mass, self._add_requested_columns(block, diffuse, fixed, location_rng)

    @cached_property
    def _source_columns(self) -> list[str]:
        """The columns of the source's batches that the requested outputs need."""
        names = ["weights", *(name for name in ("log_weights", "term_index") if name in self.lists)]
        if "normalized_weights" in self.lists:
            names += ["log_weights", "normalized_weights"]
        if self._has_index_lists:
            return [*names, "atoms", "parameter"]
        return [*names, "atoms"] if self.needs_locations else names

    @property
    def _has_index_lists(self) -> bool:
        return any(name in self.lists for name in INDEX_LISTS)

    def _add_requested_columns(
        self, block: Block, atoms: Batch, fixed: Batch | None, location_rng: Generator | None
    ) -> Batch:
        """Merge the fixed and diffuse atoms, adding the derived weights, indices, locations and marks needed."""
        process = self.process
        if "normalized_weights" in self.lists:
            atoms, fixed = add_normalized_weights(atoms, fixed)
        if "log_weights" in self.lists or "normalized_weights" in self.lists:
            atoms = atoms.assign_log_weights()
            fixed = fixed and fixed.assign_log_weights()
        if self._has_index_lists:
            atoms = self._add_indices(block, atoms)
        if location_rng and self.needs_locations:
            atoms = add_locations(atoms, process, location_rng)
            fixed = fixed and add_fixed_locations(fixed, process, location_rng)
        if fixed:
            indices = {name: np.full(fixed.item_count, -1) for name in INDEX_LISTS if name in self.lists}
            fixed = fixed.assign_columns(**indices)
            atoms = merge_batches([fixed, atoms.select_columns(list(fixed.columns))])
        if process.kernel:
            atoms = add_marks(atoms, process.kernel, process.fixed, block.get_stream(Stream.KERNELS))
        return atoms

    def _add_indices(self, block: Block, atoms: Batch) -> Batch:
        """Sample each atom's round and term from their distribution given its weight."""
        weights = atoms["weights"]
        parameter = atoms.columns.get("parameter", self.process.base.parameter_function.minimum)
        if "round_index" in self.lists and isinstance(self.method, Rounds):
            round_index = self.method.sample_round_index(block.get_stream(Stream.ROUNDS), weights, parameter)
            atoms = atoms.assign_columns(round_index=round_index)
        if "term_index" in self.lists and "term_index" not in atoms.columns:
            term_index = sample_zero_truncated_poisson(block.get_stream(Stream.TERMS), weights / parameter)
            atoms = atoms.assign_columns(term_index=term_index)
        return atoms
