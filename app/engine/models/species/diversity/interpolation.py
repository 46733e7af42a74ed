"""Each feature's expected contribution to a random subsample of the data. No model is involved."""

from collections.abc import Callable

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.special import expit, logit

from app.core.arrays import Array, Floats, Ints
from app.engine.data.frequency_counts import FrequencyCounts
from app.engine.models.species.diversity.hill_numbers import compute_hypergeometric_terms, scale_terms
from app.engine.numerics.special import log_pochhammer_ratio

# Terms are computed exactly for all frequencies up to this one.
MAX_EXACT_FREQUENCY = 24
# Above it they are exact at the data's frequencies if these are few, and otherwise interpolated to about six digits.
_MAX_DATA_KNOTS = 64
_KNOT_SPACING = 0.2


def make_term_function(counts: FrequencyCounts, sizes: Ints, orders: Floats) -> Callable[[Array], Floats]:
    """Return a function from frequencies to their expected terms in subsamples; shape (frequencies, sizes, orders).

    It is a cubic spline in the log odds of the frequency, so its cost does not grow with the number of features.
    """
    size, max_frequency = counts.sample_size, counts.frequencies[-1]

    def to_log_odds(frequencies: Array) -> Floats:
        return np.asarray(logit(frequencies / (size + 1)))

    log_odds = np.arange(logit(1 / (size + 1)), logit(max_frequency / (size + 1)), _KNOT_SPACING)
    common_frequencies = counts.frequencies[counts.frequencies > MAX_EXACT_FREQUENCY]
    knots = np.r_[
        np.arange(1, MAX_EXACT_FREQUENCY + 1),
        np.round((size + 1) * expit(log_odds)),
        common_frequencies if common_frequencies.size <= _MAX_DATA_KNOTS else max_frequency,
    ]
    knots = np.unique(np.minimum(knots, size).astype(np.int64))
    spline = CubicSpline(to_log_odds(knots), compute_hypergeometric_terms(knots, size, sizes, orders))

    def compute_terms(frequencies: Array) -> Floats:
        return scale_terms(spline(to_log_odds(frequencies)), frequencies / counts.occurrence_count, orders)

    return compute_terms


def compute_deficit_terms(frequencies: Array, counts: FrequencyCounts, sizes: Ints) -> Floats:
    """Return (r/U) C(M − r, t) / C(M − 1, t), whose sum over features is the coverage deficit at a size t < M.

    The result has shape (frequencies, sizes).
    """
    frequency = frequencies[:, None].astype(float)
    remainder = counts.sample_size - frequency - sizes + 1
    log_absence = -log_pochhammer_ratio(np.maximum(remainder, 1), frequency - 1, sizes.astype(float))
    return np.asarray((remainder >= 1) * np.exp(log_absence) * frequency / counts.occurrence_count)
