import numpy as np
import pytest

from app.core.errors import InvalidInputError
from app.engine.data.inspections import Inspections
from app.engine.models.degradation.screening.labels import screen_readings
from benchmarks.wear_corruption import CORRUPTIONS, corrupt_table
from benchmarks.wear_simulation import MISSPECIFIED_FAMILIES, SCENARIOS, Scenario, fit_rows, simulate_table

START, LIMIT = 12, 3


def simulate_thickness():
    """Return 10 units of 9 readings that fall from 12 to about 7, with one at time 0."""
    unit, time, wear = simulate_table(np.random.default_rng(1), Scenario(10, 8, 150, 1, 0.15, 0.01)).rows
    unit, time, wear = np.append(range(10), unit), np.append(np.zeros(10), time), np.append(np.zeros(10), wear)
    order = np.lexsort((time, unit))
    return unit[order], 40 * time[order], START - 5 * wear[order]


def screen_rows(unit, time, reading, direction=-1):
    screening = screen_readings(Inspections([""] * (unit.max() + 1), unit, time, reading), direction, LIMIT)
    return np.flatnonzero(screening.is_outlier).tolist(), np.flatnonzero(screening.is_renewal).tolist()


def append_rows(rows, unit, times, readings):
    added = np.full(len(times), unit), times, readings
    return tuple(map(np.concatenate, zip(rows, added, strict=True)))


@pytest.fixture(scope="module")
def clean():
    return fit_rows(*simulate_thickness(), LIMIT, [0])


@pytest.mark.parametrize("rows", [[18], [19], [22], [26], [21, 22], [3, 40, 77]], ids=str)
@pytest.mark.parametrize("value", [-999, 9999, 0, 85])
def test_an_erroneous_reading_is_an_outlier_at_any_position(rows, value):
    unit, time, reading = simulate_thickness()
    reading[rows] = value
    assert screen_rows(unit, time, reading) == (rows, [])


def test_every_copy_of_an_erroneous_row_is_an_outlier():
    unit, time, reading = simulate_thickness()
    reading[22] = -999
    assert screen_rows(*append_rows((unit, time, reading), 2, time[[22, 22]], reading[[22, 22]])) == ([22, 90, 91], [])


@pytest.mark.parametrize("kind", CORRUPTIONS)
def test_a_corruption_is_reported_and_leaves_the_other_lives(clean, kind):
    rows, corrupted_unit = corrupt_table(kind, np.random.default_rng(3), simulate_thickness(), START)
    result = fit_rows(*rows, LIMIT, [0])
    screening, is_other = result.data.screening, np.arange(11) != corrupted_unit
    assert set(rows[0][screening.is_outlier | screening.is_renewal]) == {corrupted_unit}
    assert result.remaining_life.estimate[is_other] == pytest.approx(clean.remaining_life.estimate[is_other], rel=0.05)


@pytest.mark.parametrize(
    ("times", "readings"),
    [
        ([45, 50, 55], [12, 11.4, 10.7]),
        ([45, 50], [11.6, 11]),
        ([40, 45], [12, 11.4]),
        ([45], [12]),
        ([45, 50], [10.5, 9.9]),
    ],
    ids=["read when new", "between inspections", "at an inspection", "last reading", "partial repair"],
)
def test_a_renewed_unit_is_forecast_from_its_new_part(clean, times, readings):
    rows = append_rows(simulate_thickness(), 0, times, readings)
    result = fit_rows(*rows, LIMIT, [times[-1] + 8])
    assert screen_rows(*rows) == ([], [90])
    assert result.remaining_life.estimate[0] == pytest.approx(8 * (readings[-1] - LIMIT), rel=0.15)
    assert result.reading.estimate[0, 0] == pytest.approx(readings[-1] - 1, abs=0.2)
    assert result.failure_time.estimate[0] == pytest.approx(times[-1] + result.remaining_life.estimate[0])
    assert result.remaining_life.estimate[1:] == pytest.approx(clean.remaining_life.estimate[1:], rel=0.05)


def test_repeated_renewals_are_all_detected():
    time = np.arange(40.0)
    reading = START - time % 8 + np.random.default_rng(1).normal(0, 0.05, 40)
    assert screen_rows(np.zeros(40, int), time, reading) == ([], [8, 16, 24, 32])


@pytest.mark.parametrize("factor", [25.4, -1])
def test_a_lasting_change_of_measurement_unit_is_rejected_by_its_row(factor):
    unit, time, reading = simulate_thickness()
    reading[22:27] *= factor
    with pytest.raises(InvalidInputError, match="In row 23 "):
        screen_rows(unit, time, reading)


def test_a_possible_sudden_failure_is_rejected_by_its_row_unless_screening_is_off():
    unit, time, reading = simulate_thickness()
    reading[26] = 1
    with pytest.raises(InvalidInputError, match=r"In row 27 .* sudden failure"):
        fit_rows(unit, time, reading, LIMIT)
    assert fit_rows(unit, time, reading, LIMIT, [0], screen_readings=False).failed[2]


@pytest.mark.parametrize("name", ["spread and noise", "wide spread", "rare jumps", "three units", "one unit"])
def test_clean_tables_are_rarely_flagged(name):
    rng = np.random.default_rng(1)
    results = [screen_rows(*simulate_table(rng, SCENARIOS[name]).rows, direction=1) for _ in range(30)]
    assert results.count(([], [])) >= 29


@pytest.mark.parametrize("family", MISSPECIFIED_FAMILIES.values(), ids=MISSPECIFIED_FAMILIES)
def test_curved_wear_is_not_flagged(family):
    unit, step = np.indices((12, 11))
    reading = family(np.random.default_rng(1), step / 10) * (step > 0)
    assert screen_rows(unit.ravel(), step.ravel() / 10, reading.ravel(), direction=1) == ([], [])


def test_an_extreme_value_among_single_readings_is_rejected_by_its_row():
    reading = np.array([1, 2.4, -999, 4.4, 4.6, 6.9])
    with pytest.raises(InvalidInputError, match=r"In row 3 .* only reading"):
        screen_rows(np.arange(6), np.arange(1.0, 7), reading, direction=1)


def test_only_the_recent_cycles_of_a_unit_with_many_renewals_are_fitted():
    time = np.arange(4000.0)
    reading = START - time % 8 + np.random.default_rng(1).normal(0, 0.05, 4000)
    result = fit_rows(np.zeros(4000, int), time, reading, LIMIT, [0])
    assert result.data.screening.is_renewal.sum() == 499
    assert len(result.data.scaled.histories) < 400
    assert result.remaining_life.estimate == pytest.approx([2, 9], rel=0.1)


def simulate_mixed_rates(seed=1):
    """Return 30 units of 4 readings at uneven times, with an initial offset, in three groups of different rates."""
    rng = np.random.default_rng(seed)
    times = np.array([0.5, 1, 4, 8])
    rates = np.repeat([0.03, 0.15, 0.5], 10)[:, None] * rng.lognormal(0, 0.25, (30, 1))
    wear = np.cumsum(rng.gamma(20 * np.diff(times, prepend=0), rates / 20), axis=1)
    reading = 0.2 + 1.5 * rates + wear + rng.normal(0, 0.01, wear.shape)
    return np.repeat(np.arange(30), 4), np.tile(times, 30), reading.ravel()


@pytest.mark.parametrize("unit", range(10))
def test_a_renewal_of_a_slow_unit_among_fast_units_is_detected(unit):
    rows = simulate_mixed_rates()
    rows = append_rows(rows, unit, [8.5, 9], rows[2][4 * unit : 4 * unit + 2])
    assert screen_rows(*rows, direction=1) == ([], [120])


@pytest.mark.parametrize("row", range(2, 40, 4))
def test_a_spike_in_a_slow_unit_is_an_outlier_and_no_renewal(row):
    unit, time, reading = simulate_mixed_rates()
    reading[row] *= 10
    assert screen_rows(unit, time, reading, direction=1) == ([row], [])


def test_clean_tables_of_mixed_rates_have_no_renewals():
    assert not any(screen_rows(*simulate_mixed_rates(seed), direction=1)[1] for seed in range(30))


def test_an_excluded_reading_leaves_long_forecasts_of_the_extended_model():
    unit, time, reading = simulate_mixed_rates()
    expected = fit_rows(unit, time, reading, 8, [0], start=0)
    assert expected.inclusion.extended > 0.99
    for row in (1, 44, 102):
        result = fit_rows(unit, time, np.where(np.arange(120) == row, -999, reading), 8, [0], start=0)
        is_other = np.arange(31) != unit[row]
        assert result.remaining_life.estimate[is_other] == pytest.approx(
            expected.remaining_life.estimate[is_other], rel=0.1
        )
