"""The likelihood under a box kernel: π^m (1 − π)^(n − m) for a box that covers n observations and all m presences."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from app.core.arrays import Floats, Ints
from app.core.cancellation import checkpoint
from app.engine.models.occurrence.posterior.likelihood import Likelihood, PosteriorSums, WeightIntegrals
from app.engine.models.occurrence.posterior.mark_rules import MarkRule


class _Coverage(NamedTuple):
    """What each box covers.

    Attributes:
        indicators: 1 where a box covers a location, shape (locations, marks).
        covered_counts: The number of observations inside each box.
        missed_counts: The number of presences outside each box, shape (rows, marks).
    """

    indicators: Floats
    covered_counts: Ints
    missed_counts: Floats


@dataclass(frozen=True, eq=False)
class BoxLikelihood(Likelihood):
    """The integral over π depends only on (m, n), so it is tabulated once."""

    @property
    def work_per_mark(self) -> float:
        product_work = self.counts.presence_counts.size / 400
        return float(self.counts.location_count / 8 + self.row_count / 5 + 15 + product_work)

    @property
    def summary_work_per_mark(self) -> float:
        return float(self.work_per_mark + 4 * self.row_count + self.counts.presence_counts.size / 100)

    @property
    def setup_work(self) -> float:
        distinct_count = len(np.unique(self.counts.incidences))
        return float(3 * distinct_count * self.counts.observation_count * len(self.weight_rule))

    def integrate_weights(self, rule: MarkRule) -> WeightIntegrals:
        return self._look_up_integrals(self._compute_coverage(rule))

    def compute_posterior_sums(
        self, rule: MarkRule, log_evidence: Floats, loo_locations: Ints
    ) -> tuple[WeightIntegrals, PosteriorSums]:
        coverage = self._compute_coverage(rule)
        integrals = self._look_up_integrals(coverage)
        log_normalizers = rule.log_weights - log_evidence[:, None]

        def normalize_integrals(log_integrals: Floats, missed_count: int = 0) -> Floats:
            """Return the posterior terms of the boxes that miss exactly `missed_count` presences."""
            log_terms = np.where(coverage.missed_counts == missed_count, log_integrals + log_normalizers, -np.inf)
            return np.asarray(np.exp(log_terms.clip(max=300)))

        # Removing one observation changes m or n by 1. Removing a presence also admits the boxes that missed only it.
        covered, is_inside = coverage.covered_counts, coverage.indicators[loo_locations]
        reduced = np.maximum(covered - 1, 0)
        odds = is_inside @ normalize_integrals(self._get_log_integrals(1, covered)).T
        odds[:, -1] = is_inside @ normalize_integrals(self._get_log_integrals(0, reduced))[-1]
        reciprocals = is_inside @ normalize_integrals(self._get_log_integrals(-1, reduced)).T
        reciprocals += (1 - is_inside) @ normalize_integrals(self._get_log_integrals(-1, covered), missed_count=1).T
        weight_masses = self._compute_weight_masses(normalize_integrals(integrals.log_likelihoods), covered)
        return integrals, PosteriorSums(weight_masses, odds, reciprocals)

    def _compute_coverage(self, rule: MarkRule) -> _Coverage:
        indicators = rule.evaluate_kernel(self.counts.locations)
        covered_counts = (self.counts.observation_counts @ indicators).astype(np.int64)
        missed_counts = self.counts.incidences[:, None] - self.counts.presence_counts @ indicators
        return _Coverage(indicators, covered_counts, missed_counts)

    def _look_up_integrals(self, coverage: _Coverage) -> WeightIntegrals:
        tables = self._integrals_by_covered_count
        log_likelihoods, mean_weights = (table.take(coverage.covered_counts, axis=1) for table in tables)
        np.putmask(log_likelihoods, coverage.missed_counts > 0, -np.inf)
        return WeightIntegrals(log_likelihoods, mean_weights)

    @cached_property
    def _integrals_by_covered_count(self) -> WeightIntegrals:
        """The integrals of a box that covers every presence, with one column for each n."""
        covered_counts = np.arange(self.counts.observation_count + 1)
        log_likelihoods = self._get_log_integrals(0, covered_counts)
        mean_weights = np.exp(np.minimum(self._get_log_integrals(1, covered_counts + 1) - log_likelihoods, 0))
        mean_weights[-1] = 1
        return WeightIntegrals(log_likelihoods, mean_weights)

    def _get_log_integrals(self, incidence_change: int, covered_counts: Ints) -> Floats:
        """Return the log integrals, shape (rows, marks), with `incidence_change` (−1, 0 or 1) added to each m."""
        table, table_rows = self._log_integral_table
        return np.asarray(table.take(covered_counts, axis=1)[table_rows[1 + incidence_change]])

    @cached_property
    def _log_integral_table(self) -> tuple[Floats, Ints]:
        """The log integrals by distinct m and by n, and the table rows, shape (3, rows), of m − 1, m and m + 1."""
        shifted = np.maximum(self.counts.incidences + np.arange(-1, 2)[:, None], 0)
        incidences, table_rows = np.unique(shifted, return_inverse=True)
        covered_counts = np.arange(self.counts.observation_count + 2)
        table = [logsumexp(self._compute_log_joint(incidence, covered_counts), axis=1) for incidence in incidences]
        return np.stack(table), table_rows.reshape(3, -1)

    def _compute_log_joint(self, incidence: float, covered_counts: Ints) -> Floats:
        """Return log[ρ π^(m − 1) (1 − π)^(n − m)] with shape (covered_counts, nodes)."""
        checkpoint()
        absence_terms = np.outer(np.maximum(covered_counts - incidence, 0), self.weight_rule.log_complements)
        return np.asarray(self.compute_log_presence_terms(np.asarray(incidence)) + absence_terms)

    def _compute_weight_masses(self, mark_masses: Floats, covered_counts: Ints) -> Floats:
        """Mix the conditional posteriors of π over `mark_masses` (rows, marks), giving shape (rows, nodes)."""
        distinct_counts, inverse_indices = np.unique(covered_counts, return_inverse=True)
        masses_by_count = np.stack([np.bincount(inverse_indices, row, len(distinct_counts)) for row in mark_masses])
        weight_masses = np.zeros((self.row_count, len(self.weight_rule)))
        for incidence in np.unique(self.counts.incidences[mark_masses.any(axis=1)]):
            rows = self.counts.incidences == incidence
            has_mass = masses_by_count[rows].any(axis=0)
            conditionals = softmax(self._compute_log_joint(incidence, distinct_counts[has_mass]), axis=1)
            weight_masses[rows] = masses_by_count[rows][:, has_mass] @ conditionals
        return weight_masses
