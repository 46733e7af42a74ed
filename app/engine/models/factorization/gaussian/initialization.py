"""Starting states: a compact set of factors from tests of the residuals, and an overcomplete one around it."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from app.core.arrays import Bools, Floats
from app.core.cancellation import checkpoint
from app.engine.models.factorization.gaussian.factor_analysis import find_larger_fit
from app.engine.models.factorization.gaussian.sampler import GibbsChain
from app.engine.models.factorization.gaussian.usage import UsagePrior

# The noise edge is this many standard deviations above the mean of so many sign-flipped singular values.
_EDGE_DEVIATIONS, _SIGN_FLIP_COUNT = 4, 24
_MAX_GROWTH_ROUNDS, _MAX_SWEEPS_PER_ROUND = 6, 16
# A round ends when the mean log noise precision has grown by less than this over two sweeps.
_NOISE_TOLERANCE = 0.02
_VARIMAX_ITERATIONS = 40
# The fraction of observations that an added sparse factor starts with.
_SPARSE_USAGE = 0.08


def make_empty_chain(values: Floats, is_observed: Bools, covariates: Floats | None, rng: Generator) -> GibbsChain:
    """Return a chain with no factor, in which everything is noise."""
    row_count, column_count = values.shape
    is_used = np.zeros((row_count, 0), dtype=bool)
    return GibbsChain(
        values=values * is_observed,
        is_observed=is_observed,
        rng=rng,
        scores=np.zeros(is_used.shape),
        is_used=is_used,
        loadings=np.zeros((0, column_count)),
        offsets=np.zeros(column_count),
        noise_precisions=np.ones(column_count),
        score_means=np.zeros(0),
        score_variances=np.zeros(0),
        usage=UsagePrior.from_indicators(is_used, covariates),
    )


def set_factors(chain: GibbsChain, scores: Floats, loadings: Floats) -> None:
    """Replace the factors, rescaling the loadings to unit length, which is the scale of their prior."""
    norms = np.maximum(np.linalg.norm(loadings, axis=1), 1e-12)
    chain.scores, chain.loadings, chain.is_used = scores * norms, loadings / norms[:, None], scores != 0
    chain.sample_score_prior()
    chain.usage = UsagePrior.from_indicators(chain.is_used, chain.usage.covariates)


def set_known_factors(chain: GibbsChain, loadings: Floats) -> None:
    """Fix the loadings, and start with every observation using every factor."""
    chain.has_fixed_loadings = True
    set_factors(chain, chain.rng.standard_normal((len(chain.values), len(loadings))), loadings)
    chain.score_variances = np.full(len(loadings), loadings.shape[1] / len(loadings))
    chain.score_means = np.zeros(len(loadings))
    for _ in range(_MAX_SWEEPS_PER_ROUND // 2):
        chain.sweep(samples_indicators=False)
    _set_sparse_factors(chain, chain.scores, chain.loadings)


def _compute_noise_edge(residuals: Floats, rng: Generator) -> float:
    """Return a singular value that `residuals` rarely exceed if their entries are independent.

    Random signs destroy the correlations, and keep each entry's variance and the missing entries as they are.
    """
    tall = (residuals if len(residuals) >= residuals.shape[1] else residuals.T).astype(np.float32)
    singular_values = np.empty(_SIGN_FLIP_COUNT)
    for index in range(_SIGN_FLIP_COUNT):
        checkpoint()
        flipped = tall * (2 * rng.integers(2, size=tall.shape, dtype=np.int8) - 1)
        singular_values[index] = np.sqrt(np.linalg.eigvalsh(flipped.T @ flipped)[-1])
    return float(singular_values.mean() + _EDGE_DEVIATIONS * singular_values.std(ddof=1)) * (1 + 1e-5)


def grow_factors(chain: GibbsChain, max_factors: int, take_sweep: Callable[[], bool]) -> None:
    """Add dense factors while the residuals have principal components above the noise, then rotate them to sparsity.

    Residuals at a posterior draw are independent noise if no factor is missing. A small table is then checked for
    further factors by the BIC.

    Args:
        take_sweep: Updates the chain with every factor in use, and returns whether there is time for more.
    """
    can_continue = True
    for _ in range(_MAX_GROWTH_ROUNDS):
        residuals = chain.compute_residuals()
        column_scales = np.maximum(np.sqrt(np.mean(residuals**2, axis=0)), 1e-12)
        residuals /= column_scales
        left, singular_values, right = np.linalg.svd(residuals, full_matrices=False)
        edge = _compute_noise_edge(residuals, chain.rng)
        count = min(np.count_nonzero(singular_values > edge), max_factors - len(chain.loadings))
        if not count:
            break
        scores = np.hstack([chain.scores, left[:, :count] * singular_values[:count] + 1e-12])
        set_factors(chain, scores, np.vstack([chain.loadings, right[:count] * column_scales]))
        for _ in range(_MAX_SWEEPS_PER_ROUND // 2):
            previous_precisions = chain.noise_precisions
            take_sweep()
            can_continue = take_sweep()
            if not can_continue or np.log(chain.noise_precisions / previous_precisions).mean() < _NOISE_TOLERANCE:
                break
        if not can_continue:
            break
    if fit := find_larger_fit(chain.values, chain.is_observed, len(chain.loadings), max_factors):
        chain.offsets, chain.noise_precisions = np.zeros(len(chain.offsets)), 1 / fit.noise_variances
        set_factors(chain, fit.scores + 1e-12, fit.loadings)
    if len(chain.loadings):
        _rotate_to_sparse_scores(chain)


def _rotate_to_sparse_scores(chain: GibbsChain) -> None:
    """Drop directions that are weaker than the noise, and apply the varimax rotation (Kaiser 1958) to the scores."""
    chain.sample_scores(adds_noise=False)
    means = chain.scores.mean(axis=0)
    chain.offsets = chain.offsets + means @ chain.loadings
    basis, triangle = np.linalg.qr(chain.scores - means)
    directions, singular_values, _ = np.linalg.svd(
        triangle @ chain.loadings * np.sqrt(chain.noise_precisions), full_matrices=False
    )
    # A signal is detectable if its singular value exceeds (rows × columns)^¼ (Baik, Ben Arous and Péché 2005).
    is_signal = singular_values > chain.values.size**0.25
    scores = basis @ directions[:, : max(1, np.count_nonzero(is_signal))]
    for _ in range(_VARIMAX_ITERATIONS):
        left, _, right = np.linalg.svd(scores.T @ (scores**3 - scores * np.mean(scores**2, axis=0)))
        scores = scores @ (left @ right)
    loadings = scores.T @ (chain.scores - means) @ chain.loadings
    _set_sparse_factors(chain, scores, loadings)


def _set_sparse_factors(chain: GibbsChain, scores: Floats, loadings: Floats) -> None:
    """Take each factor's median score as that of the observations that do not use it, and set those near it to 0."""
    medians = np.median(scores, axis=0)
    chain.offsets = chain.offsets + medians @ loadings
    scores = scores - medians
    set_factors(chain, scores * (np.abs(scores) > 0.2 * scores.std(axis=0)), loadings)


def add_sparse_factors(chain: GibbsChain, factor_count: int) -> None:
    """Add factors toward random observations until there are `factor_count`.

    Each is first used by the observations most similar to that one.
    """
    row_count = len(chain.values)
    anchors = chain.rng.choice(row_count, factor_count - len(chain.loadings), replace=False)
    signal = chain.scores @ chain.loadings
    centered = signal + chain.compute_residuals() - signal.mean(axis=0) + 1e-6
    directions = centered[anchors] / np.linalg.norm(centered[anchors], axis=1, keepdims=True)
    projections = centered @ directions.T
    cosines = projections / np.linalg.norm(centered, axis=1, keepdims=True)
    is_used = cosines >= np.quantile(cosines, 1 - _SPARSE_USAGE, axis=0)
    new_scores = projections * is_used / np.maximum(is_used.sum(axis=1, keepdims=True), 1)
    set_factors(chain, np.hstack([chain.scores, new_scores]), np.vstack([chain.loadings, directions]))
    # With inflated noise, the first sweeps can move observations from the dense factors to the new ones.
    chain.noise_precisions = np.minimum(chain.noise_precisions, 4.0)
