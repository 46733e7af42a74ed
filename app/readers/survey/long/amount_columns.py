"""Selects the columns of a long table that may hold amounts or mark absences, from their headings and first rows."""

from collections.abc import Container

import numpy as np

from app.core.errors import InvalidInputError
from app.readers import vocabulary
from app.readers.delimited.header_detection import SAMPLE_ROW_COUNT
from app.readers.delimited.table import Table
from app.readers.errors import MAX_REMEDIES, attach_remedies, quote_list
from app.readers.limits import MAX_LISTED
from app.readers.survey.options import SurveyOptions
from app.readers.values.cells import MISSING, factorize_cells, is_in, match_pattern
from app.readers.values.decimals import is_number

_MAX_UNLABELLED_COLUMNS = 6
_STATUS = f"{vocabulary.PRESENT_STATUS}|{vocabulary.ABSENT_STATUS}"
_LOGICAL = f"true|false|yes|no|{_STATUS}"
_NON_AMOUNT_HEADING = (
    f"|{vocabulary.VARIABLE}|{vocabulary.POSSIBLE_VARIABLE}|{vocabulary.NAME_HEADING}|{vocabulary.LAYER}|"
    ".*[ _.]id|minutes?|sex|stage"
)


def find_indicator_columns(table: Table, options: SurveyOptions, assigned: Container[int]) -> list[int]:
    """Return the columns outside `assigned` that may mark absences, by their headings or by their first values."""
    headings = table.header.cells[:MAX_LISTED]
    is_free = np.array([index not in assigned for index in range(len(headings))])
    is_indicator = is_free & match_pattern(headings, vocabulary.STATUS)
    for index in np.flatnonzero(is_free & match_pattern(headings, vocabulary.PRESENCE)).tolist():
        is_indicator[index] = _has_amounts(table, index) or len(factorize_cells(table.head.get_cells(index))[1]) <= 4
    sample = table.head[:SAMPLE_ROW_COUNT]
    for index in np.flatnonzero(is_free).tolist():
        is_indicator[index] |= match_pattern(sample.get_cells(index), _STATUS).any()
    if options.value_column in (None, options.source_format.value_column):
        is_count = is_free & match_pattern(headings, vocabulary.COUNT)
        is_indicator |= is_count
        if not is_count.any() and not options.source_format.name:
            unlabelled = np.flatnonzero(is_free & ~is_indicator & ~match_pattern(headings, _NON_AMOUNT_HEADING))
            numeric = [index for index in unlabelled.tolist() if _has_amounts(table, index)]
            is_indicator[numeric[-_MAX_UNLABELLED_COLUMNS:]] = True
    return [int(index) for index in np.flatnonzero(is_indicator)]


def infer_matrix_value_column(table: Table, assigned: Container[int]) -> str | None:
    """Return the only numeric column outside `assigned`, or None if there is none. Ask if there are several."""
    header = table.header
    is_name = match_pattern(header.cells[:MAX_LISTED], f"|{vocabulary.NAME_HEADING}")
    indices = [index for index in np.flatnonzero(~is_name).tolist() if index not in assigned]
    names = [
        header.get_label(index) for index in indices if index not in table.fixed_columns and _has_amounts(table, index)
    ]
    if len(names) > 1:
        detail = f"Set value_column to one of {quote_list(names)}; or to count rows, name them all in ignore."
        remedies = [{"value_column": name} for name in names[:MAX_REMEDIES]]
        raise attach_remedies(InvalidInputError("/value_column", detail), *remedies, {"ignore": names})
    return names[0] if names else None


def _has_amounts(table: Table, index: int) -> bool:
    cells = table.head[:SAMPLE_ROW_COUNT].get_cells(index)
    is_amount = is_number(cells) | match_pattern(cells, _LOGICAL)
    return bool(is_amount.any() and (is_amount | is_in(cells, MISSING)).all())
