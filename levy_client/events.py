"""A parser of server-sent events."""

from collections.abc import Iterable, Iterator


def iterate_events(chunks: Iterable[bytes]) -> Iterator[tuple[str, bytes]]:
    """Yield the name and the data of each event. As the specification requires, an unterminated one is discarded."""
    name = "message"
    data_lines: list[bytes] = []
    for line in _iterate_lines(chunks):
        field, _, value = line.partition(b":")
        if field == b"event":
            name = value.strip().decode()
        elif field == b"data":
            data_lines.append(value.removeprefix(b" "))
        elif not line:
            if data_lines:
                yield name, b"\n".join(data_lines)
            name, data_lines = "message", []


def _iterate_lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Split at LF or CRLF. httpx's `iter_lines` also splits at U+2028 and U+0085, which a label may contain."""
    fragments: list[bytes] = []
    for chunk in chunks:
        *line_ends, remainder = chunk.split(b"\n")
        for line_end in line_ends:
            yield b"".join([*fragments, line_end]).removesuffix(b"\r")
            fragments.clear()
        fragments.append(remainder)
