"""Integrals with error bounds, their tolerances, and the loop that refines them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from app.core.arrays import Array, Bools, Floats, Ints, Real
from app.core.budget import Budget
from app.core.chunks import iterate_chunks
from app.engine.processes.kernel.cost_model import CHUNK_SIZE

# The maximum error of any result: relative for moments, and absolute for a characteristic function.
MAX_RELATIVE_ERROR = 0.01
# For an entry below this fraction of the largest in its array, the error may be relative to that fraction.
RELATIVE_FLOOR = 1e-4
# Smaller values have lost precision to underflow.
UNDERFLOW = 1e-280
# The relative rounding error of exp(−700).
ROUNDING_ERROR = 1e-12
# The tolerance of E[Kʲ]. The kurtosis has three times that error.
POWER_TOLERANCE = 0.3 * MAX_RELATIVE_ERROR
# Optional refinement stops at this relative error.
_OPTIONAL_TOLERANCE = 1e-7


class Integral(NamedTuple):
    """Estimates and their absolute error bounds. The last axis indexes *entries*, which are refined separately."""

    value: Array
    error: Array

    @classmethod
    def from_shape(cls, *shape: int) -> Integral:
        """Return the estimate 0 ± 1, which holds for the expectation of any kernel."""
        return cls(np.zeros(shape), np.ones(shape))

    def exceeds_tolerance(self, tolerance: Real, floor: Real = 0.0) -> Bools:
        """Return, for each entry, whether any of its errors exceeds `tolerance` · max(value, `floor`)."""
        exceeds = self.error > tolerance * np.maximum(self.value, floor + UNDERFLOW)
        if not exceeds.size:
            return np.asarray(exceeds.ravel())
        return np.asarray(exceeds.reshape(-1, exceeds.shape[-1]).any(axis=0))

    def compute_relative_error(self, floor: Real = 0.0) -> float:
        """Return the maximum of error / max(|value|, `floor`)."""
        with np.errstate(over="ignore"):
            return float(np.max(self.error / np.maximum(np.abs(self.value), floor + UNDERFLOW), initial=0))

    def update_entries(self, entries: Ints | slice, other: Integral) -> None:
        """Overwrite `entries` with `other` wherever its error is no larger."""
        is_better = other.error <= self.error[..., entries]
        self.value[..., entries] = np.where(is_better, other.value, self.value[..., entries])
        self.error[..., entries] = np.where(is_better, other.error, self.error[..., entries])


class KernelMoments(NamedTuple):
    """Expectations of the kernel over H × Q.

    Attributes:
        powers: E[Kₓʲ] for j = 1..4, of shape (4, covariates).
        products: E[Kₓ Kₓ′], of shape (covariates, covariates), or None if they were not requested.
        relative_error: A bound for both. It is 0 for finite sums.
        product_errors: A further absolute error of each product, or None.
    """

    powers: Floats
    products: Floats | None
    relative_error: float
    product_errors: Floats | None = None


class RefinementScheme(NamedTuple):
    """A sequence of increasingly accurate estimators.

    Attributes:
        estimate: Maps the indices of entries and a level to their estimates.
        node_count: The number of nodes per entry at level 0. With `CHUNK_SIZE`, each call gets a single entry.
        growth: The factor by which the number of nodes grows per level.
        level_count: The number of levels.
    """

    estimate: Callable[[Ints, int], Integral]
    node_count: int
    growth: int
    level_count: int


def refine_integral(
    integral: Integral, scheme: RefinementScheme, budget: Budget, tolerance: Real, floor: Real = 0.0
) -> None:
    """Refine in place the entries that exceed the relative `tolerance`, and the others while optional work remains.

    Raises:
        BudgetExceededError: As soon as the extrapolated cost of a level exceeds the remaining work.
    """
    entry_cost = float(scheme.node_count * 20)
    for level in range(scheme.level_count):
        is_selected = integral.exceeds_tolerance(tolerance, floor)
        is_optional = integral.exceeds_tolerance(_OPTIONAL_TOLERANCE) & ~is_selected
        if budget.reserve_optional(entry_cost * is_optional.sum()):
            is_selected |= is_optional
        entries = np.flatnonzero(is_selected)
        if not len(entries):
            return
        initial_work = budget.remaining
        for chunk in iterate_chunks(len(entries), CHUNK_SIZE // (scheme.node_count * scheme.growth**level)):
            integral.update_entries(entries[chunk], scheme.estimate(entries[chunk], level))
            work_per_entry = (initial_work - budget.remaining) / chunk.stop
            budget.require(work_per_entry * (len(entries) - chunk.stop))
        entry_cost = scheme.growth * (initial_work - budget.remaining) / len(entries)


def estimate_trapezoid_error(terms: Floats) -> Floats:
    """Estimate the error of the sum of `terms` along the last axis, for a smooth integrand that vanishes at both ends.

    The first estimate is the difference from the rule on every second node, which can be 0 by coincidence. The second
    uses the dispersion of the three rules on every third node, which cannot. The true relative error is about the cube
    of that dispersion, and the estimate is twice its square. The larger estimate is returned.
    """
    index = np.arange(terms.shape[-1])
    angle = 2 * np.pi * index / 3
    fourier_basis = np.stack([np.ones(len(index)), (-1) ** index, np.cos(angle), np.sin(angle)], axis=1)
    total, alternating, cosine, sine = np.moveaxis(terms @ fourier_basis, -1, 0)
    dispersion = np.hypot(cosine, sine)
    return np.asarray(np.maximum(np.abs(alternating), 2 * dispersion * (dispersion / np.maximum(total, UNDERFLOW))))
