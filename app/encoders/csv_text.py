"""Users' text in CSV cells: quoted as in RFC 4180, and never a spreadsheet formula."""

import re
from collections.abc import Iterable

# A spreadsheet evaluates a cell that starts with one of these characters.
_FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r", "\n")
_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


def escape_formula(text: str) -> str:
    """Prefix an apostrophe if a spreadsheet would evaluate `text`."""
    return f"'{text}" if text.lstrip(" ").startswith(_FORMULA_PREFIXES) else text


def quote_text(text: str) -> str:
    """Return `text` as a quoted cell."""
    return '"{}"'.format(escape_formula(text).replace('"', '""'))


def format_header_row(headings: Iterable[str]) -> bytes:
    """Return the header line. Every heading that is not an ASCII identifier is quoted."""
    cells = (heading if _IDENTIFIER.fullmatch(heading) else quote_text(heading) for heading in headings)
    return f"{','.join(cells)}\n".encode()
