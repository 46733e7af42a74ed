"""Content negotiation: the format of a response from `?format=` or `Accept`, and its table from `?table=`."""

import re
from collections.abc import Sequence

from app.serving.problems import INVALID_REQUEST, NOT_ACCEPTABLE, Problem

_ARROW_MEDIA_TYPE = "application/vnd.apache.arrow.stream"
# `Accept` selects the first format of a media type, so `arrow_lists` must be requested by name.
MEDIA_TYPES = {
    "json": "application/json",
    "arrow": _ARROW_MEDIA_TYPE,
    "csv": "text/csv",
    "arrow_lists": _ARROW_MEDIA_TYPE,
    "events": "text/event-stream",
}
TABLE_FORMATS = ("arrow", "csv")
_QUOTED_STRING = re.compile(r'"((?:[^"\\]|\\.)*+)"?')
# Java's HTTP client omits the leading 0.
_QUALITY_VALUE = re.compile(r"0?\.\d+|0\.?|1(\.0*)?")


def select_format(formats: Sequence[str], requested: str | None, accept: str) -> str:
    """Return the one of a route's `formats` that `?format=` requests, or else the one that `accept` prefers."""
    if requested is None:
        qualities = _parse_accept(accept.strip(" \t,") or "*/*")
        preferred = max(formats, key=lambda name: _rank_format(name, qualities))
        quality, _ = _rank_format(preferred, qualities)
        requested = preferred if quality > 0 else ""
    if requested.lower() not in formats:
        choices = ", ".join(f"{name} ({MEDIA_TYPES[name]})" for name in formats)
        raise Problem(NOT_ACCEPTABLE, f"The formats of this route are {choices}. Request one with ?format= or Accept.")
    return requested.lower()


def select_table(names: Sequence[str], requested: str | None) -> str | None:
    """Return the table that `?table=` selects from a route's `names`. The default is the first, if there is one."""
    if not requested:
        return names[0] if names else None
    if requested.lower() not in names:
        remedy = f"Use one of {', '.join(names)}." if names else "It has no named tables, so remove ?table=."
        raise Problem(INVALID_REQUEST, f"table: This route has no table {requested[:100]!r}. {remedy}")
    return requested.lower()


def _parse_accept(accept: str) -> dict[str, float]:
    """Return the quality of each media range (RFC 9110, 12.5.1).

    A range with a malformed quality, or with a charset other than UTF-8, is ignored.
    """
    unquoted = _QUOTED_STRING.sub(lambda quoted: re.sub("[,;]", " ", quoted[1]), accept.lower())
    qualities: dict[str, float] = {}
    for entry in unquoted.split(","):
        media_range, *assignments = (token.strip() for token in entry.split(";"))
        parameters = {}
        for assignment in assignments:
            name, _, value = assignment.partition("=")
            parameters[name.strip()] = value.strip()
        quality = parameters.get("q", "1")
        if _QUALITY_VALUE.fullmatch(quality) and parameters.get("charset", "utf-8") in ("utf-8", "utf8"):
            qualities[media_range] = max(float(quality), qualities.get(media_range, 0))
    return qualities


def _rank_format(name: str, qualities: dict[str, float]) -> tuple[float, int]:
    """Return the quality of the most specific media range that matches the format, and its specificity."""
    media_type = MEDIA_TYPES[name]
    media_ranges = (media_type, f"{media_type.split('/')[0]}/*", "*/*")
    # No wildcard selects events: a client that does not name them could not parse them.
    for wildcard_count, media_range in enumerate(media_ranges[:1] if name == "events" else media_ranges):
        if media_range in qualities:
            return qualities[media_range], -wildcard_count
    return 0, 0
