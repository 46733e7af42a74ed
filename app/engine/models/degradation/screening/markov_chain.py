"""A hidden Markov model of each unit's readings, which assumes no shape of the wear curve.

- A valid reading differs from the previous valid one by the expected wear plus a two-piece Student t residual. The
  expected wear comes from the median slope of the adjacent intervals. A decrease must also be plausible as noise.
- After a renewal, the reading is near that of a new unit; after a partial repair it is anywhere behind the last.
- A level shift of any other kind has no interpretation.

The residual's scales and degrees of freedom are estimated from the table, so wear that normally comes in jumps is not
mistaken for outliers. All readings are oriented to increase with wear, and divided by twice their interquartile range.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from app.core.arrays import Bools, Floats, Ints
from app.engine.models.degradation.screening.contamination import (
    OUTLIER_PROBABILITY,
    RENEWAL_PROBABILITY,
    REPAIR_PROBABILITY,
    SHIFT_PROBABILITY,
)
from app.engine.models.degradation.screening.residuals import (
    TAIL_PROBABILITIES,
    TwoPieceT,
    compute_t_log_density,
    estimate_location_and_scale,
    estimate_noise_bound,
)
from app.engine.models.degradation.screening.viterbi import run_viterbi

# A renewal or a level shift is at least this large. Smaller steps are left to the degradation model.
_MIN_STEP = 0.2
# Lower bounds of the residual scale, absolute and relative to the median increment. Smaller errors do no harm.
_MIN_SCALE = 0.002
_MIN_RELATIVE_SCALE = 0.15
# A decrease by this fraction of a unit's range, if noise cannot explain it, is never wear, however slow the unit.
_RESET_FRACTION = 0.75
# The probability that the local slope overstates the wear across an outlier.
_SLOPE_ERROR_PROBABILITY = 0.1
# The longest run of outliers, and the number of intervals on each side that give the local slope.
_WINDOW = 4
# A unit whose standardized residuals are all below this bound has only valid readings, and is not decoded.
_MAX_Z_SCORE = 4


class States(NamedTuple):
    """Which rows are valid, which of those follow a renewal, and which follow a level shift."""

    is_valid: Bools
    is_renewal: Bools
    is_shift: Bools


@dataclass(frozen=True)
class MarkovChain:
    """The fitted model. Arrays have one entry for each distinct row, sorted by unit and time.

    Attributes:
        step: The row's index within its unit.
        level: The reading less the expected wear since time 0, which is constant along a smooth history.
        variance: The cumulative variance of `level` since time 0, in units of a typical interval's.
        unit_range: The range of the readings of the row's unit.
        min_reset: For the row's unit, the smallest decrease that is a return to near the start.
        fall_scale: The scale of a decrease, which only noise can cause.
        run_in: The median excess wear in an interval that begins at time 0.
    """

    step: Ints
    wear: Floats
    level: Floats
    variance: Floats
    unit_range: Floats
    min_reset: Floats
    residual: TwoPieceT
    fall_scale: float
    run_in: float

    @classmethod
    def from_readings(cls, unit: Ints, time: Floats, wear: Floats) -> Self | None:
        """Estimate the parameters, or return None if there are too few intervals."""
        step = np.arange(len(unit)) - np.searchsorted(unit, unit)
        duration = np.where(step > 0, np.diff(time, prepend=0), time)
        ends = np.flatnonzero((step > 0) & (duration > 0))
        if len(ends) < _WINDOW:
            return None
        increments = wear[ends] - wear[ends - 1]
        slopes = increments / duration[ends]
        local_slopes = np.full(len(unit), np.median(slopes))
        local_slopes[ends] = _compute_local_slopes(unit[ends], slopes)
        # A unit's first interval, from time 0, takes the slope of its second.
        seconds = ends[step[ends] == 1]
        local_slopes[seconds - 1] = local_slopes[seconds]

        # As in a gamma process, the variance is proportional to the duration and to the square of the unit's rate.
        relative_rates = np.maximum(np.abs(local_slopes) / (np.median(np.abs(slopes)) or np.inf), 1)
        variances = relative_rates**2 * duration / np.median(duration[ends])
        residuals = increments - (local_slopes * duration)[ends]
        is_initial = time[ends - 1] == 0
        run_in, run_in_std = estimate_location_and_scale(residuals[is_initial]) if is_initial.sum() > 2 else (0, 0)
        residuals[is_initial] -= run_in
        level = wear - _accumulate_within_units(local_slopes * duration, step) - run_in * (time > 0)

        # Flat readings show rounding, which the median residual does not measure.
        is_flat = increments == 0
        resolution = float(np.abs(increments[~is_flat]).min(initial=1)) if is_flat.any() else 0
        min_scale = max(_MIN_SCALE, resolution / 2, _MIN_RELATIVE_SCALE * float(np.median(increments)))
        residual = TwoPieceT.from_residuals(residuals, np.sqrt(1 + variances[ends]), min_scale)
        variances[ends[is_initial]] += (run_in_std / residual.scales.mean()) ** 2
        # The bounds keep frequent renewals from passing for noise.
        typical_fall = -np.quantile(increments, TAIL_PROBABILITIES[0], method="higher")
        fall_scale = float(np.clip(typical_fall, 0.5 * residual.scales[0], 1.5 * residual.scales[0]))
        offsets = np.flatnonzero(step == 0)
        unit_range = (np.maximum.reduceat(wear, offsets) - np.minimum.reduceat(wear, offsets))[unit]
        max_noise = max(estimate_noise_bound(increments), float(typical_fall), resolution, _MIN_SCALE)
        min_reset = np.maximum(3 * max_noise, _RESET_FRACTION * unit_range)
        variance = _accumulate_within_units(variances, step)
        return cls(step, wear, level, variance, unit_range, min_reset, residual, fall_scale, run_in)

    def decode_states(self, outlier_log_densities: Floats) -> States:
        """Return the most probable path, given each row's log density as an outlier."""
        is_valid = np.ones(len(self.step), dtype=bool)
        is_renewal, is_shift = np.zeros((2, len(self.step)), dtype=bool)
        if len(rows := self._select_suspect_units()):
            step, lags = self.step[rows], np.arange(1, _WINDOW + 2)
            pairs = rows[:, None], np.maximum(rows[:, None] - lags, 0)
            components = np.array(
                [
                    self._compute_wear_log_density(*pairs),
                    self._compute_renewal_log_density(*pairs),
                    self._compute_shift_log_density(*pairs),
                ]
            )
            transitions = np.where(lags <= step[:, None], components.max(axis=0), -np.inf)
            # Relative to the path on which every row is an outlier, skipped rows contribute nothing.
            outliers = np.log(OUTLIER_PROBABILITY) + outlier_log_densities[rows]
            initial = self._compute_initial_log_density(rows)
            is_valid[rows], lag_index = run_viterbi(step, initial - outliers, transitions - outliers[:, None])
            state = components[:, np.arange(len(rows)), lag_index].argmax(axis=0) * is_valid[rows] * (lag_index >= 0)
            is_renewal[rows], is_shift[rows] = state == 1, state == 2
        return States(is_valid, is_renewal, is_shift)

    def _select_suspect_units(self) -> Ints:
        """Return the rows of the units that have a large residual or a large decrease."""
        rows = np.flatnonzero(self.step > 0)
        residuals = self.level[rows] - self.level[rows - 1]
        scales = self.residual.scales[(residuals > 0).astype(int)] * self._compute_multipliers(rows, rows - 1)
        falls = self.wear[rows - 1] - self.wear[rows]
        is_suspect = np.maximum(np.abs(residuals) / scales, falls / self.fall_scale) > _MAX_Z_SCORE
        is_suspect |= falls > self.min_reset[rows]
        unit = np.cumsum(self.step == 0)
        return np.flatnonzero(np.isin(unit, unit[rows[is_suspect]]))

    def _compute_multipliers(self, rows: Ints, previous: Ints) -> Floats:
        """Return the scale of the residual between two rows, relative to the fitted one."""
        return np.asarray(np.sqrt(1 + np.abs(self.variance[rows] - self.variance[previous])))

    def _compute_diffuse_log_density(self, rows: Ints) -> Floats:
        return compute_t_log_density(self.wear[rows], 1, 1)

    def _compute_initial_log_density(self, rows: Ints) -> Floats:
        """Return the log density of each row as its unit's first valid one. A few units start anywhere."""
        start_level, start_std = estimate_location_and_scale(self.level[self.step == 0])
        std = np.hypot(start_std, self.residual.scales.max() * np.sqrt(1 + self.variance[rows]))
        typical = compute_t_log_density(self.level[rows] - start_level, std)
        return np.asarray(
            np.logaddexp(typical, np.log(4 * OUTLIER_PROBABILITY) + self._compute_diffuse_log_density(rows))
        )

    def _compute_wear_log_density(self, rows: Ints, previous: Ints) -> Floats:
        """Return the log density of `rows` as the next valid readings after `previous`, with continued wear."""
        residuals, falls = self.level[rows] - self.level[previous], self.wear[previous] - self.wear[rows]
        log_densities = self.residual.log_density(residuals, self._compute_multipliers(rows, previous))
        noise_only = compute_t_log_density(falls, self.fall_scale, self.residual.degrees_of_freedom[0])
        log_densities = np.where(falls > 0, np.minimum(log_densities, noise_only), log_densities)
        # An outlier is an input of the local slope, so across one the increase may be anything up to the expected wear.
        is_slower = (rows - previous > 1) & (falls < 0) & (residuals < 0)
        slower = np.log(_SLOPE_ERROR_PROBABILITY / np.maximum(-falls - residuals, self.residual.scales[0]))
        log_densities = np.where(is_slower, np.maximum(log_densities, slower), log_densities)
        return np.where(falls > self.min_reset[rows], -np.inf, log_densities)

    def _compute_renewal_log_density(self, rows: Ints, previous: Ints) -> Floats:
        """Return the log of probability × density with a renewal or a repair at an unknown time in the interval."""
        falls = self.wear[previous] - self.wear[rows]
        half_wear = np.abs(self.level[previous] - self.level[rows] - falls + self.run_in) / 2
        start_level, start_std = estimate_location_and_scale(self.level[self.step == 0])
        residual_std = self.residual.scales.max() * self._compute_multipliers(rows, previous)
        std = np.sqrt(start_std**2 + residual_std**2 + half_wear**2)
        # The new part resembles the other units, or this unit's first part.
        levels, first_levels = self.wear[rows] - half_wear, self.level[rows - self.step[rows]]
        distances = np.minimum(np.abs(levels - start_level), np.abs(levels - first_levels))
        replaced = np.log(RENEWAL_PROBABILITY) + compute_t_log_density(distances, std)
        repaired = np.log(REPAIR_PROBABILITY) + self._compute_diffuse_log_density(rows)

        unit_range = self.unit_range[rows]
        min_fall = np.maximum(np.minimum(unit_range / 2, _MIN_STEP), _MAX_Z_SCORE * self.fall_scale)
        is_large = falls > np.minimum(min_fall, self.min_reset[rows])
        # A renewal restores no more than a new part, and an interval longer than a history suggests a mistyped time.
        is_plausible = (levels > np.minimum(start_level, first_levels) - 1) & (half_wear < np.maximum(unit_range, 0.5))
        return np.where(is_large & is_plausible, np.logaddexp(replaced, repaired), -np.inf)

    def _compute_shift_log_density(self, rows: Ints, previous: Ints) -> Floats:
        """Return the log of probability × density with a level shift."""
        is_large = np.abs(self.level[rows] - self.level[previous]) > _MIN_STEP
        return np.where(is_large, np.log(SHIFT_PROBABILITY) + self._compute_diffuse_log_density(rows), -np.inf)


def _compute_local_slopes(unit: Ints, slopes: Floats) -> Floats:
    """Return the median of each interval's neighbours in its unit and the pooled median, which also breaks ties."""
    pooled = np.median(slopes)
    indices = np.arange(len(slopes))
    neighbours = indices[:, None] + np.delete(np.arange(-_WINDOW, _WINDOW + 1), _WINDOW)
    clipped = np.clip(neighbours, 0, len(slopes) - 1)
    is_present = (clipped == neighbours) & (unit[clipped] == unit[:, None])
    values = np.sort(np.column_stack([np.where(is_present, slopes[clipped], np.inf), np.full(len(slopes), pooled)]))
    counts = is_present.sum(axis=1)
    return np.asarray(np.clip(pooled, values[indices, counts // 2], values[indices, (counts + 1) // 2]))


def _accumulate_within_units(values: Floats, step: Ints) -> Floats:
    """Return cumulative sums that restart at each unit, so that an extreme value costs other units no precision."""
    return np.concatenate([np.cumsum(part) for part in np.split(values, np.flatnonzero(step == 0)[1:])])
