"""Reads a long table into presences."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc

from app.core.arrays import Ints
from app.readers.delimited.column import Column
from app.readers.delimited.table import Table
from app.readers.errors import attach_table_outline
from app.readers.limits import MAX_LISTED, PREVIEW_LENGTH
from app.readers.survey.amounts import CellKind
from app.readers.survey.events import Events, join_events
from app.readers.survey.keys import join_key, qualify_key
from app.readers.survey.long import record_names
from app.readers.survey.long.amount_columns import find_indicator_columns, infer_matrix_value_column
from app.readers.survey.long.declared_samples import capture_sample_list, find_samples_without_records
from app.readers.survey.long.ebird import apply_ebird_rules
from app.readers.survey.long.empty_observations import FilterOutcome, retain_empty_observations
from app.readers.survey.long.records import Records
from app.readers.survey.options import SurveyOptions
from app.readers.survey.presences import Presences
from app.readers.values.names import to_list


class _ColumnIndices(NamedTuple):
    """The columns of each role. `namespaces` are those within whose values an observation's name is unique."""

    observation: list[int]
    feature: list[int]
    value: list[int]
    namespaces: list[int]
    ignored: set[int]

    @property
    def assigned(self) -> set[int]:
        return {*self.observation, *self.feature, *self.value, *self.namespaces, *self.ignored}


def read_long(table: Table, options: SurveyOptions) -> Presences:
    """Read the records. Repeated pairs of an observation and a feature add their amounts."""
    options = capture_sample_list(table, options)
    if not options.events:
        table.reject_header_that_is_data([*options.observation_column, *options.feature_column])
    indices = _locate_columns(table, options)
    if options.is_numeric_matrix and not options.value_column:
        options = replace(options, value_column=infer_matrix_value_column(table, indices.assigned))
        indices = _locate_columns(table, options)
    outcome = retain_empty_observations(table, options, indices.observation + indices.namespaces, indices.feature)
    observation, feature, amount_columns = _read_records(table, options, indices)

    feature_indices, labels, placeholders = record_names.encode_features(feature, options)
    observation_indices, names, events = _encode_observations(observation, options, outcome)
    outline = {"first_observations": names[:PREVIEW_LENGTH], "first_features": labels[:PREVIEW_LENGTH]}
    with attach_table_outline(outline):
        observations = record_names.EncodedKey(observation, observation_indices, names)
        record_names.validate_keys(observations, record_names.EncodedKey(feature, feature_indices, labels), options)
        names += find_samples_without_records(table, options, indices.observation, names, outcome)
        is_record = (observation_indices >= 0) & (feature_indices >= 0)
        # The cells of the names take most of the memory.
        del observation, observations, feature
        records = Records(observation_indices[is_record], feature_indices[is_record], options)
        amounts = records.read_amounts([column[is_record] for column in amount_columns])
    del amount_columns, feature_indices
    matrix = records.build_matrix(amounts, (len(names), len(labels)))

    source: dict[str, Any] = _describe_columns(table, options, indices, records.value_column) | {
        "rows_without_feature": int(np.count_nonzero((observation_indices >= 0) & ~is_record)),
        "rows_without_observation": int(np.count_nonzero(observation_indices < 0)),
        "absent_rows": int(np.count_nonzero(amounts.values == 0)),
        "warnings": records.warnings + outcome.warnings + record_names.warn_of_placeholders(placeholders),
    }
    if placeholders:
        source["left_out"] = [{"name": name, "reason": "placeholder"} for name in placeholders[:MAX_LISTED]]
    presences = Presences.from_matrix(
        matrix,
        names,
        labels,
        observation_indices,
        source,
        has_amounts=not (amounts.kinds == CellKind.MARK.value).any(),
        keeps_absent_features=options.is_numeric_matrix,
    )
    presences.events = events
    has_absences = source["absent_rows"] or source["rows_without_feature"] > table.retained_rows.size
    if not (has_absences or events or table.scanner.captured_comments or outcome.may_select_observations):
        presences.filtered_names = to_list(outcome.removed_names)
    return presences


def _locate_columns(table: Table, options: SurveyOptions) -> _ColumnIndices:
    header = table.header
    ignored = {
        index for name in options.ignore for index in header.match_columns(name) or [header.find_column(name, "ignore")]
    }
    names_by_field = {
        "observation_column": [header.get_label(table.key_index)] if options.events else options.observation_column,
        "feature_column": options.feature_column,
        "value_column": [options.value_column] if options.value_column else [],
    }
    assigned = header.assign_columns({"ignore": [f"#{index + 1}" for index in ignored]} | names_by_field)
    observation, feature, value = (
        [index for index in assigned if assigned[index] == field] for field in names_by_field
    )

    namespace_names = [options.group_column] if options.group_column else []
    key_names = {name.lower() for key in options.source_format.observation_keys for name in key}
    # A dataset qualifies the format's own events, but not an observation of the sender's choice, such as a country.
    if options.source_format.namespace_column and {header.names[index].lower() for index in observation} <= key_names:
        namespace_names.append(options.source_format.namespace_column)
    namespaces = [
        index for name in namespace_names for index in header.match_columns(name)[:1] if index not in assigned
    ]
    ignored.update(index for name in options.covariates for index in header.match_columns(name))
    return _ColumnIndices(observation, feature, value, [] if options.events else namespaces, ignored)


def _read_records(table: Table, options: SurveyOptions, indices: _ColumnIndices) -> tuple[Column, Column, list[Column]]:
    """Return each row's observation and feature, and the column of values followed by the indicator columns."""
    indicators = find_indicator_columns(table, options, indices.assigned)
    required = indices.observation + indices.feature
    optional = indices.namespaces + indicators
    # eBird and others omit the blank cells at the end of a row, of which the amount may be one.
    (optional if options.source_format.name else required).extend(indices.value)
    columns = dict(zip(required + optional, table.read_columns_by_index(required, optional), strict=True))
    observation = join_key([columns[index] for index in indices.observation])
    feature = join_key([columns[index] for index in indices.feature])
    if table.retained_rows.size:
        is_retained = np.isin(feature.row_numbers, table.retained_rows)
        feature = replace(feature, cells=pc.if_else(is_retained, "", feature.cells))
    if options.source_format.name == "eBird":
        observation, feature = apply_ebird_rules(table, options, observation, feature)
    observation, feature = record_names.blank_missing_code_rows(observation, feature)
    for index in indices.namespaces:
        observation = qualify_key(observation, columns[index])
    return observation, feature, [columns[index] for index in indices.value + indicators]


def _encode_observations(
    key: Column, options: SurveyOptions, outcome: FilterOutcome
) -> tuple[Ints, list[str], tuple[Events, Ints] | None]:
    """Return each row's observation, the observations' names, and any events with the observation of each."""
    if not options.events:
        return (*record_names.encode_observations(key, options), None)
    events = join_events(options.events, key, options.event_conditions, outcome.removed_names)
    event_key = join_key(events.read_columns(options.observation_column, "observation_column"))
    observations_of_events, names = record_names.encode_observations(event_key, options)
    # The appended entry maps -1 to itself.
    observation_indices = np.append(observations_of_events, np.int32(-1))[events.event_indices]
    return observation_indices, names, (events, observations_of_events)


def _describe_columns(
    table: Table, options: SurveyOptions, indices: _ColumnIndices, value_column: str | None
) -> dict[str, Any]:
    header = table.header
    used = {*indices.observation, *indices.feature, *(header.match_columns(value_column) if value_column else ())}
    unused = [index for index, name in enumerate(header.names[: 2 * MAX_LISTED]) if name and index not in used]
    observation_columns = options.observation_column if options.events else map(header.get_label, indices.observation)
    return {
        "observation_columns": list(observation_columns),
        "feature_columns": [header.get_label(index) for index in indices.feature],
        "ignored_columns": [header.get_label(index) for index in unused[:MAX_LISTED]],
    } | ({"value_column": value_column} if value_column else {})
