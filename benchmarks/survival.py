"""The speed of the survival route, against R's `coxph` and lifelines where they are installed.

python -m benchmarks.survival [--lifelines-python PATH] [--million]

All figures are CPU seconds on one thread, the best of several runs.
"""

import argparse
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import httpx
import numpy as np
import pyarrow as pa
import pyarrow.csv
from threadpoolctl import threadpool_limits

from app.engine.models.survival.regression.diagnostics import count_concordant_pairs
from app.engine.models.survival.regression.fit import fit_cox_models, select_design
from app.schemas.survival.request import SurvivalRequest
from benchmarks.timing import describe_machine, print_table, record_readings
from tests.support.server import run_server

REPEAT_COUNT = 3
# Each program reads the file that is its argument, and prints the CPU seconds of its fastest fit.
COXPH_PROGRAM = f"""
library(survival); data <- read.csv(commandArgs(TRUE)[1])
cat(min(replicate({REPEAT_COUNT}, sum(system.time(coxph(Surv(time, event) ~ ., data))[1:2]))))
"""
LIFELINES_PROGRAM = f"""
import sys, time, timeit, lifelines, pandas
data = pandas.read_csv(sys.argv[1])
fit = lambda: lifelines.CoxPHFitter().fit(data, "time", "event")
print(min(timeit.repeat(fit, timer=time.process_time, number=1, repeat={REPEAT_COUNT})))
"""


def simulate_table(row_count, covariate_count, group_count):
    """Return columns with about 70% events and few ties. Covariates have four decimals."""
    rng = np.random.default_rng(0)
    covariates = rng.normal(size=(covariate_count, row_count)).round(4)
    lifetime = rng.exponential(size=row_count) / np.exp(np.linspace(-0.3, 0.3, covariate_count) @ covariates)
    censoring = rng.exponential(2.5, row_count)
    columns = {"time": np.minimum(lifetime, censoring).round(8), "event": (lifetime < censoring).astype(int)}
    columns["group"] = np.arange(row_count) % group_count
    return columns | {f"x{index}": values for index, values in enumerate(covariates)}


def encode_csv(columns):
    sink = pa.BufferOutputStream()
    pyarrow.csv.write_csv(pa.table(columns), sink)
    return sink.getvalue().to_pybytes()


def time_engine_fit(columns):
    """Time what `coxph` does: the design matrix, the coefficients with their intervals, and the concordance."""
    covariates = {name: values for name, values in columns.items() if name.startswith("x")}
    fields = {"time": columns["time"], "event": columns["event"], "group": columns["group"].tolist()}
    data = SurvivalRequest(data=fields | {"covariates": covariates}).build_data()
    seconds = []
    for _ in range(REPEAT_COUNT):
        start = time.process_time()
        (posterior,) = fit_cox_models(data, select_design(data, 0, {})).posteriors
        count_concordant_pairs(posterior.likelihood.risk_sets, posterior.likelihood.linear_predictor)
        seconds.append(time.process_time() - start)
    return min(seconds)


def time_upload(server, columns, repeat_count=REPEAT_COUNT):
    """Return the server's CPU seconds for a whole request with default options, its draws, and its MiB over idle."""
    form = {"group_column": "group", "covariate_column": [name for name in columns if name.startswith("x")]}
    content, seconds, idle_memory = encode_csv(columns), [], server.get_memory_bytes()
    with record_readings(server.get_memory_bytes) as memory:
        for _ in range(repeat_count):
            start = server.get_cpu_seconds()
            response = httpx.post(f"{server.url}/v1/survival", data=form, files={"file": content}, timeout=120)
            seconds.append(server.get_cpu_seconds() - start)
    return min(seconds), response.raise_for_status().json()["draws"], (max(memory) - idle_memory) / 2**20


def time_peer(command, columns):
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "cohort.csv"
        path.write_bytes(encode_csv(columns))
        environment = ["env", "OPENBLAS_NUM_THREADS=1", "OMP_NUM_THREADS=1"]
        return float(subprocess.run([*environment, *command, path], capture_output=True, check=True).stdout)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lifelines-python", help="A Python interpreter that has lifelines.")
    parser.add_argument("--million", action="store_true", help="Also upload a million rows.")
    arguments = parser.parse_args()
    print(describe_machine())
    cohort = simulate_table(100_000, 19, 2)
    with threadpool_limits(1):
        fit_seconds = time_engine_fit(cohort)
    rows = [["fit", fit_seconds, None, None]]
    if shutil.which("Rscript"):
        rows.append(["coxph", time_peer(["Rscript", "-e", COXPH_PROGRAM], cohort), None, None])
    if arguments.lifelines_python:
        rows.append(["lifelines", time_peer([arguments.lifelines_python, "-c", LIFELINES_PROGRAM], cohort), None, None])
    with run_server() as server:
        rows.append(["whole upload", *time_upload(server, cohort)])
        rows.append(["2,000 rows in 100 groups", *time_upload(server, simulate_table(2000, 0, 100), 1)])
        if arguments.million:
            rows.append(["1,000,000 rows, 5 terms", *time_upload(server, simulate_table(1_000_000, 4, 2), 1)])
    header = ["case", "CPU seconds", "draws", "MiB over idle", "relative to the fit"]
    print_table("100,000 subjects and 20 terms, unless stated", header, ([*row, row[1] / fit_seconds] for row in rows))


if __name__ == "__main__":
    main()
