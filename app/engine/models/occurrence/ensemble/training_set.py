"""The observations as the base learners use them: with standardized coordinates, sites and weights."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from app.core.arrays import Array, Floats, Ints
from app.core.chunks import iterate_chunks
from app.engine.data.presences import PresenceData
from app.engine.models.occurrence.ensemble.standardization import compute_distances
from app.engine.models.occurrence.sites import is_revisited
from app.engine.models.occurrence.subsampling import sample_indices

_MAX_CORRELATION_SAMPLE = 300


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Observations that cross-validation leaves out one site at a time.

    Attributes:
        coordinates: Shape (axes, observations).
        site_indices: The site of each observation.
        weights: The weight of each observation, which is 1 at a site with a single visit.
    """

    data: PresenceData
    coordinates: Floats
    site_indices: Ints
    weights: Floats

    @classmethod
    def from_sites(cls, data: PresenceData, coordinates: Floats, site_indices: Ints) -> Self:
        """Weight each of a site's m visits by 1 / (1 + (m − 1)ρ), the inverse of Kish's (1965) design effect."""
        correlation = _estimate_intraclass_correlation(data, coordinates, site_indices)
        visit_counts = np.bincount(site_indices)[site_indices]
        return cls(data, coordinates, site_indices, 1 / (1 + (visit_counts - 1) * correlation))

    @property
    def site_count(self) -> int:
        return int(self.site_indices.max()) + 1

    @cached_property
    def unique_counts(self) -> Floats:
        """The number of features of each observation that occur at no other site."""
        site_counts = ((self._membership @ self.data.presences) > 0).sum(axis=0)
        return np.asarray(self.data.presences @ (site_counts == 1).astype(float))

    @cached_property
    def _membership(self) -> csr_array:
        """The weights, shape (sites, observations)."""
        return csr_array((self.weights, (self.site_indices, np.arange(len(self.weights)))))

    def sum_other_sites(self, values: Array, loo_indices: Ints, target_count: int) -> tuple[Floats, Floats]:
        """Return weighted sums over each target's training observations.

        Args:
            values: Shape (observations, quantities).
            loo_indices: The observations that are the first targets. The other targets use all observations.

        Returns:
            The sums of `values`, shape (targets, quantities), and the sums of the weights, shape (targets, 1).
        """
        own_sites = self._membership[self.site_indices[loo_indices]]
        sums = np.tile(self.weights @ values, (target_count, 1))
        sums[: len(loo_indices)] -= own_sites @ values
        totals = np.full((target_count, 1), self.weights.sum())
        totals[: len(loo_indices), 0] -= own_sites.sum(axis=1)
        # An empty sum must be exactly 0 despite rounding errors.
        return np.where(sums > 1e-7, sums, 0), np.maximum(totals, 0)

    def mask_own_sites(self, weights: Array, loo_indices: Ints, column_indices: Ints | slice = slice(None)) -> Array:
        """Zero, in place, the weights of each of the observations `loo_indices` on its own site.

        Args:
            weights: Shape (targets, columns), with `loo_indices` as the first rows.
            column_indices: The observations in the columns.
        """
        weights[: len(loo_indices)] *= self.site_indices[loo_indices, None] != self.site_indices[column_indices]
        return weights


def _estimate_intraclass_correlation(data: PresenceData, coordinates: Floats, site_indices: Ints) -> float:
    """Return 1 − the ratio of the Hamming distances to the nearest visit at the same site, and at another site.

    The comparison with a neighboring site excludes the correlation that the covariates explain.
    """
    candidates = np.flatnonzero(is_revisited(site_indices))
    sample = candidates[sample_indices(len(candidates), _MAX_CORRELATION_SAMPLE)]
    within, between = 0.0, 0.0
    for chunk in iterate_chunks(len(sample), 200_000 / data.observation_count):
        indices = sample[chunk]
        distances = compute_distances(coordinates[:, indices], coordinates)
        distances[np.arange(len(indices)), indices] = np.inf
        is_same_site = site_indices[indices, None] == site_indices
        same_site = np.where(is_same_site, distances, np.inf).argmin(axis=1)
        other_site = np.where(is_same_site, np.inf, distances).argmin(axis=1)
        within += abs(data.presences[indices] - data.presences[same_site]).sum()
        between += abs(data.presences[indices] - data.presences[other_site]).sum()
    return max(1 - within / between, 0) if between else 0.0
