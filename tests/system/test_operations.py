"""Unhandled exceptions, access control and logging."""

import asyncio
import json
import re
from contextlib import nullcontext

import httpx
import psutil
import pytest

from app.engine.processes.sampling.draws import Sampler
from app.factory import create_app
from app.serving.telemetry import IncompleteResponseError
from app.settings import Settings
from tests.support.http_calls import LARGE_SAMPLE, SMALL_SAMPLE, post_request, read_log_records
from tests.support.server import run_server, wait_until


@pytest.mark.parametrize("chunks_before_exception", [0, 200])
def test_exception_leaks_no_detail_and_never_completes_the_response(monkeypatch, chunks_before_exception):
    tasks, sent = Sampler.iterate_tasks, []

    def iterate_failing_tasks(*arguments):
        yield from (task for _, task in zip(range(chunks_before_exception), tasks(*arguments), strict=False))
        raise RuntimeError("secret")

    async def call_app():
        incoming = asyncio.Queue()
        incoming.put_nowait({"type": "http.request", "body": json.dumps(LARGE_SAMPLE | {"include": []}).encode()})
        scope = {"type": "http", "method": "POST", "path": "/v1/sample", "headers": [], "query_string": b""}

        async def send(message):
            sent.append(message)

        await create_app(Settings())(scope, incoming.get, send)

    monkeypatch.setattr(Sampler, "iterate_tasks", iterate_failing_tasks)
    with pytest.raises(IncompleteResponseError) if chunks_before_exception else nullcontext():
        asyncio.run(call_app())
    assert b"secret" not in b"".join(message.get("body", b"") for message in sent)
    assert (sent[0]["status"], sent[-1].get("more_body", False)) == (
        (200, True) if chunks_before_exception else (500, False)
    )


def test_defaults_are_private_and_each_request_has_one_log_line(server, client):
    listening = [c for c in psutil.Process(server.process.pid).net_connections() if c.status == "LISTEN"]
    assert [connection.laddr.ip for connection in listening] == ["127.0.0.1"]
    response = client.post(
        "/v1/sample", json=SMALL_SAMPLE, headers={"origin": "https://a.example", "x-request-id": "mine-1"}
    )
    assert "access-control-allow-origin" not in response.headers
    assert re.fullmatch(r"queue;dur=[\d.]+, work;dur=[\d.]+, total;dur=[\d.]+", response.headers["server-timing"])
    (line,) = wait_until(lambda: [line for line in read_log_records(server) if line["request_id"] == "mine-1"])
    assert (line["path"], line["status"], line["bytes"]) == ("/v1/sample", 200, len(response.content))
    replaced_id = client.get("/a%0Ab", headers={"x-request-id": 'x" y'}).headers["x-request-id"]
    assert wait_until(
        lambda: [line["path"] for line in read_log_records(server) if line["request_id"] == replaced_id]
    ) == ["/a\nb"]


@pytest.mark.slow
def test_api_key_protects_v1_and_is_never_logged():
    key, origin = "s3cret-key", "https://a.example"
    with run_server(api_key=key, cors_origins=f"{origin}, https://b.example", port="tcp://127.0.0.1:80") as server:
        for invalid_headers in (
            {},
            {"authorization": "Bearer s3cret"},
            {"authorization": key},
            {"authorization": b"Bearer \xe9"},
        ):
            response = post_request(server, SMALL_SAMPLE, headers=invalid_headers)
            assert (response.status_code, response.headers["www-authenticate"]) == (401, "Bearer")
        response = post_request(server, SMALL_SAMPLE, headers={"authorization": f"Bearer {key}", "origin": origin})
        assert (response.status_code, response.headers["access-control-allow-origin"]) == (200, origin)
        preflight = {
            "origin": origin,
            "access-control-request-method": "POST",
            "access-control-request-headers": "authorization,content-type",
        }
        assert httpx.options(f"{server.url}/v1/sample", headers=preflight).status_code == 200
        assert httpx.get(f"{server.url}/openapi.json").json()["paths"]["/v1/sample"]["post"]["security"]
        assert "s3cret" not in server.log
