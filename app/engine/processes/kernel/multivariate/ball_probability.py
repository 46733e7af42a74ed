"""P(|x* − x| ≤ 1/ψ): the probability that the centre lies in a ball of random radius.

The squared distance is a sum over independent coordinates, so its distribution is a convolution. It is computed
directly on a lattice rather than by FFT: all terms are positive, so a small probability keeps its relative precision.
"""

from dataclasses import dataclass

import numpy as np

from app.core.arrays import Floats
from app.core.budget import Budget
from app.engine.numerics.quadrature import QuadratureRule, insert_breakpoints
from app.engine.processes.base_measure.distributions import Independent
from app.engine.processes.base_measure.univariate import UnivariateDistribution
from app.engine.processes.kernel.cost_model import NODE_COST, RULE_COST, STEP_COST
from app.engine.processes.kernel.integral import UNDERFLOW, Integral
from app.engine.processes.kernel.multivariate.ball_intersection import compute_squared_radii
from app.engine.processes.kernel.multivariate.decay_cells import DecayCells

_ORDER = 5
_NEGLIGIBLE_FRACTION = 1e-10


@dataclass(frozen=True, eq=False)
class BallIntegrator:
    """Integrates the box kernel at one covariate over H × Q."""

    centers: Independent
    cells: DecayCells
    budget: Budget

    def compute_probability(self, point: Floats, step_count: int) -> Integral:
        """Return the probability for `point`, of shape (dimension,), as an integral with one entry.

        Each lattice of `step_count` steps serves the squared radii in the upper three quarters of its range. Lattices
        are taken from the largest radius down, until the remaining radii are negligible.
        """
        self.budget.spend(STEP_COST * len(point))
        axes = self.centers.coordinates
        min_radius = 1 / max(self.cells.high[-1], 1e-60)
        breakpoints = [axis.get_breakpoints(1e-9 * min_radius) for axis in axes]
        nearest_point = np.array([np.clip(x, edges[0], edges[-1]) for x, edges in zip(point, breakpoints, strict=True)])
        axis_min_squares = (nearest_point - point) ** 2
        support = np.array([[axis.quantile(1e-18), axis.quantile(1e-18, from_above=True)] for axis in axes])
        min_square = axis_min_squares.sum()
        max_square = np.sum(np.abs(support - point[:, None]).max(axis=1) ** 2)
        # Estimates from steps of 1, 2 and 4 times the finest. They start with the balls that contain all of H.
        totals = np.full(3, self._compute_radius_probability(max_square, np.inf))
        rounding_error = 0.0
        while (max_square := self._find_largest_square(max_square)) - min_square > 1e-13 * max_square:
            lattice = np.linspace(0, max_square - min_square, step_count + 1)
            pmfs = [
                _discretize_squared_distance(axis, x, edges, offset, lattice[1], step_count, self.budget)
                for axis, x, edges, offset in zip(axes, point, breakpoints, axis_min_squares, strict=True)
            ]
            squares, weights = self._make_radius_rule(min_square + lattice[step_count // 4 :: 4])
            for level in range(3):
                log_cdf = np.log(_convolve_to_cdf(pmfs, self.budget)[: (step_count >> level) + 1] + 1e-320)
                totals[level] += weights @ np.exp(np.interp(squares - min_square, lattice[:: 2**level], log_cdf))
                pmfs = [_coarsen_pmf(pmf) for pmf in pmfs]
            rounding_error = max(rounding_error, 1e-15 * len(point) * max_square / lattice[-1])
            max_square = min_square + lattice[step_count // 4]
            remainder = np.exp(log_cdf[step_count // 16 + 1]) * self._compute_radius_probability(min_square, max_square)
            if remainder <= _NEGLIGIBLE_FRACTION * totals[0] + 1e-300:
                break
        # The lattice error is of second order in the step. Richardson extrapolation of the logs removes it.
        ratios = np.clip(totals[:2] / np.maximum(totals[1:], 1e-300), 1e-3, 1e3)
        value, coarse_value = totals[:2] * ratios ** (1 / 3)
        error = 2 * abs(value - coarse_value) + abs(totals[0] - totals[1]) / 8 + (rounding_error + 1e-8) * value
        return Integral(np.array([min(value, 1.0)]), np.array([error if value > UNDERFLOW else min(error, value)]))

    @property
    def _cell_squares(self) -> Floats:
        """The largest squared radius in each cell of decays."""
        return compute_squared_radii(self.cells.low)

    def _compute_radius_probability(self, low: float, high: float) -> float:
        """Return P(low < 1/ψ² ≤ high)."""
        if self.cells.distribution:
            min_decay, max_decay = np.array([high**-0.5]), np.array([max(low, 1e-300) ** -0.5])
            return float(self.cells.distribution.compute_interval_probability(min_decay, max_decay)[0])
        return float(self.cells.probabilities[(self._cell_squares > low) & (self._cell_squares <= high)].sum())

    def _find_largest_square(self, limit: float) -> float:
        """Return the largest squared radius in the support of Q that is at most `limit`, or 0 if there is none."""
        is_candidate = compute_squared_radii(self.cells.high) <= limit
        return float(np.minimum(self._cell_squares[is_candidate], limit).max(initial=0))

    def _make_radius_rule(self, lattice: Floats) -> QuadratureRule:
        """Return a rule for the distribution of 1/ψ², restricted to the range of `lattice`."""
        if not self.cells.distribution:
            is_inside = (self._cell_squares > lattice[0]) & (self._cell_squares <= lattice[-1] * (1 + 1e-15))
            return QuadratureRule(self._cell_squares[is_inside], self.cells.probabilities[is_inside])
        edges = insert_breakpoints(lattice[::-1] ** -0.5, np.append(self.cells.low, self.cells.high))
        edges = edges[: edges.searchsorted(self.cells.high[-1]) + 1]
        self.budget.spend(RULE_COST + len(edges) * _ORDER * NODE_COST * 3)
        decays, weights = self.cells.distribution.make_panel_rule(edges[:-1], edges[1:], _ORDER)
        return QuadratureRule(decays.ravel() ** -2, weights.ravel())


def _discretize_squared_distance(
    axis: UnivariateDistribution,
    x: float,
    breakpoints: Floats,
    offset: float,
    step: float,
    step_count: int,
    budget: Budget,
) -> Floats:
    """Return the PMF of (x* − x)² − `offset` on the multiples of `step`, by linear binning, which keeps the mean."""
    # The coarsest lattice, of four steps, needs one point past the end, which takes mass from one more of its steps.
    point_count = step_count + 9
    radii = np.sqrt(offset + step * np.arange(point_count))
    edges = insert_breakpoints(np.concatenate([x - radii[::-1], x + radii]), breakpoints)
    edges = np.unique(edges.clip(breakpoints[0], breakpoints[-1]))
    budget.spend(RULE_COST / 2 + len(edges) * (40 + _ORDER * NODE_COST / 2))
    centers, weights = (array.ravel() for array in axis.make_panel_rule(edges[:-1], edges[1:], _ORDER))
    fractions, floors = np.modf(np.clip(((centers - x) ** 2 - offset) / step, 0, point_count - 1))
    indices = floors.astype(np.int64)
    rounded_down = np.bincount(indices, weights * (1 - fractions), point_count)
    rounded_up = np.bincount(indices, weights * fractions, point_count)
    return np.asarray(rounded_down + np.append(0, rounded_up[:-1]), dtype=float)


def _coarsen_pmf(pmf: Floats) -> Floats:
    """Rebin onto a lattice with twice the step."""
    return np.convolve(pmf, [0.5, 1, 0.5])[1:-1:2]


def _convolve_to_cdf(pmfs: list[Floats], budget: Budget) -> Floats:
    """Return the mid-CDF of the sum at each lattice point, which counts half of the point's own mass."""
    total = pmfs[0]
    for pmf in pmfs[1:]:
        budget.spend(STEP_COST / 5 + len(pmf) ** 2 / 25)
        total = np.convolve(total, pmf)[: len(pmf)]
    return np.asarray(total.cumsum() - total / 2)
