"""Selects the cheapest approximate sampler of a beta process's mass whose CDF error is below 1e-4.

Give each atom R Bernoulli trials with success probability π. The atoms with j successes form an independent Poisson
process, *term* j, with weights Beta(j − σ, b + R − j), where σ is the discount and b the strength. Most terms have few
atoms, which are sampled exactly. Three may have many: those with 0 successes (infinitely many), 1 success (as σ → 1)
and R successes (as b → 0). Each of these may be aggregated into one variate with its exact mean and variance. A larger
R makes those variates more accurate, and leaves more atoms to be sampled individually.
"""

import math
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from app.core.arrays import Floats, Real
from app.engine.numerics.special import log_pochhammer, log_pochhammer_ratio, power_integral
from app.engine.processes.laws.ibp_rates import compute_expected_feature_count

# The limit on the estimated CDF error. Tests check by Fourier inversion that the true error is below 1e-4.
_MAX_ESTIMATED_ERROR = 6e-5
# The candidate values of R, as a column.
_TRIAL_COUNTS = np.append([0, 1], np.unique(np.round(2 ** np.arange(1, 14.1, 0.5))))[:, None]
_LOG_FREQUENCY_STEP = 0.25
_MAX_EXACT_ATOMS = 1e6
# At low frequencies, the unscaled estimate for MATCH_SKEWNESS is over eight times the error by Fourier inversion.
_SKEWNESS_ERROR_FACTOR = 0.2


class TermApproximation(IntEnum):
    """How a term is sampled."""

    # Each atom individually.
    EXACT = 0
    # Correct for the smallest atoms: a tempered stable variate with the same discount or, if there are finitely many
    # atoms, their exact count times one beta variate.
    MATCH_DISCOUNT = 1
    # A tempered stable variate whose discount gives the correct third cumulant.
    MATCH_SKEWNESS = 2


class SamplingPlan(NamedTuple):
    """The number of trials R, and the approximation of each term of `compute_large_terms`."""

    trial_count: int
    approximations: tuple[TermApproximation, ...]


class Term(NamedTuple):
    """A beta process whose mass has this `mean`, and whose size-biased weight is Beta(1 − discount, strength)."""

    mean: Real
    discount: Real
    strength: Real

    @property
    def scale(self) -> Real:
        """The scale of the gamma distribution with the same shape and mean as the size-biased weight."""
        return 1 / (self.strength + (1 - self.discount))

    @property
    def mean_atom_count(self) -> Real:
        """The expected number of atoms, which is finite only for a negative discount."""
        with np.errstate(divide="ignore", over="ignore"):
            return np.where(self.discount < 0, self.mean * (1 + self.strength / np.abs(self.discount)), np.inf)

    @property
    def is_concentrated(self) -> Real:
        """Whether the mass stays so close to its mean that the sum of hazards is an affine function of it."""
        shape = 1 - self.discount
        return self.mean * np.minimum(shape, 1) ** 2 > 20 * shape * self.scale


def compute_large_terms(discount: float, mass: Real, strength: Real, trial_count: Real) -> list[Term]:
    """Return the terms with 0, 1 and R successes. One that does not exist, or duplicates another, has mean 0.

    The means are `mass` times the beta-binomial probabilities of those counts. The arguments broadcast.
    """
    shape = 1 - discount
    mean_zero = mass * np.exp(-log_pochhammer_ratio(strength, shape, trial_count))
    strength_one = strength + (np.maximum(trial_count, 1) - 1)
    mean_all = mass * np.exp(-log_pochhammer_ratio(shape, strength, trial_count)) * (trial_count > 1)
    terms = [
        (mean_zero, discount, strength + trial_count),
        (mean_zero * trial_count * shape / strength_one, discount - 1, strength_one),
        (mean_all, discount - np.maximum(trial_count, 2), strength),
    ]
    return [Term(*np.broadcast_arrays(*term)) for term in terms]


@lru_cache(maxsize=4096)
def select_plan(discount: float, mass: float, strength: float, *, hazards: bool) -> SamplingPlan:
    """Return the cheapest plan that meets the error limit, or else the most accurate.

    An error Δ(u) in log φ changes the CDF by about max |φ(u) Δ(u)|. The plan also holds for every larger mass, and
    hence for a sum of components.

    Args:
        hazards: Whether the limit also applies to the sum of hazards −log(1 − π).
    """
    terms = compute_large_terms(discount, mass, strength, _TRIAL_COUNTS)
    u, damping = _estimate_damping(discount, mass, strength)
    # The cost is the number of atoms with 2 to R − 1 successes, plus that of the three large terms.
    observed_count = mass * compute_expected_feature_count(discount, strength, _TRIAL_COUNTS)
    intermediate_count = observed_count - terms[1].mean_atom_count - terms[2].mean_atom_count
    cost = np.where(_TRIAL_COUNTS > 2, np.maximum(intermediate_count, _TRIAL_COUNTS * 1e-6), 0)
    error = np.zeros(len(u))
    # Each term adds an axis for its three approximations, giving shape (3, 3, 3, trial counts, frequencies).
    for axis, term in enumerate(terms):
        shape = (3,) + (1,) * (len(terms) - 1 - axis) + (len(_TRIAL_COUNTS), -1)
        error = error + _estimate_term_errors(term, u, damping, hazards=hazards).reshape(shape)
        cost = cost + _estimate_term_costs(term).reshape(shape)
    error_ratio = np.maximum(error.max(axis=-1) / _MAX_ESTIMATED_ERROR, 1)
    # The sort is stable, so ties go to exact atoms and to fewer trials.
    best = np.lexsort((cost.ravel(), error_ratio.ravel()))[0]
    *approximations, trial_index = np.unravel_index(best, error_ratio.shape)
    return SamplingPlan(int(_TRIAL_COUNTS[trial_index, 0]), tuple(map(TermApproximation, approximations)))


def _estimate_damping(discount: float, mass: float, strength: float) -> tuple[Floats, Floats]:
    """Return a grid of frequencies and an approximate lower bound on −log |φ|, valid also for a mass near integers."""
    shape = 1 - discount
    variance = mass * shape / (shape + strength)
    # κ₃/κ₂: the scale of the weights that dominate the variance.
    weight_scale = (shape + 1) / (shape + 1 + strength)
    min_frequency = min(0.5 / np.sqrt(variance), 0.1 / weight_scale)
    max_frequency = 30 * (_TRIAL_COUNTS.max() + strength + shape)
    u = np.exp(np.arange(np.log(min_frequency), np.log(max_frequency), _LOG_FREQUENCY_STEP))
    # The small atoms behave like a tempered stable process, with exponent ∝ ((1 − ix)^σ − 1)/σ.
    x = u / (strength + shape + (discount > 0))
    log_modulus = np.log1p(x * x) / 2
    if discount > 0:
        angle = np.arctan(x) * np.sinc(discount * np.arctan(x) / (2 * np.pi))
        intensity = mass * np.exp(log_pochhammer(strength, shape) + discount * np.log(strength + shape + 1))
        angle_term = np.exp(discount * log_modulus) * discount * angle**2 / 2
        small_atom_damping = intensity * (power_integral(discount, log_modulus) - angle_term)
    else:
        small_atom_damping = mass * strength * power_integral(discount * strength / (strength - discount), log_modulus)
    normal_damping = variance * u**2 / 2 / (1 + (u * weight_scale) ** 2 / 5) * (u * weight_scale < 4)
    return u, np.maximum(np.maximum(small_atom_damping, normal_damping), 1e-100)


def _estimate_term_errors(term: Term, u: Floats, damping: Floats, *, hazards: bool) -> Floats:
    """Return |φ(u) Δ(u)| to first order in the term's scale, or inf where an approximation does not apply.

    Returns:
        Shape (approximations, trial counts, frequencies).
    """
    scale, shape = term.scale, 1 - term.discount
    x = u * scale
    effective_shape = shape * term.strength * scale
    log_modulus = np.log1p(x * x) / 2

    def compute_moment_sensitivity(order: int) -> Floats:
        """Return |Δ(u)| for an error of scale^(order + 1) in the size-biased weight's moment of this order."""
        integrand = x ** (order + 1) * np.exp(-(effective_shape + order) * log_modulus) * _LOG_FREQUENCY_STEP
        return np.asarray(term.mean * integrand.cumsum(axis=-1) / math.factorial(order))

    same_discount_error = shape * (shape + 1) * compute_moment_sensitivity(2)
    weight_variance = np.minimum(term.mean_atom_count, 1e100) * np.abs(term.discount) * term.strength * scale**2
    compound_error = weight_variance * x**3 / 3 * np.exp(-3 * log_modulus) * (1 + log_modulus)
    # An incorrect discount matters more at high frequencies, which resolve smaller atoms.
    discount_penalty = _SKEWNESS_ERROR_FACTOR + log_modulus * (0.5 + log_modulus / 10)
    skewness_error = 2 * effective_shape * (shape + 1) * compute_moment_sensitivity(3) * discount_penalty
    discount_error = np.where(term.discount < 0, compound_error, same_discount_error)
    errors = np.stack([np.zeros(x.shape), discount_error, skewness_error])
    if hazards:
        errors[1:] += np.where(term.is_concentrated, same_discount_error, shape * compute_moment_sensitivity(1)) / 2
    # The maximum of k · exp(−k · damping) over k ≥ 1 covers every larger mass.
    errors *= np.where(damping > 1, np.exp(-damping), 1 / (np.e * damping))
    # Far above the grid, the error in the density of the smallest atoms is a constant fraction of log φ.
    asymptotic_error = np.where(term.discount < 0, 1, shape * (shape + 1) / 2) * scale / np.e
    asymptotic_error *= np.exp(-np.interp(1 / scale, u, damping))
    errors[TermApproximation.MATCH_DISCOUNT] = np.maximum(errors[TermApproximation.MATCH_DISCOUNT], asymptotic_error)
    errors[TermApproximation.EXACT, term.mean_atom_count[:, 0] > _MAX_EXACT_ATOMS] = np.inf
    if damping[-1] < 16:
        # φ has not decayed on the grid, so the smallest atoms matter and the discount must be correct.
        errors[TermApproximation.MATCH_SKEWNESS] = np.inf
    if hazards:
        # The hazard is nearly linear in the weight only for small weights.
        errors[1:, ((shape + 1) * scale)[:, 0] > 0.25] = np.inf
    return np.where(term.mean > 0, errors, 0)


def _estimate_term_costs(term: Term) -> Floats:
    """Return the cost in individual atoms, of shape (approximations, trial counts, 1)."""
    discount_cost = np.where(term.discount == 0, 0.3, np.where(term.discount < 0, 1.5, 2.0))
    skewness_cost = np.where(term.discount > 0, 2.0, 1.0)
    return np.where(term.mean > 0, np.stack([term.mean_atom_count, discount_cost, skewness_cost]), 0)
