"""The posterior under a given prior, against brute force and closed forms."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import betaln

from app.core.errors import InvalidInputError, LimitExceededError
from app.engine.models.occurrence.posterior import stopping_rule
from tests.engine.models.occurrence import reference
from tests.engine.models.occurrence.factories import fit_occurrence, make_prior, simulate_community

X = np.array([0.1, 0.25, 0.25, 0.4, 0.7, 0.9])
PRESENCES = np.array([[1, 0, 0], [1, 1, 0], [0, 1, 0], [1, 1, 0], [0, 0, 0], [0, 0, 1]], dtype=bool)
AT = np.array([0.0, 0.3, 0.8])
PLANE = np.column_stack([X, [0.5, 0.4, 0.4, 0.7, 0.1, 0.8]])
PIECEWISE = {"kind": "piecewise", "edges": [0, 0.3, 0.5, 4], "probabilities": [0.5, 0, 0.5]}
# Each entry has the request's form, and a SciPy distribution or nodes with probabilities.
CENTERS = {
    "covariates": (None, (X, np.full(6, 1 / 6))),
    "uniform": ({"kind": "uniform", "low": -0.5, "high": 1}, stats.uniform(-0.5, 1.5)),
    "normal": ({"kind": "normal", "mean": 0.5, "std": 0.4}, stats.norm(0.5, 0.4)),
    "vague": ({"kind": "normal", "mean": 0, "std": 300}, stats.norm(0, 300)),
    "gamma": ({"kind": "gamma", "shape": 0.5, "scale": 1}, stats.gamma(0.5)),
    "power": ({"kind": "power", "high": 1, "exponent": 2}, stats.powerlaw(2)),
    "pieces": (PIECEWISE, stats.rv_histogram(([0.5, 0, 0.5], PIECEWISE["edges"]), density=False)),
}
DECAYS = {
    "one": (2.3, ([2.3], [1.0])),
    "choice": ({"kind": "choice", "values": [0, 9], "probabilities": [0.1, 0.9]}, ([0, 9], [0.1, 0.9])),
    "gamma": ({"kind": "gamma", "shape": 2, "scale": 2}, stats.gamma(2, scale=2)),
    "power": ({"kind": "power", "high": 8, "exponent": 0.5}, stats.powerlaw(0.5, scale=8)),
}
PAIRS = [(name, "one") for name in CENTERS] + [("covariates", "gamma"), ("normal", "choice"), ("uniform", "power")]


def make_univariate_marks(kind, centers, decays):
    """Put breakpoints at a box's edges: along the decay for each center, or along the center for each decay."""
    points, centers, decays = np.append(X, AT), CENTERS[centers][1], DECAYS[decays][1]
    if isinstance(decays, tuple):
        rules = []
        for decay, probability in zip(*decays, strict=True):
            edges = np.add.outer(points, np.array([-1, 0, 1]) / max(decay, 1e-3)).ravel()
            breakpoints = np.append(edges, np.linspace(-10, 10, 81))
            center_rule = centers if isinstance(centers, tuple) else reference.make_panel_rule(centers, breakpoints)
            rules.append(reference.make_product_rule(center_rule, ([decay], [probability])))
    else:
        midpoints = np.add.outer(points, points).ravel() / 2
        center_rule = (
            centers
            if isinstance(centers, tuple)
            else reference.make_panel_rule(centers, midpoints, panel_count=60 if kind == "box" else 8, order=3)
        )
        edges = [1 / np.maximum(np.abs(points - center), 1e-9) if kind == "box" else () for center in center_rule[0]]
        rules = [
            reference.make_product_rule(
                ([center], [probability]), reference.make_panel_rule(decays, breakpoints, panel_count=10)
            )
            for center, probability, breakpoints in zip(*center_rule, edges, strict=True)
        ]
    return [np.hstack(arrays) for arrays in zip(*rules, strict=True)]


@pytest.mark.parametrize("kind", reference.KERNELS)
@pytest.mark.parametrize(("centers", "decays"), PAIRS)
def test_predictions_agree_with_quadrature(kind, centers, decays):
    law = {"concentration": 1.7, "discount": 0.3}
    fit = fit_occurrence(PRESENCES, X, AT, prior=make_prior(kind, CENTERS[centers][0], DECAYS[decays][0], **law))
    probabilities, new_features, _ = reference.compute_posterior(
        PRESENCES, X, AT, kind, *make_univariate_marks(kind, centers, decays), **law
    )
    assert fit.probabilities == pytest.approx(probabilities, abs=1e-4)
    assert fit.estimates.new_features == pytest.approx(3 * new_features, rel=1e-4, abs=1e-5)
    assert fit.estimates.integration_error <= 1e-4


@pytest.mark.parametrize("kind", reference.KERNELS)
def test_a_plane_with_scales_agrees_with_quadrature(kind):
    at, scales, panel_count = np.array([[0.2, 0.5], [0.8, 0.6]]), np.array([1, 2]), 250 if kind == "box" else 30
    centers = {"kind": "uniform", "low": [0, 0], "high": [1, 1]}
    fit = fit_occurrence(PRESENCES, PLANE, at, prior=make_prior(kind, centers, 3.0), scales=scales.tolist())
    axes = [
        reference.make_panel_rule(stats.uniform(0, 1 / scale), panel_count=panel_count, order=3) for scale in scales
    ]
    marks = reference.make_product_rule(*axes, ([3.0], [1.0]))
    probabilities, new_features, _ = reference.compute_posterior(PRESENCES, PLANE / scales, at / scales, kind, *marks)
    # The reference has no breakpoints at a disc's edge.
    assert fit.probabilities == pytest.approx(probabilities, abs=3e-4 if kind == "box" else 1e-4)
    assert fit.estimates.new_features == pytest.approx(3 * new_features, rel=3e-4 if kind == "box" else 1e-4)


@pytest.mark.parametrize("kind", reference.KERNELS)
@pytest.mark.parametrize(
    ("observations", "concentration", "discount"),
    [(1, 1, 0), (12, 2, 0.5), (2000, 0.3, 0), (40, -0.98, 0.99), (40, 1e6, 0), (40, 1e-4, 0), (40, 3000, -2000)],
)
def test_with_no_decay_it_is_the_beta_posterior(kind, observations, concentration, discount):
    incidences = np.unique([1, (observations + 1) // 2, observations])
    presences, law = (
        np.arange(observations)[:, None] < incidences,
        {"concentration": concentration, "discount": discount},
    )
    fit = fit_occurrence(presences, np.arange(observations) % 7, [3.3], prior=make_prior(kind, decay=0, **law))
    strength = concentration + discount
    posterior = stats.beta(incidences - discount, observations - incidences + strength)
    new_features = 3 * np.exp(betaln(1 - discount, strength + observations) - betaln(1 - discount, strength))
    assert fit.probabilities[0] == pytest.approx(posterior.mean(), rel=2e-5)
    assert fit.estimates.new_features == pytest.approx([new_features], rel=2e-5)
    assert np.array(fit.estimates.atoms.weight) == pytest.approx(posterior.ppf([[0.5], [0.025], [0.975]]), abs=1e-4)
    assert fit.estimates.gain == pytest.approx(0, abs=1e-4)


def test_a_concentration_that_varies_with_location_mixes_the_posteriors():
    steps = {"kind": "step", "edges": [0.25], "values": [0.5, 20]}
    fit = fit_occurrence(PRESENCES, X, [0.5], prior=make_prior(decay=0, concentration=steps))
    c, m = np.array([[0.5], [20]]), PRESENCES.sum(axis=0)
    evidence = np.array([[0.25], [0.75]]) * c * np.exp(betaln(m, 6 - m + c))
    assert fit.probabilities[0] == pytest.approx(np.average(m / (6 + c), weights=evidence, axis=0), rel=1e-5)


@pytest.mark.parametrize("kind", reference.KERNELS)
@pytest.mark.parametrize(("centers", "decays", "axis"), [("normal", "one", 0), ("covariates", "gamma", 1)])
def test_intervals_have_their_nominal_posterior_probability(kind, centers, decays, axis):
    fit = fit_occurrence(PRESENCES, X, AT, prior=make_prior(kind, CENTERS[centers][0], DECAYS[decays][0]))
    quantiles = np.reshape(fit.estimates.atoms[axis], (3, -1))
    points = np.append(X, AT)
    if axis == 0:
        breakpoints = np.concatenate([points, points - 1 / 2.3, points + 1 / 2.3, quantiles.ravel()])
        marks = reference.make_product_rule(
            reference.make_panel_rule(CENTERS[centers][1], breakpoints), DECAYS[decays][1]
        )
    else:
        breakpoints = np.append(1 / np.maximum(np.abs(np.subtract.outer(X, X)), 1e-9), quantiles)
        marks = reference.make_product_rule(
            CENTERS[centers][1], reference.make_panel_rule(DECAYS[decays][1], breakpoints)
        )
    *_, posterior = reference.compute_posterior(PRESENCES, X, AT, kind, *marks)
    cdf = (posterior * (marks[0][axis] <= quantiles[:, :, None])).sum(axis=2)
    assert cdf == pytest.approx(np.tile([[0.5], [0.025], [0.975]], 3), abs=3e-4)


@pytest.mark.parametrize("kind", reference.KERNELS)
def test_the_gain_is_that_of_refitting_without_each_site(kind):
    marks = reference.make_product_rule((np.linspace(0, 1, 9), np.full(9, 1 / 9)), ([1.1, 4.9], [0.5, 0.5]))
    losses = np.zeros(2)
    for index, point in enumerate(X):
        is_training = point != X
        training = PRESENCES[is_training]
        is_scored = training.any(axis=0)
        [predictions], *_ = reference.compute_posterior(training[:, is_scored], X[is_training], [point], kind, *marks)
        baseline = training.sum(axis=0)[is_scored] / (len(training) + 1)
        losses -= stats.bernoulli.logpmf(PRESENCES[index, is_scored], [predictions, baseline]).sum(axis=1)
    centers, decays = ({"kind": "choice", "values": np.unique(row).tolist()} for row in marks[0])
    assert fit_occurrence(PRESENCES, X, AT, prior=make_prior(kind, centers, decays)).estimates.gain == pytest.approx(
        1 - losses[0] / losses[1], abs=1e-5
    )


def test_a_narrow_kernel_is_resolved_at_points_far_from_any_observation():
    wide = {"kind": "uniform", "low": 0, "high": 1}
    fit = fit_occurrence(np.eye(6, dtype=bool), X, [0.55, 0.613], prior=make_prior("gaussian", wide, 1e7, mass=1000))
    assert fit.estimates.new_features == pytest.approx(1000 * np.sqrt(np.pi / 1e7), rel=1e-4)


def test_data_with_probability_zero_raise_an_error_that_names_the_feature():
    with pytest.raises(InvalidInputError, match="'f0'"):
        fit_occurrence(PRESENCES, X, AT, prior=make_prior("box", CENTERS["normal"][0], 10.0))


def test_an_unreachable_tolerance_raises_an_error_and_a_larger_one_passes():
    fields = {
        "prior": make_prior("box", {"kind": "normal", "mean": [0.5, 0.5], "std": 1}, DECAYS["gamma"][0]),
        "max_work": 2.5e6,
    }
    with pytest.raises(LimitExceededError, match="tolerance"):
        fit_occurrence(PRESENCES, PLANE, PLANE[:1], **fields)
    assert fit_occurrence(PRESENCES, PLANE, PLANE[:1], tolerance=0.1, **fields).estimates.integration_error <= 0.1


def test_many_continuous_coordinates_agree_with_quadrature():
    covariates, at = np.column_stack([PLANE, PLANE[::-1]]), np.array([[0.3, 0.5, 0.6, 0.2]])
    cube = {"kind": "uniform", "low": [0] * 4, "high": 1}
    fit = fit_occurrence(PRESENCES, covariates, at, prior=make_prior("gaussian", cube, 1.5))
    nodes, weights = np.polynomial.legendre.leggauss(10)
    marks = reference.make_product_rule(*[((nodes + 1) / 2, weights / 2)] * 4, ([1.5], [1.0]))
    probabilities, new_features, _ = reference.compute_posterior(PRESENCES, covariates, at, "gaussian", *marks)
    assert fit.probabilities == pytest.approx(probabilities, abs=1e-4)
    assert fit.estimates.new_features == pytest.approx(3 * new_features, rel=1e-4)


def test_an_unreachable_tolerance_is_detected_early(monkeypatch):
    total_work, iterate = [], stopping_rule.iterate_adaptive_cubature

    def record_iterations(integrator, initial_mesh):
        for iteration in iterate(integrator, initial_mesh):
            total_work.append(iteration.total_mark_count * integrator.work_per_mark)
            yield iteration

    monkeypatch.setattr(stopping_rule, "iterate_adaptive_cubature", record_iterations)
    boxes = make_prior("box", {"kind": "normal", "mean": [0.5, 0.5], "std": 1}, DECAYS["gamma"][0])
    presences, covariates, _ = simulate_community(1, 40, 20, np.array([3.0, 3.0]))
    with pytest.raises(LimitExceededError, match="tolerance"):
        fit_occurrence(presences, covariates, PLANE[:1], max_work=1e8, prior=boxes, tolerance=1e-5)
    assert total_work[-1] < 3e7


def test_a_box_on_a_plane_with_continuous_decays_agrees_with_quadrature():
    at, decays = np.array([[0.2, 0.5], [0.8, 0.6]]), stats.gamma(2, scale=2)
    fit = fit_occurrence(
        PRESENCES, PLANE, at, prior=make_prior("box", {"kind": "uniform", "low": [0, 0], "high": 1}, DECAYS["gamma"][0])
    )
    centers, center_probabilities = reference.make_product_rule(
        *[((np.arange(150) + 0.5) / 150, np.full(150, 1 / 150))] * 2
    )
    # For each center, one decay in each interval over which the box covers the same points.
    edges = np.sort(1 / np.linalg.norm(np.vstack([PLANE[[0, 1, 3, 4, 5]], at])[:, :, None] - centers, axis=1), axis=0)
    marks = np.vstack([np.tile(centers, 8), np.append(edges * (1 - 1e-12), 2 * edges[-1])])
    mark_probabilities = (np.diff(decays.cdf(edges), axis=0, prepend=0, append=1) * center_probabilities).ravel()
    probabilities, new_features, _ = reference.compute_posterior(PRESENCES, PLANE, at, "box", marks, mark_probabilities)
    assert fit.probabilities == pytest.approx(probabilities, abs=1e-4)
    assert fit.estimates.new_features == pytest.approx(3 * new_features, abs=1e-4)


@pytest.mark.parametrize("kind", ["exponential", "gaussian"])
def test_float32_is_accurate_on_the_largest_table_that_uses_it(kind):
    presences, covariates, _ = simulate_community(1, 300, 5, np.array([1.0]))
    centers = {"kind": "uniform", "low": -3, "high": 3}
    fit = fit_occurrence(presences, covariates[:, 0], AT, prior=make_prior(kind, centers, 0.5))
    center_rule = reference.make_panel_rule(stats.uniform(-3, 6), np.append(covariates, AT), panel_count=100, order=2)
    probabilities, new_features, _ = reference.compute_posterior(
        presences, covariates, AT, kind, *reference.make_product_rule(center_rule, ([0.5], [1.0]))
    )
    assert fit.probabilities == pytest.approx(probabilities, abs=1e-5)
    assert fit.estimates.new_features == pytest.approx(3 * new_features, abs=1e-5)
