"""A column that the form does not name, and the outcomes with which the rules compare it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from app.core.arrays import Bools, Floats, Ints
from app.core.cancellation import checkpoint
from app.core.errors import TableParseError
from app.readers import Column
from app.readers.lifetimes import vocabulary
from app.readers.values.cells import factorize_cells, match_pattern
from app.readers.values.decimals import parse_decimals

SAMPLE_SIZE = 2000
_CODE_PATTERN = r"[a-z][a-z0-9]{0,15}[-_ ]?\d[\d_-]*|\d+[-_]\d{3,}"


@dataclass(frozen=True, eq=False)
class Outcomes:
    """What was read, by row. `entry` is None without an entry column."""

    time_heading: str
    time: Floats
    entry: Floats | None
    is_event: Bools
    group_indices: Ints


class UnreadColumn:
    """A column that the form does not name, parsed on demand."""

    def __init__(self, column: Column) -> None:
        self.column, self.name = column, column.name
        self.tokens = vocabulary.split_heading(column.name)

    @cached_property
    def codes(self) -> Ints:
        """An index for each distinct cell."""
        checkpoint()
        return factorize_cells(self.column.cells)[0].astype(np.int64)

    @property
    def level_count(self) -> int:
        """The number of distinct cells."""
        return int(self.codes.max()) + 1

    @cached_property
    def numbers(self) -> Floats:
        """The first rows' values, with NaN for a cell that is no number."""
        return parse_decimals(self.column.cells[:SAMPLE_SIZE], self.column.number_parser.decimal_mark)

    @property
    def is_whole(self) -> bool:
        """Whether nearly all of the first rows have whole numbers, none of them negative."""
        return bool(np.mean((self.numbers >= 0) & (self.numbers == np.floor(self.numbers))) >= 0.9)

    @property
    def is_row_number(self) -> bool:
        """Whether the first rows' values increase by 1."""
        return len(self.numbers) > 2 and bool(np.all(np.diff(self.numbers) == 1))

    @property
    def naming_tokens(self) -> frozenset[str]:
        """The heading's words that say what is identified, such as `patient` in `patient_no`."""
        return self.tokens - {"no", "nr", "number", "num", "code", "name", "barcode"}

    @property
    def has_subject_heading(self) -> bool:
        """Whether the heading is one such as `id` or `patient_no`, and not a qualified one such as `mother_id`."""
        return bool(self.naming_tokens) and self.naming_tokens <= vocabulary.SUBJECT_TOKENS

    @cached_property
    def is_identifier(self) -> bool:
        """Whether the heading or the cells name subjects, as opposed to clusters or categories."""
        if self.tokens & vocabulary.CLUSTER_TOKENS:
            return False
        if self.has_subject_heading:
            return self.level_count > 2
        has_heading = "id" in self.tokens or (self.naming_tokens and self.naming_tokens <= vocabulary.UNIT_TOKENS)
        if not (has_heading or match_pattern(self.column.cells[:100], _CODE_PATTERN).all()):
            return False
        return self.level_count >= max(5, len(self.column) / (10 if has_heading else 3))

    def make_error(self, field: str, detail: str) -> TableParseError:
        """Return the error for a rule, which ends with how to overrule it."""
        return TableParseError(f"/{field}", f"{detail} Otherwise send ignore={self.name}", column=self.name)


def is_proportional(values: Floats, times: Floats) -> bool:
    """Test whether `values` are the times in another unit, up to rounding."""
    return bool(np.ptp(values) and np.ptp(times) and np.corrcoef(values, times)[0, 1] > 0.995)
