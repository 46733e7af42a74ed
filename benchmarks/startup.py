"""The time from `import levy_client` to the first draw, over that of importing the libraries that it needs."""

import subprocess
import sys
import time

import numpy as np
import psutil

from benchmarks.timing import print_table

REPEAT_COUNT = 7
BASELINE = "import fastapi, uvicorn, pyarrow, scipy.special"
FIRST_DRAW = """
import levy_client
levy = levy_client.Client()
levy.sample(process={"kind": "beta", "mass": 2}).weights
"""


def time_program(program):
    """Return the wall seconds, and the CPU seconds of all processes, until a new interpreter has run `program`."""
    command = [sys.executable, "-c", f"{program}\nprint(flush=True); input()"]
    start = time.perf_counter()
    with psutil.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        wall_seconds = time.perf_counter() - start
        cpu_seconds = sum(sum(each.cpu_times()[:2]) for each in [process, *process.children(recursive=True)])
        process.communicate(b"\n")
    assert process.returncode == 0
    return wall_seconds, cpu_seconds


def main():
    # The axes are the repeat, the program and the clock.
    seconds = np.array([[time_program(BASELINE), time_program(FIRST_DRAW)] for _ in range(REPEAT_COUNT)])
    ratios = np.median(seconds[:, 1] / seconds[:, 0], axis=0)
    rows = zip(("wall", "CPU"), *np.median(seconds, axis=0), ratios, strict=True)
    print_table("Start-up of the embedded client", ["clock", "imports, s", "first draw, s", "median ratio"], rows)
