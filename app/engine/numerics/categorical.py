"""Guide-table search of sorted arrays, and categorical sampling by inversion."""

import numpy as np
from numpy.random import Generator

from app.core.arrays import Floats, Ints

# The maximum table size per edge, and the number of lookups that amortize the construction of one bucket.
_BUCKETS_PER_EDGE = 64
_LOOKUPS_PER_BUCKET = 4


class GuideTable:
    """A faster `edges.searchsorted(values)`, by indexed search (Chen and Asau 1974).

    Binary search mispredicts a branch at every step. Here the range of the edges is divided into equal buckets. A
    bucket that contains no edge stores the result, and only values in the other buckets need a binary search.

    Args:
        edges: Sorted values, shape (n_edges,).
        lookup_count: The approximate number of values that will be searched, which sets the table size.
    """

    def __init__(self, edges: Floats, lookup_count: int) -> None:
        self._edges = edges
        self._bucket_count = 1 + min(_BUCKETS_PER_EDGE * len(edges), lookup_count // _LOOKUPS_PER_BUCKET)
        self._scale = self._bucket_count / max(edges[-1] - edges[0], 1e-200)
        edge_counts = np.bincount(self._compute_buckets(edges), minlength=self._bucket_count + 3)
        self._table = np.where(edge_counts, -1, edge_counts.cumsum())

    def search(self, values: Floats) -> Ints:
        """Return the number of edges strictly below each value."""
        indices: Ints = self._table.take(self._compute_buckets(values))
        (unresolved,) = (indices < 0).nonzero()
        indices[unresolved] = self._edges.searchsorted(values.take(unresolved))
        return indices

    def _compute_buckets(self, values: Floats) -> Ints:
        """Return bucket indices. The map is monotone, so rounding cannot move a value across an edge."""
        positions: Floats = values - (self._edges[0] - 1.5 / self._scale)
        positions *= self._scale
        return positions.clip(0, self._bucket_count + 2, out=positions).astype(np.int64)


class CategoricalSampler:
    """Samples index i with probability `weights[i] / total_weight`, reusing one guide table across calls."""

    def __init__(self, weights: Floats, lookup_count: int) -> None:
        cumulative_weights = weights.cumsum()
        self.total_weight = float(cumulative_weights[-1])
        self._guide_table = GuideTable(cumulative_weights / self.total_weight, lookup_count)

    def sample(self, rng: Generator, count: int) -> Ints:
        """Sample `count` independent indices."""
        # Uniforms on (0, 1] never select an index of weight 0.
        uniforms = rng.random(count)
        np.subtract(1, uniforms, out=uniforms)
        return self._guide_table.search(uniforms)


def sample_categorical(rng: Generator, weights: Floats, count: int) -> Ints:
    """Sample `count` independent indices with probabilities proportional to the nonnegative `weights`."""
    if len(weights) == 1 or count == 0:
        return np.zeros(count, dtype=np.int64)
    return CategoricalSampler(weights, count).sample(rng, count)
