"""Limit checks for moments and characteristic functions. Suggestions never change the process."""

from app.core.cost import Cost
from app.engine.processes.characteristic import Characteristic
from app.engine.processes.moments import estimate_moments_cost
from app.engine.processes.process import Process
from app.serving.costs.levy_measure import BUFFERED_WORK_FRACTION
from app.serving.costs.limit_checks import (
    LimitCheck,
    check_matrix_size,
    enforce_limits,
    make_list_reduction,
    make_total_checks,
)
from app.settings import Settings

# Integrals over a kernel have a separate budget, which accounts for the remaining work.
_KERNEL_WORK_FRACTION = 0.4


def check_moments(process: Process, region_count: int, settings: Settings, *, pairwise: bool) -> Cost:
    """Return the cost of the moments, or raise `LimitExceededError` if it exceeds a limit."""

    def make_checks(cost: Cost) -> list[LimitCheck]:
        return _make_checks(cost, settings, _KERNEL_WORK_FRACTION if process.kernel else 1)

    single_region_checks = make_checks(estimate_moments_cost(process, 1, pairwise=pairwise))
    if pairwise and process.kernel:
        without_pairs, hint = {"/pairwise": False}, "Send pairwise: false, which leaves out the two matrices."
        check_matrix_size(process, settings, without_pairs, hint)
        enforce_limits(single_region_checks, lambda _: without_pairs, hint)
    enforce_limits(single_region_checks, lambda _: {}, "Use fewer covariates or fixed atoms.")
    cost = estimate_moments_cost(process, region_count, pairwise=pairwise)
    enforce_limits(make_checks(cost), make_list_reduction("/regions", region_count), "Ask for fewer regions.")
    return cost


def check_characteristic(function: Characteristic, settings: Settings) -> Cost:
    """Return the cost of the evaluation, or raise `LimitExceededError` if it exceeds a limit."""
    cost, count = function.cost, len(function.u)
    checks = _make_checks(cost, settings, BUFFERED_WORK_FRACTION)
    if count > 1:
        enforce_limits(checks, make_list_reduction("/u", count), "Give fewer u.")
    enforce_limits(checks, lambda _: {}, "Give a smaller u, or fewer distinct fixed atoms.", "/u")
    return cost


def _make_checks(cost: Cost, settings: Settings, work_fraction: float) -> list[LimitCheck]:
    memory = LimitCheck("The memory of the request, in bytes,", cost.memory, settings.memory_bytes)
    return [*make_total_checks(cost.work, cost.value_count, settings, work_fraction), memory]
