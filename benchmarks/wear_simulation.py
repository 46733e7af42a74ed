"""Simulated inspection tables with known truth, for the wear benchmarks and tests."""

from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from app.engine.data.inspections import Inspections
from app.engine.models.degradation.acceleration import Stress
from app.engine.models.degradation.model import DegradationModel
from app.engine.models.degradation.options import WearOptions

LEVEL = 0.9
FORECAST_TIME = 1.5
BOLTZMANN_EV = 8.617333e-5


def fit_rows(unit, time, reading, limit, times=None, stress=None, has_unknown_age=None, **options):
    """Fit the model at `LEVEL`. The result's units are in sorted order."""
    names, unit = np.unique(unit, return_inverse=True)
    data = Inspections(names.tolist(), unit, time, reading, stress or {}, has_unknown_age=has_unknown_age)
    times = None if times is None else np.array(times, dtype=float)
    return DegradationModel().fit(data, WearOptions(limit, times=times, level=LEVEL, **options))


class Scenario(NamedTuple):
    """Each unit is read `step_count` times up to time 1, when a typical unit's wear is 1 and has this `shape`."""

    unit_count: int
    step_count: int
    shape: float
    exponent: float = 1
    unit_spread: float = 0
    noise: float = 0


class Sample(NamedTuple):
    """`rows` is (unit, time, reading). The rest has each unit's true values at time 1 and at `FORECAST_TIME`."""

    rows: tuple
    rates: np.ndarray
    last_wear: np.ndarray
    future_reading: np.ndarray


SCENARIOS = {
    "plain": Scenario(10, 10, 40, 1, 0, 0),
    "spread": Scenario(15, 16, 150, 1, 0.2, 0),
    "spread and noise": Scenario(12, 10, 40, 1.4, 0.3, 0.04),
    "wide spread": Scenario(20, 6, 30, 0.6, 0.6, 0.02),
    "mostly noise": Scenario(8, 40, 100, 1, 0.2, 0.15),
    "rare jumps": Scenario(15, 20, 3, 1, 0.2, 0.03),
    "three units": Scenario(3, 6, 30, 1, 0.2, 0.02),
    "one unit": Scenario(1, 20, 40, 1, 0, 0),
}


def simulate_table(rng, scenario, time_factors=1):
    """Draw from the basic model. `time_factors`, (units, 1), multiply the units' ages."""
    unit_count, step_count, shape, exponent, unit_spread, noise = scenario
    times = np.append(np.arange(1, step_count + 1) / step_count, FORECAST_TIME)
    rates = rng.gamma(unit_spread**-2, unit_spread**2, unit_count) if unit_spread else np.ones(unit_count)
    shapes = shape * np.diff((time_factors * times) ** exponent, prepend=0)
    wear = np.cumsum(rng.gamma(shapes, size=(unit_count, step_count + 1)), axis=1) / (shape * rates[:, None])
    reading = wear + noise * rng.standard_normal(wear.shape)
    rows = np.repeat(np.arange(unit_count), step_count), np.tile(times[:-1], unit_count), reading[:, :-1].ravel()
    return Sample(rows, rates, wear[:, -2], reading[:, -1])


def simulate_late_entry(rng, scenario, late_count, step_count):
    """Return a sample as dated records, where the first `late_count` units have only `step_count` late readings.

    Each unit's times count from its first reading. The other units are also read when new.
    """
    sample = simulate_table(rng, scenario)
    unit, time, reading = sample.rows
    entry_age = time[scenario.step_count - step_count]
    is_kept, new_units = (unit >= late_count) | (time >= entry_age), np.arange(late_count, scenario.unit_count)
    kept = unit[is_kept], (time - entry_age * (unit < late_count))[is_kept], reading[is_kept]
    added = new_units, np.zeros(len(new_units)), np.zeros(len(new_units))
    return sample._replace(rows=tuple(map(np.concatenate, zip(kept, added, strict=True))))


def compute_true_life_quantile(scenario, limit, probability):
    """Return the age by which this fraction of the scenario's units has failed."""

    def compute_excess(log_age):
        shape = scenario.shape * np.exp(scenario.exponent * log_age)
        if not scenario.unit_spread:
            return special.gammaincc(shape, limit * scenario.shape) - probability
        delta = scenario.unit_spread**-2
        return special.betainc(delta, shape, delta / (delta + limit * scenario.shape)) - probability

    return np.exp(optimize.brentq(compute_excess, -15, 10))


def add_atypical_units(rng, scenario, rows, factor, count=1):
    """Append units that wear `factor` times as fast, with the same noise. Also return their future readings."""
    added = simulate_table(rng, scenario._replace(unit_count=count, unit_spread=0, noise=0))
    unit, time, wear = added.rows
    reading = factor * wear + rng.normal(0, scenario.noise, len(wear))
    future_reading = factor * added.future_reading + rng.normal(0, scenario.noise, count)
    added_rows = unit + scenario.unit_count, time, reading
    return tuple(map(np.concatenate, zip(rows, added_rows, strict=True))), future_reading


class AcceleratedTest(NamedTuple):
    """Equal groups of units at three temperatures. The scenario describes the middle one."""

    scenario: Scenario
    activation_energy: float = 0.7
    celsius: tuple = (100, 120, 140)
    use_celsius: float = 60
    limit: float = 2

    def compute_time_factor(self, celsius):
        inverse_difference = 1 / (self.celsius[1] + 273.15) - 1 / (np.asarray(celsius) + 273.15)
        return np.exp(self.activation_energy / BOLTZMANN_EV * inverse_difference)

    def simulate_and_fit(self, rng, times=None):
        celsius = np.resize(self.celsius, self.scenario.unit_count).astype(float)
        rows = simulate_table(rng, self.scenario, self.compute_time_factor(celsius)[:, None]).rows
        stresses = {"celsius": Stress("arrhenius", self.use_celsius)}
        return fit_rows(*rows, self.limit, times, {"celsius": celsius[rows[0]]}, stresses=stresses)

    def compute_true_life_quantile(self, probability):
        age = compute_true_life_quantile(self.scenario, self.limit, probability)
        return age / self.compute_time_factor(self.use_celsius)


def simulate_levelling_off(rng, times):
    """Like the functions below, return readings at `times`, (units, steps), from outside the model."""
    rates = rng.choice([0.5, 1.5, 4], (len(times), 1)) * rng.lognormal(0, 0.2, (len(times), 1))
    return -np.expm1(-times * rates) * rng.lognormal(0, 0.1, rates.shape) + rng.normal(0, 0.015, times.shape)


def simulate_cracks(rng, times):
    damage = np.minimum(0.55 * times * rng.lognormal(0, 0.15, (len(times), 1)), 0.9)
    return (1 - damage) ** -rng.normal(1.2, 0.08, (len(times), 1)) - 1 + rng.normal(0, 0.01, times.shape)


def simulate_offset_lines(rng, times):
    lines = rng.normal(0.1, 0.1, (len(times), 1)) + times * rng.lognormal(0, 0.25, (len(times), 1))
    return lines + rng.normal(0, 0.025, times.shape)


def simulate_run_in(rng, times):
    run_in = -np.expm1(-times / 0.1) * rng.normal(0.5, 0.05, (len(times), 1))
    return run_in + times * rng.lognormal(-0.7, 0.15, (len(times), 1)) + rng.normal(0, 0.01, times.shape)


MISSPECIFIED_FAMILIES = {
    "levelling off": simulate_levelling_off,
    "Paris cracks": simulate_cracks,
    "offset lines": simulate_offset_lines,
    "gradual run-in": simulate_run_in,
}
