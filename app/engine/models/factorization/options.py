"""The options of a factorization, for either likelihood."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from app.core.arrays import Floats
from app.engine.data.matrix import DataMatrix

type Likelihood = Literal["negative_binomial", "gaussian"]

DEFAULT_MAX_FACTORS = 64
_MAX_NON_COUNT_FRACTION = 0.002


@dataclass(frozen=True, eq=False)
class FactorizationOptions:
    """Settings of a fit.

    Attributes:
        max_factors: The truncation level.
        loadings: Known factors, (factors, features). If given, only the scores are estimated.
        include_fitted: Whether the response has the whole fitted matrix, which counts toward its cost.
        level: The probability of the intervals of missing entries.
    """

    likelihood: Likelihood
    seed: int
    max_factors: int = DEFAULT_MAX_FACTORS
    loadings: Floats | None = None
    include_fitted: bool = False
    level: float = 0.95


def choose_likelihood(data: DataMatrix) -> Likelihood:
    """Return the default likelihood: negative binomial for counts, and otherwise Gaussian.

    A few negative or fractional entries among many counts are probably typos or missing-value codes. They select
    the negative binomial too, whose validation then names them.
    """
    non_count_limit = _MAX_NON_COUNT_FRACTION * np.count_nonzero(data.stored_values)
    return "negative_binomial" if np.count_nonzero(data.is_non_count) <= non_count_limit else "gaussian"
