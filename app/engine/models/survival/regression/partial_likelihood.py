"""Cox's partial likelihood for one cause, with Efron's (1977) ties, late entry and frequency weights.

With risks wᵢ = exp(xᵢβ), let R be their sum over the risk set at an event time, and D their sum over its d events.
The log likelihood is Σ xᵢβ over events, minus Σ log(R − f D) over event times and f = 0, 1/d, …, (d − 1)/d.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from app.core.arrays import Bools, Floats, Ints
from app.core.chunks import iterate_chunks

_CHUNK_CELLS = 40_000


@dataclass(frozen=True, eq=False)
class RiskSets:
    """Row i is at risk at the event times with index entry_index[i] ≤ j < exit_index[i].

    Attributes:
        times: The distinct event times, increasing.
        counts: Each row's frequency weight, shape (rows,), like `entry_index` and `exit_index`.
        event_rows: The rows that end in an event.
    """

    times: Floats
    counts: Floats
    entry_index: Ints
    exit_index: Ints
    event_rows: Ints

    @classmethod
    def from_rows(cls, entry: Floats, time: Floats, is_event: Bools, counts: Ints) -> RiskSets:
        """Index rows with entry < time, sorted by `time`."""
        times = np.unique(time[is_event])
        entry_index, exit_index = times.searchsorted(entry, "right"), times.searchsorted(time, "right")
        return cls(times, counts.astype(float), entry_index, exit_index, np.flatnonzero(is_event))

    @cached_property
    def event_time_index(self) -> Ints:
        """The index in `times` of each of `event_rows`."""
        return self.exit_index[self.event_rows] - 1

    @cached_property
    def event_counts(self) -> Ints:
        """d, shape (times,)."""
        return self.sum_over_events(self.counts).astype(np.int64)

    @cached_property
    def late_rows(self) -> Ints:
        """The rows that enter after the first event time."""
        return np.flatnonzero(self.entry_index)

    @cached_property
    def tie_terms(self) -> tuple[Ints, Floats]:
        """For each event, the index of its time and Efron's fraction f."""
        time_index = np.repeat(np.arange(len(self.times)), self.event_counts)
        rank_in_tie = np.arange(len(time_index)) - (self.event_counts.cumsum() - self.event_counts)[time_index]
        return time_index, rank_in_tie / self.event_counts[time_index]

    def sum_over_events(self, values: Floats) -> Floats:
        """Return the sum of the rows' `values` over the events at each time."""
        return np.bincount(self.event_time_index, values[self.event_rows], len(self.times)).astype(float, copy=False)

    def sum_over_risk_sets(self, values: Floats) -> Floats:
        """Return the sum of the rows' `values` over the risk set at each time."""
        size = len(self.times) + 1
        changes = np.bincount(self.exit_index, values, size)
        changes = changes - np.bincount(self.entry_index[self.late_rows], values[self.late_rows], size)
        return np.asarray(changes[:0:-1].cumsum()[::-1])


class PartialLikelihood:
    """The partial likelihood at one value of β. Derived quantities are computed on demand.

    Attributes:
        offset: The constant subtracted from the linear predictor, so that risks are at most 1.
        risks: Each row's count times exp(xβ − offset), shape (rows,).
    """

    def __init__(self, risk_sets: RiskSets, matrix: Floats, linear_predictor: Floats) -> None:
        self.risk_sets, self.matrix, self.linear_predictor = risk_sets, matrix, linear_predictor
        self.offset = float(linear_predictor.max())
        self.risks = risk_sets.counts * np.exp(linear_predictor - self.offset)
        event_sums = risk_sets.sum_over_events(self.risks)
        # With late entry R is a difference, which rounding may take below D.
        self.risk_sums = np.maximum(risk_sets.sum_over_risk_sets(self.risks), event_sums)
        time_index, fractions = risk_sets.tie_terms
        # R / (R − f D) for each event.
        self._ratios = 1 / (1 - fractions * (event_sums / self.risk_sums)[time_index])

    @property
    def log_likelihood(self) -> float:
        """NaN or infinite where a risk set's sum has underflowed."""
        sets, rows = self.risk_sets, self.risk_sets.event_rows
        numerator = sets.counts[rows] @ (self.linear_predictor[rows] - self.offset)
        return float(numerator - sets.event_counts @ np.log(self.risk_sums) + np.log(self._ratios).sum())

    @cached_property
    def hazard_moments(self) -> tuple[Floats, Floats]:
        """The mean Σ 1/(R − f D) and the variance Σ 1/(R − f D)² of the baseline hazard's jump at each time."""
        return self._linear_sums[0] / self.risk_sums, self._quadratic_sums[0] / self.risk_sums**2

    def sum_hazard_gradients(self, step_index: Ints, step_count: int) -> Floats:
        """Return −∂/∂β of the mean jumps, summed over the times with each `step_index`, shape (steps, terms)."""
        tied, tied_means = self._tied_event_means
        constant, linear, _ = self._quadratic_sums
        times = np.arange(len(step_index))
        gradients = _sum_rows(self._risk_set_means, times, constant / self.risk_sums, step_index, step_count)
        tie_weights = (linear / self.risk_sums)[tied]
        return gradients - _sum_rows(tied_means, np.arange(len(tied)), tie_weights, step_index[tied], step_count)

    def compute_derivatives(self, time_weights: Floats) -> tuple[Floats, Floats]:
        """Return the score (terms,) and the information (terms, terms), with each event time's contribution weighted.

        With weights of 1 these are the gradient and the negative Hessian. Otherwise they are Σ g(t) r(t) and
        Σ g(t) V(t), for the Schoenfeld residuals r and their covariances V. `time_weights` must not be negative.
        """
        sets, (constant, linear) = self.risk_sets, self._linear_sums
        cumulative_hazard = np.append(0, np.cumsum(time_weights * constant / self.risk_sums))
        exposures = cumulative_hazard[sets.exit_index] - cumulative_hazard[sets.entry_index]
        exposures[sets.event_rows] -= (time_weights * linear / self.risk_sums)[sets.event_time_index]
        expected_events = self.risks * np.maximum(exposures, 0)
        residuals = -expected_events
        residuals[sets.event_rows] += sets.counts[sets.event_rows] * time_weights[sets.event_time_index]

        constant, linear, quadratic = (time_weights * sums for sums in self._quadratic_sums)
        means, (tied, tied_means) = self._risk_set_means, self._tied_event_means
        cross_products = (means[tied].T * linear[tied]) @ tied_means
        information = _compute_gram(self.matrix, expected_events) - _compute_gram(means, constant)
        information += cross_products + cross_products.T - _compute_gram(tied_means, quadratic[tied])
        return residuals @ self.matrix, information

    def _sum_over_ties(self, values: Floats, power_count: int) -> list[Floats]:
        """Return Σ fᵏ · values at each time, for k below `power_count`."""
        time_index, fractions = self.risk_sets.tie_terms
        size = len(self.risk_sums)
        return [np.bincount(time_index, values * fractions**k, size).astype(float) for k in range(power_count)]

    @cached_property
    def _linear_sums(self) -> list[Floats]:
        return self._sum_over_ties(self._ratios, 2)

    @cached_property
    def _quadratic_sums(self) -> list[Floats]:
        return self._sum_over_ties(self._ratios**2, 3)

    @cached_property
    def _risk_set_means(self) -> Floats:
        """Σ w x / R over each risk set, shape (times, terms)."""
        sets, size = self.risk_sets, len(self.risk_sums) + 1
        sums = _sum_rows(self.matrix, np.arange(len(self.risks)), self.risks, sets.exit_index, size)
        if len(late := sets.late_rows):
            sums -= _sum_rows(self.matrix, late, self.risks[late], sets.entry_index[late], size)
        # In chunks, since a cumulative sum along the first axis is several times faster in the cache.
        backwards = sums[:0:-1]
        for chunk in iterate_chunks(len(backwards), _CHUNK_CELLS / sums.shape[1]):
            block = backwards[max(chunk.start - 1, 0) : chunk.stop]
            np.cumsum(block, axis=0, out=block)
        means = sums[1:]
        means /= self.risk_sums[:, None]
        return means

    @cached_property
    def _tied_event_means(self) -> tuple[Ints, Floats]:
        """The times with several events, and Σ w x / R over those events, shape (tied times, terms)."""
        sets = self.risk_sets
        is_tied = sets.event_counts > 1
        is_tied_event = is_tied[sets.event_time_index]
        rows, time_index = sets.event_rows[is_tied_event], sets.event_time_index[is_tied_event]
        weights = self.risks[rows] / self.risk_sums[time_index]
        tied = np.flatnonzero(is_tied)
        return tied, _sum_rows(self.matrix, rows, weights, tied.searchsorted(time_index), len(tied))


def _sum_rows(matrix: Floats, rows: Ints, weights: Floats, bin_index: Ints, bin_count: int) -> Floats:
    """Return the weighted sum of the given `rows` of `matrix` in each bin, shape (bins, columns)."""
    return np.asarray(csr_array((weights, (bin_index, rows)), (bin_count, len(matrix))) @ matrix)


def _compute_gram(matrix: Floats, weights: Floats) -> Floats:
    """Return Xᵀ diag(weights) X for nonnegative weights, without a copy of X."""
    gram = np.zeros((matrix.shape[1], matrix.shape[1]))
    roots = np.sqrt(weights)
    for chunk in iterate_chunks(len(matrix), _CHUNK_CELLS / matrix.shape[1]):
        scaled = matrix[chunk] * roots[chunk, None]
        gram += scaled.T @ scaled
    return gram
