"""Parsing of text into batches of ragged rows."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from app.core.arrays import Array, Ints
from app.core.chunks import iterate_chunks
from app.core.errors import TableParseError
from app.readers.containers.text import TextSource
from app.readers.delimited.dialect import COLUMN_GAP, Dialect
from app.readers.delimited.quote_repair import QuoteRepairer
from app.readers.limits import MAX_COLUMNS, MIB, make_row_length_error
from app.readers.values.cells import Cells, concatenate_cells, is_filled, make_cells, to_numpy

_REDUNDANT_SPACES = re.compile(rb"(?<![^\n ]) +| +(?=\n)")
_MARGIN_SPACES = re.compile(rb"(?<![^\n]) +|(?<! ) +(?=\n)")
# The cells of a block's last row, and of the short rows before it.
_MAX_BLOCK_CELLS = MAX_COLUMNS + MIB
_DENSE_BATCH_CELLS = 200_000
_ROW_END = "\x1e"
_ROW_END_AS_NULL = pa.csv.ConvertOptions(
    column_types={"cell": pa.string()}, check_utf8=False, null_values=[_ROW_END], strings_can_be_null=True
)


@dataclass(frozen=True)
class RowBatch:
    """Rows of any width, stored end to end in `cells`, each followed by one blank cell.

    Attributes:
        starts: The index in `cells` of each row's first cell.
        widths: The number of cells in each row.
        filled_counts: The number of non-blank cells in each row.
        row_numbers: Each row's number in the file, from 1.
    """

    cells: Cells
    starts: Ints
    widths: Ints
    filled_counts: Ints
    row_numbers: Ints

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, selection: Array | slice) -> RowBatch:
        """Select rows by a mask, indices or a slice."""
        return RowBatch(
            self.cells,
            self.starts[selection],
            self.widths[selection],
            self.filled_counts[selection],
            self.row_numbers[selection],
        )

    def get_cells(self, column_indices: Ints | int) -> Cells:
        """Return the cells of these columns in row-major order, with blanks where a row is too short."""
        offsets = column_indices
        if np.max(column_indices) > self.widths.min(initial=MAX_COLUMNS):
            offsets = np.minimum(column_indices, self.widths[:, None])
        return pc.take(self.cells, (self.starts[:, None] + offsets).ravel())

    def get_row(self, index: int) -> Cells:
        """Return the cells of one row."""
        return self.cells.slice(self.starts[index], self.widths[index])

    def compute_extents(self) -> Ints:
        """Return each row's width without its trailing blank cells. No row may be entirely blank."""
        filled_indices = np.flatnonzero(is_filled(self.cells))
        last_filled = filled_indices[np.searchsorted(filled_indices, self.starts + self.widths) - 1]
        return last_filled - self.starts + 1


class RowParser:
    """Iterates over every row of a source, including blank rows and comments, any number of times."""

    def __init__(self, source: TextSource, dialect: Dialect) -> None:
        self.source = source
        self.dialect = dialect
        # Every pass begins with this batch, and a small file has no other.
        self._first_batch: RowBatch | None = None

    def __iter__(self) -> Iterator[RowBatch]:
        source, dialect, schema = self.source, self.dialect, self.source.schema
        blocks = source.iterate_blocks()
        if source.quote_character == '"' and not source.is_converted:
            blocks = QuoteRepairer(dialect.delimiter, dialect.modal_width).repair_blocks(blocks)
        row_number = 1 + (schema.header_line_count if schema else 0)
        cached_rows = self._first_batch
        for block in blocks:
            rows = cached_rows or _parse_block(block, dialect, source.quote_character, row_number)
            self._first_batch = self._first_batch or rows
            cached_rows = None
            row_number += len(rows)
            if schema and schema.defaults:
                yield from _fill_defaults(rows, schema.defaults, len(schema.column_names))
            else:
                yield rows


def concatenate_batches(batches: list[RowBatch]) -> RowBatch:
    """Join batches into one, which is empty if there are none."""
    if not batches:
        return RowBatch(make_cells([""]), *np.zeros((4, 0), np.int64))
    offsets = np.cumsum([0, *(len(batch.cells) for batch in batches[:-1])])
    return RowBatch(
        pa.concat_arrays([batch.cells for batch in batches]),
        np.concatenate([batch.starts + offset for batch, offset in zip(batches, offsets, strict=True)]),
        np.concatenate([batch.widths for batch in batches]),
        np.concatenate([batch.filled_counts for batch in batches]),
        np.concatenate([batch.row_numbers for batch in batches]),
    )


def _parse_block(block: bytes, dialect: Dialect, quote_character: str, first_row_number: int) -> RowBatch:
    """Parse complete lines.

    Arrow is given each cell as a line of a one-column file, so that rows may be ragged and a million columns cost no
    more than a million rows.
    """
    delimiter = dialect.delimiter
    if dialect.is_aligned:
        block = COLUMN_GAP.sub(b"\t", _MARGIN_SPACES.sub(b"", block))
        delimiter = "\t"
    elif delimiter == " ":
        block = _REDUNDANT_SPACES.sub(b"", block)
    if len(block) > _MAX_BLOCK_CELLS and block.count(delimiter.encode()) > _MAX_BLOCK_CELLS:
        raise make_row_length_error(first_row_number + block.count(b"\n") - 1)

    marked = np.frombuffer(block.replace(b"\n", f"\n{_ROW_END}\n".encode()), np.uint8)
    # Replace each delimiter by a line feed, without branching and in one allocation.
    lines = (marked == ord(delimiter)).view(np.uint8)
    lines *= ord(delimiter) ^ ord("\n")
    lines ^= marked
    read_options = pa.csv.ReadOptions(use_threads=False, block_size=len(lines) + 1, column_names=["cell"])
    parse_options = pa.csv.ParseOptions(
        delimiter="\x1f", quote_char=quote_character or False, ignore_empty_lines=False, newlines_in_values=True
    )
    table = pa.csv.read_csv(pa.BufferReader(pa.py_buffer(lines)), read_options, parse_options, _ROW_END_AS_NULL)
    parsed = table["cell"].chunk(0)
    row_ends = np.flatnonzero(to_numpy(parsed.is_null()))
    # Without the validity bitmap, each row-end marker is a blank cell.
    cells = pa.StringArray.from_buffers(len(parsed), *parsed.buffers()[1:])
    if quote_character and quote_character.encode() in block and b"\n" in concatenate_cells(cells):
        cells = pc.replace_substring(cells, "\n", delimiter)
    if b" " in block or (b"\t" in block and delimiter != "\t") or not block.isascii():
        cells = pc.utf8_trim_whitespace(cells)
    if not row_ends.size or row_ends[-1] != len(cells) - 1:
        detail = f"A cell below row {first_row_number - 1} has no closing quote. Add it, or correct fieldsEnclosedBy."
        raise TableParseError("/file", detail)

    starts = np.append(0, row_ends[:-1] + 1)
    widths = row_ends - starts
    blank_counts = np.diff(np.searchsorted(np.flatnonzero(~is_filled(cells)), row_ends), prepend=-1) - 1
    row_numbers: Array = np.arange(first_row_number, first_row_number + len(row_ends), dtype=np.int32)
    return RowBatch(cells, starts, widths, widths - blank_counts, row_numbers)


def _fill_defaults(rows: RowBatch, defaults: Mapping[int, str], width: int) -> Iterator[RowBatch]:
    """Yield the non-blank rows with exactly `width` cells, each blank cell replaced by its column's default."""
    rows = rows[rows.filled_counts > 0]
    # The last index is beyond every row, and gives the blank cell that ends it.
    column_indices = np.append(np.arange(width), MAX_COLUMNS)
    default_row = make_cells([defaults.get(index, "") for index in range(width + 1)])
    for chunk in iterate_chunks(len(rows), _DENSE_BATCH_CELLS / width):
        batch = rows[chunk]
        cells = batch.get_cells(column_indices)
        cells = pc.if_else(is_filled(cells), cells, default_row.take(np.tile(np.arange(width + 1), len(batch))))
        filled_counts = is_filled(cells).reshape(len(batch), -1).sum(axis=1)
        starts = np.arange(len(batch)) * (width + 1)
        yield RowBatch(cells, starts, np.full(len(batch), width), filled_counts, batch.row_numbers)
