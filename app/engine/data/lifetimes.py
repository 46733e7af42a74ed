"""Right-censored, left-truncated lifetimes, with groups, competing causes and covariates."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from app.core.arrays import Array, Bools, Floats, Ints
from app.core.errors import InvalidInputError
from app.core.limits import MAX_OBSERVATIONS
from app.engine.data.cohort import Cohort, CountingProcess
from app.engine.data.design_matrix import Covariates, Factor, validate_covariates

MAX_ROWS, MAX_CAUSES = 2_000_000, 20
# √ε of float64, as in R's survival package.
_TIE_TOLERANCE = 2.0**-26


@dataclass(frozen=True, eq=False)
class Lifetimes:
    """Rows that are each at risk while entry < t ≤ time. Arrays have shape (rows,).

    Attributes:
        time: The time of the event or of censoring.
        event: Whether the row ends in an event. The numbers 0 and 1 are converted to booleans.
        entry: The left-truncation time. With −∞ the row is at risk at time 0 too.
        count: How many subjects the row stands for.
        cause: The cause of each event; the code is −1 where the row is censored.
        subject: Rows of one subject are disjoint intervals, and only the last may end in an event.
        start: The analysis is conditional on survival past this time. A `start` of 0 excludes no row.
        curve_start: If later than `start`, the curves alone are conditional on survival past this time.
        anchor_times: Times that will be evaluated. A time equal to one but for rounding error is set to it.
    """

    time: Floats
    event: Bools
    entry: Floats
    count: Ints
    group: Factor
    cause: Factor | None = None
    subject: Factor | None = None
    covariates: Covariates = field(default_factory=dict)
    start: float = 0.0
    anchor_times: Sequence[float] = ()
    curve_start: float = 0.0

    def __post_init__(self) -> None:
        self._validate_shapes()
        time, entry = np.asarray(self.time, float), np.asarray(self.entry, float)
        event, count = np.asarray(self.event), np.asarray(self.count)
        _require_all("time", time, np.isfinite(time) & (time >= 0), "Give a finite time of at least 0.")
        remedy = "Give 1 for an event and 0 for a censored time. Name competing causes in `cause`."
        _require_all("event", event, (event == 0) | (event == 1), remedy)
        _require_all("entry", entry, entry < np.inf, "Give a finite entry time.")
        is_valid_count = (count >= 0) & (count == np.floor(count)) & (count.cumsum() <= MAX_OBSERVATIONS)
        _require_all("count", count, is_valid_count, f"Give whole numbers that sum to at most {MAX_OBSERVATIONS:,}.")
        codes = self.group.codes
        _require_all("group", codes, (codes >= 0) & (codes < len(self.group.levels)), "Give the index of a level.")
        validate_covariates(self.covariates, len(time))

        time, entry = _merge_near_ties(np.array([time, entry]), np.array([self.start, *self.anchor_times]))
        normalized = {"time": time, "entry": entry, "event": event.astype(bool), "count": count.astype(np.int64)}
        for name, values in normalized.items():
            object.__setattr__(self, name, values)
        if self.cause:
            self._validate_causes(self.cause)
        if self.subject:
            self._validate_subjects(self.subject)
        self._require_subjects_at_risk()

    @property
    def cause_names(self) -> Sequence[str]:
        """Empty unless causes were given."""
        return self.cause.levels if self.cause else ()

    @property
    def cause_count(self) -> int:
        return max(len(self.cause_names), 1)

    @cached_property
    def cause_index(self) -> Ints:
        """The index of each row's cause, or −1 if it is censored."""
        return self.cause.codes if self.cause else self.event.astype(np.int64) - 1

    @cached_property
    def is_included(self) -> Bools:
        """Whether each row has a subject at risk at some time from `start` on."""
        return self.is_at_risk_after(self.start)

    @cached_property
    def cohorts(self) -> list[Cohort]:
        """Each group's risk sets for the curves."""
        return self._make_cohorts(self.curve_start) if self.curve_start > self.start else self.full_cohorts

    @cached_property
    def full_cohorts(self) -> list[Cohort]:
        """Each group's risk sets from `start` on, for comparing hazards."""
        return self._make_cohorts(self.start)

    @cached_property
    def pooled_cohort(self) -> Cohort:
        """The risk sets of all of `cohorts` together."""
        start = self.cohorts[0].start
        return self._make_cohort("", start, np.arange(len(self.time)), np.flatnonzero(self.is_at_risk_after(start)))

    def is_at_risk_after(self, start: float) -> Bools:
        """Return whether each row has a subject at risk after `start`, or at any time if `start` is 0."""
        is_at_risk = (self.entry < self.time) & (self.count > 0)
        return is_at_risk & (self.time > start) if start else is_at_risk

    def select_first_rows(self, rows: Ints) -> Ints:
        """Return the earliest of `rows` for each subject."""
        if not self.subject:
            return rows
        by_time = rows[np.argsort(self.time[rows])]
        return np.sort(by_time[np.unique(self.subject.codes[by_time], return_index=True)[1]])

    def _make_cohorts(self, start: float) -> list[Cohort]:
        group_sizes = np.bincount(self.group.codes, minlength=len(self.group.levels))
        rows_by_group = np.split(np.argsort(self.group.codes, kind="stable"), group_sizes.cumsum()[:-1])
        is_included = self.is_at_risk_after(start)
        return [
            self._make_cohort(name, start, rows, rows[is_included[rows]])
            for name, rows in zip(self.group.levels, rows_by_group, strict=True)
        ]

    def _make_cohort(self, name: str, start: float, rows: Ints, included: Ints) -> Cohort:
        counts = self.count[included]
        event_rows = included[self.event[included]]
        event_times, inverse = np.unique(self.time[event_rows], return_inverse=True)
        event_counts = np.zeros((len(event_times), self.cause_count), np.int64)
        np.add.at(event_counts, (inverse, self.cause_index[event_rows]), self.count[event_rows])
        never_at_risk = int(self.count[rows] @ (self.entry[rows] >= self.time[rows]))
        return Cohort(
            name,
            start,
            entries=CountingProcess.from_rows(self.entry[included], counts),
            exits=CountingProcess.from_rows(self.time[included], counts),
            event_times=event_times,
            event_counts=event_counts,
            subject_count=int(self.count[self.select_first_rows(included)].sum()),
            never_at_risk=never_at_risk,
            left_before_start=int(self.count[rows].sum() - counts.sum()) - never_at_risk,
        )

    def _validate_shapes(self) -> None:
        factors = {"group": self.group, "cause": self.cause, "subject": self.subject}
        columns: dict[str, Array] = {"event": self.event, "entry": self.entry, "count": self.count}
        columns |= {name: factor.codes for name, factor in factors.items() if factor}
        for name, values in columns.items():
            if np.shape(values) != (len(self.time),):
                detail = f"`{name}` has {np.size(values):,} values. Give {len(self.time):,}, as many as `time` has."
                raise InvalidInputError(name, detail)

    def _validate_causes(self, cause: Factor) -> None:
        is_valid = np.where(self.event, (cause.codes >= 0) & (cause.codes < len(cause.levels)), cause.codes == -1)
        if not is_valid.all():
            row = int(is_valid.argmin())
            problem = "has an event but no cause" if self.event[row] else "is censored but has a cause"
            detail = f"The row at index {row} {problem}. Give a label where `event` is 1, and null where it is 0."
            raise InvalidInputError(f"cause/{row}", detail)

    def _validate_subjects(self, subject: Factor) -> None:
        rows = np.flatnonzero(self.entry < self.time)
        rows = rows[np.lexsort((self.time[rows], subject.codes[rows]))]
        is_same_subject = np.diff(subject.codes[rows]) == 0
        earlier, later = rows[:-1][is_same_subject], rows[1:][is_same_subject]
        violations = {
            "overlap. Give each row an `entry` no earlier than the previous row's `time`": (
                self.entry[later] < self.time[earlier]
            ),
            "continue after an event. Recurrent events are not modeled: keep the rows up to the first event": (
                self.event[earlier]
            ),
            "differ in `count`. Give them the same count": self.count[later] != self.count[earlier],
        }
        for problem, is_violation in violations.items():
            if is_violation.any():
                first, second = earlier[is_violation.argmax()], later[is_violation.argmax()]
                name = subject.levels[subject.codes[second]]
                times = f"{self.time[first]:g} and {self.time[second]:g}"
                raise InvalidInputError(
                    f"subject/{second}", f"The rows of subject {name!r} with times {times} {problem}."
                )

    def _require_subjects_at_risk(self) -> None:
        if self.is_included.any():
            return
        if not self.count.any():
            raise InvalidInputError("count", "Every `count` is 0. Send at least one subject.")
        if np.any((self.entry < self.time) & (self.count > 0)):
            detail = f"No subject is followed past {self.start:g}. Give an earlier `given_survival_to`."
            raise InvalidInputError("given_survival_to", detail)
        raise InvalidInputError("entry", "No subject is ever at risk. Give each row an `entry` before its `time`.")


def _require_all(name: str, values: Array, is_valid: Bools, remedy: str) -> None:
    if not is_valid.all():
        row = int(is_valid.argmin())
        raise InvalidInputError(f"{name}/{row}", f"`{name}` is {values[row]:g} at index {row}. {remedy}")


def _merge_near_ties(times: Floats, anchors: Floats) -> Floats:
    """Set times that differ only by rounding error to one value: an anchor among them, or else the smallest.

    Neighbors are tied if they differ by at most √ε times the larger of their value and the median time.
    """
    observed = np.unique(times[np.isfinite(times)])
    distinct = np.union1d(observed, anchors)
    is_tied = np.diff(distinct) <= _TIE_TOLERANCE * np.maximum(distinct[1:], observed[len(observed) // 2])
    if not is_tied.any():
        return times
    is_cluster_start = np.append(True, ~is_tied)
    cluster_index = is_cluster_start.cumsum() - 1
    representatives = distinct[is_cluster_start]
    descending_anchors = np.sort(anchors)[::-1]
    representatives[cluster_index[distinct.searchsorted(descending_anchors)]] = descending_anchors
    is_changed = representatives[cluster_index] != distinct
    old, new = distinct[is_changed], representatives[cluster_index[is_changed]]
    index = old.searchsorted(times).clip(max=len(old) - 1)
    return np.where(old[index] == times, new[index], times)
