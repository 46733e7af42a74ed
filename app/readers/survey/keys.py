"""Composite names of observations and features, and the test of whether one column determines another."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from app.core.arrays import Array, Bools, Ints
from app.readers.delimited.column import Column
from app.readers.values.cells import factorize_cells
from app.readers.values.names import join_names

_MIN_ROWS_PER_GROUP = 1.1


def join_key(columns: Sequence[Column]) -> Column:
    """Join columns into one of composite names. Errors locate the first column."""
    return replace(columns[0], cells=join_names([column.cells for column in columns]))


def qualify_key(key: Column, namespace: Column) -> Column:
    """Prefix each name with its namespace, such as a dataset or a group, if some name occurs in two of them."""
    is_missing = key.is_missing()
    key_codes, namespace_codes = (factorize_cells(column[~is_missing].cells)[0] for column in (key, namespace))
    if is_constant_within(namespace_codes, key_codes):
        return key
    return replace(key, cells=pc.if_else(is_missing, key.cells, join_key([namespace, key]).cells))


def reindex_selection(indices: Ints, is_selected: Bools) -> Ints:
    """Map indices of all items to indices among the selected items. The others, and -1, become -1."""
    new_indices = np.where(is_selected, np.cumsum(is_selected) - 1, -1)
    return np.asarray(np.append(new_indices, -1).astype(np.int32)[indices])


def has_repeats(group_indices: Ints) -> bool:
    """Test whether enough rows share a group for a column's constancy within groups to be evidence."""
    return bool(len(group_indices) >= _MIN_ROWS_PER_GROUP * (group_indices.max(initial=0) + 1))


def is_constant_within(values: Array, group_indices: Ints) -> bool:
    """Test whether all `values` with the same non-negative group index are equal."""
    last_values = np.zeros(group_indices.max(initial=0) + 1, values.dtype)
    last_values[group_indices] = values
    return bool((last_values[group_indices] == values).all())
