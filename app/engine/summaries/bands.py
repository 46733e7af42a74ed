"""A simultaneous credible band for a nonincreasing curve: the mean ± k scales, with k a quantile of the sup norm.

Posterior paths jump mostly at observed events, whereas the true curve also decreases between them. A scale of one
standard deviation therefore undercovers wherever one more event would matter. The scale is floored by a multiple of
the *jump size*: the decrease that one more event would cause.
"""

from dataclasses import dataclass

import numpy as np

from app.core.arrays import Floats
from app.engine.summaries.estimate import Estimate

# In jump sizes. Both were chosen on simulated trials.
_MIN_SCALE = 5.0
_CONTINUITY_CORRECTION = 0.25


@dataclass(frozen=True, eq=False)
class SimultaneousBand:
    """The center and scale of a band. Each array has shape (times,)."""

    mean: Floats
    scale: Floats
    continuity_correction: Floats

    @classmethod
    def from_moments(cls, mean: Floats, std: Floats, jump_size: Floats) -> SimultaneousBand:
        """Build the band with scale √(std² + (5 · jump_size)²), from the posterior moments at each time."""
        return cls(mean, np.hypot(std, _MIN_SCALE * jump_size), _CONTINUITY_CORRECTION * jump_size)

    def compute_max_deviations(self, values: Floats, time_slice: slice) -> Floats:
        """Return each path's maximum of |value − mean| / scale, shape (paths,).

        Args:
            values: The paths at the times in `time_slice`, shape (times in the slice, paths).
        """
        scale = self.scale[time_slice]
        # Where the scale is 0, every path equals the mean.
        inverse_scale = np.divide(1, scale, out=np.zeros(len(values)), where=scale > 0)
        deviations = values - self.mean[time_slice, None]
        np.abs(deviations, out=deviations)
        deviations *= inverse_scale[:, None]
        return np.asarray(deviations.max(axis=0))

    def compute_bounds(self, max_deviations: Floats, pointwise: Estimate, level: float) -> tuple[Floats, Floats]:
        """Return the lower and upper bounds that contain the fraction `level` of paths, and the pointwise interval."""
        critical_value = np.quantile(max_deviations, level, method="inverted_cdf")
        half_width = critical_value * self.scale + self.continuity_correction
        # Paths are nonincreasing, so monotone bounds exclude none of them.
        low = np.maximum.accumulate((self.mean - half_width)[::-1])[::-1]
        high = np.minimum.accumulate(self.mean + half_width)
        return np.clip(low, 0, pointwise.low), np.clip(high, pointwise.high, 1)
