"""Routes for truncation errors, the components of the decomposition, and Lévy densities."""

from fastapi import APIRouter

from app.encoders.json_document import require_finite
from app.engine.processes.levy_density import compute_densities, estimate_densities_cost
from app.engine.processes.round_components import compute_decomposition, estimate_decomposition_cost
from app.engine.processes.truncation.resolution import find_alternatives, resolve_truncation
from app.routers.examples import BETA, GAMMA
from app.schemas.process.levy_measure import (
    ComponentsRequest,
    ComponentsResponse,
    DensityRequest,
    DensityResponse,
    serialize_decomposition,
)
from app.schemas.process.truncation import TruncationRequest, TruncationResponse, serialize_diagnostics
from app.serving.costs.levy_measure import check_components, check_density
from app.serving.costs.limit_checks import check_observations
from app.serving.jobs import Document, Job, RequestContext, make_document_job
from app.serving.operations import operation

router = APIRouter(tags=["Exact quantities"])

_TRUNCATION_EXAMPLES = {
    "A 1% risk over 10,000 observations": {
        "process": BETA,
        "truncation": {"risk": 0.01, "observations": 10000},
    },
    "Every method at 50 atoms": {"process": BETA, "truncation": {"expected_atoms": 50}},
}
_COMPONENTS_EXAMPLES = {
    "Beta rounds": {"process": BETA, "rounds": 5},
    "Gamma terms": {"process": GAMMA, "rounds": 2, "terms": 3},
}
_WEIGHTS = {"process": BETA, "weights": [0.001, 0.01, 0.1, 0.5]}
_DENSITY_EXAMPLES = {
    "100 rounds": _WEIGHTS | {"truncation": {"rounds": 100}},
    "The Indian buffet limit": _WEIGHTS | {"truncation": {"method": "finite_ibp", "atom_count": 1000}},
}


@operation(router, "/v1/truncation", TruncationResponse, _TRUNCATION_EXAMPLES)
def plan_truncation(request: TruncationRequest, context: RequestContext) -> Job:
    """Size a truncation and report its error.

    Returns the size at which the method meets its target, and the same for each other method. Nothing is sampled, so
    the limits on draws do not apply.
    """
    check_observations(request.truncation.observations, "/truncation/observations", context.settings)
    process, truncation = request.process.build(), request.truncation.build()
    diagnostics = resolve_truncation(process, truncation)

    def compute_document() -> Document:
        return {
            "diagnostics": serialize_diagnostics(diagnostics),
            "alternatives": [serialize_diagnostics(other) for other in find_alternatives(process, truncation)],
        }

    return make_document_job(context, compute_document)


@operation(router, "/v1/components", ComponentsResponse, _COMPONENTS_EXAMPLES)
def plan_components(request: ComponentsRequest, context: RequestContext) -> Job:
    """List the components of the decomposition into rounds.

    The rows and the remainder sum to the exact moments of the diffuse part.
    """
    process = request.process.build()
    rule = process.base.make_parameter_rule(request.region.build(process.dimension, "/region"))
    cost = estimate_decomposition_cost(request.rounds * (request.terms or 1), rule)
    check_components(cost, request.rounds, request.terms, context.settings)
    method = request.build_method(process)

    def compute_document() -> Document:
        decomposition = compute_decomposition(method, rule)
        require_finite(decomposition.components._asdict())
        return serialize_decomposition(decomposition)

    return make_document_job(context, compute_document, cost)


@operation(router, "/v1/density", DensityResponse, _DENSITY_EXAMPLES)
def plan_density(request: DensityRequest, context: RequestContext) -> Job:
    """Compare an approximation's Lévy density with the exact one.

    Returns both densities at each of `weights`: the expected number of atoms per unit of weight.
    """
    diagnostics = request.diagnose()
    weights, method = request.build_weights(diagnostics.process), diagnostics.method
    cost = estimate_densities_cost(method, len(weights))
    check_density(cost, len(weights), context.settings)
    return make_document_job(context, lambda: compute_densities(method, weights)._asdict(), cost)
