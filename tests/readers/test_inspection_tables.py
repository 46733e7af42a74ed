import gzip

import numpy as np
import pandas as pd
import pytest

from app.core.errors import LevyError, LimitExceededError
from app.readers.inspections import read_inspections
from app.schemas.degradation.form import WearForm

DAYS = np.arange(0, 800, 100)
DATES = (np.datetime64("2021-10-04") + DAYS.astype("timedelta64[D]")).astype(str)
JITTER = np.random.default_rng(1).normal(0, 0.02, (8, 3))
WIDE = pd.DataFrame(10 - np.outer(DAYS, [0.002, 0.003, 0.005]) + JITTER, DAYS, ["a", "b", "c"]).round(2)
LONG = WIDE.rename_axis("time").reset_index().melt("time", var_name="unit", value_name="reading")
ONE_UNIT = LONG[LONG.unit == "a"].drop(columns="unit")


def read(table, **form):
    content = table if isinstance(table, bytes) else table.to_csv(index=False).encode()
    return read_inspections(WearForm(file=content, **form), 1 << 30)


def read_error(table, **form):
    with pytest.raises(LevyError) as caught:
        read(table, **form)
    return caught.value


def list_rows(data):
    return sorted(zip(data["unit"], data["time"], data["reading"], strict=True))


@pytest.mark.parametrize(
    ("table", "form", "layout"),
    [
        (WIDE.rename_axis("day").reset_index(), {}, "units_in_columns"),
        (WIDE.rename_axis("day").reset_index(), {"time_column": "day", "reading_column": "a"}, "units_in_columns"),
        (WIDE.rename_axis("time").reset_index(), {"unit_column": "a", "reading_column": "b"}, "units_in_columns"),
        (WIDE.T.rename_axis("pipe").reset_index(), {"unit_column": "pipe"}, "times_in_columns"),
    ],
)
def test_a_wide_table_asks_for_its_layout_and_then_equals_the_long_one(table, form, layout):
    error = read_error(table, **form)
    assert (error.field, error.members["remedies"][0]) == ("/layout", {"layout": layout})
    assert list_rows(read(table, layout=layout, **form)) == list_rows(read(LONG))


def test_times_in_columns_takes_dates_stresses_blank_cells_and_ignored_columns():
    table = WIDE.set_axis(DATES).T.rename_axis("unit").reset_index().assign(load=[1, 2, 3], notes="ok")
    table.iloc[1, 3] = np.nan
    form = {"layout": "times_in_columns", "stress_column": "load"}
    assert read_error(table, **form).members["remedies"] == ({"ignore": ["notes"]},)
    data = read(table, ignore="notes", **form)
    assert data["time"][:10].tolist() == [*DATES, *DATES[:2]]
    assert data["stress"]["load"].tolist() == [1] * 8 + [2] * 7 + [3] * 8


@pytest.mark.parametrize("heading", ["{} h", "Week {}", "t={}", "{}_cycles"])
def test_headings_may_share_a_unit_of_time(heading):
    table = WIDE.T.rename(columns=heading.format).rename_axis("pipe").reset_index()
    remedy = read_error(table).members["remedies"][0]
    assert remedy == {"layout": "times_in_columns"}
    assert list_rows(read(table, **remedy)) == list_rows(read(LONG))


def test_headings_in_different_units_of_time_are_rejected():
    assert "neither" in read_error(b"pipe,1 h,2 d,3 d\na,1,2,3\n", layout="times_in_columns").detail


def test_a_repeated_unit_in_a_wide_table_is_rejected():
    assert "repeated" in read_error(b"time,a,a\n0,1,1\n1,2,3\n2,3,5\n", layout="units_in_columns").detail


@pytest.mark.parametrize(
    "extra",
    [["", "", "noisy", "", "", "", "", ""], ["ok", "check"] * 4, [25, 26, 25, 25, 24, 26, 25, 24], list("stuvwxyz")],
)
def test_one_unit_with_another_column_needs_no_field(extra):
    data = read(ONE_UNIT.assign(extra=extra))
    assert "unit" not in data
    assert data["source"]["ignored_columns"] == ["extra"]


@pytest.mark.parametrize(
    "offsets", [(0, 0, 0), (0, 1, 2), (0, 1000, 2000)], ids=["equal", "interleaved", "consecutive"]
)
def test_an_unnamed_unit_column_is_asked_about(offsets):
    table = LONG.assign(time=LONG.time + np.repeat(offsets, 8)).rename(columns={"unit": "pipe"})
    assert read_error(table).members["remedies"] == ({"unit_column": "pipe"}, {"single_unit": True})


def test_repeated_times_are_replicates_with_single_unit():
    table = pd.concat([ONE_UNIT, ONE_UNIT.assign(reading=ONE_UNIT.reading + 0.01)])
    (remedy,) = read_error(table).members["remedies"]
    data = read(table, **remedy)
    assert "unit" not in data
    assert data["reading"].tolist() == pytest.approx(table.reading.tolist())


def test_single_unit_pools_the_columns_of_a_wide_table():
    data = read(WIDE.rename_axis("time").reset_index(), layout="units_in_columns", single_unit=True)
    assert ("unit" in data, len(data["time"])) == (False, 24)


def test_units_that_were_each_read_once_are_not_one_unit():
    table = pd.DataFrame({"serial": list("uvwxyz"), "time": range(1, 7), "reading": [1, 3, 2, 5, 4, 7]})
    assert read_error(table).members["remedies"] == ({"unit_column": "serial"}, {"single_unit": True})


def test_a_column_that_splits_each_units_series_is_asked_about():
    table = pd.concat([LONG.assign(side="left"), LONG.assign(side="right", reading=LONG.reading - LONG.time / 400)])
    (remedy,) = read_error(table).members["remedies"]
    assert list_rows(read(table, **remedy)) == list_rows(read(LONG))
    assert len(read(table, ignore="side")["time"]) == 48


def test_a_replicate_number_is_not_asked_about():
    noise = np.random.default_rng(2).normal(0, 0.02, 24)
    table = pd.concat([LONG.assign(replicate=1), LONG.assign(replicate=2, reading=LONG.reading + noise)])
    assert len(read(table)["time"]) == 48


@pytest.mark.parametrize(
    ("heading", "values"), [("date", 44473 + DAYS), ("time", [int(date.replace("-", "")) for date in DATES])]
)
def test_numeric_dates_are_dates(heading, values):
    table = pd.DataFrame({heading: values, "reading": WIDE.a})
    assert read(table, time_column=heading)["time"].tolist() == DATES.tolist()


def test_unlabelled_spreadsheet_day_numbers_are_asked_about():
    assert "calendar date 2021-10-04" in read_error(ONE_UNIT.assign(time=44473 + DAYS)).detail


def test_a_blank_unit_is_rejected_without_a_filter_as_remedy():
    error = read_error(LONG.assign(unit=LONG.unit.where(LONG.time == 0)))
    assert (error.row, error.members.get("remedies")) == (3, None)


def test_too_many_rows_are_rejected_while_reading():
    # The invalid last row would be the error if the whole file were read.
    content = gzip.compress(b"unit,time,reading\n" + b"a,1,2\n" * 2_000_000 + b"a\n", 1)
    assert isinstance(read_error(content), LimitExceededError)


@pytest.mark.parametrize(
    ("table", "layout"),
    [
        (pd.concat([LONG, pd.DataFrame({"unit": ["Total"], "time": [8400], "reading": [210]})]), "long"),
        (WIDE.assign(Average=WIDE.mean(axis=1)).rename_axis("day").reset_index(), "units_in_columns"),
    ],
)
def test_a_summary_is_not_read_as_a_unit(table, layout):
    (remedy,) = read_error(table, layout=layout).members["remedies"]
    assert list_rows(read(table, layout=layout, **remedy)) == list_rows(read(LONG))


@pytest.mark.parametrize(("heading", "sign"), [("day", -1), ("x", 1)])
def test_a_first_column_of_readings_is_not_taken_for_the_times(heading, sign):
    table = (20 + sign * WIDE).assign(**{heading: DAYS})
    assert read_error(table, layout="units_in_columns").field == "/time_column"
    assert set(read(table, layout="units_in_columns", time_column=heading)["time"]) == set(DAYS)
