"""The first mesh over H × Q, with breakpoints at the known kinks and peaks of the integrand."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from app.core.arrays import Floats
from app.engine.models.occurrence.posterior.anisotropic_kernel import AnisotropicKernel
from app.engine.models.occurrence.posterior.mark_rules import StepAxis
from app.engine.models.occurrence.posterior.mesh import LOBATTO_ORDER, MIN_INTERVAL_LENGTH, Mesh, count_steps
from app.engine.models.occurrence.subsampling import select_evenly_spaced
from app.engine.numerics.intervals import Intervals
from app.engine.processes.base_measure.distributions import Choice, Distribution, Independent
from app.engine.processes.base_measure.piecewise import Piecewise
from app.engine.processes.base_measure.univariate import Uniform, UnivariateDistribution

_MAX_BREAKPOINTS = 500
# In a cell that spans this many length scales, the nodes still detect a kernel centered anywhere in it.
_LENGTH_SCALES_PER_CELL = 6
_MAX_CUBATURE_DIMENSION = 3
_MAX_BOX_RADII = 8


@dataclass(frozen=True, eq=False)
class InitialMesh:
    """The specification of a mesh. Its size is known before it is built, because it may be too large to build.

    Attributes:
        centers: H.
        decays: Q.
        locations: The distinct observed points, shape (dimension, locations).
        critical_points: The centers at which an integrand may have a peak or a kink, shape (dimension, count).
        is_coarse: Whether to use the minimum number of breakpoints, for a pilot estimate.
    """

    kernel: AnisotropicKernel
    centers: Distribution
    decays: Distribution
    locations: Floats
    critical_points: Floats
    is_coarse: bool = False

    @property
    def dimension(self) -> int:
        return len(self.locations)

    @property
    def continuous_axis_count(self) -> int:
        return len(self._continuous_axes)

    @property
    def needs_refinement(self) -> bool:
        """False if the initial mesh integrates exactly."""
        return bool(self._intervals)

    @property
    def needs_qmc(self) -> bool:
        """Whether there are too many continuous axes for a tensor-product rule."""
        return self.continuous_axis_count > _MAX_CUBATURE_DIMENSION

    @property
    def cell_count(self) -> int:
        return math.prod(self._grid_shape)

    @property
    def marks_per_cell(self) -> int:
        return int(LOBATTO_ORDER ** len(self._intervals)) * count_steps(self._step_axis, self.locations)

    @property
    def marks_per_node(self) -> int:
        return 1 if self.needs_qmc else count_steps(self._step_axis, self.locations)

    @property
    def mark_count(self) -> int:
        return self.cell_count * self.marks_per_cell

    def build(self) -> Mesh:
        """Return the product of the discrete values and the intervals of all axes."""
        grid_indices = np.indices(self._grid_shape).reshape(len(self._grid_shape), -1)
        values = np.zeros((self.dimension + 1, self.cell_count))
        log_probabilities = np.zeros(self.cell_count)
        factors = ((np.s_[:-1], self.centers, grid_indices[0]), (np.s_[-1:], self.decays, grid_indices[1]))
        for axes, distribution, indices in factors:
            if isinstance(distribution, Choice):
                values[axes] = distribution.points[:, indices]
                log_probabilities += np.log(distribution.probabilities[indices])
        intervals = {
            axis: axis_intervals[indices]
            for (axis, axis_intervals), indices in zip(self._intervals.items(), grid_indices[2:], strict=True)
        }
        return Mesh(self.kernel, self.locations, values, log_probabilities, intervals, self._step_axis)

    @cached_property
    def _continuous_axes(self) -> dict[int, UnivariateDistribution]:
        return {
            axis: marginal
            for first_axis, distribution in ((0, self.centers), (self.dimension, self.decays))
            if isinstance(distribution, Independent)
            for axis, marginal in enumerate(distribution.coordinates, first_axis)
        }

    @cached_property
    def _step_axis(self) -> StepAxis | None:
        if self.kernel.shape.is_smooth or not self._continuous_axes:
            return None
        axis = max(self._continuous_axes)
        return StepAxis(axis, self._continuous_axes[axis])

    @cached_property
    def _intervals(self) -> dict[int, Intervals]:
        axes = list(self._continuous_axes)[: -1 if self._step_axis else None]
        return {axis: self._partition_axis(axis) for axis in axes}

    @property
    def _grid_shape(self) -> list[int]:
        """The numbers of discrete centers and of discrete decays, then the number of intervals of each axis."""
        factors = (self.centers, self.decays)
        choice_counts = [len(factor.probabilities) if isinstance(factor, Choice) else 1 for factor in factors]
        return choice_counts + [len(intervals.length) for intervals in self._intervals.values()]

    def _partition_axis(self, axis: int) -> Intervals:
        marginal = self._continuous_axes[axis]
        breakpoints = [np.array([-np.inf, marginal.quantile(0.5), np.inf])]
        if isinstance(marginal, Piecewise):
            breakpoints.append(marginal.get_breakpoints(resolution=0))
        if axis < self.dimension:
            candidates = np.unique(np.append(self.critical_points[axis], self._get_box_breakpoints(axis)))
            count = self._count_breakpoints(np.ptp(candidates) / self.kernel.scales[axis])
            breakpoints.append(candidates[select_evenly_spaced(len(candidates), count)])
        power = 1 if isinstance(marginal, Uniform | Piecewise) else 3
        intervals = Intervals.from_breakpoints(marginal, np.unique(np.concatenate(breakpoints)), power)
        return intervals[intervals.length > MIN_INTERVAL_LENGTH]

    def _get_box_breakpoints(self, axis: int) -> Floats:
        """Return the centers at which a box with a discrete decay starts or stops covering a critical point."""
        if self.kernel.shape.is_smooth or not isinstance(self.decays, Choice):
            return np.empty(0)
        decays = self.decays.points[0, select_evenly_spaced(len(self.decays.probabilities), _MAX_BOX_RADII)]
        radii = self.kernel.scales[axis] / decays[decays > 1e-100]
        return np.asarray(np.add.outer(self.critical_points[axis], np.append(radii, -radii)))

    def _count_breakpoints(self, extent: float) -> int:
        """Return how many critical points become breakpoints, if they span the scaled distance `extent`."""
        min_count = 4 if self.dimension < 3 else 2
        if self.is_coarse:
            return min_count
        # In one dimension, cusps and edges are isolated points, so each can be a breakpoint.
        is_univariate = self.dimension == 1 or (self._step_axis is not None and self.continuous_axis_count == 2)
        if is_univariate and self.kernel.shape.power == 1:
            return _MAX_BREAKPOINTS
        if isinstance(self.decays, Choice):
            decay = self.decays.points.max()
        else:
            decay = self.decays.coordinates[0].quantile(0.5)
        cell_count = extent / self.kernel.shape.compute_length_scale(decay) / _LENGTH_SCALES_PER_CELL
        return int(np.clip(cell_count, min_count, _MAX_BREAKPOINTS))
