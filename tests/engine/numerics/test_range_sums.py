import math

import numpy as np
import pytest

from app.engine.numerics.range_sums import IndexRanges, RangeSumTree


@pytest.mark.parametrize("row_count", [1, 2, 7, 16, 37])
def test_every_range_keeps_its_relative_precision(row_count):
    values = 10 ** np.random.default_rng(0).uniform(-100, 100, (row_count, 1))
    starts, stops = np.triu_indices(row_count + 1)
    tree = RangeSumTree.from_ranges([IndexRanges(np.arange(len(starts)), starts, stops, len(starts))], row_count)
    expected = [math.fsum(values[start:stop, 0]) for start, stop in zip(starts, stops, strict=True)]
    assert tree.compute_sums(values)[:, 0] == pytest.approx(expected, rel=1e-14, abs=0)
