"""The response to a factorization request."""

import math
from typing import Any, Literal

import numpy as np
from pydantic import Field

from app.core.arrays import Floats
from app.engine.data.matrix import DataMatrix
from app.engine.models.factorization.gaussian.usage import KERNEL_KIND
from app.engine.models.factorization.options import FactorizationOptions
from app.engine.models.factorization.result import CountFactorization, Factorization, GaussianFactorization, KernelMarks
from app.schemas.common.base import ResponseModel
from app.schemas.common.table_source import DataResponse
from app.schemas.factorization.request import FactorizationRequest

_MIN_STABILITY = 0.9
_MAX_LISTED_FACTORS = 10
_MAX_PROCESS_COVARIATES = 1000


class Factor(ResponseModel):
    name: str = Field(description="Its name in `factor_names`, or else `factor_` and its index.")
    share: float = Field(
        description="The fraction of the total count, or of the standardized variance, that it explains."
    )
    usage: float = Field(description="The fraction of observations that use it.")
    stability: float | None = Field(
        description="Its mean cosine similarity to its match in each restart. A factor below 0.9 is often not "
        "reproduced with another seed, and is named in `warnings`. Null for known loadings."
    )
    center: float | list[float] | None = Field(None, description="With covariates: the point where it is most used.")
    decay: float | None = Field(None, description="With covariates: ψ in its kernel, exp(−ψ × squared distance).")


class ImputedEntries(ResponseModel):
    """The missing entries in row-major order, with predictions and central intervals at `level`."""

    row: list[int] = Field(description="Each entry's observation, from 0.")
    column: list[int] = Field(description="Each entry's feature, from 0.")
    estimate: list[float] = Field(description="The predictive medians; for `gaussian`, the means.")
    low: list[float] = Field(description="The intervals' lower bounds.")
    high: list[float] = Field(description="The intervals' upper bounds.")
    mean: list[float] = Field(description="The predictive means. For overdispersed counts they exceed the medians.")


class FactorizationResponse(DataResponse):
    """Factors come most important first. Known loadings keep their order."""

    likelihood: Literal["negative_binomial", "gaussian"] = Field(description="The likelihood that was fitted.")
    factor_count: int = Field(description="The number of factors.")
    truncated: bool = Field(description="Whether the fit reached `max_factors`.")
    labels: list[str] = Field(description="The name of each feature.")
    observation_names: list[str] | None = Field(None, description="The name of each observation, if they have names.")
    seed: int = Field(description="The seed that repeats this fit.", json_schema_extra={"format": "int64"})
    level: float = Field(description="The probability of the intervals in `imputed`.")
    loadings: list[list[float]] = Field(description="Factors × features. For counts, each row sums to 1.")
    scores: list[list[float]] = Field(
        description="Observations × factors; exactly 0 where a factor is not used. For counts, the expected count."
    )
    factors: list[Factor] = Field(description="A summary of each factor.")
    dispersion: float | None = Field(None, description="For counts: the negative binomial size r, or null for Poisson.")
    clustering: float | None = Field(
        None, description="For counts: c in the variance (1 + c) × mean + mean² / r, or null for Poisson."
    )
    offsets: list[float] | None = Field(None, description="For `gaussian`: each feature's value with no factor.")
    noise: list[float] | None = Field(None, description="For `gaussian`: each feature's residual standard deviation.")
    covariate_scales: list[float] | None = Field(
        None, description="The divisor of each coordinate in distances, and in the covariates of `process`."
    )
    imputed: ImputedEntries = Field(description="Predictions of the missing entries.")
    fitted: list[list[float]] | None = Field(None, description="With `include`: observations × features.")
    process: dict[str, Any] = Field(description="The fitted prior, which `/v1/sample` accepts.")
    warnings: list[str] = Field(
        description="Notes on unstable factors, on entries that look like typos, and on reaching `max_factors`."
    )


def serialize_result(
    request: FactorizationRequest, data: DataMatrix, options: FactorizationOptions, result: Factorization
) -> dict[str, Any]:
    """Return the JSON document of `FactorizationResponse`."""
    factor_count = len(result.loadings)
    is_truncated = options.loadings is None and factor_count >= options.max_factors
    document: dict[str, Any] = {
        "likelihood": options.likelihood,
        "factor_count": factor_count,
        "truncated": is_truncated,
        "labels": list(data.labels),
        **({"observation_names": list(data.observation_names)} if data.observation_names else {}),
        "seed": options.seed,
        "level": options.level,
        "loadings": result.loadings,
        "scores": result.scores,
        "factors": _serialize_factors(request, result),
        "imputed": {
            "row": result.imputation.rows,
            "column": result.imputation.columns,
            **result.imputation.values.to_dict(),
            "mean": result.imputation.means,
        },
        **({"fitted": result.compute_fitted()} if options.include_fitted else {}),
    }
    warnings = [f"The fit reached max_factors = {factor_count}. Raise it to find more."] if is_truncated else []
    warnings += _describe_outliers(data, result) + _describe_unstable_factors(result)
    if isinstance(result, CountFactorization):
        size, clustering = result.dispersion or (None, None)
        process = {"kind": "gamma", "mass": result.mass, "scale": result.scale}
        document |= {"dispersion": size, "clustering": clustering, "process": process}
    elif isinstance(result, GaussianFactorization):
        document |= {"offsets": result.offsets, "noise": result.noise, "process": {"kind": "beta", "mass": result.mass}}
        if result.marks is not None and data.covariates is not None:
            process = _serialize_kernel_process(result.mass, result.marks, data.covariates)
            document |= {"covariate_scales": result.marks.scales, "process": process}
    return document | {"warnings": warnings}


def _serialize_points(points: Floats) -> list[Any]:
    """Convert (coordinates, points) to numbers if there is one coordinate, and otherwise to lists."""
    return list(points[0].tolist() if len(points) == 1 else points.T.tolist())


def _serialize_kernel_process(mass: float, marks: KernelMarks, covariates: Floats) -> dict[str, Any]:
    scaled = covariates / marks.scales[:, None]
    low, high = _serialize_points(np.column_stack([scaled.min(axis=1), scaled.max(axis=1)]))
    decay = {"kind": "choice", "values": marks.decays.tolist()} if len(marks.decays) else 0
    return {
        "kind": "kernel_beta",
        "mass": mass,
        "covariates": _serialize_points(scaled[:, :: math.ceil(scaled.shape[1] / _MAX_PROCESS_COVARIATES)]),
        "kernel": {"kind": KERNEL_KIND, "centers": {"kind": "uniform", "low": low, "high": high}, "decay": decay},
    }


def _describe_unstable_factors(result: Factorization) -> list[str]:
    if result.stability is None or not (is_unstable := result.stability < _MIN_STABILITY).any():
        return []
    factors = np.flatnonzero(is_unstable)
    names = ", ".join(f"factor_{factor}" for factor in factors[:_MAX_LISTED_FACTORS])
    if len(factors) > _MAX_LISTED_FACTORS:
        names += f" and {len(factors) - _MAX_LISTED_FACTORS} more"
    return [
        f"The restarts disagree on {len(factors)} of the {len(is_unstable)} factors, which explain "
        f"{result.shares[factors].sum():.0%} of the data: {names}. Their stability is below {_MIN_STABILITY}, so "
        "another seed may give different ones. Do not interpret them individually."
    ]


def _describe_outliers(data: DataMatrix, result: Factorization) -> list[str]:
    if not len(result.outliers):
        return []
    row, column = result.outliers[0].tolist()
    other_count = len(result.outliers) - 1
    others = f" So were {other_count} more such entries." if other_count else ""
    remedy = " If the column is skewed, send its logarithm." if isinstance(result, GaussianFactorization) else ""
    return [
        f"{data.describe_entry(row, column)} is {data.values[row, column]:.15g}, far from what the other entries "
        f"suggest, and was left out of the fit.{others} Correct any typo or missing-value code.{remedy}"
    ]


def _serialize_factors(request: FactorizationRequest, result: Factorization) -> list[dict[str, Any]]:
    factor_count = len(result.loadings)
    columns: dict[str, Any] = {
        "name": request.factor_names or [f"factor_{index}" for index in range(factor_count)],
        "share": result.shares.tolist(),
        "usage": result.usage.tolist(),
        "stability": np.full(factor_count, None) if result.stability is None else result.stability.tolist(),
    }
    if isinstance(result, GaussianFactorization) and result.marks is not None:
        columns |= {"center": _serialize_points(result.marks.centers), "decay": result.marks.decays.tolist()}
    return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]
