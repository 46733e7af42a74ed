"""Deterministic subsamples, which bound the work of a fit."""

import numpy as np

from app.core.arrays import Floats, Ints
from app.core.cancellation import checkpoint


def select_evenly_spaced(count: int, max_count: int) -> Ints:
    """Return at most `max_count` evenly spaced indices below `count`, including the first and the last."""
    return np.linspace(0, count - 1, min(count, max_count)).round().astype(np.int64)


def sample_indices(count: int, max_count: int) -> Ints:
    """Return at most `max_count` sorted indices below `count`. They are pseudorandom, as a table may be periodic."""
    return np.sort(np.random.default_rng(0).permutation(count)[:max_count])


def select_features(incidences: Floats, max_count: int) -> Ints:
    """Return the indices of at most `max_count` features, evenly spaced in the order of their `incidences`."""
    return incidences.argsort(kind="stable")[select_evenly_spaced(len(incidences), max_count)]


def select_farthest_points(points: Floats, max_count: int) -> tuple[Ints, Ints]:
    """Select at most `max_count` distinct points by farthest-first traversal (Gonzalez 1985).

    Args:
        points: Shape (dimension, points).

    Returns:
        The indices of the selected points, and for every point the index of the nearest selected one.
    """
    # Sorting breaks ties independently of the order of the input.
    order = np.lexsort(points)
    points = points[:, order]
    selected: list[int] = []
    nearest = np.zeros(points.shape[1], dtype=np.int64)
    min_squares = np.full(points.shape[1], np.inf)
    while len(selected) < max_count and min_squares.max() > 0:
        checkpoint()
        selected.append(int(min_squares.argmax()))
        # Rounding keeps the equal distances of a regular grid tied, whatever the rounding errors in its scale.
        squares = np.square(points - points[:, selected[-1], None]).sum(axis=0).astype(np.float32)
        nearest[squares < min_squares] = order[selected[-1]]
        np.minimum(min_squares, squares, out=min_squares)
    return order[selected], nearest[order.argsort()]
