"""Zero-copy access to the buffers of an Arrow string array, without importing pyarrow."""

from typing import Any

import numpy as np

from app.core.arrays import Array


def get_text_offsets(strings: Any) -> Array:
    """Return the n + 1 byte offsets that delimit the n values of a `pyarrow.StringArray`."""
    return np.frombuffer(strings.buffers()[1], np.int32, count=len(strings) + 1, offset=4 * strings.offset)


def get_text_buffer(strings: Any) -> memoryview:
    """Return the concatenated UTF-8 values of a `pyarrow.StringArray`, without copying them."""
    offsets = get_text_offsets(strings)
    return memoryview(strings.buffers()[2] or b"")[offsets[0] : offsets[-1]]
