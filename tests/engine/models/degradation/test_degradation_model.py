import tracemalloc

import numpy as np
import pytest
from scipy import stats

from app.engine.data.inspections import Inspections
from app.engine.models.degradation.model import DegradationModel
from app.engine.models.degradation.model_specs import FixedParameters
from app.engine.models.degradation.options import WearOptions
from benchmarks.wear import measure_coverage, measure_misspecified_misses
from benchmarks.wear_simulation import (
    FORECAST_TIME,
    LEVEL,
    MISSPECIFIED_FAMILIES,
    Scenario,
    compute_true_life_quantile,
    fit_rows,
    simulate_table,
)
from tests.support.statistical_assertions import compute_z_limit

LASERS = Scenario(15, 16, 150, 1, 0.2)


def simulate_rows(scenario, seed=1):
    return simulate_table(np.random.default_rng(seed), scenario).rows


def test_with_many_readings_fixed_parameters_give_the_closed_form_forecast():
    rows = simulate_rows(Scenario(400, 10, 30, 1.2, 0.3))
    result = fit_rows(*rows, 1.8, [FORECAST_TIME], fixed=FixedParameters(1.2, 0.3, 0))
    delta, mass, is_working = 0.3**-2, result.fit.mass, ~result.failed
    age, wear = np.append(np.ones(400), 0)[is_working], np.append(rows[2][9::10], 0)[is_working]

    def make_wear_distribution(time):
        return stats.betaprime(mass * (time**1.2 - age), delta + mass * age, wear, delta * result.fit.scale + wear)

    assert result.failure_probability[is_working, 0] == pytest.approx(
        make_wear_distribution(FORECAST_TIME).sf(1.8), abs=0.01
    )
    for probability, reading, life in zip([0.5, 0.05, 0.95], result.reading, result.remaining_life, strict=True):
        assert make_wear_distribution(FORECAST_TIME).cdf(reading[is_working, 0]) == pytest.approx(probability, abs=0.01)
        assert make_wear_distribution(age + life[is_working]).sf(1.8) == pytest.approx(probability, abs=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("scenario", [Scenario(150, 6, 40, 1.3, 0.3, 0.05), Scenario(150, 12, 4, 1, 0, 0.03)])
def test_intervals_have_nominal_coverage_on_data_from_the_model(scenario):
    coverage = measure_coverage(np.random.default_rng(1), scenario, 10)[:4]
    assert np.abs(np.array(coverage) - LEVEL).max() < compute_z_limit(4) * np.sqrt(LEVEL * (1 - LEVEL) / 1000)


def test_few_readings_widen_the_interval_beyond_that_of_the_fitted_parameters():
    result = fit_rows(*simulate_rows(Scenario(1, 5, 30)), 5, [4], fixed=FixedParameters(1, 0, 0))
    low, high = stats.gamma.interval(LEVEL, 4 * result.fit.mass, scale=result.fit.scale)
    assert result.reading.high[-1, 0] - result.reading.low[-1, 0] > 1.8 * (high - low)


def test_inclusion_probabilities_follow_the_true_model():
    clean = fit_rows(*simulate_rows(Scenario(40, 10, 10)), 2).inclusion
    rich = fit_rows(*simulate_rows(Scenario(40, 10, 100, 1, 0.3, 0.02)), 2).inclusion
    assert clean.unit_spread < 0.7
    assert clean.noise < 0.2
    assert min(rich.unit_spread, rich.noise) > 0.99
    assert max(clean.extended, rich.extended) < 0.2


def test_rounding_the_readings_hardly_moves_the_life():
    unit, time, reading = simulate_rows(LASERS)
    fine, coarse = (fit_rows(unit, time, values, 10) for values in (8 * reading, np.round(16 * reading) / 2))
    assert np.array(coarse.remaining_life)[:, -1] == pytest.approx(np.array(fine.remaining_life)[:, -1], rel=0.06)
    assert coarse.fit.noise == pytest.approx(0.5 / np.sqrt(12), rel=0.2)


def test_cracks_that_speed_up_with_their_size_are_forecast_by_the_extended_model():
    rng = np.random.default_rng(1)
    # Paris's law, driven by a gamma process. Half of the cracks are observed for only half of the time.
    damage = np.cumsum(rng.gamma(200, 1 / 3600, (30, 12)), axis=1) * rng.uniform(0.7, 1.25, (30, 1))
    size, (unit, step) = 1 / (1 - damage), np.indices((30, 12))
    observed = (unit >= 15) | (step < 6)
    rows = unit[observed], step[observed] + 1.0, size[observed]
    averaged, basic = (
        fit_rows(*rows, 9, [12], start=1, fixed=fixed) for fixed in (FixedParameters(), FixedParameters(noise=0))
    )
    errors = [
        np.abs((result.reading.estimate[:15, 0] - 1) / (size[:15, -1] - 1) - 1).mean() for result in (averaged, basic)
    ]
    assert (averaged.inclusion.extended, basic.inclusion.extended) == pytest.approx((1, 0))
    assert errors[0] < min(0.1, errors[1] / 2)
    assert (
        np.mean((averaged.reading.low[:15, 0] < size[:15, -1]) & (size[:15, -1] < averaged.reading.high[:15, 0])) > 0.7
    )


def test_noisy_units_whose_rates_differ_fiftyfold_are_forecast_accurately():
    rng = np.random.default_rng(3)
    unit, step = np.indices((18, 12))
    rates = np.repeat([0.01, 0.08, 0.5], 6)[:, None] * rng.lognormal(0, 0.3, (18, 1))
    wear = -np.expm1(-rates * (step + 1))
    result = fit_rows(unit.ravel(), step.ravel() + 1.0, (wear + rng.normal(0, 0.015, wear.shape)).ravel(), 2, [14])
    assert result.reading.estimate[:-1, 0] == pytest.approx(-np.expm1(-14 * rates[:, 0]), abs=0.08)


@pytest.mark.parametrize(("scenario", "times"), [(LASERS, 20), (Scenario(2, 5, 30), 100), (Scenario(700, 2, 30), 3)])
def test_estimated_memory_bounds_the_peak(scenario, times):
    rows, forecast_times = simulate_rows(scenario), np.linspace(1.1, 3, times)
    estimated = (
        DegradationModel()
        .estimate_cost(
            Inspections([""] * scenario.unit_count, *rows), WearOptions(2, times=forecast_times, level=LEVEL)
        )
        .memory
    )
    fit_rows(*simulate_rows(Scenario(2, 4, 30, noise=0.1)), 2, [2])
    tracemalloc.start()
    fit_rows(*rows, 2, forecast_times)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < estimated < max(12 << 20, 4 * peak)


def test_units_that_were_each_read_once_give_a_life():
    ages, wear = np.arange(10.0, 70, 10), np.array([1, 2.4, 2.7, 4.4, 4.6, 6.9])
    result = fit_rows(np.arange(6), ages, wear, 9)
    assert result.inclusion.extended > 0.01
    assert result.remaining_life.estimate[-1] == pytest.approx(9 * ages.sum() / wear.sum(), rel=0.2)


def test_life_quantiles_and_failure_fractions_converge_to_the_population_values():
    scenario = Scenario(2400, 5, 30, 1.2, 0.3)
    expected = np.array([compute_true_life_quantile(scenario, 2, fraction) for fraction in (0.01, 0.1, 0.5)])
    result = fit_rows(*simulate_rows(scenario), 2, expected, life_quantiles=(0.01, 0.1, 0.5))
    assert result.life_quantiles.estimate == pytest.approx(expected, rel=0.04)
    assert result.failure_fraction.estimate == pytest.approx([0.01, 0.1, 0.5], rel=0.25)
    assert (result.life_quantiles.high / result.life_quantiles.low < 1.15).all()


def test_run_in_does_not_lengthen_the_life_of_steady_wear():
    unit, time, wear = simulate_rows(Scenario(10, 10, 200))
    offsets = np.random.default_rng(2).normal(1, 0.1, 10)
    reading = wear + offsets[unit]
    result = fit_rows(unit, time, reading, 5)
    assert result.inclusion.run_in > 0.99
    assert result.remaining_life.estimate == pytest.approx(np.append(5 - reading[9::10], 4), rel=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("family", ["levelling off", "gradual run-in"])
def test_intervals_cover_wear_from_outside_the_model(family):
    table_count = 25
    misses = measure_misspecified_misses(np.random.default_rng(1), MISSPECIFIED_FAMILIES[family], table_count)
    assert 1 - misses.sum() > LEVEL - compute_z_limit() * np.sqrt(LEVEL * (1 - LEVEL) / (3 * table_count))


def test_a_long_history_is_thinned_and_keeps_its_last_reading():
    sample = simulate_table(np.random.default_rng(1), Scenario(1, 5000, 400, 1, 0, 0.01))
    result = fit_rows(*sample.rows, 1.5)
    assert len(result.data.scaled.histories) == 200
    assert result.data.scaled.histories.last_times[0] == pytest.approx(1)
    assert result.remaining_life.estimate[0] == pytest.approx(1.5 - sample.last_wear[0], rel=0.2)
    assert result.fit.noise == pytest.approx(0.01, rel=0.2)


def test_noise_is_improbable_when_its_estimate_is_zero():
    unit, time, wear = simulate_rows(Scenario(30, 12, 300, 1, 0.1))
    result = fit_rows(unit, time, np.expm1(2 * wear), 20)
    assert result.inclusion.extended > 0.99
    assert result.fit.noise == 0
    assert result.inclusion.noise < 2 / 3


@pytest.mark.slow
def test_noise_is_not_certain_on_a_large_table_whose_estimate_is_zero():
    unit, time, wear = simulate_rows(Scenario(210, 50, 300, 1, 0.1))
    result = fit_rows(unit, time, np.expm1(2 * wear), 20, [2])
    assert result.fit.noise == 0
    assert result.inclusion.noise < 2 / 3
