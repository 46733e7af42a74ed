"""The fixed quasi-random variates of the posterior predictive distribution, so equal requests give equal results."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from app.core.arrays import Floats, Real
from app.engine.numerics.qmc import make_latin_hypercube

DRAW_COUNT = 1024
# The scale of a model error is itself uncertain, so the error has Student's distribution.
_DEGREES_OF_FREEDOM = 10


class PredictiveVariates(NamedTuple):
    """One independent variate for each source of randomness. Each has shape (DRAW_COUNT,)."""

    weight_uniform: Floats
    rate_uniform: Floats
    model_uniform: Floats
    unseen_mass_uniform: Floats
    observed_mass_normal: Floats
    rate_student: Floats
    shape_student: Floats
    future_student: Floats


@cache
def get_variates() -> PredictiveVariates:
    """Return the columns of a Latin hypercube, each transformed to its distribution."""
    uniforms = make_latin_hypercube(DRAW_COUNT, len(PredictiveVariates._fields)).T.copy()
    return PredictiveVariates(
        *np.vstack([uniforms[:4], ndtri(uniforms[4]), stdtrit(_DEGREES_OF_FREEDOM, uniforms[5:])])
    )


def transform_to_gamma(normal: Real, mean: Real, squared_cv: Real) -> Floats:
    """Return approximately gamma-distributed variates from standard normal ones (Wilson and Hilferty 1931).

    The exact quantile function takes about 100 times as long, and the distributions are matched by moments anyway.
    """
    scale = np.sqrt(squared_cv) / 3
    return np.asarray(mean * np.clip(1 + scale * (normal - scale), 0, None) ** 3)
