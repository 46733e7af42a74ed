"""Conversion of pydantic's validation errors to errors that name a JSON pointer, a cause and a remedy."""

import difflib
from collections.abc import Iterator
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from app.core.errors import InvalidInputError, LevyError, LimitExceededError
from app.schemas.common.base import RequestModel
from app.schemas.process.fixed_atoms import FixedAtom

_MAX_ERROR_COUNT = 20
# The value that each of pydantic's type errors expects.
_EXPECTED_TYPES = {
    "float_type": "a number",
    "finite_number": "a finite number",
    "int_type": "a whole number",
    "int_parsing": "a whole number",
    "bool_type": "true or false",
    "bool_parsing": "true or false",
    "string_type": "text",
    "list_type": "a list",
    "dict_type": "an object",
    "model_type": "an object",
    "model_attributes_type": "an object",
}
_BOUND_DESCRIPTIONS = {"gt": "above", "ge": "at least", "lt": "below", "le": "at most"}
_TYPE_DESCRIPTIONS: dict[type, str] = {str: "text", list: "a list", dict: "an object"}


def convert_validation_error(error: ValidationError, body: object) -> list[LevyError]:
    """Return the first errors that validating `body` raised."""
    return [_convert_details(details, body) for details in error.errors(include_url=False)[:_MAX_ERROR_COUNT]]


def _convert_details(details: ErrorDetails, body: object) -> LevyError:
    context = details.get("ctx", {})
    pointer = _build_pointer(details, body)
    match details["type"]:
        case "missing":
            return InvalidInputError(pointer, "This field is required. Add it.")
        case "extra_forbidden":
            remedy = _describe_unknown_field_remedy(str(details["loc"][-1]))
            return InvalidInputError(pointer, f"There is no such field here. {remedy}")
        case "union_tag_not_found":
            return InvalidInputError(f"{pointer}/kind", "This object has no `kind`. Add it.")
        case "union_tag_invalid":
            detail = f"This kind is not allowed here. Use one of {context['expected_tags']}."
            return InvalidInputError(f"{pointer}/kind", detail)
        case "too_long":
            limit = context["max_length"]
            return LimitExceededError(pointer, f"The limit is {limit:,} items. Send fewer.", {pointer: slice(limit)})
        case "too_short" if context["min_length"] > 1:
            detail = f"This list's length is {context['actual_length']}. Give at least {context['min_length']} items."
            return InvalidInputError(pointer, detail)
        case "too_short":
            return InvalidInputError(pointer, "This list is empty. Give at least one item.")
        case error_type if error_type in _EXPECTED_TYPES:
            detail = f"This is {_describe_value(details['input'])}. Give {_EXPECTED_TYPES[error_type]}."
            return InvalidInputError(pointer, detail)
    for comparison in _BOUND_DESCRIPTIONS.keys() & context.keys():
        return _convert_bound_error(pointer, details["input"], comparison, context[comparison])
    return InvalidInputError(pointer, f"{details['msg'].removeprefix('Value error, ')}.")


def _convert_bound_error(pointer: str, value: object, comparison: str, bound: float) -> LevyError:
    detail = f"This is {_describe_value(value)}. Give a number that is {_BOUND_DESCRIPTIONS[comparison]} {bound:.16g}."
    is_count_limit = comparison == "le" and isinstance(bound, int) and pointer != "/seed"
    if is_count_limit:
        return LimitExceededError(pointer, detail, {pointer: bound})
    return InvalidInputError(pointer, detail)


def _build_pointer(details: ErrorDetails, body: Any) -> str:
    """Follow the error's location through the body, skipping the segments that pydantic adds for union branches."""
    node, segments = body, []
    for depth, key in enumerate(details["loc"], 1):
        is_last = depth == len(details["loc"])
        is_member = isinstance(node, dict) and key in node and (is_last or key != node.get("kind"))
        if is_member or (isinstance(node, list) and isinstance(key, int)):
            node = node[key]
        elif not (is_last and details["type"] == "missing"):
            continue
        segments.append(str(key)[:200].replace("~", "~0").replace("/", "~1"))
    return "".join(f"/{segment}" for segment in segments)


def _describe_value(value: object) -> str:
    if isinstance(value, bool) or value is None:
        return {True: "true", False: "false", None: "null"}[value]
    if isinstance(value, int) and abs(value) > 10**30:
        return "an integer of more than 30 digits"
    if isinstance(value, int | float):
        return str(value)
    return _TYPE_DESCRIPTIONS.get(type(value), "a file")


def _describe_unknown_field_remedy(name: str) -> str:
    """Suggest the closest field name of any request model, unless `name` is one."""
    known_names = {*_iterate_field_names(RequestModel), *FixedAtom.__annotations__}
    matches = [] if name in known_names else difflib.get_close_matches(name[:40].lower(), known_names, n=1, cutoff=0.75)
    return f"Remove it, or write {matches[0]}." if matches else "Remove it."


def _iterate_field_names(model: type[RequestModel]) -> Iterator[str]:
    yield from model.model_fields
    for subclass in model.__subclasses__():
        yield from _iterate_field_names(subclass)
