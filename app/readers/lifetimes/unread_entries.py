"""The rule for an unread column of entry times, without which left-truncated data give biased curves."""

import math
import re
from collections.abc import Sequence

import numpy as np

from app.core.arrays import Bools, Floats
from app.core.errors import TableParseError
from app.readers.errors import attach_remedies, quote_text
from app.readers.lifetimes import vocabulary
from app.readers.lifetimes.unread_column import SAMPLE_SIZE, Outcomes, UnreadColumn, is_proportional

# The probability that a column unrelated to the times lies below them in every row, under which it is an entry time.
_CONCLUSIVE_SIGNIFICANCE = 0.002
# Weaker evidence suffices if the entries would change the cumulative hazard by this much.
_SUGGESTIVE_SIGNIFICANCE, _MIN_HAZARD_CHANGE = 0.05, 0.05
# Real tables have a few entries after their times.
_MAX_LATE_ENTRY_FRACTION = 0.05
# Between seconds, minutes, hours, days, weeks, months and years, and between multiples of any unit.
_UNIT_RATIOS = np.array([4.35, 7, 12, 24, 30.4, 52.2, 60, 168, 365.25, 10, 100, 1000])


def find_unread_entry(columns: Sequence[UnreadColumn], outcomes: Outcomes) -> TableParseError | None:
    """Report numbers that may be the starts of the rows' intervals.

    They are no later than the times, and the evidence is a heading such as `start`, that they repeat the previous
    row's time, or that they precede the times in every row although their ranges overlap.
    """
    times = outcomes.time[:SAMPLE_SIZE]
    is_age_scale = "age" in vocabulary.split_heading(outcomes.time_heading)
    for column in columns:
        starts = np.nan_to_num(column.numbers)
        if starts.min() < 0 or not starts.any() or np.mean(starts > times) > _MAX_LATE_ENTRY_FRACTION:
            continue
        names_entry = column.tokens & vocabulary.ENTRY_TOKENS or column.name.lower() in vocabulary.ENTRY_HEADINGS
        has_heading = names_entry and (is_age_scale or "age" not in column.tokens)
        if has_heading or _has_entry_values(column, starts, times, outcomes.is_event[:SAMPLE_SIZE]):
            detail = (
                f"Column {quote_text(column.name)} was not read, and looks like the start of each row's time at risk. "
                "If it is, name it as entry_column."
            )
            return attach_remedies(column.make_error("entry_column", detail), {"entry_column": column.name})
    return None


def _has_entry_values(column: UnreadColumn, starts: Floats, times: Floats, is_event: Bools) -> bool:
    """Test whether `starts` repeat the previous row's time, or precede the times more often than chance allows."""
    is_blank = np.isnan(column.numbers)
    if is_blank.any():
        # A blank may be an entry at 0, but the time of an intermediate event is blank for those who had none.
        names_event = column.tokens & vocabulary.EVENT_TOKENS or re.search(vocabulary.TIME_PATTERN, column.name)
        if names_event or not column.column[: len(starts)][is_blank].is_missing().all():
            return False
    if np.mean((starts < times)[~is_blank]) < 0.9:
        return False
    if np.count_nonzero(starts[1:] == times[:-1]) >= max(2, 0.8 * np.count_nonzero(starts)):
        return True
    p_value = _compute_order_p_value(starts, times)
    is_suggestive = p_value < _SUGGESTIVE_SIGNIFICANCE and not column.tokens & vocabulary.COVARIATE_TOKENS
    return p_value < _CONCLUSIVE_SIGNIFICANCE or (
        is_suggestive and _compute_hazard_change(starts, times, is_event) > _MIN_HAZARD_CHANGE
    )


def _compute_hazard_change(starts: Floats, times: Floats, is_event: Bools) -> float:
    """Return how much the Nelson–Aalen estimate at the last event rises if `starts` are entry times."""
    exit_counts = np.sort(times).searchsorted(times[is_event])
    entered_counts = np.sort(starts).searchsorted(times[is_event], "right")
    return float(np.sum(1 / np.maximum(entered_counts - exit_counts, 1) - 1 / (len(times) - exit_counts)))


def _compute_order_p_value(starts: Floats, times: Floats) -> float:
    """Return the probability that a random pairing puts as few starts after their times; 1 for a change of unit.

    It is exact if no start is late, and otherwise a bound: that of the other rows, times the ways to choose them.
    """
    if is_proportional(starts, times) and np.isclose(times.std() / starts.std(), _UNIT_RATIOS, rtol=0.05).any():
        return 1.0
    is_ordered = starts <= times
    log_choice_count = math.log(math.comb(len(times), int(is_ordered.sum())))
    starts, times = starts[is_ordered], times[is_ordered]
    ranks = np.arange(len(times))
    later_time_counts = len(times) - np.sort(times).searchsorted(np.sort(starts)[::-1])
    log_probability = np.log((later_time_counts - ranks) / (len(times) - ranks)).sum()
    return math.exp(min(log_probability + log_choice_count, 0))
