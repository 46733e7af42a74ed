"""Rules that find the rows and columns of a wide table that hold text, notes, placeholders or missing-value codes."""

import numpy as np
import pyarrow.compute as pc

from app.core.arrays import Bools
from app.core.errors import TableParseError
from app.engine.data.missing_codes import is_missing_code
from app.readers import vocabulary
from app.readers.errors import attach_remedies, quote_list
from app.readers.limits import MAX_LISTED
from app.readers.survey.amounts import MIN_POSITIVE_CODE, CellKind
from app.readers.survey.wide.axis import Axis
from app.readers.survey.wide.findings import Finding
from app.readers.survey.wide.grid import Grid
from app.readers.survey.wide.name_patterns import compute_name_shapes
from app.readers.values.cells import is_filled, is_in, is_in_ignore_case, match_pattern, to_numpy

_KNOWN_TEXT_HEADING = "|".join(
    (vocabulary.REMARKS, vocabulary.VARIABLE, vocabulary.NAME_HEADING, vocabulary.RANK, r"(ta|rank)\d|", "sequence")
)
_MIN_DISCARDED_VECTORS = 3
_MAX_IGNORABLE_VECTORS = 10
_MAX_FOOTER_ROWS = 10


def find_text_vectors(grid: Grid, axis: Axis) -> Finding | None:
    """Find remarks and other text. One word under an unknown heading may be a typo, and is left to be rejected."""
    text_counts = grid.sum_by_vector(axis, grid.is_kind(CellKind.TYPO, CellKind.TEXT))
    word_counts = grid.sum_by_vector(axis, grid.is_kind(CellKind.TEXT))
    presence_counts = grid.sum_by_vector(axis, grid.is_present)
    mark_counts = grid.sum_by_vector(axis, grid.is_kind(CellKind.YES, CellKind.MARK))
    value_counts = presence_counts + axis.zero_counts
    is_text = axis.match_names(vocabulary.REMARKS) & ((text_counts > 0) | (value_counts == mark_counts))
    if text_counts.any():
        is_text |= _is_unnamed(grid, axis) & (text_counts > presence_counts)
        is_text |= axis.match_names(f"{vocabulary.VARIABLE}|#.*") & (text_counts > value_counts)
        has_only_codes = (value_counts == 0) & (text_counts >= 0.9 * grid.get_other_axis(axis).active_count)
        is_mostly_text = axis.is_active & (text_counts > np.maximum(value_counts, 1))
        is_mostly_text &= (word_counts > value_counts) | has_only_codes
        is_border = is_mostly_text | is_text | (presence_counts == 0) | axis.match_names(vocabulary.VARIABLE)
        interior_count = np.count_nonzero(is_mostly_text & ~axis.select_edge_runs(is_border))
        # Words throughout the table are its marks of presence.
        if np.count_nonzero(axis.is_active & ~is_mostly_text & (presence_counts > 0)) > 3 * interior_count:
            is_text |= is_mostly_text
    return Finding(axis, "text", is_text) if (axis.is_active & ~is_text).any() else None


def find_discarded_majority(grid: Grid, text: Finding | None) -> TableParseError | None:
    """Refuse to exclude more vectors as text, under headings that do not explain them, than are kept as data."""
    if text is None or text.excluded is None or grid.options.value_column or grid.options.source_format.name:
        return None
    axis = text.axis
    indices = np.flatnonzero(text.excluded & axis.is_unconfirmed & ~axis.match_names(_KNOWN_TEXT_HEADING))
    kept_count = np.count_nonzero(axis.is_active & ~text.excluded)
    if indices.size <= kept_count or indices.size < _MIN_DISCARDED_VECTORS:
        return None
    labels = [grid.get_label(axis, index) for index in indices[:MAX_LISTED].tolist()]
    detail = (
        f"{indices.size:,} {axis.noun}s hold text and only {kept_count:,} hold numbers, so most of the table would be "
        f"discarded: {quote_list(labels, 10)}. If they are data, write numbers, or name their values in "
        "presence_mark and absence_mark. If not, name each in ignore."
    )
    error = grid.make_error(axis, int(indices[0]), detail)
    return attach_remedies(error, {"ignore": labels}) if indices.size <= _MAX_IGNORABLE_VECTORS else error


def find_second_header(grid: Grid, text: Finding | None) -> TableParseError | None:
    """Refuse a row of text between rows of data that starts another table, whose columns may differ."""
    rows = grid.rows
    if text is None or text.excluded is None or text.axis is not rows or not text.excluded.any():
        return None
    has_data = rows.is_active & ~text.excluded & ~_is_empty(grid, rows)
    is_interior = np.logical_or.accumulate(has_data) & np.logical_or.accumulate(has_data[::-1])[::-1]
    follows_gap = np.diff(rows.positions, prepend=0) > 1
    repeats_corner = is_in_ignore_case(rows.names, [grid.table.column_names[grid.corner_index]])
    is_header = (
        text.excluded & rows.is_unconfirmed & is_interior & (repeats_corner | follows_gap | (not grid.name_columns))
    )
    if not is_header.any():
        return None
    index = int(is_header.argmax())
    detail = (
        "the row is text between rows of data, and may be the header of a table with other columns. Give the tables "
        f"the same columns; or if it is a remark, name 'row {rows.positions[index]}' in ignore."
    )
    return grid.make_error(rows, index, detail)


def select_blank_columns(grid: Grid) -> Bools:
    """Select the columns with neither a heading nor any cell."""
    columns = grid.columns
    cell_counts = grid.sum_by_vector(columns, ~grid.is_kind(CellKind.BLANK)) + columns.zero_counts
    return _is_unnamed(grid, columns) & (cell_counts == 0)


def find_notes(grid: Grid) -> Finding | None:
    """Find rows with no amount that are worded as a note, or lie above or below the table under an unusual name."""
    rows = grid.rows
    is_empty = _is_empty(grid, rows)
    if not grid.name_columns or not (is_empty & rows.is_unconfirmed).any() or is_empty.all():
        return None
    has_text = grid.sum_by_vector(rows, grid.is_kind(CellKind.TYPO, CellKind.TEXT)) > 0
    is_outside = rows.select_edge_runs(is_empty) & ~_has_shape_of(rows, ~is_empty)
    is_outside &= has_text | _is_separated(rows, is_empty)
    return Finding(rows, "note", is_empty & (is_outside | rows.match_names(vocabulary.NOTE)))


def find_possible_headings(grid: Grid) -> Finding | None:
    """Find blank observations that may instead be notes or the headings of sections."""
    axis = grid.observations
    if axis is grid.rows and not grid.name_columns:
        return None
    is_blank = axis.is_active & (grid.sum_by_vector(axis, ~grid.is_kind(CellKind.BLANK)) + axis.zero_counts == 0)
    has_data = axis.is_active & ~is_blank
    if not is_blank.any() or not has_data.any():
        return None
    writes_zeros = bool(axis.zero_counts[axis.is_active].any())
    is_numbered = match_pattern(axis.names, r".*\d.*")
    is_separated = _is_separated(axis, is_blank) if axis is grid.rows else False
    is_suspect = np.where(
        _has_shape_of(axis, ~is_blank),
        ~is_numbered & (writes_zeros | is_separated),
        writes_zeros | axis.select_edge_runs(is_blank) | is_numbered[has_data].all(),
    )
    return Finding(axis, "note", ambiguous=is_blank & is_suspect, description="a note or a heading, having no amounts")


def find_footer(grid: Grid) -> Finding | None:
    """Find the last few rows if a blank row precedes them and no other, and they are named unlike the rest."""
    rows = grid.rows
    row_count = len(rows.positions)
    gaps = np.flatnonzero(np.diff(rows.positions) > 1) + 1
    if not grid.name_columns or not gaps.size or row_count - gaps[0] > min(int(gaps[0]) // 2, _MAX_FOOTER_ROWS):
        return None
    is_footer = rows.is_active & (np.arange(row_count) >= gaps[0])
    if (is_footer & _has_shape_of(rows, ~is_footer)).any():
        return None
    has_cells = grid.sum_by_vector(rows, ~grid.is_kind(CellKind.BLANK)) + rows.zero_counts > 0
    return Finding(rows, "note", ambiguous=is_footer & has_cells, description="a note, being set apart under the table")


def find_placeholders(grid: Grid) -> Finding:
    """Find features named "None", "Unassigned" or the like, which pool whatever was not identified."""
    axis = grid.features
    is_placeholder = axis.match_names(rf"(?:[a-z]__)?(?:{vocabulary.PLACEHOLDER})(?: ?; ?(?:[a-z]?__|other)?)*")
    is_na = is_in(axis.names, ["NA"])
    if is_na.any():
        # Among codes such as NL and DM, NA is a code too.
        is_placeholder |= is_na & (axis.match_names("..").sum() < 0.8 * axis.active_count)
    return Finding(axis, "placeholder", is_placeholder)


def find_missing_observations(grid: Grid) -> Finding | None:
    """Find observations in which every cell is a code such as 9999, or is NA where the others have zeros."""
    axis, values = grid.observations, grid.cells.values
    is_code = (values < 0) | (values >= MIN_POSITIVE_CODE)
    is_code[is_code] = is_missing_code(values[is_code])
    if axis.zero_counts[axis.is_active].any() and not grid.options.is_numeric_matrix:
        is_code |= grid.is_kind(CellKind.NA)
    feature_count = grid.features.active_count
    is_missing = axis.is_active & (grid.sum_by_vector(axis, is_code) == feature_count)
    return Finding(axis, "missing", is_missing) if feature_count > 1 and is_missing.sum() < axis.active_count else None


def _is_unnamed(grid: Grid, axis: Axis) -> Bools:
    return ~is_filled(axis.names) & (axis is grid.columns or bool(grid.name_columns))


def _is_empty(grid: Grid, axis: Axis) -> Bools:
    """Test which vectors have no amount, zero or NA."""
    return grid.sum_by_vector(axis, grid.is_present | grid.is_kind(CellKind.NA)) + axis.zero_counts < 1


def _has_shape_of(axis: Axis, is_reference: Bools) -> Bools:
    """Test which names have the pattern of letters, digits and separators of some active reference name."""
    shapes = compute_name_shapes(axis.names)
    return to_numpy(pc.is_in(shapes, pc.unique(shapes.filter(is_reference & axis.is_active))))


def _is_separated(rows: Axis, is_empty: Bools) -> Bools:
    """Test which rows a blank row separates from the non-empty rows, provided that those are contiguous."""
    run_indices = np.cumsum(np.diff(rows.positions, prepend=0) > 1)
    data_runs = run_indices[~is_empty]
    if not data_runs.size or data_runs[0] != data_runs[-1]:
        return np.zeros_like(is_empty)
    return np.asarray(run_indices != data_runs[0])
