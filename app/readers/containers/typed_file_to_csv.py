"""A converter script (see `converter.py`) that writes a Parquet, Arrow IPC, SPSS, Stata or SAS file as CSV.

The first line of the output is blank and stands for the header; the column names are in the report. It imports
nothing from the application, and each parser only when the format needs it.
"""

import io
import json
import sys
from collections.abc import Iterable, Mapping
from importlib.abc import MetaPathFinder
from typing import Any

lazy import pyarrow as pa
lazy import pyarrow.compute as pc
lazy import pyarrow.parquet as pq
lazy import pyreadstat
lazy from pyarrow import csv

_BATCH_SIZE = 65_536
_MICROSECONDS_PER_DAY = 86_400e6


class FileFaultError(Exception):
    """A defect of the file. The argument is the report's `fault`."""


class _ImportBlocker(MetaPathFinder):
    def __init__(self, names: list[str]) -> None:
        self._names = names

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name in self._names:
            raise ModuleNotFoundError(name=name)


def convert_file(file_format: str, encoding: str | None, max_bytes: int, max_rows: int, catalog_size: int) -> object:
    """Write the table to standard output, and return the report. A SAS catalog of `catalog_size` bytes precedes it."""
    # Arrow imports these if they are installed, which would triple the time of a small file. pyreadstat needs NumPy.
    unused_modules = ["pandas", "numpy"] if file_format in ("parquet", "arrow") else ["pandas"]
    sys.meta_path.insert(0, _ImportBlocker(unused_modules))
    catalog, content = sys.stdin.buffer.read(catalog_size), sys.stdin.buffer.read()
    if file_format == "parquet":
        schema, batches = _open_parquet(content, max_rows)
    elif file_format == "arrow":
        schema, batches = _open_arrow(content)
    else:
        schema, batches = _open_statistical_file(content, catalog, file_format, encoding, max_rows)

    # pandas stores its index after the other columns, under a generated name if it has none.
    index_names = (schema.pandas_metadata or {}).get("index_columns", [])
    order = sorted(range(len(schema)), key=lambda index: schema[index].name not in index_names)
    names = ["" if schema[index].name.startswith("__index_level_") else schema[index].name for index in order]
    if not names:
        raise FileFaultError("damage")

    byte_count = sys.stdout.buffer.write(b"\n")
    row_count = 0
    for batch in batches:
        row_count += batch.num_rows
        if row_count > max_rows:
            raise FileFaultError("rows")
        batch.validate(full=True)
        output = pa.BufferOutputStream()
        table = pa.table([_convert_column(batch.column(index)) for index in order], names=names)
        csv.write_csv(table, output, csv.WriteOptions(include_header=False))
        byte_count += output.tell()
        if byte_count > max_bytes:
            raise FileFaultError("expansion")
        sys.stdout.buffer.write(output.getvalue())
    return {"column_names": names}


def _open_parquet(content: bytes, max_rows: int) -> tuple[Any, Iterable[Any]]:
    file = pq.ParquetFile(pa.BufferReader(content), pre_buffer=False)
    if file.metadata.num_rows > max_rows:
        raise FileFaultError("rows")
    return file.schema_arrow, file.iter_batches(_BATCH_SIZE, use_threads=False)


def _open_arrow(content: bytes) -> tuple[Any, Iterable[Any]]:
    options = pa.ipc.IpcReadOptions(use_threads=False)
    if content.startswith(b"ARROW1"):
        file = pa.ipc.open_file(content, options=options)
        return file.schema, map(file.get_batch, range(file.num_record_batches))
    stream = pa.ipc.open_stream(content, options=options)
    return stream.schema, stream


def _open_statistical_file(
    content: bytes, catalog: bytes, file_format: str, encoding: str | None, max_rows: int
) -> tuple[Any, Iterable[Any]]:
    read_file = getattr(pyreadstat, "read_xport" if file_format == "xpt" else f"read_{file_format}")
    try:
        columns, metadata = read_file(
            io.BytesIO(content), encoding=encoding, row_limit=max_rows + 1, output_format="dict"
        )
        labels = metadata.variable_value_labels
        if catalog:
            formats = pyreadstat.read_sas7bcat(io.BytesIO(catalog), encoding=encoding, output_format="dict")[
                1
            ].value_labels
            labels = {name: formats.get(format_name, {}) for name, format_name in metadata.variable_to_label.items()}
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        is_encoding_error = isinstance(error, UnicodeError) or "encoding" in str(error) or "character set" in str(error)
        raise FileFaultError("encoding" if is_encoding_error else "damage") from None
    table = pa.table({name: _apply_labels(columns.pop(name), labels.get(name, {})) for name in list(columns)})
    return table.schema, table.to_batches(_BATCH_SIZE)


def _apply_labels(values: Any, labels: Mapping[object, str]) -> Any:
    """Replace each code that has a value label. Other values keep their own text."""
    # `from_pandas` makes NaN null; it does not import pandas.
    array = pa.array(values, from_pandas=True)
    if not labels:
        return array
    labelled = pa.array([labels.get(value) or None for value in values], pa.string())
    return pc.coalesce(labelled, array.cast(pa.string()))


def _convert_column(column: Any) -> Any:
    """Return a column that the CSV writer supports, with no line break in any cell."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if pa.types.is_duration(column.type):
        microseconds = column.cast(pa.duration("us"), safe=False).cast(pa.int64())
        return pc.divide(microseconds.cast(pa.float64(), safe=False), _MICROSECONDS_PER_DAY)
    if pa.types.is_integer(column.type) or pa.types.is_float32(column.type) or pa.types.is_float64(column.type):
        return column
    try:
        texts = column.cast(pa.string())
    except pa.ArrowNotImplementedError, pa.ArrowInvalid:
        # Lists, structures and binary values are text that no reader takes for a name or a number.
        return pa.repeat("#VALUE!", len(column))
    # Searching the bytes is far faster than a replacement that finds nothing.
    data = bytes(pa.concat_arrays([texts]).buffers()[2] or b"")
    return pc.replace_substring_regex(texts, r"[\r\n]", " ") if b"\n" in data or b"\r" in data else texts


def _convert_or_report_fault(arguments: str) -> object:
    try:
        return convert_file(**json.loads(arguments))
    except FileFaultError as error:
        return {"fault": error.args[0]}
    except MemoryError:
        return {"fault": "size"}
    except pa.ArrowException, OSError, OverflowError, ValueError:
        return {"fault": "damage"}


if __name__ == "__main__":
    print(json.dumps(_convert_or_report_fault(sys.argv[1])), file=sys.stderr)
