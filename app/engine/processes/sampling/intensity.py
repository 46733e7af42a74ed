"""The intensity of a Poisson process of atoms, with tight bounds on it over a grid of boxes.

A box is a cell of locations times an interval of x, the log odds of the weight (the log weight, if weights are
unbounded). In x, the density of every law is smooth and decays at least exponentially in both tails.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from app.core.arrays import Floats, Real
from app.engine.numerics.special import TINY
from app.engine.processes.base_measure.cells import MAX_CELL_RATIO, Cells, cut_into_cells
from app.engine.processes.base_measure.measure import QUADRATURE_ORDER, BaseMeasure
from app.engine.processes.laws.law import Law

# Beyond this |x|, the odds underflow or overflow.
_MAX_LOG_ODDS = 640
# Where the log density is this far below its maximum lie under 1e-18 of the atoms, which no float64 uniform resolves.
_SUPPORT_DEPTH = 45
# Boxes this far below the maximum log density do not affect the sampler's cost.
_BULK_DEPTH = 6
_SCAN_POINT_COUNT = 640
_MIN_POINTS_IN_SUPPORT = 12
_MAX_BOX_WIDTH = 0.25
_FINE_CELL_RATIO = MAX_CELL_RATIO**0.25
_MAX_CELL_COUNT = 100
_MAX_BOX_COUNT = 60_000


@dataclass(frozen=True, eq=False)
class Boxes:
    """A grid of boxes, with bounds on the density in x per unit of mass.

    Attributes:
        cells: The cells of locations, or None if the parameter is constant.
        masses: The base mass of each cell, shape (n_cells,).
        midpoints: The midpoint of each interval of x, shape (n_intervals,).
        width: The length of every interval.
        lower_bounds: Shape (n_cells, n_intervals).
        upper_bounds: Shape (n_cells, n_intervals).
    """

    cells: Cells | None
    masses: Floats
    midpoints: Floats
    width: float
    lower_bounds: Floats
    upper_bounds: Floats


class _DensityScan(NamedTuple):
    """The approximate log intensity relative to its maximum, shape (n_cells, n_points), at evenly spaced `x`."""

    x: Floats
    log_density: Floats


@dataclass(frozen=True)
class Intensity:
    """The Lévy measure above `min_hazard`, thinned with probability `retention(hazard, parameter)`."""

    law: Law
    base: BaseMeasure
    retention: Callable[[Real, Real], Real] = lambda hazard, parameter: 1.0
    min_hazard: float = 0.0

    def log_density(self, odds: Floats, parameter: Real) -> Floats:
        """Return the log density in x = log(odds), per unit of mass. The Jacobian d hazard / dx equals the weight."""
        observation = self.law.observation
        hazards = observation.convert_odds_to_hazards(odds)
        weights = observation.convert_odds_to_weights(odds.copy())
        with np.errstate(over="ignore"):
            log_factor = np.log(np.maximum(self.retention(hazards, parameter), TINY)) + np.log(weights)
            return np.asarray(self.law.log_hazard_density(hazards, parameter) + log_factor)

    def make_boxes(self, slot_count: int) -> Boxes | None:
        """Return boxes for a table of `slot_count` slots, or None if the odds overflow or the grid is too large."""
        base = self.base
        cells = None
        masses = np.array([base.mass])
        parameter_range = np.array([[base.parameter_function.minimum]])
        if base.parameter_function.varies:
            cells = base.cells
            if len(cells.min_parameter) > _MAX_CELL_COUNT:
                return None
            if base.needs_quadrature:
                cells = cut_into_cells(
                    base.distribution, base.parameter_function, None, QUADRATURE_ORDER, _FINE_CELL_RATIO
                )
            masses = base.mass * cells.probabilities
            parameter_range = np.stack([cells.min_parameter, cells.max_parameter])
        if (scan := self._scan_support(masses, parameter_range)) is None:
            return None
        width = _select_box_width(scan, slot_count)
        interval_count = math.ceil((scan.x[-1] - scan.x[0]) / width)
        if interval_count * len(masses) > _MAX_BOX_COUNT:
            return None
        # An extra edge on each side provides the second differences of the outer boxes.
        edges = scan.x[0] + width * np.arange(-1, interval_count + 2)
        log_lower, log_upper = self._bound_over_cells(parameter_range, np.exp(edges))
        lower_bounds = np.exp(-_bound_over_intervals(-log_lower))
        upper_bounds = np.exp(_bound_over_intervals(log_upper))
        return Boxes(cells, masses, edges[1:-2] + width / 2, width, lower_bounds, upper_bounds)

    def find_support(self) -> tuple[float, float] | None:
        """Return the range of x that contains all atoms at a constant parameter, or None if the odds overflow."""
        scan = self._scan_support(np.ones(1), np.array([[self.base.parameter_function.minimum]]))
        return None if scan is None else (float(scan.x[0]), float(scan.x[-1]))

    def _scan_support(self, masses: Floats, parameter_range: Floats) -> _DensityScan | None:
        """Locate the range of x that contains all atoms, by repeatedly refining a grid.

        Args:
            masses: The base mass of each cell, shape (n_cells,).
            parameter_range: Each cell's extreme parameters, shape (2, n_cells), or (1, 1) for a constant.
        """
        min_log_odds = math.log(max(self.law.observation.convert_hazard_to_odds(self.min_hazard), TINY))
        low, high = max(min_log_odds, -_MAX_LOG_ODDS), _MAX_LOG_ODDS
        while high - low > 1e-3:
            x = np.linspace(low, high, _SCAN_POINT_COUNT)
            log_density = self.log_density(np.exp(x), parameter_range[..., None])
            # Compare with each parameter's own maximum: a sharp peak between grid points may appear negligible.
            is_significant = log_density > log_density.max(axis=-1, keepdims=True) - _SUPPORT_DEPTH
            (support,) = is_significant.any(axis=(0, 1)).nonzero()
            if not len(support) or x[support[-1]] == _MAX_LOG_ODDS or x[support[0]] == -_MAX_LOG_ODDS:
                break
            span = slice(max(support[0] - 1, 0), support[-1] + 2)
            if support[-1] - support[0] > _MIN_POINTS_IN_SUPPORT:
                log_intensity = log_density[..., span].max(axis=0) + np.log(masses + TINY)[:, None]
                return _DensityScan(x[span], log_intensity - log_intensity.max())
            low, high = x[span][[0, -1]]
        return None

    def _bound_over_cells(self, parameter_range: Floats, odds: Floats) -> tuple[Floats, Floats]:
        """Return lower and upper bounds on the log density over each cell's parameters, shape (n_cells, n_odds)."""
        at_minimum = self.log_density(odds, parameter_range[0, :, None])
        if (parameter_range[0] == parameter_range[-1]).all():
            return at_minimum, at_minimum
        at_maximum = self.log_density(odds, parameter_range[-1, :, None])
        at_midpoint = self.log_density(odds, parameter_range.mean(axis=0)[:, None])
        return bound_from_three_points(at_minimum, at_midpoint, at_maximum)


def bound_from_three_points(at_start: Floats, at_midpoint: Floats, at_end: Floats) -> tuple[Floats, Floats]:
    """Return lower and upper bounds on a smooth function, allowing twice the midpoint's deviation from the chord."""
    curvature = np.abs(at_start + at_end - 2 * at_midpoint)
    return np.minimum(at_start, at_end) - curvature, np.maximum(at_start, at_end) + curvature


def _select_box_width(scan: _DensityScan, slot_count: int) -> float:
    """Balance the gap between the bounds, which grows with the width, against the half slot that each box wastes."""
    density = np.exp(scan.log_density)
    step = scan.x[1] - scan.x[0]
    relative_variation = np.abs(np.diff(density)).sum() / (step * density.sum())
    bulk_length = step * np.count_nonzero(scan.log_density > -_BULK_DEPTH)
    return float(min(math.sqrt(bulk_length / (2 * slot_count * relative_variation)), _MAX_BOX_WIDTH))


def _bound_over_intervals(values: Floats) -> Floats:
    """Return an upper bound on each inner interval, from `values` at the edges, shape (n_cells, n_intervals + 3).

    A smooth function deviates from its chord by an eighth of its second difference. The bound allows four times that.
    """
    padded = values[:, 1:-1] + np.abs(np.diff(values, 2)) / 2
    return np.maximum(padded[:, :-1], padded[:, 1:])
