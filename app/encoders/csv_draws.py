"""The `csv` format of draws."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa

from app.core.arrays import Array, Ints
from app.core.arrow_text import get_text_buffer
from app.encoders.arrow_stream import view_as_arrow
from app.encoders.csv_text import format_header_row, quote_text
from app.encoders.draw_encoder import DrawEncoder
from app.encoders.draw_rows import RowBatch, RowSplitter
from app.encoders.number_formatting import format_number_runs, interleave_cells
from app.engine.processes.sampling.blocks import Chunk

# The text of a batch fits in the processor's cache.
_BATCH_CELLS = 49152


def make_csv_encoder(labels: Sequence[str] | None) -> DrawEncoder:
    """Return the encoder of a table that has a `label` column if there are `labels` of fixed atoms."""
    label_cells = pa.array([*map(_format_label_cell, labels), b"\n"], pa.binary()) if labels else None
    splitter = RowSplitter(labels, _BATCH_CELLS, min_row_count=1)

    def encode_chunk(chunk: Chunk) -> Iterator[tuple[RowBatch, Any]]:
        for rows in splitter.split_chunk(chunk):
            yield rows, _format_rows(rows, label_cells) if len(rows) else b""

    def serialize(batches: Iterator[tuple[RowBatch, Any]]) -> Iterator[Any]:
        for index, (rows, text) in enumerate(batches):
            if index == 0:
                yield format_header_row(rows.column_names)
            yield text

    return DrawEncoder(encode_chunk, serialize)


def _format_rows(rows: RowBatch, label_cells: Any) -> memoryview:
    """Return the lines of a batch. Adjacent fields of one dtype are formatted together."""
    field_groups = [list(group) for _, group in groupby(rows.fields.values(), lambda field: field.dtype)]
    draw_indices = rows.fields["draw"]
    # For each group, the index of the cell that each row takes.
    cell_indices: list[Ints] = [np.arange(len(rows))] * len(field_groups)
    first_draw, last_draw = draw_indices[0], draw_indices[-1]
    if len(field_groups) > 1 and len(field_groups[0]) == 1 and last_draw - first_draw < len(rows):
        # A draw's index is formatted once for all its rows.
        field_groups[0] = [np.arange(first_draw, last_draw + 1)]
        cell_indices[0] = draw_indices - first_draw

    cells = [_format_fields(group, b",") for group in field_groups[:-1]]
    cells.append(_format_fields(field_groups[-1], b"\n" if rows.label_indices is None else b","))
    if rows.label_indices is not None:
        cells.append(label_cells.take(view_as_arrow(rows.label_indices)))
        cell_indices.append(cell_indices[-1])
    if len(cells) == 1:
        return get_text_buffer(cells[0])
    return interleave_cells(list(zip(cells, cell_indices, strict=True)))


def _format_fields(fields: list[Array], terminator: bytes) -> Any:
    """Return for each row the numbers of `fields`, separated by commas and followed by `terminator`."""
    row_count = fields[0].shape[-1]
    column_count = sum(field.size for field in fields) // row_count
    table = np.empty((row_count, column_count), fields[0].dtype)
    np.concatenate([field.reshape(-1, row_count) for field in fields], out=table.T)
    return format_number_runs(table.ravel(), slice(None, None, column_count), terminator)


def _format_label_cell(label: str) -> bytes:
    return f"{quote_text(label)}\n".encode() if label else b"\n"
