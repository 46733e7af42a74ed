"""Links visits to one plot by their features, where coordinate errors are too large for the plots to form clusters.

Under a spatial trend, the similarity of two observations decreases smoothly with their distance. Among revisited plots,
neighbors at the same distance fall into two classes instead: visits to the same plot, and to another. Visits are linked
only if those classes are clearly separated.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components

from app.core.arrays import Bools, Floats, Ints
from app.core.cancellation import checkpoint
from app.core.chunks import iterate_chunks
from app.engine.models.occurrence.neighbors import find_neighbors

_NEIGHBOR_COUNT = 25
# The candidate thresholds on the similarity link these fractions of the pairs of neighbors.
_LINKED_FRACTIONS = np.geomspace(0.01, 0.5, 16)
# A plot has at most this fraction of the observations. More are a habitat.
_MAX_PLOT_FRACTION = 0.2
# The required result of `_score_separation`.
_MIN_SEPARATION = 1.25
# The sampling variance of a similarity is about this over the number of features in an observation.
_VARIANCE_PER_FEATURE = 0.15
# Within plots, a correlation between similarity and distance below this shows a trend.
_MIN_DISTANCE_CORRELATION = -0.6
# Plots are local if at most this fraction of the other pairs is closer than the median pair within a plot.
_MAX_OVERLAP = 0.4


class _Pairs(NamedTuple):
    """Each observation's nearest other observations. The arrays have shape (observations, neighbors)."""

    indices: Ints
    distances: Floats
    similarities: Floats


def link_visits(points: Floats, presences: csr_array) -> Ints | None:
    """Return the plot of each observation, or None if there is no evidence of revisits.

    Args:
        points: Shape (observations, dimension).
        presences: Shape (observations, features).
    """
    count, pairs = len(points), _compare_neighbors(points, presences)
    min_variance = _VARIANCE_PER_FEATURE * count / max(presences.nnz, 1)
    best, best_separation = None, _MIN_SEPARATION
    for threshold in np.unique(np.quantile(pairs.similarities, 1 - _LINKED_FRACTIONS))[::-1]:
        checkpoint()
        rows, columns = np.nonzero(pairs.similarities > threshold)
        links = coo_array((np.ones(len(rows)), (rows, pairs.indices[rows, columns])), shape=(count, count))
        plots = connected_components(links, directed=False)[1].astype(np.int64)
        if np.bincount(plots).max() > _MAX_PLOT_FRACTION * count:
            break
        is_same_plot = plots[pairs.indices] == plots[:, None]
        separation = _score_separation(pairs.similarities, is_same_plot, min_variance)
        if separation > best_separation and _are_local_without_trend(pairs, is_same_plot):
            best, best_separation = plots, separation
    return best


def _compare_neighbors(points: Floats, presences: csr_array) -> _Pairs:
    """Return the Sørensen similarity of each observation to its nearest other observations."""
    neighbors, own_indices = find_neighbors(points, _NEIGHBOR_COUNT), np.arange(len(points))
    # Among tied points, an observation need not be its own first neighbor.
    order = np.argsort(neighbors.indices == own_indices[:, None], axis=1, kind="stable")[:, :-1]
    indices: Ints = np.take_along_axis(neighbors.indices, order, axis=1)
    distances: Floats = np.take_along_axis(neighbors.distances, order, axis=1)
    # Rows of bits, whose intersections are counted 8 features at a time.
    bits = np.zeros((len(points), -(-presences.shape[1] // 8)), np.uint8)
    rows, columns = presences.nonzero()
    np.bitwise_or.at(bits, (rows, columns // 8), (1 << columns % 8).astype(np.uint8))
    shared_counts = np.empty(indices.shape)
    for chunk in iterate_chunks(len(points), 2e6 / (bits.shape[1] + 1) / _NEIGHBOR_COUNT):
        shared_counts[chunk] = np.bitwise_count(bits[chunk, None] & bits[indices[chunk]]).sum(axis=2)
    richness = np.diff(presences.indptr)
    return _Pairs(indices, distances, 2 * shared_counts / np.maximum(richness[:, None] + richness[indices], 1))


def _score_separation(similarities: Floats, is_same_plot: Bools, min_variance: float) -> float:
    """Return the mean gap from an observation's own plot to its most similar other neighbor, in standard deviations.

    An observation that is alone in its plot has a gap of 0.
    """
    is_scored = is_same_plot.any(axis=1) & ~is_same_plot.all(axis=1)
    if not is_scored.any():
        return 0.0
    scored, is_own = similarities[is_scored], is_same_plot[is_scored]
    gaps = scored.mean(axis=1, where=is_own) - scored.max(axis=1, where=~is_own, initial=0)
    variance = max((similarities[is_same_plot].var() + similarities[~is_same_plot].var()) / 2, min_variance)
    return float(gaps.sum() / len(similarities) / np.sqrt(variance))


def _are_local_without_trend(pairs: _Pairs, is_same_plot: Bools) -> bool:
    """Return whether visits to a plot are near each other, and about as similar at any distance."""
    distances, similarities = pairs.distances[is_same_plot], pairs.similarities[is_same_plot]
    is_local = np.mean(pairs.distances[~is_same_plot] < np.median(distances)) <= _MAX_OVERLAP
    covariance = np.mean((distances - distances.mean()) * (similarities - similarities.mean()))
    return bool(is_local and covariance >= _MIN_DISTANCE_CORRELATION * distances.std() * similarities.std())
