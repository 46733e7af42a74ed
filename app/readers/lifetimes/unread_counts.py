"""The rule for an unread column that says how many subjects each row stands for."""

from collections.abc import Sequence

import numpy as np

from app.core.errors import TableParseError
from app.readers.errors import attach_remedies, quote_text
from app.readers.lifetimes import vocabulary
from app.readers.lifetimes.unread_column import SAMPLE_SIZE, Outcomes, UnreadColumn, is_proportional


def find_unread_count(columns: Sequence[UnreadColumn], outcomes: Outcomes) -> TableParseError | None:
    """Report whole numbers that may say how many subjects each row stands for.

    The evidence is a heading such as `count`, or else the shape of a frequency table: distinct rows with no ID, beside
    the only numeric column or one that is much larger for censored rows than for events.
    """
    numeric = [column for column in columns if np.isfinite(column.numbers).mean() >= 0.9 and not column.is_row_number]
    for column in numeric:
        if not column.is_whole or np.nanmax(column.numbers) < 2 or column.is_identifier:
            continue
        tokens = column.tokens - vocabulary.COUNTED_TOKENS
        has_heading = tokens <= vocabulary.COUNT_TOKENS and bool(tokens or column.tokens - {"state", "of", "in"})
        if tokens & {"n", "num", "number"} and any(other.has_subject_heading for other in columns):
            # A subject's own number of something, such as tumors.
            has_heading = False
        if has_heading or (
            _has_count_values(column, outcomes, len(numeric)) and _is_frequency_table(columns, outcomes)
        ):
            detail = (
                f"Column {quote_text(column.name)} was not read, and looks like the count of subjects in each row. "
                "If it is, name it as count_column."
            )
            return attach_remedies(column.make_error("count_column", detail), {"count_column": column.name})
    return None


def _has_count_values(column: UnreadColumn, outcomes: Outcomes, numeric_column_count: int) -> bool:
    values = np.nan_to_num(column.numbers)
    if len(column.column) > SAMPLE_SIZE or column.tokens & vocabulary.COVARIATE_TOKENS or np.mean(values == 0) > 0.3:
        return False
    if values.max() < 3 * max(values.min(), 1) or is_proportional(values, outcomes.time):
        return False
    events, censored = values[outcomes.is_event], values[~outcomes.is_event]
    is_bulk_censoring = len(events) and len(censored) and censored.mean() >= 3 * events.mean()
    return bool(numeric_column_count == 1 or (is_bulk_censoring and np.median(events) <= 5))


def _is_frequency_table(columns: Sequence[UnreadColumn], outcomes: Outcomes) -> bool:
    rows = np.column_stack([outcomes.time, outcomes.is_event, outcomes.group_indices])
    has_distinct_rows = len(np.unique(rows, axis=0)) >= 0.95 * len(rows)
    return has_distinct_rows and not any(column.is_identifier for column in columns)
