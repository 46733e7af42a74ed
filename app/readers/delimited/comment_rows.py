"""Detection of comments, notes and repeated headers among the rows of data."""

import numpy as np
import pyarrow.compute as pc

from app.core.arrays import Bools, Ints
from app.readers import vocabulary
from app.readers.delimited.header import Header
from app.readers.delimited.rows import RowBatch
from app.readers.values.cells import is_filled, match_pattern, to_numpy
from app.readers.values.decimals import is_number

_COMPARED_COLUMN_COUNT = 20


class CommentRowDetector:
    """Finds rows that are not data, whichever columns are read.

    Args:
        header: The table's header.
        first_rows: The first rows below it, which show how many words a row name may have.
    """

    def __init__(self, header: Header, first_rows: RowBatch) -> None:
        self._header = header
        self._max_word_count = int(self._count_words(first_rows[first_rows.filled_counts > 1]).max(initial=0))

    def detect_comments(self, rows: RowBatch) -> Bools:
        """Test which rows begin with # and are not data, or repeat the header, as in concatenated files."""
        names = self._header.names
        first_cells = rows.get_cells(self._header.first_column)
        is_comment = np.zeros(len(rows), bool)
        marked = np.flatnonzero(to_numpy(pc.starts_with(first_cells, "#")))
        if marked.size:
            is_prose = match_pattern(first_cells.take(marked), r"#(#| \D).*")
            is_comment[marked] = is_prose | (rows.filled_counts[marked] < 2)
        repeats = np.flatnonzero(to_numpy(pc.equal(first_cells, names[self._header.first_column])))
        if repeats.size and len(names) > 1:
            is_comment[repeats] |= self._equals_header(rows[repeats])
        return is_comment

    def detect_notes(self, rows: RowBatch) -> Bools:
        """Test which rows have only a first cell, which is worded as a note or is longer than any row name."""
        is_note = np.zeros(len(rows), bool)
        single = np.flatnonzero(rows.filled_counts == 1)
        if single.size and len(self._header.names) > 1:
            is_worded_as_note = match_pattern(rows[single].get_cells(self._header.first_column), vocabulary.NOTE)
            is_note[single] = is_worded_as_note | (self._count_words(rows[single]) > self._max_word_count + 1)
        return is_note

    def _count_words(self, rows: RowBatch) -> Ints:
        return to_numpy(pc.count_substring(rows.get_cells(self._header.first_column), " ")) + 1

    def _equals_header(self, rows: RowBatch) -> Bools:
        headings = self._header.cells
        if is_number(headings[:_COMPARED_COLUMN_COUNT]).all():
            return np.zeros(len(rows), bool)
        is_equal = rows.filled_counts == np.count_nonzero(is_filled(headings))
        for index, name in enumerate(self._header.names[:_COMPARED_COLUMN_COUNT]):
            is_equal &= to_numpy(pc.equal(rows.get_cells(index), name))
        return np.asarray(is_equal)
