"""Merges runs of small fixed jumps, so that the cost of a path does not grow with the number of events."""

import numpy as np

from app.core.arrays import Bools, Floats, Ints
from app.core.cancellation import checkpoint
from app.engine.models.survival.posterior import HazardPosterior

# A posterior with at most this many intervals is not merged.
MAX_UNMERGED_INTERVALS = 500
# The limits of one run: its expected hazard, its change in log b, and its length as a fraction of the RMST's range.
_MAX_HAZARD, _MAX_LOG_CONCENTRATION_CHANGE, _MAX_TIME_FRACTION = 0.05, 0.2, 0.02
# In posterior standard deviations of log S: the zone around S = ½, and the maximum hazard of a run inside it.
_MEDIAN_ZONE, _MEDIAN_RESOLUTION = 4.5, 0.1


def find_run_starts(sizes: Floats, is_forced_end: Bools) -> Ints:
    """Return the first index of each run of consecutive items whose `sizes` sum to about 1.

    An item with a size of at least ½ is a run by itself, and a run always ends where `is_forced_end`.
    """
    is_large = sizes >= 0.5
    is_start = np.append(True, is_large[1:] | is_large[:-1] | is_forced_end[:-1])
    totals = np.minimum(sizes, 1).cumsum()
    totals_since_start = totals - np.maximum.accumulate(totals * is_start)
    is_start[1:] |= np.diff(np.floor(totals_since_start)) > 0
    return np.flatnonzero(is_start)


def merge_events(posterior: HazardPosterior, times: Floats, horizon: float) -> HazardPosterior:
    """Replace the fixed jumps of each run of intervals by one beta jump at their hazard-weighted mean time.

    The new jump has the first two moments of ∏(1 − π), and is exact if no subject enters or is censored in the run.
    Runs end at `times` and `horizon`, which are interval ends, so that E S is unchanged there.
    """
    if len(posterior.ends) <= MAX_UNMERGED_INTERVALS:
        return posterior
    is_forced_end = np.diff(posterior.prior_concentration, append=np.nan) != 0
    is_forced_end[posterior.ends.searchsorted([posterior.ends[0], horizon, *times])] = True
    first = find_run_starts(_compute_interval_sizes(posterior, horizon), is_forced_end)
    last = np.append(first[1:], len(posterior.ends)) - 1
    checkpoint()

    def sum_runs(values: Floats) -> Floats:
        return np.add.reduceat(values, first)

    # The harmonic mean of b under A₀ preserves each run's mass.
    prior_concentration = posterior.prior_concentration[last]
    mass = sum_runs(posterior.mass)
    at_risk = np.divide(sum_runs(posterior.mass * posterior.at_risk), mass, out=posterior.at_risk[last], where=mass > 0)
    event_counts, survivor_weight = posterior.event_counts[last], posterior.survivor_weight[last]
    cause_fractions = posterior.cause_fractions[last]

    hazard = sum_runs(posterior.event_hazard)
    merged = np.flatnonzero((last > first) & (hazard > 0))
    hazard = hazard[merged]
    # For Beta(d, s): d/s = expm1(hazard) and d/(s (s + d + 1)) = expm1(log ratio).
    odds = np.expm1(hazard)
    survivor_weight[merged] = (odds / np.expm1(sum_runs(posterior.event_log_ratio)[merged]) - 1) / (1 + odds)
    event_counts[merged] = odds * survivor_weight[merged]
    cause_hazards = sum_runs(posterior.cause_fractions * posterior.event_hazard[:, None])
    cause_fractions[merged] = cause_hazards[merged] / hazard[:, None]

    run_ends = posterior.ends[last]
    jump_times = run_ends.copy()
    mean_times = sum_runs(posterior.event_hazard * posterior.ends)[merged] / hazard
    jump_times[merged] = np.clip(mean_times, posterior.ends[first[merged]], run_ends[merged])

    # A run is the interval up to its jump, followed by one without a jump unless that would be empty.
    ends = np.union1d(jump_times, run_ends)
    run_index = run_ends.searchsorted(ends)
    has_jump = ends == jump_times[run_index]
    return HazardPosterior(
        posterior.baseline,
        ends,
        prior_concentration[run_index],
        at_risk[run_index],
        event_counts[run_index] * has_jump,
        survivor_weight[run_index],
        cause_fractions[run_index] * has_jump[:, None],
    )


def _compute_interval_sizes(posterior: HazardPosterior, horizon: float) -> Floats:
    """Return the fraction of a run's limits that each interval uses."""
    hazard = posterior.mass + posterior.event_hazard
    log_concentration = np.log(posterior.concentration)
    sizes = hazard / _MAX_HAZARD
    sizes += np.abs(np.diff(log_concentration, prepend=log_concentration[0])) / _MAX_LOG_CONCENTRATION_CHANGE
    if (rmst_range := horizon - posterior.ends[0]) > 0:
        sizes += (posterior.ends - posterior.starts) * (posterior.ends <= horizon) / (_MAX_TIME_FRACTION * rmst_range)
    std = np.sqrt(posterior.log_moment_ratio)
    is_near_median = np.abs(posterior.log_mean + np.log(2)) < _MEDIAN_ZONE * std
    sizes[is_near_median] += posterior.event_hazard[is_near_median] / (_MEDIAN_RESOLUTION * std[is_near_median])
    return sizes
