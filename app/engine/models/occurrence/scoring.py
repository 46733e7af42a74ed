"""Log loss, and measures that derive from it."""

import numpy as np

from app.core.arrays import Array, Floats, Ints

# The lower bound on the predicted probability of an outcome, which keeps the loss finite.
_MIN_PROBABILITY = 1e-9


def compute_log_loss(probabilities: Array, presences: Array) -> Floats:
    """Return −log P(z) for each entry z of `presences`."""
    likelihoods = np.where(presences > 0, probabilities, 1 - probabilities)
    return np.asarray(-np.log(np.maximum(likelihoods, _MIN_PROBABILITY)))


def compute_gain(loss: float, baseline_loss: float) -> float:
    """Return 1 − loss / baseline_loss, or 0 if the baseline has no loss."""
    return 1 - loss / baseline_loss if baseline_loss > _MIN_PROBABILITY else 0.0


def compute_feature_gains(probabilities: Array, baseline: Array, presences: Array, weights: Array) -> Floats:
    """Return the gain of each column, or NaN if its entries with positive `weights` are all presences or all absences.

    All arguments have shape (observations, features).
    """
    losses, baseline_losses = (
        np.sum(weights * compute_log_loss(predictions, presences), axis=0) for predictions in (probabilities, baseline)
    )
    is_defined = (weights * presences).any(axis=0) & (weights * (1 - presences)).any(axis=0)
    return np.asarray(np.where(is_defined, 1 - losses / np.maximum(baseline_losses, _MIN_PROBABILITY), np.nan))


def sum_by_site(values: Floats, site_indices: Ints) -> Floats:
    """Sum the rows of `values` within each distinct site of `site_indices`."""
    sites, inverse_indices = np.unique(site_indices, return_inverse=True)
    sums = np.zeros((len(sites), *values.shape[1:]))
    np.add.at(sums, inverse_indices, values)
    return sums


def estimate_optimism(gradients: Floats, hessian: Floats) -> float:
    """Return tr(H⁻¹V), the expected excess of the loss on new data over the minimized loss (Takeuchi 1976).

    Args:
        gradients: The gradient of each independent unit's loss, shape (units, parameters). V is their scatter matrix.
        hessian: H, the Hessian of the penalized loss.
    """
    deviations = gradients - gradients.mean(axis=0)
    return float(np.trace(np.linalg.solve(hessian, deviations.T @ deviations)))
