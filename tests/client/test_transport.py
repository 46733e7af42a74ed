"""Retries, proxies, event streams and truncated responses, from a run_scripted_server server on loopback."""

import re
import sys
import threading
import time
from contextlib import contextmanager
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import batched

import pytest
from tqdm import tqdm

from levy_client import Client, IncompleteAnswer, LevyError, Refused, progress, transport
from levy_client.events import iterate_events
from tests.support.server import find_free_port, run_server

SAMPLE = {"process": {"kind": "beta", "mass": 2}, "draws": 500, "seed": 1}
SUCCESS = (200, {}, b'{"seen": 3}')


def make_overload_response(retry_after):
    return 503, {"retry-after": retry_after, "content-type": "application/problem+json"}, b'{"detail": "Full."}'


@contextmanager
def run_scripted_server(*responses, **options):
    """Yield a client of a server that sends `responses` in order, and the request bodies that it receives."""
    bodies = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(self.rfile.read(int(self.headers["content-length"])))
            status, headers, content = responses[len(bodies) - 1]
            self.send_response_only(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(content)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            with Client(f"http://127.0.0.1:{server.server_port}", **options) as levy:
                yield levy, bodies
        finally:
            server.shutdown()


@pytest.fixture
def delays(monkeypatch):
    monkeypatch.setattr(transport.time, "sleep", (recorded := []).append)
    return recorded


def test_503_is_retried_after_retry_after(delays):
    with run_scripted_server(
        make_overload_response("7"),
        make_overload_response(formatdate(time.time() + 200, usegmt=True)),
        make_overload_response("soon"),
        SUCCESS,
    ) as (levy, bodies):
        assert levy.forecast(more=[1]) == {"seen": 3}
    assert delays == [7, pytest.approx(170, abs=30), 1]
    assert bodies == [b'{"more":[1]}'] * 4


@pytest.mark.parametrize(("retry_after", "attempts"), [("1", 3), ("86400", 1)])
def test_retries_are_bounded(delays, retry_after, attempts):
    with (
        run_scripted_server(*[make_overload_response(retry_after)] * 9, retries=2) as (levy, bodies),
        pytest.raises(Refused, match="Full"),
    ):
        levy.forecast()
    assert len(bodies) == attempts


def test_proxy_error_page_raises_refused():
    with (
        run_scripted_server((502, {}, b"<h1>Bad Gateway</h1>")) as (levy, _),
        pytest.raises(Refused, match=r"502.*Bad Gateway"),
    ):
        levy.forecast()


def test_connection_error_names_the_address():
    port = find_free_port()
    with Client(f"http://127.0.0.1:{port}") as levy, pytest.raises(LevyError, match=str(port)):
        levy.health()


def test_truncated_response_raises_even_without_content_length(client):
    content = client.post("/v1/sample?format=arrow_lists", json=SAMPLE).content
    for end in (0, 100, len(content) // 2, len(content) - 8):
        for headers in ({}, {"content-length": str(len(content))}):
            with run_scripted_server((200, headers, content[:end])) as (levy, _), pytest.raises(IncompleteAnswer):
                levy.sample(**SAMPLE)
    with run_scripted_server((200, {}, b'{"seen": ')) as (levy, _), pytest.raises(IncompleteAnswer):
        levy.forecast()


@pytest.mark.parametrize("is_enabled", [None, True])
def test_progress_bar_is_hidden_unless_enabled(server, capsys, monkeypatch, is_enabled):
    monkeypatch.setattr(progress, "_DELAY_SECONDS", 0)
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    with Client(server.url, progress=is_enabled) as levy:
        levy.sample(**SAMPLE)
    assert ("sample: " in capsys.readouterr().err) == bool(is_enabled)


@pytest.mark.slow
def test_api_key_and_root_path_are_used():
    with run_server("--root-path", "/levy", api_key="k") as server:
        with Client(f"{server.url}/levy", key="k") as levy:
            assert levy.tally(file=b"plot,oak\na,1\n", layout="observations_in_rows")["data"]["labels"] == ["oak"]
        with Client(server.url) as levy, pytest.raises(Refused, match="API key"):
            levy.sample(**SAMPLE)


PROGRESS_EVENT = b'event: progress\ndata: {"stage": "sampling", "fraction": 0.5}\n\n'
RESULT_EVENT = 'event: result\ndata: {"label": "a\u2028b"}\n\n'.encode()


def make_event_response(*events):
    return 200, {"content-type": "text/event-stream"}, b"".join(events)


def make_error_event(status):
    return b'event: error\ndata: {"status": %d, "detail": "Failed."}\n\n' % status


@pytest.mark.parametrize("chunk_size", [1, 7, 1000])
@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_events_are_parsed_however_they_are_chunked(chunk_size, line_end):
    content = b": comment\n\nevent: a\ndata: 1\ndata: 2\n\ndata:3\n\nevent: b\ndata: 4\n".replace(b"\n", line_end)
    chunks = map(bytes, batched(content, chunk_size, strict=False))
    assert list(iterate_events(chunks)) == [("a", b"1\n2"), ("message", b"3")]


def test_progress_events_drive_the_bar(capsys, monkeypatch):
    monkeypatch.setattr(progress, "_DELAY_SECONDS", 0)
    monkeypatch.setattr(progress.ProgressBar, "update", lambda bar, step: (tqdm.update(bar, step), bar.refresh()))
    with run_scripted_server(make_event_response(PROGRESS_EVENT, RESULT_EVENT), progress=True) as (levy, _):
        assert levy.wear() == {"label": "a\u2028b"}
    assert re.search(r"wear: +50%.*sampling", capsys.readouterr().err)


def test_error_event_is_raised_and_a_503_event_is_retried(delays):
    responses = [make_event_response(PROGRESS_EVENT, make_error_event(status)) for status in (503, 422)]
    with run_scripted_server(*responses) as (levy, bodies), pytest.raises(Refused, match="Failed") as caught:
        levy.wear()
    assert (caught.value.status, len(bodies), len(delays)) == (422, 2, 1)


@pytest.mark.parametrize("last_event", [b"", RESULT_EVENT[:20], RESULT_EVENT[:-1]])
def test_event_stream_without_a_complete_result_raises(last_event):
    with (
        run_scripted_server(make_event_response(PROGRESS_EVENT, last_event)) as (levy, _),
        pytest.raises(IncompleteAnswer),
    ):
        levy.wear()


@pytest.mark.slow
def test_data_routes_have_the_limits_of_the_event_stream():
    request = {"data": {"time": [3, 5, 8, 9], "event": [1, 0, 1, 1]}, "draws": 1000, "seed": 1}
    with (
        run_server(max_request_work=10, max_stream_work=1e9, answer_seconds=1e-6) as server,
        Client(server.url) as levy,
    ):
        assert levy.survival(**request)["draws"] == 1000
