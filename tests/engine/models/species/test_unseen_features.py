import numpy as np
import pytest
from scipy import integrate, stats

from app.engine.models.species.unseen_features import BetaUnseenFeatures, TruncatedUnseenFeatures


@pytest.mark.parametrize("discount", [0.6, 0.0, -2.0])
@pytest.mark.parametrize("horizon", [0, 7, 900])
@pytest.mark.parametrize("size", [3, 5000])
def test_truncated_process_matches_quadrature_of_its_intensity(discount, horizon, size):
    rate, strength = 4.0, 30.0

    def integrate_mass(function):
        """Integrate against w ν(dw), on the log scale of w."""

        def integrand(log_weight):
            weight = np.exp(log_weight)
            return rate * stats.beta.pdf(weight, 1 - discount, strength) * weight * function(weight)

        return integrate.fixed_quad(integrand, -90, 0, n=1500)[0]

    tail_mass = integrate_mass(lambda w: (1 - w) ** horizon)
    tail_weight = integrate_mass(lambda w: w * (1 - w) ** horizon) / tail_mass

    def integrate_intensity(function):
        head = integrate_mass(lambda w: -np.expm1(horizon * np.log1p(-w)) * function(w) / w)
        return head + tail_mass / tail_weight * function(tail_weight)

    unseen = TruncatedUnseenFeatures(BetaUnseenFeatures(*np.c_[[rate, discount, strength]]), np.array([horizon * 1.0]))
    expected = [integrate_intensity(lambda w, power=power: w**power * (1 - w) ** size) for power in range(3)]
    np.testing.assert_allclose(np.ravel(unseen.compute_remainder(size)), expected, rtol=1e-6)
    assert unseen.compute_new_count(size) == pytest.approx(integrate_intensity(lambda w: 1 - (1 - w) ** size))
    for frequency in (1, 3):
        expected = integrate_intensity(lambda w, r=frequency: stats.binom.pmf(r, size, w))
        assert unseen.compute_spectrum(size, frequency) == pytest.approx(expected)
