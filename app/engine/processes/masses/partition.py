"""Partitions the locations into cells so that every region is a union of cells, and one draw gives all regions."""

from array import array
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from app.core.arrays import Array, Floats, Ints
from app.core.cancellation import checkpoint
from app.core.chunks import iterate_chunks
from app.core.errors import LimitExceededError
from app.engine.numerics.range_sums import IndexRanges, RangeSumTree
from app.engine.processes.base_measure.regions import Regions
from app.engine.processes.masses.discretization import (
    MIN_COMPONENT_MASS,
    discretize_base_measure,
    get_location_distribution,
)
from app.engine.processes.masses.mass_sampler import BaseMeasureComponents
from app.engine.processes.process import Process

# The error in the distribution of a cell's mass from discretizing a linearly varying parameter.
_DISCRETIZATION_TOLERANCE = 1e-6
# In several dimensions: the limit on the splits of cells by region boundaries, which take about two seconds in all,
# and the limit on regions times fixed atoms.
MAX_SPLIT_COUNT = 1_500_000
MAX_MEMBERSHIP_TESTS = 20_000_000


class Aggregation(NamedTuple):
    """How rows of masses are summed into outputs.

    Attributes:
        region_sums: Maps the rows to the mass of each region, or is None if there are no regions.
        time_stops: The number of rows located at or before each time, or None if there are no times.
    """

    region_sums: RangeSumTree | None
    time_stops: Ints | None


class Partition(NamedTuple):
    """The diffuse components with their aggregation, and the aggregation of the fixed atoms in `fixed_order`."""

    components: BaseMeasureComponents
    diffuse: Aggregation
    fixed_order: Ints
    fixed: Aggregation


def estimate_split_count(process: Process, regions: Regions | None) -> float:
    """Return an approximate upper bound on the number of splits that `build_partition` makes for `regions`."""
    if regions is None:
        return 0
    interval_count = 2 * len(regions) + 1
    grid_bound = interval_count**process.dimension // 2
    subset_bound = 2 ** len(regions) * interval_count * process.dimension
    return int(min(grid_bound, subset_bound, MAX_SPLIT_COUNT))


def build_partition(process: Process, regions: Regions | None, times: Floats | None) -> Partition:
    """Partition the locations by the boundaries of `regions` and, in one dimension, by the sorted `times`.

    Raises:
        LimitExceededError: If there are too many regions for several dimensions.
    """
    if regions is not None and process.dimension > 1 and regions.is_bounded:
        return _build_multivariate_partition(process, regions)
    boundaries = [] if regions is None else [regions.low[0], regions.high[0]]
    edges = np.unique(np.concatenate([*boundaries, np.empty(0) if times is None else times]))
    edges = edges[np.isfinite(edges)]
    components = discretize_base_measure(process.law, process.base, edges, _DISCRETIZATION_TOLERANCE)
    # An atom without a location is permitted only if every region is the whole space, so any location will do.
    fixed_locations = np.nan_to_num(process.fixed.locations[0])
    fixed_order = fixed_locations.argsort(kind="stable")

    def build_aggregation(row_locations: Floats) -> Aggregation:
        time_stops = None if times is None else row_locations.searchsorted(times, side="right")
        if regions is None:
            return Aggregation(None, time_stops)
        starts, stops = (row_locations.searchsorted(boundary, side="right") for boundary in boundaries)
        ranges = IndexRanges(np.arange(len(regions)), starts, stops, len(regions))
        return Aggregation(RangeSumTree.from_ranges([ranges], len(row_locations)), time_stops)

    cell_ends = np.append(edges, np.inf)
    diffuse = build_aggregation(cell_ends[components.cell_indices])
    return Partition(components, diffuse, fixed_order, build_aggregation(fixed_locations[fixed_order]))


def _build_multivariate_partition(process: Process, regions: Regions) -> Partition:
    """Make one cell of all locations that belong to the same set of regions, refining one coordinate at a time."""
    fixed = process.fixed
    if len(fixed) * len(regions) > MAX_MEMBERSHIP_TESTS:
        raise LimitExceededError(
            "regions",
            f"There are {len(regions):,} regions and {len(fixed):,} fixed atoms. In several dimensions their product "
            f"may be at most {MAX_MEMBERSHIP_TESTS:,}. Give fewer regions.",
        )
    splitter = _CellSplitter(regions)
    _, children, _, high = splitter.split_cells(0)
    first_axis = discretize_base_measure(process.law, process.base, high[:-1], _DISCRETIZATION_TOLERANCE)
    parameters, parameter_indices = np.unique(first_axis.parameters, return_inverse=True)
    # The base mass, of shape (cells, parameters).
    masses = csr_array(
        (first_axis.masses, (children[first_axis.cell_indices], parameter_indices)),
        shape=(len(splitter.cells), len(parameters)),
    )
    for coordinate, marginal in enumerate(get_location_distribution(process.base).coordinates[1:], 1):
        parents, children, low, high = splitter.split_cells(coordinate)
        # Each split is repeated for every further parameter of its cell.
        splitter.count_splits(int(np.diff(masses.indptr)[parents].sum()) - len(parents))
        probabilities = np.empty(len(low))
        for chunk in iterate_chunks(len(low), 65536):
            probabilities[chunk] = marginal.compute_interval_probability(low[chunk], high[chunk])
        masses = csr_array((probabilities, (children, parents)), shape=(len(splitter.cells), masses.shape[0])) @ masses
    entries = masses.tocoo()
    components = BaseMeasureComponents(entries.row.astype(np.int64), entries.data, parameters[entries.col])
    components = components.take(np.flatnonzero(components.masses > MIN_COMPONENT_MASS))

    byte_count = (len(regions) + 7) // 8
    cell_bytes = b"".join(cell.to_bytes(byte_count, "little") for cell in splitter.cells)
    cell_membership = np.frombuffer(cell_bytes, np.uint8).reshape(-1, byte_count)
    atom_membership = np.packbits(regions.contains(fixed.locations).T, axis=1, bitorder="little")
    atom_indices = np.arange(len(fixed))
    return Partition(
        components,
        _aggregate_by_membership(cell_membership, components.cell_indices, len(regions)),
        atom_indices,
        _aggregate_by_membership(atom_membership, atom_indices, len(regions)),
    )


def _aggregate_by_membership(membership: Array, cell_indices: Ints, region_count: int) -> Aggregation:
    """Return the aggregation that sums the rows of the cells in each region.

    Args:
        membership: Shape (cells, bytes), with one little-endian bit for each region.
        cell_indices: The cell of each row, ascending.
    """

    def find_ranges(byte_index: int) -> IndexRanges:
        bits = np.unpackbits(membership[None, :, byte_index], axis=0, bitorder="little")
        region_indices, cells = np.diff(bits, prepend=np.uint8(0), append=np.uint8(0)).nonzero()
        # Within a region, changes of the bit alternately start and stop a range.
        rows = cell_indices.searchsorted(cells)
        return IndexRanges(region_indices[::2], rows[::2], rows[1::2], min(region_count - 8 * byte_index, 8))

    blocks = map(find_ranges, range(membership.shape[1]))
    return Aggregation(RangeSumTree.from_ranges(blocks, len(cell_indices)), None)


class _CellSplitter:
    """Refines `cells`. Each is a bit set of the regions that contain it in all coordinates processed so far."""

    def __init__(self, regions: Regions) -> None:
        self._regions = regions
        self._split_count = 0
        self.cells = [2 ** len(regions) - 1]

    def count_splits(self, split_count: int) -> None:
        """Add to the number of splits, and raise `LimitExceededError` above `MAX_SPLIT_COUNT`."""
        self._split_count += split_count
        if self._split_count > MAX_SPLIT_COUNT:
            raise LimitExceededError(
                "regions",
                f"These regions overlap in too many ways: their boundaries split the space more than "
                f"{MAX_SPLIT_COUNT:,} times. Give fewer regions, or use method rounds.",
            )

    def split_cells(self, coordinate: int) -> tuple[Ints, Ints, Floats, Floats]:
        """Sweep each cell along `coordinate`, splitting it at the boundaries of its regions.

        Returns:
            For each resulting interval: the index of its old cell, the index of its new cell, and its two ends.
        """
        self.count_splits(sum(2 * cell.bit_count() + 1 for cell in self.cells))
        region_count = len(self._regions)
        boundaries = np.append(self._regions.low[coordinate], self._regions.high[coordinate])
        order = boundaries.argsort()
        boundaries, boundary_regions = boundaries[order], order % region_count
        region_bits = [1 << index for index in range(region_count)]
        new_indices: dict[int, int] = {}
        parents, children, lows, highs = array("i"), array("i"), array("d"), array("d")
        for parent, cell in enumerate(self.cells):
            checkpoint()
            cell_bytes = np.frombuffer(cell.to_bytes(region_count // 8 + 1, "little"), np.uint8)
            crossings = np.unpackbits(cell_bytes, bitorder="little")[boundary_regions].nonzero()[0]
            ends, crossed_regions = (
                [*boundaries[crossings].tolist(), np.inf],
                [*boundary_regions[crossings].tolist(), 0],
            )
            active_regions, low = 0, -np.inf
            for high, region in zip(ends, crossed_regions, strict=True):
                if high > low:
                    parents.append(parent)
                    children.append(new_indices.setdefault(active_regions, len(new_indices)))
                    lows.append(low)
                    highs.append(high)
                active_regions ^= region_bits[region]
                low = high
        self.cells = list(new_indices)
        return np.asarray(parents), np.asarray(children), np.asarray(lows), np.asarray(highs)
