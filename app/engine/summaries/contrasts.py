"""Differences between two groups, from posterior draws."""

from typing import NamedTuple

import numpy as np

from app.core.arrays import Floats, Ints, Real
from app.engine.summaries.estimate import Estimate, mask_where


class Contrast(NamedTuple):
    """The posterior of a group's value minus the reference group's. An undefined entry is infinite."""

    difference: Estimate
    probability_above_zero: Real

    def to_dict(self) -> dict[str, Real]:
        """Return the fields of `difference` and `probability_above_zero`, with undefined entries masked."""
        probability = mask_where(np.isinf(self.probability_above_zero), self.probability_above_zero)
        return self.difference.to_dict() | {"probability_above_zero": probability}


def compute_contrast(draws: Floats, reference_draws: Floats, level: float, axis: int = 0) -> Contrast:
    """Summarize `draws − reference_draws`, paired by index.

    Args:
        draws: Posterior draws for the group. They come from the same joint draws as `reference_draws`, or are
            independent of them and unsorted.
        reference_draws: Posterior draws for the reference group, of the same shape.
        level: The probability of the central interval.
        axis: The axis that indexes the draws. The result has the shape of the other axes.
    """
    differences = draws - reference_draws
    return Contrast(Estimate.from_draws(differences, level, axis), np.mean(differences > 0, axis=axis))


def make_lattice_pairing(min_size: float) -> Ints:
    """Return a permutation that pairs equally spaced quantiles of two independent variables on a Fibonacci lattice.

    With x and y the quantiles at probabilities (i + ½)/n, the values x[i] − y[permutation[i]] approximate the
    distribution of the difference with error O(n^(−3/4)), against O(n^(−1/2)) for random pairs. The length n is the
    smallest of every second Fibonacci number (2, 5, 13, …) that is at least `min_size`: the other lattices have lines
    of points along the diagonal x = y.
    """
    generator, size = 1, 2
    while size < min_size:
        generator, size = generator + size, generator + 2 * size
    return (generator * np.arange(size) + generator // 2) % size
