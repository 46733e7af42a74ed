"""The interface by which a law describes the distribution of a mass X: a closed form, or a characteristic function."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from app.core.arrays import Array, Floats
from app.core.cancellation import checkpoint

# Maps x > 0 to P(X ≤ x) and P(X > x).
type TailFunction = Callable[[Floats], tuple[Floats, Floats]]

MAX_FREQUENCY = 1e100


class MassComponents(NamedTuple):
    """The independent summands of a mass.

    Attributes:
        masses: The base mass of each diffuse component. `parameters` has its constant parameter.
        fixed_masses: The mass of each distinct fixed atom. `fixed_parameters` has its parameter.
        fixed_counts: The multiplicity of each distinct fixed atom.
    """

    masses: Floats
    parameters: Floats
    fixed_masses: Floats
    fixed_parameters: Floats
    fixed_counts: Floats


class ClosedForm(NamedTuple):
    """A distribution function in closed form, valid for 0 < x ≤ `max_mass`."""

    compute_cdf_and_sf: TailFunction
    max_mass: float = math.inf


class Frequencies(NamedTuple):
    """The frequencies u · exp(log_excess), with u ≤ `MAX_FREQUENCY`.

    Above that limit every transform depends on the frequency only through its log, so it may exceed the float64 range.
    """

    u: Floats
    log_excess: Floats

    def take(self, index: Array) -> Frequencies:
        """Return the frequencies that `index` selects."""
        return Frequencies(self.u[index], self.log_excess[index])


class SplitTransform(NamedTuple):
    """A characteristic function as exp(base + y · slope) ∏ (p + y q)^count at y = exp(iu), with one (p, q, count) each.

    None of the arrays oscillates in u. The coefficient of yⁿ is the contribution of the outcomes with n weights near 1,
    which causes the singularity of the distribution function at the integer n.
    """

    base: Array
    slope: Array
    factors: tuple[tuple[Array, Array, float], ...] = ()

    def log_evaluate(self, y: Array | float) -> Array:
        """Return the log at any complex `y`, on an arbitrary branch."""
        with np.errstate(divide="ignore"):
            return np.asarray(sum(self._iterate_log_factors(y), self.base + y * self.slope))

    def _iterate_log_factors(self, y: Array | float) -> Iterator[Array]:
        for p, q, count in self.factors:
            checkpoint()
            factor = p + y * q
            yield count * np.log(np.abs(factor)) + 1j * (count * np.angle(factor))

    def map_arrays(self, function: Callable[[Array], Array]) -> SplitTransform:
        """Apply `function` to the base, the slope, and each p and q."""
        factors = tuple((function(p), function(q), count) for p, q, count in self.factors)
        return SplitTransform(function(self.base), function(self.slope), factors)

    @property
    def log_bound(self) -> Floats:
        """An upper bound on log Σₙ |coefficient of yⁿ|."""
        return self.map_arrays(np.abs)._replace(base=self.base).log_evaluate(1.0).real

    @property
    def mean_power(self) -> Floats:
        """The mean of n, weighted by the terms of that bound."""
        means = (count * np.abs(q) / np.maximum(np.abs(p) + np.abs(q), 1e-300) for p, q, count in self.factors)
        return np.asarray(sum(means, np.abs(self.slope)))


class MassTransform(ABC):
    """The characteristic function φ(u) = E[exp(iuX)] of a mass.

    Attributes:
        split_frequency: φ is given by `compute_log` below this frequency, and by `compute_split` from it on.
        last_peak_frequency: Above this frequency, |φ| does not increase again once it is negligible.
        mean_atom_count: The expected number of atoms, so that P(X = 0) = exp(−mean_atom_count).
        singularity_count: An approximate bound on the number of integers at which the distribution function of this
            mass, or of any of its summands, has a significant singularity.
    """

    split_frequency = math.inf
    last_peak_frequency = 0.0
    mean_atom_count = math.inf
    singularity_count = 0.0

    @abstractmethod
    def compute_log(self, frequencies: Frequencies) -> Array:
        """Return log φ on an arbitrary branch. Where φ is negligible, the result may be any negligible value."""

    def compute_split(self, frequencies: Frequencies) -> SplitTransform:
        """Return φ with its oscillating factor exp(iu) separated."""
        return SplitTransform(self.compute_log(frequencies), np.zeros(len(frequencies.u)))

    def bound_curvature(self, u: Floats) -> Floats:
        """Return an upper bound on −(log |φ|)″ over the frequencies from `u` on at which |φ| may have a peak."""
        return np.zeros(len(u))
