"""The rule for a subject that has several rows: intervals, endpoints or duplicates."""

from collections.abc import Sequence

import numpy as np

from app.core.arrays import Ints
from app.core.errors import TableParseError
from app.readers.errors import attach_remedies, quote_list, quote_text
from app.readers.lifetimes import vocabulary
from app.readers.lifetimes.unread_column import Outcomes, UnreadColumn

_MAX_ENDPOINTS = 12


def find_repeated_subject(columns: Sequence[UnreadColumn], outcomes: Outcomes) -> TableParseError | None:
    """Report an ID that repeats within a group: the rows are then intervals, endpoints or duplicates, not subjects.

    Without an ID's heading or spelling, the evidence is that each value occurs once at each level of another column.
    """
    if any(column.has_subject_heading and column.level_count == len(column.column) for column in columns):
        # Beside a unique subject ID, other keys name clusters, such as matched sets.
        columns = [column for column in columns if column.has_subject_heading or not column.is_identifier]
    for column in columns:
        is_candidate = column.is_identifier or (column.is_whole and not column.tokens & vocabulary.COVARIATE_TOKENS)
        if not is_candidate or column.level_count == len(column.column) or column.level_count < 3:
            continue
        if not column.is_identifier and len(column.column) > _MAX_ENDPOINTS * column.level_count:
            continue
        rows = np.flatnonzero(~column.column.is_missing())
        keys = column.codes * (outcomes.group_indices.max() + 1) + outcomes.group_indices
        rows = rows[np.lexsort((outcomes.time[rows], keys[rows]))]
        is_repeat = np.diff(keys[rows]) == 0
        earlier, later = rows[:-1][is_repeat], rows[1:][is_repeat]
        if not len(later):
            continue
        endpoint = _find_endpoint_column(columns, column, keys)
        are_intervals = outcomes.entry is not None and np.allclose(
            np.minimum(outcomes.entry[later], outcomes.time[earlier]), outcomes.time[earlier]
        )
        if column.is_identifier or endpoint or (are_intervals and len(later) >= len(rows) / 4 >= 3):
            pair = sorted(column.column.row_numbers[[earlier[0], later[0]]])
            problem = (
                f"{quote_text(column.column.get_cell(later[0]))} of column {quote_text(column.name)} is in rows "
                f"{pair[0]} and {pair[1]}, which would count as two subjects."
            )
            if are_intervals:
                detail = f"{problem} If they are intervals of one subject, name the column as subject_column."
                return attach_remedies(column.make_error("subject_column", detail), {"subject_column": column.name})
            # Rows that only extend one follow-up are not endpoints, and selecting among them would truncate it.
            are_endpoints = outcomes.is_event[earlier].any() or np.all(outcomes.time[earlier] == outcomes.time[later])
            return _make_repeat_error(column, problem, endpoint if are_endpoints else None)
    return None


def _make_repeat_error(column: UnreadColumn, problem: str, endpoint: UnreadColumn | None) -> TableParseError:
    if endpoint is None:
        detail = f"{problem} If they are one subject, delete the duplicate, or set entry_column and subject_column."
        return column.make_error("subject_column", detail)
    indices, labels = endpoint.column.encode_labels()
    sizes = np.bincount(indices[indices >= 0])
    # A level that only some subjects reach, such as a third visit, would select the survivors.
    complete = [label for label, size in zip(labels, sizes, strict=True) if size >= 0.9 * sizes.max()]
    detail = (
        f"{problem} They differ in {quote_text(endpoint.name)} ({quote_list(labels)}). If that is the endpoint, "
        f"select one, as with where={endpoint.name}={complete[0]}."
    )
    remedies = ({"where": [f"{endpoint.name}={label}"]} for label in complete)
    return attach_remedies(column.make_error("where", detail), *remedies)


def _find_endpoint_column(columns: Sequence[UnreadColumn], subject: UnreadColumn, keys: Ints) -> UnreadColumn | None:
    """Return a column of few levels that tells a subject's rows apart, where most subjects have several rows."""
    subject_count = len(np.unique(keys))
    if len(keys) < 1.5 * subject_count or (subject_count < 6 and not subject.is_identifier):
        return None
    for column in columns:
        level_count = column.level_count
        if column is subject or not 1 < level_count <= _MAX_ENDPOINTS or column.column.is_missing().all():
            continue
        is_crossed = subject.is_identifier or len(keys) >= 0.9 * subject_count * level_count
        if is_crossed and len(np.unique(keys * level_count + column.codes)) == len(keys):
            return column
    return None
