"""Hill numbers of a sample, written as functions of sums over features.

A feature with k of a sample's U occurrences has the relative frequency p = k/U. Its term is p^q for an order q ≠ 1, and
−p log p for q = 1. The Hill number of a sample size is a function of the expected sum of these terms.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import gammaln, softmax, xlog1py, xlogy

from app.core.arrays import Floats, Ints, Real

# Expectations sum over the counts within this many strides of the mean. A stride is 1, or a quarter of a standard
# deviation, at which the trapezoid rule for a bell-shaped mass function is accurate to rounding.
_STRIDE_OFFSETS = np.arange(-32, 33)
_STRIDES_PER_STD = 4


def convert_to_hill_numbers(sums: Floats, orders: Floats) -> Floats:
    """Return sum^(1/(1−q)), or exp(sum) for q = 1. The last axis of `sums` runs along `orders`."""
    is_shannon = orders == 1
    log_sums = np.log(np.where(is_shannon, 1, sums))
    return np.asarray(np.exp(np.where(is_shannon, sums, log_sums / np.where(is_shannon, 1, 1 - orders))))


def scale_terms(relative_terms: Floats, proportions: Floats, orders: Floats) -> Floats:
    """Return features' expected terms, from those of k / E k in place of p.

    Args:
        relative_terms: Shape (features, sizes, orders).
        proportions: E p for each feature; shape (features,).
    """
    p = proportions[:, None, None]
    return np.asarray(p**orders * (relative_terms - (orders == 1) * np.log(p)))


def compute_hypergeometric_terms(frequencies: Ints, sample_size: int, sizes: Ints, orders: Floats) -> Floats:
    """Return the expected terms of k / E k, for k occurrences in a subsample; shape (frequencies, sizes, orders)."""
    frequency, size = frequencies[:, None, None].astype(float), sizes[:, None].astype(float)
    mean = frequency * size / sample_size
    variance = mean * (1 - frequency / sample_size) * (1 - size / sample_size)

    def log_pmf(k: Floats) -> Real:
        # Outside the support one argument is a non-positive integer, where gammaln is infinite.
        in_subsample = gammaln(k + 1) + gammaln(size - k + 1)
        return -in_subsample - gammaln(frequency - k + 1) - gammaln(sample_size - frequency - size + k + 1)

    return _compute_relative_terms(log_pmf, mean, variance, orders)


def compute_binomial_terms(weights: Floats, sizes: Ints, orders: Floats) -> Floats:
    """Return the expected terms of k / E k, for k ~ Binomial(size, weight); shape (weights, sizes, orders)."""
    weight, size = weights[:, None, None], sizes[:, None].astype(float)
    mean = size * weight
    return _compute_relative_terms(
        lambda k: compute_log_binomial_pmf(k, size, weight), mean, mean * (1 - weight), orders
    )


def compute_log_binomial_pmf(count: Real, size: Real, weight: Real) -> Real:
    """Return the log probability of `count` ≥ 0 successes, which is −∞ above `size`."""
    log_binomial = gammaln(size + 1) - gammaln(count + 1) - gammaln(size - count + 1)
    return log_binomial + xlogy(count, weight) + xlog1py(np.maximum(size - count, 0), -weight)


def _compute_relative_terms(
    log_pmf: Callable[[Floats], Real], mean: Floats, variance: Floats, orders: Floats
) -> Floats:
    stride = np.maximum(np.ceil(np.sqrt(variance) / _STRIDES_PER_STD), 1)
    # A window that would include negative counts is moved up to start at 0.
    center = np.maximum(np.round(mean), -_STRIDE_OFFSETS[0] * stride)
    counts = center + stride * _STRIDE_OFFSETS
    probabilities = softmax(log_pmf(counts), axis=-1) * (counts > 0)
    ratios = np.maximum(counts, 1) / mean
    terms = (-ratios * np.log(ratios) if order == 1 else ratios**order for order in orders.tolist())
    return np.stack([np.vecdot(probabilities, term) for term in terms], axis=-1)
