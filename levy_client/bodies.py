"""Request bodies, as JSON or a multipart form, from Python's arrays, data frames and files."""

import datetime
import json
import math
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

lazy import numpy as np
lazy import orjson

from levy_client.frames import encode_frame_as_csv, is_frame


def encode_json(value: object) -> str:
    """Serialize a request. NaN is sent as it is, for the service to locate: null could pass for an omitted field."""
    if isinstance(value, Mapping):
        return "{" + ",".join(f"{json.dumps(str(name))}:{encode_json(item)}" for name, item in value.items()) + "}"
    if hasattr(value, "__array__") and (array := np.asanyarray(value)).ndim and _is_finite_numeric(array):
        # orjson is ten times as fast on arrays, but would write NaN as null.
        return orjson.dumps(np.ascontiguousarray(array), option=orjson.OPT_SERIALIZE_NUMPY).decode()
    return json.dumps(value, default=_make_serializable, separators=(",", ":"))


def build_form(fields: Mapping[str, Any], form_fields: Mapping[str, Any]) -> dict[str, Any]:
    """Return httpx's `files` and `data` for a form. Any field that the form lacks goes into its `request`.

    Args:
        form_fields: The schema of each field of the route's form.
    """
    files, texts, request = {}, {}, {}
    for name, value in fields.items():
        if form_fields.get(name, {}).get("format") == "binary":
            files[name] = _read_file(value)
        elif name in form_fields or "request" not in form_fields:
            texts[name] = _format_form_value(value)
        else:
            request[name] = value
    if request:
        texts["request"] = encode_json(request)
    return {"files": files, "data": texts}


def _is_finite_numeric(array: Any) -> bool:
    return array.dtype in (np.float64, np.int64) and not np.ma.is_masked(array) and bool(np.isfinite(array).all())


def _make_serializable(value: Any) -> Any:
    if isinstance(value, datetime.date):
        return value.isoformat()
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "__array__"):
        return _convert_array(np.asanyarray(value))
    if isinstance(value, Iterable) and not isinstance(value, bytes):
        return list(value)
    if _is_missing(value):
        return math.nan
    raise TypeError(f"A {type(value).__name__} cannot be sent in this field. Give a table as file=.")


def _convert_array(array: Any) -> Any:
    if array.dtype.kind == "m":
        raise TypeError("A duration has no unit here. Divide it by one, such as numpy.timedelta64(1, 'D').")
    if array.dtype.kind == "M":
        array = np.datetime_as_string(array, "auto")
    values = array.tolist()
    if array.dtype.kind == "O" and array.ndim == 1:
        # pandas marks a missing label with NaN or NA.
        return [None if _is_missing(item) else item for item in values]
    # tolist() leaves an extended-precision number as it is.
    return float(values) if isinstance(values, np.floating) else values


def _is_missing(value: object) -> bool:
    return math.isnan(value) if isinstance(value, float) else type(value).__name__ == "NAType"


def _format_form_value(value: object) -> str | list[str]:
    """Return the text of a form field. A list becomes a repeated field."""

    def format_item(item: object) -> str:
        return item if isinstance(item, str) else encode_json(item)

    json_value = json.loads(encode_json(value))
    return [format_item(item) for item in json_value] if isinstance(json_value, list) else format_item(json_value)


def _read_file(table: Any) -> bytes:
    """Return all the bytes of a table, so that they can be sent again after a 503."""
    if isinstance(table, str | os.PathLike):
        return Path(table).expanduser().read_bytes()
    if is_frame(table):
        return encode_frame_as_csv(table)
    content = table.read() if hasattr(table, "read") else table
    if not isinstance(content, str | bytes | bytearray | memoryview):
        raise TypeError(f"A {type(table).__name__} is not a table. Give a path, an open file, bytes or a data frame.")
    return content.encode() if isinstance(content, str) else bytes(content)
