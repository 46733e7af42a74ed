"""The likelihood of frequency counts under a three-parameter beta process (Teh and Görür 2009).

Notation: mass γ, concentration c, discount σ, `strength` c + σ, sample size M, and r_k = (c+σ)_k / (c+1)_k.
Functions broadcast over `discount` and `strength`.
"""

from dataclasses import dataclass

import numpy as np

from app.core.arrays import Real
from app.core.chunks import iterate_chunks
from app.engine.data.frequency_counts import FrequencyCounts
from app.engine.numerics.special import log_pochhammer_ratio
from app.engine.processes.laws.ibp_rates import compute_expected_feature_count

_CHUNK_SIZE = 50_000


@dataclass(frozen=True)
class BetaParameters:
    """The parameters γ, c and σ of a beta process."""

    mass: float
    concentration: float
    discount: float

    @property
    def strength(self) -> float:
        """c + σ, which is positive."""
        return self.concentration + self.discount


def compute_log_likelihood(counts: FrequencyCounts, parameters: BetaParameters) -> float:
    """Return J log γ − γ Σ_(k<M) r_k + Σⱼ log[(1−σ)_(mⱼ−1) (c+σ)_(M−mⱼ) / (c+1)_(M−1)].

    J is the number of observed features, and mⱼ the frequency of feature j.
    """
    mass, discount, strength = parameters.mass, parameters.discount, parameters.strength
    sample_size = counts.sample_size
    total = counts.feature_count * np.log(mass) - mass * compute_expected_feature_count(discount, strength, sample_size)
    for chunk in iterate_chunks(counts.frequencies.size, _CHUNK_SIZE):
        frequencies, feature_counts = counts.frequencies[chunk], counts.feature_counts[chunk]
        log_binomials = log_pochhammer_ratio(1.0, sample_size - frequencies, frequencies - 1)
        chunk_counts = FrequencyCounts(sample_size, frequencies, feature_counts)
        total += sum_log_beta_binomial(chunk_counts, discount, strength) - log_binomials @ feature_counts
    return float(total)


def compute_log_new_feature_rate(discount: Real, strength: Real, index: Real) -> Real:
    """Return log r_k at k = `index`. It is accurate where r_k would underflow."""
    return -log_pochhammer_ratio(strength, 1 - discount, index)


def compute_log_expected_spectrum(
    discount: Real, strength: Real, sample_size: Real, additional_size: Real, frequency: Real
) -> Real:
    """Return log[C(m, r) (1−σ)_(r−1) (c+σ)_(M+m−r) / (c+1)_(M+m−1)] (Masoero et al. 2022).

    Per unit of mass, this is the log of the expected number of features that are absent from M = `sample_size`
    observations and present in r = `frequency` of m = `additional_size` further ones, for r ≤ m.
    """
    absence_count = sample_size + additional_size - frequency
    log_binomial = log_pochhammer_ratio(1.0, additional_size - frequency, frequency)
    log_recurrence = -log_pochhammer_ratio(1 - discount, strength + absence_count, frequency - 1)
    return log_binomial + compute_log_new_feature_rate(discount, strength, absence_count) + log_recurrence


def sum_log_beta_binomial(counts: FrequencyCounts, discount: Real, strength: Real) -> Real:
    """Return Σⱼ log BetaBinomial(mⱼ − 1; M − 1, 1−σ, c+σ), the terms of the log likelihood that are free of γ.

    Each sum over features depends on one parameter, so a product grid costs the sum of its sides.
    """
    recurrences, absences = counts.frequencies - 1, counts.sample_size - counts.frequencies
    discount_terms = _compute_log_shifted_ratio(0, np.asarray(1 - discount)[..., None], recurrences)
    strength_terms = _compute_log_shifted_ratio(absences, np.asarray(strength)[..., None], recurrences)
    log_singleton_probability = compute_log_new_feature_rate(discount, strength, counts.sample_size - 1)
    return (
        discount_terms @ counts.feature_counts
        - strength_terms @ counts.feature_counts
        + log_singleton_probability * counts.feature_counts.sum()
    )


def _compute_log_shifted_ratio(x: Real, shape: Real, n: Real) -> Real:
    """Return log[(x + shape)ₙ / (x + 1)ₙ]."""
    return np.sign(shape - 1) * log_pochhammer_ratio(x + np.minimum(shape, 1), abs(shape - 1), n)
