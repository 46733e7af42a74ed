"""The ensemble, on simulated communities with known probabilities."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import approx_fprime

from app.engine.models.occurrence.ensemble.bandwidth import SmootherProblem, select_bandwidths
from app.engine.models.occurrence.ensemble.base_learners import TERM_NAMES, BaseLearners
from app.engine.models.occurrence.ensemble.standardization import CovariateScaler
from app.engine.models.occurrence.ensemble.targets import Targets
from app.engine.models.occurrence.ensemble.training_set import TrainingSet
from app.engine.models.occurrence.model import OccurrenceModel
from app.schemas.occurrence.response import serialize_occurrence
from tests.engine.models.occurrence.factories import (
    build_inputs,
    fit_occurrence,
    make_prior,
    make_request,
    simulate_community,
)


def compute_expected_loss(probabilities, truth):
    return -np.sum(truth * np.log(probabilities) + (1 - truth) * np.log1p(-probabilities))


def compute_gain(probabilities, presences, truth):
    return 1 - compute_expected_loss(probabilities, truth) / compute_expected_loss(
        (presences.sum(axis=0) + 0.5) / (len(presences) + 1), truth
    )


@pytest.mark.parametrize("curvatures", [[1.0], [0.7, 0.7], [1.0, 0.2, 0, 0]])
def test_the_gain_is_close_to_the_oracle_and_is_reported_accurately(curvatures):
    presences, covariates, truth = simulate_community(1, 300, 60, curvatures)
    fit = fit_occurrence(presences[:150], covariates[:150], covariates[150:])
    test_gain = compute_gain(fit.probabilities, presences[:150], truth[150:])
    assert test_gain > 0.75 * compute_gain(truth[150:].clip(1e-12), presences[:150], truth[150:])
    assert fit.estimates.gain == pytest.approx(test_gain, abs=0.04)


def test_shuffled_covariates_gain_nothing_and_cost_nothing():
    gains, test_gains = [], []
    for seed in range(12):
        presences, covariates, truth = simulate_community(seed, 100, 50, [1.0, 0.5, 0.2][: 1 + seed % 3])
        noise = np.random.default_rng(seed).permutation(covariates)
        fit = fit_occurrence(presences[:50], noise[:50], noise[50:])
        gains.append(fit.estimates.gain)
        test_gains.append(
            compute_gain(fit.probabilities, presences[:50], truth[50:].mean(axis=0, keepdims=True).repeat(50, axis=0))
        )
    assert np.mean(gains) < 0.003
    assert max(gains) < 0.02
    assert np.mean(test_gains) > -0.003


def test_units_origins_and_order_change_nothing():
    presences, gradient, _ = simulate_community(2, 49, 30, [1.0])
    grid = np.indices((7, 7)).reshape(2, -1).T[gradient[:, 0].argsort().argsort()] * 1.0
    factor, shift, at = np.array([1e-4, 3e5]), np.array([7, -2e9]), grid[::5] + 0.3
    first, second = (
        fit_occurrence(presences, grid, at),
        fit_occurrence(presences[::-1], grid[::-1] * factor + shift, at * factor + shift),
    )
    assert first.estimates.gain > 0.02
    assert second.estimates.gain == pytest.approx(first.estimates.gain, abs=1e-5)
    assert second.probabilities == pytest.approx(first.probabilities, abs=1e-5)
    assert second.estimates.new_features == pytest.approx(first.estimates.new_features, rel=1e-4)
    assert (
        pytest.approx(first.estimates.atoms.center.estimate.T * factor + shift)
        == second.estimates.atoms.center.estimate.T
    )


def test_an_uninformative_covariate_gets_a_long_scale():
    presences, covariates, _ = simulate_community(3, 150, 50, [1.0, 0])
    scales = fit_occurrence(presences, covariates * [1000, 1], covariates[:1]).estimates.prior.kernel.scales / [1000, 1]
    assert scales[1] > 4 * scales[0]


def test_a_constant_covariate_is_ignored():
    presences, covariates, _ = simulate_community(4, 80, 30, [1.0])
    with_constant = fit_occurrence(presences, np.column_stack([covariates, np.full(80, 0.1)]), [[0.5, 0.1], [0.5, 99]])
    assert with_constant.probabilities == pytest.approx(
        np.tile(fit_occurrence(presences, covariates, [[0.5]]).probabilities, (2, 1)), abs=0.01
    )
    only_constant = fit_occurrence(presences, np.full(80, 0.1), [0.1, 5])
    assert only_constant.estimates.gain == 0
    assert only_constant.probabilities == pytest.approx(np.tile(presences.mean(axis=0), (2, 1)), abs=0.03)


def test_a_prediction_does_not_depend_on_the_other_points():
    presences, covariates, _ = simulate_community(5, 40, 20, [1.0])
    many, one = (fit_occurrence(presences, covariates[:, 0], at) for at in (np.linspace(-3, 1, 1600), [1.0]))
    assert many.probabilities[-1] == pytest.approx(one.probabilities[0], abs=1e-5)
    assert many.estimates.new_features[-1] == pytest.approx(one.estimates.new_features[0], rel=1e-5)


def test_new_features_are_expected_where_uniques_were_observed():
    rng = np.random.default_rng(6)
    covariates = rng.random(120)
    observation_indices = np.repeat(np.arange(120), rng.poisson(4 * covariates**2))
    presences = np.hstack([rng.random((120, 10)) < 0.4, np.arange(120)[:, None] == observation_indices])
    assert fit_occurrence(presences, covariates, [0.2, 0.5, 0.9]).estimates.new_features == pytest.approx(
        [0.16, 1, 3.24], rel=0.25, abs=0.25
    )


def test_the_estimated_prior_is_close_to_the_true_one():
    rng = np.random.default_rng(7)
    covariates, weights = rng.random(120), np.exp(-rng.exponential(size=1000).cumsum() / 60)
    centers = rng.random(1000)
    presences = rng.random((120, 1000)) < weights * np.exp(-60 * np.subtract.outer(covariates, centers) ** 2)
    is_observed = presences.any(axis=0)
    fit = fit_occurrence(presences[:, is_observed], covariates, [0.5])
    is_common = presences.sum(axis=0)[is_observed] >= 10
    assert fit.estimates.prior.mass == pytest.approx(60, rel=0.3)
    assert np.median(fit.estimates.atoms.decay.estimate) == pytest.approx(60, rel=0.5)
    assert np.median(np.abs(fit.estimates.atoms.center.estimate[0] - centers[is_observed])[is_common]) < 0.03


@pytest.mark.parametrize("site_size", [1, 3, 30])
def test_cross_validated_terms_equal_those_of_a_refit(site_size):
    presences, covariates, _ = simulate_community(8, 200, 25, [1.0, 0.5])
    data, _ = build_inputs(presences[:, presences.sum(axis=0) > 20], covariates)
    scaler, features = CovariateScaler.from_data(data), np.arange(data.feature_count)
    coordinates, sites = scaler.compute_coordinates(data.covariates), np.maximum(np.arange(200) - site_size + 1, 0)
    training = TrainingSet(data, coordinates, sites, np.where(sites == 0, site_size**-0.5, 1))
    learners = BaseLearners.from_training_set(training, select_bandwidths(training, scaler.layout))
    constant_inputs = np.full((1, data.feature_count), 0.5), np.zeros(1)
    terms = learners.compute_terms(features, Targets(coordinates[:, :1], np.array([0])), *constant_inputs)

    others = np.flatnonzero(sites)
    remaining = TrainingSet.from_sites(data.select_observations(others), coordinates[:, others], sites[others] - 1)
    names = ("smoother", "kriging", "trend", "quadratic")
    refit = replace(learners, **{name: replace(getattr(learners, name), training=remaining) for name in names})
    expected_terms = refit.compute_terms(features, Targets(coordinates[:, :1], np.empty(0, int)), *constant_inputs)
    for name, term, expected in zip(TERM_NAMES, terms, expected_terms, strict=True):
        assert term == pytest.approx(expected, abs=0.08 if name in ("similar", "trend", "quadratic") else 1e-4), name


def test_the_bandwidth_gradient_matches_finite_differences():
    presences, covariates, _ = simulate_community(9, 40, 15, [1.0, 0.3])
    data, _ = build_inputs(presences, [[*point, "abc"[index % 3]] for index, point in enumerate(covariates.tolist())])
    scaler = CovariateScaler.from_data(data)
    training = TrainingSet(
        data, scaler.compute_coordinates(data.covariates), np.arange(40) // 2, np.linspace(0.5, 1, 40)
    )
    problem = SmootherProblem.from_training_set(training, scaler.layout, np.arange(40))
    log_parameters = np.array([0.5, -0.3, 0.1, 0.8, 0.2, -0.5])
    expected = approx_fprime(log_parameters, lambda point: problem.compute_loss(point).loss, 1e-6)
    assert problem.compute_loss(log_parameters).gradients.sum(axis=0) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("curvatures", [[1.0], [0.7, 0.7]])
def test_the_estimates_of_a_feature_agree_with_its_probabilities(curvatures):
    presences, covariates, _ = simulate_community(12, 100, 60, curvatures)
    fit = fit_occurrence(presences, covariates)
    center, _, weight = fit.estimates.atoms
    peaks = fit.points[:, fit.probabilities.argmax(axis=0)]
    assert ((center.low <= peaks) & (peaks <= center.high)).all()
    assert weight.estimate == pytest.approx(fit.probabilities.max(axis=0), rel=0.021)
    at_centers = fit_occurrence(presences, covariates, center.estimate.T)
    assert at_centers.probabilities.diagonal() == pytest.approx(weight.estimate, abs=1e-5)


def test_the_gain_of_a_feature_estimates_its_gain_on_new_data():
    presences, covariates, truth = simulate_community(13, 800, 30, [1.0])
    presences[:, :10] = np.random.default_rng(13).random((800, 10)) < 0.3
    truth[:, :10] = 0.3
    fit = fit_occurrence(presences[:400], covariates[:400], covariates[400:])
    is_common = presences[:400].sum(axis=0) >= 40
    expected = [
        compute_gain(fit.probabilities[:, index], presences[:400, index], truth[400:, index])
        for index in np.flatnonzero(is_common)
    ]
    assert fit.estimates.feature_gains[is_common] == pytest.approx(expected, abs=0.1)
    assert np.abs(fit.estimates.feature_gains[:10]).max() < 0.04


@pytest.mark.parametrize("with_gradient", [False, True])
def test_a_categorical_covariate_gets_most_of_the_attainable_gain(with_gradient):
    rng = np.random.default_rng(14)
    codes, gradient = rng.integers(5, size=300), rng.normal(size=300)
    logits = rng.normal(-1, 1.5, (5, 40))[codes] + with_gradient * np.outer(gradient, rng.normal(size=40))
    truth = 1 / (1 + np.exp(-logits))
    presences = rng.random(truth.shape) < truth
    points = [["abcde"[code], value][: 1 + with_gradient] for code, value in zip(codes, gradient.tolist(), strict=True)]
    fit = fit_occurrence(presences[:150], points[:150], points[150:])
    test_gain = compute_gain(fit.probabilities, presences[:150], truth[150:])
    assert test_gain > 0.8 * compute_gain(truth[150:], presences[:150], truth[150:])
    assert fit.estimates.gain == pytest.approx(test_gain, abs=0.04)


@pytest.mark.parametrize("is_unimodal", [False, True])
def test_one_responsive_feature_among_many_others_keeps_its_response(is_unimodal):
    depths = np.linspace(0, 300, 60)
    presences = np.random.default_rng(16).random((60, 150)) < np.linspace(0.1, 0.8, 150)
    presences[:, 0] = (depths > 150) & (depths < (230 if is_unimodal else np.inf))
    fit = fit_occurrence(presences, depths, [30, 200])
    assert fit.probabilities[0, 0] < 0.1
    assert fit.probabilities[1, 0] > 0.7
    assert fit.estimates.feature_gains[0] > 0.4
    assert np.abs(fit.estimates.feature_gains[1:]).max() < 0.1


def test_an_uninformative_category_has_no_gain():
    presences, _, _ = simulate_community(15, 120, 40, [1.0])
    assert fit_occurrence(presences, [f"level {index % 12}" for index in range(120)]).estimates.gain < 0.01


@pytest.mark.parametrize(
    ("presences", "covariates"),
    [
        ([[1]], [2]),
        ([[1, 0], [0, 1]], [0, 1]),
        (np.ones((5, 3)), [1, 2, 3, 4, 5]),
        (np.eye(9)[:, :1], [0, 0, 0, 1, 1, 1, 2, 2, 2]),
        (np.eye(4), [-1e50, 0, 1e-50, 1e50]),
        (np.tri(6), 1e-45 * np.arange(6)),
        (np.tri(30), [*range(29), 1e12]),
    ],
)
def test_degenerate_data_give_valid_results(presences, covariates):
    fit = fit_occurrence(np.array(presences), covariates, [*covariates, -1e50])
    assert ((fit.probabilities > 0) & (fit.probabilities < 1)).all()
    assert 0 <= fit.estimates.gain < 1
    assert np.isfinite(
        np.concatenate(
            [
                fit.estimates.new_features,
                *fit.estimates.atoms.decay,
                *fit.estimates.atoms.weight,
                [fit.estimates.prior.mass],
            ]
        )
    ).all()


@pytest.mark.parametrize(
    "fields", [{}, {"prior": make_prior()}, {"prior": make_prior("box", decay={"kind": "exponential", "scale": 1})}]
)
def test_the_memory_estimate_is_an_upper_bound_and_small_for_small_data(fields):
    presences, covariates, _ = simulate_community(10, 150, 80, [1.0, 1.0])
    model = OccurrenceModel()
    small_inputs = build_inputs(presences[:20, :20], covariates[:20, 0], [0, 1], **fields)
    assert model.estimate_cost(*small_inputs).memory < 12 * 2**20
    request = make_request(presences, covariates, covariates, **fields)
    inputs = build_inputs(presences, covariates, covariates, **fields)
    tracemalloc.start()
    serialize_occurrence(request, *inputs, model.fit(*inputs))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < model.estimate_cost(*inputs).memory


@pytest.mark.parametrize("dimension", [1, 2])
def test_intervals_cover_centers_and_decays_between_the_grid_values(dimension):
    rng = np.random.default_rng(11)
    covariates, centers = rng.random((200, dimension)), rng.random((600, dimension))
    weights, decays = np.exp(-rng.exponential(size=600).cumsum() / 100), rng.lognormal(2.5, 0.7, 600)
    presences = rng.random((200, 600)) < weights * np.exp(
        -decays * np.square(covariates[:, None] - centers).sum(axis=2)
    )
    is_observed = presences.any(axis=0)
    fit, is_common = (
        fit_occurrence(presences[:, is_observed], covariates, covariates[:1]),
        presences.sum(axis=0)[is_observed] >= 15,
    )
    for estimate, truth in (
        (fit.estimates.atoms.center, centers.T),
        (fit.estimates.atoms.decay, decays),
        (fit.estimates.atoms.weight, weights),
    ):
        is_covered = (estimate.low <= truth[..., is_observed]) & (truth[..., is_observed] <= estimate.high)
        assert min(is_covered.mean(), is_covered[..., is_common].mean()) > 0.88


def test_the_memory_estimate_covers_revisits_and_categories():
    presences, covariates, _ = simulate_community(17, 300, 80, [1.0])
    points = [[round(value, 1), f"level {index % 20}"] for index, value in enumerate(covariates[:, 0].tolist())]
    model, inputs = OccurrenceModel(), build_inputs(presences, points, points)
    tracemalloc.start()
    model.fit(*inputs)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < model.estimate_cost(*inputs).memory
