import io
import json
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

TABLE = pd.read_csv(Path(__file__).parents[2] / "examples" / "brake_pads.csv")
DATA = TABLE.to_dict("list")
OPTIONS = {"limit": 3, "times": [30, 60, 90]}
SMALL = {"unit": list("aaabbb"), "time": [1, 2, 3, 1, 2, 3], "reading": [1.0, 1.7, 3.1, 0.8, 2.1, 2.6]}
ARRHENIUS = {"acceleration": {"c": "arrhenius"}, "use_stress": {"c": 40}}


def collect_values(document, *fields):
    """Return the values of a new unit and of every other, in the order of their names."""
    units = [document | {"remaining_life": document["life"]}, *sorted(document["units"], key=lambda unit: unit["unit"])]
    values = [unit[field] for unit in units for field in fields]
    return np.concatenate([np.ravel(list(value.values()) if isinstance(value, dict) else value) for value in values])


def convert_to_dates(table):
    days = [
        date(2020, 1, 1) + timedelta(int(time) + 40 * len(unit))
        for unit, time in zip(table.unit, table.time, strict=True)
    ]
    return table.assign(time=[day.isoformat() for day in days])


@pytest.fixture(scope="module")
def document(post_json):
    return post_json("wear", data=DATA, **OPTIONS)


@pytest.fixture
def upload(client):
    def post(table, **form):
        files = {"file": table.to_csv(index=False).encode()}
        return client.post("/v1/wear", files=files, data=form | {"request": json.dumps(OPTIONS)}).json()

    return post


def test_row_order_and_copied_rows_change_no_result(post_json, document):
    shuffled = pd.concat([TABLE, TABLE[:9]]).sample(frac=1, random_state=1)
    other = post_json("wear", data=shuffled.to_dict("list"), **OPTIONS)
    assert [unit["unit"] for unit in other["units"]] == list(shuffled.unit.unique())
    assert other | {"units": sorted(other["units"], key=document["units"].index)} == document


def test_measurement_units_and_direction_only_rescale_the_result(post_json, document):
    data = TABLE.assign(time=3600 * TABLE.time, reading=5 - TABLE.reading / 25.4).to_dict("list")
    other = post_json("wear", data=data, limit=5 - 3 / 25.4, times=[3600 * time for time in OPTIONS["times"]])
    assert collect_values(other, "remaining_life") == pytest.approx(
        3600 * collect_values(document, "remaining_life"), rel=1e-4
    )
    assert collect_values(other, "failure_probability") == pytest.approx(
        collect_values(document, "failure_probability"), abs=1e-4
    )
    assert 25.4 * (5 - np.array(other["reading"]["high"])) == pytest.approx(document["reading"]["low"], abs=1e-3)
    assert other["fit"]["noise"] * 25.4 == pytest.approx(document["fit"]["noise"], rel=1e-4)


def test_dates_count_in_days_from_each_units_first(post_json, document, upload):
    other = post_json("wear", data=convert_to_dates(TABLE).to_dict("list"), **OPTIONS)
    assert upload(convert_to_dates(TABLE))["units"] == other["units"]
    dates = [unit.pop("failure_date") for unit in other["units"]]
    assert other == document
    first_date = date.fromisoformat(convert_to_dates(TABLE).time[0])
    assert dates[0] == {
        end: (first_date + timedelta(int(days))).isoformat()
        for end, days in document["units"][0]["failure_time"].items()
    }


def test_a_date_with_no_reading_is_the_start_of_service(upload):
    table = convert_to_dates(TABLE).assign(reading=TABLE.reading.where(TABLE.time > 0))
    assert [unit["last_time"] for unit in upload(table)["units"]] == TABLE.groupby(
        "unit", sort=False
    ).time.max().tolist()


def test_an_upload_equals_json_and_reports_skipped_rows(document, upload):
    table = pd.concat([TABLE, pd.DataFrame({"unit": ["van 1"], "time": [99]})]).set_axis(["Van", "km", "mm"], axis=1)
    other = upload(table, unit_column="Van", time_column="km", reading_column="mm")
    assert other.pop("source")["warnings"] == ["Blank readings were skipped: 1."]
    assert other == document


def test_an_upload_is_one_units_only_if_no_column_could_name_units(upload):
    assert len(upload(TABLE[TABLE.unit == "van 1"][["time", "reading"]])["units"]) == 1
    assert "Times repeat" in upload(TABLE[["time", "reading"]])["detail"]
    assert "/unit_column" in upload(TABLE.rename(columns={"unit": "van"}))["detail"]


def test_the_readings_table_equals_the_document(client, document):
    arrow, text = (client.post(f"/v1/wear?format={name}", json={"data": DATA} | OPTIONS) for name in ("arrow", "csv"))
    for table in (pa.ipc.open_stream(arrow.content).read_pandas(), pd.read_csv(io.StringIO(text.text))):
        rows, unit = table[table.unit == "van 2"], document["units"][1]
        assert (len(table), list(rows.time)) == (30, OPTIONS["times"])
        assert list(rows.reading_low) == pytest.approx(unit["reading"]["low"])
        assert list(rows.failure_probability) == pytest.approx(unit["failure_probability"])
        assert list(rows.remaining_life_high) == pytest.approx([unit["remaining_life"]["high"]] * 3)


def test_the_life_and_the_failure_probability_agree(post_json, document):
    times = [document["life"][end] for end in ("low", "estimate", "high")]
    repeated = post_json("wear", data=DATA, limit=3, times=times)
    assert repeated["failure_probability"] == pytest.approx([0.025, 0.5, 0.975], abs=1e-5)
    assert repeated["reading"]["estimate"][1] == pytest.approx(3, abs=0.1)


@pytest.mark.parametrize("reading", [SMALL["reading"], [1.1, 1.9, 3.1, 0.9, 2.1, 2.9]], ids=["jumps", "noise alone"])
def test_the_process_is_a_typical_units_wear(post_json, reading):
    document = post_json("wear", data=SMALL | {"reading": reading}, limit=9, times=[2, 6])
    fit, process = document["fit"], document["process"]
    mean = post_json("moments", process=process, regions=[{"high": 2}])["regions"][0]["mean"]
    assert mean == pytest.approx(fit["mass"] * 2 ** fit["exponent"] * fit["scale"])
    assert post_json("sample", process=process, include=[], seed=1)["draws"]


def test_failed_new_and_once_read_units_get_forecasts(post_json):
    extra = [("once", 2, 2.2), ("new", 0, 0.5), ("failed", 1, 3), ("failed", 2, 5.5), ("a", 3, 2.9), ("b", 4, 2.5)]
    data = {
        name: values + list(added)
        for (name, values), added in zip(SMALL.items(), zip(*extra, strict=True), strict=True)
    }
    document = post_json("wear", data=data, limit=5, times=[0, 1.5, 2, 6])
    a, b, once, new, failed = document["units"]
    assert (a["last_reading"], b["last_reading"], new["start"], document["start"]) == pytest.approx((3, 2.5, 0.5, 0))
    assert (failed["failed"], failed["remaining_life"]["high"], failed["failure_probability"]) == (
        True,
        0,
        [0, 0, 1, 1],
    )
    assert [failed["reading"][end][:3] for end in ("low", "estimate", "high")] == [
        [0, 3, 5.5],
        [0, 4.25, 5.5],
        [0, 5.5, 5.5],
    ]
    assert 0 < once["remaining_life"]["estimate"] < new["remaining_life"]["estimate"] < document["life"]["estimate"]


def test_a_limit_that_is_never_reached_is_null(post_json):
    document = post_json("wear", data=SMALL, limit=1e50)
    assert document["life"] == {"estimate": None, "low": None, "high": None}
    assert document["failure_probability"] == pytest.approx([0] * 20)


@pytest.mark.parametrize(
    ("data", "options", "field", "expected_text"),
    [
        ({"time": [1], "reading": [1]}, {}, "/data", "Add more"),
        ({"time": [1, 2], "reading": [1, 3]}, {}, "/data", "fix exponent"),
        ({"time": [1, 2, 3, 4], "reading": [1, 2, 3, 4]}, {}, "/data", "fix noise"),
        ({"time": [0, 0], "reading": [1, 2]}, {}, "/data/time", "later times"),
        (
            SMALL | {"unit": list("abcdef"), "time": [2] * 6},
            {"model": {"noise": 0}},
            "/data",
            "exponent and unit_spread",
        ),
        (SMALL | {"reading": [1, 1, 2, 1, 2, 3]}, {"model": {"noise": 0}}, "/model/noise", '"a" stays flat'),
        (
            SMALL | {"reading": [1, 2, 3, 2, 1, 3]},
            {"model": {"noise": 1e-6}, "screen_readings": False},
            "/model/noise",
            "at time 2",
        ),
        (SMALL, {"limit": -5}, "/data", "toward the limit"),
        (SMALL, {"limit": 0}, "/limit", "start at 0"),
        (DATA, {"limit": 3, "start": 0}, "/start", "new unit"),
        (SMALL | {"stress": {"c": [20] * 6}}, {}, "/acceleration", '"c" has no entry'),
        (SMALL | {"stress": {"c": [20] * 6}}, {"acceleration": {"c": "power"}}, "/use_stress", '"c" has no entry'),
        (SMALL | {"stress": {"c": [20] * 6}}, ARRHENIUS, "/data/stress", "one level"),
        (SMALL | {"stress": {"c": [20] * 5}}, ARRHENIUS, "/data/stress", "Give 6"),
        (SMALL | {"stress": {"c": [20, 20, 21, 30, 30, 30]}}, ARRHENIUS, "/data", "row 3"),
        (SMALL, ARRHENIUS, "/acceleration", "is not a stress"),
        (SMALL | {"reading": [None] * 6}, {}, "/data/reading", "Every reading is null"),
        (SMALL | {"reading": [1, 2]}, {}, "/data/reading", "Give 6"),
        (SMALL | {"time": ["2024-01-01", "2024-02-30"] * 3}, {}, "/data/time/1", "ISO date"),
        (SMALL, {"times": [2, 1]}, "/times/1", "increase"),
        (
            {"unit": list(range(20_000)), "time": [1] * 20_000, "reading": [1] * 20_000},
            {"times": list(range(1000))},
            "/data",
            "fewer times",
        ),
    ],
)
def test_an_error_names_the_field_and_the_remedy(post_expecting_error, data, options, field, expected_text):
    detail = post_expecting_error("wear", **{"data": data, "limit": 9} | options)["detail"]
    assert detail.startswith(f"{field}:")
    assert expected_text in detail


def test_fixing_the_parameters_that_an_error_names_resolves_it(post_json):
    line = post_json("wear", data={"time": [1, 2, 3, 4], "reading": [1, 2, 3, 4]}, limit=9, model={"noise": 0.1})
    assert line["units"][0]["remaining_life"]["estimate"] == pytest.approx(5, rel=0.1)
    once = SMALL | {"unit": list("abcdef"), "time": [2] * 6}
    assert (
        post_json("wear", data=once, limit=9, model={"exponent": 1, "unit_spread": 0, "noise": 0})["life"]["high"] > 9
    )


def test_a_spare_that_never_wore_is_marked_and_leaves_a_new_units_life(post_json, document, upload):
    table = pd.concat([TABLE, pd.DataFrame({"unit": "spare", "time": [0, 10, 20, 30], "reading": 12.0})])
    mixed = post_json("wear", data=table.to_dict("list"), **OPTIONS)
    assert [unit["unit"] for unit in mixed["units"] if unit["atypical"]] == ["spare"]
    assert mixed["life"]["estimate"] == pytest.approx(document["life"]["estimate"], rel=0.05)
    assert mixed["units"][-1]["reading"]["estimate"] == pytest.approx([12] * 3, abs=0.1)
    assert upload(table)["life"] == mixed["life"]


def test_an_upload_reports_outliers_and_renewals_by_time_and_row(document, upload):
    table = pd.concat([TABLE, pd.DataFrame({"unit": "van 9", "time": [55, 62, 70], "reading": [12, 11, 9.8]})])
    table.iloc[8, 2] = -999
    other = upload(table)
    assert {unit["unit"]: unit["outliers"] for unit in other["units"] if unit["outliers"]} == {"van 2": [26]}
    assert {unit["unit"]: unit["renewals"] for unit in other["units"] if unit["renewals"]} == {"van 9": [55]}
    assert [warning.split(" in ")[-1] for warning in other["warnings"]] == ["row 10.", "row 73."]
    assert -999 not in other["units"][1]["history"]["reading"]
    assert other["life"] == pytest.approx(document["life"], rel=0.05)


def test_an_error_gives_the_row_of_the_file(upload):
    problem = upload(TABLE.assign(reading=TABLE.reading.where(TABLE.index != 12, 0)))
    assert problem["row"] == 14
    assert 'row 14 (unit "van 2", time 55, reading 0)' in problem["detail"]


def test_failure_time_is_an_age_and_is_interpolated_for_a_failed_unit(document):
    working, failed = document["units"][0], document["units"][-1]
    assert working["failure_time"] == pytest.approx({end: 20 + life for end, life in working["remaining_life"].items()})
    assert failed["failure_time"] == pytest.approx({"estimate": 46, "low": 42, "high": 47})


def test_life_quantiles_agree_with_the_bounds_of_the_failure_probability(post_json, document):
    b10, b50 = document["life_quantiles"]
    assert (b10["probability"], b50["probability"]) == (0.1, 0.5)
    assert b50["estimate"] == pytest.approx(document["life"]["estimate"], rel=0.02)
    other = post_json("wear", data=DATA, limit=3, times=[0, b10["low"], b10["high"]])
    assert other["failure_probability_high"][:2] == pytest.approx([0, 0.1], abs=0.01)
    assert other["failure_probability_low"][2] == pytest.approx(0.1, abs=0.01)


@pytest.mark.parametrize("format_name", ["csv", "arrow"])
def test_the_other_tables_equal_the_document(client, post_json, format_name):
    data = convert_to_dates(pd.DataFrame(SMALL)).to_dict("list") | {"stress": {"c": [60] * 3 + [50] * 3}}
    body = {"data": data, "limit": 9, "times": [5, 10]} | ARRHENIUS
    expected = post_json("wear", **body)

    def get_table(name):
        response = client.post("/v1/wear", params={"format": format_name, "table": name}, json=body)
        if format_name == "csv":
            return pd.read_csv(io.StringIO(response.text))
        return pa.ipc.open_stream(response.content).read_pandas()

    units, new_unit = get_table("units"), get_table("new_unit")
    assert list(units.failure_date_low) == [unit["failure_date"]["low"] for unit in expected["units"]]
    assert list(units.remaining_life) == pytest.approx(
        [unit["remaining_life"]["estimate"] for unit in expected["units"]]
    )
    assert list(new_unit.life) == pytest.approx([expected["life"]["estimate"]] * 2)
    assert list(new_unit.failure_probability_high) == pytest.approx(expected["failure_probability_high"])
    assert get_table("life_quantiles").life_low[0] == pytest.approx(expected["life_quantiles"][0]["low"])
    assert get_table("acceleration").coefficient[0] == pytest.approx(
        expected["acceleration"][0]["coefficient"]["estimate"]
    )


def test_an_upload_with_a_stress_column_equals_json(client, post_json):
    celsius = [60] * 3 + [50] * 3
    files = {"file": pd.DataFrame(SMALL).assign(c=celsius).to_csv(index=False).encode()}
    form = {"stress_column": "c", "request": json.dumps({"limit": 9} | ARRHENIUS), "return_data": "true"}
    uploaded = client.post("/v1/wear", files=files, data=form).json()
    data = uploaded.pop("data")
    del uploaded["source"]
    assert data["stress"] == {"c": celsius}
    assert uploaded == post_json("wear", data=data, limit=9, **ARRHENIUS)
