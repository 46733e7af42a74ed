"""Checks of a request's cost against the limits. An error may carry the changes from which a suggestion is built."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from app.core.cost import Cost
from app.core.errors import LimitExceededError
from app.engine.processes.process import Process
from app.settings import Settings

# New values by JSON pointer, as in `LevyError.changes`.
type Changes = Mapping[str, object]
# Maps the fraction of a request that is within the limit to the changes that reduce it so far, if there are any.
type Reduction = Callable[[float], Changes]
# A suggestion stays slightly below a limit, so that rounding cannot exceed it.
_SAFETY_FACTOR = 0.98


class LimitCheck(NamedTuple):
    """A quantity of a request, named as the subject of a sentence, with its value and its limit."""

    quantity: str
    amount: float
    limit: float

    def format_detail(self, remedy: str) -> str:
        """Return the message of the error for an exceeded limit."""
        return f"{self.quantity} would be {self.amount:.5g}, and the limit is {self.limit:.5g}. {remedy}"


def enforce_limits(checks: list[LimitCheck], reduction: Reduction, remedy: str, field: str | None = None) -> None:
    """Raise a `LimitExceededError` for the check that exceeds its limit by the largest factor, if any does.

    Args:
        field: The field that the error names. The default is the first that `reduction` changes, or else `process`.
    """
    check = max(checks, key=lambda check: check.amount / check.limit)
    if check.amount > check.limit:
        changes = reduction(_SAFETY_FACTOR * check.limit / check.amount)
        raise LimitExceededError(field or next(iter(changes), "process"), check.format_detail(remedy), changes)


def make_count_reduction(pointer: str, count: int) -> Reduction:
    """Return the reduction that scales the `count` at `pointer`, to a minimum of 1."""
    return lambda fraction: {pointer: max(1, int(count * fraction))}


def make_list_reduction(pointer: str, length: int) -> Reduction:
    """Return the reduction that truncates the list at `pointer`, to a minimum of one item."""
    return lambda fraction: {pointer: slice(max(1, int(length * fraction)))}


def make_total_checks(
    work: float, value_count: float, settings: Settings, work_limit_fraction: float = 1
) -> list[LimitCheck]:
    """Return the checks of a request's total work, and of the number of values in its response."""
    return [
        LimitCheck("The work of the request", work, work_limit_fraction * settings.max_request_work),
        LimitCheck("The count of numbers in the response", value_count, settings.max_answer_numbers),
    ]


def check_cost(cost: Cost, settings: Settings, field: str, remedy: str, work_limit: float | None = None) -> None:
    """Check the work, response size and memory of a request that no suggestion may reduce, such as a fit to data.

    Args:
        work_limit: Replaces `settings.max_request_work`.
    """
    work_check, size_check = make_total_checks(cost.work, cost.value_count, settings)
    memory_check = LimitCheck("The memory of the request, in bytes,", cost.memory, settings.memory_bytes)
    for check in (work_check._replace(limit=work_limit or work_check.limit), size_check, memory_check):
        if check.amount > check.limit:
            raise LimitExceededError(field, check.format_detail(remedy))


def check_observations(observation_count: int | None, pointer: str, settings: Settings) -> None:
    """Check a number of observations against `max_observations`."""
    check = LimitCheck("The number of observations", observation_count or 0, settings.max_observations)
    enforce_limits([check], lambda _: {pointer: settings.max_observations}, "Request fewer.")


def check_matrix_size(process: Process, settings: Settings, changes: Changes, remedy: str) -> None:
    """Check the order of a covariance or correlation matrix against `max_matrix_covariates`."""
    check = LimitCheck("The number of covariates in a matrix", process.covariate_count, settings.max_matrix_covariates)
    enforce_limits([check], lambda _: changes, remedy)
