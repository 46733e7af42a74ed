"""A converter script (see `converter.py`) that writes one sheet of a workbook as CSV.

It imports nothing from the application, so that it starts quickly and fits a small memory limit.
"""

import csv
import io
import json
import posixpath
import re
import sys
import zipfile
import zlib
from xml.etree import ElementTree

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

# Libraries write formulas without results, which calamine reads as blank. A text result may be empty.
_UNCALCULATED_CELL = re.compile(
    rb'<c r="(\w{1,12})"(?![^<>]*t="str")[^<>]*><f(?: [^<>]*)?>[^<]*</f>(?:<v ?/>|<v></v>)?</c>'
)
_DOCUMENTATION_SHEET = re.compile(r"read[ _]?me|meta[ _]?data|notes|info|about|legend|contents|citation", re.IGNORECASE)
_CHUNK_SIZE = 1 << 20
_CHUNK_OVERLAP = 10_000


def convert_workbook(requested_sheet: str | None, decimal_mark: str, max_bytes: int) -> object:
    """Write the selected sheet to standard output, and return the report."""
    content = sys.stdin.buffer.read()
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    report = {"sheets": [sheet.name for sheet in sheets]}
    if requested_sheet:
        key = requested_sheet.strip().casefold()
        names = [sheet.name for sheet in sheets if sheet.name.strip().casefold() == key]
    else:
        names = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    if not names:
        return report | {"choices": report["sheets"]}
    if len(names) > 1:
        names = [name for name in names if workbook.get_sheet_by_name(name, load_merged_cells=False).height]
        names = [name for name in names if not _DOCUMENTATION_SHEET.fullmatch(name)] or names
    if len(names) != 1:
        return report | {"choices": names}
    if content.startswith(b"PK") and (cell := _find_uncalculated_cell(content, names[0])):
        return report | {"uncalculated_cell": cell}
    _write_sheet(workbook.get_sheet_by_name(names[0], load_merged_cells=False), decimal_mark, max_bytes)
    return report | {"sheet": names[0]}


def _find_uncalculated_cell(content: bytes, sheet_name: str) -> str | None:
    """Return the reference of the first formula with no stored result in one sheet of an xlsx file."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            return None
        with archive.open(_find_sheet_member(archive, sheet_name)) as stream:
            overlap = b""
            while chunk := stream.read(_CHUNK_SIZE):
                xml = overlap + chunk
                if b"</f>" in xml and (match := _UNCALCULATED_CELL.search(xml)):
                    return match[1].decode()
                overlap = chunk[-_CHUNK_OVERLAP:]
    return None


def _find_sheet_member(archive: zipfile.ZipFile, sheet_name: str) -> str:
    """Follow the workbook's relationships from a sheet's name to its XML part, whose path ignores letter case."""
    workbook = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    relationships = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {relationship.get("Id"): relationship.get("Target", "") for relationship in relationships}
    sheets = {sheet.get("name"): sheet.attrib for sheet in workbook.iterfind("{*}sheets/{*}sheet")}
    attributes = {name.rpartition("}")[2]: value for name, value in sheets[sheet_name].items()}
    path = posixpath.normpath(posixpath.join("/xl", targets[attributes["id"]])).lstrip("/")
    return {name.lower(): name for name in archive.namelist()}[path.lower()]


def _write_sheet(sheet: CalamineSheet, decimal_mark: str, max_bytes: int) -> None:
    if sheet.start is None:
        return
    # `iter_rows` yields the empty rows above the table, but not the empty columns before it.
    margin = [""] * sheet.start[1]
    byte_count = 0
    with open(sys.stdout.fileno(), "w", encoding="utf-8", newline="", closefd=False) as output:
        writer = csv.writer(output, lineterminator="\n")
        for row in sheet.iter_rows(preserve_errors=True):
            is_blank = row.count("") == len(row)
            cells = [] if is_blank else margin + [_format_cell(cell, decimal_mark) for cell in row]
            byte_count += writer.writerow(cells)
            if byte_count > max_bytes:
                raise MemoryError


def _format_cell(cell: object, decimal_mark: str) -> object:
    if isinstance(cell, float):
        return int(cell) if cell.is_integer() else repr(cell).replace(".", decimal_mark)
    if isinstance(cell, str):
        return " ".join(cell.split())
    return cell.value if isinstance(cell, CellError) else cell


def _convert_or_report_fault(arguments: str) -> object:
    try:
        return convert_workbook(**json.loads(arguments))
    except MemoryError:
        return {"fault": "size"}
    except PasswordError:
        return {"fault": "password"}
    except CalamineError, EOFError, KeyError, ElementTree.ParseError, zipfile.BadZipFile, zlib.error:
        return {"fault": "damage"}
    except Exception, KeyboardInterrupt:
        raise
    except BaseException:
        # A Rust panic, which some damaged files cause in calamine.
        return {"fault": "damage"}


if __name__ == "__main__":
    print(json.dumps(_convert_or_report_fault(sys.argv[1])), file=sys.stderr)
