"""Chunked iteration, which bounds the memory of a step and makes a long loop cancellable."""

from collections.abc import Iterator

from app.core.cancellation import checkpoint


def iterate_chunks(count: int, chunk_size: float) -> Iterator[slice]:
    """Yield consecutive slices that partition `range(count)`, with a checkpoint before each.

    Args:
        count: The number of items.
        chunk_size: The maximum slice length. It is rounded down, to a minimum of 1.
    """
    step = max(1, int(chunk_size))
    for start in range(0, count, step):
        checkpoint()
        yield slice(start, min(start + step, count))
