"""Each group's unadjusted posterior curves, and their differences from the reference group's."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import SFC64, Generator

from app.core.arrays import Floats, Ints
from app.core.progress import report_progress
from app.engine.data.cohort import Cohort
from app.engine.models.survival.comparison import CurveSamples, CurveSummary, GroupComparison, compare_groups
from app.engine.models.survival.event_merging import merge_events
from app.engine.models.survival.follow_up import compute_extrapolation_limit, find_first_interruption_time
from app.engine.models.survival.options import SurvivalOptions, find_small_groups
from app.engine.models.survival.path_summary import PathSummarizer
from app.engine.models.survival.paths import FINAL_HAZARD, PathSampler
from app.engine.models.survival.posterior import HazardPosterior
from app.engine.models.survival.prior import WeibullBaseline
from app.engine.models.survival.restricted_mean import compute_calibrated_quantiles, compute_rmst_moments
from app.engine.models.survival.zero_events import widen_before_first_event
from app.engine.summaries.bands import SimultaneousBand
from app.engine.summaries.contrasts import make_lattice_pairing
from app.engine.summaries.estimate import Estimate, get_central_probabilities

# The number of lattice points for a difference, per draw: at each time, and for the RMST and the median.
CURVE_POINTS_PER_DRAW, SCALAR_POINTS_PER_DRAW = 0.15, 2.5


@dataclass(frozen=True, eq=False)
class GroupResult:
    """One group's estimates. Arrays have shape (times,), or (causes, times) for cumulative incidences.

    Values that only the default prior would determine are infinite.

    Attributes:
        survival_moments: The exact posterior mean and standard deviation of S.
        band: The lower and upper bounds of the simultaneous band.
        rmst_moments: The exact posterior mean and standard deviation of the restricted mean.
    """

    cohort: Cohort
    baseline: WeibullBaseline
    at_risk: Ints
    kaplan_meier: Floats
    aalen_johansen: Floats
    summary: CurveSummary
    survival_moments: tuple[Floats, Floats]
    mean_incidence: Floats
    band: tuple[Floats, Floats]
    rmst_moments: tuple[float, float]


class _TimeLimits(NamedTuple):
    """The times past which a group's results are undefined, because only the default prior would determine them.

    Attributes:
        summaries: The limit for its restricted mean and its differences from other groups.
        curves: The limit for its own curves, which continue under the prior while any group is followed.
    """

    summaries: float
    curves: float


def fit_group_curves(
    cohorts: Sequence[Cohort], options: SurvivalOptions, *, compare: bool, progress_fraction: float
) -> tuple[list[GroupResult], list[GroupComparison]]:
    """Summarize every group's posterior and, if `compare`, its difference from the reference group's.

    The posteriors are independent, so differences pair their quantiles on a lattice. Progress is reported from 0 to
    `progress_fraction`.
    """
    curve_order = make_lattice_pairing(CURVE_POINTS_PER_DRAW * options.draw_count)
    scalar_order = make_lattice_pairing(SCALAR_POINTS_PER_DRAW * options.draw_count)
    is_small = find_small_groups(cohorts)
    last_time = max(cohort.last_time for cohort in cohorts)

    def fit(index: int) -> tuple[GroupResult, CurveSamples]:
        rng = Generator(SFC64([options.seed, index]))
        limits = _find_time_limits(cohorts[index], last_time, options, is_small=is_small[index])
        return _fit_group(cohorts[index], options, rng, limits, (len(curve_order) * compare, len(scalar_order)))

    report_progress("curves", 0)
    reference_result, reference = fit(options.reference_index)
    if compare:
        reference = reference.permute(curve_order, scalar_order)
    results, comparisons = [], []
    for index in range(len(cohorts)):
        if index == options.reference_index:
            results.append(reference_result)
            continue
        report_progress("curves", progress_fraction * index / len(cohorts))
        result, samples = fit(index)
        results.append(result)
        if compare:
            comparisons.append(compare_groups(index, samples, reference, options))
    return results, comparisons


def _find_time_limits(cohort: Cohort, last_time: float, options: SurvivalOptions, *, is_small: bool) -> _TimeLimits:
    """Return the limits of a group's results, where `last_time` is the last observed time of any group."""
    if options.baseline:
        return _TimeLimits(np.inf, np.inf)
    has_reached_zero = cohort.ends_with_event and not is_small
    limit = np.inf if has_reached_zero else compute_extrapolation_limit(cohort.start, cohort.last_time)
    interruption_time = find_first_interruption_time(cohort)
    curve_limit = limit if is_small else max(limit, last_time)
    return _TimeLimits(min(limit, interruption_time), min(curve_limit, interruption_time))


def _fit_group(
    cohort: Cohort, options: SurvivalOptions, rng: Generator, limits: _TimeLimits, quantile_counts: tuple[int, int]
) -> tuple[GroupResult, CurveSamples]:
    """Return the group's result, and equally spaced quantiles: `quantile_counts` of its curves and of its scalars."""
    times, horizon, level = options.times, options.horizon, options.level
    curve_count, scalar_count = quantile_counts
    prior, requested_times = options.make_prior(cohort), np.append(times, horizon)
    final_hazard = prior.baseline.compute_cumulative_hazard(cohort.last_time) + FINAL_HAZARD + 1
    end = max(prior.baseline.invert_cumulative_hazard(final_hazard), requested_times.max())
    posterior = HazardPosterior.from_cohort(cohort, prior, end).split_intervals(requested_times)

    rmst_moments = compute_rmst_moments(posterior, horizon)
    moments = posterior.compute_moments(times)
    band = SimultaneousBand.from_moments(*moments, posterior.compute_jump_sizes(times))
    sampler = PathSampler.from_posterior(merge_events(posterior, times, horizon), requested_times)
    probabilities = np.append(get_central_probabilities(level), (np.arange(curve_count) + 0.5) / curve_count)
    paths = PathSummarizer(times, band, horizon, probabilities).summarize_paths(sampler, rng, options.draw_count)
    quantiles = paths.quantiles
    if options.baseline is None:
        widen_before_first_event(quantiles, probabilities, cohort, times)
    curves = Estimate(*np.moveaxis(quantiles[:, :, :3], 2, 0))

    median_ranks = ((np.arange(scalar_count) + 0.5) * options.draw_count / scalar_count).astype(int)
    samples = CurveSamples(
        quantiles[:, :, 3:],
        compute_calibrated_quantiles(paths.rmst_samples, *rmst_moments, scalar_count),
        np.sort(paths.median_samples)[median_ranks],
        min(cohort.last_time, limits.summaries),
        limits.summaries,
    )
    kaplan_meier, aalen_johansen = cohort.compute_product_limit(times)
    band_low, band_high = band.compute_bounds(paths.max_deviations, Estimate(*(each[0] for each in curves)), level)

    def mask_undetermined(values: Floats) -> Floats:
        return np.where(times > limits.curves, np.inf, values)

    masked_curves = Estimate(*map(mask_undetermined, curves))
    result = GroupResult(
        cohort,
        prior.baseline,
        at_risk=cohort.count_at_risk(times),
        kaplan_meier=kaplan_meier,
        aalen_johansen=aalen_johansen,
        summary=CurveSummary(masked_curves, samples.estimate_median(level), samples.estimate_rmst(options)),
        survival_moments=(mask_undetermined(moments[0]), mask_undetermined(moments[1])),
        mean_incidence=mask_undetermined(posterior.compute_mean_incidence(times)),
        band=(mask_undetermined(band_low), mask_undetermined(band_high)),
        rmst_moments=rmst_moments if horizon <= limits.summaries else (np.inf, np.inf),
    )
    return result, samples
