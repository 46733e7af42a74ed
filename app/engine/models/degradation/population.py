"""Posterior intervals for properties of the population of new units."""

from collections.abc import Callable

import numpy as np

from app.core.arrays import Floats, Ints
from app.core.chunks import iterate_chunks
from app.engine.models.degradation.cdf_inversion import invert_cdf
from app.engine.models.degradation.sample_sizes import CHUNK_SIZE, POPULATION_SAMPLE_COUNT

# Maps ages (cases, 1) or (cases, samples) to the fraction that has failed under each sample, (cases, samples).
type PopulationCdf = Callable[[Floats], Floats]


def sample_life_quantiles(cdf: PopulationCdf, probabilities: Floats, guess: float) -> Floats:
    """Return the age by which each fraction has failed, (probabilities, samples). The search starts at `guess`."""
    ages = np.ones((len(probabilities), POPULATION_SAMPLE_COUNT))

    def evaluate_cdf(indices: Ints, trial_ages: Floats) -> Floats:
        ages.flat[indices] = trial_ages
        return cdf(ages).ravel()[indices]

    targets = np.repeat(probabilities, POPULATION_SAMPLE_COUNT)
    return invert_cdf(evaluate_cdf, targets, np.full(ages.size, guess)).reshape(ages.shape)


def sample_failure_fractions(cdf: PopulationCdf, ages: Floats) -> Floats:
    """Return the fraction of the population that has failed by each of the increasing `ages`, (ages, samples)."""
    fractions = np.zeros((len(ages), POPULATION_SAMPLE_COUNT))
    positive = np.flatnonzero(ages > 0)
    for chunk in iterate_chunks(len(positive), CHUNK_SIZE // POPULATION_SAMPLE_COUNT):
        fractions[positive[chunk]] = cdf(ages[positive[chunk], None])
    return np.maximum.accumulate(fractions, axis=0)
