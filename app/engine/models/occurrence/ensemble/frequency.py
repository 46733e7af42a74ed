"""The prediction that ignores the covariates."""

from app.core.arrays import Real


def estimate_frequencies(incidences: Real, observation_count: Real) -> Real:
    """Return (m + 0.3) / (n + 1), which is strictly between 0 and 1. Stacking corrects its bias for rare features."""
    return (incidences + 0.3) / (observation_count + 1)
