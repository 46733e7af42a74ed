"""Spreadsheet workbooks, of which one sheet is converted to CSV by `workbook_to_csv.py`."""

import io
import zipfile
from pathlib import Path
from typing import Any

from app.core.errors import LimitExceededError, TableParseError
from app.readers.containers.converter import run_converter
from app.readers.containers.text import TextSource
from app.readers.errors import MAX_REMEDIES, attach_remedies, attach_table_outline, quote_list
from app.readers.limits import MAX_LISTED, MIB, make_expansion_error
from app.readers.options import TableOptions

XLS_SIGNATURE = b"\xd0\xcf\x11\xe0"

_CONVERTER = Path(__file__).with_name("workbook_to_csv.py")
_FORMAT_BY_MEMBER = {"xl/workbook.xml": "xlsx", "xl/workbook.bin": "xlsb", "content.xml": "ods"}
# Address space that the interpreter maps and mostly never uses.
_INTERPRETER_ADDRESS_SPACE = 88 * MIB


def detect_workbook_format(archive: zipfile.ZipFile) -> str | None:
    """Return "xlsx", "xlsb" or "ods" if the archive is a workbook."""
    return next((_FORMAT_BY_MEMBER[name] for name in archive.namelist() if name in _FORMAT_BY_MEMBER), None)


def estimate_converter_memory(uncompressed_size: int) -> int:
    """Return the bytes for a sheet with one cell in fifty filled. calamine stores a sheet as a dense array."""
    return min(8 * MIB + 64 * uncompressed_size, 1024 * MIB - _INTERPRETER_ADDRESS_SPACE)


def open_workbook(options: TableOptions, file_format: str, uncompressed_size: int, max_bytes: int) -> TextSource:
    """Convert `options.sheet`, or else the only sheet that holds a table."""
    if uncompressed_size > max_bytes:
        raise make_expansion_error(max_bytes)
    arguments = {
        "requested_sheet": options.sheet,
        "decimal_mark": options.decimal_mark or ".",
        "max_bytes": min(MIB + 4 * uncompressed_size, max_bytes),
    }
    text, report = run_converter(
        _CONVERTER,
        options.file,
        arguments,
        max_address_space=estimate_converter_memory(uncompressed_size) + _INTERPRETER_ADDRESS_SPACE,
        max_seconds=2 + uncompressed_size // MIB,
    )
    outline = {"sheets": report.get("sheets", [])[:MAX_LISTED]}
    with attach_table_outline(outline):
        _raise_reported_error(report, options.sheet)
    origin = {"format": file_format, "sheet": report["sheet"], **outline}
    return TextSource([lambda: io.BytesIO(text)], "utf-8", origin, delimiter=",", is_converted=True)


def _raise_reported_error(report: dict[str, Any], requested_sheet: str | None) -> None:
    match report:
        case {"fault": "size"}:
            detail = "A sheet spans too many cells. Delete any stray cell far from the table, or save the sheet as CSV."
            raise LimitExceededError("/file", detail)
        case {"fault": "password"}:
            raise TableParseError("/file", "The workbook has a password. Save it without one.")
        case {"fault": "damage"}:
            detail = "This is not a readable workbook, or has a stray cell far from the table. Save the table as CSV."
            raise TableParseError("/file", detail)
        case {"choices": []}:
            raise TableParseError("/file", "The workbook is empty. Send one that holds the table.")
        case {"choices": names}:
            cause = "There is no such sheet" if requested_sheet else "Several sheets hold cells"
            error = TableParseError("/sheet", f"{cause}. Set sheet to one of {quote_list(names)}.")
            raise attach_remedies(error, *({"sheet": name} for name in names[:MAX_REMEDIES]))
        case {"uncalculated_cell": cell}:
            detail = f"The formula in cell {cell} has no stored result. Open the workbook in a spreadsheet and save it."
            raise TableParseError("/file", detail)
