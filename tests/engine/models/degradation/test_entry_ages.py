from datetime import date, timedelta

import numpy as np
import pytest

from benchmarks.wear_simulation import Scenario, fit_rows, simulate_late_entry, simulate_table

START, LIMIT = 12, 3


def simulate_records(exponent, delayed_count):
    """Return records of 8 units from day 0 to 1,000, and the same without days 0 to 400 of the first few units."""
    unit, time, wear = simulate_table(np.random.default_rng(1), Scenario(8, 10, 2000, exponent, 0.15)).rows
    rows = zip(np.append(range(8), unit), np.append(np.zeros(8), time), np.append(np.zeros(8), wear), strict=True)
    complete = [(int(unit), round(1000 * time), START - 5 * float(wear)) for unit, time, wear in rows]
    return complete, [row for row in complete if row[0] >= delayed_count or row[1] >= 500]


def make_data(records):
    units, days, readings = zip(*records, strict=True)
    dates = [(date(2020, 1, 1) + timedelta(day)).isoformat() for day in days]
    return {"unit": [f"pad {unit}" for unit in units], "time": dates, "reading": readings}


def collect_lives(document):
    units = sorted(document["units"], key=lambda unit: unit["unit"])
    return [document["life"]["estimate"], *(unit["remaining_life"]["estimate"] for unit in units)]


@pytest.mark.parametrize(
    ("exponent", "delayed_count", "options"),
    [(0.5, 3, {}), (2, 3, {}), (2, 6, {"start": START}), (2, 8, {"start": START, "model": {"exponent": 2}})],
)
def test_lives_do_not_depend_on_the_date_of_the_first_inspection(post_json, exponent, delayed_count, options):
    complete, truncated = simulate_records(exponent, delayed_count)
    expected = post_json("wear", data=make_data(complete), limit=LIMIT, times=[0], **options)
    document = post_json("wear", data=make_data(truncated), limit=LIMIT, times=[0], **options)
    assert collect_lives(document) == pytest.approx(collect_lives(expected), rel=0.1)
    assert not expected["warnings"]
    assert '"pad 0", "pad 1", "pad 2"' in document["warnings"][0]
    unit = next(unit for unit in document["units"] if unit["unit"] == "pad 0")
    assert unit["start"] == unit["reading"]["estimate"][0] == unit["history"]["reading"][0]


@pytest.mark.parametrize(
    ("delayed_count", "options", "remedy"), [(6, {}, "Set start"), (8, {"start": START}, "Fix exponent")]
)
def test_an_age_that_cannot_be_estimated_is_rejected_by_unit(client, delayed_count, options, remedy):
    data = make_data(simulate_records(2, delayed_count)[1])
    response = client.post("/v1/wear", json={"data": data, "limit": LIMIT} | options)
    assert response.status_code == 422
    assert 'Unit "pad ' in response.json()["detail"]
    assert remedy in response.json()["detail"]


def test_a_blank_reading_on_the_first_date_marks_a_unit_as_new(post_json):
    records = simulate_records(1, 1)[1]
    assert not post_json("wear", data=make_data([*records, (0, 500, None)]), limit=LIMIT)["warnings"]


@pytest.mark.parametrize(("unit_count", "tolerance"), [(1, 0.2), (8, 0.12)])
def test_a_common_entry_age_is_learned_when_all_units_are_equally_worn(post_json, unit_count, tolerance):
    complete, truncated = ([row for row in rows if row[0] < unit_count] for rows in simulate_records(2, 8))
    expected = post_json("wear", data=make_data(complete), limit=-10, times=[0], start=START)
    document = post_json("wear", data=make_data(truncated), limit=-10, times=[0])
    assert collect_lives(document)[1:] == pytest.approx(collect_lives(expected)[1:], rel=tolerance)
    assert "may not have been new" in document["warnings"][0]


def test_wear_that_is_small_beside_a_distant_limit_still_gives_a_virtual_age(post_json):
    expected, document = (
        post_json("wear", data=make_data(records), limit=-30, times=[0]) for records in simulate_records(2, 3)
    )
    assert collect_lives(document) == pytest.approx(collect_lives(expected), rel=0.1)


def test_the_error_of_a_virtual_age_widens_the_interval():
    sample = simulate_late_entry(np.random.default_rng(1), Scenario(12, 10, 100, 0.5, 0.2), 1, 1)
    estimated = fit_rows(*sample.rows, 2, [0], has_unknown_age=np.ones(12, bool), start=0)
    unit, time, reading = sample.rows
    known = fit_rows(unit, time + (unit == 0), reading, 2, [0], start=0)
    widths = [np.log(fit.remaining_life.high[0] / fit.remaining_life.low[0]) for fit in (estimated, known)]
    assert widths[0] > 1.2 * widths[1]
