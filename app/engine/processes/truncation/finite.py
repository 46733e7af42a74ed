"""Finite approximations: N atoms with independent weights, which converge to the process as N grows.

Throughout, q = mass / N is the base mass per atom.
"""

from abc import abstractmethod

import numpy as np

from app.core.arrays import Real
from app.core.errors import InvalidInputError
from app.engine.numerics.special import log_gamma_kernel
from app.engine.numerics.variates import sample_beta_weights, sample_gamma_weights
from app.engine.processes.sampling.atom_sources import AtomSource, FixedCountSource
from app.engine.processes.truncation.method import SizeRange, TruncationMethod

MAX_ATOM_COUNT = 10**15


class FiniteApproximation(TruncationMethod):
    """`size` atoms with independent, identically distributed weights."""

    name = "finite"
    size_range = SizeRange("atom_count", 1, MAX_ATOM_COUNT, is_integer=True)
    truncates = False
    has_fixed_count = True
    requires_homogeneous_undiscounted = True
    has_risk = False

    @property
    def _atom_mass(self) -> float:
        return self.base.mass / self.size

    def compute_expected_atom_count(self) -> float:
        return float(self.size)


class _FiniteBetaWeights(FiniteApproximation):
    @abstractmethod
    def _compute_shapes(self, concentration: Real) -> tuple[Real, Real]:
        """Return the shapes (a, b) of the weights' beta distribution."""

    def density(self, weight: Real, parameter: Real) -> Real:
        a, b = self._compute_shapes(parameter)
        total = a + b
        log_density = log_gamma_kernel(a, total * weight) + log_gamma_kernel(b, total * (1 - weight))
        log_density -= log_gamma_kernel(total, total) + np.log(weight) + np.log1p(-weight)
        return np.exp(log_density) / self._atom_mass

    def make_source(self) -> AtomSource:
        a, b = self._compute_shapes(self.base.parameter_function.minimum)
        return FixedCountSource(int(self.size), lambda rng, count: sample_beta_weights(rng, a, b, count))


class FiniteBeta(_FiniteBetaWeights):
    """Weights Beta(cq, c(1 − q)), as in Ren, Wang, Dunson and Carin (2011). The mean is exact."""

    def _compute_shapes(self, concentration: Real) -> tuple[Real, Real]:
        return concentration * self._atom_mass, concentration * ((self.size - self.base.mass) / self.size)

    def validate_size(self) -> None:
        if self.size <= self.base.mass:
            raise InvalidInputError(
                "atom_count",
                f"Method finite needs more atoms than the mass, {self.base.mass:g}. Raise atom_count, "
                "or use finite_ibp.",
                {"atom_count": int(self.base.mass) + 1} if self.base.mass < MAX_ATOM_COUNT else None,
            )

    def compute_missing_fraction(self, order: int, parameter: Real) -> Real:
        return (order - 1) * self._atom_mass


class FiniteIbp(_FiniteBetaWeights):
    """Weights Beta(cq, c): the finite feature model whose limit is the Indian buffet process."""

    name = "finite_ibp"

    def _compute_shapes(self, concentration: Real) -> tuple[Real, Real]:
        return concentration * self._atom_mass, concentration

    def compute_missing_fraction(self, order: int, parameter: Real) -> Real:
        q = self._atom_mass
        if order == 1:
            return q / (1 + q)
        return -np.expm1(-2 * np.log1p(q) - np.log1p(q * parameter / (parameter + 1)))


class FiniteGamma(FiniteApproximation):
    """Weights Gamma(q, scale θ). The total mass is exact, and the normalized weights are Dirichlet(q, ..., q)."""

    supports_normalization = True

    def compute_missing_fraction(self, order: int, parameter: Real) -> Real:
        return 0.0

    def density(self, weight: Real, parameter: Real) -> Real:
        return np.exp(log_gamma_kernel(self._atom_mass, weight / parameter) - np.log(weight)) / self._atom_mass

    def make_source(self) -> AtomSource:
        log_scale = np.log(self.base.parameter_function.minimum)
        return FixedCountSource(
            int(self.size), lambda rng, count: sample_gamma_weights(rng, self._atom_mass, log_scale, count)
        )
