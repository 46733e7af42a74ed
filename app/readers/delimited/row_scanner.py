"""Separates the rows of data from titles, comments, notes and blank rows, and accounts for those that it skips."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from app.core.arrays import Bools
from app.core.errors import TableParseError
from app.readers.delimited.comment_rows import CommentRowDetector
from app.readers.delimited.header import Header
from app.readers.delimited.row_widths import find_cell_beyond_header, find_shifted_row
from app.readers.delimited.rows import RowBatch, RowParser
from app.readers.errors import attach_remedies, attach_table_outline, truncate_text
from app.readers.limits import MAX_LISTED
from app.readers.values.cells import Cells, concatenate_cells, is_filled, match_pattern

# Fewer skipped rows than this are titles or footnotes, however small the table.
_MIN_DISCARDED_ROWS = 6
_MAX_RECORDED_CELLS = 40


@dataclass
class _RowCounts:
    """The rows of one pass through the file. `above_header` counts only those that are as full as the header."""

    data: int = 0
    blank: int = 0
    above_header: int = 0
    notes: int = 0


class RowScanner:
    """Iterates over the batches of data rows, any number of times.

    Args:
        parser: Yields every row of the file.
        header: The table's header.
        first_rows: The first non-blank rows of the file.
        is_header_declared: Whether the form or the container states the header.

    Attributes:
        head: The first rows of data.
        first_blank_row: The number of the first blank row below the header that a pass has met, or 0.
        captured_comment_prefix: A pattern that begins the comments to keep.
        captured_comments: By row number, the cells of those comments.
    """

    def __init__(self, parser: RowParser, header: Header, first_rows: RowBatch, *, is_header_declared: bool) -> None:
        self._parser = parser
        self._header = header
        self._is_header_declared = is_header_declared
        self._counts = _RowCounts()
        self._skipped_rows: dict[int, str] = {}
        self.first_blank_row = 0
        self.captured_comment_prefix = ""
        self.captured_comments: dict[int, Cells] = {}

        body = first_rows[first_rows.row_numbers > header.row_number]
        self._comment_detector = CommentRowDetector(header, body)
        is_comment, is_note = self._detect_comments_and_notes(body)
        self.head = body[~is_comment & ~is_note]

    def __iter__(self) -> Iterator[RowBatch]:
        header, delimiter = self._header, self._parser.dialect.delimiter
        self._counts = _RowCounts()
        for rows in self._parser:
            self._count_blank_rows(rows)
            rows = self._capture_comments(rows)
            rows = self._skip_non_data_rows(rows[(rows.filled_counts > 0) & (rows.row_numbers != header.row_number)])
            if error := find_cell_beyond_header(header, delimiter, rows) or find_shifted_row(header, delimiter, rows):
                raise error
            self._counts.data += len(rows)
            if len(rows):
                yield rows
        with attach_table_outline(header.outline):
            if error := self._find_discarded_majority():
                raise error

    def record_skipped_row(self, row_number: int, text: str) -> None:
        """List a row in `source.skipped_rows`."""
        self._skipped_rows[int(row_number)] = truncate_text(" ".join(text.split()))

    def describe_skipped_rows(self) -> dict[str, object]:
        """Return the members of `source` about the rows that the last pass skipped."""
        skipped_rows = sorted(self._skipped_rows.items())[:MAX_LISTED]
        return {
            "blank_rows": self._counts.blank,
            "skipped_rows": [{"row": row_number, "text": text} for row_number, text in skipped_rows],
        }

    def _count_blank_rows(self, rows: RowBatch) -> None:
        blank_rows = rows.row_numbers[rows.filled_counts == 0]
        self._counts.blank += blank_rows.size
        if not self.first_blank_row and (below_header := blank_rows[blank_rows > self._header.row_number]).size:
            self.first_blank_row = int(below_header[0])

    def _capture_comments(self, rows: RowBatch) -> RowBatch:
        if not self.captured_comment_prefix:
            return rows
        first_cells = rows.get_cells(self._header.first_column)
        if b"#" not in concatenate_cells(first_cells):
            return rows
        is_captured = match_pattern(first_cells, f"{self.captured_comment_prefix}.*")
        if is_captured.any():
            first_row_number = int(rows.row_numbers[is_captured][0])
            self.captured_comments[first_row_number] = rows.cells.filter(np.repeat(is_captured, rows.widths + 1))
        return rows[~is_captured]

    def _detect_comments_and_notes(self, rows: RowBatch) -> tuple[Bools, Bools]:
        schema = self._parser.source.schema
        if schema and not schema.has_comments:
            return np.zeros(len(rows), bool), np.zeros(len(rows), bool)
        is_comment = self._comment_detector.detect_comments(rows)
        return is_comment, self._comment_detector.detect_notes(rows) & ~is_comment

    def _skip_non_data_rows(self, rows: RowBatch) -> RowBatch:
        is_comment, is_note = self._detect_comments_and_notes(rows)
        is_above_header = rows.row_numbers < self._header.row_number
        is_skipped = is_above_header | is_comment | is_note
        if not is_skipped.any():
            return rows
        is_full = rows.filled_counts >= np.count_nonzero(is_filled(self._header.cells))
        self._counts.above_header += int(np.count_nonzero(is_above_header & is_full & ~is_comment))
        self._counts.notes += int(np.count_nonzero(is_note & ~is_above_header))
        for index in np.flatnonzero(is_skipped)[: max(MAX_LISTED - len(self._skipped_rows), 0)].tolist():
            cells = rows.get_row(index)[:_MAX_RECORDED_CELLS]
            self.record_skipped_row(rows.row_numbers[index], " ".join(cells.to_pylist()))
        return rows[~is_skipped]

    def _find_discarded_majority(self) -> TableParseError | None:
        """Report a pass that skipped more rows that could be data than it kept."""
        counts, row_number = self._counts, self._header.row_number
        threshold = max(counts.data + 1, _MIN_DISCARDED_ROWS)
        if counts.above_header >= threshold and not self._is_header_declared:
            detail = (
                f"Row {row_number} was taken for the header, which discards the {counts.above_header:,} full rows "
                "above it, most of the file. Send one table, or set header_row to confirm."
            )
            return attach_remedies(TableParseError("/header_row", detail, row_number), {"header_row": row_number})
        if counts.notes >= threshold:
            detail = (
                f"{counts.notes:,} rows, most of the file, have only one cell and would be discarded as notes. "
                f"Separate their cells by {self._parser.dialect.delimiter!r} as in the header, or delete them."
            )
            return TableParseError("/file", detail)
        return None
