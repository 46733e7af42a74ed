"""Completes the options of a table of observations and features from its format, and validates them together."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from app.core.errors import InvalidInputError, TableParseError
from app.readers.delimited.table import Table
from app.readers.errors import MAX_REMEDIES, Remedy, attach_remedies, quote_list
from app.readers.survey.options import SurveyOptions
from app.readers.survey.record_tables import find_records_sent_as_wide, suggest_record_layouts
from app.readers.survey.source_formats import DARWIN_CORE, IN_COLUMNS, IN_ROWS, Names, SourceFormat, recognize_format

LIST_LAYOUTS = ("frequencies", "abundances")

_FIELDS_BY_LAYOUT = {
    "long": ("observation_column", "feature_column", "value_column"),
    IN_ROWS: ("observation_column",),
    IN_COLUMNS: ("feature_column",),
    "frequencies": ("feature_column", "value_column"),
    "abundances": ("feature_column", "value_column"),
    "spectrum": ("value_column", "observations"),
}


def resolve_layout(table: Table, options: SurveyOptions) -> SurveyOptions:
    """Complete `options` from the table's format, validate them together, and apply `where` to `table`."""
    source_format = recognize_format(table) or (DARWIN_CORE if options.events else SourceFormat())
    options = replace(_resolve_events(table, options), source_format=source_format)
    event_conditions = options.event_conditions
    table.add_conditions([text for text in options.where if text not in event_conditions])
    options = replace(options, layout=_select_layout(table, options))
    reject_unused_fields(options)

    if source_format.condition:
        name, value = source_format.condition
        if table.header.find_column(name, "where") not in table.fixed_columns:
            table.add_conditions([f"{name}={value}"])
    if source_format.partition_column:
        _reject_several_partitions(table, source_format.partition_column)
    if options.layout == "long":
        return _resolve_long_columns(table, options)
    if options.layout in (IN_ROWS, IN_COLUMNS) and (error := find_records_sent_as_wide(table, options)):
        raise error
    if options.layout == source_format.layout:
        return replace(options, value_column=options.value_column or source_format.value_column or None)
    return options


def reject_unused_fields(options: SurveyOptions) -> None:
    """Raise for a field that has no meaning in `options.layout`."""
    layout = str(options.layout)
    for name in ("observation_column", "feature_column", "value_column", "observations"):
        if getattr(options, name) and name not in _FIELDS_BY_LAYOUT[layout]:
            other_layout = "spectrum" if name == "observations" else "long"
            detail = f"{name} is not for the layout {layout}. Remove it, or set layout to {other_layout}."
            raise attach_remedies(InvalidInputError(f"/{name}", detail), {name: None}, {"layout": other_layout})
    # In the other layouts the file settles it: `where` selects either observations or features.
    if layout != "long" and options.keep_empty_observations not in (None, layout != IN_ROWS):
        selected = "observations" if layout == IN_ROWS else "features, and every observation stays"
        detail = f"In the layout {layout}, where selects {selected}. Remove keep_empty_observations."
        raise attach_remedies(InvalidInputError("/keep_empty_observations", detail), {"keep_empty_observations": None})


def _select_layout(table: Table, options: SurveyOptions) -> str:
    format_layout = options.source_format.layout
    if format_layout == "abundances" and options.layout in (IN_ROWS, IN_COLUMNS):
        # The file is one sample, and its other numeric columns are not observations.
        return format_layout
    if {format_layout, options.layout} == {IN_ROWS, IN_COLUMNS}:
        detail = f"This is a {options.source_format.name} table, whose layout is {format_layout}. Set layout to that."
        raise attach_remedies(InvalidInputError("/layout", detail), {"layout": format_layout})
    names_both_keys = options.observation_column and options.feature_column
    layout = options.layout or ("long" if names_both_keys else format_layout)
    if not layout:
        remedies: list[Remedy] = [*suggest_record_layouts(table, options), {"layout": IN_ROWS}, {"layout": IN_COLUMNS}]
        detail = f"The header does not show the layout. Set layout to one of {', '.join(_FIELDS_BY_LAYOUT)}."
        raise attach_remedies(InvalidInputError("/layout", detail), *remedies)
    return layout


def _resolve_events(table: Table, options: SurveyOptions) -> SurveyOptions:
    """Take the events as observations, unless `observation_column` names a column that only the records have."""
    if (events := options.events) is None:
        return options
    key_name = events.header.get_label(events.key_index)
    names = [
        key_name if name.lower() == "eventid" and not events.has_column(name) else name
        for name in options.observation_column
    ]
    if any(table.has_column(name) and not events.has_column(name) for name in names):
        return replace(options, events=None)
    return replace(options, observation_column=names or [key_name])


def _resolve_long_columns(table: Table, options: SurveyOptions) -> SurveyOptions:
    source_format = options.source_format if options.source_format.layout == "long" else SourceFormat()
    value = source_format.value_column
    is_usable = value and table.has_column(value) and value.lower() not in map(str.lower, options.ignore)
    if is_usable and not options.feature_column and not options.value_column:
        options = replace(options, value_column=value)
    options = replace(
        options,
        observation_column=options.observation_column
        or _select_key(table, source_format.observation_keys, "observation_column"),
        feature_column=options.feature_column or _select_key(table, source_format.feature_keys, "feature_column"),
    )
    for name in ("observation_column", "feature_column"):
        if not getattr(options, name):
            error = InvalidInputError(f"/{name}", f"The long layout needs {name}: give the column's name.")
            raise attach_remedies(
                error, *({name: fields[name]} for fields in suggest_record_layouts(table, options) if name in fields)
            )
    return options


def _select_key(table: Table, keys: Sequence[Names], field_name: str) -> Names:
    """Return the first key that has any value. Ask if it would leave some records with no observation."""
    keys = [names for names in keys if all(map(table.has_column, names))]
    for names, next_names in pairwise(keys):
        [column] = table.read_columns_by_index([], table.header.match_columns(names[0])[:1])
        is_missing = column.is_missing()
        if is_missing.all():
            continue
        if is_missing.any() and len(names) == 1 and field_name == "observation_column":
            detail = (
                f"only some records have one. Repeat {field_name} for each of {quote_list(next_names)}, "
                f"or exclude the others with where={column.name}!="
            )
            error = column.make_error(int(is_missing.argmax()), detail, f"/{field_name}")
            raise attach_remedies(error, {field_name: list(next_names)}, {"where": [f"{column.name}!="]})
        return names
    return keys[-1] if keys else ()


def _reject_several_partitions(table: Table, name: str) -> None:
    [column] = table.read_columns_by_index(table.header.match_columns(name)[:1])
    conditions = [f"{name}={value}" for value in column.encode_labels(missing=[name])[1][:MAX_REMEDIES]]
    if len(conditions) > 1:
        error = TableParseError(
            "/where", f"The file holds several tables. Set where to one of {quote_list(conditions)}."
        )
        raise attach_remedies(error, *({"where": [condition]} for condition in conditions))
