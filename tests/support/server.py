"""Runs the `levy-api` command on loopback, for tests and benchmarks."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import psutil


@dataclass
class Server:
    port: int
    process: subprocess.Popen
    log_path: Path

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def log(self):
        return self.log_path.read_text()

    @property
    def workers(self):
        children = psutil.Process(self.process.pid).children()
        return [child for child in children if "spawn_main" in _get_command_line(child)]

    def get_memory_bytes(self):
        """Return the resident bytes of the supervisor and its descendants."""
        supervisor, total = psutil.Process(self.process.pid), 0
        for process in [supervisor, *supervisor.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                total += process.memory_info().rss
        return total

    def get_cpu_seconds(self):
        return sum(sum(worker.cpu_times()[:2]) for worker in self.workers)


def _get_command_line(process):
    with suppress(psutil.NoSuchProcess):
        return " ".join(process.cmdline())
    return ""


def find_free_port():
    with socket.socket() as unused_socket:
        unused_socket.bind(("127.0.0.1", 0))
        return unused_socket.getsockname()[1]


def wait_until(condition, timeout=60):
    """Poll `condition` until it is true, and return its value. The timeout only keeps a failing run from hanging."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"The condition is still false after {timeout} s.")
        time.sleep(0.05)
    return result


@contextmanager
def run_server(*flags, workers=1, command=(sys.executable, "-m", "app"), **settings):
    """Start a server and yield it once every worker is ready. `settings` become LEVY_* variables."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("LEVY_")}
    environment |= {f"LEVY_{name.upper()}": str(value) for name, value in settings.items()}
    port = find_free_port()
    with TemporaryDirectory() as directory, (Path(directory) / "log").open("w") as log:
        arguments = [*command, "--port", str(port), "--workers", str(workers), *flags]
        process = subprocess.Popen(arguments, env=environment, stdout=log, stderr=log, cwd=directory)
        server = Server(port, process, Path(log.name))

        def is_ready():
            if process.poll() is not None:
                raise RuntimeError(server.log)
            with suppress(httpx.TransportError):
                return httpx.get(f"{server.url}/health").is_success
            return False

        try:
            wait_until(lambda: is_ready() and (workers == 1 or server.log.count("startup complete") >= workers))
            yield server
        finally:
            process.terminate()
            process.wait(60)


@contextmanager
def send_without_reading(server, route, body, content_length=None):
    """Send a request, and yield its socket unread. A `content_length` may exceed the length of the body."""
    content = json.dumps(body).encode()
    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        header = f"POST /v1/{route} HTTP/1.1\r\nHost: x\r\nContent-Length: {content_length or len(content)}\r\n\r\n"
        connection.sendall(header.encode() + content)
        yield connection
