"""Data frames of pandas, Polars or Arrow, recognized without importing those libraries."""

import io
from collections.abc import Mapping
from typing import Any

lazy import pyarrow as pa
lazy from pyarrow.csv import write_csv


def is_frame(value: object) -> bool:
    """Return whether `value` is a data frame or an Arrow table."""
    return hasattr(value, "columns") and hasattr(value, "shape")


def is_pandas_frame(value: object) -> bool:
    """Return whether `value` is a pandas data frame."""
    return is_frame(value) and hasattr(value, "iloc")


def get_columns(frame: Any) -> dict[str, Any]:
    """Return the columns of a frame by name."""
    return {str(name): frame[name] for name in getattr(frame, "column_names", frame.columns)}


def contains_frame(data: object) -> bool:
    """Return whether a request's `data` is a frame, or has one as a member."""
    return is_frame(data) or (isinstance(data, Mapping) and any(map(is_frame, data.values())))


def convert_data_frames(data: Any, member_types: Mapping[str, set[str]]) -> dict[str, Any]:
    """Return a request's `data` with its frames converted.

    A frame that is `data` gives the columns that name a list of `data`, ignoring case and padding. A frame that
    stands for an object, such as the covariates of `survival`, gives all its columns.

    Args:
        member_types: The JSON types that each member of `data` accepts.
    """
    if not is_frame(data):
        return {
            name: get_columns(value) if is_frame(value) and "object" in member_types.get(name, ()) else value
            for name, value in data.items()
        }
    columns = get_columns(data)
    selected = {}
    for name in (name for name, types in member_types.items() if "array" in types):
        matches = [name] if name in columns else [heading for heading in columns if heading.strip().lower() == name]
        if len(matches) > 1:
            raise ValueError(f"The columns {matches} could each be `{name}`. Rename or drop all but one.")
        if matches:
            selected[name] = columns[matches[0]]
    return selected


def encode_frame_as_csv(frame: Any) -> bytes:
    """Return a frame as CSV. A pandas index is its first column, unless it only numbers the rows."""
    if is_pandas_frame(frame):
        has_row_labels = any(name is not None for name in frame.index.names) or frame.index.dtype.kind not in "iu"
        return str(frame.to_csv(index=has_row_labels)).encode()
    sink = io.BytesIO()
    write_csv(pa.table(frame), sink)
    return sink.getvalue()
