"""Joint sampling errors of sums over features, Σ f_r g(r), in the normal limit of a parametric bootstrap.

A bootstrap would resample every feature's frequency from the estimated community. The covariance of such sums is known
in closed form, so the cost here does not depend on the number of features.
"""

from collections.abc import Callable

import numpy as np

from app.core.arrays import Floats
from app.engine.data.species_sample import SpeciesSample
from app.engine.models.species.diversity.co_occurrence import sample_dependence_errors
from app.engine.models.species.diversity.community import Community
from app.engine.models.species.diversity.hill_numbers import compute_log_binomial_pmf
from app.engine.models.species.diversity.interpolation import MAX_EXACT_FREQUENCY
from app.engine.numerics.special import TINY


def sample_errors(
    rng: np.random.Generator,
    sample: SpeciesSample,
    community: Community,
    compute_terms: Callable[[Floats], Floats],
    draw_count: int,
) -> tuple[Floats, Floats]:
    """Draw the errors of several sums, and of the total number of occurrences.

    Args:
        compute_terms: Maps frequencies r to g(r); shape (frequencies, sums).

    Returns:
        Arrays of shape (draws, sums) and (draws,).
    """

    def compute_all_terms(frequencies: Floats) -> Floats:
        return np.c_[compute_terms(frequencies), frequencies]

    loadings = np.vstack(
        [_compute_rare_loadings(community, compute_all_terms), _compute_common_loadings(community, compute_all_terms)]
    )
    if sample.unit == "individuals":
        loadings = _condition_on_total(loadings)
    errors = rng.standard_normal((draw_count, len(loadings))) @ loadings
    if sample.unit == "observations":
        errors += sample_dependence_errors(rng, sample, compute_all_terms, draw_count)
    return errors[:, :-1], errors[:, -1]


def _compute_rare_loadings(community: Community, compute_terms: Callable[[Floats], Floats]) -> Floats:
    """Return L with LᵀL the covariance from rare features. Each adds diag(P) − PPᵀ to that of the frequency counts."""
    size = community.common.sample_size
    frequencies = np.arange(1.0, min(size, MAX_EXACT_FREQUENCY) + 1)
    probabilities = np.exp(compute_log_binomial_pmf(frequencies, size, community.rare_weights[:, None]))
    if size > MAX_EXACT_FREQUENCY:
        # A larger frequency counts as the largest one here, not as an absence.
        absence = np.exp(compute_log_binomial_pmf(0, size, community.rare_weights))
        probabilities[:, -1] += np.where(absence < 0.5, np.maximum(1 - absence - probabilities.sum(axis=1), 0), 0)
    expected_counts = community.rare_counts[:, None] * probabilities
    eigenvalues, eigenvectors = np.linalg.eigh(np.diag(expected_counts.sum(axis=0)) - expected_counts.T @ probabilities)
    return np.asarray((eigenvectors * np.sqrt(np.maximum(eigenvalues, 0))).T @ compute_terms(frequencies))


def _compute_common_loadings(community: Community, compute_terms: Callable[[Floats], Floats]) -> Floats:
    """Return the loadings of common features by the delta method: g′(r) √(f_r r (1 − r/M))."""
    common = community.common
    frequencies = common.frequencies.astype(float)
    variances = common.feature_counts * frequencies * (1 - frequencies / common.sample_size)
    upper = np.minimum(frequencies + 0.5, common.sample_size)
    return np.asarray(np.sqrt(variances)[:, None] * (compute_terms(upper) - compute_terms(upper - 1)))


def _condition_on_total(loadings: Floats) -> Floats:
    """Remove the component that follows the number of occurrences (the last column), which is fixed for individuals."""
    direction = loadings[:, -1] / np.sqrt(max(float(loadings[:, -1] @ loadings[:, -1]), TINY))
    return np.asarray(loadings - np.outer(direction, direction @ loadings))
