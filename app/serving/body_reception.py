"""Reception of a request body, within the limits on its size, its memory and its transfer rate."""

import io
from collections.abc import Awaitable, Callable

from starlette.datastructures import Headers
from starlette.types import Receive

from app.core.cancellation import CancelledError
from app.serving.admission import AdmissionController
from app.serving.problems import BODY_TOO_LARGE, SLOW_BODY, UNSUPPORTED_ENCODING, Problem
from app.settings import MIB, Settings

# The idle timeout applies to each window of this many bytes. A longer body needs a memory reservation.
_WINDOW_BYTES = MIB // 4
# Upper bounds on the memory of parsed JSON, in bytes, for each byte of text and for each value.
PARSED_BYTES_PER_BYTE = 30
_PARSED_BYTES_PER_VALUE = 60


async def receive_body(
    headers: Headers,
    receive: Receive,
    admission: AdmissionController,
    reserve_memory: Callable[[float], Awaitable[None]],
) -> bytes:
    """Return the body of a request.

    Raises:
        Problem: If the body is compressed, too large or too slow.
        CancelledError: If the client disconnects.
    """
    settings = admission.settings
    max_bytes = settings.max_body_bytes
    content_length = int(headers.get("content-length", 0))
    if headers.get("content-encoding", "identity").lower() != "identity":
        raise Problem(UNSUPPORTED_ENCODING, "Send the body uncompressed. An uploaded table may itself be gzipped.")

    body = io.BytesIO()
    has_more, is_reserved = True, False
    while has_more and max(body.tell(), content_length) <= max_bytes:
        if body.tell() >= _WINDOW_BYTES and not is_reserved:
            await reserve_memory(_estimate_parsing_memory(content_length or max_bytes, headers, settings))
            is_reserved = True
        try:
            async with admission.enforce_idle_timeout():
                has_more = await _receive_until(body, min(body.tell() + _WINDOW_BYTES, max_bytes + 1), receive)
        except TimeoutError:
            raise Problem(SLOW_BODY, "The body stopped arriving. Send it again.", {"Connection": "close"}) from None
    if max(body.tell(), content_length) > max_bytes:
        raise Problem(BODY_TOO_LARGE, f"The limit on a body is {max_bytes:,} bytes. Send less; a table may be gzipped.")
    # This shares the buffer, and makes no copy.
    return body.getvalue()


async def _receive_until(body: io.BytesIO, min_size: int, receive: Receive) -> bool:
    """Append to `body` until it has `min_size` bytes or is complete, and return whether more will follow."""
    while body.tell() < min_size:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise CancelledError
        body.write(message.get("body", b""))
        if not message.get("more_body", False):
            return False
    return True


def _estimate_parsing_memory(body_size: int, headers: Headers, settings: Settings) -> int:
    if headers.get("content-type", "").lower().startswith("multipart/"):
        return 3 * body_size
    return 2 * body_size + min(body_size * PARSED_BYTES_PER_BYTE, settings.max_json_values * _PARSED_BYTES_PER_VALUE)
