"""The rule that finds totals, frequencies and means, which would pass for an observation or a feature.

A vector is excluded when its values summarize the others, and either its name agrees or the match is beyond chance.
With the name alone, or a match in a few cells, the sender is asked.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array

from app.core.arrays import Bools, Floats
from app.readers import vocabulary
from app.readers.survey.wide.axis import Axis
from app.readers.survey.wide.findings import Finding
from app.readers.survey.wide.grid import Grid, get_dense_row
from app.readers.values.cells import is_filled

# The candidates are the first vector, this many at the end, and this many that are named as summaries.
_MAX_TRAILING_CANDIDATES = 3
_MAX_NAMED_CANDIDATES = 20
_MAX_COMPARED_CELLS = 2000
_MAX_COMPARED_PAIRS = 5000
# Numbers of non-trivial cells in which a candidate matches a summary.
_SUSPICIOUS_SCORE = 3
_CONCLUSIVE_SCORE = 8
_NO_MATCH = -1


class _Margins(NamedTuple):
    """The cell-wise sums, and counts of non-zero values, of `vector_count` vectors."""

    sums: Floats
    counts: Floats
    vector_count: int

    def subtract(self, vectors: list[Floats]) -> _Margins:
        """Return the margins without these vectors."""
        counts = self.counts - sum(vector != 0 for vector in vectors)
        return _Margins(self.sums - sum(vectors), counts, self.vector_count - len(vectors))


def find_summaries(grid: Grid, axis: Axis, is_omitted: Bools | None = None) -> Finding | None:
    """Find the vectors of `axis` that summarize the others, apart from those in `is_omitted`."""
    has_name = axis.match_names(vocabulary.SUMMARY)
    has_possible_name = axis.match_names(vocabulary.POSSIBLE_SUMMARY)
    if axis is grid.columns or grid.name_columns:
        has_possible_name |= ~is_filled(axis.names) & axis.is_unconfirmed
    is_total = axis.match_names(vocabulary.TOTAL) if has_name.any() else has_name
    is_named = has_name | axis.select_edge_runs(has_name | has_possible_name)
    is_plain = axis.is_active & ~is_named
    if is_omitted is not None:
        is_plain &= ~is_omitted
    plain = np.flatnonzero(is_plain).tolist()
    if not plain:
        return None

    named = np.flatnonzero(is_named)[-_MAX_NAMED_CANDIDATES:].tolist()
    trailing = plain[::-1][:_MAX_TRAILING_CANDIDATES]
    middle = plain[(len(plain) - 1) // 2]
    vectors, margins = _compute_margins(grid, axis, is_plain, [*named, *trailing, plain[0], middle])
    # Each candidate, with the plain vectors that it would not summarize: itself, and any summaries after it.
    candidates: list[tuple[int, list[int]]] = [(index, []) for index in named] + [(plain[0], plain[:1])]
    candidates += [(index, trailing[: position + 1]) for position, index in enumerate(trailing)]
    needs_any_match = has_name & (axis.select_edge_runs(is_named) | is_total)
    excluded, suspected = np.zeros((2, len(is_named)), bool)
    for index, omitted in candidates:
        if not has_name[index] and index != middle and np.array_equal(vectors[index], vectors[middle]):
            # Where all vectors are equal, each is their mean.
            continue
        others = margins.subtract([vectors[other] for other in omitted])
        score = _score_summary(vectors[index], others)
        min_score = 0 if needs_any_match[index] else _SUSPICIOUS_SCORE - 1 if is_named[index] else _CONCLUSIVE_SCORE
        excluded[index] |= score >= min_score and (is_named[index] or others.vector_count > 2)
        if (score >= _SUSPICIOUS_SCORE and others.vector_count > 2) or (score >= 0 and has_name[index]):
            suspected[[*omitted, index]] = True
    excluded &= axis.is_unconfirmed
    if grid.options.is_numeric_matrix and axis is grid.features:
        # A measurement may well be called "Total phosphorus" or "Richness".
        return Finding(axis, "summary", excluded)

    if excluded.any():
        # A maximum or a diversity index cannot be verified, so it is accepted beside a summary that was.
        excluded |= axis.extend_runs(excluded, has_name)
        suspected |= axis.extend_runs(excluded, is_named)
    ambiguous = suspected | axis.select_edge_runs(has_name | excluded) | is_total
    return Finding(axis, "summary", excluded, ambiguous, "a summary, such as totals or frequencies")


def find_normalized_copies(grid: Grid) -> Finding | None:
    """Find columns of fractions or percentages that are proportional to an adjacent column of counts."""
    columns = grid.columns
    active = np.flatnonzero(columns.is_active)
    is_fractional = columns.fraction_counts[active] > 0
    boundaries = np.flatnonzero(is_fractional[1:] != is_fractional[:-1])[:_MAX_COMPARED_PAIRS].tolist()
    if not boundaries:
        return None
    matrix = grid.get_leading_cells(columns, _MAX_COMPARED_CELLS)
    is_compared = grid.rows.is_active[:_MAX_COMPARED_CELLS]
    match_counts = np.zeros(len(columns.positions), np.int64)
    for position in boundaries:
        pair = active[position : position + 2].tolist()
        count_index, fraction_index = pair if is_fractional[position + 1] else pair[::-1]
        counts, fractions = (get_dense_row(matrix, index)[is_compared] for index in (count_index, fraction_index))
        if np.count_nonzero(np.unique(counts)) > 1 and fractions.max() <= 100:
            expected = counts * (fractions.max() / counts.max())
            # Both the cell and the maximum are rounded.
            tolerance = 1.01 * 10.0 ** -_count_decimals(fractions)
            if (abs(fractions - expected) <= min(tolerance, fractions.max() / 20)).all():
                match_counts[fraction_index] = np.count_nonzero(np.unique(counts))
    description = "the adjacent counts as fractions, not an observation"
    return Finding(columns, "summary", match_counts >= _CONCLUSIVE_SCORE, match_counts > 0, description)


def _count_decimals(values: Floats) -> int:
    return next((digits for digits in range(7) if (values.round(digits) == values).all()), 7)


def _compute_margins(grid: Grid, axis: Axis, is_plain: Bools, indices: list[int]) -> tuple[dict[int, Floats], _Margins]:
    """Return the leading cells of the vectors at `indices`, and the margins of the plain vectors in those cells."""
    other_axis = grid.get_other_axis(axis)
    matrix = grid.get_leading_cells(axis, _MAX_COMPARED_CELLS)
    # Where two summaries cross, the cell may hold anything.
    is_compared = other_axis.is_active & ~other_axis.match_summary_names()
    is_compared = (is_compared if is_compared.any() else other_axis.is_active)[:_MAX_COMPARED_CELLS]
    sums, counts = (
        csc_array((values, matrix.indices, matrix.indptr), matrix.shape[::-1]) @ is_plain.astype(values.dtype)
        for values in (matrix.data, (matrix.data != 0).astype(np.int32))
    )
    vectors = {index: get_dense_row(matrix, index)[is_compared] for index in indices}
    return vectors, _Margins(sums[is_compared], counts[is_compared], int(is_plain.sum()))


def _score_summary(vector: Floats, margins: _Margins) -> int:
    """Count the non-trivial cells of `vector` if it equals some summary of `margins`, up to its own rounding."""
    sums, counts, vector_count = margins
    if not vector_count or not vector.any():
        return _NO_MATCH
    frequencies = counts / vector_count
    # Each summary, with the fewest decimals to which it would be written.
    summaries = [(sums, 0), (counts, 0), (sums / vector_count, 1), (frequencies, 1), (100 * frequencies, 0)]
    if (total := sums.sum()) > 0:
        summaries += [(sums / total, 1), (100 * sums / total, 1)]
    expected, min_decimals = map(np.array, zip(*summaries, strict=True))
    decimals = _count_decimals(vector)
    tolerances = 0.501 * 10.0 ** -np.maximum(decimals, min_decimals[:, None]) + 1e-9 * abs(expected)
    if not (abs(vector - expected) <= tolerances).all(axis=1).any():
        return _NO_MATCH
    non_trivial = vector[(counts > 1) & (vector != 0)]
    distinct_count = np.unique(non_trivial[:1000]).size
    return max(min(non_trivial.size, 3 * (distinct_count - 1)), 0)
