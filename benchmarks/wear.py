"""Measures the accuracy, coverage, robustness and speed of /v1/wear: python -m benchmarks.wear COMMAND."""

import argparse
import csv
from pathlib import Path
from time import process_time

import numpy as np
from threadpoolctl import threadpool_limits

from app.core.errors import LevyError
from app.engine.models.degradation.acceleration import Stress
from benchmarks.wear_corruption import CORRUPTIONS, corrupt_table
from benchmarks.wear_simulation import (
    FORECAST_TIME,
    LEVEL,
    MISSPECIFIED_FAMILIES,
    SCENARIOS,
    AcceleratedTest,
    Scenario,
    add_atypical_units,
    compute_true_life_quantile,
    fit_rows,
    simulate_late_entry,
    simulate_table,
)

ATYPICAL_FACTORS = {"flat": 0, "100x slower": 0.01, "100x faster": 100}
ACCELERATED_TESTS = {
    "15 units, no noise": AcceleratedTest(Scenario(15, 6, 60, 1, 0.2, 0)),
    "24 units, noise": AcceleratedTest(Scenario(24, 6, 60, 0.8, 0.25, 0.02)),
}

# A scenario, the number of units that were first read in mid-life, their number of readings, and `start`.
LATE_ENTRIES = {
    "all of 8": (Scenario(8, 12, 400, 1, 0.15, 0.003), 8, 8, None),
    "one unit": (Scenario(1, 24, 2000, 1, 0, 0.001), 1, 16, None),
    "4 of 12": (Scenario(12, 10, 100, 1, 0.2), 4, 4, 0),
    "4 of 12, read once": (Scenario(12, 10, 100, 1, 0.2), 4, 1, 0),
}


def read_data_set(description):
    """Parse FILE:START:LIMIT, and return the name, the rows sorted by unit and time, the start and the limit."""
    path, start, limit = description.rsplit(":", 2)
    with Path(path).open() as file:
        rows = sorted((row["unit"], float(row["time"]), float(row["reading"])) for row in csv.DictReader(file))
    return Path(path).stem, tuple(map(np.array, zip(*rows, strict=True))), float(start), float(limit)


def is_covered(estimate, truth):
    return (estimate.low <= truth) & (truth <= estimate.high)


def run_backtest(rows, start, limit):
    """Forecast each unit's last reading from its first half. Return the relative errors and which were covered."""
    unit, time, reading = rows
    errors, covered = [], []
    for index, name in enumerate(np.unique(unit)):
        unit_rows = np.flatnonzero((unit == name) & (time > 0))
        if len(unit_rows) < 2:
            continue
        training, last = np.delete(np.arange(len(unit)), unit_rows[len(unit_rows) // 2 :]), unit_rows[-1]
        result = fit_rows(*(column[training] for column in rows), limit, [time[last]], start=start)
        errors.append(abs(result.reading.estimate[index, 0] - reading[last]) / abs(reading[last] - start))
        covered.append(is_covered(result.reading, reading[last])[index, 0])
    return np.array(errors), np.array(covered)


def report_backtest(arguments):
    scores = []
    for name, rows, start, limit in map(read_data_set, arguments.sets):
        errors, covered = run_backtest(rows, start, limit)
        scores.append((errors.mean(), covered.mean(), covered.sum(), len(covered)))
        print(f"{name:16} error {errors.mean():6.1%}   covered {covered.sum():3} of {len(covered)}", flush=True)
    error, coverage, covered_count, count = np.mean(scores, axis=0)
    print(f"{'mean':16} error {error:6.1%}   covered {coverage:.1%} by set, {covered_count / count:.1%} by unit")


def measure_corruption(rng, kind, data_set, clean):
    """Return the largest relative change in another unit's median remaining life, and whether the error is reported.

    The change is NaN if the table is refused, which counts as a report only if the error names a row.
    """
    _, rows, start, limit = data_set
    corrupted, unit_name = corrupt_table(kind, rng, rows, start)
    try:
        result = fit_rows(*corrupted, limit, [0], start=start)
    except LevyError as error:
        return np.nan, "row" in error.members
    is_corrupted = np.append(np.unique(rows[0]) == unit_name, False)
    is_other = ~is_corrupted & ~clean.failed
    ratios = result.remaining_life.estimate[is_other] / clean.remaining_life.estimate[is_other]
    labels = [fit.data.screening.is_outlier | fit.data.screening.is_renewal for fit in (result, clean)]
    is_new = labels[0] & ~np.append(labels[1], np.zeros(len(labels[0]) - len(labels[1]), dtype=bool))
    is_reported = is_new[corrupted[0] == unit_name].any() or result.atypical[is_corrupted].any()
    return np.abs(ratios - 1).max(), is_reported


def report_corruption(arguments):
    for data_set in map(read_data_set, arguments.sets):
        name, rows, start, limit = data_set
        rng, clean = np.random.default_rng(arguments.seed), fit_rows(*rows, limit, [0], start=start)
        kinds = np.repeat(CORRUPTIONS, arguments.tables)
        changes, is_reported = np.array([measure_corruption(rng, kind, data_set, clean) for kind in kinds]).T
        failures = [f"{kinds[index]} {changes[index]:.0%}" for index in np.flatnonzero(changes > 0.1)]
        print(
            f"{name:16} {len(kinds)} trials, {np.isnan(changes).sum()} refused, {is_reported.sum():.0f} reported, "
            f"largest change {np.nanmax(changes):.1%}; above 10%: {', '.join(failures) or 'none'}",
            flush=True,
        )


def simulate_life_coverage(rng, scenario, limit, bounds, age, wear, rates):
    """Return whether units with this `wear` at this `age` reach the limit between the two `bounds` of their life."""
    ages = np.minimum(age + np.array([0 * bounds[0], *bounds]), 1e9)
    shapes = scenario.shape * np.diff(ages**scenario.exponent, axis=0) * np.ones(len(rates))
    early_wear, late_wear = wear + np.cumsum(rng.gamma(shapes), axis=0) / (scenario.shape * rates)
    return ((early_wear < limit) | (bounds[0] == 0)) & (late_wear >= limit)


def measure_coverage(rng, scenario, table_count):
    """Return the coverage of units' readings and lives, of a new unit's, and of the B10 and B50 lives."""
    limit = FORECAST_TIME**scenario.exponent
    true_quantiles = np.array([compute_true_life_quantile(scenario, limit, fraction) for fraction in (0.1, 0.5)])
    covered = [[] for _ in range(6)]
    for _ in range(table_count):
        sample, new = (
            simulate_table(rng, scenario),
            simulate_table(rng, scenario._replace(unit_count=100, step_count=1)),
        )
        result = fit_rows(*sample.rows, limit, [FORECAST_TIME])
        _, low, high = (values[:, 0] for values in result.reading)
        bounds, is_working = np.array(result.remaining_life[1:]), ~result.failed[:-1]
        lives = simulate_life_coverage(rng, scenario, limit, bounds[:, :-1], 1, sample.last_wear, sample.rates)
        covered[0].extend((low[:-1] <= sample.future_reading) & (sample.future_reading <= high[:-1]))
        covered[1].extend(lives[is_working])
        covered[2].extend((low[-1] <= new.future_reading) & (new.future_reading <= high[-1]))
        covered[3].extend(simulate_life_coverage(rng, scenario, limit, bounds[:, -1:], 0, 0, new.rates))
        for column, value in zip(covered[4:], is_covered(result.life_quantiles, true_quantiles), strict=True):
            column.append(value)
    return np.array([np.mean(column) for column in covered])


def report_calibration(arguments):
    headings = "reading", "remaining", "new reading", "new life", "B10", "B50"
    print(f"{LEVEL:.0%} intervals   ", *(f"{heading:>11}" for heading in headings))
    for name, scenario in SCENARIOS.items():
        coverage = measure_coverage(np.random.default_rng(arguments.seed), scenario, arguments.tables)
        print(f"{name:16}", *(f"{value:11.1%}" for value in coverage), flush=True)


def measure_late_entry_coverage(rng, setting, exponent, table_count):
    """Return the coverage of the late units' remaining lives, their median ratio to the truth, and their count."""
    scenario, late_count, step_count, start = setting
    scenario, limit, covered, ratios = scenario._replace(exponent=exponent), 2.5**exponent, [], []
    for _ in range(table_count):
        sample = simulate_late_entry(rng, scenario, late_count, step_count)
        is_dated = np.ones(scenario.unit_count, dtype=bool)
        try:
            result = fit_rows(*sample.rows, limit, [0], has_unknown_age=is_dated, start=start)
        except LevyError:
            continue
        units = np.flatnonzero(~result.failed[:late_count])
        life, wear, rates = np.array(result.remaining_life)[:, units], sample.last_wear[units], sample.rates[units]
        covered.extend(simulate_life_coverage(rng, scenario, limit, life[1:], 1, wear, rates))
        ratios.extend(life[0] / ((1 + (limit - wear) * rates) ** (1 / exponent) - 1))
    return np.mean(covered), np.median(ratios), len(ratios)


def report_late_entry(arguments):
    for name, setting in LATE_ENTRIES.items():
        for exponent in (0.5, 2):
            rng = np.random.default_rng(arguments.seed)
            coverage, ratio, count = measure_late_entry_coverage(rng, setting, exponent, arguments.tables)
            print(f"{name:20} exponent {exponent:3}: covered {coverage:.0%} of {count}, ratio {ratio:.2f}", flush=True)


def measure_accelerated_coverage(rng, test, table_count):
    """Return the coverage of the activation energy, the B10 and B50 lives, and the fraction failed at the true B50."""
    true_quantiles = np.array([test.compute_true_life_quantile(fraction) for fraction in (0.1, 0.5)])
    covered = []
    for _ in range(table_count):
        result = test.simulate_and_fit(rng, true_quantiles[1:])
        energy = is_covered(result.stress_coefficients, test.activation_energy)
        quantiles = is_covered(result.life_quantiles, true_quantiles)
        covered.append(np.concatenate([energy, quantiles, is_covered(result.failure_fraction, 0.5)]))
    return np.mean(covered, axis=0)


def report_acceleration(arguments):
    print(f"{LEVEL:.0%} intervals       ", *(f"{heading:>11}" for heading in ("energy", "B10", "B50", "fraction")))
    for name, test in ACCELERATED_TESTS.items():
        coverage = measure_accelerated_coverage(np.random.default_rng(arguments.seed), test, arguments.tables)
        print(f"{name:20}", *(f"{value:11.1%}" for value in coverage), flush=True)


def measure_misspecified_misses(rng, simulate_readings, table_count):
    """Forecast the last of ten readings from the first five, for three of twelve units. Return the rates of misses."""
    unit, step = np.indices((12, 10))
    times, is_training = (step + 1) / 10, (unit >= 3) | (step < 5)
    misses = []
    for _ in range(table_count):
        reading = simulate_readings(rng, times)
        result = fit_rows(unit[is_training], times[is_training], reading[is_training], 2, [1])
        misses.append([reading[:3, -1] < result.reading.low[:3, 0], reading[:3, -1] > result.reading.high[:3, 0]])
    return np.mean(misses, axis=(0, 2))


def report_misspecified(arguments):
    for name, family in MISSPECIFIED_FAMILIES.items():
        below, above = measure_misspecified_misses(np.random.default_rng(arguments.seed), family, arguments.tables)
        print(f"{name:16} covered {1 - below - above:.0%}, below {below:.0%}, above {above:.0%}", flush=True)


def report_atypical(arguments):
    """With one atypical unit, print its detection rate, the factor in a new unit's life, and its own coverage."""
    print(f"{'':16} false alarms", *(f"| {name:>11}: found, life, covered" for name in ATYPICAL_FACTORS))
    for name, scenario in SCENARIOS.items():
        if scenario.unit_count == 1:
            continue
        rng, false_alarm_count, scores = np.random.default_rng(arguments.seed), 0, []
        for _ in range(arguments.tables):
            rows = simulate_table(rng, scenario).rows
            clean = fit_rows(*rows, 2, [FORECAST_TIME])
            false_alarm_count += clean.atypical.any()
            for factor in ATYPICAL_FACTORS.values():
                mixed_rows, future_reading = add_atypical_units(rng, scenario, rows, factor)
                result = fit_rows(*mixed_rows, 2, [FORECAST_TIME])
                ratio = result.remaining_life.estimate[-1] / clean.remaining_life.estimate[-1]
                scores.append((result.atypical[-2], ratio, is_covered(result.reading, future_reading[0])[-2, 0]))
        detected, ratios, covered = np.reshape(scores, (-1, len(ATYPICAL_FACTORS), 3)).T
        cells = zip(detected.mean(axis=1), np.median(ratios, axis=1), covered.mean(axis=1), strict=True)
        formatted = ("| {:18.0%} {:5.2f} {:8.0%}".format(*cell) for cell in cells)
        print(f"{name:16} {false_alarm_count:12}", *formatted, flush=True)


def measure_cpu_seconds(rows, **options):
    durations = []
    for _ in range(2):
        start = process_time()
        fit_rows(*rows, FORECAST_TIME, **options)
        durations.append(process_time() - start)
    return min(durations)


def report_time(_):
    for unit_count, step_count, noise in [(15, 16, 0), (100, 100, 0.01), (1000, 100, 0.01), (1, 5000, 0.01)]:
        scenario = Scenario(unit_count, step_count, 150, 1, 0.2, noise)
        line = f"{unit_count:5} units of {step_count:4} readings: "
        line += f"{measure_cpu_seconds(simulate_table(np.random.default_rng(1), scenario).rows):.2f} s"
        if unit_count > 1:
            load = np.resize([0.5, 1, 2], unit_count)
            rows = simulate_table(np.random.default_rng(1), scenario, load[:, None]).rows
            seconds = measure_cpu_seconds(rows, stress={"load": load[rows[0]]}, stresses={"load": Stress("power", 0.2)})
            line += f", with a stress {seconds:.2f} s"
        print(line, flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    for name, report, table_count in [
        ("backtest", report_backtest, None),
        ("corruption", report_corruption, 3),
        ("calibration", report_calibration, 100),
        ("acceleration", report_acceleration, 300),
        ("entry", report_late_entry, 30),
        ("misspecified", report_misspecified, 60),
        ("atypical", report_atypical, 30),
        ("time", report_time, None),
    ]:
        command = commands.add_parser(name)
        command.set_defaults(report=report)
        if name in ("backtest", "corruption"):
            command.add_argument("sets", nargs="+", metavar="FILE:START:LIMIT")
        if table_count:
            command.add_argument("--tables", type=int, default=table_count, help="for each scenario")
            command.add_argument("--seed", type=int, default=2)
    arguments = parser.parse_args()
    with threadpool_limits(1):
        arguments.report(arguments)


if __name__ == "__main__":
    main()
