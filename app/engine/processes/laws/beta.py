"""The stable-beta law of Teh and Görür (2009), ν(dπ) = π^(−1−σ) (1−π)^(b−1) dπ / B(1−σ, b)."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.special import betainc, exprel, gammaln

from app.core.arrays import Array, Bools, Floats, Real
from app.core.budget import Budget
from app.core.chunks import iterate_chunks
from app.engine.numerics.quadrature import QuadratureRule, compute_clenshaw_curtis_weights, make_clenshaw_curtis_nodes
from app.engine.numerics.special import TINY, log_pochhammer, softplus
from app.engine.numerics.variates import (
    AtomColumns,
    make_weight_columns,
    sample_bernoulli,
    sample_beta_logits,
    sample_beta_weights,
)
from app.engine.processes.base_measure.measure import integrate_in_chunks
from app.engine.processes.laws.envelope import Envelope, Proposal, Retention
from app.engine.processes.laws.ibp_rates import compute_expected_feature_count, compute_new_feature_rate
from app.engine.processes.laws.law import ConjugateUpdate, Law
from app.engine.processes.laws.observations import Bernoulli
from app.engine.processes.masses.beta_sampler import BetaMassSampler
from app.engine.processes.masses.beta_transform import BetaTransform
from app.engine.processes.masses.closed_forms import get_beta_closed_form
from app.engine.processes.masses.mass_sampler import BaseMeasureComponents, MassSampler
from app.engine.processes.masses.transform import ClosedForm, MassComponents, MassTransform

# The hazard at which the remainder's acceptance probability has equal cancellation and series truncation errors.
_SERIES_THRESHOLD = 1e-5


@dataclass(frozen=True)
class BetaLaw(Law):
    """The stable-beta law with σ < 1; σ = 0 gives the beta process.

    Its internal parameter is the strength b = c + σ, which avoids cancellation as the concentration c approaches −σ.
    """

    name = "beta"
    parameter_name = "concentration"
    observation = Bernoulli()
    max_frequency = 1e4

    @property
    def parameter_shift(self) -> float:
        return self.discount

    def cumulant(self, order: int, parameter: Real) -> Real:
        """Return (1−σ)_(j−1) / (c+1)_(j−1) at j = `order`."""
        shapes = (j - self.discount for j in range(1, order))
        return math.prod((shape / (shape + parameter) for shape in shapes), start=1 + 0 * parameter)

    def log_hazard_density(self, hazard: Real, parameter: Real) -> Real:
        shape = 1 - self.discount
        log_constant = np.log(parameter) if shape == 1 else log_pochhammer(parameter, shape) - gammaln(shape)
        return log_constant - (1 + self.discount) * np.log(-np.expm1(-hazard)) - parameter * hazard

    def compute_cumulant_fraction_below(self, order: int, weight: Real, parameter: Real) -> Real:
        return betainc(order - self.discount, parameter, weight)

    def make_envelopes(self, tempered: list[Envelope], retention: Retention, round_count: float) -> list[Envelope]:
        if self.discount <= -1:
            return [_make_finite_activity_envelope(self, retention, round_count)]
        return [*tempered, make_remainder_envelope(self, retention)]

    def compute_tail_decay_rate(self, hazard: float, parameter: float) -> float:
        """Return b for σ ≥ −1. For σ < −1 the density is log-concave, so return its local decay rate."""
        return parameter - max(-1 - self.discount, 0) * math.exp(-hazard) / -math.expm1(-hazard)

    def compute_amplitude(self, parameter: Real) -> Real:
        """Return b^σ Γ(b + 1 − σ) / Γ(b)."""
        if self.discount == 0:
            return parameter
        return np.exp(log_pochhammer(parameter, 1 - self.discount) + self.discount * np.log(parameter))

    def compute_hazard_scale(self, parameter: Real) -> Real:
        return 1 / parameter

    def compute_feature_count(self, observation_count: Real, parameter: Real) -> Real:
        return compute_expected_feature_count(self.discount, parameter, observation_count)

    def compute_conjugate_update(
        self, parameter: float, observation_count: int, prior_masses: Floats, statistics: Floats
    ) -> ConjugateUpdate:
        """Return the mass factor r_M and the concentration c + M.

        An atom of prior mass q and incidence m has posterior mass (cq + m)/(c + M), with cq = −σ for a new feature.
        """
        prior = np.full(len(statistics), -self.discount)
        prior[: len(prior_masses)] = (parameter - self.discount) * prior_masses
        concentration = parameter + (observation_count - self.discount)
        # The mass of a feature in every observation can round to 1, which is invalid for a fixed atom.
        masses = np.minimum((prior + statistics) / concentration, 1 - 2**-53)
        mass_factor = float(compute_new_feature_rate(self.discount, parameter, observation_count))
        return ConjugateUpdate(mass_factor, concentration, masses)

    def make_mass_sampler(self, components: BaseMeasureComponents, with_hazards: Bools | None) -> MassSampler:
        return BetaMassSampler(self.discount, components, with_hazards)

    def get_closed_form(self, components: MassComponents) -> ClosedForm | None:
        return get_beta_closed_form(self.discount, components)

    def make_mass_transform(self, components: MassComponents, budget: Budget) -> MassTransform:
        return BetaTransform(self, components, budget)

    def compute_exponent_slope(self, u: Floats, rule: QuadratureRule, refinement: int) -> Array:
        """Return E[(e^(juπ) − 1) / (uπ)] for π ~ Beta(1−σ, b), by Clenshaw–Curtis quadrature."""

        def compute_slope(weights: Floats) -> Array:
            # One tangent of the half angle costs far less than a sine and a cosine.
            half_angle = np.multiply.outer(u, weights / 2)
            half_angle[half_angle == 0] = TINY
            tangent = np.tan(half_angle)
            imaginary = tangent / half_angle / (1 + tangent * tangent)
            return np.stack([-tangent * imaginary, imaginary])

        # The nodes do not depend on the strength, so only the quadrature weights are averaged over it.
        order = _select_quadrature_order(u, refinement)
        nodes = make_clenshaw_curtis_nodes(order)

        def compute_weights(strengths: Floats) -> Floats:
            return compute_clenshaw_curtis_weights(1 - self.discount, strengths, order).T

        mixture = QuadratureRule(nodes, np.zeros(len(nodes)) + integrate_in_chunks(rule, compute_weights, len(nodes)))
        real, imaginary = integrate_in_chunks(mixture, compute_slope, len(u))
        return np.asarray(real + 1j * imaginary)

    def estimate_characteristic_work(self, u: Floats, parameter_count: int) -> float:
        node_count = 2 * _select_quadrature_order(u, 1)
        call_count = 1 + parameter_count * node_count / 65536
        return node_count * (len(u) + 100 * call_count + parameter_count * (1 + len(u) / 20))

    def compute_fixed_cumulants(self, mass: Floats, parameter: Real) -> Floats:
        """Return the cumulants of Beta(cq, c(1−q)), where q is `mass` and c is `parameter`."""
        bernoulli_variance, asymmetry = mass * (1 - mass), 1 - 2 * mass
        variance = bernoulli_variance / (parameter + 1)
        third = 2 * variance * asymmetry / (parameter + 2)
        fourth = 6 * variance * (asymmetry**2 / (parameter + 2) - variance) / (parameter + 3)
        return np.stack([mass, variance, third, fourth])

    def compute_fixed_presence(self, mass: Floats, parameter: Real) -> Floats:
        return mass

    def compute_fixed_characteristic(self, u: Floats, mass: Floats, parameter: Floats, refinement: int) -> Array:
        order = _select_quadrature_order(u, refinement)
        nodes = make_clenshaw_curtis_nodes(order)
        chunk_size = 1 + 65536 // order
        values = np.ones((len(u), len(mass)), dtype=complex)
        for atoms in iterate_chunks(len(mass), chunk_size):
            q, c = mass[atoms], parameter[atoms]
            weights = compute_clenshaw_curtis_weights(c * q, c * (1 - q), order).T.astype(complex)
            for rows in iterate_chunks(len(u), chunk_size):
                values[rows, atoms] += np.expm1(1j * np.outer(u[rows], nodes)) @ weights
        return values

    def sample_fixed_weights(self, rng: Generator, mass: Real, parameter: Real, count: int) -> AtomColumns:
        return sample_beta_weights(rng, parameter * mass, parameter * (1 - mass), count)


def _select_quadrature_order(u: Floats, refinement: int) -> int:
    """Return an order n that integrates e^(juπ) on [0, 1].

    The integrand is numerically a polynomial of degree slightly above |u|/2, and order n is exact to degree 2n − 1.
    """
    frequency = np.abs(u).max()
    return int(frequency / 4 + (4 + refinement) * (frequency ** (1 / 3) + 2))


def make_remainder_envelope(law: Law, retention: Retention) -> Envelope:
    """Return the envelope of a beta law with σ > −1 minus its tempered stable part.

    The candidates are round 0: one Beta(1−σ, b) atom per unit of mass. A candidate of hazard t is accepted with
    probability retention(t) · (1 − (π/t)^(1+σ)) / π. The second factor is at most 1, because π/t ≥ e^(−t/2).
    """
    discount = law.discount

    def propose(rng: Generator, count: int, strength: Real) -> Proposal:
        if discount == 0:
            hazards = rng.standard_exponential(count) / strength
            logits = None
        else:
            logits = sample_beta_logits(rng, 1 - discount, strength, count)
            hazards = softplus(logits)
        weights = law.convert_hazards_to_weights(hazards.copy())
        keep = sample_bernoulli(rng, _compute_remainder_acceptance(discount, hazards, weights) * retention(hazards))
        # Where a weight underflows, its logit equals its logarithm.
        columns = {"weights": weights} if logits is None else make_weight_columns(weights, lambda: logits)
        return Proposal(columns, keep)

    return Envelope((lambda strength: 1.0,), propose)


def _compute_remainder_acceptance(discount: float, hazards: Floats, weights: Floats) -> Floats:
    """Return (1 − (π/t)^(1+σ)) / π, from its Taylor series where t is small."""
    with np.errstate(divide="ignore", invalid="ignore"):
        factor = (1 - (weights / hazards) ** (1 + discount)) / weights
    small = (hazards < _SERIES_THRESHOLD).nonzero()
    factor[small] = (1 + discount) / 2 * (1 + (2 - 3 * discount) / 12 * weights[small])
    return factor


def _make_finite_activity_envelope(law: Law, retention: Retention, round_count: float) -> Envelope:
    """Return the envelope of a beta law with σ ≤ −1, which has finitely many atoms.

    There are c/(−σ) atoms of weight Beta(−σ, b) per unit of mass. If n = `round_count` is smaller, the candidates are n
    copies of round 0 instead, since nπ bounds the retention 1 − (1−π)ⁿ.
    """
    shape = -law.discount

    def compute_total_rate(strength: Real) -> Real:
        return 1 + strength / shape

    def propose(rng: Generator, count: int, strength: Real) -> Proposal:
        uses_round_zero = round_count < compute_total_rate(strength)
        hazards = softplus(sample_beta_logits(rng, shape + uses_round_zero, strength, count))
        bound = np.where(uses_round_zero, round_count * hazards * exprel(-hazards), 1) if np.any(uses_round_zero) else 1
        keep = rng.random(count) * bound < retention(hazards)
        return Proposal({"weights": law.convert_hazards_to_weights(hazards)}, keep)

    return Envelope((lambda strength: np.minimum(compute_total_rate(strength), round_count),), propose)
