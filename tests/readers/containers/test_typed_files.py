"""Parquet, Arrow IPC, SPSS, Stata and SAS files are read as the same table saved as CSV would be."""

import base64
import datetime
import io
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

from app.core.errors import LimitExceededError, TableParseError
from app.readers import read_table
from app.schemas.common.table_form import TableForm
from tests.support.tables import make_zip, read_incidences

COLUMNS = {
    "name": ['a, "b"', "#2", "line\nbreak"],
    "time": [1.234, None, 3.0],
    "day": [datetime.date(1970, 1, 2), datetime.date(1970, 2, 1), datetime.date(1971, 1, 1)],
}


def write_parquet(table):
    file = io.BytesIO()
    pq.write_table(table, file)
    return file.getvalue()


def write_arrow(table, open_writer):
    file = io.BytesIO()
    with open_writer(file, table.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
        writer.write_table(table, max_chunksize=2)
    return file.getvalue()


def write_file(file_format, directory, columns, **options):
    if file_format == "parquet":
        return write_parquet(pa.table(columns))
    if file_format.startswith("arrow"):
        return write_arrow(pa.table(columns), pa.ipc.new_file if file_format == "arrow" else pa.ipc.new_stream)
    path = Path(directory, "table")
    getattr(pyreadstat, f"write_{file_format.replace('xpt', 'xport')}")(pd.DataFrame(columns), str(path), **options)
    return path.read_bytes()


def open_table(content, max_bytes=1 << 28, **fields):
    return read_table(TableForm(file=content, **fields), max_bytes)


@pytest.mark.parametrize("file_format", ["parquet", "arrow", "arrow stream", "sav", "dta", "sas7bdat", "xpt"])
def test_text_numbers_missing_values_and_dates_survive(file_format, tmp_path):
    table = open_table(write_file(file_format, tmp_path, COLUMNS))
    name, time, day = table.read_columns(name="name", time="time", day="day").values()
    assert name.encode_labels()[1] == ['a, "b"', "#2", "line break"]
    np.testing.assert_array_equal(time.parse_numbers(), [1.234, np.nan, 3])
    assert day.parse_dates().tolist() == [1, 31, 365]
    assert table.describe_source()["format"] == file_format.split()[0]


@pytest.mark.parametrize("file_format", ["sav", "dta"])
def test_value_labels_replace_their_codes(file_format, tmp_path):
    labels = {"arm": {1: "placebo", 2: "treated"}}
    content = write_file(file_format, tmp_path, {"arm": [2, 1, 3]}, variable_value_labels=labels)
    assert open_table(content).read_columns(arm="arm")["arm"].cells.to_pylist() == ["treated", "placebo", "3"]


# The format ARM, in which 1 is placebo and 2 is treated, written by ReadStat. pyreadstat cannot write a catalog.
SAS_CATALOG = zlib.decompress(
    base64.b64decode(
        "eNrt27FqAkEQgOExBDSdgoVdjnsAuQMJpIqLMSGwIngWadVcEQgqckLagKWVr2IdEtIE0vgI9sHCR3BBxcvFXAJHKv8PhmFnZpvdbmFFdt4+"
        "nzrTfG72PMnIybs7Lpxmc7aILSlxJVb+y8pTnnV1o6uXqqm8atP6ifyiYvbr+rWZKy8uRnO1yxHHJrLrtHVedFzHrTkml0w+0/fd4aMAAAAA"
        "AAAAAJDMrfYam2fpP6pzaAAAAAAAAAAAAAD+wce3imrUYv7sHG0imcKe2ssy2k2Fuq+R6bT0H1odv90LVYKB3wr8Oy4VAAAAAHDAVjqKKWg="
    )
)


def test_a_sas_catalog_in_the_same_archive_gives_the_value_labels(tmp_path):
    content = write_file("sas7bdat", tmp_path, {"arm": [2, 1, 3], "dose": [1, 2, 2]}, variable_format={"arm": "ARM"})
    table = open_table(make_zip({"trial.sas7bdat": content, "formats.sas7bcat": SAS_CATALOG}))
    arm, dose = (column.cells.to_pylist() for column in table.read_columns(arm="arm", dose="dose").values())
    assert (arm, dose) == (["treated", "placebo", "3"], ["1", "2", "2"])


def test_a_pandas_index_names_the_rows_and_nested_columns_are_not_data():
    frame = pd.DataFrame({"0": [1, 0], "1": [2, 3], "notes": [[1], [2, 3]]}, index=["A", "B"])
    content = write_parquet(pa.Table.from_pandas(frame))
    assert read_incidences(content, layout="observations_in_rows") == (2, {"0": 1, "1": 2})


def test_a_duration_is_in_days_and_a_category_is_its_text():
    columns = {"time": [datetime.timedelta(hours=36)], "arm": pa.array(["x"]).dictionary_encode()}
    time, arm = open_table(write_parquet(pa.table(columns))).read_columns(time="time", arm="arm").values()
    assert (time.parse_numbers().tolist(), arm.get_cell(0)) == ([1.5], "x")


@pytest.mark.parametrize("file_format", ["parquet", "sav"])
def test_a_truncated_file_is_rejected(file_format, tmp_path):
    with pytest.raises(TableParseError, match="damaged"):
        open_table(write_file(file_format, tmp_path, COLUMNS)[:200])


def test_the_size_limit_applies_to_the_decoded_table():
    with pytest.raises(LimitExceededError, match="expands"):
        open_table(write_parquet(pa.table({"x": np.zeros(100_000)})), max_bytes=10_000)


def test_a_dictionary_that_expands_to_gigabytes_is_rejected():
    column = pa.DictionaryArray.from_arrays(np.zeros(2000, np.int32), ["x" * 1_000_000])
    with pytest.raises(LimitExceededError, match="too much memory"):
        open_table(write_parquet(pa.table({"x": column})))
