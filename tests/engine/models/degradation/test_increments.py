import mpmath
import numpy as np
import pytest
from scipy import stats

from app.engine.models.degradation.gamma_quantiles import sample_unit_mean_gamma
from app.engine.models.degradation.increments import compute_increment_posterior, compute_log_normalizer
from app.engine.numerics.qmc import make_latin_hypercube


def compute_reference_moments(observed, shape, error):
    """Return the log density, mean and variance, from mpmath's parabolic cylinder function."""
    z = mpmath.mpf(observed) / error - error
    f = [mpmath.gamma(shape + k) * mpmath.exp(z * z / 4) * mpmath.pcfd(-shape - k, -z) for k in range(3)]
    density = f[0] * error ** (shape - 1) * mpmath.npdf(observed / error) / mpmath.gamma(shape)
    mean = f[1] / f[0]
    return float(mpmath.log(density)), float(error * mean), float(error**2 * (f[2] / f[0] - mean**2))


@pytest.mark.parametrize("shape", [0.01, 0.4, 3, 60])
@pytest.mark.parametrize("error", [0.02, 0.7, 25])
def test_noisy_increment_matches_parabolic_cylinder_function(shape, error):
    for deviations in (-2, 0, 1, 3):
        observed = max(shape + deviations * np.hypot(shape**0.5, error), -2 * error)
        actual = compute_increment_posterior(np.array([observed]), np.array([shape]), np.array([error**2]))
        log_density, mean, variance = compute_reference_moments(observed, shape, error)
        assert actual.log_kernel + compute_log_normalizer(shape) == pytest.approx(log_density, abs=0.01)
        assert (actual.mean[0], actual.variance[0]) == pytest.approx((mean, variance), rel=0.01)


def test_with_no_error_the_density_is_gamma():
    observed, shape = np.array([1e-9, 0.3, 7, 1e6]), np.array([0.01, 1, 5, 1e6])
    actual = compute_increment_posterior(observed, shape, np.full(4, 1e-200))
    assert actual.log_kernel + compute_log_normalizer(shape) == pytest.approx(
        stats.gamma.logpdf(observed, shape), abs=1e-8
    )


@pytest.mark.parametrize("shape", [0.1, 1, 40, 1e6])
def test_tabulated_gamma_quantiles_match_scipy(shape):
    expected = stats.gamma.ppf(make_latin_hypercube(512, 1)[:, 0], shape) / shape
    actual = sample_unit_mean_gamma(np.full(4, shape), 512, 0).ravel()
    assert np.abs(actual - expected).max() < 0.03 / np.sqrt(shape)
