"""The route for the conjugate posterior."""

from fastapi import APIRouter

from app.engine.processes.conjugate_update import compute_posterior, estimate_update_cost, validate_conjugacy
from app.routers.examples import BETA, DATA, GAMMA
from app.routers.tally import TALLY_UPLOAD
from app.schemas.process.posterior import PosteriorRequest, PosteriorResponse
from app.serving.costs.limit_checks import check_observations
from app.serving.jobs import Document, Job, RequestContext, make_document_job
from app.serving.model_jobs import LimitHint, check_data_cost
from app.serving.operations import operation

router = APIRouter(tags=["Data"])

_POSTERIOR_EXAMPLES = {
    "Presences": {"process": BETA, "data": DATA},
    "Counts": {"process": GAMMA, "data": DATA},
}


@operation(router, "/v1/posterior", PosteriorResponse, _POSTERIOR_EXAMPLES, upload=TALLY_UPLOAD)
def plan_posterior(request: PosteriorRequest, context: RequestContext) -> Job:
    """Compute the posterior process given data.

    Observed features become labeled fixed atoms. Existing fixed atoms are matched by label, so two successive updates
    equal one update on the pooled data.
    """
    process, data = request.process.build(), request.data
    check_observations(data.observations, "/data/observations", context.settings)
    validate_conjugacy(process, has_labels=data.labels is not None)
    statistics, labels = request.get_statistics(process.law), data.get_observed_labels()
    cost = estimate_update_cost(process, len(labels))
    check_data_cost(cost, context, LimitHint("data", "Send fewer features."))

    def compute_document() -> Document:
        posterior = compute_posterior(process, data.observations, labels, statistics)
        return {"process": request.serialize_posterior(process.law, posterior)}

    return make_document_job(context, compute_document, cost)
