"""The marginal posterior distribution of one mark axis, for every feature."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.polynomial import polynomial

from app.core.arrays import Floats
from app.engine.models.occurrence.posterior.mark_rules import MarkRule, StepRule
from app.engine.models.occurrence.posterior.mesh import LOBATTO_NODES, LOBATTO_ORDER, LOBATTO_WEIGHTS, Mesh
from app.engine.models.occurrence.posterior.weight_rule import invert_cdf
from app.engine.models.occurrence.subsampling import select_evenly_spaced
from app.engine.numerics.intervals import Intervals

CDF_GRID_SIZE = 800
# An axis with more discrete values is binned to `CDF_GRID_SIZE` of them.
_MAX_DISCRETE_VALUES = 10_000
# Column k has the coefficients of the antiderivative of node k's Lagrange polynomial, divided by the node's weight.
_ANTIDERIVATIVES = (
    polynomial.polyint(np.linalg.inv(polynomial.polyvander(LOBATTO_NODES, LOBATTO_ORDER - 1))) / LOBATTO_WEIGHTS
)


@dataclass(frozen=True, eq=False)
class MarginalAccumulator:
    """Accumulates posterior masses on a `grid` of values of `axis`.

    Attributes:
        prior_tails: The prior's CDF and survival function on `grid`, or None for a discrete axis.
        totals: Shape (features, grid): the CDF for a continuous axis, and the mass function for a discrete one.
    """

    axis: int
    grid: Floats
    prior_tails: tuple[Floats, Floats] | None
    totals: Floats

    @classmethod
    def from_mesh(cls, mesh: Mesh, axis: int, feature_count: int) -> Self:
        """Return an empty accumulator, whose grid follows the resolution of `mesh`."""
        if axis in mesh.intervals:
            intervals = mesh.intervals[axis]
        elif mesh.step_axis and axis == mesh.step_axis.axis:
            rule = mesh[select_evenly_spaced(len(mesh), 1 + 20_000 // mesh.marks_per_cell)].make_rule()
            assert isinstance(rule, StepRule)
            intervals = rule.steps
        else:
            grid = np.unique(mesh.discrete_values[axis])
            if len(grid) > _MAX_DISCRETE_VALUES:
                grid = grid[select_evenly_spaced(len(grid), CDF_GRID_SIZE)]
            return cls(axis, grid, None, np.zeros((feature_count, len(grid))))
        grid = _make_grid(intervals)
        return cls(axis, grid, intervals.distribution.compute_cdf_and_sf(grid), np.zeros((feature_count, len(grid))))

    def add_masses(self, cells: Mesh, rule: MarkRule, masses: Floats) -> None:
        """Add the posterior `masses` (features, marks) of `rule`, the quadrature rule of `cells`."""
        if self.prior_tails is None:
            cell_masses = rule.sum_by_node(masses).reshape(len(masses), len(cells), -1).sum(axis=2)
            np.add.at(self.totals.T, self.grid.searchsorted(cells.discrete_values[self.axis]), cell_masses.T)
        elif self.axis in cells.intervals:
            node_masses = cells.sum_other_axes(rule.sum_by_node(masses), list(cells.intervals).index(self.axis))
            coefficients = (node_masses @ _ANTIDERIVATIVES.T).transpose(2, 0, 1)
            fractions = cells.intervals[self.axis][:, None].compute_fraction_below(*self.prior_tails)
            powers = np.ones_like(fractions)
            for coefficient in coefficients[1:]:
                powers *= fractions
                self.totals[:] += coefficient @ powers
        elif isinstance(rule, StepRule):
            indices = np.flatnonzero(masses.max(axis=0) > 1e-13)
            self.totals[:] += masses[:, indices] @ rule.steps[indices, None].compute_fraction_below(*self.prior_tails)

    def compute_quantiles(self, probabilities: Floats) -> Floats:
        """Return quantiles with shape (probabilities, features)."""
        if self.prior_tails is None:
            return invert_cdf(self.grid, self.totals.cumsum(axis=1), probabilities, is_discrete=True)
        return invert_cdf(self.grid, self.totals, probabilities)


def _make_grid(intervals: Intervals) -> Floats:
    """Return a grid with equally many points in each interval, so it is dense where the posteriors are narrow."""
    _, distinct_indices = np.unique([intervals.start, intervals.length], axis=1, return_index=True)
    fractions = np.linspace(LOBATTO_NODES[0], LOBATTO_NODES[-1], 2 + CDF_GRID_SIZE // len(distinct_indices))
    points = np.unique(intervals[distinct_indices].quantile(fractions[:, None]))
    return np.asarray(points[select_evenly_spaced(len(points), CDF_GRID_SIZE)])
