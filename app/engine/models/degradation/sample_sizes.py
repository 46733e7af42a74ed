"""Monte Carlo sample sizes of a forecast."""

from typing import NamedTuple, Self

import numpy as np

MAX_LEVEL = 0.999
# The number of posterior samples for the intervals of life quantiles, failure fractions and stress coefficients.
POPULATION_SAMPLE_COUNT = 256
# Forecasts are computed in chunks of about this many values.
CHUNK_SIZE = 32_768


class MonteCarloSizes(NamedTuple):
    """The numbers of posterior samples, and of Latin hypercube points for each forecast reading: powers of 2."""

    sample_count: int
    point_count: int

    @classmethod
    def from_unit_count(cls, unit_count: int, level: float) -> Self:
        """Choose the sizes. With more units, parameter uncertainty matters less and needs fewer samples."""
        sample_count = _round_up_to_power_of_two(np.clip(1800 / (unit_count + 1), 32, 512))
        # At least four points lie beyond each end of an interval.
        min_point_count = 8 / (1 - level)
        return cls(sample_count, _round_up_to_power_of_two(max(np.clip(8 * sample_count, 512, 2048), min_point_count)))


def _round_up_to_power_of_two(value: float) -> int:
    return int(2 ** np.ceil(np.log2(value)))
