"""Gamma quantiles at Latin hypercube points, from a table that replaces a `gammaincinv` call for each draw.

The cube root of a gamma quantile is nearly linear in the normal score and in 1/√shape (Wilson and Hilferty 1931).
"""

from functools import lru_cache

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.special import gammaincinv, ndtr, ndtri

from app.core.arrays import Floats
from app.engine.numerics.qmc import make_latin_hypercube

# Row r of the table has the shape (_ROW_COUNT/r − 1)².
_ROW_COUNT = 128
_NORMAL_SCORES = np.linspace(-4, 4, 41)


def sample_unit_mean_gamma(shape: Floats, point_count: int, column: int) -> Floats:
    """Return quantiles of Gamma(shape)/shape at one `column` of a Latin hypercube.

    Args:
        shape: (..., samples). The parameter samples divide the points equally.

    Returns:
        (..., samples, point_count / samples).
    """
    sample_count = shape.shape[-1]
    position = _ROW_COUNT / (1 + np.sqrt(shape))
    row = np.minimum(position.astype(np.int64), _ROW_COUNT - 1)
    values, slopes = _tabulate_cube_roots(point_count, column).reshape(2, _ROW_COUNT * sample_count, -1)
    cells = row * sample_count + np.arange(sample_count)
    cube_root: Floats = slopes.take(cells, axis=0)
    cube_root *= (position - row)[..., None]
    cube_root += values.take(cells, axis=0)
    cube_root *= np.square(cube_root)
    return cube_root


@lru_cache(maxsize=4)
def _tabulate_cube_roots(point_count: int, column: int) -> Floats:
    """Return each row and its difference to the next, (2, rows, points)."""
    scores = ndtri(make_latin_hypercube(point_count, column + 1)[:, column])
    table = np.maximum(_CUBE_ROOT_SPLINE(scores), 0)
    return np.array([table[:-1], np.diff(table, axis=0)])


def _build_cube_root_spline() -> CubicSpline:
    shape = (_ROW_COUNT / np.arange(1, _ROW_COUNT)[:, None] - 1) ** 2
    cube_roots = np.cbrt(gammaincinv(shape, ndtr(_NORMAL_SCORES)) / shape)
    infinite_shape, zero_shape = np.ones(len(_NORMAL_SCORES)), np.zeros(len(_NORMAL_SCORES))
    return CubicSpline(_NORMAL_SCORES, np.vstack([infinite_shape, cube_roots, zero_shape]), axis=1)


# Built on import, so that no request waits for it.
_CUBE_ROOT_SPLINE = _build_cube_root_spline()
