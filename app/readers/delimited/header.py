"""The names of a table's columns, and lookup of a column by name or number."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow.compute as pc

from app.core.errors import InvalidInputError, TableParseError
from app.core.limits import MAX_LABEL_LENGTH
from app.readers.errors import quote_list, quote_text
from app.readers.limits import MAX_LISTED
from app.readers.values.cells import Cells, is_in, make_cells
from app.readers.values.names import normalize_name

_MAX_SEARCHED_NAMES = 10_000


@dataclass(frozen=True)
class Header:
    """The column names of a table.

    Attributes:
        row_number: The header's row in the file, from 1; 0 if there is none.
        names: One entry for each column that the first rows use; "" where a column has no name.
        first_column: The index of the first column after any blank margin.
        origin: What is known of the file, for `outline`.
        aliases: Further lower-case names, with the index of the column that each finds.
    """

    row_number: int
    names: list[str]
    first_column: int
    origin: dict[str, object]
    aliases: Mapping[str, int] = field(default_factory=dict)

    @cached_property
    def cells(self) -> Cells:
        """`names` as an Arrow array."""
        return make_cells(self.names)

    @cached_property
    def outline(self) -> dict[str, object]:
        """The `table` member of a problem document."""
        known = {name: self.origin[name] for name in ("members", "sheets", "row_names") if name in self.origin}
        return known | {"columns": self._labels}

    @cached_property
    def _lowercase_cells(self) -> Cells:
        return pc.utf8_lower(self.cells)

    @property
    def _labels(self) -> list[str]:
        stop = min(len(self.names), self.first_column + MAX_LISTED)
        return [self.get_label(index) for index in range(self.first_column, stop)]

    def get_label(self, column_index: int) -> str:
        """Return the text by which a form field finds the column: its name, or else its number from 1."""
        if column_index < len(self.names) and self.names[column_index]:
            return self.names[column_index][:MAX_LABEL_LENGTH]
        number = str(column_index + 1)
        return f"#{number}" if number in self.names[:_MAX_SEARCHED_NAMES] else number

    def match_columns(self, name: str) -> list[int]:
        """Return the columns with exactly this name; or else in any letter case; or else by alias or number."""
        name = normalize_name(name)
        indices: list[int] = np.flatnonzero(pc.equal(self._lowercase_cells, pc.utf8_lower(name))).tolist()
        if indices:
            return [index for index in indices if self.names[index] == name] or indices
        if name.lower() in self.aliases:
            return [self.aliases[name.lower()]]
        number = name.removeprefix("#")
        if number.isascii() and number.isdigit() and 0 < int(number) <= len(self.names):
            return [int(number) - 1]
        return []

    def match_all_columns(self, names: Iterable[str]) -> set[int]:
        """Return the columns that any of `names` matches."""
        return {index for name in names for index in self.match_columns(name)}

    def select_present(self, names: Sequence[str]) -> set[str]:
        """Return those of `names` that some column has, in any letter case."""
        is_requested = is_in(self._lowercase_cells, [name.lower() for name in names])
        present = {*pc.unique(self._lowercase_cells.filter(is_requested)).to_pylist(), *self.aliases}
        return {name for name in names if name.lower() in present}

    def find_column(self, name: str, field: str) -> int:
        """Return the index of the one column that `name` matches. An error points to the form field `field`."""
        match self.match_columns(name):
            case []:
                raise self.make_unknown_column_error(name, field)
            case [index]:
                return index
            case indices:
                numbers = f"{indices[0] + 1} or {indices[1] + 1}"
                detail = f"two columns have this name. Rename one, or give its number: {numbers}."
                raise self.make_error(self.row_number, indices[1], detail, f"/{field}")

    def assign_columns(self, names_by_field: Mapping[str, Iterable[str]]) -> dict[int, str]:
        """Return the form field of each named column, by index and in order. A column may have only one."""
        fields_by_index: dict[int, str] = {}
        for field_name, names in names_by_field.items():
            for name in names:
                index = self.find_column(name, field_name)
                if index in fields_by_index:
                    detail = (
                        f"Column {quote_text(self.get_label(index))} is {fields_by_index[index]} too. Name another."
                    )
                    raise InvalidInputError(f"/{field_name}", detail)
                fields_by_index[index] = field_name
        return fields_by_index

    def make_unknown_column_error(self, name: str, field: str) -> InvalidInputError:
        """Return the error for a form field that names no column."""
        error = InvalidInputError(
            f"/{field}",
            f"There is no column {quote_text(name)}. Use one of {quote_list(self._labels)}, "
            f"or set header_row if row {self.row_number} is not the header.",
        )
        error.members["table"] = self.outline
        return error

    def make_error(self, row_number: int, column_index: int, detail: str, field: str = "/file") -> TableParseError:
        """Return an error that gives a cell's row and column, followed by `detail`."""
        label = self.get_label(int(column_index))
        error = TableParseError(
            field, f"Row {row_number}, column {quote_text(label)}: {detail}", int(row_number), label
        )
        error.members["table"] = self.outline
        return error
