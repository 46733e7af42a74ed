"""Cox's model: the design, the posterior of each cause's hazard ratios, and diagnostics."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from app.core.arrays import Bools, Floats, Ints
from app.core.errors import InvalidInputError, NonIdentifiableError
from app.engine.data.design_matrix import Covariates, Design
from app.engine.data.lifetimes import Lifetimes
from app.engine.models.survival.options import require_nonempty_groups
from app.engine.models.survival.regression.coefficients import CoefficientPosterior, fit_coefficients
from app.engine.models.survival.regression.diagnostics import (
    compute_proportional_hazards_p_values,
    count_concordant_pairs,
)
from app.engine.models.survival.regression.partial_likelihood import RiskSets
from app.engine.summaries.estimate import Estimate, get_central_probabilities

GROUP_COVARIATE = "group"
# Without covariates, the groups' hazard ratios are a by-product, which is computed only up to these sizes.
_MAX_IMPLICIT_GROUPS, _MAX_IMPLICIT_CELLS = 20, 10_000_000
# The family-wise level, by Bonferroni's bound, at which proportional hazards are rejected.
_PROPORTIONAL_HAZARDS_LEVEL = 0.01


@dataclass(frozen=True, eq=False)
class RegressionResult:
    """Log hazard ratios per unit of each covariate, in arrays (causes, terms). Undefined values are infinite."""

    names: Sequence[str]
    mean: Floats
    std: Floats
    hazard_ratio: Estimate
    probability_above_zero: Floats
    proportional_hazards_p_values: Floats
    concordance: float

    @property
    def is_time_varying(self) -> Bools:
        """Whether proportional hazards are rejected for each term, for any cause."""
        p_values = self.proportional_hazards_p_values
        return np.asarray((p_values < _PROPORTIONAL_HAZARDS_LEVEL / p_values.size).any(axis=0))


@dataclass(frozen=True, eq=False)
class CoxFit:
    """One posterior for each cause. `rows` has the index in the data of each row of their design matrix."""

    design: Design
    rows: Ints
    posteriors: Sequence[CoefficientPosterior]


def select_design(data: Lifetimes, reference_index: int, reference_levels: Mapping[str, str]) -> Design | None:
    """Return the regression's columns, the groups' indicators first, or None if there is nothing to regress on."""
    group_count, event_count = len(data.cohorts), sum(cohort.event_count for cohort in data.full_cohorts)
    if group_count > 1 and GROUP_COVARIATE in data.covariates:
        raise InvalidInputError("covariates", f"{GROUP_COVARIATE!r} names the groups. Rename this covariate.")
    if data.covariates:
        require_nonempty_groups(data.cohorts)
        if not event_count:
            raise NonIdentifiableError("event", "There is no event, so covariates have no estimable effect. Omit them.")
    elif reference_levels:
        raise InvalidInputError("reference_levels", "There are no covariates. For groups, use `reference_group`.")
    elif not (
        1 < group_count <= _MAX_IMPLICIT_GROUPS
        and 0 < event_count <= _MAX_IMPLICIT_CELLS
        and len(data.time) * group_count * data.cause_count <= _MAX_IMPLICIT_CELLS
        and all(cohort.subject_count for cohort in data.cohorts)
    ):
        return None
    if group_count > 1:
        reference_levels = {**reference_levels, GROUP_COVARIATE: data.group.levels[reference_index]}
    return Design.from_covariates(_get_covariates(data), data.count * data.is_included, reference_levels)


def fit_cox_models(data: Lifetimes, design: Design) -> CoxFit:
    """Fit each cause's hazard, with the other causes' events as censored times."""
    rows = np.flatnonzero(data.is_included)
    rows = rows[np.argsort(data.time[rows])]
    matrix = design.build_matrix(_get_covariates(data), rows)
    entry, time, cause_index, counts = data.entry[rows], data.time[rows], data.cause_index[rows], data.count[rows]
    posteriors = [
        fit_coefficients(RiskSets.from_rows(entry, time, cause_index == cause, counts), matrix, design)
        for cause in range(data.cause_count)
    ]
    return CoxFit(design, rows, posteriors)


def summarize_coefficients(fit: CoxFit, level: float) -> RegressionResult:
    """Return the hazard ratios and diagnostics. The concordance pools the comparable pairs of all causes."""
    posteriors, scales = fit.posteriors, np.array([term.scale for term in fit.design.terms])
    mean, std = np.stack([posterior.compute_moments() for posterior in posteriors], axis=1) / scales
    quantiles = [posterior.compute_quantiles(get_central_probabilities(level)) for posterior in posteriors]
    with np.errstate(over="ignore"):
        hazard_ratio = Estimate(*np.exp(np.stack(quantiles, axis=1) / scales))
    likelihoods = [posterior.likelihood for posterior in posteriors]
    pair_counts = [count_concordant_pairs(each.risk_sets, each.linear_predictor) for each in likelihoods]
    concordant, comparable = np.sum(pair_counts, axis=0)
    return RegressionResult(
        [term.name for term in fit.design.terms],
        mean,
        std,
        hazard_ratio,
        np.array([posterior.compute_probability_above_zero() for posterior in posteriors]),
        np.array([compute_proportional_hazards_p_values(posterior) for posterior in posteriors]),
        concordant / comparable if comparable else np.inf,
    )


def _get_covariates(data: Lifetimes) -> Covariates:
    return {GROUP_COVARIATE: data.group, **data.covariates} if len(data.group.levels) > 1 else data.covariates
