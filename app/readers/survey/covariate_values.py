"""Converts the cells of one covariate to a number or a level for each observation."""

import re
from collections.abc import Sequence

import numpy as np

from app.core.arrays import Array, Bools, Floats, Ints
from app.core.errors import TableParseError
from app.engine.data.missing_codes import find_codes_in_measurements
from app.engine.data.presences import MAX_LEVEL_COUNT
from app.readers.delimited.column import Column
from app.readers.errors import attach_remedies, quote_list, quote_text
from app.readers.times import convert_compact_dates
from app.readers.values.decimals import parse_kept_numbers
from app.readers.values.names import normalize_codes

# A number with a unit or a bound, such as "120 m", "<0.5" or "54°30'N".
_ANNOTATED_NUMBER = re.compile(r"[<>≤≥~±+-]?\s*\.?\d")
_MAX_NUMERIC_LEVELS = 10


def parse_covariate(column: Column, observation_indices: Ints, names: Sequence[str], kept: Sequence[str]) -> Array:
    """Return each observation's value: floats for numbers and dates, or strings for a categorical covariate.

    Every observation must have a cell. The cells of one observation must agree, though some may be blank.

    Args:
        observation_indices: The observation of each cell, or -1 for an unused cell.
        names: The names of the observations.
        kept: The form's `keep`, whose numbers are no missing-value codes.
    """
    is_used = observation_indices >= 0
    column, observation_indices = column[is_used], observation_indices[is_used]
    levels: list[str] = []
    if column.contains_dates():
        cells = column.parse_dates()
    elif _is_categorical(column):
        cells, levels = _encode_levels(column)
    else:
        cells = column.parse_numbers()
        if error := _find_missing_code(column, cells, observation_indices, names, kept):
            raise error
        if error := _find_compact_dates(column, cells):
            raise error

    is_given = ~np.isnan(cells)
    values = np.full(len(names), np.nan)
    # The order is reversed so that the first cell of each observation is assigned last.
    values[observation_indices[is_given][::-1]] = cells[is_given][::-1]
    expected = values[observation_indices]
    if error := _find_missing_value(column, np.isnan(expected), observation_indices, names):
        raise error
    if (is_conflicting := is_given & (cells != expected)).any():
        index = int(is_conflicting.argmax())
        raise column.make_error(
            index,
            f"the observation {quote_text(names[observation_indices[index]])} has two values of "
            f"{quote_text(column.name)}. Give it one value, or add a column to `observation_column`.",
        )
    if not levels:
        return values
    if error := _find_identifier(column, levels, len(names)):
        raise error
    return np.array(levels, dtype=object)[values.astype(np.int64)]


def _is_categorical(column: Column) -> bool:
    """Return whether the cells are levels. A typo, unit or detection limit among numbers does not make them so."""
    filled = column[~column.is_missing()]
    numbers = filled.parse_numbers_or_nan()
    is_number = ~np.isnan(numbers)
    if 2 * is_number.sum() >= len(filled) or len(np.unique(numbers[is_number])) > 2:
        return False
    levels = filled.encode_labels()[1]
    numeric_count = sum(bool(_ANNOTATED_NUMBER.match(level)) for level in levels)
    return numeric_count <= min(_MAX_NUMERIC_LEVELS, len(filled) / 2)


def _encode_levels(column: Column) -> tuple[Floats, list[str]]:
    """Return each cell's level code or NaN, and the levels. Spellings such as Clay and clay. are merged."""
    codes, labels = column.encode_labels()
    # Case is significant in codes of one or two letters, such as the genotypes AA and Aa.
    keys = [key if len(key) > 2 else label for key, label in zip(normalize_codes(labels), labels, strict=True)]
    _, first_indices, level_codes = np.unique(keys, return_index=True, return_inverse=True)
    return np.append(level_codes, np.nan)[codes], [labels[index] for index in first_indices]


def _find_identifier(column: Column, levels: list[str], observation_count: int) -> TableParseError | None:
    """Return an error for text that has too many levels to be a category, such as names or remarks."""
    if len(levels) <= MAX_LEVEL_COUNT and (len(levels) < observation_count or observation_count < 5):
        return None
    return TableParseError(
        "/file",
        f"The covariate {quote_text(column.name)} is text with {len(levels):,} distinct values, such as "
        f"{quote_list(levels[:3])}. A categorical covariate needs repeated levels, and at most {MAX_LEVEL_COUNT}. "
        "Name the other covariates in `covariate_column`.",
        column=column.name,
    )


def _find_missing_code(
    column: Column, cells: Floats, observation_indices: Ints, names: Sequence[str], kept: Sequence[str]
) -> TableParseError | None:
    """Return an error for a value such as −999 or 9999 that is far outside the range of the other values."""
    # A long table repeats each observation's value, which must not pass for a recurring code.
    values = np.full(len(names), np.nan)
    values[observation_indices[~np.isnan(cells)]] = cells[~np.isnan(cells)]
    is_code = np.isin(cells, np.setdiff1d(values[find_codes_in_measurements(values)], parse_kept_numbers(kept)))
    if not is_code.any():
        return None
    index = int(is_code.argmax())
    cell = column.get_cell(index)
    others = cells[~is_code]
    detail = (
        f"the observation {quote_text(names[observation_indices[index]])} has {quote_text(cell)} for "
        f"{quote_text(column.name)}, whose other values range from {np.nanmin(others):g} to {np.nanmax(others):g}, "
        "so it looks like a missing-value code. If it is a value, name it in keep. Otherwise correct it, or exclude "
        f"such observations with where={column.name}!={cell}"
    )
    return attach_remedies(column.make_error(index, detail), {"where": [f"{column.name}!={cell}"]})


def _find_compact_dates(column: Column, cells: Floats) -> TableParseError | None:
    """Return an error for dates such as 20240601, whose differences as numbers are not durations."""
    values = np.unique(cells[~np.isnan(cells)])
    if len(values) < 3 or convert_compact_dates(values) is None:
        return None
    index = int(np.isfinite(cells).argmax())
    detail = f"{quote_text(column.get_cell(index))} looks like a date without separators. Write dates as 2024-06-01."
    return column.make_error(index, detail)


def _find_missing_value(
    column: Column, is_missing: Bools, observation_indices: Ints, names: Sequence[str]
) -> TableParseError | None:
    """Return an error for the first observation that has only blank cells."""
    if not is_missing.any():
        return None
    index = int(is_missing.argmax())
    detail = f"the observation {quote_text(names[observation_indices[index]])} has no {quote_text(column.name)}."
    # A mostly blank column holds remarks, and excluding its blank rows would discard most of the data.
    if len(np.unique(observation_indices[is_missing])) > len(names) / 2:
        return column.make_error(
            index, f"{detail} Most others have none either. Name only the other covariates in `covariate_column`."
        )
    # Excluding blank rows would also remove records of observations that have the value in another row.
    if (column.is_missing() & ~is_missing).any():
        return column.make_error(index, f"{detail} Give it a value, or remove its rows.")
    error = column.make_error(index, f"{detail} Give it a value, or exclude it with where={column.name}!=")
    return attach_remedies(error, {"where": [f"{column.name}!="]})
