"""One group's risk sets and event counts, and the nonparametric estimators that they determine."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from app.core.arrays import Floats, Ints
from app.core.cancellation import checkpoint


class CountingProcess(NamedTuple):
    """A step function that counts subjects.

    Attributes:
        times: The distinct jump times, increasing, shape (jumps,).
        totals: 0, then the total after each jump, shape (jumps + 1,).
    """

    times: Floats
    totals: Ints

    @classmethod
    def from_rows(cls, times: Floats, counts: Ints) -> CountingProcess:
        """Tabulate unsorted `times` with frequency weights `counts`."""
        checkpoint()
        distinct_times, inverse = np.unique(times, return_inverse=True)
        return cls(distinct_times, np.append(0, np.bincount(inverse, counts).astype(np.int64).cumsum()))

    def count_before(self, times: Floats) -> Ints:
        """Return the total strictly before each of `times`."""
        return self.totals[self.times.searchsorted(times)]


@dataclass(frozen=True, eq=False)
class Cohort:
    """One group's subjects from `start` on.

    Attributes:
        event_times: The distinct event times, increasing, shape (event times,).
        event_counts: The number of events of each cause, shape (event times, causes).
        never_at_risk: The number of rows excluded because time ≤ entry.
        left_before_start: The number of rows excluded because time ≤ start.
    """

    name: str
    start: float
    entries: CountingProcess
    exits: CountingProcess
    event_times: Floats
    event_counts: Ints
    subject_count: int
    never_at_risk: int
    left_before_start: int

    @property
    def event_count(self) -> int:
        return int(self.event_counts.sum())

    @property
    def last_time(self) -> float:
        """The end of follow-up."""
        return float(self.exits.times[-1]) if self.subject_count else self.start

    @property
    def ends_with_event(self) -> bool:
        """Whether every subject at risk at `last_time` has an event then."""
        last_time = np.array([self.last_time])
        return bool(0 < self.count_events(last_time).sum() == self.count_at_risk(last_time)[0])

    @cached_property
    def change_times(self) -> Floats:
        """The times at which the risk set changes."""
        return np.union1d(self.exits.times, self.entries.times[self.entries.times > self.start])

    @cached_property
    def time_at_risk(self) -> float:
        """The total exposure after `start`, ∫ Y dt."""
        return float(np.diff(self.change_times, prepend=self.start) @ self.count_at_risk(self.change_times))

    def count_at_risk(self, times: Floats) -> Ints:
        """Return Y(t), the number of subjects with entry < t ≤ exit, at each of `times`."""
        checkpoint()
        return self.entries.count_before(times) - self.exits.count_before(times)

    def count_events(self, times: Floats) -> Ints:
        """Return the number of events exactly at each of `times`, shape (times, causes)."""
        checkpoint()
        counts = np.zeros((len(times), self.event_counts.shape[1]), np.int64)
        index = self.event_times.searchsorted(times)
        has_event = np.append(self.event_times, np.nan)[index] == times
        counts[has_event] = self.event_counts[index[has_event]]
        return counts

    def compute_product_limit(self, times: Floats) -> tuple[Floats, Floats]:
        """Return the Kaplan–Meier and Aalen–Johansen estimates, with shapes (times,) and (causes, times).

        They are S(t) = ∏ (1 − d(s)/Y(s)) and Fₖ(t) = Σ S(s−) dₖ(s)/Y(s), over event times s ≤ t.
        """
        at_risk = self.count_at_risk(self.event_times)
        survival = np.append(1.0, np.cumprod(1 - self.event_counts.sum(axis=1) / at_risk))
        incidence = np.zeros((self.event_counts.shape[1], len(survival)))
        np.cumsum(self.event_counts.T * (survival[:-1] / at_risk), axis=1, out=incidence[:, 1:])
        index = self.event_times.searchsorted(times, "right")
        return survival[index], incidence[:, index]
