import io
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

PLOTS_CSV = (Path(__file__).parents[2] / "examples/plots.csv").read_bytes()
FORM_FIELDS = {"layout": "observations_in_rows"}
KNOWN_PROCESS = {"kind": "beta", "mass": 6, "concentration": 3, "discount": -0.5}
ABUNDANCES = [120, 60, 33, 20, 9, 7, 4, 3, 2, 2, 2, 1, 1, 1, 1, 1]


@pytest.fixture(scope="module")
def tally(client):
    return client.post("/v1/tally", files={"file": PLOTS_CSV}, data=FORM_FIELDS).json()


@pytest.mark.parametrize("fixed_discount", [None, -0.01])
def test_fit_is_treated_as_exact_only_on_request(post_json, tally, fixed_discount):
    fit, estimated = post_json("fit", **tally, discount=fixed_discount), post_json("forecast", **tally)
    assert post_json("forecast", **tally, **fit) == post_json("forecast", **tally, process=fit["process"]) == estimated
    exact = post_json("forecast", **tally, **fit, process_is_known=True)
    assert (estimated["basis"], exact["basis"]) == ("data", "process")
    assert 0 < estimated["richness"]["probability_finite"] < 1
    assert exact["richness"]["probability_finite"] == (fixed_discount is not None)


def test_fit_without_data_is_averaged_over_its_covariance(post_json, tally):
    fit = post_json("fit", **tally)
    uncertain, exact = post_json("forecast", **fit, more=300), post_json("forecast", process=fit["process"], more=300)
    assert (uncertain["basis"], uncertain["seen"]) == ("fit", 0)
    assert 0.01 < uncertain["richness"]["probability_finite"] < 0.95
    (wide,), (narrow,) = uncertain["forecast"], exact["forecast"]
    assert wide["low"] < narrow["low"] < narrow["high"] < wide["high"]
    assert post_json("forecast", **post_json("fit", **tally, discount=0))["richness"]["probability_finite"] == 0


def test_posterior_gives_the_forecast_of_its_prior_and_data(post_json):
    first = {"observations": 4, "labels": ["oak", "ash"], "incidences": [4, 1]}
    second = {"observations": 3, "labels": ["elm", "oak"], "incidences": [2, 1]}
    both = {"observations": 7, "labels": ["oak", "ash", "elm"], "incidences": [5, 1, 2]}
    direct = post_json("forecast", process=KNOWN_PROCESS, data=both, more=9)
    for earlier, later in ((both, None), (first, second)):
        piped = post_json("forecast", **post_json("posterior", process=KNOWN_PROCESS, data=earlier), data=later, more=9)
        assert piped["forecast"][0] == pytest.approx(direct["forecast"][0])
        assert (piped["seen"], piped["richness"]["median"]) == (3, direct["richness"]["median"])


def test_known_process_needs_no_data(post_json):
    response = post_json("forecast", process={"kind": "beta", "mass": 2}, more=3)
    assert response["forecast"][0]["new_features"] == pytest.approx(2 * (1 + 1 / 2 + 1 / 3))
    assert (response["seen"], response["coverage"], response["rarefaction"]) == (0, 0, [])


def test_counts_are_forecast_as_individuals_in_any_form(client, post_json):
    response = post_json("forecast", data={"totals": ABUNDANCES})
    assert (response["unit"], response["sample_size"]) == ("individuals", 267)
    assert response["coverage_low"] < 1 - 5 / 267 < response["coverage_high"]
    assert response["richness"]["chao"] == pytest.approx(16 + 266 / 267 * 5**2 / (2 * 3))
    assert post_json("forecast", data={"observations": 1, "incidences": [1] * 16, "totals": ABUNDANCES}) == response
    plots = {"observations": 9, "incidences": np.minimum(ABUNDANCES, 9).tolist(), "totals": ABUNDANCES}
    assert post_json("forecast", data=plots, unit="individuals") == response
    assert post_json("forecast", data=plots)["unit"] == "observations"
    table = "species,n\n" + "".join(f"s{index},{count}\n" for index, count in enumerate(ABUNDANCES))
    uploaded = client.post("/v1/forecast", files={"file": table}, data={"layout": "abundances", "value_column": "n"})
    assert uploaded.json().items() >= response.items()


@pytest.mark.parametrize(
    ("route", "fields"), [("fit", {}), ("forecast", {}), ("posterior", {"process": KNOWN_PROCESS})]
)
def test_zeros_are_dropped_with_their_labels_and_totals(post_json, route, fields):
    clean = {"observations": 9, "labels": list("abcde"), "incidences": [9, 4, 2, 1, 1], "totals": [30, 4, 2, 1, 3]}
    padded = {"labels": ["", *"abcde", "a"], "incidences": [0, 9, 4, 2, 1, 1, 0], "totals": [0, 30, 4, 2, 1, 3, 0]}
    assert post_json(route, data=clean | padded, **fields) == post_json(route, data=clean, **fields)


def test_pool_size_bounds_every_count(post_json, tally):
    response = post_json("forecast", **tally, pool_size=60, more=10**6)
    assert response["forecast"][0]["total_high"] == response["richness"]["high"] == 60
    assert post_json("forecast", **tally, more=10**6)["forecast"][0]["total_high"] > 60


def test_tables_have_one_row_for_each_step(client, post_json, tally):
    body = tally | {"more": [0, 30], "times_seen": [2]}
    steps = post_json("forecast", **body)["forecast"]
    arrow = pa.ipc.open_stream(client.post("/v1/forecast?format=arrow", json=body).content).read_pandas()
    csv = pd.read_csv(io.BytesIO(client.post("/v1/forecast", json=body, headers={"accept": "text/csv"}).content))
    for table in (arrow, csv):
        for row, step in zip(table.to_dict("records"), steps, strict=True):
            doubleton_columns = {
                f"seen_2_{name}": value for name, value in step["seen_times"][0].items() if name != "times"
            }
            assert row == pytest.approx({name: step[name] for name in step.keys() - {"seen_times"}} | doubleton_columns)


GROUPS = {"observations": [1, 2], "features": [2, 1], "uniques": [1, 0], "duplicates": [0, 0]}
GROUPED_DATA = {"observations": 3, "incidences": [3, 1], "by_observation": GROUPS}


@pytest.mark.parametrize(
    ("body", "pointer", "cause"),
    [
        ({}, "/data", "no data"),
        ({"data": {}}, "/data/incidences", "no features"),
        ({"data": {"incidences": [1, 1]}}, "/data/observations", "number of observations"),
        ({"data": {"observations": 4, "incidences": [0, 0]}}, "/data/incidences", "No feature"),
        ({"data": {"totals": [0]}}, "/data/totals", "No feature"),
        ({"data": {"observations": 1, "incidences": [1, 1]}}, "/data/observations", "One observation"),
        ({"data": {"observations": 1, "incidences": [1, 1], "totals": [1, 1]}}, "/data/totals", "Every total is 1"),
        ({"data": {"totals": ABUNDANCES}, "unit": "observations"}, "/data/observations", "One observation"),
        (
            {"data": {"observations": 5, "totals": ABUNDANCES}, "unit": "observations"},
            "/data/incidences",
            "Add incidences",
        ),
        ({"data": {"totals": [0, 3, 0.5]}}, "/data/totals/2", "integer counts"),
        ({"data": {"totals": [1e9, 1]}}, "/data/totals", "limit"),
        ({"data": GROUPED_DATA, "unit": "individuals"}, "/data/totals", "Add totals"),
        ({"data": GROUPED_DATA | {"totals": [4, 0]}}, "/data/totals/1", "where the incidence is 0"),
        ({"data": GROUPED_DATA | {"incidences": [2, 2]}}, "/data/by_observation/uniques", "Tally the table again"),
        (
            {"data": GROUPED_DATA | {"by_observation": GROUPS | {"features": [4]}}},
            "/data/by_observation/features",
            "Give 2",
        ),
        ({"data": {"totals": ABUNDANCES}, "process": KNOWN_PROCESS}, "/process", "Omit process"),
        (
            {"data": GROUPED_DATA, "process": KNOWN_PROCESS | {"fixed_atoms": [{"mass": 0.5}]}},
            "/process/fixed_atoms",
            "by label",
        ),
        ({"data": {"totals": ABUNDANCES}, "pool_size": 15}, "/pool_size", "at least 16"),
        ({"process": KNOWN_PROCESS, "pool_size": 100}, "/pool_size", "Omit pool_size"),
        ({"process": KNOWN_PROCESS | {"discount": -1e-200}}, "/process/discount", "Use 0"),
        ({"data": GROUPED_DATA, "more": list(range(1000)), "times_seen": list(range(1, 101))}, "/more", "fewer"),
    ],
)
def test_invalid_forecast_request_is_rejected_with_its_cause(post_expecting_error, body, pointer, cause):
    problem = post_expecting_error("forecast", **body)
    assert problem["errors"][0]["pointer"] == pointer
    assert cause in problem["errors"][0]["detail"]
    assert not problem.get("suggestion")
