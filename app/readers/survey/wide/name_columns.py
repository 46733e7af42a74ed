"""Rules for whether the first row and the first column of a wide table hold names or data."""

from collections.abc import Container
from itertools import islice, pairwise

import pyarrow.compute as pc

from app.core.arrays import Bools
from app.readers import vocabulary
from app.readers.delimited.header_detection import SAMPLE_ROW_COUNT
from app.readers.delimited.table import Table
from app.readers.errors import Remedy, attach_remedies
from app.readers.survey.layouts import LIST_LAYOUTS
from app.readers.survey.options import SurveyOptions
from app.readers.survey.source_formats import IN_ROWS
from app.readers.values.cells import MISSING, Cells, is_filled, is_in, match_pattern
from app.readers.values.decimals import is_number

# An increasing run of this many numbers is unlikely to be data.
_MIN_NUMBERED_COLUMNS = 8
_MAX_SEARCHED_COLUMNS = 20
_MARK = f"{vocabulary.ABSENT}|{vocabulary.YES}|{vocabulary.PRESENT}"
_INTEGER = r"\d+([.,]0+)?"


def has_heading(table: Table, index: int, pattern: str) -> bool:
    """Test whether the heading of the column at `index` matches `pattern`."""
    return bool(match_pattern(table.header.cells.slice(index, 1), pattern)[0])


def has_name_heading(table: Table, index: int) -> bool:
    """Test whether a column's heading is blank, or a word such as `species` or `id`."""
    return has_heading(table, index, f"|{vocabulary.NAME_HEADING}")


def is_header_numeric(table: Table) -> bool:
    """Test whether the header is numbers with no evidence of being names: a name heading, or a long increasing run."""
    first_column = table.header.first_column
    headings = table.header.cells.slice(min(first_column + 1, len(table.column_names) - 1), 10_000)
    is_numeric = is_number(headings)
    if has_name_heading(table, first_column) or not is_numeric.any():
        return False
    if not (is_numeric | is_in(headings, MISSING)).all():
        return False
    texts = headings.to_pylist()
    is_increasing = all(left.isdigit() and (len(left), left) < (len(right), right) for left, right in pairwise(texts))
    return not (is_increasing and len(texts) >= _MIN_NUMBERED_COLUMNS)


def find_name_columns(table: Table, options: SurveyOptions, excluded: Container[int]) -> list[int]:
    """Return the columns that name the rows; none if the rows are only numbered."""
    field = "observation_column" if options.layout == IN_ROWS else "feature_column"
    source_format = options.source_format
    format_keys = () if source_format.layout == "long" else source_format.observation_keys + source_format.feature_keys
    if names := getattr(options, field) or next(iter(format_keys), ()):
        return [table.header.find_column(name, field) for name in names]
    if options.first_column_is_names is not None:
        return [table.header.first_column] if options.first_column_is_names else []
    candidates = _list_candidates(table, excluded)
    if not candidates:
        return []
    first, *others = candidates
    better = _find_better_name_column(table, first, others)
    if better is not None:
        return [better]
    is_numeric = is_number(table.head.get_cells(first)).all() and not has_name_heading(table, first)
    if options.layout == "abundances" and is_numeric and len(text_columns := list_text_columns(table, excluded)) == 1:
        # The counts may come before the names.
        return text_columns
    return [first] if _holds_names(table, first, options) else []


def list_text_columns(table: Table, excluded: Container[int]) -> list[int]:
    """Return the leading columns, outside `excluded`, whose first cells are mostly text."""
    sample = table.head[:SAMPLE_ROW_COUNT]
    candidates = _list_candidates(table, excluded)
    return [index for index in candidates if 2 * _is_text(sample.get_cells(index)).sum() > len(sample)]


def _list_candidates(table: Table, excluded: Container[int]) -> list[int]:
    indices = range(table.header.first_column, len(table.column_names))
    return list(islice((index for index in indices if index not in excluded), _MAX_SEARCHED_COLUMNS))


def _find_better_name_column(table: Table, first: int, others: list[int]) -> int | None:
    """Rows are often numbered, grouped or labelled with a constant before they are named."""
    cells = table.head.get_cells(first)
    distinct_count = len(pc.unique(cells))
    is_numbering = has_name_heading(table, first) and match_pattern(cells, f"|{_INTEGER}").all()
    is_grouping = distinct_count < len(cells) and not has_heading(table, first, vocabulary.FEATURE)
    if not is_numbering and not is_grouping:
        return None
    is_constant = is_grouping and distinct_count == 1 and _is_text(cells).all()
    candidates = [index for index in (others if is_constant else others[:1]) if _has_distinct_text(table, index)]
    pattern = f"{vocabulary.OBSERVATION}|{vocabulary.FEATURE}"
    labelled = [index for index in candidates if has_heading(table, index, pattern)]
    candidates = labelled or (candidates if is_constant else [])
    return candidates[0] if len(candidates) == 1 else None


def _holds_names(table: Table, index: int, options: SurveyOptions) -> bool:
    if has_name_heading(table, index):
        return True
    all_cells = table.head.get_cells(index)
    cells = all_cells.filter(is_filled(all_cells))
    is_text = _is_text(cells)
    # Names do not repeat, so a little text among repeated numbers is a bad cell in a column of data.
    if len(pc.unique(cells)) < len(cells) or 2 * len(cells) <= len(all_cells):
        return bool(2 * is_text.sum() > len(cells) > 1)
    if not is_number(cells).all():
        is_value = match_pattern(cells, rf"[^\pL]*|{vocabulary.YES}|false|no")
        # One NA among fractions is a missing value, though among integers it may be a code.
        is_measured = (is_number(cells) & ~match_pattern(cells, _INTEGER)).any() and not is_text.any()
        return bool(is_text.any() or not (is_value.all() or is_measured))
    if len(cells) > 1 and index == table.header.first_column and match_pattern(cells, _INTEGER).all():
        detail = "distinct whole numbers may be names or data. Set first_column_is_names to true or false."
        remedies: list[Remedy] = [{"first_column_is_names": True}, {"first_column_is_names": False}]
        if options.layout in LIST_LAYOUTS and len(table.column_names) == index + 2:
            detail += " If they are frequencies, beside the number of features with each, set layout to spectrum."
            remedies.append({"layout": "spectrum"})
        error = table.header.make_error(table.header.row_number or 1, index, detail, "/first_column_is_names")
        raise attach_remedies(error, *remedies)
    return False


def _has_distinct_text(table: Table, index: int) -> bool:
    cells = table.head.get_cells(index)
    return bool(_is_text(cells[:1]).all() and len(pc.unique(cells)) == len(cells) and _is_text(cells).all())


def _is_text(cells: Cells) -> Bools:
    return ~(is_number(cells) | match_pattern(cells, _MARK) | is_in(cells, MISSING))
