"""The interface of a weight law."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.random import Generator

from app.core.arrays import Array, Bools, Floats, Real
from app.core.budget import Budget
from app.core.errors import UnsupportedError
from app.engine.numerics.quadrature import QuadratureRule
from app.engine.numerics.variates import AtomColumns
from app.engine.processes.laws.envelope import Envelope, Retention
from app.engine.processes.laws.observations import ObservationModel
from app.engine.processes.masses.mass_sampler import BaseMeasureComponents, MassSampler
from app.engine.processes.masses.transform import ClosedForm, MassComponents, MassTransform


class ConjugateUpdate(NamedTuple):
    """The parameters of a conjugate posterior.

    Attributes:
        mass_factor: The ratio of posterior to prior diffuse mass.
        parameter: The posterior concentration or scale, without `Law.parameter_shift`.
        fixed_masses: The masses of the posterior's fixed atoms, shape (n_atoms,).
    """

    mass_factor: float
    parameter: float
    fixed_masses: Floats


@dataclass(frozen=True)
class Law(ABC):
    """A Lévy density ν(dw) of atom weights, per unit of base mass, with discount σ.

    `parameter` is the law's internal parameter at a location, and broadcasts. The methods for fixed atoms instead take
    the public parameter, which is smaller by `parameter_shift`.

    The *hazard* t of an atom is defined by P(one observation does not contain the atom) = e^(−t). As a measure in t,
    every law with σ > −1 dominates its *tempered stable part*,

        amplitude · y^(−1−σ) e^(−y) dy / Γ(1−σ),  y = t / hazard_scale,

    on which the rejection samplers are built.
    """

    discount: float

    name: ClassVar[str]
    # The name of the parameter in requests and error messages.
    parameter_name: ClassVar[str]
    observation: ClassVar[ObservationModel]
    # The maximum |u| at which the characteristic function is evaluated.
    max_frequency: ClassVar[float]

    @property
    def parameter_shift(self) -> float:
        """The internal parameter minus the public parameter."""
        return 0.0

    @property
    def weight_bound(self) -> float:
        """The supremum of the weights."""
        return self.observation.weight_bound

    def compute_hazard(self, weight: Real) -> Real:
        """Return the hazard of each weight."""
        return self.observation.compute_hazard(weight)

    def convert_hazards_to_weights(self, hazards: Floats) -> Floats:
        """Invert `compute_hazard`. The argument may be overwritten."""
        return self.observation.convert_hazards_to_weights(hazards)

    def density(self, weight: Real, parameter: Real) -> Real:
        """Return the Lévy density with respect to the weight."""
        hazard = self.compute_hazard(weight)
        return np.exp(
            self.log_hazard_density(hazard, parameter) + self.observation.compute_log_hazard_derivative(hazard)
        )

    def compute_tail_decay_rate(self, hazard: float, parameter: float) -> float:
        """Return a lower bound on the exponential decay rate of the hazard density beyond `hazard`."""
        return float(1 / self.compute_hazard_scale(parameter))

    def make_envelopes(self, tempered: list[Envelope], retention: Retention, round_count: float) -> list[Envelope]:
        """Return envelopes for all atoms that a truncation retains.

        Args:
            tempered: Envelopes for the retained atoms of the tempered stable part.
            retention: The probability of retaining an atom, as a function of its hazard.
            round_count: A number n such that retention ≤ n · weight. It may be infinite.
        """
        return tempered

    def make_mass_sampler(self, components: BaseMeasureComponents, with_hazards: Bools | None) -> MassSampler:
        """Return a sampler of each component's untruncated mass and, if `with_hazards` is given, its hazard."""
        raise UnsupportedError("method", f"Method complete does not support a {self.name} process. Use another method.")

    def get_closed_form(self, components: MassComponents) -> ClosedForm | None:
        """Return the distribution of a region's mass if it has a closed form, or else None."""
        return None

    def make_mass_transform(self, components: MassComponents, budget: Budget) -> MassTransform:
        """Return the characteristic function of a region's mass, for numerical inversion."""
        raise UnsupportedError(
            "process", f"The distribution of a {self.name} mass is not implemented. Estimate it from draws."
        )

    @abstractmethod
    def log_hazard_density(self, hazard: Real, parameter: Real) -> Real:
        """Return the logarithm of the Lévy density with respect to the hazard."""

    @abstractmethod
    def cumulant(self, order: int, parameter: Real) -> Real:
        """Return ∫ w^order ν(dw), the cumulant of the total mass per unit of base mass."""

    @abstractmethod
    def compute_cumulant_fraction_below(self, order: int, weight: Real, parameter: Real) -> Real:
        """Return the fraction of `cumulant(order)` due to atoms below `weight`."""

    @abstractmethod
    def compute_amplitude(self, parameter: Real) -> Real:
        """Return the amplitude of the tempered stable part. It must be monotone in the parameter."""

    @abstractmethod
    def compute_hazard_scale(self, parameter: Real) -> Real:
        """Return the scale of the tempered stable part. It must be monotone in the parameter."""

    @abstractmethod
    def compute_feature_count(self, observation_count: Real, parameter: Real) -> Real:
        """Return ∫ (1 − e^(−Mt)) ν, the expected number of distinct atoms in M observations."""

    @abstractmethod
    def compute_conjugate_update(
        self, parameter: float, observation_count: int, prior_masses: Floats, statistics: Floats
    ) -> ConjugateUpdate:
        """Return the posterior's parameters.

        Args:
            parameter: The prior's internal parameter.
            observation_count: The number of observations, M.
            prior_masses: The masses of the prior's fixed atoms, shape (n_fixed,).
            statistics: The sufficient statistics of those atoms and then of the new features, shape (n_fixed + n_new,).
        """

    @abstractmethod
    def compute_exponent_slope(self, u: Floats, rule: QuadratureRule, refinement: int) -> Array:
        """Return ∫ (e^(juw) − 1) ν(dw) / u, integrated over the parameter.

        Args:
            u: The arguments, shape (n_arguments,).
            rule: The distribution of the parameter.
            refinement: A nonnegative level. Higher levels use more quadrature nodes, so two levels estimate the error.
        """

    def estimate_characteristic_work(self, u: Floats, parameter_count: int) -> float:
        """Estimate the number of evaluations for `parameter_count` quadrature nodes and fixed atoms."""
        return parameter_count * (len(u) + 10)

    @abstractmethod
    def compute_fixed_cumulants(self, mass: Floats, parameter: Real) -> Floats:
        """Return the first four cumulants of each fixed atom's weight, shape (4, n_atoms)."""

    @abstractmethod
    def compute_fixed_presence(self, mass: Floats, parameter: Real) -> Floats:
        """Return the probability that one observation contains each fixed atom, shape (n_atoms,)."""

    @abstractmethod
    def compute_fixed_characteristic(self, u: Floats, mass: Floats, parameter: Floats, refinement: int) -> Array:
        """Return E[e^(juw)] for each fixed atom's weight, shape (n_arguments, n_atoms)."""

    @abstractmethod
    def sample_fixed_weights(self, rng: Generator, mass: Real, parameter: Real, count: int) -> AtomColumns:
        """Sample `count` weights of fixed atoms. `mass` and `parameter` broadcast to shape (count,)."""
