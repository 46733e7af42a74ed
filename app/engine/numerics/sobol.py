"""Randomized quasi-Monte Carlo: digitally shifted replicates of one scrambled Sobol sequence.

Each replicate gives an unbiased estimate, and their standard deviation gives the error. The generator is written here
because it produces all replicates in 0.5 ms, where constructing SciPy's scrambled generators takes 18 ms.
"""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from scipy.stats.qmc import Sobol

from app.core.arrays import Floats, Ints
from app.core.cancellation import checkpoint
from app.core.chunks import iterate_chunks
from app.engine.numerics.special import TINY

REPLICATE_COUNT = 16
# Student's t with 15 degrees of freedom exceeds this in absolute value with probability 1/40,000.
_STANDARD_ERROR_MULTIPLE = 6.0
# A low-discrepancy set of n points can miss a region of probability up to about this number divided by n.
MISSED_POINT_COUNT = 3.0
_INDEX_BITS = 20
MAX_POINT_COUNT = 2**_INDEX_BITS
_MANTISSA_BITS = 52


def iterate_sobol_points(dimension: int, stop: int, chunk_size: int, seed: int = 0, start: int = 0) -> Iterator[Floats]:
    """Yield the points with indices in `range(start, stop)` of every replicate, in chunks.

    Args:
        dimension: The number of coordinates.
        stop: A power of 2, at most `MAX_POINT_COUNT`.
        chunk_size: The maximum number of points per replicate in a chunk. It is rounded down to a power of 2.
        seed: The seed of the digital shifts.
        start: 0 or `stop // 2`.

    Yields:
        Points in the open unit cube, of shape (dimension, REPLICATE_COUNT, points).
    """
    directions = _scramble_directions(dimension)
    shifts = np.random.default_rng(seed).integers(2**_MANTISSA_BITS, size=(dimension, REPLICATE_COUNT, 1))
    block_size = min(stop - start, 1 << max(chunk_size.bit_length() - 1, 0))
    # Every aligned block of the sequence is the first block XOR a constant.
    block = np.zeros((dimension, 1), dtype=np.int64)
    for bit in range(block_size.bit_length() - 1):
        block = np.hstack([block, block ^ directions[:, bit, None]])
    for chunk in iterate_chunks(stop - start, block_size):
        index_bits = (start + chunk.start) >> np.arange(_INDEX_BITS) & 1
        offset = np.bitwise_xor.reduce(directions * index_bits, axis=1)
        integers = (block ^ offset[:, None])[:, None] ^ shifts
        yield (integers + 0.5) * 2.0**-_MANTISSA_BITS


@lru_cache(maxsize=16)
def _scramble_directions(dimension: int) -> Ints:
    """Apply Matoušek's (1998) linear scramble, in which each digit flips a random subset of the later digits.

    Returns:
        Shape (dimension, index bits). Point i is the XOR of the columns at which i has a set bit.
    """
    bits = np.arange(_INDEX_BITS)
    digits = (compute_direction_numbers(dimension) << bits[::-1])[..., None] >> bits[::-1] & 1
    diagonal = 1 << (_MANTISSA_BITS - 1 - bits)
    scramble = diagonal | np.random.default_rng(0).integers(diagonal, size=(dimension, 1, _INDEX_BITS))
    return np.asarray(np.bitwise_xor.reduce(digits * scramble, axis=2))


def compute_direction_numbers(dimension: int) -> Ints:
    """Recover the odd integers mₖ of Joe and Kuo (2008) from SciPy's sequence, in shape (dimension, index bits)."""
    sequence = Sobol(dimension, scramble=False)
    columns = []
    for bit in range(_INDEX_BITS):
        checkpoint()
        # In Gray code order, point 2^(bit + 1) − 1 equals a single direction number.
        sequence.fast_forward(2 ** (bit + 1) - 1 - sequence.num_generated)
        columns.append(sequence.random(1)[0] * 2 ** (bit + 1))
    return np.array(columns).T.astype(np.int64)


def average_replicates(estimates: Floats) -> tuple[Floats, Floats]:
    """Return the mean of `estimates` over the replicates on the first axis, and its absolute error bound."""
    # Rescaling keeps the squared deviations from underflowing.
    scale = np.abs(estimates).max(axis=0) + TINY
    std = scale * (estimates / scale).std(axis=0, ddof=1)
    return estimates.mean(axis=0), estimate_replicate_error(std)


def estimate_replicate_error(std: Floats) -> Floats:
    """Return the error bound of a mean of replicates with standard deviation `std`: six standard errors."""
    return np.asarray(std * (_STANDARD_ERROR_MULTIPLE / REPLICATE_COUNT**0.5))
