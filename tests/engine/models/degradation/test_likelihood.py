from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize, special, stats

from app.engine.models.degradation.filtering import run_filter
from app.engine.models.degradation.histories import Histories
from app.engine.models.degradation.model_specs import FixedParameters
from app.engine.models.degradation.parameters import Extension, Parameters
from benchmarks.wear_simulation import Scenario, fit_rows, simulate_table
from tests.engine.models.degradation import reference


def make_histories(unit, time, wear):
    zeros = np.zeros(unit.max() + 1)
    entries = np.arange(len(unit)), unit, time, wear, np.ones(len(unit), int), np.zeros(len(unit))
    return Histories(*entries, zeros, zeros, zeros > 0, zeros, np.zeros((len(zeros), 0)))


def make_parameters(*values, extension=None):
    return Parameters(*np.array(values, dtype=float)[:, None], extension)


def compute_reference_log_likelihood(rows, mass, exponent, scale, unit_spread):
    """Lawless and Crowder's (2004) likelihood, with no noise."""
    total = 0
    for unit in np.unique(rows[0]):
        time, wear = (column[rows[0] == unit] for column in rows[1:])
        shapes, increments = mass * np.diff(time**exponent, prepend=0), np.diff(wear, prepend=0)
        if not unit_spread:
            total += stats.gamma.logpdf(increments, shapes, scale=scale).sum()
            continue
        delta, total_shape = unit_spread**-2, shapes.sum()
        total += ((shapes - 1) * np.log(increments) - special.gammaln(shapes)).sum() + delta * np.log(delta * scale)
        total += special.gammaln(delta + total_shape) - special.gammaln(delta)
        total -= (delta + total_shape) * np.log(delta * scale + wear[-1])
    return total


def simulate_ragged_rows(scenario, seed=1):
    rng = np.random.default_rng(seed)
    rows = simulate_table(rng, scenario).rows
    is_kept = rng.random(len(rows[0])) < 0.7
    return [column[is_kept] for column in rows]


@pytest.mark.parametrize("unit_spread", [0, 0.3, 2])
def test_with_no_noise_the_likelihood_is_exact_for_any_block_size(unit_spread):
    rows = simulate_ragged_rows(Scenario(9, 150, 200, 1.3, 0.3))
    expected = compute_reference_log_likelihood(rows, 180, 1.2, 0.006, unit_spread)
    for sample_count in (1, 1000):
        parameters = Parameters(*np.repeat([[180], [0.006], [1.2], [unit_spread], [0]], sample_count, axis=1))
        assert run_filter(make_histories(*rows), parameters)[0] == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize(
    "scenario",
    [Scenario(6, 10, 40, 1.4, 0.3, 0.04), Scenario(6, 25, 100, 1, 0.2, 0.15), Scenario(6, 15, 3, 1, 0, 0.05)],
)
def test_with_noise_the_likelihood_is_near_that_of_brute_force(scenario):
    unit, time, reading = simulate_ragged_rows(scenario)
    values = scenario.shape, 1 / scenario.shape, *scenario[3:]
    expected = sum(reference.log_likelihood(time[unit == index], reading[unit == index], *values) for index in range(6))
    assert run_filter(make_histories(unit, time, reading), make_parameters(*values))[0] == pytest.approx(
        expected, abs=0.01 * len(unit)
    )


def test_repeated_readings_have_their_joint_normal_density():
    readings = np.array([0.9, 1.2, 1.05])
    histories = replace(
        make_histories(np.array([0]), np.array([1.0]), readings.mean(keepdims=True)),
        replicate_count=np.array([3]),
        replicate_sum_squares=3 * readings.var(keepdims=True),
    )
    wear = np.linspace(0.01, 3, 3000)
    joint = stats.gamma.pdf(wear, 8, scale=0.125) * stats.norm.pdf(readings[:, None], wear, 0.1).prod(axis=0)
    expected = np.log(np.trapezoid(joint, wear))
    assert run_filter(histories, make_parameters(8, 0.125, 1, 0, 0.1))[0] == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize("size_exponent", [-2, 1, 2.5])
def test_the_extended_transform_has_a_consistent_inverse_and_derivative(size_exponent):
    one = np.ones(1)
    extension = Extension(size_exponent * one, 0.4 * one, one, one, one, np.zeros((1, 1)), one, max_wear=3)
    parameters, wear = make_parameters(1, 1, 1, 0, 0, extension=extension), np.array([[-0.2], [0.3], [1], [2.9], [8]])
    transformed, slope = parameters.transform_wear(wear)
    assert parameters.inverse_transform_wear(transformed[..., None])[..., 0] == pytest.approx(wear)
    assert (parameters.transform_wear(wear + 1e-6)[0] - transformed) / 1e-6 == pytest.approx(slope, rel=1e-4)
    assert slope[3] / slope[1] == pytest.approx((3.3 / 0.7) ** -size_exponent)


@pytest.mark.parametrize("fixed", [FixedParameters(1, 0, 0), FixedParameters(noise=0), FixedParameters(1.5, 0.4, 0)])
def test_the_fit_maximizes_the_closed_form_likelihood(fixed):
    unit, time, reading = simulate_ragged_rows(Scenario(12, 8, 60, 1.2, 0.3))
    rows = unit, 4000 * time, 9 * reading
    names = [name for name in ("mass", "exponent", "scale", "unit_spread") if name not in fixed.values]
    fixed_values = {name: value for name, value in fixed.values.items() if name != "noise"}
    fit = fit_rows(*rows, 20, [5000], fixed=fixed).fit._asdict()
    start = np.log([1.1 * fit[name] for name in names])
    best = optimize.minimize(
        lambda logs: (
            -compute_reference_log_likelihood(rows, **dict(zip(names, np.exp(logs), strict=True)), **fixed_values)
        ),
        start,
    )
    assert [fit[name] for name in names] == pytest.approx(np.exp(best.x), rel=1e-3)
    assert fit["log_likelihood"] == pytest.approx(-best.fun, abs=1e-5)


@pytest.mark.parametrize(
    "scenario",
    [Scenario(150, 10, 40, 1.4, 0.3, 0.04), Scenario(150, 20, 20, 0.7, 0.4, 0.05), Scenario(300, 40, 100, 1, 0.2, 0.1)],
)
def test_noisy_readings_recover_their_parameters(scenario):
    fit = fit_rows(*simulate_table(np.random.default_rng(1), scenario).rows, 2, [2]).fit
    assert (fit.mass * fit.scale, fit.exponent, fit.noise) == pytest.approx(
        (1, scenario.exponent, scenario.noise), rel=0.1
    )
    assert (fit.mass, fit.unit_spread) == pytest.approx((scenario.shape, scenario.unit_spread), rel=0.3)
