"""The event column: which of its codes are events, competing causes and censored times."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from app.core.arrays import Array, Bools, Ints
from app.core.errors import InvalidInputError, TableParseError
from app.readers import Column
from app.readers.errors import MAX_REMEDIES, attach_remedies, quote_list, quote_text
from app.readers.lifetimes.filters import can_exclude_unknown_statuses, make_missing_value_error
from app.readers.lifetimes.vocabulary import (
    CENSORED_LABELS,
    CENSORING_TOKENS,
    EVENT_LABELS,
    EVENT_TOKENS,
    NEUTRAL_TOKENS,
    NO,
    YES,
    split_heading,
)
from app.readers.values.names import normalize_codes

# Each normalized code, and its first spelling in the file.
type Labels = Mapping[str, str]


class Events(NamedTuple):
    """The classified rows of the event column.

    Attributes:
        is_event: Whether each row has an event.
        causes: With competing causes, a label for each event and None for each censored row.
        event_labels: The column's distinct values that were read as events, as the file spells them.
        censored_labels: Those that were read as censored.
    """

    is_event: Bools
    causes: Array | None
    event_labels: list[str]
    censored_labels: list[str]
    warnings: list[str]


def parse_events(column: Column, statuses: Ints, event_values: Sequence[str], censored_values: Sequence[str]) -> Events:
    """Classify the rows. `statuses` comes from `encode_statuses`, and the values from the form."""
    indices, spellings = column.encode_labels()
    codes = [*normalize_codes(spellings), ""]
    labels: dict[str, str] = {}
    for code, spelling in zip(codes, spellings, strict=False):
        labels.setdefault(code, spelling)
    event_codes, censored_codes = set(normalize_codes(event_values)), set(normalize_codes(censored_values))
    is_named = np.isin(codes, list(event_codes | censored_codes))[indices] & (indices >= 0)
    error = (
        find_unknown_status(column, statuses, is_named)
        or find_absent_code(column, labels, event_values, "event_value")
        or find_absent_code(column, labels, censored_values, "censored_value")
        or find_unclassified_code(column, labels, event_codes, censored_codes)
        or (None if event_codes or censored_codes else find_ambiguous_codes(column, labels))
    )
    if error:
        raise error
    has_causes = bool(censored_codes) and not event_codes
    event_codes = event_codes or (labels.keys() - censored_codes if has_causes else set(YES | EVENT_LABELS))
    is_event = np.isin(codes, list(event_codes))[indices]
    causes = None
    if has_causes and len(event_codes) > 1:
        causes = np.array([labels[code] if code in event_codes else None for code in codes], object)[indices]
    warnings = []
    events = [label for code, label in labels.items() if code in event_codes]
    censored = [label for code, label in labels.items() if code not in event_codes]
    if len(censored) > 1 and not censored_codes and not labels.keys() - event_codes <= NO | CENSORED_LABELS:
        warnings.append(
            f"These were all read as censored: {quote_list(censored)}. If one is a competing event, such as death, one "
            "minus the curve overstates the incidence: set censored_value in place of event_value."
        )
    return Events(is_event, causes, events, censored, warnings)


def find_unknown_status(column: Column, statuses: Ints, is_named: Bools) -> TableParseError | None:
    """Report a blank, an "unknown" or a missing-value code that the form does not classify."""
    is_unknown = (statuses < 0) & ~is_named
    if not is_unknown.any():
        return None
    return make_missing_value_error(column, is_unknown, can_exclude=can_exclude_unknown_statuses(statuses))


def find_absent_code(column: Column, labels: Labels, values: Sequence[str], field: str) -> InvalidInputError | None:
    """Report a value that is in no row, unless the table plainly has no row of that kind."""
    event_words, censored_words = YES | EVENT_LABELS, NO | CENSORED_LABELS
    for value, code in zip(values, normalize_codes(values), strict=True):
        if field == "event_value":
            is_plainly_absent = code in event_words and labels.keys() <= censored_words
        else:
            is_plainly_absent = code in censored_words and not labels.keys() & censored_words
        if code not in labels and not is_plainly_absent:
            detail = f"{quote_text(value)} is not in column {quote_text(column.name)}."
            return InvalidInputError(f"/{field}", f"{detail} Give one of {quote_list(list(labels.values()))}.")
    return None


def find_unclassified_code(
    column: Column, labels: Labels, event_codes: set[str], censored_codes: set[str]
) -> InvalidInputError | None:
    """Where the form lists both kinds of code, report one that is in both lists or in neither."""
    if not (event_codes and censored_codes):
        return None
    unclear = [label for code, label in labels.items() if (code in event_codes) == (code in censored_codes)]
    if not unclear:
        return None
    detail = (
        f"In column {quote_text(column.name)}, list {quote_list(unclear)} in exactly one of event_value and "
        "censored_value. For competing causes, send only censored_value."
    )
    return InvalidInputError("/censored_value", detail)


def find_ambiguous_codes(column: Column, labels: Labels) -> TableParseError | None:
    """Report codes whose meaning neither their own words nor the heading establish."""
    tokens = split_heading(column.name)
    # A column with no heading follows the convention of survival software.
    is_yes_an_event = (not tokens or bool(tokens & EVENT_TOKENS)) and tokens <= EVENT_TOKENS | NEUTRAL_TOKENS
    known_codes = EVENT_LABELS | CENSORED_LABELS | (YES | NO if is_yes_an_event else frozenset())
    if labels.keys() <= known_codes:
        return None
    problem = f"Column {quote_text(column.name)} holds {quote_list(list(labels.values()))}"
    if len(labels) > 2:
        censored = [label for code, label in labels.items() if code in CENSORED_LABELS | NO]
        detail = (
            f"{problem}. Set censored_value to each that marks a censored time; the others are then competing causes. "
            "To pool several as one event, also list them in event_value."
        )
        # Under a heading such as CNSR, 0 is the event and the other numbers are reasons for censoring.
        field = "event_value" if tokens & CENSORING_TOKENS and "0" in labels else "censored_value"
        if field == "event_value":
            detail = f"{problem}. Set event_value to the one that marks an event; the others are then censored."
        error = TableParseError(f"/{field}", detail, column=column.name)
        choices = [censored] if censored else [[label] for label in list(labels.values())[:MAX_REMEDIES]]
        return attach_remedies(error, *({field: choice} for choice in choices))
    candidates = [code for code in labels if code not in CENSORED_LABELS]
    if tokens & CENSORING_TOKENS and not tokens & {"not", "non", "no"} and labels.keys() <= YES | NO:
        candidates = [code for code in labels if code in NO]
    detail = f"{problem}, which can be read in more than one way. Set event_value to the one that marks an event."
    error = TableParseError("/event_value", detail, column=column.name)
    return attach_remedies(error, *({"event_value": [labels[code]]} for code in candidates))
