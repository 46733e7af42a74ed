"""Inference of which row is the header, and of whether a file has one."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from app.core.arrays import Bools
from app.core.errors import InvalidInputError, TableParseError
from app.readers import vocabulary
from app.readers.containers.text import TableSchema
from app.readers.delimited.header import Header
from app.readers.delimited.rows import RowBatch, concatenate_batches
from app.readers.errors import attach_remedies, truncate_text
from app.readers.limits import MAX_LISTED, PREVIEW_LENGTH
from app.readers.values.cells import (
    MISSING,
    Cells,
    is_filled,
    is_in,
    is_in_ignore_case,
    make_cells,
    match_pattern,
    to_numpy,
)
from app.readers.values.dates import DATE
from app.readers.values.decimals import is_number
from app.readers.values.names import normalize_name, normalize_to_list

SAMPLE_ROW_COUNT = 200
_MAX_SAMPLED_CELLS = 200_000
_SAMPLE_CELL_COUNT = 1000
_MAX_HEADING_MATCHES = 10_000


def sample_rows(batches: Iterable[RowBatch], first_row_number: int) -> RowBatch:
    """Return enough non-blank rows to infer the table's shape: past any preamble, and three however wide."""
    samples: list[RowBatch] = []
    row_count = cell_count = 0
    for rows in batches:
        rows = rows[(rows.filled_counts > 0) & (rows.row_numbers >= first_row_number)]
        if len(rows):
            samples.append(rows)
            row_count += int(np.count_nonzero(~to_numpy(pc.starts_with(rows.get_cells(0), "#"))))
            cell_count += len(rows.cells)
        if row_count >= SAMPLE_ROW_COUNT or (cell_count > _MAX_SAMPLED_CELLS and len(samples) > 2):
            break
    return concatenate_batches(samples)


def detect_header(
    rows: RowBatch, declared_row: int | None, heading_sets: Sequence[Sequence[str]], origin: dict[str, object]
) -> Header:
    """Locate the header and read its names.

    Args:
        rows: The first non-blank rows of the file.
        declared_row: The form's `header_row`, if it names a row.
        heading_sets: A row that has every name of one of these sets is the header.
        origin: What is known of the file.
    """
    if declared_row is not None and declared_row not in rows.row_numbers:
        raise InvalidInputError("/header_row", f"Row {declared_row} is blank. Give the row of column names.")
    if not len(rows):
        raise TableParseError("/file", "The file holds no table. Send one with a header and rows of data.")
    if declared_row is None:
        position = _locate_header(rows, heading_sets)
    else:
        position = int(np.searchsorted(rows.row_numbers, declared_row))
    sample = rows[position : position + 1 + SAMPLE_ROW_COUNT]
    body = sample[1:]
    width = sample.widths[0]
    extent = int(sample.compute_extents()[0])
    cells = sample.get_row(0).slice(0, extent)
    names = normalize_to_list(cells)
    if _has_unnamed_row_names(body, width, extent) and not _is_number_list(cells):
        names.insert(0, "")
    elif len(body):
        # A column with no name counts, provided that the header has a blank cell above it.
        names += [""] * (min(width, body.compute_extents().max()) - extent)

    filled_indices = np.flatnonzero(is_filled(rows.cells))
    margins = filled_indices[np.searchsorted(filled_indices, sample.starts)] - sample.starts
    first_column = min(int(margins.min()), len(names) - 1)
    return Header(int(sample.row_numbers[0]), names, first_column, origin | _preview_row_names(body, first_column))


def build_stated_header(
    schema: TableSchema, rows: RowBatch, declared_row: int | None, origin: dict[str, object]
) -> Header:
    """Return the header that a container states. `rows` are the first rows of data."""
    if declared_row not in (None, schema.header_line_count):
        error = InvalidInputError("/header_row", "This file states its own column names. Remove header_row.")
        raise attach_remedies(error, {"header_row": None})
    origin = origin | _preview_row_names(rows, 0)
    return Header(schema.header_line_count, list(schema.column_names), 0, origin, schema.aliases)


def build_numbered_header(header: Header, first_rows: RowBatch) -> Header:
    """Return the header of a file that has none, whose first row of data was taken for `header`."""
    rows = first_rows[: np.searchsorted(first_rows.row_numbers, header.row_number) + SAMPLE_ROW_COUNT]
    # Shorter rows of numbers above the header were taken for titles.
    is_numeric = is_number(rows.get_cells(header.first_column + 2))
    first_row = int(rows.row_numbers[is_numeric].min(initial=header.row_number))
    width = rows[rows.row_numbers >= first_row].compute_extents().max()
    return replace(header, row_number=first_row - 1, names=[str(index + 1) for index in range(width)])


def find_header_that_is_data(header: Header, body: RowBatch, requested_names: Sequence[str]) -> TableParseError | None:
    """Ask for `header_row` if a column is requested by a number and nothing shows that the first row holds names.

    The evidence of a header is text above a column of numbers or dates, or a usual heading such as `id`.
    """
    requested = make_cells([name.strip().removeprefix("#") for name in requested_names])
    if not _is_number_or_date(requested).any():
        return None
    headings = header.cells[:MAX_LISTED]
    is_text = ~_is_number_or_date(headings) & ~is_in(headings, MISSING)
    if match_pattern(headings.filter(is_text), f"{vocabulary.NAME_HEADING}|units?").any():
        return None
    for index in np.flatnonzero(is_text).tolist():
        cells = body[:SAMPLE_ROW_COUNT].get_cells(index)
        recurs = is_in(cells, [header.names[index]]).any()
        if not recurs and 2 * _is_number_or_date(cells).sum() > len(cells):
            return None
    row_number = header.row_number
    detail = (
        f"the row looks like the data below it. Set header_row to 0 if the file has no header, or else to {row_number}."
    )
    error = header.make_error(row_number, header.first_column, detail, "/header_row")
    return attach_remedies(error, {"header_row": 0}, {"header_row": row_number})


def _is_number_or_date(cells: Cells) -> Bools:
    return is_number(cells) | match_pattern(cells, DATE)


def _preview_row_names(body: RowBatch, column_index: int) -> dict[str, object]:
    names = normalize_to_list(body[:PREVIEW_LENGTH].get_cells(column_index))
    return {"row_names": [truncate_text(name) for name in names]}


def _locate_header(rows: RowBatch, heading_sets: Sequence[Sequence[str]]) -> int:
    """Return the position of the first row with the expected headings, or else the first too full to be a title."""
    is_comment = match_pattern(rows.get_cells(0), "#.*|sep=.?")
    candidates = np.flatnonzero(~is_comment)[:SAMPLE_ROW_COUNT]
    if candidates.size:
        rows = rows[: candidates[-1] + 1]
    has_headings = _has_headings(rows, heading_sets)
    if has_headings.any():
        return int(has_headings.argmax())
    if not candidates.size:
        return 0

    filled_counts = rows.filled_counts[candidates]
    position = int(candidates[(2 * filled_counts > filled_counts.max()).argmax()])
    cells = rows.get_row(position).slice(0, _SAMPLE_CELL_COUNT)
    if 2 * is_number(cells).sum() >= is_filled(cells).sum():
        # The row is mostly numbers, so a header with many blank cells may be above it.
        position = min(position, int(candidates[rows.compute_extents()[candidates].argmax()]))
    if not is_number(rows.get_row(position).slice(0, _SAMPLE_CELL_COUNT)).any():
        return position

    # Some tools begin the header with #, and some tables begin their row names so.
    for above in range(position - 1, -1, -1):
        if not is_comment[above] or rows.widths[above] != rows.widths[position]:
            break
        if not is_number(rows.get_row(above).slice(1, 1)).any():
            return above if rows.filled_counts[above] > 1 else position
    return position


def _has_headings(rows: RowBatch, heading_sets: Sequence[Sequence[str]]) -> Bools:
    """Test which rows contain every name of some set. Column numbers are not searched for."""
    expected_sets = [
        {normalize_name(name).lower() for name in names if not name.strip().removeprefix("#").isdigit()}
        for names in heading_sets
    ]
    expected_sets = [names for names in expected_sets if names]
    cell_indices = np.flatnonzero(is_in_ignore_case(rows.cells, set().union(*expected_sets)))[:_MAX_HEADING_MATCHES]
    positions = np.searchsorted(rows.starts, cell_indices, "right") - 1
    names_by_position: dict[int, set[str]] = {}
    texts = rows.cells.take(cell_indices).to_pylist()
    for position, cell_index, text in zip(positions.tolist(), cell_indices.tolist(), texts, strict=True):
        if position >= 0 and cell_index < rows.starts[position] + rows.widths[position]:
            names_by_position.setdefault(position, set()).add(text.lower())
    has_headings = np.zeros(len(rows), bool)
    for position, names in names_by_position.items():
        has_headings[position] = any(names >= expected for expected in expected_sets)
    # A title such as "Time" is not the header merely because it is the one expected name.
    return has_headings & (rows.filled_counts > min(int(rows.filled_counts.max()) - 1, 1))


def _is_number_list(cells: Cells) -> bool:
    """Test for a name followed by numbers, or for repeated numbers, which R never writes as column names."""
    is_numeric = is_number(cells)
    return bool(len(cells) > 2 and is_numeric[1:].all() and len(pc.unique(cells.filter(is_numeric))) < len(cells))


def _has_unnamed_row_names(body: RowBatch, header_width: int, header_extent: int) -> bool:
    """Test whether the header is one cell short, as when R writes distinct row names with no heading."""
    longer_rows = body[body.widths == header_width + 1]
    if 2 * len(longer_rows) <= len(body) or longer_rows.compute_extents().max() <= header_extent:
        return False
    distinct_count = len(pc.unique(longer_rows.get_cells(0)))
    return 2 * distinct_count > len(longer_rows) + (len(longer_rows) > 1)
