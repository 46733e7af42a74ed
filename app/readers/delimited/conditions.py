"""The `where` field: conditions that select rows."""

import operator
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from app.core.arrays import Bools, Floats
from app.core.errors import InvalidInputError, TableParseError
from app.readers.delimited.column import Column
from app.readers.delimited.header import Header
from app.readers.errors import attach_remedies, quote_text
from app.readers.values.cells import MISSING, factorize_cells, is_in, is_in_ignore_case, make_cells, match_pattern
from app.readers.values.dates import DATE, parse_days
from app.readers.values.decimals import parse_decimals
from app.readers.values.names import normalize_cells, normalize_name

_OPERATOR = re.compile("[!<>=]=|[<>=]")
_COMPARATORS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
# 1990.0 equals 1990, but 007 and 1.10 may be distinct names.
_INTEGER = r"-?(0|[1-9]\d{0,14})(\.0+)?"


class ConditionText(NamedTuple):
    """The three parts of a condition such as `year>=1990`."""

    column_name: str
    operator: str
    value: str


@dataclass(frozen=True)
class Membership:
    """Passes a row whose cell is one of `values`, or with `is_negated`, none of them. "" matches any missing value."""

    column_index: int
    is_negated: bool
    values: list[str]

    def evaluate(self, column: Column) -> Bools:
        """Test which cells pass."""
        codes, spellings = factorize_cells(column.cells)
        cells = normalize_cells(spellings)
        is_member = is_in_ignore_case(cells, self.values)
        if "" in self.values:
            is_member = is_member | is_in(cells, MISSING)
        values = make_cells(self.values)
        integers = parse_decimals(values.filter(match_pattern(values, _INTEGER)), ".")
        if integers.size:
            is_member = is_member | (match_pattern(cells, _INTEGER) & np.isin(parse_decimals(cells, "."), integers))
        return np.not_equal(is_member[codes], self.is_negated)


@dataclass(frozen=True)
class Comparison:
    """Passes a row whose number, or date in days, compares as `operator` with `threshold`. A missing value fails."""

    column_index: int
    operator: str
    threshold: float
    is_date: bool

    def evaluate(self, column: Column) -> Bools:
        """Test which cells pass. A cell that cannot be compared fails."""
        return np.asarray(_COMPARATORS[self.operator](self._parse_cells(column), self.threshold))

    def validate(self, column: Column) -> None:
        """Raise for a cell that is neither missing nor comparable."""
        is_invalid = np.isnan(self._parse_cells(column)) & ~column.is_missing()
        if is_invalid.any():
            index = int(is_invalid.argmax())
            cell = column.get_cell(index)
            condition = f"{column.name}!={cell}"
            detail = (
                f"{quote_text(cell)} is not a {'date' if self.is_date else 'number'}, so {self.operator} cannot "
                f"compare it. Correct it, or exclude such rows with where={condition}"
            )
            raise attach_remedies(column.make_error(index, detail, "/where"), {"where": [condition]})

    def _parse_cells(self, column: Column) -> Floats:
        if not self.is_date:
            return column.parse_numbers_or_nan()
        is_date = match_pattern(column.cells, DATE)
        days = np.full(len(column), np.nan)
        days[is_date] = column[is_date].parse_dates()
        # A threshold with no time of day stands for that whole day.
        return np.floor(days) if self.threshold.is_integer() else days


type Condition = Membership | Comparison


def split_condition(text: str, has_column: Callable[[str], object]) -> ConditionText:
    """Split `text` at the first operator that follows a column's name, or else at its first operator."""
    candidates = [
        ConditionText(text[: match.start()], match[0].replace("==", "="), normalize_name(text[match.end() :]))
        for match in _OPERATOR.finditer(text)
    ]
    if not candidates:
        detail = f"{quote_text(text)} is no condition. Write a column, one of = != < <= > >=, and a value."
        raise InvalidInputError("/where", detail)
    return next((candidate for candidate in candidates if has_column(candidate.column_name)), candidates[0])


def parse_conditions(texts: Sequence[str], header: Header) -> list[Condition]:
    """Parse the values of `where`. Several `=` on one column are alternatives; all other conditions must hold."""
    memberships: dict[tuple[int, bool], Membership] = {}
    comparisons = []
    for text in texts:
        condition = split_condition(text, header.match_columns)
        column_index = header.find_column(condition.column_name, "where")
        if condition.operator in _COMPARATORS:
            comparisons.append(_parse_comparison(condition, column_index))
        else:
            key = (column_index, condition.operator == "!=")
            memberships.setdefault(key, Membership(*key, [])).values.append(condition.value)
    # Memberships come first, so that they can exclude the cells that cannot be compared.
    return [*memberships.values(), *comparisons]


def _parse_comparison(condition: ConditionText, column_index: int) -> Comparison:
    cells = make_cells([condition.value])
    if match_pattern(cells, DATE)[0]:
        [days] = parse_days([condition.value], lambda _, detail: TableParseError("/where", detail))
        return Comparison(column_index, condition.operator, float(days), is_date=True)
    # A comma may be a decimal mark or a thousands separator.
    threshold = np.nan if "," in condition.value else parse_decimals(cells, ".")[0]
    if not np.isfinite(threshold):
        detail = f"{condition.operator} needs a number such as 2.5 or a date such as 2024-01-31"
        raise InvalidInputError("/where", f"{detail}, not {quote_text(condition.value)}.")
    return Comparison(column_index, condition.operator, float(threshold), is_date=False)
