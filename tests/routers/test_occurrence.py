"""/v1/occurrence over HTTP: response format, uploads, errors, and calibration on draws from the prior."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from app.schemas.occurrence.form import OccurrenceForm
from app.schemas.occurrence.response import OccurrenceResponse
from app.serving.uploads import estimate_reading_memory
from app.settings import Settings
from tests.support.statistical_assertions import assert_mean, compute_z_limit

MOOR = (Path(__file__).parents[2] / "examples/moor.csv").read_bytes()
DATA = {
    "observations": 3,
    "labels": ["oak", "=ash"],
    "row": [0, 1, 1],
    "column": [0, 0, 1],
    "covariates": [4.5, 5, 7.5],
}
PRIOR = {"kind": "kernel_beta", "mass": 2, "kernel": {"decay": 0.5}}
WIDE = b"plot,oak,=ash\na,3,0\nb,1,2\nc,0,0\n"
COVARIATES = b"plot,ph\nc,7.5\na,4.5\nb,5\n"


def post_upload(client, file, covariates_file=None, **fields):
    files = {"file": file} | ({"covariates_file": covariates_file} if covariates_file else {})
    return client.post("/v1/occurrence", files=files, data={"layout": "observations_in_rows"} | fields)


@pytest.mark.parametrize("fields", [{}, {"prior": PRIOR}])
def test_the_response_has_the_documented_shape(post_json, fields):
    result = post_json("occurrence", data=DATA, at=[4, 6, 8], **fields)
    OccurrenceResponse.model_validate(result)
    assert (result["labels"], result["at"], np.shape(result["probabilities"])) == (DATA["labels"], [4, 6, 8], (3, 2))
    for feature in result["features"]:
        for name in ("center", "decay", "weight"):
            assert feature[name]["low"] <= feature[name]["estimate"] <= feature[name]["high"]


@pytest.mark.parametrize(("dimension", "points"), [(1, 101), (2, 441), (4, 256), (7, 3)])
def test_points_are_a_grid_unless_there_are_many_coordinates(post_json, dimension, points):
    covariates = [[x] * dimension + [1] for x in DATA["covariates"]]
    at = post_json("occurrence", data=DATA | {"covariates": covariates})["at"]
    assert (len(at), at[0], at[-1]) == (points, covariates[0], covariates[-1])


def test_csv_and_arrow_carry_the_probabilities(client, post_json):
    body = {"data": DATA, "at": [4, 6]}
    result = post_json("occurrence", **body)
    arrow = pa.ipc.open_stream(client.post("/v1/occurrence?format=arrow", json=body).content).read_pandas()
    csv = pd.read_csv(io.BytesIO(client.post("/v1/occurrence?format=csv", json=body).content))
    for table, ash in ((arrow, "=ash"), (csv, "'=ash")):
        assert table["at"].tolist() == [4, 4, 6, 6]
        assert table["feature"].tolist() == ["oak", ash] * 2
        assert table["probability"].tolist() == pytest.approx(np.ravel(result["probabilities"]))
        assert table["new_features"].tolist() == pytest.approx(np.repeat(result["new_features"], 2))


@pytest.mark.parametrize(
    ("file", "covariates_file", "fields"),
    [
        (b"plot,oak,ph,=ash\na,3,4.5,0\nb,1,5,2\nc,0,7.5,0\n", None, {"covariate_column": "ph"}),
        (WIDE, COVARIATES, {}),
        (
            b"plot,tree\na,oak\nb,oak\nb,=ash\nc,\n",
            COVARIATES,
            {"layout": "long", "observation_column": "plot", "feature_column": "tree", "covariate_column": "ph"},
        ),
    ],
)
def test_an_upload_gives_the_same_response_as_json(client, post_json, file, covariates_file, fields):
    result = (
        post_upload(client, file, covariates_file, request=json.dumps({"at": [6]}), return_data="true", **fields)
        .raise_for_status()
        .json()
    )
    assert result.pop("source")["covariate_columns"] == ["ph"]
    assert result.pop("data") == DATA
    assert result == post_json("occurrence", data=DATA, at=[6])


@pytest.mark.parametrize(
    ("covariates_file", "name"),
    [(b"plot,ph\na,4.5\nb,5\n", "c"), (b"plot,ph\na,4.5\nb,\nc,7\n", "b")],
)
def test_a_missing_covariate_error_names_the_observation(client, covariates_file, name):
    response = post_upload(client, WIDE, covariates_file)
    assert response.status_code == 422
    assert any(f"{quote}{name}{quote}" in response.json()["detail"] for quote in "'\"")


@pytest.mark.parametrize("fields", [{}, {"prior": PRIOR}])
def test_the_optimum_is_the_point_with_the_highest_probability(client, fields):
    result = post_upload(client, MOOR, covariate_column=["east", "north"], request=json.dumps(fields)).json()
    peaks = [result["at"][index] for index in np.argmax(result["probabilities"], axis=0)]
    for feature, peak in zip(result["features"], peaks, strict=True):
        assert feature["optimum"] == peak
        assert (feature["gain"] is None) == (feature["incidence"] == 1)


def test_categorical_covariates_keep_their_levels_in_every_format(client, post_json):
    body = {"data": DATA | {"covariates": [[4.5, "wet"], [5, "=dry"], [7.5, "wet"]]}}
    result = post_json("occurrence", **body)
    OccurrenceResponse.model_validate(result)
    assert (len(result["at"]), result["at"][:2]) == (202, [[4.5, "=dry"], [4.5, "wet"]])
    center = result["features"][0]["center"]
    assert center["estimate"] in result["at"]
    assert center["low"][1] is None
    arrow = pa.ipc.open_stream(client.post("/v1/occurrence?format=arrow", json=body).content).read_pandas()
    csv = pd.read_csv(io.BytesIO(client.post("/v1/occurrence?format=csv", json=body).content))
    assert (arrow["at_0"][0], arrow["at_1"][0], csv["at_1"][0], csv["at_1"][2]) == (4.5, "=dry", "'=dry", "wet")


@pytest.mark.parametrize(
    ("cells", "fields", "levels"),
    [("wet dry wet", {}, ["dry", "wet"]), ("7 2 7", {"categorical_column": "Soil"}, ["2", "7"])],
)
def test_an_uploaded_category_is_predicted_at_each_level(client, cells, fields, levels):
    covariates_file = "plot,soil\na,{}\nb,{}\nc,{}\n".format(*cells.split()).encode()
    assert post_upload(client, WIDE, covariates_file, **fields).json()["at"] == levels


def test_a_stray_point_is_named_and_its_own_features_are_not_estimated(post_json):
    data = {"observations": 21, "row": list(range(21)), "column": [0] * 10 + [1] * 10 + [2]}
    result = post_json("occurrence", data=data | {"covariates": [*range(500, 520), 0]})
    assert "20 at 0.0" in result["warnings"][0]
    assert [feature["optimum"] is None for feature in result["features"]] == [False, False, True]


def test_an_upload_needs_a_covariate(client):
    assert "covariates_file" in post_upload(client, WIDE).json()["detail"]


def test_the_estimated_prior_is_a_valid_prior_and_process(client, post_json):
    ensemble = (
        post_upload(client, MOOR, covariate_column=["east", "north"], return_data="true").raise_for_status().json()
    )
    exact = post_json("occurrence", **{name: ensemble[name] for name in ("data", "prior", "scales")})
    assert ensemble["gain"] > 0.1
    assert np.abs(np.subtract(exact["probabilities"], ensemble["probabilities"])).mean() < 0.02
    for summary, posterior in zip(ensemble["features"], exact["features"], strict=True):
        assert summary["weight"]["low"] <= posterior["weight"]["estimate"] <= summary["weight"]["high"]
    post_json("features", process=ensemble["prior"] | {"covariates": ensemble["data"]["covariates"]})


def test_a_feature_without_presences_keeps_its_index(post_json):
    data = DATA | {"labels": ["elm", *DATA["labels"]], "column": [1, 1, 2]}
    result, expected = post_json("occurrence", data=data, at=[5]), post_json("occurrence", data=DATA, at=[5])
    assert result["features"][0]["weight"]["estimate"] is None
    assert result["features"][1:] == expected["features"]
    assert 0 < result["probabilities"][0][0] < min(expected["probabilities"][0])


def test_a_survey_with_no_presence_has_a_posterior(post_json, post_expecting_error):
    empty = {"observations": 3, "row": [], "column": [], "covariates": [1, 2, 3]}
    result = post_json("occurrence", data=empty, at=[2], prior=PRIOR | {"kernel": {"decay": 0}})
    assert (result["probabilities"], result["new_features"]) == ([[]], pytest.approx([2 / 4], rel=1e-4))
    assert "prior" in post_expecting_error("occurrence", data=empty)["detail"]


@pytest.mark.parametrize(
    ("changes", "pointer"),
    [
        ({"data": DATA | {"covariates": [1, 2]}}, "/data/covariates"),
        ({"data": DATA | {"covariates": [1, None, 3]}}, "/data/covariates/1"),
        ({"data": DATA | {"covariates": [[1, 2], [1], [3, 4]]}}, "/data/covariates/1"),
        ({"data": DATA | {"covariates": [[1] * 21] * 3}}, "/data/covariates"),
        ({"data": DATA | {"row": [0, 1, 3]}}, "/data/row/2"),
        ({"data": DATA | {"row": [0, 1]}}, "/data/column"),
        ({"data": DATA | {"column": [0, 0.5, 1]}}, "/data/column/1"),
        ({"data": DATA | {"labels": ["oak", "oak"]}}, "/data/labels/0"),
        ({"at": [[1, 2]]}, "/at"),
        ({"at": ["wet"]}, "/at/0"),
        ({"data": DATA | {"covariates": ["wet", "dry", "wet"]}, "at": ["wet", "Dry"]}, "/at/1"),
        ({"data": DATA | {"covariates": ["wet", "dry", "wet"]}, "at": [1]}, "/at/0"),
        ({"data": DATA | {"covariates": ["wet", "dry", "wet"]}, "prior": PRIOR}, "/prior"),
        ({"data": DATA | {"covariates": ["wet", "NA", "wet"]}}, "/data/covariates"),
        ({"data": DATA | {"covariates": ["4.5", "5.1", "7.5"]}}, "/data/covariates"),
        ({"data": DATA | {"covariates": [[1, "wet"], [2, 3], [3, "dry"]]}}, "/data/covariates/1"),
        ({"data": DATA | {"covariates": [[1, "wet"], [2, None], [3, "dry"]]}}, "/data/covariates/1/1"),
        ({"scales": [2]}, "/scales"),
        ({"prior": PRIOR | {"concentration": -1}}, "/prior/concentration"),
        ({"prior": PRIOR | {"fixed_atoms": [{"mass": 0.5, "center": 1, "decay": 2}]}}, "/prior/fixed_atoms"),
        ({"prior": PRIOR | {"kernel": {"decay": {"kind": "normal", "mean": 1, "std": 1}}}}, "/prior/kernel/decay"),
        ({"prior": PRIOR | {"kernel": {"kind": "box", "decay": 10}}}, "/prior/kernel"),
        ({"data": DATA | {"labels": [str(j) for j in range(50_000)]}, "at": list(range(50_000))}, "/data"),
    ],
)
def test_an_error_names_its_field(post_expecting_error, changes, pointer):
    assert [error["pointer"] for error in post_expecting_error("occurrence", **{"data": DATA} | changes)["errors"]] == [
        pointer
    ]


@pytest.mark.parametrize("kind", ["exponential", "gaussian", "box"])
def test_predictions_are_calibrated_on_draws_from_the_prior(post_json, kind):
    """Features are independent, so one matrix with a large mass is equivalent to many small ones."""
    covariates = np.linspace(0, 1, 10).tolist()
    decays = {"kind": "choice", "values": [2.1, 6.3]}
    kernel = {"kind": kind, "centers": {"kind": "uniform", "low": 0, "high": 1}, "decay": decays}
    prior, at = (
        {"kind": "kernel_beta", "mass": 1500, "concentration": 1.5, "discount": 0.2, "kernel": kernel},
        [0.05, 0.6],
    )
    [draw] = post_json("features", process=prior | {"covariates": covariates + at}, seed=3)["draws"]
    presences = np.zeros((12, max(draw["column"]) + 1), dtype=bool)
    presences[draw["row"], draw["column"]] = True
    is_observed = presences[:10].any(axis=0)
    # Features with the same pattern have the same posterior.
    patterns, pattern = np.unique(presences[:10, is_observed], axis=1, return_inverse=True)
    row, column = np.nonzero(patterns)
    data = {"observations": 10, "row": row.tolist(), "column": column.tolist(), "covariates": covariates}
    result = post_json("occurrence", data=data, at=at, prior=prior)
    probabilities = np.array(result["probabilities"])[:, pattern.ravel()]
    errors = presences[10:, is_observed] - probabilities
    assert_mean(np.vstack([errors, errors * (probabilities - probabilities.mean())]).T, 0)
    new_features = np.array(result["new_features"])
    assert np.abs(
        (presences[10:, ~is_observed].sum(axis=1) - new_features) / np.sqrt(new_features)
    ).max() < compute_z_limit(2)


@pytest.mark.parametrize(("observations", "other_count"), [(5, 0), (20, 0), (20, 2)])
def test_ubiquitous_features_give_no_gain(post_json, observations, other_count):
    rng = np.random.default_rng(0)
    row, column = np.hstack([np.ones((observations, 20)), rng.random((observations, other_count)) < 0.5]).nonzero()
    data = {"observations": observations, "row": row.tolist(), "column": column.tolist()}
    assert post_json("occurrence", data=data | {"covariates": rng.random(observations).tolist()})["gain"] < 0.01


def test_the_covariates_file_is_handled_as_an_upload(client):
    assert post_upload(client, WIDE, (None, COVARIATES)).json() == post_upload(client, WIDE, COVARIATES).json()
    assert "not an upload" in post_upload(client, WIDE, (None, b"covariates.csv")).json()["detail"]
    both, one = (OccurrenceForm(file=WIDE, covariates_file=second) for second in (COVARIATES, None))
    assert estimate_reading_memory(both, Settings()) > estimate_reading_memory(one, Settings())
