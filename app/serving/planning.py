"""Planning: from a parsed body to a job, or to an error that may suggest a request within the limits."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple, cast

from pydantic import BaseModel, ValidationError

from app.core.cancellation import checkpoint
from app.core.errors import LevyError
from app.schemas.common.json_pointer import resolve_error_pointers
from app.schemas.common.validation_errors import convert_validation_error
from app.serving.jobs import Job, PlanningDeferredError, RequestContext, Stage
from app.serving.problems import make_input_problem
from app.serving.suggestions import apply_changes, describe_reductions, is_reduction

# A route's function: it checks a validated request against the limits, and returns a job without running it.
type Planner = Callable[[Any, RequestContext], Job]
_MAX_SUGGESTION_ATTEMPTS = 25


class _Accepted[Plan](NamedTuple):
    request: BaseModel
    plan: Plan


def plan_when_admitted(model: type[BaseModel], planner: Planner, body: Any, context: RequestContext) -> Job | Stage:
    """Plan a request now, or return a stage that does so if planning needs a memory reservation."""
    try:
        return plan_request(model, planner, body, replace(context, can_defer=True))
    except PlanningDeferredError as deferral:
        return Stage(lambda: plan_request(model, planner, body, context), deferral.byte_count)


def plan_request[Plan: Job | Stage](
    model: type[BaseModel], planner: Callable[[Any, RequestContext], Plan], body: Any, context: RequestContext
) -> Plan:
    """Validate `body` against `model`, and return what `planner` makes of it.

    Raises:
        Problem: With status 422. For a JSON request, it has a suggestion if reducing the request resolves the errors.
    """

    def try_planning(candidate: Any) -> _Accepted[Plan] | list[LevyError]:
        checkpoint()
        try:
            request = model.model_validate(candidate)
        except ValidationError as error:
            return convert_validation_error(error, candidate)
        try:
            return _Accepted(request, planner(request, replace(context, request=request)))
        except LevyError as error:
            return [resolve_error_pointers(error, request)]

    outcome = try_planning(body)
    if isinstance(outcome, _Accepted):
        plan: Plan = outcome.plan
        if isinstance(plan, Job):
            return cast(Plan, replace(plan, chunks=_resolve_runtime_errors(plan.chunks, outcome.request)))
        return plan

    errors = outcome
    is_upload = context.upload is not None or "file" in model.model_fields
    if not is_upload and (result := _find_suggestion(body, errors, try_planning)):
        suggestion, suggested_request = result
        errors[0].detail += f" {describe_reductions(body, suggestion, suggested_request)}"
        raise make_input_problem(errors, suggestion)
    raise make_input_problem(errors)


def _find_suggestion[Plan](
    body: Any, errors: list[LevyError], try_planning: Callable[[Any], _Accepted[Plan] | list[LevyError]]
) -> tuple[Any, BaseModel] | None:
    """Apply the changes that the errors propose until planning succeeds, and return that body and its request.

    A job does no work until it is read, so planning verifies a suggestion cheaply.
    """
    suggestion = body
    for _ in range(_MAX_SUGGESTION_ATTEMPTS):
        if not all(error.changes for error in errors):
            return None
        previous = suggestion
        try:
            for error in errors:
                suggestion = apply_changes(suggestion, error.changes)
            if suggestion == previous or not is_reduction(body, suggestion):
                return None
        except LookupError, TypeError:
            return None
        outcome = try_planning(suggestion)
        if isinstance(outcome, _Accepted):
            return suggestion, outcome.request
        errors = outcome
    return None


def _resolve_runtime_errors(chunks: Iterator[Any], request: BaseModel) -> Iterator[Any]:
    """Yield `chunks`, and give JSON pointers to any error that computing them raises."""
    try:
        yield from chunks
    except LevyError as error:
        resolve_error_pointers(error, request)
        raise
