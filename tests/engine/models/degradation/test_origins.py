import numpy as np
import pytest

from app.core.errors import InvalidInputError, NonIdentifiableError
from app.engine.models.degradation.model_specs import FixedParameters
from benchmarks.wear_simulation import Scenario, fit_rows, simulate_table


def simulate_rows(unit_count=6):
    return simulate_table(np.random.default_rng(1), Scenario(unit_count, 8, 200)).rows


@pytest.mark.parametrize(
    ("unit_count", "start", "sign"), [(6, 20, 1), (6, 20, -1), (1, 20, -1), (6, -20, 1), (6, 2, -1)]
)
def test_a_missing_start_is_extrapolated(unit_count, start, sign):
    unit, time, wear = simulate_rows(unit_count)
    result = fit_rows(unit, time, start + sign * wear, start + 2 * sign)
    assert not result.failed.any()
    assert result.starts[-1] == pytest.approx(start, abs=0.05)
    assert result.remaining_life.estimate == pytest.approx(np.append(2 - wear[7::8], 2), rel=0.25)


@pytest.mark.parametrize("fixed", [FixedParameters(), FixedParameters(exponent=1)])
@pytest.mark.parametrize("start", [0.4, 1.5])
def test_remaining_life_does_not_depend_on_an_assumed_start_of_zero(start, fixed):
    unit, time, wear = simulate_rows()
    result = fit_rows(unit, time, start + wear, start + 3, fixed=fixed)
    assert result.remaining_life.estimate == pytest.approx(np.append(3 - wear[7::8], 3), rel=0.15)


def test_units_of_different_unknown_thickness_keep_their_rate_and_failure_status():
    unit, time, wear = simulate_rows()
    reading = np.array([10, 12, 9, 11, 8.5, 10])[unit] - wear
    result = fit_rows(unit, time, reading, 7.8)
    assert np.flatnonzero(result.failed).tolist() == [4]
    assert not result.atypical.any()
    assert result.remaining_life.estimate[:-1] == pytest.approx(np.maximum(reading[7::8] - 7.8, 0), rel=0.25)


@pytest.mark.parametrize("aborted_time", [0, 0.01])
def test_an_aborted_first_cycle_changes_neither_direction_nor_start(aborted_time):
    unit, time, wear = simulate_rows()
    result = fit_rows(np.append(unit, 0), np.append(time, aborted_time), np.append(5 - wear, 0.3), 3)
    assert np.flatnonzero(result.data.screening.is_outlier).tolist() == [48]
    assert result.remaining_life.estimate == pytest.approx(np.append(2 - wear[7::8], 2), rel=0.15)


def test_a_unit_with_no_reading_at_time_zero_takes_the_others_start():
    unit, time, wear = simulate_rows()
    rows = np.append(unit, range(1, 6)), np.append(time, np.zeros(5)), np.append(5 - wear, np.full(5, 5))
    assert fit_rows(*rows, 3).starts.tolist() == [5] * 7


@pytest.mark.parametrize(("origin", "span"), [(2000, 10), (41_000, 3000), (1.7e9, 3e7)])
@pytest.mark.parametrize(("start", "sign", "given_start"), [(0, 1, None), (10, -1, None), (10, -1, 10)])
def test_calendar_times_are_rejected(origin, span, start, sign, given_start):
    unit, time, wear = simulate_rows()
    with pytest.raises(InvalidInputError, match="give ages"):
        fit_rows(unit, origin + span * time, start + sign * wear, start + 2 * sign, start=given_start)


def test_late_inspections_are_accepted_if_the_wear_agrees_with_the_ages():
    unit, time, wear = (column[np.arange(48) % 8 > 4] for column in simulate_rows())
    assert fit_rows(unit, time, 10 - wear, 8, start=10).remaining_life.estimate[-1] == pytest.approx(2, rel=0.15)


def test_a_start_that_contradicts_the_trend_is_rejected():
    unit, time, wear = simulate_rows()
    with pytest.raises(NonIdentifiableError, match="decrease with time"):
        fit_rows(unit, time, 10 - wear, 7, start=0)
