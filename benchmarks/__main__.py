"""python -m benchmarks [SUITE ...]"""

import argparse
from importlib import import_module

from threadpoolctl import threadpool_limits

from benchmarks.timing import describe_machine

# Benchmarks of accuracy need real tables, so they are run separately, as their pages of the manual describe.
DEFAULT_SUITES = ("draws", "ranked", "cores", "survey", "interfaces", "tables", "client")
SUITES = (*DEFAULT_SUITES, "startup", "fairness", "load", "largest", "soak")

parser = argparse.ArgumentParser(prog="python -m benchmarks")
parser.add_argument("suites", nargs="*", choices=SUITES)
suites = parser.parse_args().suites or DEFAULT_SUITES
print(describe_machine())
with threadpool_limits(1):
    for suite in suites:
        if suite == "soak":
            import_module("benchmarks.load").run_soak_test()
        else:
            import_module(f"benchmarks.{suite}").main()
