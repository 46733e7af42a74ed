"""Context for reader errors: an outline of the file, and form fields that would resolve the error."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from app.core.errors import LevyError

# Form fields for the next request. A list is appended to the values already sent, and None removes the field.
type Remedy = Mapping[str, object]

MAX_REMEDIES = 20
_MAX_QUOTED_LENGTH = 80


def attach_remedies[Error: LevyError](error: Error, *remedies: Remedy) -> Error:
    """Set the `remedies` member of the problem document, most likely remedy first, and return `error`."""
    if remedies:
        error.members["remedies"] = remedies
    return error


@contextmanager
def attach_table_outline(outline: Mapping[str, object]) -> Iterator[None]:
    """Merge `outline` into the `table` member of any error raised in the block. Inner blocks take precedence."""
    try:
        yield
    except LevyError as error:
        error.members["table"] = {**outline, **error.members.get("table", {})}
        raise


def truncate_text(text: str) -> str:
    """Limit `text` to 80 characters, ending in an ellipsis if it was longer."""
    return text if len(text) <= _MAX_QUOTED_LENGTH else text[: _MAX_QUOTED_LENGTH - 1] + "…"


def quote_text(text: str) -> str:
    """Truncate and quote `text` for an error message."""
    return f"'{truncate_text(text)}'"


def quote_list(texts: Sequence[str], max_count: int = 20) -> str:
    """Quote the first `max_count` of `texts`, and count the remainder."""
    quoted = ", ".join(map(quote_text, texts[:max_count]))
    return f"{quoted} and {len(texts) - max_count:,} more" if len(texts) > max_count else quoted
