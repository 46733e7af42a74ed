"""Curves for one covariate profile, and curves averaged over a population's covariates (the g-formula).

Averaging every draw over every subject would cost subjects × steps × draws. Subjects are therefore clustered by their
linear predictors. The draws use a few clusters, and are corrected by the ratio, at the posterior mode, of the curves
from many clusters to the curves from those few.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from scipy.sparse import csr_array

from app.core.arrays import Floats, Ints
from app.core.cancellation import checkpoint
from app.core.chunks import iterate_chunks
from app.engine.models.survival.comparison import CurveSamples
from app.engine.models.survival.options import SurvivalOptions
from app.engine.models.survival.regression.baseline import MAX_LOG_MAGNITUDE, HazardDraws, Steps

_CHUNK_CELLS = 100_000
_TINY, _MIN_SURVIVAL = 1e-300, 1e-12


def get_tree_depths(cause_count: int) -> tuple[int, int]:
    """Return the number of bisections that give the coarse clusters and the fine clusters."""
    return min(2 + cause_count, 5), min(6 + 2 * cause_count, 12)


@dataclass(frozen=True, eq=False)
class Population:
    """A distribution of covariates, at two resolutions.

    Attributes:
        rows: The mean design row of each coarse cluster, shape (clusters, terms).
        weights: Each coarse cluster's fraction of the subjects, shape (clusters,).
        weight_draws: The Bayesian bootstrap of `weights`, shape (draws, clusters).
        fine_predictors: Each fine cluster's mean linear predictors at the modes, shape (causes, fine clusters).
    """

    rows: Floats
    weights: Floats
    weight_draws: Floats
    fine_predictors: Floats
    fine_weights: Floats

    @classmethod
    def from_profile(cls, row: Floats, draws: HazardDraws) -> Population:
        """Return the point mass at one design row."""
        return cls(row[None], np.ones(1), np.ones((len(draws.jumps), 1)), draws.modes @ row[:, None], np.ones(1))

    @classmethod
    def from_subjects(
        cls, rng: Generator, matrix: Floats, counts: Floats, draws: HazardDraws, group_term_count: int
    ) -> Population:
        """Cluster the rows of `matrix` with positive `counts`, with the leading group columns set to 0."""
        modes = draws.modes.copy()
        modes[:, :group_term_count] = 0
        subjects = np.flatnonzero(counts)
        predictors, counts = (modes @ matrix.T)[:, subjects], counts[subjects]
        coarse_depth, fine_depth = get_tree_depths(len(modes))
        fine_index = _bisect_clusters(predictors, counts, fine_depth)

        def average_clusters(cluster_index: Ints) -> tuple[csr_array, Floats]:
            sizes = np.bincount(cluster_index, counts)
            operator = csr_array((counts / sizes[cluster_index], (cluster_index, np.arange(len(counts)))))
            return operator[sizes > 0], sizes[sizes > 0]

        fine_operator, fine_sizes = average_clusters(fine_index)
        operator, sizes = average_clusters(fine_index >> (fine_depth - coarse_depth))
        rows = (
            csr_array((operator.data, subjects[operator.indices], operator.indptr), (len(sizes), len(matrix))) @ matrix
        )
        rows[:, :group_term_count] = 0
        weight_draws = rng.dirichlet(sizes, len(draws.jumps))
        return cls(rows, sizes / sizes.sum(), weight_draws, (fine_operator @ predictors.T).T, fine_sizes / sizes.sum())

    def shift(self, row: Floats, modes: Floats) -> Population:
        """Return the population with `row` added to every subject's design row."""
        return replace(self, rows=self.rows + row, fine_predictors=self.fine_predictors + modes @ row[:, None])


def sample_curves(
    population: Population, draws: HazardDraws, last_time: float, max_time: float, options: SurvivalOptions
) -> CurveSamples:
    """Return joint draws of the population's mean curves, RMST and median. The times are as in `CurveSamples`."""
    steps, offsets, draw_count = draws.steps, draws.offsets[:, None], len(draws.jumps)
    mean_jumps = draws.mean_jumps[None]
    fine = _average_curves(mean_jumps, (population.fine_predictors - offsets)[None], population.fine_weights[None])
    coarse = _average_curves(mean_jumps, (draws.modes @ population.rows.T - offsets)[None], population.weights[None])
    # S is corrected by a ratio of odds, so that it stays within [0, 1].
    for curves in (fine, coarse):
        curves[:, 0] = 1 / curves[:, 0].clip(_MIN_SURVIVAL, 1) - 1
    ratios = np.divide(fine, coarse, out=np.ones_like(fine), where=np.minimum(fine, coarse) > _MIN_SURVIVAL)[0]

    time_steps = steps.last_times[1:].searchsorted(options.times, "right")
    step_lengths = np.diff(np.minimum(steps.mean_times, options.horizon), append=options.horizon)
    curves = np.empty((len(ratios), len(options.times), draw_count))
    rmst, medians = np.empty(draw_count), np.empty(draw_count)
    for chunk in iterate_chunks(draw_count, _CHUNK_CELLS / (len(step_lengths) * len(population.rows))):
        log_risks = draws.coefficients[chunk] @ population.rows.T - offsets
        values = _average_curves(draws.jumps[chunk], log_risks, population.weight_draws[chunk])
        survival, incidence = values[:, 0], values[:, 1:]
        survival /= survival + ratios[0] * np.maximum(1 - survival, 0)
        np.minimum.accumulate(survival, axis=1, out=survival)
        np.maximum.accumulate(np.minimum(incidence * ratios[1:], 1), axis=2, out=incidence)
        curves[:, :, chunk] = values.take(time_steps, axis=2).transpose(1, 2, 0)
        rmst[chunk] = survival @ step_lengths
        medians[chunk] = _interpolate_medians(survival, steps, unreached=2 * last_time + 1)
    return CurveSamples(curves, rmst, medians, min(last_time, max_time), max_time)


def _average_curves(jumps: Floats, log_risks: Floats, weights: Floats) -> Floats:
    """Return the weighted mean of S = exp(−Σₖ Λₖ wₖ) and, with several causes, of each Fₖ = ∫ S wₖ dΛₖ.

    Args:
        jumps: The baseline's jumps, shape (draws, causes, steps).
        log_risks: log wₖ, shape (draws, causes, clusters).
        weights: Shape (draws, clusters).

    Returns:
        The curves after each step, shape (draws, curves, steps).
    """
    risks = np.exp(np.minimum(log_risks, MAX_LOG_MAGNITUDE))
    survival = np.einsum("dkc,dks->dcs", -risks, jumps.cumsum(axis=2))
    np.exp(survival, out=survival)
    mean_survival: Floats = weights[:, None] @ survival
    if jumps.shape[1] == 1:
        return mean_survival
    # Each step's decrease in S is divided among the causes in proportion to their hazards.
    decrease_per_hazard = -np.diff(survival, axis=2, prepend=1)
    decrease_per_hazard /= np.maximum(risks.mT @ jumps, _TINY)
    incidence = jumps * ((risks * weights[:, None]) @ decrease_per_hazard)
    return np.concatenate([mean_survival, incidence.cumsum(axis=2)], axis=1)


def _interpolate_medians(survival: Floats, steps: Steps, unreached: float) -> Floats:
    """Return the time at which each row of `survival` (draws, steps) reaches ½, interpolated within its step."""
    medians = np.full(len(survival), unreached)
    reached = np.flatnonzero(survival[:, -1] <= 0.5)
    step = np.argmax(survival <= 0.5, axis=1)[reached]
    before, after = survival[reached, step - 1], survival[reached, step]
    first, last = steps.first_times[step], steps.last_times[step]
    medians[reached] = np.minimum(first + (last - first) * (before - 0.5) / (before - after), last)
    return medians


def _bisect_clusters(points: Floats, counts: Floats, depth: int) -> Ints:
    """Return each point's leaf in a k-d tree that splits every node at the mean of its most variable coordinate.

    `points` has shape (coordinates, points). A leaf's index shifted right by b bits is its ancestor b levels up.
    """
    cluster_index, point_index = np.zeros(len(counts), np.int64), np.arange(len(counts))
    for _ in range(depth):
        checkpoint()
        sizes = np.maximum(np.bincount(cluster_index, counts), 1)
        deviations = np.array(
            [row - (np.bincount(cluster_index, counts * row) / sizes)[cluster_index] for row in points]
        )
        split_axes = np.argmax([np.bincount(cluster_index, counts * row**2) for row in deviations], axis=0)
        cluster_index = 2 * cluster_index + (deviations[split_axes[cluster_index], point_index] > 0)
    return cluster_index
