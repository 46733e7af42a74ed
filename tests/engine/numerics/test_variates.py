"""Distribution tests of the vectorized samplers, which replace NumPy's for large counts."""

import numpy as np
import pytest
from scipy import special, stats

from app.engine.numerics.variates import (
    get_log_weights,
    sample_bernoulli,
    sample_beta_logits,
    sample_beta_weights,
    sample_gamma_weights,
    sample_poisson,
)
from tests.support.statistical_assertions import assert_counts, assert_uniform

COUNT = 400_000


@pytest.fixture
def rng():
    return np.random.Generator(np.random.SFC64(1))


@pytest.mark.parametrize("shape", [0.05, 0.5, 0.65, 1 - 1e-12, np.linspace(0.1, 0.9, COUNT)], ids=range(5))
def test_gamma_variates_of_small_shape(rng, shape):
    assert_uniform(special.gammainc(shape, sample_gamma_weights(rng, shape, 0.0, COUNT)["weights"]))


def test_gamma_log_weights_are_exact_under_underflow(rng):
    assert_uniform(np.exp(1e-9 * get_log_weights(sample_gamma_weights(rng, 1e-9, 0.0, COUNT))))


@pytest.mark.parametrize(("a", "b"), [(1, 1), (2, 3), (3, 2), (1, 40), (1.2, 1e12), (300, 1.5), (1e4, 3e4)])
def test_beta_variates(rng, a, b):
    assert_uniform(special.betainc(a, b, special.expit(sample_beta_logits(rng, a, b, COUNT))))


@pytest.mark.parametrize(
    ("a", "b"),
    [(0.07, 5), (0.9, 1), (0.05, 1e4), (0.5, 4.5), (0.6, 0.7), (3, 0.8), (np.linspace(0.2, 3, COUNT), 2)],
    ids=range(7),
)
def test_beta_weights(rng, a, b):
    assert_uniform(special.betainc(a, b, sample_beta_weights(rng, a, b, COUNT)["weights"]))


@pytest.mark.parametrize("b", [0.5, 1e50])
def test_beta_log_weights_are_exact_under_underflow(rng, b):
    """Far below 1/b, the CDF is wᵃ / (a B(a, b)). At b = 1e50, a tenth of the weights are replaced after rejection."""
    a = 1e-3
    log_weights = get_log_weights(sample_beta_weights(rng, a, b, COUNT))
    far_cdf = np.exp(a * log_weights - special.betaln(a, b)) / a
    assert_uniform(np.where(log_weights < -600, far_cdf, special.betainc(a, b, np.exp(log_weights))))


@pytest.mark.parametrize("probability", [1e-4, 1 / 256, 0.005, 0.5, 0.999])
def test_bernoulli_is_exact_between_multiples_of_one_256th(rng, probability):
    count = 10 * COUNT
    successes = sample_bernoulli(rng, np.full(count, probability)).sum()
    assert_counts([successes, count - successes], [count * probability, count * (1 - probability)])


def test_bernoulli_with_probability_zero_or_one(rng):
    assert np.array_equal(sample_bernoulli(rng, np.tile([0.0, 1.0], COUNT)), np.tile([False, True], COUNT))


@pytest.mark.parametrize("mean", [1e-3, 2, 14, 99])
def test_poisson_counts(rng, mean):
    observed = np.bincount(sample_poisson(rng, mean, COUNT), minlength=200)
    assert_counts(observed, COUNT * stats.poisson.pmf(np.arange(200), mean))
