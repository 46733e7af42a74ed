"""The species sampling routes: maximum-likelihood fits, forecasts and diversity."""

from functools import partial

from fastapi import APIRouter

from app.engine.models.species.model import DiversityModel, ForecastModel, MaximumLikelihoodModel
from app.readers.groups import read_groups
from app.routers.examples import BETA, DATA
from app.routers.species_tables import (
    build_comparisons_table,
    build_curves_table,
    build_diversity_table,
    build_forecast_table,
)
from app.routers.tally import TALLY_UPLOAD
from app.schemas.process.draws import resolve_seed
from app.schemas.species.diversity import DiversityForm, DiversityRequest, DiversityResponse, serialize_comparison
from app.schemas.species.fit import FitRequest, FitResponse, serialize_fit
from app.schemas.species.forecast_request import ForecastRequest
from app.schemas.species.forecast_response import ForecastResponse, serialize_forecast
from app.serving.costs.limit_checks import check_observations
from app.serving.jobs import Job, RequestContext
from app.serving.model_jobs import LimitHint, make_model_job
from app.serving.operations import operation
from app.serving.uploads import Upload

router = APIRouter(tags=["Data"])

_FIT_EXAMPLES = {"Ten plots": {"data": DATA}, "With no discount": {"data": DATA, "discount": 0}}
_FORECAST_EXAMPLES = {
    "Ten and thirty more plots": {"data": DATA, "more": [10, 30]},
    "The plots that reach 95% coverage": {"data": DATA, "target_coverage": 0.95},
    "A hundred more trees": {"data": {"totals": DATA["totals"]}, "more": 100, "times_seen": [1, 2]},
    "From a known process": {"process": BETA, "more": 10},
}
_HABITATS = [
    {"name": "meadow", "data": {"totals": [58, 31, 17, 12, 8, 5, 3, 3, 2, 2, 1, 1, 1]}},
    {"name": "wood", "data": {"totals": [14, 11, 9, 6, 6, 4, 3, 3, 2, 2, 2, 2, 1, 1, 1, 1, 1]}},
]
_DIVERSITY_EXAMPLES = {
    "Two habitats at equal coverage": {"groups": _HABITATS, "seed": 1},
    "Richness among 60 individuals": {"groups": _HABITATS, "orders": [0], "sample_size": 60, "seed": 1},
}


@operation(router, "/v1/fit", FitResponse, _FIT_EXAMPLES, upload=TALLY_UPLOAD)
def plan_fit(request: FitRequest, context: RequestContext) -> Job:
    """Which beta process explains my data best?

    The maximum-likelihood process, with an interval for each parameter.
    """
    check_observations(request.data.observations, "/data/observations", context.settings)
    return make_model_job(
        context,
        MaximumLikelihoodModel(),
        request.data.build_sample("observations"),
        request.build_options(),
        serialize=serialize_fit,
        limit_hint=LimitHint("data", "Send fewer features."),
    )


@operation(
    router,
    "/v1/forecast",
    ForecastResponse,
    _FORECAST_EXAMPLES,
    tables={"forecasts": build_forecast_table},
    upload=TALLY_UPLOAD,
)
def plan_forecast(request: ForecastRequest, context: RequestContext) -> Job:
    """How much is still unseen?

    The number of new features in further observations or individuals, with prediction intervals, and the sampling
    effort that reaches a coverage. The units must be exchangeable.
    """
    sample = request.build_sample()
    options = request.build_options(sample)
    if request.data is not None:
        check_observations(request.data.observations, "/data/observations", context.settings)
    if request.more is not None:
        check_observations(max(request.more), f"/more/{options.additional_sizes.argmax()}", context.settings)
    return make_model_job(
        context,
        ForecastModel(),
        sample,
        options,
        serialize=partial(serialize_forecast, options),
        limit_hint=LimitHint("more", "Request fewer values of more, or of times_seen."),
    )


@operation(
    router,
    "/v1/diversity",
    DiversityResponse,
    _DIVERSITY_EXAMPLES,
    tables={"diversity": build_diversity_table, "curves": build_curves_table, "comparisons": build_comparisons_table},
    upload=Upload(DiversityForm, read_groups, fills_request=True),
)
def plan_diversity(request: DiversityRequest, context: RequestContext) -> Job:
    """Which group is more diverse?

    Hill numbers of each group at equal coverage or sample size, with rarefaction and extrapolation curves, and the
    differences between groups. Each has an interval.
    """
    groups, options = request.build_groups(), request.build_options(resolve_seed(request.seed))
    for index, group in enumerate(request.groups):
        check_observations(group.data.observations, f"/groups/{index}/data/observations", context.settings)
    return make_model_job(
        context,
        DiversityModel(),
        groups,
        options,
        serialize=partial(serialize_comparison, groups, options),
        limit_hint=LimitHint("groups", "Send fewer groups at once, with the same coverage, or request fewer orders."),
        seed=options.seed,
    )
