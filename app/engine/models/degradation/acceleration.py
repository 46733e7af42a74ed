"""Accelerated degradation: stress multiplies a unit's age by exp(Σ coefficient · φ(stress)).

See Meeker, Escobar and Lu (1998). φ is −1/(kT) for `arrhenius`, log for `power` and the identity for `log_linear`.
"""

from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np
from scipy import constants

from app.core.arrays import Floats
from app.core.errors import InvalidInputError, NonIdentifiableError
from app.engine.data.inspections import Inspections
from app.engine.models.degradation.histories import Histories

type AccelerationModel = Literal["arrhenius", "power", "log_linear"]

_BOLTZMANN_EV = constants.k / constants.e
_LOWER_BOUNDS = {"arrhenius": -constants.zero_Celsius, "power": 0, "log_linear": -np.inf}
# A use stress further than this many standard deviations from the tested ones would overflow the time scale.
_MAX_EXTRAPOLATION = 100


class Stress(NamedTuple):
    """How a stress accelerates wear, and its value for a new unit."""

    model: AccelerationModel
    use_value: float


class StressDesign(NamedTuple):
    """The standardized φ(stress), (units + 1, stresses), with a last row for a new unit, and the divisors of φ."""

    matrix: Floats
    std: Floats


def build_stress_design(data: Inspections, stresses: Mapping[str, Stress]) -> StressDesign:
    """Transform and standardize the stresses, in the order of `stresses`."""
    columns = np.zeros((data.unit_count + 1, len(stresses)))
    for index, (name, (model, use_value)) in enumerate(stresses.items()):
        requirement = f"must exceed {_LOWER_BOUNDS[model]:g} for the {model} model."
        if (is_invalid := data.stress[name] <= _LOWER_BOUNDS[model]).any():
            row = int(is_invalid.argmax())
            raise data.make_row_error(row, f'Stress "{name}" is {data.stress[name][row]:g}, and {requirement}')
        if use_value <= _LOWER_BOUNDS[model]:
            raise InvalidInputError("use_stress", f'"{name}" is {use_value:g}, and {requirement}')
        values = np.full(data.unit_count + 1, use_value, dtype=float)
        values[data.unit] = data.stress[name]
        if np.ptp(values[:-1]) == 0:
            raise NonIdentifiableError(
                "stress",
                f'Every unit has the stress "{name}" at {values[0]:g}, and one level does not determine its effect. '
                "Add units at another level, or omit this stress.",
            )
        columns[:, index] = _transform_stress(values, model)
    std = columns[:-1].std(axis=0)
    matrix = (columns - columns[:-1].mean(axis=0)) / std
    if (np.abs(matrix[-1]) > _MAX_EXTRAPOLATION).any():
        raise InvalidInputError("use_stress", "It is too far from the tested stresses. Give it in the same units.")
    return StressDesign(matrix, std)


def estimate_pilot_coefficients(histories: Histories) -> Floats:
    """Return starting values, by least squares of log wear on log time and the standardized stresses.

    Raises:
        NonIdentifiableError: The stresses of the units that were read after time 0 are collinear.
    """
    stress = histories.stress[histories.unit]
    if not stress.size:
        return np.zeros(stress.shape[1])
    predictors = np.column_stack([np.ones(len(stress)), stress])
    if np.linalg.matrix_rank(predictors, rtol=1e-6) < predictors.shape[1]:
        raise NonIdentifiableError(
            "stress",
            "Among the units with readings after time 0, a stress is constant or is determined by the others, so its "
            "effect cannot be estimated. Add units at other combinations, or omit a stress.",
        )
    # The absolute value treats wear that is below the noise as being of the size of the noise.
    magnitude = np.abs(histories.wear)
    log_wear = np.log(np.maximum(magnitude, magnitude[magnitude > 0].min() / 2))
    log_time = np.log(histories.time)
    exponent = np.clip(np.linalg.lstsq(np.column_stack([log_time, predictors]), log_wear)[0][0], 0.3, 3)
    return np.asarray(np.linalg.lstsq(predictors, log_wear / exponent - log_time)[0][1:])


def _transform_stress(values: Floats, model: AccelerationModel) -> Floats:
    match model:
        case "arrhenius":
            return -1 / (_BOLTZMANN_EV * (values + constants.zero_Celsius))
        case "power":
            return np.log(values)
        case "log_linear":
            return values
