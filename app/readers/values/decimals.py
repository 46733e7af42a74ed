"""Numbers written with a decimal point or a decimal comma, and optional thousands separators."""

from collections.abc import Callable, Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.core.arrays import Bools, Floats
from app.core.arrow_text import get_text_offsets
from app.core.errors import TableParseError
from app.readers.errors import attach_remedies, quote_text
from app.readers.values.cells import (
    Cells,
    concatenate_cells,
    factorize_cells,
    is_filled,
    make_cells,
    match_pattern,
    to_numpy,
)

# Builds the error for a cell from its index, a message and the JSON pointer of the form field at fault.
type ErrorFactory = Callable[[int, str, str], TableParseError]

_GROUP_SEPARATORS = " '’\u00a0\u202f"
_NUMBER_BY_MARK = {
    mark: rf"[+−-]?((\d+([{mark}]\d*)?|[{mark}]\d+)(e[+-]?\d+)?"
    rf"|[1-9]\d{{0,2}}([{other_mark}{_GROUP_SEPARATORS}]\d{{3}})+([{mark}]\d+)?) ?%?"
    for mark, other_mark in (".,", ",.")
}
# Such as 1,234, which is valid with either mark.
_AMBIGUOUS_NUMBER = r"[+−-]?[1-9]\d{0,2}[.,]\d{3} ?%?"
_SWAP_MARKS = bytes.maketrans(b",.", b".,")
_SAMPLE_SIZE = 2000


def is_number(cells: Cells) -> Bools:
    """Test which cells are numbers with either decimal mark."""
    return match_pattern(cells, "|".join(_NUMBER_BY_MARK.values()))


def parse_decimals(cells: Cells, decimal_mark: str) -> Floats:
    """Parse `cells` into a writable array, with NaN for each cell that is not a number."""
    if decimal_mark == ",":
        offsets, text = get_text_offsets(cells), concatenate_cells(cells).translate(_SWAP_MARKS)
        cells = pa.StringArray.from_buffers(len(cells), pa.py_buffer(offsets - offsets[0]), pa.py_buffer(text))
    filled = is_filled(cells)
    if not filled.all():
        cells = pc.if_else(filled, cells, None)
    try:
        # A failing cast is slow, so a sample is cast first.
        cells[:_SAMPLE_SIZE].cast(pa.float64())
        return to_numpy(cells.cast(pa.float64())).copy()
    except pa.ArrowInvalid:
        codes, texts = factorize_cells(cells.fill_null(""))
        texts = pc.if_else(match_pattern(texts, _NUMBER_BY_MARK["."]), texts, None)
        texts = pc.replace_substring_regex(texts, f"^[+]|[,%{_GROUP_SEPARATORS}]", "")
        texts = pc.replace_substring(texts, "−", "-")
        return to_numpy(texts.cast(pa.float64()))[codes]


def parse_kept_numbers(texts: Iterable[str]) -> Floats:
    """Parse the values of the form's `keep`, with either decimal mark and NaN for each that is a name."""
    return parse_decimals(make_cells([text.strip().replace(",", ".") for text in texts]), ".")


class NumberParser:
    """Parses the numbers of one table. The first cells that are valid with only one decimal mark determine it.

    Args:
        decimal_mark: The declared mark, or None to infer it.
        point_is_decimal: Whether the file type rules out reading 1.234 as 1234.
        iterate_all_cells: Yields every cell of the table, for when the cells being parsed are ambiguous.
    """

    def __init__(
        self, decimal_mark: str | None, point_is_decimal: bool, iterate_all_cells: Callable[[], Iterable[Cells]]
    ) -> None:
        self._decimal_mark = decimal_mark
        self._point_is_decimal = point_is_decimal
        self._iterate_all_cells = iterate_all_cells

    @property
    def decimal_mark(self) -> str:
        """The mark determined so far; the point by default."""
        return self._decimal_mark or "."

    def parse_cells(self, cells: Cells, make_error: ErrorFactory) -> Floats:
        """Parse `cells`, with NaN for each that is not a number. Raise if the decimal mark is ambiguous."""
        if self._decimal_mark is None:
            text = concatenate_cells(cells)
            if b"." in text or b"," in text:
                self._decimal_mark = self._infer_decimal_mark(cells, make_error)
        return parse_decimals(cells, self.decimal_mark)

    def _infer_decimal_mark(self, cells: Cells, make_error: ErrorFactory) -> str | None:
        marks = self._find_required_marks(cells[:_SAMPLE_SIZE]) or self._find_required_marks(cells)
        if marks or not match_pattern(pc.unique(cells), _AMBIGUOUS_NUMBER).any():
            return marks[0] if marks else None
        table_marks = {mark for block in self._iterate_all_cells() for mark in self._find_required_marks(block)}
        if len(table_marks) == 1:
            return table_marks.pop()
        index = int(match_pattern(cells, _AMBIGUOUS_NUMBER).argmax())
        detail = (
            f"{quote_text(cells[index].as_py())} may have a decimal mark or a thousands separator. "
            "Set decimal_mark to '.' or ','."
        )
        raise attach_remedies(make_error(index, detail, "/decimal_mark"), {"decimal_mark": "."}, {"decimal_mark": ","})

    def _find_required_marks(self, cells: Cells) -> list[str]:
        """Return each mark without which some cell is no number, the more frequent first."""
        cells = pc.unique(cells.filter(pc.invert(pc.ascii_is_decimal(cells))))
        fits_point = match_pattern(cells, _NUMBER_BY_MARK["."])
        fits_comma = match_pattern(cells, _NUMBER_BY_MARK[","])
        if self._point_is_decimal:
            fits_comma &= ~(fits_point & to_numpy(pc.match_substring(cells, ".")))
        counts = {".": np.count_nonzero(fits_point & ~fits_comma), ",": np.count_nonzero(fits_comma & ~fits_point)}
        return sorted((mark for mark in counts if counts[mark]), key=lambda mark: -counts[mark])
