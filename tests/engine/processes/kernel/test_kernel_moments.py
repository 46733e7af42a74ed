"""Kernel moments against adaptive quadrature of their definition, and draws against the exact moments."""

import itertools
import math

import numpy as np
import pytest
from scipy import integrate, special, stats

from app.engine.processes.base_measure.regions import Regions
from app.engine.processes.kernel.cost_model import make_integration_budget
from app.engine.processes.kernel.kernel_moments import compute_kernel_moments
from tests.engine.processes.kernel.helpers import KERNEL_KINDS
from tests.support.factories import build_process, compute_region_moments, sample_draws, sample_features
from tests.support.statistical_assertions import assert_mean

COVARIATES = [0.3, -0.2, 0.45, 1.4]
CENTERS = {
    "uniform": ({"kind": "uniform", "low": 0, "high": 1}, lambda z: 1.0, (0, 1)),
    "normal": (
        {"kind": "normal", "mean": 0.5, "std": 0.3},
        lambda z: math.exp(-(((z - 0.5) / 0.3) ** 2) / 2) / 0.3 / math.sqrt(2 * math.pi),
        (-4, 5),
    ),
    "gamma": (
        {"kind": "gamma", "shape": 0.5, "scale": 0.4},
        lambda z: math.exp(-z / 0.4) / math.sqrt(0.4 * math.pi * z),
        (0, 20),
    ),
    "choice": ({"kind": "choice", "values": [0.3, 0.9], "probabilities": [0.25, 0.75]}, None, None),
}
# Each decay with E[e^(−ψs)], P(ψ ≤ y), and the decays at which that CDF has a kink.
DECAYS = {
    "4": (4, lambda s: math.exp(-4 * s), lambda y: float(y >= 4), [4]),
    "150": (150, lambda s: math.exp(-150 * s), lambda y: float(y >= 150), [150]),
    "uniform": (
        {"kind": "uniform", "low": 1, "high": 9},
        lambda s: math.exp(-s) * special.exprel(-8 * s),
        lambda y: min(max((y - 1) / 8, 0), 1),
        [1, 9],
    ),
    "gamma": (
        {"kind": "gamma", "shape": 0.7, "scale": 20},
        lambda s: (1 + 20 * s) ** -0.7,
        lambda y: special.gammainc(0.7, y / 20),
        [20],
    ),
    "choice": (
        {"kind": "choice", "values": [0, 7]},
        lambda s: (1 + math.exp(-7 * s)) / 2,
        lambda y: (1 + (y >= 7)) / 2,
        [7],
    ),
}


def make_kernel_spec(kind, centers, decay, covariates=COVARIATES, **fields):
    kernel = {"kind": kind, "decay": decay} | ({"centers": centers} if centers else {})
    return {"kind": "kernel_beta", "mass": 3, "concentration": 2, "covariates": covariates, "kernel": kernel} | fields


def integrate_product(kind, centers, decay, points):
    """Return E[∏ K(x)], with the product over `points`."""
    (_, density, support), (_, laplace_transform, cdf, kinks) = CENTERS[centers], DECAYS[decay]

    def compute_conditional_mean(z):
        distances = [abs(x - z) for x in points]
        if kind == "box":
            return cdf(1 / max(*distances, 1e-300))
        return laplace_transform(sum(d ** (2 if kind == "gaussian" else 1) for d in distances))

    if density is None:
        return 0.25 * compute_conditional_mean(0.3) + 0.75 * compute_conditional_mean(0.9)
    edges = {*points, sum(points) / len(points), *(x + s / b for x in points for b in kinks for s in (-1, 1))}
    edges = sorted({*support, *(edge for edge in edges if support[0] < edge < support[1])})
    intervals = itertools.pairwise(edges)
    return sum(
        integrate.quad(lambda z: compute_conditional_mean(z) * density(z), a, b, epsabs=0, epsrel=1e-12, limit=200)[0]
        for a, b in intervals
    )


@pytest.mark.parametrize(("kind", "centers", "decay"), list(itertools.product(KERNEL_KINDS, CENTERS, DECAYS)))
def test_univariate_moments_are_within_their_reported_error(kind, centers, decay):
    kernel = build_process(make_kernel_spec(kind, CENTERS[centers][0], DECAYS[decay][0])).kernel
    result = compute_kernel_moments(kernel, make_integration_budget(), pairwise=True)
    powers = [[integrate_product(kind, centers, decay, [x] * j) for x in COVARIATES] for j in range(1, 5)]
    products = [[integrate_product(kind, centers, decay, [x, y]) for x in COVARIATES] for y in COVARIATES]
    assert 3 * result.relative_error < 1e-6
    assert result.powers == pytest.approx(np.array(powers), rel=3 * result.relative_error + 1e-11, abs=1e-280)
    assert result.products == pytest.approx(np.array(products), rel=3 * result.relative_error + 1e-11, abs=1e-280)


@pytest.mark.parametrize(("kind", "decay"), list(itertools.product(KERNEL_KINDS, ["150", "uniform"])))
def test_many_covariates_are_as_accurate_as_a_few(kind, decay):
    covariates = np.random.default_rng(0).uniform(-0.1, 1.1, 400).tolist()
    kernel = build_process(make_kernel_spec(kind, CENTERS["uniform"][0], DECAYS[decay][0], covariates)).kernel
    result = compute_kernel_moments(kernel, make_integration_budget(), pairwise=True)
    assert 3 * result.relative_error < 1e-6
    for i, j in np.random.default_rng(1).integers(400, size=(40, 2)):
        expected = integrate_product(kind, "uniform", decay, [covariates[i], covariates[j]])
        assert result.products[i, j] == pytest.approx(expected, rel=3 * result.relative_error + 1e-11, abs=1e-280)


def test_gaussian_kernel_in_the_plane():
    points, centers = [[0.1, 0.2], [0.5, 0.9]], {"kind": "normal", "mean": [0, 1], "std": 1}
    result = compute_kernel_moments(
        build_process(make_kernel_spec("gaussian", centers, 2, points)).kernel,
        make_integration_budget(),
        pairwise=False,
    )
    expected = np.prod(np.sqrt(np.pi / 2) * stats.norm.pdf(points, [0, 1], np.sqrt(1.25)), axis=1)
    assert result.relative_error < 1e-3
    assert result.powers[0] == pytest.approx(expected, rel=result.relative_error)


FIXED = {"fixed_atoms": [{"mass": 0.6, "at": 0.2}, {"mass": 0.3, "at": 0.7}], "mass": 0.3}
SIMULATED_SPECS = [
    make_kernel_spec("exponential", CENTERS["uniform"][0], DECAYS["gamma"][0], **FIXED),
    make_kernel_spec("gaussian", None, 4, **FIXED),
    make_kernel_spec("box", CENTERS["normal"][0], DECAYS["uniform"][0], discount=-0.5),
    make_kernel_spec("exponential", {"kind": "exponential", "scale": [1, 2]}, DECAYS["choice"][0], [[0, 0], [1, 2]]),
]


@pytest.mark.parametrize("spec", SIMULATED_SPECS)
def test_draws_have_the_exact_local_moments(spec):
    region = Regions(np.array([[-np.inf]]), np.array([[0.5]]))
    local = next(iter(compute_region_moments(build_process(spec), region, pairwise=True).regions))["local"]
    draws = sample_draws(150_000, process=spec, truncation={"tolerance": 1e-5}, include=[], regions=[{"high": 0.5}])
    deviations = draws["local_region_mass"][:, 0].T - local["mean"]
    assert_mean(deviations, 0)
    assert_mean(deviations[:, :, None] * deviations[:, None, :], local["covariance"])
    assert_mean(deviations**3, local["skewness"] * local["variance"] ** 1.5)
    assert_mean(deviations**4, (local["excess_kurtosis"] + 3) * local["variance"] ** 2)


def test_a_fixed_atom_alone_has_the_moments_of_a_product():
    """The sign printed by Ren et al. (2011) would give a covariance of −0.0052."""
    atom = {"fixed_atoms": [{"mass": 0.6}], "mass": 1e-50}
    process = build_process(make_kernel_spec("exponential", CENTERS["uniform"][0], 4, [0.2, 0.3], **atom))
    local = next(iter(compute_region_moments(process, Regions.from_whole_space(1), pairwise=True).regions))["local"]
    raw = [
        stats.beta(1.2, 0.8).moment(j) * integrate_product("exponential", "uniform", "4", [0.2] * j)
        for j in range(1, 5)
    ]
    central = [sum(math.comb(n, j) * [1, *raw][j] * (-raw[0]) ** (n - j) for j in range(n + 1)) for n in (2, 3, 4)]
    assert local["covariance"][0, 1] == pytest.approx(0.0400, abs=5e-5)
    assert local["skewness"][0] == pytest.approx(central[1] / central[0] ** 1.5, rel=1e-8)
    assert local["excess_kurtosis"][0] == pytest.approx(central[2] / central[0] ** 2 - 3, rel=1e-8)


@pytest.mark.parametrize("spec", SIMULATED_SPECS)
def test_observations_have_the_exact_local_moments(spec):
    result = compute_region_moments(build_process(spec), Regions.from_whole_space(1), pairwise=True)
    local = next(iter(result.regions))["local"]
    draws, row_count = sample_features(100_000, process=spec), len(spec["covariates"])
    sums = np.bincount(draws["draw_index"] * row_count + draws["row"], minlength=100_000 * row_count).reshape(
        -1, row_count
    )
    assert_mean(sums, local["mean"])
    assert_mean((sums[:, 0] - local["mean"][0]) * (sums[:, 1] - local["mean"][1]), local["covariance"][0, 1])


def test_local_correlation_is_the_cosine_of_the_kernel_vectors():
    include = ["weights", "centers", "decays", "local_weights", "local_correlation"]
    draws = sample_draws(
        1, process=make_kernel_spec("gaussian", CENTERS["uniform"][0], DECAYS["gamma"][0]), include=include
    )
    values = np.exp(-draws["decays"] * np.subtract.outer(COVARIATES, draws["centers"]) ** 2)
    normalized = values / np.linalg.norm(values, axis=1, keepdims=True)
    assert draws["local_weights"] == pytest.approx(values * draws["weights"], rel=1e-12)
    assert draws["local_correlation"][..., 0] == pytest.approx(normalized @ normalized.T, rel=1e-12)
