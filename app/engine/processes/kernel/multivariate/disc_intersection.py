"""The probability that the centre lies within 1/ψ of two points, in one or two dimensions.

The last coordinate is integrated exactly, and the first coordinate and the decay by Gauss rules.
"""

from dataclasses import dataclass

import numpy as np

from app.core.arrays import Floats, Ints
from app.core.budget import Budget
from app.core.chunks import iterate_chunks
from app.engine.numerics.intervals import Intervals
from app.engine.numerics.quadrature import make_legendre_rule
from app.engine.processes.base_measure.distributions import Independent
from app.engine.processes.base_measure.univariate import UnivariateDistribution
from app.engine.processes.kernel.cost_model import CHUNK_SIZE, STEP_COST
from app.engine.processes.kernel.integral import Integral
from app.engine.processes.kernel.multivariate.ball_intersection import (
    bound_cell_contributions,
    compute_squared_radii,
    project_intersection,
)
from app.engine.processes.kernel.multivariate.decay_cells import DecayCells
from app.engine.processes.kernel.qmc_marks import estimate_quantile_cost

_NEGLIGIBLE_FRACTION = 1e-8


@dataclass(frozen=True, eq=False)
class DiscIntersectionIntegrator:
    """Integrates the product of two box kernels over H × Q."""

    centers: Independent
    cells: DecayCells
    budget: Budget

    def compute_probability(self, first: Floats, second: Floats, order: int) -> Integral:
        """Return the probability for each pair of points, by rules of 1.5 · `order` checked against rules of `order`.

        Args:
            first: Shape (dimension, pairs), as is `second`.
        """
        bounds = bound_cell_contributions(self.centers, self.cells, first, second, self.budget)
        is_significant = bounds > _NEGLIGIBLE_FRACTION * bounds.max(axis=1, keepdims=True)
        pairs, cells = np.nonzero(is_significant)
        fine, coarse = (
            np.bincount(pairs, self._integrate_cells(first[:, pairs], second[:, pairs], cells, rule_order), len(bounds))
            for rule_order in (order + order // 2, order)
        )
        # An estimate of 0 is unreliable for a continuous Q: the nodes may miss the few decays that reach the support.
        is_resolved = is_significant & ((fine[:, None] > 0) | (self.cells.distribution is None))
        truncation_error = np.where(is_resolved, 0, bounds).sum(axis=1)
        return Integral(fine, 2 * np.abs(fine - coarse) + truncation_error)

    def _integrate_cells(self, first: Floats, second: Floats, cells: Ints, order: int) -> Floats:
        """Return the contribution of one cell of decays to each pair."""
        low, high = self.cells.low[cells], self.cells.high[cells]
        if not self.cells.distribution:
            probabilities = self._integrate_centers(first, second, compute_squared_radii(low), order)
            return self.cells.probabilities[cells] * probabilities
        self.budget.spend(2 * STEP_COST + len(cells) * (60 + 15 * order))
        # Above this decay the two discs are disjoint.
        max_decay = 2 / np.maximum(np.linalg.norm(second - first, axis=0), 1e-100)
        high = np.clip(max_decay, np.nextafter(low, np.inf), high)
        decays, weights = self.cells.distribution.make_panel_rule(low, high, order)
        first, second = first.repeat(order, axis=1), second.repeat(order, axis=1)
        probabilities = self._integrate_centers(first, second, compute_squared_radii(decays.ravel()), order)
        return np.asarray((weights * probabilities.reshape(weights.shape)).sum(axis=1))

    def _integrate_centers(self, first: Floats, second: Floats, squared_radii: Floats, order: int) -> Floats:
        """Return the probability under H of each intersection of two discs with a given radius."""
        quantile_cost = estimate_quantile_cost(self.centers)
        if self.centers.dimension == 1:
            self.budget.spend(len(squared_radii) * (3 + quantile_cost / 4))
            low, high = project_intersection(first, second, squared_radii, squared_radii)
            return self.centers.coordinates[0].compute_interval_probability(low, high)
        x_axis, y_axis = self.centers.coordinates
        # A chord has a square-root singularity at each end of a panel. The substitution sin²θ removes it.
        angles, weights = make_legendre_rule(0.0, np.pi / 2, order)
        fractions, weights = np.sin(angles) ** 2, weights * np.sin(2 * angles)
        probabilities = np.zeros(len(squared_radii))
        for chunk in iterate_chunks(len(squared_radii), 1 + CHUNK_SIZE // (6 * order)):
            edges = self._make_panel_edges(first[:, chunk], second[:, chunk], squared_radii[chunk])
            rows, columns = np.nonzero(edges[:, :-1] < edges[:, 1:])
            self.budget.spend(3 * STEP_COST + len(edges) * 60 + len(rows) * order * (4 + quantile_cost))
            panels = Intervals.from_bounds(x_axis, edges[rows, columns, None], edges[rows, columns + 1, None])
            x = panels.quantile(fractions)
            pairs = chunk.start + rows[:, None]
            first_squares = squared_radii[pairs] - (x - first[0, pairs]) ** 2
            second_squares = squared_radii[pairs] - (x - second[0, pairs]) ** 2
            chords = project_intersection(first[1:, pairs], second[1:, pairs], first_squares, second_squares)
            chord_means = y_axis.compute_interval_probability(*chords) @ weights
            probabilities[chunk] = np.bincount(rows, panels.length[:, 0] * chord_means, len(edges))
        return probabilities

    def _make_panel_edges(self, first: Floats, second: Floats, squared_radii: Floats) -> Floats:
        """Return sorted x coordinates, of shape (pairs, 10), between which the chord's probability is smooth.

        They are the ends of the intersection, the points where the two circles cross, and the points where its
        boundary crosses the ends and the median of the y coordinate.
        """
        x_axis, y_axis = self.centers.coordinates
        support = x_axis.quantile(1e-300), x_axis.quantile(1e-300, from_above=True)
        low, high = (end.clip(*support) for end in project_intersection(first, second, squared_radii, squared_radii))
        distance = np.maximum(np.hypot(*(second - first)), 1e-100)
        half_chord = np.sqrt(np.maximum(squared_radii - distance**2 / 4, 0))
        # Each pair of crossings, as its midpoint and half of its width.
        crossings = [((first[0] + second[0]) / 2, half_chord * (second[1] - first[1]) / distance)]
        for y in (_get_support_end(y_axis, upper=False), y_axis.quantile(0.5), _get_support_end(y_axis, upper=True)):
            first_half = np.sqrt(np.maximum(squared_radii - (first[1] - y) ** 2, 0))
            second_half = np.sqrt(np.maximum(squared_radii - (second[1] - y) ** 2, 0))
            start = np.maximum(first[0] - first_half, second[0] - second_half)
            stop = np.minimum(first[0] + first_half, second[0] + second_half)
            crossings.append((np.where(start < stop, (start + stop) / 2, low), np.maximum(stop - start, 0) / 2))
        interior = [midpoint + sign * half_width for midpoint, half_width in crossings for sign in (-1, 1)]
        return np.sort(np.stack([low, high, *interior], axis=1).clip(low[:, None], high[:, None]))


def _get_support_end(axis: UnivariateDistribution, *, upper: bool) -> float:
    """Return one end of the support, or the quantile of a 1e-9 tail if that end is infinite."""
    end = axis.quantile(0.0, from_above=upper)
    return float(end if np.isfinite(end) else axis.quantile(1e-9, from_above=upper))
