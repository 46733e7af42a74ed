"""The survival model: posterior curves for each group, their differences, and proportional hazards regression."""

from dataclasses import dataclass

from app.core.cost import Cost
from app.core.errors import NonIdentifiableError
from app.core.progress import report_progress
from app.engine.data.lifetimes import Lifetimes
from app.engine.models.survival.comparison import GroupComparison
from app.engine.models.survival.cost import MAX_LOG_RANK_WORK, estimate_log_rank_work, estimate_survival_cost
from app.engine.models.survival.group_curves import GroupResult, fit_group_curves
from app.engine.models.survival.log_rank import LogRankTest, compute_log_rank
from app.engine.models.survival.options import SurvivalOptions, select_default_start
from app.engine.models.survival.regression.adjusted_curves import AdjustedResult, compute_adjusted_curves
from app.engine.models.survival.regression.fit import (
    CoxFit,
    RegressionResult,
    fit_cox_models,
    summarize_coefficients,
)
from app.engine.models.survival.warning_messages import (
    describe_groups,
    describe_proportional_hazards,
    describe_risk_sets,
)


@dataclass(frozen=True, eq=False)
class SurvivalResult:
    """The results of an analysis.

    Attributes:
        comparisons: Adjusted if there are covariates.
        log_rank: The test for any event, then for each of several causes.
        suggested_start: A later start that avoids an empty or exhausted risk set, if the given one does not.
    """

    groups: list[GroupResult]
    comparisons: list[GroupComparison]
    log_rank: list[LogRankTest]
    regression: RegressionResult | None
    adjusted: AdjustedResult | None
    suggested_start: float | None
    warnings: list[str]


class SurvivalModel:
    """Hjort's beta process for each group's cumulative hazard, and Cox's model across groups and covariates."""

    def estimate_cost(self, data: Lifetimes, options: SurvivalOptions) -> Cost:
        """Return the cost, whose work is affine in `options.draw_count`."""
        return estimate_survival_cost(data, options)

    def fit(self, data: Lifetimes, options: SurvivalOptions) -> SurvivalResult:
        """Estimate each group's curves, compare the groups with the reference, and fit the regression if any."""
        cohorts = data.cohorts
        groups, comparisons = fit_group_curves(
            cohorts,
            options,
            compare=len(cohorts) > 1 and not data.covariates,
            progress_fraction=0.4 if data.covariates else 0.9,
        )
        regression = adjusted = None
        report_progress("regression", 0.4 if data.covariates else 0.9)
        if cox_fit := _fit_regression(data, options):
            regression = summarize_coefficients(cox_fit, options.level)
            if data.covariates:
                adjusted = compute_adjusted_curves(data, cox_fit, options, regression.is_time_varying)
                comparisons = adjusted.comparisons
        log_rank = []
        if len(cohorts) > 1 and estimate_log_rank_work(data) <= MAX_LOG_RANK_WORK:
            causes = range(data.cause_count if data.cause_count > 1 else 0)
            log_rank = [compute_log_rank(data.full_cohorts, cause) for cause in (None, *causes)]
        default_start = select_default_start(cohorts)
        suggested_start = default_start if default_start > cohorts[0].start else None
        warnings = [*describe_risk_sets(data, options, suggested_start), *describe_groups(groups, options)]
        if regression and adjusted:
            warnings += describe_proportional_hazards(regression, adjusted)
        return SurvivalResult(groups, comparisons, log_rank, regression, adjusted, suggested_start, warnings)


def _fit_regression(data: Lifetimes, options: SurvivalOptions) -> CoxFit | None:
    """Fit Cox's model. Without covariates it is a by-product, whose failure does not fail the request."""
    try:
        return fit_cox_models(data, options.design) if options.design else None
    except NonIdentifiableError:
        if data.covariates:
            raise
        return None
