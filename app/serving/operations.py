"""The `operation` decorator, which declares a /v1 route: FastAPI documents it, and a `JobResponse` serves it."""

import inspect
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, get_type_hints

from fastapi import APIRouter, Body, Request
from fastapi.routing import APIRoute
from pydantic import BaseModel
from starlette.responses import Response

from app.schemas.common.problem import ProblemDocument
from app.serving.authentication import verify_api_key
from app.serving.body_parsing import parse_form, parse_json
from app.serving.event_stream import EventStreamResponse
from app.serving.forms import build_form_schema, get_file_fields
from app.serving.jobs import Job, RequestContext, Stage, TableBuilder
from app.serving.negotiation import MEDIA_TYPES, TABLE_FORMATS, select_format, select_table
from app.serving.openapi import FORM_MEDIA_TYPE
from app.serving.planning import Planner, plan_request, plan_when_admitted
from app.serving.request_handler import JobResponse
from app.serving.uploads import Upload, plan_upload
from app.settings import Settings

_ERROR_DESCRIPTIONS: dict[int | str, str] = {
    422: "A field is invalid, or the request exceeds a limit.",
    503: "The request queue is full. Retry after `Retry-After` seconds.",
    "default": "Any other error.",
}
_RESPONSE_HEADERS = {
    "Levy-Seed": {
        "description": "The seed, if the response is random.",
        "schema": {"type": "integer", "format": "int64"},
    },
    "Levy-Diagnostics": {"description": "For `sample`: the diagnostics, as JSON.", "schema": {"type": "string"}},
    "Levy-Warnings": {
        "description": "For CSV and Arrow: any warnings, as a JSON array of at most 3,000 bytes.",
        "schema": {"type": "string"},
    },
}


@dataclass(frozen=True, eq=False)
class _Operation:
    """The endpoint of a route. FastAPI reads its signature for the OpenAPI document, and `_JobRoute` calls it."""

    planner: Planner
    request_model: type[BaseModel]
    formats: tuple[str, ...]
    form_only: bool
    upload: Upload | None
    examples: Mapping[str, object]
    tables: Mapping[str, TableBuilder]

    @property
    def __signature__(self) -> inspect.Signature:
        examples: Any = {name: {"summary": name, "value": value} for name, value in self.examples.items()}
        body = Annotated[self.request_model, Body(openapi_examples=examples)]  # type: ignore[name-defined]
        parameter = inspect.Parameter("body", inspect.Parameter.KEYWORD_ONLY, annotation=body)
        return inspect.Signature([] if self.form_only else [parameter])

    def __call__(self, request: Request) -> Response:
        settings: Settings = request.app.state.settings
        headers, query = request.headers, request.query_params
        verify_api_key(headers.get("authorization", ""), settings)
        format_name = select_format(self.formats, query.get("format"), ",".join(headers.getlist("accept")))
        table_name = select_table(list(self.tables), query.get("table"))
        context = RequestContext(settings, format_name, self.tables[table_name] if table_name else None)
        plan = partial(self._plan_body, context, headers.get("content-type", ""))
        response_class = EventStreamResponse if format_name == "events" else JobResponse
        return response_class(request.app.state.admission, plan)

    def _plan_body(self, context: RequestContext, content_type: str, body: bytes) -> Job | Stage:
        if self.form_only:
            form_fields = parse_form(body, content_type, get_file_fields(self.request_model))
            return plan_request(self.request_model, self.planner, form_fields, context)
        if self.upload and content_type.lower().startswith("multipart/"):
            form_fields = parse_form(body, content_type, get_file_fields(self.upload.form))
            return plan_upload(self.upload, self.request_model, self.planner, form_fields, context)
        # Any other content type is read as JSON, because curl's default one is wrong.
        fields = parse_json(body, context.settings.max_json_values)
        return plan_when_admitted(self.request_model, self.planner, fields, context)

    def describe_inputs(self, operation_id: str) -> dict[str, Any]:
        """Return the OpenAPI description of the query parameters and the form."""
        # Every route lists `format`: openapi-python-client generates invalid code for two bodies and no parameter.
        parameters = [_describe_query_parameter("format", self.formats, "Overrides `Accept`.")]
        if self.tables:
            description = "The table that CSV and Arrow carry. The default is the first."
            parameters.append(_describe_query_parameter("table", tuple(self.tables), description))
        inputs: dict[str, Any] = {"parameters": parameters}
        if form := self.request_model if self.form_only else self.upload and self.upload.form:
            schema = build_form_schema(form, f"{operation_id.title()}Form", has_request_field=not self.form_only)
            inputs["requestBody"] = {"required": True, "content": {FORM_MEDIA_TYPE: {"schema": schema}}}
        return inputs

    def describe_responses(self) -> dict[int | str, dict[str, Any]]:
        """Return the OpenAPI description of the errors, and of the formats other than JSON."""
        responses: dict[int | str, dict[str, Any]] = {
            status: {"model": ProblemDocument, "description": description}
            for status, description in _ERROR_DESCRIPTIONS.items()
        }
        if len(self.formats) > 1:
            content: dict[str, object] = {MEDIA_TYPES[name]: {} for name in self.formats[1:]}
            responses[200] = {"content": content, "headers": _RESPONSE_HEADERS}
        return responses


def _describe_query_parameter(name: str, values: tuple[str, ...], description: str) -> dict[str, Any]:
    return {"name": name, "in": "query", "description": description, "schema": {"type": "string", "enum": [*values]}}


class _JobRoute(APIRoute):
    """A route without FastAPI's handler, which would parse and validate the body on the event loop."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        async def handle_request(request: Request) -> Response:
            response: Response = self.endpoint(request)
            return response

        return handle_request


def operation(
    router: APIRouter,
    path: str,
    response_model: type[BaseModel],
    examples: Mapping[str, object] | None = None,
    *,
    tables: Mapping[str, TableBuilder] | None = None,
    streams_draws: bool = False,
    upload: Upload | None = None,
    form_only: bool = False,
) -> Callable[[Planner], Planner]:
    """Serve the decorated `planner(request, context)` at `path`.

    The annotation of the planner's `request` is the request model. The first paragraph of its docstring is the
    operation's summary, and the rest its description.

    Args:
        response_model: Documents the JSON response.
        examples: JSON requests by name, for the API page.
        tables: The tables that Arrow and CSV can carry, by name. The first is the default.
        streams_draws: Whether the planner returns a draws job, which also has the format `arrow_lists`.
        upload: How a multipart form can supply the request's data. A route with a form is a data route, and can
            respond with an event stream.
        form_only: Whether the request model is itself a form.
    """
    operation_id = path.rpartition("/")[2]
    formats: tuple[str, ...] = ("json",)
    if tables or streams_draws:
        formats += TABLE_FORMATS
    if streams_draws:
        formats += ("arrow_lists",)
    if upload or form_only:
        formats += ("events",)

    def register_route(planner: Planner) -> Planner:
        request_model = get_type_hints(planner)["request"]
        endpoint = _Operation(planner, request_model, formats, form_only, upload, examples or {}, tables or {})
        summary, _, description = (inspect.getdoc(planner) or "").partition("\n\n")
        router.add_api_route(
            path,
            endpoint,
            methods=["POST"],
            name=operation_id,
            operation_id=operation_id,
            summary=summary,
            description=description or summary,
            response_model=response_model,
            response_description="The result.",
            responses=endpoint.describe_responses(),
            openapi_extra=endpoint.describe_inputs(operation_id),
            route_class_override=_JobRoute,
        )
        return planner

    return register_route
