"""The request and response of `/v1/fit`."""

from dataclasses import asdict
from typing import Any

from pydantic import Field

from app.engine.models.species.maximum_likelihood import BetaProcessFit, FitOptions
from app.schemas.common.base import ResponseModel
from app.schemas.common.estimate import DEFAULT_LEVEL, Level
from app.schemas.common.table_source import DataResponse
from app.schemas.process.kinds import BetaDiscount, BetaProcess
from app.schemas.species.data import DataRequest


class FitRequest(DataRequest):
    discount: BetaDiscount | None = Field(None, description="Fixes the discount at this value.")
    level: Level = DEFAULT_LEVEL

    def build_options(self) -> FitOptions:
        return FitOptions(self.level, self.discount)


class ParameterEstimate(ResponseModel):
    estimate: float = Field(description="The maximum-likelihood estimate.")
    low: float = Field(description="The interval's lower bound.")
    high: float = Field(description="The interval's upper bound.")


class FitIntervals(ResponseModel):
    """Equal-tailed credible intervals at `level`. The interval of a fixed discount is a single point."""

    mass: ParameterEstimate = Field(description="γ, the mean number of features in an observation.")
    concentration: ParameterEstimate = Field(description="c. Larger values spread the presences over more features.")
    discount: ParameterEstimate = Field(
        description="σ, the power-law exponent. The number of features is finite if it is negative."
    )


class FitResponse(DataResponse):
    process: BetaProcess = Field(description="The maximum-likelihood beta process.")
    log_likelihood: float = Field(description="Its log likelihood, without the factor 1/J! for the features' order.")
    intervals: FitIntervals = Field(description="The uncertainty of each parameter.")
    covariance: list[list[float]] = Field(
        description="The error covariance of the logs of mass, 1 − discount, and concentration + discount."
    )


def serialize_fit(fit: BetaProcessFit) -> dict[str, Any]:
    """Return the JSON document that `FitResponse` describes."""
    return {
        "process": {"kind": "beta"} | asdict(fit.parameters),
        "log_likelihood": fit.log_likelihood,
        "intervals": {name: interval.to_dict() for name, interval in fit.intervals.items()},
        "covariance": fit.covariance,
    }
