"""The fields of a route, as the service's OpenAPI document describes them."""

from collections.abc import Iterator
from typing import Any

type Schema = dict[str, Any]


class RouteSchemas:
    """Looks up the form and the `data` of routes in an OpenAPI document."""

    def __init__(self, document: Schema) -> None:
        self._document = document

    def get_form_fields(self, route: str) -> dict[str, Schema]:
        """Return the schema of each field of the route's form. There are none if it has no form."""
        return self._get_properties(self._get_body_schema(route, "multipart/form-data"))

    def get_data_types(self, route: str) -> dict[str, set[str]]:
        """Return the JSON types that each member of the route's `data` accepts."""
        request_fields = self._get_properties(self._get_body_schema(route, "application/json"))
        return {
            name: {variant.get("type", "") for variant in self._iterate_variants(schema)}
            for name, schema in self._get_properties(request_fields.get("data", {})).items()
        }

    def _get_body_schema(self, route: str, media_type: str) -> Schema:
        # An older service may lack the route, and reports that when the request is sent.
        operation = self._document["paths"].get(f"/v1/{route}", {}).get("post", {})
        return dict(operation.get("requestBody", {}).get("content", {}).get(media_type, {}).get("schema", {}))

    def _get_properties(self, schema: Schema) -> dict[str, Schema]:
        variants = self._iterate_variants(schema)
        return {name: field for variant in variants for name, field in variant.get("properties", {}).items()}

    def _iterate_variants(self, schema: Schema) -> Iterator[Schema]:
        """Yield the alternatives of a schema, with references resolved and unions flattened."""
        if "$ref" in schema:
            yield from self._iterate_variants(
                self._document["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
            )
        elif variants := schema.get("anyOf") or schema.get("oneOf"):
            for variant in variants:
                yield from self._iterate_variants(variant)
        else:
            yield schema
