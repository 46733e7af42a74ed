"""Lists of incidence frequencies, as iNEXT takes them: the number of observations, then each feature's incidence."""

from dataclasses import replace

import numpy as np

from app.core.arrays import Floats
from app.core.errors import TableParseError
from app.core.limits import MAX_OBSERVATIONS
from app.readers import vocabulary
from app.readers.errors import MAX_REMEDIES, Remedy, attach_remedies, quote_text
from app.readers.survey.amounts import CellKind
from app.readers.survey.presences import Presences
from app.readers.survey.wide.aggregation import build_presences
from app.readers.survey.wide.annotations import find_placeholders
from app.readers.survey.wide.axis import Axis
from app.readers.survey.wide.cleaning import reject_unreadable_cells
from app.readers.survey.wide.findings import apply_finding
from app.readers.survey.wide.grid import Grid
from app.readers.survey.wide.name_columns import has_heading
from app.readers.survey.wide.name_patterns import assess_names
from app.readers.survey.wide.summaries import find_summaries
from app.readers.values.cells import match_pattern

# The entries that make a largest first one suspicious, if it is named as sampling units and if it is not.
_MIN_NAMED_ENTRIES = 3
_MIN_ENTRIES = 5
_MIN_ENTRIES_PER_LIST = 10
_MAX_SORTED_LISTS = 100
_MAX_COMPARED_ENTRIES = 200
# Goodman and Kruskal's gamma between the features' totals and their reverse order; 0 if the order is random.
_MIN_ORDER_ASSOCIATION = 0.5
# Significance levels for a table of one feature, which is unusual in itself, and for other tables.
_SINGLE_LIST_LEVEL = 0.5
_LEVEL = 0.001


def is_named_frequency_list(grid: Grid) -> bool:
    """Test whether a table sent as wide is one list whose first entry is named as the number of sampling units."""
    lists, entries = grid.observations, grid.features
    if lists.active_count > 1 or entries.active_count < _MIN_NAMED_ENTRIES:
        return False
    if not _first_name_matches(entries, vocabulary.SAMPLING_UNITS):
        return False
    return _has_units_word(entries) or begin_with_maximum(grid, lists)


def find_frequency_lists(grid: Grid) -> TableParseError | None:
    """Ask if the first feature is the largest in every observation, and so may be the number of sampling units.

    A dominant species is such a feature too. It is accepted if its name follows the others' convention, the
    observations are not each sorted as lists often are, and the order of the features explains why it comes first.
    """
    lists, entries = grid.observations, grid.features
    is_named = _first_name_matches(entries, vocabulary.SAMPLING_UNITS)
    min_count = _MIN_NAMED_ENTRIES if is_named else _MIN_ENTRIES
    if not entries.is_unconfirmed[entries.first_active] or entries.active_count < min_count:
        return None
    if not begin_with_maximum(grid, lists) or (not is_named and _first_name_matches(entries, vocabulary.SUMMARY)):
        return None
    is_unnamed = _first_name_matches(entries, r"\d*") and (entries is grid.rows or grid.options.header_row == 0)
    if not is_named and not is_unnamed and lists.active_count > 1:
        if _first_name_matches(entries, vocabulary.VARIABLE):
            return None
        conforms = assess_names(entries, entries.is_active).conforms[entries.first_active]
        if conforms and not _are_sorted(grid, lists) and _may_lead_as_dominant(grid, lists):
            return None
    return _make_question(grid, lists)


def find_sample_size_among_abundances(grid: Grid) -> TableParseError | None:
    """Ask if a list of abundances begins with its largest entry, under a name such as "units"."""
    is_suspect = _has_units_word(grid.features) and begin_with_maximum(grid, grid.observations)
    return _make_question(grid, grid.observations) if is_suspect else None


def find_transposed_lists(grid: Grid) -> TableParseError | None:
    """Ask if the features may be lists. Call it after the summaries are excluded, since totals are the largest too."""
    lists, entries = grid.features, grid.observations
    is_single = lists.active_count == 1
    is_named = _first_name_matches(entries, vocabulary.SAMPLING_UNITS)
    if not entries.is_unconfirmed[entries.first_active] or not lists.active_count:
        return None
    if not (is_named or is_single or _first_name_matches(entries, r"\d*|V1")):
        return None
    if entries is grid.rows and has_heading(grid.table, grid.corner_index, vocabulary.OBSERVATION):
        return None
    min_count = (
        _MIN_NAMED_ENTRIES if is_named else _MIN_ENTRIES if is_single else _MIN_ENTRIES_PER_LIST * lists.active_count
    )
    if entries.active_count < min_count or not begin_with_maximum(grid, lists):
        return None
    # The probability that an observation chosen at random has the largest amount of every feature.
    tie_counts = grid.sum_by_vector(lists, grid.cells.values == _get_first_values(grid, lists))
    p_value = np.prod(tie_counts[lists.is_active] / entries.active_count)
    if _has_units_word(entries) or p_value <= (_SINGLE_LIST_LEVEL if is_single else _LEVEL):
        return _make_question(grid, lists)
    return None


def read_frequencies(grid: Grid) -> Presences:
    """Read the grid's only active observation as a list of incidence frequencies."""
    entries = grid.features
    first = entries.first_active
    values = grid.get_vector(grid.observations, grid.observations.first_active)
    unit_count = values[first]
    grid.options = replace(grid.options, layout="frequencies")
    reject_unreadable_cells(grid)
    is_mark = grid.sum_by_vector(entries, grid.is_kind(CellKind.MARK, CellKind.YES)) > 0
    if unit_count % 1 or is_mark[first] or not 1 <= unit_count <= MAX_OBSERVATIONS:
        detail = f"the list must begin with the number of observations, a whole number from 1 to {MAX_OBSERVATIONS:,}."
        raise grid.make_error(entries, first, detail)
    grid.exclude(entries, np.arange(values.size) == first)
    apply_finding(grid, find_summaries(grid, entries))
    apply_finding(grid, find_placeholders(grid))
    is_invalid = entries.is_active & ((values > unit_count) | (values % 1 != 0) | is_mark)
    if is_invalid.any():
        detail = (
            f"an incidence is a whole number up to the first, {unit_count:.0f}, which is the number of observations. "
            "Correct it, or for counts of individuals, set layout to abundances."
        )
        raise attach_remedies(grid.make_error(entries, int(is_invalid.argmax()), detail), {"layout": "abundances"})
    presences = build_presences(grid)
    source = presences.source | {"layout": "frequencies", "first_observations": []}
    return Presences(int(unit_count), presences.labels, presences.matrix.toarray()[0].astype(np.int64), None, source)


def get_list_labels(grid: Grid, lists: Axis) -> list[str]:
    """Return the values of `value_column` that select each active list."""
    return [grid.get_label(lists, index) for index in np.flatnonzero(lists.is_active)[:1000].tolist()]


def begin_with_maximum(grid: Grid, lists: Axis) -> bool:
    """Test whether each active vector holds integers, none above its first, apart from summaries."""
    entries, values = grid.get_other_axis(lists), grid.cells.values
    is_compared = entries.is_active & ~entries.match_names(vocabulary.SUMMARY)
    is_compared[entries.first_active] = True
    first, last = (
        grid.get_vector(entries, index)[lists.is_active] for index in np.flatnonzero(is_compared)[[0, -1]].tolist()
    )
    # The two ends rule out most tables without a pass over all their cells.
    if not ((first > 1) & (first >= last) & (first % 1 == 0)).all():
        return False
    is_invalid = (values > _get_first_values(grid, lists)) | (values % 1 != 0)
    return not grid.sum_by_vector(entries, is_invalid)[is_compared].any()


def _are_sorted(grid: Grid, lists: Axis) -> bool:
    entries = grid.get_other_axis(lists)
    if entries.active_count < _MIN_ENTRIES_PER_LIST or lists.active_count > _MAX_SORTED_LISTS:
        return False
    vectors = (grid.get_vector(lists, index)[entries.is_active] for index in np.flatnonzero(lists.is_active).tolist())
    return all((np.diff(vector) <= 0).all() for vector in vectors)


def _may_lead_as_dominant(grid: Grid, lists: Axis) -> bool:
    """Test whether the features are few, or roughly in order of abundance. Otherwise the largest is seldom first."""
    entries = grid.get_other_axis(lists)
    if entries.active_count < _MIN_ENTRIES_PER_LIST or lists.active_count > _MAX_SORTED_LISTS:
        return True
    totals = grid.sum_by_vector(entries, grid.cells.values)[entries.is_active][1:]
    totals = totals[:: 1 + totals.size // _MAX_COMPARED_ENTRIES]
    signs = np.sign(np.triu(np.subtract.outer(totals, totals)))
    return bool(signs.sum() >= _MIN_ORDER_ASSOCIATION * abs(signs).sum())


def _get_first_values(grid: Grid, lists: Axis) -> Floats:
    """Return, for each stored cell, the first value of its list."""
    entries, matrix = grid.get_other_axis(lists), grid.matrix
    first_values = grid.get_vector(entries, entries.first_active)
    return first_values[matrix.indices] if lists is grid.columns else np.repeat(first_values, np.diff(matrix.indptr))


def _first_name_matches(entries: Axis, pattern: str) -> bool:
    first = entries.first_active
    return bool(entries.is_unconfirmed[first] and match_pattern(entries.names.slice(first, 1), pattern)[0])


def _has_units_word(entries: Axis) -> bool:
    """A single letter such as N or T may also be north, or a tumour."""
    return _first_name_matches(entries, vocabulary.SAMPLING_UNITS) and not _first_name_matches(entries, ".")


def _make_question(grid: Grid, lists: Axis) -> TableParseError:
    entries = grid.get_other_axis(lists)
    label = grid.get_label(entries, entries.first_active)
    detail = (
        f"{quote_text(label)} has the largest number, so it may be the number of observations above a list of "
        "incidences. If so, set layout to frequencies; if it is data, name it in keep."
    )
    choices: list[Remedy] = [{}]
    if lists.active_count > 1 and not grid.options.compares_groups:
        choices = [{"value_column": name} for name in get_list_labels(grid, lists)[:MAX_REMEDIES]]
    remedies = [{"layout": "frequencies", **choice} for choice in choices]
    return attach_remedies(
        grid.make_error(entries, entries.first_active, detail, "/layout"), *remedies, {"keep": [label]}
    )
