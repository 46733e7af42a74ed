"""Credible intervals and the error covariance of a maximum-likelihood estimate."""

from dataclasses import asdict

import numpy as np
from scipy.special import ndtri

from app.core.arrays import Floats
from app.engine.models.species.likelihood import BetaParameters
from app.engine.models.species.posterior import ParameterPosterior
from app.engine.summaries.estimate import Estimate, get_central_probabilities


def compute_credible_intervals(
    estimate: BetaParameters, posterior: ParameterPosterior, level: float
) -> dict[str, Estimate]:
    """Return each parameter's equal-tailed credible interval, extended if necessary to contain `estimate`."""
    probabilities = get_central_probabilities(level)[1:]
    concentration = posterior.strength - posterior.discount
    bounds = {
        "mass": _compute_mass_bounds(posterior, level),
        "concentration": _compute_weighted_quantiles(concentration, posterior.weights, probabilities),
        "discount": _compute_weighted_quantiles(posterior.discount, posterior.weights, probabilities),
    }
    return {
        name: Estimate(value, min(bounds[name][0], value), max(bounds[name][1], value))
        for name, value in asdict(estimate).items()
    }


def compute_error_covariance(estimate: BetaParameters, posterior: ParameterPosterior) -> Floats:
    """Return the posterior second moments of (log γ, log(1−σ), log(c+σ)) about `estimate`; shape (3, 3)."""
    errors = np.log(
        [
            posterior.mass / estimate.mass,
            (1 - posterior.discount) / (1 - estimate.discount),
            posterior.strength / estimate.strength,
        ]
    )
    conditional_covariance = np.diag([np.log1p(posterior.mass_squared_cv), 0, 0])
    return np.asarray((errors * posterior.weights) @ errors.T + conditional_covariance)


def _compute_mass_bounds(posterior: ParameterPosterior, level: float) -> Floats:
    """Add the squared log distances between nodes and within a node (Zou and Donner 2008)."""
    probabilities = get_central_probabilities(level)
    median, *bounds = _compute_weighted_quantiles(np.log(posterior.mass), posterior.weights, probabilities)
    conditional_distance = ndtri(probabilities[1]) * np.sqrt(np.log1p(posterior.mass_squared_cv))
    return np.asarray(np.exp(median + np.array([-1, 1]) * np.hypot(bounds - median, conditional_distance)))


def _compute_weighted_quantiles(values: Floats, weights: Floats, probabilities: Floats) -> Floats:
    """Interpolate the mid-distribution function, because the nodes discretize a continuous density."""
    distinct_values, inverse_indices = np.unique(values, return_inverse=True)
    merged_weights = np.bincount(inverse_indices, weights)
    return np.asarray(np.interp(probabilities, merged_weights.cumsum() - merged_weights / 2, distinct_values))
