"""Parameters of the gamma degradation model.

G(wear) increases over (s, t] by Gamma(v(t) − v(s)) times the unit's scale, whose inverse is gamma between units. In the
basic model G is the identity, v(t) = shape · t^exponent, and a unit's scale is constant (Lawless and Crowder 2004). In
the extended model the rate depends on the accumulated wear, as in Paris's law, the exponent changes at
a few knots, and a unit's log scale is an Ornstein–Uhlenbeck process with a linear trend. Either may have a run-in term
added to G(wear), and stress multiplies t in all of these.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from app.core.arrays import Floats, Ints, Real
from app.engine.models.degradation.histories import Histories

KNOT_COUNT = 4
# These replace 0 in formulas that divide by a shape or by the variance of a unit's rate.
MIN_SHAPE = 1e-100
MIN_VARIANCE = 1e-30
_MAX_LOG_GROWTH = 100


@dataclass(frozen=True)
class Extension:
    """The additional parameters of the extended model. The last axis of an array indexes parameter samples.

    Attributes:
        size_exponent: The rate is proportional to |initial_size + wear|^size_exponent, as in Paris's law.
        initial_size: The size of the crack at wear 0. A negative value is minus the asymptote of the wear.
        volatility: The diffusion coefficient of a unit's log scale.
        reversion_rate: The rate of mean reversion of that log scale.
        trend_std: The standard deviation between units of its linear trend.
        log_exponent_changes: The change in the log of the time exponent at each knot, (knots, samples).
        knot_times: (knots,).
        max_wear: G is linear beyond this wear. Otherwise wear could become infinite, or stop.
    """

    size_exponent: Floats
    initial_size: Floats
    volatility: Floats
    reversion_rate: Floats
    trend_std: Floats
    log_exponent_changes: Floats
    knot_times: Floats
    max_wear: float

    @property
    def transform_power(self) -> Floats:
        """The Box–Cox power of the size in G. It avoids 0, where G is a logarithm."""
        return np.where(self.size_exponent == 1, 1e-7, 1 - self.size_exponent)


@dataclass(frozen=True)
class RunIn:
    """Brownian motion on the clock 1 − exp(−t/duration), whose total has this `mean` and `std`. Each is (samples,)."""

    mean: Floats
    std: Floats
    duration: Floats


class Increment(NamedTuple):
    """`factor` × G(wear) increases by the unit's scale × Gamma(shape) + Normal(run_in_mean, run_in_variance)."""

    shape: Floats
    run_in_mean: Real
    run_in_variance: Real
    factor: Real

    def select_rows(self, rows: Ints) -> Increment:
        """Index the first axis of each field that is an array."""
        others = (value[rows] if isinstance(value, np.ndarray) else value for value in self[1:])
        return Increment(self.shape[rows], *others)


@dataclass(frozen=True)
class StressEffects:
    """Coefficients of the standardized stresses, each (stresses, samples).

    Attributes:
        time: In the log of the factor that multiplies a unit's age.
        shape: In the log of a factor that multiplies both v and G, which changes the variance of wear but not its
            mean. Without it, the many increments' variance would determine `time`, instead of the units' rates.
        tested_range: The least and greatest tested stresses, (2, stresses). `shape` is not extrapolated beyond them.
    """

    time: Floats
    shape: Floats
    tested_range: Floats


@dataclass(frozen=True)
class Parameters:
    """A batch of parameter samples, in the units of `Histories`. Each array is (samples,).

    Attributes:
        shape: v(1).
        scale: The inverse of the mean of the units' rate parameters.
        exponent: The power of time in v.
        unit_spread: The coefficient of variation of the rate parameter between units.
        noise: The standard deviation of a reading's error.
        entry_age: The age at time 0 of the units whose age is unknown.
        age_scores: The standardized error of the log of a virtual age. It is drawn for forecasts, and not fitted.
    """

    shape: Floats
    scale: Floats
    exponent: Floats
    unit_spread: Floats
    noise: Floats
    extension: Extension | None = None
    run_in: RunIn | None = None
    stress_effects: StressEffects | None = None
    entry_age: Floats | None = None
    age_scores: Floats | None = None

    def __len__(self) -> int:
        return len(self.shape)

    def accelerate_time(self, time: Floats, stress: Floats) -> Floats:
        """Return the equivalent time at the reference stress, for times (n, 1) and stresses (n, stresses)."""
        if not self.stress_effects:
            return time
        return np.asarray(time * np.exp(np.clip(stress @ self.stress_effects.time, -_MAX_LOG_GROWTH, _MAX_LOG_GROWTH)))

    def compute_shape_factor(self, stress: Floats) -> Real:
        """Return the factor that multiplies both v and G, (n, samples), for stresses (n, stresses)."""
        if not self.stress_effects:
            return 1.0
        return np.exp(np.clip(stress, *self.stress_effects.tested_range) @ self.stress_effects.shape)

    def compute_increment(self, histories: Histories, units: Ints, start_time: Floats, end_time: Floats) -> Increment:
        """Return the distribution of the increment of G(wear), for `units` (n,) and times (n, 1) or (n, samples)."""
        stress = histories.stress[units]
        if self.age_scores is not None and histories.virtual_age.any():
            errors = self._compute_age_errors(histories, units, self.age_scores)
            start_time, end_time = np.where(start_time > 0, start_time + errors, 0), end_time + errors
        if self.entry_age is not None:
            entry_ages = histories.has_unknown_age[units, None] * self.entry_age
            start_time, end_time = start_time + entry_ages, end_time + entry_ages
        start_time, end_time = self.accelerate_time(start_time, stress), self.accelerate_time(end_time, stress)
        factor = self.compute_shape_factor(stress)
        shape = factor * self.shape * (self._compute_growth(end_time) - self._compute_growth(start_time)) + MIN_SHAPE
        if not self.run_in:
            return Increment(shape, 0.0, 0.0, factor)
        fraction = np.exp(-start_time / self.run_in.duration) - np.exp(-end_time / self.run_in.duration)
        return Increment(
            shape, factor * self.run_in.mean * fraction, (factor * self.run_in.std) ** 2 * fraction, factor
        )

    def _compute_age_errors(self, histories: Histories, units: Ints, scores: Floats) -> Floats:
        """Return the true age less the virtual age, (units, samples).

        The log of the wear at an age has the variance 1/v(age) plus that of the unit's log rate, which its later
        readings reduce. The log of the age at which a wear is reached has 1/exponent² times that variance.
        """
        ages = histories.virtual_age[units, None]
        entry_shape = self.shape * self._compute_growth(ages) + MIN_SHAPE
        last_ages = np.maximum(histories.last_times[units, None], ages)
        later_shape = self.shape * (self._compute_growth(last_ages) - self._compute_growth(ages))
        variance = 1 / entry_shape + 1 / (1 / (self.unit_spread**2 + MIN_VARIANCE) + later_shape)
        return np.asarray(ages * np.expm1(scores * np.minimum(np.sqrt(variance) / self.exponent, 1)))

    def _compute_growth(self, time: Floats) -> Floats:
        """Return v(time)/v(1), whose log is piecewise linear in log time."""
        with np.errstate(divide="ignore", over="ignore"):
            log_time = np.log(time)
            log_growth = log_time * self.exponent
            if self.extension:
                log_knots = np.log(self.extension.knot_times)
                exponents = self.exponent * np.exp(np.cumsum(self.extension.log_exponent_changes, axis=0))
                exponent_changes = np.diff(exponents, axis=0, prepend=self.exponent[None])
                for log_knot, change in zip(log_knots, exponent_changes, strict=True):
                    log_growth += (np.maximum(log_time, log_knot) - max(log_knot, 0)) * change
        return np.asarray(np.exp(np.minimum(log_growth, _MAX_LOG_GROWTH)))

    def transform_wear(self, wear: Floats) -> tuple[Floats, Real]:
        """Return G(wear) and its derivative. G(0) = 0 and G(1) = 1."""
        if not self.extension:
            return wear, 1.0
        power, initial_size = self.extension.transform_power, self.extension.initial_size
        clipped = np.clip(wear, 0, self.extension.max_wear)
        log_size = np.log1p(clipped / initial_size)
        normalizer = np.expm1(power * np.log1p(1 / initial_size))
        slope = np.exp((power - 1) * log_size) * (power / (initial_size * normalizer))
        return np.expm1(power * log_size) / normalizer + slope * (wear - clipped), slope

    def inverse_transform_wear(self, transformed: Floats) -> Floats:
        """Return the wear at which G equals `transformed`, (..., samples, draws)."""
        if not self.extension:
            return transformed
        power, initial_size = self.extension.transform_power[:, None], self.extension.initial_size[:, None]
        ends, slopes = self.transform_wear(np.array([[0], [self.extension.max_wear]]))
        first_slope, last_slope = np.asarray(slopes)[..., None]
        clipped = np.minimum(np.maximum(transformed, 0), ends[1, :, None])
        normalizer = np.expm1(power * np.log1p(1 / initial_size))
        # `log` and `exp` take half the time of `log1p` and `expm1`, and draws do not need the precision.
        log_size = np.log(np.maximum(1 + clipped * normalizer, 1e-15)) / power
        outer_slope = np.where(transformed < 0, first_slope, last_slope)
        return np.asarray(initial_size * (np.exp(log_size) - 1) + (transformed - clipped) / outer_slope)
