"""Coverage probabilities of intervals on simulated data. Each assertion has a false-alarm rate of 1e-3."""

import numpy as np
import pytest
from scipy import stats

from app.engine.data.frequency_counts import FrequencyCounts
from app.engine.data.species_sample import SpeciesSample
from app.engine.models.species.estimated_predictive import build_estimated_predictive
from app.engine.models.species.forecast import ForecastOptions, compute_forecast
from app.engine.models.species.likelihood import BetaParameters
from app.engine.models.species.supplied_process import SuppliedProcess
from benchmarks.communities import (
    make_abundance_sample,
    make_incidence_sample,
    sample_relative_abundances,
    simulate_ibp,
)
from benchmarks.forecast import compute_interval_score, extrapolate_chao, read_survey
from benchmarks.forecast_calibration import run_design, simulate_effort
from tests.support.statistical_assertions import assert_mean


def assert_frequency_at_least(outcomes, probability):
    """Also check the test's power: the accepted frequency must be within 0.07 of `probability`."""
    min_count = stats.binom.ppf(1e-3, len(outcomes), probability)
    assert min_count >= (probability - 0.07) * len(outcomes), "too few trials"
    assert sum(outcomes) >= min_count


def forecast_new_features(sample, additional_size, level=0.95):
    mean, (_, low, high) = build_estimated_predictive(sample).predict_new_features(np.array([additional_size]), level)
    return mean[0], low[0], high[0]


@pytest.mark.slow
def test_homogeneous_observations_have_calibrated_intervals_that_are_narrower_than_from_incidences():
    rng, is_covered, width_ratios = np.random.default_rng(1), [], []
    for truth in [(20, 0.3, 2), (60, -0.5, 3), (10, 0.6, 2), (40, 0, 5)] * 90:
        presences = simulate_ibp(rng, *truth, 100)
        sample = make_incidence_sample(presences[:25])
        _, low, high = forecast_new_features(sample, 75, 0.8)
        is_covered.append(low <= presences.shape[1] - sample.counts.feature_count <= high)
        if len(width_ratios) < 20:
            width_ratios.append((high - low) / np.ptp(forecast_new_features(SpeciesSample(sample.counts), 75, 0.8)[1:]))
    assert_frequency_at_least(is_covered, 0.8)
    assert_frequency_at_least(np.logical_not(is_covered), 0.12)
    assert np.mean(width_ratios) < 0.7


@pytest.mark.slow
@pytest.mark.parametrize("has_observation_counts", [True, False])
def test_intervals_cover_cohorts_with_hypermutated_tumors(has_observation_counts):
    rng, is_covered = np.random.default_rng(2), []
    gene_lengths = rng.lognormal(0, 0.9, 6000)
    for _ in range(200):
        burdens = rng.lognormal(2.5, 0.5, (80, 1)) * np.where(rng.random((80, 1)) < 0.06, 20, 1)
        is_mutated = rng.random((80, gene_lengths.size)) < burdens * gene_lengths / gene_lengths.sum()
        sample = make_incidence_sample(is_mutated[:20])
        _, low, high = forecast_new_features(sample if has_observation_counts else SpeciesSample(sample.counts), 60)
        is_covered.append(low <= is_mutated.any(axis=0).sum() - sample.counts.feature_count <= high)
    assert_frequency_at_least(is_covered, 0.95 if has_observation_counts else 0.9)


def test_intervals_cover_a_tumor_with_more_mutations_than_the_rest_of_its_cohort():
    rng, is_covered = np.random.default_rng(7), []
    gene_lengths, burdens = rng.lognormal(0, 0.9, 18_000), rng.lognormal(3.9, 0.5, (60, 1))
    burdens[0] = 1.5 * burdens.sum()
    is_mutated = rng.poisson(burdens * gene_lengths / gene_lengths.sum()) > 0
    for _ in range(140):
        sample = make_incidence_sample(is_mutated[rng.permutation(60)[:15]])
        _, low, high = forecast_new_features(sample, 45)
        is_covered.append(low <= is_mutated.any(axis=0).sum() - sample.counts.feature_count <= high)
    assert_frequency_at_least(is_covered, 0.95)


def test_abundance_forecasts_are_more_accurate_than_chao_extrapolation():
    rng, is_covered, errors = np.random.default_rng(3), [], []
    for distribution in ["log-normal, 2", "gamma, shape 0.3", "geometric"] * 50:
        abundances = sample_relative_abundances(rng, distribution)
        observed, future = (rng.multinomial(multiple * abundances.size, abundances) for multiple in (2, 6))
        sample, new_count = make_abundance_sample(observed), np.count_nonzero(future[observed == 0])
        mean, low, high = forecast_new_features(sample, future.sum())
        is_covered.append(low <= new_count <= high)
        forecasts = np.array([mean, extrapolate_chao(sample.counts, future.sum())])
        errors.append(np.abs(forecasts - new_count) / abundances.size)
    assert_frequency_at_least(is_covered, 0.95)
    assert np.divide(*np.mean(errors, axis=0)) < 0.85


@pytest.mark.slow
@pytest.mark.parametrize(
    ("distribution", "coverage"),
    [("equal", 0.04), ("Zipf–Mandelbrot", 0.95), ("uniform", 0.95)],
)
def test_every_interval_covers_in_difficult_designs(distribution, coverage):
    results = run_design(np.random.default_rng(4), distribution, coverage, 75)
    is_covered = results.loc[:, "new_features":"seen_times 5"]
    assert is_covered.shape[0] > 60
    assert is_covered.shape[1] == 8
    assert is_covered.sum().min() >= stats.binom.ppf(1e-3, len(results), 0.95)


def test_richness_interval_covers_small_samples_from_a_power_law():
    rng, abundances = np.random.default_rng(10), 1 / (np.arange(30_000) + 3.0)
    totals = rng.multinomial(70, abundances / abundances.sum(), 100)
    samples = [make_abundance_sample(each) for each in totals if each.max() > 1]
    highs = [compute_forecast(sample, ForecastOptions(np.array([1]), 0.95)).richness.total.high for sample in samples]
    assert np.sum(np.array(highs) >= abundances.size) >= stats.binom.ppf(1e-3, len(samples), 0.95)


def test_coverage_interval_covers_sparse_samples_of_an_even_community():
    """200 individuals of 5,000 equally common species have a coverage of S/5,000, and about four doubletons."""
    rng, is_covered = np.random.default_rng(8), []
    while len(is_covered) < 150:
        sample = make_abundance_sample(rng.multinomial(200, np.full(5000, 1 / 5000)))
        if sample.find_identifiability_error() is None:
            _, (low,), (high,) = build_estimated_predictive(sample).predict_coverage(np.array([0]), 0.95)
            is_covered.append(low <= sample.counts.feature_count / 5000 <= high)
    assert_frequency_at_least(is_covered, 0.95)


def test_one_doubleton_gives_a_coverage_interval_like_that_of_a_poisson_count():
    """The coverage is about 2 E f₂ / M, and an observed count of 1 is consistent with E f₂ from 0.2 to 4."""
    forecast = compute_forecast(make_abundance_sample(np.array([1] * 198 + [2])), ForecastOptions(np.array([1]), 0.95))
    estimate, low, high = forecast.current_coverage
    assert estimate == pytest.approx(2 / 200, rel=0.2)
    assert 0 < low < 2 * 0.2 / 200 < 2 * 4 / 200 < high < 2 * 8 / 200


def test_richness_has_a_median_and_a_lower_bound_if_the_process_is_probably_infinite():
    abundances = np.repeat([1, 2, 3, 5, 9, 20, 60, 200], [40, 10, 5, 4, 3, 2, 1, 1])
    richness = compute_forecast(make_abundance_sample(abundances), ForecastOptions(np.array([1]), 0.95)).richness
    assert richness.probability_finite < 0.5
    assert abundances.size + 20 < richness.total.low < richness.chao < richness.total.estimate < np.inf
    assert richness.total.high == np.inf


def test_coverage_under_a_known_process_matches_simulated_weights():
    """With σ = −1, unseen weights are a Poisson number of Beta(1, c − 1 + M), and observed ones are Beta(r + 1, …)."""
    rng, incidences, draw_count = np.random.default_rng(5), np.array([1] * 12 + [2] * 6 + [3, 4, 7, 9]), 20_000
    observed_mass = rng.beta(incidences + 1, 5 - 1 + 10 - incidences, (draw_count, incidences.size)).sum(axis=1)
    unseen_counts = rng.poisson(12 * 5 * 4 / 14, draw_count)
    unseen_weights = rng.beta(1, 14, unseen_counts.sum())
    unseen_mass = np.bincount(np.repeat(np.arange(draw_count), unseen_counts), unseen_weights, draw_count)
    expected = np.quantile(observed_mass / (observed_mass + unseen_mass), [0.5, 0.05, 0.95])
    options = ForecastOptions(np.array([1]), 0.9, process=SuppliedProcess(BetaParameters(12, 5, -1), is_estimate=False))
    forecast = compute_forecast(SpeciesSample(FrequencyCounts.from_frequencies(10, incidences)), options)
    assert forecast.current_coverage == pytest.approx(expected, abs=0.015)


def test_benchmark_formulas_match_worked_examples(tmp_path):
    # f₀ = 3/4 · 16/4 = 3, and each observation detects 4/(4 + 4·3) of the remaining features.
    counts = FrequencyCounts.from_frequencies(4, np.array([1, 1, 1, 1, 2, 2, 4]))
    assert extrapolate_chao(counts, 2) == pytest.approx(3 * (1 - 0.75**2))
    counts = FrequencyCounts.from_frequencies(3, np.array([1, 1, 1, 3]))
    assert extrapolate_chao(counts, 1) == pytest.approx(2 * 3 / (3 + 3 * 2))
    assert [compute_interval_score(2, 5, truth) for truth in (1, 3, 7)] == pytest.approx([43, 3, 83])
    (path := tmp_path / "survey.csv").write_text("observation,feature,count\np,a,2\nq,a,1\nq,b,1\nr,,\n")
    assert read_survey(path).toarray().tolist() == [[2, 0], [1, 1], [0, 0]]


def test_simulated_effort_is_the_time_of_the_discovery_that_reaches_the_target():
    rng = np.random.default_rng(9)
    assert simulate_effort(rng, np.array([0.1, 0.1]), 0.25) == 0
    # The first of two features occurs after a geometric time with probability 1 − 0.9².
    assert_mean([simulate_effort(rng, np.array([0.1, 0.1]), 0.15) for _ in range(2000)], 1 / 0.19)
