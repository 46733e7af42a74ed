"""The posterior beta process of one group, and the moments of its survival function S (Hjort 1990).

With c the concentration, Y the number at risk and b = c + Y, the Lévy measure is c π⁻¹ (1−π)^(b−1) dπ dA₀,
and d events at one time add a fixed jump π ~ Beta(d, b − d). With K competing causes, each has 1/K of the
prior's hazard, and a fixed jump is divided among them as Dirichlet(d₁, …, d_K).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from app.core.arrays import Floats, Ints
from app.core.cancellation import checkpoint
from app.engine.data.cohort import Cohort
from app.engine.models.survival.prior import HazardPrior, WeibullBaseline


@dataclass(frozen=True, eq=False)
class HazardPosterior:
    """A partition of time into intervals (start, end] on which c and Y are constant. Events occur at the ends.

    The first interval has length 0: it ends at the cohort's start, and contains the events at time 0.

    Attributes:
        ends: Shape (intervals,), like every array but `cause_fractions`.
        event_counts: d, the first parameter of the fixed jump at each end.
        survivor_weight: b − d, its second parameter.
        cause_fractions: dₖ / d, or 0 without an event, shape (intervals, causes).
    """

    baseline: WeibullBaseline
    ends: Floats
    prior_concentration: Floats
    at_risk: Floats
    event_counts: Floats
    survivor_weight: Floats
    cause_fractions: Floats

    @classmethod
    def from_cohort(cls, cohort: Cohort, prior: HazardPrior, end: float) -> HazardPosterior:
        """Return the posterior up to `end`, which is at least `cohort.last_time`."""
        edges = prior.concentration.edges
        inner_edges = edges[(edges > cohort.start) & (edges < end)]
        ends = np.union1d(cohort.change_times, [cohort.start, *inner_edges, end])
        concentration = np.broadcast_to(prior.concentration.evaluate(ends), ends.shape)
        at_risk, cause_counts = cohort.count_at_risk(ends).astype(float), cohort.count_events(ends)
        event_counts = cause_counts.sum(axis=1, dtype=float)
        # Summed in an order that preserves a tiny c.
        survivor_weight = concentration + (at_risk - event_counts)
        cause_fractions = cause_counts / np.maximum(event_counts, 1)[:, None]
        return cls(prior.baseline, ends, concentration, at_risk, event_counts, survivor_weight, cause_fractions)

    def split_intervals(self, times: Floats, end: float = np.inf) -> HazardPosterior:
        """Return the same process with `times` among the interval ends, truncated at `end`."""
        checkpoint()
        end = min(end, self.ends[-1])
        times = np.unique(np.clip(np.append(times, end), self.ends[0], end))
        new_ends = times[self.ends[self.ends.searchsorted(times)] != times]
        positions = self.ends.searchsorted(new_ends)
        retained = slice(self.ends.searchsorted(end, "right"))
        return HazardPosterior(
            self.baseline,
            np.insert(self.ends[retained], positions, new_ends),
            np.insert(self.prior_concentration[retained], positions, self.prior_concentration[positions]),
            np.insert(self.at_risk[retained], positions, self.at_risk[positions]),
            np.insert(self.event_counts[retained], positions, 0),
            np.insert(self.survivor_weight[retained], positions, 1),
            np.insert(self.cause_fractions[retained], positions, 0, axis=0),
        )

    def find_crossing_times(self, increments: Floats, levels: Floats) -> Floats:
        """Return the times at which a running total crosses `levels`, omitting levels that it never crosses.

        Args:
            increments: What each interval adds to the total, in proportion to A₀, shape (intervals,).
        """
        checkpoint()
        totals = increments.cumsum()
        levels = levels[(levels > 0) & (levels < totals[-1])]
        interval_index = totals.searchsorted(levels)
        fractions = (levels - totals[interval_index - 1]) / increments[interval_index]
        return self.interpolate_times(interval_index, fractions)

    def interpolate_times(self, interval_index: Ints, fractions: Floats) -> Floats:
        """Return the times at which the given intervals have accumulated `fractions` of their increments of A₀."""
        hazards = self.baseline_at_starts[interval_index] + fractions * self.baseline_increments[interval_index]
        times = self.baseline.invert_cumulative_hazard(hazards)
        return np.asarray(np.clip(times, self.starts[interval_index], self.ends[interval_index]))

    @cached_property
    def starts(self) -> Floats:
        return np.append(self.ends[0], self.ends[:-1])

    @cached_property
    def baseline_at_starts(self) -> Floats:
        """A₀ at the start of each interval."""
        return np.asarray(self.baseline.compute_cumulative_hazard(self.starts))

    @cached_property
    def baseline_increments(self) -> Floats:
        """ΔA₀ over each interval."""
        return np.asarray(self.baseline.compute_cumulative_hazard(self.ends) - self.baseline_at_starts)

    @cached_property
    def concentration(self) -> Floats:
        """The posterior concentration b = c + Y."""
        return self.prior_concentration + self.at_risk

    @cached_property
    def mass(self) -> Floats:
        """c ΔA₀ / b: each interval's expected hazard between events, which is its mass as a beta process."""
        return self.prior_concentration / self.concentration * self.baseline_increments

    @cached_property
    def event_hazard(self) -> Floats:
        """−log E(1 − π) for each fixed jump."""
        return np.log1p(self.event_counts / self.survivor_weight)

    @cached_property
    def event_log_ratio(self) -> Floats:
        """log(E(1 − π)² / (E(1 − π))²) for each fixed jump."""
        return np.log1p(self.event_counts / self.survivor_weight / (self.survivor_weight + self.event_counts + 1))

    @cached_property
    def log_mean(self) -> Floats:
        """log E S at each end."""
        return -np.cumsum(self.mass + self.event_hazard)

    @cached_property
    def log_moment_ratio(self) -> Floats:
        """log(E S² / (E S)²) at each end. Its terms are positive, so a small variance loses no precision."""
        return np.cumsum(self.mass / (self.concentration + 1) + self.event_log_ratio)

    def compute_mean_incidence(self, times: Floats) -> Floats:
        """Return E Fₖ(t) = ∫ E S(s−) dE Aₖ(s) at `times` (as in `compute_moments`), shape (causes, times)."""
        cause_count = self.cause_fractions.shape[1]
        mean_at_starts = np.exp(np.append(0, self.log_mean[:-1]))
        interevent_decrease = mean_at_starts * -np.expm1(-self.mass)
        event_decrease = mean_at_starts * np.exp(-self.mass) * -np.expm1(-self.event_hazard)
        incidence = np.zeros((cause_count, len(self.ends) + 1))
        np.cumsum(interevent_decrease / cause_count + self.cause_fractions.T * event_decrease, 1, out=incidence[:, 1:])
        return incidence[:, self.ends.searchsorted(times, "right")]

    def compute_moments(self, times: Floats) -> tuple[Floats, Floats]:
        """Return the mean and standard deviation of S at `times`, which are interval ends or precede the start."""
        index = self.ends.searchsorted(times, "right")
        log_mean = np.append(0, self.log_mean)[index]
        log_ratio = np.append(0, self.log_moment_ratio)[index]
        return np.exp(log_mean), np.exp(log_mean + log_ratio / 2) * np.sqrt(-np.expm1(-log_ratio))

    def compute_jump_sizes(self, times: Floats) -> Floats:
        """Return the decrease in E S that one more event would cause at each of `times`; 0 where S is deterministic."""
        mean, std = self.compute_moments(times)
        index = self.ends.searchsorted(times)
        min_jump = 1 / (self.at_risk.max() + self.prior_concentration[index] + 1)
        return np.where(std > 0, np.maximum(mean / (self.concentration[index] + 1), min_jump), 0)
