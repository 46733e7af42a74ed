"""Refines each kernel power and product, by the schemes of its kernel shape, until it meets the tolerance."""

from dataclasses import replace

import numpy as np

from app.core.arrays import Floats, Real
from app.core.budget import Budget, BudgetExceededError
from app.core.cancellation import checkpoint
from app.engine.processes.base_measure.distributions import Independent
from app.engine.processes.kernel.cost_model import OPTIONAL_WORK
from app.engine.processes.kernel.decay_rules import compute_min_length_scale
from app.engine.processes.kernel.integral import (
    MAX_RELATIVE_ERROR,
    POWER_TOLERANCE,
    UNDERFLOW,
    Integral,
    KernelMoments,
    RefinementScheme,
    refine_integral,
)
from app.engine.processes.kernel.kernel import KERNEL_SHAPES, Kernel, KernelShape
from app.engine.processes.kernel.marginal_kernel import MarginalKernel
from app.engine.processes.kernel.multivariate.box_kernel import BoxIntegrator
from app.engine.processes.kernel.multivariate.covariate_pairs import CovariatePairs
from app.engine.processes.kernel.multivariate.exponential_kernel import ExponentialIntegrator
from app.engine.processes.kernel.multivariate.gauss_transform import CLOSED_FORM_ERROR, has_closed_form
from app.engine.processes.kernel.multivariate.gaussian_kernel import GaussianIntegrator
from app.engine.processes.kernel.univariate.center_rules import estimate_node_rounding_error

_INTEGRATORS: dict[KernelShape, type[ExponentialIntegrator | GaussianIntegrator | BoxIntegrator]] = {
    KERNEL_SHAPES["exponential"]: ExponentialIntegrator,
    KERNEL_SHAPES["gaussian"]: GaussianIntegrator,
    KERNEL_SHAPES["box"]: BoxIntegrator,
}


def compute_multivariate_powers(marginal_kernel: MarginalKernel, centers: Independent, budget: Budget) -> KernelMoments:
    """Compute E[Kₓʲ] for j = 1..4."""
    kernel = marginal_kernel.kernel
    powers = Integral.from_shape(4, len(kernel))
    for scheme in _INTEGRATORS[kernel.shape](marginal_kernel, centers, budget).make_power_schemes():
        refine_integral(powers, scheme, budget, POWER_TOLERANCE)
    error = marginal_kernel.relative_error + centers.dimension * CLOSED_FORM_ERROR + powers.compute_relative_error()
    if not (kernel.shape.is_smooth and has_closed_form(centers)):
        error += centers.dimension * estimate_node_rounding_error(kernel.covariates, compute_min_length_scale(kernel))
    return KernelMoments(powers.value, None, error)


def add_multivariate_products(
    marginal_kernel: MarginalKernel, centers: Independent, moments: KernelMoments, budget: Budget
) -> KernelMoments:
    """Return `moments` with E[Kₓ Kₓ′] added. The covariates must be sorted by their first coordinate."""
    kernel = marginal_kernel.kernel
    # Many pairs need a wider margin, since some randomized error estimate will be too small.
    tolerance = MAX_RELATIVE_ERROR * (0.6 if len(kernel) > 30 else 1)
    # A correlation has the errors of a product and of two variances.
    tolerance = min(tolerance, 0.99 * MAX_RELATIVE_ERROR - 2 * moments.relative_error)
    if tolerance <= 0:
        raise BudgetExceededError
    integrator = _INTEGRATORS[kernel.shape](marginal_kernel, centers, budget)
    pairs = CovariatePairs.from_kernel(kernel, moments.powers[1])
    # Pairs that need more precision because of cancellation get it later, from `refine_products`.
    budget.optional = min(budget.optional, OPTIONAL_WORK)
    integrator.initialize_products(pairs, tolerance)
    return _apply_product_schemes(moments, pairs, integrator.make_product_schemes(pairs), tolerance, budget)


def refine_products(kernel: Kernel, moments: KernelMoments, error_factors: Floats, budget: Budget) -> KernelMoments:
    """Reduce the error of each product by its factor, as far as the budget allows.

    Args:
        error_factors: Shape (covariates, covariates), with 1 for a product that needs no refinement.
    """
    if moments.products is None or moments.product_errors is None or not isinstance(kernel.centers, Independent):
        return moments
    with budget.attempt():
        pairs = CovariatePairs.from_kernel(kernel, moments.powers[1])
        triangle = pairs.first_indices, pairs.second_indices
        value, error, factor = moments.products[triangle], moments.product_errors[triangle], error_factors[triangle]
        pairs = replace(pairs, products=Integral(value, error))
        # `refine_integral` takes a tolerance relative to the larger of the product and the floor.
        tolerance = np.where(factor < 1, factor * error / np.maximum(value, pairs.floor + UNDERFLOW), np.inf)
        integrator = _INTEGRATORS[kernel.shape](MarginalKernel.from_kernel(kernel, budget), kernel.centers, budget)
        return _apply_product_schemes(moments, pairs, integrator.make_product_schemes(pairs), tolerance, budget)
    return moments


def _apply_product_schemes(
    moments: KernelMoments, pairs: CovariatePairs, schemes: list[RefinementScheme], tolerance: Real, budget: Budget
) -> KernelMoments:
    for scheme in schemes:
        with budget.attempt():
            refine_integral(pairs.products, scheme, budget, tolerance, pairs.floor)
    checkpoint()
    return moments._replace(
        products=pairs.build_matrix(pairs.products.value, pairs.second_moments),
        product_errors=pairs.build_matrix(pairs.products.error, np.zeros(len(pairs.kernel))),
    )
