"""Stacking: a penalized generalized linear model of cross-validated predictions (Wolpert 1992)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from app.core.arrays import Array, Floats, Ints
from app.engine.models.occurrence.scoring import estimate_optimism, sum_by_site
from app.engine.numerics.laplace import Derivatives, maximize_newton
from app.engine.numerics.special import softplus

# Newton's method stops when the predicted increase in the log posterior is below this.
_TOLERANCE = 0.01


class Family(NamedTuple):
    """An exponential family with its canonical link, whose loss is cumulant(η) − yη."""

    cumulant: Callable[[Array], Array]
    mean: Callable[[Array], Array]
    variance: Callable[[Array], Array]


def compute_expit(logits: Array) -> Array:
    """Return the logistic function of logits clipped to ±30. It is several times as fast as SciPy's `expit`."""
    return np.asarray(1 / (1 + np.exp(-np.clip(logits, -30, 30))))


def _compute_bounded_exp(logs: Array) -> Array:
    return np.asarray(np.exp(np.minimum(logs, 30)))


BERNOULLI = Family(softplus, compute_expit, lambda mean: mean * (1 - mean))
POISSON = Family(_compute_bounded_exp, _compute_bounded_exp, lambda mean: mean)


class StackingFit(NamedTuple):
    """The fitted `coefficients`, the `losses` of the sites, and the `optimism` of the sum of those losses."""

    coefficients: Floats
    losses: Floats
    optimism: float


def fit_stacking_glm(
    family: Family,
    terms: Array,
    outcomes: Array,
    weights: Array,
    site_indices: Ints,
    prior_mean: Floats,
    prior_covariance: Floats,
) -> StackingFit:
    """Find the posterior mode of the coefficients under a normal prior.

    Args:
        terms: The regressors, shape (terms, observations, outcomes per observation).
        outcomes: Shape (observations, outcomes per observation).
        weights: The weight of each outcome in the loss, with the same shape.
        site_indices: The site of each observation. Sites are the independent units.
    """
    prior_precision, design = np.linalg.inv(prior_covariance), terms.reshape(len(terms), -1)
    losses = gradients = np.empty(0)

    def evaluate_log_posterior(coefficients: Floats) -> Derivatives:
        nonlocal losses, gradients
        linear_predictor = (coefficients.astype(design.dtype) @ design).reshape(outcomes.shape)
        means = family.mean(linear_predictor)
        losses = (weights * (family.cumulant(linear_predictor) - outcomes * linear_predictor)).sum(axis=1, dtype=float)
        gradients = np.vecdot(terms, weights * (means - outcomes)).T.astype(float)
        information = (design * (weights * family.variance(means)).ravel()) @ design.T
        penalty_gradient = prior_precision @ (coefficients - prior_mean)
        objective = losses.sum() + penalty_gradient @ (coefficients - prior_mean) / 2
        return Derivatives(-objective, -gradients.sum(axis=0) - penalty_gradient, -information - prior_precision)

    fit = maximize_newton(evaluate_log_posterior, prior_mean, tolerance=_TOLERANCE)
    optimism = estimate_optimism(sum_by_site(gradients, site_indices), fit.precision)
    return StackingFit(fit.mode, sum_by_site(losses, site_indices), optimism)
