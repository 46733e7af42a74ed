"""Rules for tables that list taxa at several ranks, in which the higher ranks count the same individuals again."""

import numpy as np
import pyarrow.compute as pc

from app.core.errors import TableParseError
from app.readers import vocabulary
from app.readers.errors import attach_remedies, quote_list
from app.readers.limits import MAX_LISTED
from app.readers.survey.wide.findings import Finding
from app.readers.survey.wide.grid import Grid
from app.readers.values.cells import match_pattern, to_numpy

_SPECIES = "s|species"
_RANK_CODE = r"[URDKPCOFGS]\d?"
# Letters are taken for rank codes only with one of these, since S, G and F may be shrub, grass and forb.
_TOP_RANK_CODE = "[RDKP]"
# Allows for rounded percentages.
_TOLERANCE = 0.999


def find_other_lineage_ranks(grid: Grid) -> Finding | None:
    """Where lineages such as k__A|p__B are listed at every rank, find those that are not species."""
    axis = grid.features
    is_lineage = match_pattern(axis.names, r"[a-z]__.*") & axis.is_active
    if not is_lineage.any():
        return None
    parent_names = pc.replace_substring_regex(axis.names, r"[|;][^|;]*$", "")
    parent_indices = to_numpy(pc.index_in(parent_names, axis.names).fill_null(-1))
    has_parent_rank = is_lineage & to_numpy(pc.not_equal(parent_names, axis.names))
    is_child = has_parent_rank & (parent_indices >= 0)
    if not is_child.any():
        return None
    totals = grid.sum_by_vector(axis, grid.cells.values)
    # A table of one rank, which uses semicolons, also has short lineages for what was not identified further.
    is_nested = is_child.sum() >= 0.9 * has_parent_rank.sum()
    is_nested &= (totals[parent_indices[is_child]] >= _TOLERANCE * totals[is_child]).all()
    if not is_nested and not match_pattern(axis.names, r".*\|.*")[is_child].all():
        return None
    is_species = match_pattern(axis.names, r"(.*[|;] ?)?s__[^|;]*")
    has_child = np.bincount(parent_indices[is_child], minlength=len(parent_indices)) > 0
    return Finding(axis, "rank", is_lineage & (~is_species if is_species.any() else has_child))


def find_rank_column(grid: Grid) -> TableParseError | None:
    """Ask for one rank if a column gives each row's rank, and some other rank has as much in all as the species."""
    table, options = grid.table, grid.options
    if grid.features is not grid.rows:
        return None
    ignored = table.header.match_all_columns(options.ignore)
    column_count = min(len(table.column_names), MAX_LISTED)
    sample = table.head[:50].get_cells(np.arange(column_count))
    is_rank = match_pattern(sample, f"{vocabulary.RANK}|{_RANK_CODE}").reshape(-1, column_count)
    for index in sorted(set(np.flatnonzero(2 * is_rank.sum(axis=0) > len(is_rank)).tolist()) - ignored):
        [column] = table.read_columns_by_index([], [index])
        codes, ranks = column.encode_labels()
        is_species = match_pattern(column.cells, _SPECIES)
        if not is_species.any() or not match_pattern(column.cells, f"{vocabulary.RANK}|{_TOP_RANK_CODE}").any():
            continue
        row_totals = grid.sum_by_vector(grid.rows, grid.cells.values) * grid.rows.is_active
        is_other = ~is_species & (codes >= 0)
        other_totals = np.bincount(codes[is_other], row_totals[is_other])
        if other_totals.max(initial=0) >= _TOLERANCE * row_totals[is_species].sum() > 0:
            condition = f"{column.name}={column.get_cell(int(is_species.argmax()))}"
            detail = (
                f"the rows are at several ranks, {quote_list(ranks, 8)}, so higher ranks may count the species again. "
                f"Read one rank with where={condition}; or if no row includes another, name the column in ignore."
            )
            error = column.make_error(int(is_other.argmax()), detail, "/where")
            return attach_remedies(error, {"where": [condition]})
    return None
