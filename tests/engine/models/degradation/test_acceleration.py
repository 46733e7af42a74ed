import numpy as np
import pytest

from app.core.errors import InvalidInputError, NonIdentifiableError
from app.engine.models.degradation.acceleration import Stress
from benchmarks.wear import measure_accelerated_coverage
from benchmarks.wear_simulation import LEVEL, AcceleratedTest, Scenario, add_atypical_units, fit_rows, simulate_table
from tests.support.statistical_assertions import compute_z_limit

VOLTS = np.resize([2.0, 3, 4], 60)
HUMIDITY = np.resize([0.4, 0.8], 60)


def test_arrhenius_recovers_the_activation_energy_and_the_use_life():
    test = AcceleratedTest(Scenario(300, 5, 200, 0.8, 0.1, 0.01))
    result = test.simulate_and_fit(np.random.default_rng(1))
    expected = [test.compute_true_life_quantile(fraction) for fraction in (0.1, 0.5)]
    assert result.stress_coefficients.estimate == pytest.approx([0.7], abs=0.025)
    assert result.life_quantiles.estimate == pytest.approx(expected, rel=0.15)
    assert result.fit.mass * result.fit.scale * expected[1] ** result.fit.exponent == pytest.approx(2, rel=0.15)
    assert result.times[-1] == pytest.approx(result.remaining_life.high[-1])


def test_power_and_log_linear_stresses_are_estimated_together():
    factors = (VOLTS / 3) ** 2.5 * np.exp(1.5 * (HUMIDITY - 0.6))
    unit, time, wear = simulate_table(np.random.default_rng(1), Scenario(60, 5, 300, 1, 0.05), factors[:, None]).rows
    stresses = {"volts": Stress("power", 1.5), "humidity": Stress("log_linear", 0.6)}
    result = fit_rows(unit, time, wear, 5, stress={"humidity": HUMIDITY[unit], "volts": VOLTS[unit]}, stresses=stresses)
    assert result.stress_coefficients.estimate == pytest.approx([2.5, 1.5], abs=0.15)
    assert result.remaining_life.estimate[-1] == pytest.approx(5 * 2**2.5, rel=0.12)
    assert result.remaining_life.estimate[:-1] == pytest.approx((5 - wear[4::5]) / factors, rel=0.25)


def test_the_coefficient_follows_the_rates_when_stress_scales_wear_instead_of_time():
    unit, time, wear = simulate_table(np.random.default_rng(1), Scenario(30, 30, 300, 1, 0.15)).rows
    volts = VOLTS[unit]
    result = fit_rows(unit, time, wear * volts**3, 200, stress={"v": volts}, stresses={"v": Stress("power", 1)})
    assert result.stress_coefficients.estimate == pytest.approx([3], abs=0.3)


def test_an_unused_unit_does_not_bias_the_coefficient():
    rng, scenario = np.random.default_rng(1), Scenario(18, 6, 100, 1, 0.1)
    rows = simulate_table(rng, scenario, (VOLTS[:18, None] / 3) ** 2).rows
    rows = add_atypical_units(rng, scenario, rows, 0.002)[0]
    result = fit_rows(*rows, 3, stress={"v": VOLTS[rows[0]]}, stresses={"v": Stress("power", 1)})
    assert np.flatnonzero(result.atypical).tolist() == [18]
    assert result.stress_coefficients.estimate == pytest.approx([2], abs=0.3)


@pytest.mark.slow
def test_intervals_of_an_accelerated_test_have_nominal_coverage():
    table_count, test = 120, AcceleratedTest(Scenario(15, 4, 60, 1, 0.2))
    coverage = measure_accelerated_coverage(np.random.default_rng(1), test, table_count)
    assert np.abs(coverage - LEVEL).max() < compute_z_limit(4) * np.sqrt(LEVEL * (1 - LEVEL) / table_count)


@pytest.mark.parametrize(
    ("stress", "stresses", "error", "message"),
    [
        ({"v": np.full(60, 3)}, {"v": Stress("power", 1)}, NonIdentifiableError, "one level"),
        ({"v": VOLTS, "w": 2 * VOLTS}, dict.fromkeys("vw", Stress("power", 1)), NonIdentifiableError, "by the others"),
        ({"v": VOLTS - 2}, {"v": Stress("power", 1)}, InvalidInputError, "row 1 .* must exceed 0"),
        ({"v": VOLTS}, {"v": Stress("arrhenius", -300)}, InvalidInputError, "must exceed -273.15"),
        ({"v": VOLTS}, {"v": Stress("log_linear", 3000)}, InvalidInputError, "same units"),
    ],
)
def test_an_invalid_design_is_rejected(stress, stresses, error, message):
    rows = simulate_table(np.random.default_rng(1), Scenario(6, 4, 100)).rows
    with pytest.raises(error, match=message):
        fit_rows(*rows, 3, stress={name: values[rows[0]] for name, values in stress.items()}, stresses=stresses)
