"""Reads the covariates of each observation, from the main table or from `covariates_file`."""

import numpy as np

from app.core.arrays import Array, Ints
from app.core.errors import InvalidInputError, TableParseError
from app.readers.delimited.column import Column
from app.readers.delimited.table import Table
from app.readers.errors import quote_list, quote_text
from app.readers.survey.covariate_file import (
    CovariateFile,
    attribute_errors_to_covariate_file,
    join_covariate_file,
)
from app.readers.survey.covariate_values import parse_covariate
from app.readers.survey.options import SurveyOptions
from app.readers.survey.presences import Presences
from app.readers.survey.source_formats import IN_COLUMNS

_MAX_COVARIATE_COLUMNS = 100


def read_covariates(
    presences: Presences, table: Table, options: SurveyOptions, second_file: bytes | None, max_bytes: int
) -> Array:
    """Return the covariates, shape (observations, covariates), as objects if any of them is categorical.

    Each name in `options.covariates` is looked up in `second_file`, and then in `table`. Without names, every column
    of `second_file` except its key is a covariate. `second_file` may add observations to `presences`, or remove some.
    """
    if presences.matrix is None:
        raise InvalidInputError(
            "/layout", "This layout does not list each observation's features. Upload the full table."
        )
    covariates: dict[str, Array] = {}
    if second_file:
        with attribute_errors_to_covariate_file():
            file = CovariateFile(second_file, options, max_bytes)
            file.add_unrecorded_observations(presences)
            file.filter_observations(presences)
            names = [name for name in options.covariates if file.table.has_column(name) or not table.has_column(name)]
            if names or not options.covariates:
                covariates = _read_from_covariate_file(file.table, names, presences, options)
    for name in options.covariates:
        if name not in covariates:
            covariates[name] = _read_from_main_table(table, name, presences, options)
    names = list(options.covariates or covariates)
    presences.source["covariate_columns"] = names
    return np.column_stack([covariates[name] for name in names])


def _read_from_covariate_file(
    table: Table, names: list[str], presences: Presences, options: SurveyOptions
) -> dict[str, Array]:
    header = table.header
    indices = [header.find_column(name, "covariate_column") for name in names]
    join = join_covariate_file(table, presences, options)
    if not names:
        indices = [index for index in range(header.first_column, len(header.names)) if index not in join.key_indices]
        if error := _find_unnamed_covariate(table, indices):
            raise error
        indices = [index for index in indices if header.names[index]]
    if not 0 < len(indices) <= _MAX_COVARIATE_COLUMNS:
        raise TableParseError(
            "/file",
            f"`covariates_file` has {len(indices)} columns besides its key, but needs 1 to {_MAX_COVARIATE_COLUMNS}. "
            "Name the covariates in `covariate_column`.",
        )
    if join.unused_keys and not options.covariate_conditions:
        presences.source["warnings"].append(
            f"The table has no observation {quote_list(join.unused_keys, 5)}, so those covariates are unused."
        )
    columns = table.read_columns_by_index(indices)
    return {
        name: _parse_column(name, column, join.observation_indices, presences, options)
        for name, column in zip(names or map(header.get_label, indices), columns, strict=True)
    }


def _find_unnamed_covariate(table: Table, indices: list[int]) -> TableParseError | None:
    """Return an error for a column with values but no heading. The first column may be unnamed row numbers."""
    header = table.header
    for index in indices:
        if index > header.first_column and not header.names[index]:
            [column] = table.read_columns_by_index([], may_be_short=[index])
            if (is_filled := ~column.is_missing()).any():
                detail = "this column has values but no heading. Give it one, or set `covariate_column`."
                return column.make_error(int(is_filled.argmax()), detail)
    return None


def _read_from_main_table(table: Table, name: str, presences: Presences, options: SurveyOptions) -> Array:
    observation_indices = presences.observation_indices
    if presences.events and presences.events[0].table.has_column(name):
        events, observation_indices = presences.events
        [column] = events.read_columns([name], "covariate_column")
    elif options.layout == IN_COLUMNS:
        column = _read_named_row(table, name, presences.source.get("name_column"))
    else:
        [column] = table.read_columns(covariate_column=name).values()
    without_rows = np.setdiff1d(np.arange(presences.observation_count), observation_indices)
    if without_rows.size:
        raise InvalidInputError(
            "/covariate_column",
            f"The observation {quote_text(presences.observation_names[without_rows[0]])} has no record, and so no "
            f"{quote_text(column.name)}. Give the covariates in `covariates_file`.",
        )
    return _parse_column(name, column, observation_indices, presences, options)


def _parse_column(
    name: str, column: Column, observation_indices: Ints, presences: Presences, options: SurveyOptions
) -> Array:
    """Parse the covariate `name`, and record in the source if its values are dates."""
    if column[observation_indices >= 0].contains_dates():
        presences.source.setdefault("date_covariates", []).append(name)
    return parse_covariate(column, observation_indices, presences.observation_names, options.keep)


def _read_named_row(table: Table, name: str, name_column: str | None) -> Column:
    """Return the cells of the row called `name`, in a table whose observations are columns."""
    name_index = table.header.match_columns(name_column or "1")[0]
    if (row := table.read_row(name, name_index)) is not None:
        return row
    raise InvalidInputError(
        "/covariate_column",
        f"There is no row {quote_text(name)}. If observations are columns, name a row or upload a `covariates_file`.",
    )
