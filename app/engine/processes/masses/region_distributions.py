"""The CDF, survival function and quantiles of the mass of each of several regions."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from app.core.arrays import Array, Floats, Ints
from app.core.budget import Budget, BudgetExceededError
from app.core.cost import Cost
from app.core.errors import LimitExceededError
from app.engine.processes.base_measure.measure import QUADRATURE_ORDER
from app.engine.processes.base_measure.regions import Regions
from app.engine.processes.masses.discretization import (
    MIN_COMPONENT_MASS,
    discretize_base_measure,
    get_location_distribution,
)
from app.engine.processes.masses.inversion import MAX_SINGULARITY_COUNT, ROUNDING_ERROR
from app.engine.processes.masses.mass_distribution import DistributionValues, MassDistribution
from app.engine.processes.masses.transform import MassComponents
from app.engine.processes.process import Process

# Ten to fifteen seconds, in the units of `Cost`.
MAX_WORK = 1e9
# The error in a distribution function from discretizing a linearly varying parameter.
_DISCRETIZATION_TOLERANCE = 1e-13


@dataclass(frozen=True, eq=False)
class DistributionResult:
    """The distributions of the masses of all regions.

    Attributes:
        cdf: P(mass ≤ x), of shape (regions, points).
        sf: P(mass > x), of shape (regions, points).
        quantiles: Shape (regions, probabilities).
        error: A bound on the absolute error of every probability, including the levels of the quantiles.
    """

    cdf: Floats
    sf: Floats
    quantiles: Floats
    error: float


@dataclass(frozen=True, eq=False)
class MassDistributions:
    """The marginal distribution of each region's mass, to be evaluated at `points` and inverted at `probabilities`."""

    process: Process
    regions: Regions
    points: Floats
    probabilities: Floats

    def __post_init__(self) -> None:
        self.process.fixed.require_locations_for(self.regions)

    def estimate_cost(self) -> Cost:
        """Estimate the cost as if every region were the whole space. A budget enforces `MAX_WORK` while it runs."""
        total = self._build_distribution(Regions.from_whole_space(self.process.dimension), Budget())
        singularity_count = min(total.transform.singularity_count, MAX_SINGULARITY_COUNT)
        component_count = len(total.components.masses) + len(total.components.fixed_counts)
        fixed_count, quantile_count = len(self.process.fixed), len(self.probabilities)
        evaluation_count = len(self.points) + 10 * quantile_count
        setup_work = 3e5 + 3e4 * component_count + 20 * fixed_count + 3e4 * singularity_count
        work_per_region = setup_work + (1e3 + 300 * singularity_count) * evaluation_count
        value_count = len(self.regions) * (2 * len(self.points) + quantile_count)
        inversion_memory = 8e6 + 8e4 * singularity_count + 100 * fixed_count + 3e4 * min(component_count, 5000)
        memory = inversion_memory + 1200 * quantile_count + 24 * value_count
        return Cost(min(len(self.regions) * work_per_region, MAX_WORK), memory, value_count)

    def evaluate(self) -> DistributionResult:
        """Compute all values. Regions with identical components are computed once.

        Raises:
            LimitExceededError: If the work exceeds `MAX_WORK`.
            UnsupportedError: If a value cannot be computed to the required accuracy.
        """
        budget = Budget(MAX_WORK)
        cache: dict[tuple[bytes, ...], DistributionValues] = {}
        rows = []
        try:
            for index in range(len(self.regions)):
                region = Regions(self.regions.low[:, [index]], self.regions.high[:, [index]])
                distribution = self._build_distribution(region, budget)
                key = tuple(column.tobytes() for column in distribution.components)
                if key not in cache:
                    cache[key] = distribution.evaluate(self.points, self.probabilities)
                rows.append(cache[key])
        except BudgetExceededError:
            raise LimitExceededError(
                "process",
                f"These distribution functions need more than the limit of {MAX_WORK:g} units of work. Request fewer "
                "regions, masses or probabilities at a time, or estimate them from draws with method complete.",
            ) from None
        cdf, sf, quantiles, errors = zip(*rows, strict=True)
        return DistributionResult(np.stack(cdf), np.stack(sf), np.stack(quantiles), max(errors))

    def _build_distribution(self, region: Regions, budget: Budget) -> MassDistribution:
        """Return the distribution of the mass of a single `region`."""
        law, base, fixed = self.process.law, self.process.base, self.process.fixed
        budget.spend(2e4 + 400 * len(base.parameter_function.edges) + len(fixed) * self.process.dimension)
        masses, parameters = self._discretize_region(region, QUADRATURE_ORDER + 4)
        unique_atoms, inverse_indices = self._unique_fixed_atoms
        is_inside = region.contains(fixed.locations)[0]
        counts = np.bincount(inverse_indices[is_inside], minlength=len(unique_atoms)).astype(float)
        atoms = unique_atoms[counts > 0]
        components = MassComponents(masses, parameters, atoms.real, atoms.imag, counts[counts > 0])

        is_rounded = region.is_bounded or len(fixed) or len(base.parameter_function.edges)
        mean_error = ROUNDING_ERROR if is_rounded else 0.0
        if base.needs_quadrature and len(masses):
            coarse_masses, coarse_parameters = self._discretize_region(region, QUADRATURE_ORDER)
            mean = masses @ law.cumulant(1, parameters)
            coarse_mean = coarse_masses @ law.cumulant(1, coarse_parameters)
            mean_error += abs(coarse_mean / mean - 1)
        return MassDistribution(law, components, mean_error, budget)

    def _discretize_region(self, region: Regions, order: int) -> tuple[Floats, Floats]:
        """Return the base masses and parameters of the diffuse components of a single `region`."""
        law, base = self.process.law, self.process.base
        # The parameter depends only on the first coordinate, so the others just scale the masses.
        other_axes = zip(get_location_distribution(base).coordinates[1:], region.low[1:], region.high[1:], strict=True)
        fraction = math.prod(float(axis.compute_interval_probability(low, high)[0]) for axis, low, high in other_axes)
        edges = np.append(region.low[0], region.high[0])
        cell_indices, masses, parameters = discretize_base_measure(law, base, edges, _DISCRETIZATION_TOLERANCE, order)
        is_inside = (cell_indices == 1) & (fraction * masses > MIN_COMPONENT_MASS)
        return fraction * masses[is_inside], parameters[is_inside]

    @cached_property
    def _unique_fixed_atoms(self) -> tuple[Array, Ints]:
        """The distinct values of mass + i · parameter in descending order, and the index of each atom among them."""
        fixed = self.process.fixed
        negated, inverse_indices = np.unique(-fixed.masses - 1j * fixed.parameters, return_inverse=True)
        return -negated, inverse_indices
