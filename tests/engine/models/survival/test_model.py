"""The values marked R are from its survival package, on the table that `make_table` builds."""

import numpy as np
import pytest
from scipy import stats

from benchmarks.survival_coverage import TRIAL_DESIGNS, measure_cohort_coverage, measure_trial_coverage
from tests.engine.models.survival.reference import make_table
from tests.support.statistical_assertions import FALSE_ALARM_RATE, compute_z_limit
from tests.support.survival import TWO_CAUSES, fit_survival

UNGROUPED = make_table() | {"group": None, "covariates": None}
WEAK_PRIOR = {"concentration": 1e-12}


def make_trial(size=60, seed=0):
    rng = np.random.default_rng(seed)
    lifetime, censoring = rng.exponential(np.resize([25, 45], size)), rng.uniform(40, 80, size)
    group = np.resize(["control", "treated"], size).tolist()
    return {"time": np.minimum(lifetime, censoring).tolist(), "event": (lifetime < censoring).tolist(), "group": group}


def test_cumulative_incidence_tends_to_the_aalen_johansen_estimate_of_r():
    (group,) = fit_survival(data=UNGROUPED, times=[8, 16], prior=WEAK_PRIOR)["groups"]
    causes = {cause["name"]: cause for cause in group["causes"]}
    expected = {"first": [0.05296259517, 0.43148124316], "second": [0.07116848726, 0.19278333420]}
    for name, standard_error in {"first": 0.06962212473, "second": 0.05504477639}.items():
        incidence = causes[name]["cumulative_incidence"]
        assert causes[name]["aalen_johansen"] == pytest.approx(expected[name], rel=1e-9)
        assert incidence["mean"] == pytest.approx(expected[name], rel=1e-9)
        assert incidence["high"][1] - incidence["low"][1] == pytest.approx(3.92 * standard_error, rel=0.08)


@pytest.mark.parametrize("size", [30, 3000])
@pytest.mark.parametrize("decimals", [0, 9])
def test_without_censoring_the_cumulative_incidence_is_beta(size, decimals):
    rng, draws = np.random.default_rng(1), 10_000
    time, cause = rng.exponential(3, size).round(decimals), rng.choice(["a", "b", "b", "c"], size)
    data = {"time": time, "cause": cause.tolist()}
    (group,) = fit_survival(data=data, times=[3], prior=WEAK_PRIOR, draws=draws)["groups"]
    probabilities = np.array([0.5, 0.025, 0.975])
    for result in group["causes"]:
        count = np.sum((time <= 3) & (cause == result["name"]))
        quantiles = [result["cumulative_incidence"][name][0] for name in ("estimate", "low", "high")]
        errors = stats.beta.cdf(quantiles, count, size - count) - probabilities
        assert np.all(np.abs(errors) < compute_z_limit(9) * np.sqrt(probabilities * (1 - probabilities) / draws))


def test_under_a_strong_prior_the_causes_share_its_hazard_equally():
    prior = {"guess": {"kind": "exponential", "mean": 10}, "concentration": 1e9}
    (group,) = fit_survival(data=UNGROUPED, times=[10, 1e6], prior=prior, draws=100)["groups"]
    for name in ("low", "high", "mean"):
        assert group["causes"][0]["cumulative_incidence"][name] == pytest.approx([-np.expm1(-1) / 2, 0.5], abs=1e-3)


def test_the_log_rank_tests_are_those_of_r():
    table = make_table()
    test = fit_survival(data=UNGROUPED | {"entry": None, "group": table["covariates"]["z"]}, draws=10)["log_rank"]
    assert (test["statistic"], test["degrees_of_freedom"]) == (pytest.approx(0.7794532036), 2)
    assert test["p_value"] == pytest.approx(stats.chi2.sf(0.7794532036, 2))
    assert {cause["name"]: cause["statistic"] for cause in test["causes"]}["second"] == pytest.approx(3.189959604)


def test_no_groups_curve_depends_on_another_group():
    def fit_first_group(other_time):
        data = {"time": [100] * 10 + [other_time] * 100, "event": [0] * 10 + [1] * 100, "group": [0] * 10 + [1] * 100}
        return fit_survival(data=data, times=[100], horizon=100)["groups"][0]

    group, other = fit_first_group(1), fit_first_group(1000)
    assert group["survival"] == other["survival"]
    assert group["restricted_mean"] == other["restricted_mean"]
    assert group["survival"]["estimate"] > 0.99
    assert group["survival"]["low"] == pytest.approx(0.05 ** (1 / 11))
    assert group["survival"]["high"] == 1


@pytest.mark.parametrize("index", [0, 7])
@pytest.mark.parametrize("event", [False, True])
def test_a_stray_group_sets_neither_the_horizon_nor_the_reference(index, event):
    trial = make_trial()
    expected = fit_survival(data=trial)
    for name, value in {"time": 1.5, "event": event, "group": "contrl"}.items():
        trial[name].insert(index, value)
    response = fit_survival(data=trial)
    assert response["horizon"] == expected["horizon"]
    gains = {comparison["group"]: comparison["restricted_mean"] for comparison in response["comparisons"]}
    assert gains["treated"] == pytest.approx(expected["comparisons"][0]["restricted_mean"], abs=0.4)
    assert set(gains["contrl"].values()) == {None}
    assert "'contrl'" in response["warnings"][0]


def test_past_follow_up_differences_are_null_unless_the_user_gives_a_guess():
    options = {"data": make_trial(), "times": [30, 500], "horizon": 500, "draws": 200}
    response = fit_survival(**options)
    (comparison,) = response["comparisons"]
    assert set(comparison["restricted_mean"].values()) == {None}
    assert set(response["groups"][1]["restricted_mean"].values()) == {None}
    assert comparison["survival"]["probability_above_zero"].mask.tolist() == [False, True]
    for group in response["groups"][1:]:
        assert all(values.mask.tolist() == [False, True] for values in group["survival"].values())
    assert "Give a horizon of at most" in response["warnings"][0]
    (comparison,) = fit_survival(**options, prior={"guess": {"kind": "exponential", "mean": 30}})["comparisons"]
    assert None not in comparison["restricted_mean"].values()


def test_before_the_first_event_the_interval_is_the_mid_p_binomial_interval():
    data = {"time": [1] + [5] * 119, "event": [1] + [0] * 119, "group": np.repeat([0, 1], 60).tolist()}
    response = fit_survival(data=data, times=[0, 2])
    # The 2.5% tail is half the probability of no event. The prior counts as one subject.
    assert response["groups"][1]["survival"]["low"] == pytest.approx([1, stats.beta.ppf(0.05, 61, 1)])
    difference = response["comparisons"][0]["survival"]
    assert difference["low"][1] < 0 < difference["high"][1]
    assert difference["probability_above_zero"][1] == pytest.approx(0.75, abs=0.03)


def test_a_cause_that_has_not_occurred_has_the_mid_p_upper_bound():
    data = {"time": [1] * 10 + [4] + [5] * 29, "cause": ["a"] * 10 + ["b"] + [None] * 29}
    incidence = fit_survival(data=data, times=[2])["groups"][0]["causes"][1]["cumulative_incidence"]
    assert incidence["high"] == pytest.approx([0.75 * stats.beta.ppf(0.95, 1, 31)])


def test_a_group_in_which_all_have_the_event_has_a_restricted_mean_at_any_horizon():
    (group,) = fit_survival(data={"time": np.arange(1.0, 42), "event": np.ones(41)}, horizon=1000)["groups"]
    assert group["restricted_mean"]["mean"] == pytest.approx(21, abs=0.5)


def test_bounds_of_a_difference_in_restricted_means_vary_little_between_seeds():
    """Plain Monte Carlo with 4,000 draws has a standard deviation of 0.042 posterior standard deviations."""
    responses = [fit_survival(seed, data=make_trial(200), times=[1]) for seed in range(15)]
    bounds = np.array(
        [[each["comparisons"][0]["restricted_mean"][end] for end in ("low", "high")] for each in responses]
    )
    std = np.hypot(*(group["restricted_mean"]["std"] for group in responses[0]["groups"]))
    assert np.sqrt(bounds.var(axis=0, ddof=1).mean()) < 0.02 * std
    assert np.diff(bounds.mean(axis=0)) == pytest.approx(3.92 * std, rel=0.01)


def get_min_coverage(replicate_count):
    return stats.binom.ppf(FALSE_ALARM_RATE, replicate_count, 0.95) / replicate_count


@pytest.mark.slow
def test_intervals_cover_the_truth_in_simulated_trials():
    design = TRIAL_DESIGNS["log-normal, late entry"]
    coverages = measure_trial_coverage(np.random.default_rng(1), design, 60, 300, draw_count=300)
    assert min(coverages.values()) >= get_min_coverage(300)


@pytest.mark.slow
def test_intervals_cover_the_truth_in_confounded_cohorts():
    coverages = measure_cohort_coverage(np.random.default_rng(1), TWO_CAUSES, 200, 300, draw_count=300)
    assert min(coverages.values()) >= get_min_coverage(300)
    assert 0.935 < np.mean(list(coverages.values())) < 0.965


def test_default_times_give_complete_curves_when_one_group_has_shorter_follow_up():
    data = {"time": [*range(1, 11), *range(2, 22, 2)], "event": [1, 0] * 10, "group": ["a"] * 10 + ["b"] * 10}
    response = fit_survival(data=data, draws=400)
    curve = response["groups"][0]["survival"]
    assert not any(map(np.ma.is_masked, curve.values()))
    # The interval allows both that the remaining subjects all fail, and that none does.
    assert curve["low"][-1] < 0.01 < response["groups"][0]["kaplan_meier"][-1] < curve["high"][-1]
    assert np.ma.is_masked(response["comparisons"][0]["survival"]["estimate"][-1])
