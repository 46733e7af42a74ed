import itertools

import mpmath as mp
import pytest

from app.engine.numerics.special import log_gamma_kernel, log_pochhammer, log_pochhammer_ratio
from app.engine.processes.laws.ibp_rates import (
    compute_expected_feature_count,
    compute_expected_new_feature_count,
    compute_new_feature_rate,
)

DISCOUNTS = [-1e4, -37.5, -1, -0.3, -1e-11, 0, 1e-11, 0.35, 1 - 1e-9]
STRENGTHS = [1e-50, 1e-7, 0.5, 5, 3e6, 1e15, 1e50]
COUNTS = [0, 1, 2, 13, 14, 100, 5 * 10**12, 10**15]


@pytest.fixture(autouse=True)
def _use_high_precision():
    with mp.workdps(200):
        yield


def compute_exact_rate(discount, strength, k):
    s, b = mp.mpf(discount), mp.mpf(strength)
    return mp.exp(mp.loggamma(b + k) - mp.loggamma(b) - mp.loggamma(b - s + 1 + k) + mp.loggamma(b - s + 1))


def compute_exact_sum(discount, strength, n):
    c = mp.mpf(strength) - discount
    if discount == 0:
        return c * (mp.digamma(c + n) - mp.digamma(c))
    return ((c + n) * compute_exact_rate(discount, strength, n) - c) / discount


def approximate(exact):
    return pytest.approx(float(exact), rel=1e-10, abs=1e-280)


@pytest.mark.parametrize("discount", DISCOUNTS)
def test_ibp_rates_match_mpmath_over_the_parameter_range(discount):
    for strength, n in itertools.product(STRENGTHS, COUNTS):
        assert compute_new_feature_rate(discount, strength, n) == approximate(compute_exact_rate(discount, strength, n))
        assert compute_expected_feature_count(discount, strength, n) == approximate(
            compute_exact_sum(discount, strength, n)
        )
        new_feature_count = mp.fsum(compute_exact_rate(discount, strength, n + k) for k in range(3))
        assert compute_expected_new_feature_count(discount, strength, n, 3) == approximate(new_feature_count)


def test_log_pochhammer():
    for x, n in itertools.product(STRENGTHS, [1e-9, 0.65, 1, 30, 1e9]):
        exact = mp.loggamma(mp.mpf(x) + n) - mp.loggamma(x)
        assert log_pochhammer(x, n) == pytest.approx(float(exact), rel=1e-12, abs=1e-12)


@pytest.mark.parametrize(("shape", "x"), [(1e-49, 1e-300), (0.5, 2), (30, 1e-3), (1e12, 1e12 + 2e6)])
def test_log_gamma_kernel(shape, x):
    exact = shape * mp.log(x) - x - mp.loggamma(shape)
    assert log_gamma_kernel(shape, x) == pytest.approx(float(exact), abs=1e-9)


def test_log_pochhammer_ratio():
    for x, shift, n in itertools.product([1e-7, 5, 3e6], [0, 0.65, 1e4], [0, 1, 30, 1e9]):
        exact = mp.log(mp.rf(mp.mpf(x) + shift, n) / mp.rf(x, n))
        assert log_pochhammer_ratio(x, shift, n) == pytest.approx(float(exact), rel=1e-10, abs=1e-10)
