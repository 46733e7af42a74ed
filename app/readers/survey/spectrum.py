"""A frequency spectrum: each frequency r, and the number of features with that frequency."""

from typing import Any

import numpy as np

from app.core.arrays import Ints
from app.core.errors import TableParseError
from app.readers import vocabulary
from app.readers.delimited.column import Column
from app.readers.delimited.table import Table
from app.readers.errors import MAX_REMEDIES, attach_remedies, quote_list, quote_text
from app.readers.limits import MAX_EXACT_INTEGER, MAX_LISTED
from app.readers.survey.options import SurveyOptions
from app.readers.values.cells import match_pattern
from app.readers.values.decimals import is_number


def read_spectrum(table: Table, options: SurveyOptions) -> dict[str, Any]:
    """Return `data`, with its `source`. Rows with a frequency or a count of 0 are omitted."""
    header_cells = table.header.cells.slice(table.header.first_column)[:MAX_LISTED]
    if not table.is_header_declared and is_number(header_cells).all():
        table.drop_header()
    frequency_column, count_column = table.read_columns_by_index(_locate_columns(table, options))
    frequencies = _parse_counts(frequency_column)
    feature_counts = _parse_counts(count_column)
    if not options.value_column and _is_increasing(feature_counts) and not _is_increasing(frequencies):
        names = [frequency_column.name, count_column.name]
        detail = (
            f"The column {quote_text(names[1])} increases as frequencies do, but comes second. "
            f"Set value_column to the one that has the numbers of features: {quote_list(names)}."
        )
        raise attach_remedies(TableParseError("/value_column", detail), *({"value_column": name} for name in names))

    order = np.argsort(frequencies, kind="stable")
    repeats = order[1:][np.diff(frequencies[order]) == 0]
    if repeats.size:
        detail = "the frequency appears twice. Send one spectrum, or select one with where."
        raise frequency_column.make_error(repeats.min(), detail)
    is_used = (frequencies > 0) & (feature_counts > 0)
    if options.observations and (is_excessive := is_used & (frequencies > options.observations)).any():
        detail = f"the frequency exceeds observations, {options.observations:,}. Correct one of them."
        raise frequency_column.make_error(int(is_excessive.argmax()), detail, "/observations")

    order = order[is_used[order]]
    source = table.describe_source() | {
        "layout": "spectrum",
        "value_column": count_column.name,
        "absent_features": int(feature_counts[frequencies == 0].sum()),
    }
    spectrum = {"frequencies": frequencies[order], "feature_counts": feature_counts[order]}
    sample_size = {"observations": options.observations} if options.observations else {}
    return sample_size | {"spectrum": spectrum, "source": source}


def _locate_columns(table: Table, options: SurveyOptions) -> list[int]:
    """Return the column of frequencies and that of counts. Of several columns of counts, the form names one."""
    header = table.header
    excluded = {header.find_column(name, "ignore") for name in options.ignore}
    excluded.update(table.fixed_columns, header.match_all_columns(options.annotation_names))
    indices = [index for index in range(header.first_column, len(header.names)) if index not in excluded]
    if len(indices) > 2:
        # Row numbers, as R and pandas write them, and blank trailing columns.
        indices = [index for index in indices if header.names[index]]
    if options.value_column:
        count_index = header.find_column(options.value_column, "value_column")
        indices = [*[index for index in indices if index != count_index][:1], count_index]
    if len(indices) == 2:
        return indices
    detail = "A spectrum has two columns: a frequency, and the number of features with that frequency."
    labels = [header.get_label(index) for index in indices[1:MAX_LISTED]]
    if labels:
        detail += f" Set value_column to one of {quote_list(labels)}, and name any before the frequencies in ignore."
    raise attach_remedies(
        TableParseError("/value_column", detail), *({"value_column": label} for label in labels[:MAX_REMEDIES])
    )


def _parse_counts(column: Column) -> Ints:
    is_total = match_pattern(column.cells, vocabulary.PLAIN_TOTAL)
    if is_total.any():
        condition = f"{column.name}!={column.get_cell(int(is_total.argmax()))}"
        error = column.make_error(int(is_total.argmax()), f"the row holds totals. Exclude it with where={condition}")
        raise attach_remedies(error, {"where": [condition]})
    values = column.parse_numbers()
    is_invalid = ~((values >= 0) & (values <= MAX_EXACT_INTEGER) & (values % 1 == 0))
    if is_invalid.any():
        index = int(is_invalid.argmax())
        raise column.make_error(
            index, f"{quote_text(column.get_cell(index))} is not a whole number of 0 or more. Write one."
        )
    return values.astype(np.int64)


def _is_increasing(values: Ints) -> bool:
    return values.size > 2 and bool((np.diff(values) > 0).all())
