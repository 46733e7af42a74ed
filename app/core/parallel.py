"""Independent tasks of one computation, which the server may run on idle cores."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any

type TaskRunner = Callable[[Sequence[Callable[[], Any]]], list[Any]]

task_runner: ContextVar[TaskRunner | None] = ContextVar("task_runner", default=None)


def run_tasks[T](tasks: Sequence[Callable[[], T]]) -> list[T]:
    """Return the results of `tasks`, in order. Tasks may run on any thread, so they must share no random stream."""
    runner = task_runner.get()
    return runner(tasks) if runner else [task() for task in tasks]
