"""Reads a table into several groups of counts, for comparing their diversity."""

from dataclasses import replace
from typing import Any

import numpy as np

from app.core.arrays import Ints
from app.core.errors import InvalidInputError, LimitExceededError, TableParseError
from app.readers import vocabulary
from app.readers.counts import count_survey, summarize_features
from app.readers.delimited.column import Column
from app.readers.delimited.rows import concatenate_batches
from app.readers.delimited.table import Table
from app.readers.errors import attach_remedies, attach_table_outline, quote_list, quote_text
from app.readers.options import Form
from app.readers.spelling import resolve_spelling_variants
from app.readers.survey import Presences, Survey, open_survey
from app.readers.survey.keys import is_constant_within
from app.readers.survey.layouts import LIST_LAYOUTS
from app.readers.survey.options import SurveyOptions
from app.readers.survey.source_formats import IN_COLUMNS
from app.readers.survey.wide import list_value_vectors
from app.readers.survey.wide.name_columns import has_heading, is_header_numeric, list_text_columns
from app.readers.values.cells import factorize_cells, is_in, make_cells, match_pattern

_MAX_GROUPS = 100
_SINGLE_GROUP_NAME = "all"


def read_groups(form: Form, max_bytes: int) -> dict[str, Any]:
    """Return `{"groups": [{"name", "data"}], "source"}`, in which each `data` is as `read_counts` gives it.

    `group_column` assigns observations, or the rows of stacked lists, to groups. Without it, each list of a
    `frequencies` or `abundances` table is a group, and any other table is one group.
    """
    options = replace(SurveyOptions.from_form(form), compares_groups=True)
    is_long = options.layout == "long" or (options.layout is None and options.feature_column and options.value_column)
    if is_long and options.group_column and options.feature_column and not options.observation_column:
        # Each group is then one sample of individuals.
        options = replace(options, observation_column=[options.group_column])
    survey = open_survey(options, max_bytes)
    with attach_table_outline(survey.table.header.outline):
        if not survey.is_vcf and survey.options.layout in (*LIST_LAYOUTS, "spectrum"):
            return _read_lists(survey)
        if not options.group_column:
            return _collect_groups({_SINGLE_GROUP_NAME: count_survey(survey)})
        presences = survey.read_presences()
        group_indices, names = _assign_groups(survey, presences, options.group_column)
    groups = [
        {"name": name, "data": summarize_features(presences.extract_group(group_indices == index))}
        for index, name in enumerate(names)
    ]
    return {"groups": groups, "source": presences.source}


def _read_lists(survey: Survey) -> dict[str, Any]:
    """Read each list as a group, whether the lists are stacked or side by side."""
    if group_column := survey.options.group_column or _infer_group_column(survey):
        return _read_stacked_lists(survey, group_column)
    table, options = survey.table, survey.options
    labels = [] if options.layout == "spectrum" else list_value_vectors(table, options)
    if len(labels) <= 1:
        return _collect_groups({options.value_column or _SINGLE_GROUP_NAME: count_survey(survey)})
    _check_group_count(len(labels))
    table = table.select_rows(concatenate_batches(list(table.iterate_batches())))
    surveys = {label: replace(survey, table=table, options=replace(options, value_column=label)) for label in labels}
    result = _count_lists(survey.table, surveys, labels)
    result["source"].pop("value_column", None)
    return result


def _read_stacked_lists(survey: Survey, group_column: str) -> dict[str, Any]:
    table = survey.table
    if is_header_numeric(table):
        # The header must be settled before the rows are divided.
        table.reject_header_that_is_data([group_column])
        table.is_header_declared = True
    rows = concatenate_batches(list(table.iterate_batches()))
    column_index = table.header.find_column(group_column, "group_column")
    column = table.get_batch_column(rows, column_index)
    codes, names = _encode_groups(column, survey.options)
    options = replace(survey.options, group_column=f"#{column_index + 1}")
    surveys = {
        name: replace(survey, table=table.select_rows(rows[codes == code]), options=options)
        for code, name in enumerate(names)
    }
    result = _count_lists(table, surveys, [column.name])
    result["source"]["group_column"] = column.name
    return result


def _count_lists(table: Table, surveys: dict[str, Survey], used_labels: list[str]) -> dict[str, Any]:
    """Read each group's part of `table`, and make `source` describe the whole table and not its first list."""
    result = _collect_groups({name: count_survey(survey) for name, survey in surveys.items()})
    source = result["source"]
    source |= table.describe_source() | {"warnings": source["warnings"]}
    source["ignored_columns"] = [label for label in source.get("ignored_columns", ()) if label not in used_labels]
    for name in ("absent_features", "first_observations"):
        source.pop(name, None)
    return result


def _infer_group_column(survey: Survey) -> str | None:
    """Recognise stacked lists: two columns of text, where some feature occurs under two values of the other."""
    table, options = survey.table, survey.options
    excluded = table.header.match_all_columns(options.ignore)
    indices = list_text_columns(table, excluded.union(table.fixed_columns))
    if options.source_format.name or len(indices) < 2:
        return None
    columns = dict(zip(indices, table.read_columns_by_index(indices), strict=True))
    codes = {index: factorize_cells(column.cells)[0] for index, column in columns.items()}
    labelled = [index for index in indices if has_heading(table, index, vocabulary.FEATURE)]
    feature_index = max(labelled or indices, key=lambda index: int(codes[index].max()))
    candidates = [index for index in indices if not is_constant_within(codes[index], codes[feature_index])]
    if len(candidates) > 1:
        names = [columns[index].name for index in candidates]
        error = InvalidInputError("/group_column", f"Features repeat. Set group_column to one of {quote_list(names)}.")
        raise attach_remedies(error, *({"group_column": name} for name in names))
    return columns[candidates[0]].name if candidates else None


def _encode_groups(column: Column, options: SurveyOptions) -> tuple[Ints, list[str]]:
    """Return each cell's group, and the groups' names."""
    codes, names = resolve_spelling_variants(column, *column.require_values().encode_labels(), options.exact_names)
    _check_group_count(len(names))
    if error := _find_false_group(column, codes, names, options):
        raise error
    return codes, names


def _find_false_group(column: Column, codes: Ints, names: list[str], options: SurveyOptions) -> TableParseError | None:
    """Report a group whose name is that of a row of totals, or a dash."""
    cells = make_cells(names)
    is_false = match_pattern(cells, f"{vocabulary.PLAIN_TOTAL}|{vocabulary.ABSENT_PUNCTUATION}") & ~is_in(
        cells, options.keep
    )
    if not is_false.any():
        return None
    code = int(is_false.argmax())
    condition = f"{column.name}!={names[code]}"
    detail = f"{quote_text(names[code])} may be no group. Exclude it with where={condition}, or name it in keep."
    return attach_remedies(
        column.make_error((codes == code).argmax(), detail), {"where": [condition]}, {"keep": [names[code]]}
    )


def _collect_groups(data_by_name: dict[str, dict[str, Any]]) -> dict[str, Any]:
    sources = [data.pop("source") for data in data_by_name.values()]
    warnings = list(dict.fromkeys(warning for source in sources for warning in source["warnings"]))
    groups = [{"name": name, "data": data} for name, data in data_by_name.items()]
    return {"groups": groups, "source": sources[0] | {"warnings": warnings}}


def _assign_groups(survey: Survey, presences: Presences, group_column: str) -> tuple[Ints, list[str]]:
    """Return each observation's group, and the groups' names in order of first appearance."""
    column, observation_indices = _read_group_cells(survey, presences, group_column)
    is_used = observation_indices >= 0
    column, observation_indices = column[is_used], observation_indices[is_used]
    codes, names = _encode_groups(column, survey.options)
    group_indices = np.full(presences.observation_count, -1)
    group_indices[observation_indices] = codes
    is_conflict = group_indices[observation_indices] != codes
    if is_conflict.any():
        index = int(is_conflict.argmax())
        name = quote_text(presences.observation_names[observation_indices[index]])
        raise column.make_error(
            index, f"the observation {name} is in two groups. Add the column to observation_column."
        )
    if (group_indices < 0).any():
        name = quote_text(presences.observation_names[int(group_indices.argmin())])
        raise InvalidInputError(
            "/group_column", f"The observation {name} has no row, and so no group. Add a row for it."
        )
    return group_indices, names


def _read_group_cells(survey: Survey, presences: Presences, group_column: str) -> tuple[Column, Ints]:
    """Return the cells that name groups, and the observation of each."""
    table = survey.table
    if presences.events and presences.events[0].table.has_column(group_column):
        events, observation_indices = presences.events
        return events.read_columns([group_column], "group_column")[0], observation_indices
    if survey.options.layout != IN_COLUMNS:
        return table.read_columns(group_column=group_column)["group_column"], presences.observation_indices
    name_column = table.header.match_columns(presences.source.get("name_column", "#1"))[0]
    row = table.read_row(group_column, name_column)
    if row is None:
        detail = f"There is no row {quote_text(group_column)}. Where observations are columns, give the name of a row."
        raise InvalidInputError("/group_column", detail)
    return row, presences.observation_indices


def _check_group_count(group_count: int) -> None:
    if group_count > _MAX_GROUPS:
        detail = f"The table has {group_count:,} groups, and the limit is {_MAX_GROUPS}. Select some with where."
        raise LimitExceededError("/group_column", detail)
