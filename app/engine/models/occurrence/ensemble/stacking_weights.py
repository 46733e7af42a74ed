"""The stacking weights, shrunk towards the model without covariates."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.special import ndtr

from app.core.arrays import Array, Floats, Ints
from app.engine.models.occurrence.ensemble.base_learners import BASELINE_PRIOR_MEANS, COVARIATE_PRIOR_MEANS
from app.engine.models.occurrence.ensemble.stacking import BERNOULLI, StackingFit, fit_stacking_glm
from app.engine.models.occurrence.scoring import sum_by_site

_BASELINE_MEAN = np.array(list(BASELINE_PRIOR_MEANS.values()))
_COVARIATE_MEAN = np.array(list(COVARIATE_PRIOR_MEANS.values()))
_BASELINE_COVARIANCE = np.eye(len(_BASELINE_MEAN)) / 20
_COVARIATE_COVARIANCE = np.eye(len(_COVARIATE_MEAN)) / 30 + np.outer(_COVARIATE_MEAN, _COVARIATE_MEAN) / 10
# The prior variance of a common multiplier of the covariate terms.
_MULTIPLIER_VARIANCE = 0.5
# Two sites each predict the other, so a coincidental agreement enters the cross-validated loss twice.
_PAIR_FACTOR = 2
# The weight of the covariate model is Φ(slope · (z − midpoint)), where z is its loss reduction in standard errors.
_WEIGHT_MIDPOINT = 0.5
_WEIGHT_SLOPE = 1.5


class StackingWeights(NamedTuple):
    """The result of `fit_stacking_weights`.

    Attributes:
        coefficients: The coefficient of each term.
        baseline_coefficients: The coefficients of the stack that has only the baseline terms.
        covariate_model_weight: The weight of the full stack in `coefficients`, from 0 to 1.
        gain: The relative loss reduction over the baseline, corrected for optimism.
    """

    coefficients: Floats
    baseline_coefficients: Floats
    covariate_model_weight: float
    gain: float


def fit_stacking_weights(
    terms: Array, outcomes: Array, weights: Array, site_indices: Ints, bandwidth_optimism: float
) -> StackingWeights:
    """Average the full stack with the baseline stack, according to the evidence that the covariates help.

    Many free coefficients overfit a small data set, so that evidence comes from a stack with a single multiplier.

    Args:
        terms: Cross-validated terms, shape (terms, observations, features).
        outcomes: The presences, shape (observations, features).
        weights: The weight of each outcome in the loss.
        site_indices: The site of each observation.
        bandwidth_optimism: `Bandwidths.relative_optimism`.
    """
    baseline_terms, covariate_terms = np.split(terms, [len(_BASELINE_MEAN)])
    baseline = fit_stacking_glm(
        BERNOULLI, baseline_terms, outcomes, weights, site_indices, _BASELINE_MEAN, _BASELINE_COVARIANCE
    )

    def fit_extended_stack(all_terms: Array, mean: Floats, covariance: Floats) -> StackingFit:
        prior = np.append(_BASELINE_MEAN, mean), block_diag(_BASELINE_COVARIANCE, covariance)
        return fit_stacking_glm(BERNOULLI, all_terms, outcomes, weights, site_indices, *prior)

    def compute_loss_reduction(fit: StackingFit) -> float:
        optimism = max(fit.optimism - baseline.optimism, 0) + bandwidth_optimism * fit.losses.sum()
        return float(baseline.losses.sum() - fit.losses.sum() - _PAIR_FACTOR * optimism)

    combined_term = np.tensordot(_COVARIATE_MEAN.astype(terms.dtype), covariate_terms, 1)
    restricted_terms = np.vstack([baseline_terms, combined_term[None]])
    restricted = fit_extended_stack(restricted_terms, np.ones(1), np.array([[_MULTIPLIER_VARIANCE]]))
    multiplier = restricted.coefficients[-1]
    site_weights = sum_by_site(weights.max(axis=1).astype(float), site_indices)
    standard_error = _estimate_standard_error(baseline.losses - restricted.losses, site_weights)
    baseline_coefficients = np.append(baseline.coefficients, np.zeros(len(_COVARIATE_MEAN)))
    if multiplier <= 0 or standard_error == 0:
        return StackingWeights(baseline_coefficients, baseline.coefficients, 0.0, 0.0)

    z_score = compute_loss_reduction(restricted) / standard_error
    model_weight = float(ndtr(_WEIGHT_SLOPE * (z_score - _WEIGHT_MIDPOINT)))
    full = fit_extended_stack(terms, multiplier * _COVARIATE_MEAN, _COVARIATE_COVARIANCE)
    gain = model_weight * max(compute_loss_reduction(full), 0) / float(baseline.losses.sum())
    coefficients = model_weight * full.coefficients + (1 - model_weight) * baseline_coefficients
    return StackingWeights(coefficients, baseline.coefficients, model_weight, gain)


def _estimate_standard_error(reductions: Floats, site_weights: Floats) -> float:
    """Return the cluster-robust standard error of the sum of the sites' `reductions` in loss."""
    expected = reductions.sum() * site_weights / max(site_weights.sum(), 1e-100)
    return float(np.sqrt(_PAIR_FACTOR) * np.linalg.norm(reductions - expected))
