"""A header and the rows of data below it, streamed in batches."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from typing import Self

import numpy as np
import pyarrow as pa

from app.core.arrays import Bools, Ints
from app.core.errors import InvalidInputError, LimitExceededError, TableParseError
from app.readers.containers.text import TextSource
from app.readers.containers.uploads import open_upload
from app.readers.delimited.column import Column
from app.readers.delimited.conditions import Comparison, Condition, Membership, parse_conditions
from app.readers.delimited.dialect import detect_dialect
from app.readers.delimited.header import Header
from app.readers.delimited.header_detection import (
    SAMPLE_ROW_COUNT,
    build_numbered_header,
    build_stated_header,
    detect_header,
    find_header_that_is_data,
    sample_rows,
)
from app.readers.delimited.row_scanner import RowScanner
from app.readers.delimited.row_widths import find_short_row
from app.readers.delimited.rows import RowBatch, RowParser
from app.readers.errors import attach_table_outline, quote_list, quote_text
from app.readers.limits import MAX_ROWS
from app.readers.options import Form, TableOptions
from app.readers.values.cells import (
    Cells,
    factorize_cells,
    is_in_ignore_case,
)
from app.readers.values.decimals import NumberParser
from app.readers.values.names import normalize_name, normalize_to_list


def read_table(form: Form, max_bytes: int, headings: Sequence[str | None] = (), max_rows: int = MAX_ROWS) -> Table:
    """Open the uploaded table, and apply `where`.

    Args:
        form: The validated form.
        max_bytes: The limit on the file's decompressed size.
        headings: The names of the columns that will be read, which help to locate the header.
        max_rows: Reading stops with an error once more rows than this have passed `where`.
    """
    options = TableOptions.from_form(form)
    names = [name for name in headings if name]
    table = Table(open_upload(options, max_bytes), options, [names], max_rows)
    table.reject_header_that_is_data(names)
    table.add_conditions(options.where)
    return table


class Table:
    """A table whose rows are parsed again at each pass, so that memory holds only the columns that are read.

    Attributes:
        head: The first rows of data, before `where` is applied.
        scanner: Skips the rows that are not data.
        is_header_declared: Whether the form or the container states the header, so that it is not in doubt.
        key_index: The column that links a Darwin Core record to its event.
        retained_rows: Sorted numbers of rows that are read although they fail `conditions`.
    """

    def __init__(
        self,
        source: TextSource,
        options: TableOptions,
        heading_sets: Sequence[Sequence[str]] = (),
        max_rows: int = MAX_ROWS,
    ) -> None:
        self._source = source
        self._max_rows = max_rows
        self._parser = RowParser(source, detect_dialect(source))
        self._read_count = self._filtered_count = 0
        self.conditions: list[Condition] = []
        self.retained_rows: Ints = np.zeros(0, np.int64)
        self.key_index = source.schema.key_index if source.schema else 0
        self.is_header_declared = options.header_row is not None or source.schema is not None

        # Spreadsheets that use a decimal comma separate cells by semicolons or tabs.
        point_is_decimal = source.schema is not None or self._delimiter not in ";\t"
        decimal_mark = "." if source.schema and not source.schema.has_comments else options.decimal_mark
        self.number_parser = NumberParser(decimal_mark, point_is_decimal, self._iterate_all_cells)

        outline: dict[str, object] = {
            name: source.origin[name] for name in ("members", "sheets") if name in source.origin
        }
        with attach_table_outline(outline):
            self._first_rows = sample_rows(self._parser, 0 if source.schema else options.header_row or 0)
            if source.schema:
                header = build_stated_header(source.schema, self._first_rows, options.header_row, source.origin)
            else:
                header = detect_header(self._first_rows, options.header_row or None, heading_sets, source.origin)
                if options.header_row == 0:
                    header = build_numbered_header(header, self._first_rows)
            self._set_header(header)

    @property
    def column_names(self) -> list[str]:
        """The header's names; "" where a column has none."""
        return self.header.names

    @property
    def fixed_columns(self) -> list[int]:
        """The columns whose value `where` prescribes with `=`."""
        memberships = [condition for condition in self.conditions if isinstance(condition, Membership)]
        return [membership.column_index for membership in memberships if not membership.is_negated]

    @property
    def _delimiter(self) -> str:
        return self._parser.dialect.delimiter

    def has_column(self, name: str) -> bool:
        """Test whether `name` matches a column."""
        return bool(self.header.match_columns(name))

    def add_conditions(self, where: Sequence[str]) -> None:
        """Restrict later passes to the rows that also satisfy `where`."""
        with attach_table_outline(self.header.outline):
            self.conditions += parse_conditions(where, self.header)

    def drop_header(self) -> None:
        """Treat the header as a row of data, and name the columns by their numbers."""
        self.is_header_declared = True
        self._set_header(build_numbered_header(self.header, self._first_rows))

    def select_rows(self, rows: RowBatch) -> Self:
        """Return a table of some rows that `iterate_batches` yielded, which reads them without parsing the file.

        Its header must not be dropped afterwards.
        """
        table = copy.copy(self)
        table.conditions, table.head, table._data_rows = list(self.conditions), self.head[:SAMPLE_ROW_COUNT], [rows]
        return table

    def reject_header_that_is_data(self, requested_names: Sequence[str]) -> None:
        """Raise if the inferred header may be the first row of data."""
        if not self.is_header_declared and (error := find_header_that_is_data(self.header, self.head, requested_names)):
            raise error

    def read_columns(self, **names_by_field: str | None) -> dict[str, Column]:
        """Read the column that each form field names, in one pass. Fields that name none are omitted."""
        fields_by_index = self.header.assign_columns({field: [name] for field, name in names_by_field.items() if name})
        return dict(zip(fields_by_index.values(), self.read_columns_by_index(list(fields_by_index)), strict=True))

    def read_columns_by_index(self, indices: Sequence[int], may_be_short: Sequence[int] = ()) -> list[Column]:
        """Read the columns at `indices`, which every row must reach, and then those at `may_be_short`, in one pass."""
        all_indices = [*indices, *may_be_short]
        row_number_chunks = []
        cell_chunks: list[list[Cells]] = [[] for _ in all_indices]
        for rows in self.iterate_batches():
            self.reject_short_rows(rows.row_numbers, rows.widths, max(indices, default=0))
            row_number_chunks.append(rows.row_numbers)
            for index, chunks in zip(all_indices, cell_chunks, strict=True):
                chunks.append(rows.get_cells(index))
        row_numbers = np.concatenate(row_number_chunks)
        # Each column's chunks are released as soon as they are joined.
        return [self.make_column(index, pa.concat_arrays(cell_chunks.pop(0)), row_numbers) for index in all_indices]

    def read_unfiltered_columns(self, indices: Sequence[int]) -> list[Column]:
        """Read these columns in every row of data, whether or not it passes `where`."""
        conditions, max_rows = self.conditions, self._max_rows
        self.conditions, self._max_rows = [], MAX_ROWS
        try:
            return self.read_columns_by_index([], indices)
        finally:
            self.conditions, self._max_rows = conditions, max_rows

    def read_row(self, name: str, name_column_index: int) -> Column | None:
        """Return the first row that has `name` in the given column, with one cell for each column of the table."""
        indices = np.arange(len(self.column_names))
        for rows in self._data_rows:
            row = rows[is_in_ignore_case(rows.get_cells(name_column_index), [normalize_name(name)])][:1]
            if len(row):
                row_numbers = row.row_numbers.repeat(indices.size)
                return Column(name, row.get_cells(indices), row_numbers, indices, self.header, self.number_parser)
        return None

    def make_column(self, index: int, cells: Cells, row_numbers: Ints) -> Column:
        """Wrap cells of the column at `index`."""
        column_indices = np.broadcast_to(index, row_numbers.shape)
        return Column(self.header.get_label(index), cells, row_numbers, column_indices, self.header, self.number_parser)

    def get_batch_column(self, rows: RowBatch, index: int) -> Column:
        """Return one column of a batch."""
        return self.make_column(index, rows.get_cells(index), rows.row_numbers)

    def iterate_batches(self) -> Iterator[RowBatch]:
        """Yield the non-empty batches of data rows that pass `where`, from the top of the file."""
        self._read_count = self._filtered_count = 0
        for rows in self._data_rows:
            passes = self._evaluate_conditions(rows)
            self._read_count += int(np.count_nonzero(passes))
            self._filtered_count += int(np.count_nonzero(~passes))
            if self._read_count > self._max_rows:
                detail = f"The table has more than the limit of {self._max_rows:,} rows. Select fewer with where."
                raise LimitExceededError("/file", detail)
            if self.retained_rows.size:
                passes |= np.isin(rows.row_numbers, self.retained_rows)
            if passes.any():
                yield rows if passes.all() else rows[passes]
        if not self._read_count:
            with attach_table_outline(self.header.outline):
                raise self._make_no_rows_error()

    def reject_short_rows(self, row_numbers: Ints, widths: Ints, last_index: int) -> None:
        """Raise for the first row that ends before the column at `last_index`."""
        if error := find_short_row(self.header, self._delimiter, row_numbers, widths, last_index):
            raise error

    def describe_source(self) -> dict[str, object]:
        """Return the response's `source`, for the last pass."""
        return {
            **self._source.origin,
            **self.header.outline,
            **({} if self._source.delimiter else {"delimiter": self._delimiter}),
            "decimal_mark": self.number_parser.decimal_mark,
            "header_row": self.header.row_number,
            "rows": self._read_count,
            **({"filtered_rows": self._filtered_count} if self.conditions else {}),
            **self.scanner.describe_skipped_rows(),
            "warnings": [],
        }

    def _set_header(self, header: Header) -> None:
        self.header = header
        self.scanner = RowScanner(self._parser, header, self._first_rows, is_header_declared=self.is_header_declared)
        self.head = self.scanner.head
        self._data_rows: Iterable[RowBatch] = self.scanner

    def _iterate_all_cells(self) -> Iterator[Cells]:
        for rows in self._parser:
            starts = rows.starts[rows.row_numbers > self.header.row_number]
            if starts.size:
                yield rows.cells.slice(starts[0])

    def _evaluate_conditions(self, rows: RowBatch) -> Bools:
        passes = np.ones(len(rows), bool)
        for condition in self.conditions:
            column = self.get_batch_column(rows[passes], condition.column_index)
            if isinstance(condition, Comparison):
                condition.validate(column)
            passes[np.flatnonzero(passes)] = condition.evaluate(column)
        return passes

    def _make_no_rows_error(self) -> InvalidInputError | TableParseError:
        if not self._filtered_count:
            row_number = self.header.row_number
            detail = f"There is no row of data below the header, row {row_number}. Send the whole table."
            return TableParseError("/file", detail, row_number)
        columns = [self.get_batch_column(self.head, condition.column_index) for condition in self.conditions]
        pairs = zip(self.conditions, columns, strict=True)
        column = next((column for condition, column in pairs if not condition.evaluate(column).any()), columns[0])
        examples = quote_list(normalize_to_list(factorize_cells(column.cells)[1].slice(0, 10)))
        detail = f"No row passes. Column {quote_text(column.name)} holds values such as {examples}."
        return InvalidInputError("/where", detail)
