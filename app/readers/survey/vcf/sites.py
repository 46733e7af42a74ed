"""The header of a VCF, and its records in blocks."""

import io
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.lib.stride_tricks import sliding_window_view

from app.core.arrays import Array, Ints
from app.core.errors import TableParseError
from app.readers.containers.text import TextSource
from app.readers.delimited.conditions import Comparison
from app.readers.delimited.header import Header
from app.readers.delimited.table import Table
from app.readers.survey.options import SurveyOptions
from app.readers.values.cells import Cells, factorize_cells, make_cells, match_pattern

CHROM, POS, REF, ALT, FILTER, INFO, FORMAT, FIRST_SAMPLE = 0, 1, 3, 4, 6, 7, 8, 9
_HEADER = re.compile(rb'"?#?CHROM"?(\W+)"?POS"?\1"?ID"?\1"?REF"?\1"?ALT\b', re.IGNORECASE)


_TRAILING_WHITESPACE = re.compile(rb"(?<![ \t])[ \t]+\n")


class Sites(NamedTuple):
    """Records, as offsets into a block of text.

    Attributes:
        text: The bytes of the block, after one line feed.
        separators: The offset of the tab or line feed before each field, and after the last, shape (sites, fields + 1).
    """

    row_numbers: Ints
    text: Array
    separators: Ints

    def get_fields(self, column_index: int) -> Cells:
        """Return one field of each site."""
        # Each field alternates with the text between it and the next, which `take` drops.
        offsets = (self.separators[:, column_index : column_index + 2] + [1, 0]).astype(np.int32).ravel()
        if not offsets.size:
            return make_cells([])
        spans = pa.StringArray.from_buffers(offsets.size - 1, pa.py_buffer(offsets), pa.py_buffer(self.text))
        return spans.take(np.arange(0, offsets.size, 2))


def open_vcf(source: TextSource, options: SurveyOptions) -> Table | None:
    """Return the table of sites if the text is a VCF, which shows in its first line that is not meta-information."""
    lines = enumerate((line for block in source.iterate_blocks() for line in io.BytesIO(block)), start=1)
    has_signature = False
    for row_number, line in lines:
        if header := _HEADER.match(line):
            if not header[1].startswith(b"\t"):
                raise TableParseError(
                    "/file", "This is a VCF, whose fields must be separated by tabs. Send it unedited."
                )
            return Table(replace(source, delimiter="\t", quote_character=""), replace(options, header_row=row_number))
        has_signature |= b"##fileformat=VCF" in line[:20]
        if line.strip() and not line.lstrip(b'"').startswith(b"##"):
            break
    if has_signature:
        raise TableParseError("/file", "This VCF has no #CHROM line after its ## lines. Send the whole file.")
    return None


def iterate_sites(source: TextSource, table: Table) -> Iterator[Sites]:
    """Yield the records of each block of text, and raise for one that does not fit the header."""
    header = table.header
    first_row_number = 1
    for block in source.iterate_blocks():
        text, separators, line_ends = _split_block(block)
        row_numbers = first_row_number + np.arange(line_ends.size - 1)
        first_row_number += row_numbers.size
        first_characters = text[separators[line_ends[:-1]] + 1]
        is_below_header = row_numbers > header.row_number
        for index in np.flatnonzero(is_below_header & (first_characters == ord("#"))).tolist():
            line = text[separators[line_ends[index]] + 1 : separators[line_ends[index + 1]]].tobytes().decode()
            if not line.startswith("##") and line.split("\t") != header.names:
                detail = "this header differs from the first. Merge the files with bcftools."
                raise header.make_error(int(row_numbers[index]), 0, detail)
        is_record = is_below_header & (first_characters != ord("#")) & (first_characters != ord("\n"))
        row_numbers = row_numbers[is_record]
        if error := _find_wrong_field_count(header, row_numbers, np.diff(line_ends)[is_record]):
            raise error
        if row_numbers.size:
            windows = sliding_window_view(separators, len(header.names) + 1)
            sites = Sites(row_numbers, text, windows[line_ends[:-1][is_record]])
            if error := _find_missing_genotype_key(header, sites):
                raise error
            yield sites


def _split_block(block: bytes) -> tuple[Array, Ints, Ints]:
    """Return the text after one line feed, the offsets of its tabs and line feeds, and the indices of the latter."""
    text = np.frombuffer(b"\n" + block, np.uint8)
    is_line_feed = text == ord("\n")
    line_feeds = np.flatnonzero(is_line_feed)
    if np.isin(text[line_feeds[1:] - 1], list(b" \t")).any():
        return _split_block(_TRAILING_WHITESPACE.sub(b"\n", block))
    separators = np.flatnonzero(is_line_feed | (text == ord("\t")))
    return text, separators, separators.searchsorted(line_feeds)


def _find_wrong_field_count(header: Header, row_numbers: Ints, field_counts: Ints) -> TableParseError | None:
    column_count = len(header.names)
    if not (is_wrong := field_counts != column_count).any():
        return None
    index = is_wrong.argmax()
    detail = f"the row has {field_counts[index]:,} fields, and the header {column_count:,}. Send the file unedited."
    return header.make_error(row_numbers[index], min(int(field_counts[index]), column_count - 1), detail)


def _find_missing_genotype_key(header: Header, sites: Sites) -> TableParseError | None:
    codes, formats = factorize_cells(sites.get_fields(FORMAT))
    has_genotype = match_pattern(formats, "GT(:.*)?")[codes]
    if has_genotype.all():
        return None
    detail = "the first key is not GT. Call the genotypes first."
    return header.make_error(sites.row_numbers[has_genotype.argmin()], FORMAT, detail)


def filter_sites(table: Table, sites: Sites) -> Sites:
    """Return the sites that pass `where`. A dot is a missing value."""
    for condition in table.conditions:
        cells = sites.get_fields(condition.column_index)
        if isinstance(condition, Comparison) or "." not in condition.values:
            cells = pc.if_else(pc.equal(cells, "."), "", cells)
        column = table.make_column(condition.column_index, cells, sites.row_numbers)
        if isinstance(condition, Comparison):
            condition.validate(column)
        passes = condition.evaluate(column)
        sites = Sites(sites.row_numbers[passes], sites.text, sites.separators[passes])
    return sites
