"""The generalized gamma law, ν(dp) = p^(−1−σ) e^(−p/θ) dp / Γ(1−σ)."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.special import gammainc, gammaln

from app.core.arrays import Array, Bools, Floats, Real
from app.core.budget import Budget
from app.engine.numerics.quadrature import QuadratureRule
from app.engine.numerics.special import power_integral
from app.engine.numerics.variates import AtomColumns, sample_gamma_weights
from app.engine.processes.base_measure.measure import integrate_in_chunks
from app.engine.processes.laws.law import ConjugateUpdate, Law
from app.engine.processes.laws.observations import Poisson
from app.engine.processes.masses.closed_forms import get_gamma_closed_form
from app.engine.processes.masses.gamma_transform import GammaTransform
from app.engine.processes.masses.mass_sampler import BaseMeasureComponents, MassSampler
from app.engine.processes.masses.tempered import TemperedStableSampler
from app.engine.processes.masses.transform import ClosedForm, MassComponents, MassTransform


@dataclass(frozen=True)
class GammaLaw(Law):
    """The generalized gamma law with 0 ≤ σ < 1. Its parameter is the scale θ; σ = 0 gives the gamma process."""

    name = "gamma"
    parameter_name = "scale"
    observation = Poisson()
    max_frequency = math.inf

    def cumulant(self, order: int, parameter: Real) -> Real:
        """Return θ^(j−σ) (1−σ)_(j−1) at j = `order`."""
        return parameter ** (order - self.discount) * math.prod(j - self.discount for j in range(1, order))

    def log_hazard_density(self, hazard: Real, parameter: Real) -> Real:
        return -(1 + self.discount) * np.log(hazard) - hazard / parameter - gammaln(1 - self.discount)

    def compute_cumulant_fraction_below(self, order: int, weight: Real, parameter: Real) -> Real:
        return gammainc(order - self.discount, weight / parameter)

    def compute_amplitude(self, parameter: Real) -> Real:
        return parameter**-self.discount

    def compute_hazard_scale(self, parameter: Real) -> Real:
        return parameter

    def compute_feature_count(self, observation_count: Real, parameter: Real) -> Real:
        """Return the Laplace exponent L(M) = θ^(−σ) ((1 + θM)^σ − 1) / σ."""
        return self.compute_amplitude(parameter) * power_integral(
            self.discount, np.log1p(parameter * observation_count)
        )

    def compute_conjugate_update(
        self, parameter: float, observation_count: int, prior_masses: Floats, statistics: Floats
    ) -> ConjugateUpdate:
        """Return the unchanged mass and the scale θ/(1 + Mθ).

        An atom of prior mass a and total count t has posterior mass a + t, with a = −σ for a new feature.
        """
        prior = np.full(len(statistics), -self.discount)
        prior[: len(prior_masses)] = prior_masses
        return ConjugateUpdate(1.0, parameter / (1 + observation_count * parameter), prior + statistics)

    def make_mass_sampler(self, components: BaseMeasureComponents, with_hazards: Bools | None) -> MassSampler:
        _, masses, parameters = components
        return TemperedStableSampler(
            np.full(len(masses), self.discount), masses * self.compute_amplitude(parameters), parameters
        )

    def get_closed_form(self, components: MassComponents) -> ClosedForm | None:
        return get_gamma_closed_form(self.discount, components)

    def make_mass_transform(self, components: MassComponents, budget: Budget) -> MassTransform:
        return GammaTransform(self.discount, components, budget)

    def compute_exponent_slope(self, u: Floats, rule: QuadratureRule, refinement: int) -> Array:
        """Return −L(−ju) / u, where L is the Laplace exponent."""
        u = np.where(np.abs(u) < 1e-200, 1e-200, u)[:, None]

        def compute_slope(scale: Floats) -> Array:
            exponent = _compute_log_one_minus_jx(u * scale)
            if self.discount > 1e-30:
                exponent = np.expm1(self.discount * exponent) / self.discount
            return np.asarray(-exponent / u * self.compute_amplitude(scale))

        return np.asarray(np.zeros(len(u), dtype=complex) + integrate_in_chunks(rule, compute_slope, len(u)))

    def compute_fixed_cumulants(self, mass: Floats, parameter: Real) -> Floats:
        """Return the cumulants of Gamma(mass, scale θ)."""
        return np.stack([mass * GammaLaw(0).cumulant(order, parameter) for order in range(1, 5)])

    def compute_fixed_presence(self, mass: Floats, parameter: Real) -> Floats:
        return np.asarray(-np.expm1(-mass * np.log1p(parameter)))

    def compute_fixed_characteristic(self, u: Floats, mass: Floats, parameter: Floats, refinement: int) -> Array:
        return np.asarray(np.exp(-mass * _compute_log_one_minus_jx(np.outer(u, parameter))))

    def sample_fixed_weights(self, rng: Generator, mass: Real, parameter: Real, count: int) -> AtomColumns:
        return sample_gamma_weights(rng, mass, np.log(parameter), count)


def _compute_log_one_minus_jx(x: Floats) -> Array:
    """Return log(1 − jx). NumPy's complex log1p loses the real part for small x."""
    return np.asarray(np.log1p(x * x) / 2 - 1j * np.arctan(x))
