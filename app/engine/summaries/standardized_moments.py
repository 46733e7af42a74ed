"""The mean, variance, skewness and excess kurtosis, from the first four cumulants."""

import numpy as np

from app.core.arrays import Floats, Real
from app.engine.summaries.estimate import mask_where


def compute_skewness_kurtosis(cumulants: Floats, underflow: Real = 0.0) -> Floats:
    """Return the skewness κ₃/κ₂^(3/2) and the excess kurtosis κ₄/κ₂², with shape (2, ...).

    Args:
        cumulants: κ₁ to κ₄, (4, ...).
        underflow: A ratio is NaN if its numerator and denominator are both below this, or if the variance is 0.
    """
    variance = np.where(cumulants[1] > 0, cumulants[1], np.nan)
    with np.errstate(over="ignore"):
        ratios = cumulants[2:] / variance / [np.sqrt(variance), variance]
        has_underflowed = np.maximum(np.abs(cumulants[2:]), [variance**1.5, variance**2]) < underflow
    # A ratio overflows only where the variance is near underflow, and so effectively 0.
    return np.asarray(np.where(has_underflowed | np.isinf(ratios), np.nan, ratios))


def summarize_cumulants(cumulants: Floats, underflow: Real = 0.0) -> dict[str, Real]:
    """Return the four moments by name, with undefined ones masked. Arguments are as in `compute_skewness_kurtosis`."""
    skewness, kurtosis = compute_skewness_kurtosis(cumulants, underflow)
    return {
        "mean": cumulants[0],
        "variance": cumulants[1],
        "skewness": mask_where(np.isnan(skewness), skewness),
        "excess_kurtosis": mask_where(np.isnan(kurtosis), kurtosis),
    }
