"""Files with typed columns (Parquet, Arrow IPC, SPSS, Stata, SAS), converted to CSV by `typed_file_to_csv.py`."""

import io
import re
from pathlib import Path

from app.core.errors import LimitExceededError, TableParseError
from app.readers.containers.converter import run_converter
from app.readers.containers.text import TableSchema, TextSource
from app.readers.limits import MAX_ROWS, MIB, make_expansion_error
from app.readers.options import TableOptions
from app.readers.values.names import normalize_name

_CONVERTER = Path(__file__).with_name("typed_file_to_csv.py")
_SIGNATURES = {
    "parquet": rb"PAR1[\x00-\x1f]",
    # The file format, or a stream's continuation marker and the length of its schema.
    "arrow": rb"ARROW1\0\0|\xff\xff\xff\xff...\0",
    "sav": rb"\$FL[23]@",
    # Stata 13 and later, or an older format number, byte order and file type.
    "dta": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01",
    "sas7bdat": rb"\0{12}\xc2\xea\x81\x60\xb3\x14\x11\xcf",
    "xpt": rb"HEADER RECORD\*{7}LIB",
}
# Address space that the interpreter, NumPy and Arrow map and mostly never use.
_LIBRARY_ADDRESS_SPACE = 512 * MIB
_LIBRARY_MEMORY = 96 * MIB
_MAX_MEMORY = 1024 * MIB
_MAX_SECONDS = 120


def detect_typed_format(content: bytes) -> str | None:
    """Return the value of `source.format` if `content` begins as one of these formats does."""
    return next((name for name, pattern in _SIGNATURES.items() if re.match(pattern, content, re.DOTALL)), None)


def estimate_converter_memory(file_size: int) -> int:
    """Return the bytes that the child process may need. pyreadstat makes a Python object of every cell."""
    return min(_LIBRARY_MEMORY + 200 * file_size, _MAX_MEMORY)


def open_typed_file(options: TableOptions, file_format: str, max_bytes: int, catalog: bytes = b"") -> TextSource:
    """Convert the file. Value labels replace their codes, dates become ISO 8601, and missing values are blank.

    `catalog` is the sas7bcat file in which SAS keeps the value labels of a sas7bdat file.
    """
    arguments = {
        "file_format": file_format,
        "encoding": options.encoding,
        "max_bytes": max_bytes,
        "max_rows": MAX_ROWS,
        "catalog_size": len(catalog),
    }
    content = catalog + options.file
    max_address_space = estimate_converter_memory(len(content)) + _LIBRARY_ADDRESS_SPACE
    text, report = run_converter(_CONVERTER, content, arguments, max_address_space, _MAX_SECONDS)
    match report:
        case {"fault": "expansion"}:
            raise make_expansion_error(max_bytes)
        case {"fault": "rows"}:
            raise LimitExceededError("/file", f"The limit is {MAX_ROWS:,} rows. Send a subset of the table.")
        case {"fault": "size"}:
            detail = f"The {file_format} file needs too much memory to decode. Remove the columns that are not data."
            raise LimitExceededError("/file", detail)
        case {"fault": "encoding"}:
            raise TableParseError("/encoding", "The file's text cannot be decoded. Set encoding, such as to latin1.")
        case {"fault": _}:
            detail = f"The {file_format} file is damaged, cut short or encrypted. Save it again, or save it as CSV."
            raise TableParseError("/file", detail)
    schema = TableSchema([normalize_name(name) for name in report["column_names"]], header_line_count=1)
    return TextSource(
        [lambda: io.BytesIO(text)], "utf-8", {"format": file_format}, delimiter=",", schema=schema, is_converted=True
    )
