"""Converts a survival result to the JSON document that `SurvivalResponse` describes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from app.core.arrays import Real
from app.engine.data.design_matrix import Design
from app.engine.data.lifetimes import Lifetimes
from app.engine.models.survival.comparison import CurveSummary, GroupComparison
from app.engine.models.survival.group_curves import GroupResult
from app.engine.models.survival.log_rank import LogRankTest
from app.engine.models.survival.model import SurvivalResult
from app.engine.models.survival.options import SurvivalOptions
from app.engine.models.survival.regression.fit import RegressionResult
from app.engine.summaries.contrasts import Contrast
from app.engine.summaries.estimate import Estimate, mask_where
from app.schemas.survival.request import SurvivalPrior, SurvivalRequest

type JsonObject = dict[str, Any]


def serialize_result(
    request: SurvivalRequest, data: Lifetimes, options: SurvivalOptions, result: SurvivalResult
) -> JsonObject:
    """Return the response document, whose lists of numbers are arrays."""
    causes = data.cause_names if data.cause_count > 1 else ()
    adjusted, group_names = result.adjusted, data.group.levels
    groups = [
        _serialize_group(group, causes, has_default_prior=options.baseline is None)
        | {"adjusted": adjusted and _serialize_summary(adjusted.groups[index], causes)}
        for index, group in enumerate(result.groups)
    ]
    comparisons = [
        {"group": group_names[comparison.group_index], "against": group_names[options.reference_index]}
        | _serialize_comparison(comparison, causes)
        for comparison in result.comparisons
    ]
    prior = (request.prior or SurvivalPrior()).model_dump(exclude_none=True)
    regression, design = result.regression, options.design
    return {
        "times": options.times,
        "horizon": options.horizon,
        "given_survival_to": data.cohorts[0].start,
        "level": options.level,
        "prior": {"guess": groups[0]["guess"]} | prior if len(groups) == 1 else prior,
        "draws": options.draw_count,
        "seed": options.seed,
        "groups": groups,
        "comparisons": comparisons,
        "log_rank": _serialize_log_rank(result.log_rank, causes) if result.log_rank else None,
        "regression": regression and design and _serialize_regression(regression, design, causes),
        "profiles": [_serialize_summary(profile, causes) for profile in adjusted.profiles] if adjusted else [],
        "suggested_start": result.suggested_start,
        "warnings": result.warnings,
    }


def _serialize_group(group: GroupResult, causes: Sequence[str], *, has_default_prior: bool) -> JsonObject:
    cohort, document = group.cohort, _serialize_summary(group.summary, causes)
    document["survival"] |= zip(("mean", "std"), map(_mask_infinite, group.survival_moments), strict=True)
    document["survival"] |= zip(("band_low", "band_high"), map(_mask_infinite, group.band), strict=True)
    document["restricted_mean"] |= zip(("mean", "std"), map(_mask_infinite, group.rmst_moments), strict=True)
    for index, cause in enumerate(document["causes"]):
        cause["events"] = int(cohort.event_counts[:, index].sum())
        cause["aalen_johansen"] = group.aalen_johansen[index]
        cause["cumulative_incidence"]["mean"] = _mask_infinite(group.mean_incidence[index])
    return {
        "name": cohort.name,
        "subjects": cohort.subject_count,
        "events": cohort.event_count,
        "never_at_risk": cohort.never_at_risk,
        "left_before_start": cohort.left_before_start,
        "last_time": cohort.last_time,
        "guess": {"kind": "exponential", "mean": group.baseline.scale} if has_default_prior else None,
        "at_risk": group.at_risk,
        "kaplan_meier": group.kaplan_meier,
        **document,
    }


def _serialize_summary(summary: CurveSummary, causes: Sequence[str]) -> JsonObject:
    survival, *incidences = (Estimate(*curve).to_dict() for curve in zip(*summary.curves, strict=True))
    return {
        "survival": survival,
        "median": summary.median.to_dict(),
        "restricted_mean": summary.rmst.to_dict(),
        "causes": _serialize_causes(causes, incidences),
    }


def _serialize_comparison(comparison: GroupComparison, causes: Sequence[str]) -> JsonObject:
    curves = zip(*comparison.curves.difference, comparison.curves.probability_above_zero, strict=True)
    survival, *incidences = (Contrast(Estimate(*bounds), probability).to_dict() for *bounds, probability in curves)
    return {
        "restricted_mean": comparison.rmst.to_dict(),
        "median": comparison.median.to_dict(),
        "survival": survival,
        "causes": _serialize_causes(causes, incidences),
    }


def _serialize_causes(causes: Sequence[str], incidences: Sequence[JsonObject]) -> list[JsonObject]:
    return [{"name": name, "cumulative_incidence": curve} for name, curve in zip(causes, incidences, strict=True)]


def _serialize_log_rank(tests: Sequence[LogRankTest], causes: Sequence[str]) -> JsonObject:
    by_cause = [{"name": name} | test._asdict() for name, test in zip(causes, tests[1:], strict=True)]
    return tests[0]._asdict() | {"causes": by_cause}


def _serialize_regression(regression: RegressionResult, design: Design, causes: Sequence[str]) -> JsonObject:
    coefficients, tests = [], []
    for index in np.ndindex(regression.mean.shape):
        cause_index, term_index = index
        term: JsonObject = {"name": regression.names[term_index]} | ({"cause": causes[cause_index]} if causes else {})
        coefficients.append(
            term
            | {
                "mean": float(regression.mean[index]),
                "std": float(regression.std[index]),
                "hazard_ratio": Estimate(*(values[index] for values in regression.hazard_ratio)).to_dict(),
                "probability_above_zero": float(regression.probability_above_zero[index]),
            }
        )
        tests.append(term | {"p_value": _mask_infinite(regression.proportional_hazards_p_values[index])})
    return {
        "coefficients": coefficients,
        "reference_levels": {name: levels[0] for name, levels in design.levels.items()},
        "concordance": _mask_infinite(regression.concordance),
        "proportional_hazards": tests,
    }


def _mask_infinite(value: Real) -> Real:
    return mask_where(np.isinf(value), value)
