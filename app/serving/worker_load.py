"""The number of long tasks in all the workers together."""

from collections.abc import Buffer

import numpy as np

from app.server.counters import COUNTERS_PER_WORKER


class LongTaskCounter:
    """Each worker's number of long tasks, which it stores in the last of its shared counters."""

    def __init__(self) -> None:
        self._counts = np.zeros(1)
        self._worker_index = 0

    def attach_shared_memory(self, counters: Buffer, worker_index: int) -> None:
        """Count in row `worker_index` of `counters`. A replacement worker starts from zero."""
        self._counts = np.frombuffer(counters).reshape(-1, COUNTERS_PER_WORKER)[:, -1]
        self._worker_index = worker_index
        self.set_count(0)

    def set_count(self, task_count: int) -> None:
        """Publish this worker's number of long tasks."""
        self._counts[self._worker_index] = task_count

    @property
    def total(self) -> int:
        return int(self._counts.sum())


long_task_counter = LongTaskCounter()
