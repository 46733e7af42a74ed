"""The names of the observation and the feature in each record, and the rules that they must satisfy."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from app.core.arrays import Ints
from app.core.errors import TableParseError
from app.engine.data.missing_codes import is_missing_code
from app.readers import vocabulary
from app.readers.delimited.column import Column
from app.readers.errors import attach_remedies, quote_list
from app.readers.limits import MAX_LISTED
from app.readers.spelling import resolve_spelling_variants
from app.readers.survey.amounts import MIN_POSITIVE_CODE
from app.readers.survey.keys import reindex_selection
from app.readers.survey.options import SurveyOptions
from app.readers.values.cells import MISSING, is_filled, is_in, is_in_ignore_case, make_cells, match_pattern
from app.readers.values.decimals import parse_decimals

# One placeholder, or a composite name with nothing else.
_PLACEHOLDER_KEY = (
    rf"(?:{vocabulary.PLACEHOLDER})|(?:(?:{vocabulary.PLACEHOLDER}|NA)? ?\| ?)+(?:{vocabulary.PLACEHOLDER}|NA)?"
)
_CODE_SAMPLE_SIZE = 1000


class EncodedKey(NamedTuple):
    """A column of names, with each row's index into `names`, or -1."""

    column: Column
    indices: Ints
    names: list[str]


def _encode_key(key: Column, options: SurveyOptions) -> tuple[Ints, list[str]]:
    """Encode names. NA is no name unless it is in `keep`; among codes such as NL and DM, the sender is asked."""
    indices, names = key.encode_labels([text for text in (*MISSING, *options.absence_mark) if text not in options.keep])
    is_code = [len(name) == 2 and name.isalpha() and name.isupper() for name in names[:_CODE_SAMPLE_SIZE]]
    if len(names) > 1 and np.mean(is_code) > 0.8 and "NA" not in (*options.keep, *options.absence_mark):
        is_na = is_in(key.cells, ["NA"])
        if is_na.any():
            detail = (
                "'NA' may be a code like the others, or no value. Name it in keep if it is a code, or in absence_mark."
            )
            raise attach_remedies(
                key.make_error(int(is_na.argmax()), detail), {"keep": ["NA"]}, {"absence_mark": ["NA"]}
            )
    return indices, names


def encode_observations(key: Column, options: SurveyOptions) -> tuple[Ints, list[str]]:
    """Return each row's observation or -1, and the observations' names."""
    return resolve_spelling_variants(key, *_encode_key(key, options), options.exact_names)


def encode_features(key: Column, options: SurveyOptions) -> tuple[Ints, list[str], list[str]]:
    """Return each row's feature or -1, the labels, and the placeholders such as "None" that name no feature."""
    indices, labels = _encode_key(key, options)
    cells = make_cells(labels)
    is_placeholder = match_pattern(cells, _PLACEHOLDER_KEY) & ~is_in_ignore_case(cells, options.keep)
    placeholders = list(compress(labels, is_placeholder))
    if placeholders:
        indices, labels = reindex_selection(indices, ~is_placeholder), list(compress(labels, ~is_placeholder))
    return *resolve_spelling_variants(key, indices, labels, options.exact_names), placeholders


def warn_of_placeholders(names: Sequence[str]) -> list[str]:
    """Return the warning, if any, that these names were read as no feature."""
    return (
        [f"These name no feature, and were left out: {quote_list(names, 5)}. To count one, name it in keep."]
        if names
        else []
    )


def blank_missing_code_rows(observation: Column, feature: Column) -> tuple[Column, Column]:
    """Make both names NA where they are the same missing-value code, and that observation has no other row."""
    is_code_row = np.zeros(len(observation), bool)
    candidates = pc.unique(observation.cells.filter(pc.equal(observation.cells, feature.cells)))
    values = parse_decimals(candidates, ".")
    for code in candidates.filter(is_missing_code(values) & ((values < 0) | (values >= MIN_POSITIVE_CODE))).to_pylist():
        is_named = is_in(observation.cells, [code])
        if is_in(feature.cells.filter(is_named), [code]).all():
            is_code_row |= is_named
    if not is_code_row.any():
        return observation, feature
    return (
        replace(observation, cells=pc.if_else(is_code_row, "NA", observation.cells)),
        replace(feature, cells=pc.if_else(is_code_row, "", feature.cells)),
    )


def validate_keys(observations: EncodedKey, features: EncodedKey, options: SurveyOptions) -> None:
    """Raise the first finding of the rules below."""
    error = (
        _find_unnamed_observation(observations, features, options)
        or _find_no_features(features)
        or _find_discarded_majority(observations, options)
        or _find_second_header(observations, features)
        or _find_totals(observations, options)
        or _find_totals(features, options)
    )
    if error:
        raise error


def _find_unnamed_observation(
    observations: EncodedKey, features: EncodedKey, options: SurveyOptions
) -> TableParseError | None:
    """A person often writes a name only on its first row, whereas a program's blank is a missing value."""
    column = observations.column
    if (observations.indices < 0).all():
        return column.make_error(0, "no row names an observation. Choose another column.", "/observation_column")
    is_blank = ~is_filled(column.cells) & (features.indices >= 0)
    if (
        not is_blank.any()
        or options.source_format.name in ("GBIF", "eBird", "MAF")
        or len(options.observation_column) > 1
    ):
        return None
    condition = f"{column.name}!="
    detail = f"the observation has no name. Write it on every row, or exclude such rows with where={condition}"
    return attach_remedies(column.make_error(int(is_blank.argmax()), detail), {"where": [condition]})


def _find_no_features(features: EncodedKey) -> TableParseError | None:
    if not features.column.is_missing().all():
        return None
    return features.column.make_error(0, "no row names a feature. Choose another column.", "/feature_column")


def _find_discarded_majority(observations: EncodedKey, options: SurveyOptions) -> TableParseError | None:
    """Rows with no observation are skipped, but not if they are most of the file."""
    column = observations.column
    is_unnamed = observations.indices < 0
    if options.events or 2 * is_unnamed.sum() <= len(column):
        return None
    condition = f"{column.name}!="
    detail = (
        f"{is_unnamed.sum():,} of {len(column):,} rows name no observation, and would be discarded. "
        f"Choose another observation_column, or confirm it with where={condition}"
    )
    return attach_remedies(
        column.make_error(int(is_unnamed.argmax()), detail, "/observation_column"), {"where": [condition]}
    )


def _find_second_header(observations: EncodedKey, features: EncodedKey) -> TableParseError | None:
    """The header of a concatenated file whose columns differ has headings for both names."""
    headings = [name for name in features.column.header.names[:MAX_LISTED] if name and not name.isdigit()]
    is_header = observations.indices > 0
    for key in (observations, features):
        is_header &= np.append(is_in(make_cells(key.names), headings), False)[key.indices]
    if not is_header.any():
        return None
    detail = "the row is another header, with other columns. Give the joined files the same columns."
    return observations.column.make_error(int(is_header.argmax()), detail)


def _find_totals(key: EncodedKey, options: SurveyOptions) -> TableParseError | None:
    """A row named "Total" would pass for an observation or a feature."""
    cells = make_cells(key.names)
    is_total = match_pattern(cells, vocabulary.PLAIN_TOTAL) & ~is_in_ignore_case(cells, options.keep)
    if not is_total.any():
        return None
    index = int(is_total.argmax())
    condition = f"{key.column.name}!={key.names[index]}"
    detail = f"the row seems to hold totals. Exclude it with where={condition}, or name it in keep."
    error = key.column.make_error(int((key.indices == index).argmax()), detail)
    return attach_remedies(error, {"where": [condition]}, {"keep": [key.names[index]]})
