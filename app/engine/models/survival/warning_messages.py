"""The warnings of a survival analysis."""

from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np

from app.engine.data.lifetimes import Lifetimes
from app.engine.data.names import format_names
from app.engine.models.survival.follow_up import find_interruptions
from app.engine.models.survival.group_curves import GroupResult
from app.engine.models.survival.options import SurvivalOptions, find_small_groups
from app.engine.models.survival.regression.adjusted_curves import AdjustedResult
from app.engine.models.survival.regression.fit import RegressionResult


def describe_risk_sets(data: Lifetimes, options: SurvivalOptions, suggested_start: float | None) -> Iterator[str]:
    """Yield warnings about a default start that is later than 0, and about each group's first interruption."""
    if data.curve_start > data.start:
        yield (
            f"Late entry leaves a risk set empty or exhausted before {data.curve_start:g}, so the curves, medians and "
            f"restricted means are conditional on survival to {data.curve_start:g} (given_survival_to). Hazard ratios "
            "and the log-rank test use all rows."
        )
    consequence = "its curve after that depends on the prior" if options.baseline else "its later results are null"
    for cohort in data.cohorts:
        for start, end, is_exhausted in find_interruptions(cohort)[:1]:
            cause = f"No subject in group {cohort.name!r} is at risk from {start:g} to {end:g}"
            if is_exhausted:
                cause = f"Every subject at risk in group {cohort.name!r} has an event at {start:g}, before others enter"
            is_avoidable = suggested_start is not None and end <= suggested_start
            remedy = f" Set given_survival_to to {suggested_start:g} or later." if is_avoidable else ""
            yield f"{cause}, so {consequence}.{remedy}"
    if empty := [cohort.name for cohort in data.cohorts if not cohort.subject_count]:
        yield f"No subject in group {format_names(empty)} is ever at risk, so its curve is the prior's."


def describe_groups(groups: Sequence[GroupResult], options: SurvivalOptions) -> Iterator[str]:
    """Yield warnings about small groups, and about groups whose follow-up ends before the horizon."""
    cohorts = [group.cohort for group in groups]
    if small := [cohort.name for cohort in compress(cohorts, find_small_groups(cohorts))]:
        yield (
            f"Very few subjects are in group {format_names(small)}. Such a group sets neither the default horizon "
            "nor the default reference_group. Check whether its name is a misspelling."
        )
    without_rmst = [group.cohort for group in groups if np.isinf(group.summary.rmst.estimate)]
    if unfollowed := [cohort for cohort in without_rmst if cohort.last_time < options.horizon]:
        yield (
            f"The horizon {options.horizon:g} is past the follow-up of group "
            f"{format_names([cohort.name for cohort in unfollowed])}, so the restricted mean is null there. "
            f"Give a horizon of at most {min(cohort.last_time for cohort in unfollowed):g}."
        )


def describe_proportional_hazards(regression: RegressionResult, adjusted: AdjustedResult) -> Iterator[str]:
    """Yield a warning about the coefficients that change over time, and how the adjusted curves treat them."""
    if names := list(compress(regression.names, regression.is_time_varying)):
        treatment = (
            "The adjusted curves and profiles therefore use a separate baseline hazard for each group, and treat only "
            "the covariates' hazard ratios as constant."
            if adjusted.is_stratified
            else "The adjusted curves and profiles treat it as constant."
        )
        yield (
            f"The hazard ratio of {format_names(names)} changes over time (see proportional_hazards), so its "
            f"coefficient is an average over follow-up. {treatment}"
        )
