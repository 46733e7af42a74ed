"""Normalization of each draw's weights by their sum, in logarithms so that weights may underflow."""

import numpy as np
from scipy.special import expit

from app.core.arrays import Floats
from app.engine.numerics.variates import get_log_weights
from app.engine.processes.sampling.batch import Batch


def compute_softmax(atoms: Batch, log_weights: Floats) -> tuple[Floats, Floats]:
    """Normalize e^`log_weights`, shape (n_atoms,), within each draw. Every draw must have an atom.

    Returns:
        The normalized weights, shape (n_atoms,), and the logarithm of each draw's sum, shape (n_draws,).
    """
    max_log_weights = np.maximum.reduceat(log_weights, atoms.offsets[:-1])
    fractions = np.exp(log_weights - max_log_weights.repeat(atoms.counts))
    sums = atoms.sum_by_draw(fractions)
    fractions /= sums.repeat(atoms.counts)
    return fractions, max_log_weights + np.log(sums)


def add_normalized_weights(diffuse: Batch, fixed: Batch | None) -> tuple[Batch, Batch | None]:
    """Add a `normalized_weights` column that sums to 1 over the diffuse and fixed atoms of each draw.

    If `diffuse` already has that column, it gives the proportions among the diffuse atoms. A source provides it when
    its log weights are too large in magnitude to resolve their differences.
    """
    diffuse_fractions, log_diffuse_mass = compute_softmax(diffuse, get_log_weights(diffuse.columns))
    diffuse_fractions = diffuse.columns.get("normalized_weights", diffuse_fractions)
    if fixed is None:
        return diffuse.assign_columns(normalized_weights=diffuse_fractions), None
    fixed_fractions, log_fixed_mass = compute_softmax(fixed, get_log_weights(fixed.columns))
    log_odds = log_diffuse_mass - log_fixed_mass
    return (
        diffuse.assign_columns(normalized_weights=diffuse_fractions * expit(log_odds).repeat(diffuse.counts)),
        fixed.assign_columns(normalized_weights=fixed_fractions * expit(-log_odds).repeat(fixed.counts)),
    )
