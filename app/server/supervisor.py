"""The supervisor process, which owns the listening socket and keeps the workers running, even if there is only one."""

import ctypes
import logging
import multiprocessing
import socket
from functools import partial

from loky import cpu_count
from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors import Multiprocess

from app.server.config import build_config
from app.server.counters import allocate_shared_counters
from app.server.tuning import set_environment_defaults
from app.server.worker import load_worker_app
from app.settings import Settings

_logger = logging.getLogger("uvicorn.error")


class _Supervisor(Multiprocess):
    """uvicorn's supervisor, with a fixed number of workers that each have a row of shared counters."""

    # The shared counters have no row for a further worker, so no signal starts one.
    handle_hup = handle_quit = Multiprocess.handle_term
    handle_ttin = handle_ttou = None  # type: ignore[assignment]

    def __init__(self, settings: Settings, worker_count: int) -> None:
        self._worker_pids = multiprocessing.RawArray(ctypes.c_int64, worker_count)
        load_app = partial(load_worker_app, allocate_shared_counters(worker_count), self._worker_pids)
        super().__init__(build_config(settings, load_app, worker_count), sockets=[])

    def init_processes(self) -> None:
        super().init_processes()
        self._register_workers()

    def keep_subprocess_alive(self) -> None:
        super().keep_subprocess_alive()
        self._register_workers()

    def terminate_all(self) -> None:
        # Otherwise new connections would wait in the backlog until the last worker has finished.
        for listener in self.sockets:
            listener.close()
        super().terminate_all()

    def _register_workers(self) -> None:
        for index, worker in enumerate(self.processes):
            self._worker_pids[index] = worker.pid or 0
            # With this copy closed, a health check fails as soon as its worker dies, and not after the timeout.
            worker.child_conn.close()


def run_supervisor(settings: Settings) -> int:
    """Serve until a signal requests a shutdown, and return the command's exit status."""
    set_environment_defaults()
    # loky's count respects CPU affinity and a container's quota.
    supervisor = _Supervisor(settings, settings.workers or cpu_count())
    try:
        supervisor.sockets.append(_create_listener(settings, supervisor.config.backlog))
    except OSError as error:
        _logger.error("%s", error)
        return STARTUP_FAILURE
    supervisor.run()
    return int(any(worker.exitcode == STARTUP_FAILURE for worker in supervisor.processes))


def _create_listener(settings: Settings, backlog: int) -> socket.socket:
    """Return a listening socket. `Config.bind_socket` would log its address while connections are still refused."""
    is_ipv6 = ":" in settings.host
    listener = socket.create_server(
        (settings.host, settings.http_port),
        family=socket.AF_INET6 if is_ipv6 else socket.AF_INET,
        backlog=backlog,
        dualstack_ipv6=is_ipv6 and socket.has_dualstack_ipv6(),
    )
    # Connections inherit both options.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if hasattr(socket, "TCP_USER_TIMEOUT"):
        # An aborted response's socket stays open while it has unsent bytes. This makes the kernel discard them.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, int(2000 * settings.stall_seconds))
    host = f"[{settings.host}]" if is_ipv6 else settings.host
    _logger.info("Uvicorn running on http://%s:%d (Press CTRL+C to quit)", host, listener.getsockname()[1])
    return listener
