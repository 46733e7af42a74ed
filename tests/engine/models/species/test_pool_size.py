import numpy as np
import pytest

from app.engine.models.species.forecast import ForecastOptions, compute_forecast
from benchmarks.communities import make_abundance_sample, make_incidence_sample


def forecast_with_pool(sample, sizes, pool_size):
    return compute_forecast(sample, ForecastOptions(np.array(sizes), 0.95, target_coverage=0.99, pool_size=pool_size))


@pytest.fixture(scope="module")
def cohort():
    """Return 200 tumors with about 11 mutated genes each, and the mutation probabilities of all 20,000 genes."""
    rng = np.random.default_rng(1)
    probabilities = np.r_[np.geomspace(0.3, 0.01, 20), 2e-4 * rng.lognormal(0, 1.3, 19_980)]
    return make_incidence_sample(rng.random((200, probabilities.size)) < probabilities), probabilities


def test_forecast_saturates_at_the_pool_size_and_covers_the_truth(cohort):
    sample, probabilities = cohort
    sizes = np.array([200, 2000, 20_000, 10**9])
    bounded, unbounded = (forecast_with_pool(sample, sizes, pool_size) for pool_size in (20_000, None))
    _, low, high = sample.counts.feature_count + np.array(bounded.new_features.quantiles)
    expected = np.array([np.sum(1 - (1 - probabilities) ** (200 + size)) for size in sizes])
    assert np.all((low <= expected) & (expected <= high) & (high <= 20_000))
    assert bounded.richness.total.high == 20_000 < unbounded.new_features.quantiles.high[-1]
    assert bounded.new_features.mean[0] == pytest.approx(unbounded.new_features.mean[0], rel=0.03)
    assert bounded.effort.high < unbounded.effort.high


def test_pool_size_far_above_the_forecast_changes_nothing(cohort):
    bounded, unbounded = (forecast_with_pool(cohort[0], [200, 2000], pool_size) for pool_size in (10**15, None))
    np.testing.assert_array_equal(bounded.new_features.quantiles, unbounded.new_features.quantiles)
    np.testing.assert_array_equal(bounded.coverage, unbounded.coverage)


def test_pool_size_improves_a_sparse_forecast_of_an_even_community():
    rng, errors = np.random.default_rng(2), []
    expected = 5000 * (1 - (1 - 1 / 5000) ** 20_200)
    for _ in range(8):
        sample = make_abundance_sample(rng.multinomial(200, np.full(5000, 1 / 5000)))
        means = [forecast_with_pool(sample, [20_000], pool_size).new_features.mean[0] for pool_size in (5000, None)]
        errors.append(np.abs(sample.counts.feature_count + np.array(means) - expected))
    assert np.divide(*np.mean(errors, axis=0)) < 0.5


def test_exhausted_pool_has_no_unseen_features():
    forecast = forecast_with_pool(make_abundance_sample(np.array([9, 4, 2, 1, 1, 1])), [50], 6)
    assert (forecast.new_features.mean[0], forecast.new_features.quantiles.high[0]) == (0, 0)
    assert forecast.current_coverage == (1, 1, 1)
    assert forecast.effort == (0, 0, 0)
    assert (*forecast.richness.total, forecast.richness.chao) == (6, 6, 6, 6)
