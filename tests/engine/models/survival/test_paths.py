import numpy as np
import pytest
from scipy import stats

from app.engine.models.survival import interevent_jumps
from app.engine.models.survival import paths as path_sampling
from app.engine.models.survival.event_merging import merge_events
from app.engine.models.survival.path_summary import PathSummarizer
from app.engine.models.survival.paths import PathSampler
from app.engine.models.survival.restricted_mean import compute_rmst_moments
from app.engine.summaries.bands import SimultaneousBand
from app.engine.summaries.estimate import Estimate, get_central_probabilities
from tests.engine.models.survival.reference import (
    CASES,
    TIED,
    compute_reference_moment,
    make_constant_prior,
    make_posterior,
)
from tests.support.statistical_assertions import FALSE_ALARM_RATE, assert_mean, assert_uniform, compute_z_limit

DRAWS = 20_000
HORIZON = 9.0
TIMES = np.array([2, 2.5, 3, 4.75, 5.5, 7.5, 12])
every_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


def sample_survival(case, times, seed=1):
    """Return S with shape (paths, times)."""
    rng, values_by_time = np.random.default_rng(seed), {}
    sampler = PathSampler.from_posterior(make_posterior(*case, times), times)
    for ends, _, curves, *_ in sampler.iterate_segments(rng, DRAWS):
        values_by_time |= {end: curve for end, curve in zip(ends, curves, strict=True) if end in times}
        if ends[-1] >= times[-1]:
            break
    return np.transpose([values_by_time[time] for time in times])


def summarize_case(case, times=(HORIZON,)):
    times = np.array(times)
    posterior = make_posterior(*case, [*times, HORIZON])
    summarizer = PathSummarizer(
        times,
        SimultaneousBand.from_moments(*posterior.compute_moments(times), posterior.compute_jump_sizes(times)),
        HORIZON,
        get_central_probabilities(0.9),
    )
    paths = PathSampler.from_posterior(posterior, np.append(times, HORIZON))
    return summarizer, summarizer.summarize_paths(paths, np.random.default_rng(2), DRAWS)


def assert_moments(case):
    curves = sample_survival(case, TIMES)
    for order in (1, 2, 4):
        assert_mean(curves**order, [compute_reference_moment(*case, *[time] * order) for time in TIMES])
    assert_mean(curves[:, 1] * curves[:, 5], compute_reference_moment(*case, TIMES[1], TIMES[5]))


@every_case
def test_paths_have_the_moments_of_bayes_rule(case):
    assert_moments(case)


def test_a_gamma_process_in_place_of_the_beta_process_is_detected(monkeypatch):
    make_envelopes = interevent_jumps._make_explicit_envelopes
    monkeypatch.setattr(interevent_jumps, "_make_explicit_envelopes", lambda b: make_envelopes(b)[:-1])
    with pytest.raises(AssertionError):
        assert_moments(CASES["no event"])


@every_case
def test_rmst_and_medians_come_from_the_jumps_between_steps(case):
    _, summary = summarize_case(case)
    mean, std = compute_rmst_moments(make_posterior(*case, []), HORIZON)
    assert_mean(summary.rmst_samples, mean)
    assert_mean((summary.rmst_samples - mean) ** 2, std**2)
    # These paths have no step at most of TIMES, and the others have.
    crossed, others = (
        (summary.median_samples[:, None] <= TIMES).mean(axis=0),
        (sample_survival(case, TIMES) <= 0.5).mean(axis=0),
    )
    pooled_fraction = (crossed + others) / 2
    assert np.all(
        np.abs(crossed - others)
        <= compute_z_limit(len(TIMES)) * np.sqrt(2 * pooled_fraction * (1 - pooled_fraction) / DRAWS)
    )


def test_aggregated_jumps_agree_with_explicit_jumps(monkeypatch):
    case = ([(-np.inf, 1, 0)], make_constant_prior(20, shape=2), 0)
    _, explicit = summarize_case(case)
    monkeypatch.setattr(path_sampling, "MAX_EXPLICIT_UNITS", 0)
    _, aggregated = summarize_case(case)
    assert stats.ks_2samp(explicit.rmst_samples, aggregated.rmst_samples).pvalue > FALSE_ALARM_RATE
    assert stats.ks_2samp(explicit.median_samples, aggregated.median_samples).pvalue > FALSE_ALARM_RATE


def test_with_vanishing_concentration_uncensored_curves_are_beta():
    rows = [row for row in TIED if row[2]]
    curves = sample_survival((rows, make_constant_prior(1e-30), 0), np.array([0, 2.5, 3]))
    for curve, dead in zip(curves.T, (1, 3, 13), strict=True):
        assert_uniform(stats.beta.cdf(curve, len(rows) - dead, dead))


def test_the_band_contains_whole_independent_paths_and_pointwise_intervals_do_not():
    rng = np.random.default_rng(3)
    case = (
        np.column_stack([np.full(400, -np.inf), rng.exponential(6, 400), rng.random(400) < 0.8]),
        make_constant_prior(1),
        0,
    )
    times = np.linspace(0.2, 12, 60)
    summarizer, summary = summarize_case(case, times)
    pointwise = Estimate(*summary.quantiles[0].T)
    low, high = summarizer.band.compute_bounds(summary.max_deviations, pointwise, 0.9)
    curves = sample_survival(case, times)
    assert 0.89 < np.all((low <= curves) & (curves <= high), axis=1).mean() < 0.93
    inside = (pointwise.low <= curves) & (curves <= pointwise.high)
    assert np.abs(inside.mean(axis=0) - 0.9).max() < compute_z_limit(len(times)) * np.sqrt(2 * 0.9 * 0.1 / DRAWS)
    assert inside.all(axis=1).mean() < 0.6


def make_large_case(size, concentration):
    rng = np.random.default_rng(4)
    entry = np.maximum(rng.uniform(-3, 3, size), 0)
    rows = np.column_stack([entry, entry + rng.exponential(6, size), rng.random(size) < 0.7])
    return rows, make_constant_prior(concentration), 0


@pytest.mark.parametrize("concentration", [1e-9, 1, 500])
def test_merging_events_preserves_the_moments(concentration):
    posterior = make_posterior(*make_large_case(50_000, concentration), [*TIMES, HORIZON])
    merged = merge_events(posterior, TIMES, HORIZON)
    assert len(merged.ends) < 1200
    (mean, std), (expected_mean, expected_std) = merged.compute_moments(TIMES), posterior.compute_moments(TIMES)
    assert mean == pytest.approx(expected_mean, rel=1e-10)
    assert std == pytest.approx(expected_std, rel=1e-3)
    rmst, rmst_std = compute_rmst_moments(merged, HORIZON)
    expected_rmst, expected_rmst_std = compute_rmst_moments(posterior, HORIZON)
    assert abs(rmst - expected_rmst) < 0.03 * expected_rmst_std
    assert rmst_std == pytest.approx(expected_rmst_std, rel=0.005)


def test_merged_paths_have_the_distribution_of_unmerged_paths():
    times = np.array([HORIZON])
    posterior = make_posterior(*make_large_case(1500, 1), times)
    band = SimultaneousBand.from_moments(*posterior.compute_moments(times), posterior.compute_jump_sizes(times))
    summarizer, rng = PathSummarizer(times, band, HORIZON, np.array([0.5])), np.random.default_rng(5)
    exact, merged = (
        summarizer.summarize_paths(PathSampler.from_posterior(each, times), rng, 8000)
        for each in (posterior, merge_events(posterior, times, HORIZON))
    )
    for name in ("rmst_samples", "max_deviations"):
        assert stats.ks_2samp(getattr(exact, name), getattr(merged, name)).pvalue > FALSE_ALARM_RATE
    assert_mean(exact.median_samples - merged.median_samples, 0)
    assert merged.median_samples.std() == pytest.approx(exact.median_samples.std(), rel=0.06)
