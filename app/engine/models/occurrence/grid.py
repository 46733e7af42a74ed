"""The default prediction points."""

import math

import numpy as np

from app.core.arrays import Floats
from app.engine.data.presences import PresenceData
from app.engine.models.occurrence.subsampling import select_evenly_spaced

# The number of grid values per numeric covariate, by the number of numeric covariates that vary.
_GRID_SIZES = {0: 1, 1: 101, 2: 21, 3: 7, 4: 4, 5: 3}
_MAX_GRID_POINTS = 2500
_MAX_OBSERVED_POINTS = 400


def make_default_points(data: PresenceData) -> Floats:
    """Return a grid (dimension, points) over the ranges and levels of the covariates, the last varying fastest.

    In many dimensions most grid points are far from the data, so observed points are returned instead.
    """
    low, high = data.covariates.min(axis=1), data.covariates.max(axis=1)
    if size := _GRID_SIZES.get(int(np.sum((low < high)[data.numeric_axes]))):
        axes = [
            np.unique(values) if axis in data.levels else np.linspace(start, end, size if start < end else 1)
            for axis, (values, start, end) in enumerate(zip(data.covariates, low, high, strict=True))
        ]
        if math.prod(map(len, axes)) <= _MAX_GRID_POINTS:
            return np.stack([values.ravel() for values in np.meshgrid(*axes, indexing="ij")])
    return data.covariates[:, select_evenly_spaced(data.observation_count, _MAX_OBSERVED_POINTS)]
