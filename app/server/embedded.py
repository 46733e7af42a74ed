"""One worker on a free loopback port, for a program that starts a private service. It prints the port."""

import os
import socket
import sys
import threading
import time

# These load after the runtime has been tuned.
lazy from uvicorn import Server

from app.server import tuning
lazy from app.server.config import build_config
lazy from app.server.preloading import PreloadingApp
lazy from app.settings import Settings

_POLL_SECONDS = 0.25


def main() -> None:
    """Serve until the parent process exits."""
    tuning.suspend_garbage_collection()
    tuning.set_environment_defaults()
    tuning.block_pandas_import()
    tuning.import_service_lazily()
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    settings = Settings()
    config = build_config(settings, lambda: PreloadingApp(settings))
    config.load()
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    _announce_port(listener.getsockname()[1])
    Server(config).run([listener])


def _announce_port(port: int) -> None:
    """Print the line that the parent waits for. It reads no further, so later output must not fill the pipe."""
    print(f"levy-api listens on port {port}", flush=True)
    with open(os.devnull, "wb") as null_device:
        os.dup2(null_device.fileno(), sys.stdout.fileno())


def _exit_with_parent() -> None:
    """Exit when standard input closes, which it does however the parent ends.

    This polls, because on Windows a thread that blocks on standard input deadlocks the loading of NumPy's and
    SciPy's libraries (NumPy issue 24290).
    """
    os.set_blocking(sys.stdin.fileno(), False)
    while True:
        try:
            if not os.read(sys.stdin.fileno(), 1):
                os._exit(0)
        except BlockingIOError:
            time.sleep(_POLL_SECONDS)
