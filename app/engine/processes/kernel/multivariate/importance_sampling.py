"""Importance sampling of centres near a point x, from H exponentially tilted by exp(−t |x − x*|²).

Each coordinate is divided into cells on which the tilt is constant. One rate t concentrates the sample at one distance
from x, so the proposal is a defensive mixture over several rates (Hesterberg 1995).
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, softmax

from app.core.arrays import Floats
from app.core.budget import Budget
from app.engine.numerics.intervals import Intervals
from app.engine.numerics.quadrature import bisect_intervals, insert_breakpoints
from app.engine.processes.base_measure.distributions import Independent
from app.engine.processes.base_measure.univariate import UnivariateDistribution
from app.engine.processes.kernel.cost_model import RULE_COST, STEP_COST
from app.engine.processes.kernel.multivariate.decay_cells import sample_cells
from app.engine.processes.kernel.qmc_marks import estimate_quantile_cost
from app.engine.processes.kernel.univariate.center_rules import get_center_breakpoints

# The width of a cell in the log of the distance from x.
_LOG_CELL_WIDTH = 0.15
_ADAPTED_RATE_COUNT = 13
# The defensive components have these multiples of the smallest adapted rate. The last is H, which bounds the weights.
_DEFENSIVE_FACTORS = np.array([1 / 3, 1 / 20, 0])


@dataclass(frozen=True, eq=False)
class TiltedProposal:
    """The tilted distributions around one point, for a grid of candidate rates.

    Attributes:
        cells: The cells of each coordinate.
        cell_squares: For each coordinate, the squared distance from the point to the midpoint of each cell.
        rates: The candidate rates t, ascending.
        mean_squares: The mean squared distance under each tilted distribution.
        log_masses: Minus the Kullback–Leibler divergence of each tilted distribution from H. It approximates the log
            probability under H of a squared distance near `mean_squares`.
    """

    centers: Independent
    cells: list[Intervals]
    cell_squares: list[Floats]
    rates: Floats
    mean_squares: Floats
    log_masses: Floats

    @classmethod
    def from_point(cls, centers: Independent, point: Floats, length_scale: float, budget: Budget) -> TiltedProposal:
        """Build the proposals around `point`, of shape (dimension,), for kernels down to `length_scale`."""
        budget.spend(1.5 * RULE_COST * centers.dimension)
        cells, cell_squares = [], []
        for axis, x in zip(centers.coordinates, point, strict=True):
            axis_cells, midpoints = _make_cells(axis, x, length_scale)
            cells.append(axis_cells)
            cell_squares.append((midpoints - x) ** 2)
        untilted_square = sum(axis.length @ squares for axis, squares in zip(cells, cell_squares, strict=True))
        min_rate = 0.03 / untilted_square
        max_rate = max(2000 / length_scale**2, 1 / untilted_square)
        # The squared distance concentrates as the dimension grows, so the grid must become finer.
        rate_count = int((np.log(max_rate) - np.log(min_rate)) * max(2, len(point) ** 0.5 / 2))
        rates = np.geomspace(min_rate, max_rate, min(rate_count, 400))
        mean_squares, log_masses = np.zeros(len(rates)), np.zeros(len(rates))
        for axis_cells, squares in zip(cells, cell_squares, strict=True):
            budget.spend(2 * len(rates) * len(squares))
            probabilities, log_normalizers = _tilt_cells(axis_cells, squares, rates)
            mean_excess = probabilities @ (squares - squares.min())
            mean_squares += squares.min() + mean_excess
            log_masses += log_normalizers + rates * mean_excess
        return cls(centers, cells, cell_squares, rates, mean_squares, log_masses)

    def sample_centers(self, log_integrand: Floats, uniforms: Floats, budget: Budget) -> tuple[Floats, Floats]:
        """Return centres of shape (dimension, points) and their importance weights.

        Args:
            log_integrand: The log magnitude of the integrand at `mean_squares`. It selects the rates of the mixture.
            uniforms: Shape (1 + dimension, points). The first row selects the component.
        """
        rates = self._select_rates(log_integrand)
        components = (uniforms[0] * len(rates)).astype(np.int64)
        coordinates = []
        excess_squares, log_normalizers = np.zeros(len(components)), np.zeros(len(rates))
        for axis, cells, squares, axis_uniforms in zip(
            self.centers.coordinates, self.cells, self.cell_squares, uniforms[1:], strict=True
        ):
            budget.spend(2 * STEP_COST + len(components) * (14 + estimate_quantile_cost(Independent((axis,)))))
            probabilities, axis_log_normalizers = _tilt_cells(cells, squares, rates)
            indices, fractions, _ = sample_cells(probabilities, components, axis_uniforms)
            coordinates.append(cells[indices].quantile(fractions))
            excess_squares += squares[indices] - squares.min()
            log_normalizers += axis_log_normalizers
        budget.spend(2 * STEP_COST + 30 * len(components))
        # The balance heuristic: the weight is the density of H over that of the whole mixture.
        log_ratios = logsumexp(-np.outer(rates, excess_squares) - log_normalizers[:, None], axis=0)
        return np.stack(coordinates), len(rates) * np.exp(-log_ratios)

    def _select_rates(self, log_integrand: Floats) -> Floats:
        """Return rates at even quantiles of their contribution to the integral, followed by the defensive rates."""
        scores = log_integrand + self.log_masses
        # If the integrand is 0 at every candidate distance, use the largest rate.
        contributions = softmax(scores) if np.isfinite(scores.max()) else np.arange(len(scores)) == len(scores) - 1
        levels = (np.arange(_ADAPTED_RATE_COUNT) + 0.5) / _ADAPTED_RATE_COUNT
        adapted = self.rates[contributions.cumsum().searchsorted(levels)]
        return np.append(adapted, adapted[0] * _DEFENSIVE_FACTORS)


def _make_cells(axis: UnivariateDistribution, x: float, length_scale: float) -> tuple[Intervals, Floats]:
    """Return the cells of positive probability, graded geometrically around `x`, and their midpoints."""
    breakpoints = get_center_breakpoints(axis, np.array([x]), length_scale / 1000)
    nearest = np.clip(x, breakpoints[0], breakpoints[-1])
    support_width = breakpoints[-1] - breakpoints[0]
    min_radius = min(length_scale, support_width) / 1000
    radii = np.exp(np.arange(np.log(min_radius), np.log(support_width), _LOG_CELL_WIDTH))
    graded_edges = np.concatenate([nearest - radii, [nearest], nearest + radii])
    edges = insert_breakpoints(bisect_intervals(breakpoints, 2), graded_edges)
    cells = Intervals.from_bounds(axis, edges[:-1], edges[1:])
    positive = np.flatnonzero(cells.length)
    return cells[positive], ((edges[:-1] + edges[1:]) / 2)[positive]


def _tilt_cells(cells: Intervals, squares: Floats, rates: Floats) -> tuple[Floats, Floats]:
    """Return the tilted probabilities in shape (rates, cells), and the log normalizing constant of each rate.

    The tilt is scaled to 1 in the nearest cell.
    """
    log_terms = np.log(cells.length) - np.outer(rates, squares - squares.min())
    log_maxima = log_terms.max(axis=1, keepdims=True)
    terms = np.exp(np.maximum(log_terms - log_maxima, -700))
    totals = terms.sum(axis=1, keepdims=True)
    return terms / totals, (log_maxima + np.log(totals))[:, 0]
