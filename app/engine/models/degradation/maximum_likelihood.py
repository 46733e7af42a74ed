"""The maximum likelihood estimate of the basic model."""

from itertools import product
from typing import NamedTuple

import numpy as np

from app.core.arrays import Floats
from app.core.errors import InvalidInputError, NonIdentifiableError
from app.engine.models.degradation.histories import Histories
from app.engine.models.degradation.model_specs import FixedParameters, MapFit, get_tolerance
from app.engine.models.degradation.parameters import Parameters
from app.engine.models.degradation.scaling import ScaledData
from app.engine.numerics.laplace import maximize_with_finite_differences

# The fewest entries that determine a power law and a variance.
MIN_ENTRY_COUNT = 3
# Each of these parameters is a standard deviation raised to this power. The maximum may have that deviation at 0.
_STD_POWERS = {"shape": -2.0, "unit_spread": 1.0, "noise": 1.0}
# This replaces the infinite shape that is estimated when the noise explains all the variation.
_MAX_SHAPE = 1e10
_TIE_TOLERANCE = 1e-4
_TOLERANCE = 1e-3
_MAX_STD = 10.0


class DegradationFit(NamedTuple):
    """The estimate for a new unit, in the units of the data. Wear by time t has the shape mass · t^exponent."""

    mass: float
    exponent: float
    scale: float
    unit_spread: float
    noise: float
    log_likelihood: float


def validate_identifiability(data: ScaledData, fixed: FixedParameters) -> None:
    """Raise an error if the readings are too few for the free parameters."""
    histories = data.histories
    free_names = [name for name in FixedParameters._fields if name not in fixed.values]
    if len(histories) < 2:
        raise NonIdentifiableError(
            "data", "One inspection after time 0 does not determine the variance of wear. Add more."
        )
    if free_names and np.ptp(histories.time) == 0:
        raise NonIdentifiableError(
            "data",
            "Every unit was read at the same single time, which determines neither a trend nor the variance "
            f"components. Add readings at another time, or fix {' and '.join(free_names)} in model.",
        )
    if len(histories) < MIN_ENTRY_COUNT and fixed.exponent is None:
        raise NonIdentifiableError(
            "data", "A power law fits any two readings exactly. Add a third, or fix exponent in model, such as at 1."
        )


def fit_maximum_likelihood(data: ScaledData, fixed: FixedParameters, modes: list[MapFit]) -> DegradationFit:
    """Return the highest of the likelihood's local maxima near the posterior `modes`."""
    histories = data.histories
    maxima = (_maximize_likelihood(histories, mode) for mode in modes)
    estimate, log_likelihood = max(maxima, key=lambda maximum: maximum[1])
    wear_unit = abs(data.wear_unit)
    variance = 1 / estimate.shape[0] + estimate.noise[0] ** 2
    if histories.lengths.max() == 1:
        # With one reading of each unit, the unit spread may validly explain all the variation.
        variance += estimate.unit_spread[0] ** 2
    if fixed.noise in (None, 0) and variance < 100 / _MAX_SHAPE:
        raise NonIdentifiableError(
            "data",
            "The readings lie exactly on smooth curves, so they do not determine the variance of wear. Add readings, "
            "or fix noise in model at the gauge's standard deviation.",
        )
    shape_factor = np.ravel(estimate.compute_shape_factor(histories.stress[-1:]))[0]
    with np.errstate(over="ignore"):
        unit_time = estimate.accelerate_time(1 / data.time_units[-1:, None], histories.stress[-1:])
        mass = float(shape_factor * estimate.shape[0] * unit_time[0, 0] ** estimate.exponent[0])
    if not 0 < mass < np.inf:
        raise InvalidInputError(
            "time",
            "The fitted mass is outside the floating-point range. If the times are calendar years or timestamps, give "
            "ages, counted from when each unit was new. Otherwise use a time unit that brings them nearer to 1.",
        )
    return DegradationFit(
        mass=mass,
        exponent=float(estimate.exponent[0]),
        scale=float(estimate.scale[0] * wear_unit / shape_factor),
        unit_spread=float(estimate.unit_spread[0]),
        noise=float(estimate.noise[0] * wear_unit) if fixed.noise is None else fixed.noise,
        log_likelihood=float(log_likelihood - histories.replicate_count.sum() * np.log(wear_unit)),
    )


def _maximize_likelihood(histories: Histories, mode: MapFit) -> tuple[Parameters, float]:
    """Maximize over signed multiples of each standard deviation, so that a maximum at 0 is an interior point."""
    spec, laplace = mode
    powers = np.array([_STD_POWERS.get(name, 0) for name in spec.names])
    is_signed = powers != 0
    shape_index = spec.names.index("shape")

    def convert_to_coordinates(points: Floats) -> Floats:
        coordinates = points.copy()
        with np.errstate(divide="ignore"):
            log_multiples = np.log(np.abs(points[:, is_signed]))
        coordinates[:, is_signed] = laplace.mode[is_signed] + powers[is_signed] * log_multiples
        coordinates[:, shape_index] = -np.logaddexp(-coordinates[:, shape_index], -np.log(_MAX_SHAPE))
        return coordinates

    maximum = maximize_with_finite_differences(
        lambda points: spec.log_likelihood(histories, convert_to_coordinates(points)),
        np.where(is_signed, 1, laplace.mode),
        tolerance=get_tolerance(histories, _TOLERANCE),
        max_std=_MAX_STD,
        initial_axes=laplace.covariance_sqrt / np.where(is_signed, powers, 1)[:, None],
    ).mode
    # Candidates with a standard deviation of exactly 0 come first, and so are preferred in a tie.
    choices = [(0, value) if power > 0 else (value,) for value, power in zip(maximum, powers, strict=True)]
    candidates = np.vstack([convert_to_coordinates(np.array(list(product(*choices)))), laplace.mode])
    log_likelihoods = spec.log_likelihood(histories, candidates)
    best = int(np.argmax(log_likelihoods >= log_likelihoods.max() - _TIE_TOLERANCE))
    return spec.make_parameters(candidates[[best]]), float(log_likelihoods[best])
