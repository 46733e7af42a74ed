"""The amount of each record of a long table, and the unread columns that can mark a record as an absence."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from app.core.arrays import Bools, Floats, Ints
from app.core.errors import TableParseError
from app.readers import vocabulary
from app.readers.delimited.column import Column
from app.readers.errors import attach_remedies, quote_list, quote_text
from app.readers.survey.amounts import (
    Amounts,
    CellKind,
    find_missing_codes,
    make_amount_error,
    make_code_error,
    parse_amounts,
    warn_of_missing_codes,
)
from app.readers.survey.keys import has_repeats, is_constant_within
from app.readers.survey.options import SurveyOptions
from app.readers.values.cells import make_cells, match_pattern
from app.readers.values.decimals import NumberParser

_NUMBER_HEADING = r"(.*[ _.])?(number|num|no\.)|(observation|individual|species|stem)(number|num|no\.)"
# The fraction of distinct pairs of an observation and a feature above which a row is a total, not an individual.
_MIN_DISTINCT_PAIR_FRACTION = 0.9
# Fewer distinct values may be codes, such as age classes.
_MIN_DISTINCT_COUNTS = 4
# Among the counts of a whole table, some are small. Heights and positions need not be.
_MAX_SMALLEST_COUNT = 10


@dataclass
class Records:
    """The rows that name both an observation and a feature. `read_amounts` sets `value_column` and `warnings`."""

    observation_indices: Ints
    feature_indices: Ints
    options: SurveyOptions
    value_column: str | None = None
    warnings: list[str] = field(default_factory=list)

    def read_amounts(self, columns: list[Column]) -> Amounts:
        """Return each record's amount, from any `options.value_column` followed by the indicator columns."""
        value_column = columns.pop(0) if self.options.value_column else None
        is_absent, is_confirmed = np.zeros((2, len(self.feature_indices)), bool)
        count_columns: list[Column] = []
        unlabelled_columns: list[Column] = []
        for column in columns:
            if _has_heading(column, vocabulary.STATUS):
                is_absent |= match_pattern(column.cells, f"{vocabulary.ABSENT_STATUS}|excluded")
                is_confirmed |= match_pattern(column.cells, vocabulary.PRESENT_STATUS)
            elif _has_heading(column, vocabulary.PRESENCE):
                flags = self._parse_column(column)
                self._reject_cells(column, flags, flags.is_unreadable, is_ignorable=True)
                is_absent |= flags.is_zero
                is_confirmed |= flags.is_present
            else:
                (count_columns if _has_heading(column, vocabulary.COUNT) else unlabelled_columns).append(column)

        if not (is_absent | is_confirmed).any():
            for column in unlabelled_columns:
                if error := self._find_unexplained_zeros(column, is_only_candidate=len(unlabelled_columns) == 1):
                    raise error
        count_columns = [column for column in count_columns if self._is_record_count(column)]
        if count_columns:
            is_absent |= self._find_zero_counts([value_column, *count_columns] if value_column else count_columns)
        if value_column is not None:
            return self._read_values(value_column, is_absent, is_confirmed)
        amounts = self._infer_amounts(count_columns, unlabelled_columns, is_absent)
        amounts.mark_absent(is_absent)
        return amounts

    def build_matrix(self, amounts: Amounts, shape: tuple[int, int]) -> Any:
        """Return a CSR array that sums the amounts of each pair. Only a numeric matrix has missing ones, as NaN."""
        amounts.values[amounts.is_missing] = np.nan
        is_stored = amounts.values != 0
        coordinates = (self.observation_indices[is_stored], self.feature_indices[is_stored])
        return csr_array((amounts.values[is_stored], coordinates), shape)

    def _parse_column(self, column: Column) -> Amounts:
        amounts = parse_amounts(column.cells, column.parse_numbers_or_nan(), self.options)
        if "NA" in self.options.presence_mark:
            amounts.mark_present(amounts.is_missing)
        if "NA" in self.options.absence_mark:
            amounts.mark_absent(amounts.is_missing)
        return amounts

    def _parse_leniently(self, column: Column) -> Amounts:
        """Parse a column of which only the zeros matter, without asking for its decimal mark."""
        parser = NumberParser(column.number_parser.decimal_mark, True, list)
        return self._parse_column(replace(column, number_parser=parser))

    def _read_values(self, column: Column, is_absent: Bools, is_confirmed: Bools) -> Amounts:
        self.value_column = column.name
        source_format = self.options.source_format
        amounts = self._parse_column(column)
        amounts.mark_absent(is_absent)
        is_code = find_missing_codes(amounts.values, self.feature_indices, self.options)
        if self.options.is_numeric_matrix:
            amounts.kinds[is_code] = CellKind.NA
            self.warnings += warn_of_missing_codes(amounts.values[is_code])
            is_invalid = amounts.is_unreadable | (amounts.kinds == CellKind.MARK.value)
            self._reject_cells(column, amounts, is_invalid)
            return amounts
        # A standard's record with no count is a presence that was not counted.
        amounts.mark_present(amounts.is_missing & (is_confirmed | bool(source_format.name)))
        if source_format.value_column.lower() == column.name.lower():
            amounts.mark_present(amounts.is_unreadable)
        if amounts.is_missing.any() and not amounts.is_zero.any() and self._is_complete_crossing():
            amounts.mark_absent(amounts.is_missing)
        self._reject_cells(column, amounts, amounts.is_missing | amounts.is_unreadable)
        is_code &= amounts.kinds == CellKind.NUMBER.value
        if is_code.any() and not source_format.name:
            index = int(is_code.argmax())
            raise make_code_error(column, index, {"where": [f"{column.name}!={column.get_cell(index)}"]})
        return amounts

    def _infer_amounts(
        self, count_columns: list[Column], unlabelled_columns: list[Column], is_absent: Bools
    ) -> Amounts:
        """Without `value_column`, use the one column that evidently holds the amounts, or else count each row once."""
        amounts = Amounts(np.ones(len(self.feature_indices)), np.zeros(len(self.feature_indices), np.int8))
        plain_columns = [column for column in count_columns if _has_heading(column, vocabulary.PLAIN_COUNT)]
        # "Species number" or "no." may be an identifier.
        candidates = plain_columns or [
            column
            for column in count_columns
            if not _has_heading(column, _NUMBER_HEADING) or self._has_count_values(column, is_only_candidate=True)
        ]
        if len(candidates) == 1 and (plain_columns or self._has_distinct_pairs):
            return self._read_inferred_column(candidates[0], is_absent)
        if not self.options.uses_amounts:
            return amounts
        if candidates:
            if self._has_one_observation_per_sample:
                raise _make_amount_question(candidates)
            names = quote_list([column.name for column in candidates])
            self.warnings.append(
                f"Totals are omitted. Set value_column to the column of amounts, or to count rows, ignore {names}."
            )
            amounts.mark_present(amounts.is_present)
        for column in unlabelled_columns:
            if self._has_count_values(column, is_only_candidate=len(unlabelled_columns) == 1):
                raise _make_amount_question([column])
        return amounts

    def _read_inferred_column(self, column: Column, is_absent: Bools) -> Amounts:
        """Each row records a presence whatever is wrong with its amount, unless the totals are the only data."""
        if self.options.uses_amounts and self._has_one_observation_per_sample:
            return self._read_values(column, is_absent, np.zeros_like(is_absent))
        self.value_column = column.name
        amounts = self._parse_column(column)
        is_unknown = ~amounts.is_present | find_missing_codes(amounts.values, self.feature_indices, self.options)
        is_unknown &= ~is_absent
        amounts.mark_present(is_unknown)
        if is_unknown.any() and self.options.uses_amounts:
            row_number = column.row_numbers[is_unknown.argmax()]
            self.warnings.append(
                f"Totals are omitted, because row {row_number} has no valid {quote_text(column.name)}."
            )
        return amounts

    def _has_count_values(self, column: Column, *, is_only_candidate: bool) -> bool:
        """Test for small whole numbers that describe neither observations nor features.

        They must be the only numbers in a table with one row for each pair, or have 1 as their mode, as counts do.
        """
        amounts = self._parse_leniently(column)
        values = amounts.values
        if amounts.is_unreadable.any() or (values % 1).any() or _is_row_numbering(column, values):
            return False
        groupings = (self.observation_indices, self.feature_indices)
        if any(has_repeats(groups) and is_constant_within(values, groups) for groups in groupings):
            return False
        levels, frequencies = np.unique(values[values > 0], return_counts=True)
        if levels.size < 2 or levels[0] > _MAX_SMALLEST_COUNT:
            return False
        has_mode_of_one = (
            levels[frequencies.argmax()] == 1 and frequencies[0] > 1 and levels.size >= _MIN_DISTINCT_COUNTS
        )
        return bool(has_mode_of_one or (is_only_candidate and self._has_distinct_pairs))

    def _is_record_count(self, column: Column) -> bool:
        """Rule out row numbers, and a variable such as canopy cover that is constant within each observation."""
        values = self._parse_leniently(column).values
        rows_per_observation = values.size / (self.observation_indices.max(initial=0) + 1)
        describes_observations = (
            values.max(initial=0) > 1
            and rows_per_observation >= 1.5
            and is_constant_within(values, self.observation_indices)
        )
        return not describes_observations and not _is_row_numbering(column, values)

    def _find_zero_counts(self, columns: list[Column]) -> Bools:
        """Find the rows in which some column of counts has a zero, and none has more."""
        has_zero, has_more = np.zeros((2, len(self.feature_indices)), bool)
        for column in columns:
            counts = self._parse_leniently(column)
            is_missing = counts.is_missing
            is_partly_missing = is_missing.any() and not is_missing.all()
            if is_partly_missing and not self.options.source_format.name and self._is_complete_crossing():
                self._reject_cells(column, counts, is_missing, is_ignorable=True)
            has_zero |= counts.is_zero
            has_more |= ~counts.is_zero & ~is_missing
        return has_zero & ~has_more

    def _find_unexplained_zeros(self, column: Column, *, is_only_candidate: bool) -> TableParseError | None:
        """Ask about a column whose zeros may be absences, unless it describes only observations or only features."""
        amounts = self._parse_leniently(column)
        is_zero = amounts.is_zero
        if not is_zero.any() or amounts.is_unreadable.any() or _is_row_numbering(column, amounts.values):
            return None
        says_absent = match_pattern(column[is_zero].cells, vocabulary.ABSENT_STATUS).any()
        # "yes" and "no" more often describe the individual, as in "flowering".
        is_numeric = not match_pattern(column[is_zero][:1].cells, "no")[0]
        if not (says_absent or (is_only_candidate and is_numeric) or self._pair_coverage > 0.9):
            return None
        varies = [
            not is_constant_within(is_zero, groups) for groups in (self.observation_indices, self.feature_indices)
        ]
        if not (any(varies) and says_absent) and not all(varies):
            return None
        cell = quote_text(column.get_cell(int(is_zero.argmax())))
        detail = f"rows with {cell} may be absences. Name the column in value_column if so, or else in ignore."
        error = column.make_error(int(is_zero.argmax()), detail, "/value_column")
        return attach_remedies(error, {"value_column": column.name}, {"ignore": [column.name]})

    def _reject_cells(self, column: Column, amounts: Amounts, is_invalid: Bools, *, is_ignorable: bool = False) -> None:
        if not is_invalid.any():
            return
        index = int(is_invalid.argmax())
        suffix, exclusions = (
            ("; or name the column in ignore", [{"ignore": [column.name]}]) if is_ignorable else ("", [])
        )
        raise make_amount_error(column, index, amounts.kinds[index], self.options, suffix, exclusions)

    @cached_property
    def _pair_count(self) -> int:
        """The number of distinct pairs of an observation and a feature."""
        feature_count = np.int64(self.feature_indices.max(initial=0) + 1)
        pairs = np.sort(self.observation_indices * feature_count + self.feature_indices)
        return int(np.count_nonzero(np.diff(pairs))) + 1

    @cached_property
    def _pair_coverage(self) -> float:
        """The fraction of all possible pairs that have a row; 0 if there is one observation or one feature."""
        counts = [np.count_nonzero(np.bincount(codes)) for codes in (self.observation_indices, self.feature_indices)]
        return self._pair_count / (int(counts[0]) * int(counts[1])) if min(counts) > 1 else 0

    @property
    def _has_distinct_pairs(self) -> bool:
        return self._pair_count >= _MIN_DISTINCT_PAIR_FRACTION * len(self.feature_indices)

    @property
    def _has_one_observation_per_sample(self) -> bool:
        """Whether the table, or each of its groups, is one observation, so that the totals are its only data."""
        return not self.observation_indices.any() or list(self.options.observation_column) == [
            self.options.group_column
        ]

    def _is_complete_crossing(self) -> bool:
        """Test whether each pair has exactly one row, as in a wide table that was reshaped with its blanks."""
        return self._pair_count == len(self.feature_indices) and self._pair_coverage == 1


def _make_amount_question(columns: list[Column]) -> TableParseError:
    names = [column.name for column in columns]
    detail = (
        f"The count of each record may be in {quote_list(names)}, which was not read. Set value_column if so; "
        "or to count each row once, set ignore."
    )
    error = TableParseError("/value_column", detail, column=names[0])
    return attach_remedies(error, *({"value_column": name} for name in names), {"ignore": names})


def _has_heading(column: Column, pattern: str) -> bool:
    return bool(match_pattern(make_cells([column.name]), pattern)[0])


def _is_row_numbering(column: Column, values: Floats) -> bool:
    """Counts that are sorted rise too, but seldom by 1 at every row."""
    steps = np.diff(values)
    return values.size > 3 and bool((steps == 1 if _has_heading(column, vocabulary.PLAIN_COUNT) else steps > 0).all())
