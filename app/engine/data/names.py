"""Names of groups, covariates and levels, in messages."""

from collections.abc import Sequence

_MAX_LISTED_NAMES = 10


def format_names(names: Sequence[str]) -> str:
    """Return the first few names, quoted, for a message."""
    suffix = f" and {len(names) - _MAX_LISTED_NAMES:,} more" if len(names) > _MAX_LISTED_NAMES else ""
    return ", ".join(map(repr, names[:_MAX_LISTED_NAMES])) + suffix
