"""Ranked weights through HTTP, against a batched approximate baseline in the same run.

The baseline is the method of Ferguson and Klass (1972) as the fastest published sampler, bayes-crm, approximates it:
the inverse tail integral is interpolated linearly on 1,001 geometrically spaced weights. Here it runs on batches of
draws, which is faster than that library's one call per draw. It runs in process, and its table is not timed.
"""

import math
import statistics
from functools import partial

import numpy as np
from scipy.integrate import cumulative_simpson

from benchmarks.draws import BETA
from benchmarks.timing import Client, measure_min_seconds, measure_rng_seconds, print_table, run_single_core_server
from tests.support.factories import build_sampler
from tests.support.server import run_server

ATOM_COUNT = 10**7
REPEAT_COUNT = 9
GRID_POINT_COUNT = 1001
BATCH_ITEMS = 131_072

THRESHOLD_CASES = [
    ("beta, c = 1", BETA | {"concentration": 1}, {}),
    ("beta, c = 5", BETA, {}),
    ("gamma", {"kind": "gamma", "mass": 10}, {}),
    ("beta, c = 3, discount 0.35, tolerance 1e-3", BETA | {"concentration": 3, "discount": 0.35}, {"tolerance": 1e-3}),
]
COUNT_CASES = [(f"the {count:,} largest, beta, c = 5", BETA, {"atom_count": count}) for count in (100, 1000)]


def make_tail_table(method, min_weight):
    """Return the expected number of atoms above each of a descending grid of weights, and the grid."""
    max_weight = min(method.law.observation.weight_bound * (1 - 1e-12), 40)
    weights = np.geomspace(max_weight, min_weight, GRID_POINT_COUNT)
    density = method.base.mass * method.law.density(weights, method.base.parameter_function.minimum)
    counts = cumulative_simpson(density * weights, x=-np.log(weights), initial=0)
    return np.maximum.accumulate(counts), weights


def make_baseline(method, draw_count):
    """Return a function that samples `draw_count` draws with the baseline."""
    counts, weights = make_tail_table(method, 1e-10 if method.has_fixed_count else method.size)
    # A row must reach the threshold. Four standard deviations leave 1 draw in 10,000 short, which is ignored.
    width = int(method.size if method.has_fixed_count else counts[-1] + 4 * math.sqrt(counts[-1]))
    batch_size = BATCH_ITEMS // width

    def sample_draws():
        rng = np.random.default_rng(1)
        for start in range(0, draw_count, batch_size):
            arrivals = rng.standard_exponential((min(batch_size, draw_count - start), width)).cumsum(axis=1)
            np.interp(arrivals if method.has_fixed_count else arrivals[arrivals < counts[-1]], counts, weights)

    return sample_draws


def measure_case(clients, process, truncation):
    """Return the baseline's time per atom in RNG times, and the speed-up of each client's server over it."""
    body = {"process": process, "truncation": {"method": "ranked"} | truncation, "include": ["weights"]}
    method = build_sampler(**body).method
    draw_count = round(ATOM_COUNT / method.expected_atom_count)
    body |= {"draws": draw_count, "seed": 1}
    requests = [partial(client.send_request, "/v1/sample?format=arrow_lists", body) for client in clients]
    workloads = [make_baseline(method, draw_count), *requests]
    times = [[measure_min_seconds(1, workload) for workload in workloads] for _ in range(REPEAT_COUNT)]
    baseline_seconds, *service_seconds = np.min(times, axis=0).tolist()
    speed_ups = [baseline_seconds / seconds for seconds in service_seconds]
    return baseline_seconds / ATOM_COUNT / measure_rng_seconds(), *speed_ups


def main():
    # The client and the baseline run off the core of the single-core server.
    with run_server() as default_server, run_single_core_server() as single_core_server:
        clients = Client(single_core_server), Client(default_server)
        rows = [(name, *measure_case(clients, *request)) for name, *request in THRESHOLD_CASES + COUNT_CASES]
    threshold_speed_ups = np.array([row[2:] for row in rows[: len(THRESHOLD_CASES)]])
    rows.append(("geometric mean of the threshold rows", None, *map(statistics.geometric_mean, threshold_speed_ups.T)))
    header = ["weights", "baseline, RNG times per atom", "speed-up on one core", "speed-up on all cores"]
    print_table("Ranked weights as `arrow_lists`", header, rows)
