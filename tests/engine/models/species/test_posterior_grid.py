import numpy as np
import pytest
from scipy import stats
from scipy.special import softmax

from app.engine.models.species.posterior_grid import build_adaptive_grid


@pytest.mark.parametrize(
    ("mean_x", "std_x", "slope", "residual_std"),
    [(0.3, 1, 0, 2), (-3.21, 1e-4, 0, 1e-3), (0.002, 0.01, 1, 1e-4), (2, 0.5, -0.6, 1e-3)],
)
def test_grid_integrates_narrow_peaks_and_ridges(mean_x, std_x, slope, residual_std):
    def log_density(x, y):
        return -(((x - mean_x) / std_x) ** 2 + ((y - 7 - slope * x) / residual_std) ** 2) / 2

    x, y, log_weights = build_adaptive_grid(log_density, np.array([[-20.0, 9], [-30, 45]]))
    weights = softmax(log_weights)
    z_scores = np.array([(x - mean_x) / std_x, (y - 7 - slope * x) / residual_std])
    np.testing.assert_allclose(z_scores @ weights, 0, atol=1e-3)
    np.testing.assert_allclose(z_scores**2 @ weights, 1, atol=1e-3)
    assert weights[x > 0].sum() == pytest.approx(stats.norm.cdf(mean_x / std_x), abs=1e-4)
