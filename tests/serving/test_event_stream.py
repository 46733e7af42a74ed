"""Server-sent events on the data routes. Events synchronize the threads, so that no test depends on speed."""

import asyncio
import json
import threading
from dataclasses import dataclass, field

import httpx
import pytest
from fastapi import APIRouter

from app.core.cancellation import CancelledError, checkpoint
from app.core.cost import Cost
from app.core.errors import NonIdentifiableError
from app.core.progress import report_progress
from app.factory import create_app
from app.schemas.common.base import RequestModel, ResponseModel
from app.schemas.common.table_form import TableForm
from app.serving import event_stream
from app.serving.jobs import Job, RequestContext
from app.serving.model_jobs import LimitHint, make_model_job
from app.serving.operations import operation
from app.serving.telemetry import IncompleteResponseError
from app.serving.uploads import Upload
from app.settings import Settings
from tests.support.http_calls import read_log_records
from tests.support.server import wait_until
from tests.support.uploads import UPLOADS

ACCEPT_EVENTS = {"accept": "text/event-stream"}
# Line separators other than CR and LF do not end a line of an event stream.
AWKWARD_TEXT = "a\n\nevent: error\r\u2028b"


def parse_events(content):
    """Return the name and the data of each event."""
    *blocks, remainder = content.split(b"\n\n")
    assert remainder == b""
    lines = [block.split(b"\n") for block in blocks]
    return [(name.removeprefix(b"event: ").decode(), json.loads(data.removeprefix(b"data: "))) for name, data in lines]


def get_final_event(response):
    assert response.headers["content-type"] == "text/event-stream; charset=utf-8"
    *progress, final_event = parse_events(response.content)
    assert {name for name, _ in progress} == {"progress"}
    return final_event


@pytest.mark.parametrize("route", UPLOADS)
def test_result_equals_the_json_response(client, route):
    table, fields = UPLOADS[route]
    form = {"files": {"file": table.read_bytes()}, "data": fields}
    expected = client.post(f"/v1/{route}", **form).json()
    if "seed" in expected:
        options = json.loads(fields.get("request", "{}")) | {"seed": expected["seed"]}
        form["data"] = fields | {"request": json.dumps(options)}
    assert get_final_event(client.post(f"/v1/{route}", headers=ACCEPT_EVENTS, **form)) == ("result", expected)


def test_invalid_request_gives_an_error_event_and_is_logged_with_its_status(server, client, post_expecting_error):
    response = client.post("/v1/fit", json={"data": 1}, headers=ACCEPT_EVENTS | {"x-request-id": "events-1"})
    assert get_final_event(response) == ("error", post_expecting_error("fit", data=1))
    (record,) = wait_until(lambda: [line for line in read_log_records(server) if line["request_id"] == "events-1"])
    assert record["status"] == 422


@pytest.mark.parametrize(("route", "accept"), [("sample", "text/event-stream"), ("fit", "text/*")])
def test_events_are_served_only_by_data_routes_and_only_by_name(client, route, accept):
    assert client.post(f"/v1/{route}", json={}, headers={"accept": accept}).status_code == 406


class ScriptRequest(RequestModel):
    work: float = 1e8
    memory: float = 0
    failure: str | None = None


@dataclass
class ScriptedModel:
    """Reports its progress, and then runs until it is released or cancelled."""

    released: threading.Event = field(default_factory=threading.Event)
    cancelled: threading.Event = field(default_factory=threading.Event)

    def estimate_cost(self, data, options):
        return Cost(data.work, data.memory)

    def fit(self, data, options):
        report_progress("sampling", 0.5)
        report_progress("merging", 0.25)
        try:
            for _ in range(6000):
                if self.released.wait(0.01):
                    break
                checkpoint()
        except CancelledError:
            self.cancelled.set()
            raise
        if data.failure:
            raise NonIdentifiableError("work", "Flat.") if data.failure == "model" else RuntimeError("secret")
        return {"text": AWKWARD_TEXT, "default_work": options}


def create_scripted_app(model, **settings):
    router = APIRouter()

    @operation(router, "/v1/script", ResponseModel, upload=Upload(TableForm, None))
    def run_script(request: ScriptRequest, context: RequestContext) -> Job:
        default_work = context.settings.max_request_work
        return make_model_job(
            context, model, request, default_work, serialize=dict, limit_hint=LimitHint("work", "Cut.")
        )

    app = create_app(Settings(**settings))
    app.include_router(router)
    return app


def post_script(body, headers=None, **settings):
    model = ScriptedModel()
    model.released.set()

    async def post_body():
        transport = httpx.ASGITransport(create_scripted_app(model, **settings))
        async with httpx.AsyncClient(transport=transport, base_url="http://levy") as client:
            return await client.post("/v1/script", json=body, headers=headers)

    return asyncio.run(post_body())


def stream_script(model, on_progress, **settings):
    """Call the application, and `on_progress(count, incoming)` for each event after the model has reported."""
    sent = bytearray()

    async def call_app():
        incoming = asyncio.Queue()
        incoming.put_nowait({"type": "http.request", "body": b"{}"})

        async def send(message):
            sent.extend(message.get("body", b""))
            on_progress(sent.count(b"merging"), incoming)

        scope = {"type": "http", "method": "POST", "path": "/v1/script", "query_string": b"format=events"}
        await create_scripted_app(model, **settings)(scope | {"headers": []}, incoming.get, send)

    asyncio.run(call_app())
    return parse_events(bytes(sent))


@pytest.fixture
def _frequent_progress(monkeypatch):
    monkeypatch.setattr(event_stream, "_PROGRESS_INTERVAL_SECONDS", 0.02)


@pytest.mark.usefixtures("_frequent_progress")
def test_progress_is_sent_during_a_fit_that_outlasts_the_response_timeout():
    model = ScriptedModel()
    *progress, result = stream_script(model, lambda count, _: count >= 5 and model.released.set(), answer_seconds=0.01)
    assert progress[0] == ("progress", {"stage": "reading", "fraction": 0})
    assert progress[-5:] == [("progress", {"stage": "merging", "fraction": 0.5})] * 5
    assert result == ("result", {"text": AWKWARD_TEXT, "default_work": 1e9})


@pytest.mark.usefixtures("_frequent_progress")
def test_fit_is_cancelled_when_the_client_disconnects():
    model = ScriptedModel()
    with pytest.raises(IncompleteResponseError):
        stream_script(model, lambda count, incoming: count and incoming.put_nowait({"type": "http.disconnect"}))
    assert model.cancelled.is_set()


@pytest.mark.parametrize(("failure", "problem_type"), [("model", "unidentifiable"), ("bug", "internal")])
def test_failure_during_the_fit_gives_an_error_event(failure, problem_type):
    response = post_script({"failure": failure}, ACCEPT_EVENTS)
    name, problem = get_final_event(response)
    assert (name, problem["type"]) == ("error", f"urn:levy-api:{problem_type}")
    assert "secret" not in response.text


def test_stream_has_a_larger_work_limit_and_the_same_defaults():
    assert "Accept: text/event-stream" in post_script({"work": 1e10}).json()["detail"]
    name, document = get_final_event(post_script({"work": 1e10}, ACCEPT_EVENTS))
    assert (name, document) == ("result", post_script({}).json())


@pytest.mark.parametrize(
    ("body", "settings", "limit"),
    [
        ({"work": 3e10}, {}, "2e+10"),
        ({"work": 1e10}, {"max_stream_work": 5e9}, "5e+09"),
        ({"work": 1e10}, {"max_request_work": 1e7}, "2e+08"),
        ({"work": 1e10, "memory": 1e10}, {"memory_bytes": 10**9}, "1e+09"),
    ],
)
def test_stream_is_not_recommended_if_it_would_reject_the_request(body, settings, limit):
    assert "event-stream" not in post_script(body, **settings).json()["detail"]
    name, problem = get_final_event(post_script(body, ACCEPT_EVENTS, **settings))
    assert (name, problem["type"]) == ("error", "urn:levy-api:limit-exceeded")
    assert f"the limit is {limit}" in problem["detail"]


def test_error_before_the_body_is_read_keeps_its_http_status():
    assert post_script({"work": 1}, ACCEPT_EVENTS, max_body_bytes=1).status_code == 413
