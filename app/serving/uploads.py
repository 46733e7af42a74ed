"""Requests whose data arrive as a file in a multipart form. The file is read, and the route then runs as for JSON."""

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel, TypeAdapter, ValidationError

from app.core.errors import InvalidInputError
from app.readers import estimate_peak_memory
from app.schemas.common.base import is_sparse_array
from app.serving.body_parsing import parse_json
from app.serving.forms import get_file_fields
from app.serving.jobs import Job, RequestContext, Stage
from app.serving.planning import Planner, plan_request
from app.settings import Settings

_BOOLEAN = TypeAdapter(bool)


class Upload(NamedTuple):
    """How a route converts a form to fields of its JSON request.

    Attributes:
        form: The model of the form.
        read: Takes the validated form and the maximum decompressed size of a file, in bytes. Returns the members
            of `data`, and `source`.
        fills_request: If true, `read` returns fields of the request itself, and `source`.
        array_fields: The keys, at any depth, whose NumPy or SciPy sparse arrays reach the request model as they are.
            The model annotates those fields with `ACCEPTS_ARRAY`. All other arrays become lists.
    """

    form: type[BaseModel]
    read: Callable[[Any, int], dict[str, Any]]
    fills_request: bool = False
    array_fields: Collection[str] = ()


def estimate_reading_memory(form: BaseModel, settings: Settings) -> float:
    """Return the peak memory, in bytes, of reading every file of a form."""
    files = filter(None, (getattr(form, name) for name in get_file_fields(type(form))))
    return sum(estimate_peak_memory(file, settings.max_decompressed_bytes) for file in files)


def plan_upload(
    upload: Upload, model: type[BaseModel], planner: Planner, form_fields: dict[str, Any], context: RequestContext
) -> Stage:
    """Validate a form, and return the stage that reads its files and then plans the request."""
    options = _parse_request_field(form_fields.pop("request", ""), context.settings)
    _reject_duplicate_fields(options, ["data"])
    returns_data = _parse_return_data(form_fields.pop("return_data", ""))

    def plan_reading(form: BaseModel, context: RequestContext) -> Stage:
        def read_and_plan() -> Job:
            contents = upload.read(form, context.settings.max_decompressed_bytes)
            response_fields = {"source": contents.pop("source")}
            request_fields = contents if upload.fills_request else {"data": contents}
            _reject_duplicate_fields(options, request_fields)
            if returns_data:
                response_fields["data"] = _convert_arrays(request_fields.get("data", request_fields))
            body = options | _convert_arrays(request_fields, upload.array_fields)
            return plan_request(model, planner, body, replace(context, upload=response_fields))

        return Stage(read_and_plan, estimate_reading_memory(form, context.settings))

    return plan_request(upload.form, plan_reading, form_fields, context)


def _parse_request_field(value: object, settings: Settings) -> dict[str, Any]:
    content = value.encode() if isinstance(value, str) else value
    if not isinstance(content, bytes):
        raise InvalidInputError("/request", "This field is repeated. Send it once.")
    options = parse_json(content, settings.max_json_values, "/request") if content.strip() else {}
    if not isinstance(options, dict):
        raise InvalidInputError("/request", 'This is not a JSON object. Send one, such as {"level": 0.9}.')
    return options


def _reject_duplicate_fields(options: Collection[str], uploaded_fields: Collection[str]) -> None:
    for name in uploaded_fields:
        if name in options:
            raise InvalidInputError(
                f"/request/{name}",
                f"The upload supplies `{name}`. Remove it from `request`, or send JSON.",
            )


def _parse_return_data(value: object) -> bool:
    try:
        return _BOOLEAN.validate_python(value or False)
    except ValidationError:
        raise InvalidInputError("/return_data", "This is not a boolean. Give true or false.") from None


def _convert_arrays(value: Any, excluded_keys: Collection[str] = ()) -> Any:
    """Replace arrays with their JSON form, except under `excluded_keys`.

    A sparse matrix becomes the members `observations`, `row`, `column` and `value` of the object that holds it.
    """
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return [_convert_arrays(item, excluded_keys) for item in value]
    if not isinstance(value, dict):
        return value
    converted = {}
    for key, item in value.items():
        if key in excluded_keys:
            converted[key] = item
        elif is_sparse_array(item):
            matrix = item.tocoo()
            triplets = {"row": matrix.row, "column": matrix.col, "value": matrix.data}
            converted |= {"observations": matrix.shape[0]} | _convert_arrays(triplets)
        else:
            converted[key] = _convert_arrays(item, excluded_keys)
    return converted
