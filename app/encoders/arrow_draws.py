"""The `arrow` format of draws: a flat table."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa

from app.core.arrays import Array
from app.encoders.arrow_stream import WIDE_COLUMN_COUNT, serialize_batches, view_as_arrow
from app.encoders.draw_encoder import DrawEncoder
from app.encoders.draw_rows import RowBatch, RowSplitter

# A record batch takes a whole block of draws, unless the table is wide.
_BATCH_CELLS = 600_000
# A wide table pays for each column in each batch, when it is written and when it is read, so its batches are larger.
_MIN_BATCH_ROWS = 1024
# Few enough that slow draws still stream.
_MAX_MERGED_BATCHES = 8


def make_arrow_encoder(labels: Sequence[str] | None) -> DrawEncoder:
    """Return the encoder of a table that has a `label` column if there are `labels` of fixed atoms."""
    # An empty label is null, as is the last item, which every other atom takes.
    label_values = pa.array([*(label or None for label in labels), None], pa.string()) if labels else None

    def iterate_record_batches(row_batches: Iterator[RowBatch]) -> Iterator[Any]:
        schema = None
        for rows in _merge_wide_batches(row_batches):
            columns = [column for field in rows.fields.values() for column in _split_into_columns(field)]
            if label_values is not None and rows.label_indices is not None:
                columns.append(label_values.take(view_as_arrow(rows.label_indices)))
            schema = schema or pa.schema(zip(rows.column_names, (column.type for column in columns), strict=True))
            yield pa.RecordBatch.from_arrays(columns, schema=schema)

    splitter = RowSplitter(labels, _BATCH_CELLS, _MIN_BATCH_ROWS)
    return DrawEncoder(splitter.split_chunk, lambda row_batches: serialize_batches(iterate_record_batches(row_batches)))


def _merge_wide_batches(row_batches: Iterator[RowBatch]) -> Iterator[RowBatch]:
    """Concatenate consecutive short batches of a wide table."""
    for first_batch in row_batches:
        group = [first_batch]
        column_count = first_batch.column_count
        while (
            column_count > WIDE_COLUMN_COUNT
            and len(group) < _MAX_MERGED_BATCHES
            and sum(map(len, group)) * column_count < _BATCH_CELLS
            and (next_batch := next(row_batches, None)) is not None
        ):
            group.append(next_batch)
        yield RowBatch.from_batches(group)


def _split_into_columns(field: Array) -> list[Any]:
    """Return a column for each index of the leading axes of `field`, whose last axis is the row."""
    values, row_count = view_as_arrow(field.ravel()), field.shape[-1]
    return [values.slice(index * row_count, row_count) for index in range(math.prod(field.shape[:-1]))]
