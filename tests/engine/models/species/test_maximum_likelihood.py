from dataclasses import astuple

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import logsumexp

from app.core.errors import NonIdentifiableError
from app.engine.data.frequency_counts import FrequencyCounts
from app.engine.data.species_sample import SpeciesSample
from app.engine.models.species.likelihood import BetaParameters, compute_log_likelihood
from app.engine.models.species.maximum_likelihood import FitOptions, fit_beta_process, is_maximum_likelihood_estimate
from tests.engine.models.species.reference import (
    compute_log_spectrum,
    discounts,
    frequency_counts,
    simulate_from_weights,
    simulate_sequentially,
)


def fit_counts(counts, fixed_discount=None, level=0.95):
    return fit_beta_process(SpeciesSample(counts), FitOptions(level, fixed_discount))


def compute_exact_log_likelihood(counts, parameters):
    with mpmath.workdps(60):
        mass, c, sigma = map(mpmath.mpf, astuple(parameters))
        size, log_gamma = counts.sample_size, mpmath.loggamma
        last_rate = mpmath.rf(c + sigma, size) / mpmath.rf(c + 1, size)
        total = -mass * ((c + size) * last_rate - c) / sigma
        log_denominator = log_gamma(1 - sigma) + log_gamma(c + sigma) + log_gamma(size + c)
        for r, feature_count in zip(counts.frequencies.tolist(), counts.feature_counts.tolist(), strict=True):
            log_numerator = log_gamma(1 + c) + log_gamma(r - sigma) + log_gamma(size - r + c + sigma)
            total += feature_count * (mpmath.log(mass) + log_numerator - log_denominator)
        return float(total)


@pytest.mark.parametrize(
    ("sample_size", "incidences", "parameters"),
    [
        (10, [1, 1, 2, 5, 10], (3, 2, 0.3)),
        (10, [1, 1, 2, 5, 10], (3, 9000.5, -9000)),
        (1, [1, 1], (2, -0.25, 0.5)),
        (10**9, [1, 1, 1, 2, 40], (1e-8, 1e12, 0.5)),
        (10**9, [1, 10**8, 10**9], (1, 1, -0.5)),
    ],
)
def test_log_likelihood_matches_mpmath(sample_size, incidences, parameters):
    counts, process = FrequencyCounts.from_frequencies(sample_size, np.array(incidences)), BetaParameters(*parameters)
    expected = compute_exact_log_likelihood(counts, process)
    assert compute_log_likelihood(counts, process) == pytest.approx(expected, rel=1e-11)


@pytest.mark.parametrize("fixed_discount", [None, 0.0, -2.0, 0.9])
def test_estimate_has_a_higher_likelihood_than_any_grid_point(fixed_discount):
    incidences = simulate_sequentially(np.random.default_rng(1), 20, 2, 0.2, 30)
    estimate = fit_counts(FrequencyCounts.from_frequencies(30, incidences), fixed_discount).parameters
    assert fixed_discount in (None, estimate.discount)

    def compute_profile(discount, strength):
        log_spectrum = compute_log_spectrum(30, *np.broadcast_arrays(discount, strength))
        return log_spectrum[..., incidences - 1].sum(axis=-1) - incidences.size * logsumexp(log_spectrum, axis=-1)

    grid_discounts = np.linspace(-1, 0.9, 100)[:, None] if fixed_discount is None else fixed_discount
    grid_maximum = compute_profile(grid_discounts, np.geomspace(0.01, 100, 300)).max()
    assert 0 <= compute_profile(estimate.discount, estimate.strength) - grid_maximum < 0.05


def test_fit_recovers_simulated_parameters():
    """Twice the log likelihood ratio is χ² with 3 degrees of freedom. False-alarm rate: 1e-3."""
    rng, log_ratios = np.random.default_rng(2), []
    for truth in [(2000, 3, 0.4), (5000, 5, -1.5), (3000, 10, 0.01), (300, -0.5, 0.8)]:
        counts = FrequencyCounts.from_frequencies(2000, simulate_from_weights(rng, *truth, 2000))
        fit = fit_counts(counts)
        assert fit.log_likelihood == pytest.approx(compute_exact_log_likelihood(counts, fit.parameters), abs=1e-3)
        log_ratios.append(fit.log_likelihood - compute_exact_log_likelihood(counts, BetaParameters(*truth)))
    assert min(log_ratios) > 0
    assert 2 * sum(log_ratios) < stats.chi2.isf(1e-3, 3 * len(log_ratios))


@pytest.mark.parametrize(
    ("sample_size", "incidences", "fixed_discount", "message"),
    [
        (2, [1, 2], None, "three observations"),
        (5, [], None, "No feature"),
        (5, [1, 1, 1], 0.0, "seen once"),
        (5, [5, 5], 0.0, "in every observation"),
        (5, [1, 1, 5], None, "once or always"),
        (20, [9, 10, 10, 11], None, "equally common"),
        (10**9, [10**9] * 10**6 + [10**9 - 1], -1e-3, None),
        (5, [1, 1, 5], 0.0, None),
        (20, [9, 10, 10, 11], 0.0, None),
    ],
)
def test_only_boundary_maxima_are_rejected(sample_size, incidences, fixed_discount, message):
    counts = FrequencyCounts.from_frequencies(sample_size, np.array(incidences))
    if message is None:
        assert fit_counts(counts, fixed_discount).parameters.strength > 0
    else:
        with pytest.raises(NonIdentifiableError, match=message):
            fit_counts(counts, fixed_discount)


def may_have_boundary_maximum(counts, fixed_discount):
    """Return whether the data meet a condition, derived independently of the fit, that allows its rejection."""
    frequencies, size = counts.frequencies, counts.sample_size
    is_singleton, is_ubiquitous = frequencies == 1, frequencies == size
    if size < 3 or is_singleton.all() or is_ubiquitous.all():
        return True
    if fixed_discount is not None:
        # c + σ is about |σ| times the odds of an absence, which can be lost in rounding.
        return (size - frequencies) @ counts.feature_counts < 1e-11 * counts.occurrence_count
    if (is_singleton | is_ubiquitous).all():
        return True
    # The smallest discount, −1e4, still gives frequencies a variance of about binomial + (r²/1e4)(1 − r/M).
    mean = np.average(frequencies, weights=counts.feature_counts)
    variance = np.average((frequencies - mean) ** 2, weights=counts.feature_counts)
    return variance < 2 * (mean + mean**2 / 1e4) * (1 - mean / size)


def test_every_fit_is_a_valid_process_or_a_justified_rejection():
    accepted = []

    @settings(max_examples=100)
    @given(frequency_counts(), st.none() | discounts)
    def check_fit(counts, fixed_discount):
        try:
            fit = fit_counts(counts, fixed_discount)
        except NonIdentifiableError:
            assert may_have_boundary_maximum(counts, fixed_discount)
            return
        accepted.append(fit)
        assert 1e-50 <= fit.parameters.mass <= 1e50
        assert 1e-50 <= fit.parameters.strength <= 1e50
        assert -1e4 <= fit.parameters.discount < 1
        assert np.isfinite(fit.log_likelihood)
        assert np.isfinite(fit.covariance).all()
        assert all(-1e4 <= low <= value <= high < np.inf for value, low, high in fit.intervals.values())
        assert is_maximum_likelihood_estimate(counts, fit.parameters)

    check_fit()
    assert len(accepted) >= 25


@pytest.mark.slow
@pytest.mark.parametrize("is_discount_fixed", [False, True])
def test_intervals_cover_the_true_parameters_at_their_level(is_discount_fixed):
    """False-alarm rate: 1e-3 for each parameter."""
    rng, truths = np.random.default_rng(8), [(20, 2, 0.3), (40, 6, -1), (10, 5, 0), (25, 15, -6)] * 35
    is_covered = []
    for truth in truths:
        counts = FrequencyCounts.from_frequencies(60, simulate_from_weights(rng, *truth, 60))
        intervals = fit_counts(counts, truth[2] if is_discount_fixed else None, 0.8).intervals.values()
        is_covered.append([low <= value <= high for value, (_, low, high) in zip(truth, intervals, strict=True)])
    min_count, max_count = stats.binom.interval(1 - 1e-3, len(truths), 0.8)
    mass, concentration, discount = np.sum(is_covered, axis=0)
    assert min_count <= min(mass, concentration) <= max(mass, concentration) <= max_count
    assert discount == len(truths) if is_discount_fixed else min_count <= discount <= max_count


def test_rounded_estimate_is_recognized_and_true_parameters_are_not():
    rng = np.random.default_rng(9)
    for _ in range(20):
        counts = FrequencyCounts.from_frequencies(40, simulate_from_weights(rng, 30, 3, -0.5, 40))
        rounded = (float(f"{value:.4g}") for value in astuple(fit_counts(counts).parameters))
        assert is_maximum_likelihood_estimate(counts, BetaParameters(*rounded))
        assert not is_maximum_likelihood_estimate(counts, BetaParameters(30, 3, -0.5))
