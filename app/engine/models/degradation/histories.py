"""Each unit's wear over time, scaled so that a typical unit's last reading is 1 at time 1."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from app.core.arrays import Bools, Floats, Ints

_ENTRY_FIELDS = ("source", "unit", "time", "wear", "replicate_count", "replicate_sum_squares")
_UNIT_FIELDS = ("start_noise_ratio", "start_variance", "has_unknown_age", "virtual_age", "stress")


@dataclass(frozen=True)
class Histories:
    """One entry for each unit and time after 0, sorted by unit and then time. A unit may have no entry.

    Attributes:
        source: The entry's index in the `Cycles`.
        wear: The mean of the readings at that time, measured from the unit's start.
        replicate_count: The number of those readings.
        replicate_sum_squares: Their sum of squares about the mean.
        start_noise_ratio: The variance of each unit's start over the noise variance, (units,).
        start_variance: The variance of each unit's start that is not due to noise, (units,).
        has_unknown_age: Whether each unit may have been in service before its time 0, (units,).
        virtual_age: The time of each unit's first entry if that was estimated from its wear, or else 0, (units,).
        stress: The standardized stresses, (units, stresses).
    """

    source: Ints
    unit: Ints
    time: Floats
    wear: Floats
    replicate_count: Ints
    replicate_sum_squares: Floats
    start_noise_ratio: Floats
    start_variance: Floats
    has_unknown_age: Bools
    virtual_age: Floats
    stress: Floats

    def __len__(self) -> int:
        return len(self.unit)

    @cached_property
    def lengths(self) -> Ints:
        """The number of entries of each unit."""
        return np.bincount(self.unit, minlength=len(self.start_noise_ratio))

    @cached_property
    def offsets(self) -> Ints:
        """The index of each unit's first entry."""
        return np.cumsum(self.lengths) - self.lengths

    @cached_property
    def last_entries(self) -> Ints:
        """The index of the last entry of each unit that has one."""
        return np.flatnonzero(np.diff(self.unit, append=-1))

    @cached_property
    def last_times(self) -> Floats:
        """Each unit's last time, or 0 if it has no entry."""
        return np.bincount(self.unit[self.last_entries], self.time[self.last_entries], len(self.lengths))

    @cached_property
    def last_wear(self) -> Floats:
        """Each unit's last wear, or 0 if it has no entry."""
        return np.bincount(self.unit[self.last_entries], self.wear[self.last_entries], len(self.lengths))

    @cached_property
    def step(self) -> Ints:
        """Each entry's index within its unit."""
        return np.arange(len(self)) - self.offsets[self.unit]

    @cached_property
    def previous_time(self) -> Floats:
        return np.where(self.step > 0, np.roll(self.time, 1), 0)

    @cached_property
    def previous_wear(self) -> Floats:
        return np.where(self.step > 0, np.roll(self.wear, 1), 0)

    @cached_property
    def interval_codes(self) -> Ints:
        """A code for each entry. Entries with equal codes have the same distribution of the increment."""
        # The error of a virtual age depends on the unit's whole history.
        own_codes = np.where(self.virtual_age > 0, np.arange(len(self.lengths)), -1)
        traits = np.column_stack([self.stress, self.has_unknown_age, own_codes])
        groups = np.unique(traits, axis=0, return_inverse=True)[1]
        intervals = np.unique(self.previous_time + 1j * self.time, return_inverse=True)[1]
        return np.asarray(intervals * len(groups) + groups[self.unit])

    @cached_property
    def has_replicates(self) -> bool:
        return bool((self.replicate_count > 1).any())

    @property
    def increments(self) -> Floats:
        return self.wear - self.previous_wear

    def thin_entries(self, max_length: int) -> Self:
        """Keep at most `max_length` entries of each unit, evenly spaced and including the last."""
        length = self.lengths[self.unit]
        return self.select_entries((self.step + 1) * max_length // length > self.step * max_length // length)

    def select_first_halves(self) -> Self:
        """Keep the first half of each unit's entries, rounded down."""
        return self.select_entries(self.step < self.lengths[self.unit] // 2)

    def clear_units(self, is_cleared: Bools) -> Self:
        """Remove the entries of some units, and keep the units' indices."""
        return self.select_entries(~is_cleared[self.unit])

    def subsample_units(self, entry_count: int) -> Self:
        """Keep evenly spaced units that have about `entry_count` entries in all, and renumber them."""
        if len(self) <= entry_count:
            return self
        units = np.flatnonzero(self.lengths)
        unit_count = -(-len(units) * entry_count // len(self))
        return self.select_units(units[np.arange(unit_count) * len(units) // unit_count])

    def select_units(self, units: Ints) -> Self:
        """Return the histories of `units`, which may repeat, numbered in that order."""
        lengths = self.lengths[units]
        entries = np.arange(lengths.sum()) + np.repeat(self.offsets[units] - np.cumsum(lengths) + lengths, lengths)
        fields = {name: getattr(self, name)[entries] for name in _ENTRY_FIELDS}
        fields |= {name: getattr(self, name)[units] for name in _UNIT_FIELDS}
        fields["unit"] = np.repeat(np.arange(len(units)), lengths)
        return replace(self, **fields)

    def select_entries(self, mask: Bools) -> Self:
        """Keep the entries where `mask` is true."""
        if mask.all():
            return self
        return replace(self, **{name: getattr(self, name)[mask] for name in _ENTRY_FIELDS})
