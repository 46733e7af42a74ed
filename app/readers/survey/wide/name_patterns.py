"""Whether a name follows the convention of the other names on its axis."""

from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from app.core.arrays import Bools
from app.readers.survey.wide.axis import Axis
from app.readers.values.cells import Cells, to_numpy

# Only this many vectors at each end are compared, since variables stand at the edges.
_EDGE_SAMPLE_SIZE = 200
_MAJORITY = 0.8
_MIN_REFERENCE_COUNT = 3
# Short words are often of equal length by chance.
_MIN_FIXED_LENGTH_COUNT = 8


class NameConformity(NamedTuple):
    """Masks over an axis.

    Attributes:
        conforms: The name follows a convention of the others: numbered, a code, a binomial or of fixed length.
        follows_style: It follows one other than a fixed length.
        is_atypical: The others have such a convention, and the name follows none.
        differs_in_case: The name is capitalized and the others are not, or the reverse.
    """

    conforms: Bools
    follows_style: Bools
    is_atypical: Bools
    differs_in_case: Bools


def compute_name_shapes(names: Cells) -> Cells:
    """Reduce each name to its pattern of letters, digits and separators: "Plot 12" becomes "a 9"."""
    return pc.replace_substring_regex(pc.replace_substring_regex(names, r"\pL+", "a"), r"\d+", "9")


def assess_names(axis: Axis, is_reference: Bools) -> NameConformity:
    """Compare the active names near the ends of `axis` with the majority of those in `is_reference`."""
    active = np.flatnonzero(axis.is_active)
    indices = np.union1d(active[:_EDGE_SAMPLE_SIZE], active[-_EDGE_SAMPLE_SIZE:])
    result = NameConformity(*np.zeros((4, len(axis.positions)), bool))
    is_reference = is_reference[indices]
    if is_reference.sum() < _MIN_REFERENCE_COUNT:
        return result
    names = axis.names.take(indices)

    def match_case(pattern: str) -> Bools:
        return to_numpy(pc.match_substring_regex(names, pattern))

    def is_majority(mask: Bools) -> Bools:
        """Test, for each name, whether most of the reference names other than itself are in `mask`."""
        other_count = is_reference.sum() - is_reference
        member_count = (mask & is_reference).sum() - (mask & is_reference)
        return np.asarray((member_count >= _MAJORITY * other_count) & (other_count >= _MIN_REFERENCE_COUNT))

    is_numbered = match_case(r"\d")
    is_code = match_case(r"^[^\p{Ll}]*\p{Lu}[^\p{Ll}]*$")
    is_binomial = match_case(r"^\p{Lu}\p{Ll}*[ _.]+(\p{Ll}|×)")
    lengths = to_numpy(pc.utf8_length(names))
    length_errors = abs(lengths - np.bincount(lengths[is_reference]).argmax())
    has_modal_length = length_errors == 0
    has_fixed_length = is_majority(has_modal_length)

    # Gene symbols such as TP53 and KRAS follow one convention, with or without a digit.
    conventions = [is_numbered | is_code, is_binomial]
    has_style = np.any([is_majority(mask) for mask in conventions], axis=0)
    follows_style = np.any([is_majority(mask) & mask for mask in conventions], axis=0)
    result.follows_style[indices] = follows_style
    result.conforms[indices] = follows_style | (has_fixed_length & has_modal_length)
    # Abbreviations of fixed length are one letter shorter for a genus such as Poa.
    breaks_length = has_fixed_length & (length_errors > 1) & (is_reference.sum() > _MIN_FIXED_LENGTH_COUNT)
    result.is_atypical[indices] = np.where(has_style, ~follows_style, breaks_length) & ~is_binomial
    is_capitalized = match_case(r"^\p{Lu}")
    result.differs_in_case[indices] = np.where(
        is_capitalized, is_majority(~is_capitalized), is_majority(is_capitalized)
    )
    return result
