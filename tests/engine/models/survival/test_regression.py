"""The values marked R are from its survival package, with Efron's ties, on the table that `make_table` builds."""

import numpy as np
import pytest
from scipy import integrate, optimize

from app.core.errors import NonIdentifiableError
from app.engine.models.survival.regression import coefficients as coefficient_fitting
from app.engine.models.survival.regression.diagnostics import count_concordant_pairs
from app.engine.models.survival.regression.fit import fit_cox_models, select_design, summarize_coefficients
from app.engine.models.survival.regression.partial_likelihood import PartialLikelihood, RiskSets
from app.schemas.survival.request import SurvivalRequest
from tests.engine.models.survival.reference import make_table
from tests.support.survival import ONE_CAUSE, TWO_CAUSES, fit_survival

R_COEFFICIENTS = np.array([-1.05640413683, 0.57958803905, -0.01189789493, 0.03096404003])
R_STANDARD_ERRORS = np.array([0.3385575329, 0.1589976885, 0.3431408912, 0.3785934051])
R_PROPORTIONAL_HAZARDS = [0.4917429178, 0.7205323594, 0.7297881342, 0.3761557365]
R_CONCORDANCE = 0.6992574257
TABLE = make_table() | {"cause": None}


def get_values(response, name):
    return np.array([coefficient[name] for coefficient in response["regression"]["coefficients"]])


def make_random_rows(size):
    rng = np.random.default_rng(0)
    time = np.sort(rng.integers(1, 9, size)).astype(float)
    entry = np.floor(time * rng.random(size) * (rng.random(size) < 0.5))
    return entry, time, rng.random(size) < 0.6, rng.integers(1, 4, size), rng.normal(size=(size, 3))


def compute_efron_likelihood(entry, time, is_event, predictor):
    """One row for each subject, and one loop for each sum."""
    total = predictor[is_event].sum()
    for event_time in np.unique(time[is_event]):
        at_risk = np.exp(predictor[(entry < event_time) & (event_time <= time)])
        tied = np.exp(predictor[is_event & (time == event_time)])
        total -= sum(np.log(at_risk.sum() - rank / len(tied) * tied.sum()) for rank in range(len(tied)))
    return total


def test_the_likelihood_and_its_derivatives_match_a_direct_sum_over_repeated_rows():
    entry, time, is_event, counts, matrix = make_random_rows(40)
    risk_sets, point = RiskSets.from_rows(entry, time, is_event, counts), np.array([0.4, -0.7, 0.2])

    def compute_expected(at):
        return compute_efron_likelihood(*(np.repeat(column, counts) for column in (entry, time, is_event, matrix @ at)))

    def compute_gradient(at):
        return np.array([compute_expected(at + step) - compute_expected(at - step) for step in steps]) / 2e-4

    steps = 1e-4 * np.eye(3)
    likelihood = PartialLikelihood(risk_sets, matrix, matrix @ point)
    score, information = likelihood.compute_derivatives(np.ones(len(risk_sets.times)))
    assert likelihood.log_likelihood == pytest.approx(compute_expected(point), rel=1e-12)
    assert score == pytest.approx(compute_gradient(point), rel=1e-6)
    hessian = np.array([compute_gradient(point + step) - compute_gradient(point - step) for step in steps]) / 2e-4
    assert information == pytest.approx(-hessian, abs=1e-4)

    def compute_total_hazard(at):
        shifted = PartialLikelihood(risk_sets, matrix, matrix @ at)
        return shifted.hazard_moments[0].sum() * np.exp(likelihood.offset - shifted.offset)

    gradient = likelihood.sum_hazard_gradients(np.zeros(len(risk_sets.times), int), 1)[0]
    assert gradient == pytest.approx(-optimize.approx_fprime(point, compute_total_hazard), rel=1e-5)


def test_concordance_matches_a_count_over_all_pairs():
    entry, time, is_event, counts, matrix = make_random_rows(150)
    predictor = matrix[:, 0].round(1)
    outlives = (time > time[:, None]) | ((time == time[:, None]) & ~is_event)
    weights = np.outer(counts * is_event, counts) * outlives * (entry < time[:, None])
    expected = np.sum(weights * (1 + np.sign(predictor[:, None] - predictor)) / 2), weights.sum()
    assert count_concordant_pairs(RiskSets.from_rows(entry, time, is_event, counts), predictor) == expected


def test_with_a_flat_prior_the_mode_and_the_diagnostics_are_those_of_r(monkeypatch):
    monkeypatch.setattr(coefficient_fitting, "PRIOR_STD", 1e6)
    data = SurvivalRequest(data=TABLE).build_data()
    fit = fit_cox_models(data, select_design(data, 0, {}))
    (posterior,), scales = fit.posteriors, np.array([term.scale for term in fit.design.terms])
    assert posterior.mode / scales == pytest.approx(R_COEFFICIENTS, abs=2e-4)
    assert np.sqrt(posterior.covariance.diagonal()) / scales == pytest.approx(R_STANDARD_ERRORS, rel=1e-4)
    result = summarize_coefficients(fit, 0.95)
    assert result.names == ["group=q", "x", "z=b", "z=c"]
    assert result.proportional_hazards_p_values[0] == pytest.approx(R_PROPORTIONAL_HAZARDS, abs=1e-3)
    assert result.concordance == pytest.approx(R_CONCORDANCE, rel=1e-9)


def test_default_results_are_close_to_those_of_r():
    response = fit_survival(data=TABLE, times=[8, 16], profiles=[{"group": "q", "x": 1, "z": "b"}])
    assert np.all(np.abs(get_values(response, "mean") - R_COEFFICIENTS) < R_STANDARD_ERRORS / 5)
    assert get_values(response, "std") == pytest.approx(R_STANDARD_ERRORS, rel=0.02)
    expected_curves = [[0.7956655594, 0.1990915139], [0.9209701377, 0.4901605575]]
    for group, expected in zip(response["groups"], expected_curves, strict=True):
        assert group["adjusted"]["survival"]["estimate"] == pytest.approx(expected, abs=0.015)
    # R's interval, on the scale of the log cumulative hazard, at time 16.
    expected = 0.37961935407 * np.exp(np.array([0, 1.96, -1.96]) * 0.1612106 / 0.37961935407)
    profile = response["profiles"][0]["survival"]
    assert -np.log([profile[name][1] for name in ("estimate", "low", "high")]) == pytest.approx(expected, rel=0.12)


def test_counts_and_split_intervals_give_the_results_of_the_plain_rows():
    def select(rows):
        columns = {name: np.take(TABLE[name], rows).tolist() for name in ("entry", "time", "event", "group")}
        return columns | {"covariates": {name: np.take(x, rows).tolist() for name, x in TABLE["covariates"].items()}}

    def analyze(data):
        response = fit_survival(data=data, times=[8, 16], horizon=16, draws=200)
        group = response["groups"][1]
        curves = [group["survival"]["mean"], group["adjusted"]["survival"]["low"]]
        return [group["subjects"], response["log_rank"]["statistic"], *get_values(response, "mean"), *np.ravel(curves)]

    rows, counts = np.arange(60), 1 + np.arange(60) % 3
    assert analyze(TABLE | {"count": counts.tolist()}) == pytest.approx(analyze(select(rows.repeat(counts))), rel=1e-6)
    split = select(rows.repeat(2)) | {"subject": rows.repeat(2).tolist()}
    split["time"][::2] = split["entry"][1::2] = [time - 0.5 for time in TABLE["time"]]
    split["event"][::2] = [False] * 60
    assert analyze(split) == pytest.approx(analyze(TABLE), rel=1e-3)


def test_a_time_varying_covariate_has_no_immortal_time_bias():
    rng = np.random.default_rng(1)
    lifetime, wait = rng.exponential(size=(2, 3000))
    treated = np.flatnonzero(wait < lifetime)
    data = {
        "subject": np.append(np.arange(3000), treated).tolist(),
        "entry": np.append(np.zeros(3000), wait[treated]),
        "time": np.append(np.minimum(lifetime, wait), lifetime[treated]),
        "event": np.append(lifetime <= wait, np.ones(len(treated))),
        "covariates": {"treated": np.append(np.zeros(3000), np.ones(len(treated)))},
    }
    response = fit_survival(data=data, draws=100)
    assert response["groups"][0]["subjects"] == 3000
    assert abs(get_values(response, "mean")) < 4 * get_values(response, "std") < 0.2


def test_separation_gives_the_exact_skewed_posterior():
    time, is_event = np.append(np.arange(1.0, 21), np.full(20, 30)), np.arange(40) < 20
    response = fit_survival(data={"time": time, "event": is_event, "covariates": {"x": 1.0 - is_event}}, draws=200)
    grid = np.linspace(-35, 5, 801)
    log_density = [compute_efron_likelihood(0 * time, time, is_event, beta * ~is_event) - beta**2 / 50 for beta in grid]
    cdf = integrate.cumulative_trapezoid(np.exp(log_density - np.max(log_density)), grid, initial=0)
    (ratio,) = get_values(response, "hazard_ratio")
    assert np.log(list(ratio.values())) == pytest.approx(np.interp([0.5, 0.025, 0.975], cdf / cdf[-1], grid), abs=0.05)
    assert 0 < ratio["low"] < ratio["high"] / 1000 < 1e-4


def test_units_and_reference_levels_only_reparameterize_the_model():
    options = {"times": [8, 16], "draws": 2000}
    original = fit_survival(data=TABLE, **options)
    covariates = {
        "x": [1e9 + 1000 * x for x in TABLE["covariates"]["x"]],
        "z": list(map(ord, TABLE["covariates"]["z"])),
    }
    references = {"categorical": ["z"], "reference_levels": {"z": ord("b")}, "reference_group": "q"}
    changed = fit_survival(data=TABLE | {"covariates": covariates}, **options | references)
    assert get_values(changed, "name").tolist() == ["group=p", "x", "z=97", "z=99"]
    group, x, b, c = get_values(original, "mean")
    assert get_values(changed, "mean") * [1, 1000, 1, 1] == pytest.approx([-group, x, -b, c - b], abs=0.01)
    forward, backward = (response["comparisons"][0]["survival"]["estimate"] for response in (original, changed))
    assert forward == pytest.approx(-backward, abs=0.01)


@pytest.mark.parametrize("design", [ONE_CAUSE, TWO_CAUSES])
def test_adjusted_curves_equal_the_average_of_every_subjects_curve(design):
    _, data = design.sample_cohort(np.random.default_rng(2), 30_000)
    response = fit_survival(data=data, times=[100], draws=1000)
    lifetimes = SurvivalRequest(data=data).build_data()
    hazards = []
    for posterior in fit_cox_models(lifetimes, select_design(lifetimes, 0, {})).posteriors:
        likelihood, matrix = posterior.likelihood, posterior.likelihood.matrix.copy()
        matrix[:, 0] = matrix[:, 0].min()
        jumps = np.bincount(likelihood.risk_sets.times.astype(int), likelihood.hazard_moments[0])[:101]
        hazards.append(np.outer(np.exp(matrix @ posterior.mode - likelihood.offset), jumps))
    total = np.sum(hazards, axis=0)
    survival = np.exp(-total.cumsum(axis=1))
    incidences = (-np.diff(survival, prepend=1) / np.maximum(total, 1e-300) * hazards).sum(axis=2).mean(axis=1)
    adjusted = response["groups"][0]["adjusted"]
    # The posterior standard deviation is 0.004.
    assert adjusted["survival"]["estimate"] == pytest.approx([survival[:, -1].mean()], abs=6e-4)
    for cause, expected in zip(adjusted["causes"], incidences, strict=False):
        assert cause["cumulative_incidence"]["estimate"] == pytest.approx([expected], abs=6e-4)
    assert len(adjusted["causes"]) == {1: 0, 2: 2}[len(design.rates)]


def test_crossing_hazards_are_reported():
    rng = np.random.default_rng(3)
    x = np.arange(400) % 2.0
    data = {
        "time": rng.weibull(0.7 + 1.5 * x),
        "event": np.ones(400),
        "covariates": {"x": x, "y": rng.normal(size=400)},
    }
    (warning,) = fit_survival(data=data, draws=50)["warnings"]
    assert "hazard ratio of 'x' changes" in warning


def test_a_covariate_that_is_the_outcome_is_rejected_by_name():
    time = np.arange(1.0, 5001)
    with pytest.raises(NonIdentifiableError, match="'days'"):
        fit_survival(data={"time": time, "event": np.ones(5000), "covariates": {"days": time}}, draws=10)


def test_adjusted_curves_follow_groups_whose_hazards_cross():
    rng, size, times = np.random.default_rng(0), 3000, np.array([0.3, 1, 2])
    age = rng.normal(size=size)
    is_treated = rng.random(size) < 1 / (1 + np.exp(-age))
    lifetime = (rng.exponential(size=size) * np.exp(-0.5 * age)) ** (1 / np.where(is_treated, 0.6, 2))
    data = {
        "time": np.minimum(lifetime, 3),
        "event": lifetime < 3,
        "group": np.where(is_treated, "treated", "control").tolist(),
        "covariates": {"age": age},
    }
    profiles = [{"group": "treated", "age": 0}, {"group": "control", "age": 0}]
    response = fit_survival(data=data, times=times.tolist(), profiles=profiles, draws=500)
    assert "separate baseline" in response["warnings"][0]
    groups = {group["name"]: group["adjusted"] for group in response["groups"]}
    # The tolerances are about four standard errors. A common baseline is off by 0.15.
    for name, shape, profile in zip(("treated", "control"), (0.6, 2), response["profiles"], strict=True):
        expected = np.exp(-np.outer(np.exp(0.5 * age), times**shape)).mean(axis=0)
        assert groups[name]["survival"]["estimate"] == pytest.approx(expected, abs=0.045)
        assert profile["survival"]["estimate"] == pytest.approx(np.exp(-(times**shape)), abs=0.05)


def test_before_the_first_event_adjusted_curves_have_the_mid_p_interval():
    data = {"time": np.arange(10.0, 49), "event": np.ones(39), "covariates": {"x": np.arange(39.0) % 3}}
    response = fit_survival(data=data, times=[0, 5], profiles=[{"x": 1}])
    for result in (response["groups"][0]["adjusted"], response["profiles"][0]):
        assert result["survival"]["estimate"] == pytest.approx([1, 1], abs=1e-4)
        assert result["survival"]["low"] == pytest.approx([1, 0.05 ** (1 / 40)], abs=1e-3)
