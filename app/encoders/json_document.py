"""JSON documents, written directly from arrays, in chunks that fit in the processor's cache."""

import math
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

import numpy as np
import orjson

from app.core.arrays import Array
from app.core.chunks import iterate_chunks
from app.core.errors import LimitExceededError

# The size of a chunk, in numbers of an array and in items of a list.
CHUNK_NUMBERS = 32768
_CHUNK_ITEMS = 2048


def dumps(value: object) -> bytes:
    """Serialize `value`, which may contain NumPy arrays. Masked entries and NaN become null."""
    return orjson.dumps(value, default=_make_serializable, option=orjson.OPT_SERIALIZE_NUMPY)


def _make_serializable(array: Array) -> Array:
    """Convert an array that orjson rejects, because it is masked or not contiguous."""
    if isinstance(array, np.ma.MaskedArray):
        array = np.ma.filled(array.astype(float), np.nan)
    return np.ascontiguousarray(array)


def require_finite(value: object, name: str = "") -> None:
    """Raise an error if a document contains an unmasked NaN or infinity, which orjson would silently write as null."""
    is_finite = True
    if isinstance(value, float):
        is_finite = math.isfinite(value)
    elif isinstance(value, np.ndarray):
        is_finite = value.dtype.kind != "f" or bool(np.ma.filled(np.isfinite(value), True).all())
    elif isinstance(value, list) and value and not isinstance(value[0], str):
        for item in value:
            require_finite(item, name)
    elif value is not None and isinstance(value, Mapping):
        for key, item in value.items():
            require_finite(item, key)
    if not is_finite:
        raise LimitExceededError("process", f"{name} is too large for float64. Send less extreme numbers.")


def encode_json(value: Any) -> Iterator[bytes]:
    """Yield the chunks of a document. An iterator becomes a list whose items are computed as they are written."""
    if not _is_large(value):
        yield dumps(value)
    elif isinstance(value, Mapping):
        for index, (key, item) in enumerate(value.items()):
            yield b"%s%s:" % (b"," if index else b"{", dumps(key))
            yield from encode_json(item)
        yield b"}"
    elif isinstance(value, np.ndarray):
        row_slices = iterate_chunks(len(value), CHUNK_NUMBERS * len(value) // value.size)
        yield from join_as_list(_encode_array_rows(value[rows]) for rows in row_slices)
    else:
        yield from join_as_list(_encode_item_groups(iter(value)))


def _is_large(value: object) -> bool:
    if isinstance(value, Mapping):
        return any(map(_is_large, value.values()))
    if isinstance(value, np.ndarray):
        return value.size > CHUNK_NUMBERS
    return isinstance(value, Iterator) or (isinstance(value, list) and len(value) > _CHUNK_ITEMS)


def join_as_list(groups: Iterable[Iterable[Any]]) -> Iterator[bytes]:
    """Yield a JSON list. The chunks of each of `groups` together encode one or more of its items."""
    yield b"["
    for index, group in enumerate(groups):
        if index:
            yield b","
        yield from group
    yield b"]"


def encode_items(items: object) -> list[memoryview]:
    """Return a list or an array as one group for `join_as_list`: its JSON without the brackets."""
    return [memoryview(dumps(items))[1:-1]]


def _encode_array_rows(rows: Array) -> Iterable[Any]:
    # A single row may itself be larger than a chunk.
    return encode_json(rows[0]) if len(rows) == 1 and rows.ndim > 1 else encode_items(rows)


def _encode_item_groups(items: Iterator[Any]) -> Iterator[Iterable[Any]]:
    """Encode flat items many at a time, and nested objects singly. The items of one list have the same structure."""
    for item in items:
        if isinstance(item, dict) and any(isinstance(field, dict) for field in item.values()):
            yield encode_json(item)
        else:
            yield encode_items([item, *islice(items, _CHUNK_ITEMS)])
