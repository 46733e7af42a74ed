import numpy as np
import pytest

from app.core.errors import InvalidInputError
from benchmarks.wear_simulation import Scenario, fit_rows, simulate_table
from tests.engine.models.degradation.test_screening import append_rows, screen_rows, simulate_mixed_rates


def list_labels(result):
    screening = result.data.screening
    return np.flatnonzero(screening.is_outlier).tolist(), np.flatnonzero(screening.is_renewal).tolist()


def assert_other_lives_are_equal(result, expected, unit):
    lives = [np.delete(fit.remaining_life.estimate, unit) for fit in (result, expected)]
    assert lives[0] == pytest.approx(lives[1], rel=0.1)


@pytest.mark.parametrize("row", [8, 20])
def test_a_low_first_reading_is_an_outlier_under_the_fitted_model(row):
    unit, time, reading = simulate_mixed_rates()
    corrupted = unit, time, np.where(np.arange(120) == row, reading / 10, reading)
    result = fit_rows(*corrupted, 8, [0], start=0)
    assert row not in screen_rows(*corrupted, direction=1)[0]
    assert row in list_labels(result)[0]
    assert_other_lives_are_equal(result, fit_rows(unit, time, reading, 8, [0], start=0), unit[row])


def test_a_renewal_with_no_decrease_is_detected():
    unit, time, reading = simulate_table(np.random.default_rng(1), Scenario(15, 2, 100, 1, 0.2)).rows
    rows = unit[:-1], time[:-1], reading[:-1]
    result = fit_rows(*append_rows(rows, 14, [1], [reading[-2]]), 3, [0])
    assert list_labels(result) == ([], [29])
    assert_other_lives_are_equal(result, fit_rows(*rows, 3, [0]), 14)


def test_one_repeated_value_is_not_taken_for_coarse_rounding():
    unit, time, reading = simulate_table(np.random.default_rng(1), Scenario(15, 4, 100, 1, 0.2)).rows
    reading[2] = reading[1]
    assert fit_rows(unit, time, reading, 3, [0], screen_readings=False).data.scaled.min_noise < 0.001


def test_a_renewal_in_a_short_single_history_is_detected():
    reading = np.array([0.2, 0.42, 0.68, 0.85, 0.99, 0.2, 0.42])
    result = fit_rows(np.zeros(7, int), np.arange(1, 8) / 5, reading, 2.5, [0])
    assert list_labels(result) == ([], [5])
    assert result.remaining_life.estimate[-1] == pytest.approx(2.5, rel=0.3)


@pytest.mark.parametrize(
    ("time", "reading", "row"),
    [
        ([1, 2, 3, 4], [1, 2.1, 29, 4], "[34]"),
        ([1, 2, 3], [1, 2.1, 0.3], "[23]"),
        ([1, 2], [1, 9999], "2"),
        ([1, 2, 3, 4], [1, 2.1, -999, 4], "3"),
        ([1, 2, 3, 40], [1, 2.1, 2.9, 4], "4"),
        ([1, 2, 3, 4], [1, 2.1, 2.9, 1], "4"),
    ],
    ids=["times ten", "one tenth", "code in two readings", "code", "time times ten", "renewal"],
)
def test_an_error_in_a_table_too_small_to_screen_is_rejected_by_its_row(time, reading, row):
    with pytest.raises(InvalidInputError, match=f"In row {row} .* too few"):
        fit_rows(np.zeros(len(time), int), np.array(time, float), np.array(reading, float), 10)


@pytest.mark.parametrize("reading", [[1, 1, 2, 2], [0.1, 0.2, 0.19, 0.3], [3, 4.2, 5.2, 6]])
def test_rounding_noise_and_curvature_in_a_small_table_are_accepted(reading):
    assert screen_rows(np.zeros(4, int), np.arange(1.0, 5), np.array(reading, float), direction=1) == ([], [])
