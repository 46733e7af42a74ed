"""Reads a wide table, or a list of abundances or frequencies, into presences."""

from dataclasses import replace

from app.core.errors import TableParseError
from app.readers import vocabulary
from app.readers.delimited.table import Table
from app.readers.errors import MAX_REMEDIES, attach_remedies, attach_table_outline, quote_list
from app.readers.survey.options import SurveyOptions
from app.readers.survey.presences import Presences
from app.readers.survey.wide import frequency_lists
from app.readers.survey.wide.aggregation import build_presences
from app.readers.survey.wide.cleaning import build_grid, clean_grid
from app.readers.survey.wide.findings import apply_finding
from app.readers.survey.wide.grid import Grid
from app.readers.survey.wide.name_columns import is_header_numeric, list_text_columns
from app.readers.survey.wide.orientation import find_transposed_layout
from app.readers.survey.wide.summaries import find_summaries
from app.readers.survey.wide.variables import find_feature_attributes
from app.readers.values.cells import is_filled
from app.readers.values.decimals import is_number


def read_wide(table: Table, options: SurveyOptions) -> Presences:
    """Read a table with a cell for each observation and feature."""
    is_known_format = bool(options.source_format.name)
    if not table.is_header_declared and not is_known_format and is_header_numeric(table):
        raise _make_numeric_header_error(table, options)
    grid = build_grid(table, options)
    is_plain_survey = not is_known_format and not options.is_numeric_matrix
    with attach_table_outline(grid.outline):
        if is_plain_survey:
            if grid.features is grid.rows and grid.name_columns and grid.rows.stored_counts.any():
                # Rows with no name and no amount would hide the first entry of a list.
                grid.exclude(grid.rows, ~is_filled(grid.rows.names) & (grid.rows.stored_counts == 0))
            if frequency_lists.is_named_frequency_list(grid):
                return frequency_lists.read_frequencies(grid)
            if error := frequency_lists.find_frequency_lists(grid):
                raise error
        clean_grid(grid)
        presences = build_presences(grid)
        if is_plain_survey and (error := frequency_lists.find_transposed_lists(grid) or find_transposed_layout(grid)):
            raise error
        return presences


def read_list(table: Table, options: SurveyOptions) -> Presences:
    """Read one list in the layout `abundances` or `frequencies`."""
    grid = _build_list_grid(table, options)
    lists = grid.observations
    with attach_table_outline(grid.outline):
        labels = frequency_lists.get_list_labels(grid, lists)
        if len(labels) > 1:
            detail = f"Several {lists.noun}s hold numbers. Set value_column to one of {quote_list(labels)}."
            raise attach_remedies(
                TableParseError("/value_column", detail), *({"value_column": label} for label in labels[:MAX_REMEDIES])
            )
        if lists is grid.columns and not options.value_column and table.column_names[grid.corner_index]:
            table.reject_header_that_is_data([table.column_names[lists.positions[lists.first_active]]])
        lists.is_unconfirmed[:] = False
        if options.layout == "frequencies":
            presences = frequency_lists.read_frequencies(grid)
        elif error := frequency_lists.find_sample_size_among_abundances(grid):
            raise error
        else:
            clean_grid(grid)
            presences = build_presences(grid)
    if lists is grid.columns:
        presences.source["value_column"] = labels[0]
    return presences


def list_value_vectors(table: Table, options: SurveyOptions) -> list[str]:
    """Return the label of each list in the table, apart from totals and attributes of the features."""
    grid = _build_list_grid(table, options)
    lists = grid.observations
    if lists.active_count > 1:
        if lists is grid.columns:
            apply_finding(grid, find_feature_attributes(grid))
        apply_finding(grid, find_summaries(grid, lists))
    return frequency_lists.get_list_labels(grid, lists)


def _build_list_grid(table: Table, options: SurveyOptions) -> Grid:
    """Return a grid whose `observations` are the candidate lists, which may be columns or rows."""
    first_column, name = table.header.first_column, options.value_column
    is_literal_heading = name and any(
        index != first_column and table.column_names[index].lower() == name.strip().lower()
        for index in table.header.match_columns(name)
    )
    if not table.is_header_declared and not is_literal_heading and is_header_numeric(table):
        table.drop_header()
    elif name and not is_literal_heading:
        table.reject_header_that_is_data([name])
    # A list that lies in a row is selected by that row's name.
    row_name = name if name and not table.has_column(name) else None
    if row_name:
        options = replace(options, value_column=None)
    last_column = len(table.column_names) - 1
    value_index = (
        table.header.find_column(options.value_column, "value_column") if options.value_column else last_column
    )
    is_one_row_of_numbers = len(table.head) == 1 and is_number(table.head.get_cells(first_column))[0]
    if (value_index == first_column and not list_text_columns(table, ())) or is_one_row_of_numbers:
        options = replace(options, first_column_is_names=False)

    grid = build_grid(table, options)
    if row_name:
        is_selected = grid.rows.select_by_label([row_name])
        if not is_selected.any():
            raise table.header.make_unknown_column_error(row_name, "value_column")
        grid.exclude(grid.rows, ~is_selected)
    if _are_lists_in_rows(grid):
        grid.observations = grid.rows
    is_count = grid.observations.match_names(vocabulary.COUNT)
    if options.layout == "abundances" and is_count.sum() == 1:
        grid.exclude(grid.observations, ~is_count)
    return grid


def _are_lists_in_rows(grid: Grid) -> bool:
    row_count, column_count = grid.rows.active_count, grid.columns.active_count
    if column_count <= 1 or row_count == 1:
        return column_count > 1
    if grid.options.layout != "frequencies":
        return False
    in_rows, in_columns = (frequency_lists.begin_with_maximum(grid, axis) for axis in (grid.rows, grid.columns))
    return row_count < column_count if in_rows == in_columns else in_rows


def _make_numeric_header_error(table: Table, options: SurveyOptions) -> TableParseError:
    row_number = table.header.row_number
    detail = (
        f"the header holds numbers, so it may be data. Set header_row to {row_number} if not, or to 0 for no header"
    )
    remedies: list[dict[str, object]] = [{"header_row": row_number}, {"header_row": 0}]
    if not options.is_numeric_matrix:
        detail += "; for lists that begin with the number of observations, set layout to frequencies"
        remedies.append({"layout": "frequencies"})
    error = table.header.make_error(row_number, table.header.first_column, f"{detail}.", "/header_row")
    return attach_remedies(error, *remedies)
