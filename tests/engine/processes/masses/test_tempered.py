"""Tempered stable variates against closed-form distributions and Laplace transforms."""

import mpmath
import numpy as np
import pytest
from scipy import stats

from app.engine.processes.masses.tempered import TemperedStableSampler, log_zolotarev
from tests.support.statistical_assertions import assert_mean, assert_uniform

DRAW_COUNT = 100_000


def sample_variates(discounts, intensities, draw_count=DRAW_COUNT):
    discounts, intensities = np.broadcast_arrays(np.atleast_1d(discounts), np.array(intensities, dtype=float))
    sampler = TemperedStableSampler(discounts, intensities, np.ones(len(intensities)))
    return sampler.sample_masses(np.random.default_rng(1), draw_count).weights


def test_discount_one_half_is_inverse_gaussian():
    intensities = [1e-30, 0.01, 0.7, 0.8, 1, 4, 3e3, 1e9]
    for intensity, values in zip(intensities, sample_variates(0.5, intensities), strict=True):
        assert_uniform(stats.invgauss(0.5 / intensity, scale=2 * intensity**2).cdf(values))


@pytest.mark.parametrize("discount", [0, 1e-30, 1e-12])
def test_a_vanishing_discount_is_gamma(discount):
    intensities = [0.05, 0.9, 1, 40, 1e4]
    for intensity, values in zip(intensities, sample_variates(discount, intensities), strict=True):
        assert_uniform(stats.gamma(intensity).cdf(values))
    assert_mean(sample_variates(discount, [1e-3])[0] < 1e-250, stats.gamma(1e-3).cdf(1e-250))


def test_laplace_transforms_of_mixed_components():
    cases = [(s, a) for s in (-3, -0.2, 0.01, 0.3, 0.6, 0.95, 0.999) for a in (0.02, 0.4, 1.2, 2, 30, 1e5, 1e20)]
    for (discount, intensity), values in zip(
        cases, sample_variates(*zip(*cases, strict=True), draw_count=50_000), strict=True
    ):
        std = np.sqrt(intensity * (1 - discount))
        for rate in np.array([0.3, 1]) / (std if std > 1 else std**2):
            with mpmath.workdps(60):
                s, z = mpmath.mpf(discount), mpmath.mpf(rate)
                exponent = intensity * ((1 + z) ** s - 1) / s
                shift = float(exponent / z)
                expected = float(mpmath.exp(z * shift - exponent))
            assert_mean(np.exp(-rate * (values - shift)), expected)


@pytest.mark.parametrize("discount", [1e-19, 1e-3, 0.5, 0.7, 1 - 2**-53])
def test_extreme_intensities_give_variates_near_their_mean(discount):
    tiny, huge = sample_variates(discount, [1e-200, 1e100], draw_count=1000)
    assert ((tiny >= 0) & (tiny < 1e-190)).all()
    assert huge == pytest.approx(1e100, rel=1e-14)


@pytest.mark.parametrize("discount", [1e-15, 0.2, 0.5, 1 - 1e-12])
def test_zolotarev_function_keeps_its_relative_precision(discount):
    angles = np.array([1e-20, 1e-3, 0.0199, 0.0201, 1, 3.14])
    with mpmath.workdps(90):
        s, log_sinc = mpmath.mpf(discount), lambda x: mpmath.log(mpmath.sinc(x))
        expected = [float(s * log_sinc(s * u) + (1 - s) * log_sinc((1 - s) * u) - log_sinc(u)) for u in angles]
    assert log_zolotarev(discount, angles) == pytest.approx(expected, rel=1e-10, abs=0)
