"""Inspection readings of units over time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from app.core.arrays import Bools, Floats, Ints
from app.core.errors import InvalidInputError

MAX_READING_COUNT = 500_000
MAX_UNIT_COUNT = 20_000


@dataclass(frozen=True, eq=False)
class Inspections:
    """One row for each reading, in any order.

    Attributes:
        unit_names: The name of each unit. Every unit has at least one row.
        unit: Each row's index into `unit_names`, (rows,).
        time: The unit's age, finite and not negative, (rows,).
        reading: The finite measured value, (rows,).
        stress: Each stress by name, constant within a unit, (rows,).
        row_numbers: The number by which an error refers to each row. The default counts from 1.
        has_unknown_age: Whether each unit's `time` counts from its first inspection instead of from its entry into
            service, (units,). By default none does.
    """

    unit_names: Sequence[str]
    unit: Ints
    time: Floats
    reading: Floats
    stress: Mapping[str, Floats] = field(default_factory=dict)
    row_numbers: Ints | None = None
    has_unknown_age: Bools | None = None

    def __post_init__(self) -> None:
        unit = np.asarray(self.unit)
        if unit.ndim != 1 or unit.dtype.kind not in "iu" or not len(unit):
            raise InvalidInputError("unit", "unit must be a non-empty one-dimensional array of integers.")
        if not np.array_equal(np.unique(unit), np.arange(self.unit_count)):
            raise InvalidInputError("unit", f"unit must contain each index from 0 to {self.unit_count - 1}, only.")
        object.__setattr__(self, "unit", unit.astype(np.int64, copy=False))
        object.__setattr__(self, "time", self._validate_column("time", self.time))
        object.__setattr__(self, "reading", self._validate_column("reading", self.reading))
        if (self.time < 0).any():
            row = int(np.argmax(self.time < 0))
            raise InvalidInputError(f"time/{row}", f"time is {self.time[row]:g}. Give an age of at least 0.")
        stress = {name: self._validate_column(f"stress/{name}", values) for name, values in self.stress.items()}
        object.__setattr__(self, "stress", stress)
        for name, values in stress.items():
            first_values = values[np.unique(unit, return_index=True)[1]][unit]
            if (values != first_values).any():
                row = int(np.argmax(values != first_values))
                raise self.make_row_error(
                    row,
                    f'Stress "{name}" is {values[row]:g} here and {first_values[row]:g} in the unit\'s first row. Give '
                    "each unit one value, such as its set point.",
                )

    def make_row_error(self, index: int, detail: str) -> InvalidInputError:
        """Return an error that identifies the row at `index` by its number and its values."""
        number = int(index + 1 if self.row_numbers is None else self.row_numbers[index])
        values = (
            f'unit "{self.unit_names[self.unit[index]]}", time {self.time[index]:g}, reading {self.reading[index]:g}'
        )
        error = InvalidInputError("data", f"In row {number} ({values}): {detail}")
        error.members["row"] = number
        return error

    def _validate_column(self, name: str, column: Floats) -> Floats:
        values = np.asarray(column, dtype=float)
        if values.shape != self.unit.shape:
            raise InvalidInputError(name, f"{name} has shape {values.shape}. Give {len(self.unit)} values, as in unit.")
        if not np.isfinite(values).all():
            row = int(np.argmin(np.isfinite(values)))
            raise InvalidInputError(f"{name}/{row}", f"{name} is {values[row]}. Give a finite number.")
        return values

    @property
    def unit_count(self) -> int:
        return len(self.unit_names)
