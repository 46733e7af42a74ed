"""Simulated communities and surveys whose richness and coverage are known."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator
from scipy.optimize import brentq
from scipy.sparse import csr_array

from app.core.arrays import Array, Bools, Floats, Ints
from app.engine.data.frequency_counts import FrequencyCounts
from app.engine.data.observation_counts import ObservationCounts, make_class_indicators
from app.engine.data.species_sample import SamplingUnit, SpeciesSample
from app.engine.processes.laws.ibp_rates import compute_new_feature_rate

SAMPLING_SCHEMES = ("individuals", "equal plots", "unequal plots")
_MIN_INDIVIDUALS, _MAX_RICHNESS = 40, 50_000

# Each maps a generator and a richness to unnormalized abundances.
ABUNDANCE_DISTRIBUTIONS: dict[str, Callable[[Generator, int], Floats]] = {
    "equal": lambda rng, richness: np.ones(richness),
    "uniform": lambda rng, richness: rng.random(richness),
    "broken stick": lambda rng, richness: rng.exponential(size=richness),
    "gamma, shape 0.3": lambda rng, richness: rng.gamma(0.3, size=richness),
    "geometric": lambda rng, richness: np.exp(-rng.uniform(3, 9) * np.arange(richness) / richness),
    "log-normal, 1": lambda rng, richness: rng.lognormal(0, 1, richness),
    "log-normal, 2": lambda rng, richness: rng.lognormal(0, 2, richness),
    "Zipf–Mandelbrot": lambda rng, richness: (np.arange(richness) + 3.0) ** -rng.uniform(0.9, 1.6),
}


def sample_relative_abundances(rng: Generator, distribution: str, richness: int | None = None) -> Floats:
    """Return abundances that sum to 1. The default richness is log-uniform from 50 to 1,000."""
    abundances = ABUNDANCE_DISTRIBUTIONS[distribution](rng, richness or round(50 * 20 ** rng.random()))
    return np.asarray(abundances / abundances.sum())


def simulate_ibp(rng: Generator, mass: float, discount: float, strength: float, observation_count: int) -> Bools:
    """Return a presence matrix from the three-parameter Indian buffet process; shape (observations, features)."""
    rows = np.arange(observation_count)
    first_rows = np.repeat(rows, rng.poisson(mass * compute_new_feature_rate(discount, strength, rows)))
    recurs = rng.random((rows.size, first_rows.size)) < rng.beta(1 - discount, strength + first_rows)
    return np.asarray((rows[:, None] == first_rows) | (rows[:, None] > first_rows) & recurs)


def make_incidence_sample(presences: Array) -> SpeciesSample:
    """Summarize a dense or sparse presence matrix of shape (observations, features)."""
    observation_count, incidences = presences.shape[0], presences.sum(axis=0)
    counts = FrequencyCounts.from_frequencies(observation_count, incidences[incidences > 0])
    if observation_count < 2:
        return SpeciesSample(counts)
    class_counts = csr_array(presences) @ make_class_indicators(incidences, observation_count)
    return SpeciesSample(counts, "observations", ObservationCounts.from_class_counts(class_counts))


def make_abundance_sample(totals: Array) -> SpeciesSample:
    """Summarize each feature's number of individuals, which may be 0."""
    return SpeciesSample(FrequencyCounts.from_frequencies(int(totals.sum()), totals[totals > 0]), "individuals")


@dataclass(frozen=True)
class Design:
    """A fixed community and a way to sample it.

    Attributes:
        rates: Each species' expected number of individuals in one unit; shape (richness,).
        sample_size: The number of units in a sample.
        unit: `individuals`, or `observations` for plots in which only presence is recorded.
        effort_shape: The gamma shape of the plots' sizes; infinite for equal plots.
    """

    rates: Floats
    sample_size: int
    unit: SamplingUnit
    effort_shape: float = np.inf

    @cached_property
    def probabilities(self) -> Floats:
        """Each species' probability of occurring in one unit."""
        if self.unit == "individuals":
            return self.rates
        if np.isinf(self.effort_shape):
            return -np.expm1(-self.rates)
        return np.asarray(1 - (1 + self.rates / self.effort_shape) ** -self.effort_shape)

    def compute_expected_coverage(self, size: float) -> float:
        """Return the expected sample coverage of `size` units."""
        return float(1 - np.average((1 - self.probabilities) ** size, weights=self.probabilities))

    def simulate(self, rng: Generator, size: int) -> tuple[SpeciesSample, Ints]:
        """Return a sample of `size` units, and each species' frequency in it."""
        if self.unit == "individuals":
            frequencies = rng.multinomial(size, self.rates)
            return make_abundance_sample(frequencies), frequencies
        efforts = (
            np.ones(size) if np.isinf(self.effort_shape) else rng.gamma(self.effort_shape, 1 / self.effort_shape, size)
        )
        presences = rng.random((size, self.rates.size)) < -np.expm1(-efforts[:, None] * self.rates)
        return make_incidence_sample(presences), presences.sum(axis=0)


def make_design(rng: Generator, distribution: str, coverage: float, sampling: str) -> Design | None:
    """Return a design with this expected coverage and at least 40 individuals, or None if there is none.

    The richness is log-uniform from 100 to 1,000, divided by `coverage`^0.75. While 40 individuals would exceed the
    coverage, it is tripled, up to 50,000. A plot design has 10 to 40 plots.

    Args:
        sampling: One of `SAMPLING_SCHEMES`.
    """
    richness, plot_count = round(100 * 10 ** rng.random() / coverage**0.75), round(10 * 4 ** rng.random())

    def build_design(log_individual_count: float, abundances: Floats) -> Design:
        if sampling == "individuals":
            return Design(abundances, round(np.exp(log_individual_count)), "individuals")
        rates = abundances * np.exp(log_individual_count) / plot_count
        return Design(rates, plot_count, "observations", 4 if sampling == "unequal plots" else np.inf)

    def compute_excess_coverage(log_individual_count: float, abundances: Floats) -> float:
        design = build_design(log_individual_count, abundances)
        return design.compute_expected_coverage(design.sample_size) - coverage

    while richness <= _MAX_RICHNESS:
        abundances = sample_relative_abundances(rng, distribution, richness)
        if compute_excess_coverage(np.log(_MIN_INDIVIDUALS), abundances) <= 0:
            root = brentq(compute_excess_coverage, np.log(_MIN_INDIVIDUALS), np.log(1e9), (abundances,), xtol=1e-3)
            return build_design(root, abundances)
        richness *= 3
    return None
