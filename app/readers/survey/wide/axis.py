"""The rows or the columns of a wide table, each of which is a "vector" that a rule may exclude."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from app.core.arrays import Bools, Ints
from app.core.cancellation import checkpoint
from app.readers import vocabulary
from app.readers.values.cells import Cells, is_filled, is_in_ignore_case, match_pattern
from app.readers.values.names import normalize_cells, normalize_name


@dataclass(eq=False)
class Axis:
    """The rows or the columns of a grid. Every array has one entry for each vector.

    Attributes:
        noun: "row" or "column".
        positions: Row numbers in the file, or column indices.
        zero_counts: The cells that record an absence explicitly.
        fraction_counts: The cells whose value is not an integer.
        stored_counts: The cells that the grid's matrix stores.
        is_active: Whether the vector is still taken for data.
        is_unconfirmed: Whether it is active and not named in `keep`, so that rules apply to it.
    """

    noun: str
    names: Cells
    positions: Ints
    zero_counts: Ints
    fraction_counts: Ints
    stored_counts: Ints
    is_active: Bools = field(init=False)
    is_unconfirmed: Bools = field(init=False)
    _match_cache: dict[str, Bools] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.is_active = np.ones(len(self.positions), bool)
        self.is_unconfirmed = self.is_active.copy()

    @property
    def active_count(self) -> int:
        """The number of active vectors."""
        return int(np.count_nonzero(self.is_active))

    @property
    def first_active(self) -> int:
        """The index of the first active vector."""
        return int(self.is_active.argmax())

    def match_names(self, pattern: str) -> Bools:
        """Select the unconfirmed vectors whose name matches `pattern`."""
        if pattern not in self._match_cache:
            checkpoint()
            self._match_cache[pattern] = match_pattern(self.names, pattern)
        return self._match_cache[pattern] & self.is_unconfirmed

    def match_summary_names(self) -> Bools:
        """Select the unconfirmed vectors whose name may be that of a summary."""
        return self.match_names(vocabulary.SUMMARY) | self.match_names(vocabulary.POSSIBLE_SUMMARY)

    def select_by_label(self, labels: Sequence[str]) -> Bools:
        """Select vectors by name, or by the number that `Grid.get_label` gives."""
        labels = [normalize_name(label) for label in labels]
        is_named = is_in_ignore_case(normalize_cells(self.names), labels)
        pattern = r"row (\d{1,9})" if self.noun == "row" else r"#?(\d{1,9})"
        numbers = [int(match[1]) for label in labels if (match := re.fullmatch(pattern, label, re.IGNORECASE))]
        if self.noun == "row":
            return is_named | np.isin(self.positions, numbers)
        return is_named | (np.isin(self.positions + 1, numbers) & ~is_filled(self.names))

    def select_edge_runs(self, mask: Bools) -> Bools:
        """Restrict `mask` to its runs that reach the first or the last active vector."""
        is_passable = mask | ~self.is_active
        reaches_start = np.logical_and.accumulate(is_passable)
        reaches_end = np.logical_and.accumulate(is_passable[::-1])[::-1]
        return mask & (reaches_start | reaches_end)

    def extend_runs(self, seeds: Bools, mask: Bools) -> Bools:
        """Return `seeds`, and the runs of `mask` that are adjacent to one of them."""
        is_member = (mask | seeds) & self.is_active
        run_indices = np.cumsum(self.is_active & ~is_member)
        return is_member & np.isin(run_indices, run_indices[seeds])
