"""The route for the distribution of the mass on regions."""

import numpy as np
from fastapi import APIRouter

from app.core.arrays import Array, Bools
from app.encoders.tables import Columns
from app.routers.examples import BETA, GAMMA, HALVES, VARYING
from app.schemas.process.mass_distribution import DistributionRequest, DistributionResponse, serialize_distributions
from app.serving.costs.limit_checks import check_cost
from app.serving.jobs import Document, Job, RequestContext, make_document_job
from app.serving.operations import operation

router = APIRouter(tags=["Exact quantities"])

_EXAMPLES = {
    "The probability of exceeding a limit": {"process": GAMMA, "at": [5, 10]},
    "An interval for the total": {"process": BETA, "probabilities": [0.025, 0.5, 0.975]},
    "Two regions": {"process": VARYING, "regions": HALVES, "at": [1], "probabilities": [0.5]},
}


def _build_table(request: DistributionRequest, document: Document) -> Columns:
    """Return one row for each region and mass, followed by one for each region and probability."""
    regions = document["regions"]
    rows_per_region = len(request.at), len(request.probabilities)
    is_quantile_row = np.repeat([False, True], [len(regions) * count for count in rows_per_region])

    def make_masked_column(values: Array, has_value: Bools) -> Array:
        column = np.zeros(len(has_value))
        column[has_value] = values
        return np.ma.masked_array(column, ~has_value)

    def concatenate_field(name: str) -> Array:
        return np.concatenate([region[name] for region in regions])

    return {
        "region": np.concatenate([np.arange(len(regions)).repeat(count) for count in rows_per_region]),
        "at": make_masked_column(np.tile(request.at, len(regions)), ~is_quantile_row),
        "cdf": make_masked_column(concatenate_field("cdf"), ~is_quantile_row),
        "exceedance": make_masked_column(concatenate_field("exceedance"), ~is_quantile_row),
        "probability": make_masked_column(np.tile(request.probabilities, len(regions)), is_quantile_row),
        "quantile": make_masked_column(concatenate_field("quantiles"), is_quantile_row),
    }


@operation(router, "/v1/distribution", DistributionResponse, _EXAMPLES, tables={"distribution": _build_table})
def plan_distribution(request: DistributionRequest, context: RequestContext) -> Job:
    """Compute the distribution of the mass on regions.

    Returns the distribution function, exceedance probability and quantiles of the mass on each region, without
    truncation. For kernel beta they are those of the underlying weights. CSV and Arrow have a row for each region and
    mass, then one for each region and probability.
    """
    distributions = request.build()
    cost = distributions.estimate_cost()
    check_cost(cost, context.settings, "regions", "Request fewer regions or masses at a time.")
    return make_document_job(context, lambda: serialize_distributions(distributions.evaluate()), cost)
