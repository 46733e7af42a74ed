"""Survival curves, competing risks and proportional hazards regression, from censored data."""

from dataclasses import replace
from functools import partial

from fastapi import APIRouter

from app.engine.models.survival.model import SurvivalModel
from app.readers.lifetimes.reader import read_lifetimes
from app.routers.survival_tables import TABLES
from app.schemas.process.draws import resolve_seed
from app.schemas.survival.form import SurvivalForm
from app.schemas.survival.request import SurvivalRequest
from app.schemas.survival.response import SurvivalResponse
from app.schemas.survival.serialization import serialize_result
from app.serving.jobs import Job, RequestContext
from app.serving.model_jobs import LimitHint, make_model_job
from app.serving.operations import operation
from app.serving.uploads import Upload

router = APIRouter(tags=["Data"])

_DATA = {"time": [3, 5, 5, 8, 12, 6, 9, 14, 15, 15], "event": [1, 1, 0, 1, 1, 1, 0, 1, 0, 0]}
_ARMS = {"group": ["control"] * 5 + ["treated"] * 5}
_EXAMPLES = {
    "Two arms": {"data": _DATA | _ARMS, "times": [4, 8, 12], "seed": 1},
    "Adjusted for age": {
        "data": _DATA | _ARMS | {"covariates": {"age": [71, 58, 64, 66, 49, 73, 55, 62, 68, 51]}},
        "profiles": [{"group": "treated", "age": 60}],
        "times": [4, 8, 12],
    },
    "Competing risks": {
        "data": _DATA | {"cause": ["relapse", "death", None, "relapse", "death", "relapse", None, "death", None, None]},
        "times": [4, 8, 12],
    },
    "Late entry and a prior": {
        "data": _DATA | {"entry": [0, 0, 1, 2, 2, 0, 4, 5, 5, 9]},
        "prior": {"guess": {"kind": "weibull", "shape": 1.5, "scale": 12}, "concentration": 3},
        "given_survival_to": 2,
    },
}
_UPLOAD = Upload(SurvivalForm, read_lifetimes, array_fields={"time", "event", "entry", "count", "covariates"})
# The default number of draws is reduced, in steps of 100, to fit this fraction of the limit on work.
_DEFAULT_WORK_FRACTION, _MIN_DEFAULT_DRAWS = 0.5, 200


@operation(router, "/v1/survival", SurvivalResponse, _EXAMPLES, tables=TABLES, upload=_UPLOAD)
def plan_survival(request: SurvivalRequest, context: RequestContext) -> Job:
    """How long do they last?

    Survival curves with bands, medians, restricted means and their differences, from right-censored times with late
    entry. With causes, cumulative incidences; with covariates, hazard ratios and adjusted curves. The prior is Hjort's
    beta process.
    """
    model, data = SurvivalModel(), request.build_data()
    options = request.build_options(data, resolve_seed(request.seed))
    fixed_work = model.estimate_cost(data, replace(options, draw_count=0)).work
    draw_work = model.estimate_cost(data, replace(options, draw_count=1)).work - fixed_work
    default_work = _DEFAULT_WORK_FRACTION * context.settings.max_request_work
    if request.draws is None:
        draw_count = int((default_work - fixed_work) / draw_work) // 100 * 100
        options = replace(options, draw_count=min(max(draw_count, _MIN_DEFAULT_DRAWS), options.draw_count))
    hint = LimitHint("data", "Request fewer times or draws, or send fewer groups or covariates at once.")
    if 0 < (max_draws := int((context.work_limit - fixed_work) / draw_work)) < options.draw_count:
        hint = LimitHint("draws", f"Request at most {max_draws:,} draws, or send fewer groups at once.")
    serialize = partial(serialize_result, request, data, options)
    return make_model_job(context, model, data, options, serialize=serialize, limit_hint=hint, seed=options.seed)
