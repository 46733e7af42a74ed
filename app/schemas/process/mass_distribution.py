"""The request for the distribution of a mass, and its response."""

from typing import Annotated

import numpy as np
from pydantic import Field

from app.core.errors import InvalidInputError
from app.engine.processes.masses.region_distributions import DistributionResult, MassDistributions
from app.schemas.common.base import ResponseModel, one_or_more
from app.schemas.common.points import Region, RegionList, build_regions
from app.schemas.process.kinds import ProcessRequest

MAX_MASSES = 100_000
MAX_PROBABILITIES = 10_000

# A diffuse mean is at most 1e100. The range is wider, so that every returned quantile is a valid input.
Masses = Annotated[list[Annotated[float, Field(ge=-1e120, le=1e120)]], one_or_more(MAX_MASSES, min_length=0)]
Probabilities = Annotated[list[Annotated[float, Field(gt=0, lt=1)]], one_or_more(MAX_PROBABILITIES, min_length=0)]


class DistributionRequest(ProcessRequest):
    regions: RegionList = Field(default_factory=lambda: [Region()], description="Defaults to the whole space.")
    at: Masses = Field([], description="Masses at which to evaluate the CDF and the exceedance probability.")
    probabilities: Probabilities = Field([], description="Levels of the quantiles, strictly between 0 and 1.")

    def build(self) -> MassDistributions:
        """Validate the request against its process, and return the computation."""
        process = self.process.build()
        if not self.at and not self.probabilities:
            raise InvalidInputError(
                "/at",
                "`at` and `probabilities` are both empty. Give at least one mass or one probability.",
            )
        regions = build_regions(self.regions, process.dimension)
        return MassDistributions(process, regions, np.array(self.at, dtype=float), np.array(self.probabilities))


class RegionDistribution(ResponseModel):
    cdf: list[float] = Field(description="P(mass ≤ x) for each x of `at`.")
    exceedance: list[float] = Field(description="P(mass > x) for each x of `at`.")
    quantiles: list[float] = Field(description="For each probability p, the smallest x with P(mass ≤ x) ≥ p.")


class DistributionResponse(ResponseModel):
    regions: list[RegionDistribution] = Field(description="One for each region, in order.")
    integration_error: float = Field(
        description="A bound on the absolute error of every probability, those of the quantiles included. It is at "
        "most 1e-6, and 0 for closed forms."
    )


def serialize_distributions(result: DistributionResult) -> dict[str, object]:
    """Return the document that `DistributionResponse` describes."""
    regions = [
        {"cdf": cdf, "exceedance": sf, "quantiles": quantiles}
        for cdf, sf, quantiles in zip(result.cdf, result.sf, result.quantiles, strict=True)
    ]
    return {"regions": regions, "integration_error": result.error}
