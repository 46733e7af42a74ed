"""The one function that serves every model: check the cost, fit, and serialize."""

from collections.abc import Callable
from typing import NamedTuple

from app.core.cost import Cost
from app.engine.model import Model
from app.serving.costs.limit_checks import check_cost
from app.serving.jobs import Document, Job, RequestContext, make_document_job


class LimitHint(NamedTuple):
    """The request field that a limit error names, and the advice that it gives."""

    field: str
    advice: str


def check_data_cost(cost: Cost, context: RequestContext, limit_hint: LimitHint) -> None:
    """Check the cost of a data route's request. The error recommends the event stream if that would accept it."""
    settings, (field, advice) = context.settings, limit_hint
    if context.work_limit < cost.work <= settings.stream_work_limit:
        # The other limits apply to the stream too, so an error about them comes first.
        check_cost(cost, settings, field, advice, settings.stream_work_limit)
        advice += (
            " Or send the same request with the header Accept: text/event-stream, which reports progress and has a "
            f"limit of {settings.stream_work_limit:.5g}."
        )
    check_cost(cost, settings, field, advice, context.work_limit)


def make_model_job[Data, Options, Result](
    context: RequestContext,
    model: Model[Data, Options, Result],
    data: Data,
    options: Options,
    *,
    serialize: Callable[[Result], Document],
    limit_hint: LimitHint,
    seed: int | None = None,
) -> Job:
    """Check the cost of a fit against the limits, and return the job that runs it.

    Args:
        serialize: Converts the result to the JSON document of the response.
        limit_hint: Completes the error that is raised if the cost exceeds a limit.
        seed: The seed in `options`, if the fit is random, for the `Levy-Seed` header.
    """
    cost = model.estimate_cost(data, options)
    check_data_cost(cost, context, limit_hint)
    return make_document_job(context, lambda: serialize(model.fit(data, options)), cost, seed)
