"""Draws as the rows of a table: one for each atom or matrix entry, or for each draw if there are no lists."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from app.core.arrays import Array, Ints
from app.engine.processes.sampling.blocks import Chunk


@dataclass(frozen=True)
class RowBatch:
    """Consecutive rows of a table of draws.

    Attributes:
        fields: Arrays of shape (..., rows), of which the first is `draw`.
        label_indices: Shape (rows,). The index of the row's fixed atom, or the number of labels if it has none.
    """

    fields: dict[str, Array]
    label_indices: Ints | None

    @classmethod
    def from_batches(cls, batches: Sequence[RowBatch]) -> RowBatch:
        """Concatenate batches."""
        if len(batches) == 1:
            return batches[0]
        fields = {
            name: np.concatenate([batch.fields[name] for batch in batches], axis=-1) for name in batches[0].fields
        }
        label_indices = [batch.label_indices for batch in batches if batch.label_indices is not None]
        return cls(fields, np.concatenate(label_indices) if label_indices else None)

    def __len__(self) -> int:
        return len(self.fields["draw"])

    @property
    def column_count(self) -> int:
        """The number of numeric columns."""
        return sum(math.prod(field.shape[:-1]) for field in self.fields.values())

    @property
    def column_names(self) -> list[str]:
        """The headings. A field with leading axes has a column for each index: atom_0, local_region_mass_2_0."""
        names = [
            "_".join([name, *map(str, index)])
            for name, field in self.fields.items()
            for index in np.ndindex(field.shape[:-1])
        ]
        return names if self.label_indices is None else [*names, "label"]

    def slice_rows(self, rows: slice) -> RowBatch:
        """Return a view of some of the rows."""
        fields = {name: field[..., rows] for name, field in self.fields.items()}
        return RowBatch(fields, None if self.label_indices is None else self.label_indices[rows])


class RowSplitter:
    """Splits chunks of draws into batches of about `cell_count` cells, and at least `min_row_count` rows."""

    def __init__(self, labels: Sequence[str] | None, cell_count: int, min_row_count: int) -> None:
        self._labels = labels
        self._cell_count = cell_count
        self._min_row_count = min_row_count
        # Eight characters of a label count as one cell.
        self._cells_per_label = max(map(len, labels or [""])) // 8

    def split_chunk(self, chunk: Chunk) -> Iterator[RowBatch]:
        """Yield at least one batch, so that a table with no rows still has its columns."""
        rows = self._flatten_chunk(chunk)
        target_row_count = max(self._cell_count // (rows.column_count + self._cells_per_label), self._min_row_count)
        # The batches are equal, because a short last one would have the fixed cost of a full one.
        batch_count = max(len(rows) // target_row_count, 1)
        offsets = [index * len(rows) // batch_count for index in range(batch_count + 1)]
        for start, stop in pairwise(offsets):
            yield rows.slice_rows(slice(start, stop))

    def _flatten_chunk(self, chunk: Chunk) -> RowBatch:
        draw_indices = np.arange(chunk.first, chunk.first + chunk.size)
        if not chunk.lists:
            return RowBatch({"draw": draw_indices, **chunk.values}, None)
        batch, layout = chunk.lists[0], chunk.layout
        fields = {"draw": draw_indices.repeat(batch.counts)}
        fields |= {layout.headings.get(name, name): column for name, column in batch.columns.items()}
        if not self._labels:
            return RowBatch(fields, None)
        # Fixed atoms come first in each draw.
        atom_indices = batch[layout.atom_index] if layout.atom_index else batch.compute_positions()
        return RowBatch(fields, np.minimum(atom_indices, len(self._labels)))
