"""Forecasts of each unit and of a new one, in the units of the data."""

from collections.abc import Callable
from functools import partial

import numpy as np

from app.core.arrays import Bools, Floats, Ints
from app.core.chunks import iterate_chunks
from app.engine.models.degradation.observed import interpolate_failure_times, interpolate_readings
from app.engine.models.degradation.options import WearOptions
from app.engine.models.degradation.predictive import PredictiveDistribution
from app.engine.models.degradation.preparation import PreparedData
from app.engine.models.degradation.sample_sizes import CHUNK_SIZE, MonteCarloSizes
from app.engine.summaries.estimate import get_central_probabilities


class UnitForecaster:
    """Forecasts each unit's current cycle and a new unit, in the units of the data."""

    def __init__(
        self,
        prepared: PreparedData,
        options: WearOptions,
        predictive: PredictiveDistribution,
        wear_unit: float,
        sizes: MonteCarloSizes,
    ) -> None:
        self._prepared, self._predictive, self._wear_unit, self._sizes = prepared, predictive, wear_unit, sizes
        self._limit = options.limit
        self._probabilities = get_central_probabilities(options.level)
        cycles = prepared.cycles
        last_entries = cycles.last_entries[cycles.current_cycles]
        self.histories = np.append(cycles.current_cycles, len(cycles.unit))
        self.starts = prepared.origins.start[np.append(~cycles.is_renewed, True)]
        first_readings = cycles.reading[cycles.first_entries[~cycles.is_renewed]]
        self.starts[:-1] = np.where(prepared.entry_ages > 0, first_readings, self.starts[:-1])
        self.failed = np.append(self._is_past_limit(cycles.reading[last_entries]), False)
        self._last_times = np.append(cycles.time[last_entries], 0)
        self._time_units = prepared.scaled.time_units[self.histories]

    def forecast_remaining_life(self) -> Floats:
        """Return the median and the bounds, (3, units + 1)."""
        life = np.zeros((3, len(self.failed)))
        fields, units = np.nonzero(np.tile(~self.failed, (3, 1)))
        life[fields, units] = self._time_units[units] * self._map_chunks(
            self._predictive.compute_life_quantiles, units, self._probabilities[fields]
        )
        return life

    def compute_failure_times(self, remaining_life: Floats) -> Floats:
        """Return the median and the bounds, (3, units + 1). Those of a failed unit come from its readings."""
        prepared = self._prepared
        failure_times: Floats = self._last_times + remaining_life
        failure_times[:, self.failed] = interpolate_failure_times(
            prepared.cycles, prepared.origins, self.histories[self.failed], prepared.direction, self._limit
        )
        return failure_times

    def forecast_readings(self, times: Floats) -> Floats:
        """Return the median and the bounds, (3, units + 1, times)."""
        reading = interpolate_readings(self._prepared.cycles, self.starts, times)
        units, columns, horizon = self._select_future_cells(times)
        # If readings decrease with wear, the highest wear is the lowest reading.
        probabilities = self._probabilities if self._wear_unit > 0 else 1 - self._probabilities
        point_count = self._sizes.point_count
        compute_quantiles = partial(
            self._predictive.compute_reading_quantiles, probabilities=probabilities, point_count=point_count
        )
        wear = self._map_chunks(compute_quantiles, units, horizon)
        reading[:, units, columns] = self._prepared.origins.start[self.histories[units]] + self._wear_unit * wear
        return reading

    def forecast_failure_probability(self, times: Floats, median_reading: Floats) -> Floats:
        """Return the probability of failure by each time, (units + 1, times)."""
        cycles = self._prepared.cycles
        renewal_times = np.append(cycles.time[cycles.first_entries] * cycles.is_renewed, 0)[self.histories]
        is_current = times >= renewal_times[:, None]
        probability = (self.failed[:, None] & is_current & self._is_past_limit(median_reading)).astype(float)
        units, columns, horizon = self._select_future_cells(times)
        probability[units, columns] = 1
        is_working = ~self.failed[units]
        units, columns, horizon = units[is_working], columns[is_working], horizon[is_working]
        probability[units, columns] = self._map_chunks(self._predictive.compute_failure_probability, units, horizon)
        return np.maximum.accumulate(probability, axis=1)

    def _is_past_limit(self, reading: Floats) -> Bools:
        return np.asarray(self._prepared.direction * (reading - self._limit) >= 0)

    def _select_future_cells(self, times: Floats) -> tuple[Ints, Ints, Floats]:
        """Return the unit, the column and the scaled horizon of each time that follows a unit's last reading."""
        units, columns = np.nonzero(times > self._last_times[:, None])
        return units, columns, (times[columns] - self._last_times[units]) / self._time_units[units]

    def _map_chunks(self, compute: Callable[[Ints, Floats], Floats], units: Ints, values: Floats) -> Floats:
        """Apply `compute` to the units' histories in chunks, to bound its memory."""
        histories = self.histories[units]
        chunks = iterate_chunks(max(len(units), 1), CHUNK_SIZE // self._sizes.sample_count)
        return np.concatenate([compute(histories[chunk], values[chunk]) for chunk in chunks], axis=-1)
