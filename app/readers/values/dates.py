"""Calendar dates, parsed to days since 1970-01-01."""

import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime

import numpy as np

from app.core.arrays import Floats
from app.core.cancellation import checkpoint
from app.core.errors import TableParseError
from app.readers.errors import quote_text

DATE = r"(\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|\d{1,2}[- ][a-z]{3,9}[- ]\d{2,4}|[a-z]{3,9} \d{1,2},? \d{4})([ T].*)?"

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DATE_FIELDS = re.compile(r"(\w{1,9})[-/. ](\w{1,9}),?[-/. ](\d{1,4})(?:[ T](.+))?", re.ASCII)
# The regex groups of the year, month and day in year-month-day, day-month-year and month-day-year dates.
_FIELD_ORDERS = ((1, 2, 3), (3, 2, 1), (3, 1, 2))
_SECONDS_PER_DAY = 86_400


def parse_days(texts: Sequence[str], make_error: Callable[[int, str], TableParseError]) -> Floats:
    """Parse dates that share one order of day, month and year. A time with no zone is UTC.

    Args:
        texts: The dates, with four-digit years and an optional time of day.
        make_error: Builds the error for an index of `texts` and a message.

    Raises:
        TableParseError: No order fits every date, or two orders fit and give different days.
    """
    candidates = [_parse_valid_prefix(texts, order) for order in _FIELD_ORDERS]
    days = max(candidates, key=len)
    remedy = "Write dates as 2024-01-31."
    if len(days) < len(texts):
        invalid = quote_text(texts[len(days)])
        raise make_error(len(days), f"{invalid} is not a date like the others, with a year of four digits. {remedy}")
    for candidate in candidates:
        if len(candidate) == len(days) and candidate != days:
            index = int(np.not_equal(candidate, days).argmax())
            raise make_error(index, f"{quote_text(texts[index])} may have the day or the month first. {remedy}")
    return np.array(days)


def _parse_valid_prefix(texts: Sequence[str], field_order: tuple[int, int, int]) -> list[float]:
    """Parse `texts` up to the first that is not a date in this order."""
    days = []
    for text in texts:
        checkpoint()
        fields = _DATE_FIELDS.fullmatch(text)
        if not fields:
            break
        year, month, day = fields.group(*field_order)
        # ISO 8601 needs two digits for the hour.
        time = re.sub(r"^(?=\d:)", "0", fields[4] or "00:00")
        try:
            month_number = int(month) if month.isdigit() else _MONTHS.index(month[:3].lower()) + 1
            instant = datetime.fromisoformat(f"{year}-{month_number:02}-{day:0>2}T{time}")
        except ValueError:
            break
        days.append(instant.replace(tzinfo=instant.tzinfo or UTC).timestamp() / _SECONDS_PER_DAY)
    return days
