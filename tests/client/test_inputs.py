"""NumPy values, data frames and files give the results of plain JSON."""

import io
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from app.main import app
from levy_client import Client, LevyWarning, Refused

PLOTS = pd.DataFrame({"oak": [1, 1, 3, 1], "ash": [0, 1, 0, 1], "élm": [2, 0, 0, 0]}, index=list("abcd"))
TEXT = PLOTS.to_csv()
TRIAL = pd.DataFrame({"time": [6.0, 7, 9, 4], "event": [1, 0, 1, 1], "group": ["a", "a", "b", "b"]})


def test_every_route_has_a_method():
    assert {path.rpartition("/")[2] for path in app.openapi()["paths"]} <= set(dir(Client))


def test_numpy_values_are_sent_as_numbers_and_lists(levy, post_json):
    covariates = np.arange(12.0).reshape(2, 6).T[::2]
    process = {"kind": "kernel_beta", "mass": np.float32(2), "kernel": {"decay": np.int64(1)}}
    plain = {"kind": "kernel_beta", "mass": 2, "kernel": {"decay": 1}, "covariates": covariates.tolist()}
    expected = post_json("moments", process=plain, pairwise=False)
    for points in (covariates, pd.DataFrame(covariates), map(tuple, covariates)):
        assert levy.moments(process=process | {"covariates": points}, pairwise=np.False_, regions=None) == expected


@pytest.mark.parametrize("missing", [np.nan, np.float32("inf"), pd.NA])
def test_missing_scalar_is_rejected_and_not_defaulted(levy, missing):
    with pytest.raises(Refused, match="/seed"):
        levy.sample(process={"kind": "beta", "mass": 1}, seed=missing)


def test_file_may_be_a_path_a_stream_bytes_or_a_frame(levy, tmp_path):
    (path := tmp_path / "plots.csv").write_text(TEXT)
    shuffled_numbers = PLOTS.set_axis([9, 4, 7, 2])
    frames = [PLOTS, shuffled_numbers, PLOTS.set_axis([9, 4, 7, 2]).rename_axis("plot"), pa.table(PLOTS.reset_index())]
    for table in [path, str(path), TEXT.encode(), io.StringIO(TEXT), io.BytesIO(TEXT.encode()), *frames]:
        has_names = table is not shuffled_numbers
        data = levy.tally(file=table, layout="observations_in_rows", first_column_is_names=has_names)["data"]
        assert (data["labels"], data["incidences"]) == (["oak", "ash", "élm"], [4, 2, 1])


def test_form_fields_and_request_fields_can_be_mixed(levy):
    form_fields = {"layout": "observations_in_rows", "ignore": ("ash",)}
    expected = levy.forecast(**levy.tally(file=PLOTS, **form_fields), more=[5])
    for table in ("file", "data"):
        document = levy.forecast(**{table: PLOTS}, **form_fields, more=np.array([5]))
        assert (document["seen"], document["forecast"]) == (2, expected["forecast"])


def test_frame_supplies_data_by_column_name(levy, post_json):
    expected = post_json("survival", data=TRIAL.to_dict("list"), seed=1)
    assert levy.survival(data=TRIAL, seed=1) == levy.survival(data=pa.table(TRIAL), seed=1) == expected


def test_frame_may_have_extra_columns_and_other_letter_case(levy):
    frame = TRIAL.rename(columns={"group": " Group"}).assign(notes="x", source=1.5)
    assert levy.survival(data=frame, seed=1) == levy.survival(data=TRIAL, seed=1)
    counts = pd.DataFrame({"totals": [9, 4, 2, 1, 1], "source": "net", "family": "Fagaceae"})
    assert levy.forecast(data=counts, more=5) == levy.forecast(data={"totals": counts["totals"]}, more=5)


def test_frame_with_a_missing_or_ambiguous_column_is_rejected(levy):
    with pytest.raises(Refused, match="/data/time"):
        levy.survival(data=TRIAL.rename(columns={"time": "weeks"}))
    with pytest.raises(ValueError, match="could each be `time`"):
        levy.survival(data=TRIAL.rename(columns={"time": "Time"}).assign(TIME=1))


def test_table_is_returned_as_arrow_and_its_warnings_are_raised(levy):
    fields = {"data": TRIAL.assign(entry=[0, 6.5, 0, 0]), "times": [5, 8], "seed": 1}
    document = levy.survival(**fields)
    with pytest.warns(LevyWarning) as caught:
        table = levy.survival(**fields, table="curves")
    assert [str(warning.message) for warning in caught] == document["warnings"]
    assert caught[0].filename == __file__
    assert table["estimate"].to_pylist() == [p for group in document["groups"] for p in group["survival"]["estimate"]]
    with pytest.raises(Refused, match="curves"):
        levy.survival(**fields, table="curve")


def test_dates_are_sent_as_dates(levy):
    days, readings = [0, 10, 25, 40, 60, 75], [0, 1.1, 2.4, 4.3, 5.9, 7.7]
    dates = pd.Timestamp("2024-02-20") + pd.to_timedelta(days, "D")
    lives = [
        levy.wear(data=pd.DataFrame({"unit": "a", "time": times, "reading": readings}), limit=10, start=0)["life"]
        for times in (days, dates, dates.date)
    ]
    assert lives[0] == lives[1] == lives[2]


def test_error_has_the_detail_and_a_valid_suggestion(levy):
    with pytest.raises(Refused, match=r"(?s)/truncation.*suggestion") as caught:
        levy.sample(process={"kind": "beta", "mass": 10, "discount": 0.6})
    refused = pickle.loads(pickle.dumps(caught.value))
    assert (refused.status, refused.type) == (422, "urn:levy-api:limit-exceeded")
    assert levy.sample(**refused.suggestion).total_mass[0] > 0


def test_groups_may_be_a_mapping_a_list_or_a_file(levy, post_json):
    totals = {"wood": [41, 20, 12, 5, 3, 2, 1, 1], "hedge": [9, 8, 8, 6, 4, 2, 2, 1]}
    groups = [{"name": name, "data": {"totals": counts}} for name, counts in totals.items()]
    expected = post_json("diversity", groups=groups, seed=1)
    frame = pd.DataFrame(totals, index=pd.Index(list("abcdefgh"), name="species"))
    for given in (
        groups,
        totals,
        frame,
        {name: {"totals": np.array(counts)} for name, counts in totals.items()},
        {name: pd.DataFrame({"totals": counts, "notes": "x"}) for name, counts in totals.items()},
    ):
        assert levy.diversity(given, seed=1) == expected
    uploaded = levy.diversity(file=frame, layout="abundances", seed=1)
    assert uploaded["groups"] == expected["groups"]


def test_frame_of_named_covariates_is_sent_by_column(levy):
    rng = np.random.default_rng(1)
    covariates = pd.DataFrame({"age": rng.normal(60, 10, 60), "stage": rng.choice(["early", "late"], 60)})
    data = {"time": rng.exponential(size=60), "event": np.ones(60, dtype=int)}
    expected = levy.survival(data=data | {"covariates": covariates.to_dict("list")}, draws=200, seed=1)
    assert levy.survival(data=data | {"covariates": covariates}, draws=200, seed=1) == expected
