"""Reading of Arrow responses."""

import json
from typing import Any

import pyarrow as pa

from levy_client.errors import IncompleteAnswer

# Arrow's reader accepts a stream that is truncated between two batches, so this marker is checked too.
_END_OF_STREAM = b"\xff\xff\xff\xff\x00\x00\x00\x00"


def read_arrow_stream(content: bytes | bytearray) -> tuple[Any, dict[str, Any]]:
    """Return the table of an IPC stream, and the JSON metadata of its schema."""
    try:
        table = pa.ipc.open_stream(pa.py_buffer(content)).read_all()
    except (pa.ArrowInvalid, OSError) as error:
        raise IncompleteAnswer("The Arrow stream is corrupt or truncated. Send the request again.") from error
    if not content.endswith(_END_OF_STREAM):
        raise IncompleteAnswer("The Arrow stream is truncated. Send the request again.")
    return table, json.loads((table.schema.metadata or {}).get(b"levy", b"{}"))
