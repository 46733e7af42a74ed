"""Vectorized formatting of numbers into Arrow binary arrays of cells, with no Python object for a cell.

orjson prints round-trip floats several times faster than Arrow's CSV writer does.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from app.core.arrays import Array, Ints
from app.core.arrow_text import get_text_buffer
from app.encoders.arrow_stream import view_as_arrow
from app.encoders.json_document import dumps


def format_number_runs(numbers: Array, offsets: Ints | slice, terminator: bytes) -> Any:
    """Return a cell for each run of comma-separated numbers.

    Args:
        numbers: Shape (n,).
        offsets: The boundaries of the runs, as indices into `range(n + 1)` or a slice of it.
        terminator: The one byte that ends every run that is not empty.
    """
    text = np.frombuffer(bytearray(dumps(numbers)), np.uint8)
    text[0] = text[-1] = ord(",")
    boundaries = np.flatnonzero(text == ord(","))[offsets]
    text[boundaries] = ord(terminator)
    buffers = [None, pa.py_buffer(boundaries.astype(np.int32) + 1), pa.py_buffer(text)]
    return pa.Array.from_buffers(pa.binary(), len(boundaries) - 1, buffers)


def interleave_cells(columns: Sequence[tuple[Any, Ints]]) -> memoryview:
    """Return the concatenated text of a table in row-major order.

    Args:
        columns: For each column, its distinct cells, and the index of the cell in each row, of shape (rows,).
    """
    all_cells = pa.concat_arrays([cells for cells, _ in columns])
    indices = np.stack([cell_indices for _, cell_indices in columns], axis=1)
    indices += np.cumsum([0, *(len(cells) for cells, _ in columns[:-1])])
    return get_text_buffer(all_cells.take(view_as_arrow(indices.ravel())))
