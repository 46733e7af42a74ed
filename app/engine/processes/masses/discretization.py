"""Splits the base measure into components with a constant parameter, whose masses are independent and homogeneous."""

import numpy as np

from app.core.arrays import Floats, Ints
from app.core.chunks import iterate_chunks
from app.engine.numerics.quadrature import QuadratureRule, compute_gauss_rules
from app.engine.processes.base_measure.cells import MAX_CELL_RATIO, cut_into_slabs
from app.engine.processes.base_measure.distributions import Independent
from app.engine.processes.base_measure.measure import QUADRATURE_ORDER, BaseMeasure
from app.engine.processes.base_measure.regions import Regions
from app.engine.processes.laws.law import Law
from app.engine.processes.masses.mass_sampler import BaseMeasureComponents

# A component with less base mass samples to 0 in float64, except with a negligible probability.
MIN_COMPONENT_MASS = 1e-200
_CELLS_PER_CHUNK = 1000
_MAX_GAUSS_ORDER = 14
# Wider groups of parameters need fewer nodes in all, but rules of higher order.
_MAX_GROUP_RATIO = 4


def get_location_distribution(base: BaseMeasure) -> Independent:
    """Return the distribution of locations, which is always continuous."""
    assert isinstance(base.distribution, Independent), "only a kernel's centres and decays may be discrete"
    return base.distribution


def discretize_base_measure(
    law: Law, base: BaseMeasure, edges: Floats, tolerance: float, order: int = QUADRATURE_ORDER
) -> BaseMeasureComponents:
    """Return the components of each cell. Cell i is edges[i − 1] < ω ≤ edges[i] in the first coordinate.

    A linearly varying parameter is replaced by the nodes of a Gauss rule, which keeps each cell's mean mass exactly.

    Args:
        edges: Sorted, of shape (cells − 1,). The first and the last cell are unbounded.
        tolerance: The approximate error that the Gauss rules may cause in the distribution of a cell's mass.
        order: The order of the fine quadrature from which those rules are computed.
    """
    if base.needs_quadrature:
        chunks = iterate_chunks(len(edges) + 1, _CELLS_PER_CHUNK)
        components = BaseMeasureComponents.from_chunks(
            [_discretize_linear_parameter(law, base, edges, cells, tolerance, order) for cells in chunks]
        )
    else:
        components = _discretize_step_parameter(base, edges)
    return components.take(np.flatnonzero(components.masses > MIN_COMPONENT_MASS))


def _discretize_step_parameter(base: BaseMeasure, edges: Floats) -> BaseMeasureComponents:
    function = base.parameter_function
    high = np.append(np.union1d(edges, function.edges), np.inf)
    low = np.append(-np.inf, high[:-1])
    masses = base.mass * get_location_distribution(base).coordinates[0].compute_interval_probability(low, high)
    parameters = function.starts[function.edges.searchsorted(high)]
    components = BaseMeasureComponents(edges.searchsorted(high), masses, parameters)
    return _merge_equal_parameters(components) if len(function.edges) else components


def _discretize_linear_parameter(
    law: Law, base: BaseMeasure, edges: Floats, cells: slice, tolerance: float, order: int
) -> BaseMeasureComponents:
    """Return the components of the range of `cells`."""
    # A weight's coefficient of variation is about 1/√(1 − σ), so a very negative σ resolves closer parameters.
    sensitivity = max(1, np.sqrt(1 - law.discount))
    cell_edges = edges[max(cells.start - 1, 0) : cells.stop][None]
    slabs = cut_into_slabs(
        get_location_distribution(base),
        base.parameter_function,
        Regions(cell_edges, cell_edges),
        order + int(0.7 * sensitivity),
    )
    cell_indices = edges.searchsorted(slabs.panel_end)[slabs.cell_index]
    masses = base.mass * slabs.weights
    indices = np.flatnonzero(
        (cell_indices >= cells.start) & (cell_indices < cells.stop) & (masses > MIN_COMPONENT_MASS)
    )
    components = BaseMeasureComponents(cell_indices, masses, slabs.nodes).take(indices)
    if not len(indices):
        return components
    return _compress_components(law, _merge_equal_parameters(components), sensitivity, tolerance)


def _merge_equal_parameters(components: BaseMeasureComponents) -> BaseMeasureComponents:
    """Sort the components by cell and parameter, and merge those that agree in both."""
    cell_indices, masses, parameters = components.take(np.lexsort((components.parameters, components.cell_indices)))
    starts = _find_group_starts(cell_indices, parameters)
    return BaseMeasureComponents(cell_indices[starts], np.add.reduceat(masses, starts), parameters[starts])


def _find_group_starts(cell_indices: Ints, keys: Floats) -> Ints:
    """Return the index of the first element, and of each whose cell or key differs from the previous one."""
    return np.flatnonzero((np.diff(cell_indices, prepend=-1) != 0) | (np.diff(keys, prepend=0) != 0))


def _compress_components(
    law: Law, components: BaseMeasureComponents, sensitivity: float, tolerance: float
) -> BaseMeasureComponents:
    """Replace each group of sorted components, in one cell and with close parameters, by its Gauss rule."""
    cell_indices, masses, parameters = components
    cell_minima = parameters[cell_indices.searchsorted(cell_indices)]
    log_group_ratio = max(np.log(_MAX_GROUP_RATIO) / sensitivity, np.log(MAX_CELL_RATIO))
    starts = _find_group_starts(cell_indices, np.log(parameters / cell_minima) // log_group_ratio)
    sizes = np.diff(starts, append=len(masses))
    # The laws are analytic in the parameter away from 0, so an n-point rule over parameters of ratio r has an error
    # of about q²ⁿ, where q = (√r − 1)/(√r + 1). Order 0 leaves a group uncompressed.
    log_ratios = np.log(parameters[starts + sizes - 1] / parameters[starts])
    convergence_rates = np.clip(sensitivity * np.tanh(log_ratios / 4), 1e-16, 0.9)
    orders = np.ceil(np.log(tolerance) / (2 * np.log(convergence_rates))).astype(np.int64)
    orders[(orders >= sizes) | (orders > _MAX_GAUSS_ORDER)] = 0
    means = np.add.reduceat(masses * law.cumulant(1, parameters), starts)
    chunks = [components.take(np.flatnonzero(orders.repeat(sizes) == 0))]
    for order in np.unique(orders[orders > 0]).tolist():
        groups = orders == order
        members = groups.repeat(sizes)
        nodes, weights = compute_gauss_rules(QuadratureRule(parameters[members], masses[members]), sizes[groups], order)
        weights *= (means[groups] / (weights * law.cumulant(1, nodes)).sum(axis=1))[:, None]
        chunks.append(BaseMeasureComponents(cell_indices[starts[groups]].repeat(order), weights.ravel(), nodes.ravel()))
    return _merge_equal_parameters(BaseMeasureComponents.from_chunks(chunks))
