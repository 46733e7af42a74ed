"""The memory that a job reserves covers its measured peak, and does not grow with the response."""

import json
import tracemalloc

import httpx
import pytest

from app.serving import prefetching
from app.serving.admission import UNRESERVED_MEMORY_BYTES
from app.serving.jobs import RequestContext, Stage
from app.serving.planning import plan_request, plan_when_admitted
from app.serving.time_slices import run_time_slice
from app.settings import MIB, Settings
from tests.routers.test_sample import BETA, FIXED, GAMMA, KERNEL, LINEAR, PLANE
from tests.serving.test_whole_range import ROUTES
from tests.support.server import run_server

HEAVY = BETA | {"mass": 7000}
GRID = KERNEL | {"covariates": [[i, i % 7] for i in range(300)], "kernel": {"decay": 1e-3}}
ALL = ["atoms", "weights", "log_weights", "round_index"]
LARGEST = {"method": "ranked", "atom_count": 10}
STEP = {"kind": "step", "edges": [0.5], "values": [2, 7]}
JOBS = [
    ("sample", {"process": BETA, "draws": 3000}),
    ("sample", {"process": BETA | {"mass": 1e-3}, "draws": 10**6, "include": []}),
    ("sample", {"process": HEAVY, "include": []}),
    ("sample", {"process": HEAVY}),
    ("sample", {"process": HEAVY | {"base": PLANE | {"mean": [0] * 6}}}),
    ("sample", {"process": HEAVY | {"discount": 0.1}, "include": ALL, "truncation": {"tolerance": 1e-4}}),
    ("sample", {"process": HEAVY | {"concentration": LINEAR}, "include": ALL}),
    ("sample", {"process": HEAVY | {"concentration": LINEAR}, "truncation": {"method": "ranked"}}),
    ("sample", {"process": HEAVY | {"discount": -3, "concentration": 200}}),
    ("sample", {"process": HEAVY | {"mass": 3e5}, "truncation": {"rounds": 1}}),
    ("sample", {"process": BETA, "truncation": {"method": "finite", "atom_count": 500_000}, "include": ALL[:3]}),
    ("sample", {"process": GAMMA | {"mass": 50_000}, "truncation": {"rounds": 10**5, "terms": 2}}),
    ("sample", {"process": HEAVY, "times": [0.1, 0.5], "regions": [{}] * 3}),
    ("sample", {"process": BETA, "times": [i / 1e5 for i in range(10**5)], "draws": 30, "include": []}),
    ("sample", {"process": GRID | {"mass": 60}}),
    ("sample", {"process": GRID, "regions": [{}] * 9, "include": ["local_correlation"]}),
    ("sample", {"process": BETA | {"discount": 0.8}, "truncation": LARGEST | {"atom_count": 300_000}}),
    (
        "sample",
        {"process": BETA | {"concentration": LINEAR}, "truncation": LARGEST, "draws": 20_000, "include": ALL[:3]},
    ),
    ("sample", {"process": BETA | {"discount": -2}, "truncation": LARGEST | {"atom_count": 300_000}}),
    ("sample", {"process": HEAVY | {"concentration": STEP}, "include": ALL}),
    (
        "sample",
        {"process": BETA | {"mass": 0.01}, "truncation": {"method": "ranked", "threshold": 0.1}, "draws": 300_000},
    ),
    ("sample", {"process": BETA | {"fixed_atoms": [{"mass": 0.1, "label": "x" * 100}] * 100_000}}),
    ("sample", {"process": BETA, "draws": 2500, "include": [], "regions": [{}] * 2}),
    ("features", {"process": BETA | {"mass": 5000, "concentration": 1000}, "observations": 32}),
    ("posterior", {"process": BETA, "data": {"observations": 9, "incidences": [1] * 100_000}}),
    ("density", {"process": BETA, "truncation": LARGEST, "weights": [0.01] * 100_000}),
    ("features", {"process": BETA, "observations": 100_000}),
    ("features", {"process": BETA | {"mass": 10**5}, "observations": 2}),
    ("features", {"process": BETA | {"concentration": 1e4}, "observations": 100_000}),
    ("features", {"process": GAMMA | {"mass": 1000}, "observations": 1000}),
    ("features", {"process": GRID | {"mass": 3000}}),
    ("moments", {"process": GRID | {"kernel": {"kind": "gaussian", "decay": 1, "centers": PLANE}}}),
    ("characteristic", {"process": BETA, "u": [3000]}),
]


TABLES = [
    ("sample", {"process": BETA, "draws": 3000}),
    ("sample", {"process": HEAVY | {"fixed_atoms": FIXED}, "include": ALL}),
    (
        "sample",
        {"process": GAMMA, "truncation": {"method": "complete"}, "times": [i / 999 for i in range(999)], "draws": 3000},
    ),
    ("sample", {"process": GRID, "draws": 20}),
    ("features", {"process": BETA, "observations": 1000, "draws": 200}),
]
CASES = [(*job, "json") for job in JOBS] + [
    (*job, format_name) for job in TABLES for format_name in ("arrow", "csv", "arrow_lists")
]


@pytest.mark.slow
@pytest.mark.parametrize(("route", "body", "format_name"), CASES, ids=range(len(CASES)))
def test_memory_estimate_covers_the_peak(route, body, format_name, monkeypatch):
    # Prefetched chunks have a separate bound.
    monkeypatch.setattr(prefetching, "_MAX_HELPER_COUNT", 0)
    planner, model, _ = ROUTES[route]
    seeded = {"seed": 1, "draws": 2} if route in ("sample", "features") else {}
    job = plan_request(model, planner, seeded | body, RequestContext(Settings(), format_name))
    tracemalloc.start()
    try:
        while not run_time_slice(job).is_last:
            pass
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < job.cost.memory + 4 * MIB < 8 * peak + 100 * MIB


@pytest.mark.parametrize("route", ROUTES)
def test_small_request_needs_no_reservation(route):
    fields = {"observations": 5, "u": 1, "weights": 0.5, "data": {"observations": 3, "incidences": [1, 2]}}
    planner, model, _ = ROUTES[route]
    body = {"process": BETA} | {name: value for name, value in fields.items() if name in model.model_fields}
    assert plan_request(model, planner, body, RequestContext(Settings(), "json")).cost.memory < UNRESERVED_MEMORY_BYTES


def test_large_planning_is_deferred():
    planner, model, _ = ROUTES["sample"]
    body = {"process": GAMMA, "truncation": {"method": "complete"}, "times": [i / 3e5 for i in range(300_000)]}
    stage = plan_when_admitted(model, planner, body, RequestContext(Settings(), "json"))
    assert isinstance(stage, Stage)
    assert stage.memory > UNRESERVED_MEMORY_BYTES
    assert stage.run().cost.value_count == 300_001


@pytest.mark.slow
def test_rejected_bodies_are_garbage_collected():
    body = json.dumps({"data": {"observations": 9, "incidences": list(range(1, 500_000))}})
    with run_server() as server:
        readings = []
        for _ in range(12):
            assert httpx.post(f"{server.url}/v1/fit", content=body, timeout=60).status_code == 422
            readings.append(server.get_memory_bytes())
    # Each takes about 40 MB.
    assert min(readings[-3:]) < max(readings[:3]) + 60 * MIB
