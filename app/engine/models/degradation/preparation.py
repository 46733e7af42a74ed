"""Turns inspections into the histories that the model is fitted to, and rejects those that it cannot interpret."""

from typing import NamedTuple

import numpy as np

from app.core.arrays import Floats
from app.core.errors import InvalidInputError
from app.engine.data.inspections import Inspections
from app.engine.models.degradation.acceleration import StressDesign, build_stress_design
from app.engine.models.degradation.cycles import Cycles
from app.engine.models.degradation.direction import infer_direction
from app.engine.models.degradation.entry_ages import locate_delayed_entries
from app.engine.models.degradation.maximum_likelihood import validate_identifiability
from app.engine.models.degradation.options import WearOptions
from app.engine.models.degradation.origins import Origins, locate_origins, locate_renewals
from app.engine.models.degradation.scaling import ScaledData
from app.engine.models.degradation.screening.labels import Screening, reject_possible_failures, screen_readings

# A fixed noise cannot explain a decrease of this many standard deviations.
_MAX_Z_SCORE = 100


class PreparedData(NamedTuple):
    """The result of each step. `direction` is 1 if readings increase with wear, and −1 if they decrease."""

    direction: float
    design: StressDesign
    screening: Screening
    cycles: Cycles
    origins: Origins
    scaled: ScaledData

    @property
    def entry_ages(self) -> Floats:
        """Each unit's age at time 0, which is positive only if it was estimated from the unit's wear."""
        return np.asarray(-self.origins.time[:-1][~self.cycles.is_renewed])


def prepare_data(data: Inspections, options: WearOptions) -> PreparedData:
    """Orient and screen the readings, divide them into service cycles, and scale those."""
    direction = infer_direction(data, options.limit, options.start)
    return prepare_screened_data(
        data, options, direction, screen_readings(data, direction, options.limit, enabled=options.screen_readings)
    )


def prepare_screened_data(
    data: Inspections, options: WearOptions, direction: float, screening: Screening
) -> PreparedData:
    """Divide the valid readings into service cycles, and scale those."""
    design = build_stress_design(data, options.stresses)
    cycles = Cycles.from_screening(data, screening)
    origins = locate_origins(cycles, direction, options.limit, options.start)
    locate_delayed_entries(data, cycles, origins, direction, options)
    locate_renewals(cycles, origins, direction)
    reject_possible_failures(data, screening, origins.start[-1], options.limit)
    scaled = ScaledData.from_cycles(cycles, origins, design.matrix, direction, options.limit)
    prepared = PreparedData(direction, design, screening, cycles, origins, scaled)
    if options.fixed.noise is not None:
        _validate_fixed_noise(data, prepared, options.fixed.noise)
    validate_identifiability(scaled, options.fixed)
    return prepared


def _validate_fixed_noise(data: Inspections, prepared: PreparedData, noise: float) -> None:
    scaled = prepared.scaled
    violations = np.flatnonzero(scaled.find_noise_violations(_MAX_Z_SCORE * noise / abs(scaled.wear_unit)))
    if len(violations):
        entry = violations[0]
        cycle = scaled.histories.unit[entry]
        time = scaled.histories.time[entry] * scaled.time_units[cycle] + prepared.origins.time[cycle]
        fault = (
            "has readings that differ" if scaled.histories.replicate_sum_squares[entry] else "stays flat or reverses"
        )
        raise InvalidInputError(
            "noise",
            f'Unit "{data.unit_names[prepared.cycles.unit[cycle]]}" {fault} at time {time:g}, which a noise of '
            f"{noise:g} cannot explain. Omit noise, or increase it.",
        )
