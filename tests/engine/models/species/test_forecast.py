from math import comb

import mpmath
import numpy as np
import orjson
import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import betaln, softmax

from app.core.errors import LevyError
from app.encoders.json_document import dumps, require_finite
from app.engine.data.frequency_counts import FrequencyCounts
from app.engine.data.species_sample import SpeciesSample
from app.engine.models.species.forecast import ForecastOptions, compute_forecast, make_default_sizes
from app.engine.models.species.likelihood import BetaParameters
from app.engine.models.species.posterior import compute_weighted_posterior
from app.engine.models.species.rarefaction import compute_rarefaction_curve
from app.engine.models.species.supplied_process import SuppliedProcess
from app.schemas.species.forecast_response import ForecastResponse, serialize_forecast
from tests.engine.models.species.reference import (
    compute_log_spectrum,
    compute_rates,
    discounts,
    frequency_counts,
    powers_of_ten,
    simulate_from_weights,
    simulate_sequentially,
)


def make_sample(sample_size, frequencies, unit="observations"):
    return SpeciesSample(FrequencyCounts.from_frequencies(sample_size, np.array(frequencies)), unit)


def compute_document(sample, more, level=0.95, known=None, times_seen=None, target_coverage=None, pool_size=None):
    frequencies = None if times_seen is None else np.array(times_seen)
    process = None if known is None else SuppliedProcess(known, is_estimate=False)
    options = ForecastOptions(np.atleast_1d(more), level, frequencies, target_coverage, process, pool_size)
    return serialize_forecast(options, compute_forecast(sample, options))


def compute_step(*arguments, **options):
    return compute_document(*arguments, **options)["forecast"][0]


def test_known_process_forecasts_poisson_counts():
    sample, sizes = make_sample(6, [1, 1, 2, 4, 6]), [40, 0, 1]
    document = compute_document(sample, sizes, 0.9, BetaParameters(50, 3, -1.5))
    unseen_rates = 50 * compute_rates(3, -1.5, 10**6)[6:]
    observed_mass = sum((r + 1.5) / (3 + 6) for r in (1, 1, 2, 4, 6))
    for step, size in zip(document["forecast"], sizes, strict=True):
        mean = unseen_rates[:size].sum()
        assert (step["more"], step["new_features"]) == (size, pytest.approx(mean))
        assert (step["low"], step["high"]) == (stats.poisson.interval(0.9, mean) if size else (0, 0))
        assert (step["total_features"], step["total_high"]) == (pytest.approx(5 + mean), 5 + step["high"])
        assert step["coverage"] == pytest.approx(1 - unseen_rates[size] / (observed_mass + unseen_rates[0]))
    assert (document["seen"], document["coverage"]) == (5, document["forecast"][1]["coverage"])
    richness = 5 + stats.poisson.ppf([0.5, 0.05, 0.95], unseen_rates.sum())
    assert list(document["richness"].values()) == [1, *richness, pytest.approx(5 + 5 / 6 * 2**2 / 2)]


@pytest.mark.parametrize("mean", [1e-3, 0.03, 0.7, 3, 50, 1e4, 1e5])
@pytest.mark.parametrize("level", [0.1, 0.95, 1 - 1e-9])
def test_poisson_quantiles_are_exact(mean, level):
    step = compute_step(make_sample(0, []), 1, level, BetaParameters(mean, 1, 0))
    for count, probability in ((step["low"], (1 - level) / 2), (step["high"], (1 + level) / 2)):
        assert stats.poisson.cdf(count - 1, mean) < probability <= stats.poisson.cdf(count, mean)


@pytest.mark.parametrize(("sample_size", "discount"), [(0, 0.4), (7, -1.5), (7, 0)])
def test_spectrum_of_new_features_follows_the_levy_density(sample_size, discount):
    """The mean is γ ∫ C(m, r) π^r (1−π)^(M+m−r) ν(dπ), and the means for all r sum to `new_features`."""
    known = BetaParameters(80, 3, discount)
    step = compute_step(make_sample(sample_size, []), 5, 0.9, known, times_seen=range(1, 8))
    for count in step["seen_times"]:
        r, strength = count["times"], 3 + discount
        exponents = r - 1 - discount, sample_size + 5 - r + strength - 1
        integral = mpmath.quad(lambda p, a=exponents: p ** a[0] * (1 - p) ** a[1], [0, 1]) if r <= 5 else 0
        mean = float(80 * comb(5, r) * integral / mpmath.beta(1 - discount, strength))
        assert count["mean"] == pytest.approx(mean, rel=1e-7)
        quantiles = stats.poisson.ppf([0.5, 0.05, 0.95], mean) if mean else [0] * 3
        assert [count["estimate"], count["low"], count["high"]] == list(quantiles)
    assert sum(count["mean"] for count in step["seen_times"]) == pytest.approx(step["new_features"])


def test_rarefaction_is_the_mean_over_subsamples():
    sizes, feature_counts = compute_rarefaction_curve(make_sample(6, [1, 1, 2, 4, 6]).counts)
    assert sizes.tolist() == [1, 2, 3, 4, 5, 6]
    expected = [5 - sum(comb(6 - r, t) for r in (1, 1, 2, 4, 6)) / comb(6, t) for t in sizes]
    assert feature_counts == pytest.approx(expected)


@pytest.mark.parametrize(
    ("size", "truth"), [(2, (15, 2, 0)), (5, (40, 3, -1)), (24, (60, 2, 0.4)), (150, (60, 5, -0.3))]
)
def test_forecast_matches_a_brute_force_posterior(size, truth):
    """Repeat the method of docs/methods/forecasting.md on a fixed grid, with a sum over every frequency."""
    incidences, additional_size = simulate_sequentially(np.random.default_rng(3), *truth, size), 3 * size
    spectrum = np.bincount(incidences, minlength=size + 1)[1:]
    shape, strength = (np.exp(axis.ravel()) for axis in np.mgrid[-9.98:4:0.04, -8:9:0.15])
    observed_mass = (incidences.sum() - spectrum[0] + 1) / size
    center = np.log(incidences.size / observed_mass)
    prior = 0.9 * stats.gamma.pdf(shape, 2, scale=1.5) * stats.norm.pdf(np.log(strength), center, 2)
    prior += 0.1 * stats.expon.pdf(shape, scale=0.3) * stats.norm.pdf(np.log(strength), 0, 2)
    log_prior = np.log(prior * shape)
    log_spectrum = compute_log_spectrum(size, 1 - shape, strength)
    subsample_size, min_weight = -(-size // 10) if size > 2 else 0, 2 / size
    absence = np.array([comb(size - r, subsample_size) / comb(size - 1, subsample_size) for r in range(1, size + 1)])
    weights = min_weight + (1 - min_weight) * absence
    exposure, total_weight = np.exp(log_spectrum) @ weights, weights @ spectrum
    posterior = softmax(log_prior + log_spectrum @ (weights * spectrum) - total_weight * np.log(exposure))
    future_indices = range(size, size + additional_size)
    future_rate = sum(np.exp(betaln(shape, strength + k) - betaln(shape, strength)) for k in future_indices)

    sample, expected_means = make_sample(size, incidences), total_weight / exposure * future_rate
    nodes = compute_weighted_posterior(sample)
    node_shape = 1 - nodes.discount
    node_rates = sum(
        np.exp(betaln(node_shape, nodes.strength + k) - betaln(node_shape, nodes.strength)) for k in future_indices
    )
    assert np.log(nodes.mass * node_rates) @ nodes.weights == pytest.approx(
        np.log(expected_means) @ posterior, abs=2e-3
    )

    # The point forecast is a median over draws that also have model errors, whose medians are 1.
    document = compute_document(sample, additional_size)
    expected = np.quantile(expected_means, 0.5, weights=posterior, method="inverted_cdf")
    assert document["forecast"][0]["new_features"] == pytest.approx(expected, rel=0.2 if size < 10 else 0.05)
    assert document["richness"]["probability_finite"] == pytest.approx(posterior[shape > 1].sum(), abs=3e-3)


@pytest.mark.parametrize("truth", [(1200, 2, 0.5), (1e5, 5, -0.5)])
def test_concentrated_posterior_is_resolved(truth):
    """With 1e5 observations of 1e6 features, of which 1e4 or more are uniques, the standard error is under 2%."""
    size = 10**5
    sample = make_sample(size, simulate_from_weights(np.random.default_rng(5), *truth, size))
    posterior = compute_weighted_posterior(sample)
    assert posterior.weights @ posterior.discount == pytest.approx(truth[2], abs=0.02)
    assert 1 / (posterior.weights @ posterior.weights) > 20, "the grid must resolve the peak with many nodes"
    step, mean = compute_step(sample, size), truth[0] * compute_rates(*truth[1:], 2 * size)[size:].sum()
    assert step["new_features"] == pytest.approx(mean, rel=0.05)
    assert 0.85 * mean < step["low"] < mean < step["high"] < 1.25 * mean


@pytest.mark.parametrize("known", [None, BetaParameters(12, 2, 0.3), BetaParameters(12, 4, -1)])
@pytest.mark.parametrize("target", [0.3, 0.97, 0.995])
def test_effort_is_where_the_coverage_and_its_bounds_first_reach_the_target(known, target):
    sample = make_sample(12, simulate_sequentially(np.random.default_rng(7), 12, 2, 0.1, 12))
    effort = compute_document(sample, 1, known=known, target_coverage=target)["effort"]
    assert (effort["high"] == 0) == (target == 0.3)
    for field, curve in (("estimate", "coverage"), ("low", "coverage_high"), ("high", "coverage_low")):
        previous, step = compute_document(sample, [max(effort[field] - 1, 0), effort[field]], known=known)["forecast"]
        assert step[curve] >= target
        assert effort[field] == 0 or previous[curve] < target


def test_unattainable_effort_is_null():
    document = compute_document(make_sample(0, []), 1, known=BetaParameters(5, 1, 0.99), target_coverage=0.99)
    assert document["effort"] == {"estimate": None, "low": None, "high": None}


def test_degenerate_counts_have_plausible_forecasts():
    singletons, ubiquitous = (compute_step(make_sample(10, [frequency] * 200), 10) for frequency in (1, 10))
    assert singletons["new_features"] == pytest.approx(200, rel=0.03)
    assert singletons["low"] < 200 < singletons["high"]
    assert singletons["coverage"] < 0.1
    assert ubiquitous["new_features"] < 0.2
    assert ubiquitous["coverage"] > 0.999
    assert 0 < compute_step(make_sample(10, [3, 4, 5, 6, 8, 9] * 5), 10)["new_features"] < 1


def test_each_individual_adds_at_most_one_feature():
    step = compute_step(make_sample(502, [1] * 500 + [2], "individuals"), 20, times_seen=[1, 15])
    assert 19 < step["new_features"] <= step["high"] == 20
    assert [count["high"] for count in step["seen_times"]] == [20, 0]


beta_parameters = st.builds(
    lambda mass, strength, discount: BetaParameters(mass, strength - discount, discount),
    powers_of_ten(-50, 50),
    powers_of_ten(-50, 50),
    discounts,
)
probabilities = st.floats(0, 1, exclude_min=True, exclude_max=True)


@settings(max_examples=80)
@given(
    frequency_counts(),
    st.none() | st.lists(st.integers(0, 10**9), min_size=1, max_size=3),
    probabilities,
    st.none() | beta_parameters,
    probabilities,
    st.booleans(),
    st.none() | st.integers(0, 3) | powers_of_ten(0, 14).map(round),
)
@example(make_sample(1, [1]).counts, None, 1 - 1e-16, BetaParameters(1e50, 1e50, -1e-150), 0.5, False, None)
@example(make_sample(10**9, []).counts, None, 0.5, BetaParameters(1e-50, 10001, -1e4), 0.5, False, None)
@example(make_sample(0, []).counts, None, 0.5, BetaParameters(1e-50, 1e-50, 0), 1 - 1e-16, False, None)
@example(FrequencyCounts(2, np.array([1]), np.array([2 * 10**6])), [10**9], 1 - 1e-16, None, 0.9, False, None)
def test_every_forecast_is_finite_and_ordered(counts, sizes, level, known, target, is_abundance, max_unseen_count):
    assume(known is None or known.strength > 0)
    sample = SpeciesSample(counts)
    if is_abundance and known is None and counts.occurrence_count <= 1e9:
        counts = FrequencyCounts(int(counts.occurrence_count), counts.frequencies, counts.feature_counts)
        sample = SpeciesSample(counts, "individuals")
    pool_size = None if known or max_unseen_count is None else counts.feature_count + max_unseen_count
    try:
        sizes = sizes or make_default_sizes(counts.sample_size)
        document = compute_document(sample, sizes, level, known, [1, 3], target, pool_size)
    except LevyError:
        assert sample.find_identifiability_error() if known is None else -1e-150 < known.discount < 0
        return
    require_finite(document)
    response = ForecastResponse.model_validate(orjson.loads(dumps(document)))
    assert not response.seen or response.rarefaction[-1].features == pytest.approx(response.seen)
    for step in response.forecast:
        assert 0 <= step.low <= step.high
        assert step.new_features >= 0
        assert max(step.total_features, step.total_high) <= (pool_size or np.inf)
        assert 0 <= step.coverage_low <= step.coverage <= step.coverage_high <= 1
        assert response.coverage <= step.coverage + 1e-9
        assert all(0 <= count.low <= count.estimate <= count.high for count in step.seen_times)
    richness = response.richness
    assert (richness.high is None) == (richness.probability_finite < 0.5)
    assert (richness.median is None) == (richness.high is None and known is not None)
    if richness.median is not None:
        assert response.seen <= richness.low <= richness.median <= (richness.high or np.inf) <= (pool_size or np.inf)
