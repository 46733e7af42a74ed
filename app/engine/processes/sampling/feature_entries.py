"""Sampling of the rows in which each feature occurs."""

import numpy as np
from numpy.random import Generator

from app.core.arrays import Floats, Ints
from app.core.cancellation import checkpoint
from app.core.chunks import iterate_chunks
from app.engine.numerics.variates import sample_bernoulli
from app.engine.processes.sampling.batch import Batch, merge_batches
from app.engine.processes.sampling.blocks import BLOCK_ITEMS

# Up to this many rows, a Bernoulli trial per matrix cell is cheaper than sampling the gaps between entries.
_MAX_DENSE_ROW_COUNT = 32


def sample_entries(rng: Generator, features: Batch, row_count: int) -> Batch:
    """Sample the nonzero entries of feature matrices.

    A feature occurs in its first row, and independently in each later row with probability 1 − e^(−hazard).

    Args:
        rng: The random generator.
        features: Features with the columns `hazard` and `first_row`, which is −1 if no occurrence is required.
        row_count: The number of rows of each matrix.

    Returns:
        Entries with the columns `row` and `feature`, an index into the items of `features`.
    """
    if row_count <= _MAX_DENSE_ROW_COUNT:
        return _sample_by_trials(rng, features, row_count)
    return _sample_by_gaps(rng, features, row_count)


def _sample_by_trials(rng: Generator, features: Batch, row_count: int) -> Batch:
    probabilities = -np.expm1(-features["hazard"])
    # Row k + 1 of each table is the mask for a feature whose first row is k.
    is_after_first = ~np.tri(row_count + 1, row_count, -1, bool)
    is_first = np.eye(row_count + 1, row_count, -1, bool)
    is_present = np.empty((features.item_count, row_count), bool)
    for chunk in iterate_chunks(features.item_count, BLOCK_ITEMS // row_count):
        mask_index = features["first_row"][chunk] + 1
        successes = sample_bernoulli(rng, probabilities[chunk].repeat(row_count)).reshape(-1, row_count)
        successes &= is_after_first.take(mask_index, axis=0)
        np.logical_or(successes, is_first.take(mask_index, axis=0), out=is_present[chunk])
    flat_index = np.flatnonzero(is_present)
    feature_index = flat_index // row_count
    counts = np.diff(feature_index.searchsorted(features.offsets))
    return Batch(counts, {"row": flat_index - row_count * feature_index, "feature": feature_index})


def _sample_by_gaps(rng: Generator, features: Batch, row_count: int) -> Batch:
    """Sample the geometric gaps between entries. Each pass draws the expected number plus one standard deviation."""
    feature_index = np.arange(features.item_count)
    last_row = features["first_row"]
    hazards = np.maximum(features["hazard"], 1e-290)
    batches = [Batch(features.counts, {"row": last_row, "feature": feature_index}).filter_items(last_row >= 0)]
    while (is_active := last_row < row_count - 1).any():
        checkpoint()
        feature_index, last_row, hazards = feature_index[is_active], last_row[is_active], hazards[is_active]
        expected_counts = (row_count - 1 - last_row) * -np.expm1(-hazards)
        gap_counts = (expected_counts + np.sqrt(expected_counts * np.exp(-hazards)) + 1).astype(np.int64)
        rows = _sample_next_rows(rng, last_row, hazards, gap_counts, row_count)
        ends = gap_counts.cumsum()
        last_row = rows[ends - 1]
        offsets = np.append(0, ends)[feature_index.searchsorted(features.offsets)]
        entries = Batch(np.diff(offsets), {"row": rows, "feature": feature_index.repeat(gap_counts)})
        batches.append(entries.filter_items(rows < row_count))
    return merge_batches(batches)


def _sample_next_rows(rng: Generator, last_row: Ints, hazards: Floats, gap_counts: Ints, row_count: int) -> Ints:
    """Return the next `gap_counts[i]` rows of each feature i after `last_row[i]`, concatenated."""
    waiting_times = rng.standard_exponential(int(gap_counts.sum()))
    waiting_times /= hazards.repeat(gap_counts)
    gaps: Ints = np.minimum(waiting_times, row_count, out=waiting_times).astype(np.int64)
    gaps += 1
    # A segmented cumulative sum: each feature's first gap also cancels the total of the previous feature.
    starts = gap_counts.cumsum() - gap_counts
    final_rows = last_row + np.add.reduceat(gaps, starts)
    gaps[starts] += last_row - np.append(0, final_rows[:-1])
    return gaps.cumsum(out=gaps)
