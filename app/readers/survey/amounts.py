"""What a cell says about a feature: an amount, a presence mark, a missing value, or nothing readable."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from app.core.arrays import Array, Bools, Floats, Ints
from app.core.errors import TableParseError
from app.core.limits import MAX_MAGNITUDE
from app.engine.data.missing_codes import find_codes_in_amounts, find_codes_in_measurements
from app.readers import vocabulary
from app.readers.delimited.column import Column
from app.readers.errors import Remedy, attach_remedies, quote_text
from app.readers.survey.options import SurveyOptions
from app.readers.values.cells import MISSING, Cells, factorize_cells, is_in, is_in_ignore_case, match_pattern
from app.readers.values.dates import DATE
from app.readers.values.decimals import parse_kept_numbers

# In a table of amounts, 99 is an ordinary value.
MIN_POSITIVE_CODE = 999

_TEXT = rf"[^#].*(\pL{{2}}|\pL \pL).*|\p{{Lo}}+.*|{DATE}|\d+:\d\d.*"


class CellKind(IntEnum):
    """The kinds up to `MARK` have a value, the next two are missing, and those from `NEGATIVE` are unreadable."""

    NUMBER = 0
    # "yes" or "true", which counts 1.
    YES = 1
    # Present in an unknown amount, such as "x" or a cover code.
    MARK = 2
    BLANK = 3
    NA = 4
    NEGATIVE = 5
    TOO_LARGE = 6
    # A short text that may be a mistyped number.
    TYPO = 7
    # Words, a date or a time.
    TEXT = 8


class Amounts(NamedTuple):
    """Parsed cells. `values` is 1 for `YES` and `MARK`, the number for `NUMBER` and `NEGATIVE`, and otherwise 0."""

    values: Floats
    kinds: Array

    @property
    def is_present(self) -> Bools:
        """Which cells record a non-zero amount or a presence."""
        return np.asarray((self.kinds <= CellKind.MARK.value) & (self.values != 0))

    @property
    def is_zero(self) -> Bools:
        """Which cells record an absence."""
        return np.asarray((self.kinds == CellKind.NUMBER.value) & (self.values == 0))

    @property
    def is_missing(self) -> Bools:
        """Which cells are blank or NA."""
        return np.asarray((self.kinds == CellKind.BLANK.value) | (self.kinds == CellKind.NA.value))

    @property
    def is_unreadable(self) -> Bools:
        """Which cells are neither values nor missing."""
        return np.asarray(self.kinds >= CellKind.NEGATIVE.value)

    def mark_absent(self, mask: Bools) -> None:
        """Overwrite the selected cells with zero."""
        self.values[mask] = 0
        self.kinds[mask] = CellKind.NUMBER

    def mark_present(self, mask: Bools) -> None:
        """Overwrite the selected cells with a presence of unknown amount."""
        self.values[mask] = 1
        self.kinds[mask] = CellKind.MARK


def parse_amounts(cells: Cells, numbers: Floats, options: SurveyOptions) -> Amounts:
    """Classify `cells`. `numbers` has their values, or NaN for those that are not numbers, and is overwritten."""
    amounts = Amounts(numbers, np.zeros(len(numbers), np.int8))
    lower_bound = -MAX_MAGNITUDE if options.is_numeric_matrix else 0
    if not lower_bound <= numbers.min(initial=0) <= numbers.max(initial=0) <= MAX_MAGNITUDE:
        amounts.kinds[numbers < lower_bound] = CellKind.NEGATIVE
        is_too_large = abs(numbers) > MAX_MAGNITUDE
        amounts.kinds[is_too_large] = CellKind.TOO_LARGE
        numbers[is_too_large] = 0
        is_text = np.isnan(numbers)
        codes, texts = factorize_cells(cells.filter(is_text))
        kinds = _classify_texts(texts, options)[codes]
        amounts.kinds[is_text] = kinds
        numbers[is_text] = (kinds == CellKind.YES) | (kinds == CellKind.MARK)
    if options.presence_mark:
        amounts.mark_present(is_in_ignore_case(cells, options.presence_mark))
    if options.absence_mark:
        amounts.mark_absent(is_in_ignore_case(cells, options.absence_mark))
    return amounts


def _classify_texts(texts: Cells, options: SurveyOptions) -> Array:
    is_na = is_in(texts, MISSING)
    if options.is_numeric_matrix:
        # Among measurements a dot or a dash is a missing value, not a zero.
        is_na = is_na | match_pattern(texts, rf"{vocabulary.ABSENT_PUNCTUATION}|\?|n\.?d\.?")
    masks = {
        CellKind.BLANK: is_in(texts, [""]),
        CellKind.NA: is_na,
        CellKind.NUMBER: match_pattern(texts, vocabulary.ABSENT),
        CellKind.YES: match_pattern(texts, vocabulary.YES),
        CellKind.MARK: match_pattern(texts, vocabulary.PRESENT),
        CellKind.TEXT: match_pattern(texts, _TEXT),
    }
    return np.select(list(masks.values()), list(masks), CellKind.TYPO).astype(np.int8)


def find_missing_codes(values: Floats, feature_indices: Ints, options: SurveyOptions) -> Bools:
    """Find missing-value codes such as 9999 among the amounts, unless `options.keep` names them.

    The features of a numeric matrix may have different units, so each is also judged by its own values. There, a
    positive code needs a matrix with fractions, because one feature's counts may have a heavy tail.
    """
    is_code = find_codes_in_amounts(values)
    if options.is_numeric_matrix:
        is_outlying = find_codes_in_measurements(values, feature_indices)
        if is_outlying.any():
            is_code |= is_outlying & ((values < 0) | ((values >= MIN_POSITIVE_CODE) & (values % 1 != 0).any()))
    return is_code & ~np.isin(values, parse_kept_numbers(options.keep))


def warn_of_missing_codes(codes: Floats) -> list[str]:
    """Return the warning, if any, that a numeric matrix had these codes."""
    return [
        f"{code:.10g} was read as a missing value. If it is a number, name it in keep." for code in np.unique(codes)
    ]


def make_code_error(column: Column, index: int, exclusion: Remedy) -> TableParseError:
    """Return the error for a cell that `find_missing_codes` found. `exclusion` removes its row or observation."""
    cell = column.get_cell(index)
    [field] = exclusion
    detail = (
        f"{quote_text(cell)} is far above every other amount, and may be a code for a missing value. Exclude it with "
        f"{field}, or name it in absence_mark or presence_mark; if it is an amount, name it in keep."
    )
    code = f"{column[index : index + 1].parse_numbers()[0]:.10g}"
    remedies = (exclusion, {"absence_mark": [cell]}, {"presence_mark": [cell]}, {"keep": [code]})
    return attach_remedies(column.make_error(index, detail), *remedies)


def make_amount_error(
    column: Column, index: int, kind: int, options: SurveyOptions, suffix: str, exclusions: Sequence[Remedy]
) -> TableParseError:
    """Return the error for a cell that gives no amount. `suffix` ends the message, and describes `exclusions`."""
    cell = column.get_cell(index)
    quoted = quote_text(cell)
    if explanation := column.explain_invalid_number(index):
        return column.make_error(index, explanation)
    mark_fields = ["absence_mark", "presence_mark"]
    if kind in (CellKind.BLANK, CellKind.NA):
        cause = (
            f"{quoted if cell else 'a blank'} is not a number, and may or may not be an absence. "
            f"Write the amount, or set absence_mark or presence_mark to {quote_text(cell or 'NA')}"
        )
    elif options.is_numeric_matrix:
        # A mark would replace a measurement by 0 or 1.
        cause, mark_fields = f"{quoted} is not a number. Correct it, or clear the cell if the value is missing", []
        cause += "; to read it as 1, name it in presence_mark" if kind == CellKind.MARK else ""
    elif kind == CellKind.MARK:
        cause = f"{quoted} is not a number, unlike all the other cells. Correct it, or name it in presence_mark"
        mark_fields = ["presence_mark"]
    elif kind == CellKind.NEGATIVE:
        cause, mark_fields = f"{quoted} is negative. Correct it, or name it in absence_mark", ["absence_mark"]
    else:
        cause = f"{quoted} is not a number. Correct it, or name it in presence_mark or absence_mark"
    marks = [{field: [cell or "NA"]} for field in mark_fields]
    return attach_remedies(column.make_error(index, f"{cause}{suffix}."), *exclusions, *marks)
