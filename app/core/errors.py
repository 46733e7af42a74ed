"""Errors caused by a request. `app.serving.problems` maps them to HTTP statuses."""

from collections.abc import Mapping
from typing import Any


class LevyError(Exception):
    """The base class of errors that the sender of a request can correct.

    Attributes:
        field: The input at fault. The engine gives a bare name or path, such as "threshold" or "fixed_atoms/3/at",
            which `app.schemas.common.json_pointer` resolves. Code that knows the request gives a JSON pointer.
        detail: The cause and the remedy.
        changes: New field values that would resolve the error. A slice truncates a list, and None removes a field.
        members: Extension members of the problem document, such as a preview of an uploaded table.
    """

    def __init__(self, field: str, detail: str, changes: Mapping[str, object] | None = None) -> None:
        super().__init__(detail)
        self.field = field
        self.detail = detail
        self.changes = changes or {}
        self.members: dict[str, Any] = {}


class InvalidInputError(LevyError):
    """A value is out of range, or contradicts another."""


class UnsupportedError(LevyError):
    """Each field is valid, but their combination is not implemented."""


class LimitExceededError(LevyError):
    """The input, the work or the response exceeds a limit."""


class NonIdentifiableError(LevyError):
    """The data do not determine the parameters."""


class TableParseError(LevyError):
    """An uploaded table has an invalid cell, or is ambiguous. `row` counts from 1."""

    def __init__(self, field: str, detail: str, row: int | None = None, column: str | None = None) -> None:
        super().__init__(field, detail)
        self.row = row
        self.column = column
