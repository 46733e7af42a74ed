"""Closed forms at the limits of the valid parameter range, against mpmath at high precision."""

import itertools

import mpmath as mp
import numpy as np
import pytest

from app.engine.processes.base_measure.regions import Regions
from app.engine.processes.truncation.resolution import Criterion, Truncation, resolve_truncation
from app.schemas.process.truncation import serialize_diagnostics
from tests.support.factories import build_process, build_sampler, compute_region_moments, sample_draws
from tests.support.statistical_assertions import assert_counts


@pytest.fixture(autouse=True)
def _set_high_precision():
    with mp.workdps(160):
        yield


def approx_exact(exact, rel=1e-9):
    return pytest.approx(float(exact), rel=rel, abs=1e-280)


def diagnose_threshold(spec, threshold, observations=None):
    return resolve_truncation(
        build_process(spec), Truncation("ranked", Criterion("threshold", threshold), None, observations)
    )


@pytest.mark.slow
@pytest.mark.parametrize("discount", [0, 1e-11, 0.5, 1 - 1e-9])
def test_ranked_gamma(discount):
    s = mp.mpf(discount) or mp.mpf("1e-60")
    for scale, threshold in itertools.product([1e-50, 1e-3, 1, 1e50], [1e-50, 1e-9, 0.5, 300, 1e50]):
        result = diagnose_threshold(
            {"kind": "gamma", "mass": 1e-50, "scale": scale, "discount": discount}, threshold, 10**9
        )

        def count_atoms_above(theta, start=threshold):
            return theta**-s * mp.gammainc(-s, start / theta) / mp.gamma(1 - s) if start / theta < 1e4 else 0

        theta, tilted = mp.mpf(scale), 1 / (1 / mp.mpf(scale) + 10**9)
        dropped_feature_count = (tilted**-s - theta**-s) / s - (count_atoms_above(theta) - count_atoms_above(tilted))
        assert result.expected_atoms * 1e50 == approx_exact(count_atoms_above(theta))
        assert result.method.compute_dropped_feature_count(10**9, scale) == approx_exact(dropped_feature_count)


def integrate_beta_tail(a, b, x):
    """∫ π^(a−1) (1−π)^(b−1) dπ over x..1, for any a."""
    if b * x > 2e4:
        return 0
    with mp.workdps(160 + int(min(b * x, 1000))):
        return mp.beta(a, b) - x**a * mp.exp(b * mp.log1p(-x)) * mp.hyp2f1(a + b, 1, a + 1, x, maxterms=10**6) / a


@pytest.mark.parametrize("discount", [-1e4, -37.5, -1, -0.3, -1e-11, 0, 0.35, 1 - 1e-9])
def test_ranked_beta(discount):
    s = mp.mpf(discount) or mp.mpf("1e-40")
    for strength, threshold in itertools.product([1e-7, 0.5, 300, 1e15, 1e49], [1e-50, 1e-14, 1e-3, 0.6]):
        concentration = strength - discount
        result = diagnose_threshold(
            {"kind": "beta", "mass": 1, "concentration": concentration, "discount": discount}, threshold
        )
        b, x = mp.mpf(concentration + discount), mp.mpf(threshold)
        constant = 1 / mp.beta(1 - s, b)
        if b * x < 500 and discount > -100:
            assert result.expected_atoms == approx_exact(constant * integrate_beta_tail(-s, b, x))
        if b * x < 500:
            below = [x**-s * mp.exp(n * mp.log1p(-x)) * mp.hyp2f1(n - s, 1, 1 - s, x) / -s for n in (b, b + 50)]
            assert result.method.compute_dropped_feature_count(50, float(b)) == approx_exact(
                constant * (below[0] - below[1])
            )
        if discount == -1e4 and threshold < 1e-10 and strength < 1e3:
            assert result.expected_atoms == approx_exact((b - s) / -s)


@pytest.mark.parametrize("kind", ["beta", "gamma"])
@pytest.mark.parametrize("method", ["rounds", "ranked"])
def test_diagnostics_are_continuous_at_discount_zero(kind, method):
    criterion = Criterion("rounds", 10**12) if method == "rounds" else Criterion("threshold", 1e-12)
    processes = [build_process({"kind": kind, "mass": 10, "discount": discount}) for discount in (0, 1e-11)]
    truncation = Truncation(method, criterion, observation_count=100)
    reports = [serialize_diagnostics(resolve_truncation(process, truncation)) for process in processes]
    for name in ("expected_atoms", "missing_mass", "missing_variance", "risk"):
        assert reports[1][name] == approx_exact(reports[0][name])
    assert reports[1] != reports[0]


def compute_interval_moments(spec, low, high):
    result = compute_region_moments(build_process(spec), Regions(np.array([[low]]), np.array([[high]])), pairwise=False)
    return result.regions[0], result.integration_error


@pytest.mark.parametrize(("low", "high"), [(30, 31), (-31, -30), (0.5, 0.5 + 1e-12), (-1e-20, 1e-20), (-np.inf, 9)])
def test_normal_base_in_tails_and_narrow_regions(low, high):
    spec = {"kind": "beta", "mass": 1, "base": {"kind": "normal", "mean": 0, "std": 1}}
    with mp.workdps(400):
        assert compute_interval_moments(spec, float(low), high)[0]["mean"] == approx_exact(mp.ncdf(high) - mp.ncdf(low))


@pytest.mark.parametrize("shape", [1e-49, 1e-3, 1, 250])
@pytest.mark.parametrize(("low", "high"), [(0, 1e-30), (1e-30, 1e-9), (2, 2 + 1e-11), (600, np.inf)])
def test_gamma_base_in_tails_and_narrow_regions(shape, low, high):
    spec = {"kind": "beta", "mass": 1, "base": {"kind": "gamma", "shape": shape, "scale": 1}}
    expected = mp.gammainc(shape, low, high, regularized=True)
    assert compute_interval_moments(spec, float(low), high)[0]["mean"] == approx_exact(expected)


@pytest.mark.parametrize("values", [[1e-50, 1e50], [1e15, 1e-3], [1, 1 + 1e-15]])
def test_linear_concentration_over_many_orders_of_magnitude(values):
    spec = {"kind": "beta", "mass": 1, "concentration": {"kind": "linear", "knots": [0, 1], "values": values}}
    result, error = compute_interval_moments(spec, -1.0, 2.0)
    first, last = map(mp.mpf, values)
    assert error < 1e-8
    assert result["variance"] == approx_exact(mp.log((last + 1) / (first + 1)) / (last - first), rel=error)


@pytest.mark.parametrize(
    ("base", "density", "support"),
    [
        ({"kind": "normal", "mean": 1, "std": 0.05}, lambda x: mp.npdf(x, 1, 0.05), [-1, 0.8, 1, 1.2, 2, 3]),
        ({"kind": "normal", "mean": -9, "std": 1}, lambda x: mp.npdf(x, -9), [0.001, 0.01, 0.1, 0.5, 1, 2, 9]),
        (
            {"kind": "gamma", "shape": 0.3, "scale": 2},
            lambda x: (x / 2) ** -0.7 * mp.exp(-x / 2) / 2 / mp.gamma(0.3),
            [0, 1e-30, 1e-12, 1e-4, 0.01, 0.1, 2, 200],
        ),
    ],
)
def test_integration_error_bounds_the_true_error_for_a_linear_parameter(base, density, support):
    parameter_function = {"kind": "linear", "knots": [0, 2], "values": [0.01, 400]}
    result, error = compute_interval_moments(
        {"kind": "beta", "mass": 1, "base": base, "concentration": parameter_function}, float(support[0]), np.inf
    )
    with mp.workdps(50):
        exact = mp.quad(lambda x: density(x) / (1.01 + 199.995 * min(max(x, 0), 2)) * 1e20, support) / 1e20
    assert error < 1e-8
    assert result["variance"] == approx_exact(exact, rel=error)


STEEP = {"kind": "linear", "knots": [0.1, 0.9], "values": [47, 2.5e45]}


@pytest.mark.parametrize(
    ("fields", "truncation"),
    [
        ({"concentration": STEEP}, {"method": "ranked", "threshold": 5e-26}),
        ({"concentration": 1e-50}, {"rounds": 10**15}),
        ({"concentration": 1e15}, {"rounds": 10**15}),
        ({"concentration": 1e50, "discount": 0.5}, {"rounds": 3}),
        ({"concentration": 1e6, "discount": -1e4}, {"rounds": 90}),
        ({"concentration": 1, "discount": -1 + 1e-9}, {"rounds": 10**9}),
        ({"concentration": 2, "discount": 1 - 1e-9}, {"rounds": 10**4}),
        ({"concentration": 0.01}, {"method": "ranked", "threshold": 1 - 1e-12}),
        ({"kind": "gamma", "scale": 1e-50, "discount": 0.5}, {"method": "ranked", "threshold": 3e-50}),
    ],
)
def test_atom_count_is_exact_at_extreme_parameters(fields, truncation):
    spec = {"kind": "beta", "mass": 1} | fields
    spec["mass"] = 3e5 / build_sampler(process=spec, truncation=truncation).method.compute_expected_atom_count()
    assert_counts(sample_draws(2, process=spec, truncation=truncation)["counts"], [3e5, 3e5])
