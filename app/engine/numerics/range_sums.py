"""Sums over ranges of rows by a segment tree, in O(rows + ranges · log rows) additions."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from app.core.arrays import Floats, Ints
from app.core.cancellation import checkpoint


class IndexRanges(NamedTuple):
    """Range i adds the rows starts[i] ≤ row < stops[i] to the sum with index sum_indices[i] < `sum_count`."""

    sum_indices: Ints
    starts: Ints
    stops: Ints
    sum_count: int


@dataclass(frozen=True, eq=False)
class RangeSumTree:
    """A linear map from rows to sums of ranges of rows.

    Differences of cumulative sums would be simpler, but would cancel a small sum next to a large one to 0.

    Attributes:
        node_selector: Shape (sums, tree nodes). The nodes are the rows, then the sums of their pairs, and so on.
    """

    node_selector: sparse.csr_array

    @classmethod
    def from_ranges(cls, blocks: Iterable[IndexRanges], row_count: int) -> RangeSumTree:
        """Build the map whose sums are those of `blocks`, concatenated."""
        return cls(sparse.csr_array(sparse.vstack([_select_nodes(ranges, row_count) for ranges in blocks])))

    @property
    def addition_count(self) -> int:
        """The number of additions for each column of values."""
        return int(self.node_selector.nnz + self.node_selector.shape[1])

    def compute_sums(self, values: Floats) -> Floats:
        """Return shape (sums, columns), for `values` of shape (rows, columns)."""
        levels = [values]
        while len(levels[-1]) > 1:
            levels.append(levels[-1][:-1:2] + levels[-1][1::2])
        return np.asarray(self.node_selector @ np.concatenate(levels))


def _select_nodes(ranges: IndexRanges, row_count: int) -> sparse.csr_array:
    """Decompose each range bottom-up into at most two tree nodes per level."""
    checkpoint()
    sum_indices, starts, stops, sum_count = ranges
    matrix_rows, matrix_columns = [sum_indices[:0]], [starts[:0]]
    level_offset = 0
    for level in range(row_count.bit_length()):
        is_nonempty = starts < stops
        sum_indices, starts, stops = sum_indices[is_nonempty], starts[is_nonempty], stops[is_nonempty]
        has_odd_start, has_odd_stop = starts % 2 == 1, stops % 2 == 1
        matrix_rows += [sum_indices[has_odd_start], sum_indices[has_odd_stop]]
        matrix_columns += [level_offset + starts[has_odd_start], level_offset + stops[has_odd_stop] - 1]
        starts, stops = (starts + 1) // 2, stops // 2
        level_offset += row_count >> level
    entries = (np.concatenate(matrix_rows, dtype=np.int32), np.concatenate(matrix_columns, dtype=np.int32))
    return sparse.csr_array((np.ones(len(entries[0])), entries), shape=(sum_count, level_offset))
