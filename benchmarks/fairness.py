"""How long small requests take while one worker is busy with large ones, on loopback."""

import json
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from benchmarks.timing import Client, measure_min_seconds, print_table
from tests.support.server import run_server, send_without_reading

BETA = {"kind": "beta", "mass": 10, "concentration": 5}
SMALL_REQUESTS = {
    "`/health`": ("/health",),
    "`moments`": ("/v1/moments", {"process": BETA}),
    "`sample`": ("/v1/sample", {"process": BETA}),
    "`forecast`": ("/v1/forecast", {"data": {"observations": 10, "incidences": [9, 7, 5, 4, 3, 2, 1, 1, 1]}}),
}
_MAX_MEASUREMENT_SECONDS = 8


def iterate_loads():
    """Yield a name, the number of concurrent requests, their route and their body."""
    rng = random.Random(1)
    centers = {"kind": "gamma", "shape": [0.5] * 30, "scale": 1}
    kernel = BETA | {"kind": "kernel_beta", "covariates": [[0.5] * 30], "kernel": {"decay": 1, "centers": centers}}
    yield "8 kernel integrals in 30 dimensions", 8, "characteristic", {"process": kernel, "u": [[2]]}
    yield "40 long streams", 40, "sample", {"process": BETA, "draws": 20_000, "include": []}
    yield "4 draws of 7 million atoms", 4, "sample?format=arrow", {"process": BETA | {"mass": 100_000}}
    rows = range(10**6)
    trial = {"time": [round(rng.expovariate(1), 5) for _ in rows], "event": [rng.randrange(2) for _ in rows]}
    yield "4 trials of a million subjects", 4, "survival", {"data": trial | {"group": [rng.choice("ab") for _ in rows]}}
    atoms = [{"mass": rng.random(), "label": f"feature_{index}"} for index in range(600_000)]
    yield "4 priors of 600,000 fixed atoms", 4, "moments", {"process": BETA | {"fixed_atoms": atoms}}
    numbers = [round(rng.random(), 6) for _ in range(6_900_000)]
    yield "4 bodies of 7 million numbers, rejected", 4, "characteristic", {"process": BETA, "u": numbers}


def measure_max_latencies(server, is_busy):
    client, slowest, deadline = Client(server), Counter(), time.monotonic() + _MAX_MEASUREMENT_SECONDS
    while not slowest or (is_busy() and time.monotonic() < deadline):
        for name, call in SMALL_REQUESTS.items():
            slowest[name] = max(slowest[name], measure_min_seconds(1, lambda call=call: client.send_request(*call)))
            time.sleep(0.03)
    return slowest.values()


def iterate_rows():
    with run_server() as server:
        yield "nothing", *measure_max_latencies(server, lambda: False)
        with send_without_reading(server, "features", {"process": BETA | {"mass": 4e6}, "observations": 1}):
            yield "a large matrix that is not read", *measure_max_latencies(server, lambda: True)
        for name, count, route, body in iterate_loads():
            content = json.dumps(body).encode()
            with ThreadPoolExecutor(count) as pool:
                large = [pool.submit(Client(server).send_request, f"/v1/{route}", content) for _ in range(count)]
                yield (
                    name,
                    *measure_max_latencies(server, lambda large=large: not all(future.done() for future in large)),
                )


def main():
    print_table("The slowest small request beside large ones, in seconds", ["beside", *SMALL_REQUESTS], iterate_rows())
