"""Sorting of each draw's atoms by descending weight.

NumPy sorts the rows of a matrix about as fast as it could generate the atoms in order.
"""

from collections.abc import Sequence

import numpy as np

from app.core.arrays import Ints
from app.engine.processes.sampling.batch import Batch, merge_batches


def sort_by_descending_weight(batches: Sequence[Batch], max_count: int | None = None) -> Batch:
    """Merge `batches`, and return the `max_count` largest atoms of each draw in order, with any locations.

    If any weight has underflowed, the sort key is the log weight.
    """
    key = "weights"
    if any("log_weights" in batch.columns for batch in batches):
        key = "log_weights"
        batches = [batch.assign_log_weights() for batch in batches]
    if "atoms" in batches[0].columns:
        merged = merge_batches([batch.select_columns(["weights", "log_weights", "atoms"]) for batch in batches])
        ordered = merged.sort_items(-merged[key], max_count)
    else:
        ordered = _sort_column(batches, key, max_count)
    return ordered if key == "weights" else ordered.assign_columns(weights=np.exp(ordered[key]))


def _sort_column(batches: Sequence[Batch], name: str, max_count: int | None) -> Batch:
    """Merge and sort a single column. Sorting values is three times as fast as an argsort."""
    largest, *others = sorted(batches, key=lambda batch: -batch.item_count)
    counts: Ints = sum((batch.counts for batch in others), largest.counts)
    width = int(counts.max())
    padded = np.full((len(counts), width), -np.inf)
    is_filled = np.arange(width, dtype=np.int32) < largest.counts.astype(np.int32)[:, None]
    padded[is_filled] = largest[name]
    starts = width * np.arange(len(counts)) + largest.counts
    for batch in others:
        destinations = batch.compute_destinations(starts)
        padded.reshape(-1)[destinations] = batch[name]
        is_filled.reshape(-1)[destinations] = True
        starts += batch.counts
    padded.sort(axis=1)
    is_kept = is_filled[:, :max_count]
    descending = padded[:, ::-1][:, :max_count]
    return Batch(np.minimum(counts, is_kept.shape[1]), {name: descending[is_kept]})
