"""Reduces a group's sampled paths, in one pass, to pointwise quantiles and per-path statistics."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from app.core.arrays import Floats
from app.engine.models.survival.competing_risks import sample_incidence_increments
from app.engine.models.survival.paths import PathSampler, PathSegment
from app.engine.summaries.bands import SimultaneousBand


@dataclass(frozen=True, eq=False)
class PathSummary:
    """The curves are S, followed by each cause's cumulative incidence if there are several causes.

    Attributes:
        quantiles: Shape (curves, times, probabilities).
        max_deviations: Each path's statistic for the band, shape (paths,), like the two fields after it.
    """

    quantiles: Floats
    max_deviations: Floats
    rmst_samples: Floats
    median_samples: Floats


@dataclass(frozen=True, eq=False)
class PathSummarizer:
    """The times, band and RMST horizon with which paths are summarized, and the probabilities of their quantiles."""

    times: Floats
    band: SimultaneousBand
    horizon: float
    probabilities: Floats

    def summarize_paths(self, sampler: PathSampler, rng: Generator, path_count: int) -> PathSummary:
        """Sample `path_count` paths, and reduce each segment as it is drawn."""
        start, end = sampler.posterior.ends[[0, -1]]
        cause_count = sampler.posterior.cause_fractions.shape[1]
        incidence = np.zeros((cause_count if cause_count > 1 else 0, 1, path_count))
        # Sorting is several times faster than np.quantile.
        ranks = np.quantile(np.arange(path_count), self.probabilities, method="inverted_cdf").astype(int)
        quantiles = np.zeros((1 + len(incidence), len(self.times), len(ranks)))
        # S is 1 before the start, and 0 after the paths have ended.
        quantiles[0, self.times < start] = 1
        max_deviations, rmst_samples = np.zeros(path_count), np.zeros(path_count)
        median_samples = np.full(path_count, end)
        time_slice = slice(0, self.times.searchsorted(start))
        for segment in sampler.iterate_segments(rng, path_count):
            if len(incidence) and time_slice.stop < len(self.times):
                increments = sample_incidence_increments(rng, sampler.posterior, segment)
                incidence = np.concatenate([incidence[:, -1:], increments], axis=1).cumsum(axis=1).clip(max=1)
            time_slice = slice(time_slice.stop, self.times.searchsorted(segment.times[-1], "right"))
            if time_slice.start < time_slice.stop:
                rows = segment.times.searchsorted(self.times[time_slice], "right") - 1
                values = segment.survival[rows]
                np.maximum(max_deviations, self.band.compute_max_deviations(values, time_slice), out=max_deviations)
                for curve_index, curve in enumerate([values, *(cause[rows] for cause in incidence)]):
                    curve.sort()
                    quantiles[curve_index, time_slice] = curve.take(ranks, axis=1)
            if segment.times[0] < self.horizon:
                rmst_samples += _integrate_segment(segment, self.horizon)
            _record_medians(segment, median_samples)
        quantiles[1:, time_slice.stop :] = np.sort(incidence[:, -1:])[:, :, ranks]
        return PathSummary(quantiles, max_deviations, rmst_samples, median_samples)


def _integrate_segment(segment: PathSegment, horizon: float) -> Floats:
    """Return each path's ∫ S over the steps that end by `horizon`."""
    step_count = int(segment.times[1:].searchsorted(horizon, "right"))
    rectangles = np.diff(segment.times[: step_count + 1]) @ segment.survival[:step_count]
    return np.asarray(rectangles - segment.jumps.compute_area_loss(segment.survival, step_count))


def _record_medians(segment: PathSegment, median_samples: Floats) -> None:
    """Store the time at which each path that reaches S ≤ ½ in this segment does so."""
    survival = segment.survival
    crossing = np.flatnonzero((survival[0] > 0.5) & (survival[-1] <= 0.5))
    if len(crossing):
        # At the end of a step, unless a jump inside the step crosses first.
        median_samples[segment.path_index[crossing]] = segment.times[np.argmax(survival[:, crossing] <= 0.5, axis=0)]
        crossing, times = segment.jumps.find_median_crossings(survival)
        median_samples[segment.path_index[crossing]] = times
