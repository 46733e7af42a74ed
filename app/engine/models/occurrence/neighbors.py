"""Nearest neighbors among the observed points."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from app.core.arrays import Floats, Ints
from app.core.chunks import iterate_chunks

# Neighbors are searched for in this many principal components, because a k-d tree is slow in more dimensions.
_MAX_SEARCH_DIMENSION = 4


class Neighbors(NamedTuple):
    """The `indices` of each point's neighbors, itself included, and their `distances`; shape (points, k)."""

    indices: Ints
    distances: Floats


def find_neighbors(points: Floats, max_count: int) -> Neighbors:
    """Return up to `max_count` ≥ 2 neighbors of each of `points`, which has shape (count, dimension)."""
    projected = points
    if points.shape[1] > _MAX_SEARCH_DIMENSION:
        projected = points @ np.linalg.eigh(np.cov(points.T)).eigenvectors[:, -_MAX_SEARCH_DIMENSION:]
    search_tree, shape = KDTree(projected), (len(points), min(max_count, len(points)))
    indices, distances = np.empty(shape, np.int64), np.empty(shape)
    for chunk in iterate_chunks(len(points), 2000):
        indices[chunk] = search_tree.query(projected[chunk], shape[1])[1]
        distances[chunk] = np.linalg.norm(points[indices[chunk]] - points[chunk, None], axis=2)
    return Neighbors(indices, distances)
