import numpy as np
import pytest
from scipy import stats

from app.engine.data.matrix import DataMatrix
from app.engine.models.factorization.gaussian import plan
from app.engine.models.factorization.gaussian.factor_analysis import fit_factor_analysis
from app.engine.models.factorization.model import FactorizationModel
from app.engine.models.factorization.options import FactorizationOptions
from app.engine.models.factorization.restarts import match_factors
from tests.support.statistical_assertions import FALSE_ALARM_RATE


@pytest.fixture(autouse=True)
def _use_the_shortest_chains(monkeypatch):
    monkeypatch.setattr(plan, "_TARGET_WORK", 1)


def simulate_values(usage, column_count=20, noise=0.3, missing_fraction=0.2):
    """Return complete values, their loadings, their scores and a mask. `usage` is P(z = 1), (rows, factors)."""
    rng = np.random.default_rng(1)
    scores = (rng.random(usage.shape) < usage) * rng.normal(size=usage.shape)
    loadings = rng.normal(size=(usage.shape[1], column_count))
    values = 10 + scores @ loadings + noise * rng.normal(size=(len(usage), column_count))
    return values, loadings, scores, rng.random(values.shape) < missing_fraction


def fit_matrix(values, is_missing=False, covariates=None, **options):
    labels = [str(column) for column in range(values.shape[1])]
    data = DataMatrix(np.where(is_missing, np.nan, values), labels, covariates=covariates)
    return FactorizationModel().fit(data, FactorizationOptions("gaussian", 1, **options))


def test_five_planted_factors_are_found_and_intervals_have_their_level():
    values, loadings, _, is_missing = simulate_values(np.full((400, 5), 0.4))
    is_missing[0] = True
    result = fit_matrix(values, is_missing)
    assert len(result.loadings) == 5
    assert match_factors(result.loadings, loadings)[2].min() > 0.98
    assert result.usage == pytest.approx(0.35, abs=0.12)
    assert result.noise == pytest.approx(0.3, rel=0.3)
    _, low, high = result.imputation.values
    # The calibration has an error of its own, from fewer than half as many entries.
    trial_count = is_missing.sum() // 3
    min_count, max_count = stats.binom.interval(1 - FALSE_ALARM_RATE, trial_count, 0.95)
    assert min_count < trial_count * np.mean((low <= values[is_missing]) & (values[is_missing] <= high)) < max_count


def test_pure_noise_gives_no_factor():
    values, _, _, is_missing = simulate_values(np.zeros((200, 0)), column_count=10)
    assert fit_matrix(values, is_missing).loadings.shape == (0, 10)


def test_five_factors_are_found_in_ten_features_of_a_hundred_observations():
    values, _, _, is_missing = simulate_values(np.full((100, 5), 0.4), column_count=10)
    assert len(fit_matrix(values, is_missing).loadings) == 5


def test_the_factor_analysis_likelihood_matches_scipy():
    values, _, _, is_missing = simulate_values(np.full((30, 2), 0.8), column_count=6)
    values = (values - values.mean(axis=0)) / values.std(axis=0) * ~is_missing
    fit = fit_factor_analysis(values, ~is_missing, factor_count=2)
    covariance = fit.loadings.T @ fit.loadings + np.diag(fit.noise_variances)
    expected = sum(
        stats.multivariate_normal(cov=covariance[np.ix_(mask, mask)]).logpdf(row[mask])
        for row, mask in zip(values, ~is_missing, strict=True)
    )
    assert fit.log_likelihood - np.count_nonzero(~is_missing) * np.log(2 * np.pi) / 2 == pytest.approx(expected)


def test_a_misplaced_decimal_and_a_total_row_are_left_out_of_the_fit():
    values, loadings, _, is_missing = simulate_values(np.full((100, 3), 0.5), column_count=8)
    values[0], is_missing[0] = values[1:].sum(axis=0), False
    values[5, 2], is_missing[5, 2] = 100 * values[5, 2], False
    result = fit_matrix(values, is_missing)
    assert result.outliers.tolist() == [*([0, column] for column in range(8)), [5, 2]]
    assert len(result.loadings) == 3
    assert match_factors(result.loadings, loadings)[2].min() > 0.95
    assert result.noise.max() < 0.6


def test_a_pilot_run_on_a_subsample_calibrates_the_intervals(monkeypatch):
    monkeypatch.setattr(plan, "_MAX_PILOT_ROWS", 200)
    values, _, _, is_missing = simulate_values(np.full((400, 2), 0.5), column_count=8)
    _, low, high = fit_matrix(values, is_missing, np.linspace(0, 1, 400)[None], max_factors=3).imputation.values
    trial_count = is_missing.sum() // 5
    min_count, _ = stats.binom.interval(1 - FALSE_ALARM_RATE, trial_count, 0.95)
    assert min_count < trial_count * np.mean((low <= values[is_missing]) & (values[is_missing] <= high)) < trial_count


def test_units_and_origin_only_rescale_the_result():
    values, _, _, is_missing = simulate_values(np.full((60, 2), 0.5), column_count=5)
    scales, origins = np.array([1e-9, 3, 1, 1e12, 0.7]), np.array([0, -273.15, 1e4, 0, 5])
    expected, result = fit_matrix(values, is_missing), fit_matrix(values * scales + origins, is_missing)
    np.testing.assert_allclose(result.scores, expected.scores)
    np.testing.assert_allclose(result.loadings, expected.loadings * scales)
    columns = expected.imputation.columns
    np.testing.assert_allclose(
        result.imputation.values, expected.imputation.values * scales[columns] + origins[columns]
    )


def test_known_loadings_give_their_scores():
    values, loadings, scores, is_missing = simulate_values(np.full((100, 4), 0.3))
    result = fit_matrix(values, is_missing, loadings=loadings)
    assert np.sqrt(np.mean((result.scores - scores) ** 2)) < 0.1
    assert (result.scores[scores == 0] == 0).mean() > 0.9


@pytest.mark.slow
def test_covariates_help_where_factors_are_local_and_cost_nothing_when_shuffled(monkeypatch):
    monkeypatch.setattr(plan, "_TARGET_WORK", 2.5e8)
    positions = np.linspace(0, 1, 500)
    usage = 0.9 * np.exp(-(((positions[:, None] - np.linspace(0.05, 0.95, 10)) / 0.08) ** 2))
    values, _, _, is_missing = simulate_values(usage, column_count=16, missing_fraction=0.45)
    plain, local, shuffled = (
        np.sqrt(np.mean((fit_matrix(values, is_missing, covariates).imputation.values[0] - values[is_missing]) ** 2))
        for covariates in (None, positions[None], np.random.default_rng(2).permutation(positions)[None])
    )
    assert local < 0.85 * plain
    assert shuffled < 1.05 * plain
