"""Rules that find numbers beside the data: a site's depth among the species, or a gene's length among the samples.

The evidence is a vector's name, its position and its values. A vector is excluded when all three agree, and the
sender is asked when only some do. Each `_find_*` function tests one kind of evidence.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from app.core.arrays import Bools, Floats
from app.readers import vocabulary
from app.readers.survey.amounts import CellKind
from app.readers.survey.wide.axis import Axis
from app.readers.survey.wide.findings import Finding
from app.readers.survey.wide.grid import Grid
from app.readers.survey.wide.name_patterns import NameConformity, assess_names
from app.readers.survey.wide.summaries import find_summaries
from app.readers.values.cells import is_filled

# With fewer cells in a vector, its values are no evidence; whether it has zeros needs twice as many.
_MIN_LENGTH = 5
# Variables are mostly non-zero, whereas a feature with an unusual name is mostly rare.
_MIN_OCCUPANCY = 1 / 3
_MAX_EXCEPTION_FRACTION = 0.05
_MAX_BLOCK_LENGTH = 30


@dataclass(frozen=True)
class _Profile:
    """Statistics of the vectors of one axis, which have `length` active cells each."""

    grid: Grid
    axis: Axis
    length: int
    negative_counts: Floats
    nonzero_counts: Floats
    # The active vectors whose names do not suggest a variable or a summary.
    is_reference: Bools
    names: NameConformity

    @classmethod
    def from_grid(cls, grid: Grid, axis: Axis, is_suspect: Bools) -> Self:
        negative_counts = grid.sum_by_vector(axis, grid.is_kind(CellKind.NEGATIVE))
        nonzero_counts = grid.sum_by_vector(axis, grid.is_present) + negative_counts
        is_reference = axis.is_active & ~is_suspect & ~axis.match_summary_names()
        length = grid.get_other_axis(axis).active_count
        return cls(grid, axis, length, negative_counts, nonzero_counts, is_reference, assess_names(axis, is_reference))

    @property
    def is_dense(self) -> Bools:
        """Which vectors are non-zero almost everywhere."""
        return self.axis.is_active & (self.nonzero_counts >= min(0.9 * self.length, max(self.length - 1, 2)))

    @property
    def is_common(self) -> Bools:
        """Which vectors are non-zero often enough to be a variable."""
        return self.axis.is_active & (self.nonzero_counts >= max(_MIN_OCCUPANCY * self.length, 2))

    @property
    def is_sparse_table(self) -> bool:
        """Whether the typical vector has many zeros."""
        return bool(self.is_reference.any() and np.median(self.nonzero_counts[self.is_reference]) < 0.7 * self.length)

    def select_at_edges(self, mask: Bools) -> Bools:
        """Restrict `mask` to its runs at an edge of the table, disregarding summaries."""
        return mask & self.axis.select_edge_runs(mask | self.axis.match_summary_names())


def find_observation_variables(grid: Grid) -> Finding:
    """Find variables of the observations, such as depth, among the features."""
    axis = grid.features
    has_name = axis.match_names(vocabulary.VARIABLE)
    has_possible_name = axis.match_names(vocabulary.POSSIBLE_VARIABLE)
    profile = _Profile.from_grid(grid, axis, has_name | has_possible_name)
    # Among codes such as DM and NL, AL and PH are codes too.
    has_possible_name &= ~(axis.match_names("..?") & profile.names.conforms)
    is_measured = _find_fractions_among_counts(profile)
    has_name |= has_possible_name & (is_measured | (profile.is_dense & (profile.negative_counts > 0)))

    is_named_at_edge = profile.select_at_edges(has_name) & (axis.is_active & ~has_name).any()
    is_blank = profile.nonzero_counts + axis.zero_counts == 0
    excluded = is_named_at_edge & ((2 * profile.nonzero_counts >= profile.length) | is_blank)

    is_phrase = _find_measurement_phrases(profile)
    suspected = is_named_at_edge | ((has_name | is_phrase) & profile.is_dense)
    if is_phrase.any():
        suspected |= profile.select_at_edges(has_name | is_phrase)
    suspected |= axis.extend_runs(excluded, has_possible_name & profile.is_dense)
    if profile.length >= 3:
        suspected |= _find_atypical_names(profile, has_name | suspected)
    if profile.length >= _MIN_LENGTH and profile.is_reference.sum() > 2:
        suspected |= is_measured | _find_logicals_among_numbers(profile) | _find_amounts_among_presences(profile)
        if profile.is_sparse_table:
            suspected |= profile.select_at_edges(has_name | (has_possible_name & profile.is_dense))
        suspected |= _find_index_vectors(profile, has_name | suspected) | _find_scale_outliers(profile, suspected)
        suspected |= _find_ubiquitous_vectors(profile)

    ambiguous = _remove_summaries(profile, _extend_to_block(profile, suspected, has_name | is_phrase), excluded)
    return Finding(axis, "variable", excluded, ambiguous, "a variable of the observations, not a feature", suspected)


def find_feature_attributes(grid: Grid) -> Finding:
    """Find attributes of the features, such as a length, among observations that are columns."""
    axis = grid.columns
    has_name = axis.match_names(vocabulary.ATTRIBUTE)
    has_possible_name = axis.match_names(vocabulary.POSSIBLE_ATTRIBUTE)
    if axis.is_unconfirmed[0] and not is_filled(axis.names)[0]:
        # JUICE writes a layer number, with no heading, before the cover codes.
        mark_counts = grid.sum_by_vector(axis, grid.is_kind(CellKind.MARK))
        has_name[0] = mark_counts.any() and not (mark_counts[0] or axis.zero_counts[0])
    is_named = has_name | has_possible_name
    profile = _Profile.from_grid(grid, axis, is_named)
    is_at_edge = profile.select_at_edges(is_named) & (axis.is_active & ~is_named).any()
    ambiguous = has_name | is_at_edge
    if profile.length >= _MIN_LENGTH:
        # A control among numbered samples has an atypical name too, so the values must also differ.
        has_other_values = _find_fractions_among_counts(profile) | _find_scale_outliers(profile, is_named)
        has_other_values |= _find_full_vectors(profile)
        ambiguous |= _remove_summaries(profile, _find_atypical_names(profile, is_named) & has_other_values, is_named)
    return Finding(axis, "variable", has_name & is_at_edge, ambiguous, "a property of the features, not an observation")


def _remove_summaries(profile: _Profile, ambiguous: Bools, is_variable: Bools) -> Bools:
    """A total is atypical too, but needs no question if it is verified against the vectors that are no variables."""
    ambiguous = ambiguous & ~is_variable
    summaries = find_summaries(profile.grid, profile.axis, is_variable) if ambiguous.any() else None
    return ambiguous if summaries is None or summaries.excluded is None else ambiguous & ~summaries.excluded


def _find_measurement_phrases(profile: _Profile) -> Bools:
    """Names such as "Canopy cover" or "Nitrate (mg/l)", unless most features are named so."""
    is_phrase = profile.axis.match_names(vocabulary.MEASUREMENT)
    is_minority = 2 * (profile.is_reference & ~is_phrase).sum() > (profile.is_reference & is_phrase).sum()
    return is_phrase & is_minority


def _find_atypical_names(profile: _Profile, is_variable: Bools) -> Bools:
    """Common vectors at an edge, or next to the variables there, whose names break the others' convention."""
    axis = profile.axis
    is_atypical = profile.names.is_atypical & is_filled(axis.names) & ~axis.match_names(vocabulary.SUMMARY)
    is_at_edge = profile.select_at_edges(is_atypical | is_variable)
    # Such names inside the table show that the convention has exceptions.
    has_exceptions = (is_atypical & ~is_at_edge & ~is_variable).sum() > _MAX_EXCEPTION_FRACTION * axis.active_count
    return is_atypical & profile.is_common & is_at_edge & ~has_exceptions


def _find_fractions_among_counts(profile: _Profile) -> Bools:
    """Vectors of mostly fractions, where most vectors hold integers apart from their means."""
    axis = profile.axis
    is_fractional = profile.is_common & (2 * axis.fraction_counts > profile.nonzero_counts)
    is_other = axis.is_active & ~is_fractional
    if not is_fractional.any() or is_other.sum() < max(int(is_fractional.sum()), 2):
        return np.zeros_like(is_fractional)
    mean_count = profile.grid.get_other_axis(axis).match_names(vocabulary.SUMMARY).sum()
    other_fraction_count = np.maximum(axis.fraction_counts[is_other] - mean_count, 0).sum()
    if not other_fraction_count:
        return is_fractional
    # Cover tables have a few fractions such as 0.5, so there a variable must also be dense.
    return is_fractional & profile.is_dense & bool(10 * other_fraction_count < profile.nonzero_counts[is_other].sum())


def _find_logicals_among_numbers(profile: _Profile) -> Bools:
    """Vectors of yes and no, where most vectors hold numbers."""
    grid, axis = profile.grid, profile.axis
    has_numbers = grid.sum_by_vector(axis, grid.is_kind(CellKind.NUMBER)) > 0
    is_logical = (grid.sum_by_vector(axis, grid.is_kind(CellKind.YES)) > 0) & ~has_numbers
    return is_logical & bool(has_numbers[axis.is_active].mean() > 0.5)


def _find_amounts_among_presences(profile: _Profile) -> Bools:
    """Vectors at an edge that hold amounts, where all the others hold only zeros and ones."""
    grid, axis = profile.grid, profile.axis
    amount_counts = grid.sum_by_vector(axis, grid.is_present & (grid.cells.values != 1))
    has_amounts = (amount_counts > 0) & axis.is_unconfirmed & ~axis.match_summary_names()
    is_binary = axis.is_active & (amount_counts == 0)
    is_presence_table = is_binary.sum() >= 3 * has_amounts.sum() and profile.nonzero_counts[is_binary].sum() >= 8
    if not is_presence_table or (has_amounts & ~profile.select_at_edges(has_amounts)).any():
        return np.zeros_like(has_amounts)
    return has_amounts & (amount_counts >= 3)


def _find_full_vectors(profile: _Profile) -> Bools:
    """Vectors with no zero, in a large table that has many."""
    is_evidence = profile.length >= 2 * _MIN_LENGTH and profile.is_sparse_table
    return profile.axis.is_active & (profile.nonzero_counts == profile.length) & is_evidence


def _find_ubiquitous_vectors(profile: _Profile) -> Bools:
    """A first or last vector with no zero in a sparse table, if its name or its evenness also sets it apart.

    Abundances are overdispersed, whereas a pH or a depth has a small coefficient of variation.
    """
    grid, axis = profile.grid, profile.axis
    is_candidate = _find_full_vectors(profile) & ~axis.match_names(vocabulary.SUMMARY)
    active = np.flatnonzero(axis.is_active & ~axis.match_names(vocabulary.SUMMARY))
    is_candidate[active[1:-1]] = False
    if not is_candidate.any():
        return is_candidate
    sums, squares = (grid.sum_by_vector(axis, values) for values in (grid.cells.values, grid.cells.values**2))
    with np.errstate(divide="ignore", invalid="ignore"):
        squared_variations = profile.length * squares / sums**2 - 1
    lowest = squared_variations[active][~is_candidate[active] & (sums[active] > 0)].min(initial=np.inf)
    # A feature that is present everywhere in a table of presences does not vary at all.
    is_even = (squared_variations > 1e-9) & (squared_variations < lowest / 4) & ~profile.names.follows_style
    return is_candidate & (is_even | profile.names.is_atypical | profile.names.differs_in_case)


def _find_scale_outliers(profile: _Profile, is_variable: Bools) -> Bools:
    """A first or last vector whose median is over three times any other cell, unless its name conforms."""
    grid, axis = profile.grid, profile.axis
    is_outlier = np.zeros_like(is_variable)
    is_candidate = axis.is_active & ~is_variable & ~axis.match_summary_names()
    indices = np.flatnonzero(is_candidate)
    for index in {*indices[:1].tolist(), *indices[-1:].tolist()}:
        if indices.size > 3 and profile.is_common[index] and not profile.names.conforms[index]:
            median = np.median(grid.get_vector(axis, index)[grid.get_other_axis(axis).is_active])
            large_counts = grid.sum_by_vector(axis, grid.cells.values > median / 3)
            is_outlier[index] = median > 3 and np.count_nonzero(large_counts[is_candidate]) == 1
    return is_outlier


def _find_index_vectors(profile: _Profile, is_variable: Bools) -> Bools:
    """Leading vectors that increase as plot numbers do, or hardly vary, as years and coordinates do."""
    grid, axis = profile.grid, profile.axis
    is_index = np.zeros_like(is_variable)
    for index in np.flatnonzero(axis.is_active & ~is_variable)[:_MIN_LENGTH].tolist():
        if profile.nonzero_counts[index] < profile.length:
            break
        values = grid.get_vector(axis, index)[grid.get_other_axis(axis).is_active]
        steps = np.diff(values)
        is_sorted = values.size >= 2 * _MIN_LENGTH and (steps >= 0).all() and steps.any() and values[-1] > 2
        is_index[index] = (steps == 1).all() or is_sorted or 0 < np.ptp(values) < (values.min() - 1000) / 8
        if not is_index[index]:
            break
    return is_index


def _extend_to_block(profile: _Profile, suspected: Bools, has_name: Bools) -> Bools:
    """Add the likely neighbours of suspected vectors, since nothing would point to them once those are ignored."""
    axis = profile.axis
    if not suspected.any():
        return suspected
    is_unusual = profile.names.is_atypical | profile.names.differs_in_case
    block = axis.extend_runs(suspected, is_unusual | has_name | _find_full_vectors(profile))
    is_likely = is_unusual | (2 * profile.nonzero_counts > profile.length)
    active = np.flatnonzero(axis.is_active)
    for order in (active, active[::-1]):
        # From this edge, reach to the last member of the block up to which members are the majority.
        reaches_far_edge = np.logical_and.accumulate(block[order[::-1]])[::-1]
        is_member = (block[order] & ~reaches_far_edge)[:_MAX_BLOCK_LENGTH]
        is_majority = 2 * np.cumsum(is_member) > np.arange(is_member.size)
        enclosed = order[: np.flatnonzero(is_member & is_majority).max(initial=0)]
        block[enclosed] |= is_likely[enclosed]
    return suspected | (block & (profile.nonzero_counts > 0) & ~axis.match_names(vocabulary.SUMMARY))
