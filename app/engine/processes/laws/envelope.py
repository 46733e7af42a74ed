"""Dominating Poisson processes, from which atom weights are sampled by thinning."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from app.core.arrays import Bools, Floats, Real
from app.engine.numerics.variates import AtomColumns

# Maps an atom's hazard to the probability that a truncation retains it.
type Retention = Callable[[Floats], Real]


class Proposal(NamedTuple):
    """Candidate atoms, and the mask of accepted candidates (None if all are accepted)."""

    columns: AtomColumns
    keep: Bools | None = None


@dataclass(frozen=True)
class Envelope:
    """A Poisson process of candidates, per unit of base mass, whose accepted atoms are a term of a Lévy measure.

    Attributes:
        factors: Monotone functions of the parameter whose product is the candidate rate.
        propose: Takes a generator, a candidate count, and the parameter as a scalar or with shape (count,).
    """

    factors: tuple[Callable[[Real], Real], ...]
    propose: Callable[[Generator, int, Real], Proposal]

    def rate(self, parameter: Real) -> Real:
        """Return the expected number of candidates per unit of base mass."""
        return reduce(operator.mul, (factor(parameter) for factor in self.factors))

    def compute_max_rate(self, min_parameter: Floats, max_parameter: Floats) -> Real:
        """Return an upper bound on the rate over each parameter interval, from the monotone factors."""
        return math.prod(np.maximum(factor(min_parameter), factor(max_parameter)) for factor in self.factors)
