"""The speed-up of one large request from prefetching on idle cores, and its overhead when no core is idle."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from unittest.mock import patch

import numpy as np
from loky import cpu_count

from benchmarks.draws import BETA, size_request
from benchmarks.timing import Client, measure_min_seconds, pin_to_cores, print_table
from tests.support.server import run_server

REPEAT_COUNT = 21
BODIES = {
    "masses": ({"process": BETA, "include": []}, 6e7),
    "`ranked` weights": ({"process": BETA, "truncation": {"method": "ranked"}, "include": ["weights"]}, 3e7),
}


def connect_to_each_worker(server):
    """Return a client of each worker. Any worker may accept a connection, so this retries until all have one."""
    clients_by_pid = {}
    while len(clients_by_pid) < len(workers := server.workers):
        client = Client(server)
        client.send_request("/health")
        for worker in workers:
            if any(
                connection.raddr and connection.raddr.port == client.port for connection in worker.net_connections()
            ):
                clients_by_pid[worker.pid] = client
    return list(clients_by_pid.values())


def time_requests(body, servers):
    """Return the seconds for one concurrent request to each worker."""
    clients = [client for server in servers for client in connect_to_each_worker(server)]
    with ThreadPoolExecutor() as pool:
        return measure_min_seconds(
            1, lambda: list(pool.map(lambda client: client.send_request("/v1/sample?format=arrow", body), clients))
        )


def iterate_rows():
    with ExitStack() as stack:

        def start_server(cores, workers=1):
            with pin_to_cores(lambda available: available[cores]):
                return stack.enter_context(run_server(workers=workers))

        # A worker that sees one core starts no helper thread.
        single_core, prefetching, busy = (
            [start_server(slice(1)), start_server(slice(1, 2))],
            start_server(slice(2)),
            start_server(slice(2), 2),
        )
        with patch.dict(os.environ, LOKY_MAX_CPU_COUNT="1"):
            busy_without_prefetching = start_server(slice(2), 2)
        groups = (single_core[:1], [prefetching], single_core, [busy], [busy_without_prefetching])
        for name, work in BODIES.items():
            body, _ = size_request(*work)
            seconds = [[time_requests(body, group) for group in groups] for _ in range(REPEAT_COUNT)]
            one_core, two_cores, two_processes, busy_with, busy_without = np.transpose(seconds)
            # Two processes share no GIL, so they show the speed-up that this machine's second core allows.
            ratios = (two_cores / one_core, two_processes / 2 / one_core, busy_with / busy_without)
            yield name, *(float(np.median(ratio)) for ratio in ratios)


def main():
    if cpu_count() > 1:
        header = ["work, as Arrow", "two idle cores", "two processes, half each", "both workers busy"]
        print_table("Time with helper threads over the time without, as the median of pairs", header, iterate_rows())
