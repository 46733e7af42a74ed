"""Whether an observation stays, with no feature, when `where` removes all its rows.

A condition on a property of the observation, such as a hospital, selects observations. A condition on a property of
the record, such as a kind of mutation, does not: dropping the patients with no such mutation would bias every
estimate. Where the file does not show which kind a condition is, the sender sets `keep_empty_observations`.
"""

from dataclasses import dataclass, field
from enum import Enum, auto

import numpy as np
import pyarrow.compute as pc

from app.core.arrays import Bools, Ints
from app.core.errors import TableParseError
from app.readers import vocabulary
from app.readers.delimited.column import Column
from app.readers.delimited.table import Table
from app.readers.errors import attach_remedies, quote_list, quote_text
from app.readers.survey.keys import has_repeats, is_constant_within, join_key
from app.readers.survey.options import SurveyOptions
from app.readers.values.cells import Cells, factorize_cells, make_cells, match_pattern
from app.readers.values.names import normalize_cells, to_list

_RECORD_HEADING = f"occurrence[ _.]?status|{vocabulary.PRESENCE}|{vocabulary.PLAIN_COUNT}"


class _Scope(Enum):
    """What the column of a condition describes."""

    KEY = auto()
    OBSERVATION = auto()
    RECORD = auto()
    UNKNOWN = auto()


@dataclass(frozen=True)
class FilterOutcome:
    """What `where` did to the observations.

    Attributes:
        removed_names: The observations that have rows in the file and were dropped.
        may_select_observations: Whether some condition, other than on their names, may exclude observations.
    """

    removed_names: Cells = field(default_factory=lambda: make_cells([]))
    may_select_observations: bool = False
    warnings: list[str] = field(default_factory=list)


def retain_empty_observations(
    table: Table, options: SurveyOptions, key_indices: list[int], feature_indices: list[int]
) -> FilterOutcome:
    """Set `table.retained_rows` to one row of each observation that stays although none of its rows passes."""
    conditions = table.conditions
    if not conditions or (options.events and options.keep_empty_observations is not False):
        return FilterOutcome()
    indices = list({*key_indices, *feature_indices, *(condition.column_index for condition in conditions)})
    columns = dict(zip(indices, table.read_unfiltered_columns(indices), strict=True))
    key = join_key([columns[index] for index in key_indices])
    is_named = ~key.is_missing()
    columns = {index: column[is_named] for index, column in columns.items()}
    observation_indices, names = factorize_cells(normalize_cells(key[is_named].cells))
    feature_codes = factorize_cells(join_key([columns[index] for index in feature_indices]).cells)[0]

    # By scope, which rows pass all the conditions of that scope.
    passes: dict[_Scope, Bools] = {}
    unknown_columns = []
    for condition in conditions:
        column = columns[condition.column_index]
        if condition.column_index in key_indices:
            scope = _Scope.KEY
        elif condition.column_index in feature_indices:
            scope = _Scope.RECORD
        else:
            scope = _infer_scope(column, observation_indices, feature_codes, options)
        passes[scope] = passes.get(scope, True) & condition.evaluate(column)
        if scope is _Scope.UNKNOWN:
            unknown_columns.append(column.name)

    def has_passing_row(*scopes: _Scope) -> Bools:
        row_passes = np.ones(len(observation_indices), bool)
        for scope in passes.keys() & scopes:
            row_passes &= passes[scope]
        return np.bincount(observation_indices[row_passes], minlength=len(names)) > 0

    is_empty = ~has_passing_row(*_Scope)
    if is_empty.all():
        # Reading the table reports that no row passes.
        return FilterOutcome()
    stays = is_empty & has_passing_row(_Scope.KEY, _Scope.OBSERVATION)
    if options.keep_empty_observations is None:
        is_undecided = stays & ~has_passing_row(_Scope.UNKNOWN)
        if is_undecided.any():
            raise _make_question(to_list(names.filter(is_undecided)), len(names), unknown_columns[0])
    elif not options.keep_empty_observations:
        stays[:] = False
    elif not passes.keys() & {_Scope.RECORD, _Scope.UNKNOWN}:
        stays = is_empty & has_passing_row(_Scope.KEY)

    first_rows = np.unique(observation_indices, return_index=True)[1]
    table.retained_rows = key[is_named].row_numbers[first_rows[stays]]
    warning = f"Observations that have no row passing where were kept, with no feature: {stays.sum():,}."
    return FilterOutcome(
        names.filter(pc.and_not(is_empty, stays)),
        bool(passes.keys() & {_Scope.OBSERVATION, _Scope.UNKNOWN}),
        [warning] if stays.any() else [],
    )


def _infer_scope(column: Column, observation_indices: Ints, feature_codes: Ints, options: SurveyOptions) -> _Scope:
    """Judge by the column's values whether it describes observations or records."""
    heading = make_cells([column.name])
    record_pattern = "|".join(filter(None, [_RECORD_HEADING, options.source_format.record_pattern]))
    if match_pattern(heading, record_pattern)[0] or column.name.lower() == (options.value_column or "").lower():
        return _Scope.RECORD
    codes = factorize_cells(column.cells)[0]
    describes_features = has_repeats(feature_codes) and is_constant_within(codes, feature_codes)
    if not is_constant_within(codes, observation_indices):
        # Every sample of a MAF was sequenced, whichever of its variants are selected.
        return _Scope.RECORD if describes_features or options.source_format.name == "MAF" else _Scope.UNKNOWN
    is_covariate = column.name.lower() in map(str.lower, options.annotation_names)
    if (
        is_covariate
        or match_pattern(heading, vocabulary.VARIABLE)[0]
        or (has_repeats(observation_indices) and not describes_features)
    ):
        return _Scope.OBSERVATION
    return _Scope.UNKNOWN


def _make_question(names: list[str], observation_count: int, column_name: str) -> TableParseError:
    detail = (
        f"The condition on {quote_text(column_name)} removes every row of {len(names):,} of the {observation_count:,} "
        f"observations, such as {quote_list(names, 3)}. Set keep_empty_observations to true if they were observed "
        "and had no such record, or to false if they are outside the sample."
    )
    error = TableParseError("/keep_empty_observations", detail, column=column_name)
    return attach_remedies(error, {"keep_empty_observations": True}, {"keep_empty_observations": False})
