"""Narrow kernels that uniform sampling misses, large numbers of covariates, and unsupported requests."""

import numpy as np
import pytest
from scipy import integrate, special, stats

from app.core.cancellation import CancelledError, yield_callback
from app.core.errors import UnsupportedError
from app.engine.processes.kernel import discrete_centers
from app.engine.processes.kernel.characteristic import product
from app.engine.processes.kernel.cost_model import MAX_WORK, make_integration_budget
from tests.engine.processes.kernel.helpers import (
    KERNEL_KINDS,
    UNIT_SQUARE,
    assert_within_error,
    compute_characteristic,
    compute_local_moments,
    convert_kernel_moments,
)
from tests.engine.processes.kernel.quadrature_reference import (
    ReferenceDecays,
    ReferenceIntegrator,
    make_breakpoints,
    make_composite_rule,
    make_scipy_distribution,
)

GAMMA = {"kind": "gamma", "shape": 3, "scale": 10}
POWERS = np.arange(1, 5)[:, None]


def compute_levy_exponent(t, concentration=2):
    def integrand(weight, function):
        return function(t * weight) / weight * concentration * (1 - weight) ** (concentration - 1)

    return complex(*(integrate.quad(integrand, 0, 1, (function,))[0] for function in (lambda y: np.cos(y) - 1, np.sin)))


def test_a_tiny_box_in_the_plane():
    kernel = {"kind": "box", "decay": 2000, "centers": UNIT_SQUARE}
    (value,), error = compute_characteristic(kernel, [[0.3, 0.3]], [[2]], mass=1e6, concentration=1)
    expected = np.exp(1e6 * np.pi / 2000**2 * compute_levy_exponent(2, 1))
    assert expected == pytest.approx(0.157 + 0.490j, abs=1e-3)
    assert value == pytest.approx(expected, abs=error)


def test_narrow_kernels_contribute_when_wide_kernels_cancel():
    decays = {"kind": "choice", "values": [0, 2000], "probabilities": [0.5, 0.5]}
    kernel = {"kind": "box", "decay": decays, "centers": UNIT_SQUARE}
    (value,), error = compute_characteristic(kernel, [[0.3, 0.3], [0.6, 0.6]], [[2, -2]], mass=1e6)
    assert value == pytest.approx(np.exp(1e6 * np.pi / 2000**2 * compute_levy_exponent(2).real), abs=error)


def test_a_gaussian_kernel_in_ten_dimensions():
    x = np.random.default_rng(0).normal(size=(2, 10))
    result = compute_local_moments(
        {"kind": "gaussian", "decay": 20, "centers": {"kind": "normal", "mean": [0] * 10, "std": 1}}, x
    )

    def compute_gauss_transform(point, rate):
        return np.prod(np.sqrt(np.pi / rate) * stats.norm.pdf(point, 0, np.sqrt(1 + 0.5 / rate)))

    powers = np.array([[compute_gauss_transform(point, 20 * j) for point in x] for j in range(1, 5)])
    products = np.array(
        [[np.exp(-10 * np.sum((a - b) ** 2)) * compute_gauss_transform((a + b) / 2, 40) for a in x] for b in x]
    )
    assert result[1] < 1e-7
    assert_within_error(*result, convert_kernel_moments(powers, products))


@pytest.mark.parametrize("count", [3, 200])
def test_a_gaussian_kernel_over_many_coordinates_without_a_closed_form(count):
    centers = {"kind": "gamma", "shape": [0.5, 0.7, 1, 2, 5, 20], "scale": 0.3}
    x = np.random.default_rng(0).gamma(centers["shape"], 0.3, (count, 6))
    powers, products = np.ones((4, count)), np.ones((count, count))
    for axis in range(6):
        marginal = make_scipy_distribution(centers, axis)
        nodes, weights = make_composite_rule(np.union1d(make_breakpoints(marginal), np.linspace(0, 15, 200)), 12)
        values, weights = np.exp(-3 * (x[:, axis, None] - nodes) ** 2), weights * marginal.pdf(nodes)
        powers, products = powers * (values ** POWERS[..., None] @ weights), products * (values * weights @ values.T)
    result = compute_local_moments({"kind": "gaussian", "decay": 3, "centers": centers}, x)
    assert_within_error(*result, convert_kernel_moments(powers, products), reference_error=1e-7)


@pytest.mark.parametrize("dimension", [2, 3, 7, 30])
@pytest.mark.parametrize("kind", ["exponential", "box"])
def test_a_narrow_kernel_well_inside_uniform_centres_has_its_volume(kind, dimension):
    ball_volume = np.pi ** (dimension / 2) / special.gamma(dimension / 2 + 1) / 1000.0**dimension
    powers = ball_volume * (
        special.gamma(dimension + 1) / POWERS ** float(dimension) if kind == "exponential" else POWERS**0
    )
    kernel = {"kind": kind, "decay": 1000, "centers": {"kind": "uniform", "low": [0] * dimension, "high": 1}}
    assert_within_error(*compute_local_moments(kernel, [[0.4] * dimension]), convert_kernel_moments(powers))


@pytest.mark.parametrize("decay", [15, GAMMA])
@pytest.mark.parametrize("kind", KERNEL_KINDS)
def test_the_pairs_of_many_covariates_in_the_plane(kind, decay):
    kernel, x = {"kind": kind, "decay": decay, "centers": UNIT_SQUARE}, np.random.default_rng(0).random((60, 2))
    local, error = compute_local_moments(kernel, x)
    for pair in ([0, other] for other in np.linalg.norm(x - x[0], axis=1).argsort()[[1, 8]]):
        assert_within_error(
            local,
            error,
            convert_kernel_moments(*ReferenceIntegrator(kernel, x[pair], 5).compute_kernel_moments()),
            reference_error=1e-5,
            indices=pair,
        )


def compute_reference_powers(kind, decay, x, indices):
    """Return E[Kₓʲ] at the covariates `indices`, with all covariates as equally likely centres."""
    separations = np.linalg.norm(x[indices, None] - x, axis=2) ** (1 + (kind == "gaussian"))
    if kind == "box" and not isinstance(decay, dict):
        return np.tile((decay * separations <= 1).mean(axis=1), (4, 1))
    if kind == "box":
        return np.tile(ReferenceDecays(decay).cdf(1 / (separations + 1e-300)).mean(axis=1), (4, 1))
    return ReferenceDecays(decay).compute_laplace_transform(POWERS[..., None] * separations).mean(axis=2)


@pytest.mark.parametrize("kind", KERNEL_KINDS)
def test_thirty_thousand_equispaced_covariates_as_their_own_centres(kind):
    x, indices = np.linspace(0, 1, 30_000), [0, 1, 77, 15_000, 29_999]
    expected = convert_kernel_moments(compute_reference_powers(kind, 1e4, x[:, None], indices))
    assert_within_error(
        *compute_local_moments({"kind": kind, "decay": 1e4}, x, pairwise=False), expected, indices=indices
    )


@pytest.mark.parametrize("decay", [3, 60, GAMMA])
@pytest.mark.parametrize("kind", KERNEL_KINDS)
def test_the_tree_code_is_within_its_reported_error(kind, decay, monkeypatch):
    monkeypatch.setattr(discrete_centers, "_MAX_DIRECT_WORK", 0)
    monkeypatch.setattr(discrete_centers, "_MIN_TREE_SPEEDUP", 1e-3)
    x, indices = np.random.default_rng(0).normal(0, 0.5, (1500, 2)) ** 3, slice(None, None, 30)
    local, error = compute_local_moments({"kind": kind, "decay": decay}, x, pairwise=False)
    assert error > 0
    assert_within_error(
        local,
        error,
        convert_kernel_moments(compute_reference_powers(kind, decay, x, indices)),
        reference_error=1e-7,
        indices=indices,
    )


@pytest.mark.parametrize("kind", KERNEL_KINDS)
def test_a_covariate_in_an_interval_of_zero_density(kind):
    centers = {"kind": "piecewise", "edges": [0, 1, 3, 4], "probabilities": [0.5, 0, 0.5]}
    decay = {"exponential": 80, "gaussian": 90, "box": 1.2}[kind]
    kernel, x = {"kind": kind, "decay": decay, "centers": centers}, [1.6, 2.4]
    assert_within_error(
        *compute_local_moments(kernel, x),
        convert_kernel_moments(*ReferenceIntegrator(kernel, x, 30).compute_kernel_moments()),
        reference_error=1e-6,
    )


def test_a_box_that_misses_a_corner_of_the_centres_is_exactly_empty():
    local, _ = compute_local_moments({"kind": "box", "decay": 1, "centers": UNIT_SQUARE}, [[-0.8, -0.8], [-0.5, -0.5]])
    assert local["mean"][0] == local["covariance"][0, 1] == 0 < local["mean"][1]


def test_a_ratio_of_underflowed_cumulants_is_masked():
    local, _ = compute_local_moments({"decay": 1, "centers": {"kind": "choice", "values": [0, 1e6]}}, [1, 200])
    assert local["variance"][1] == pytest.approx(np.exp(-400) / 6, rel=1e-12, abs=0)
    assert local["excess_kurtosis"].tolist() == [pytest.approx(1.8), None]


@pytest.mark.parametrize(
    ("compute", "field"),
    [
        (
            lambda: compute_local_moments(
                {"kind": "box", "decay": 1e6, "centers": UNIT_SQUARE | {"high": 1e9}}, [[5e8, 5e8]]
            ),
            "kernel",
        ),
        (
            lambda: compute_local_moments({"decay": 1}, np.random.default_rng(0).random((60_000, 8)), pairwise=False),
            "kernel",
        ),
        (lambda: compute_characteristic({"decay": 0}, [0], [[1]], mass=1e16, concentration=1e30), "u/0"),
    ],
)
def test_integrals_that_miss_the_tolerance_raise_an_error(compute, field):
    with pytest.raises(UnsupportedError) as error:
        compute()
    assert error.value.field == field


def test_a_long_integration_can_be_cancelled():
    calls = []

    def cancel_on_thirtieth_call():
        calls.append(1)
        if len(calls) == 30:
            raise CancelledError

    token = yield_callback.set(cancel_on_thirtieth_call)
    try:
        with pytest.raises(CancelledError):
            compute_characteristic(
                {"decay": 1, "centers": {"kind": "gamma", "shape": [0.5] * 30, "scale": 1}}, [[1] * 30], [[1]]
            )
    finally:
        yield_callback.reset(token)


def test_the_pair_of_two_covariates_far_beyond_the_centres():
    kernel = {"kind": "exponential", "decay": 1, "centers": {"kind": "normal", "mean": [0, 0], "std": 1}}
    x = [[90, 3], [-20, 130]]
    assert_within_error(
        *compute_local_moments(kernel, x),
        convert_kernel_moments(*ReferenceIntegrator(kernel, x, 8).compute_kernel_moments()),
        reference_error=1e-7,
    )


def test_random_boxes_at_many_covariates_use_under_five_percent_of_the_budget(monkeypatch):
    budget, x = make_integration_budget(), np.linspace(0.005, 0.995, 100)
    monkeypatch.setattr(product, "make_integration_budget", lambda: budget)
    kernel = {"kind": "box", "decay": GAMMA, "centers": {"kind": "uniform", "low": 0, "high": 1}}
    (value,), error = compute_characteristic(kernel, x, [[0.3] * 100], mass=2)
    assert budget.remaining > 0.95 * MAX_WORK
    # ⟨u, K⟩ is 0.3 times the number of covariates that a box covers.
    distances = np.sort(np.abs(np.linspace(0.00025, 0.99975, 2000)[:, None] - x))
    count_survival = stats.gamma.cdf(1 / distances, GAMMA["shape"], scale=GAMMA["scale"]).mean(axis=0)
    steps = np.diff([compute_levy_exponent(0.3 * count) for count in range(101)])
    assert value == pytest.approx(np.exp(2 * count_survival @ steps), abs=error + 1e-6)
