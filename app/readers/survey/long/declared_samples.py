"""A MAF's `#sequenced_samples` comment, which also lists the samples that have no variant."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.core.errors import TableParseError
from app.readers.delimited.table import Table
from app.readers.errors import attach_remedies, quote_list, quote_text
from app.readers.survey.long.empty_observations import FilterOutcome
from app.readers.survey.options import SurveyOptions
from app.readers.values.cells import is_in, make_cells, to_numpy
from app.readers.values.names import to_list


def capture_sample_list(table: Table, options: SurveyOptions) -> SurveyOptions:
    """Have `table` keep the comment as it reads, unless it is in `ignore`, from which it is then removed."""
    prefix = options.source_format.sample_list_prefix
    if prefix and prefix not in options.ignore:
        table.scanner.captured_comment_prefix = prefix.replace("#", "#+ *") + r"\b *:?"
    return replace(options, ignore=[name for name in options.ignore if name != prefix])


def find_samples_without_records(
    table: Table, options: SurveyOptions, key_indices: list[int], names: list[str], outcome: FilterOutcome
) -> list[str]:
    """Return the listed samples that have no row, and ask if they may not belong with `names`, those that have."""
    if not table.scanner.captured_comments:
        return []
    header = table.header
    prefix = options.source_format.sample_list_prefix
    row_number = min(table.scanner.captured_comments)
    sample_index = header.find_column(options.source_format.observation_keys[0][0], "observation_column")
    cells = pa.concat_arrays(table.scanner.captured_comments.values())
    cells = pc.replace_substring_regex(cells, f"(?i)^{table.scanner.captured_comment_prefix}", "")
    cells = pc.split_pattern_regex(cells, r"[\s,;]+").flatten()
    listed = table.make_column(sample_index, cells, np.full(len(cells), row_number)).encode_labels()[1]
    samples = table.make_column(sample_index, make_cells(listed), np.full(len(listed), row_number))
    is_added = ~is_in(samples.cells, names) & ~to_numpy(pc.is_in(samples.cells, outcome.removed_names))
    for condition in table.conditions:
        if condition.column_index == sample_index:
            is_added &= condition.evaluate(samples)
    added = to_list(samples.cells.filter(is_added))
    if not added or (table.conditions and options.keep_empty_observations is False):
        return []

    if key_indices != [sample_index]:
        detail = (
            f"Row {row_number} lists the observations by {quote_text(samples.name)}, and some may have no row. "
            f"Remove observation_column to count them, or name {quote_text(prefix)} in ignore."
        )
        error = TableParseError("/observation_column", detail, row_number)
        raise attach_remedies(error, {"observation_column": None}, {"ignore": [prefix]})
    may_fail_where = outcome.may_select_observations and options.keep_empty_observations is None
    if prefix not in options.keep and (may_fail_where or not set(names) <= set(listed)):
        cause = "no row to which where could apply" if may_fail_where else "no row, and lacks others that have one"
        detail = (
            f"Row {row_number} lists {quote_list(added, 5)}, with {cause}. Name {quote_text(prefix)} in keep to count "
            "them as observations with no feature, or else in ignore."
        )
        error = TableParseError("/where" if may_fail_where else "/file", detail, row_number)
        raise attach_remedies(error, {"keep": [prefix]}, {"ignore": [prefix]})
    return added
