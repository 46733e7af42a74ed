"""Inference of the delimiter of a text file."""

import io
import re
from collections import Counter
from itertools import islice
from typing import NamedTuple

from app.readers.containers.text import TextSource
from app.readers.limits import MAX_COLUMNS, MIB

# In order of precedence in a tie, since commas also occur in names and numbers.
_DELIMITERS = "\t;,|"
# Excel's first line that declares the delimiter.
_DECLARATION = re.compile(rb'"?sep=([\t ;,|:])"?[\t;,]*\n', re.IGNORECASE)
_QUOTED_CELL = re.compile(rb'"(?![,;])(?:[^"\\\t]++|""|\\.)*+"')
COLUMN_GAP = re.compile(rb"  +")
_SAMPLE_LINE_COUNT = 200


class Dialect(NamedTuple):
    """How lines split into cells.

    Attributes:
        modal_width: The number of cells in most lines.
        is_aligned: Whether cells are separated by two or more spaces, so that they may contain single spaces.
    """

    delimiter: str
    modal_width: int
    is_aligned: bool = False


def detect_dialect(source: TextSource) -> Dialect:
    """Choose the delimiter that splits the most lines into equally many cells, and spaces only as a last resort."""
    lines = _sample_lines(source)
    declaration = _DECLARATION.match(lines[0]) if lines else None
    delimiter = source.delimiter or (declaration[1].decode() if declaration else None)
    if delimiter:
        return Dialect(delimiter, _find_modal_width(_count_cells(lines, delimiter))[0])

    widths = {delimiter: _count_cells(lines, delimiter) for delimiter in _DELIMITERS}
    delimiter = max(_DELIMITERS, key=lambda candidate: _find_modal_width(widths[candidate])[1])
    if not _splits_most_lines(widths[delimiter]) and (dialect := _detect_space_dialect(lines)):
        return dialect
    modal_width, line_count = _find_modal_width(widths[delimiter])
    return Dialect(delimiter if line_count else ",", modal_width)


def _detect_space_dialect(lines: list[bytes]) -> Dialect | None:
    widths = _count_cells(lines, " ")
    if not _splits_most_lines(widths):
        return None
    modal_width, line_count = _find_modal_width(widths)
    aligned_widths = [len(COLUMN_GAP.split(line.strip(), MAX_COLUMNS)) for line in lines]
    aligned_width, aligned_line_count = _find_modal_width(aligned_widths)
    if aligned_line_count > line_count and 2 * aligned_line_count >= len(lines):
        return Dialect(" ", aligned_width, is_aligned=True)
    # Lists of frequencies differ in length.
    is_number_list = b"".join(lines[-1].split()[1:]).isdigit()
    return Dialect(" ", modal_width) if 2 * line_count >= len(lines) or is_number_list else None


def _sample_lines(source: TextSource) -> list[bytes]:
    """Return the first lines that are neither blank nor comments, with a placeholder for each quoted cell."""
    lines: list[bytes] = []
    comments: list[bytes] = []
    byte_count = 0
    all_lines = (line for block in source.iterate_blocks() for line in io.BytesIO(block))
    for line in islice(all_lines, 100 * _SAMPLE_LINE_COUNT):
        if line.strip():
            unquoted = line if _DECLARATION.match(line) else _QUOTED_CELL.sub(b"_", line[:MIB])
            (comments if line.startswith(b"#") else lines).append(unquoted)
        byte_count += len(line)
        if len(lines) == _SAMPLE_LINE_COUNT or byte_count > 4 * MIB:
            break
    return lines or comments


def _count_cells(lines: list[bytes], delimiter: str) -> list[int]:
    if delimiter == " ":
        return [len(line.split(None, MAX_COLUMNS)) for line in lines]
    return [line.count(delimiter.encode()) + 1 for line in lines]


def _find_modal_width(widths: list[int]) -> tuple[int, int]:
    """Return the most frequent width above 1, and the number of lines that have it."""
    modes = Counter(width for width in widths if width > 1).most_common(1)
    return modes[0] if modes else (1, 0)


def _splits_most_lines(widths: list[int]) -> bool:
    """Test the second half of the sample, which has no titles."""
    later_widths = widths[len(widths) // 2 :]
    return 2 * sum(width > 1 for width in later_widths) > len(later_widths)
