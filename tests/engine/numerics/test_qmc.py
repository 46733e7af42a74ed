import numpy as np
import pytest

from app.engine.numerics.qmc import make_latin_hypercube


@pytest.mark.parametrize("dimension", [1, 14, 15, 40])
def test_every_requested_column_holds_each_midpoint_once(dimension):
    points = make_latin_hypercube(64, dimension)
    assert points.shape == (64, dimension)
    assert ((np.arange(64) + 0.5) / 64 == np.sort(points, axis=0).T).all()


def test_columns_are_nearly_uncorrelated():
    correlations = np.corrcoef(make_latin_hypercube(2048, 20).T)
    assert np.abs(correlations - np.eye(20)).max() < 0.1


def test_cached_points_are_read_only():
    with pytest.raises(ValueError, match="read-only"):
        make_latin_hypercube(8, 2)[0, 0] = 0
