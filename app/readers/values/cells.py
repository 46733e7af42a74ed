"""Vectorized predicates on cells. Cells are Arrow string arrays, and results are NumPy arrays."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.core.arrays import Array, Bools, Ints
from app.core.arrow_text import get_text_buffer, get_text_offsets
from app.core.chunks import iterate_chunks

# A `pyarrow.StringArray`; pyarrow has no type stubs.
type Cells = Any

# How R, pandas, Excel and databases write a missing value.
MISSING = ("", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", "#N/A", "\\N")

_CHUNK_SIZE = 200_000
# Arrow compiles a pattern at every call. Below these sizes that costs more than matching with the cached `re`.
_MAX_PYTHON_CELLS = 200
_MAX_PYTHON_BYTES = 4000


def make_cells(texts: Iterable[str]) -> Cells:
    """Convert Python strings to cells."""
    return pa.array(texts, pa.string())


def to_numpy(values: Any) -> Array:
    """Convert an Arrow array to a NumPy array, which may be read-only."""
    return np.asarray(values)


def is_filled(cells: Cells) -> Bools:
    """Test which cells are not the empty string."""
    offsets = get_text_offsets(cells)
    return np.asarray(offsets[1:] > offsets[:-1])


def concatenate_cells(cells: Cells) -> bytes:
    """Return the UTF-8 bytes of all cells, with no separator."""
    return bytes(get_text_buffer(cells))


def is_in(cells: Cells, texts: Iterable[str]) -> Bools:
    """Test which cells equal one of `texts`."""
    return to_numpy(pc.is_in(cells, make_cells(texts)))


def is_in_ignore_case(cells: Cells, texts: Iterable[str]) -> Bools:
    """Test which cells equal one of `texts`, ignoring letter case."""
    return to_numpy(pc.is_in(pc.utf8_lower(cells), pc.utf8_lower(make_cells(texts))))


def match_pattern(cells: Cells, pattern: str) -> Bools:
    """Test which cells match the RE2 `pattern` in full, ignoring letter case."""
    if len(cells) <= _MAX_PYTHON_CELLS and "\\p" not in pattern:
        text = concatenate_cells(cells)
        # `re` and RE2 agree on ASCII text.
        if len(text) <= _MAX_PYTHON_BYTES and text.isascii():
            regex = re.compile(pattern, re.IGNORECASE)
            return np.array([regex.fullmatch(cell or "") is not None for cell in cells.to_pylist()], bool)
    is_match = np.empty(len(cells), bool)
    for chunk in iterate_chunks(len(cells), _CHUNK_SIZE):
        is_match[chunk] = pc.match_substring_regex(cells[chunk], f"(?i)^(?:{pattern})$")
    return is_match


def factorize_cells(cells: Cells) -> tuple[Ints, Cells]:
    """Return `codes` and the unique values in order of first appearance, so that `unique[codes] == cells`."""
    encoded = pc.dictionary_encode(cells)
    return to_numpy(encoded.indices), encoded.dictionary
