"""The power and piecewise distributions, directly and in each role of a distribution in a request."""

from itertools import pairwise

import mpmath
import numpy as np
import pytest
from scipy import stats

from app.engine.processes.base_measure.piecewise import Piecewise
from app.engine.processes.base_measure.univariate import Power
from tests.support.statistical_assertions import assert_mean, assert_uniform

EDGES, PROBABILITIES = [0, 0.5, 1, 1.25, 3, 4], [0, 0.5, 0, 0.2, 0.3]
HISTOGRAM = stats.rv_histogram((PROBABILITIES, EDGES), density=False)
PIECEWISE = {"kind": "piecewise", "edges": EDGES, "probabilities": PROBABILITIES}
MARGINALS = [(Power(4, exponent), stats.powerlaw(exponent, scale=4)) for exponent in (0.05, 1, 2.5, 300)] + [
    (Piecewise.from_histogram(np.array(EDGES), np.array(PROBABILITIES)), HISTOGRAM)
]
SPECS = [({"kind": "power", "high": 4, "exponent": e}, stats.powerlaw(e, scale=4)) for e in (0.3, 2.5, 40)] + [
    (PIECEWISE, HISTOGRAM)
]


def compute_expectation(reference, function, kinks=()):
    """Integrate over the quantile function, which removes any singularity of the density."""
    breakpoints = np.unique(reference.cdf([*EDGES, *kinks]))
    return sum(
        mpmath.fp.quad(lambda p: function(float(reference.ppf(p))), ends, maxdegree=4) for ends in pairwise(breakpoints)
    )


@pytest.mark.parametrize(("marginal", "reference"), MARGINALS)
def test_functions_match_scipy(marginal, reference):
    x, levels = np.array([-1, 0, 0.7, 1, 1.1, 2, 3.99, 4, 9]), np.array([0.01, 0.3, 0.6, 0.999])
    assert np.array(marginal.compute_cdf_and_sf(x)) == pytest.approx(
        np.array([reference.cdf(x), reference.sf(x)]), rel=1e-11
    )
    assert marginal.compute_interval_probability(x[:-2], x[2:]) == pytest.approx(
        reference.cdf(x[2:]) - reference.cdf(x[:-2])
    )
    assert marginal.quantile(levels) == pytest.approx(reference.ppf(levels), rel=1e-11, abs=0)
    assert marginal.quantile(levels, from_above=True) == pytest.approx(reference.isf(levels), rel=1e-10, abs=0)
    assert marginal.log_density(x[[2, 5, 6]]) == pytest.approx(reference.logpdf(x[[2, 5, 6]]))


@pytest.mark.parametrize(("marginal", "reference"), MARGINALS)
def test_samples_follow_the_distribution(marginal, reference):
    rng = np.random.default_rng(1)
    assert_uniform(reference.cdf(marginal.sample(rng, 100_000)))
    low, high, interval = np.array([-np.inf, 0.8]), np.array([0.8, 3.99]), np.arange(100_000) % 2
    start, end = reference.cdf(low)[interval], reference.cdf(high)[interval]
    assert_uniform((reference.cdf(marginal.sample_truncated(rng, low, high, interval)) - start) / (end - start))


def test_narrow_and_improbable_intervals_have_full_relative_precision():
    low, high = np.array([1.0]), np.array([1 + 2.0**-45])
    assert Power(4, 2).compute_interval_probability(low, high) == pytest.approx(2.0**-48, rel=1e-12, abs=0)
    assert Power(4, 2).compute_cdf_and_sf(4 - 2.0**-45)[1] == pytest.approx(2.0**-46, rel=1e-12, abs=0)
    rare = Piecewise(np.arange(6.0), np.array([0.5, 2e-30, 3e-30, 4e-30, 0.5]))
    assert rare.compute_interval_probability(np.array([1.5]), np.array([3.25])) == pytest.approx(
        5e-30, rel=1e-12, abs=0
    )


@pytest.mark.parametrize(("spec", "reference"), SPECS)
def test_as_base_distribution_with_varying_scale(post_json, spec, reference):
    scale = {"kind": "linear", "knots": [0, 4], "values": [1, 9]}
    process = {"kind": "gamma", "mass": 2, "base": spec, "scale": scale}
    mean = 2 * (1 + 2 * reference.mean())
    assert post_json("moments", process=process)["regions"][0]["mean"] == pytest.approx(mean, rel=1e-9)
    response = post_json("sample", process=process, draws=2000, include=[], seed=1)
    assert_mean([draw["total_mass"] for draw in response["draws"]], mean - response["diagnostics"]["missing_mass"])


@pytest.mark.parametrize(("spec", "reference"), SPECS)
@pytest.mark.parametrize("role", ["centers", "decay"])
def test_as_center_and_decay_distribution(post_json, spec, reference, role):
    kernel = {"kind": "exponential", "centers": {"kind": "choice", "values": [3]}, "decay": 2, role: spec}
    response = post_json("moments", process={"kind": "kernel_beta", "mass": 1, "covariates": [1.1], "kernel": kernel})
    exponent = (lambda center: 2 * abs(center - 1.1)) if role == "centers" else (lambda decay: 1.9 * decay)
    expected = compute_expectation(reference, lambda x: np.exp(-exponent(x)), kinks=[1.1])
    assert response["regions"][0]["local"]["mean"] == pytest.approx([expected], rel=1e-5)


@pytest.mark.parametrize(
    ("base", "field"),
    [
        (PIECEWISE | {"edges": [0, 1, 1, 2, 3, 4]}, "edges/2"),
        (PIECEWISE | {"probabilities": [0.5, 0.5]}, "probabilities"),
        (PIECEWISE | {"probabilities": [1, 1, 1, 1, 1]}, "probabilities"),
        ({"kind": "power", "high": 1, "exponent": 1e9}, "exponent"),
        ({"kind": "power", "high": 0, "exponent": 1}, "high"),
    ],
)
def test_error_points_to_invalid_field(post_expecting_error, base, field):
    problem = post_expecting_error("moments", process={"kind": "gamma", "mass": 1, "base": base})
    assert problem["errors"][0]["pointer"] == f"/process/base/{field}"
