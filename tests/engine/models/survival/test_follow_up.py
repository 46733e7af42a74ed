"""Left truncation that leaves a risk set empty or exhausted."""

import numpy as np
import pytest

from tests.support.survival import fit_survival


def simulate_residents(size=200):
    """Two groups with equal hazards enter at ages from 70 on. Two men enter at 60, and both die early."""
    rng = np.random.default_rng(0)
    entry = np.append([60, 61], rng.uniform(70, 85, size))
    time = np.append([63, 64], entry[2:] + rng.exponential(8, size))
    return {
        "entry": entry,
        "time": np.minimum(time, 95),
        "event": time < 95,
        "group": ["men", "men", *np.resize(["women", "men"], size).tolist()],
    }


def test_by_default_the_curves_start_after_the_last_interruption():
    data = simulate_residents()
    start = max(data["entry"][2::2].min(), data["entry"][3::2].min())
    response, explicit = fit_survival(data=data), fit_survival(data=data, given_survival_to=start)
    assert (response["given_survival_to"], response["suggested_start"]) == (start, None)
    assert f"conditional on survival to {start:g}" in response["warnings"][0]
    difference = response["comparisons"][0]["restricted_mean"]
    assert difference == explicit["comparisons"][0]["restricted_mean"]
    assert difference["low"] < 0 < difference["high"]


def test_the_default_start_excludes_no_row_from_the_regression_or_the_log_rank_test():
    data = simulate_residents() | {"covariates": {"x": np.random.default_rng(1).normal(size=202)}}
    # A woman at risk during the early deaths makes them informative.
    data["entry"][2] = 62
    response, from_zero = (fit_survival(data=data, given_survival_to=start, times=[80]) for start in (None, 0))
    assert response["regression"] == from_zero["regression"]
    assert response["log_rank"] == from_zero["log_rank"]
    for group in response["groups"]:
        assert group["adjusted"]["survival"]["estimate"] == pytest.approx(group["kaplan_meier"], abs=0.12)
    assert from_zero["groups"][0]["adjusted"]["restricted_mean"]["estimate"] is None


@pytest.mark.parametrize("start", [0, 62])
def test_a_start_before_an_interruption_gives_null_and_a_suggestion(start):
    data = simulate_residents()
    response = fit_survival(data=data, given_survival_to=start, draws=200)
    (comparison,) = response["comparisons"]
    assert {*comparison["restricted_mean"].values(), *comparison["median"].values()} == {None}
    assert response["suggested_start"] == fit_survival(data=data, draws=10)["given_survival_to"]


def test_a_prior_from_the_user_spans_the_interruption():
    response = fit_survival(data=simulate_residents(), prior={"guess": {"kind": "exponential", "mean": 500}}, draws=200)
    assert response["given_survival_to"] == 0
    assert None not in response["comparisons"][0]["restricted_mean"].values()


def test_an_interruption_after_most_events_ends_the_follow_up():
    data = {"entry": [0] * 30 + [50], "time": [*range(1, 31), 60], "event": [1] * 29 + [0, 1]}
    response = fit_survival(data=data, times=[30, 55], draws=200)
    assert (response["given_survival_to"], response["horizon"], response["suggested_start"]) == (0, 30, None)
    assert response["groups"][0]["survival"]["estimate"].mask.tolist() == [False, True]


def test_a_gap_that_is_small_next_to_the_standard_error_is_ignored():
    response = fit_survival(data={"entry": [0.3] * 30, "time": list(range(1, 31)), "event": [1] * 30}, draws=10)
    assert (response["given_survival_to"], response["warnings"]) == (0, [])
