"""A cooperative two-priority scheduler for the threads of one worker, so that short tasks never wait for long ones.

Every request has a thread. A short task runs at once. Long tasks run round-robin, a few at a time, and pause at their
checkpoints while a short task runs. The operating system's scheduler would not do: threads that share the GIL evenly
are all slow.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from app.serving.worker_load import long_task_counter

# NumPy releases the GIL, so two long tasks can use two cores. More would starve the event loop.
_MAX_CONCURRENT_LONG_TASKS = 2
# A task becomes long after this much CPU time, or this much wall time.
_MAX_SHORT_CPU_SECONDS = 0.15
_MAX_SHORT_WALL_SECONDS = 1.0
# Concurrent short tasks divide `_MAX_SHORT_CPU_SECONDS` between them, down to this much each.
_MIN_SHORT_CPU_SECONDS = 0.03
_QUANTUM_SECONDS = 0.05
# The longest pause in one quantum, so that a steady flow of short tasks does not starve long ones.
_MAX_PAUSE_SECONDS = 0.3
# A longer interval between checkpoints may have blocked the event loop.
_BLOCKING_STEP_SECONDS = 0.08
# Long enough for the event loop to accept a request, or to send a response.
_EVENT_LOOP_SECONDS = 0.004


class Scheduler:
    """The count of running short tasks, and the queue of long ones, of which the first few run."""

    def __init__(self) -> None:
        self._condition = threading.Condition()
        self._short_task_count = 0
        self._long_tasks: list[ScheduledTask] = []

    @property
    def has_short_tasks(self) -> bool:
        return self._short_task_count > 0

    @property
    def short_task_cpu_limit(self) -> float:
        """The CPU seconds after which a task that is not running now becomes long."""
        return max(_MAX_SHORT_CPU_SECONDS / (1 + self._short_task_count), _MIN_SHORT_CPU_SECONDS)

    def add_task(self, task: ScheduledTask) -> None:
        """Register a task, and block until it may run or is cancelled."""
        with self._condition:
            if not task.is_long:
                self._short_task_count += 1
                return
            # A task that was only predicted to be long may yet be short, so it is the next to run.
            is_new = task.cpu_seconds < _MAX_SHORT_CPU_SECONDS
            self._long_tasks.insert(_MAX_CONCURRENT_LONG_TASKS if is_new else len(self._long_tasks), task)
            long_task_counter.set_count(len(self._long_tasks))
            self._condition.wait_for(
                lambda: task in self._long_tasks[:_MAX_CONCURRENT_LONG_TASKS] or task.cancelled.is_set()
            )

    def remove_task(self, task: ScheduledTask) -> None:
        """Unregister a task, and wake the others."""
        with self._condition:
            if task in self._long_tasks:
                self._long_tasks.remove(task)
                long_task_counter.set_count(len(self._long_tasks))
            else:
                self._short_task_count -= 1
            self._condition.notify_all()

    def wait_for_short_tasks(self, timeout: float) -> float:
        """Block until no short task runs, for at most `timeout` seconds, and return the seconds that elapsed."""
        start_time = time.perf_counter()
        with self._condition:
            self._condition.wait_for(lambda: not self._short_task_count, timeout)
        # The event loop has still to send their responses.
        time.sleep(_EVENT_LOOP_SECONDS)
        return time.perf_counter() - start_time


class ScheduledTask:
    """One request's use of the CPU, over all its time slices."""

    def __init__(self, scheduler: Scheduler) -> None:
        self.is_long = False
        self.cancelled = threading.Event()
        self.cpu_seconds = 0.0
        self._scheduler = scheduler
        self._thread_id: int | None = None
        self._acquisition_time = 0.0
        self._quantum_start_time = 0.0
        self._last_checkpoint_time = 0.0
        self._last_thread_time = 0.0
        self._paused_seconds = 0.0

    @contextmanager
    def acquire_cpu(self) -> Iterator[None]:
        """Run the block on the calling thread under the scheduler's control."""
        self._thread_id = threading.get_ident()
        self._acquisition_time = time.perf_counter()
        self._last_thread_time = time.thread_time()
        self._begin_quantum()
        try:
            yield
        finally:
            self._thread_id = None
            self._end_quantum()

    def yield_to_other_tasks(self) -> None:
        """Pause for short tasks, and requeue if the quantum has expired. Every checkpoint calls this."""
        if self.is_long and time.perf_counter() - self._last_checkpoint_time > _BLOCKING_STEP_SECONDS:
            # The last step may have held the GIL, so the event loop may not have seen the newest requests.
            time.sleep(_EVENT_LOOP_SECONDS)
        if self.is_long and self._scheduler.has_short_tasks and self._paused_seconds < _MAX_PAUSE_SECONDS:
            self._paused_seconds += self._scheduler.wait_for_short_tasks(_MAX_PAUSE_SECONDS - self._paused_seconds)
        has_expired = time.perf_counter() - self._quantum_start_time - self._paused_seconds > _QUANTUM_SECONDS
        # Helper threads only pause.
        if has_expired and threading.get_ident() == self._thread_id:
            self._end_quantum()
            self._begin_quantum()
        self._last_checkpoint_time = time.perf_counter()

    def _begin_quantum(self) -> None:
        self._scheduler.add_task(self)
        self._quantum_start_time = self._last_checkpoint_time = time.perf_counter()
        self._paused_seconds = 0.0

    def _end_quantum(self) -> None:
        self._scheduler.remove_task(self)
        thread_time = time.thread_time()
        self.cpu_seconds += thread_time - self._last_thread_time
        self._last_thread_time = thread_time
        self.is_long |= self.cpu_seconds > self._scheduler.short_task_cpu_limit
        self.is_long |= time.perf_counter() - self._acquisition_time > _MAX_SHORT_WALL_SECONDS
