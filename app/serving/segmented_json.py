"""Parsing of a large JSON text in segments, between which other requests can run.

pydantic's parser holds the GIL for a whole call: half a second for 50 MB. So the text is split at commas. Each
segment becomes a document of its own, by reopening the containers that are open at its start and closing those that
are open at its end, and its contents are then appended to those containers.
"""

import secrets
from contextlib import suppress
from typing import Any

import numpy as np
from pydantic_core import from_json

from app.core.cancellation import checkpoint

_SEGMENT_BYTES = 1 << 20
# Random strings, which no request contains. A reopened container starts with a placeholder item, which for an object
# has the first as its key. A container that is closed early ends with the second.
_PLACEHOLDER_KEY, _END_MARKER = secrets.token_hex(16), secrets.token_hex(16)
_OPENERS = {ord("["): b"[", ord("{"): b'{"%s":' % _PLACEHOLDER_KEY.encode()}
_CLOSERS = {ord("["): b',"%s"]' % _END_MARKER.encode(), ord("{"): b',"%s":0}' % _END_MARKER.encode()}


def load_json(text: bytes) -> Any:
    """Parse JSON in which NaN and infinity are numbers, or raise `ValueError`."""
    if len(text) > _SEGMENT_BYTES:
        # After an error, the whole text is parsed, so that the message has the right line and column.
        with suppress(ValueError):
            return _load_segments(text)
    return _parse(text)


def _parse(text: bytes) -> Any:
    return from_json(text, allow_inf_nan=True, cache_strings="keys")


def _load_segments(text: bytes) -> Any:
    start, root = 0, None
    # The opening brackets of the containers that are open at `start`, outermost first, and those containers.
    brackets = b""
    containers: list[Any] = []
    while start < len(text):
        checkpoint()
        stop, next_brackets = _find_segment_end(text, start, brackets)
        prefix = b"".join(_OPENERS[bracket] for bracket in brackets) + (b"0" if start else b"")
        suffix = b"".join(_CLOSERS[bracket] for bracket in reversed(next_brackets))
        segment = _parse(prefix + text[start:stop] + suffix)
        if not start:
            root = segment
        next_containers = _remove_end_markers(segment, len(next_brackets))
        for depth, container in enumerate(containers):
            if depth < len(next_containers) and next_containers[depth] is segment:
                next_containers[depth] = container
            segment = _append_items(container, segment)
        start, brackets, containers = stop, next_brackets, next_containers
    return root


def _find_segment_end(text: bytes, start: int, brackets: bytes) -> tuple[int, bytes]:
    """Return the offset of the comma, or the end of the text, that ends a segment, and the brackets open there.

    Args:
        start: An offset that is not in a string.
        brackets: The opening brackets that are unmatched at `start`.
    """
    length = _SEGMENT_BYTES
    while start + length < len(text):
        structure = _blank_strings(text[start : start + length])
        if (comma_offset := structure.rfind(b",")) > 0:
            return start + comma_offset, _update_brackets(brackets, structure[:comma_offset])
        length *= 2
    return len(text), b""


def _blank_strings(window: bytes) -> bytes:
    """Replace the contents of every string with zero bytes. `window` starts outside a string."""
    if b"\\" in window:
        # Without escaped backslashes and quotes, every quote starts or ends a string.
        window = window.replace(b"\\\\", b"__").replace(b'\\"', b"__")
    codes = np.frombuffer(window, np.uint8)
    run_lengths = np.diff(np.flatnonzero(codes == ord('"')), prepend=0, append=len(codes))
    is_outside_string = np.repeat(np.arange(len(run_lengths)) % 2 == 0, run_lengths)
    return bytes((codes * is_outside_string).data)


def _update_brackets(brackets: bytes, structure: bytes) -> bytes:
    """Return the opening brackets that are unmatched after `brackets` and then `structure`, which has no strings."""
    codes = np.frombuffer(brackets + structure, np.uint8)
    is_opening = (codes == ord("[")) | (codes == ord("{"))
    offsets = np.flatnonzero(is_opening | (codes == ord("]")) | (codes == ord("}")))
    depths = np.where(is_opening[offsets], 1, -1).cumsum()
    min_later_depths = np.minimum.accumulate(depths[::-1])[::-1]
    return bytes(codes[offsets[is_opening[offsets] & (depths == min_later_depths)]])


def _remove_end_markers(segment: Any, depth: int) -> list[Any]:
    """Return the `depth` nested containers that were closed early, outermost first, without their end markers."""
    containers = []
    for _ in range(depth):
        containers.append(segment)
        if isinstance(segment, list) and segment[-1:] == [_END_MARKER]:
            segment.pop()
            segment = segment[-1]
        elif isinstance(segment, dict) and segment.pop(_END_MARKER, None) is not None:
            segment = next(reversed(segment.values()))
        else:
            raise ValueError("A repeated key has changed the order of an object's members.")
    return containers


def _append_items(container: Any, continuation: Any) -> Any:
    """Move the items of a reopened container to the original, and return its placeholder item."""
    if isinstance(container, list):
        placeholder = continuation.pop(0)
        container.extend(continuation)
    else:
        placeholder = continuation.pop(_PLACEHOLDER_KEY)
        container.update(continuation)
    return placeholder
