"""Method `complete`, which drops nothing."""

import math

from app.core.arrays import Real
from app.engine.processes.sampling.atom_sources import AtomSource
from app.engine.processes.sampling.poisson_atoms import PoissonAtomSource
from app.engine.processes.truncation.method import SizeRange, TruncationMethod


class Untruncated(TruncationMethod):
    """The exact process. Its draws have masses and paths but no atoms, and are sampled by `processes.masses`."""

    name = "complete"
    size_range = SizeRange("", math.inf, math.inf, is_integer=False)

    @property
    def size_parameters(self) -> dict[str, float]:
        return {}

    def compute_expected_atom_count(self) -> float:
        return math.inf

    def compute_missing_fraction(self, order: int, parameter: Real) -> Real:
        return 0.0

    def compute_risk(self, observation_count: int) -> float:
        return 0.0

    def density(self, weight: Real, parameter: Real) -> Real:
        return self.law.density(weight, parameter)

    def make_source(self) -> AtomSource:
        return PoissonAtomSource([], self.base)
