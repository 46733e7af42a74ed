"""The probability that the centre lies within 1/ψ of two points, by sequential conditioning (Genz 1992)."""

from dataclasses import dataclass

import numpy as np

from app.core.arrays import Floats, Ints
from app.core.budget import Budget
from app.engine.numerics.intervals import Intervals
from app.engine.numerics.sobol import REPLICATE_COUNT, average_replicates, iterate_sobol_points
from app.engine.processes.base_measure.distributions import Independent
from app.engine.processes.kernel.cost_model import CHUNK_SIZE, STEP_COST
from app.engine.processes.kernel.integral import Integral
from app.engine.processes.kernel.multivariate.decay_cells import DecayCells
from app.engine.processes.kernel.qmc_marks import estimate_quantile_cost

# With fewer points inside the intersection, the variance of the replicates is unreliable.
_MIN_HIT_COUNT = 4 * REPLICATE_COUNT


@dataclass(frozen=True, eq=False)
class BallIntersectionIntegrator:
    """Integrates the product of two box kernels over H × Q."""

    centers: Independent
    cells: DecayCells
    budget: Budget

    def integrate_genz(self, first: Floats, second: Floats, point_count: int) -> Integral:
        """Sample each coordinate within the section that the earlier ones leave, and integrate the last exactly.

        Args:
            first: Shape (dimension, pairs), as is `second`.
            point_count: The number of Sobol points in each replicate.
        """
        dimension, pair_count = first.shape
        bounds = bound_cell_contributions(self.centers, self.cells, first, second, self.budget)
        totals, hit_counts = np.zeros((REPLICATE_COUNT, pair_count)), np.zeros(pair_count, dtype=np.int64)
        has_random_decay = len(self.cells) > 1 or self.cells.distribution is not None
        chunk_size = CHUNK_SIZE // (REPLICATE_COUNT * pair_count)
        for chunk in iterate_sobol_points(dimension - 1 + has_random_decay, point_count, chunk_size):
            uniforms = chunk.reshape(len(chunk), -1)
            self.budget.spend(has_random_decay * (STEP_COST + 30 * pair_count * uniforms.shape[1]))
            decays, weights = self.cells.sample_decays(bounds, uniforms[-1])
            squared_radii = compute_squared_radii(decays)
            values = weights * self._evaluate_integrand(first[..., None], second[..., None], squared_radii, uniforms)
            values = np.broadcast_to(values, (pair_count, uniforms.shape[1]))
            totals += values.reshape(pair_count, REPLICATE_COUNT, -1).sum(axis=2).T
            hit_counts += np.count_nonzero(values, axis=1)
        return summarize_replicates(totals / point_count, hit_counts, bounds.sum(axis=1))

    def _evaluate_integrand(self, first: Floats, second: Floats, squared_radii: Floats, uniforms: Floats) -> Floats:
        """Return the product of the conditional probabilities of the coordinates, in shape (pairs, points)."""
        values = np.ones(1)
        # The squared radii of the two balls' sections, given the coordinates sampled so far.
        first_squares = second_squares = squared_radii
        *sampled_axes, last_axis = self.centers.coordinates
        for index, axis in enumerate(sampled_axes):
            cost = estimate_quantile_cost(Independent((axis,)))
            sampling_work = len(squared_radii) * uniforms.shape[1] * cost
            self.budget.spend(2 * STEP_COST + sampling_work + first_squares.size * (12 + cost / 4))
            low, high = project_intersection(first[index:], second[index:], first_squares, second_squares)
            intervals = Intervals.from_bounds(axis, low, high)
            # A section has a square-root singularity at each end. The substitution 3u² − 2u³ removes it.
            u = uniforms[index]
            coordinate = intervals.quantile(u * u * (3 - 2 * u))
            values = values * intervals.length * (6 * u * (1 - u))
            first_squares = first_squares - (coordinate - first[index]) ** 2
            second_squares = second_squares - (coordinate - second[index]) ** 2
        self.budget.spend(STEP_COST + first_squares.size * (3 + estimate_quantile_cost(Independent((last_axis,))) / 4))
        low, high = project_intersection(first[-1:], second[-1:], first_squares, second_squares)
        return np.asarray(values * last_axis.compute_interval_probability(low, high))


def bound_cell_contributions(
    centers: Independent, cells: DecayCells, first: Floats, second: Floats, budget: Budget
) -> Floats:
    """Bound each cell's contribution, in shape (pairs, cells), by the bounding box of its largest intersection."""
    bounds, squared_radii = cells.probabilities, compute_squared_radii(cells.low)
    for index, axis in enumerate(centers.coordinates):
        budget.spend(STEP_COST + 30 * first.shape[1] * len(cells))
        rolled_first, rolled_second = np.roll([first, second], -index, axis=1)[..., None]
        low, high = project_intersection(rolled_first, rolled_second, squared_radii, squared_radii)
        bounds = bounds * axis.compute_interval_probability(low, high)
    return bounds


def summarize_replicates(estimates: Floats, hit_counts: Ints, bounds: Floats) -> Integral:
    """Average `estimates` of shape (replicates, pairs). Where few points hit, add the pair's bound to its error."""
    value, error = average_replicates(estimates)
    return Integral(value, np.where(hit_counts < _MIN_HIT_COUNT, error + bounds, error))


def compute_squared_radii(decays: Floats) -> Floats:
    """Return 1/ψ², capped so that it is finite at ψ = 0."""
    return np.maximum(decays, 1e-60) ** -2


def project_intersection(
    first: Floats, second: Floats, first_squares: Floats, second_squares: Floats
) -> tuple[Floats, Floats]:
    """Return the range of the first coordinate over the intersection of two balls. The ends are equal if it is empty.

    Args:
        first: The centres of the first balls, of shape (dimension, ...). `second` has those of the second.
        first_squares: The squared radii of the first balls, of shape (...). A negative value counts as 0.
    """
    first_radius, second_radius = np.sqrt(np.maximum(first_squares, 0)), np.sqrt(np.maximum(second_squares, 0))
    offset = second[0] - first[0]
    low = np.maximum(-first_radius, offset - second_radius)
    high = np.minimum(first_radius, offset + second_radius)
    if len(first) > 1:
        transverse_square = np.sum((second[1:] - first[1:]) ** 2, axis=0)
        distance = np.maximum(np.sqrt(offset**2 + transverse_square), 1e-100)
        # The two spheres intersect in the radical hyperplane, at this distance from the first centre.
        plane_distance = (first_squares - second_squares + distance**2) / (2 * distance)
        plane_distance = np.clip(plane_distance, -first_radius, first_radius)
        midpoint = plane_distance * offset / distance
        half_width = np.sqrt((first_radius**2 - plane_distance**2) * transverse_square) / distance
        # An extreme point lies on both spheres, unless one ball's own extreme point is inside the other ball.
        ends = []
        for sign, ball_end in ((-1, low), (1, high)):
            is_first_inside = (sign * first_radius - offset) ** 2 + transverse_square <= second_radius**2
            is_second_inside = (offset + sign * second_radius) ** 2 + transverse_square <= first_radius**2
            ends.append(np.where(is_first_inside | is_second_inside, ball_end, midpoint + sign * half_width))
        low, high = ends
    return first[0] + low, first[0] + np.maximum(low, high)
