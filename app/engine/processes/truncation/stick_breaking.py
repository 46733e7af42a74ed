"""The stick-breaking construction of the beta process (Paisley et al. 2010)."""

import numpy as np
from numpy.random import Generator

from app.core.arrays import Real
from app.engine.numerics.special import TINY
from app.engine.numerics.variates import make_weight_columns
from app.engine.processes.laws.envelope import Envelope, Proposal
from app.engine.processes.sampling.atom_sources import AtomSource
from app.engine.processes.sampling.poisson_atoms import PoissonAtomSource
from app.engine.processes.truncation.method import ROUND_COUNT_RANGE, TruncationMethod


class StickBreaking(TruncationMethod):
    """Rounds i = 1..`size`, each with Poisson(γ) atoms of weight V e^(−T).

    V ~ Beta(1, c) is the ith break, and T ~ Gamma(i − 1, scale 1/c) is −log of the stick that remains before it.
    """

    name = "stick_breaking"
    size_range = ROUND_COUNT_RANGE
    requires_homogeneous_undiscounted = True
    has_risk = False
    has_density = False

    def compute_expected_atom_count(self) -> float:
        return self.base.mass * self.size

    def compute_missing_fraction(self, order: int, parameter: Real) -> Real:
        """Return (c / (c + j))ⁿ at j = `order`."""
        return np.exp(-self.size * np.log1p(order / parameter))

    def make_source(self) -> AtomSource:
        def propose(rng: Generator, count: int, concentration: Real) -> Proposal:
            # Over rounds 2..n, Gamma(i − 1) is a uniform variate times Gamma(n), which needs only one shape.
            fractions = np.maximum(self.size * rng.random(count) - 1, 0)
            log_remaining = rng.standard_gamma(self.size, count)
            log_remaining *= fractions / (-concentration * max(self.size - 1, 1))
            break_fractions = self.law.convert_hazards_to_weights(rng.standard_exponential(count) / concentration)
            return Proposal(
                make_weight_columns(
                    break_fractions * np.exp(log_remaining), lambda: np.log(break_fractions + TINY) + log_remaining
                )
            )

        return PoissonAtomSource([Envelope((lambda _: self.size,), propose)], self.base)
