"""The noisy model's likelihood by brute force: a grid over the wear, and a quadrature over the unit's rate."""

import numpy as np
from scipy import signal, special, stats


def log_likelihood(times, readings, shape, scale, exponent, unit_spread, noise, node_count=40):
    """Return the log likelihood of one unit that starts at 0."""
    step = noise / 5
    grid = np.arange(0, readings.max() + 6 * noise, step)
    rates, weights = np.ones(1), np.ones(1)
    if unit_spread:
        rates = np.exp(np.linspace(-1, 1, node_count) * min(5 * unit_spread, 2.5))
        weights = stats.gamma.pdf(rates, unit_spread**-2, scale=unit_spread**2) * rates * np.log(rates[1] / rates[0])
    rates, log_weights = rates[:, None] / scale, np.log(weights)
    probabilities = np.tile(grid == 0, (len(rates), 1)).astype(float)
    for increment_shape, reading in zip(shape * np.diff(times**exponent, prepend=0), readings, strict=True):
        # Second differences of E(x − increment)₊ divide each increment between two grid points, and keep its mean.
        x = np.append(grid, grid[-1] + step)
        lower_partial_moment = x * special.gammainc(increment_shape, rates * x)
        lower_partial_moment -= increment_shape / rates * special.gammainc(increment_shape + 1, rates * x)
        transition = np.diff(lower_partial_moment, 2, prepend=0) / step
        probabilities = np.maximum(signal.fftconvolve(probabilities, transition, axes=1)[:, : len(grid)], 1e-300)
        probabilities *= stats.norm.pdf(reading, grid, noise)
        totals = probabilities.sum(axis=1)
        log_weights, probabilities = log_weights + np.log(totals), probabilities / totals[:, None]
    return special.logsumexp(log_weights)
