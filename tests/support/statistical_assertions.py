"""Statistical checks. Each fails a correct sampler with probability about FALSE_ALARM."""

import numpy as np
from scipy import stats

FALSE_ALARM_RATE = 1e-6


def compute_z_limit(comparisons=1):
    return stats.norm.isf(FALSE_ALARM_RATE / 2 / comparisons)


def assert_mean(samples, expected):
    """Along the first axis, for samples large enough that their mean is normal."""
    samples = np.asarray(samples, dtype=float)
    error = samples.std(axis=0) / np.sqrt(len(samples))
    z = np.abs(samples.mean(axis=0) - expected) / np.maximum(error, 1e-14)
    assert np.max(z) < compute_z_limit(np.size(z)), f"{samples.mean(axis=0)} is not {expected}: z = {np.max(z):.1f}"


def assert_counts(observed, expected):
    """Independent Poisson counts. Cells too small for the chi-square test are pooled."""
    observed, expected = np.ravel(observed), np.ravel(expected)
    small = expected < 50
    pooled, rate = observed[small].sum(), expected[small].sum()
    assert min(stats.poisson.cdf(pooled, rate), stats.poisson.sf(pooled - 1, rate)) > FALSE_ALARM_RATE / 6
    chi_square = np.sum((observed - expected)[~small] ** 2 / expected[~small])
    assert stats.chi2.sf(chi_square, np.sum(~small)) > FALSE_ALARM_RATE / 3, f"{observed} is not {expected}"
    assert abs(observed.sum() - expected.sum()) < compute_z_limit(3) * np.sqrt(expected.sum())


def assert_uniform(values):
    """Of values that have been put through their own distribution function."""
    assert stats.kstest(values, "uniform", method="asymp").pvalue > FALSE_ALARM_RATE
