"""A Darwin Core archive's sampling events, which are listed apart from the occurrences and so may have none."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from app.core.arrays import Ints
from app.readers.delimited.column import Column
from app.readers.delimited.table import Table
from app.readers.errors import attach_remedies, quote_text
from app.readers.limits import MAX_LISTED
from app.readers.values.cells import Cells, to_numpy
from app.readers.values.names import normalize_to_list


class Events(NamedTuple):
    """The events that are observations.

    Attributes:
        row_indices: Their positions among the rows of `table` that pass `where`.
        event_indices: For each record, the position of its event among them, or -1.
    """

    table: Table
    row_indices: Ints
    event_indices: Ints

    def read_columns(self, names: Sequence[str], field: str) -> list[Column]:
        """Read the columns that the form field `field` names, with one cell for each event."""
        indices = [self.table.header.find_column(name, field) for name in names]
        return [column[self.row_indices] for column in self.table.read_columns_by_index([], indices)]


def join_events(table: Table, links: Column, where: Sequence[str], excluded_keys: Cells) -> Events:
    """Match records to their events. An event that has no record and is the parent of others is no observation.

    Args:
        table: The table of events.
        links: The key of each record's event.
        where: The conditions on `table`.
        excluded_keys: The keys of events that are no observations.
    """
    header = table.header
    keys, *parents = table.read_columns_by_index([table.key_index], header.match_columns("parentEventID")[:1])
    linked_rows = to_numpy(pc.index_in(links.cells, keys.cells).fill_null(-1))
    if len(orphans := links[linked_rows < 0]):
        # A name that both tables have would mean the events' column, so the number is used.
        column = f"#{orphans.column_indices[0] + 1}"
        conditions = [f"{column}!={name}" for name in normalize_to_list(pc.unique(orphans.cells)[:MAX_LISTED])]
        detail = (
            f"{quote_text(orphans.get_cell(0))} is not among the events. "
            f"Add it, or exclude it with where={conditions[0]}"
        )
        raise attach_remedies(orphans.make_error(0, detail), {"where": conditions})

    is_sampled = np.ones(len(keys), bool)
    for parent in parents:
        [event_ids] = table.read_columns_by_index([], header.match_columns("eventID")[:1] or [table.key_index])
        is_sampled = ~to_numpy(pc.is_in(event_ids.cells, parent[~parent.is_missing()].cells))
    is_sampled[linked_rows] = True
    is_sampled &= ~to_numpy(pc.is_in(keys.cells, excluded_keys))
    table.add_conditions(where)
    passes = np.isin(keys.row_numbers, table.read_columns_by_index([table.key_index])[0].row_numbers)
    is_observation = passes & is_sampled
    event_indices = np.where(is_observation, np.cumsum(is_observation) - 1, -1)
    return Events(table, np.flatnonzero(is_sampled[passes]), event_indices[linked_rows])
