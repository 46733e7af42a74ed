"""Limit checks for the components and density routes."""

from app.core.cost import Cost
from app.serving.costs.limit_checks import (
    LimitCheck,
    enforce_limits,
    make_count_reduction,
    make_list_reduction,
    make_total_checks,
)
from app.settings import Settings

MAX_COMPONENT_ROWS = 100_000
# These routes send nothing until they finish, so their work limit is a fraction of a streamed response's.
BUFFERED_WORK_FRACTION = 0.1


def check_components(cost: Cost, round_count: int, term_count: int | None, settings: Settings) -> None:
    """Raise `LimitExceededError` if the decomposition is too large, suggesting fewer rounds or terms."""
    row_check = LimitCheck("The number of rows", round_count * (term_count or 1), MAX_COMPONENT_ROWS)
    reduction = (
        make_count_reduction("/terms", term_count)
        if term_count and term_count > round_count
        else make_count_reduction("/rounds", round_count)
    )
    enforce_limits(
        [row_check, *make_total_checks(cost.work, cost.value_count, settings, BUFFERED_WORK_FRACTION)],
        reduction,
        "List fewer.",
    )


def check_density(cost: Cost, weight_count: int, settings: Settings) -> None:
    """Raise `LimitExceededError` if the densities are too costly, suggesting fewer weights."""
    checks = make_total_checks(cost.work, cost.value_count, settings, BUFFERED_WORK_FRACTION)
    enforce_limits(checks, make_list_reduction("/weights", weight_count), "Give fewer weights.")
