"""Request and response models for moments and characteristic functions."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from app.core.arrays import Floats
from app.core.errors import InvalidInputError
from app.engine.processes.characteristic import CharacteristicValues
from app.engine.processes.moments import Moments
from app.engine.processes.process import Process
from app.engine.summaries.standardized_moments import summarize_cumulants
from app.schemas.common.base import FLAT_OR_NESTED, Number, ResponseModel, bounded_list, is_nested, one_or_more
from app.schemas.common.points import Region, RegionList, build_points
from app.schemas.process.kernel import MAX_COVARIATES
from app.schemas.process.kinds import ProcessRequest
from app.schemas.process.levy_measure import MAX_ARGUMENTS

PerCovariate = Annotated[list[Number], bounded_list(MAX_COVARIATES)]
Arguments = Annotated[
    Annotated[list[Number], one_or_more(MAX_ARGUMENTS)] | Annotated[list[PerCovariate], bounded_list(MAX_ARGUMENTS)],
    FLAT_OR_NESTED,
]


class MomentsRequest(ProcessRequest):
    regions: RegionList = Field([Region()], description="The entire space if omitted.")
    pairwise: bool = Field(True, description="Kernel beta: whether to return the covariance and correlation matrices.")


class LocalMomentsModel(ResponseModel):
    """The moments of the mass at each covariate. A ratio is null if its variance is 0 or its moments underflow."""

    mean: list[float] = Field(description="The mean at each covariate.")
    variance: list[float] = Field(description="The variance at each covariate.")
    skewness: list[float | None] = Field(description="The skewness at each covariate.")
    excess_kurtosis: list[float | None] = Field(description="The excess kurtosis at each covariate.")
    covariance: list[list[float]] = Field([], description="Covariates × covariates, with `pairwise`.")
    correlation: list[list[float | None]] = Field([], description="Covariates × covariates, with `pairwise`.")


class RegionMoments(ResponseModel):
    mean: float = Field(description="The mean of the region's mass.")
    variance: float = Field(description="Its variance.")
    skewness: float | None = Field(description="Its skewness; null if the variance is 0.")
    excess_kurtosis: float | None = Field(description="Its excess kurtosis; null if the variance is 0.")
    local: LocalMomentsModel | None = Field(None, description="Kernel beta only.")


class MomentsResponse(ResponseModel):
    regions: list[RegionMoments] = Field(description="One for each region, in order.")
    integration_error: float = Field(description="A bound on the relative error, at most 0.01; 0 for closed forms.")


def serialize_moments(moments: Moments) -> dict[str, object]:
    """Return the fields of `MomentsResponse`. `regions` is lazy, because each may have two large matrices."""
    return {"regions": _iterate_region_moments(moments), "integration_error": moments.integration_error}


def _iterate_region_moments(moments: Moments) -> Iterator[dict[str, object]]:
    columns = {name: column.tolist() for name, column in summarize_cumulants(moments.cumulants).items()}
    for index in range(moments.cumulants.shape[1]):
        region = {name: column[index] for name, column in columns.items()}
        if moments.local is not None:
            region["local"] = moments.local.summarize_region(index)
        yield region


class CharacteristicRequest(ProcessRequest):
    region: Region = Field(Region(), description="The entire space if omitted.")
    u: Arguments = Field(description="The arguments. For kernel beta each is a list with one entry for each covariate.")

    def build_arguments(self, process: Process) -> Floats:
        """Return u with one row per argument: shape (n_arguments, n_covariates), or (n_arguments, 1)."""
        u = build_points(self.u, "/u").T
        if not process.kernel and is_nested(self.u):
            raise InvalidInputError("/u/0", "Only kernel beta takes lists as arguments. Give a list of numbers.")
        if process.kernel and u.shape[1] != process.covariate_count:
            raise InvalidInputError(
                "/u/0", f"Give each u as a list of {process.covariate_count} numbers, one for each covariate."
            )
        return u


class CharacteristicResponse(ResponseModel):
    real: list[float] = Field(description="The real part at each u.")
    imag: list[float] = Field(description="The imaginary part at each u.")
    integration_error: float = Field(description="A bound on the absolute error, at most 0.01; 0 for closed forms.")


def serialize_characteristic(result: CharacteristicValues) -> dict[str, object]:
    """Return the fields of `CharacteristicResponse`."""
    return {"real": result.values.real, "imag": result.values.imag, "integration_error": result.error}
