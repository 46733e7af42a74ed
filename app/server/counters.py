"""The shared memory in which workers count. It has no file that a cleaner of temporary directories could delete."""

import ctypes
import multiprocessing

# A worker's row has room for the metrics of 64 routes, and ends with its number of long tasks.
COUNTERS_PER_WORKER = 64 * 1024

type SharedCounters = ctypes.Array[ctypes.c_double]


def allocate_shared_counters(worker_count: int) -> SharedCounters:
    """Return a row of zeros for each worker, as one flat array."""
    return multiprocessing.RawArray(ctypes.c_double, worker_count * COUNTERS_PER_WORKER)
