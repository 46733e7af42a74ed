"""Decoding of bytes into blocks of UTF-8 text in which every line ends with a line feed."""

import codecs
import io
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import IO

import chardet
import numpy as np

from app.core.cancellation import checkpoint
from app.core.errors import InvalidInputError, LimitExceededError, TableParseError
from app.readers.errors import attach_remedies, quote_text
from app.readers.limits import MAX_CHARACTERS, MAX_ROWS, MIB, make_expansion_error, make_row_length_error

# Opens a file from its start.
type Opener = Callable[[], IO[bytes]]

# With more candidates, chardet takes short Western European tables for Czech, Korean or Thai.
_CANDIDATE_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1251", "cp932"),
)
_NON_FILE_CODECS = {"idna", "punycode", "raw-unicode-escape", "undefined", "unicode-escape"}
# Byte order marks, and the control characters that the row parser reserves.
_REMOVED_CHARACTERS = "\ufeff\0\x1a\x1e\x1f"
# The first block is parsed several times to find the header. Later blocks are larger, which is faster.
_FIRST_BLOCK_SIZE = MIB // 2
_BLOCK_SIZE = 2 * MIB


@dataclass(frozen=True)
class TableSchema:
    """What a container states about its table, so that none of it is inferred from the text.

    Attributes:
        header_line_count: The number of lines at the top of each file that are not data.
        aliases: Further lower-case names by which a column can be requested, with its index.
        defaults: By column index, the value of a blank cell.
        key_index: The column that links a Darwin Core record to its event.
        has_comments: Whether the text may include comments or notes among its rows.
    """

    column_names: Sequence[str]
    header_line_count: int
    aliases: Mapping[str, int] = field(default_factory=dict)
    defaults: Mapping[int, str] = field(default_factory=dict)
    key_index: int = 0
    has_comments: bool = False


@dataclass(frozen=True)
class TextSource:
    """The text of one table, which can be streamed any number of times.

    Attributes:
        openers: The files that hold the rows, in order.
        origin: The fields of the response's `source` that describe the container.
        delimiter: The cell delimiter, if the container states it.
        quote_character: The character that encloses a cell, or "" if cells are never quoted.
        events: The table of sampling events, if a Darwin Core archive has one.
        is_converted: Whether a converter wrote the text, so that its quoting is well-formed.
    """

    openers: Sequence[Opener]
    encoding: str
    origin: dict[str, object]
    delimiter: str | None = None
    quote_character: str = '"'
    schema: TableSchema | None = None
    events: TextSource | None = None
    is_converted: bool = False

    def iterate_blocks(self) -> Iterator[bytes]:
        """Yield complete lines. An undecodable byte is escaped, and is an error only in a cell that is read."""
        # ASCII describes only the sample that was examined.
        encoding = "utf-8" if self.encoding == "ascii" else self.encoding
        try:
            for opener in self.openers:
                with io.TextIOWrapper(opener(), encoding, "backslashreplace") as stream:
                    for _ in range(self.schema.header_line_count if self.schema else 0):
                        stream.readline()
                    yield from _iterate_line_blocks(stream)
        except UnicodeError:
            raise TableParseError("/encoding", f"The text is not {encoding}. Set encoding to the right one.") from None


def _iterate_line_blocks(stream: IO[str]) -> Iterator[bytes]:
    block_size = _FIRST_BLOCK_SIZE
    while block := stream.read(block_size):
        checkpoint()
        if not block.endswith("\n"):
            block += stream.readline().removesuffix("\n") + "\n"
        for character in _REMOVED_CHARACTERS:
            if character in block:
                block = block.replace(character, "")
        yield block.encode(errors="backslashreplace")
        block_size = _BLOCK_SIZE


def open_text(openers: Sequence[Opener], file_format: str, encoding: str | None, max_bytes: int) -> TextSource:
    """Check the size limits, and resolve or detect the encoding.

    Args:
        openers: The files that hold the text.
        file_format: The value of `source.format`.
        encoding: The declared codec name, or None to detect it.
        max_bytes: The limit on the total decompressed size.
    """
    sample = _check_limits_and_sample(openers, max_bytes)
    encoding = _resolve_encoding(encoding) if encoding else _detect_encoding(sample)
    return TextSource(openers, encoding, {"format": file_format, "encoding": encoding})


def count_lines(content: bytes) -> int:
    """Count the line feeds in `content`, or its carriage returns if it has none."""
    terminator = ord("\n" if b"\n" in content else "\r")
    return int(np.count_nonzero(np.frombuffer(content, np.uint8) == terminator))


def _check_limits_and_sample(openers: Sequence[Opener], max_bytes: int) -> bytes:
    """Stream the files once, and return the first chunk that is not ASCII, or else the first chunk."""
    sample = b""
    byte_count = line_count = line_length = 0
    for opener in openers:
        with opener() as stream:
            while chunk := stream.read(_FIRST_BLOCK_SIZE):
                checkpoint()
                if not sample or (sample.isascii() and not chunk.isascii()):
                    sample = chunk
                chunk_line_count = count_lines(chunk)
                byte_count += len(chunk)
                line_count += chunk_line_count
                line_length = 0 if chunk_line_count else line_length + len(chunk)
                if byte_count > max_bytes:
                    raise make_expansion_error(max_bytes)
                if line_count > MAX_ROWS:
                    detail = f"The limit is {MAX_ROWS:,} rows. Remove blank rows and rows of zeros."
                    raise LimitExceededError("/file", detail)
                if line_length > MAX_CHARACTERS:
                    raise make_row_length_error(line_count + 1)
    return sample


def _resolve_encoding(name: str) -> str:
    try:
        encoding = codecs.lookup(name).name
        # Encoding a string fails for codecs such as base64, which are not text encodings.
        if encoding not in _NON_FILE_CODECS and "a".encode(encoding):
            return encoding
    except LookupError, ValueError:
        pass
    detail = f"There is no encoding {quote_text(name)}. Give one such as utf-8, cp1250 or shift_jis."
    raise InvalidInputError("/encoding", detail)


def _detect_encoding(sample: bytes) -> str:
    encoding = chardet.detect(
        sample,
        max_bytes=_FIRST_BLOCK_SIZE,
        include_encodings=_CANDIDATE_ENCODINGS,
        no_match_encoding=None,
        compat_names=False,
    )["encoding"]
    if encoding is None:
        detail = (
            "The file is not in a supported format, nor text in a recognised encoding. Set encoding to its own, such "
            "as cp1250 or mac_roman, or save it as CSV in UTF-8."
        )
        raise attach_remedies(TableParseError("/encoding", detail), {"encoding": "utf-8"}, {"encoding": "cp1252"})
    return encoding
