"""The range of times over which the data determine a survival curve, under left truncation and right censoring."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from app.engine.data.cohort import Cohort
from app.engine.models.survival.prior import WeibullBaseline

# Gaps in the risk set are negligible until their expected hazard exceeds both of these. The second is in units of
# 1/√events, which is about the standard error of the cumulative hazard.
_MAX_GAP_HAZARD, _MAX_GAP_STANDARD_ERRORS = 0.01, 0.25
# Results may extend past the last observed time by this fraction of follow-up.
_MAX_EXTRAPOLATION = 0.05


class Interruption(NamedTuple):
    """An interval (start, end] across which the product-limit estimate is not identified.

    Attributes:
        is_exhausted: Whether every subject at risk has an event at `start`. Otherwise the risk set is only empty.
    """

    start: float
    end: float
    is_exhausted: bool


class Window(NamedTuple):
    """An interval (start, end] without an interruption."""

    start: float
    end: float


def find_interruptions(cohort: Cohort) -> list[Interruption]:
    """Return, in order of time, where the risk set is empty or exhausted before further subjects enter."""
    if not cohort.subject_count or cohort.entries.times[-1] <= cohort.start:
        return []
    ends = cohort.change_times
    starts, at_risk = np.append(cohort.start, ends[:-1]), cohort.count_at_risk(ends)
    gap_hazards = np.where(at_risk == 0, ends - starts, 0) / WeibullBaseline.from_cohort(cohort).scale
    tolerance = max(_MAX_GAP_HAZARD, _MAX_GAP_STANDARD_ERRORS / np.sqrt(max(cohort.event_count, 1)))
    # Short gaps accumulate, so a gap counts if it takes their total past a multiple of the tolerance.
    is_gap = np.diff(np.floor(gap_hazards.cumsum() / tolerance), prepend=0) > 0
    is_exhausted = (at_risk > 0) & (cohort.count_events(ends).sum(axis=1) == at_risk)
    follows_exhaustion = np.append(False, is_exhausted[:-1])
    indices = np.flatnonzero(is_gap | follows_exhaustion)
    next_entries = np.where(at_risk == 0, ends, starts)
    columns = (values[indices].tolist() for values in (starts, next_entries, follows_exhaustion))
    return list(map(Interruption, *columns, strict=True))


def find_first_interruption_time(cohort: Cohort) -> float:
    """Return the start of the first interruption, or infinity if there is none."""
    return min((interruption.start for interruption in find_interruptions(cohort)), default=np.inf)


def select_window(cohorts: Sequence[Cohort]) -> Window | None:
    """Return the window with the most events, among those that start before any cohort's follow-up ends.

    The result is None if no such window has an event.
    """
    interruptions = sorted(interruption for cohort in cohorts for interruption in find_interruptions(cohort))
    if not interruptions:
        return Window(cohorts[0].start, np.inf)
    starts = np.maximum.accumulate([cohorts[0].start, *(interruption.end for interruption in interruptions)])
    ends = np.array([*(interruption.start for interruption in interruptions), np.inf])
    event_counts = np.zeros(len(starts))
    for cohort in cohorts:
        totals = np.append(0, cohort.event_counts.sum(axis=1).cumsum())
        event_counts += np.diff(totals[cohort.event_times.searchsorted([starts, ends], "right")], axis=0)[0]
    event_counts[starts >= min(cohort.last_time for cohort in cohorts)] = 0
    best = event_counts.argmax()
    return Window(float(starts[best]), float(ends[best])) if event_counts[best] > 0 else None


def compute_extrapolation_limit(start: float, last_time: float) -> float:
    """Return the last time at which data observed up to `last_time` determine a curve."""
    return last_time + _MAX_EXTRAPOLATION * (last_time - start)
