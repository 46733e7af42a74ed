from itertools import pairwise

import mpmath
import numpy as np
import pytest
from scipy import special, stats

from app.engine.models.survival.restricted_mean import compute_rmst_moments
from app.engine.numerics.quadrature import make_legendre_rule
from tests.engine.models.survival.reference import (
    CASES,
    compute_reference_moment,
    make_cohort,
    make_constant_prior,
    make_posterior,
)

NEVER_AT_RISK = [(1, 1, 0)]


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_the_curve_has_the_moments_of_bayes_rule(case):
    times = np.array([case[2], 2.5, 3, 5.5, 8, 12])
    mean, std = make_posterior(*case, times).compute_moments(times)
    first, second = (np.array([compute_reference_moment(*case, *[time] * order) for time in times]) for order in (1, 2))
    assert mean == pytest.approx(first, rel=1e-10)
    assert std == pytest.approx(np.sqrt(second - first**2), rel=1e-9)


@pytest.mark.parametrize("name", ["ties", "a later start", "steps, rising hazard"])
def test_the_rmst_has_the_moments_of_bayes_rule(name):
    case = CASES[name]

    def integrate(function, low, high):
        """In the root of time, in which the baseline is smooth."""
        ends = np.sqrt([low, *(end for end in (2, 3, 4, 4.5, 5) if low < end < high), high])
        rules = (make_legendre_rule(left, right, 10) for left, right in pairwise(ends))
        return sum(2 * x * weight * function(x * x) for rule in rules for x, weight in zip(*rule, strict=True))

    first = integrate(lambda t: compute_reference_moment(*case, t), case[2], 5.5)
    second = 2 * integrate(
        lambda t: integrate(lambda s: compute_reference_moment(*case, s, t), case[2], t), case[2], 5.5
    )
    expected = (first, np.sqrt(second - first**2))
    assert compute_rmst_moments(make_posterior(*case, []), 5.5) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("concentration", [1e-12, 1, 1e15])
@pytest.mark.parametrize(("shape", "horizon"), [(0.1, 1e4), (0.5, 3), (1, 1e-6), (1, 1e4), (7, 9), (60, 7)])
def test_the_rmst_is_accurate_at_extremes(concentration, shape, horizon):
    def compute_tail_area(hazard):
        return special.gammaincc(1 / shape, hazard) - special.gammaincc(1 / shape, last)

    def integrand(log_hazard):
        hazard = np.exp(float(log_hazard))
        after = compute_tail_area(hazard) if last > 1 else special.gammainc(1 / shape, [hazard, last]) @ [-1, 1]
        variance_over_mean = np.exp(-hazard * concentration / (concentration + 1)) * -np.expm1(
            -hazard / (concentration + 1)
        )
        return 2 * variance_over_mean * unrestricted_mean * after * 6 / shape * hazard ** (1 / shape) / std**2

    last, unrestricted_mean = (horizon / 6) ** shape, 6 * special.gamma(1 + 1 / shape)
    mean, std = compute_rmst_moments(
        make_posterior(NEVER_AT_RISK, make_constant_prior(concentration, shape=shape), 0, []), horizon
    )
    assert mean == pytest.approx(unrestricted_mean * special.gammainc(1 / shape, last), rel=1e-10, abs=0)
    panels = np.log(last) - np.array([80, 40, 20, 12, 9, 7, 5, 4, 3, 2, 1, 0])
    assert float(mpmath.quad(integrand, panels, maxdegree=4)) == pytest.approx(1, rel=1e-9)


def test_the_mean_becomes_kaplan_meier_as_the_concentration_vanishes():
    rng = np.random.default_rng(0)
    time, event = rng.integers(0, 40, 300), rng.random(300) < 0.6
    rows = np.column_stack([np.full(300, -np.inf), time, event])
    times = np.arange(0, 39, 0.5)
    expected = stats.ecdf(stats.CensoredData.right_censored(time, ~event)).sf.evaluate(times)
    assert make_cohort(rows).compute_product_limit(times)[0] == pytest.approx(expected, rel=1e-12)
    mean, _ = make_posterior(rows, make_constant_prior(1e-12), 0, times).compute_moments(times)
    assert mean == pytest.approx(expected, rel=1e-10)
