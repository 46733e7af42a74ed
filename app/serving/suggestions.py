"""Suggestions: reductions of a rejected request that leave its process, data and question unchanged."""

import json
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

from app.schemas.process.truncation import TruncationRequest, describe_truncation

# The numeric fields that count outputs, and so may be lowered. Any other number defines the question.
_REDUCIBLE_COUNT_FIELDS = ("draws", "observations", "rounds", "terms")


def apply_changes(body: Any, changes: Mapping[str, object]) -> Any:
    """Return a copy of `body` with the `changes` of a `LevyError`. It shares every unchanged value with `body`."""
    for pointer, value in changes.items():
        body = _replace_at_path(body, pointer.split("/")[1:], value)
    return body


def _replace_at_path(node: Any, path: list[str], value: object) -> Any:
    if not path:
        return node[value] if isinstance(value, slice) else value
    key, *remaining_path = path
    if isinstance(node, list):
        # Replacing an item of a list would change the question, so the item is removed.
        return node[: int(key)] + node[int(key) + 1 :]
    if value is None and not remaining_path:
        return {name: child for name, child in node.items() if name != key}
    return node | {key: _replace_at_path(node.get(key) or {}, remaining_path, value)}


def is_reduction(body: Mapping[str, Any], suggestion: Mapping[str, Any]) -> bool:
    """Return whether `suggestion` only requests less than `body` does."""
    changed_fields = _find_changed_fields(body, suggestion)
    return all(_is_field_reduction(name, body.get(name), suggestion.get(name)) for name in changed_fields)


def _find_changed_fields(body: Mapping[str, Any], suggestion: Mapping[str, Any]) -> list[str]:
    return [name for name in {**body, **suggestion} if body.get(name) is not suggestion.get(name)]


def _is_field_reduction(name: str, old_value: Any, new_value: Any) -> bool:
    if name == "truncation":
        return bool((old_value or {}).get("observations") == new_value.get("observations"))
    if isinstance(new_value, list):
        # The new list must be a subsequence of the old.
        remaining_items = iter(old_value if isinstance(old_value, list) else [])
        return all(item in remaining_items for item in new_value)
    if name in _REDUCIBLE_COUNT_FIELDS and new_value is not None:
        return old_value is None or bool(new_value <= old_value)
    return new_value is False


def describe_reductions(body: Mapping[str, Any], suggestion: Mapping[str, Any], request: BaseModel) -> str:
    """Return a sentence that states what `suggestion` omits. `request` is the validated suggestion."""
    clauses = []
    for name in _find_changed_fields(body, suggestion):
        old_value, new_value = body.get(name), suggestion[name]
        if name == "truncation" and isinstance(request, TruncationRequest):
            clauses.append(describe_truncation(request.diagnose()))
        elif new_value is False or new_value == []:
            clauses.append(f"sets {name} to {json.dumps(new_value)}, which omits that output")
        elif isinstance(old_value, list):
            clauses.append(f"keeps {len(new_value):,} of the {len(old_value):,} items of {name}")
        else:
            clauses.append(f"lowers {name} to {new_value:,.0f}")
    return f"The suggestion {'; it '.join(clauses)}."
