"""Moments of the exponential and gaussian kernels for continuous centres in one dimension."""

import numpy as np

from app.core.arrays import Floats
from app.core.budget import Budget
from app.engine.numerics.quadrature import compute_max_relative_difference
from app.engine.processes.kernel.decay_rules import make_decay_rule
from app.engine.processes.kernel.integral import POWER_TOLERANCE, KernelMoments
from app.engine.processes.kernel.kernel import Kernel
from app.engine.processes.kernel.mark_rules import integrate_powers, integrate_products, iterate_gauss_rules
from app.engine.processes.kernel.univariate.center_rules import estimate_node_rounding_error
from app.engine.processes.kernel.univariate.exponential_kernel import (
    compute_exponential_powers,
    compute_exponential_products,
)

_MAX_LEVELS = 4


def compute_smooth_moments(kernel: Kernel, pairwise: bool, budget: Budget) -> KernelMoments:
    """Compute E[Kₓʲ] and, if `pairwise`, E[Kₓ Kₓ′], halving the panels until two levels agree.

    The covariates must be sorted.
    """
    decays, error = make_decay_rule(kernel, budget)
    error += estimate_node_rounding_error(kernel.covariates, kernel.shape.compute_length_scale(decays.nodes.max()))
    is_exponential = kernel.shape.power == 1

    def compute_powers(level: int) -> Floats:
        if is_exponential:
            return compute_exponential_powers(kernel, decays, level, budget)
        return integrate_powers(kernel, iterate_gauss_rules(kernel, decays, level, budget), budget)

    def compute_products(level: int) -> Floats:
        if is_exponential:
            return compute_exponential_products(kernel, decays, level, budget)
        return integrate_products(kernel, iterate_gauss_rules(kernel, decays, level, budget), budget)

    powers = np.empty(0) if pairwise else compute_powers(0)
    products = None
    for level in range(_MAX_LEVELS):
        coarse_powers, powers = powers, compute_powers(level + 1)
        if pairwise:
            # K² on panels of twice the length varies as much as K⁴, so the diagonal checks powers and products.
            products = compute_products(level)
            difference = 2 * compute_max_relative_difference(powers[1], products.diagonal())
        else:
            difference = compute_max_relative_difference(powers, coarse_powers)
        if difference < POWER_TOLERANCE / 100:
            break
    return KernelMoments(powers, products, error + difference)
