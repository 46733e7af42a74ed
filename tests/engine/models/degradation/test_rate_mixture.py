import numpy as np
import pytest

from app.engine.data.inspections import Inspections
from app.engine.models.degradation.model_specs import FixedParameters
from app.engine.models.degradation.options import WearOptions
from app.engine.models.degradation.preparation import prepare_data
from app.engine.models.degradation.rate_mixture import fit_rate_mixture
from benchmarks.wear_simulation import FORECAST_TIME, LEVEL, Scenario, add_atypical_units, fit_rows, simulate_table
from tests.support.statistical_assertions import compute_z_limit

EXACT, NOISY = Scenario(10, 10, 40, 1, 0.2), Scenario(12, 10, 40, 1.4, 0.3, 0.04)


def simulate_clean_and_mixed(scenario, factor, count=1):
    rng = np.random.default_rng(1)
    rows = simulate_table(rng, scenario).rows
    return rows, add_atypical_units(rng, scenario, rows, factor, count)[0]


@pytest.mark.parametrize("scenario", [EXACT, NOISY])
@pytest.mark.parametrize(("factor", "count"), [(0, 1), (0, 3), (0.01, 1), (0.1, 2), (100, 1)])
def test_atypical_units_change_neither_the_fit_nor_other_units(scenario, factor, count):
    clean, mixed = (fit_rows(*rows, 2, [FORECAST_TIME]) for rows in simulate_clean_and_mixed(scenario, factor, count))
    assert np.flatnonzero(mixed.atypical).tolist() == list(range(scenario.unit_count, scenario.unit_count + count))
    assert mixed.fit == pytest.approx(clean.fit, rel=0.01)
    lives = [np.array(result.remaining_life)[:, : scenario.unit_count] for result in (mixed, clean)]
    assert lives[0] == pytest.approx(lives[1], rel=0.02)
    assert mixed.remaining_life.estimate[-1] == pytest.approx(clean.remaining_life.estimate[-1], rel=0.07)


@pytest.mark.parametrize("fixed", [FixedParameters(), FixedParameters(exponent=1), FixedParameters(noise=0.01)])
def test_a_spare_has_a_long_life_and_lengthens_a_new_units_upper_tail(fixed):
    clean, mixed = (fit_rows(*rows, 2, fixed=fixed) for rows in simulate_clean_and_mixed(EXACT, 0))
    assert mixed.times == pytest.approx(clean.times, rel=0.01)
    assert mixed.failure_probability[-1] == pytest.approx(clean.failure_probability[-1] * 11 / 12, abs=0.01)
    assert min(mixed.remaining_life.low[-2], mixed.remaining_life.high[-1]) > 100 * clean.remaining_life.high[-1]
    assert mixed.reading.high[-2] == pytest.approx(0, abs=0.01)
    assert mixed.reading.low[-1] == pytest.approx(0, abs=0.01)
    assert mixed.reading.high[-1] == pytest.approx(clean.reading.high[-1], rel=0.04)


def test_a_fast_unit_adds_early_failures_for_a_new_unit():
    assert fit_rows(*simulate_clean_and_mixed(EXACT, 100)[1], 2, [0.5]).failure_probability[-1, 0] == pytest.approx(
        1 / 12, abs=1e-3
    )


def test_a_unit_with_only_a_start_is_like_a_new_one():
    rows = (
        np.append(column, value)
        for column, value in zip(simulate_clean_and_mixed(EXACT, 0)[1], (11, 0, 0), strict=True)
    )
    life = np.array(fit_rows(*rows, 2).remaining_life)
    assert life[:, -2] == pytest.approx(life[:, -1])


@pytest.mark.parametrize("scenario", [EXACT, NOISY])
def test_a_spare_that_is_flat_away_from_the_start_is_detected(scenario):
    rows, (unit, time, reading) = simulate_clean_and_mixed(scenario, 0)
    clean, mixed = fit_rows(*rows, 2), fit_rows(unit, time, reading + 0.5 * (unit == scenario.unit_count), 2)
    assert mixed.remaining_life.estimate[-1] == pytest.approx(clean.remaining_life.estimate[-1], rel=0.05)
    assert mixed.remaining_life.low[-2] > 2 * clean.remaining_life.high[-1]


def test_rounding_does_not_hide_a_slow_unit():
    clean, mixed = (
        fit_rows(unit, time, reading.round(1), 2) for unit, time, reading in simulate_clean_and_mixed(EXACT, 0.07)
    )
    assert mixed.atypical[-2]
    assert mixed.remaining_life.estimate[-1] == pytest.approx(clean.remaining_life.estimate[-1], rel=0.05)


@pytest.mark.slow
@pytest.mark.parametrize(("scenario", "factor"), [(EXACT, 0.01), (EXACT, 100), (NOISY, 0)])
def test_atypical_units_intervals_have_nominal_coverage(scenario, factor):
    rng, count, scenario = np.random.default_rng(1), 200, scenario._replace(unit_count=600)
    rows, future_reading = add_atypical_units(rng, scenario, simulate_table(rng, scenario).rows, factor, count)
    _, low, high = (ends[-count - 1 : -1, 0] for ends in fit_rows(*rows, 2, [FORECAST_TIME]).reading)
    assert abs(np.mean((low < future_reading) & (future_reading < high)) - LEVEL) < compute_z_limit() * np.sqrt(
        LEVEL * (1 - LEVEL) / count
    )


@pytest.mark.parametrize(
    ("scenario", "step"),
    [(Scenario(20, 6, 30, 0.6, 0.6, 0.02), 1e-9), (Scenario(10, 8, 40, 1, 2), 1e-9), (Scenario(12, 2, 2, 1, 0.3), 0.5)],
)
def test_wide_spreads_and_units_that_are_flat_by_chance_are_rarely_atypical(scenario, step):
    rng, false_alarm_count = np.random.default_rng(1), 0
    for _ in range(60):
        unit, time, reading = simulate_table(rng, scenario).rows
        data = Inspections([""] * scenario.unit_count, unit, time, np.round(reading / step) * step)
        scaled = prepare_data(data, WearOptions(2, start=0, screen_readings=False)).scaled
        mixture = fit_rate_mixture(scaled, FixedParameters())
        false_alarm_count += mixture is not None
    assert false_alarm_count <= 3
