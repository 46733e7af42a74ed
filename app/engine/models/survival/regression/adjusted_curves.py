"""Each group's curves standardized to the covariates of all subjects, their differences, and each profile's curves."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import SFC64, Generator

from app.core.arrays import Bools, Floats
from app.core.progress import report_progress
from app.engine.data.cohort import Cohort
from app.engine.data.lifetimes import Lifetimes
from app.engine.models.survival.comparison import CurveSamples, CurveSummary, GroupComparison, compare_groups
from app.engine.models.survival.follow_up import compute_extrapolation_limit, find_first_interruption_time
from app.engine.models.survival.options import SurvivalOptions
from app.engine.models.survival.regression.baseline import HazardDraws
from app.engine.models.survival.regression.fit import CoxFit
from app.engine.models.survival.regression.partial_likelihood import PartialLikelihood, RiskSets
from app.engine.models.survival.regression.standardization import Population, sample_curves
from app.engine.models.survival.zero_events import widen_before_first_event


@dataclass(frozen=True, eq=False)
class AdjustedResult:
    """The adjusted curves. If `is_stratified`, each group has its own baseline hazard."""

    groups: list[CurveSummary]
    comparisons: list[GroupComparison]
    profiles: list[CurveSummary]
    is_stratified: bool


def compute_adjusted_curves(
    data: Lifetimes, fit: CoxFit, options: SurvivalOptions, is_time_varying: Bools
) -> AdjustedResult:
    """Standardize each group to the covariates of all subjects' first rows, and predict each profile.

    If the groups' hazards are not proportional, a common baseline would give their curves the wrong shapes. Each
    group's baseline is then estimated from its own risk sets, as in a stratified model (Zucker 1998).

    Args:
        is_time_varying: Whether proportional hazards are rejected for each term, shape (terms,).
    """
    cohorts, group_term_count = data.cohorts, len(data.cohorts) - 1
    rng = Generator(SFC64([options.seed, len(cohorts)]))
    requested_times = np.union1d(options.times, options.horizon)
    pooled_draws = HazardDraws.sample(rng, fit.posteriors, cohorts[0].start, requested_times, options.draw_count)
    population = _make_population(rng, data, fit, pooled_draws)
    is_stratified = bool(is_time_varying[:group_term_count].any())
    pooled_limits = _find_time_limits(cohorts)
    profiles: dict[int, CurveSummary] = {}

    def sample_group(index: int) -> CurveSamples:
        """Return the group's standardized curves, and store those of its profiles."""
        draws, limits, row = pooled_draws, pooled_limits, _encode_group(data, fit, index)
        if is_stratified:
            likelihoods = _restrict_to_group(data, fit, index)
            draws = HazardDraws.sample_baseline(rng, likelihoods, draws.steps, draws.modes, draws.coefficients)
            limits = _find_time_limits([cohorts[index]])

        def sample_population(subjects: Population) -> CurveSamples:
            samples = sample_curves(subjects, draws, *limits, options)
            if _has_time_before_first_event(draws, options.times):
                cohort = cohorts[index] if is_stratified else data.pooled_cohort
                strata = (rng.permutation(options.draw_count) + 0.5) / options.draw_count
                widen_before_first_event(samples.curves, strata, cohort, options.times)
            return samples

        for profile_index, profile in enumerate(options.profiles):
            if np.array_equal(profile[:group_term_count], row[:group_term_count]):
                profiles[profile_index] = sample_population(Population.from_profile(profile, draws)).summarize(options)
        return sample_population(population.shift(row, draws.modes))

    reference = sample_group(options.reference_index)
    groups, comparisons = [], []
    for index in range(len(cohorts)):
        report_progress("adjusted curves", 0.6 + 0.4 * index / len(cohorts))
        samples = reference if index == options.reference_index else sample_group(index)
        groups.append(samples.summarize(options))
        if samples is not reference:
            comparisons.append(compare_groups(index, samples, reference, options))
    return AdjustedResult(groups, comparisons, [profiles[index] for index in sorted(profiles)], is_stratified)


def _make_population(rng: Generator, data: Lifetimes, fit: CoxFit, draws: HazardDraws) -> Population:
    first_rows = data.select_first_rows(fit.rows[data.is_at_risk_after(data.cohorts[0].start)[fit.rows]])
    subject_counts = np.zeros(len(data.time))
    subject_counts[first_rows] = data.count[first_rows]
    matrix = fit.posteriors[0].likelihood.matrix
    return Population.from_subjects(rng, matrix, subject_counts[fit.rows], draws, len(data.cohorts) - 1)


def _encode_group(data: Lifetimes, fit: CoxFit, group_index: int) -> Floats:
    """Return a design row with the group's indicators, and 0 for every covariate."""
    group_terms, name = fit.design.terms[: len(data.cohorts) - 1], data.group.levels[group_index]
    row = np.zeros(len(fit.design.terms))
    row[: len(group_terms)] = [term.standardize(term.level == name) for term in group_terms]
    return row


def _restrict_to_group(data: Lifetimes, fit: CoxFit, group_index: int) -> list[PartialLikelihood]:
    """Return each cause's partial likelihood at its mode, for the rows of one group."""
    is_member = data.group.codes[fit.rows] == group_index
    rows, matrix = fit.rows[is_member], fit.posteriors[0].likelihood.matrix[is_member]
    return [
        PartialLikelihood(
            RiskSets.from_rows(data.entry[rows], data.time[rows], data.cause_index[rows] == cause, data.count[rows]),
            matrix,
            posterior.likelihood.linear_predictor[is_member],
        )
        for cause, posterior in enumerate(fit.posteriors)
    ]


def _has_time_before_first_event(draws: HazardDraws, times: Floats) -> bool:
    """Return whether some cause's baseline hazard is still 0 at one of `times` after the start."""
    step_times = draws.steps.last_times
    first_time = times.min(where=times > step_times[0], initial=np.inf)
    return not draws.mean_jumps[:, step_times <= first_time].any(axis=1).all()


def _find_time_limits(cohorts: Sequence[Cohort]) -> tuple[float, float]:
    """Return the `last_time` and the `max_time` of `CurveSamples`, for a baseline that the `cohorts` share."""
    last_time = max(cohort.last_time for cohort in cohorts)
    interruption_time = max(map(find_first_interruption_time, cohorts))
    return last_time, min(compute_extrapolation_limit(cohorts[0].start, last_time), interruption_time)
