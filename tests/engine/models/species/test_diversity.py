from itertools import combinations, islice

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import entr

from app.core.errors import LevyError
from app.engine.data.frequency_counts import FrequencyCounts
from app.engine.data.observation_counts import ObservationCounts, make_class_bounds
from app.engine.data.species_sample import SpeciesSample
from app.engine.models.species.diversity.community import Community
from app.engine.models.species.diversity.comparison import DiversityOptions, Group, compare_diversity
from app.engine.models.species.diversity.sampling_error import sample_errors
from app.engine.models.species.forecast import ForecastOptions, compute_forecast
from benchmarks.communities import Design, make_abundance_sample, make_incidence_sample, sample_relative_abundances
from benchmarks.diversity import compute_true_diversity, make_survey_trials, make_trials, score_trial
from tests.engine.models.species.reference import frequency_counts

ABUNDANCES = np.array([61, 30, 18, 11, 9, 6, 4, 3, 3, 2, 2, 2, 1, 1, 1, 1, 1, 1, 1])
INCIDENCES = np.array([19, 17, 12, 9, 7, 5, 4, 3, 2, 2, 2, 1, 1, 1, 1, 1, 1])
ABUNDANCE_SAMPLE = make_abundance_sample(ABUNDANCES)
INCIDENCE_SAMPLE = SpeciesSample(FrequencyCounts.from_frequencies(20, INCIDENCES))


def standardize(sample, orders=(0, 1, 2), **standard):
    options = DiversityOptions(np.array(orders, dtype=float), 0.95, 1, **standard)
    return compare_diversity([Group("a", sample)], options).groups[0]


def compute_hill_numbers(expected_counts, total, orders):
    """From the expected number of features with each count 1, 2, ..."""
    p = np.arange(1, len(expected_counts) + 1) / total
    return [np.exp(expected_counts @ entr(p)) if q == 1 else (expected_counts @ p**q) ** (1 / (1 - q)) for q in orders]


@pytest.mark.parametrize(
    ("sample", "standard", "size", "expected"),
    [
        (ABUNDANCE_SAMPLE, {"sample_size": 100}, 100, [15.91575, 10.59275, 7.335548, 4.70231, 3.832915]),
        (ABUNDANCE_SAMPLE, {"coverage": 0.9}, 53.79755, [12.22138, 9.002161, 6.741975, 4.555967, 3.731317]),
        (INCIDENCE_SAMPLE, {"sample_size": 7}, 7, [11.36046, 9.924115, 8.762834, 7.257272, 6.462874]),
        (INCIDENCE_SAMPLE, {"coverage": 0.85}, 6.707745, [11.15318, 9.788643, 8.677526, 7.219691, 6.44007]),
    ],
)
def test_interpolation_equals_inext(sample, standard, size, expected):
    """The expected values are from estimateD in iNEXT 3.0.2, which solves for a size to about 1e-4."""
    result = standardize(sample, (0, 0.5, 1, 2, 3), **standard)
    assert result.standardized_size == pytest.approx(size, abs=2e-4)
    assert result.diversity.estimate == pytest.approx(expected, rel=1e-5)


def test_interpolation_is_the_mean_over_all_subsamples():
    presences = np.random.default_rng(1).random((7, 12)) < np.geomspace(0.9, 0.1, 12)
    spectra = [np.bincount(presences[list(rows)].sum(axis=0), minlength=5)[1:] for rows in combinations(range(7), 4)]
    expected = compute_hill_numbers(np.mean(spectra, axis=0), presences.sum() * 4 / 7, (0, 1, 2.5))
    result = standardize(make_incidence_sample(presences), (0, 1, 2.5), sample_size=4)
    assert result.diversity.estimate == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize("size", [50, 20_000, 199_990])
def test_interpolation_of_many_distinct_frequencies_keeps_five_digits(size):
    rng, orders = np.random.default_rng(2), (0, 0.3, 1, 2, 6)
    sample = make_abundance_sample(rng.multinomial(200_000, sample_relative_abundances(rng, "log-normal, 2", 1000)))
    expected_counts = np.zeros(sample.counts.frequencies[-1])
    for frequency, feature_count in zip(sample.counts.frequencies, sample.counts.feature_counts, strict=True):
        log_pmf = stats.hypergeom.logpmf(np.arange(1, frequency + 1), 200_000, frequency, size)
        expected_counts[:frequency] += feature_count * np.exp(log_pmf)
    expected = compute_hill_numbers(expected_counts, size, orders)
    assert standardize(sample, orders, sample_size=size).diversity.estimate == pytest.approx(expected, rel=2e-5)


@pytest.mark.parametrize("sample", [ABUNDANCE_SAMPLE, INCIDENCE_SAMPLE])
def test_extrapolated_richness_is_the_forecast(sample):
    size = sample.counts.sample_size
    forecast = compute_forecast(sample, ForecastOptions(np.array([2 * size]), 0.95))
    richness = standardize(sample, sample_size=3 * size).diversity.estimate[0]
    assert richness == pytest.approx(sample.counts.feature_count + forecast.new_features.mean[0])


def test_extrapolated_simpson_diversity_is_near_its_unbiased_estimate():
    size = ABUNDANCES.sum()
    concentration = ABUNDANCES @ (ABUNDANCES - 1) / (size * (size - 1))
    expected = 1 / (1 / 500 + (1 - 1 / 500) * concentration)
    assert standardize(ABUNDANCE_SAMPLE, sample_size=500).diversity.estimate[2] == pytest.approx(expected, rel=2e-3)


def test_default_coverage_is_the_largest_that_every_group_reaches_by_twice_its_size():
    groups = [Group("complete", make_abundance_sample(ABUNDANCES[:-5])), Group("sparse", ABUNDANCE_SAMPLE)]
    comparison = compare_diversity(groups, DiversityOptions(np.zeros(1), 0.95, 1))
    complete, sparse = comparison.groups
    assert sparse.standardized_size == 2 * ABUNDANCES.sum()
    assert complete.standardized_size < 2 * ABUNDANCES[:-5].sum()
    assert comparison.coverage == pytest.approx(sparse.curve_coverages[-1])


@pytest.mark.parametrize("unit", ["individuals", "observations"])
def test_sampling_errors_have_the_covariance_of_a_simulated_community(unit):
    """The tolerance is five standard errors of a standard deviation from 4,000 draws, plus the delta method's error."""
    rng, size = np.random.default_rng(3), 200
    rare_weights, rare_counts, common_frequencies = np.array([0.001, 0.005, 0.02]), np.array([100, 40, 10]), [40, 60]
    weights = np.r_[np.repeat(rare_weights, rare_counts), np.divide(common_frequencies, size)]
    community = Community(rare_weights, rare_counts, FrequencyCounts.from_frequencies(size, common_frequencies))

    def compute_terms(frequencies):
        return np.stack([frequencies > 0, frequencies == 1, np.sqrt(frequencies)], axis=-1)

    if unit == "individuals":
        frequencies = rng.multinomial(size, weights, 4000)
    else:
        frequencies = rng.binomial(size, weights, (4000, weights.size))
    sample = SpeciesSample(FrequencyCounts.from_frequencies(size, [size]), unit)
    if unit == "observations":
        # Counts that are equal in every observation show no co-occurrence.
        covariance = np.zeros((len(make_class_bounds(size)),) * 2)
        sample = SpeciesSample(sample.counts, unit, ObservationCounts(*np.c_[[size, 1, 0, 0]], covariance))
    errors, _ = sample_errors(rng, sample, community, compute_terms, 4000)
    sums = compute_terms(frequencies).sum(axis=1)
    np.testing.assert_allclose(errors.std(axis=0), sums.std(axis=0), rtol=0.08)
    np.testing.assert_allclose(np.corrcoef(errors.T), np.corrcoef(sums.T), atol=0.08)


def test_true_diversity_of_the_benchmark_matches_simulation():
    rng = np.random.default_rng(4)
    design = Design(sample_relative_abundances(rng, "log-normal, 2", 40), 500, "individuals")
    expected_counts = np.bincount(rng.multinomial(500, design.rates, 20_000).ravel())[1:] / 20_000
    expected = compute_hill_numbers(expected_counts, 500, (0, 1, 2))
    assert compute_true_diversity(design, 500) == pytest.approx(expected, rel=5e-3)


@pytest.mark.slow
def test_intervals_for_values_and_differences_cover_at_their_level():
    """Within five points of 0.8, with a false-alarm rate of 1e-3 for each order."""
    results = pd.DataFrame(map(score_trial, islice(make_trials(np.random.default_rng(5), 0.8), 144)))
    for name, interval_count in (("value", 288), ("difference", 144)):
        low, high = stats.binom.ppf([5e-4, 1 - 5e-4], interval_count, [0.8, 0.85]) / interval_count
        coverages = results.filter(like=name).mean()
        assert len(coverages) == 3
        assert coverages.between(low, high).all(), coverages


@settings(max_examples=50)
@given(frequency_counts(), st.booleans(), st.none() | st.floats(1e-6, 1 - 1e-12) | st.integers(1, 10**9))
def test_every_result_is_finite_and_ordered(counts, is_abundance, standard):
    sample = SpeciesSample(counts)
    if is_abundance and counts.occurrence_count <= 1e9:
        counts = FrequencyCounts(int(counts.occurrence_count), counts.frequencies, counts.feature_counts)
        sample = SpeciesSample(counts, "individuals")
    try:
        result = standardize(
            sample, (0, 1, 2, 10), **{"sample_size" if type(standard) is int else "coverage": standard}
        )
    except LevyError as error:
        assert sample.find_identifiability_error() or (error.field == "coverage" and type(standard) is float)  # noqa: PT017
        return
    for estimate, low, high in (result.diversity, result.curve_diversity):
        assert np.all((low > 0) & (low <= estimate) & (estimate <= high) & (high < np.inf))
        assert np.all(np.diff(estimate) <= 1e-4 * estimate[..., 1:])
    assert result.observed[0] == pytest.approx(counts.feature_count, rel=1e-5)
    assert np.all((result.curve_coverages >= 0) & (result.curve_coverages <= 1))
    assert np.all(np.diff(result.curve_coverages) >= -1e-9)


@pytest.mark.slow
def test_intervals_cover_plots_of_very_unequal_size():
    """False-alarm rate: 1e-3."""
    rng = np.random.default_rng(6)
    design = Design(60 * sample_relative_abundances(rng, "log-normal, 1", 300), 20, "observations", effort_shape=1)
    truth, is_covered = compute_true_diversity(design, 5)[0], []
    for _ in range(40):
        sample, _ = design.simulate(rng, 20)
        intervals = [standardize(data, [0], sample_size=5).diversity for data in (sample, SpeciesSample(sample.counts))]
        is_covered.append([low[0] <= truth <= high[0] for _, low, high in intervals])
    assert np.sum(is_covered, axis=0).min() >= stats.binom.ppf(1e-3, 40, 0.95)


@pytest.mark.slow
def test_intervals_cover_equally_rich_plots_along_a_gradient():
    """The richness of the plots does not reveal the dependence. The false-alarm rate is 1e-3 for each order."""
    rng = np.random.default_rng(7)
    positions, optima = rng.beta(1, 3, 60), np.linspace(-0.2, 1.2, 300)
    presences = rng.random((60, 300)) < 0.9 * np.exp(-(((positions[:, None] - optima) / 0.1) ** 2))
    trials = islice(make_survey_trials(rng, "gradient", presences[:, presences.any(axis=0)], 0.95), 45)
    coverages = pd.DataFrame(map(score_trial, trials)).filter(like="value").mean()
    assert coverages.min() >= stats.binom.ppf(1e-3, 90, 0.92) / 90, coverages
