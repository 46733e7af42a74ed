"""The kernel moments E[Kₓʲ] and E[Kₓ Kₓ′] over H × Q: selects the method that suits the distribution of centres."""

import numpy as np

from app.core.budget import Budget, BudgetExceededError
from app.core.cancellation import checkpoint
from app.core.errors import UnsupportedError
from app.engine.processes.base_measure.distributions import Choice, Independent
from app.engine.processes.kernel.discrete_centers import compute_discrete_powers, compute_discrete_products
from app.engine.processes.kernel.integral import MAX_RELATIVE_ERROR, POWER_TOLERANCE, KernelMoments
from app.engine.processes.kernel.kernel import KERNEL_SHAPES, Kernel
from app.engine.processes.kernel.marginal_kernel import MarginalKernel
from app.engine.processes.kernel.multivariate.gauss_transform import has_closed_form
from app.engine.processes.kernel.multivariate.moments import add_multivariate_products, compute_multivariate_powers
from app.engine.processes.kernel.univariate.box_kernel import compute_box_moments
from app.engine.processes.kernel.univariate.smooth_kernels import compute_smooth_moments

# In one dimension, one matrix product is faster than the closed form of each pair above this many covariates.
_MAX_CLOSED_FORM_COVARIATES = 150


def estimate_expectation_memory(kernel: Kernel, pair_count: int) -> float:
    """Return the peak memory of `compute_kernel_moments` in bytes: one chunk, plus terms linear in the result size."""
    return 1e7 + 180 * pair_count + 100 * len(kernel) * max(10, kernel.centers.dimension)


def estimate_expectation_work(kernel: Kernel, pair_count: int) -> float:
    """Return the typical work of `compute_kernel_moments` in the units of `Cost`. Only the budget is a bound."""
    return (len(kernel) * 300 + pair_count * 3) * min(kernel.centers.dimension, 10)


def compute_kernel_moments(kernel: Kernel, budget: Budget, *, pairwise: bool) -> KernelMoments:
    """Compute E[Kₓʲ] for j = 1..4 and, if `pairwise`, E[Kₓ Kₓ′]. The caller must check the returned errors.

    Raises:
        UnsupportedError: If the budget is exhausted before there is any estimate.
    """
    order = kernel.covariates[0].argsort()
    moments = _compute_sorted_moments(kernel.select_covariates(order), pairwise, budget)
    checkpoint()
    inverse = order.argsort()
    products, product_errors = (
        None if matrix is None else matrix[np.ix_(inverse, inverse)]
        for matrix in (moments.products, moments.product_errors)
    )
    return KernelMoments(moments.powers[:, inverse], products, moments.relative_error, product_errors)


def make_accuracy_error(*, only_pairwise: bool) -> UnsupportedError:
    """Return the error for moments that miss `MAX_RELATIVE_ERROR`, or for matrices that do if `only_pairwise`."""
    if only_pairwise:
        return UnsupportedError(
            "pairwise",
            f"The covariances cannot be integrated to a relative error of {MAX_RELATIVE_ERROR:.0%} within the work "
            "limit. Send pairwise: false, or use fewer covariates, fewer coordinates or a gaussian kernel.",
        )
    return UnsupportedError(
        "kernel",
        f"The moments of this kernel cannot be integrated to a relative error of {MAX_RELATIVE_ERROR:.0%} within the "
        "work limit and float64 precision. Use fewer covariates, a fixed decay or a smaller decay, or estimate the "
        "moments from draws of the process.",
    )


def _compute_sorted_moments(kernel: Kernel, pairwise: bool, budget: Budget) -> KernelMoments:
    """Dispatch on the centres. The covariates must be sorted by their first coordinate."""
    centers = kernel.centers
    if isinstance(centers, Independent) and _prefers_shared_rule(kernel, centers, pairwise):
        compute_moments = compute_smooth_moments if kernel.shape.is_smooth else compute_box_moments
        with budget.attempt(0.7):
            univariate = compute_moments(kernel, pairwise, budget)
            if univariate.relative_error < POWER_TOLERANCE:
                return univariate
    moments = None
    try:
        marginal_kernel = MarginalKernel.from_kernel(kernel, budget)
        if isinstance(centers, Choice):
            moments = compute_discrete_powers(marginal_kernel, centers, budget)
            products = compute_discrete_products(marginal_kernel, centers, budget) if pairwise else None
            return moments._replace(products=products)
        moments = compute_multivariate_powers(marginal_kernel, centers, budget)
        return add_multivariate_products(marginal_kernel, centers, moments, budget) if pairwise else moments
    except BudgetExceededError:
        has_accurate_powers = moments is not None and moments.relative_error <= POWER_TOLERANCE
        raise make_accuracy_error(only_pairwise=has_accurate_powers) from None


def _prefers_shared_rule(kernel: Kernel, centers: Independent, pairwise: bool) -> bool:
    """Return whether one quadrature rule over the centres, shared by all covariates, is the fastest method."""
    is_closed_form = kernel.shape == KERNEL_SHAPES["gaussian"] and has_closed_form(centers)
    has_many_pairs = pairwise and len(kernel) > _MAX_CLOSED_FORM_COVARIATES
    return centers.dimension == 1 and (not is_closed_form or has_many_pairs)
