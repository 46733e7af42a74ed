"""The exceptions and warnings of the client."""

from typing import Any


class LevyError(Exception):
    """A call gave no result. An instance of this base class means that the service could not be reached."""


class IncompleteAnswer(LevyError):
    """The response was truncated or is malformed."""


class Refused(LevyError):
    """The service returned an error. `problem` is its document, and `suggestion` a request within limits, or None."""

    def __init__(self, problem: dict[str, Any]) -> None:
        super().__init__(problem)
        self.problem = problem
        self.status: int = problem["status"]
        self.type: str | None = problem.get("type")
        self.detail: str = problem["detail"]
        self.errors: list[dict[str, Any]] = problem.get("errors", [])
        self.suggestion: dict[str, Any] | None = problem.get("suggestion")

    def __str__(self) -> str:
        lines = [self.detail, *(f"{error['pointer']}: {error['detail']}" for error in self.errors[1:])]
        if self.suggestion:
            lines.append("This exception's `suggestion` is a request within the limits.")
        return "\n".join(lines)


class LevyWarning(UserWarning):
    """A warning of the service about a result that was requested as a table."""
