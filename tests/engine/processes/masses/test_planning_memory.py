"""Partitioning many regions takes much memory, so method `complete` reserves it before planning."""

import json
import tracemalloc

import numpy as np
import pytest

from app.routers.draws import plan_sample
from app.schemas.process.draws import SampleRequest
from app.serving.admission import UNRESERVED_MEMORY_BYTES
from app.serving.jobs import Job, RequestContext, Stage
from app.serving.planning import plan_request, plan_when_admitted
from app.settings import Settings

CONTEXT = RequestContext(Settings(), "json")


def make_request(region_count, dimension):
    corners = np.sort(np.random.default_rng(0).random((region_count, 2, dimension)), axis=1).tolist()
    return {
        "process": {"kind": "beta", "mass": 20, "base": {"kind": "uniform", "low": [0] * dimension, "high": 1}},
        "truncation": {"method": "complete"},
        "regions": [{"low": low, "high": high} for low, high in corners],
        "draws": 3,
        "seed": 1,
    }


def read_draws(job):
    return json.loads(b"".join(job.chunks))["draws"]


def measure_peak_memory(function):
    tracemalloc.start()
    try:
        return function(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(("region_count", "dimension"), [(200, 2), (60, 3)])
def test_many_regions_are_planned_as_a_stage_with_the_same_draws(post_json, region_count, dimension):
    body = make_request(region_count, dimension)
    stage, admission_peak = measure_peak_memory(lambda: plan_when_admitted(SampleRequest, plan_sample, body, CONTEXT))
    assert isinstance(stage, Stage)
    job, planning_peak = measure_peak_memory(stage.run)
    assert admission_peak < UNRESERVED_MEMORY_BYTES / 10 < planning_peak < stage.memory
    expected = read_draws(plan_request(SampleRequest, plan_sample, body, CONTEXT))
    assert [len(draw["region_mass"]) for draw in expected] == [region_count] * 3
    assert read_draws(job) == expected
    assert post_json("sample", **body)["draws"] == expected


def test_a_few_regions_need_no_planning_stage():
    assert isinstance(plan_when_admitted(SampleRequest, plan_sample, make_request(5, 2), CONTEXT), Job)


def test_an_error_in_the_stage_names_its_field(post_expecting_error):
    body = make_request(40, 12)
    body["regions"] = [{"low": [low / 9 for low in region["low"]]} for region in body["regions"]]
    assert isinstance(plan_when_admitted(SampleRequest, plan_sample, body, CONTEXT), Stage)
    assert post_expecting_error("sample", **body)["errors"][0]["pointer"] == "/regions"
