"""The programs in examples/."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pytest
from dask.distributed import Client, LocalCluster

from examples.dask_replicas import submit_job
from tests.support.server import run_server

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[2] / "examples"
EXPECTED = {
    "choose_truncation.py": r"rounds: keep [\d,]+ rounds.*\n.* is 1\.0000%",
    "compare_arms.py": r"treatment gains [\d.]+ weeks \(95% interval",
    "dask_replicas.py": r"50,000 draws, with a mean mass of (10\.0|9\.9)",
    "find_communities.py": r"4 communities were found",
    "forecast_species.py": r"90 more plots: [\d.]+ new species",
    "inpaint_image.py": r"(?s)beta process: .* PSNR [23]\d.*dictionary elements",
    "map_species.py": r"(?s)Position saves \d+%.*@.*Expected new species",
    "million_draws.py": r"(?s)1,000,000 draws.*mean +(2\.00|1\.99)\d* +(0\.50|0\.49)",
    "spatial_masks.py": r"\.+#{4,}",
    "wear_paths.py": r"(?s)A new pad lasts \d\d,000 km.*km left.*A simulated pad",
}


@pytest.mark.parametrize("name", sorted(path.name for path in EXAMPLES.glob("*.py")))
def test_example_succeeds_and_prints_its_result(server, name):
    environment = os.environ | {"LEVY_URL": server.url}
    result = subprocess.run([sys.executable, EXAMPLES / name], env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert re.search(EXPECTED[name], result.stdout), result.stdout


@pytest.mark.parametrize("kills_replica", [False, True])
def test_job_split_by_dask_equals_the_single_request(server, client, kills_replica):
    job = {"process": {"kind": "beta", "mass": 10, "concentration": 5}, "draws": 3001, "seed": 7}
    expected = pa.ipc.open_stream(client.post("/v1/sample?format=arrow_lists", json=job).content).read_all()
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with run_server() as second, LocalCluster(**options) as local, Client(local) as cluster:
        futures = submit_job(cluster, job, [server.url, second.url], draws_per_task=37)
        if kills_replica:
            cluster.gather(futures[:4])
            second.workers[0].kill()
            second.process.terminate()
        tables = cluster.gather(futures)
        request_count = second.log.count("/v1/sample")
    assert pa.concat_tables(tables).equals(expected)
    assert 0 < request_count < 41 if kills_replica else request_count == 41
