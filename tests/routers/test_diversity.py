import io
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from app.schemas.species.diversity import DiversityResponse

HABITATS_PATH = Path(__file__).parents[2] / "examples/habitats.csv"
HABITATS = [
    {"name": name, "data": {"totals": totals.tolist()}}
    for name, totals in pd.read_csv(HABITATS_PATH, index_col=0).items()
]
PLOTS = {"name": "plots", "data": {"observations": 9, "incidences": [9, 8, 8, 7, 2, 1]}}


def make_group(name, **data):
    return {"name": name, "data": data}


@pytest.fixture(scope="module")
def response(post_json):
    return post_json("diversity", groups=HABITATS, seed=1)


def test_response_follows_its_schema_and_compares_with_the_first_group(response):
    DiversityResponse.model_validate(response)
    assert "sample_size" not in response
    meadow, wood, _ = response["groups"]
    assert [(row["group"], row["against"]) for row in response["comparisons"]] == [
        ("wood", "meadow"),
        ("scrub", "meadow"),
    ]
    expected = np.subtract(wood["diversity"]["estimate"], meadow["diversity"]["estimate"])
    assert response["comparisons"][0]["difference"]["estimate"] == pytest.approx(expected)
    # The wood has fewer individuals, and was simulated with more species and a greater evenness.
    assert min(response["comparisons"][0]["probability_above_zero"]) > 0.95


def test_reference_group_reverses_a_comparison(post_json, response):
    reversed_row = post_json("diversity", groups=HABITATS, seed=1, reference_group="wood")["comparisons"][0]
    row = response["comparisons"][0]
    assert (reversed_row["group"], reversed_row["against"]) == ("meadow", "wood")
    assert reversed_row["difference"]["low"] == pytest.approx(np.negative(row["difference"]["high"]))


def test_equal_groups_are_independent_samples(post_json):
    groups = [HABITATS[0], HABITATS[0] | {"name": "copy"}]
    response = post_json("diversity", groups=groups, sample_size=1200, seed=2)
    (row,), diversity = response["comparisons"], response["groups"][0]["diversity"]
    assert row["probability_above_zero"] == pytest.approx([0.5] * 3, abs=0.06)
    widths = [np.subtract(interval["high"], interval["low"]) for interval in (row["difference"], diversity)]
    assert np.divide(*widths) == pytest.approx([np.sqrt(2)] * 3, rel=0.15)


def test_returned_seed_reproduces_the_response(post_json):
    first = post_json("diversity", groups=HABITATS[:1])
    assert post_json("diversity", groups=HABITATS[:1], seed=first["seed"]) == first
    assert first["comparisons"] == []


def test_upload_and_spectrum_are_equivalent_to_totals(client, post_json, response):
    form = {"layout": "abundances", "request": '{"seed": 1}'}
    uploaded = client.post("/v1/diversity", files={"file": HABITATS_PATH.read_bytes()}, data=form).json()
    assert uploaded.items() >= response.items()
    groups = []
    for group in HABITATS:
        frequencies, feature_counts = np.unique(group["data"]["totals"], return_counts=True)
        spectrum = {"frequencies": frequencies.tolist(), "feature_counts": feature_counts.tolist()}
        groups.append(make_group(group["name"], spectrum=spectrum))
    assert post_json("diversity", groups=groups, seed=1) == response


def test_group_column_splits_the_observations_of_a_table(client):
    table = "plot,site,a,b,c\np1,north,3,1,0\np2,north,2,0,0\np3,south,1,1,4\np4,north,5,0,1\np5,south,0,2,2\n"
    form = {"layout": "observations_in_rows", "group_column": "site", "request": '{"sample_size": 2}'}
    groups = client.post("/v1/diversity", files={"file": table}, data=form).json()["groups"]
    assert [(group["name"], group["unit"], group["sample_size"]) for group in groups] == [
        ("north", "observations", 3),
        ("south", "observations", 2),
    ]
    assert groups[0]["diversity"]["estimate"][0] == pytest.approx(1 + 2 / 3 + 2 / 3)


@pytest.mark.parametrize("table_format", ["csv", "arrow"])
def test_tables_have_the_values_of_the_document(client, response, table_format):
    def fetch_table(groups=HABITATS, **query):
        body, query = {"groups": groups, "seed": 1}, query | {"format": table_format}
        content = client.post("/v1/diversity", params=query, json=body).raise_for_status().content
        return pd.read_csv(io.BytesIO(content)) if table_format == "csv" else pa.ipc.open_stream(content).read_pandas()

    scrub = response["groups"][2]
    rows = fetch_table().query("group == 'scrub'")
    assert (rows["order"].tolist(), rows["observed"].tolist()) == (response["orders"], pytest.approx(scrub["observed"]))
    assert rows["high"].tolist() == pytest.approx(scrub["diversity"]["high"])
    rows = fetch_table(table="curves").query("group == 'scrub' and order == 1")
    assert rows["size"].tolist() == scrub["curve"]["sizes"]
    assert rows["low"].tolist() == pytest.approx(scrub["curve"]["diversity"][1]["low"])
    rows = fetch_table(table="comparisons").query("group == 'scrub' and against == 'meadow'")
    assert rows["estimate"].tolist() == pytest.approx(response["comparisons"][1]["difference"]["estimate"])
    assert fetch_table(HABITATS[:1], table="comparisons").shape == (0, 7)


def test_group_with_one_feature_has_a_diversity_of_one(post_json):
    response = post_json("diversity", groups=[HABITATS[0], make_group("monoculture", totals=[80])], seed=1)
    assert response["groups"][1]["diversity"]["estimate"] == pytest.approx([1, 1, 1])
    assert response["groups"][1]["diversity"]["high"] == pytest.approx([1, 1, 1], abs=0.05)


def test_group_without_singletons_is_complete(post_json):
    response = post_json("diversity", groups=[make_group("denoised", totals=[40, 22, 9, 5, 3])], seed=1)
    (group,) = response["groups"]
    assert (response["coverage"], group["coverage"], group["standardized_size"]) == (1, 1, 79)
    assert group["diversity"]["estimate"] == group["observed"]
    assert "'denoised'" in response["warnings"][0]


def test_incidences_alone_have_a_warning(post_json):
    (warning,) = post_json("diversity", groups=[PLOTS])["warnings"]
    assert "incidences of 'plots'" in warning


def test_distant_extrapolation_has_a_warning(post_json, response):
    assert response["warnings"] == []
    (warning,) = post_json("diversity", groups=HABITATS, sample_size=600)["warnings"]
    assert "sample size of 'wood'," in warning


@pytest.mark.parametrize(
    ("body", "pointer", "message"),
    [
        ({"groups": [*HABITATS, PLOTS]}, "/groups/3/data", "'plots' counts observations, but group 'meadow'"),
        ({"groups": [*HABITATS, PLOTS], "unit": "individuals"}, "/groups/3/data/totals", "In group 'plots'"),
        ({"groups": [HABITATS[0], make_group("x", totals=[0, 0])]}, "/groups/1/data", "'x', which has no features"),
        ({"groups": [make_group("x", totals=[1, 1, 1])]}, "/groups/0/data", "'x', which has only counts of 1"),
        ({"groups": [make_group("x", observations=1, incidences=[1])]}, "/groups/0/data", "has one observation"),
        ({"groups": [make_group("x", totals=[3, 0.5])]}, "/groups/0/data/totals/1", "In group 'x'"),
        ({"groups": [PLOTS, PLOTS]}, "/groups/1/name", "repeated"),
        ({"groups": HABITATS, "reference_group": "Wood"}, "/reference_group", "'meadow', 'wood', 'scrub'"),
        ({"groups": HABITATS, "coverage": 0.9, "sample_size": 50}, "/sample_size", "Omit one"),
        ({"groups": [PLOTS], "coverage": 0.5}, "/coverage", "One unit of group 'plots'"),
        ({"groups": [make_group("x", totals=[1] * 50_000 + [2])], "coverage": 0.9999}, "/coverage", "'x' would need"),
    ],
)
def test_invalid_request_is_rejected_and_names_the_group(post_expecting_error, body, pointer, message):
    (error,) = post_expecting_error("diversity", **body)["errors"]
    assert error["pointer"] == pointer
    assert message in error["detail"]


def test_a_tally_carries_the_co_occurrence_of_its_table(client, post_json, post_expecting_error):
    upload = {"files": {"file": HABITATS_PATH.with_name("plots.csv").read_bytes()}}
    form = {"layout": "observations_in_rows"}
    data = client.post("/v1/tally", data=form, **upload).json()["data"]
    uploaded = client.post("/v1/diversity", data=form | {"request": '{"seed": 1}'}, **upload).json()
    assert post_json("diversity", groups=[make_group("all", **data)], seed=1)["groups"] == uploaded["groups"]
    data["by_observation"]["class_covariance"].pop()
    (error,) = post_expecting_error("diversity", groups=[make_group("all", **data)])["errors"]
    assert error["pointer"] == "/groups/0/data/by_observation/class_covariance"


def test_the_problem_names_a_group_without_a_coverage(post_expecting_error):
    assert post_expecting_error("diversity", groups=[make_group("x", totals=[1, 1, 1])])["group"] == "x"
