"""The schema of error responses."""

from typing import Any

from pydantic import Field

from app.schemas.common.base import ResponseModel
from app.schemas.common.table_source import TableOutline


class FieldProblem(ResponseModel):
    """An error in one field."""

    pointer: str = Field(description="A JSON pointer to the invalid field.")
    detail: str = Field(description="The cause and the remedy.")
    row: int | None = Field(None, description="For a table: the invalid row, from 1.")
    column: str | None = Field(None, description="For a table: the invalid column.")


class ProblemDocument(ResponseModel):
    """An RFC 9457 problem document."""

    type: str = Field(description="A stable identifier of the type of error.")
    title: str = Field(description="A summary of the type of error.")
    status: int = Field(description="The HTTP status.")
    detail: str = Field(description="The cause and the remedy.")
    errors: list[FieldProblem] = Field([], description="With status 422: each invalid field.")
    table: TableOutline | None = Field(None, description="For an upload: the file's contents, as far as it was read.")
    remedies: list[dict[str, Any]] = Field(
        [],
        description="For an upload: alternative sets of form fields, each of which resolves this error. "
        "Add the items of a list to those that were sent, and remove a field that is null.",
    )
    suggestion: dict[str, Any] = Field(
        default_factory=dict,
        description="A complete, smaller request for the same process and data, within every limit.",
    )
