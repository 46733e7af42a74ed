"""Finds a posterior mode by the outer product of scores (Berndt, Hall, Hall and Hausman 1974).

An iteration evaluates d + 1 points, where a finite-difference Hessian needs (d + 1)(d + 2)/2.
"""

from collections.abc import Callable

import numpy as np

from app.core.arrays import Floats
from app.core.cancellation import checkpoint
from app.engine.numerics.laplace import LaplaceApproximation

_DIFFERENCE_STEP = 1e-5
_MAX_ITERATIONS = 30
# A greater predicted increase shows that the mode is far away, and may be a small part of the true increase.
_MAX_RELIABLE_INCREASE = 3
# The line search tries each multiple of each Levenberg–Marquardt step.
_STEP_DAMPINGS = np.array([0, 10])
_STEP_MULTIPLES = np.array([0.2, 0.5, 1, 2])


def compute_log_prior(prior: Floats, points: Floats) -> Floats:
    """Return the normal log density of points (n, d), for means and standard deviations `prior`, (2, d)."""
    mean, std = prior
    return np.asarray(-(((points - mean) / std) ** 2 + np.log(2 * np.pi * std**2)).sum(axis=1) / 2)


def differentiate_terms(compute_terms: Callable[[Floats], Floats], point: Floats) -> Floats:
    """Return each term at `point`, followed by its forward differences, (terms, 1 + d)."""
    terms = compute_terms(point + _DIFFERENCE_STEP * np.eye(len(point) + 1, len(point), -1))
    with np.errstate(invalid="ignore"):
        terms[:, 1:] = (terms[:, 1:] - terms[:, :1]) / _DIFFERENCE_STEP
    return terms


def maximize_by_scoring(
    compute_terms: Callable[[Floats], Floats],
    prior: Floats,
    start: Floats,
    *,
    tolerance: float,
    min_evidence: float = -np.inf,
) -> LaplaceApproximation:
    """Maximize a log likelihood plus a normal log prior.

    Args:
        compute_terms: Maps points (n, d) to the terms of the log likelihood, (terms, n).
        prior: The means and the standard deviations, (2, d).
        tolerance: The bound on the predicted increase in log posterior at convergence.
        min_evidence: The search stops if the log evidence plus the predicted increase is below this value.

    Returns:
        The last iterate. Its precision is the outer product of the centered scores plus the prior's.
    """
    (mean, std), identity = prior, np.eye(len(start))
    point, result = start, LaplaceApproximation(start, -np.inf, identity, converged=False)
    for _ in range(_MAX_ITERATIONS):
        checkpoint()
        terms = differentiate_terms(compute_terms, point)
        if not np.isfinite(terms).all():
            break
        scores = terms[:, 1:]
        gradient = scores.sum(axis=0) - (point - mean) / std**2
        scores -= scores.mean(axis=0)
        precision = scores.T @ scores + identity / std**2
        steps = np.linalg.pinv(precision + _STEP_DAMPINGS[:, None, None] * identity, hermitian=True) @ gradient
        increase = gradient @ steps[0] / 2
        value = float(terms[:, 0].sum() + compute_log_prior(prior, point[None])[0])
        result = LaplaceApproximation(point, value, precision, converged=bool(increase < tolerance))
        is_negligible = increase < _MAX_RELIABLE_INCREASE and result.log_evidence + increase < min_evidence
        if result.converged or is_negligible:
            break
        steps /= np.maximum(np.abs(steps).max(axis=1, keepdims=True), 1)
        trials = point + np.multiply.outer(_STEP_MULTIPLES, steps).reshape(-1, len(point))
        values = np.nan_to_num(compute_terms(trials).sum(axis=0), nan=-np.inf, posinf=-np.inf)
        values += compute_log_prior(prior, trials)
        if values.max() <= value:
            break
        point = trials[values.argmax()]
    return result
