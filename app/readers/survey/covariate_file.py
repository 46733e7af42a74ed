"""Joins the rows of `covariates_file` to the observations."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from app.core.arrays import Ints
from app.core.errors import InvalidInputError, LevyError, TableParseError
from app.readers import vocabulary
from app.readers.containers.uploads import open_upload
from app.readers.delimited.table import Table
from app.readers.errors import attach_remedies, quote_list, quote_text
from app.readers.options import TableOptions
from app.readers.survey.options import SurveyOptions
from app.readers.survey.presences import Presences
from app.readers.values.cells import is_in_ignore_case, make_cells, match_pattern
from app.readers.values.names import join_names, to_list

# A key without a known heading is searched for among this many leading columns.
_MAX_KEY_CANDIDATES = 20


class Join(NamedTuple):
    """The result of matching a key against the observations' names.

    Attributes:
        key_indices: The columns of the key.
        keys: The distinct values of the key, in order of first appearance.
        observation_indices: The observation of each row, or -1.
        unused_keys: The keys that name no observation.
        unmatched_names: The observations that have no row.
    """

    key_indices: list[int]
    keys: list[str]
    observation_indices: Ints
    unused_keys: list[str]
    unmatched_names: list[str]


@contextmanager
def attribute_errors_to_covariate_file() -> Iterator[None]:
    """Make errors about a file name `covariates_file`. Only remedies that set `where` apply to it, and are kept."""
    try:
        yield
    except LevyError as error:
        if error.field in ("/sheet", "/member"):
            error.detail = "`covariates_file` contains several tables. Save the table of covariates as its own file."
        if error.field in ("/file", "/sheet", "/member"):
            error.field = "/covariates_file"
            if any(set(remedy) != {"where"} for remedy in error.members.get("remedies", ())):
                del error.members["remedies"]
        raise


class CovariateFile:
    """`covariates_file`, opened with the encoding and the decimal mark of the main file."""

    def __init__(self, content: bytes, options: SurveyOptions, max_bytes: int) -> None:
        self._options = options
        self._table_options = TableOptions(content, encoding=options.encoding, decimal_mark=options.decimal_mark)
        self._source = open_upload(self._table_options, max_bytes)
        self.table = self._open_table()

    def add_unrecorded_observations(self, presences: Presences) -> None:
        """Add the observations that only this file lists, or ask whether to.

        A long table has no row for a plot where nothing was found, and omitting it would inflate every probability
        of occurrence. But this file may also list plots that were never surveyed.
        """
        keeps_empty = self._options.keep_empty_observations
        if presences.filtered_names is None or keeps_empty is False:
            return
        keys = make_cells(join_covariate_file(self.table, presences, self._options).unused_keys)
        is_excluded = is_in_ignore_case(keys, presences.filtered_names) | match_pattern(keys, vocabulary.PLAIN_TOTAL)
        names = to_list(keys.filter(~is_excluded))
        if names and keeps_empty is None:
            detail = (
                f"covariates_file lists {quote_list(names, 3)}, for which the table has no row. Set "
                "keep_empty_observations to true if they were observed and had no feature, or else to false."
            )
            error = TableParseError("/keep_empty_observations", detail)
            raise attach_remedies(error, {"keep_empty_observations": True}, {"keep_empty_observations": False})
        presences.append_empty_observations(names)

    def filter_observations(self, presences: Presences) -> None:
        """Keep the observations whose row satisfies `options.covariate_conditions`."""
        if not self._options.covariate_conditions:
            return
        table = self._open_table()
        join = join_covariate_file(table, presences, self._options)
        [all_keys] = table.read_columns_by_index(join.key_indices[:1])
        table.add_conditions(self._options.covariate_conditions)
        [passing_keys] = table.read_columns_by_index(join.key_indices[:1])
        passing_indices = join.observation_indices[np.isin(all_keys.row_numbers, passing_keys.row_numbers)]
        is_selected = np.isin(np.arange(presences.observation_count), passing_indices)
        if not is_selected.any():
            detail = "No observation has a row of covariates_file that passes. Check the conditions."
            raise InvalidInputError("/where", detail)
        presences.select_observations(is_selected)

    def _open_table(self) -> Table:
        return Table(self._source, self._table_options, [self._options.covariates])


def join_covariate_file(table: Table, presences: Presences, options: SurveyOptions) -> Join:
    """Match the rows of `table` to the observations.

    The key is the columns with the headings that name observations in the main file. If there are none, it is the
    leading columns, or else the only other column that lists every observation.

    Raises:
        TableParseError: An observation has no row, or two columns give different joins.
    """
    names, header = presences.observation_names, table.header
    headings = _get_key_headings(presences, options)
    named_indices = [index for heading in headings for index in header.match_columns(heading)[:1]]
    joins = []
    if headings and len(named_indices) == len(headings):
        joins.append(_match_key(table, named_indices, names))
        if not joins[0].unmatched_names:
            return joins[0]

    column_indices = list(range(header.first_column, len(header.names)))
    key_width = max(len(options.observation_column), 1)
    leading = _match_key(table, column_indices[:key_width], names)
    # Row numbers match numeric names by coincidence.
    is_row_number = leading.keys == [str(number) for number in range(1, len(leading.keys) + 1)]
    if not leading.unmatched_names and not (is_row_number and presences.names):
        return leading
    joins.append(leading)
    if presences.names and key_width == 1:
        covariate_indices = header.match_all_columns(options.covariates)
        candidates = [index for index in column_indices[1:_MAX_KEY_CANDIDATES] if index not in covariate_indices]
        joins += [_match_key(table, [index], names) for index in candidates]
    return _select_join(table, joins)


def _get_key_headings(presences: Presences, options: SurveyOptions) -> list[str]:
    headings = list(options.observation_column or presences.source.get("observation_columns") or ())
    if not headings and options.layout == "observations_in_rows" and presences.source.get("name_column"):
        headings = [presences.source["name_column"]]
    # A number is a column's position in the main file, which says nothing about this one.
    return [] if any(heading.isdecimal() for heading in headings) else headings


def _match_key(table: Table, key_indices: list[int], names: Sequence[str]) -> Join:
    """Match exactly if possible, and otherwise ignoring letter case."""
    columns = table.read_columns_by_index(key_indices)
    codes, keys = replace(columns[0], cells=join_names([column.cells for column in columns])).encode_labels(())
    exact = {name: index for index, name in enumerate(names)}
    folded = {name.casefold(): index for index, name in enumerate(names)}
    matches = np.array([*(exact.get(key, folded.get(key.casefold(), -1)) for key in keys), -1])
    unused_keys = [keys[index] for index in np.flatnonzero(matches[:-1] < 0)]
    unmatched_names = [names[index] for index in np.setdiff1d(np.arange(len(names)), matches).tolist()]
    return Join(key_indices, keys, matches[codes], unused_keys, unmatched_names)


def _select_join(table: Table, joins: list[Join]) -> Join:
    best = min(joins, key=lambda join: len(join.unmatched_names))
    heading = table.header.get_label(best.key_indices[0])
    if best.unmatched_names:
        raise TableParseError(
            "/file",
            f"There is no row for the observation {quote_list(best.unmatched_names, 5)}. The key column, "
            f"{quote_text(heading)}, has {quote_list(best.keys, 5)}. Add the rows, or make the names agree.",
            column=heading,
        )
    for join in joins:
        if not join.unmatched_names and not np.array_equal(join.observation_indices, best.observation_indices):
            other_heading = table.header.get_label(join.key_indices[0])
            raise TableParseError(
                "/file",
                f"The columns {quote_text(heading)} and {quote_text(other_heading)} both list every observation, in "
                "different orders. Give the key the same heading in both files, or remove the other column.",
                column=heading,
            )
    return best
