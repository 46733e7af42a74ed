"""The response of `/v1/forecast`: its schema and its JSON document."""

from typing import Any

import numpy as np
from pydantic import Field

from app.engine.data.species_sample import SamplingUnit
from app.engine.models.species.forecast import ForecastOptions, ParameterSource, SpeciesForecast
from app.engine.summaries.estimate import Estimate
from app.schemas.common.base import MAX_SAFE_INTEGER, ResponseModel
from app.schemas.common.estimate import NumberEstimate
from app.schemas.common.table_source import DataResponse


class RichnessEstimate(ResponseModel):
    """The total number of features, observed and unseen."""

    probability_finite: float = Field(description="The probability that the discount is negative; 1 with `pool_size`.")
    median: float | None = Field(description="The median. Null only for a given process that is probably infinite.")
    low: float | None = Field(description="The interval's lower bound. Null where `median` is.")
    high: float | None = Field(description="The interval's upper bound. Null if `probability_finite` is below 0.5.")
    chao: float | None = Field(description="Chao's lower bound: Chao2, or Chao1 for individuals. Null without data.")


class SeenTimes(ResponseModel):
    """The number of new features that occur exactly `times` times in a step's further units."""

    times: int = Field(description="One value of `times_seen`.")
    mean: float = Field(description="The posterior median of the expected number.")
    estimate: float = Field(description="The median of the number itself.")
    low: float = Field(description="The interval's lower bound.")
    high: float = Field(description="The interval's upper bound.")


class ForecastStep(ResponseModel):
    more: int = Field(description="The number of further units.")
    new_features: float = Field(
        description="The posterior median of the expected number of features in them that are not in the data."
    )
    low: float = Field(description="The prediction interval's lower bound.")
    high: float = Field(description="The prediction interval's upper bound.")
    total_features: float = Field(description="`seen` + `new_features`, which continues `rarefaction`.")
    total_low: float = Field(description="`seen` + `low`.")
    total_high: float = Field(description="`seen` + `high`.")
    coverage: float = Field(description="The sample coverage after the further units.")
    coverage_low: float = Field(description="Its interval's lower bound.")
    coverage_high: float = Field(description="Its interval's upper bound.")
    seen_times: list[SeenTimes] | None = Field(None, description="One item for each value of `times_seen`, if given.")


class RarefactionStep(ResponseModel):
    observations: int = Field(description="The size of a random subsample of the data, in units.")
    features: float = Field(description="The expected number of features in it.")


class ForecastResponse(DataResponse):
    unit: SamplingUnit = Field(description="The unit of `sample_size`, `more` and `effort`.")
    basis: ParameterSource = Field(
        description="The source of the parameters: the `data`, a known `process`, or a `fit` with its covariance."
    )
    sample_size: int = Field(description="The number of units in the data.")
    seen: int = Field(description="The number of features in the data or among the fixed atoms of `process`.")
    coverage: float = Field(description="The expected fraction of the next unit's features that have been observed.")
    coverage_low: float = Field(description="Its interval's lower bound.")
    coverage_high: float = Field(description="Its interval's upper bound.")
    effort: NumberEstimate | None = Field(
        None, description="The number of further units that reaches `target_coverage`, if that was given."
    )
    richness: RichnessEstimate = Field(description="The total number of features.")
    forecast: list[ForecastStep] = Field(description="One item for each value of `more`.")
    rarefaction: list[RarefactionStep] = Field(description="The rarefaction curve, at up to 100 sizes.")


def serialize_forecast(options: ForecastOptions, forecast: SpeciesForecast) -> dict[str, Any]:
    """Return the JSON document that `ForecastResponse` describes."""
    richness, curve = forecast.richness, forecast.rarefaction
    median, low, high = map(_serialize_count, richness.total)
    return {
        "unit": forecast.unit,
        "basis": forecast.source,
        "sample_size": forecast.sample_size,
        "seen": forecast.observed_feature_count,
        **_serialize_coverage(forecast.current_coverage),
        **({"effort": _serialize_count_estimate(forecast.effort)} if forecast.effort else {}),
        "richness": {
            "probability_finite": richness.probability_finite,
            "median": median,
            "low": low,
            "high": high,
            "chao": richness.chao,
        },
        "forecast": [_serialize_step(options, forecast, index) for index in range(len(options.additional_sizes))],
        "rarefaction": [
            {"observations": size, "features": feature_count}
            for size, feature_count in zip(curve.sizes.tolist(), curve.feature_counts.tolist(), strict=True)
        ],
    }


def _serialize_step(options: ForecastOptions, forecast: SpeciesForecast, index: int) -> dict[str, Any]:
    mean = float(forecast.new_features.mean[index])
    _, low, high = _select_item(forecast.new_features.quantiles, index)
    observed_count = forecast.observed_feature_count
    step: dict[str, Any] = {
        "more": int(options.additional_sizes[index]),
        "new_features": mean,
        "low": _serialize_count(low),
        "high": _serialize_count(high),
        "total_features": observed_count + mean,
        "total_low": _serialize_count(observed_count + low),
        "total_high": _serialize_count(observed_count + high),
        **_serialize_coverage(_select_item(forecast.coverage, index)),
    }
    if options.frequencies is not None and forecast.spectrum is not None:
        means, quantiles = forecast.spectrum.mean[index].tolist(), _select_item(forecast.spectrum.quantiles, index)
        step["seen_times"] = [
            {"times": frequency, "mean": means[column], **_serialize_count_estimate(_select_item(quantiles, column))}
            for column, frequency in enumerate(options.frequencies.tolist())
        ]
    return step


def _select_item(estimate: Estimate, index: int) -> Estimate:
    return Estimate(*(values[index] for values in estimate))


def _serialize_coverage(coverage: Estimate) -> dict[str, float]:
    estimate, low, high = map(float, coverage)
    return {"coverage": estimate, "coverage_low": low, "coverage_high": high}


def _serialize_count_estimate(estimate: Estimate) -> dict[str, float | None]:
    return {name: _serialize_count(count) for name, count in estimate._asdict().items()}


def _serialize_count(count: float) -> float | None:
    """Return an integer up to 2^53 − 1, a float above that, and None for infinity."""
    if count <= MAX_SAFE_INTEGER:
        return int(count)
    return None if count == np.inf else float(count)
