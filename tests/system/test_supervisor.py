"""Starting, stopping and replacing workers."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.support.http_calls import LARGE_SAMPLE, SMALL_SAMPLE, post_request, read_log_records, read_metric
from tests.support.server import run_server, send_without_reading, wait_until
from tests.support.uploads import UPLOADS

pytestmark = pytest.mark.slow


def test_sigterm_lets_a_running_response_finish():
    body = SMALL_SAMPLE | {"draws": 2000}
    with run_server() as server, httpx.stream("POST", f"{server.url}/v1/sample", json=body) as response:
        server.process.terminate()
        wait_until(lambda: "Shutting down" in server.log)
        with pytest.raises(httpx.ConnectError):
            httpx.get(f"{server.url}/health")
        assert len(json.loads(response.read())["draws"]) == 2000
        assert server.process.wait(60) == 0


def test_response_is_aborted_after_the_grace_period():
    with (
        run_server(grace_seconds=1) as server,
        httpx.stream("POST", f"{server.url}/v1/sample", json=LARGE_SAMPLE) as response,
    ):
        server.process.terminate()
        assert server.process.wait(60) == 0
        with pytest.raises(httpx.TransportError):
            response.read()


def test_pending_request_gets_a_503_after_the_grace_period():
    with (
        run_server(grace_seconds=1) as server,
        send_without_reading(server, "sample", SMALL_SAMPLE, content_length=999) as waiting,
    ):
        assert post_request(server, SMALL_SAMPLE).is_success  # By now the earlier request has been admitted.
        server.process.terminate()
        assert b" 503 " in waiting.recv(100)


def test_killed_workers_are_replaced_and_keep_their_metrics(tmp_path, monkeypatch):
    directory = tmp_path / "temporary"
    directory.mkdir()
    monkeypatch.setenv("TMPDIR", str(directory))
    with run_server(workers=2) as server:
        with ThreadPoolExecutor(4) as pool:
            assert all(pool.map(lambda _: post_request(server, SMALL_SAMPLE).is_success, range(20)))
        wait_until(lambda: len([line for line in read_log_records(server) if line["path"] == "/v1/sample"]) == 20)
        shutil.rmtree(directory)
        for worker in server.workers:
            worker.kill()
        wait_until(lambda: server.log.count("startup complete") == 4)
        assert post_request(server, SMALL_SAMPLE).is_success
        wait_until(lambda: read_metric(server, "levy_requests_total", route="/v1/sample", status="200") == 21)
        assert read_metric(server, "levy_request_duration_seconds_count", route="/v1/sample") == 21


def test_workers_exit_when_the_supervisor_is_killed():
    with run_server(workers=2) as server:
        workers = server.workers
        assert len(workers) == 2
        server.process.kill()
        wait_until(lambda: server.log.count("Finished server process") == 2)
        with pytest.raises(httpx.ConnectError):
            httpx.get(f"{server.url}/health")


def test_worker_startup_failure_fails_the_command(tmp_path):
    (tmp_path / "orjson.py").write_text("raise ImportError('a broken installation')")
    command = [sys.executable, "-m", "app", "--port", "0", "--workers", "1"]
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert (result.returncode, "a broken installation" in result.stderr) == (1, True)


def test_invalid_setting_is_named():
    result = subprocess.run([sys.executable, "-m", "app", "--workers", "0"], capture_output=True, text=True)
    assert (result.returncode, "LEVY_WORKERS" in result.stderr, "Traceback" in result.stderr) == (2, True, False)


def test_worker_reads_an_upload_without_importing_pandas():
    table, fields = UPLOADS["tally"]
    with run_server() as server:
        assert post_request(server, None, "tally", files={"file": table.read_bytes()}, data=fields).status_code == 200
        assert not [mapped for mapped in server.workers[0].memory_maps() if "/pandas/" in mapped.path]


def test_address_is_logged_only_once_the_socket_listens():
    command = [sys.executable, "-m", "app", "--port", "0", "--workers", "1"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = next(match[1] for line in process.stderr if (match := re.search(r"running on (\S+)", line)))
            assert httpx.get(f"{url}/health", timeout=120).is_success
        finally:
            process.terminate()
            process.communicate()


def test_port_in_use_fails_the_command(server):
    result = subprocess.run([sys.executable, "-m", "app", "--port", str(server.port)], capture_output=True, text=True)
    assert result.returncode != 0
    assert "in use" in result.stderr
    assert "Traceback" not in result.stderr


def test_sighup_stops_the_service():
    with run_server() as server:
        server.process.send_signal(signal.SIGHUP)
        assert server.process.wait(60) == 0
