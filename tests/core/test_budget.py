import pytest

from app.core.budget import Budget, BudgetExceededError


def test_spend_raises_without_deducting_when_work_exceeds_the_remainder():
    budget = Budget(10)
    budget.spend(4)
    with pytest.raises(BudgetExceededError):
        budget.spend(7)
    assert budget.remaining == 6


def test_attempt_exits_at_its_fraction_and_restores_the_reserved_work():
    budget, step_count = Budget(100), 0
    with budget.attempt(0.25):
        while True:
            budget.spend(10)
            step_count += 1
    assert (step_count, budget.remaining) == (2, 80)


def test_an_unlimited_budget_stays_unlimited_after_an_attempt():
    budget = Budget()
    with budget.attempt(0.5):
        budget.spend(1e300)
    assert budget.remaining == float("inf")


def test_optional_work_is_limited_by_its_allowance_and_by_the_remainder():
    budget = Budget(100, optional=30)
    assert [budget.reserve_optional(20), budget.reserve_optional(20)] == [True, False]
    assert not Budget(10, optional=30).reserve_optional(20)
