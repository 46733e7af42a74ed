"""The service under load, on loopback: memory while streaming, scaling, overload, cancellation and a soak test."""

import itertools
import json
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial

import httpx

from benchmarks.draws import BETA
from benchmarks.interfaces import CASES, encode_json
from benchmarks.survey import DECAYS, GAMMA, LINEAR, make_kernel_beta, make_long_table, make_survey_data
from benchmarks.timing import Client, measure_min_seconds, print_table, record_readings, run_single_core_server
from tests.support.factories import build_sampler, iterate_sampler_chunks
from tests.support.server import run_server, send_without_reading

MEGABYTE = 1e6
MASSES = {"process": BETA, "include": [], "draws": 20_000, "seed": 1}


def measure_streaming_memory():
    with run_server(workers=2) as server, httpx.Client(base_url=server.url, timeout=60) as client:
        for kind, draws, pause in (
            ("json", 37_000, 0),
            ("csv", 32_000, 0),
            ("arrow", 61_000, 0),
            ("arrow", 61_000, 0.03),
        ):
            size, body = 0, {"process": BETA, "draws": draws}
            with (
                record_readings(server.get_memory_bytes) as memory,
                client.stream("POST", f"/v1/sample?format={kind}", json=body) as response,
            ):
                for chunk in response.iter_raw(1 << 20):
                    size += len(chunk)
                    time.sleep(pause)
            reader = " to a slow reader" if pause else ""
            yield (
                f"peak memory of two workers and their supervisor, streaming {size / 1e9:.2f} GB of {kind}{reader}",
                f"{max(memory) / MEGABYTE:.0f} MB",
            )


def draw_in_process(_):
    return all(iterate_sampler_chunks(build_sampler(**MASSES), MASSES["draws"]))


def measure_scaling():
    def time_server(server, clients):
        with ThreadPoolExecutor(clients) as pool:
            return measure_min_seconds(
                3, lambda: list(pool.map(lambda _: Client(server).send_request("/v1/sample", MASSES), range(16)))
            )

    with run_single_core_server(isolates_client=False) as one, run_server(workers=2) as two:
        yield (
            "throughput of two workers over that of one worker on one core",
            f"{time_server(one, 4) / time_server(two, 4):.2f}",
        )

    def time_engine(processes):
        with ProcessPoolExecutor(processes) as pool:
            return measure_min_seconds(3, lambda: list(pool.map(draw_in_process, range(16))))

    yield (
        "the same for two bare engine processes, which is what the cores allow",
        f"{time_engine(1) / time_engine(2):.2f}",
    )


def measure_overload():
    heavy = [
        ("sample", MASSES),
        ("sample?format=csv", {"process": BETA | {"mass": 50_000}, "seed": 1}),
        ("moments", {"process": make_kernel_beta(500, decay=DECAYS)}),
        ("forecast", {"data": make_survey_data(10**6, 10**5)}),
    ]
    bodies = [(f"/v1/{route}", json.dumps(body).encode()) for route, body in heavy]
    with run_server() as server, ThreadPoolExecutor(48) as pool:
        sizes = {call: Client(server).send_request(*call) for call in bodies}

        def classify_response(call):
            try:
                return "complete responses" if Client(server).send_request(*call) == sizes[call] else "WRONG RESPONSES"
            except RuntimeError as error:
                return "503s" if "overloaded" in str(error) else str(error)

        health = partial(measure_min_seconds, 1, partial(Client(server).send_request, "/health"))
        with record_readings(health) as delays, record_readings(server.get_memory_bytes) as memory:
            outcomes = Counter(pool.map(classify_response, bodies * 12))
    yield "48 heavy clients at once, one worker", ", ".join(f"{count} {name}" for name, count in outcomes.items())
    yield "the slowest `/health` meanwhile", f"{max(delays):.2f} s"
    yield "peak memory meanwhile", f"{max(memory) / MEGABYTE:.0f} MB"


def measure_cancellation():
    slow = [
        ("sample", MASSES | {"draws": 10**6}),
        ("sample", {"process": BETA | {"mass": 400_000, "concentration": LINEAR}, "truncation": {"tolerance": 0.02}}),
        ("features", {"process": GAMMA, "observations": 480_000}),
        ("moments", {"process": make_kernel_beta(1000, kind="box", decay=DECAYS)}),
        ("characteristic", {"process": make_kernel_beta(30, decay=DECAYS), "u": [[100] * 30] * 20}),
    ]
    delays = []
    with run_server() as server:
        for route, body in slow:
            with send_without_reading(server, route, body):
                time.sleep(0.2)
            disconnect_time = last_busy_time = time.perf_counter()
            while (cpu_seconds := server.get_cpu_seconds()) and time.perf_counter() - last_busy_time < 0.3:
                time.sleep(0.02)
                last_busy_time = time.perf_counter() if server.get_cpu_seconds() > cpu_seconds else last_busy_time
            delays.append(last_busy_time - disconnect_time)
    yield f"the longest delay from a disconnection to cancellation, of {len(slow)} kinds", f"{max(delays):.2f} s"


def main():
    rows = itertools.chain(measure_streaming_memory(), measure_scaling(), measure_overload(), measure_cancellation())
    print_table("Under load", ["what", "measured"], rows)


def run_soak_test(minutes=10):
    calls = [
        ("/v1/sample", {"process": BETA}),
        ("/v1/sample?format=csv", {"process": GAMMA | {"scale": LINEAR}, "draws": 200}),
        ("/v1/sample?format=arrow", {"process": BETA | {"mass": 20_000}}),
        ("/v1/features", {"process": BETA, "observations": 10_000}),
        ("/v1/moments", {"process": make_kernel_beta(100)}),
        ("/v1/truncation", {"process": BETA}),
        ("/v1/forecast", {"data": make_survey_data(1000, 100)}),
        ("/v1/tally", *make_long_table(20_000)),
        ("/metrics",),
    ]
    for case in CASES:
        if case.route in ("diversity", "occurrence", "survival", "wear", "factorization"):
            calls.append((f"/v1/{case.route}", encode_json(case.make_workload(case.sizes[0]).fields)))
    with run_server() as server, ThreadPoolExecutor(3) as pool:

        def run_for_one_minute(_):
            client, deadline, count = Client(server), time.monotonic() + 60, 0
            while time.monotonic() < deadline:
                count += len([client.send_request(*call) for call in calls]) + 2
                for body in (MASSES, MASSES | {"draws": 10**12}):
                    with send_without_reading(server, "sample", body) as connection:
                        connection.recv(1)
            return count

        def iterate_rows():
            for minute in range(1, minutes + 1):
                with record_readings(server.get_memory_bytes) as memory:
                    requests = sum(pool.map(run_for_one_minute, range(3)))
                yield minute, requests, min(memory) / MEGABYTE, max(memory) / MEGABYTE

        print_table(
            "A mixed load from three clients", ["minute", "requests", "minimum MB", "maximum MB"], iterate_rows()
        )
