"""The beta process prior: a baseline cumulative hazard A₀ and a concentration c."""

from dataclasses import dataclass

import numpy as np

from app.core.arrays import Real
from app.core.limits import MAX_MAGNITUDE, MIN_MAGNITUDE
from app.engine.data.cohort import Cohort
from app.engine.processes.base_measure.parameter_function import PiecewiseLinearFunction

# Keeps differences and multiples of A₀ finite, long after the survival function has underflowed.
_MAX_CUMULATIVE_HAZARD = 1e200


@dataclass(frozen=True)
class WeibullBaseline:
    """The prior mean of the cumulative hazard, A₀(t) = (t / scale)^shape. Shape 1 is the exponential."""

    scale: float
    shape: float = 1.0

    @classmethod
    def from_cohort(cls, cohort: Cohort) -> WeibullBaseline:
        """Return the maximum-likelihood exponential: scale = time at risk / events, counting at least one event."""
        if not cohort.time_at_risk:
            # Every time is 0, so the data have no unit.
            return cls(1.0)
        return cls(float(np.clip(cohort.time_at_risk / max(cohort.event_count, 1), MIN_MAGNITUDE, MAX_MAGNITUDE)))

    def compute_cumulative_hazard(self, time: Real) -> Real:
        """Return A₀(time)."""
        with np.errstate(over="ignore"):
            return np.minimum(np.power(time / self.scale, self.shape), _MAX_CUMULATIVE_HAZARD)

    def invert_cumulative_hazard(self, cumulative_hazard: Real) -> Real:
        """Return the time t with A₀(t) = `cumulative_hazard`."""
        return self.scale * np.power(cumulative_hazard, 1 / self.shape)


@dataclass(frozen=True)
class HazardPrior:
    """A beta process with mean `baseline`. `concentration` is its weight in subjects at risk, as a step function."""

    baseline: WeibullBaseline
    concentration: PiecewiseLinearFunction
