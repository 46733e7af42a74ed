"""Routes for exact moments and characteristic functions."""

from fastapi import APIRouter

from app.engine.processes.characteristic import Characteristic
from app.engine.processes.moments import compute_moments
from app.routers.examples import BETA, HALVES, KERNEL_BETA, VARYING
from app.schemas.common.points import build_regions
from app.schemas.process.moments import (
    CharacteristicRequest,
    CharacteristicResponse,
    MomentsRequest,
    MomentsResponse,
    serialize_characteristic,
    serialize_moments,
)
from app.serving.costs.moments import check_characteristic, check_moments
from app.serving.jobs import Job, RequestContext, make_document_job
from app.serving.operations import operation

router = APIRouter(tags=["Exact quantities"])

_MOMENTS_EXAMPLES = {
    "Beta process": {"process": BETA},
    "Two regions": {"process": VARYING, "regions": HALVES},
    "Correlation between covariates": {"process": KERNEL_BETA},
}
_CHARACTERISTIC_EXAMPLES = {
    "Beta process": {"process": BETA, "u": [0.5, 1, 10]},
    "Kernel beta process": {"process": KERNEL_BETA, "u": [[1, 0, 0], [1, -1, 2]]},
}


@operation(router, "/v1/moments", MomentsResponse, _MOMENTS_EXAMPLES)
def plan_moments(request: MomentsRequest, context: RequestContext) -> Job:
    """Compute the exact moments of the mass on regions.

    Returns the moments of each region's mass without truncation or sampling. For kernel beta, they are given at each
    covariate, with the correlations between covariates.
    """
    process = request.process.build()
    regions = build_regions(request.regions, process.dimension)
    process.fixed.require_locations_for(regions)
    cost = check_moments(process, len(regions), context.settings, pairwise=request.pairwise)
    return make_document_job(
        context, lambda: serialize_moments(compute_moments(process, regions, pairwise=request.pairwise)), cost
    )


@operation(router, "/v1/characteristic", CharacteristicResponse, _CHARACTERISTIC_EXAMPLES)
def plan_characteristic(request: CharacteristicRequest, context: RequestContext) -> Job:
    """Evaluate the characteristic function.

    Returns E[exp(j u B)] for the mass B on a region. For kernel beta, B is the vector of masses at the covariates.
    """
    process = request.process.build()
    region = request.region.build(process.dimension, "/region")
    process.fixed.require_locations_for(region)
    function = Characteristic(process, region, request.build_arguments(process))
    cost = check_characteristic(function, context.settings)
    return make_document_job(context, lambda: serialize_characteristic(function.compute()), cost)
