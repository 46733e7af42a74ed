"""Applies the rules to a wide table in order, and rejects any remaining cell that cannot be read."""

import numpy as np

from app.core.errors import TableParseError
from app.readers.delimited.table import Table
from app.readers.survey.amounts import (
    MIN_POSITIVE_CODE,
    CellKind,
    find_missing_codes,
    make_amount_error,
    make_code_error,
    warn_of_missing_codes,
)
from app.readers.survey.options import SurveyOptions
from app.readers.survey.source_formats import IN_COLUMNS, IN_ROWS
from app.readers.survey.wide import annotations
from app.readers.survey.wide.findings import apply_finding
from app.readers.survey.wide.grid import Grid
from app.readers.survey.wide.name_columns import find_name_columns, has_name_heading
from app.readers.survey.wide.ranks import find_other_lineage_ranks, find_rank_column
from app.readers.survey.wide.summaries import find_normalized_copies, find_summaries
from app.readers.survey.wide.variables import find_feature_attributes, find_observation_variables

# One mark among this many numbers is probably a typo, and would make the totals unknown.
_MIN_CELLS_AROUND_LONE_MARK = 100


def build_grid(table: Table, options: SurveyOptions) -> Grid:
    """Parse the table, without the vectors that the form or the format rules out, and without text and notes."""
    header, source_format = table.header, options.source_format
    annotation_columns = () if options.layout == IN_COLUMNS else options.annotation_names
    implied = [name for name in (*source_format.metadata_columns, *annotation_columns) if name not in options.keep]
    excluded = header.match_all_columns((*options.ignore, *implied))
    fixed = {index for index in table.fixed_columns if header.get_label(index) not in options.keep}
    name_columns = find_name_columns(table, options, excluded)

    indices = np.arange(len(table.column_names))
    is_data = indices >= header.first_column
    is_data[[*excluded, *fixed, *name_columns]] = False
    if name_columns and name_columns[0] > header.first_column and has_name_heading(table, header.first_column):
        is_data[header.first_column] = False
    if options.value_column:
        is_data = indices == header.find_column(options.value_column, "value_column")
    if not is_data.any():
        raise _make_no_data_error(table)

    grid = Grid(table, options, name_columns, np.flatnonzero(is_data))
    for name in options.ignore:
        if not table.has_column(name):
            is_ignored = grid.rows.select_by_label([name])
            if not is_ignored.any():
                raise header.make_unknown_column_error(name, "ignore")
            grid.exclude(grid.rows, is_ignored)
    if options.layout == IN_COLUMNS and options.annotation_names:
        grid.exclude(grid.rows, grid.rows.select_by_label(options.annotation_names))
    if source_format.data_pattern:
        is_metadata = grid.columns.is_unconfirmed & ~grid.columns.match_names(source_format.data_pattern)
        grid.exclude(grid.columns, is_metadata, "variable")

    apply_finding(grid, annotations.find_notes(grid))
    for axis in (grid.columns, grid.rows):
        text = annotations.find_text_vectors(grid, axis)
        if error := annotations.find_discarded_majority(grid, text) or annotations.find_second_header(grid, text):
            raise error
        apply_finding(grid, text)
        if axis is grid.columns:
            grid.exclude(axis, annotations.select_blank_columns(grid))
    apply_finding(grid, annotations.find_notes(grid))
    _reject_empty_grid(grid)
    return grid


def clean_grid(grid: Grid) -> None:
    """Exclude the numeric vectors that are not data, and validate the cells that remain."""
    options = grid.options
    # In a numeric matrix a depth or a length is data like any other.
    has_counts = not options.is_numeric_matrix
    if has_counts and grid.observations is grid.columns and not options.value_column:
        apply_finding(grid, find_normalized_copies(grid))
        apply_finding(grid, find_feature_attributes(grid))
    apply_finding(grid, find_other_lineage_ranks(grid))
    if error := find_rank_column(grid):
        raise error
    apply_finding(grid, annotations.find_missing_observations(grid))
    if has_counts and not options.source_format.name:
        apply_finding(grid, find_observation_variables(grid))
        # A row may have valid variables beside its missing amounts.
        apply_finding(grid, annotations.find_missing_observations(grid))
    apply_finding(grid, find_summaries(grid, grid.features))
    apply_finding(grid, find_summaries(grid, grid.observations))
    _reject_empty_grid(grid)
    reject_unreadable_cells(grid)
    _resolve_missing_codes(grid)
    apply_finding(grid, annotations.find_possible_headings(grid))
    apply_finding(grid, annotations.find_footer(grid))
    # Placeholders go last, because the totals include them.
    if has_counts:
        apply_finding(grid, annotations.find_placeholders(grid))


def reject_unreadable_cells(grid: Grid) -> None:
    """Raise for the first short row, and for the first active cell that gives no amount."""
    _reject_short_rows(grid)
    if not grid.cells.kinds.any():
        return
    options = grid.options
    is_active = grid.select_active_cells()
    is_invalid = is_active & grid.cells.is_unreadable
    is_na = is_active & grid.is_kind(CellKind.NA)
    is_mark = is_active & grid.is_kind(CellKind.MARK)
    if options.is_numeric_matrix:
        is_invalid |= is_mark & (not options.presence_mark)
    else:
        # Reshaping a long table leaves NA wherever there was no record, and so no zeros at all.
        has_zeros = grid.columns.zero_counts[grid.columns.is_active].any()
        is_padding = not has_zeros and is_na.sum() >= max(is_active.sum() / 5, 4)
        if not is_padding and options.layout in (IN_ROWS, IN_COLUMNS):
            is_invalid |= is_na
        if is_mark.sum() == 1 and is_active.sum() > _MIN_CELLS_AROUND_LONE_MARK and not options.presence_mark:
            is_invalid |= is_mark
    if not is_invalid.any():
        return

    stored_index = int(is_invalid.argmax())
    row, column = grid.locate_cell(stored_index)
    remedies = []
    for axis, index in ((grid.columns, column), (grid.rows, row)):
        cell_count = grid.sum_by_vector(axis, is_active)[index] + axis.zero_counts[index]
        if 4 * grid.sum_by_vector(axis, is_invalid)[index] > cell_count > 4:
            remedies.append({"ignore": [grid.get_label(axis, index)]})
    suffix = "; if the column or row is not data, name it in ignore"
    raise make_amount_error(grid.read_cell(row, column), 0, grid.cells.kinds[stored_index], options, suffix, remedies)


def _reject_short_rows(grid: Grid) -> None:
    rows, columns, options = grid.rows, grid.columns, grid.options
    if options.layout == "frequencies" and grid.observations is rows:
        # Lists differ in length.
        return
    last_index = max(int(columns.positions[columns.is_active].max(initial=0)), *grid.name_columns, 0)
    if options.source_format.partition_column:
        # Each of the tables in the file has its own width.
        last_index = min(last_index, int(grid.row_widths.max()) - 1)
    # A name alone is a heading, or has nothing to list.
    is_checked = rows.is_active & ((grid.row_widths > 1) | (not grid.name_columns))
    grid.table.reject_short_rows(rows.positions[is_checked], grid.row_widths[is_checked], last_index)


def _resolve_missing_codes(grid: Grid) -> None:
    """Treat an outlying code such as -999 as missing in a numeric matrix, and ask about it elsewhere."""
    values = grid.cells.values
    if grid.options.source_format.name or not (values.min(initial=0) < 0 or values.max(initial=0) >= MIN_POSITIVE_CODE):
        return
    is_code = find_missing_codes(values * grid.select_active_cells(), grid.index_cells(grid.features), grid.options)
    if not is_code.any():
        return
    row, column = grid.locate_cell(int(is_code.argmax()))
    if grid.options.is_numeric_matrix:
        grid.cells.kinds[is_code] = CellKind.NA
        grid.warnings += warn_of_missing_codes(values[is_code])
        return
    # In a list the row is a feature, and elsewhere the observation is incomplete.
    axis = grid.observations if grid.observations.active_count > 1 else grid.features
    label = grid.get_label(axis, row if axis is grid.rows else column)
    raise make_code_error(grid.read_cell(row, column), 0, {"ignore": [label]})


def _reject_empty_grid(grid: Grid) -> None:
    if not grid.columns.active_count or not grid.rows.active_count:
        raise _make_no_data_error(grid.table)


def _make_no_data_error(table: Table) -> TableParseError:
    row_number = table.header.row_number
    detail = (
        f"The header, row {row_number}, leaves no column of data. Check ignore, and that commas, semicolons, "
        "tabs or spaces separate the cells; for a table with a row per record, set layout to long."
    )
    return TableParseError("/file", detail, row_number)
