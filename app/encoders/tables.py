"""Named columns of a response as an Arrow IPC stream or as CSV."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

from app.core.arrays import Array, Ints
from app.core.chunks import iterate_chunks
from app.encoders.arrow_stream import serialize_batches
from app.encoders.csv_text import escape_formula, format_header_row
from app.encoders.json_document import dumps

_BATCH_CELLS = 65536
# Every batch has a fixed cost for each column, which would dominate in a wide table.
_WIDE_BATCH_ROWS = 256
_MAX_BATCH_CELLS = 2_000_000


class CategoricalColumn(NamedTuple):
    """A text column, as each row's index into `labels`."""

    labels: Sequence[str]
    codes: Ints


# Columns of equal length, by heading. A masked entry is null in Arrow and empty in CSV.
type Columns = Mapping[str, Array | CategoricalColumn]


def encode_arrow_table(columns: Columns, warnings: Sequence[str]) -> Iterator[Any]:
    """Yield the buffers of an Arrow IPC stream. Any `warnings` are JSON in the schema's metadata, under `levy`."""
    metadata = {"levy": dumps({"warnings": warnings})} if warnings else None
    return serialize_batches(_iterate_batches(columns, metadata))


def encode_csv_table(columns: Columns) -> Iterator[Any]:
    """Yield the buffers of an RFC 4180 table, in which no heading or label is a spreadsheet formula."""
    yield format_header_row(columns)
    escaped_columns = {
        heading: column._replace(labels=[escape_formula(label) for label in column.labels])
        if isinstance(column, CategoricalColumn)
        else column
        for heading, column in columns.items()
    }
    for batch in _iterate_batches(escaped_columns):
        sink = pa.BufferOutputStream()
        pyarrow.csv.write_csv(batch, sink, pyarrow.csv.WriteOptions(include_header=False))
        yield memoryview(sink.getvalue())


def _iterate_batches(columns: Columns, metadata: Mapping[str, bytes] | None = None) -> Iterator[Any]:
    """Yield at least one record batch, so that a table with no rows still has a schema."""
    arrays: dict[str, Array] = {}
    dictionaries: dict[str, Any] = {}
    cells_per_row = len(columns)
    for heading, column in columns.items():
        if isinstance(column, CategoricalColumn):
            arrays[heading] = column.codes
            dictionaries[heading] = pa.array(column.labels, pa.string())
            cells_per_row += max(map(len, column.labels), default=0) // 8
        else:
            arrays[heading] = column

    row_count = len(next(iter(arrays.values())))
    batch_cells = min(max(_BATCH_CELLS, _WIDE_BATCH_ROWS * cells_per_row), _MAX_BATCH_CELLS)
    for rows in iterate_chunks(max(row_count, 1), batch_cells / cells_per_row):
        batch = {heading: _convert_to_arrow(array[rows]) for heading, array in arrays.items()}
        batch |= {heading: dictionary.take(batch[heading]) for heading, dictionary in dictionaries.items()}
        yield pa.record_batch(batch, metadata=metadata)


def _convert_to_arrow(array: Array) -> Any:
    mask = np.ma.getmaskarray(array) if np.ma.is_masked(array) else None
    return pa.array(np.ma.getdata(array), mask=mask)
