"""Sites: groups of observations at the same point, or at points that differ only by coordinate error.

Repeated visits to a site are not independent, so cross-validation leaves out all of them together.
"""

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree
from scipy.spatial.distance import cdist

from app.core.arrays import Bools, Floats, Ints
from app.core.cancellation import checkpoint
from app.engine.models.occurrence.neighbors import find_neighbors
from app.engine.models.occurrence.subsampling import select_evenly_spaced
from app.engine.models.occurrence.visit_linkage import link_visits

# A point with more than 1 / this of all observations is a level of a design, such as a treatment, and not a site.
_MIN_SITE_COUNT = 6
_MIN_POSITION_COUNT = 4
# A point with up to this many observations is a site however small the data set is.
_SMALL_SITE_SIZE = 3
# Clusters are sites if close neighbors are this many times as common as in a Poisson process.
_MIN_EXCESS_RATIO = 3
# Coordinates with errors are mostly distinct. A neighbor search takes quadratic time in the number of tied points.
_MAX_TIE_COUNT = 1000
# The minimum ratio of the numbers of sites after and before the clusters and the linked visits are merged.
_MIN_MERGED_RATIO = 0.5
_NEIGHBOR_COUNT = 12
_MAX_TEST_POINTS = 200
# The ratio of the numbers of clusters at successive cuts of the dendrogram.
_CUT_RATIO = 0.95


def detect_sites(points: Floats, presences: csr_array) -> Ints:
    """Return the zero-based site of each observation.

    Args:
        points: The numeric covariates on a common scale, shape (dimension, observations). The dimension may be 0.
        presences: Shape (observations, features).
    """
    observation_count = points.shape[1]
    points = points[np.ptp(points, axis=1) > 0]
    if not len(points):
        return np.arange(observation_count)
    locations, location_indices = np.unique(points.T, axis=0, return_inverse=True)
    location_indices = location_indices.ravel()
    labels, tie_counts = _cluster_locations(locations)[location_indices], np.bincount(location_indices)
    if not _are_positions(locations):
        max_size = max(observation_count / _MIN_SITE_COUNT, _SMALL_SITE_SIZE)
        is_level = tie_counts[location_indices] > max_size
        labels = np.where(is_level, -1 - np.arange(observation_count), labels)
    site_indices = np.unique(labels, return_inverse=True)[1]
    may_have_errors = len(locations) > observation_count / 2 and tie_counts.max() <= _MAX_TIE_COUNT
    return _merge_linked_sites(site_indices, points.T, presences) if may_have_errors else site_indices


def is_revisited(site_indices: Ints) -> Bools:
    """Return whether each observation shares its site with another."""
    return np.asarray(np.bincount(site_indices)[site_indices] > 1)


def _merge_linked_sites(site_indices: Ints, points: Floats, presences: csr_array) -> Ints:
    """Merge the sites that have visits to the same plot, as `link_visits` finds them."""
    site_count = site_indices.max() + 1
    if site_count <= _MIN_SITE_COUNT or (plots := link_visits(points, presences)) is None:
        return site_indices
    node_count = site_count + plots.max() + 1
    memberships = coo_array((np.ones(len(plots)), (site_indices, site_count + plots)), shape=(node_count, node_count))
    merged = connected_components(memberships, directed=False)[1].astype(np.int64)[site_indices]
    # Clusters that mix several plots can chain the plots together, and the plots alone are then more reliable.
    return merged if merged.max() >= _MIN_MERGED_RATIO * min(site_count - 1, plots.max()) else plots


def _are_positions(locations: Floats) -> bool:
    """Return whether several coordinates each separate all `locations`, which the factors of a design do not."""
    count = len(locations)
    separating_count = sum(len(np.unique(values)) == count for values in locations.T)
    return count >= _MIN_POSITION_COUNT and separating_count >= 2


def _cluster_locations(locations: Floats) -> Ints:
    """Cut the single-linkage dendrogram of `locations` (count, dimension) where it has the best score above 0."""
    count = len(locations)
    best, best_score = np.arange(count), 0.0
    if count <= _MIN_SITE_COUNT:
        return best
    tree = _build_spanning_tree(locations)
    cluster_counts = np.unique(np.floor(count * _CUT_RATIO ** np.arange(1, 300)).astype(np.int64))[::-1]
    edge_counts = np.unique(np.minimum(count - cluster_counts[cluster_counts >= _MIN_SITE_COUNT], tree.nnz))
    for max_length in np.unique(np.sort(tree.data)[edge_counts - 1]):
        checkpoint()
        is_kept = tree.data <= max_length
        edges = coo_array((tree.data[is_kept], (tree.row[is_kept], tree.col[is_kept])), shape=tree.shape)
        cluster_count, clusters = connected_components(edges, directed=False)
        if cluster_count < _MIN_SITE_COUNT or np.bincount(clusters).max() > count / 2:
            break
        if (score := _score_clustering(locations, clusters.astype(np.int64))) > best_score:
            best, best_score = clusters.astype(np.int64), score
    return best


def _build_spanning_tree(locations: Floats) -> coo_array:
    """Return the minimum spanning forest of the nearest-neighbor graph."""
    count = len(locations)
    neighbors, lengths = find_neighbors(locations, _NEIGHBOR_COUNT)
    row_starts = np.arange(0, lengths.size + 1, lengths.shape[1])
    graph: csr_array[np.float64] = csr_array((lengths.ravel(), neighbors.ravel(), row_starts), shape=(count, count))
    graph.eliminate_zeros()
    return coo_array(minimum_spanning_tree(graph))


def _score_clustering(locations: Floats, clusters: Ints) -> float:
    """Return the fraction of locations that clustering removes beyond coincidence, or 0 without a clear excess.

    If the median distance between neighboring clusters is s, then a Poisson process in d dimensions has a neighbor
    within the clusters' diameter δ with probability 1 − 2^(−(δ/s)^d) (Clark and Evans 1954). Here d is at most 2,
    because correlated covariates span fewer dimensions than their number.
    """
    sizes = np.bincount(clusters)
    centroids = np.column_stack([np.bincount(clusters, values) / sizes for values in locations.T])
    is_shared = sizes[clusters] > 1
    radii = np.linalg.norm(locations[is_shared] - centroids[clusters[is_shared]], axis=1)
    diameter = 2 * np.quantile(radii, 0.9)

    sample = clusters[select_evenly_spaced(len(clusters), min(_MAX_TEST_POINTS, 20 + 200_000 // len(sizes)))]
    distances = cdist(centroids[sample], centroids)
    distances[np.arange(len(sample)), sample] = np.inf
    spacing = np.median(distances.min(axis=1))
    if diameter >= spacing:
        return 0
    expected_fraction = 1 - 2 ** -((diameter / spacing) ** min(locations.shape[1], 2))
    standard_error = np.sqrt(expected_fraction / len(locations))
    if is_shared.mean() < _MIN_EXCESS_RATIO * expected_fraction + 2 * standard_error:
        return 0
    return float(1 - len(sizes) / len(locations) - expected_fraction / 2)
