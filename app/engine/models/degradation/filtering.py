"""Runs the filter through every unit's readings, for the likelihood and the final states."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from app.core.arrays import Floats, Ints
from app.core.chunks import iterate_chunks
from app.engine.models.degradation.filter_update import FilterState, update_state
from app.engine.models.degradation.histories import Histories
from app.engine.models.degradation.increments import compute_log_normalizer, compute_normalizer_ratio
from app.engine.models.degradation.parameters import MIN_VARIANCE, Parameters
from app.engine.models.degradation.rate_dynamics import predict_state, update_trend

# A block has about this many values in each array, which fit in the processor's cache.
_BLOCK_SIZE = 8192
# This bounds the time between checkpoints.
_MAX_BLOCK_STEPS = 100


class FilterResult(NamedTuple):
    """The log likelihood, (samples,), and each unit's state at its last reading."""

    log_likelihood: Floats
    state: FilterState


class _Block(NamedTuple):
    """Units with the longest history first, their entries at consecutive steps, and the size of each step."""

    units: Ints
    entries: Ints
    step_sizes: Ints


def run_filter(histories: Histories, parameters: Parameters) -> FilterResult:
    """Filter every unit under every parameter sample. A sample that overflows has the log likelihood −inf."""
    log_likelihood = np.zeros(len(parameters))
    # The optimizer may try extreme parameters.
    with np.errstate(all="ignore"):
        states = _initialize_states(histories, parameters)
        for block in _iterate_blocks(histories, len(parameters)):
            log_likelihood += _filter_block(histories, block, parameters, states).sum(axis=0)
    return FilterResult(np.where(np.isfinite(log_likelihood), log_likelihood, -np.inf), FilterState(*states))


def compute_entry_log_densities(histories: Histories, parameters: Parameters) -> Floats:
    """Return the log density of each entry given its unit's earlier ones, (entries, samples). Overflow gives NaN."""
    log_densities = np.empty((len(histories), len(parameters)))
    with np.errstate(all="ignore"):
        states = _initialize_states(histories, parameters)
        for block in _iterate_blocks(histories, len(parameters)):
            log_densities[block.entries] = _filter_block(histories, block, parameters, states)
    return log_densities


def _initialize_states(histories: Histories, parameters: Parameters) -> Floats:
    """Return the fields of the states at age 0, (fields, units, samples)."""
    states = np.zeros((len(FilterState._fields), len(histories.lengths), len(parameters)))
    state = FilterState(*states)
    state.scale[:] = parameters.scale
    state.rate_variance[:] = parameters.unit_spread**2 + MIN_VARIANCE
    if parameters.extension:
        state.trend_variance[:] = parameters.extension.trend_std**2
    start_variance = histories.start_noise_ratio[:, None] * parameters.noise**2 + histories.start_variance[:, None]
    slope = parameters.compute_shape_factor(histories.stress) * parameters.transform_wear(np.zeros(1))[1]
    state.wear_variance[:] = start_variance * slope**2
    return states


def _iterate_blocks(histories: Histories, sample_count: int) -> Iterator[_Block]:
    max_entries = max(_BLOCK_SIZE // sample_count, 1)
    # With the longest history first, the units that reach any step are a prefix.
    order = np.argsort(-histories.lengths, kind="stable")
    for chunk in iterate_chunks(len(order), max_entries):
        units = order[chunk]
        offsets, lengths = histories.offsets[units], histories.lengths[units]
        for step_slice in iterate_chunks(lengths[0], min(max_entries // len(lengths), _MAX_BLOCK_STEPS)):
            steps = np.arange(step_slice.start, step_slice.stop)[:, None]
            has_entry = steps < lengths
            yield _Block(units, (offsets + steps)[has_entry], has_entry.sum(axis=1))


def _filter_block(histories: Histories, block: _Block, parameters: Parameters, states: Floats) -> Floats:
    """Advance `states` through a block, and return the log densities of its entries, (entries, samples)."""
    entries, block_states = block.entries, states[:, block.units]
    start_times, end_times = histories.previous_time[entries, None], histories.time[entries, None]
    # Units are often inspected at the same ages, so the increment is computed once for each distinct interval.
    _, distinct, inverse = np.unique(histories.interval_codes[entries], return_index=True, return_inverse=True)
    units = histories.unit[entries[distinct]]
    distinct_increments = parameters.compute_increment(histories, units, start_times[distinct], end_times[distinct])
    increments = distinct_increments.select_rows(inverse)
    shapes, factors = increments.shape, increments.factor
    readings, slopes = parameters.transform_wear(histories.wear[entries, None])
    # The error is scaled at the previous reading: a density whose width depended on the reading would not sum to 1.
    previous_slopes = parameters.transform_wear(histories.previous_wear[entries, None])[1]
    error_variances = (factors * parameters.noise * previous_slopes) ** 2 / histories.replicate_count[entries, None]
    log_densities = compute_log_normalizer(distinct_increments.shape)[inverse] + np.log(factors * slopes)
    readings = factors * readings
    rate_variances = np.empty((2, *log_densities.shape))
    for start, stop in pairwise([0, *np.cumsum(block.step_sizes).tolist()]):
        step, state = slice(start, stop), FilterState(*block_states[:, : stop - start])
        if parameters.run_in:
            state.known_wear[:] += increments.run_in_mean[step]
            state.wear_variance[:] += increments.run_in_variance[step]
        if parameters.extension:
            predicted = predict_state(state, parameters, start_times[step], end_times[step])
            state.scale[:] = predicted.scale
            state.rate_variance[:] = predicted.rate_variance
            state.clock[:] = predicted.clock
        rate_variances[0, step] = state.rate_variance
        log_densities[step] += update_state(state, readings[step], shapes[step], error_variances[step])
        rate_variances[1, step] = state.rate_variance
        if parameters.extension:
            update_trend(state, predicted)
            state.wear_variance[:] *= (slopes[step] / previous_slopes[step]) ** 2
    states[:, block.units] = block_states
    log_densities += compute_normalizer_ratio(*rate_variances)
    if histories.has_replicates:
        log_densities += _compute_replicate_log_densities(histories, entries, parameters.noise)
    return np.asarray(log_densities)


def _compute_replicate_log_densities(histories: Histories, entries: Ints, noise: Floats) -> Floats:
    """Return the log density of each entry's replicate readings given their mean, (entries, samples)."""
    counts, sum_squares = histories.replicate_count[entries, None], histories.replicate_sum_squares[entries, None]
    return np.asarray(-((counts - 1) * np.log(2 * np.pi * noise**2) + np.log(counts) + sum_squares / noise**2) / 2)
