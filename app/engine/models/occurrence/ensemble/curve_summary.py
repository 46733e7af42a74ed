"""The center, weight and decay of each feature, as a summary of the ensemble's own probabilities."""

from collections.abc import Collection

import numpy as np

from app.core.arrays import Floats
from app.core.chunks import iterate_chunks
from app.engine.models.occurrence.posterior.anisotropic_kernel import AnisotropicKernel
from app.engine.models.occurrence.posterior.summary import AtomEstimates
from app.engine.summaries.estimate import Estimate

# Fractions of the peak probability: a center attains the first, and its interval covers all that attain the second.
_CENTER_FRACTION = 0.98
_PLATEAU_FRACTION = 0.9
# Candidate decays, multiplied by the largest squared distance on the grid.
_RELATIVE_DECAYS = np.append(0, np.geomspace(0.05, 5000, 41))


def summarize_curves(
    probabilities: Floats,
    grid: Floats,
    kernel: AnisotropicKernel,
    posterior: AtomEstimates,
    categorical_axes: Collection[int],
) -> AtomEstimates:
    """Fit weight · exp(−decay · d²) to each feature's `probabilities` (points, features) on `grid`.

    The center is the point at the peak that is nearest to the `posterior` median, the weight is the probability
    there, and the decay minimizes the squared error. Each interval is the posterior's, extended to cover the curve's
    estimate, so that it allows for the disagreement between the two models.
    """
    feature_count = probabilities.shape[1]
    center, low, high = np.empty((3, len(grid), feature_count))
    weight, decay = np.empty((2, feature_count))
    spacings = np.array([np.ptp(values) / max(len(np.unique(values)) - 1, 1) for values in grid])
    for chunk in iterate_chunks(feature_count, 100_000 / grid.size):
        curves = probabilities[:, chunk]
        relative = curves / curves.max(axis=0)
        separations = kernel.compute_separations(grid, posterior.center.estimate[:, chunk])
        peak_indices = np.where(relative >= _CENTER_FRACTION, separations, np.inf).argmin(axis=0)
        center[:, chunk] = grid[:, peak_indices]
        weight[chunk] = curves[peak_indices, np.arange(curves.shape[1])]
        plateau = np.where(relative >= _PLATEAU_FRACTION, grid[:, :, None], np.nan)
        low[:, chunk] = np.nanmin(plateau, axis=1) - spacings[:, None] / 2
        high[:, chunk] = np.nanmax(plateau, axis=1) + spacings[:, None] / 2

        axes = list(categorical_axes)
        has_same_levels = (grid[axes, :, None] == center[axes, None, chunk]).all(axis=0)
        squares = kernel.compute_separations(grid, center[:, chunk]) * has_same_levels
        decay[chunk] = _fit_decays(squares, curves / weight[chunk])
    return AtomEstimates(
        center=_extend_interval(posterior.center, center, low, high),
        decay=_extend_interval(posterior.decay, decay, decay, decay),
        weight=_extend_interval(posterior.weight, weight, weight, probabilities.max(axis=0)),
    )


def _fit_decays(squares: Floats, relative: Floats) -> Floats:
    """Return the ψ that minimizes Σ (exp(−ψ · squares) − relative)² in each column, by a grid search."""
    extents = squares.max(axis=0)
    # An extent this small comes from the infinite length scale of a constant covariate.
    extents = np.where(extents > 1e-99, extents, np.inf)
    exponents, targets = (-squares / extents).astype(np.float32), relative.astype(np.float32)
    errors = [
        np.square(np.exp(np.maximum(exponents * decay, -30)) - targets).sum(axis=0)
        for decay in _RELATIVE_DECAYS.tolist()
    ]
    return np.asarray(_RELATIVE_DECAYS[np.argmin(errors, axis=0)] / extents)


def _extend_interval(interval: Estimate, estimate: Floats, low: Floats, high: Floats) -> Estimate:
    return Estimate(estimate, np.minimum(interval.low, low), np.maximum(interval.high, high))
