"""Rules for rows that have more or fewer cells than the header."""

from app.core.arrays import Ints
from app.core.errors import TableParseError
from app.readers.delimited.header import Header
from app.readers.delimited.rows import RowBatch
from app.readers.errors import quote_text
from app.readers.values.cells import is_filled

# Excel pads rows to a common width in runs of this many.
_EXCEL_PADDING_RUN = 16


def find_short_row(
    header: Header, delimiter: str, row_numbers: Ints, widths: Ints, last_index: int
) -> TableParseError | None:
    """Report the first row that ends before the column at `last_index`."""
    remedy = "Complete it, or delete it."
    if delimiter == " ":
        # A blank cell between spaces shifts the rest of its row to the left.
        last_index = len(header.names) - 1
        remedy = "Where spaces separate the cells, write NA for a blank one, and quote any that holds a space."
    is_short = widths <= last_index
    if not is_short.any():
        return None
    index = is_short.argmax()
    detail = f"the row ends after {widths[index]:,} of {len(header.names):,} cells. {remedy}"
    return header.make_error(row_numbers[index], widths[index], detail)


def find_cell_beyond_header(header: Header, delimiter: str, rows: RowBatch) -> TableParseError | None:
    """Report the first cell with text to the right of the last column."""
    width = len(header.names)
    long_rows = rows[rows.widths > width]
    if not len(long_rows) or not (overflows := long_rows.compute_extents() > width).any():
        return None
    index = int(overflows.argmax())
    surplus = long_rows.get_row(index).slice(width)
    offset = int(is_filled(surplus).argmax())
    detail = (
        f"{quote_text(surplus[offset].as_py())} lies beyond the header, row {header.row_number}. "
        f"Name the column or clear it, and put quotes around any cell that holds {_describe_delimiter(delimiter)}."
    )
    return header.make_error(long_rows.row_numbers[index], width + offset, detail)


def find_shifted_row(header: Header, delimiter: str, rows: RowBatch) -> TableParseError | None:
    """Report a rare row with an extra blank cell. Where rows may end in a blank, a stray delimiter shows only so."""
    width = len(header.names)
    long_rows = rows[rows.widths > width]
    if not 0 < len(long_rows) < _EXCEL_PADDING_RUN:
        return None
    regular_rows = rows[rows.widths == width]
    if len(long_rows) >= len(regular_rows) or is_filled(regular_rows.get_cells(width - 1)).all():
        return None
    separator = _describe_delimiter(delimiter)
    detail = f"the row has more cells than the others. Put quotes around any cell that holds {separator}."
    return header.make_error(long_rows.row_numbers[0], width, detail)


def _describe_delimiter(delimiter: str) -> str:
    return "a space" if delimiter == " " else "the delimiter"
