"""The `Levy-Warnings` header, which carries a response's warnings when its body is a table."""

import json
from collections.abc import Sequence

# nginx's default buffer holds 4 KiB for all the headers of a response.
MAX_HEADER_BYTES = 3000
_OMISSION_NOTICE = "Warnings omitted from this header: {count}. Request format=json for all of them."
_ELLIPSIS = "..."


def format_warnings_header(warnings: Sequence[str]) -> str:
    """Return a JSON array of strings in printable ASCII, of at most `MAX_HEADER_BYTES`.

    The first warning that does not fit is truncated, and a last item counts those that follow it.
    """
    if len(header := json.dumps(warnings)) <= MAX_HEADER_BYTES:
        return header
    remaining_bytes = MAX_HEADER_BYTES - len(json.dumps([_ELLIPSIS, _OMISSION_NOTICE.format(count=len(warnings))]))
    included: list[str] = []
    for warning in warnings:
        # The brackets of a one-item array have the length of a separator.
        encoded_length = len(json.dumps([warning]))
        if encoded_length > remaining_bytes:
            included.append(_truncate_text(warning, remaining_bytes) + _ELLIPSIS)
            break
        included.append(warning)
        remaining_bytes -= encoded_length
    if omitted_count := len(warnings) - len(included):
        included.append(_OMISSION_NOTICE.format(count=omitted_count))
    return json.dumps(included)


def _truncate_text(text: str, max_bytes: int) -> str:
    """Return the longest prefix of `text` whose JSON escapes take at most `max_bytes`."""
    for index, character in enumerate(text):
        max_bytes -= len(json.dumps(character)) - 2
        if max_bytes < 0:
            return text[:index]
    return text
