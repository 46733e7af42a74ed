import numpy as np
import pytest
from scipy import stats
from scipy.sparse import csr_array

from app.core.parallel import task_runner
from app.engine.data.matrix import DataMatrix
from app.engine.models.factorization.model import FactorizationModel
from app.engine.models.factorization.options import FactorizationOptions
from tests.support.count_matrices import compute_composite_score, simulate_counts
from tests.support.statistical_assertions import FALSE_ALARM_RATE


def fit_matrix(values, seed=1, **options):
    data = DataMatrix(values, [str(column) for column in range(values.shape[1])])
    options = FactorizationOptions("negative_binomial", seed, **options)
    FactorizationModel().estimate_cost(data, options)
    return FactorizationModel().fit(data, options)


@pytest.mark.parametrize(
    ("factor_count", "settings"),
    [
        (1, {}),
        (1, {"dispersion": 3}),
        (4, {"dispersion": 10}),
        (5, {"total_shape": 25}),
        pytest.param(12, {"shape": (400, 60), "total_shape": 12, "dispersion": 20}, marks=pytest.mark.slow),
        pytest.param(30, {"shape": (400, 96)}, marks=pytest.mark.slow),
    ],
)
def test_planted_factors_and_dispersion_are_recovered(factor_count, settings):
    counts, loadings, _ = simulate_counts(factor_count, **settings)
    result = fit_matrix(counts)
    assert len(result.loadings) == factor_count
    assert compute_composite_score(result.loadings, loadings) > 2.98
    assert result.stability.min() > 0.95
    assert result.loadings.sum(axis=1) == pytest.approx(1)
    assert (np.diff(result.shares) <= 0).all()
    if "dispersion" in settings:
        assert result.dispersion.size == pytest.approx(settings["dispersion"], rel=0.2)
        assert result.dispersion.clustering < 0.3
    else:
        assert result.dispersion is None


@pytest.mark.parametrize(
    ("shape", "settings"),
    [
        ((40, 30), {"mean_total": 300, "dispersion": 0.5}),
        ((60, 40), {"mean_total": 2000, "clustering": 50}),
        pytest.param((700, 60), {"mean_total": 100, "dispersion": 0.2}, marks=pytest.mark.slow),
    ],
)
def test_heavy_overdispersion_alone_gives_one_factor(shape, settings):
    assert len(fit_matrix(simulate_counts(1, shape, **settings).counts).loadings) == 1


def test_heavy_overdispersion_does_not_absorb_the_factors():
    assert len(fit_matrix(simulate_counts(4, (150, 60), dispersion=0.5).counts).loadings) == 4


def test_clustered_counts_give_their_factors_and_their_variance():
    counts, loadings, _ = simulate_counts(5, (100, 150), mean_total=10_000, clustering=100, concentration=0.1)
    result = fit_matrix(counts)
    assert compute_composite_score(result.loadings, loadings) > 2.98
    assert result.dispersion.clustering == pytest.approx(100, rel=0.2)


@pytest.mark.slow
def test_poisson_counts_with_many_more_features_than_observations_have_no_dispersion():
    assert fit_matrix(simulate_counts(3, (30, 600), mean_total=5000).counts).dispersion is None


@pytest.mark.parametrize("total_shape", [0.5, 5])
def test_the_total_of_the_process_is_learned(total_shape):
    result = fit_matrix(simulate_counts(5, total_shape=total_shape).counts)
    assert total_shape / 1.6 < result.mass * result.scale < 1.6 * total_shape


@pytest.mark.slow
def test_sparse_counts_with_many_features():
    counts, loadings, _ = simulate_counts(6, (1500, 600), total_shape=0.6, mean_total=25, concentration=0.05)
    assert compute_composite_score(fit_matrix(csr_array(counts)).loadings, loadings) > 2.95


def test_corrupted_input_leaves_the_factors_unchanged():
    counts, loadings, _ = simulate_counts(4, dispersion=20)
    counts[0] *= 1e6
    counts[1] = 0
    counts[2] = counts[3]
    result = fit_matrix(np.column_stack([counts, np.zeros(len(counts))]))
    assert compute_composite_score(result.loadings[:, :-1], loadings) > 2.98
    assert result.loadings[:, -1].max() < 1e-3
    assert not result.scores[1].any()
    assert result.scores[0].sum() == pytest.approx(counts[0].sum(), rel=0.2)


def test_a_missing_value_code_is_left_out_of_the_fit():
    counts, loadings, scores = simulate_counts(4, dispersion=20)
    counts[0], counts[4, 7] = 0, 9999
    result = fit_matrix(counts)
    assert result.outliers.tolist() == [[4, 7]]
    assert compute_composite_score(result.loadings, loadings) > 2.98
    assert result.scores[4].sum() == pytest.approx(scores[4].sum(), rel=0.25)


def test_a_feature_that_dominates_every_factor_does_not_merge_them():
    counts, loadings, _ = simulate_counts(4, (60, 30), dispersion=20, mean_total=400)
    dominant_counts = np.random.default_rng(1).poisson(8 * counts.sum(axis=1))
    result = fit_matrix(np.column_stack([counts, dominant_counts]))
    assert compute_composite_score(result.loadings[:, :-1], loadings) > 2.98


@pytest.mark.parametrize("values", [[[3]], [[0, 1]], [[1], [5], [0]], [[1e12, 1], [1, 1e12]], [[2, np.nan], [0, 1]]])
def test_tiny_matrices_give_finite_results(values):
    result = fit_matrix(np.array(values, dtype=float))
    assert np.isfinite(result.compute_fitted()).all()
    assert np.isfinite(result.imputation.values).all()
    assert result.shares.sum() == pytest.approx(1)


def test_a_small_matrix_with_two_blocks_gives_two_factors():
    values = np.array([[52, 31, 2, 0], [40, 26, 0, 1], [1, 0, 33, 61], [0, 2, 20, 45], [27, 14, 18, 30]], dtype=float)
    assert compute_composite_score(fit_matrix(values).loadings, [[5, 3, 0, 0], [0, 0, 1, 2]]) > 2.98


def test_max_factors_bounds_the_fit():
    assert len(fit_matrix(simulate_counts(6).counts, max_factors=2).loadings) == 2


def test_the_result_does_not_depend_on_the_order_in_which_restarts_run():
    counts = simulate_counts(3, (40, 20)).counts
    expected = fit_matrix(counts)
    with task_runner.set(lambda tasks: [task() for task in reversed(tasks)][::-1]):
        np.testing.assert_array_equal(fit_matrix(counts).loadings, expected.loadings)


@pytest.mark.parametrize("row_count", [1, 50])
def test_known_loadings_give_sparse_scores(row_count):
    rng = np.random.default_rng(2)
    catalogue = rng.dirichlet(np.full(96, 0.3), 40)
    is_active = rng.random((row_count, 40)).argsort(axis=1) < 3
    scores = is_active * rng.uniform(500, 3000, is_active.shape)
    result = fit_matrix(rng.poisson(scores @ catalogue).astype(float), loadings=catalogue)
    assert (result.scores[is_active] > 0).all()
    assert (result.scores[~is_active] == 0).mean() > 0.97
    assert np.abs(result.scores - scores).sum() < 0.05 * scores.sum()


@pytest.mark.parametrize(
    ("settings", "missing_fraction"),
    [({}, 0.2), ({"dispersion": 5}, 0.2), ({"dispersion": 20}, 0.6), ({"clustering": 50}, 0.2)],
)
def test_intervals_for_missing_entries_have_their_level(settings, missing_fraction):
    counts = simulate_counts(4, mean_total=20_000, concentration=1, **settings).counts
    is_missing = np.random.default_rng(3).random(counts.shape) < missing_fraction
    is_missing[0] = True
    imputation = fit_matrix(np.where(is_missing, np.nan, counts), level=0.9).imputation
    truth, (_, low, high) = counts[imputation.rows, imputation.columns], imputation.values
    assert imputation.means.sum() == pytest.approx(truth.sum(), rel=0.1)
    # Integer bounds bracket the level. The calibration has an error of its own, from about half as many entries.
    min_count, max_count = stats.binom.interval(1 - FALSE_ALARM_RATE, len(truth) // 3, 0.9)
    assert np.mean((low <= truth) & (truth <= high)) > min_count / (len(truth) // 3)
    assert np.mean((low < truth) & (truth < high)) < max_count / (len(truth) // 3)
