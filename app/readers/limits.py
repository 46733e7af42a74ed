"""Limits that bound the time and memory of reading a table."""

from app.core.errors import LimitExceededError
from app.core.limits import MAX_FEATURES

MIB = 1 << 20

MAX_ROWS = 10_000_000
# Distinct names of features, and of observations.
MAX_NAMES = MAX_FEATURES
MAX_COLUMNS = MAX_NAMES + 1000
# Characters in one row, and in all the distinct names of one column.
MAX_CHARACTERS = 40_000_000
# Cells of a wide table that are neither zero nor blank.
MAX_PRESENCES = 30_000_000
# Every integer up to this one is a float.
MAX_EXACT_INTEGER = 2**53
# Members of a zip archive.
MAX_MEMBERS = 10_000
# Length of the lists of names in `source` and in errors.
MAX_LISTED = 300
# Length of the previews `row_names`, `first_observations` and `first_features`.
PREVIEW_LENGTH = 5


def make_expansion_error(max_bytes: int) -> LimitExceededError:
    """Return the error for a file whose decompressed size exceeds `max_bytes`."""
    return LimitExceededError(
        "/file",
        f"The file expands to more than the limit of {max_bytes:,} bytes. "
        "Remove the columns that are not data, or send the non-zero cells in the long layout.",
    )


def make_row_length_error(row_number: int) -> LimitExceededError:
    """Return the error for a row that exceeds `MAX_COLUMNS` or `MAX_CHARACTERS`."""
    return LimitExceededError(
        "/file",
        f"Row {row_number} exceeds the limit of {MAX_COLUMNS:,} cells or {MAX_CHARACTERS:,} characters. "
        "Send the table in the long layout.",
    )
