"""Pseudo-Bayesian model averaging for each feature (Geisser and Eddy 1979).

The stack has one set of coefficients for all features. If only a few of them respond to the covariates, it ignores
their response, so each feature may instead follow a single base learner on the evidence of its own presences.
"""

import numpy as np
from scipy.special import softmax

from app.core.arrays import Array, Floats
from app.engine.models.occurrence.ensemble.base_learners import TERM_NAMES
from app.engine.models.occurrence.ensemble.stacking import compute_expit
from app.engine.models.occurrence.scoring import compute_log_loss

# These learners need no well-chosen common bandwidth.
_ALTERNATIVES = ("quadratic", "process")
# The prior odds of an alternative against the stack. They are small, since most features have no effect of their own.
_PRIOR_ODDS = 1e-3


def predict_candidates(coefficients: Floats, terms: Array) -> Array:
    """Return the probabilities of the stack and of each alternative, with shape (candidates, targets, features)."""
    matrix = np.zeros((1 + len(_ALTERNATIVES), len(TERM_NAMES)))
    matrix[0] = coefficients
    for row, name in zip(matrix[1:], _ALTERNATIVES, strict=True):
        row[[TERM_NAMES.index("frequency"), TERM_NAMES.index(name)]] = 1
    return compute_expit(np.tensordot(matrix, terms, 1))


def compute_candidate_weights(probabilities: Array, presences: Array, loss_weights: Array) -> Floats:
    """Return weights (candidates, features) proportional to the prior times the cross-validated likelihood.

    Args:
        probabilities: The result of `predict_candidates` at the validated observations.
        presences: Shape (validated observations, features).
        loss_weights: The weight of each entry of `presences`.
    """
    losses = np.sum(loss_weights * compute_log_loss(probabilities, presences), axis=1)
    log_priors = np.log([1, *[_PRIOR_ODDS] * len(_ALTERNATIVES)])
    return np.asarray(softmax(log_priors[:, None] - losses, axis=0))
