"""The JSON schema of a multipart form, derived from its pydantic model."""

from functools import cache
from typing import Any

from pydantic import BaseModel

# The fields that every form of a JSON route adds. Swagger UI would fill in a field that has no example.
_UPLOAD_FIELDS = {
    "request": {"type": "string", "description": "The JSON request, without the uploaded data.", "examples": [""]},
    "return_data": {
        "type": "boolean",
        "default": False,
        "description": "Adds the parsed `data` to the response, so that they can be sent again as JSON.",
    },
}


@cache
def get_file_fields(form: type[BaseModel]) -> frozenset[str]:
    """Return the names of the form's file fields."""
    return frozenset(name for name, schema in _build_field_schemas(form).items() if schema.get("format") == "binary")


def build_form_schema(form: type[BaseModel], title: str, *, has_request_field: bool) -> dict[str, Any]:
    """Return the schema of the form for the OpenAPI document."""
    properties = _build_field_schemas(form) | (_UPLOAD_FIELDS if has_request_field else {})
    return form.model_json_schema() | {"title": title, "properties": properties}


def _build_field_schemas(form: type[BaseModel]) -> dict[str, Any]:
    return {name: _remove_null(schema) for name, schema in form.model_json_schema()["properties"].items()}


def _remove_null(schema: dict[str, Any]) -> dict[str, Any]:
    """Make a field non-nullable: a form has no null, and a generated client would send the text `None`."""
    variants = [variant for variant in schema.get("anyOf", ()) if variant != {"type": "null"}]
    keywords = {keyword: value for keyword, value in schema.items() if keyword != "anyOf" and value is not None}
    if len(variants) > 1:
        return keywords | {"anyOf": variants}
    return keywords | (variants[0] if variants else {})
