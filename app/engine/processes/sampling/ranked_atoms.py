"""Sources of atoms in order of descending weight. A large block is sampled in that order, and a small one is sorted."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator

from app.engine.processes.sampling.batch import Batch, merge_batches
from app.engine.processes.sampling.intensity import Intensity
from app.engine.processes.sampling.ordering import sort_by_descending_weight
from app.engine.processes.sampling.poisson_atoms import PoissonAtomSource, amortizes_table
from app.engine.processes.sampling.ranked_table_sampler import RankedTableSampler

# The log weight of a padding atom. It is finite because JSON cannot represent −∞.
_PADDING_LOG_WEIGHT = -1e300


@dataclass(frozen=True, eq=False)
class ThresholdAtomSource:
    """An `AtomSource` of all atoms of `unordered`, whose weights are above a threshold and so cannot underflow."""

    unordered: PoissonAtomSource

    @property
    def candidate_count(self) -> float:
        return self.unordered.candidate_count

    def sample(self, rng: Generator, draw_count: int, location_rng: Generator | None) -> list[Batch]:
        if amortizes_table(draw_count, self.candidate_count) and self._table_sampler:
            return [self._table_sampler.sample(rng, draw_count)]
        batches = self.unordered.sample(rng, draw_count, location_rng)
        return [sort_by_descending_weight([batch.select_columns(["weights", "atoms"]) for batch in batches])]

    @cached_property
    def _table_sampler(self) -> RankedTableSampler | None:
        intensity = self.unordered.intensity
        return RankedTableSampler.from_intensity(intensity) if intensity else None


@dataclass(frozen=True, eq=False)
class LargestAtomSource:
    """An `AtomSource` of the `count` largest atoms.

    Attributes:
        count: The number of atoms in each draw.
        upper: The atoms above a threshold, which suffice for most draws.
        lower: The atoms below it that the other draws may need, if there are any.
        intensity: The intensity of both, if every draw has at least `count` of their atoms.
    """

    count: int
    upper: PoissonAtomSource
    lower: PoissonAtomSource | None
    intensity: Intensity | None

    @property
    def candidate_count(self) -> float:
        return max(self.upper.candidate_count, self.count)

    def sample(self, rng: Generator, draw_count: int, location_rng: Generator | None) -> list[Batch]:
        if amortizes_table(draw_count, self.candidate_count) and self._table_sampler:
            return [self._table_sampler.sample_largest(rng, draw_count, self.count)]
        names = ["weights", "log_weights", *(["atoms"] if location_rng else [])]
        batches = [batch.select_columns(names) for batch in self.upper.sample(rng, draw_count, location_rng)]
        short_draws = np.flatnonzero(np.sum([batch.counts for batch in batches], axis=0) < self.count)
        if len(short_draws) and self.lower:
            lower_batches = self.lower.sample(rng, len(short_draws), location_rng)
            extra = sort_by_descending_weight([batch.select_columns(names) for batch in lower_batches], self.count)
            counts = np.zeros(draw_count, np.int64)
            counts[short_draws] = extra.counts
            batches.append(Batch(counts, extra.columns))
        atoms = sort_by_descending_weight(batches, self.count)
        if (atoms.counts < self.count).any():
            atoms = merge_batches([atoms, self._make_padding(atoms, location_rng)], align_log_weights=True)
        return [atoms]

    @cached_property
    def _table_sampler(self) -> RankedTableSampler | None:
        return RankedTableSampler.from_intensity(self.intensity) if self.intensity else None

    def _make_padding(self, atoms: Batch, location_rng: Generator | None) -> Batch:
        """Return atoms of weight 0 that fill each draw to `count`. A negative discount gives finitely many atoms."""
        counts = self.count - atoms.counts
        padding_count = int(counts.sum())
        columns = {"weights": np.zeros(padding_count), "log_weights": np.full(padding_count, _PADDING_LOG_WEIGHT)}
        if location_rng and "atoms" in atoms.columns:
            columns["atoms"] = self.upper.base.distribution.sample(location_rng, padding_count)
        return Batch(counts, columns)
