"""Recognises a table with a row for each record by its headings, where the form gives no layout or a wide one."""

import numpy as np
import pyarrow.compute as pc

from app.core.errors import TableParseError
from app.readers import vocabulary
from app.readers.delimited.header_detection import SAMPLE_ROW_COUNT
from app.readers.delimited.table import Table
from app.readers.errors import Remedy, attach_remedies, quote_text
from app.readers.limits import MAX_LISTED
from app.readers.survey.options import SurveyOptions
from app.readers.survey.source_formats import IN_ROWS
from app.readers.values.cells import Cells, match_pattern
from app.readers.values.decimals import is_number

_MAX_NUMERIC_COLUMNS = 3


def suggest_record_layouts(table: Table, options: SurveyOptions) -> list[Remedy]:
    """Return the fields that read the table as long or as lists of abundances, if its headings suggest either."""
    features = _list_headings(table, options, vocabulary.FEATURE)
    observations = _list_headings(table, options, vocabulary.OBSERVATION)
    if features and not observations and _has_count_column(table, options):
        observations = _list_other_headings(table, options)
        if options.compares_groups or not observations:
            return [{"layout": "abundances"}]
    if not features or not observations:
        return []
    return [{"layout": "long", "observation_column": observations[:1], "feature_column": features[:1]}]


def find_records_sent_as_wide(table: Table, options: SurveyOptions) -> TableParseError | None:
    """Report a table of records with a wide `layout`, under which its numeric columns would be taken for data."""
    source_format = options.source_format
    if source_format.layout == "long":
        detail = f"This table has a row for each record, as {source_format.name} files do. Set layout to long."
        return attach_remedies(TableParseError("/layout", detail), {"layout": "long"})
    features = _list_headings(table, options, vocabulary.FEATURE)
    if source_format.name or len(table.column_names) > MAX_LISTED or not features:
        return None
    if observations := _list_headings(table, options, vocabulary.OBSERVATION):
        return _find_long_table(table, options, observations[0], features[0])
    return _find_stacked_lists(table, options, features[0])


def _find_long_table(table: Table, options: SurveyOptions, observation: str, feature: str) -> TableParseError | None:
    """The evidence is two of: the rows' names repeat, few columns are numeric, and the other key is text."""
    row_key, other_key = (observation, feature) if options.layout == IN_ROWS else (feature, observation)
    column_count = len(table.column_names)
    cells = table.head[:SAMPLE_ROW_COUNT].get_cells(np.arange(column_count))
    evidence = (
        _has_repeated_cells(table, row_key),
        is_number(cells).reshape(-1, column_count).any(axis=0).sum() <= _MAX_NUMERIC_COLUMNS,
        not is_number(_get_first_cells(table, other_key)).any(),
    )
    if sum(map(bool, evidence)) < 2:
        return None
    detail = (
        f"The table seems to have a row for each record. Set layout to long, observation_column to "
        f"{quote_text(observation)} and feature_column to {quote_text(feature)}; "
        f"if not, name {quote_text(other_key)} in ignore."
    )
    remedies = (*suggest_record_layouts(table, options), {"ignore": [other_key]})
    return attach_remedies(TableParseError("/layout", detail), *remedies)


def _find_stacked_lists(table: Table, options: SurveyOptions, feature: str) -> TableParseError | None:
    """Report a feature, its count and one other column, where features repeat and the form names no key."""
    others = _list_other_headings(table, options)
    if options.observation_column or options.feature_column or not _has_count_column(table, options) or not others:
        return None
    is_layer = bool(_list_headings(table, options, vocabulary.LAYER))
    if is_layer or not _has_repeated_cells(table, feature) or is_number(_get_first_cells(table, others[0])).any():
        return None
    [remedy] = suggest_record_layouts(table, options)
    detail = (
        f"The table has a row for each {quote_text(feature)} within each {quote_text(others[0])}. "
        f"Set layout to {remedy['layout']}."
    )
    return attach_remedies(TableParseError("/layout", detail), remedy)


def _has_count_column(table: Table, options: SurveyOptions) -> bool:
    """Test for one column of counts, beside that of the features and at most one other."""
    count_headings = _list_headings(table, options, vocabulary.PLAIN_COUNT)
    return len(count_headings) == 1 and len(_list_other_headings(table, options)) <= 1


def _list_headings(table: Table, options: SurveyOptions, pattern: str) -> list[str]:
    """Return the leading headings that match `pattern`, of columns to which the form gives no other role."""
    header = table.header
    excluded = header.match_all_columns([*options.ignore, *options.annotation_names])
    indices = np.flatnonzero(match_pattern(header.cells[:MAX_LISTED], pattern)).tolist()
    return [header.names[index] for index in indices if index not in excluded]


def _list_other_headings(table: Table, options: SurveyOptions) -> list[str]:
    known = _list_headings(table, options, f"{vocabulary.FEATURE}|{vocabulary.PLAIN_COUNT}")
    return [name for name in _list_headings(table, options, ".+") if name not in known]


def _get_first_cells(table: Table, name: str) -> Cells:
    return table.head[:SAMPLE_ROW_COUNT].get_cells(table.header.match_columns(name)[0])


def _has_repeated_cells(table: Table, name: str) -> bool:
    cells = _get_first_cells(table, name)
    return len(pc.unique(cells)) < len(cells)
