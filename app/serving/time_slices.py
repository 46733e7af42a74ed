"""A job runs in short time slices, so that its response streams and its thread is free while the client reads."""

import math
import time
from collections.abc import Generator, Iterator
from contextlib import suppress
from itertools import groupby, pairwise
from typing import Any, NamedTuple

from app.core.cancellation import checkpoint
from app.core.cost import Cost
from app.serving.admission import is_small
from app.serving.jobs import Job, Stage
from app.settings import MIB

_SLICE_SECONDS = 0.05
_SLICE_BYTES = 3 * MIB
# During prefetching, every switch between a time slice and the event loop can leave a core idle for a millisecond.
_PREFETCHING_SLICE_BYTES = 12 * MIB
_MIN_BUFFER_BYTES = MIB // 4
_MAX_BUFFER_BYTES = MIB


class ResponseBatch(NamedTuple):
    """The output of one time slice: at least one buffer of the body, and whether the body ends with them."""

    buffers: list[memoryview]
    is_last: bool


def start_if_small(plan: Job | Stage) -> tuple[Job | Stage, ResponseBatch | None]:
    """Run a small stage, and the first time slice of a small job, without returning to the event loop."""
    if isinstance(plan, Stage) and is_small(Cost(memory=plan.memory)):
        plan = plan.run()
    if isinstance(plan, Job) and is_small(plan.cost):
        return plan, run_time_slice(plan)
    return plan, None


def run_time_slice(job: Job) -> ResponseBatch:
    """Read the job's chunks until it ends, or until the slice's time or size is exceeded."""
    chunks: list[Any] = []
    byte_count = 0
    deadline = time.perf_counter() + _SLICE_SECONDS
    for chunk in job.chunks:
        checkpoint()
        chunks.append(chunk)
        byte_count += len(chunk)
        is_full = byte_count >= (_PREFETCHING_SLICE_BYTES if job.is_prefetching() else _SLICE_BYTES)
        # The deadline does not apply to the first chunk, so that a slow but short response has a Content-Length.
        if is_full or (len(chunks) > 1 and time.perf_counter() > deadline):
            return ResponseBatch(list(_resize_buffers(chunks)), is_last=False)
    return ResponseBatch(list(_resize_buffers(chunks or [b""])), is_last=True)


def _resize_buffers(chunks: list[Any]) -> Iterator[memoryview]:
    """Join short chunks, since each write is a system call, and split long ones, since the server copies each."""
    for is_short, group in groupby(chunks, lambda chunk: len(chunk) < _MIN_BUFFER_BYTES):
        for chunk in [b"".join(group)] if is_short else group:
            view = memoryview(chunk)
            buffer_count = max(math.ceil(len(view) / _MAX_BUFFER_BYTES), 1)
            offsets = [len(view) * index // buffer_count for index in range(buffer_count + 1)]
            yield from (view[start:stop] for start, stop in pairwise(offsets))


def close_job(job: Job) -> None:
    """Close the job's generator. One that is executing cannot be closed, but stops at its next checkpoint."""
    with suppress(ValueError):
        if isinstance(job.chunks, Generator):
            job.chunks.close()
