"""Sampling speed through HTTP, and against the algorithms as the papers state them.

The unit is the RNG time of `benchmarks.timing.measure_rng_seconds`, measured in the same run.
"""

import statistics
from functools import partial

import numpy as np
import orjson

from benchmarks.timing import (
    Client,
    measure_min_seconds,
    measure_rng_seconds,
    print_table,
    run_single_core_server,
)
from tests.support.factories import build_sampler, concatenate_chunks, iterate_sampler_chunks

BETA = {"kind": "beta", "mass": 10, "concentration": 5}
REPEAT_COUNT = 7

_INCREASING_VALUES = {"values": [2, 7]}
_COARSE = {"tolerance": 1e-3}
MASS_CASES = {
    "beta, c = 5": {"process": BETA},
    "beta, c = 0.5": {"process": BETA | {"concentration": 0.5}},
    "gamma": {"process": {"kind": "gamma", "mass": 10}},
    "beta, discount 0.35, tolerance 1e-3": {"process": BETA | {"discount": 0.35}, "truncation": _COARSE},
    "beta, discount −2": {"process": BETA | {"discount": -2}},
    "beta, mass 1,000, c = 50": {"process": BETA | {"mass": 1000, "concentration": 50}},
    "beta, 15 atoms a draw": {"process": BETA | {"mass": 2, "concentration": 1}, "truncation": _COARSE},
    "beta, step c from 2 to 7": {
        "process": BETA | {"concentration": {"kind": "step", "edges": [0.5]} | _INCREASING_VALUES}
    },
    "beta, linear c from 2 to 7": {
        "process": BETA | {"concentration": {"kind": "linear", "knots": [0, 1]} | _INCREASING_VALUES}
    },
    "beta, `stick_breaking`": {"process": BETA, "truncation": {"method": "stick_breaking"}},
    "beta, `finite`, 700 atoms": {"process": BETA, "truncation": {"method": "finite", "atom_count": 700}},
    "beta, 500 fixed atoms": {
        "process": BETA | {"fixed_atoms": [{"mass": 0.1}] * 500},
        "truncation": {"rounds": 1},
    },
}


def size_request(body, atoms):
    """Return the request with enough draws for about `atoms` atoms, and its expected atom count."""
    sampler = build_sampler(**body)
    atoms_per_draw = sampler.method.expected_atom_count + len(sampler.process.fixed)
    draws = max(1, round(atoms / atoms_per_draw))
    return body | {"draws": draws, "seed": 1}, draws * atoms_per_draw


def measure_relative_time(work, item_count, repeat_count=REPEAT_COUNT):
    """Return the time per item in RNG times. The two measurements alternate, so both see the same machine load."""
    seconds, rng_seconds = map(
        min, zip(*[(measure_min_seconds(1, work), measure_rng_seconds()) for _ in range(repeat_count)], strict=True)
    )
    return seconds / item_count / rng_seconds


def iterate_http_rows(client):
    def measure_sampling(body, atoms, format_name):
        body, atoms = size_request(body, atoms)
        return measure_relative_time(lambda: client.send_request(f"/v1/sample?format={format_name}", body), atoms)

    def measure_features(body):
        send_request = partial(client.send_request, "/v1/features?format=arrow", body | {"seed": 1})
        return measure_relative_time(send_request, body["process"]["mass"] * body["observations"] * body["draws"])

    for name, body in MASS_CASES.items():
        yield f"masses as Arrow: {name}", measure_sampling(body | {"include": []}, 1e7, "arrow")
    yield "atoms and weights as Arrow: beta, c = 5", measure_sampling({"process": BETA}, 1e7, "arrow")

    samples = concatenate_chunks(iterate_sampler_chunks(build_sampler(process=BETA), 12))
    encoding = measure_relative_time(
        lambda: [orjson.dumps(samples[name], option=orjson.OPT_SERIALIZE_NUMPY) for name in ("atoms", "weights")],
        len(samples["weights"]),
        repeat_count=100,
    )
    yield f"the same as JSON (orjson alone: {encoding:.1f})", measure_sampling({"process": BETA}, 3e6, "json")
    yield "the same as CSV", measure_sampling({"process": BETA}, 3e6, "csv")

    tall = {"process": BETA | {"concentration": 1}, "observations": 10_000, "draws": 100}
    yield "feature matrices of 10,000 rows, c = 1, as Arrow, per entry", measure_features(tall)
    short = {"process": BETA, "observations": 10, "draws": 10_000}
    yield "feature matrices of 10 rows, c = 5, as Arrow, per entry", measure_features(short)


def sample_rounds_naively(rng, mass, c, rounds):
    """Wang and Carin's algorithm as published: a Poisson count for every round."""
    k = np.arange(rounds)
    return rng.beta(1, c + np.repeat(k, rng.poisson(mass * c / (c + k))))


def sample_sticks_naively(rng, mass, c, rounds):
    """Paisley et al.'s construction as published: an atom of round i breaks i sticks."""
    sticks = (rng.beta(1, c, (count, i)) for i, count in enumerate(rng.poisson(mass, rounds), 1))
    return np.concatenate([breaks[:, -1] * np.prod(1 - breaks[:, :-1], axis=1) for breaks in sticks])


def iterate_engine_rows():
    rng = np.random.default_rng(1)
    for method, naive_sampler in (("rounds", sample_rounds_naively), ("stick_breaking", sample_sticks_naively)):
        sampler = build_sampler(process=BETA, truncation={"method": method}, include=[])
        rounds, atoms = int(sampler.method.size), sampler.method.compute_expected_atom_count()
        engine_time = measure_relative_time(
            lambda sampler=sampler: list(iterate_sampler_chunks(sampler, 10_000)), 10_000 * atoms
        )
        naive_time = measure_relative_time(
            lambda naive_sampler=naive_sampler, rounds=rounds: naive_sampler(rng, 10, 5, rounds), atoms
        )
        yield f"`{method}`", f"{rounds:,}", atoms, engine_time, naive_time


def main():
    print(f"The RNG time is {measure_rng_seconds() * 1e9:.2f} ns.")
    with run_single_core_server() as server:
        client = Client(server)
        print_table("Through HTTP", ["work", "RNG times per atom"], iterate_http_rows(client))
        for route, body in (("/health", None), ("/v1/sample", {"process": BETA})):
            seconds = [measure_min_seconds(1, partial(client.send_request, route, body)) for _ in range(1000)]
            print(f"\nThe median `{route}` takes {statistics.median(seconds) * 1e3:.2f} ms.")
    header = ["method", "rounds", "atoms a draw", "engine", "as published, in NumPy"]
    print_table("In process: beta, mass 10, c = 5, in RNG times per atom", header, iterate_engine_rows())
