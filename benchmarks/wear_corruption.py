"""Corrupts one unit of an inspection table as real records are corrupted."""

import numpy as np


def corrupt_table(kind, rng, rows, start):
    """Return the corrupted rows and the affected unit. `rows` is (unit, time, reading), sorted by unit and time."""
    unit, time, reading = (column.copy() for column in rows)
    row = rng.choice(np.flatnonzero((time > 0) & (reading != start)))
    name = unit[row]
    unit_rows = np.flatnonzero((unit == name) & (time > 0))
    match kind:
        case "missing code":
            reading[row] = rng.choice([-999, 9999])
        case "times ten":
            reading[row] *= 10
        case "one tenth":
            reading[row] /= 10
        case "zero":
            reading[row] = 0
        case "renewal":
            # The new part repeats the first half of the unit's history.
            repeated = unit_rows[: max(len(unit_rows) // 2, 1)]
            added = unit[repeated], time[unit_rows[-1]] + time[repeated], reading[repeated]
            return tuple(map(np.concatenate, zip((unit, time, reading), added, strict=True))), name
        case "time times ten":
            time[row] *= 10
    return (unit, time, reading), name


CORRUPTIONS = ("missing code", "times ten", "one tenth", "zero", "renewal", "time times ten")
