"""The truncation error of a method at one size."""

import math
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

from app.core.arrays import Real
from app.engine.processes.process import Process
from app.engine.processes.truncation.method import TruncationMethod


class CumulantLoss(NamedTuple):
    """The exact `cumulant` of the total diffuse mass, and the `fraction` of it that a truncation loses."""

    fraction: float
    cumulant: float


@dataclass(frozen=True)
class Diagnostics:
    """Error measures of a truncation, for the diffuse part on the entire space.

    Each is computed on access, so that a search for a size evaluates only its target. None means undefined.

    Attributes:
        process: The process.
        method: Its truncation.
        observation_count: The number of observations M to which the risks refer, if any.
    """

    process: Process
    method: TruncationMethod
    observation_count: int | None

    @property
    def expected_atoms(self) -> float | None:
        """The expected number of atoms in a draw, if it is finite."""
        return self.method.expected_atom_count if self.method.expected_atom_count < math.inf else None

    @property
    def missing_fraction(self) -> float | None:
        """The fraction of the mean mass in dropped atoms: the L1 distance of Wang and Carin (2012)."""
        return self.mean_loss.fraction if self.method.truncates else None

    @property
    def missing_mass(self) -> float:
        """The mean of the total mass minus that of the approximation."""
        return self.mean_loss.fraction * self.mean_loss.cumulant

    @property
    def missing_variance(self) -> float:
        """The variance of the total mass minus that of the approximation."""
        return self.variance_loss.fraction * self.variance_loss.cumulant

    @property
    def risk(self) -> float | None:
        """The probability that any of M observations contains a dropped atom."""
        # A kernel thins the observed atoms by a factor that has no closed form.
        if self.observation_count is None or not self.method.has_risk or self.process.kernel:
            return None
        return self.method.compute_risk(self.observation_count)

    @property
    def risk_bound(self) -> float | None:
        """The upper bound 1 − exp(−M · missing_mass) on the risk."""
        if self.observation_count is None or not self.method.truncates:
            return None
        return -math.expm1(-self.observation_count * self.missing_mass)

    @cached_property
    def mean_loss(self) -> CumulantLoss:
        return self._compute_loss(order=1)

    @cached_property
    def variance_loss(self) -> CumulantLoss:
        return self._compute_loss(order=2)

    def _compute_loss(self, order: int) -> CumulantLoss:
        law, base = self.process.law, self.process.base
        mean_cumulant = base.compute_mean(partial(law.cumulant, order))

        def compute_weighted_fraction(parameter: Real) -> Real:
            # For a constant parameter this weight is exactly 1, so rounding cannot miss a target that is met exactly.
            weight = law.cumulant(order, parameter) / mean_cumulant
            return self.method.compute_missing_fraction(order, parameter) * weight

        return CumulantLoss(base.compute_mean(compute_weighted_fraction), base.mass * mean_cumulant)
