"""The error types of the HTTP interface, and their RFC 9457 problem documents."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pydantic_core import to_json
from starlette.responses import Response

from app.core.errors import (
    InvalidInputError,
    LevyError,
    LimitExceededError,
    NonIdentifiableError,
    TableParseError,
    UnsupportedError,
)

PROBLEM_MEDIA_TYPE = "application/problem+json"


class ProblemType(NamedTuple):
    """An HTTP status, the last segment of the `type` URN, and the `title`."""

    status: int
    name: str
    title: str


BAD_REQUEST = ProblemType(400, "bad-request", "Bad request")
UNAUTHORIZED = ProblemType(401, "unauthorized", "An API key is needed")
NOT_FOUND = ProblemType(404, "not-found", "No such route")
METHOD_NOT_ALLOWED = ProblemType(405, "method-not-allowed", "Wrong HTTP method")
NOT_ACCEPTABLE = ProblemType(406, "not-acceptable", "No such format")
SLOW_BODY = ProblemType(408, "slow-body", "The body timed out")
BODY_TOO_LARGE = ProblemType(413, "body-too-large", "The body is too large")
UNSUPPORTED_ENCODING = ProblemType(415, "unsupported-encoding", "The body is compressed")
INVALID_REQUEST = ProblemType(422, "invalid-request", "A field is invalid")
UNSUPPORTED = ProblemType(422, "unsupported", "This combination is not supported")
LIMIT_EXCEEDED = ProblemType(422, "limit-exceeded", "The request is past a limit")
UNIDENTIFIABLE = ProblemType(422, "unidentifiable", "The data do not determine the parameters")
UNREADABLE_TABLE = ProblemType(422, "unreadable-table", "The table cannot be read")
INTERNAL = ProblemType(500, "internal", "Internal server error")
OVERLOADED = ProblemType(503, "overloaded", "The service is busy")

_PROBLEM_TYPES_BY_ERROR = {
    InvalidInputError: INVALID_REQUEST,
    UnsupportedError: UNSUPPORTED,
    LimitExceededError: LIMIT_EXCEEDED,
    NonIdentifiableError: UNIDENTIFIABLE,
    TableParseError: UNREADABLE_TABLE,
}


class Problem(Exception):
    """An error response. `members` are extension members of its `document`."""

    def __init__(
        self, problem_type: ProblemType, detail: str, headers: Mapping[str, str] | None = None, **members: object
    ) -> None:
        super().__init__(detail)
        self.status = problem_type.status
        self.headers = headers
        self.document = {
            "type": f"urn:levy-api:{problem_type.name}",
            "title": problem_type.title,
            "status": problem_type.status,
            "detail": detail,
            **members,
        }

    def encode_document(self) -> bytes:
        """Return the document as JSON. A suggestion echoes the request, whose integers may be too long for orjson."""
        return to_json(self.document, inf_nan_mode="null")

    def build_response(self) -> Response:
        """Return the HTTP response."""
        return Response(self.encode_document(), self.status, self.headers, PROBLEM_MEDIA_TYPE)


def make_input_problem(errors: Sequence[LevyError], suggestion: object = None) -> Problem:
    """Return the 422 that lists `errors`. The first of them gives its type and detail."""
    first_error = errors[0]
    problem_type = next(value for key, value in _PROBLEM_TYPES_BY_ERROR.items() if isinstance(first_error, key))
    detail = f"{first_error.field}: {first_error.detail}" if first_error.field else first_error.detail
    if len(errors) > 1:
        detail += " `errors` lists more."
    members = first_error.members | ({} if suggestion is None else {"suggestion": suggestion})
    return Problem(problem_type, detail, None, errors=[_serialize_error(error) for error in errors], **members)


def make_overload_problem(cause: str) -> Problem:
    """Return a 503 that asks the client to retry."""
    return Problem(OVERLOADED, f"{cause} Retry shortly.", {"Retry-After": "2"})


def make_internal_problem(request_id: str) -> Problem:
    """Return the 500 for an unhandled exception. It reveals only the id under which the traceback is logged."""
    return Problem(INTERNAL, f"The service failed. Please report request {request_id}.")


def _serialize_error(error: LevyError) -> dict[str, object]:
    entry: dict[str, object] = {"pointer": error.field, "detail": error.detail}
    if isinstance(error, TableParseError):
        cell = {"row": error.row, "column": error.column}
        entry |= {name: value for name, value in cell.items() if value is not None}
    return entry
