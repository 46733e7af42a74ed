"""Overload, slow clients and disconnections, against real servers."""

import asyncio
import math
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import pytest

from app.factory import create_app
from app.settings import Settings
from tests.serving.test_openapi import EXAMPLES
from tests.support.http_calls import (
    BETA,
    LARGE_SAMPLE,
    LONG_SURVIVAL,
    SMALL_SAMPLE,
    post_request,
    read_log_records,
    read_metric,
)
from tests.support.server import run_server, send_without_reading, wait_until
from tests.support.uploads import UPLOADS

pytestmark = pytest.mark.slow


def test_overload_gives_each_client_the_correct_response_or_a_503():
    heavy = SMALL_SAMPLE | {"draws": 3000, "include": []}
    with run_server(max_requests=6) as server, httpx.Client(base_url=server.url, timeout=120) as client:
        expected = client.post("/v1/sample", json=heavy).content
        with ThreadPoolExecutor(48) as pool:
            responses = list(pool.map(lambda _: client.post("/v1/sample", json=heavy), range(48)))
    assert {response.status_code for response in responses} == {200, 503}
    assert all(r.content == expected if r.status_code == 200 else int(r.headers["retry-after"]) > 0 for r in responses)


def test_idle_clients_are_evicted_under_overload():
    with run_server(max_requests=2, stall_seconds=600) as server, ExitStack() as stalled:
        stalled.enter_context(send_without_reading(server, "sample", LARGE_SAMPLE))
        sender = stalled.enter_context(send_without_reading(server, "sample", SMALL_SAMPLE, content_length=10_000))
        wait_until(lambda: post_request(server, SMALL_SAMPLE).status_code == 503)
        assert httpx.get(f"{server.url}/health").status_code == 200
        wait_until(lambda: post_request(server, SMALL_SAMPLE).status_code == 200)
        assert b" 408 " in sender.recv(100)
        wait_until(lambda: any(line["status"] == 499 for line in read_log_records(server)))


def test_memory_reservation_times_out_with_a_503():
    large = {"process": BETA | {"mass": 10_000}, "draws": 20}
    with run_server(memory_bytes=64 << 20, queue_seconds=0.2) as server:
        with send_without_reading(server, "sample", large) as slow_reader:
            slow_reader.recv(1)
            assert post_request(server, large | {"draws": 1}).status_code == 503
            assert post_request(server, SMALL_SAMPLE).status_code == 200
        wait_until(lambda: post_request(server, large | {"draws": 1}).status_code == 200)


def test_overflow_slots_accept_only_small_requests():
    with run_server(max_requests=4) as server, ExitStack() as readers:
        for _ in range(4):
            assert b" 200 " in readers.enter_context(send_without_reading(server, "sample", LARGE_SAMPLE)).recv(100)
        assert post_request(server, LARGE_SAMPLE).status_code == 503
        assert post_request(server, SMALL_SAMPLE).status_code == 200


def test_no_example_needs_the_main_memory_pool():
    app = create_app(Settings(queue_seconds=0.1))

    async def iterate_responses(client):
        await app.state.admission.job_memory.reserve("a slow reader", math.inf)
        for case in EXAMPLES:
            yield case.id, await client.post(case.values[0], json=case.values[1])
        for route, (table, fields) in UPLOADS.items():
            yield route, await client.post(f"/v1/{route}", files={"file": table.read_bytes()}, data=fields)

    async def collect_errors():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://levy") as client:
            return {
                name: response.text async for name, response in iterate_responses(client) if not response.is_success
            }

    assert asyncio.run(collect_errors()) == {}


def test_small_request_finishes_before_earlier_long_ones():
    with run_server() as server, ExitStack() as waiting:
        idle = server.get_cpu_seconds()
        for _ in range(6):
            waiting.enter_context(send_without_reading(server, "survival", LONG_SURVIVAL))
        wait_until(lambda: server.get_cpu_seconds() > idle + 0.5)
        assert post_request(server, {"process": BETA}, "moments").status_code == 200
        assert read_metric(server, "levy_requests_total", route="/v1/survival") == 0


def test_response_timeout_ends_a_long_job():
    with run_server(answer_seconds=0.1) as server:
        problem = post_request(server, LONG_SURVIVAL, "survival").json()
    assert problem["type"] in ("urn:levy-api:limit-exceeded", "urn:levy-api:overloaded")
    assert "0.1 s" in problem["detail"]


def wait_until_idle(server):
    while True:
        before = server.get_cpu_seconds()
        time.sleep(0.5)
        if server.get_cpu_seconds() < before + 0.02:
            return before


@pytest.mark.parametrize(
    ("route", "body"), [("sample", SMALL_SAMPLE | {"draws": 10**5, "include": []}), ("survival", LONG_SURVIVAL)]
)
def test_job_is_cancelled_when_its_client_disconnects(server, route, body):
    start = wait_until_idle(server)
    assert post_request(server, body, route).status_code == 200
    job_seconds = server.get_cpu_seconds() - start
    with send_without_reading(server, route, body):
        wait_until(lambda: server.get_cpu_seconds() > start + 1.1 * job_seconds)
    assert wait_until_idle(server) - start - job_seconds < 0.6 * job_seconds
