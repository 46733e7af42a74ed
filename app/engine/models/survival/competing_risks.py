"""Divides the decreases of sampled survival paths among competing causes."""

import numpy as np
from numpy.random import Generator
from scipy.special import softmax

from app.core.arrays import Floats
from app.engine.models.survival.paths import PathSegment
from app.engine.models.survival.posterior import HazardPosterior

_MIN_SHAPE, _MAX_SHAPE = 1e-100, 1e100


def sample_incidence_increments(rng: Generator, posterior: HazardPosterior, segment: PathSegment) -> Floats:
    """Return the increase in each cause's cumulative incidence over each step, shape (causes, steps, paths).

    A fixed jump is divided as Dirichlet(d₁, …, d_K), and the decrease inside a step as Dirichlet(c ΔA₀ / K, …).
    """
    index, survival = segment.interval_index, segment.survival
    cause_count, path_count = posterior.cause_fractions.shape[1], survival.shape[1]
    before_event = survival[:-1] * segment.jumps.step_factors

    baseline_increments = np.diff(posterior.baseline.compute_cumulative_hazard(segment.times))
    prior_shapes = np.tile(posterior.prior_concentration[index] * baseline_increments / cause_count, (cause_count, 1))
    increments = _sample_dirichlet(rng, prior_shapes, path_count) * (survival[:-1] - before_event)

    mean_fractions = posterior.cause_fractions[index].T
    fractions = np.repeat(mean_fractions[:, :, None], path_count, axis=2)
    is_mixed = np.count_nonzero(mean_fractions, axis=0) > 1
    event_shapes = (mean_fractions * posterior.event_counts[index])[:, is_mixed]
    fractions[:, is_mixed] = _sample_dirichlet(rng, event_shapes, path_count)
    increments += fractions * np.maximum(before_event - survival[1:], 0)
    return increments


def _sample_dirichlet(rng: Generator, shapes: Floats, path_count: int) -> Floats:
    """Return Dirichlet variates along the first axis of `shapes` (causes, steps), shape (causes, steps, paths).

    NumPy's sampler takes one parameter vector at a time. log Gamma(a) = log Gamma(a + 1) − E/a cannot underflow.
    """
    shapes = np.clip(shapes, _MIN_SHAPE, _MAX_SHAPE)[:, :, None]
    size = (*shapes.shape[:2], path_count)
    return softmax(np.log(rng.standard_gamma(shapes + 1, size)) - rng.standard_exponential(size) / shapes, axis=0)
