"""Ragged arrays of the atoms of consecutive draws, so that no operation loops over draws."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from app.core.arrays import Array, Bools, Floats, Ints
from app.core.cancellation import checkpoint
from app.engine.numerics.variates import AtomColumns, get_log_weights


@dataclass(frozen=True, eq=False)
class Batch:
    """Columns of items (atoms or matrix entries), concatenated over draws as in a CSR matrix.

    Attributes:
        counts: The number of items in each draw, shape (n_draws,).
        columns: Arrays of shape (..., n_items), in which the items of a draw are contiguous.
    """

    counts: Ints
    columns: AtomColumns

    @cached_property
    def offsets(self) -> Ints:
        """The index of each draw's first item, followed by the item count; shape (n_draws + 1,)."""
        offsets = np.zeros(len(self.counts) + 1, dtype=np.int64)
        self.counts.cumsum(out=offsets[1:])
        return offsets

    @property
    def item_count(self) -> int:
        return int(self.offsets[-1])

    def __getitem__(self, name: str) -> Array:
        return self.columns[name]

    def compute_positions(self) -> Ints:
        """Return the index of each item within its draw."""
        return self.compute_destinations(0)

    def compute_destinations(self, starts: Ints | int) -> Ints:
        """Return each item's index in an array that stores draw i contiguously from `starts[i]`."""
        destinations = (starts - self.offsets[:-1]).repeat(self.counts)
        destinations += np.arange(self.item_count)
        return destinations

    def assign_columns(self, **columns: Array) -> Batch:
        """Return a batch with these columns added or replaced."""
        return Batch(self.counts, self.columns | columns)

    def select_columns(self, names: Sequence[str]) -> Batch:
        """Return a batch with those of the named columns that exist, in the order given."""
        return Batch(self.counts, {name: self.columns[name] for name in names if name in self.columns})

    def assign_log_weights(self) -> Batch:
        """Return a batch that has a `log_weights` column."""
        return self.assign_columns(log_weights=get_log_weights(self.columns))

    def slice_draws(self, start: int, stop: int) -> Batch:
        """Return a view of the draws `start` ≤ i < `stop`."""
        if stop - start == len(self.counts):
            return self
        items = slice(self.offsets[start], self.offsets[stop])
        return Batch(self.counts[start:stop], {name: column[..., items] for name, column in self.columns.items()})

    def truncate_draws(self, max_counts: Ints) -> Batch:
        """Return the first `max_counts[i]` items of each draw i."""
        counts = np.minimum(self.counts, max_counts)
        run_lengths = np.column_stack([counts, self.counts - counts]).ravel()
        keep = np.tile([True, False], len(counts)).repeat(run_lengths)
        return Batch(counts, self._compress_items(keep))

    def delete_items(self, indices: Ints) -> Batch:
        """Return the batch without a few items, whose `indices` are increasing."""
        keep = np.ones(self.item_count, bool)
        keep[indices] = False
        return Batch(self.counts - np.diff(indices.searchsorted(self.offsets)), self._compress_items(keep))

    def filter_items(self, keep: Bools) -> Batch:
        """Return the items for which `keep`, shape (n_items,), is true."""
        kept_indices = keep.nonzero()[0]
        # A binary search per draw costs as much as a cumulative sum over about six items.
        if 1000 < len(keep) < 6 * len(self.counts):
            offsets = np.append(0, keep.cumsum())[self.offsets]
        else:
            offsets = kept_indices.searchsorted(self.offsets)
        return Batch(offsets[1:] - offsets[:-1], self._take_items(kept_indices))

    def sort_items(self, key: Floats, max_count: int | None = None) -> Batch:
        """Sort each draw by ascending `key`, shape (n_items,), and keep its first `max_count` items.

        Sorting the rows of a padded matrix is several times faster than a lexicographic sort by draw and key.
        """
        is_filled = np.arange(self.counts.max()) < self.counts[:, None]
        padded_keys = np.full(is_filled.shape, np.inf)
        padded_keys[is_filled] = key
        order = padded_keys.argsort(axis=1)[:, :max_count]
        order += self.offsets[:-1, None]
        return Batch(np.minimum(self.counts, order.shape[1]), self._take_items(order[is_filled[:, :max_count]]))

    def sum_by_draw(self, values: Array) -> Floats:
        """Sum `values`, shape (..., n_items), within each draw. A sum's rounding does not depend on other draws."""
        if self.counts.all():
            return np.add.reduceat(values, self.offsets[:-1], axis=-1)
        # reduceat cannot express an empty draw.
        nonempty = self.counts.nonzero()[0]
        sums = np.zeros((*values.shape[:-1], len(self.counts)))
        if len(nonempty):
            sums[..., nonempty] = np.add.reduceat(values, self.offsets[nonempty], axis=-1)
        return sums

    def _take_items(self, indices: Ints) -> AtomColumns:
        checkpoint()
        return {name: column.take(indices, axis=-1) for name, column in self.columns.items()}

    def _compress_items(self, keep: Bools) -> AtomColumns:
        """Return the items under a mask with long runs. NumPy copies entire runs only from a 1-D array."""
        checkpoint()
        return {
            name: column[keep] if column.ndim == 1 else np.stack([row[keep] for row in column])
            for name, column in self.columns.items()
        }


def merge_batches(batches: Sequence[Batch], *, align_log_weights: bool = False) -> Batch:
    """Concatenate batches draw by draw: each draw has the first batch's items, then the second's, and so on.

    Args:
        batches: Batches with the same number of draws and the same columns.
        align_log_weights: Whether to add `log_weights` to every batch if only some have that column.
    """
    batches = [batch for batch in batches if batch.item_count] or batches[:1]
    if align_log_weights and any("log_weights" in batch.columns for batch in batches):
        batches = [batch.assign_log_weights() for batch in batches]
    first = batches[0]
    if len(batches) == 1:
        return first
    counts = sum((batch.counts for batch in batches[1:]), first.counts)
    if len(counts) == 1:
        return Batch(counts, {name: np.concatenate([batch[name] for batch in batches], -1) for name in first.columns})
    item_count = sum(batch.item_count for batch in batches)
    columns = {name: np.empty((*array.shape[:-1], item_count), array.dtype) for name, array in first.columns.items()}
    merged = Batch(counts, columns)
    # The largest batch is copied last, through a mask: a mask with long runs is faster than integer indices.
    largest = max(batches, key=lambda batch: batch.item_count)
    is_unassigned = np.ones(item_count, bool)
    starts = merged.offsets[:-1]
    for batch in batches:
        if batch is not largest:
            destinations = batch.compute_destinations(starts)
            is_unassigned[destinations] = False
            _scatter_items(batch, columns, destinations)
        starts = starts + batch.counts
    _scatter_items(largest, columns, is_unassigned)
    return merged


def _scatter_items(batch: Batch, columns: AtomColumns, destinations: Ints | Bools) -> None:
    checkpoint()
    for name, column in columns.items():
        for row, values in zip(np.atleast_2d(column), np.atleast_2d(batch[name]), strict=True):
            row[destinations] = values
