"""Normalization, validation and encoding of the names of columns, observations, features and groups."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.core.arrays import Array, Bools, Ints
from app.core.chunks import iterate_chunks
from app.core.errors import LimitExceededError
from app.core.limits import MAX_LABEL_LENGTH
from app.readers.limits import MAX_CHARACTERS, MAX_NAMES
from app.readers.values.cells import MISSING, Cells, concatenate_cells, factorize_cells, is_in, make_cells, to_numpy

_INVISIBLE_CHARACTERS = re.compile("[\u00ad\u200b\ufeff]")
_DITTO_MARKS = ('"', "''", "〃")
# What the `backslashreplace` error handler writes for a byte that cannot be decoded.
_ESCAPED_BYTE = r"\\x[89a-f][0-9a-f]"
_PYTHON_CHUNK_SIZE = 20_000
_ARROW_CHUNK_SIZE = 1_000_000


def normalize_name(name: str) -> str:
    """Remove invisible characters, collapse and trim whitespace, and apply Unicode NFC."""
    visible = name if name.isprintable() else _INVISIBLE_CHARACTERS.sub("", name)
    return unicodedata.normalize("NFC", " ".join(visible.split()))


def fold_spellings(names: Cells) -> Cells:
    """Return one spelling for "Dead.", "dead" and full-width "ｄｅａｄ", and for 1.0 and 1."""
    text = concatenate_cells(names)
    folded = pc.utf8_lower(names if text.isascii() else pc.utf8_normalize(names, "NFKC"))
    if b"." not in text and b"," not in text and text.isascii():
        return folded
    return pc.replace_substring_regex(pc.utf8_rtrim(folded, "."), r"^(-?\d+)[.,]0+$", r"\1")


def normalize_codes(texts: Iterable[str]) -> list[str]:
    """Apply `normalize_name` and `fold_spellings` to Python strings."""
    return to_list(fold_spellings(make_cells(map(normalize_name, texts))))


def normalize_cells(cells: Cells) -> Cells:
    """Apply `normalize_name` to cells that are already trimmed."""
    may_change = pc.or_(pc.invert(pc.ascii_is_printable(cells)), pc.match_substring(cells, "  "))
    names = cells.filter(may_change)
    if not len(names):
        return cells
    normalized = [make_cells(map(normalize_name, chunk)) for chunk in _iterate_string_chunks(names)]
    return pc.replace_with_mask(cells, may_change, pa.concat_arrays(normalized))


def normalize_to_list(cells: Cells) -> list[str]:
    """Normalize cells, and convert them to Python strings."""
    return to_list(normalize_cells(cells))


def to_list(cells: Cells) -> list[str]:
    """Convert cells to Python strings, in cancellable chunks."""
    return list(chain.from_iterable(_iterate_string_chunks(cells)))


def _iterate_string_chunks(cells: Cells) -> Iterator[list[str]]:
    for chunk in iterate_chunks(len(cells), _PYTHON_CHUNK_SIZE):
        yield cells[chunk].to_pylist()


def find_invalid_names(names: Cells) -> dict[str, Bools]:
    """Map each error message to the mask of the names to which it applies."""
    is_too_long = to_numpy(pc.utf8_length(names)) > MAX_LABEL_LENGTH
    has_invalid_byte = to_numpy(pc.match_substring_regex(names, _ESCAPED_BYTE))
    return {
        f"the name is longer than {MAX_LABEL_LENGTH:,} characters. Shorten it.": is_too_long,
        "the name has a byte that is invalid in the file's encoding. Retype it, or set encoding.": has_invalid_byte,
        "this is a ditto mark. Write the name that it stands for.": is_in(names, _DITTO_MARKS),
    }


def encode_names(cells: Cells, missing_values: Sequence[str]) -> tuple[Ints, Cells]:
    """Return each cell's code, and the distinct normalized names in order of first appearance.

    The code of a blank cell, or of one in `missing_values`, is -1.
    """
    # The missing values take the first codes, which are subtracted afterwards.
    names = make_cells(list(dict.fromkeys(("", *missing_values))))
    missing_count = len(names)
    codes: Array = np.empty(len(cells), np.int32)
    for chunk in iterate_chunks(len(cells), _ARROW_CHUNK_SIZE):
        spelling_codes, spellings = factorize_cells(cells[chunk])
        name_codes, names = factorize_cells(pa.concat_arrays([names, normalize_cells(spellings)]))
        # One non-ASCII character can make a Python string four times as large.
        bytes_per_character = np.where(to_numpy(pc.string_is_ascii(names)), 1, 4)
        character_count = to_numpy(pc.utf8_length(names)) @ bytes_per_character
        if len(names) - missing_count > MAX_NAMES or character_count > MAX_CHARACTERS:
            raise LimitExceededError(
                "/file",
                f"The limit is {MAX_NAMES:,} names of one kind, with {MAX_CHARACTERS:,} characters in all. "
                "Check the layout, or send a subset of the table.",
            )
        codes[chunk] = np.maximum(name_codes[-len(spellings) :] - missing_count, -1)[spelling_codes]
    return codes, names.slice(missing_count)


def join_names(components: Sequence[Cells], missing_values: Sequence[str] = MISSING) -> Cells:
    """Join several columns into composite names such as "a | b". A name is blank if every component is missing."""
    if len(components) == 1:
        return components[0]
    escaped = [pc.replace_substring(component, "|", "||") for component in components]
    joined = pc.utf8_trim_whitespace(pc.binary_join_element_wise(*escaped, " | "))
    is_missing = np.all([is_in(component, missing_values) for component in components], axis=0)
    return pc.if_else(is_missing, "", joined)
