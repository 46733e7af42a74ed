"""The embedded service, and the client in child processes."""

import asyncio
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from graphlib import TopologicalSorter

import grimp
import httpx
import numpy as np
import psutil
import pytest
from jupyter_client.manager import run_kernel

from levy_client import Client, LevyError, embedded
from tests.serving.test_openapi import EXAMPLES
from tests.support.server import find_free_port, wait_until
from tests.support.uploads import UPLOADS

pytestmark = pytest.mark.slow

DRAW = "levy.sample(process={'kind': 'gamma', 'mass': 4}, draws=20, seed=1).total_mass.shape"


def has_exited(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    return True


def test_service_is_private_works_in_an_event_loop_and_leaves_nothing_behind(tmp_path, monkeypatch):
    dead_proxy = f"http://127.0.0.1:{find_free_port()}"
    for name, value in {"TMPDIR": tmp_path, "LEVY_ROOT_PATH": "/elsewhere", "HTTP_PROXY": dead_proxy}.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.chdir(tmp_path)
    this_process = psutil.Process()
    before = set(this_process.children(recursive=True)), set(threading.enumerate()), dict(os.environ)

    async def use_client():
        with Client() as levy:
            (service,) = set(this_process.children()) - before[0]
            (address,) = (c.laddr for c in service.net_connections() if c.status == "LISTEN")
            anonymous_response = httpx.post(f"http://127.0.0.1:{address.port}/v1/sample", json={}, trust_env=False)
            return address.ip, anonymous_response.status_code, levy.moments(process={"kind": "gamma", "mass": 4})

    host, status, document = asyncio.run(use_client())
    assert (host, status, document["regions"][0]["mean"]) == ("127.0.0.1", 401, 4)
    assert set(this_process.children(recursive=True)) <= before[0]
    assert set(threading.enumerate()) <= before[1]
    assert (dict(os.environ), list(tmp_path.iterdir())) == (before[2], [])


def test_service_ignores_a_users_app_module_and_exits_with_a_killed_parent(tmp_path, pytestconfig):
    (tmp_path / "app.py").write_text(
        f"from levy_client import Client\nlevy = Client()\nprint({DRAW}, flush=True)\ninput()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), str(pytestconfig.rootpath)])}
    with subprocess.Popen([sys.executable, "app.py"], cwd=tmp_path, env=environment, **pipes) as caller:
        assert caller.stdout.readline() == "(20,)\n"
        (service,) = psutil.Process(caller.pid).children()
        caller.kill()
    assert wait_until(lambda: has_exited(service.pid))


def test_client_works_in_a_jupyter_kernel(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    with run_kernel(cwd=tmp_path) as kernel:
        cell = f"from levy_client import Client\nwith Client() as levy: assert {DRAW} == (20,)"
        reply = kernel.execute_interactive(cell, timeout=120)["content"]
    assert reply["status"] == "ok", reply


POOL_PROGRAM = """
import multiprocessing
import sys
from functools import partial

from levy_client import Client


def get_mean(client, mass):
    return (client or levy).moments(process={"kind": "gamma", "mass": mass})["regions"][0]["mean"]


def close_client(client, _):
    (client or levy).close()


if __name__ == "__main__":
    levy = Client()
    # This leaves a keep-alive connection for a fork to inherit.
    assert get_mean(levy, 1) == 1
    argument = None if sys.argv[1] == "fork" else levy
    masses = list(range(1, 361))
    with multiprocessing.get_context(sys.argv[1]).Pool(4) as pool:
        assert pool.map(partial(get_mean, argument), masses, chunksize=1) == masses
        pool.map(partial(close_client, argument), range(4))
    assert get_mean(levy, 2) == 2
"""


@pytest.mark.parametrize("start_method", ["fork", "forkserver"])
def test_child_processes_get_their_own_responses_and_do_not_stop_the_service(tmp_path, start_method):
    (tmp_path / "pool.py").write_text(POOL_PROGRAM)
    result = subprocess.run([sys.executable, tmp_path / "pool.py", start_method], capture_output=True, timeout=300)
    assert result.returncode == 0, result.stderr.decode()


def customize_startup(directory, monkeypatch, code):
    (directory / "sitecustomize.py").write_text(code)
    monkeypatch.setenv("PYTHONPATH", str(directory))


def test_output_of_the_service_does_not_disturb_the_client(tmp_path, monkeypatch):
    # Each amount exceeds the capacity of a pipe. The hook writes again whenever a request thread starts.
    code = """
import os, sys
os.write(1, b"8000\\n" * 10_000)
print("banner " * 20_000, end="")
sys.addaudithook(lambda event, _: event.startswith("_thread.start") and print("x" * 100_000, end="", flush=True))
"""
    customize_startup(tmp_path, monkeypatch, code)
    with Client(timeout=60) as levy:
        assert len(levy.sample(process={"kind": "gamma", "mass": 4}, draws=3)) == 3


@pytest.mark.parametrize(
    ("code", "timeout", "message"),
    [("import os; os._exit(1)", 120, "standard error"), ("import time; time.sleep(600)", 0.5, "within 0.5 s")],
)
def test_failed_or_hung_startup_raises_and_leaves_no_process(tmp_path, monkeypatch, code, timeout, message):
    customize_startup(tmp_path, monkeypatch, code)
    monkeypatch.setattr(embedded, "_STARTUP_TIMEOUT_SECONDS", timeout)
    children = set(psutil.Process().children())
    with pytest.raises(LevyError, match=message):
        Client()
    assert set(psutil.Process().children()) <= children


def get_mapped_paths(levy):
    return " ".join(mapping.path for mapping in psutil.Process(levy._service._process.pid).memory_maps())


def test_first_draw_loads_no_data_library_and_idle_time_loads_them_all():
    program = f"import sys, levy_client; levy = levy_client.Client(); {DRAW}; assert 'pandas' not in sys.modules"
    subprocess.run([sys.executable, "-c", program], check=True)
    with Client() as levy:
        assert "scipy/optimize" not in get_mapped_paths(levy)
        wait_until(
            lambda: all(name in get_mapped_paths(levy) for name in ("scipy/optimize", "scipy/stats", "pyarrow/_csv"))
        )


def test_lazily_imported_service_gives_the_results_of_a_server(levy):
    with Client() as lazy_levy:
        for path, body in (example.values for example in EXAMPLES):
            route = path.rpartition("/")[2]
            if route in ("sample", "features"):
                actual, expected = (getattr(client, route)(**body | {"seed": 1}) for client in (lazy_levy, levy))
                assert actual.table.equals(expected.table)
            else:
                actual = getattr(lazy_levy, route)(**body)
                seed = {"seed": actual["seed"]} if "seed" in actual else {}
                np.testing.assert_equal(actual, getattr(levy, route)(**body | seed))
        table, form_fields = UPLOADS["tally"]
        assert lazy_levy.tally(file=table, **form_fields) == levy.tally(file=table, **form_fields)


def test_modules_of_the_service_have_no_import_cycle():
    """Threads of the embedded service import modules concurrently, which a cycle would make unsafe."""
    graph = grimp.build_graph("app", exclude_type_checking_imports=True, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) > 400


@pytest.mark.slow
def test_concurrent_first_requests_import_what_they_need():
    def call_route(example):
        path, body = example.values
        return getattr(lazy_levy, path.rpartition("/")[2])(**body)

    first_of_each_route = {example.values[0]: example for example in reversed(EXAMPLES)}
    with Client() as lazy_levy, ThreadPoolExecutor(8) as pool:
        results = list(pool.map(call_route, first_of_each_route.values()))
    assert len(results) > 10
    assert all(results)
