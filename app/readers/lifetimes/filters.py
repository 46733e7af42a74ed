"""Rules that keep `where` from selecting rows by their outcome, whether the user or a remedy supplies it."""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtrc

from app.core.arrays import Bools, Floats, Ints
from app.core.errors import InvalidInputError, TableParseError
from app.engine.data.missing_codes import is_missing_code
from app.readers import Column, Table
from app.readers.errors import attach_remedies, quote_list, quote_text
from app.readers.lifetimes.vocabulary import UNKNOWN_PATTERN
from app.readers.values.cells import factorize_cells, make_cells, match_pattern
from app.readers.values.decimals import parse_decimals
from app.readers.values.names import normalize_codes

MAX_EVENT_CODES = 100
# Excluded rows depend on the outcome if an event code's rate of exclusion differs from the others' by this much, with
# this significance.
_MAX_RATE_DIFFERENCE, _SIGNIFICANCE = 0.2, 0.001
_SEPARATION_SIGNIFICANCE = 0.01
_MAX_UNKNOWN_SPELLINGS = 3


def is_unknown(column: Column) -> Bools:
    """Test which cells are missing, or are words such as "unknown"."""
    return column.is_missing() | match_pattern(column.cells, UNKNOWN_PATTERN)


def encode_statuses(events: Column) -> Ints:
    """Return an index for each row's event code, whatever it means, or −1 where the status is unknown."""
    indices, labels = events.encode_labels()
    if len(labels) > MAX_EVENT_CODES:
        detail = f"{quote_text(events.name)} has {len(labels):,} values. Name the column that marks the events."
        raise InvalidInputError("/event_column", detail)
    codes = normalize_codes(labels)
    numbers = parse_decimals(make_cells(codes), ".")
    is_unknown_label = match_pattern(make_cells(labels), UNKNOWN_PATTERN) | is_missing_code(numbers)
    statuses = np.where(is_unknown_label, -1, [codes.index(code) for code in codes])
    return np.append(statuses, -1).astype(np.int64)[indices]


def depends_on_outcome(is_excluded: Bools, statuses: Ints, *, is_time_missing: bool) -> bool:
    """Test whether excluding rows for a missing value would bias the curves.

    It would if every row with some event code were excluded. For a missing time, a clear association suffices.
    """
    is_excluded, statuses = is_excluded[statuses >= 0], statuses[statuses >= 0]
    totals, excluded = np.bincount(statuses), np.bincount(statuses, is_excluded)
    if np.any((excluded == totals) & (totals > 1)):
        return True
    differences, p_values = _compare_exclusion_rates(is_excluded, statuses)
    return is_time_missing and bool(np.any((differences > _MAX_RATE_DIFFERENCE) & (p_values < _SIGNIFICANCE)))


def make_missing_value_error(
    column: Column, is_missing: Bools, *, can_exclude: bool, advice: str = ""
) -> TableParseError:
    """Return the error for the first missing cell. It offers `where` only if `can_exclude`."""
    index = int(is_missing.argmax())
    cell = column.get_cell(index)
    cause = f"{quote_text(cell)} means no value" if cell else "the cell is blank"
    if is_missing.all():
        return column.make_error(index, f"{cause}, in every row. Name another column, or fill this one in.")
    if not can_exclude:
        detail = f"{cause}. Excluding such rows would bias the curves, as it depends on the outcome. Fill them in."
        return column.make_error(index, f"{detail} {advice}".strip())
    condition = f"{column.name}!={'' if column[index : index + 1].is_missing()[0] else cell}"
    detail = f"{cause}. {advice} Fill it in, or exclude such rows with where={condition}".replace("  ", " ")
    return attach_remedies(column.make_error(index, detail), {"where": [condition]})


def can_exclude_unknown_statuses(statuses: Ints) -> bool:
    """Test whether rows of unknown status can be excluded. Where they are many, a blank may well mean censored."""
    return bool(len(np.unique(statuses[statuses >= 0])) > 1 and np.mean(statuses < 0) <= 0.25)


def find_outcome_dependent_filter(
    table: Table, time_indices: Sequence[int], event_index: int
) -> InvalidInputError | None:
    """Report a condition of `where` that selects rows by their time or event, directly or through another column."""
    if not table.conditions:
        return None
    indices = sorted({event_index, *(condition.column_index for condition in table.conditions)})
    columns = dict(zip(indices, table.read_unfiltered_columns(indices), strict=True))
    passes = np.array([condition.evaluate(columns[condition.column_index]) for condition in table.conditions])
    failure_counts = np.count_nonzero(~passes, axis=0)
    for condition, condition_passes in zip(table.conditions, passes, strict=True):
        # The rows that pass every other condition.
        is_candidate = failure_counts == ~condition_passes
        is_excluded, column = ~condition_passes[is_candidate], columns[condition.column_index][is_candidate]
        if is_excluded.all() or not is_excluded.any():
            continue
        events = columns[event_index][is_candidate]
        statuses = encode_statuses(events)
        if condition.column_index == event_index:
            is_biased = np.any(statuses[is_excluded] >= 0) or not can_exclude_unknown_statuses(statuses)
        elif condition.column_index in time_indices:
            is_biased = _selects_by_time(column, is_excluded, statuses)
        else:
            is_biased = _selects_by_status(column, is_excluded, statuses)
        if is_biased:
            labels = quote_list(events[is_excluded].encode_labels()[1], 5) or "blank"
            detail = (
                f"The condition on {quote_text(column.name)} selects rows by their outcome, which biases the curves: "
                f"it excludes {is_excluded.sum():,} rows, whose {quote_text(events.name)} is {labels}. Remove it. "
                "For censored times in another column, repeat time_column; for competing causes, set censored_value; "
                "to limit the period, set horizon or given_survival_to."
            )
            return attach_remedies(InvalidInputError("/where", detail), *[{"where": None}] * (len(passes) == 1))
    return None


def _selects_by_time(column: Column, is_excluded: Bools, statuses: Ints) -> bool:
    """Test for selection on the time, other than conditioning on survival or excluding one mistyped row."""
    times = column.parse_numbers_or_nan()
    is_unusable = is_excluded & (np.isnan(times) | (times < 0) | is_missing_code(times))
    is_known = is_excluded & ~is_unusable
    is_landmark = times[is_known].max(initial=0) < np.nanmin(times[~is_excluded], initial=np.inf)
    # Many spellings are dates or bounds such as ">60", not words for "unknown".
    spelling_count = len(factorize_cells(column[is_unusable].cells)[1])
    return (
        (is_known.sum() > 1 and not is_landmark)
        or spelling_count > _MAX_UNKNOWN_SPELLINGS
        or depends_on_outcome(is_unusable, statuses, is_time_missing=True)
    )


def _selects_by_status(column: Column, is_excluded: Bools, statuses: Ints) -> bool:
    """A subgroup may have any event rate, but not by chance exactly the rows with some event codes."""
    if is_unknown(column[is_excluded]).all() or is_unknown(column[~is_excluded]).all():
        return depends_on_outcome(is_excluded, statuses, is_time_missing=False)
    is_excluded, statuses = is_excluded[statuses >= 0], statuses[statuses >= 0]
    is_separated = not np.isin(statuses[is_excluded], statuses[~is_excluded]).any()
    return is_separated and bool(np.any(_compare_exclusion_rates(is_excluded, statuses)[1] < _SEPARATION_SIGNIFICANCE))


def _compare_exclusion_rates(is_excluded: Bools, statuses: Ints) -> tuple[Floats, Floats]:
    """Return each status's rate of exclusion minus the others', and its p-value with Yates's correction."""
    totals, excluded = np.bincount(statuses), np.bincount(statuses, is_excluded)
    is_comparable = (totals > 0) & (totals < len(statuses)) & (0 < is_excluded.sum() < len(statuses))
    totals, excluded = totals[is_comparable], excluded[is_comparable]
    other_totals, rate = len(statuses) - totals, is_excluded.sum() / max(len(statuses), 1)
    differences = excluded / totals - (is_excluded.sum() - excluded) / other_totals
    inverse_sizes = 1 / totals + 1 / other_totals
    statistics = np.maximum(np.abs(differences) - inverse_sizes / 2, 0) ** 2 / (rate * (1 - rate) * inverse_sizes)
    return differences, chdtrc(1, statistics)
