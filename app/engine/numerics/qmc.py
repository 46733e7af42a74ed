"""Deterministic Latin hypercube points, which replace random draws so that equal requests give equal results."""

from functools import lru_cache
from itertools import count, islice
from math import isqrt

import numpy as np

from app.core.arrays import Floats


@lru_cache(maxsize=32)
def make_latin_hypercube(point_count: int, dimension: int) -> Floats:
    """Return a read-only midpoint Latin hypercube in the unit cube, (point_count, dimension).

    Column j holds each (k + ½)/point_count once, in the rank order of the Kronecker sequence i · √pⱼ mod 1, where pⱼ
    is the j-th prime. A column therefore does not depend on `dimension`.
    """
    primes = (n for n in count(2) if all(n % divisor for divisor in range(2, isqrt(n) + 1)))
    sequence = np.outer(np.arange(point_count), np.sqrt(list(islice(primes, dimension)))) % 1
    ranks = np.argsort(np.argsort(sequence, axis=0), axis=0)
    points: Floats = (ranks + 0.5) / point_count
    points.flags.writeable = False
    return points
