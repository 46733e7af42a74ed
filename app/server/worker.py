"""The start-up of a supervised worker process."""

import ctypes
import logging
import multiprocessing
import os
import signal
import sys
import threading
import time

from uvicorn.config import STARTUP_FAILURE

from app.server.counters import SharedCounters
from app.server.tuning import block_pandas_import, suspend_garbage_collection

# The supervisor imports this module too, and stays small by never resolving these.
lazy from app.main import app
lazy from app.serving.worker_load import long_task_counter

_logger = logging.getLogger("uvicorn.error")
_POLL_SECONDS = 0.05


def load_worker_app(counters: SharedCounters, worker_pids: ctypes.Array[ctypes.c_int64]) -> object:
    """Import the application in a new worker, and attach it to its row of `counters`.

    Args:
        worker_pids: The process id of the worker of each row, which the supervisor writes after it starts one.
    """
    threading.Thread(target=_terminate_with_supervisor, daemon=True).start()
    suspend_garbage_collection()
    block_pandas_import()
    try:
        metrics = app.state.metrics
    except Exception:
        # With this status the supervisor stops, instead of starting another worker that would fail too.
        _logger.exception("The application failed to load.")
        sys.exit(STARTUP_FAILURE)
    while os.getpid() not in (pids := list(worker_pids)):
        if not _is_supervisor_alive():
            sys.exit()
        time.sleep(_POLL_SECONDS)
    worker_index = pids.index(os.getpid())
    metrics.attach_shared_memory(counters, worker_index)
    long_task_counter.attach_shared_memory(counters, worker_index)
    return app


def _is_supervisor_alive() -> bool:
    supervisor = multiprocessing.parent_process()
    return supervisor is not None and supervisor.is_alive()


def _terminate_with_supervisor() -> None:
    """Begin a graceful shutdown when the supervisor exits, even if it was killed."""
    if supervisor := multiprocessing.parent_process():
        supervisor.join()
        signal.raise_signal(signal.SIGTERM)
