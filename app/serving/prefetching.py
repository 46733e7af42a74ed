"""Helper threads on idle cores: they prefetch the chunks of one large request, or run its independent tasks."""

import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from functools import cache, partial
from threading import Lock

from loky import cpu_count

from app.core.cancellation import checkpoint
from app.core.cost import Cost
from app.serving.worker_load import long_task_counter
from app.settings import Settings

# NumPy releases the GIL for most of a block, but not for enough of it to occupy more threads.
_MAX_HELPER_COUNT = 3
_MIN_WORK = 2e6
# One request at a time has the helpers. Its prefetched chunks take up to this fraction of `memory_bytes`, unreserved.
_MEMORY_FRACTION = 1 / 8
# Helpers add up to a third to the CPU time, so they pay only while the process uses more cores than this.
_BREAK_EVEN_CORE_COUNT = 1.3
_MEASUREMENT_SECONDS = 0.06
_MIN_BACKOFF_SECONDS = 0.02
_MAX_BACKOFF_SECONDS = 1.0
# A streamed job is not counted as a long task for up to this long between its time slices.
_SLICE_GAP_SECONDS = 0.03

_executor_lock = Lock()


@cache
def _get_core_count() -> int:
    """Return the usable cores. Only a large request needs them, so loky is not loaded for a small one."""
    return int(cpu_count())


def _get_helper_count() -> int:
    return min(_get_core_count() - 1, _MAX_HELPER_COUNT)


@cache
def _get_executor() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_get_helper_count(), thread_name_prefix="helper")


class _IdleCoreDetector:
    """Predicts whether a core is idle.

    Workers publish their own load. The load of other programs has no portable measure, so this measures the cores
    that prefetching obtains, and backs off exponentially while they are too few.
    """

    def __init__(self) -> None:
        self._next_attempt_time = 0.0
        self._backoff_seconds = _MIN_BACKOFF_SECONDS

    def predict_idle_core(self) -> bool:
        now = time.perf_counter()
        if long_task_counter.total >= _get_core_count():
            self._next_attempt_time = max(self._next_attempt_time, now + _SLICE_GAP_SECONDS)
        return now >= self._next_attempt_time

    def record_utilization(self, used_core_count: float) -> None:
        if used_core_count >= _BREAK_EVEN_CORE_COUNT:
            self._backoff_seconds = _MIN_BACKOFF_SECONDS
        else:
            self._next_attempt_time = time.perf_counter() + self._backoff_seconds
            self._backoff_seconds = min(2 * self._backoff_seconds, _MAX_BACKOFF_SECONDS)


_detector = _IdleCoreDetector()


def compute_prefetch_depth(cost: Cost, draw_count: int, settings: Settings) -> int:
    """Return how many chunks, of `cost.memory` bytes each, may be computed ahead of the current one."""
    if cost.work < _MIN_WORK or not _get_helper_count():
        return 0
    affordable_count = int(_MEMORY_FRACTION * settings.memory_bytes / cost.memory)
    return max(0, min(_get_helper_count() + 3, affordable_count, draw_count - 1))


class PrefetchingRunner:
    """Runs one request's tasks in order, with up to `depth` of them on helper threads."""

    def __init__(self, depth: int) -> None:
        self._depth = depth
        self.is_prefetching = False

    def iterate_batches[Chunk, Batch](
        self, tasks: Iterable[Callable[[], Chunk]], encode_chunk: Callable[[Chunk], Iterable[Batch]]
    ) -> Generator[Batch]:
        """Yield the encoded batches of each task's chunk. Without prefetching, each is computed on demand."""
        remaining_tasks = iter(tasks)
        for task in remaining_tasks:
            yield from encode_chunk(task())
            if self._depth and _detector.predict_idle_core() and _executor_lock.acquire(blocking=False):
                try:
                    self.is_prefetching = True
                    computations = (partial(_compute_batches, task, encode_chunk) for task in remaining_tasks)
                    yield from _prefetch_while_idle(computations, self._depth)
                finally:
                    self.is_prefetching = False
                    _executor_lock.release()


def run_on_idle_cores[Result](tasks: Sequence[Callable[[], Result]]) -> list[Result]:
    """Return the results of independent tasks in order. While a core is idle, helpers take some of them."""
    results: list[Result] = []
    for index, task in enumerate(tasks):
        can_share = index + 1 < len(tasks) and _get_helper_count() and long_task_counter.total < _get_core_count()
        if can_share and _executor_lock.acquire(blocking=False):
            try:
                return results + _share_with_helpers(tasks[index:])
            finally:
                _executor_lock.release()
        results.append(task())
    return results


def _share_with_helpers[Result](tasks: Sequence[Callable[[], Result]]) -> list[Result]:
    pending = deque(map(_PendingTask, tasks[1:]))
    try:
        results = [tasks[0]()]
        while pending:
            results.append(_pop_first_result(pending))
        return results
    finally:
        for task in pending:
            task.future.cancel()


def _compute_batches[Chunk, Batch](
    task: Callable[[], Chunk], encode_chunk: Callable[[Chunk], Iterable[Batch]]
) -> list[Batch]:
    batches = []
    for batch in encode_chunk(task()):
        checkpoint()
        batches.append(batch)
    return batches


class _PendingTask[Result]:
    """A computation that has been submitted to the helpers, and that the request's thread may steal."""

    def __init__(self, compute: Callable[[], Result]) -> None:
        self._compute = compute
        # In the request's context, a helper's checkpoints pause and cancel with the request.
        self.future: Future[Result] = _get_executor().submit(copy_context().run, compute)

    def steal_unless_started(self) -> None:
        if self.future.cancel():
            self.future = Future()
            self.future.set_result(self._compute())


def _prefetch_while_idle[Batch](computations: Iterator[Callable[[], list[Batch]]], depth: int) -> Iterator[Batch]:
    """Yield the results of `computations` in order, and stop taking new ones when no core is idle."""
    pending: deque[_PendingTask[list[Batch]]] = deque()
    wall_start, cpu_start = time.perf_counter(), time.process_time()
    try:
        for compute in computations:
            pending.append(_PendingTask(compute))
            if len(pending) <= depth:
                continue
            yield from _pop_first_result(pending)
            if (wall_seconds := time.perf_counter() - wall_start) > _MEASUREMENT_SECONDS:
                _detector.record_utilization((time.process_time() - cpu_start) / wall_seconds)
                wall_start, cpu_start = time.perf_counter(), time.process_time()
            if not _detector.predict_idle_core():
                break
        while pending:
            yield from _pop_first_result(pending)
    finally:
        for task in pending:
            task.future.cancel()


def _pop_first_result[Result](pending: deque[_PendingTask[Result]]) -> Result:
    """Steal tasks until the first is done. A thread that blocked instead would often be woken on a busy core."""
    for task in pending:
        if pending[0].future.done():
            break
        task.steal_unless_started()
    return pending.popleft().future.result()
