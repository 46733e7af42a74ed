"""The sampling errors of sums over features, Σ f_r g(r), that are due to features occurring together.

Features that depend on the same habitat co-occur, and observations differ in richness. Deleting an observation lowers
the sum by Δg(r) = g(r) − g(r − 1) for each of its features. So the jackknife variance is M Δgᵀ C Δg, where C is the
covariance between observations of their numbers of features in each frequency class. Independent features would give a
diagonal C₀. The eigenvalues of C relative to C₀ are the generalized design effects of Rao and Scott (1981), and each
one's excess over 1 is a component of error.
"""

from collections.abc import Callable

import numpy as np

from app.core.arrays import Floats
from app.engine.data.observation_counts import make_class_indicators
from app.engine.data.species_sample import SpeciesSample

# If C is unknown, it is this multiple of C₀, plus the effect of a random factor on the odds of all features in an
# observation, with this squared coefficient of variation. Both were chosen on real surveys.
_DEFAULT_DESIGN_EFFECT, _DEFAULT_SQUARED_CV = 2.0, 0.25


def sample_dependence_errors(
    rng: np.random.Generator, sample: SpeciesSample, compute_terms: Callable[[Floats], Floats], draw_count: int
) -> Floats:
    """Draw the errors that add to those of independent features; shape (draws, sums).

    They have Student's distribution, because C is estimated from the M observations.

    Args:
        compute_terms: Maps frequencies r ≥ 1 to g(r); shape (frequencies, sums).
    """
    counts, size = sample.counts, sample.counts.sample_size
    frequencies = counts.frequencies.astype(float)
    indicators = make_class_indicators(frequencies, size)
    variances = counts.feature_counts * frequencies / size * (size - frequencies) / (size - 1)
    class_variances = variances @ indicators
    varies = class_variances > 0
    stds = np.sqrt(class_variances[varies])
    covariance = _get_class_covariance(sample, class_variances)[np.ix_(varies, varies)]
    design_effects, directions = np.linalg.eigh(covariance / np.outer(stds, stds))

    class_frequencies = np.maximum((variances * frequencies @ indicators)[varies] / class_variances[varies], 1)
    previous_terms = compute_terms(np.maximum(class_frequencies - 1, 1)) * (class_frequencies > 1.5)[:, None]
    increments = compute_terms(class_frequencies) - previous_terms
    loadings = (directions * np.sqrt(size * np.maximum(design_effects - 1, 0))).T @ (stds[:, None] * increments)
    scales = np.sqrt((size - 1) / rng.chisquare(size - 1, (draw_count, 1)))
    return np.asarray(scales * rng.standard_normal((draw_count, len(loadings))) @ loadings)


def _get_class_covariance(sample: SpeciesSample, class_variances: Floats) -> Floats:
    """Return C from the data, or else from the default model. `class_variances` is the diagonal of C₀."""
    if sample.class_covariance is not None:
        return sample.class_covariance
    groups = sample.by_observation
    squared_cv = _DEFAULT_SQUARED_CV if groups is None else max(groups.features_squared_cv, _DEFAULT_SQUARED_CV)
    # The derivative of a class's expected count in the log odds is its variance.
    return _DEFAULT_DESIGN_EFFECT * np.diag(class_variances) + squared_cv * np.outer(class_variances, class_variances)
