"""Arrow and CSV contain exactly the numbers of the JSON response."""

import csv
import io
import json

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest

from tests.routers.test_sample import BETA, FIXED, GAMMA, KERNEL, PLANE

LISTS = ["atoms", "weights", "log_weights", "round_index", "term_index"]


def fetch_table(client, route, body, format_name):
    response = client.post(f"/v1/{route}?format={format_name}", json=body)
    assert response.status_code == 200, response.text
    if format_name == "arrow":
        table = pa.ipc.open_stream(response.content).read_all()
        table.validate(full=True)
        return table.to_pydict(), response
    names, *rows = csv.reader(io.StringIO(response.text, newline=""))
    return {
        name: [row[i] if name == "label" else json.loads(row[i]) for row in rows] for i, name in enumerate(names)
    }, response


def append_columns(name, values, columns):
    """`values` has the row on its last axis."""
    for index in np.ndindex(np.shape(values)[:-1]):
        columns.setdefault("_".join([name, *map(str, index)]), []).extend(np.asarray(values)[index].tolist())


@pytest.mark.parametrize("format_name", ["arrow", "csv"])
@pytest.mark.parametrize(
    "body",
    [
        {"process": BETA, "draws": 130},
        {"process": GAMMA | {"mass": 0.05}, "draws": 40, "first_draw": 10**15 - 40, "include": LISTS},
        {"process": KERNEL | {"base": PLANE}, "draws": 3},
    ],
)
def test_table_has_a_row_for_each_atom(client, post_json, format_name, body):
    body, expected = body | {"seed": 3}, {}
    document = post_json("sample", **body)
    for draw_index, draw in enumerate(document["draws"], body.get("first_draw", 0)):
        append_columns("draw", [draw_index] * len(draw["weights"]), expected)
        for name in [name for name in draw if not name.endswith("mass") and draw["weights"]]:
            append_columns(
                name.removesuffix("s"), np.transpose(draw[name]) if name == "atoms" else draw[name], expected
            )
    columns, response = fetch_table(client, "sample", body, format_name)
    assert list(columns.items()) == list(expected.items())
    assert isinstance(columns["draw"][0], int)
    assert (response.headers["levy-seed"], json.loads(response.headers["levy-diagnostics"])) == (
        "3",
        document["diagnostics"],
    )


@pytest.mark.parametrize("format_name", ["arrow", "csv"])
@pytest.mark.parametrize("extra", [{"process": BETA, "times": [0.2, 0.6]}, {"process": KERNEL}])
def test_table_of_masses_has_a_row_for_each_draw(client, post_json, format_name, extra):
    body, expected = (
        {"seed": 3, "draws": 9, "include": [], "regions": [{"low": 0.5}, {}]} | extra,
        {"draw": [*range(9)]},
    )
    for draw in post_json("sample", **body)["draws"]:
        for name, value in draw.items():
            append_columns(name, np.asarray(value)[..., None], expected)
    assert fetch_table(client, "sample", body, format_name)[0] == expected


@pytest.mark.parametrize("format_name", ["arrow", "csv"])
def test_table_of_features_has_a_row_for_each_entry(client, post_json, format_name):
    body = {"process": GAMMA | {"fixed_atoms": FIXED}, "observations": 50, "draws": 4, "seed": 3}
    draws = post_json("features", **body)["draws"]
    columns = fetch_table(client, "features", body, format_name)[0]
    assert list(columns) == ["draw", "row", "column", "value", "label"]
    assert all(columns[name] == [x for draw in draws for x in draw[name]] for name in ("row", "column", "value"))
    assert [label == "oak" for label in columns["label"]] == [column == 0 for column in columns["column"]]


@pytest.mark.parametrize("format_name", ["arrow", "csv"])
def test_table_with_no_rows_keeps_its_columns(client, format_name):
    columns = fetch_table(client, "sample", {"process": BETA | {"mass": 1e-50, "base": PLANE}}, format_name)[0]
    assert columns == {"draw": [], "atom_0": [], "atom_1": [], "weight": []}


def test_labels_are_quoted_and_are_not_formulas(client):
    labels = ['say "é", then\nstop', "=1+1", " @cmd", "-2"]
    body = {"process": BETA | {"mass": 1e-50, "fixed_atoms": [{"mass": 0.5, "label": label} for label in labels]}}
    assert fetch_table(client, "sample", body, "arrow")[0]["label"] == labels
    assert fetch_table(client, "sample", body, "csv")[0]["label"] == [labels[0], "'=1+1", "' @cmd", "'-2"]


@pytest.mark.parametrize(
    ("body", "pointer"),
    [
        ({"process": BETA, "regions": [{}]}, "/regions"),
        ({"process": BETA, "times": 1}, "/times"),
        ({"process": KERNEL, "include": ["local_correlation"]}, "/include/0"),
    ],
)
def test_output_that_has_no_column_is_rejected(client, body, pointer):
    assert client.post("/v1/sample?format=csv", json=body).json()["errors"][0]["pointer"] == pointer


@pytest.mark.parametrize(
    ("query", "accept", "expected_media_type"),
    [
        ("", "text/csv", "text/csv"),
        ("", "text/csv, */*", "text/csv"),
        ("", "text/html, */*;q=0.8", "application/json"),
        ("", "application/json;q=0.5, application/vnd.apache.arrow.stream", "application/vnd.apache.arrow.stream"),
        ("?format=json", "text/csv", "application/json"),
    ],
)
def test_format_is_negotiated(client, query, accept, expected_media_type):
    response = client.post(f"/v1/sample{query}", json={"process": BETA}, headers={"accept": accept})
    assert response.headers["content-type"].startswith(expected_media_type)


@pytest.mark.parametrize(
    "body",
    [
        {"process": BETA | {"fixed_atoms": FIXED}, "draws": 1500, "include": ["weights", "round_index", "atoms"]},
        {"process": GAMMA | {"mass": 0.02}, "draws": 10**6, "first_draw": 99_000, "include": ["weights"]},
        {"process": GAMMA | {"mass": 0.3}, "draws": 300_000, "include": []},
    ],
    ids=["labelled", "mostly empty", "masses"],
)
def test_formats_agree_over_many_time_slices(client, body):
    def fetch_content(format_name):
        return pa.BufferReader(client.post(f"/v1/sample?format={format_name}", json=body | {"seed": 3}).content)

    table, lists = (
        pa.ipc.open_stream(fetch_content(format_name)).read_all() for format_name in ("arrow", "arrow_lists")
    )
    options = pa.csv.ConvertOptions(column_types=table.schema, strings_can_be_null=True)
    assert pa.csv.read_csv(fetch_content("csv"), convert_options=options).equals(table)
    masses = np.bincount(
        np.subtract(table["draw"], body.get("first_draw", 0)),
        table["weight" if body["include"] else "total_mass"],
        body["draws"],
    )
    np.testing.assert_allclose(masses, lists["total_mass"], rtol=1e-12)


@pytest.mark.parametrize(
    ("route", "body"),
    [
        ("sample", {"process": GAMMA | {"mass": 0.1}, "include": LISTS}),
        ("sample", {"process": BETA | {"mass": 1e-50}}),
        ("sample", {"process": BETA, "include": []}),
        ("sample", {"process": BETA, "truncation": {"rounds": 1}, "regions": [{}], "times": [0.2, 0.6]}),
        ("features", {"process": GAMMA | {"mass": 0.3}, "observations": 2}),
    ],
)
def test_columnar_json_equals_arrow_lists(client, route, body):
    body = body | {"seed": 3, "draws": 9000}
    content = client.post(f"/v1/{route}", json=body).content
    lists = pa.ipc.open_stream(client.post(f"/v1/{route}?format=arrow_lists", json=body).content).read_all()
    assert json.loads(content)["draws"] == lists.to_pylist()
    assert len({tuple(draw) for draw in json.loads(content)["draws"]}) == 1


def test_wide_table_has_few_record_batches(client, post_json):
    body = {"process": GAMMA, "truncation": {"method": "complete"}, "seed": 3, "draws": 700}
    body["times"] = np.linspace(0, 1, 1000).tolist()
    table = pa.ipc.open_stream(client.post("/v1/sample?format=arrow", json=body).content).read_all()
    assert table["draw"].num_chunks == 2
    assert table["draw"].to_pylist() == list(range(700))
    paths = np.transpose(table.columns[2:])
    assert np.array_equal(paths, [draw["cumulative_mass"] for draw in post_json("sample", **body)["draws"]])
