"""Additions to the OpenAPI document that FastAPI generates."""

from typing import Any

from app.serving.problems import PROBLEM_MEDIA_TYPE

FORM_MEDIA_TYPE = "multipart/form-data"


def complete_document(document: dict[str, Any], *, requires_api_key: bool) -> dict[str, Any]:
    """Add the media type of errors, named form schemas, the security scheme and integer formats, in place."""
    components = document["components"]
    operations = [methods["post"] for path, methods in document["paths"].items() if path.startswith("/v1/")]
    for operation in operations:
        for status, response in operation["responses"].items():
            if status != "200":
                response["content"] = {PROBLEM_MEDIA_TYPE: response["content"]["application/json"]}
        if form := operation["requestBody"]["content"].get(FORM_MEDIA_TYPE):
            schema_name = form["schema"]["title"]
            components["schemas"][schema_name] = form["schema"]
            form["schema"] = {"$ref": f"#/components/schemas/{schema_name}"}
        if requires_api_key:
            operation["security"] = [{"apiKey": []}]
    if requires_api_key:
        components["securitySchemes"] = {"apiKey": {"type": "http", "scheme": "bearer"}}
    _mark_integers_as_int64(document)
    return document


def _mark_integers_as_int64(node: object) -> None:
    """Set the format of every integer: generated clients default to 32 bits, which seeds and round counts overflow."""
    if isinstance(node, dict):
        if node.get("type") == "integer":
            node["format"] = "int64"
            node |= {bound: int(node[bound]) for bound in ("minimum", "maximum") if bound in node}
        node = list(node.values())
    if isinstance(node, list):
        for child in node:
            _mark_integers_as_int64(child)
