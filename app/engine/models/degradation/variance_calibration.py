"""Variance inflation for the extended model's long forecasts, estimated by a backtest on the units' histories.

The likelihood consists of one-step forecasts, so it hardly detects a small bias that accumulates over many steps. The
backtest estimates two more variances: one relative to the forecast increase, and one relative to the wear so far. The
second covers units that level off sooner or later than the others.
"""

import numpy as np
from scipy.special import softmax

from app.core.arrays import Floats, Ints
from app.core.chunks import iterate_chunks
from app.engine.models.degradation.filter_update import FilterState, update_state
from app.engine.models.degradation.filtering import run_filter
from app.engine.models.degradation.histories import Histories
from app.engine.models.degradation.increments import compute_log_normalizer
from app.engine.models.degradation.parameters import Parameters
from app.engine.models.degradation.rate_dynamics import predict_state
from app.engine.models.degradation.sample_sizes import CHUNK_SIZE

# The support of the uniform prior, (2, nodes): the relative variances of the rate and of the wear so far.
INFLATION_GRID = np.reshape(np.meshgrid(np.geomspace(0.01, 0.7, 16), np.geomspace(0.002, 0.4, 12)), (2, -1)) ** 2
# A shared asymptote is fitted to the same few units that the backtest uses, so the backtest understates its error.
_MIN_ASYMPTOTE_CV = 0.05


def compute_inflation_posterior(histories: Histories, parameters: Parameters, *, saturates: bool) -> Floats:
    """Return the probabilities of `INFLATION_GRID`, from forecasts of each last reading given the first half.

    Args:
        parameters: A batch of one sample.
        saturates: Whether the model has an asymptote. The prior then excludes a small variance of the wear.
    """
    units = np.flatnonzero(histories.lengths > 1)
    state = run_filter(histories.select_first_halves(), parameters).state
    log_likelihoods = np.where(saturates & (INFLATION_GRID[1] < _MIN_ASYMPTOTE_CV**2), -np.inf, 0)
    for chunk in iterate_chunks(len(units), CHUNK_SIZE // len(log_likelihoods)):
        log_likelihoods += _compute_log_likelihoods(histories, parameters, state, units[chunk])
    return np.asarray(softmax(np.nan_to_num(log_likelihoods, nan=-np.inf)))


def compute_inflation_fraction(start_time: Floats, end_time: Floats) -> Floats:
    """Return the fraction of the inflation that applies to a forecast. It is 1 once the unit's age doubles."""
    return np.minimum(2 * (1 - start_time / end_time), 1)


def _compute_log_likelihoods(
    histories: Histories, parameters: Parameters, filtered: FilterState, units: Ints
) -> Floats:
    offsets, lengths = histories.offsets[units, None], histories.lengths[units, None]
    middle, last = offsets + lengths // 2 - 1, offsets + lengths - 1
    start_time, end_time = histories.time[middle], histories.time[last]
    predicted = predict_state(FilterState(*(field[units] for field in filtered)), parameters, start_time, end_time)
    state = FilterState(*(field + np.zeros(INFLATION_GRID.shape[1]) for field in predicted))
    increment = parameters.compute_increment(histories, units, start_time, end_time)
    fraction = compute_inflation_fraction(start_time, end_time)
    state.rate_variance[:] += INFLATION_GRID[0] * fraction
    state.known_wear[:] += increment.run_in_mean
    state.wear_variance[:] += increment.run_in_variance

    reading, slope = parameters.transform_wear(histories.wear[last])
    noise_variance = parameters.noise**2 / histories.replicate_count[last]
    added_variance = INFLATION_GRID[1] * (fraction * histories.wear[middle]) ** 2
    error_variance = (increment.factor * slope) ** 2 * (noise_variance + added_variance)
    log_densities = compute_log_normalizer(1 / state.rate_variance)
    log_densities += update_state(state, increment.factor * reading, increment.shape, error_variance)
    log_densities -= compute_log_normalizer(1 / state.rate_variance)
    return np.asarray(log_densities.sum(axis=0))
