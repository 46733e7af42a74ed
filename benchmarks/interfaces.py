"""Every route through JSON, an upload, Arrow, CSV and the Python client, on a small and a large input."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import orjson
import pandas as pd

import levy_client
from benchmarks.survey import BETA, LINEAR, encode_upload, make_kernel_beta, make_midpoint_grid
from benchmarks.timing import Client, measure_min_seconds, print_table, run_single_core_server

_LONG_FORM = {"layout": "long", "observation_column": "plot", "feature_column": "species"}


class Workload(NamedTuple):
    """A request's fields and, for a data route, a table and form that replace its `data` or `groups`."""

    fields: dict
    table: pd.DataFrame | None = None
    form: dict | None = None


class Case(NamedTuple):
    route: str
    unit: str
    sizes: tuple[int, int]
    make_workload: Callable[[int], Workload]
    has_tables: bool = True


def make_presence_matrix(plot_count, species_count, seed=0):
    """Return the elevation of each plot, and presences that peak at an elevation for each species."""
    rng, elevations = np.random.default_rng(seed), make_midpoint_grid(plot_count)
    peaks = np.maximum(rng.beta(0.3, 2, species_count), 2 / plot_count)
    probabilities = peaks * np.exp(-4 * abs(elevations[:, None] - rng.random(species_count)))
    presences = rng.random(probabilities.shape) < probabilities
    presences[:, 0] |= ~presences.any(axis=1)
    return elevations, presences[:, presences.any(axis=0)]


def make_long_frame(presences, **plot_columns):
    rows, columns = np.nonzero(presences)
    names = {"plot": [f"plot {row}" for row in rows], "species": [f"species {column}" for column in columns]}
    return pd.DataFrame(names | {name: values[rows] for name, values in plot_columns.items()})


def make_incidence_workload(species_count, **fields):
    _, presences = make_presence_matrix(200, species_count)
    data = {"observations": 200, "incidences": presences.sum(axis=0)}
    return Workload({"data": data} | fields, make_long_frame(presences), _LONG_FORM)


def make_diversity_workload(species_count):
    rng = np.random.default_rng(0)
    abundances = {f"habitat {index}": np.minimum(rng.zipf(1.6, species_count), 5000) for index in range(3)}
    groups = [{"name": name, "data": {"totals": totals}} for name, totals in abundances.items()]
    frame = pd.DataFrame({"species": [f"species {index}" for index in range(species_count)]} | abundances)
    return Workload({"groups": groups, "seed": 1}, frame, {"layout": "abundances"})


def make_occurrence_workload(plot_count):
    elevations, presences = make_presence_matrix(plot_count, 60)
    rows, columns = np.nonzero(presences)
    data = {"observations": plot_count, "row": rows, "column": columns, "covariates": elevations}
    form = _LONG_FORM | {"covariate_column": "elevation"}
    return Workload({"data": data}, make_long_frame(presences, elevation=elevations), form)


def make_survival_workload(subject_count):
    rng = np.random.default_rng(0)
    covariates = {f"marker_{index}": rng.normal(size=subject_count).round(3) for index in range(4)}
    failure = rng.weibull(1.3, subject_count) * 900 * np.exp(-0.3 * covariates["marker_0"])
    censoring = rng.uniform(200, 2000, subject_count)
    columns = {"time": np.ceil(np.minimum(failure, censoring)), "event": (failure < censoring).astype(int)}
    columns["group"] = rng.choice(["control", "treated"], subject_count)
    form = {"group_column": "group", "covariate_column": list(covariates)}
    return Workload({"data": columns | {"covariates": covariates}, "seed": 1}, pd.DataFrame(columns | covariates), form)


def make_wear_workload(unit_count):
    rng = np.random.default_rng(0)
    wear = (rng.gamma(4, 0.25, (unit_count, 15)) * rng.lognormal(0, 0.2, (unit_count, 1))).cumsum(axis=1)
    data = {
        "unit": np.repeat([f"unit {index}" for index in range(unit_count)], 15),
        "time": np.tile(100.0 * np.arange(1, 16), unit_count),
        "reading": wear.ravel().round(2),
    }
    return Workload({"data": data, "limit": 40, "start": 0}, pd.DataFrame(data), {})


def make_factorization_workload(row_count):
    rng = np.random.default_rng(0)
    matrix = rng.poisson(rng.gamma(0.5, 200, (row_count, 4)) @ rng.dirichlet(np.full(40, 0.3), 4) + 0.01)
    frame = pd.DataFrame(matrix, columns=[f"feature {index}" for index in range(40)])
    frame.insert(0, "sample", [f"sample {index}" for index in range(row_count)])
    return Workload({"data": {"matrix": matrix}, "seed": 1}, frame, {"layout": "observations_in_rows"})


def make_process_case(route, unit, sizes, make_fields, *, has_tables=False):
    return Case(route, unit, sizes, lambda size: Workload({"process": BETA} | make_fields(size)), has_tables)


CASES = [
    make_process_case("sample", "draws", (1, 2000), lambda count: {"draws": count, "seed": 1}, has_tables=True),
    make_process_case(
        "features", "rows", (100, 100_000), lambda count: {"observations": count, "seed": 1}, has_tables=True
    ),
    make_process_case("moments", "covariates", (50, 500), lambda count: {"process": make_kernel_beta(count)}),
    make_process_case(
        "distribution",
        "quantiles",
        (10, 1000),
        lambda count: {"process": BETA | {"concentration": LINEAR}, "probabilities": make_midpoint_grid(count)},
        has_tables=True,
    ),
    make_process_case("characteristic", "arguments", (10, 100), lambda count: {"u": np.linspace(0, 100, count)}),
    make_process_case(
        "truncation",
        "largest atoms",
        (100, 10_000),
        lambda count: {"truncation": {"method": "ranked", "atom_count": count}},
    ),
    make_process_case("components", "rounds", (100, 10_000), lambda count: {"rounds": count}),
    make_process_case("density", "weights", (100, 10_000), lambda count: {"weights": make_midpoint_grid(count)}),
    Case("tally", "species", (200, 20_000), make_incidence_workload, has_tables=False),
    Case("fit", "species", (200, 20_000), make_incidence_workload, has_tables=False),
    Case("posterior", "species", (200, 20_000), partial(make_incidence_workload, process=BETA), has_tables=False),
    Case("forecast", "species", (200, 20_000), make_incidence_workload),
    Case("diversity", "species", (100, 10_000), make_diversity_workload),
    Case("occurrence", "plots", (100, 1000), make_occurrence_workload),
    Case("survival", "subjects", (300, 100_000), make_survival_workload),
    Case("wear", "units", (10, 100), make_wear_workload),
    Case("factorization", "rows", (50, 500), make_factorization_workload),
]


def encode_json(fields):
    return orjson.dumps(fields, default=np.ndarray.tolist, option=orjson.OPT_SERIALIZE_NUMPY)


def make_calls(http, levy, case, workload):
    """Return a function for each interface, or None where the route lacks it."""
    path, method = f"/v1/{case.route}", getattr(levy, case.route)
    upload = None
    if workload.table is not None:
        options = {name: value for name, value in workload.fields.items() if name not in ("data", "groups")}
        form = workload.form | ({"request": encode_json(options).decode()} if options else {})
        upload = partial(http.send_request, path, *encode_upload(workload.table.to_csv(index=False).encode(), **form))
    if case.route == "tally":
        return None, upload, None, None, partial(method, file=workload.table, **workload.form)
    body = encode_json(workload.fields)
    tables = [partial(http.send_request, f"{path}?format={name}", body) for name in ("arrow", "csv")]
    return (
        partial(http.send_request, path, body),
        upload,
        *(tables if case.has_tables else (None, None)),
        partial(method, **workload.fields),
    )


def measure_milliseconds(call):
    """Return the best of three calls, or of two if they are slow."""
    seconds = measure_min_seconds(2, call)
    return 1e3 * (seconds if seconds > 0.3 else min(seconds, measure_min_seconds(1, call)))


def iterate_rows(http, levy):
    for case in CASES:
        for size in case.sizes:
            calls = make_calls(http, levy, case, case.make_workload(size))
            yield f"`{case.route}`", f"{size:,} {case.unit}", *(call and measure_milliseconds(call) for call in calls)


def main():
    with run_single_core_server() as server, levy_client.Client(server.url, progress=False) as levy:
        header = ["route", "input", "JSON", "upload", "Arrow", "CSV", "client"]
        print_table("Milliseconds per request", header, iterate_rows(Client(server), levy))
