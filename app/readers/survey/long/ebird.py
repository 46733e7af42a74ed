"""eBird's conventions, as `auk_unique` and `auk_rollup` of the R package auk apply them."""

from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from app.core.arrays import Bools
from app.readers.delimited.column import Column
from app.readers.delimited.table import Table
from app.readers.survey.keys import join_key
from app.readers.survey.options import SurveyOptions
from app.readers.values.cells import factorize_cells, is_in_ignore_case, match_pattern, to_numpy

_NON_SPECIES_CATEGORIES = ("spuh", "slash", "hybrid")
# "Larus sp.", "Aythya marila/affinis" and "Anas platyrhynchos x rubripes". A later slash or x is between subspecies.
_NON_SPECIES_NAME = r".* sp\.( .*)?|(\S+ )?\S+/.*|(\S+ )?\S+ [x×] .*|.*\((hybrid|undescribed form)\)"
# How to remove a subspecies or form from each kind of name.
_ROLLUPS = {"scientific": (r"^([A-Z][a-z]+ [a-z-]+) .*", r"\1"), "common": (r" \(.*\)$", "")}


def apply_ebird_rules(
    table: Table, options: SurveyOptions, observation: Column, feature: Column
) -> tuple[Column, Column]:
    """Merge shared checklists, roll subspecies up to species, and blank the taxa that are not species."""
    source_format = options.source_format
    header = table.header
    names = (source_format.observation_keys[0][0], source_format.feature_keys[0][0])
    required = [header.find_column(name, "file") for name in names]
    category_indices = header.match_columns("category")[:1]
    group_indices = np.flatnonzero(match_pattern(header.cells, "group[ _.]identifier")).tolist()[:1]
    indices = required + category_indices + group_indices
    columns = dict(zip(indices, table.read_columns_by_index([], indices), strict=True))
    checklist, scientific_name = (columns[index] for index in required)

    is_dropped = match_pattern(scientific_name.cells, _NON_SPECIES_NAME)
    for index in category_indices:
        is_dropped |= is_in_ignore_case(columns[index].cells, _NON_SPECIES_CATEGORIES)
    is_dropped &= ~is_in_ignore_case(feature.cells, options.keep)
    for kind, (pattern, replacement) in _ROLLUPS.items():
        if len(options.feature_column) == 1 and feature.name.lower().startswith(kind):
            feature = replace(feature, cells=pc.replace_substring_regex(feature.cells, pattern, replacement))

    for index in group_indices:
        group = columns[index]
        is_shared = ~group.is_missing()
        if len(options.observation_column) == 1 and observation.name == checklist.name:
            observation = replace(observation, cells=pc.if_else(is_shared, group.cells, observation.cells))
        is_dropped |= is_shared & _find_copies(join_key([observation, group, feature]), checklist)
    return observation, replace(feature, cells=pc.if_else(is_dropped, "", feature.cells))


def _find_copies(record: Column, checklist: Column) -> Bools:
    """Mark the rows of each record that are not in its checklist with the lowest identifier."""
    record_codes, records = factorize_cells(record.cells)
    ranks = to_numpy(pc.rank(checklist.cells, tiebreaker="dense")).astype(np.int64)
    lowest_ranks = np.full(len(records), len(ranks))
    np.minimum.at(lowest_ranks, record_codes, ranks)
    return np.asarray(ranks > lowest_ranks[record_codes])
