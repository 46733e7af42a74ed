"""Moments of the exponential kernel for centres in one dimension, in time proportional to nodes plus pairs.

For x ≤ x′, Kₓ Kₓ′ is exp(−ψ(x′ − x)) times Kₓ² for a centre left of x, 1 between them, and Kₓ′² right of x′.
"""

from typing import Literal

import numpy as np

from app.core.arrays import Floats
from app.core.budget import Budget
from app.engine.numerics.quadrature import QuadratureRule
from app.engine.processes.kernel.cost_model import STEP_COST
from app.engine.processes.kernel.kernel import Kernel
from app.engine.processes.kernel.mark_rules import WeightedMarks, get_univariate_centers, iterate_gauss_rules

_EXPONENTS = np.arange(1, 5)[:, None]


def compute_exponential_powers(kernel: Kernel, decays: QuadratureRule, level: int, budget: Budget) -> Floats:
    """Return E[Kₓʲ] in shape (4, covariates). The covariates must be sorted. Each `level` halves the panels."""
    powers = np.zeros((4, len(kernel)))
    for marks in iterate_gauss_rules(kernel, decays, level, budget):
        left, right = _compute_one_sided_powers(kernel, marks, budget)
        powers += left
        powers += right
    return powers


def compute_exponential_products(kernel: Kernel, decays: QuadratureRule, level: int, budget: Budget) -> Floats:
    """Return E[Kₓ Kₓ′] in shape (covariates, covariates). The arguments are as in `compute_exponential_powers`."""
    x = kernel.covariates[0]
    first, second = np.triu_indices(len(x))
    distances = x[second] - x[first]
    probability_between = get_univariate_centers(kernel).compute_interval_probability(x[first], x[second])
    triangle = np.zeros(len(distances))
    for decay, weight, marks in zip(*decays, iterate_gauss_rules(kernel, decays, level, budget), strict=True):
        budget.spend(2 * len(distances))
        left, right = _compute_one_sided_powers(kernel, marks, budget)
        integral = left[1][first] + weight * probability_between + right[1][second]
        triangle += kernel.shape.evaluate(distances, decay) * integral
    products = np.empty((len(x), len(x)))
    products[first, second] = products[second, first] = triangle
    return products


def _compute_one_sided_powers(kernel: Kernel, marks: WeightedMarks, budget: Budget) -> tuple[Floats, Floats]:
    """Return the contributions to E[Kₓʲ] of the centres left and right of x, for `marks` with a common decay."""
    budget.spend(2 * STEP_COST + 40 * len(marks) + 100 * len(kernel))
    x, centers, rates = kernel.covariates[0], marks.centers[0], _EXPONENTS * marks.decays[0]
    left = _sum_left_centers(x, centers, marks.weights, rates, "left")
    mirrored = _sum_left_centers(-x[::-1], -centers, marks.weights, rates, "right")
    return left, mirrored[:, ::-1]


def _sum_left_centers(
    x: Floats, centers: Floats, weights: Floats, rates: Floats, side: Literal["left", "right"]
) -> Floats:
    """Return Σ weight · exp(−rate · (x − centre)) over the centres below each x, in shape (rates, covariates).

    With `side` "left" the sum includes a centre equal to x.
    """
    next_covariate = x.searchsorted(centers, side=side)
    has_next = next_covariate < len(x)
    next_covariate = next_covariate[has_next]
    terms = weights[has_next] * np.exp(rates * (centers[has_next] - x[next_covariate]))
    sums = np.stack([np.bincount(next_covariate, row, len(x)) for row in terms]).astype(float)
    # A Hillis–Steele prefix scan propagates each sum to the later covariates. No exponent is positive.
    for shift in 2 ** np.arange((len(x) - 1).bit_length()):
        sums[:, shift:] += sums[:, :-shift] * np.exp(rates * (x[:-shift] - x[shift:]))
    return sums
