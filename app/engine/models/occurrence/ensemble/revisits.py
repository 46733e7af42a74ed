"""The probability that a prediction point is a further visit to an observed site, and not a new site."""

import numpy as np

from app.core.arrays import Floats, Ints
from app.core.chunks import iterate_chunks
from app.engine.models.occurrence.ensemble.extrapolation import compute_nearest_distances
from app.engine.models.occurrence.ensemble.standardization import compute_distances
from app.engine.models.occurrence.sites import is_revisited
from app.engine.models.occurrence.subsampling import sample_indices

_MAX_SAMPLE_SIZE = 200
# The probability falls to 0 between these multiples of the 90th percentile of the distances between visits.
_REVISIT_RANGE = np.array([1, 2])


def compute_revisit_probabilities(points: Floats, observed_points: Floats, site_indices: Ints) -> Floats:
    """Return the probability for each column of `points`, from its distance to the nearest of `observed_points`.

    The odds are the fraction of visits that are this close to another visit, over the fraction that are this close to
    another site. They are infinite for sites that are exact points, and near 1 where sites overlap.
    """
    visit_distances, site_distances = np.sort(_sample_nearest_distances(observed_points, site_indices))
    distances = compute_nearest_distances(points, observed_points)
    # Below the median distance between visits, the counts would be too small for a ratio.
    radii = np.maximum(distances, np.median(visit_distances))
    visit_counts, site_counts = (each.searchsorted(radii, "right") for each in (visit_distances, site_distances))
    max_distance = max(float(np.quantile(visit_distances, 0.9)), 1e-100)
    taper = np.interp(distances, max_distance * _REVISIT_RANGE, [1, 0])
    return np.asarray(taper * visit_counts / (visit_counts + site_counts))


def _sample_nearest_distances(points: Floats, site_indices: Ints) -> Floats:
    """Return two rows: the distances from sampled revisits to the nearest visit at the same site, and at another."""
    candidates = np.flatnonzero(is_revisited(site_indices))
    sample = candidates[sample_indices(len(candidates), _MAX_SAMPLE_SIZE)]
    nearest = np.empty((2, len(sample)))
    for chunk in iterate_chunks(len(sample), 200_000 / len(site_indices)):
        indices = sample[chunk]
        distances = compute_distances(points[:, indices], points)
        distances[np.arange(len(indices)), indices] = np.inf
        is_same_site = site_indices[indices, None] == site_indices
        nearest[:, chunk] = [
            distances.min(axis=1, where=mask, initial=np.inf) for mask in (is_same_site, ~is_same_site)
        ]
    return nearest
