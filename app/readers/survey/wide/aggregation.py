"""Names the active vectors of a grid, sums those that share a name, and builds the presences."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow.compute as pc
from scipy.sparse import csr_array

from app.core.arrays import Ints
from app.core.errors import LimitExceededError, TableParseError
from app.readers import vocabulary
from app.readers.errors import Remedy, attach_remedies, quote_list, quote_text
from app.readers.limits import MAX_LISTED, MAX_NAMES
from app.readers.spelling import resolve_spelling_variants
from app.readers.survey.amounts import CellKind
from app.readers.survey.keys import qualify_key
from app.readers.survey.presences import Presences
from app.readers.survey.wide.axis import Axis
from app.readers.survey.wide.grid import Grid
from app.readers.survey.wide.name_columns import has_heading, list_text_columns
from app.readers.survey.wide.orientation import warn_of_orientation
from app.readers.values.cells import is_filled, match_pattern

_MAX_KEY_COLUMNS = 10


def build_presences(grid: Grid) -> Presences:
    """Reduce the active cells to a matrix of observations × features."""
    header, options = grid.table.header, grid.options
    observation_indices, names = _encode_vectors(grid, grid.observations)
    feature_indices, labels = _encode_vectors(grid, grid.features)
    assert labels is not None
    mark_counts = grid.sum_by_vector(grid.rows, grid.is_kind(CellKind.MARK))
    matrix = grid.matrix
    if grid.cells.kinds.any():
        # The grid itself is still examined afterwards.
        matrix = matrix.copy()
        matrix.data[~grid.is_present] = 0
        if options.is_numeric_matrix:
            matrix.data[grid.cells.is_missing] = np.nan
        matrix.eliminate_zeros()
    if grid.observations is grid.columns:
        matrix = matrix.T.tocsr()
    matrix = _sum_by_index(matrix, observation_indices, feature_indices)

    is_used = np.zeros(len(header.names), bool)
    is_used[[*range(header.first_column), *grid.name_columns]] = True
    is_used[grid.columns.positions[grid.columns.is_active | ~is_filled(grid.columns.names)]] = True
    source: dict[str, Any] = {
        "ignored_columns": [header.get_label(index) for index in np.flatnonzero(~is_used)[:MAX_LISTED].tolist()],
        "left_out": grid.left_out[:MAX_LISTED],
        "warnings": grid.warnings + warn_of_orientation(grid),
    }
    if grid.name_columns:
        source["name_column"] = header.get_label(grid.name_columns[0])
    if grid.observations is grid.columns:
        indices_by_file_column = np.full(len(header.names), -1)
        indices_by_file_column[grid.columns.positions] = observation_indices
        observation_indices = indices_by_file_column
    return Presences.from_matrix(
        matrix,
        names,
        labels,
        observation_indices,
        source,
        has_amounts=not mark_counts[grid.rows.is_active].any(),
        keeps_absent_features=options.is_numeric_matrix,
    )


def _sum_by_index(matrix: Any, row_indices: Ints, column_indices: Ints) -> Any:
    """Sum the rows, and the columns, that have the same index, and drop those whose index is -1."""
    for indices, is_rows in ((row_indices, True), (column_indices, False)):
        if not np.array_equal(indices, np.arange(indices.size)):
            kept = np.flatnonzero(indices >= 0).astype(np.int32)
            entries = (np.ones(kept.size), (indices[kept].astype(np.int32), kept))
            aggregator = csr_array(entries, (indices.max() + 1, indices.size))
            matrix = aggregator @ matrix if is_rows else matrix @ aggregator.T
    matrix.sort_indices()
    return matrix


def _encode_vectors(grid: Grid, axis: Axis) -> tuple[Ints, list[str] | None]:
    """Return each vector's index among the names, or -1, and the names; None for observations that have none."""
    options = grid.options
    indices = np.full(len(axis.positions), -1)
    if axis is grid.rows and not grid.name_columns:
        indices[axis.is_active] = np.arange(axis.active_count)
        if axis is grid.observations:
            _reject_blank_row(grid)
            return indices, None
        if len(indices) > MAX_NAMES:
            detail = f"The limit is {MAX_NAMES:,} features. Check the layout, or send a subset of the table."
            raise LimitExceededError("/file", detail)
        return indices, [str(index + 1) for index in range(axis.active_count)]

    key = grid.get_active_names(axis)
    if axis is grid.columns and (suffix := options.source_format.data_suffix):
        key = replace(key, cells=pc.replace_substring_regex(key.cells, f"(?i){suffix}$", ""))
    if axis is grid.rows and axis is grid.observations and options.group_column:
        [groups] = grid.table.read_columns(group_column=options.group_column).values()
        key = qualify_key(key, groups[axis.is_active])
    indices[axis.is_active], names = key.encode_labels(missing=())

    # A feature that never occurs is dropped, so its name does not matter.
    is_counted = axis.is_active
    if axis is grid.features and not options.is_numeric_matrix:
        is_counted = is_counted & (grid.sum_by_vector(axis, grid.is_present) > 0)
    noun = "observation" if axis is grid.observations else "feature"
    unnamed = np.flatnonzero(is_counted & (indices < 0))
    if unnamed.size:
        raise _make_unnamed_error(grid, axis, unnamed, noun)
    counted = np.flatnonzero(is_counted)
    repeats = np.delete(counted, np.unique(indices[counted], return_index=True)[1])
    if repeats.size:
        cause = f"the {noun} {quote_text(names[indices[repeats[0]]])} appears twice."
        if error := _find_unexplained_repeat(grid, axis, int(repeats[0]), cause, is_constant=len(names) == 1):
            raise error
    if not options.is_numeric_matrix:
        indices[axis.is_active], names = resolve_spelling_variants(
            key, indices[axis.is_active], names, options.exact_names
        )
    return indices, names


def _make_unnamed_error(grid: Grid, axis: Axis, unnamed: Ints, noun: str) -> TableParseError:
    if unnamed.size > 2:
        detail = f"the {noun} has no name, nor have {unnamed.size - 1:,} others. Name each, and merge no cells."
        return _make_name_error(grid, axis, unnamed[0], detail)
    label = grid.get_label(axis, unnamed[0])
    detail = f"the {noun} has no name. Give it one, or name {quote_text(label)} in ignore."
    return _make_name_error(grid, axis, unnamed[0], detail, {"ignore": [label]})


def _find_unexplained_repeat(
    grid: Grid, axis: Axis, index: int, cause: str, *, is_constant: bool
) -> TableParseError | None:
    """Rows of one name are summed only if the form names their column, or the file shows that they are features."""
    table, options, header = grid.table, grid.options, grid.table.header
    if axis is grid.columns:
        label = f"#{axis.positions[index] + 1}"
        return _make_name_error(grid, axis, index, f"{cause} Merge the two or rename one, or name '{label}' in ignore.")
    field = "observation_column" if axis is grid.observations else "feature_column"
    if getattr(options, field):
        return None
    ignored = header.match_all_columns((*options.ignore, *options.annotation_names))
    text_columns = list_text_columns(table, ignored.union(grid.name_columns))
    if axis is grid.features and not is_constant:
        # Turboveg and JUICE write no heading above the layers.
        is_second_heading_blank = header.names[header.first_column + 1 : header.first_column + 2] == [""]
        has_layers = is_second_heading_blank or match_pattern(header.cells, vocabulary.LAYER).any()
        names_features = has_heading(table, grid.corner_index, vocabulary.FEATURE) or not text_columns
        names_features |= options.source_format.layout == "abundances"
        if has_layers or (options.layout == "abundances" and names_features):
            return None

    current_key = [header.get_label(column) for column in grid.name_columns]
    if options.layout == "abundances" or is_constant:
        labels = [header.get_label(column) for column in text_columns]
        remedies: list[Remedy] = [{field: [label]} for label in labels] or [{"ignore": current_key}]
        choice = f"Set {field} to the column that does, such as {quote_list(labels)}" if labels else "Name it in ignore"
        detail = f"{cause} The column may not name the rows. {choice}; to add up such rows, name it in {field}."
        return attach_remedies(grid.make_error(axis, index, detail, f"/{field}"), *remedies)

    first_data_column = grid.columns.positions[grid.columns.first_active]
    key_columns = range(header.first_column, min(first_data_column, header.first_column + _MAX_KEY_COLUMNS))
    full_key = [header.get_label(column) for column in key_columns]
    detail = f"{cause} To add up such rows, set {field} to {quote_list(current_key)}"
    remedies = [{field: current_key}]
    if len(full_key) > len(current_key):
        detail += f"; to tell them apart, repeat {field} for each of {quote_list(full_key)}"
        remedies.insert(0 if axis is grid.observations else 1, {field: full_key})
    detail += ". Or rename one; and for a table with a row per record, set layout to long."
    return attach_remedies(grid.make_error(axis, index, detail), *remedies)


def _make_name_error(grid: Grid, axis: Axis, index: int, detail: str, *remedies: Remedy) -> TableParseError:
    """Also suggest a later header, since a row that groups the columns often stands above their names."""
    if axis is grid.columns and grid.rows.first_active:
        row_number = int(grid.rows.positions[grid.rows.first_active - 1])
        detail += f" If row {row_number} names the columns, set header_row to {row_number}."
        remedies = ({"header_row": row_number}, *remedies)
    return attach_remedies(grid.make_error(axis, index, detail), *remedies)


def _reject_blank_row(grid: Grid) -> None:
    """With no names and no zeros, an observation with no feature looks like a blank row."""
    rows, table = grid.rows, grid.table
    if grid.options.is_numeric_matrix or rows.zero_counts.any():
        return
    if 0 < table.scanner.first_blank_row < rows.positions[rows.is_active][-1]:
        detail = "a blank row may be an observation with no feature. Write zeros in it if so, or else delete it."
        raise table.header.make_error(table.scanner.first_blank_row, table.header.first_column, detail)
