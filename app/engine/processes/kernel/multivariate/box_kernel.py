"""Moments of the box kernel. A power is the probability of a ball, and a product that of two balls' intersection."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from app.core.arrays import Floats, Ints
from app.core.budget import Budget
from app.engine.numerics.sobol import MAX_POINT_COUNT, REPLICATE_COUNT
from app.engine.processes.base_measure.distributions import Independent
from app.engine.processes.kernel.cost_model import CHUNK_SIZE
from app.engine.processes.kernel.integral import Integral, RefinementScheme
from app.engine.processes.kernel.marginal_kernel import MarginalKernel
from app.engine.processes.kernel.multivariate.ball_intersection import BallIntersectionIntegrator
from app.engine.processes.kernel.multivariate.ball_intersection_sampling import (
    INITIAL_POINT_COUNT,
    IntersectionImportanceSampler,
)
from app.engine.processes.kernel.multivariate.ball_probability import BallIntegrator
from app.engine.processes.kernel.multivariate.covariate_pairs import CovariatePairs, estimate_products_qmc
from app.engine.processes.kernel.multivariate.decay_cells import DecayCells
from app.engine.processes.kernel.multivariate.disc_intersection import DiscIntersectionIntegrator
from app.engine.processes.kernel.qmc_marks import estimate_quantile_cost

# Above these dimensions, Genz's method has a high variance: the first coordinates use up most of the radius.
_MAX_GENZ_POWER_DIMENSION = 3
_MAX_GENZ_PRODUCT_DIMENSION = 6


@dataclass(frozen=True, eq=False)
class BoxIntegrator:
    """Provides the refinement schemes of the box kernel, in the order in which they are applied."""

    marginal_kernel: MarginalKernel
    centers: Independent
    budget: Budget

    @cached_property
    def _cells(self) -> DecayCells:
        return DecayCells.from_kernel(self.marginal_kernel.kernel)

    def make_power_schemes(self) -> list[RefinementScheme]:
        """Return the schemes for E[Kₓʲ]: a ball as its intersection with itself, and then lattice convolution."""
        covariates = self.marginal_kernel.kernel.covariates
        integrator = BallIntegrator(self.centers, self._cells, self.budget)

        def get_points(entries: Ints) -> tuple[Floats, Floats]:
            return covariates[:, entries], covariates[:, entries]

        def estimate_by_convolution(entries: Ints, level: int) -> Integral:
            return integrator.compute_probability(covariates[:, entries[0]], 256 * 2**level)

        return [
            *self._make_vectorized_schemes(get_points, _MAX_GENZ_POWER_DIMENSION),
            RefinementScheme(estimate_by_convolution, CHUNK_SIZE, growth=3, level_count=6),
        ]

    def make_product_schemes(self, pairs: CovariatePairs) -> list[RefinementScheme]:
        """Return the schemes for E[Kₓ Kₓ′]: many pairs at once, and then importance sampling of single pairs."""

        @cache
        def get_sampler(entry: int) -> IntersectionImportanceSampler:
            first, second = pairs.get_points(np.array([entry]))
            return IntersectionImportanceSampler(self.marginal_kernel, self.centers, first[:, 0], second[:, 0])

        def estimate_by_sampling(entries: Ints, _level: int) -> Integral:
            return get_sampler(int(entries[0])).double_sample_size(self.budget)

        level_count = (MAX_POINT_COUNT // INITIAL_POINT_COUNT).bit_length()
        return [
            *self._make_vectorized_schemes(pairs.get_points, _MAX_GENZ_PRODUCT_DIMENSION),
            RefinementScheme(estimate_by_sampling, CHUNK_SIZE, growth=2, level_count=level_count),
        ]

    def initialize_products(self, pairs: CovariatePairs, tolerance: float) -> None:
        """Estimate all products from shared Sobol points, while that is cheaper than the schemes."""
        dimension = self.centers.dimension
        if dimension <= 2:
            node_count = 30 * min(len(self._cells), 8) * (5 if self._cells.distribution else 1)
        else:
            node_count = 2000 * dimension
        pair_cost = node_count * (4 + estimate_quantile_cost(self.centers))
        if dimension > _MAX_GENZ_PRODUCT_DIMENSION:
            pair_cost *= 100
        # The farther of two covariates is at least half of their distance from any centre.
        upper_bounds = pairs.compute_upper_bounds(self.marginal_kernel, 0.5, self.budget)
        estimate_products_qmc(self.marginal_kernel, pairs, upper_bounds, pair_cost, tolerance, self.budget)

    def _make_vectorized_schemes(
        self, get_points: Callable[[Ints], tuple[Floats, Floats]], max_dimension: int
    ) -> list[RefinementScheme]:
        """Return the scheme that integrates many intersections in one call, or none above `max_dimension`."""
        cells = self._cells
        discs = DiscIntersectionIntegrator(self.centers, cells, self.budget)
        balls = BallIntersectionIntegrator(self.centers, cells, self.budget)

        def estimate_by_quadrature(entries: Ints, level: int) -> Integral:
            return discs.compute_probability(*get_points(entries), 4 * 2**level)

        def estimate_by_genz(entries: Ints, level: int) -> Integral:
            return balls.integrate_genz(*get_points(entries), 64 * 4**level)

        if self.centers.dimension <= 2:
            growth = 4 if cells.distribution else 2
            return [RefinementScheme(estimate_by_quadrature, 8 * len(cells), growth, level_count=6)]
        if self.centers.dimension <= max_dimension:
            node_count = max(64 * REPLICATE_COUNT, len(cells))
            return [RefinementScheme(estimate_by_genz, node_count, growth=4, level_count=5)]
        return []
