"""The `json` format of draws."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from app.core.arrays import Array
from app.core.chunks import iterate_chunks
from app.encoders.draw_encoder import DrawEncoder
from app.encoders.json_document import CHUNK_NUMBERS, dumps, encode_items, encode_json, join_as_list
from app.encoders.number_formatting import format_number_runs, interleave_cells
from app.engine.processes.sampling.blocks import Chunk

# Below this length, orjson writes a Python list faster than an array.
_MIN_ARRAY_LENGTH = 24
# For many draws with short fields, assembling text by columns is faster than building a dictionary for each draw.
_MIN_COLUMNAR_DRAW_COUNT = 100
_MAX_COLUMNAR_FIELD_LENGTH = 40
_BYTES_PER_DRAW_OBJECT = 500


def make_json_encoder(metadata: Mapping[str, object]) -> DrawEncoder:
    """Return the encoder of an object with the members of `metadata`, and then `draws`.

    orjson holds the GIL, so helper threads could only delay it. They pass the chunks on unchanged.
    """

    def serialize(chunks: Iterator[Chunk]) -> Iterator[bytes]:
        yield dumps(metadata)[:-1] + b',"draws":'
        yield from join_as_list(group for chunk in chunks for group in _encode_draw_groups(chunk))
        yield b"}"

    return DrawEncoder(lambda chunk: [chunk], serialize)


def estimate_json_memory(draw_count: int, value_count: float) -> float:
    """Return the bytes of the Python objects from which one chunk of the response is written."""
    return _BYTES_PER_DRAW_OBJECT * draw_count * min(1, CHUNK_NUMBERS / value_count)


def _encode_draw_groups(chunk: Chunk) -> Iterator[Iterable[Any]]:
    list_columns = [column for batch in chunk.lists for column in batch.columns.values()]
    arrays = [*list_columns, *chunk.values.values()]
    # Zero if one draw is larger than a chunk of JSON.
    draws_per_group = CHUNK_NUMBERS * chunk.size // sum(array.size for array in arrays)
    is_flat = all(column.ndim == 1 for column in list_columns) and all(v.ndim <= 2 for v in chunk.values.values())
    has_short_fields = draws_per_group * _MAX_COLUMNAR_FIELD_LENGTH * len(arrays) > CHUNK_NUMBERS
    is_columnar = is_flat and has_short_fields and chunk.size >= _MIN_COLUMNAR_DRAW_COUNT
    for draws in iterate_chunks(chunk.size, draws_per_group):
        if is_columnar:
            yield [_encode_flat_draws(chunk, draws)]
        elif draws_per_group:
            yield encode_items(_build_draw_objects(chunk, draws))
        else:
            yield encode_json(_build_draw_objects(chunk, draws)[0])


def _encode_flat_draws(chunk: Chunk, draws: slice) -> memoryview:
    """Return comma-separated objects for draws whose fields are numbers or lists of numbers."""
    draw_indices = np.arange(draws.stop - draws.start)
    zeros = np.zeros_like(draw_indices)
    fields = _flatten_fields(chunk, draws)
    # Text cells, each with the index of the cell that every draw takes.
    columns: list[tuple[Any, Array]] = []
    # The text that is still to be written before the next key.
    pending_text = b",{"
    for position, (name, numbers, offsets) in enumerate(fields, 1):
        key = pending_text + dumps(name) + b":"
        terminator = b"," if position < len(fields) else b"}"
        if offsets is None:
            columns.append((pa.array([key]), zeros))
            columns.append((format_number_runs(numbers, slice(None), terminator), draw_indices))
            pending_text = b""
        else:
            is_empty = offsets[1:] == offsets[:-1]
            columns.append((pa.array([key + b"[", key + b"[]"]), is_empty))
            columns.append((format_number_runs(numbers, offsets, b"]"), draw_indices))
            pending_text = terminator
    if pending_text:
        columns.append((pa.array([pending_text]), zeros))
    # The first draw has no comma before it.
    return interleave_cells(columns)[1:]


def _flatten_fields(chunk: Chunk, draws: slice) -> list[tuple[str, Array, Array | None]]:
    """Return each field's name, its numbers in the order of the draws, and for a list the offsets of the draws."""
    fields: list[tuple[str, Array, Array | None]] = []
    for full_batch in chunk.lists:
        batch = full_batch.slice_draws(draws.start, draws.stop)
        fields += [(name, column, batch.offsets) for name, column in batch.columns.items()]
    for name, values in chunk.values.items():
        offsets = len(values) * np.arange(draws.stop - draws.start + 1) if values.ndim == 2 else None
        fields.append((name, values[..., draws].T.ravel(), offsets))
    return fields


def _build_draw_objects(chunk: Chunk, draws: slice) -> list[dict[str, Any]]:
    fields: dict[str, list[Any]] = {}
    for full_batch in chunk.lists:
        batch = full_batch.slice_draws(draws.start, draws.stop)
        spans = [slice(start, stop) for start, stop in pairwise(batch.offsets.tolist())]
        for name, column in batch.columns.items():
            if column.ndim == 1 or name in chunk.layout.points:
                is_short = column.size < _MIN_ARRAY_LENGTH * len(spans)
                items = column.T.tolist() if is_short else np.ascontiguousarray(column.T)
                fields[name] = [items[span] for span in spans]
            else:
                fields[name] = [column[:, span] for span in spans]
    for name, values in chunk.values.items():
        rows = np.moveaxis(values[..., draws], -1, 0)
        fields[name] = rows.tolist() if rows[0].size < _MIN_ARRAY_LENGTH else list(rows)
    return [dict(zip(fields, draw, strict=True)) for draw in zip(*fields.values(), strict=True)]
