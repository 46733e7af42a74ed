"""Partitions of the location space into cells of nearly constant parameter, for quadrature and thinning."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator

from app.core.arrays import Bools, Floats, Ints
from app.core.cancellation import checkpoint
from app.core.errors import LimitExceededError
from app.engine.numerics.quadrature import make_legendre_rule
from app.engine.processes.base_measure.distributions import Choice, Distribution, Independent
from app.engine.processes.base_measure.parameter_function import PiecewiseLinearFunction
from app.engine.processes.base_measure.regions import Regions

# The maximum ratio of the parameter's extremes within a cell. It bounds both the rejection rate of thinning and the
# quadrature error, since every integrand is smooth in the logarithm of the parameter.
MAX_CELL_RATIO = 2**0.5
MAX_CELLS = 4000


@dataclass(frozen=True, eq=False)
class Cells(ABC):
    """A partition of the locations, with a quadrature rule for the distribution of the parameter.

    Attributes:
        min_parameter: The parameter's minimum in each cell, shape (n_cells,).
        max_parameter: Its maximum, shape (n_cells,).
        nodes: Parameter values, shape (n_nodes,).
        weights: The base probability of each node, shape (n_nodes,).
        cell_index: The cell of each node, shape (n_nodes,).
    """

    min_parameter: Floats
    max_parameter: Floats
    nodes: Floats
    weights: Floats
    cell_index: Ints

    @property
    def probabilities(self) -> Floats:
        """The base probability of each cell, shape (n_cells,)."""
        return np.bincount(self.cell_index, self.weights, len(self.min_parameter)).astype(float)

    @abstractmethod
    def compute_region_fractions(self, regions: Regions) -> Floats:
        """Return P(region | cell), shape (n_regions, n_cells), for the regions that the partition was built with."""

    @abstractmethod
    def sample_locations(self, rng: Generator, cell_index: Ints) -> tuple[Floats, Floats]:
        """Sample the base distribution conditional on each cell of `cell_index`, shape (n_points,).

        Returns:
            The locations, shape (dimension, n_points), and the parameter at each, shape (n_points,).
        """


@dataclass(frozen=True, eq=False)
class _PointCells(Cells):
    """One cell for each point of a discrete base distribution."""

    points: Floats

    def compute_region_fractions(self, regions: Regions) -> Floats:
        return regions.contains(self.points).astype(float)

    def sample_locations(self, rng: Generator, cell_index: Ints) -> tuple[Floats, Floats]:
        return self.points.take(cell_index, axis=1), self.min_parameter[cell_index]


@dataclass(frozen=True, eq=False)
class Slabs(Cells):
    """Cells `low` < x ≤ `high` in the first coordinate x, unbounded in the others.

    A panel is an interval between consecutive breakpoints of the parameter, the regions and the base density. Each
    panel is split into slabs. `panel_end` is the right end of each slab's panel, and `is_increasing` gives the sign of
    the parameter's slope. All four arrays have shape (n_cells,).
    """

    base: Independent
    low: Floats
    high: Floats
    is_increasing: Bools
    panel_end: Floats

    def compute_region_fractions(self, regions: Regions) -> Floats:
        first_coordinate = Regions(regions.low[:1], regions.high[:1])
        fractions = first_coordinate.contains(self.panel_end[None]).astype(float)
        for coordinate, low, high in zip(self.base.coordinates[1:], regions.low[1:], regions.high[1:], strict=True):
            fractions *= coordinate.compute_interval_probability(low, high)[:, None]
        return fractions

    def sample_locations(self, rng: Generator, cell_index: Ints) -> tuple[Floats, Floats]:
        first, *others = self.base.coordinates
        count = len(cell_index)
        x = first.sample_truncated(rng, self.low, self.high, cell_index)
        points = np.stack([x, *(other.sample(rng, count) for other in others)]) if others else x[None]
        if (self.min_parameter == self.max_parameter).all():
            return points, self.min_parameter[cell_index]
        checkpoint()
        origin, slope, is_unresolved = self._linear_coefficients
        parameter = x - origin.take(cell_index)
        parameter *= slope.take(cell_index)
        if is_unresolved.any():
            # float64 cannot resolve locations in so narrow a cell, but the base density is constant across it.
            uniform_offset = rng.random(count) * (self.max_parameter - self.min_parameter)[cell_index]
            parameter = np.where(is_unresolved[cell_index], uniform_offset, parameter)
        parameter += self.min_parameter.take(cell_index)
        return points, parameter

    @cached_property
    def _linear_coefficients(self) -> tuple[Floats, Floats, Bools]:
        """Per cell: the location of the parameter's minimum, its slope, and whether the width is below resolution."""
        is_sloped = self.min_parameter < self.max_parameter
        origin = np.where(is_sloped, np.where(self.is_increasing, self.low, self.high), 0)
        width = self.high - self.low
        is_unresolved = is_sloped & (width < np.maximum(1024 * np.spacing(np.abs(origin)), 1e-250))
        slope = (self.max_parameter - self.min_parameter) / np.where(is_sloped & ~is_unresolved, width, np.inf)
        return origin, np.where(self.is_increasing, slope, -slope), is_unresolved


def cut_into_cells(
    base: Distribution,
    parameter_function: PiecewiseLinearFunction,
    regions: Regions | None,
    order: int,
    cell_ratio: float = MAX_CELL_RATIO,
) -> Cells:
    """Partition a discrete distribution into its points, or a continuous one by `cut_into_slabs`."""
    if isinstance(base, Choice):
        values = np.broadcast_to(parameter_function.evaluate(base.points[0]), base.probabilities.shape)
        return _PointCells(values, values, values, base.probabilities, np.arange(len(values)), base.points)
    return cut_into_slabs(base, parameter_function, regions, order, cell_ratio)


def cut_into_slabs(
    base: Independent,
    parameter_function: PiecewiseLinearFunction,
    regions: Regions | None,
    order: int,
    cell_ratio: float = MAX_CELL_RATIO,
) -> Slabs:
    """Partition the first coordinate so that the parameter varies by at most a factor of `cell_ratio` per slab.

    Args:
        base: The distribution of locations.
        parameter_function: The law's parameter as a function of the first coordinate.
        regions: Regions whose boundaries must be slab boundaries, if any.
        order: The number of Gauss–Legendre nodes in a slab of varying parameter. Other slabs have one node.
        cell_ratio: The maximum ratio of the parameter's extremes in a slab.
    """
    left, right, probability = _make_panels(base, parameter_function, regions)
    piece_index = parameter_function.edges.searchsorted(right)
    left_value = parameter_function.evaluate_on_pieces(piece_index, left)
    right_value = parameter_function.evaluate_on_pieces(piece_index, right)
    is_increasing = left_value < right_value
    panel_min, panel_max = np.minimum(left_value, right_value), np.maximum(left_value, right_value)
    panel_index, min_parameter, max_parameter = _split_geometrically(panel_min, panel_max, cell_ratio)

    flat = np.flatnonzero(min_parameter == max_parameter)
    sloped = np.flatnonzero(min_parameter < max_parameter)
    sloped_panel = panel_index[sloped]
    # Positions are fractions of a panel, measured from the end at which the parameter is smallest.
    origin = np.where(is_increasing, left, right)[sloped_panel]
    signed_length = np.where(is_increasing[sloped_panel], 1, -1) * (right[sloped_panel] - left[sloped_panel])
    value_range = (panel_max - panel_min)[sloped_panel]
    start = (min_parameter[sloped] - panel_min[sloped_panel]) / value_range
    end = (max_parameter[sloped] - panel_min[sloped_panel]) / value_range
    positions, weights = make_legendre_rule(start, end, order)
    nodes = panel_min[sloped_panel, None] + value_range[:, None] * positions

    # Weight the nodes by the base density, and rescale each panel to its exact probability.
    log_density = base.coordinates[0].log_density(origin[:, None] + signed_length[:, None] * positions)
    max_log_density = np.full(len(left), -np.inf)
    np.maximum.at(max_log_density, sloped_panel, log_density.max(axis=1))
    weights = weights * np.exp(log_density - max_log_density[sloped_panel, None])
    panel_sums = np.bincount(sloped_panel, weights.sum(axis=1))
    weights *= (probability[sloped_panel] / panel_sums[sloped_panel])[:, None]

    low, high = left[panel_index], right[panel_index]
    sloped_bounds = np.sort(origin + signed_length * [start, end], axis=0)
    low[sloped], high[sloped] = np.clip(sloped_bounds, left[sloped_panel], right[sloped_panel])
    return Slabs(
        min_parameter=min_parameter,
        max_parameter=max_parameter,
        nodes=np.append(min_parameter[flat], nodes),
        weights=np.append(probability[panel_index[flat]], weights),
        cell_index=np.append(flat, np.repeat(sloped, order)),
        base=base,
        low=low,
        high=high,
        is_increasing=is_increasing[panel_index],
        panel_end=right[panel_index],
    )


def _make_panels(
    base: Independent, parameter_function: PiecewiseLinearFunction, regions: Regions | None
) -> tuple[Floats, Floats, Floats]:
    """Return the left end, right end and base probability of every panel of positive probability."""
    density_breakpoints = _get_density_breakpoints(base, parameter_function)
    breakpoints = [np.array([-np.inf, np.inf]), parameter_function.edges, density_breakpoints]
    if regions is not None:
        breakpoints += [regions.low[0], regions.high[0]]
    edges = np.unique(np.concatenate(breakpoints))
    probability = base.coordinates[0].compute_interval_probability(edges[:-1], edges[1:])
    is_positive = probability > 0
    return edges[:-1][is_positive], edges[1:][is_positive], probability[is_positive]


def _split_geometrically(panel_min: Floats, panel_max: Floats, cell_ratio: float) -> tuple[Ints, Floats, Floats]:
    """Return each slab's panel index, minimum parameter and maximum parameter.

    Slabs are defined by parameter value, because float64 locations may not resolve its smallest orders of magnitude.
    """
    panel_ratio = panel_max / panel_min
    slab_counts = np.maximum(np.ceil(np.log(panel_ratio) / np.log(cell_ratio)), 1).astype(np.int64)
    if slab_counts.sum() > MAX_CELLS:
        raise LimitExceededError(
            "process",
            f"The parameter varies over too many orders of magnitude: it needs {slab_counts.sum():,} quadrature "
            f"cells and the limit is {MAX_CELLS:,}. Use fewer knots or regions, or a step function.",
        )
    panel_index = np.repeat(np.arange(len(slab_counts)), slab_counts)
    position = np.arange(len(panel_index)) - np.repeat(slab_counts.cumsum() - slab_counts, slab_counts)
    ratio, count = panel_ratio[panel_index], slab_counts[panel_index]
    min_parameter = panel_min[panel_index] * ratio ** (position / count)
    max_parameter = np.where(position + 1 == count, panel_max[panel_index], min_parameter * ratio ** (1 / count))
    return panel_index, min_parameter, max_parameter


def _get_density_breakpoints(base: Independent, parameter_function: PiecewiseLinearFunction) -> Floats:
    """Return the base density's breakpoints where the parameter varies. Elsewhere the CDF alone is exact."""
    is_sloped = parameter_function.starts != parameter_function.ends
    if not is_sloped.any():
        return np.empty(0)
    min_piece_width = np.diff(parameter_function.edges)[is_sloped[1:-1]].min()
    min_slab_width = min_piece_width * parameter_function.minimum / parameter_function.maximum
    breakpoints = base.coordinates[0].get_breakpoints(resolution=1e-12 * min_slab_width)
    return np.asarray(breakpoints[is_sloped[parameter_function.edges.searchsorted(breakpoints)]])
