"""The partition of a seed's infinite sequence of draws into blocks with independent random streams.

Block boundaries depend only on the expected size of a draw, so draw i is identical in every request that includes it.
"""

import struct
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import IntEnum
from hashlib import shake_128
from typing import Any, NamedTuple

import numpy as np
from numpy.random import SFC64, Generator
from numpy.random.bit_generator import ISeedSequence

from app.core.arrays import Array
from app.core.cancellation import checkpoint
from app.engine.processes.sampling.batch import Batch

# The first block is small so that a single draw is cheap. Later blocks amortize the overhead of NumPy calls.
_FIRST_BLOCK_ITEMS = 1024
BLOCK_ITEMS = 131072
_GROWTH_FACTOR = 4
# After this many full blocks the unused draws of a request's last block are negligible, so the block size doubles,
# which halves contention for the GIL.
_BLOCKS_BEFORE_DOUBLING = 8

# glibc retains freed memory up to twice the size of the largest freed allocation (see mallopt(3)). Without this
# allocation it would return each block's arrays to the kernel, and take a page fault per 4 kB of the next block.
np.empty(16 * BLOCK_ITEMS)


class Stream(IntEnum):
    """The random streams of a block. Optional outputs have separate streams, so they do not change other outputs."""

    WEIGHTS = 0
    LOCATIONS = 1
    KERNELS = 2
    ROUNDS = 3
    TERMS = 4


@dataclass(frozen=True)
class Block:
    """The draws `first` ≤ i < `first` + `size`. `requested` is the subrange to return, relative to `first`."""

    seed: int
    first: int
    size: int
    requested: range

    def get_stream(self, stream: Stream) -> Generator:
        """Return a new generator at the start of `stream`, determined by the seed and `first`."""
        return Generator(SFC64(_HashedKey(struct.pack("<3Q", self.seed, stream, self.first))))  # type: ignore[arg-type]


@dataclass(frozen=True)
class _HashedKey(ISeedSequence):
    """Derives a generator's state from a key with SHAKE-128, in a fifth of the time of NumPy's SeedSequence."""

    key: bytes

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Array:
        return np.frombuffer(shake_128(self.key).digest(n_words * np.dtype(dtype).itemsize), dtype)


class ChunkLayout(NamedTuple):
    """The metadata that encoders need for a chunk's lists.

    Attributes:
        points: The names of lists of points, which have shape (dimension, n_items).
        headings: The table column name of each list.
        atom_index: The name of the list that maps each item to an atom of its draw; None if the items are the atoms.
    """

    points: tuple[str, ...]
    headings: Mapping[str, str]
    atom_index: str | None = None


ATOM_LAYOUT = ChunkLayout(
    points=("atoms", "centers"),
    headings={
        name: name[:-1]
        for name in ("atoms", "weights", "log_weights", "normalized_weights", "centers", "decays", "local_weights")
    },
)


@dataclass(frozen=True)
class Chunk:
    """Consecutive draws of a response.

    Attributes:
        first: The index of the first draw.
        size: The number of draws.
        values: Outputs of the same shape in every draw, as arrays of shape (..., size).
        lists: Outputs whose length varies between draws.
        layout: The metadata of `lists`.
    """

    first: int
    size: int
    values: Mapping[str, Array]
    lists: tuple[Batch, ...] = ()
    layout: ChunkLayout = ATOM_LAYOUT


def compute_max_block_size(draws: range, items_per_draw: float) -> int:
    """Return an upper bound on the size of any block that overlaps `draws`."""
    growth_limit = _compute_draw_capacity(_FIRST_BLOCK_ITEMS, items_per_draw) + _GROWTH_FACTOR * draws[-1]
    return min(growth_limit, _compute_size_limit(draws[-1], items_per_draw))


def _compute_draw_capacity(item_count: int, items_per_draw: float) -> int:
    return max(1, int(item_count / (items_per_draw + 1)))


def _compute_size_limit(first: int, items_per_draw: float) -> int:
    default_size = _compute_draw_capacity(BLOCK_ITEMS, items_per_draw)
    return (
        default_size
        if first < _BLOCKS_BEFORE_DOUBLING * default_size
        else _compute_draw_capacity(2 * BLOCK_ITEMS, items_per_draw)
    )


def iterate_blocks(seed: int, draws: range, items_per_draw: float) -> Iterator[Block]:
    """Yield the blocks that overlap `draws`. `items_per_draw` is the expected number of items in a draw."""
    first = 0
    size = _compute_draw_capacity(_FIRST_BLOCK_ITEMS, items_per_draw)
    max_size = _compute_draw_capacity(2 * BLOCK_ITEMS, items_per_draw)
    while first < draws.stop:
        if size == max_size:
            # All later blocks have this size, so skip directly to the first requested one.
            first += max(draws.start - first, 0) // size * size
        if first + size > draws.start:
            checkpoint()
            yield Block(seed, first, size, range(max(draws.start - first, 0), min(draws.stop - first, size)))
        first += size
        size = min(size * _GROWTH_FACTOR, _compute_size_limit(first, items_per_draw))
