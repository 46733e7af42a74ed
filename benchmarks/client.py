"""The time of the embedded Python client for large draws, over that of httpx and Arrow on a running service."""

import httpx
import pyarrow as pa

from benchmarks.timing import measure_min_seconds, print_table
from levy_client import Client
from tests.support.server import run_server

BETA = {"kind": "beta", "mass": 10, "concentration": 5}
REQUESTS = {
    "14 million atoms and weights": ("sample", {"process": BETA, "draws": 20_000}),
    "the masses of 30,000 draws": ("sample", {"process": BETA, "draws": 30_000, "include": []}),
    "5 million complete masses": (
        "sample",
        {"process": {"kind": "gamma", "mass": 4}, "truncation": {"method": "complete"}, "include": [], "draws": 5e6},
    ),
    "50 matrices of 10,000 rows": ("features", {"process": BETA, "observations": 10_000, "draws": 50}),
}


def compare_times(http, levy, route, request):
    def fetch_with_httpx():
        table = pa.ipc.open_stream(http.post(f"/v1/{route}?format=arrow", json=request).content).read_all()
        return [column.to_numpy() for column in table.columns]

    def fetch_with_client():
        draws = getattr(levy, route)(**request)
        return [getattr(draws, name) for name in draws.table.column_names]

    pairs = [(measure_min_seconds(1, fetch_with_httpx), measure_min_seconds(1, fetch_with_client)) for _ in range(5)]
    httpx_seconds, client_seconds = map(min, zip(*pairs, strict=True))
    return httpx_seconds, client_seconds, client_seconds / httpx_seconds


def main():
    with run_server() as server, httpx.Client(base_url=server.url, timeout=120) as http, Client() as levy:
        rows = (
            (name, *compare_times(http, levy, route, request | {"seed": 1}))
            for name, (route, request) in REQUESTS.items()
        )
        print_table("The embedded client, to NumPy arrays", ["work", "httpx and Arrow, s", "client, s", "ratio"], rows)
