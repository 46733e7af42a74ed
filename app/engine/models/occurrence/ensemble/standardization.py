"""Coordinates that do not depend on the units of the covariates: standard scores, ranks and level indicators."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.spatial.distance import cdist

from app.core.arrays import Floats, Ints
from app.engine.data.presences import PresenceData

# Scores are rounded to this resolution, so that tied distances stay tied in any units.
_SCORE_RESOLUTION = 2.0**-18
_MAX_SCORE = 1e6


class AxisLayout(NamedTuple):
    """The meaning of the coordinate axes: the scores of the numeric covariates, their ranks, and then indicators.

    Each score and each rank has its own bandwidth, and the indicators of a categorical covariate share one.

    Attributes:
        parameter_indices: The bandwidth of each axis.
        covariate_indices: The covariate of each bandwidth.
    """

    numeric_count: int
    parameter_indices: Ints
    covariate_indices: Ints


@dataclass(frozen=True, eq=False)
class CovariateScaler:
    """A transform that is fitted to the observed covariates.

    Attributes:
        mean: Shape (dimension, 1).
        std: Shape (dimension, 1). It is infinite for a constant or categorical covariate, whose score is always 0.
        rank_tables: For each numeric covariate, by axis, its distinct scores and their standardized midranks.
        level_counts: The number of levels of each categorical covariate, by axis.
    """

    mean: Floats
    std: Floats
    rank_tables: dict[int, tuple[Floats, Floats]]
    level_counts: dict[int, int]

    @classmethod
    def from_data(cls, data: PresenceData) -> Self:
        """Fit the transform to the covariates of `data`."""
        covariates = data.covariates
        std = covariates.std(axis=1, keepdims=True)
        varies = np.ptp(covariates, axis=1, keepdims=True) > 1e-13 * np.abs(covariates).max(axis=1, keepdims=True)
        varies[list(data.levels)] = False
        level_counts = {axis: len(names) for axis, names in data.levels.items()}
        scaler = cls(
            covariates.mean(axis=1, keepdims=True), np.where(varies & (std > 0), std, np.inf), {}, level_counts
        )
        scores = scaler.compute_scores(covariates)
        for axis in data.numeric_axes:
            values, counts = np.unique(scores[axis], return_counts=True)
            midranks = (counts.cumsum() - counts / 2) / data.observation_count
            scaler.rank_tables[axis] = values, np.sqrt(12) * (midranks - 0.5)
        return scaler

    @property
    def layout(self) -> AxisLayout:
        numeric_axes = list(self.rank_tables)
        covariate_indices = np.array([*numeric_axes, *numeric_axes, *self.level_counts])
        axis_counts = [1] * (2 * len(numeric_axes)) + list(self.level_counts.values())
        return AxisLayout(len(numeric_axes), np.arange(len(axis_counts)).repeat(axis_counts), covariate_indices)

    def compute_scores(self, points: Floats) -> Floats:
        """Return (x − mean) / std for `points` (dimension, points)."""
        scores = np.clip((points - self.mean) / self.std, -_MAX_SCORE, _MAX_SCORE)
        return np.asarray(np.round(scores / _SCORE_RESOLUTION) * _SCORE_RESOLUTION)

    def compute_coordinates(self, points: Floats) -> Floats:
        """Return the coordinates (axes, points) in the order of `layout`. Ranks suit a skewed covariate."""
        scores = self.compute_scores(points)
        ranks = [np.interp(scores[axis], *table) for axis, table in self.rank_tables.items()]
        indicators = [points[axis] == np.arange(count)[:, None] for axis, count in self.level_counts.items()]
        return np.vstack([scores[list(self.rank_tables)], *ranks, *indicators])


def compute_distances(points: Floats, other_points: Floats) -> Floats:
    """Return the Euclidean distances between the columns of two arrays."""
    return np.asarray(cdist(points.T, other_points.T))
