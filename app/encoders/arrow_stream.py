"""Arrow IPC streams, written without copying their columns."""

from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa

from app.core.arrays import Array

# With more columns than this, the fixed cost of each column in each batch matters.
WIDE_COLUMN_COUNT = 100
_END_OF_STREAM = b"\xff\xff\xff\xff\x00\x00\x00\x00"


class _BufferSink(list[Any]):
    """A file object that keeps references to the buffers that Arrow writes to it."""

    closed = False
    write = list.append


def serialize_batches(batches: Iterable[Any]) -> Iterator[Any]:
    """Yield the buffers of the IPC stream of one or more record batches, with the schema of the first."""
    sink, writer = _BufferSink(), None
    for batch in batches:
        writer = writer or pa.ipc.new_stream(sink, batch.schema)
        writer.write_batch(batch)
        yield from [b"".join(sink)] if batch.num_columns > WIDE_COLUMN_COUNT else sink
        sink.clear()
    yield _END_OF_STREAM


def view_as_arrow(array: Array) -> Any:
    """Return an Arrow array that shares the memory of a contiguous vector. Unlike `pa.array`, it imports no pandas."""
    return pa.Array.from_buffers(pa.from_numpy_dtype(array.dtype), len(array), [None, pa.py_buffer(array)])
