import numpy as np
import pytest
from scipy import optimize, stats
from scipy.sparse import csr_array
from scipy.special import digamma

from app.engine.models.factorization.counts.dispersion import (
    POISSON,
    Dispersion,
    DispersionLikelihood,
    compute_log_likelihood,
)
from app.engine.models.factorization.counts.imputation import predict_from_donors
from app.engine.models.factorization.counts.outliers import remove_outliers
from app.engine.models.factorization.counts.search import FactorSearch
from app.engine.models.factorization.counts.storage import DenseCounts, SparseCounts
from app.engine.models.factorization.counts.variational import GammaFactor, VariationalState, compute_elbo, run_epoch
from app.engine.models.factorization.restarts import compute_stability, merge_restarts
from tests.support.count_matrices import simulate_counts


def test_the_geometric_mean_of_a_gamma_factor_matches_scipy():
    shapes = np.geomspace(0.05, 1e6, 200, dtype=np.float32)
    factor = GammaFactor.from_counts(shapes, 0, np.float32(3))
    assert factor.geometric_mean == pytest.approx(np.exp(digamma(shapes.astype(float))) / 3, rel=2e-3)


def test_the_gamma_divergence_matches_quadrature():
    posterior, prior = stats.gamma(7.5, scale=1 / 3), stats.gamma(0.5, scale=1 / 0.2)
    expected = posterior.expect(lambda x: posterior.logpdf(x) - prior.logpdf(x))
    factor = GammaFactor.from_counts(np.array([7.0]), 0.5, np.array([3.0]))
    assert factor.compute_divergence(0.5, 0.2) == pytest.approx(expected)


def test_the_log_likelihood_matches_scipy():
    counts, means = np.array([0.0, 3, 400]), np.array([0.2, 5, 350])
    expected = stats.nbinom.logpmf(counts, 7, 7 / (7 + means)) - stats.poisson.logpmf(counts, 1) - 1
    assert compute_log_likelihood(counts, means, 7) == pytest.approx(expected)


def test_the_dispersion_estimate_maximizes_the_posterior_that_scipy_computes():
    rng = np.random.default_rng(1)
    means = rng.lognormal(1, 2, 500)
    counts = rng.negative_binomial(means / (3 + means / 2), 1 / (4 + means / 2)).astype(float)
    losses, weights = rng.uniform(0, 0.3, 500) * (counts > 0), rng.uniform(0.5, 1, 500)

    def compute_loss(log_parameters):
        size, clustering = np.exp(log_parameters)
        ratios = 1 + clustering + means / size
        log_likelihoods = stats.nbinom.logpmf(counts, means / (ratios - 1), 1 / ratios) - losses / ratios
        return 4 * np.log(1 + clustering + 20 / size) - weights @ log_likelihoods

    expected = optimize.minimize(compute_loss, [0, 0], method="Nelder-Mead")
    estimate, gain = DispersionLikelihood(counts, means, losses, weights, mean_count=20).maximize(POISSON)
    assert estimate == pytest.approx(np.exp(expected.x), rel=0.02)
    assert gain == pytest.approx(compute_loss([np.log(POISSON.size), -50]) - expected.fun, abs=0.01)


def test_sparse_and_dense_storage_converge_to_the_same_fit():
    values, loadings, _ = simulate_counts(3, (80, 50), mean_total=60, dispersion=2)
    fits = []
    for counts in DenseCounts(values.astype(np.float32), None), SparseCounts(csr_array(values, dtype=np.float32)):
        state = VariationalState.from_loadings(counts, loadings + 1e-3, Dispersion(size=2, clustering=0.5))
        for _ in range(30):
            state = run_epoch(counts, state, momentum=0)
        fits.append((state.loadings.mean, compute_elbo(counts, state)))
    assert fits[1][0] == pytest.approx(fits[0][0], abs=1e-4)
    assert fits[1][1] == pytest.approx(fits[0][1], rel=1e-5)


def test_an_outlier_is_removed_from_sparse_storage_too():
    values, loadings, _ = simulate_counts(2, (40, 20))
    values[3, 5] = 1e5
    counts, rng = SparseCounts(csr_array(values, dtype=np.float32)), np.random.default_rng(1)
    search = FactorSearch(counts, rng, effort=1, work_limit=1e9, report=lambda _: None, typical_epochs=1)
    state = search.fit_scores(np.vstack([loadings, np.eye(20)[5]]) + 1e-6, POISSON)
    search, state, outliers = remove_outliers(search, state)
    assert (outliers.tolist(), state.factor_count) == ([[3, 5]], 2)
    assert search.counts.values[3, 5] < 1000


def test_restarts_merge_whatever_their_order_and_an_unreproduced_factor_is_unstable():
    loadings = np.eye(4)
    restarts = [loadings[[0, 1]], loadings[[1, 0]], loadings[[2, 0, 1]]]
    merged, reproduced_count = merge_restarts(restarts)
    assert reproduced_count == 2
    assert merged == pytest.approx(loadings[:3])
    assert compute_stability(merged, restarts) == pytest.approx([1, 1, 1 / 3])


def test_a_poor_version_of_a_reproduced_factor_is_not_merged():
    loadings = np.array([[0.5, 0.5, 0, 0], [0.2, 0.2, 0.2, 0.4], [0.3, 0.4, 0, 0.3]])
    merged, _ = merge_restarts([loadings[[0, 1]], loadings[[0, 1]], loadings[[2, 1]]])
    assert merged == pytest.approx(loadings[:2])


def test_a_row_without_counts_is_predicted_from_similar_rows():
    donors = np.array([[0.0, 2], [0, 2], [50, 90], [60, 90], [70, 90]])
    medians = predict_from_donors(donors, np.array([[False, True], [True, True]]), level=0.9)[0]
    assert medians.tolist() == [2, 50, 90]
