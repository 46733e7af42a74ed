"""Nadaraya–Watson smoothers, for which cross-validation only sets weights to zero."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from app.core.arrays import Array, Floats, Ints
from app.core.chunks import iterate_chunks
from app.engine.models.occurrence.ensemble.bandwidth import Bandwidths
from app.engine.models.occurrence.ensemble.sample_sizes import MAX_REFERENCE_OBSERVATIONS
from app.engine.models.occurrence.ensemble.standardization import compute_distances
from app.engine.models.occurrence.ensemble.targets import Targets
from app.engine.models.occurrence.ensemble.training_set import TrainingSet
from app.engine.models.occurrence.subsampling import sample_indices

# The rates of the wide, medium, narrow and narrowest smoothers, as multiples of the selected rates.
_RATE_MULTIPLIERS = (1 / 3, 1, 3, 12)


class LocalMeans(NamedTuple):
    """Smoothed values with shape (targets, quantities).

    `narrow` and `narrowest` are shrunk towards `medium`, and the others towards the global mean. `similar` averages
    the observations whose features resemble those of the target's neighbors.
    """

    wide: Floats
    medium: Floats
    narrow: Floats
    narrowest: Floats
    similar: Floats


@dataclass(frozen=True, eq=False)
class KernelSmoother:
    """Smooths over the weighted observations of `training`."""

    training: TrainingSet

    def compute_means(
        self, values: Array, global_means: Floats, targets: Targets, bandwidths: Bandwidths
    ) -> LocalMeans:
        """Smooth `values` (observations, quantities), with shrinkage to `global_means` (targets, quantities)."""
        training, reference_indices = self.training, self._reference_indices
        means = LocalMeans(*np.empty((len(LocalMeans._fields), *global_means.shape)))
        points, shrinkage = bandwidths.scale_coordinates(training.coordinates), bandwidths.shrinkage
        reference_values = values[reference_indices]
        for chunk in iterate_chunks(len(targets), max(16, 200_000 / len(values))):
            batch = targets[chunk]
            distances = compute_distances(bandwidths.scale_coordinates(batch.coordinates), points).astype(np.float32)
            observation_weights = np.tile(training.weights.astype(np.float32), (len(batch), 1))
            training.mask_own_sites(observation_weights, batch.loo_indices)
            wide, medium, narrow, narrowest = (
                observation_weights * np.exp(np.maximum(distances * -multiplier, -40))
                for multiplier in _RATE_MULTIPLIERS
            )
            similar = training.mask_own_sites(medium @ self._similarities, batch.loo_indices, reference_indices)
            means.wide[chunk] = _compute_shrunk_mean(wide, values, global_means[chunk], shrinkage)
            means.medium[chunk] = _compute_shrunk_mean(medium, values, global_means[chunk], shrinkage)
            means.narrow[chunk] = _compute_shrunk_mean(narrow, values, means.medium[chunk], shrinkage)
            means.narrowest[chunk] = _compute_shrunk_mean(narrowest, values, means.medium[chunk], 1)
            means.similar[chunk] = _compute_shrunk_mean(similar, reference_values, global_means[chunk], shrinkage)
        return means

    @cached_property
    def _reference_indices(self) -> Ints:
        return sample_indices(self.training.data.observation_count, MAX_REFERENCE_OBSERVATIONS)

    @cached_property
    def _similarities(self) -> Array:
        """The cubed cosine similarities, shape (observations, references), normalized so that each row sums to 1."""
        presences, reference_indices = self.training.data.presences, self._reference_indices
        norms = np.sqrt(np.maximum(presences.sum(axis=1), 1))
        references = presences[reference_indices].T.tocsr()
        similarities = np.empty((self.training.data.observation_count, len(reference_indices)), dtype=np.float32)
        for chunk in iterate_chunks(len(similarities), 3e6 / (references.nnz + 10 * len(reference_indices))):
            # The norm of a row cancels in the normalization.
            cosines = (presences[chunk] @ references).toarray() / norms[reference_indices]
            cubes = cosines * cosines * cosines * self.training.weights[reference_indices]
            self.training.mask_own_sites(cubes, np.arange(chunk.start, chunk.stop), reference_indices)
            similarities[chunk] = cubes / np.maximum(cubes.sum(axis=1, keepdims=True), 1e-9)
        return similarities


def _compute_shrunk_mean(weights: Array, values: Array, prior_mean: Floats, shrinkage: float) -> Floats:
    return np.asarray((weights @ values + shrinkage * prior_mean) / (weights.sum(axis=1, keepdims=True) + shrinkage))
