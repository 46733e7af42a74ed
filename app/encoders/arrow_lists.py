"""The `arrow_lists` format of draws: a row for each draw, with the fields of JSON and a list item for each atom."""

from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from app.core.arrays import Array
from app.encoders.arrow_stream import serialize_batches, view_as_arrow
from app.encoders.draw_encoder import DrawEncoder
from app.encoders.json_document import dumps
from app.engine.processes.sampling.blocks import Chunk


def make_arrow_lists_encoder(metadata: Mapping[str, object]) -> DrawEncoder:
    """Return an encoder that stores `metadata`, the rest of the response, as JSON in the schema, under `levy`."""
    schema_metadata = {"levy": dumps(metadata)}

    def serialize(batches: Iterator[Any]) -> Iterator[Any]:
        first_batch = next(batches).replace_schema_metadata(schema_metadata)
        yield from serialize_batches(chain([first_batch], batches))

    return DrawEncoder(_encode_chunk, serialize)


def _encode_chunk(chunk: Chunk) -> Iterator[Any]:
    columns = {name: _convert_along_last_axis(values) for name, values in chunk.values.items()}
    for batch in chunk.lists:
        for name, items in batch.columns.items():
            columns[name] = pa.LargeListArray.from_arrays(view_as_arrow(batch.offsets), _convert_along_last_axis(items))
    yield pa.RecordBatch.from_arrays(list(columns.values()), list(columns))


def _convert_along_last_axis(array: Array) -> Any:
    """Return an Arrow array with an item for each index of the last axis. Other axes become fixed-size lists."""
    values = np.moveaxis(array, -1, 0).ravel()
    items = pa.array(values) if np.ma.is_masked(values) else view_as_arrow(np.ma.getdata(values))
    for list_size in reversed(array.shape[:-1]):
        items = pa.FixedSizeListArray.from_arrays(items, list_size)
    return items
