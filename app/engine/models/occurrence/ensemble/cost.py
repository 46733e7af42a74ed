"""The cost of the ensemble. The coefficients are measured, in nanoseconds and bytes."""

import math
from dataclasses import dataclass

import numpy as np

from app.core.cost import Cost
from app.engine.data.presences import PresenceData
from app.engine.models.occurrence.ensemble import sample_sizes
from app.engine.models.occurrence.ensemble.empirical_bayes import LENGTH_SCALES
from app.engine.models.occurrence.posterior.cross_validation import MAX_FOLD_COUNT

_NANOSECONDS_PER_WORK = 20


def estimate_ensemble_cost(data: PresenceData, grid_count: int, point_count: int) -> Cost:
    """Return the cost of the fit, with predictions at `grid_count` default points and `point_count` requested ones.

    Refits for revisited sites are counted if points repeat exactly. Finding near-duplicates is part of the fit.
    """
    model = _CostModel(data, grid_count + point_count)
    location_count = len(np.unique(data.covariates[data.numeric_axes].T, axis=0)) if data.numeric_axes else math.inf
    nanoseconds = 2e7 + model.process_time + model.stack_time + model.geometry_time
    nanoseconds += data.feature_count * grid_count * (150 + 30 * data.dimension)
    if location_count < data.observation_count:
        nanoseconds += model.process_time * MAX_FOLD_COUNT / 5
    if point_count and location_count <= sample_sizes.MAX_SITE_RATIO * data.observation_count:
        nanoseconds += model.stack_time
    return Cost(nanoseconds / _NANOSECONDS_PER_WORK, model.memory, (point_count or grid_count) * data.feature_count)


@dataclass(frozen=True, eq=False)
class _CostModel:
    data: PresenceData
    point_count: int

    @property
    def _loo_count(self) -> int:
        return sample_sizes.get_validation_size(self.data.observation_count, self.data.feature_count)

    @property
    def _target_count(self) -> int:
        return self._loo_count + self.point_count

    @property
    def _axis_count(self) -> int:
        return 2 * len(self.data.numeric_axes) + sum(map(len, self.data.levels.values()))

    @property
    def _knot_count(self) -> int:
        return min(self.data.observation_count, sample_sizes.MAX_KNOTS)

    @property
    def _mark_count(self) -> int:
        return min(self.data.observation_count, sample_sizes.MAX_CENTERS) * len(LENGTH_SCALES)

    @property
    def _hessian_size(self) -> int:
        return min(self._knot_count, sample_sizes.MAX_TREND_FUNCTIONS) ** 2 + (self._axis_count + 1) ** 2

    @property
    def _sample_size(self) -> int:
        """The number of features from which the stacking weights are fitted."""
        return min(self.data.feature_count, sample_sizes.MAX_STACKING_ENTRIES // self._loo_count)

    @property
    def _chunk_size(self) -> int:
        chunk_size = sample_sizes.get_feature_chunk_size(self.data.observation_count, self._target_count)
        return max(min(self.data.feature_count, chunk_size), 1)

    @property
    def process_time(self) -> float:
        """The fit of the kernel beta process, which makes about three passes over its mesh."""
        data = self.data
        weight_node_count = 20 + math.sqrt(data.observation_count)
        location_count = sample_sizes.get_location_count(data.observation_count)
        integration = weight_node_count * (15 * location_count + 30 * data.feature_count)
        return self._mark_count * (integration + self.point_count * (10 * data.dimension + data.feature_count / 10))

    @property
    def geometry_time(self) -> float:
        """The search for sites, the buffers, and the distances to the nearest observation."""
        data = self.data
        distances = data.observation_count * (15_000 + self.point_count * (6 + 2 * data.dimension))
        return 1e8 + distances + 1500 * (data.presences.nnz + 20 * data.feature_count)

    @property
    def stack_time(self) -> float:
        """The selection of bandwidths, and the base learners."""
        data, axis_count, hessian_size = self.data, self._axis_count, self._hessian_size
        observation_count, feature_count = data.observation_count, max(data.feature_count, 1)
        chunk_count = math.ceil(feature_count / self._chunk_size)
        smoothed_feature_count = min(feature_count, sample_sizes.MAX_BANDWIDTH_FEATURES)
        reference_fraction = min(1, sample_sizes.MAX_REFERENCE_OBSERVATIONS / observation_count)
        smoother_count = sample_sizes.MAX_BANDWIDTH_EVALUATIONS * min(
            observation_count, sample_sizes.MAX_BANDWIDTH_OBSERVATIONS
        )
        target_chunk_count = math.ceil(self._target_count / sample_sizes.TARGET_CHUNK_SIZE)
        newton_steps = (self._sample_size + feature_count * target_chunk_count) * sample_sizes.NEWTON_ITERATIONS
        loo_entries = self._loo_count * (self._sample_size + feature_count)
        evaluated_targets = self._loo_count + self._target_count * (1 + chunk_count)
        nanoseconds = {
            "bandwidths": smoother_count * observation_count * (20 + 3 * axis_count + smoothed_feature_count / 5),
            "similarities": 4 * reference_fraction * float(data.incidences @ data.incidences),
            "smoother weights": observation_count * (25 + axis_count / 2) * evaluated_targets,
            "terms": (loo_entries + self.point_count * feature_count) * (400 + observation_count / 7),
            "influence": loo_entries * hessian_size / 5,
            "regressions": newton_steps * (observation_count * (50 + hessian_size / 25) + 30 * hessian_size),
            "bases": (observation_count + evaluated_targets) * self._knot_count * (60 + self._knot_count / 5),
        }
        return float(sum(nanoseconds.values()))

    @property
    def memory(self) -> float:
        data, knot_count = self.data, self._knot_count
        target_chunk_size = min(self._target_count, sample_sizes.TARGET_CHUNK_SIZE)
        reused_entries = min(target_chunk_size * self._sample_size, sample_sizes.MAX_REUSED_ENTRIES)
        column_count = max(self._sample_size, self._chunk_size)
        bytes_per_observation = 20 * knot_count + 4 * self._hessian_size + 200 * self._axis_count + 40 * column_count
        return float(
            data.observation_count * bytes_per_observation
            + 260 * max(self._loo_count * self._sample_size, target_chunk_size * self._chunk_size, reused_entries)
            + 40 * knot_count * (knot_count + target_chunk_size)
            + data.feature_count * (56 * self._target_count + 60 * self._mark_count)
            + self.point_count * (3000 + 50 * self._axis_count)
            + 90 * data.presences.nnz
            + 6e6
        )
