import io

import httpx
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from app.schemas.survival.response import SurvivalResponse
from tests.support.server import run_server

DATA = {
    "time": [0, 3, 3, 3, 8, 12, 6, 9, 14, 15, 15],
    "event": [1, 1, 1, 0, 1, 1, 1, 0, 1, 0, 0],
    "group": ["b"] * 6 + ["a"] * 5,
}
WEAK = {"concentration": 1e-12}


def make_arms(first, second):
    """Each arm is a list of times, negative where censored."""
    times = [*first, *second]
    groups = [0] * len(first) + [1] * len(second)
    return {"time": list(map(abs, times)), "event": [time > 0 for time in times], "group": groups}


def test_the_response_describes_the_data_and_the_defaults(post_json):
    response = post_json("survival", data=DATA)
    SurvivalResponse.model_validate(response)
    assert response["times"] == [0, 3, 6, 8, 9, 12, 14, 15]
    assert (response["horizon"], response["draws"], response["warnings"]) == (12, 4000, [])
    assert response["prior"] == {"concentration": 1}
    first, second = response["groups"]
    assert [group["guess"]["mean"] for group in (first, second)] == pytest.approx([29 / 5, 59 / 2])
    assert (first["name"], first["subjects"], first["events"], first["last_time"]) == ("b", 6, 5, 12)
    assert first["at_risk"] == [6, 5, 2, 2, 1, 1, 0, 0]
    assert first["kaplan_meier"] == pytest.approx([5 / 6, 1 / 2, 1 / 2, 1 / 4, 1 / 4, 0, 0, 0])
    assert first["survival"]["mean"][0] == pytest.approx(6 / 7)
    (comparison,) = response["comparisons"]
    assert (comparison["group"], comparison["against"]) == ("a", "b")
    gain = second["restricted_mean"]["mean"] - first["restricted_mean"]["mean"]
    assert comparison["restricted_mean"]["estimate"] == pytest.approx(gain, abs=0.4)
    assert 0.9 < comparison["restricted_mean"]["probability_above_zero"] < 1


def test_the_seed_and_the_prior_that_are_returned_reproduce_the_response(post_json):
    response = post_json("survival", data=DATA, draws=300)
    assert post_json("survival", data=DATA, draws=300, seed=response["seed"], prior=response["prior"]) == response
    assert post_json("survival", data=DATA, draws=300, seed=response["seed"] + 1)["groups"] != response["groups"]


@pytest.mark.parametrize("unit", [1 / 365.25, 86400])
@pytest.mark.parametrize("concentration", [1, 500])
def test_the_unit_of_time_only_rescales_the_response(post_json, unit, concentration):
    scaled = DATA | {"time": [time * unit for time in DATA["time"]]}
    options = {"prior": {"concentration": concentration}, "draws": 300, "seed": 1}
    response, other = (post_json("survival", data=data, **options) for data in (DATA, scaled))
    for part in ("groups", "comparisons"):
        for item, rescaled in zip(response[part], other[part], strict=True):
            for name, values in item.get("survival", {}).items():
                assert rescaled["survival"][name] == pytest.approx(values, rel=1e-9)
            for quantity in ("median", "restricted_mean"):
                for name, value in item[quantity].items():
                    factor = 1 if name == "probability_above_zero" else unit
                    assert rescaled[quantity][name] == (value and pytest.approx(value * factor, rel=1e-9))


def test_past_the_last_observation_the_curve_depends_only_on_the_prior(post_json):
    prior = {"guess": {"kind": "weibull", "shape": 2, "scale": 10}}
    (group,) = post_json("survival", data={"time": 4, "event": 0}, prior=prior, times=[4, 10, 1e9])["groups"]
    assert group["at_risk"] == [1, 0, 0]
    assert group["survival"]["mean"] == pytest.approx([np.exp(-0.08), np.exp(-0.92), 0])
    assert group["survival"]["high"][2] == 0
    assert group["median"]["estimate"] is None


def test_an_overwhelming_prior_returns_its_baseline(post_json):
    prior = {"guess": {"kind": "weibull", "shape": 0.7, "scale": 9}, "concentration": 1e12}
    group = post_json("survival", data=DATA, prior=prior, times=5, draws=200)["groups"][0]
    assert group["survival"]["low"] == pytest.approx([np.exp(-((5 / 9) ** 0.7))], rel=1e-5)
    assert group["median"]["high"] == pytest.approx(9 * np.log(2) ** (1 / 0.7), rel=1e-5)
    area = group["restricted_mean"]
    assert area["low"] < area["mean"] < area["high"] < area["mean"] * (1 + 1e-5)


def test_late_entry_is_counted_and_a_later_start_avoids_an_exhausted_risk_set(post_json):
    data = {"entry": [1, 4, 4, 5, 6, 9], "time": [2, 7, 8, 9, 6, 8], "event": [1, 1, 0, 1, 1, 1]}
    response = post_json("survival", data=data, times=[4, 5, 7], given_survival_to=1)
    SurvivalResponse.model_validate(response)
    (group,) = response["groups"]
    assert (group["subjects"], group["events"], group["never_at_risk"]) == (4, 3, 2)
    assert (group["at_risk"], group["kaplan_meier"]) == ([0, 2, 3], [0, 0, 0])
    assert group["survival"]["estimate"] == [None] * 3
    (warning,) = response["warnings"]
    assert "event at 2" in warning
    assert response["suggested_start"] == post_json("survival", data=data)["given_survival_to"] == 4
    response = post_json("survival", data=data, times=[1, 4, 7], given_survival_to=4, prior=WEAK)
    (group,) = response["groups"]
    assert response["suggested_start"] is None
    assert (group["subjects"], group["left_before_start"], response["warnings"]) == (3, 1, [])
    assert group["survival"]["mean"] == pytest.approx([1, 1, 2 / 3])
    assert group["restricted_mean"]["mean"] == pytest.approx(3 + 2 * 2 / 3)


def test_a_difference_is_null_where_it_depends_on_a_median_that_is_not_reached(post_json):
    early, late, borderline = list(range(1, 21)), [5, *[-30] * 19], [*range(11, 22), *[-30] * 9]

    def difference(first, second):
        return post_json("survival", data=make_arms(first, second), draws=1000, seed=1)["comparisons"][0]["median"]

    assert set(difference(late, late).values()) == {None}
    assert difference(early, late) == {"estimate": None, "low": None, "high": None, "probability_above_zero": 1}
    forward, backward = difference(early, borderline), difference(borderline, early)
    assert (forward["high"], backward["low"]) == (None, None)
    assert 0 < forward["low"] < forward["estimate"] == pytest.approx(-backward["estimate"], abs=1)


def test_csv_and_arrow_contain_the_curves(post_json, client):
    body = {"data": DATA, "draws": 100, "seed": 1}
    response = post_json("survival", **body)
    csv, arrow = (client.post(f"/v1/survival?format={name}", json=body).content for name in ("csv", "arrow"))
    for table in (pd.read_csv(io.BytesIO(csv)), pa.ipc.open_stream(arrow).read_pandas()):
        for group in response["groups"]:
            expected = {"time": response["times"], **{name: group[name] for name in ("at_risk", "kaplan_meier")}}
            rows = table[table["group"] == group["name"]].drop(columns="group").to_dict("list")
            assert rows == {name: pytest.approx(values) for name, values in (expected | group["survival"]).items()}


@pytest.mark.parametrize(
    ("changes", "pointer"),
    [
        ({"data": DATA | {"event": [1, 2] + [0] * 9}}, "/data/event/1"),
        ({"data": DATA | {"event": [1, None] + [0] * 9}}, "/data/event/1"),
        ({"data": DATA | {"entry": [0]}}, "/data/entry"),
        ({"data": DATA | {"entry": DATA["time"]}}, "/data/entry"),
        ({"data": {"time": [1, -1], "event": [1, 1]}}, "/data/time/1"),
        ({"data": {"time": [1] * 1001, "event": [1] * 1001, "group": list(range(1001))}}, "/data/group"),
        ({"data": {"time": [1] * 900, "event": [1] * 900, "group": list(range(900))}, "draws": 100_000}, "/draws"),
        ({"times": [2, 1]}, "/times/1"),
        ({"given_survival_to": 15}, "/given_survival_to"),
        ({"given_survival_to": 5, "horizon": 5}, "/horizon"),
        ({"prior": {"concentration": 0}}, "/prior/concentration"),
        ({"prior": {"concentration": {"kind": "step", "edges": 1, "values": [1, 0]}}}, "/prior/concentration/values/1"),
        ({"prior": {"guess": {"kind": "weibull", "shape": 20, "scale": 1}}}, "/prior/guess"),
    ],
)
def test_an_error_names_its_field(post_expecting_error, changes, pointer):
    assert post_expecting_error("survival", **{"data": DATA} | changes)["errors"][0]["pointer"] == pointer


def test_default_draws_shrink_to_fit_the_limit_on_work():
    with run_server(max_request_work=4e6) as server:
        url = f"{server.url}/v1/survival"
        draws = httpx.post(url, json={"data": DATA}).json()["draws"]
        (error,) = httpx.post(url, json={"data": DATA, "draws": 50_000}).json()["errors"]
    assert draws in range(300, 4000, 100)
    assert error["pointer"] == "/draws"


ADJUSTED = {
    "data": DATA
    | {
        "cause": ["x", "y", "x", None, "x", "y", "x", None, "y", None, None],
        "covariates": {"age": [70, 61, 55, 64, 48, 59, 72, 50, 66, 45, 58], "site": list("uvuvvuvuuvv")},
    },
    "profiles": [{"group": "a", "age": 60, "site": "v"}],
    "times": [4, 10, 30],
    "draws": 200,
    "seed": 1,
}


@pytest.mark.parametrize("table_format", ["csv", "arrow"])
def test_every_table_has_the_values_of_the_json_response(post_json, client, table_format):
    def read_table(name):
        content = client.post(f"/v1/survival?format={table_format}&table={name}", json=ADJUSTED).content
        return pd.read_csv(io.BytesIO(content)) if table_format == "csv" else pa.ipc.open_stream(content).read_pandas()

    def approx(values):
        return pytest.approx(np.array(values, float), nan_ok=True)

    response = post_json("survival", **ADJUSTED)
    SurvivalResponse.model_validate(response)
    groups, (comparison,), coefficients = (
        response["groups"],
        response["comparisons"],
        response["regression"]["coefficients"],
    )
    curves = read_table("curves").query("group == 'a'")
    assert curves["adjusted_low"].to_numpy() == approx(groups[1]["adjusted"]["survival"]["low"])
    assert curves["incidence_y_high"].to_numpy() == approx(groups[1]["causes"][1]["cumulative_incidence"]["high"])
    summary = read_table("summary")
    assert summary["median_high"].to_numpy() == approx([group["median"]["high"] for group in groups])
    assert summary["events_x"].tolist() == [3, 1]
    differences = read_table("comparisons").set_index("quantity")
    assert differences.loc["restricted_mean", "low"] == approx(comparison["restricted_mean"]["low"])
    assert differences.loc["survival", "estimate"].to_numpy() == approx(comparison["survival"]["estimate"])
    ratios = read_table("coefficients")
    assert ratios["name"].tolist() == ["group=a", "age", "site=v"] * 2
    assert ratios["cause"].tolist() == list("xxxyyy")
    assert ratios["high"].to_numpy() == approx([coefficient["hazard_ratio"]["high"] for coefficient in coefficients])
    assert read_table("profiles")["estimate"].to_numpy() == approx(response["profiles"][0]["survival"]["estimate"])


@pytest.mark.parametrize("name", ["comparisons", "coefficients", "profiles"])
def test_a_table_that_does_not_apply_is_rejected(client, name):
    response = client.post(f"/v1/survival?format=csv&table={name}", json={"data": DATA | {"group": None}, "draws": 10})
    assert response.status_code == 422
    assert name in response.json()["detail"]


def test_csv_carries_the_warnings(client):
    response = client.post("/v1/survival?format=csv", json={"data": DATA, "horizon": 100, "draws": 10})
    assert "past the follow-up of group 'a'" in response.headers["levy-warnings"]


def add_covariates(**covariates):
    return {"data": DATA | {"covariates": {"age": ADJUSTED["data"]["covariates"]["age"]} | covariates}}


@pytest.mark.parametrize(
    ("fields", "pointer", "mention"),
    [
        (add_covariates(dose=[2] * 11), "/data/covariates", "'dose' is constant"),
        (add_covariates(site=["u"] * 11), "/data/covariates", "'site' is constant"),
        (add_covariates(arm=DATA["group"]), "/data/covariates", "'arm=a' is collinear with 'group=a'"),
        (add_covariates(group=list(range(11))), "/data/covariates", "Rename"),
        (add_covariates(dose=[1, 2]), "/data/covariates", "'dose' has 2 values"),
        (add_covariates(dose=[1, 2, None, *range(8)]), "/data/covariates/dose/2", "missing"),
        (add_covariates(dose=[1, 2, "3", *range(8)]), "/data/covariates/dose/2", "mixes"),
        (add_covariates(dose=[[1], *range(10)]), "/data/covariates/dose/0", "neither"),
        (add_covariates() | {"categorical": ["stage"]}, "/categorical", "'stage'"),
        (add_covariates() | {"reference_levels": {"age": 70}}, "/reference_levels", "'age'"),
        (add_covariates() | {"profiles": [{"age": 60}]}, "/profiles/0", "'group'"),
        (add_covariates() | {"profiles": [{"age": 60, "group": "c"}]}, "/profiles/0", "no level 'c'"),
        (add_covariates() | {"profiles": [{"age": "old", "group": "a"}]}, "/profiles/0", "numeric"),
        ({"profiles": [{"group": "a"}]}, "/profiles", "covariates"),
        ({"reference_group": "c"}, "/reference_group", "'b', 'a'"),
        ({"given_survival_to": 13}, "/data/group", "'b'"),
        ({"data": DATA | {"cause": ["x"] * 11}}, "/data/cause/3", "censored"),
        ({"data": DATA | {"count": [0.5] * 11}}, "/data/count/0", "whole"),
        ({"data": DATA | {"subject": [1, 1, *range(2, 11)]}}, "/data/subject/1", "overlap"),
        ({"data": {"time": [1, 2]}}, "/data/event", "required"),
    ],
)
def test_an_invalid_model_is_rejected_by_name_or_index(post_expecting_error, fields, pointer, mention):
    (error,) = post_expecting_error("survival", **{"data": DATA, "draws": 10} | fields)["errors"]
    assert error["pointer"] == pointer
    assert mention in error["detail"]
