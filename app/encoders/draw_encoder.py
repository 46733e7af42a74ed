"""The interface of a format of draws."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from app.engine.processes.sampling.blocks import Chunk


class DrawEncoder(NamedTuple):
    """The two steps from chunks of draws to the bytes of a response.

    Attributes:
        encode_chunk: Converts one chunk to batches of the format's own type. Any thread may call it.
        serialize: Takes all the batches in order, and yields the buffers of the response.
    """

    encode_chunk: Callable[[Chunk], Iterable[Any]]
    serialize: Callable[[Iterator[Any]], Iterator[Any]]
