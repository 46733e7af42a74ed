"""Rarefaction: exact expectations for random subsamples of the data, which need no model."""

from typing import NamedTuple

import numpy as np

from app.core.arrays import Floats, Ints
from app.engine.data.frequency_counts import FINE_BIN_WIDTH, FrequencyCounts

MAX_CURVE_POINTS = 100


class RarefactionCurve(NamedTuple):
    """The expected number of features in a subsample of each size."""

    sizes: Ints
    feature_counts: Floats


def compute_rarefaction_curve(counts: FrequencyCounts) -> RarefactionCurve:
    """Return Σ f_r [1 − C(M − r, t) / C(M, t)] at evenly spaced subsample sizes t from 1 to M."""
    compressed = counts.compress(FINE_BIN_WIDTH)
    sizes = make_integer_grid(1, counts.sample_size, min(MAX_CURVE_POINTS, counts.sample_size))
    return RarefactionCurve(sizes, compressed.compute_detection_probabilities(sizes) @ compressed.feature_counts)


def make_integer_grid(first: int, last: int, max_count: int) -> Ints:
    """Return at most `max_count` distinct, evenly spaced integers from `first` to `last`."""
    return np.unique(np.linspace(first, last, max_count).round().astype(np.int64))
