"""One column of a table, parsed on demand as labels, numbers or dates."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self, SupportsIndex

import numpy as np

from app.core.arrays import Array, Bools, Floats, Ints
from app.core.chunks import iterate_chunks
from app.core.errors import TableParseError
from app.core.limits import MAX_MAGNITUDE
from app.readers.delimited.header import Header
from app.readers.errors import attach_remedies, quote_text
from app.readers.values.cells import MISSING, Cells, is_in, match_pattern
from app.readers.values.dates import DATE, parse_days
from app.readers.values.decimals import NumberParser, is_number, parse_decimals
from app.readers.values.names import encode_names, find_invalid_names, to_list

_CHUNK_SIZE = 100_000
_DATE_SAMPLE_SIZE = 100


@dataclass(frozen=True)
class Column:
    """Cells together with their positions in the file, so that an error can locate any of them.

    Attributes:
        row_numbers: Each cell's row, from 1.
        column_indices: Each cell's column, from 0. It varies where the cells are a row of the file.
    """

    name: str
    cells: Cells
    row_numbers: Ints
    column_indices: Ints
    header: Header
    number_parser: NumberParser

    def __len__(self) -> int:
        return len(self.row_numbers)

    def __getitem__(self, selection: Array | slice) -> Self:
        """Select cells by a mask, indices or a slice."""
        if isinstance(selection, slice):
            cells = self.cells[selection]
        elif selection.dtype != bool:
            cells = self.cells.take(selection)
        elif selection.all():
            return self
        else:
            cells = self.cells.filter(selection)
        return replace(
            self, cells=cells, row_numbers=self.row_numbers[selection], column_indices=self.column_indices[selection]
        )

    def get_cell(self, index: int) -> str:
        """Return the text of one cell."""
        return str(self.cells[int(index)].as_py())

    def make_error(self, index: SupportsIndex, detail: str, field: str = "/file") -> TableParseError:
        """Return an error that gives the row and column of the cell at `index`, followed by `detail`."""
        return self.header.make_error(self.row_numbers[int(index)], self.column_indices[int(index)], detail, field)

    def is_missing(self) -> Bools:
        """Test which cells are blank, NA or another spelling of a missing value."""
        return is_in(self.cells, MISSING)

    def require_values(self) -> Self:
        """Return this column, or raise for its first missing cell with the remedy of filtering out such rows."""
        is_missing = self.is_missing()
        if is_missing.any():
            index = int(is_missing.argmax())
            cell = self.get_cell(index)
            cause = f"{quote_text(cell)} means no value" if cell else "the cell is blank"
            error = self.make_error(index, f"{cause}. Fill it in, or exclude such rows with where={self.name}!=")
            raise attach_remedies(error, {"where": [f"{self.name}!="]})
        return self

    def encode_labels(self, missing: Sequence[str] = MISSING) -> tuple[Ints, list[str]]:
        """Return each cell's code (-1 if blank or in `missing`), and the labels in order of first appearance."""
        codes, labels = encode_names(self.cells, missing)
        for detail, is_invalid in find_invalid_names(labels).items():
            if is_invalid.any():
                raise self.make_error(int((codes == is_invalid.argmax()).argmax()), detail)
        return codes, to_list(labels)

    def parse_numbers_or_nan(self) -> Floats:
        """Parse the cells, with NaN for each that is not a number."""
        values = np.empty(len(self))
        for chunk in iterate_chunks(len(self), _CHUNK_SIZE):
            column = self[chunk]
            values[chunk] = self.number_parser.parse_cells(column.cells, column.make_error)
        return values

    def parse_numbers(self) -> Floats:
        """Parse the cells, with NaN for missing values. Raise for any other cell that is not a number in range."""
        values = self.parse_numbers_or_nan()
        is_invalid = ~(abs(values) <= MAX_MAGNITUDE) & ~self.is_missing()
        if not is_invalid.any():
            return values
        index = int(is_invalid.argmax())
        default = f"{quote_text(self.get_cell(index))} is not a number. Write one, with no unit."
        raise self.make_error(index, self.explain_invalid_number(index) or default)

    def explain_invalid_number(self, index: int) -> str | None:
        """Return an error message if a cell is a number that is out of range or in an unsupported notation."""
        cell, mark = self.cells.slice(index, 1), self.number_parser.decimal_mark
        text, value = self.get_cell(index), parse_decimals(cell, mark)[0]
        quoted = quote_text(text)
        if abs(value) > MAX_MAGNITUDE:
            remedy = "Use a larger unit" if any(map(str.isdigit, text)) else "Write a finite number"
            return f"{quoted} exceeds {MAX_MAGNITUDE:g} in magnitude. {remedy}."
        if np.isnan(value) and is_number(cell)[0]:
            return f"{quoted} does not fit the decimal mark '{mark}'. Use one mark throughout."
        if re.fullmatch(r"\(\d*[.,]\d+\)|\d*[.,]\d+-", text):
            return f"{quoted} is not a number. Write a negative number with a leading minus sign."
        if re.search("[０-９]", text):
            return f"{quoted} is not a number, because it has full-width digits. Retype it in ASCII."
        return None

    def contains_dates(self) -> bool:
        """Test whether most of the first non-missing cells are written as dates."""
        sample = self.cells.take(np.flatnonzero(~self.is_missing())[:_DATE_SAMPLE_SIZE])
        return bool(2 * match_pattern(sample, DATE).sum() > len(sample))

    def parse_dates(self) -> Floats:
        """Parse the cells as days since 1970-01-01, with NaN for missing values."""
        codes, texts = self.encode_labels()
        days = parse_days(texts, lambda code, detail: self.make_error(int((codes == code).argmax()), detail))
        return np.asarray(np.append(days, np.nan)[codes])
