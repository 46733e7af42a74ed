import json
from datetime import date, timedelta

import numpy as np
import pytest

REQUEST = {"draws": 20, "seed": 1}
DATA = {"time": [2.5, 3, 4, 6], "event": [1, 0, 1, 0], "entry": [0, 1, 0, 2], "group": ["b", "a", "b", "b"]}
FORM = {"time_column": "weeks", "event_column": "status", "entry_column": "start", "group_column": "arm"}
TIME = [31, 12, 58, 44, 7, 63, 25, 70, 19, 52, 38, 66, 15, 49, 28, 75]
EVENT = [1, 1, 0, 1, 1, 0, 1, 0, 0, 1, 1, 0, 1, 0, 1, 0]
AGE = [61, 72, 45, 58, 80, 49, 66, 52, 70, 63, 55, 47, 77, 59, 68, 41]
IDS = [f"P{index:02}" for index in range(16)]
PLAIN = {"time": TIME, "event": EVENT}


def format_csv(columns):
    rows = [columns, *zip(*columns.values(), strict=True)]
    return "\n".join(",".join(map(str, row)) for row in rows)


def make_table(events="1 0 1 0", times="2.5 3 4 6", name="Status"):
    return format_csv(
        {"Weeks": times.split(" "), name: events.split(" "), "start": DATA["entry"], "arm": DATA["group"]}
    )


def replace_cells(values, replacements):
    return [replacements.get(index, value) for index, value in enumerate(values)]


def select_by_event(event_values, censored_values):
    return np.where(EVENT, np.array(event_values, object), np.array(censored_values, object)).tolist()


def select_rows(is_kept):
    return {name: np.compress(is_kept, values).tolist() for name, values in PLAIN.items()}


@pytest.fixture
def upload(client):
    def post(table, **form):
        text = table if isinstance(table, str) else format_csv(table)
        form = {"request": json.dumps(REQUEST), "return_data": "true"} | form
        return client.post("/v1/survival", files={"file": text.encode()}, data=form).json()

    return post


@pytest.fixture
def follow_remedies(upload):
    """Return the `data` of every accepted request that some chain of remedies leads to."""

    def follow(table, form, depth=0):
        response = upload(table, **form)
        if "data" in response:
            return [response["data"]]
        assert response["status"] == 422
        results = []
        for remedy in response.get("remedies", []) if depth < 4 else []:
            appended = {name: form.get(name, []) + value for name, value in remedy.items() if isinstance(value, list)}
            fields = {name: value for name, value in (form | remedy | appended).items() if value is not None}
            results += follow(table, fields, depth + 1)
        return results

    return follow


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        (make_table(), {}),
        (make_table("1.0 0.0 1.0 0.0"), {}),
        (make_table("TRUE FALSE true False"), {}),
        (make_table("Yes no YES No", name="hasRelapsed"), {"event_column": "hasRelapsed"}),
        (make_table("dead alive Dead Alive"), {}),
        (make_table("dead alive dead alive", name="censor_status"), {"event_column": "censor_status"}),
        (make_table("2 1 2.0 1"), {"event_value": "2"}),
        (make_table("2 1 2.0 1"), {"censored_value": "1"}),
        (make_table("2 0 2 1"), {"event_value": "2"}),
        (
            make_table("Relapse well died lost"),
            {"event_value": ["relapse", "died"], "censored_value": ["well", "lost"]},
        ),
        (make_table("0 1 0 1", name="CNSR"), {"event_column": "CNSR", "event_value": "0"}),
        ("A trial\n\n" + make_table().replace(",", ";").replace(".", ","), {}),
    ],
)
def test_a_table_gives_the_response_of_its_json(post_json, upload, text, fields):
    response = upload(text, **FORM | fields)
    assert response.pop("source")["rows"] == 4
    assert response.pop("data") == DATA
    assert response == post_json("survival", data=DATA, **REQUEST)


@pytest.mark.parametrize(
    ("text", "fields", "pointer"),
    [
        (make_table("2 1 2 1"), {}, "/event_value"),
        (make_table("2 0 1 0"), {}, "/censored_value"),
        (make_table("died alive died alive"), {"event_value": "dead"}, "/event_value"),
        (make_table("2 0 1 0"), {"censored_value": "3"}, "/censored_value"),
        (make_table("2 0 1 0"), {"censored_value": "0", "event_value": "2"}, "/censored_value"),
        *(
            (make_table(name=name), {"event_column": name}, "/event_value")
            for name in ("censored", "active", "event_free", "in_service", "vital_status", "subscription status")
        ),
    ],
)
def test_ambiguous_event_codes_are_rejected(upload, text, fields, pointer):
    assert upload(text, **FORM | fields)["errors"][0]["pointer"] == pointer


@pytest.mark.parametrize(
    ("text", "column", "cause"),
    [
        (make_table(events="1 0  0"), "Status", "blank"),
        (make_table(events="1 0 NA 0"), "Status", "no value"),
        (make_table(events="1 0 unknown 0"), "Status", "no value"),
        (make_table(events="1 0 -99 0"), "Status", "no value"),
        (make_table(times="2.5 3  6"), "Weeks", "blank"),
        (make_table(times="2.5 3 -4 6"), "Weeks", "negative"),
        (make_table(times="2.5 3 4+ 6"), "Weeks", "not a number"),
        (make_table(times="2.5 3 9999 6"), "Weeks", "keep=9999"),
    ],
)
def test_an_invalid_cell_is_rejected_with_its_row(upload, text, column, cause):
    (error,) = upload(text, **FORM, event_value="1")["errors"]
    assert (error["row"], error["column"]) == (4, column)
    assert cause in error["detail"]


@pytest.mark.parametrize(
    ("events", "fields", "expected_events", "expected_censored"),
    [
        ("1 0 1.0 0", {}, ["1"], ["0"]),
        ("Dead Alive dead Alive", {}, ["Dead"], ["Alive"]),
        ("2 1 2 1", {"event_value": "1"}, ["1"], ["2"]),
        ("2 0 1 0", {"censored_value": "0"}, ["2", "1"], ["0"]),
        ("no no no no", {"event_value": "yes"}, [], ["no"]),
    ],
)
def test_the_source_lists_the_event_and_censored_values(upload, events, fields, expected_events, expected_censored):
    source = upload(make_table(events), **FORM | fields)["source"]
    assert (source["event_values"], source["censored_values"]) == (expected_events, expected_censored)


def test_a_table_with_no_event_may_still_name_one(upload):
    assert not any(upload(make_table("no no no no"), **FORM, event_value="yes")["data"]["event"])


def test_censoring_a_possible_competing_event_gives_a_warning(upload):
    (warning,) = upload(make_table("2 0 2 1"), **FORM, event_value="2")["source"]["warnings"]
    assert "'0', '1'" in warning
    assert "censored_value" in warning


@pytest.mark.parametrize("spelling", ["B", "b.", "ｂ"])
def test_two_spellings_of_a_group_are_rejected_until_they_are_merged_or_declared_distinct(upload, spelling):
    text = make_table().removesuffix("b") + spelling
    assert upload(text, **FORM)["errors"][0]["row"] == 5
    assert upload(text, **FORM, exact_groups="true")["data"]["group"] == ["b", "a", "b", spelling]
    assert upload(text, **FORM, exact_groups="false")["data"]["group"] == DATA["group"]


COUNTS = select_by_event([1, 2] * 8, [40, 95, 12, 61] * 4)
CAUSES = select_by_event(["relapse", "relapse", "death", "death"] * 4, [None] * 16)
EARLIER = [time // 2 for time in TIME]
INTERVALS = {"entry": [0] * 16 + EARLIER, "time": EARLIER + TIME, "event": [0] * 16 + EVENT}
ENDPOINTS = {"time": TIME + EARLIER, "event": EVENT + [1] * 16}
LATE_ENTRY = [time - 1 - index % 5 for index, time in enumerate(TIME)]
NUMBERS = list(range(101, 117))
ALL_BUT_ROW_3 = select_rows(np.arange(16) != 3)


@pytest.mark.parametrize(
    ("table", "form", "expected"),
    [
        *(
            (PLAIN | {name: COUNTS}, {}, [PLAIN | {"count": COUNTS}])
            for name in ("Freq", "Number in state", "bearings")
        ),
        (PLAIN | {"temp": AGE, "Stück": COUNTS}, {}, [PLAIN | {"count": COUNTS}]),
        *((PLAIN | {name: EARLIER}, {}, [PLAIN | {"entry": EARLIER}]) for name in ("entry", "t0")),
        (PLAIN | {"seen": LATE_ENTRY[:8] + EARLIER[8:]}, {}, [PLAIN | {"entry": LATE_ENTRY[:8] + EARLIER[8:]}]),
        (
            {"who": NUMBERS * 2, "t0": INTERVALS["entry"], "time": INTERVALS["time"], "event": INTERVALS["event"]},
            {},
            [INTERVALS | {"subject": list(map(str, NUMBERS * 2))}],
        ),
        *(
            (
                {"key": keys * 2, "kind": ["os"] * 16 + ["pfs"] * 16} | ENDPOINTS,
                {},
                [PLAIN, {"time": EARLIER, "event": [1] * 16}],
            )
            for keys in (IDS, NUMBERS)
        ),
        ({"id": replace_cells(NUMBERS, {9: 103})} | PLAIN, {}, []),
        ({"id": IDS * 2, "visit": [1] * 16 + [2] * 16, "time": EARLIER + TIME, "event": [0] * 16 + EVENT}, {}, []),
        ({"time": TIME, "running": [1 - event for event in EVENT]}, {"event_column": "running"}, [PLAIN]),
        ({"time": TIME, "CNSR": select_by_event([0] * 16, [1, 2] * 8)}, {"event_column": "CNSR"}, [PLAIN]),
        ({"time": TIME, "event": [cause or "censored" for cause in CAUSES]}, {}, [PLAIN | {"cause": CAUSES}]),
        ({"time": TIME, "event": [cause or "" for cause in CAUSES]}, {}, []),
        ({"time": TIME, "event": [cause or "" for cause in CAUSES]}, {"where": ["event!="]}, []),
        *(
            ({"time": select_by_event(TIME, [blank] * 16), "event": EVENT, "age": AGE, "seen": seen}, form, [PLAIN])
            for blank, seen, form in [
                ("", select_by_event([""] * 16, TIME), {}),
                ("'--", TIME, {}),
                ("NA", select_by_event([""] * 16, TIME), {"where": ["time!="]}),
            ]
        ),
        ({"time": select_by_event(TIME, [""] * 16), "event": EVENT}, {}, []),
        (PLAIN | {"time": replace_cells(TIME, {3: "Unknown"})}, {}, [ALL_BUT_ROW_3]),
        (PLAIN | {"time": replace_cells(TIME, {3: -999})}, {}, [ALL_BUT_ROW_3]),
        (PLAIN | {"event": replace_cells(EVENT, {3: "?"})}, {}, [ALL_BUT_ROW_3]),
        (PLAIN | {"time": select_by_event(TIME, [9999] * 16)}, {}, []),
        (PLAIN, {"where": ["event=1"]}, [PLAIN]),
        (PLAIN, {"where": ["time<50"]}, [PLAIN]),
        (PLAIN | {"reason": select_by_event(["wear"] * 16, [""] * 16)}, {"where": ["reason!="]}, [PLAIN]),
        (PLAIN | {"state": select_by_event(["out"] * 16, ["in"] * 16)}, {"where": ["state=out"]}, [PLAIN]),
        (PLAIN | {"male": replace_cells([0, 1] * 8, {3: "l"})}, {"covariate_column": ["male"]}, []),
        (PLAIN | {"age": select_by_event(AGE, [""] * 16)}, {"covariate_column": ["age"]}, []),
        *(
            (
                PLAIN | {"age": replace_cells(AGE, {3: cell})},
                {"covariate_column": ["age"]},
                [ALL_BUT_ROW_3 | {"covariates": {"age": AGE[:3] + AGE[4:]}}] * (cell != "5B"),
            )
            for cell in ("", "unknown", 999, -99, -9, "5B")
        ),
    ],
)
def test_a_misleading_table_is_rejected_and_every_remedy_leads_to_the_right_data(
    upload, follow_remedies, table, form, expected
):
    assert upload(table, **form)["status"] == 422
    assert follow_remedies(table, form) == expected


@pytest.mark.parametrize(
    "extra_columns",
    [
        {"age": AGE},
        {"id": IDS, "lesions": COUNTS, "number": COUNTS},
        {"id": IDS, "case_id": NUMBERS[:8] * 2},
        {"": range(1, 17), "stage": [1, 2, 3, 4] * 4},
        {"site_id": [1, 2, 3, 4] * 4, "sex": "MF" * 8, "weight": AGE},
        {"relapse_time": select_by_event(LATE_ENTRY, [""] * 16)},
        {"weeks": [round(time / 7) for time in TIME]},
        {"start_year": [1990 + age % 10 for age in AGE], "arm": "AB" * 8},
        {"pair": list(range(8)) * 2, "arm": "A" * 8 + "B" * 8},
    ],
)
def test_ordinary_unread_columns_need_no_field(upload, extra_columns):
    assert upload(extra_columns | PLAIN)["data"] == PLAIN


@pytest.mark.parametrize("replacements", [{}, {1: "", 4: ""}, {20: 99}])
def test_entries_under_an_unknown_heading_are_asked_about_despite_blanks_or_a_late_one(upload, replacements):
    entries = replace_cells(LATE_ENTRY[:8] + EARLIER[8:] + EARLIER, replacements)
    table = {"time": TIME + [time + 1 for time in TIME], "event": EVENT * 2, "zugang": entries}
    assert upload(table)["remedies"] == [{"entry_column": "zugang"}]


def test_ignore_and_keep_overrule_the_rules(upload):
    assert upload(PLAIN | {"count": COUNTS}, ignore="count")["data"] == PLAIN
    assert upload(PLAIN | {"time": replace_cells(TIME, {3: 999})}, keep="999")["data"]["time"][3] == 999


def test_filters_on_a_subgroup_or_a_landmark_are_accepted(upload):
    assert upload(PLAIN | {"age": AGE}, where="age>=60")["data"] == select_rows(np.array(AGE) >= 60)
    assert upload(PLAIN, where="time>20")["data"] == select_rows(np.array(TIME) > 20)


@pytest.mark.parametrize("code", [9999, -999, "-999.0"])
def test_a_row_of_missing_value_codes_is_skipped(upload, code):
    response = upload({name: replace_cells(values, {3: code}) for name, values in PLAIN.items()})
    assert response["data"] == ALL_BUT_ROW_3
    assert [row["row"] for row in response["source"]["skipped_rows"]] == [5]


@pytest.mark.parametrize(
    "format_date", [date.isoformat, lambda day: f"{day:%Y%m%d}", lambda day: (day - date(1899, 12, 30)).days]
)
def test_dates_need_a_start_date_and_then_give_days(upload, format_date):
    starts = [date(2020, 1, 20) + timedelta(9 * index) for index in range(16)]
    ends = [start + timedelta(time) for start, time in zip(starts, TIME, strict=True)]
    table = {"enrolled": map(format_date, starts), "time": map(format_date, ends), "event": EVENT}
    text = format_csv(table)
    assert "date" in upload(text)["detail"]
    assert upload(text, start_date_column="enrolled")["data"] == PLAIN
    assert "before the start" in upload(text, time_column="enrolled", start_date_column="time")["detail"]


@pytest.mark.parametrize(
    "footer", [f"Total,{sum(TIME)},{sum(EVENT)}", f",{sum(TIME)},{sum(EVENT)}", "Sum,1,9\nMean,4,0.6"]
)
def test_summary_rows_at_the_foot_are_skipped(upload, footer):
    assert upload(format_csv({"id": IDS} | PLAIN) + "\n" + footer)["data"] == PLAIN


def test_text_covariates_are_categorical(post_json, upload):
    covariates = {"age": AGE, "size": ["<=20", "20-50", ">50", "20-50"] * 4}
    response = upload(PLAIN | covariates, covariate_column=["age", "size"])
    assert [term["name"] for term in response["regression"]["coefficients"]] == ["age", "size=20-50", "size=>50"]
    assert response["regression"] == post_json("survival", data=response["data"], **REQUEST)["regression"]
