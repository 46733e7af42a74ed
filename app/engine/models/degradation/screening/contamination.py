"""The model of errors in inspection records, which both the screening and the case diagnostics use.

Each reading is, independently, an outlier or the first after a renewal with a small prior probability. An outlier's
density depends on neither its unit nor its time.
"""

from typing import NamedTuple, Self

import numpy as np

from app.core.arrays import Floats

# Prior probabilities for each reading. A repair is a partial renewal, and a shift is a lasting change of level.
OUTLIER_PROBABILITY = 0.005
RENEWAL_PROBABILITY = 0.02
REPAIR_PROBABILITY = 0.001
SHIFT_PROBABILITY = 1e-5
# The range of an outlier's magnitude, and the width of the point mass at 0, relative to the scale of the readings.
_MAGNITUDE_RANGE = (0.05, 1e6)
_ZERO_WIDTH = 0.01


class OutlierDistribution(NamedTuple):
    """An equal mixture of a Cauchy distribution, one whose magnitude is log-uniform, and a point mass at 0.

    They describe a reading of another unit or time, a misplaced decimal point or a missing-value code, and a blank.
    """

    center: float
    scale: float

    @classmethod
    def from_readings(cls, readings: Floats) -> Self:
        """Take the median and twice the interquartile range."""
        lower, median, upper = np.quantile(readings, [0.25, 0.5, 0.75], method="nearest")
        return cls(float(median), float(2 * (upper - lower) or np.ptp(readings) or 1))

    def log_density(self, readings: Floats) -> Floats:
        smallest, largest = _MAGNITUDE_RANGE
        cauchy = -np.log(np.pi) - 2 * np.log(np.hypot(1, (readings - self.center) / self.scale))
        log_uniform = -np.log(np.abs(readings) / self.scale + smallest) - np.log(2 * np.log(largest / smallest))
        zero = np.where(readings == 0, -np.log(_ZERO_WIDTH), -np.inf)
        return np.asarray(np.logaddexp.reduce([cauchy, log_uniform, zero]) - np.log(3 * self.scale))
