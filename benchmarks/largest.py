"""The time and memory of the largest requests that the default limits accept, and of rejecting larger ones."""

import gzip
import json
import time
from bisect import bisect_left
from functools import partial

import httpx
import numpy as np

from app.routers.draws import plan_features, plan_sample
from app.serving.jobs import RequestContext
from app.serving.planning import plan_request
from app.serving.problems import Problem
from app.settings import Settings
from benchmarks.draws import BETA
from benchmarks.survey import (
    DECAYS,
    GAMMA,
    LINEAR,
    UNIT,
    encode_upload,
    make_kernel_beta,
    make_long_table,
    make_survey_data,
)
from benchmarks.timing import Client, measure_min_seconds, print_table, record_readings
from tests.support.server import run_server

ZIGZAG = {
    "kind": "linear",
    "knots": np.linspace(0, 1, 1000).tolist(),
    "values": np.random.default_rng(0).uniform(1, 9, 1000).tolist(),
}
ALL_LISTS = ["atoms", "weights", "log_weights", "round_index"]


def find_largest_accepted(planner, make_body, max_size):
    """Return the request body of approximately the largest accepted size, by bisection."""

    def is_rejected(size):
        try:
            plan_request(
                planner.__annotations__["request"], planner, make_body(size), RequestContext(Settings(), "json")
            )
        except Problem:
            return True
        return False

    sizes = np.unique(np.geomspace(1, max_size, 2000).astype(np.int64)).tolist()
    return make_body(sizes[bisect_left(sizes, True, key=is_rejected) - 1])


def iterate_largest_draw_requests():
    def maximize_draw_count(**body):
        return find_largest_accepted(plan_sample, lambda draws: body | {"draws": draws}, 1e9)

    def maximize_draw_size(process, method="rounds", size="rounds", **body):
        return find_largest_accepted(
            plan_sample, lambda n: {"process": process, "truncation": {"method": method, size: n}} | body, 1e15
        )

    discounted = BETA | {"discount": 0.6}
    yield "sample", "masses alone", maximize_draw_count(process=BETA, include=[])
    yield "sample", "masses by `complete`", maximize_draw_count(process=BETA, truncation={"method": "complete"})
    yield "sample", "empty draws", maximize_draw_count(process=BETA | {"mass": 1e-50}, include=[])
    yield "sample", "atoms and weights as JSON", maximize_draw_count(process=BETA)
    yield "sample", "one draw, four lists", maximize_draw_size(discounted, include=ALL_LISTS)
    yield "sample", "one draw, linear c", maximize_draw_size(discounted | {"concentration": LINEAR})
    yield "sample", "one draw, the largest atoms", maximize_draw_size(discounted, "ranked", "atom_count")
    yield "sample", "one draw, 100,000 covariates", maximize_draw_size(make_kernel_beta(100_000))
    for name, process in (("one beta matrix", BETA), ("one gamma matrix", GAMMA)):
        yield (
            "features",
            name,
            find_largest_accepted(
                plan_features, lambda n, process=process: {"process": process, "observations": n}, 1e9
            ),
        )
    yield (
        "features",
        "many matrices",
        find_largest_accepted(plan_features, lambda n: {"process": BETA, "observations": 1000, "draws": n}, 1e9),
    )


def iterate_limit_requests():
    """Yield requests at or above a limit. If one is rejected with a suggestion, the suggestion is timed too."""
    yield from iterate_largest_draw_requests()
    yield "sample", "a billion draws", {"process": BETA, "draws": 10**9}
    yield (
        "moments",
        "1,000 covariates, random decay, many regions",
        {"process": make_kernel_beta(1000, decay=DECAYS), "regions": [{}] * 1000},
    )
    yield (
        "moments",
        "1,000 covariates, very wide range of decays",
        {"process": make_kernel_beta(1000, decay=DECAYS | {"shape": 0.1, "scale": 1e6})},
    )
    yield (
        "moments",
        "100,000 covariates in the plane",
        {"process": make_kernel_beta(100_000, centers=UNIT | {"low": [0, 0]}, dimension=2)},
    )
    yield (
        "truncation",
        "1,000 knots",
        {"process": BETA | {"concentration": ZIGZAG}, "truncation": {"risk": 0.01, "observations": 100}},
    )
    yield "components", "linear c", {"process": BETA | {"concentration": LINEAR, "discount": 0.2}, "rounds": 10**6}
    yield (
        "density",
        "linear θ, `terms`",
        {"process": GAMMA | {"scale": ZIGZAG}, "truncation": {"rounds": 9, "terms": 9}, "weights": [0.5] * 10**6},
    )
    yield "characteristic", "beta", {"process": BETA, "u": np.linspace(0, 1e4, 10**5).tolist()}
    yield "characteristic", "kernel beta", {"process": make_kernel_beta(100, decay=DECAYS), "u": [[9] * 100] * 10**4}
    data = {"observations": 10**9, "incidences": list(range(1, 2_000_001))}
    yield "fit", "2,000,000 distinct incidences", {"data": data}
    yield "forecast", "the same, 1,000 horizons", {"data": data, "more": list(range(2000))}
    yield "posterior", "2,000,000 features", {"process": BETA, "data": make_survey_data(2_000_000, 1000)}


def measure_request(route, body, headers=None):
    """Measure on a new server, so that memory retained from one request does not mask the next."""
    with run_server() as server:
        idle, health = (
            server.get_memory_bytes(),
            partial(measure_min_seconds, 1, partial(Client(server).send_request, "/health")),
        )
        with record_readings(server.get_memory_bytes) as memory, record_readings(health) as delays:
            start = time.perf_counter()
            with httpx.stream(
                "POST", f"{server.url}/v1/{route}", content=body, headers=headers, timeout=600
            ) as response:
                problem = None if response.is_success else response.read()
                sum(map(len, () if problem else response.iter_raw()))
            seconds = time.perf_counter() - start
    return problem and json.loads(problem), seconds, (max(memory) - idle) / 1e6, max(delays)


def iterate_rows():
    for route, name, body in iterate_limit_requests():
        problem, *measurements = measure_request(route, json.dumps(body))
        rejection = measurements[:2] if problem else [None, None]
        if problem and "suggestion" in problem:
            problem, *measurements = measure_request(route, json.dumps(problem["suggestion"]))
            assert problem is None, problem
        elif problem:
            measurements = [None, None, measurements[2]]
        yield f"`{route}`", name, *rejection, *measurements
    yield "`tally`", "a long table of 62 MB", None, None, *measure_request("tally", *make_long_table(2_700_000))[1:]
    bomb = encode_upload(gzip.compress(b"a,b\n" + b"1,1\n" * 10**8), layout="observations_in_rows")
    yield "`tally`", "400 MB in a small gzip file", *measure_request("tally", *bomb)[1:3], None, None, None
    yield (
        "`sample`",
        "a body of 20,000,000 empty lists",
        *measure_request("sample", b"[" + b"[]," * 20_000_000)[1:3],
        None,
        None,
        None,
    )


def main():
    header = ["route", "request", "rejected, s", "rejected, MB", "accepted, s", "accepted, MB", "slowest `/health`, s"]
    print_table("The largest requests, with memory above an idle server's", header, iterate_rows())
