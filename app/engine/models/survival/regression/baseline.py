"""Joint posterior draws of the coefficients and of the baseline hazard's jumps.

Given β, the jump at a time with d events is a sum of d exponentials with Efron's rates R − f D. The jumps of a step
are drawn as one gamma variate with their mean and variance, and its logarithm is linear in β around the mode.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from app.core.arrays import Floats, Ints
from app.core.chunks import iterate_chunks
from app.engine.models.survival.event_merging import find_run_starts
from app.engine.models.survival.regression.coefficients import CoefficientPosterior
from app.engine.models.survival.regression.partial_likelihood import PartialLikelihood

# A step has at most about this fraction of the events, and this relative increase in the events before or after it.
_MAX_EVENT_FRACTION, _MAX_RELATIVE_CHANGE = 0.02, 0.2
# Bounds the logarithms of hazards and risks, so that their products are finite.
MAX_LOG_MAGNITUDE = 300.0
_CHUNK_CELLS = 200_000


class Steps(NamedTuple):
    """Runs of consecutive event times. Arrays have shape (steps,), and the first step is empty and at the start."""

    first_times: Floats
    mean_times: Floats
    last_times: Floats


@dataclass(frozen=True, eq=False)
class HazardDraws:
    """A subject with design row x has the hazard jumps[:, k] · exp(coefficients[:, k] · x − offsets[k]) for cause k.

    Attributes:
        offsets: Shape (causes,).
        coefficients: Shape (draws, causes, terms); `modes` has shape (causes, terms).
        jumps: Shape (draws, causes, steps); `mean_jumps`, at the modes, has shape (causes, steps).
    """

    steps: Steps
    offsets: Floats
    modes: Floats
    mean_jumps: Floats
    coefficients: Floats
    jumps: Floats

    @classmethod
    def sample(
        cls, rng: Generator, posteriors: Sequence[CoefficientPosterior], start: float, times: Floats, draw_count: int
    ) -> HazardDraws:
        """Draw from each cause's posterior, on steps that straddle none of the increasing `times`."""
        steps = _make_steps(posteriors, start, times)
        coefficients = np.stack([posterior.sample(rng, draw_count) for posterior in posteriors], axis=1)
        modes = np.array([posterior.mode for posterior in posteriors])
        return cls.sample_baseline(rng, [posterior.likelihood for posterior in posteriors], steps, modes, coefficients)

    @classmethod
    def sample_baseline(
        cls, rng: Generator, likelihoods: Sequence[PartialLikelihood], steps: Steps, modes: Floats, coefficients: Floats
    ) -> HazardDraws:
        """Draw the jumps given the `coefficients`, from the risk sets of each cause's likelihood at its mode."""
        draw_count, step_count = len(coefficients), len(steps.last_times)
        jumps = np.zeros((draw_count, len(likelihoods), step_count))
        mean_jumps = np.zeros((len(likelihoods), step_count))
        for cause, likelihood in enumerate(likelihoods):
            step_index: Ints = steps.first_times[1:].searchsorted(likelihood.risk_sets.times, "right")
            mean, variance = (np.bincount(step_index, moment, step_count) for moment in likelihood.hazard_moments)
            # Events before the start of the curves have index 0, and add no hazard.
            active = 1 + np.flatnonzero(mean[1:])
            mean_jumps[cause, active] = mean[active]
            scale = variance[active] / mean[active]
            slopes = likelihood.sum_hazard_gradients(step_index, step_count)[active] / mean[active, None]
            for chunk in iterate_chunks(draw_count, _CHUNK_CELLS / step_count):
                log_scales = np.log(scale) - (coefficients[chunk, cause] - modes[cause]) @ slopes.T
                variates = rng.standard_gamma(mean[active] / scale, log_scales.shape)
                jumps[chunk, cause, active] = variates * np.exp(np.minimum(log_scales, MAX_LOG_MAGNITUDE))
        offsets = np.array([likelihood.offset for likelihood in likelihoods])
        return cls(steps, offsets, modes, mean_jumps, coefficients, jumps)


def _make_steps(posteriors: Sequence[CoefficientPosterior], start: float, times: Floats) -> Steps:
    risk_sets = [posterior.likelihood.risk_sets for posterior in posteriors]
    event_times, inverse = np.unique(np.concatenate([sets.times for sets in risk_sets]), return_inverse=True)
    counts = np.bincount(inverse, np.concatenate([sets.event_counts for sets in risk_sets]))
    if start:
        event_times, counts = event_times[event_times > start], counts[event_times > start]
    totals = counts.cumsum()
    distance_to_end = np.minimum(totals, totals[-1] - totals + counts)
    sizes = counts / (_MAX_EVENT_FRACTION * totals[-1]) + counts / (_MAX_RELATIVE_CHANGE * distance_to_end)
    first = find_run_starts(sizes, np.diff(times.searchsorted(event_times), append=0) != 0)
    last = np.append(first[1:], len(event_times)) - 1
    mean_times = np.add.reduceat(counts * event_times, first) / np.add.reduceat(counts, first)
    columns = event_times[first], mean_times.clip(event_times[first], event_times[last]), event_times[last]
    return Steps(*(np.append(start, column) for column in columns))
