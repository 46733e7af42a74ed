"""Server-sent events whose data are one line of JSON."""

from collections.abc import Iterable, Iterator


def encode_event(name: str, json_chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Yield the chunks of one event. Compact JSON contains no line break, so it is a single `data` field."""
    yield f"event: {name}\ndata: ".encode()
    yield from json_chunks
    yield b"\n\n"
