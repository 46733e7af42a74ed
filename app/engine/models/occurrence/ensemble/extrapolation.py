"""Corrections for points that are farther from the data than any cross-validated prediction was.

Distances here are between standard scores, scaled by the selected rates. Ranks are not used, as they close every gap.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import isotonic_regression

from app.core.arrays import Floats, Ints
from app.core.chunks import iterate_chunks
from app.engine.models.occurrence.ensemble.standardization import compute_distances
from app.engine.models.occurrence.ensemble.training_set import TrainingSet
from app.engine.models.occurrence.subsampling import sample_indices

_MAX_BUFFER_CENTERS = 150
# The fractions of the observations that successive buffers remove.
_BUFFER_FRACTIONS = np.array([0, 0.02, 0.05, 0.1, 0.2, 0.3, 0.45, 0.6, 0.75])
# Cross-validation covers distances up to this quantile of the distance to the nearest other site.
_VALIDATED_QUANTILE = 0.95
# The weight of the ensemble decays over this multiple of the root-mean-square distance between observations.
_DECAY_LENGTH_RATIO = 2
_DISTANCE_BIN_COUNT = 20
# No distance makes an observed feature impossible.
_MAX_TURNOVER = 0.9


@dataclass(frozen=True, eq=False)
class Extrapolation:
    """How predictions change with the distance to the nearest observation.

    Attributes:
        validated_distance: The distance up to which the ensemble needs no correction.
        decay_length: The further distance over which the weight of the ensemble falls to 1/e.
        distances: An increasing grid of distances.
        turnover: At `distances`, the fraction of an observation's features that are new because of the distance.
    """

    validated_distance: float
    decay_length: float
    distances: Floats
    turnover: Floats

    @classmethod
    def from_buffers(cls, training: TrainingSet, points: Floats) -> Self:
        """Estimate the turnover by leaving out a growing buffer around each of a sample of observations.

        Args:
            points: The scaled scores of the observations, shape (axes, observations).
        """
        indices = sample_indices(training.data.observation_count, _MAX_BUFFER_CENTERS)
        results = [
            _count_lost_features(training, points, indices[chunk])
            for chunk in iterate_chunks(len(indices), 200_000 / (points.shape[1] + training.data.feature_count))
        ]
        distances, lost_counts, totals = np.concatenate(results, axis=2)
        nearest = distances[0][np.isfinite(distances[0])]
        validated_distance = float(np.quantile(nearest, _VALIDATED_QUANTILE)) if len(nearest) else 0.0
        decay_length = max(_DECAY_LENGTH_RATIO * float(np.sqrt(2 * points.var(axis=1).sum())), 1e-9)
        is_usable = np.isfinite(distances) & (totals > 1e-6)
        if not is_usable.any():
            return cls(validated_distance, decay_length, np.zeros(1), np.zeros(1))

        distances, lost_counts, totals = distances[is_usable], lost_counts[is_usable], totals[is_usable]
        edges = np.quantile(distances, np.linspace(0, 1, _DISTANCE_BIN_COUNT + 1)[1:-1])
        bins = np.unique(edges.searchsorted(distances), return_inverse=True)[1]
        bin_totals = np.bincount(bins, totals)
        grid = np.bincount(bins, distances) / np.bincount(bins)
        turnover = isotonic_regression(np.bincount(bins, lost_counts) / bin_totals, weights=bin_totals).x.clip(
            0, _MAX_TURNOVER
        )
        # The ensemble already accounts for the turnover at the validated distance.
        validated = np.interp(validated_distance, grid, turnover)
        excess = np.maximum(turnover - validated, 0) / (1 - validated)
        is_beyond = grid > validated_distance
        return cls(
            validated_distance,
            decay_length,
            np.append(validated_distance, grid[is_beyond]),
            np.append(0, excess[is_beyond]),
        )

    def compute_ensemble_weights(self, distances: Floats) -> Floats:
        """Return the weight of the ensemble in a mixture with the model that ignores the covariates."""
        excess = np.maximum(distances - self.validated_distance, 0) / self.decay_length
        return np.asarray(np.exp(-np.minimum(excess**2, 50)))

    def compute_turnover(self, distances: Floats) -> Floats:
        """Return the additional fraction of new features. It is constant beyond the largest buffer."""
        return np.asarray(np.interp(distances, self.distances, self.turnover))


def compute_nearest_distances(points: Floats, observed_points: Floats) -> Floats:
    """Return the distance from each column of `points` to the nearest column of `observed_points`."""
    distances = np.empty(points.shape[1])
    for chunk in iterate_chunks(len(distances), 200_000 / observed_points.shape[1]):
        distances[chunk] = compute_distances(points[:, chunk], observed_points).min(axis=1)
    return distances


def _count_lost_features(training: TrainingSet, points: Floats, indices: Ints) -> Floats:
    """Count the features of the observations `indices` that occur only inside each buffer.

    Removing as many observations at random would also lose features, so that expectation is subtracted.

    Returns:
        Shape (3, buffers, observations): the distance to the nearest remaining observation, the excess number of lost
        features, and the maximum that this excess could have.
    """
    data = training.data
    outcomes = data.presences[indices].toarray()
    distances = compute_distances(points[:, indices], points)
    is_other_site = training.site_indices[indices, None] != training.site_indices
    other_incidences = is_other_site.astype(float) @ data.presences
    radii = np.quantile(distances, _BUFFER_FRACTIONS, axis=1)
    results = []
    for radius in radii:
        is_remaining = is_other_site & (distances >= radius[:, None])
        removed_fractions = 1 - is_remaining.sum(axis=1) / np.maximum(is_other_site.sum(axis=1), 1)
        expected = np.vecdot(outcomes, removed_fractions[:, None] ** other_incidences)
        lost = np.vecdot(outcomes, is_remaining.astype(float) @ data.presences == 0)
        nearest = np.where(is_remaining, distances, np.inf).min(axis=1)
        results.append([nearest, lost - expected, outcomes.sum(axis=1) - expected])
    return np.array(results).swapaxes(0, 1)
