"""Cumulants of Bₓ = Σ πᵢ Kₓᵢ, for atoms with i.i.d. marks, from the cumulants of πᵢ and the moments of Kₓ.

For the diffuse part, Campbell's theorem gives κⱼ(Bₓ) = κⱼ(B) E[Kₓʲ]. A fixed atom adds further terms, by the law of
total cumulance conditional on its kernel.
"""

from typing import NamedTuple

import numpy as np

from app.core.arrays import Bools, Floats
from app.engine.processes.kernel.integral import KernelMoments

_EPSILON = 4e-16
_FINITE_DIFFERENCE_STEP = 1e-7


class WeightSums(NamedTuple):
    """Statistics of the weights in one region.

    `cumulants` holds κ₁..κ₄ of the total mass B. Each other field is the sum over the fixed atoms of the product that
    it names, where k1, k2 and k3 are the cumulants of one atom's weight. For example, `k1_k2` is Σ κ₁κ₂.
    """

    cumulants: Floats
    k1_squared: float
    k1_cubed: float
    k1_fourth: float
    k1_k2: float
    k1_k3: float
    k2_squared: float
    k1_squared_k2: float


def compute_cumulant_products(cumulants: Floats) -> Floats:
    """Return the summands of the scalar fields of `WeightSums`, of shape (7, atoms), from shape (4, atoms)."""
    k1, k2, k3, _ = cumulants
    return np.stack([k1**2, k1**3, k1**4, k1 * k2, k1 * k3, k2**2, k1**2 * k2])


def compute_local_cumulants(sums: WeightSums, moments: KernelMoments) -> Floats:
    """Return κ₁..κ₄ of Bₓ, of shape (4, covariates)."""
    return _combine_cumulants(sums, moments.powers, _has_variance(moments))


def estimate_cumulant_errors(sums: WeightSums, moments: KernelMoments) -> Floats:
    """Propagate the error of each E[Kₓʲ] by finite differences, because the terms of a fixed atom may cancel."""
    powers = moments.powers
    has_variance = _has_variance(moments)
    cumulants = _combine_cumulants(sums, powers, has_variance)
    # All powers of a box are equal, so they are perturbed together.
    is_box = np.array_equal(powers[0], powers[3])
    factors = 1 + _FINITE_DIFFERENCE_STEP * (np.ones((1, 4)) if is_box else np.eye(4))
    # A box with E[K] = 1 is constant. A smooth kernel may have a variance below the rounding error.
    may_vary = has_variance | (not is_box)
    changes = sum(
        np.abs(_combine_cumulants(sums, powers * factor[:, None], may_vary) - cumulants) for factor in factors
    )
    return np.asarray(changes * ((moments.relative_error + 4 * _EPSILON) / _FINITE_DIFFERENCE_STEP))


def compute_local_covariance(sums: WeightSums, moments: KernelMoments, products: Floats) -> Floats:
    """Return Cov(Bₓ, Bₓ′) = E[Kₓ Kₓ′] Var(B) + Cov(Kₓ, Kₓ′) Σκ₁², where `products` is E[Kₓ Kₓ′].

    Ren et al. (2011) print the second term with a minus sign.
    """
    covariance: Floats = sums.cumulants[1] * products
    if sums.k1_squared:
        means, has_variance = moments.powers[0], _has_variance(moments)
        covariance += sums.k1_squared * (products - np.outer(means, means)) * np.outer(has_variance, has_variance)
    return covariance


def estimate_covariance_errors(sums: WeightSums, moments: KernelMoments, products: Floats) -> Floats:
    """Return the absolute errors of `compute_local_covariance`."""
    relative_error = moments.relative_error + 4 * _EPSILON
    means, has_variance = moments.powers[0], _has_variance(moments)
    product_errors = relative_error * products + (0 if moments.product_errors is None else moments.product_errors)
    kernel_covariance_errors = product_errors + 2 * relative_error * np.outer(means, means)
    kernel_covariance_errors *= np.outer(has_variance, has_variance)
    return np.asarray(sums.cumulants[1] * product_errors + sums.k1_squared * kernel_covariance_errors)


def _combine_cumulants(sums: WeightSums, powers: Floats, has_variance: Bools) -> Floats:
    cumulants: Floats = sums.cumulants[:, None] * powers
    if not sums.k1_squared:
        return cumulants
    m1, m2, m3, m4 = powers
    # Joint cumulants of the kernel's powers: the digits name the exponents, so `joint_12` is Cov(K, K²).
    joint_11 = m2 - m1**2
    joint_12 = m3 - m1 * m2
    joint_13 = m4 - m1 * m3
    joint_22 = m4 - m2**2
    joint_111 = joint_12 - 2 * m1 * joint_11
    joint_112 = joint_22 - 2 * m1 * joint_12
    joint_1111 = m4 - 4 * m1 * m3 + 6 * m1**2 * m2 - 3 * m1**4 - 3 * joint_11**2
    fixed_atom_terms = [
        sums.k1_squared * joint_11,
        3 * sums.k1_k2 * joint_12 + sums.k1_cubed * joint_111,
        4 * sums.k1_k3 * joint_13
        + 3 * sums.k2_squared * joint_22
        + 6 * sums.k1_squared_k2 * joint_112
        + sums.k1_fourth * joint_1111,
    ]
    cumulants[1:] += np.where(has_variance, fixed_atom_terms, 0)
    return cumulants


def _has_variance(moments: KernelMoments) -> Bools:
    """Return whether Var(Kₓ) exceeds its rounding error, so that a constant kernel contributes exactly 0."""
    m1, m2 = moments.powers[:2]
    return np.asarray(m2 - m1**2 > 32 * _EPSILON * m2)
