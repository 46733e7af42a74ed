"""The jumps of the posterior beta process between event times, of which there are infinitely many.

Two-dimensional arrays have shape (steps, paths). The hazard of a jump π is −log(1 − π).
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
from numpy.random import Generator
from scipy.special import exprel

from app.core.arrays import Floats, Ints, Real
from app.engine.models.survival.posterior import HazardPosterior
from app.engine.numerics.variates import sample_gamma_weights
from app.engine.processes.laws.beta import BetaLaw, make_remainder_envelope
from app.engine.processes.laws.envelope import Envelope, Proposal
from app.engine.processes.truncation.envelopes import make_interval_envelopes

# Past this value of c A₀, or of c, jumps are aggregated and not listed.
MAX_EXPLICIT_UNITS = 30
_LAW = BetaLaw(0)
# A jump with a hazard below δ = 0.05 / (b + 4) is rounded at random to δ or to 0. That preserves the mean hazard, and
# adds at most (bδ)² / 2, or 0.13%, to the variance of the hazard between events.
_RELATIVE_RESOLUTION, _CONCENTRATION_OFFSET = 0.05, 4
# An interval with a smaller mass does not change S in float64.
_MIN_MASS = 2.0**-108
# On the hazard scale, the Lévy measure is a gamma process's plus this finite remainder.
_REMAINDER_ENVELOPE = make_remainder_envelope(_LAW, lambda _: 1.0)
# A weight that rounds to 1 leaves this fraction of S, so that its hazard is finite.
_MIN_FACTOR = 2.0**-54


def estimate_jump_counts(posterior: HazardPosterior) -> Floats:
    """Return about how many jumps `ExplicitJumps` proposes for one path, c ΔA₀ (2 − log bδ), shape (intervals,)."""
    concentration = posterior.concentration
    resolution = _RELATIVE_RESOLUTION * concentration / (concentration + _CONCENTRATION_OFFSET)
    return np.asarray(posterior.mass * (1 + concentration * (2 - np.log(resolution))))


class InterEventJumps(Protocol):
    """The jumps inside the steps of one segment. `survival` is S at the start of each step, and at the last end."""

    @property
    def step_factors(self) -> Floats:
        """∏ (1 − π) over the jumps inside each step."""

    def compute_area_loss(self, survival: Floats, step_count: int) -> Floats:
        """Return the reduction in ∫ S over the first `step_count` steps from jumps inside them, shape (paths,)."""

    def find_median_crossings(self, survival: Floats) -> tuple[Ints, Floats]:
        """Return the indices of the paths that these jumps take to S ≤ ½, and the times at which they do."""


class _OrderedJumps(NamedTuple):
    """Jumps sorted by cell and then by time, with S before and after each relative to S at the start of its step."""

    cell_index: Ints
    time: Floats
    time_to_step_end: Floats
    ratio_before: Floats
    ratio_after: Floats


@dataclass(frozen=True, eq=False)
class ExplicitJumps:
    """Individual jumps. Their times and order are computed only for the cells in which they matter.

    Attributes:
        step_times: The start of the first step, then the end of each.
        cell_index: The flat index of each jump's step and path, shape (jumps,), like the fields after it.
        factors: 1 − π.
        positions: The fraction of its interval's ΔA₀ that precedes each jump.
    """

    posterior: HazardPosterior
    step_times: Floats
    step_factors: Floats
    cell_index: Ints
    interval_index: Ints
    factors: Floats
    positions: Floats

    @classmethod
    def sample(
        cls, rng: Generator, posterior: HazardPosterior, intervals: slice, step_times: Floats, path_count: int
    ) -> ExplicitJumps:
        """Draw the jumps in `intervals` for all paths together, and assign each to a path at random."""
        envelopes = _make_explicit_envelopes(posterior.concentration[intervals].max())
        samples = [_sample_jumps(rng, envelope, posterior, intervals, path_count) for envelope in envelopes]
        interval_index, weights = map(np.concatenate, zip(*samples, strict=True))
        first_cells = step_times[1:].searchsorted(posterior.ends[intervals]) * path_count
        cell_index = first_cells.take(interval_index - intervals.start) + rng.integers(path_count, size=len(weights))
        factors = np.maximum(1 - weights, _MIN_FACTOR)
        step_factors = np.ones((len(step_times) - 1, path_count))
        np.multiply.at(step_factors.reshape(-1), cell_index, factors)
        return cls(posterior, step_times, step_factors, cell_index, interval_index, factors, rng.random(len(factors)))

    def compute_area_loss(self, survival: Floats, step_count: int) -> Floats:
        path_count = survival.shape[1]
        jumps = self._order_jumps(np.flatnonzero(self.cell_index < step_count * path_count))
        losses = survival.take(jumps.cell_index) * (jumps.ratio_before - jumps.ratio_after) * jumps.time_to_step_end
        return np.bincount(jumps.cell_index % path_count, losses, path_count).astype(float)

    def find_median_crossings(self, survival: Floats) -> tuple[Ints, Floats]:
        path_count = survival.shape[1]
        is_in_crossing_step = (survival.take(self.cell_index) > 0.5) & (survival[1:].take(self.cell_index) <= 0.5)
        jumps = self._order_jumps(np.flatnonzero(is_in_crossing_step))
        at_step_start = survival.take(jumps.cell_index)
        crosses = (at_step_start * jumps.ratio_before > 0.5) & (at_step_start * jumps.ratio_after <= 0.5)
        return jumps.cell_index[crosses] % path_count, jumps.time[crosses]

    def _order_jumps(self, selected: Ints) -> _OrderedJumps:
        """Order the `selected` jumps, which include all the jumps of their cells."""
        cell_index = self.cell_index[selected]
        step_index = cell_index // self.step_factors.shape[1]
        time = self.posterior.interpolate_times(self.interval_index[selected], self.positions[selected])
        time_to_step_end = self.step_times[1:][step_index] - time
        # One sort on both keys: the fractional part lies in [0, ½], and increases with time.
        order = np.argsort(cell_index + (1 - time_to_step_end / np.diff(self.step_times)[step_index]) / 2)
        cell_index = cell_index[order]
        totals = np.append(0, np.log(self.factors[selected[order]]).cumsum())
        is_first_in_cell = np.diff(cell_index, prepend=-1) > 0
        totals_before_cell = totals[np.maximum.accumulate(np.arange(len(cell_index)) * is_first_in_cell)]
        ratio_before, ratio_after = np.exp(totals[:-1] - totals_before_cell), np.exp(totals[1:] - totals_before_cell)
        return _OrderedJumps(cell_index, time[order], time_to_step_end[order], ratio_before, ratio_after)


@dataclass(frozen=True, eq=False)
class AggregatedJumps:
    """Each interval's exact total hazard, distributed over it in proportion to A₀. For jumps too many to list."""

    posterior: HazardPosterior
    # Each step is one interval.
    interval_index: Ints
    step_hazard: Floats

    @classmethod
    def sample(cls, rng: Generator, posterior: HazardPosterior, intervals: slice, path_count: int) -> AggregatedJumps:
        """Draw each total as Gamma(c ΔA₀, rate b) plus the remainder's compound Poisson sum."""
        mass, concentration = posterior.mass[intervals], posterior.concentration[intervals]
        hazard = np.zeros((len(mass), path_count))
        steps = np.flatnonzero(mass > _MIN_MASS)
        shape, log_scale = np.repeat([(mass * concentration)[steps], -np.log(concentration[steps])], path_count, axis=1)
        hazard[steps] = sample_gamma_weights(rng, shape, log_scale, len(shape))["weights"].reshape(-1, path_count)

        jump_intervals, jump_weights = _sample_jumps(rng, _REMAINDER_ENVELOPE, posterior, intervals, path_count)
        jump_paths = rng.integers(path_count, size=len(jump_intervals))
        np.add.at(hazard, (jump_intervals - intervals.start, jump_paths), _LAW.compute_hazard(jump_weights))
        return cls(posterior, np.arange(intervals.start, intervals.stop), hazard)

    @cached_property
    def step_factors(self) -> Floats:
        return np.exp(-self.step_hazard)

    def compute_area_loss(self, survival: Floats, step_count: int) -> Floats:
        posterior, index = self.posterior, self.interval_index[:step_count]
        starts, ends = posterior.starts[index], posterior.ends[index]
        # An exponential decrease, adjusted to agree with A₀ at the interval's midpoint (Simpson's rule).
        first_half = posterior.baseline.compute_cumulative_hazard((starts + ends) / 2)
        first_half -= posterior.baseline_at_starts[index]
        fraction = np.divide(
            first_half, posterior.baseline_increments[index], out=np.zeros(step_count), where=first_half > 0
        )
        mean_ratio = exprel(-self.step_hazard[:step_count] * ((1 + 4 * fraction[:, None]) / 3))
        return np.asarray((ends - starts) @ (survival[:step_count] * (1 - mean_ratio)))

    def find_median_crossings(self, survival: Floats) -> tuple[Ints, Floats]:
        at_step_start = survival[:-1]
        step, path = np.nonzero((at_step_start > 0.5) & (at_step_start * self.step_factors <= 0.5))
        fractions = np.log(2 * at_step_start[step, path]) / self.step_hazard[step, path]
        return path, self.posterior.interpolate_times(self.interval_index[step], fractions)


def _make_explicit_envelopes(max_concentration: float) -> list[Envelope]:
    """Return the envelopes of the jumps rounded up to δ, and of those above it."""
    min_hazard = _RELATIVE_RESOLUTION / (max_concentration + _CONCENTRATION_OFFSET)
    # Per unit of mass, the jumps below δ have the total hazard (1 − e^(−bδ)) (1 + δ/4), to order δ².
    rounded = Envelope(
        (lambda concentration: -np.expm1(-concentration * min_hazard) * (1 / min_hazard + 0.25),),
        lambda _rng, count, _concentration: Proposal({"weights": np.full(count, -math.expm1(-min_hazard))}),
    )
    return [rounded, *make_interval_envelopes(_LAW, math.log(min_hazard), math.inf)]


def _sample_jumps(
    rng: Generator, envelope: Envelope, posterior: HazardPosterior, intervals: slice, path_count: int
) -> tuple[Ints, Real]:
    """Return the interval index and the weight π of each jump that `envelope` yields for all paths together."""
    counts = rng.poisson(path_count * posterior.mass[intervals] * envelope.rate(posterior.concentration[intervals]))
    interval_index = np.repeat(np.arange(intervals.start, intervals.stop), counts)
    concentration = np.repeat(posterior.concentration[intervals], counts)
    columns, is_accepted = envelope.propose(rng, len(interval_index), concentration)
    accepted = slice(None) if is_accepted is None else np.flatnonzero(is_accepted)
    return interval_index[accepted], columns["weights"][accepted]
