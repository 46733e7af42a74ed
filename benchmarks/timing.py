"""Timers, the RNG time, and an HTTP client whose overhead is negligible."""

import http.client
import json
import os
import platform
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
from numpy._core._multiarray_umath import __cpu_features__

from tests.support.server import run_server

HAS_AVX512 = __cpu_features__.get("AVX512_SKX", False)


def measure_min_seconds(repeat_count, function):
    """Return the minimum wall time of `function`, which is the one least affected by other programs."""
    times = []
    for _ in range(repeat_count):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


@contextmanager
def record_readings(read):
    """Yield a list to which `read()` is appended every 20 ms until the block ends."""
    readings, done = [], threading.Event()

    def poll_readings():
        readings.append(read())
        while not done.wait(0.02):
            readings.append(read())

    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(poll_readings)
        try:
            yield readings
        finally:
            done.set()
        future.result()


def measure_rng_seconds():
    """Return the seconds for one uniform plus one standard exponential from NumPy's default generator."""
    rng, buffer = np.random.default_rng(0), np.empty(32768)
    return measure_min_seconds(60, lambda: (rng.random(out=buffer), rng.standard_exponential(out=buffer))) / len(buffer)


def describe_machine():
    info = Path("/proc/cpuinfo")
    names = [line for line in info.read_text().splitlines() if "model name" in line] if info.exists() else []
    processor = names[0].partition(": ")[2] if names else platform.processor()
    vectors = "with" if HAS_AVX512 else "without"
    return f"{processor}, {vectors} AVX-512, Python {platform.python_version()}, NumPy {np.__version__}"


def print_table(title, header, rows):
    print(f"\n## {title}\n\n| {' | '.join(header)} |\n|{' --- |' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(_format_cell, row))} |", flush=True)


def _format_cell(value):
    if isinstance(value, float):
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    return "" if value is None else str(value)


class Client:
    def __init__(self, server):
        self._connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=600)
        self._buffer = bytearray(1 << 20)
        self._last_used = 0

    @property
    def port(self):
        return self._connection.sock.getsockname()[1]

    def send_request(self, path, body=None, headers=None):
        """Send a request, discard the response, and return its size in bytes."""
        if time.monotonic() - self._last_used > 2:
            self._connection.close()  # The server drops idle connections.
        body = json.dumps(body).encode() if isinstance(body, dict) else body
        self._connection.request("POST" if body else "GET", path, body, headers or {})
        response, size = self._connection.getresponse(), 0
        if response.status != 200:
            raise RuntimeError(f"{path}: {response.read()[:400]}")
        while count := response.readinto(self._buffer):
            size += count
        self._last_used = time.monotonic()
        return size


@contextmanager
def pin_to_cores(select_cores):
    """Pin this thread, and the processes that it starts, to `select_cores(available)`. This needs Linux."""
    if not hasattr(os, "sched_setaffinity"):
        print("This system cannot pin a process to a core.", file=sys.stderr)
        yield
        return
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, select_cores(cores))
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


@contextmanager
def run_single_core_server(*, isolates_client=True):
    with ExitStack() as stack:
        with pin_to_cores(lambda cores: cores[:1]):
            server = stack.enter_context(run_server())
        if isolates_client:
            stack.enter_context(pin_to_cores(lambda cores: cores[1:] or cores))
        yield server
