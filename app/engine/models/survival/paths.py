"""Samples a group's posterior paths together, one segment of time after another, so that memory is bounded."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from app.core.arrays import Bools, Floats, Ints
from app.core.cancellation import checkpoint
from app.engine.models.survival.interevent_jumps import (
    MAX_EXPLICIT_UNITS,
    AggregatedJumps,
    ExplicitJumps,
    InterEventJumps,
    estimate_jump_counts,
)
from app.engine.models.survival.posterior import HazardPosterior
from app.engine.numerics.variates import sample_beta_logits

# Paths end where the expected hazard between events has reached this value.
FINAL_HAZARD = 50.0
# Aggregated intervals end at these expected hazards, which are densest where S is large.
AGGREGATED_LEVELS = FINAL_HAZARD * np.linspace(0, 1, 2048) ** 2
# Explicit intervals are split at this many jumps for each path, which bounds a segment's memory.
_JUMPS_PER_INTERVAL = 4
# The hazard of Beta(d, s) is a sum of exponentials with rates s, …, s + d − 1. Below this d/s the rates are nearly
# equal, and a gamma variate replaces the sum, with a relative error in skewness under 0.1%.
_MAX_GAMMA_ODDS = 0.1
# A segment has about this many items over all its paths. A step is one item, and a jump several.
_SEGMENT_ITEMS = 131072
_ITEMS_PER_JUMP = 4


class PathSegment(NamedTuple):
    """Consecutive steps of the paths that are still active.

    Attributes:
        times: The start of the first step, then the end of each, shape (steps + 1,).
        path_index: The active paths, shape (paths,).
        survival: S at `times`, shape (steps + 1, paths).
        interval_index: The posterior's interval that ends with each step, shape (steps,).
    """

    times: Floats
    path_index: Ints
    survival: Floats
    jumps: InterEventJumps
    interval_index: Ints


@dataclass(frozen=True, eq=False)
class PathSampler:
    """A partition of time into steps, each of which ends at a fixed jump or a requested time.

    Attributes:
        is_aggregated: Whether the jumps inside each interval are aggregated, shape (intervals,).
        cumulative_items: The size of one path up to the end of each interval, shape (intervals,).
        step_intervals: The interval that ends with each step, shape (steps,).
    """

    posterior: HazardPosterior
    last_requested_time: float
    is_aggregated: Bools
    cumulative_items: Floats
    step_intervals: Ints

    @classmethod
    def from_posterior(cls, posterior: HazardPosterior, times: Floats) -> PathSampler:
        """Plan steps whose ends include `times`, which are ends of the posterior's intervals."""
        final_time = posterior.find_crossing_times(posterior.mass, np.array([FINAL_HAZARD])).min(initial=np.inf)
        splits = posterior.find_crossing_times(posterior.mass, AGGREGATED_LEVELS)
        concentration = posterior.prior_concentration[posterior.ends.searchsorted(splits)]
        needs_split = _should_aggregate(posterior, concentration, posterior.baseline.compute_cumulative_hazard(splits))
        posterior = posterior.split_intervals(np.append(splits[needs_split], _find_switch_times(posterior)), final_time)

        hazard_at_midpoints = posterior.baseline_at_starts + posterior.baseline_increments / 2
        is_aggregated = _should_aggregate(posterior, posterior.prior_concentration, hazard_at_midpoints)
        jump_counts = np.where(is_aggregated, 0, estimate_jump_counts(posterior))
        splits = posterior.find_crossing_times(jump_counts, np.arange(0, jump_counts.sum(), _JUMPS_PER_INTERVAL))
        coarse_ends, posterior = posterior.ends, posterior.split_intervals(splits)
        is_aggregated = is_aggregated[coarse_ends.searchsorted(posterior.ends)]

        is_step_end = (posterior.event_counts > 0) | is_aggregated | np.append(is_aggregated[1:], True)
        is_step_end[posterior.ends.searchsorted(np.minimum(np.append(times, splits), posterior.ends[-1]))] = True
        items = is_step_end + _ITEMS_PER_JUMP * np.where(is_aggregated, 1, estimate_jump_counts(posterior))
        return cls(posterior, times.max(), is_aggregated, items.cumsum(), np.flatnonzero(is_step_end))

    def iterate_segments(self, rng: Generator, path_count: int) -> Iterator[PathSegment]:
        """Yield segments in order. After `last_requested_time` only medians remain, so a path ends once S ≤ ½."""
        posterior = self.posterior
        active, current, first = np.arange(path_count), np.ones(path_count), 0
        while len(active) and first < len(posterior.ends):
            checkpoint()
            intervals = slice(first, self._find_segment_stop(first, len(active)))
            interval_index = self.step_intervals[slice(*self.step_intervals.searchsorted([first, intervals.stop]))]
            times = np.append(posterior.starts[first], posterior.ends[interval_index])
            jumps: InterEventJumps = (
                AggregatedJumps.sample(rng, posterior, intervals, len(active))
                if self.is_aggregated[first]
                else ExplicitJumps.sample(rng, posterior, intervals, times, len(active))
            )
            survival = np.empty((len(times), len(active)))
            survival[0] = current
            # Row by row, since np.cumprod is several times slower along the first axis.
            for step, index in enumerate(interval_index):
                np.multiply(survival[step], jumps.step_factors[step], out=survival[step + 1])
                if posterior.event_counts[index]:
                    survival[step + 1] *= np.exp(-self._sample_event_hazards(rng, index, len(active)))
            yield PathSegment(times, active, survival, jumps, interval_index)
            current, first = survival[-1], intervals.stop
            if times[-1] >= self.last_requested_time:
                active, current = active[current > 0.5], current[current > 0.5]

    def _find_segment_stop(self, first: int, path_count: int) -> int:
        """Return the interval after the segment, which ends with a step and is all explicit or all aggregated."""
        items, is_aggregated = self.cumulative_items[first:], self.is_aggregated[first:]
        is_same_kind = ~np.maximum.accumulate(is_aggregated != is_aggregated[0])
        length = np.count_nonzero((items <= items[0] + _SEGMENT_ITEMS / path_count) & is_same_kind)
        return int(self.step_intervals[self.step_intervals.searchsorted(first + length - 1)]) + 1

    def _sample_event_hazards(self, rng: Generator, index: int, path_count: int) -> Floats:
        """Return −log(1 − π) for the fixed jump at the end of the interval `index`, shape (paths,)."""
        events, survivors = self.posterior.event_counts[index], self.posterior.survivor_weight[index]
        if events == 1:
            return np.asarray(rng.standard_exponential(path_count) / survivors)
        if events < _MAX_GAMMA_ODDS * survivors:
            # The scale is the geometric mean of the extreme rates' inverses, and the shape preserves E(1 − π).
            scale = (survivors * (survivors + events - 1)) ** -0.5
            return rng.gamma(self.posterior.event_hazard[index] / np.log1p(scale), scale, path_count)
        return np.logaddexp(0, sample_beta_logits(rng, events, survivors, path_count))


def _find_switch_times(posterior: HazardPosterior) -> Floats:
    """Return the times inside intervals at which c A₀ from the start reaches `MAX_EXPLICIT_UNITS`."""
    hazards = posterior.baseline_at_starts[0] + MAX_EXPLICIT_UNITS / posterior.prior_concentration
    increments = hazards - posterior.baseline_at_starts
    is_inside = (increments > 0) & (increments < posterior.baseline_increments)
    return np.asarray(posterior.baseline.invert_cumulative_hazard(hazards[is_inside]))


def _should_aggregate(posterior: HazardPosterior, concentration: Floats, baseline_hazard: Floats) -> Bools:
    """Return whether c, or c A₀ from the start, is too large for jumps to be listed."""
    units: Floats = concentration * np.maximum(baseline_hazard - posterior.baseline_at_starts[0], 1)
    return units > MAX_EXPLICIT_UNITS
