"""Converts service cycles to dimensionless histories, on which the priors are stated."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from app.core.arrays import Bools, Floats
from app.core.errors import NonIdentifiableError
from app.engine.models.degradation.acceleration import estimate_pilot_coefficients
from app.engine.models.degradation.cycles import Cycles
from app.engine.models.degradation.histories import Histories
from app.engine.models.degradation.origins import Origins

# The filter is sequential, so a longer history is thinned. A subset of the readings has the same model.
MAX_HISTORY_LENGTH = 200
# A smaller increment, relative to the typical wear, is floating-point error.
MIN_INCREMENT = 1e-13


@dataclass(frozen=True)
class ScaledData:
    """The histories have a unit for each service cycle, and a last one, with no entries, for a new unit.

    Attributes:
        wear_unit: The change in the reading for a wear of 1. It is negative if readings decrease with wear.
        time_units: For each history, the duration of a scaled time of 1. They differ by the pilot acceleration.
        failure_wear: For each history, the wear at the limit.
        pilot_coefficients: The coefficients of the standardized stresses that `time_units` already include.
        start_is_assumed: Whether a start of 0 was assumed.
    """

    histories: Histories
    wear_unit: float
    time_units: Floats
    failure_wear: Floats
    pilot_coefficients: Floats
    start_is_assumed: bool

    @classmethod
    def from_cycles(cls, cycles: Cycles, origins: Origins, stress: Floats, direction: float, limit: float) -> Self:
        """Scale the cycles. `stress` is standardized, (units + 1, stresses)."""
        age = cycles.time - origins.time[cycles.cycle]
        wear = direction * (cycles.reading - origins.start[cycles.cycle])
        histories = Histories(
            source=np.arange(len(age)),
            unit=cycles.cycle,
            time=age,
            wear=wear,
            replicate_count=cycles.replicate_count,
            replicate_sum_squares=cycles.replicate_sum_squares,
            start_noise_ratio=origins.noise_ratio,
            start_variance=origins.variance,
            has_unknown_age=origins.has_unknown_age,
            virtual_age=np.append(age[cycles.first_entries], 0) * origins.has_virtual_age,
            stress=stress[np.append(cycles.unit, -1)],
        )
        histories = histories.select_entries(age > 0).thin_entries(MAX_HISTORY_LENGTH)
        # To bound the work for a unit that is renewed often, its oldest cycles are omitted.
        totals = np.cumsum(histories.lengths[:-1])
        later_entry_counts = totals[cycles.current_cycles[cycles.unit]] - totals
        histories = histories.clear_units(later_entry_counts >= MAX_HISTORY_LENGTH)
        if histories.wear[histories.last_entries].sum() <= 0:
            raise NonIdentifiableError(
                "data",
                f"The readings do not move from their start, {np.median(origins.start[:-1]):g}, toward the limit, "
                f"{limit:g}. Check start and limit, or add later readings.",
            )
        coefficients = estimate_pilot_coefficients(histories)
        factors = np.exp(np.clip(histories.stress @ coefficients, -200, 200))
        time_units = np.median((histories.time * factors[histories.unit])[histories.last_entries]) / factors
        histories = replace(
            histories, time=histories.time / time_units[histories.unit], virtual_age=histories.virtual_age / time_units
        )
        failure_wear = direction * (limit - origins.start)
        data = cls(histories, direction, time_units, failure_wear, coefficients, origins.is_assumed)._rescale_wear()
        # A variance as large as the typical wear's square is a diffuse prior for the start.
        start_variance = np.where(origins.is_free, 1, data.histories.start_variance)
        return replace(data, histories=replace(data.histories, start_variance=start_variance))

    def exclude_units(self, is_excluded: Bools) -> Self:
        """Return the data as if these units were new, with the wear rescaled to suit the priors."""
        failure_wear = np.where(is_excluded, self.failure_wear[-1], self.failure_wear)
        return replace(
            self, histories=self.histories.clear_units(is_excluded), failure_wear=failure_wear
        )._rescale_wear()

    def _rescale_wear(self) -> Self:
        histories = self.histories
        size = float(np.abs(histories.wear[histories.last_entries]).mean())
        histories = replace(
            histories,
            wear=histories.wear / size,
            replicate_sum_squares=histories.replicate_sum_squares / size**2,
            start_variance=histories.start_variance / size**2,
        )
        return replace(
            self, histories=histories, wear_unit=self.wear_unit * size, failure_wear=self.failure_wear / size
        )

    @property
    def min_noise(self) -> float:
        """The noise of rounding, if flat readings show it. Below this value the likelihood is unbounded."""
        increments = np.abs(self.histories.increments)
        if (increments >= MIN_INCREMENT).all():
            return 0.0
        # Rounded increments differ by multiples of the resolution. Each first one depends on a start, which may not.
        gaps = np.append(increments, np.diff(np.sort(increments[self.histories.step > 0])))
        return float(gaps[gaps >= MIN_INCREMENT].min() / np.sqrt(12))

    @cached_property
    def max_rounding_error(self) -> float:
        """The largest standard deviation of rounding that leaves the distinct readings distinct."""
        gaps = np.diff(np.unique(np.append(self.histories.wear, 0)))
        return float(gaps[gaps >= MIN_INCREMENT].min() / np.sqrt(12))

    def find_noise_violations(self, tolerance: float) -> Bools:
        """Return which entries have replicates that differ, or a wear that decreases, by `tolerance` or more."""
        histories = self.histories
        has_exact_origin = (histories.step > 0) | (histories.start_variance[histories.unit] == 0)
        decreases = has_exact_origin & (histories.increments < MIN_INCREMENT - tolerance)
        return np.asarray(decreases | (histories.replicate_sum_squares > tolerance**2))
