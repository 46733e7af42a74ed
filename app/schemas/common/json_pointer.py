"""Resolution of the field names that the engine uses to JSON pointers into a request."""

from pydantic import BaseModel

from app.core.errors import LevyError


def resolve_error_pointers(error: LevyError, request: BaseModel) -> LevyError:
    """Replace the error's `field`, and the keys of its `changes`, with JSON pointers, in place."""
    error.field = _resolve_pointer(error.field, request)
    error.changes = {_resolve_pointer(field, request): value for field, value in error.changes.items()}
    return error


def _resolve_pointer(field: str, request: BaseModel) -> str:
    """Search breadth-first for the first segment of `field`. Return the empty pointer if no model has it."""
    if not field or field.startswith("/"):
        return field
    name = field.partition("/")[0]
    queue = [("", request)]
    for pointer, model in queue:
        if name in type(model).model_fields:
            return f"{pointer}/{field}"
        queue += [(f"{pointer}/{key}", value) for key, value in model if isinstance(value, BaseModel)]
    return ""
