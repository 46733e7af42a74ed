"""Changes to the set of factors: initialization, births, and deletions."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator
from scipy.optimize import nnls

from app.core.arrays import Array, Floats, Ints
from app.core.cancellation import checkpoint
from app.engine.models.factorization.counts.storage import CountMatrix
from app.engine.models.factorization.counts.variational import GammaFactor, VariationalState
from app.engine.models.factorization.restarts import compute_similarities

# A factor must have more than this weighted count in all, beyond its largest score.
_MIN_SHARED_COUNT = 3
_MERGE_SIMILARITY = 0.98
_MAX_LOSS_GROWTH = 1.5
# At a birth this fraction of each observation is spread over all factors, because a zero score cannot grow.
_RESET_FRACTION = 0.2


def sample_initial_loadings(counts: CountMatrix, rng: Generator, factor_count: int) -> Floats:
    """Return the perturbed profiles of random observations, (factors, features)."""
    rows = rng.choice(counts.shape[0], factor_count, replace=False)
    profiles = _compute_smoothed_profiles(counts, counts.get_dense_rows(rows))
    return profiles * rng.gamma(5, 1 / 5, profiles.shape)


def _compute_smoothed_profiles(counts: CountMatrix, values: Array) -> Floats:
    """Add a multiple of the mean profile to each row, with more weight where the row has few counts."""
    totals = values.sum(axis=1, keepdims=True)
    smoothed = values + (0.03 * totals + 10) * counts.mean_profile
    return np.asarray(smoothed / smoothed.sum(axis=1, keepdims=True), dtype=float)


def add_factors(counts: CountMatrix, state: VariationalState, rng: Generator, birth_count: int) -> VariationalState:
    """Add factors from poorly fitted observations: half from their positive residuals, and half from their profiles."""
    chi_squares = np.empty(counts.shape[0])
    for chunk in counts.iterate_row_chunks():
        means = state.scores.mean[chunk].astype(float) @ state.loadings.mean
        residuals = np.maximum(counts.get_dense_rows(chunk) - means, 0)
        chi_squares[chunk] = (residuals**2 / (1 + means * (1 + state.dispersion.compute_excess(means)))).sum(axis=1)
    # The cap keeps one outlier from taking all the probability.
    excess = np.clip(chi_squares - np.median(chi_squares), 1e-3, 1e4) ** 2
    rows = rng.choice(len(excess), birth_count, replace=False, p=excess / excess.sum())

    values = counts.get_dense_rows(rows).astype(float)
    fitted = state.scores.mean[rows[::2]] @ state.loadings.mean
    values[::2] = np.maximum(values[::2] - fitted, 0)
    new_loadings = _compute_smoothed_profiles(counts, values)

    scores = np.pad(state.scores.mean * (1 - _RESET_FRACTION), ((0, 0), (0, len(rows))))
    scores += _RESET_FRACTION * counts.totals / scores.shape[1]
    shapes = np.pad(state.shapes, (0, len(rows)), constant_values=state.shapes.mean() / 3)
    loadings = GammaFactor.from_point(np.vstack([state.loadings.mean, new_loadings]))
    return replace(state, scores=GammaFactor.from_point(scores), loadings=loadings, shapes=shapes, previous=None)


def remove_degenerate_factors(counts: CountMatrix, state: VariationalState) -> VariationalState:
    """Drop factors that fewer than two observations use, and merge the most similar pair if it is a duplicate."""
    factor_counts = state.scores.counts
    shared_counts = factor_counts.sum(axis=0) - factor_counts.max(axis=0)
    is_used = shared_counts > _MIN_SHARED_COUNT
    # Two observations with a factor each may share one once the other is gone, so drop at most a third at a time.
    is_used[np.argsort(-shared_counts)[: max(1, state.factor_count * 2 // 3)]] = True
    if not is_used.all():
        return state.select_factors(np.flatnonzero(is_used))
    scaled = counts.scale_loadings(state.loadings.mean)
    similarities = np.triu(compute_similarities(scaled, scaled), 1)
    if similarities.max() < _MERGE_SIMILARITY:
        return state
    kept, removed = divmod(int(similarities.argmax()), state.factor_count)
    return delete_factor(state, removed, np.eye(state.factor_count)[kept])


def approximate_by_other_factors(state: VariationalState, factor: int) -> tuple[Floats, float]:
    """Express `factor` as a mixture of the others, by non-negative least squares on the χ² distance.

    Returns:
        The mixture weights, (factors,), and the approximate loss of log likelihood from that replacement.
    """
    checkpoint()
    loadings = state.loadings.mean.astype(float)
    scaled = loadings / np.sqrt(loadings[factor] + 0.2 / loadings.shape[1])
    gram = scaled @ scaled.T
    # The Cholesky factor poses the same problem with one row for each factor, however many features there are.
    design = np.linalg.cholesky(gram + 1e-9 * np.diag(gram.diagonal())).T
    others = np.arange(state.factor_count) != factor
    weights = np.zeros(state.factor_count)
    weights[others], distance = nnls(design[:, others], design[:, factor])
    weights[others] += 1e-3
    return weights / weights.sum(), float(distance**2 / 2 * state.scores.counts[:, factor].sum())


def compute_deletion_losses(state: VariationalState) -> Floats:
    """Return the loss of `approximate_by_other_factors` for every factor."""
    return np.array([approximate_by_other_factors(state, factor)[1] for factor in range(state.factor_count)])


def delete_redundant_factors(state: VariationalState, candidates: Ints, losses: Floats, count: int) -> VariationalState:
    """Delete up to `count` of the `candidates`, in order. Skip one that an earlier deletion has made less redundant."""
    remaining = list(range(state.factor_count))
    target_count = max(1, state.factor_count - count)
    for candidate in candidates:
        if state.factor_count == target_count:
            break
        factor = remaining.index(candidate)
        weights, loss = approximate_by_other_factors(state, factor)
        if loss <= _MAX_LOSS_GROWTH * losses[candidate]:
            state = delete_factor(state, factor, weights)
            del remaining[factor]
    return state


def delete_factor(state: VariationalState, factor: int, weights: Floats) -> VariationalState:
    """Remove `factor`, and transfer its scores and its shape to the others in proportion to `weights`, (factors,)."""
    transfer = weights.astype(np.float32)
    scores = GammaFactor(*(array + array[:, factor, None] * transfer for array in state.scores))
    shapes = state.shapes + state.shapes[factor] * transfer
    transferred = replace(state, scores=scores, shapes=shapes)
    return transferred.select_factors(np.delete(np.arange(state.factor_count), factor))
