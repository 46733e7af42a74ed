"""The posterior route, and the tallies that it takes as data."""

import numpy as np
import pytest
from scipy import stats

from tests.support.statistical_assertions import assert_mean, assert_uniform

FIRST_BATCH = {"observations": 4, "labels": ["oak", "ash"], "incidences": [4, 1], "totals": [9, 1]}
SECOND_BATCH = {"observations": 3, "labels": ["elm", "oak"], "incidences": [2, 1], "totals": [2, 5]}
POOLED = {"observations": 7, "labels": ["oak", "ash", "elm"], "incidences": [5, 1, 2], "totals": [14, 1, 2]}
PRIORS = [
    {"kind": "beta", "mass": 3, "concentration": 2, "discount": 0.25},
    {
        "kind": "beta",
        "mass": 3,
        "concentration": 2,
        "discount": -1,
        "fixed_atoms": [{"mass": 0.5, "label": "ash", "at": 2}],
    },
    {"kind": "gamma", "mass": 3, "scale": 2, "discount": 0.25},
]


@pytest.mark.parametrize("prior", PRIORS)
def test_two_batches_equal_one_and_the_result_can_be_sampled(post_json, prior):
    sequential = post_json("posterior", **post_json("posterior", process=prior, data=FIRST_BATCH), data=SECOND_BATCH)[
        "process"
    ]
    pooled = post_json("posterior", process=prior, data=POOLED)["process"]
    assert sequential.pop("fixed_atoms") == [
        atom | {"mass": pytest.approx(atom["mass"])} for atom in pooled["fixed_atoms"]
    ]
    assert sequential == {
        name: pytest.approx(value) if isinstance(value, float) else value
        for name, value in pooled.items()
        if name != "fixed_atoms"
    }
    assert set(post_json("sample", process=pooled, truncation={"rounds": 5})["labels"]) == {"oak", "ash", "elm"}
    assert set(post_json("features", process=pooled, observations=2)["labels"]) == {"oak", "ash", "elm"}


@pytest.mark.parametrize("prior", [PRIORS[0], PRIORS[2]])
def test_posterior_is_calibrated_for_the_generating_weights(post_json, prior):
    """Simulate 6 rows, update on the first 4, and check the observed weights and the last 2 rows' new features."""
    matrices = post_json("features", process=prior, observations=6, draws=3000, seed=1)["draws"]
    counts, weights, new_counts = [], [], []
    for matrix in matrices:
        training_values = (np.array(matrix["row"]) < 4) * np.array(matrix.get("value", 1))
        statistics = np.bincount(np.array(matrix["column"], dtype=int), training_values, matrix["shape"][1]).astype(int)
        counts += statistics[statistics > 0].tolist()
        weights += np.array(matrix["weights"])[statistics > 0].tolist()
        new_counts.append(np.sum(statistics == 0))
    data = {"observations": 4, "incidences": np.minimum(counts, 4).tolist(), "totals": counts}
    posterior = post_json("posterior", process=prior, data=data)["process"]
    q = np.array([atom["mass"] for atom in posterior.pop("fixed_atoms")])
    c = posterior.get("concentration")
    assert_uniform(
        stats.beta.cdf(weights, c * q, c * (1 - q)) if c else stats.gamma.cdf(weights, q, scale=posterior["scale"])
    )
    predicted_counts = [
        matrix["shape"][1]
        for matrix in post_json("features", process=posterior, observations=2, draws=3000, seed=2)["draws"]
    ]
    assert_mean(np.subtract(new_counts, predicted_counts), 0)


def test_posterior_with_negligible_diffuse_mass_can_be_sampled(post_json):
    prior = {"kind": "beta", "mass": 3, "concentration": 60, "discount": -50}
    posterior = post_json("posterior", process=prior, data={"observations": 10**6, "incidences": [10**6]})["process"]
    assert post_json("sample", process=posterior)["draws"][0]["weights"] == pytest.approx([1], abs=1e-3)


def test_tally_response_is_a_valid_fit_and_forecast_request(client, post_json):
    table = "plot;oak;ash;elm;yew;box;note\n" + "\n".join(
        f"p{i};1;{i % 2};{int(i % 5 == 0)};{int(i == 3) * 2},0;{int(i == 4)};x" for i in range(10)
    )
    form = {"layout": "observations_in_rows", "ignore": ["note"], "value_column": ""}
    tally = client.post("/v1/tally", files={"file": table.encode("utf-16")}, data=form).json()
    assert (tally["data"]["incidences"], tally["data"]["totals"]) == ([10, 5, 2, 1, 1], [10, 5, 2, 2, 1])
    fitted = post_json("fit", **tally)
    forecast = post_json("forecast", **tally, **{"process": fitted["process"]}, more=5)
    assert (forecast["seen"], forecast["forecast"][0]["more"]) == (5, 5)
    assert post_json("forecast", **tally) == post_json("forecast", **tally)


@pytest.mark.parametrize(
    ("request_parts", "error"),
    [
        (
            {"files": {"file": b"a,b\n1,2\n1,-3\n"}, "data": {"layout": "observations_in_rows"}},
            {"row": 3, "column": "b"},
        ),
        ({"files": {"file": b"a,b\n1,2\n"}}, {"pointer": "/layout"}),
        ({"files": {"table": b"a,b\n1,2\n"}, "data": {"layout": "long"}}, {"pointer": "/file"}),
        ({"files": {"file": (None, "plots.csv")}, "data": {"layout": "long"}}, {"pointer": "/file"}),
        ({"json": {"layout": "long"}}, {"pointer": ""}),
        (
            {"content": b"--x\r\nnonsense", "headers": {"content-type": "multipart/form-data; boundary=y"}},
            {"pointer": ""},
        ),
    ],
)
def test_invalid_upload_error_gives_its_location(client, request_parts, error):
    response = client.post("/v1/tally", **request_parts)
    assert response.status_code == 422
    assert response.json()["errors"][0].items() >= error.items()
