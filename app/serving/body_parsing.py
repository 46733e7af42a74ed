"""Parsers of request bodies: JSON and multipart forms, to plain dictionaries."""

import codecs
import io
import math
from collections.abc import Collection
from threading import Event
from typing import Any, cast

from python_multipart import FormParser
from python_multipart.multipart import Field, File, parse_options_header

from app.core.chunks import iterate_chunks
from app.core.errors import InvalidInputError, LimitExceededError
from app.serving.segmented_json import load_json

# A list or an object takes about as much time and memory to parse as this many numbers.
_VALUES_PER_CONTAINER = 4
_MAX_FORM_PARTS = 1100
_CHUNK_BYTES = 1 << 18


def parse_json(body: bytes, max_values: int, pointer: str = "") -> Any:
    """Parse JSON of at most about `max_values` values. NaN and infinity pass, so that validation can locate them.

    Args:
        pointer: The JSON pointer of the form field that holds the text, if it is not the whole body.
    """
    if len(body) * _VALUES_PER_CONTAINER > max_values:
        value_count = sum(_estimate_value_count(body[chunk]) for chunk in iterate_chunks(len(body), _CHUNK_BYTES))
        if value_count > max_values:
            raise LimitExceededError(
                "",
                f"The body has about {value_count:,} values, counting {_VALUES_PER_CONTAINER} for each list or object, "
                f"and the limit is {max_values:,}. Send shorter lists.",
            )
    try:
        return load_json(body.removeprefix(codecs.BOM_UTF8))
    except ValueError as error:
        subject = "This field" if pointer else "The body"
        detail = f"{subject} is not valid JSON: {error}. Send a JSON object in UTF-8."
        raise InvalidInputError(pointer, detail) from None


def _estimate_value_count(text: bytes) -> int:
    return text.count(b",") + _VALUES_PER_CONTAINER * (text.count(b"[") + text.count(b"{"))


def parse_form(body: bytes, content_type: str, file_fields: Collection[str]) -> dict[str, Any]:
    """Parse a multipart form. A file is bytes, any other field is text, and a repeated field is a list."""
    fields: dict[str, list[bytes | str]] = {}
    for part in _parse_multipart(body, content_type):
        name = (part.field_name or b"").decode(errors="replace")
        if isinstance(part, File):
            # Unlike read(), this makes no copy.
            value: bytes | str = cast(io.BytesIO, part.file_object).getvalue()
            if not value and not part.file_name:
                continue  # A browser sends an empty file input in this way.
        elif name in file_fields and part.value:
            # Generated clients send a file without a file name. A single line is a path that was sent by mistake.
            value = part.value
            if value.decode(errors="replace").isprintable():
                remedy = f"Attach the file, as curl -F {name}=@table.csv does."
                raise InvalidInputError(f"/{name}", f"This is text, not an upload. {remedy}")
        else:
            value = (part.value or b"").decode(errors="replace")
        fields.setdefault(name, []).append(value)
    return {name: values[0] if len(values) == 1 else values for name, values in fields.items()}


def _parse_multipart(body: bytes, content_type: str) -> list[Field | File]:
    parts: list[Field | File] = []
    reached_end = Event()

    def append_part(part: Field | File) -> None:
        if len(parts) >= _MAX_FORM_PARTS:
            raise LimitExceededError("", f"The limit is {_MAX_FORM_PARTS:,} form fields. Send fewer.")
        parts.append(part)

    remedy = "Send multipart/form-data, as curl -F file=@table.csv -F layout=long does."
    media_type, options = parse_options_header(content_type)
    if media_type.lower() != b"multipart/form-data":
        raise InvalidInputError("", f"The body is not a multipart form. {remedy}")
    try:
        parser = FormParser(
            "multipart/form-data",
            on_field=append_part,
            on_file=append_part,
            on_end=reached_end.set,
            boundary=options.get(b"boundary"),
            config={"MAX_MEMORY_FILE_SIZE": math.inf},
        )
        for chunk in iterate_chunks(len(body), _CHUNK_BYTES):
            parser.write(body[chunk])
        parser.finalize()
    except ValueError:
        raise InvalidInputError("", f"The form is malformed. {remedy}") from None
    if not reached_end.is_set():
        raise InvalidInputError("", "The form has no closing boundary, so it may be truncated. Send it again.")
    return parts
