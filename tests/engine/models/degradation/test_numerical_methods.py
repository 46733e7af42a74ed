import numpy as np
import pytest
from scipy import stats

from app.engine.models.degradation.cdf_inversion import invert_cdf
from app.engine.models.degradation.scoring import maximize_by_scoring


@pytest.mark.parametrize("guess", [1e-8, 1, 1e8])
def test_cdf_inversion_matches_scipy_from_any_guess(guess):
    shapes, probabilities = (values.ravel() for values in np.meshgrid([1, 30, 1e5], [1e-6, 0.05, 0.5, 0.999]))
    times = invert_cdf(lambda cases, time: stats.gamma.cdf(time, shapes[cases]), probabilities, np.full(12, guess))
    assert stats.norm.ppf(stats.gamma.cdf(times, shapes)) == pytest.approx(stats.norm.ppf(probabilities), abs=1e-3)


def test_a_probability_outside_the_range_of_the_cdf_gives_zero_or_infinity():
    times = invert_cdf(lambda _, time: 0.2 + 0.5 * (time > 3), np.array([0.1, 0.5, 0.9]), np.ones(3))
    assert times == pytest.approx([0, 3, np.inf])


def test_scoring_finds_the_posterior_of_a_normal_mean():
    sample = np.random.default_rng(1).normal(3, 1, (4000, 1))
    result = maximize_by_scoring(
        lambda points: stats.norm.logpdf(sample, points[:, 0]),
        np.array([[0.0], [0.1]]),
        np.zeros(1),
        tolerance=1e-4,
        min_evidence=-np.inf,
    )
    assert result.mode == pytest.approx([sample.sum() / 4100], abs=1e-3)
    assert result.precision[0] == pytest.approx([4100], rel=0.05)
