"""The occurrence response, and its serializer."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from pydantic import Field

from app.core.cancellation import checkpoint
from app.engine.data.presences import PresenceData
from app.engine.models.occurrence.model import OccurrenceOptions
from app.engine.models.occurrence.prior import KernelBetaPrior
from app.engine.models.occurrence.result import OccurrenceFit
from app.engine.models.occurrence.screening import Screening
from app.engine.processes.base_measure.distributions import Choice
from app.engine.summaries.estimate import Estimate
from app.schemas.common.base import ResponseModel, is_nested
from app.schemas.common.estimate import NumberEstimate
from app.schemas.common.table_source import DataResponse
from app.schemas.occurrence.covariates import decode_points
from app.schemas.occurrence.request import OccurrencePrior, OccurrenceRequest

Point = float | str | list[float | str]
_MAX_LISTED_OUTLIERS = 5


class PointEstimate(ResponseModel):
    """An estimate and an interval at `level` for each coordinate, in the format of the covariates."""

    estimate: Point | None = Field(description="The estimate.")
    low: float | list[float | None] | None = Field(description="The lower bound. Null for a categorical covariate.")
    high: float | list[float | None] | None = Field(description="The upper bound. Null for a categorical covariate.")


class FeatureResponse(ResponseModel):
    """The response curve of one feature. Its estimates are null if it has no presence."""

    label: str = Field(description="Its name.")
    incidence: int = Field(description="The number of observations that contain it.")
    center: PointEstimate = Field(description="The point at which its probability is highest.")
    decay: NumberEstimate = Field(description="The rate at which its probability decays with distance, in `scales`.")
    weight: NumberEstimate = Field(description="Its probability at `center`.")
    gain: float | None = Field(
        description="The fraction of its cross-validated log loss that the covariates remove. It can be negative. "
        "Null if the feature is present at only one site, or absent from only one."
    )
    optimum: Point | None = Field(description="The point of `at` where its `probabilities` peak.")


class OccurrenceResponse(DataResponse):
    labels: list[str] = Field(description="The features, in the order of the data.")
    at: list[Point] = Field(
        description="The prediction points. In the default grid of new sites, the last coordinate varies fastest."
    )
    probabilities: list[list[float]] = Field(
        description="Point × feature: the probability that an observation at the point contains the feature."
    )
    new_features: list[float] = Field(
        description="For each point, the expected number of unseen features in one observation there."
    )
    features: list[FeatureResponse] = Field(description="One entry for each label.")
    gain: float = Field(
        description="The fraction of the cross-validated log loss that the covariates remove. "
        "Whole sites are left out. A value near 0 means that the covariates do not help at a new site."
    )
    sites: int = Field(description="The number of sites: groups of observations that are visits to the same place.")
    warnings: list[str] = Field(description="Observations that were excluded, and longitudes that were unwrapped.")
    prior: OccurrencePrior = Field(description="The given or estimated prior.")
    scales: list[float] = Field(description="The length scale that divides each coordinate in the prior's kernel.")
    level: float = Field(description="The probability of each interval.")
    integration_error: float | None = Field(
        None, description="With a given prior: the estimated maximum error of a probability."
    )


def serialize_occurrence(
    request: OccurrenceRequest, data: PresenceData, options: OccurrenceOptions, fit: OccurrenceFit
) -> dict[str, Any]:
    """Return the document that `OccurrenceResponse` describes."""
    as_lists, estimates = is_nested(request.data.covariates), fit.estimates
    if request.prior:
        unset_fields = {"base", "fixed_atoms"} - request.prior.model_fields_set
        prior = request.prior.model_dump(exclude_none=True, exclude=unset_fields)
    else:
        prior = _serialize_estimated_prior(estimates.prior, as_lists)
    points = decode_points(fit.points, data.levels, as_lists)
    return {
        "labels": data.labels,
        "at": points.tolist() if data.levels else points,
        "probabilities": fit.probabilities,
        "new_features": estimates.new_features,
        "features": list(_serialize_features(data, fit, as_lists)),
        "gain": estimates.gain,
        "sites": estimates.site_count,
        "scales": estimates.prior.kernel.scales,
        **({} if estimates.integration_error is None else {"integration_error": estimates.integration_error}),
        "prior": prior,
        "level": options.level,
        "warnings": list(_describe_screening(data, fit.screening, as_lists)),
    }


def _serialize_features(data: PresenceData, fit: OccurrenceFit, as_lists: bool) -> Iterator[dict[str, Any]]:
    atoms = fit.estimates.atoms
    bounds = np.array([atoms.center.low, atoms.center.high], dtype=object)
    bounds[:, list(data.levels)] = None
    center = Estimate(
        decode_points(atoms.center.estimate, data.levels, as_lists), *(bounds.mT if as_lists else bounds[:, 0])
    )
    columns = {
        name: zip(*(values.tolist() for values in estimate), strict=True)
        for name, estimate in {"center": center, "decay": atoms.decay, "weight": atoms.weight}.items()
    }
    gains = iter(fit.estimates.feature_gains.tolist())
    optima = decode_points(fit.points[:, fit.probabilities.argmax(axis=0)], data.levels, as_lists).tolist()
    rows = zip(data.labels, data.incidences.tolist(), fit.is_estimated.tolist(), optima, strict=True)
    for label, incidence, is_estimated, optimum in rows:
        checkpoint()
        feature: dict[str, Any] = {"label": label, "incidence": int(incidence)}
        for name, column in columns.items():
            feature[name] = dict(zip(Estimate._fields, next(column) if is_estimated else [None] * 3, strict=True))
        gain = next(gains) if is_estimated else math.nan
        yield feature | {"gain": None if math.isnan(gain) else gain, "optimum": optimum if is_estimated else None}


def _describe_screening(data: PresenceData, screening: Screening, as_lists: bool) -> Iterator[str]:
    if screening.copy_count > 1:
        yield f"Every record occurs {screening.copy_count} times, so only one copy of the table was used."
    if screening.outlier_indices:
        indices = list(screening.outlier_indices[:_MAX_LISTED_OUTLIERS])
        points = decode_points(data.covariates[:, indices], data.levels, as_lists).tolist()
        listed = ", ".join(f"{index} at {point}" for index, point in zip(indices, points, strict=True))
        yield (
            f"{len(screening.outlier_indices):,} of the observations were excluded, because a covariate is far outside "
            f"the range of all others. By zero-based index: {listed}. Check these for errors or missing-value codes."
        )
    for axis in screening.unwrapped_axes:
        yield (
            f"Covariate {axis} was taken as a longitude that crosses 180°, so 360 was added to its negative values. "
            "The default grid, `center` and `prior` use these longitudes."
        )


def _serialize_estimated_prior(prior: KernelBetaPrior, as_lists: bool) -> dict[str, Any]:
    assert isinstance(prior.centers, Choice)
    assert isinstance(prior.decays, Choice)
    return {
        "kind": "kernel_beta",
        "mass": prior.mass,
        "concentration": prior.strengths.nodes[0] - prior.discount,
        "discount": prior.discount,
        "kernel": {
            "kind": "gaussian",
            "centers": {"kind": "choice", "values": decode_points(prior.centers.points, {}, as_lists)},
            "decay": {"kind": "choice", "values": prior.decays.points[0], "probabilities": prior.decays.probabilities},
        },
    }
