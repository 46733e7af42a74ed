"""Timings of every process route, law, method and format at two sizes, to reveal costs that are disproportionate."""

from functools import partial

import httpx
import numpy as np

from app.engine.processes.truncation.registry import get_methods
from benchmarks.draws import BETA, measure_relative_time, size_request
from benchmarks.timing import Client, measure_min_seconds, measure_rng_seconds, print_table, run_single_core_server
from tests.support.factories import build_process, build_sampler, iterate_sampler_chunks, sample_features

GAMMA = {"kind": "gamma", "mass": 40}
STEP = {"kind": "step", "edges": [0.3, 0.6], "values": [1, 8, 3]}
LINEAR = {"kind": "linear", "knots": [0, 1], "values": [1, 8]}
UNIT = {"kind": "uniform", "low": 0, "high": 1}
DECAYS = {"kind": "gamma", "shape": 3, "scale": 2}
FORMATS = ("arrow", "json", "csv")
PROCESSES = {
    "beta": BETA,
    "beta, discount 0.2": BETA | {"discount": 0.2},
    "beta, discount −2": BETA | {"discount": -2, "concentration": 100},
    "beta, step c": BETA | {"concentration": STEP},
    "beta, linear c": BETA | {"concentration": LINEAR},
    "beta, linear c, normal base": BETA | {"concentration": LINEAR, "base": {"kind": "normal", "mean": 0, "std": 1}},
    "beta, linear c, power base": BETA | {"concentration": LINEAR, "base": {"kind": "power", "high": 1, "exponent": 2}},
    "beta, piecewise base": BETA | {"base": {"kind": "piecewise", "edges": [0, 1, 5], "probabilities": [0.7, 0.3]}},
    "gamma": GAMMA,
    "gamma, discount 0.2": GAMMA | {"discount": 0.2},
    "gamma, linear θ": GAMMA | {"scale": LINEAR},
}


def make_kernel_beta(covariates, kind="exponential", centers=UNIT, decay=4, dimension=1):
    points = np.random.default_rng(0).random((covariates, dimension)).squeeze().tolist()
    return BETA | {
        "kind": "kernel_beta",
        "covariates": points,
        "kernel": {"kind": kind, "centers": centers, "decay": decay},
    }


def make_midpoint_grid(count):
    return (np.arange(count) + 0.5) / count


def make_survey_data(features, observations):
    incidences = np.minimum(np.random.default_rng(0).zipf(1.6, features), observations)
    return {"observations": observations, "incidences": incidences.tolist()}


def encode_upload(table, **form):
    request = httpx.Request("POST", "http://127.0.0.1", files={"file": table}, data=form)
    return request.read(), {"content-type": request.headers["content-type"]}


def make_long_table(rows):
    rng = np.random.default_rng(0)
    lines = map(
        "plot_{},species_{},{}".format,
        rng.integers(5000, size=rows),
        rng.zipf(1.3, rows) % 10**5,
        rng.integers(1, 9, rows),
        strict=False,
    )
    return encode_upload(
        "\n".join(["plot,species,count", *lines]).encode(),
        layout="long",
        observation_column="plot",
        feature_column="species",
        value_column="count",
    )


def iterate_draw_requests():
    """Yield each case's label, request and number of output values per atom."""
    for name, process in PROCESSES.items():
        for method in get_methods(build_process(process)):
            size = {"atom_count": 700} if method.has_fixed_count else {"tolerance": 1e-5}
            yield (
                f"{name}, `{method.name}` by `{next(iter(size))}`",
                {"process": process, "truncation": {"method": method.name} | size},
                1,
            )
    yield "gamma, `terms`", {"process": GAMMA, "truncation": {"rounds": 10**5, "terms": 3}}, 1
    yield "beta, 1 round (10 atoms a draw)", {"process": BETA, "truncation": {"rounds": 1}}, 1
    yield "beta, one draw of a million atoms", {"process": BETA | {"mass": 14_400}}, 1
    yield "beta, 500 fixed atoms", {"process": BETA | {"fixed_atoms": [{"mass": 0.1}] * 500}}, 1
    yield (
        "the 10 largest, discount 0.83",
        {"process": BETA | {"discount": 0.83}, "truncation": {"method": "ranked", "atom_count": 10}},
        1,
    )
    marked_atoms = [{"mass": 0.1, "center": i / 500, "decay": 9} for i in range(500)]
    yield (
        "kernel beta, 500 atoms with marks, per local weight",
        {"process": make_kernel_beta(10) | {"fixed_atoms": marked_atoms}},
        10,
    )
    yield "beta, logs and rounds", {"process": BETA, "include": ["log_weights", "round_index"]}, 1
    yield (
        "beta, 20 regions, per atom and region",
        {"process": BETA, "include": [], "regions": [{"low": i / 20} for i in range(20)]},
        20,
    )
    yield (
        "beta, 700 times, per atom or time",
        {"process": BETA, "include": [], "times": np.linspace(0, 1, 700).tolist()},
        2,
    )
    for covariates in (10, 1000):
        yield (
            f"kernel beta, {covariates:,} covariates, per local weight",
            {"process": make_kernel_beta(covariates)},
            covariates,
        )


def iterate_draw_rows(client):
    for name, body, values_per_atom in iterate_draw_requests():
        small = measure_min_seconds(5, partial(client.send_request, "/v1/sample", body | {"seed": 1}))
        large, atoms = size_request(body, 1e6 / values_per_atom)
        sampler = build_sampler(**body)
        operations = [lambda sampler=sampler, large=large: all(iterate_sampler_chunks(sampler, large["draws"]))]
        operations.append(partial(client.send_request, "/v1/sample", large | {"include": []}))
        operations += [partial(client.send_request, f"/v1/sample?format={kind}", large) for kind in FORMATS]
        yield (
            name,
            small * 1e3,
            *(measure_relative_time(operation, atoms * values_per_atom, repeat_count=2) for operation in operations),
        )


def iterate_complete_rows(client):
    processes = {name: PROCESSES[name] for name in ("beta", "beta, linear c", "gamma", "gamma, discount 0.2")}
    for name, process in (processes | {"beta, discount 0.9": BETA | {"discount": 0.9}}).items():
        for times, draws in ((0, 20_000), (1000, 100)):
            body = {"process": process, "truncation": {"method": "complete"}, "seed": 1}
            body |= {"times": np.linspace(0, 1, times).tolist()} if times else {}
            small = measure_min_seconds(3, partial(client.send_request, "/v1/sample", body))
            calls = [
                partial(client.send_request, f"/v1/sample?format={kind}", body | {"draws": draws}) for kind in FORMATS
            ]
            label = f"{name}, {times:,} times" if times else f"{name}, totals"
            yield (
                label,
                small * 1e3,
                *(measure_relative_time(call, draws * max(times, 1), repeat_count=2) for call in calls),
            )


def iterate_feature_rows(client):
    cases = {
        "beta, 10 rows": {"process": BETA, "observations": 10, "draws": 10_000},
        "beta, 100,000 rows": {"process": BETA, "observations": 100_000, "draws": 1},
        "stable-beta, 1,000 rows": {"process": BETA | {"discount": 0.5}, "observations": 1000, "draws": 100},
        "gamma, 1,000 rows": {"process": GAMMA, "observations": 1000, "draws": 40},
        "kernel beta, 4,096 rows": {"process": make_kernel_beta(4096, centers=None, decay=1, dimension=2), "draws": 40},
    }
    for name, body in cases.items():
        entries, body = len(sample_features(**body)["row"]), body | {"seed": 1}
        calls = [partial(client.send_request, f"/v1/features?format={kind}", body) for kind in FORMATS]
        yield name, *(measure_relative_time(call, entries, repeat_count=2) for call in calls)


def iterate_other_requests():
    """Yield each case's route, label and two requests: a typical size, and at least ten times that."""
    for name, process in (
        ("beta", BETA),
        ("beta, discount 0.2, linear c", BETA | {"discount": 0.2, "concentration": LINEAR}),
    ):
        yield (
            "truncation",
            f"{name}: tolerance; risk",
            [
                {"process": process, "truncation": truncation}
                for truncation in ({}, {"risk": 0.01, "observations": 10**4})
            ],
        )
        yield (
            "moments",
            f"{name}: 100; 1,000 regions",
            [{"process": process, "regions": [{"low": i / n} for i in range(n)]} for n in (100, 1000)],
        )
        yield (
            "truncation",
            f"{name}: the 100; 10,000 largest",
            [{"process": process, "truncation": {"method": "ranked", "atom_count": n}} for n in (100, 10_000)],
        )
        yield (
            "distribution",
            f"{name}: 10; 1,000 masses and quantiles",
            [
                {
                    "process": process,
                    "at": (20 * make_midpoint_grid(n)).tolist(),
                    "probabilities": make_midpoint_grid(n).tolist(),
                }
                for n in (10, 1000)
            ],
        )
        yield "components", f"{name}: 1,000; 10,000 rounds", [{"process": process, "rounds": n} for n in (1000, 10_000)]
        yield (
            "density",
            f"{name}: 1,000; 10,000 weights",
            [{"process": process, "weights": np.linspace(0.01, 0.99, n).tolist()} for n in (1000, 10_000)],
        )
        yield (
            "characteristic",
            f"{name}: 10; 100 u up to 1,000",
            [{"process": process, "u": np.linspace(0, 1000, n).tolist()} for n in (10, 100)],
        )
    kernels = {
        f"{kind}, {label} decay": {"kind": kind, "decay": decay}
        for kind in ("exponential", "gaussian", "box")
        for label, decay in (("fixed", 4), ("random", DECAYS))
    }
    kernels["centres at the covariates"] = {"centers": None}
    for kind in ("exponential", "gaussian", "box"):
        kernels[f"{kind}, centres in the plane"] = {"kind": kind, "centers": UNIT | {"low": [0, 0]}, "dimension": 2}
    for name, options in kernels.items():
        yield (
            "moments",
            f"kernel beta, {name}: 100; 1,000 covariates",
            [{"process": make_kernel_beta(n, **options)} for n in (100, 1000)],
        )
    yield (
        "moments",
        "kernel beta, not pairwise: 3,000; 30,000 covariates",
        [{"process": make_kernel_beta(n, centers=None), "pairwise": False} for n in (3000, 30_000)],
    )
    yield (
        "characteristic",
        "kernel beta: 10; 100 covariates",
        [{"process": make_kernel_beta(n), "u": [[10 / n] * n] * 10} for n in (10, 100)],
    )


def iterate_other_rows(client):
    for route, name, bodies in iterate_other_requests():
        yield (
            f"`{route}`",
            name,
            *(measure_min_seconds(2, partial(client.send_request, f"/v1/{route}", body)) * 1e3 for body in bodies),
        )


def main():
    with run_single_core_server() as server:
        client = Client(server)
        header = ["work", "one draw, ms", "engine", "masses alone", "Arrow", "JSON", "CSV"]
        print_table("Draws, in RNG times per atom", header, iterate_draw_rows(client))
        header = ["work", "one draw, ms", "Arrow", "JSON", "CSV"]
        print_table("Method `complete`, in RNG times per mass", header, iterate_complete_rows(client))
        print_table(
            "Feature matrices, in RNG times per entry", ["work", "Arrow", "JSON", "CSV"], iterate_feature_rows(client)
        )
        title = f"Other routes, in ms (the RNG time is {measure_rng_seconds() * 1e9:.2f} ns)"
        print_table(title, ["route", "work", "first", "second"], iterate_other_rows(client))
