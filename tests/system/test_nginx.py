"""The service behind a real nginx, with the manual's configuration and with deploy/nginx.conf."""

import json
import re
import shutil
import subprocess
from contextlib import contextmanager

import httpx
import psutil
import pytest

from tests.support.http_calls import LARGE_SAMPLE, LONG_SURVIVAL, SMALL_SAMPLE, post_request, read_log_records
from tests.support.server import find_free_port, run_server, wait_until

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("nginx"), reason="needs nginx")]


@contextmanager
def run_nginx(directory, http_block):
    modules = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    temporary_paths = "".join(f"{module}_temp_path {directory};" for module in modules)
    (directory / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {directory}/pid; events {{}}"
        f"http {{ access_log off; {temporary_paths}\n{http_block} }}"
    )
    proxy = subprocess.Popen(["nginx", "-e", directory / "errors", "-c", directory / "nginx.conf"])
    try:
        wait_until(lambda: any(c.status == "LISTEN" for c in psutil.Process(proxy.pid).net_connections()))
        yield
    finally:
        proxy.terminate()
        proxy.wait()


def test_service_works_under_the_documented_root_path(tmp_path, pytestconfig):
    manual = (pytestconfig.rootpath / "docs/reference/deployment.md").read_text()
    location, port = re.search(r"```nginx\n(.*?)```", manual, re.DOTALL)[1], find_free_port()
    with (
        run_server("--root-path", "/levy") as server,
        run_nginx(tmp_path, f"server {{ listen 127.0.0.1:{port}; {location.replace('8000', str(server.port))} }}"),
        httpx.Client(base_url=f"http://127.0.0.1:{port}/levy", timeout=60) as client,
    ):
        for page in ("/", "/docs"):
            links = re.findall(r'"(assets/[^"]+)"', client.get(page).text)
            assert links
            assert all(client.get(f"/{link}").is_success for link in [*links, "health", "metrics"])
        assert client.get("/openapi.json").json()["servers"] == [{"url": "/levy"}]
        assert client.post("/v1/sample", json=SMALL_SAMPLE).content == post_request(server, SMALL_SAMPLE).content
        with client.stream("POST", "/v1/sample", json=LARGE_SAMPLE) as response:
            server.workers[0].kill()
            with pytest.raises(httpx.TransportError):
                response.read()


@pytest.fixture
def proxy_client(server, tmp_path, pytestconfig):
    """Yield a client of deploy/nginx.conf, with a loopback address that differs from the proxy's."""
    port = find_free_port()
    configuration = (pytestconfig.rootpath / "deploy/nginx.conf").read_text()
    configuration = configuration.replace("api:8000", f"127.0.0.1:{server.port}")
    configuration = configuration.replace("listen 8000", f"listen 127.0.0.1:{port}")
    transport = httpx.HTTPTransport(local_address="127.0.0.2")
    with (
        run_nginx(tmp_path, configuration),
        httpx.Client(base_url=f"http://127.0.0.1:{port}", transport=transport, timeout=60) as client,
    ):
        yield client


def test_proxy_rejects_an_oversized_body_with_the_services_problem_document(proxy_client, client):
    body = b" " * (64 * 2**20 + 1)
    actual, expected = (sender.post("/v1/sample", content=body) for sender in (proxy_client, client))
    assert (actual.status_code, actual.headers["content-type"]) == (413, "application/problem+json")
    assert actual.json() == expected.json()


def test_proxy_forwards_the_clients_real_address(proxy_client, server):
    proxy_client.get("/health", headers={"x-request-id": "proxied", "x-forwarded-for": "127.0.0.9"})
    (record,) = wait_until(lambda: [line for line in read_log_records(server) if line["request_id"] == "proxied"])
    assert record["client"] == "127.0.0.2"


def test_proxy_forwards_events_at_once_and_cancels_the_fit_when_the_client_disconnects(proxy_client, server):
    headers = {"accept": "text/event-stream", "x-request-id": "proxied-events"}
    with proxy_client.stream("POST", "/v1/survival", json=LONG_SURVIVAL, headers=headers) as response:
        first_data = next(line for line in response.iter_lines() if line.startswith("data: "))
    assert json.loads(first_data.removeprefix("data: ")).keys() == {"stage", "fraction"}
    records = wait_until(lambda: [line for line in read_log_records(server) if line["request_id"] == "proxied-events"])
    assert records[0]["status"] == 499
