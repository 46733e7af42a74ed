"""Simulated count matrices with known factors, and the score of their recovery."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist


class SimulatedCounts(NamedTuple):
    counts: np.ndarray
    loadings: np.ndarray
    scores: np.ndarray


def simulate_counts(
    factor_count,
    shape=(200, 40),
    *,
    total_shape=2.0,
    mean_total=1000,
    dispersion=None,
    clustering=None,
    concentration=0.3,
    seed=0,
):
    """Draw from the model, with equal score shapes that sum to `total_shape` and log-normal row totals."""
    rng = np.random.default_rng(seed)
    loadings = rng.dirichlet(np.full(shape[1], concentration), factor_count)
    proportions = rng.dirichlet(np.full(factor_count, total_shape / factor_count), shape[0])
    scores = proportions * mean_total * rng.lognormal(-0.125, 0.5, (shape[0], 1))
    means = scores @ loadings
    if dispersion:
        means = rng.gamma(dispersion, means / dispersion)
    if clustering:
        means = rng.gamma(means / clustering, clustering)
    return SimulatedCounts(rng.poisson(means).astype(float), loadings, scores)


def compute_composite_score(loadings, true_loadings):
    """Return precision + recall + mean cosine of one-to-one matches with cosine ≥ 0.9 (Liu et al. 2023)."""
    cosines = 1 - cdist(loadings, true_loadings, "cosine")
    cosines[cosines < 0.9] = 0
    matched = cosines[linear_sum_assignment(cosines, maximize=True)]
    matched = matched[matched > 0]
    return len(matched) / len(loadings) + len(matched) / len(true_loadings) + matched.sum() / max(len(matched), 1)
