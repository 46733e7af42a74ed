"""A partition of H × Q into cells, with a tensor-product Lobatto rule in each."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from app.core.arrays import Bools, Floats, Real
from app.core.chunks import iterate_chunks
from app.engine.models.occurrence.posterior.anisotropic_kernel import AnisotropicKernel
from app.engine.models.occurrence.posterior.mark_rules import MarkRule, StepAxis, StepRule
from app.engine.numerics.intervals import Intervals
from app.engine.processes.kernel.marks import Marks

# The five-point Gauss–Lobatto rule on [0, 1]. It includes the endpoints, so it detects a peak that only touches a
# cell. They are shifted slightly inwards, because an endpoint may be infinite.
LOBATTO_NODES = 0.5 + np.array([-1 + 2e-9, -np.sqrt(3 / 7), 0, np.sqrt(3 / 7), 1 - 2e-9]) / 2
LOBATTO_WEIGHTS = np.array([9, 49, 64, 49, 9]) / 180
LOBATTO_ORDER = len(LOBATTO_NODES)
# The cube of this length is close to the smallest normal float64.
MIN_INTERVAL_LENGTH = 1e-90


@dataclass(frozen=True, eq=False)
class Mesh:
    """Cells that each have one value of every discrete mark axis, and an interval of every continuous one.

    Attributes:
        locations: The distinct observed points, shape (dimension, locations).
        discrete_values: Shape (dimension + 1, cells). The rows of continuous axes are unused.
        log_probabilities: The log prior probability of each cell's discrete values.
        intervals: The cells' intervals, by mark axis.
        step_axis: With a box kernel, the axis that `StepRule` integrates. It is not a key of `intervals`.
    """

    kernel: AnisotropicKernel
    locations: Floats
    discrete_values: Floats
    log_probabilities: Floats
    intervals: dict[int, Intervals]
    step_axis: StepAxis | None

    def __len__(self) -> int:
        return len(self.log_probabilities)

    def __getitem__(self, index: Real) -> Mesh:
        return replace(
            self,
            discrete_values=self.discrete_values[:, index],
            log_probabilities=self.log_probabilities[index],
            intervals={axis: intervals[index] for axis, intervals in self.intervals.items()},
        )

    @property
    def node_shape(self) -> tuple[int, ...]:
        """The shape whose C order is the order of the nodes."""
        return len(self), *[LOBATTO_ORDER] * len(self.intervals)

    @property
    def marks_per_cell(self) -> int:
        """An upper bound."""
        return int(LOBATTO_ORDER ** len(self.intervals)) * count_steps(self.step_axis, self.locations)

    @property
    def mark_count(self) -> int:
        """An upper bound."""
        return len(self) * self.marks_per_cell

    def iterate_rules(self, chunk_size: float) -> Iterator[tuple[Mesh, MarkRule]]:
        """Yield consecutive groups of cells with their rule, which has about `chunk_size` marks."""
        for chunk in iterate_chunks(len(self), chunk_size / self.marks_per_cell):
            cells = self[chunk]
            yield cells, cells.make_rule()

    def make_rule(self) -> MarkRule:
        """Return the quadrature rule of all cells."""
        cell_indices, *node_indices = np.indices(self.node_shape).reshape(1 + len(self.intervals), -1)
        values = self.discrete_values[:, cell_indices]
        log_weights = self.log_probabilities[cell_indices]
        for (axis, intervals), indices in zip(self.intervals.items(), node_indices, strict=True):
            values[axis] = intervals.quantile(LOBATTO_NODES[:, None])[indices, cell_indices]
            log_jacobians = intervals.log_density(LOBATTO_NODES[:, None])[indices, cell_indices]
            log_weights += log_jacobians + np.log(LOBATTO_WEIGHTS)[indices]
        rule = MarkRule(self.kernel, Marks.from_rows(values), log_weights)
        return rule if self.step_axis is None else StepRule.from_rule(rule, self.step_axis, self.locations)

    def bisect_cells(self, is_marked: Bools) -> Mesh:
        """Bisect each cell along its marked axes. `is_marked` has shape (len(intervals), cells)."""
        mesh, parent_indices = self, np.arange(len(self))
        for axis, axis_mask in zip(self.intervals, is_marked, strict=True):
            is_split = axis_mask[parent_indices] & (mesh.intervals[axis].length > MIN_INTERVAL_LENGTH)
            indices = np.append(np.arange(len(mesh)), np.flatnonzero(is_split))
            is_second_half = np.arange(len(indices)) >= len(mesh)
            halves = mesh.intervals[axis][indices].bisect(is_second_half, is_split[indices])
            mesh, parent_indices = mesh[indices], parent_indices[indices]
            mesh = replace(mesh, intervals=mesh.intervals | {axis: halves})
        return mesh

    def sum_other_axes(self, terms: Floats, position: int) -> Floats:
        """Sum each cell's nodes over all axes except the one at `position` in `intervals`.

        Args:
            terms: Shape (quantities, nodes).

        Returns:
            Shape (quantities, cells, LOBATTO_ORDER).
        """
        node_indices = np.indices(self.node_shape[1:])[position].ravel()
        # A matrix product is several times as fast as a sum over short axes.
        sums = terms.reshape(-1, len(node_indices)) @ np.eye(LOBATTO_ORDER, dtype=terms.dtype)[node_indices]
        return np.asarray(sums.reshape(len(terms), len(self), LOBATTO_ORDER))


def count_steps(step_axis: StepAxis | None, locations: Floats) -> int:
    """Return the maximum number of marks per node. A location adds one step in the decay, or two in a coordinate."""
    if step_axis is None:
        return 1
    dimension, location_count = locations.shape
    return int(1 + (1 if step_axis.axis == dimension else 2) * location_count)
