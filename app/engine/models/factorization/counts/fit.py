"""The whole fit of a count matrix: restarts, their consensus, and the summaries of the result."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.sparse import csr_array
from scipy.special import digamma

from app.core.arrays import Array, Bools, Floats
from app.core.progress import report_progress
from app.engine.data.matrix import DataMatrix
from app.engine.models.factorization import restarts
from app.engine.models.factorization.counts.dispersion import Dispersion
from app.engine.models.factorization.counts.imputation import predict_counts, predict_from_donors
from app.engine.models.factorization.counts.outliers import remove_outliers
from app.engine.models.factorization.counts.plan import SearchPlan, make_plan
from app.engine.models.factorization.counts.search import INITIAL_DISPERSION, FactorSearch
from app.engine.models.factorization.counts.storage import CountMatrix
from app.engine.models.factorization.counts.variational import VariationalState, make_dispersion_likelihood
from app.engine.models.factorization.options import FactorizationOptions
from app.engine.models.factorization.result import CountFactorization, Imputation
from app.engine.numerics.root_finding import find_monotone_threshold
from app.engine.processes.laws.gamma import GammaLaw
from app.engine.summaries.estimate import Estimate

# An observation uses a factor if more than this weighted count is allocated to it.
_MIN_USED_COUNT = 0.5
_FINAL_DISPERSION_SAMPLE_SIZE = 50_000
# Added to known loadings, relative to a uniform one, so that no count is impossible.
_LOADING_SMOOTHING = 1e-5
# For progress reports: the typical epochs of a restart and of the final fit, and the restarts' share of the time.
_RESTART_EPOCHS, _FINAL_EPOCHS, _RESTARTS_PROGRESS = 200, 80, 0.85


def fit_counts(data: DataMatrix, options: FactorizationOptions) -> CountFactorization:
    """Fit the model of this package. Observations with no positive count take no part, and get scores of 0."""
    has_counts = np.asarray((data.values > 0).sum(axis=1)) > 0
    counts = CountMatrix.from_values(data.values if has_counts.all() else data.values[np.flatnonzero(has_counts)])
    plan = make_plan(data, options)
    rng = restarts.make_generator(options.seed, 0)
    search = FactorSearch(
        counts, rng, plan.effort, plan.consensus_work, partial(_report_final_progress, plan), _FINAL_EPOCHS
    )

    stability, outliers = None, np.zeros((0, 2), np.int64)
    if options.loadings is None:
        results = _run_restarts(counts, plan, options)
        search, state, outliers = remove_outliers(search, _fit_consensus(search, results, options.max_factors))
        outliers[:, 0] = np.flatnonzero(has_counts)[outliers[:, 0]]
        stability = _compute_stability(counts, state.loadings.mean, [result.loadings for result in results])
        loadings = _normalize_rows(state.loadings.mean)
    else:
        loadings = _normalize_rows(options.loadings)
        state = search.fit_scores(loadings + _LOADING_SMOOTHING / data.shape[1], INITIAL_DISPERSION)
    state = search.refine_scores(state)

    scores = np.zeros((data.shape[0], state.factor_count))
    scores[has_counts] = _sparsify_scores(state)
    shares = scores.sum(axis=0) / scores.sum()
    order = np.arange(len(shares)) if stability is None else np.argsort(-shares, kind="stable")
    sample = search.counts.sample_entries(rng, _FINAL_DISPERSION_SAMPLE_SIZE)
    likelihood = make_dispersion_likelihood(search.counts, state, sample)
    mass, scale = _fit_gamma_process(state)
    return CountFactorization(
        loadings=loadings[order],
        scores=scores[:, order],
        shares=shares[order],
        stability=None if stability is None else stability[order],
        imputation=_impute(data, has_counts, search, state, options),
        outliers=outliers,
        dispersion=likelihood.maximize(state.dispersion)[0] if likelihood.is_overdispersed() else None,
        mass=mass,
        scale=scale,
    )


def _report_final_progress(plan: SearchPlan, fraction: float) -> None:
    start = _RESTARTS_PROGRESS if plan.restart_count else 0
    report_progress("final fit", start + (1 - start) * min(fraction, 1))


class _Restart(NamedTuple):
    loadings: Array
    dispersion: Dispersion
    total_shape: float


def _run_restarts(counts: CountMatrix, plan: SearchPlan, options: FactorizationOptions) -> list[_Restart]:
    """Run two restarts, and the rest of the plan's unless those two find the same factors."""

    def run_restart(rng: Generator, report: restarts.ProgressReporter) -> _Restart:
        subsample = counts
        if plan.search_row_count < counts.shape[0]:
            subsample = counts.select_rows(np.sort(rng.choice(counts.shape[0], plan.search_row_count, replace=False)))
        search = FactorSearch(subsample, rng, plan.effort, plan.restart_work, report, _RESTART_EPOCHS)
        state = search.find_factors(options.max_factors)
        return _Restart(state.loadings.mean, state.dispersion, search.total_shape)

    progress = _RESTARTS_PROGRESS * 2 / plan.restart_count
    results = restarts.run_restarts(run_restart, options.seed, range(2), (0.0, progress))
    if restarts.have_same_factors(*(counts.scale_loadings(result.loadings) for result in results)):
        return results
    indices = range(2, plan.restart_count)
    return results + restarts.run_restarts(run_restart, options.seed, indices, (progress, _RESTARTS_PROGRESS))


def _fit_consensus(search: FactorSearch, results: list[_Restart], max_factors: int) -> VariationalState:
    """Refit the union of the restarts' factors, and prune those that only one restart found."""
    search.total_shape = float(np.median([result.total_shape for result in results]))
    dispersion = Dispersion(*np.median([result.dispersion for result in results], axis=0).tolist())
    loadings, reproduced_count = restarts.merge_restarts([result.loadings for result in results])
    state = search.fit_scores(loadings, dispersion)
    batch_size = (state.factor_count - max(len(result.loadings) for result in results)) // 3
    state = search.prune_factors(state, max_factors, batch_size, protected_count=reproduced_count)
    return search.refine_loadings(state)


def _compute_stability(counts: CountMatrix, loadings: Array, restart_loadings: list[Array]) -> Floats:
    """Return the lower of the stabilities of the loadings as they are, and with dominant features scaled down."""
    scaled_restarts = [counts.scale_loadings(other) for other in restart_loadings]
    scaled_stability = restarts.compute_stability(counts.scale_loadings(loadings), scaled_restarts)
    return np.asarray(np.minimum(restarts.compute_stability(loadings, restart_loadings), scaled_stability))


def _normalize_rows(loadings: Array) -> Floats:
    return np.asarray(loadings / loadings.sum(axis=1, keepdims=True, dtype=float))


def _sparsify_scores(state: VariationalState) -> Floats:
    """Return the posterior means, with those of unused factors set to 0 and each observation's sum unchanged."""
    factor_counts, means = state.scores.counts, state.scores.mean.astype(float)
    is_used = (factor_counts > _MIN_USED_COUNT) | (factor_counts == factor_counts.max(axis=1, keepdims=True))
    return np.asarray(_normalize_rows(means * is_used) * means.sum(axis=1, keepdims=True))


def _fit_gamma_process(state: VariationalState) -> tuple[float, float]:
    """Return the maximum likelihood mass and scale of the gamma process whose atoms are the shapes aₖ.

    The table counts of the scores are Poisson with mean aₖ q, where q = Σᵢ [ψ(A + nᵢ) − ψ(A)]. The estimates
    make the mean total, mass × scale, equal to A, and the expected number of atoms with a table equal to the
    number of factors in use.
    """
    total = float(state.shapes.sum())
    row_counts = state.scores.counts.sum(axis=1, dtype=float)
    exposure = float(np.sum(digamma(total + row_counts) - digamma(total)))
    used_count = max(1, int(np.count_nonzero(state.scores.counts.sum(axis=0) > _MIN_USED_COUNT)))

    def compute_expected_factor_count(mass: float) -> float:
        return float(mass * GammaLaw(0).compute_feature_count(exposure, total / mass))

    mass = find_monotone_threshold(compute_expected_factor_count, used_count, 1e-3, 1e4, is_integer=False) or 1e-3
    return mass, total / mass


def _impute(
    data: DataMatrix, has_counts: Bools, search: FactorSearch, state: VariationalState, options: FactorizationOptions
) -> Imputation:
    is_missing = np.zeros((0, 0), dtype=bool) if isinstance(data.values, csr_array) else np.isnan(data.values)
    rows, columns = is_missing.nonzero()
    predictions = np.zeros((4, len(rows)))
    is_fitted = has_counts[rows]
    if is_fitted.any():
        fitted_rows = (has_counts.cumsum() - 1)[rows[is_fitted]]
        predictions[:, is_fitted] = predict_counts(
            search, state, fitted_rows, columns[is_fitted], options.level, fixed_loadings=options.loadings is not None
        )
    if not is_fitted.all():
        completed = data.to_dense().copy()
        completed[rows, columns] = predictions[0]
        is_target = ~has_counts & is_missing.any(axis=1)
        predictions[:, ~is_fitted] = predict_from_donors(completed[~is_target], is_missing[is_target], options.level)
    return Imputation(rows, columns, Estimate(*predictions[:3]), means=predictions[3])
