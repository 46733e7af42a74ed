"""Closed-form distribution functions of masses. Both tails keep their relative precision."""

from functools import partial

import numpy as np
from numpy.polynomial.polynomial import polyval
from scipy import special

from app.core.arrays import Floats
from app.engine.numerics.quadrature import make_legendre_rule
from app.engine.processes.masses.transform import ClosedForm, MassComponents

# Above this shape SciPy's `gammainc` loses precision in the tails: it is 1.7% off at shape 1e7.
_MAX_SCIPY_GAMMA_SHAPE = 1e5
# Above this concentration SciPy's `betainc` is slow.
_MAX_SCIPY_BETA_CONCENTRATION = 1e9
# The power series of Temme's c₀(η) and c₁(η) (NIST DLMF 8.12).
_TEMME_C0 = (-1 / 3, 1 / 12, -2 / 135, 1 / 864, 1 / 2835, -139 / 777600, 1 / 25515, -571 / 261273600)
_TEMME_C1 = (-1 / 540, -1 / 288, 1 / 378, -77 / 77760)


def get_gamma_closed_form(discount: float, components: MassComponents) -> ClosedForm | None:
    """Return the gamma (discount 0) or inverse Gaussian (discount ½) distribution, if the mass has a single scale."""
    scales = np.union1d(components.parameters, components.fixed_parameters)
    if len(scales) > 1:
        return None
    scale, diffuse_mass = float(scales[0]), float(components.masses.sum())
    if discount == 0 or diffuse_mass == 0:
        shape = diffuse_mass + float(components.fixed_masses @ components.fixed_counts)
        return ClosedForm(partial(_compute_gamma_tails, shape, scale))
    if discount == 0.5 and not len(components.fixed_counts):
        return ClosedForm(partial(_compute_inverse_gaussian_tails, diffuse_mass, scale))
    return None


def get_beta_closed_form(discount: float, components: MassComponents) -> ClosedForm | None:
    """Return the generalized Dickman distribution on (0, 1] for strength 1, or the beta distribution of one atom."""
    masses, strengths, means, concentrations, counts = components
    if not len(counts) and discount == 0 and (strengths == 1).all():
        return ClosedForm(partial(_compute_dickman_tails, float(masses.sum())), max_mass=1)
    if not len(masses) and counts.sum() == 1 and concentrations[0] <= _MAX_SCIPY_BETA_CONCENTRATION:
        return ClosedForm(
            partial(_compute_beta_tails, concentrations[0] * means[0], concentrations[0] * (1 - means[0]))
        )
    return None


def _compute_beta_tails(alpha: float, beta: float, x: Floats) -> tuple[Floats, Floats]:
    x = x.clip(0, 1)
    return special.betainc(alpha, beta, x), special.betaincc(alpha, beta, x)


def _compute_gamma_tails(shape: float, scale: float, x: Floats) -> tuple[Floats, Floats]:
    if shape > _MAX_SCIPY_GAMMA_SHAPE:
        return _compute_temme_tails(shape, (x.astype(np.longdouble) / scale - shape).astype(float) / shape)
    # Near 0, x/scale may underflow, and the CDF is (x/scale)^shape / Γ(1 + shape).
    log_ratio = np.log(x) - np.log(scale)
    is_tiny = log_ratio < -50
    log_cdf = shape * (np.minimum(log_ratio, -50) + np.euler_gamma) - _compute_log_gamma_remainder(shape)
    return (
        np.where(is_tiny, np.exp(log_cdf), special.gammainc(shape, x / scale)),
        np.where(is_tiny, -np.expm1(log_cdf), special.gammaincc(shape, x / scale)),
    )


def _compute_temme_tails(shape: float, relative_deviation: Floats) -> tuple[Floats, Floats]:
    """Return the gamma tails at (1 + `relative_deviation`) times the mean, by Temme's (1979) uniform expansion."""
    # Outside this range one tail underflows.
    deviation = relative_deviation.clip(-0.15, 0.15)
    # η²/2 = deviation − log(1 + deviation), as a series.
    eta = deviation * np.sqrt(polyval(-deviation, 2 / np.arange(2, 24)))
    z = eta * np.sqrt(shape)
    series = polyval(eta, _TEMME_C0) + polyval(eta, _TEMME_C1) / shape
    correction = np.exp(-z * z / 2) / np.sqrt(2 * np.pi * shape) * series
    return special.ndtr(z) - correction, special.ndtr(-z) + correction


def _compute_inverse_gaussian_tails(mass: float, scale: float, x: Floats) -> tuple[Floats, Floats]:
    """Return the tails of the inverse Gaussian distribution with mean mass · √scale and shape 2 · mass².

    They are exp(−a²) [erfcx(∓a) ± erfcx(a + h)] / 2, with a = (x − mean)/√(x · scale) and h = 2 · mass/√x.
    """
    mean = mass * np.sqrt(np.longdouble(scale))
    a = ((x - mean) / np.sqrt(x) / np.sqrt(scale)).astype(float).clip(-30, 30)
    h = 2 * mass / np.sqrt(x)
    prefactor, reflected = np.exp(-a * a) / 2, special.erfcx(np.abs(a + h))
    cdf = special.erfc(-a) / 2 + prefactor * reflected
    sf = np.where(a < -1, 1 - cdf, prefactor * (special.erfcx(np.maximum(a, -1)) - reflected))
    # For a small h that difference cancels, so integrate −erfcx′ from a to a + h.
    is_small = h < 0.1
    t, weights = make_legendre_rule(0.0, h[is_small], 8)
    t += a[is_small, None]
    sf[is_small] = prefactor[is_small] * (weights * (2 / np.sqrt(np.pi) - 2 * t * special.erfcx(t))).sum(axis=1)
    return cdf, sf


def _compute_dickman_tails(mass: float, x: Floats) -> tuple[Floats, Floats]:
    """Return the tails for x ≤ 1, where the CDF is exp(−γ · mass) x^mass / Γ(1 + mass) and γ is Euler's constant."""
    log_cdf = mass * np.log(x) - _compute_log_gamma_remainder(mass)
    return np.exp(log_cdf), -np.expm1(log_cdf)


def _compute_log_gamma_remainder(x: float) -> float:
    """Return log Γ(1 + x) + γx, which is about π²x²/12 for a small x, to full relative precision."""
    if x > 0.1:
        return float(special.gammaln(1 + x) + np.euler_gamma * x)
    k = np.arange(2, 18)
    return float((special.zeta(k) * (-x) ** k / k).sum())
