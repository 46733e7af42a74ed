"""The expected number of unseen features, from the features that are unique to one site (Good 1953)."""

import numpy as np

from app.core.arrays import Floats, Ints
from app.engine.models.occurrence.ensemble.base_learners import LocalRichness
from app.engine.models.occurrence.ensemble.frequency import estimate_frequencies
from app.engine.models.occurrence.ensemble.stacking import POISSON, fit_stacking_glm
from app.engine.models.occurrence.ensemble.training_set import TrainingSet

# The prior of the coefficients of the log prediction of the process, and of the fields of `LocalRichness`.
_PRIOR_SLOPES = np.array([0.5, 0.2, 0.2, 0.0, 0.2])
_PRIOR_COVARIANCE = np.diag([1.0, *[0.1] * len(_PRIOR_SLOPES)])


def predict_new_feature_count(
    training: TrainingSet, loo_indices: Ints, process_counts: Floats, richness: LocalRichness
) -> Floats:
    """Predict the count at new points, by quasi-Poisson stacking of the unique counts at `loo_indices`.

    Args:
        process_counts: The prediction of the kernel beta process at the left-out observations, then at the new points.
        richness: Local means at the same targets.
    """
    loo_count, counts = len(loo_indices), training.unique_counts[loo_indices]
    mean_count = estimate_frequencies(training.weights @ training.unique_counts, training.weights.sum())
    terms = np.vstack([np.log(process_counts / max(process_counts[:loo_count].mean(), 1e-100) + 0.1), *richness])
    # Clipping to the validated range of each term prevents extrapolation.
    loo_terms = terms[:, :loo_count]
    terms = terms.clip(loo_terms.min(axis=1, keepdims=True), loo_terms.max(axis=1, keepdims=True))
    terms = np.vstack([np.ones(len(process_counts)), terms - loo_terms.mean(axis=1, keepdims=True)])

    dispersion = max(counts.var() / mean_count, 1)
    weights = training.weights[loo_indices, None] / dispersion
    prior_mean = np.append(np.log(mean_count), _PRIOR_SLOPES)
    fit = fit_stacking_glm(
        POISSON,
        terms[:, :loo_count, None],
        counts[:, None],
        weights,
        training.site_indices[loo_indices],
        prior_mean,
        _PRIOR_COVARIANCE,
    )
    rates = POISSON.mean(fit.coefficients @ terms)
    return np.asarray(rates[loo_count:] * mean_count / np.average(rates[:loo_count], weights=weights[:, 0]))
