"""Divides the valid readings into service cycles, each from a start or a renewal to the next renewal."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from app.core.arrays import Bools, Floats, Ints
from app.engine.data.inspections import Inspections
from app.engine.models.degradation.screening.labels import Screening


@dataclass(frozen=True)
class Cycles:
    """One entry for each cycle and time, sorted by unit and time.

    Attributes:
        cycle: The entry's cycle. Cycles are numbered in the order of the entries.
        time: The time as given, which a renewal does not reset.
        reading, replicate_count, replicate_sum_squares: The mean, number and sum of squares of the readings then.
        unit: Each cycle's unit, (cycles,).
        rows, row_offsets: Entry i has the rows `rows[row_offsets[i] : row_offsets[i + 1]]` of the inspections.
    """

    cycle: Ints
    time: Floats
    reading: Floats
    replicate_count: Ints
    replicate_sum_squares: Floats
    unit: Ints
    rows: Ints
    row_offsets: Ints

    @classmethod
    def from_screening(cls, data: Inspections, screening: Screening) -> Self:
        rows = screening.order[~screening.is_outlier[screening.order]]
        unit, time, reading = data.unit[rows], data.time[rows], data.reading[rows]
        begins_cycle = (np.diff(unit, prepend=-1) != 0) | screening.is_renewal[rows]
        offsets = np.flatnonzero(begins_cycle | (np.diff(time, prepend=-1) != 0))
        counts = np.diff(offsets, append=len(rows))
        # Differences from the first replicate are exactly 0 for copies, as those from the mean need not be.
        differences = reading - np.repeat(reading[offsets], counts)
        mean_differences = np.add.reduceat(differences, offsets) / counts
        sum_squares = np.add.reduceat((differences - np.repeat(mean_differences, counts)) ** 2, offsets)
        return cls(
            cycle=np.cumsum(begins_cycle)[offsets] - 1,
            time=time[offsets],
            reading=reading[offsets] + mean_differences,
            # Replicates that never differ are copies of a row, and carry no information about the noise.
            replicate_count=counts if sum_squares.any() else np.ones_like(counts),
            replicate_sum_squares=sum_squares,
            unit=unit[begins_cycle],
            rows=rows,
            row_offsets=np.append(offsets, len(rows)),
        )

    @cached_property
    def first_entries(self) -> Ints:
        """The index of each cycle's first entry."""
        return np.flatnonzero(np.diff(self.cycle, prepend=-1))

    @cached_property
    def last_entries(self) -> Ints:
        """The index of each cycle's last entry."""
        return np.flatnonzero(np.diff(self.cycle, append=-1))

    @cached_property
    def is_renewed(self) -> Bools:
        """Whether each cycle began with a renewal."""
        return np.asarray(np.diff(self.unit, prepend=-1) == 0)

    @cached_property
    def current_cycles(self) -> Ints:
        """Each unit's last cycle."""
        return np.flatnonzero(np.diff(self.unit, append=-1))
