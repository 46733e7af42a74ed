"""Repair of malformed quoting, so that each row is one line and each opening quote has a closing one.

A CSV parser takes any quote at the start of a cell as an opening quote, and consumes rows until the next. But people
type ditto marks and inches, many tools write tab-separated text with no quoting, and R escapes quotes with a
backslash.
"""

import re
from collections.abc import Iterable, Iterator

from app.core.cancellation import checkpoint
from app.core.errors import LimitExceededError, TableParseError
from app.readers.errors import quote_text

_MAX_QUOTED_CELL_BYTES = 131_072
_MAX_REPAIRS = 2_000_000


class QuoteRepairer:
    """Rewrites a stream of text so that its quoting follows RFC 4180, with no line break inside a cell.

    Args:
        delimiter: The cell delimiter.
        modal_width: The number of cells in most lines.
    """

    def __init__(self, delimiter: str, modal_width: int) -> None:
        self._delimiter = delimiter.encode()
        self._modal_width = modal_width
        self._buffer = b""
        self._repair_count = 0

        boundary = re.escape(self._delimiter) + rb"\n"
        opening_quote = rb'(?<![^%b])"(?![%b])' % (boundary, boundary)
        closing_quote = rb'"(?= *[%b])' % boundary
        interior_quote = rb'(?<=[^%b])(?<![%b] )"' % (boundary, boundary)
        content = rb'[^"\n\t]*+' if delimiter == "\t" else rb'[^"\n]*+'
        quoted_cell = rb'%b%b(?:""%b)*+%b' % (opening_quote, content, content, closing_quote)
        # Matches up to the first quote that is neither part of a well-formed cell nor inside an unquoted one.
        self._well_formed_text = re.compile(rb'(?:[^"]*+(?:%b|%b))*+[^"]*+' % (quoted_cell, interior_quote))
        self._double_escaped_cell = re.compile(rb'"(?:[^"]++|"")*+%b' % closing_quote)
        self._backslash_escaped_cell = re.compile(rb'"((?:[^"\\\n]++|\\.)*+)%b' % closing_quote)
        self._unquoted_cell = re.compile(rb"[^%b]*" % boundary)

    def repair_blocks(self, blocks: Iterable[bytes]) -> Iterator[bytes]:
        """Yield repaired blocks of complete lines. A quote near the end of a block waits for its closing one."""
        for block in blocks:
            self._buffer += block
            lookahead_start = max(len(self._buffer) - _MAX_QUOTED_CELL_BYTES, 0)
            has_late_quote = self._buffer.find(b'"', lookahead_start) >= 0
            if end := self._buffer.rfind(b"\n", 0, lookahead_start if has_late_quote else None) + 1:
                yield self._pop_repaired_lines(end)
        if self._buffer:
            yield self._pop_repaired_lines(len(self._buffer))

    def _pop_repaired_lines(self, end: int) -> bytes:
        """Remove the buffer up to offset `end`, or to the end of a row that spans it, and return it repaired."""
        text = self._buffer
        start = 0
        segments = []
        while (quote_offset := self._find_malformed_quote(start, end)) < end:
            cell, cell_end = self._repair_cell(quote_offset)
            is_padded = self._delimiter != b" " and text[quote_offset - 1 : quote_offset] == b" "
            segments += [text[start : quote_offset - is_padded], cell]
            start = cell_end
            if cell_end >= end:
                end = self._find_line_end(cell_end)
        self._buffer = text[end:]
        return b"".join([*segments, text[start:end]])

    def _find_line_end(self, offset: int) -> int:
        return self._buffer.index(b"\n", offset) + 1

    def _find_malformed_quote(self, start: int, end: int) -> int:
        checkpoint()
        first_quote = self._buffer.find(b'"', start, end)
        return end if first_quote < 0 else _find_match_end(self._well_formed_text, self._buffer, first_quote, end)

    def _repair_cell(self, start: int) -> tuple[bytes, int]:
        """Return the well-formed version of the cell that begins at offset `start`, and its end offset."""
        self._repair_count += 1
        if self._repair_count > _MAX_REPAIRS:
            raise LimitExceededError("/file", "Too many cells hold stray quotes or line breaks. Remove those columns.")
        text = self._buffer
        cell = self._backslash_escaped_cell.match(text, start, start + _MAX_QUOTED_CELL_BYTES)
        if cell and b'\\"' in cell[1]:
            return _quote_cell(cell[1].replace(b'\\"', b'"')), cell.end()
        cell = self._double_escaped_cell.match(text, start, start + _MAX_QUOTED_CELL_BYTES)
        if cell and not self._has_literal_quotes(cell):
            return cell[0].replace(b"\n", b" "), cell.end()
        end = _find_match_end(self._unquoted_cell, text, start, len(text))
        return _quote_cell(text[start:end]), end

    def _has_literal_quotes(self, cell: re.Match[bytes]) -> bool:
        """Test whether the lines spanned by `cell` are complete rows if its two quotes are ordinary characters."""
        delimiter = self._delimiter
        spans_lines = b"\n" in cell[0]
        is_ditto_mark = cell[0][1:2] in (delimiter, b"\n")
        if delimiter not in cell[0] or not (spans_lines or is_ditto_mark or delimiter == b"\t"):
            return False
        line_start = self._buffer.rfind(b"\n", 0, cell.start()) + 1
        lines = self._buffer[line_start : self._find_line_end(cell.end())]
        # Rescanning long lines counts against the limit, which keeps the total time linear.
        self._repair_count += len(lines) // 1000
        if delimiter == b"\t" or not spans_lines:
            return spans_lines or lines.count(delimiter) < self._modal_width
        if any(line.count(delimiter) + 1 < self._modal_width for line in lines.split(b"\n") if line):
            return False
        if is_ditto_mark:
            return True
        first_line = quote_text(cell[0].partition(b"\n")[0].decode(errors="replace"))
        raise TableParseError(
            "/file",
            f"The quote in {first_line} opens a cell that would include the complete rows below it. "
            "Delete the quote if it is a stray one, or else the line breaks in the cell.",
        )


def _find_match_end(pattern: re.Pattern[bytes], text: bytes, start: int, end: int) -> int:
    match = pattern.match(text, start, end)
    assert match is not None
    return match.end()


def _quote_cell(cell: bytes) -> bytes:
    return b'"%b"' % cell.replace(b'"', b'""')
