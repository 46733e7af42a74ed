"""The diffuse base measure, and integrals of functions of the law's parameter with respect to it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from app.core.arrays import Array, Floats, Real
from app.core.chunks import iterate_chunks
from app.engine.numerics.quadrature import QuadratureRule, compress_to_gauss_rules, merge_duplicate_nodes
from app.engine.processes.base_measure.cells import MAX_CELL_RATIO, Cells, cut_into_cells
from app.engine.processes.base_measure.distributions import Distribution, Independent
from app.engine.processes.base_measure.parameter_function import PiecewiseLinearFunction
from app.engine.processes.base_measure.regions import Regions

QUADRATURE_ORDER = 12
# The reported integration error is based on the difference from a rule of this lower order.
CHECK_ORDER = 8
_CHUNK_VALUE_COUNT = 65536


@dataclass(frozen=True, eq=False)
class BaseMeasure:
    """The measure `mass` · `distribution`, with the law's parameter as a function of location."""

    mass: float
    distribution: Distribution
    parameter_function: PiecewiseLinearFunction

    @cached_property
    def cells(self) -> Cells:
        return cut_into_cells(self.distribution, self.parameter_function, None, QUADRATURE_ORDER)

    @cached_property
    def parameter_rule(self) -> QuadratureRule:
        """The distribution of the parameter over the entire space, as a quadrature rule."""
        return self.make_parameter_rule(None)

    @property
    def needs_quadrature(self) -> bool:
        """Whether the parameter has a continuous distribution, so that its rules are approximate."""
        return isinstance(self.distribution, Independent) and bool(
            (self.parameter_function.starts != self.parameter_function.ends).any()
        )

    def compute_mean(self, function: Callable[[Real], Real]) -> float:
        """Return E[function(parameter)] under the base distribution. `function` must broadcast."""
        if not self.parameter_function.varies:
            return float(function(self.parameter_function.minimum))
        return float(integrate_in_chunks(self.parameter_rule, function, values_per_node=256))

    def make_parameter_rule(self, region: Regions | None, order: int = QUADRATURE_ORDER) -> QuadratureRule:
        """Return a rule for the parameter on one region. Its weights sum to the region's probability.

        Args:
            region: A single region, or None for the entire space.
            order: The number of nodes for each factor of `MAX_CELL_RATIO` in the parameter.
        """
        cells = cut_into_cells(self.distribution, self.parameter_function, region, order)
        weights = (
            cells.weights
            if region is None
            else cells.weights * cells.compute_region_fractions(region)[0, cells.cell_index]
        )
        rule = merge_duplicate_nodes(cells.nodes[weights > 0], weights[weights > 0])
        if not self.needs_quadrature or len(rule.nodes) <= order:
            return rule
        # Many cells may cover the same parameter values. Compression makes the rule's size independent of the knots.
        ratio_bin = np.log(rule.nodes) // np.log(MAX_CELL_RATIO)
        bin_starts = np.flatnonzero(np.diff(ratio_bin)) + 1
        return compress_to_gauss_rules(rule, bin_starts, order)

    def integrate_over_regions(
        self, function: Callable[[Real], Floats], regions: Regions, order: int = QUADRATURE_ORDER
    ) -> Floats:
        """Integrate function(parameter) over each region, with respect to the base measure.

        Args:
            function: Maps parameters, shape (n_nodes,), to values, shape (n_quantities, n_nodes).
            regions: The regions.
            order: The number of quadrature nodes per cell.

        Returns:
            The integrals, shape (n_quantities, n_regions).
        """
        cells = cut_into_cells(self.distribution, self.parameter_function, regions, order)
        terms = self.mass * cells.weights * function(cells.nodes)
        cell_integrals = np.stack([np.bincount(cells.cell_index, row, len(cells.min_parameter)) for row in terms])
        return np.asarray(cell_integrals @ cells.compute_region_fractions(regions).T)


def integrate_in_chunks(rule: QuadratureRule, function: Callable[[Floats], Array], values_per_node: int) -> Real:
    """Return Σ weights · function(nodes), evaluated in chunks that fit in the CPU cache.

    Args:
        rule: A rule with one-dimensional nodes.
        function: Maps nodes, shape (n_nodes,), to values, shape (..., n_nodes).
        values_per_node: The number of values that `function` allocates per node, which sets the chunk size.
    """
    total: Real = 0.0
    for chunk in iterate_chunks(len(rule.nodes), _CHUNK_VALUE_COUNT // values_per_node):
        total = total + (function(rule.nodes[chunk]) * rule.weights[chunk]).sum(-1)
    return total
