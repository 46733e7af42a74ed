"""Sampling of a Poisson process of atoms: by thinning envelopes, or from a table if the block is large enough."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator

from app.core.arrays import Floats, Ints
from app.core.cancellation import checkpoint
from app.engine.numerics.categorical import sample_categorical
from app.engine.numerics.variates import sample_bernoulli, sample_poisson
from app.engine.processes.base_measure.cells import Cells
from app.engine.processes.base_measure.measure import BaseMeasure
from app.engine.processes.laws.envelope import Envelope
from app.engine.processes.sampling.batch import Batch
from app.engine.processes.sampling.intensity import Intensity
from app.engine.processes.sampling.table_sampler import TableSampler

# A block with fewer items does not amortize the construction of a table.
_MIN_TABLE_ITEMS = 60_000
# A step function with at most this many steps is sampled one constant step at a time.
_MAX_SEPARATE_STEPS = 4
# From this many candidates per cell, Poisson counts per cell are cheaper than a categorical variate per candidate.
_MIN_CANDIDATES_PER_CELL = 20


def amortizes_table(draw_count: int, candidates_per_draw: float) -> bool:
    """Return whether a block is large enough to be sampled from a table."""
    return draw_count * (candidates_per_draw + 1) >= _MIN_TABLE_ITEMS


@dataclass(frozen=True, eq=False)
class PoissonAtomSource:
    """An `AtomSource` for the superposition of thinned envelopes.

    Attributes:
        envelopes: The envelopes, per unit of mass.
        base: The base measure.
        intensity: The intensity of the accepted atoms. If given, large blocks use a `TableSampler`.
    """

    envelopes: list[Envelope]
    base: BaseMeasure
    intensity: Intensity | None = None

    @cached_property
    def candidate_count(self) -> float:
        return sum(sampler.candidate_count for sampler in self._envelope_samplers)

    def sample(self, rng: Generator, draw_count: int, location_rng: Generator | None) -> list[Batch]:
        if amortizes_table(draw_count, self.candidate_count) and self._table_sampler:
            return [self._table_sampler.sample(rng, draw_count, location_rng)]
        return [sampler.sample(rng, draw_count, location_rng) for sampler in self._envelope_samplers]

    @cached_property
    def _envelope_samplers(self) -> Sequence[_ConstantParameterSampler | _VaryingParameterSampler]:
        base = self.base
        if not base.parameter_function.varies:
            return [
                _ConstantParameterSampler(envelope, base.mass, base.parameter_function.minimum)
                for envelope in self.envelopes
            ]
        cells = base.cells
        if len(cells.min_parameter) > _MAX_SEPARATE_STEPS or (cells.min_parameter < cells.max_parameter).any():
            return [_VaryingParameterSampler(envelope, base) for envelope in self.envelopes]
        masses = (base.mass * cells.probabilities).tolist()
        return [
            _ConstantParameterSampler(envelope, masses[cell_index], parameter, (cells, cell_index))
            for envelope in self.envelopes
            for cell_index, parameter in enumerate(cells.min_parameter.tolist())
        ]

    @cached_property
    def _table_sampler(self) -> TableSampler | None:
        return TableSampler.from_intensity(self.intensity) if self.intensity else None


@dataclass(frozen=True)
class _ConstantParameterSampler:
    """Samples one envelope on the entire space, or on one `step`, given as the cells and a cell index."""

    envelope: Envelope
    mass: float
    parameter: float
    step: tuple[Cells, int] | None = None

    @cached_property
    def candidate_count(self) -> float:
        return float(self.mass * self.envelope.rate(self.parameter))

    def sample(self, rng: Generator, draw_count: int, location_rng: Generator | None) -> Batch:
        counts = sample_poisson(rng, self.candidate_count, draw_count)
        columns, keep = self.envelope.propose(rng, int(counts.sum()), self.parameter)
        batch = Batch(counts, columns) if keep is None else Batch(counts, columns).filter_items(keep)
        if not (location_rng and self.step):
            return batch
        cells, cell_index = self.step
        atoms, parameter = cells.sample_locations(location_rng, np.full(batch.item_count, cell_index))
        return batch.assign_columns(atoms=atoms, parameter=parameter)


@dataclass(frozen=True)
class _VaryingParameterSampler:
    """Samples locations at each cell's maximum rate, thins them to the local rate, then samples weights."""

    envelope: Envelope
    base: BaseMeasure

    @cached_property
    def _max_rates(self) -> Floats:
        cells = self.base.cells
        return np.broadcast_to(
            self.envelope.compute_max_rate(cells.min_parameter, cells.max_parameter), cells.min_parameter.shape
        )

    @cached_property
    def _cell_rates(self) -> Floats:
        return self.base.mass * self.base.cells.probabilities * self._max_rates

    @property
    def candidate_count(self) -> float:
        return float(self._cell_rates.sum())

    def sample(self, rng: Generator, draw_count: int, location_rng: Generator | None) -> Batch:
        cells = self.base.cells
        counts, cell_index = self._sample_cells(rng, draw_count)
        atoms, parameter = cells.sample_locations(rng, cell_index)
        checkpoint()
        candidates = Batch(counts, {"atoms": atoms, "parameter": parameter})
        if (cells.min_parameter < cells.max_parameter).any():
            acceptance = self._max_rates.take(cell_index)
            np.divide(self.envelope.rate(parameter), acceptance, out=acceptance)
            candidates = candidates.filter_items(sample_bernoulli(rng, acceptance))
        checkpoint()
        columns, keep = self.envelope.propose(rng, candidates.item_count, candidates["parameter"])
        candidates = candidates.assign_columns(**columns)
        return candidates if keep is None else candidates.filter_items(keep)

    def _sample_cells(self, rng: Generator, draw_count: int) -> tuple[Ints, Ints]:
        """Return the number of candidates in each draw, and the cell index of each candidate."""
        rates = self._cell_rates
        if self.candidate_count < _MIN_CANDIDATES_PER_CELL * len(rates):
            counts = sample_poisson(rng, self.candidate_count, draw_count)
            return counts, sample_categorical(rng, rates, int(counts.sum()))
        cell_counts = rng.poisson(rates, (draw_count, len(rates)))
        return cell_counts.sum(axis=1), np.tile(np.arange(len(rates)), draw_count).repeat(cell_counts.ravel())
