"""Predictions of the posterior for observations whose whole site is left out."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from app.core.arrays import Floats, Ints
from app.engine.data.presences import PresenceData
from app.engine.models.occurrence.posterior.integrator import Integrator
from app.engine.models.occurrence.posterior.likelihood import PooledCounts
from app.engine.models.occurrence.posterior.mesh import Mesh
from app.engine.models.occurrence.posterior.summary import PosteriorSummary
from app.engine.models.occurrence.sites import is_revisited

MAX_FOLD_COUNT = 5


class CrossValidation(NamedTuple):
    """Predictions for the validated observations, and the data that each prediction used.

    Attributes:
        probabilities: Shape (validated observations, features).
        new_features: The expected number of features that no training observation has.
        training_incidences: The number of presences in the training observations, with the shape of `probabilities`.
        training_sizes: The number of training observations.
    """

    probabilities: Floats
    new_features: Floats
    training_incidences: Floats
    training_sizes: Ints


def cross_validate_sites(
    integrator: Integrator,
    mesh: Mesh,
    summary: PosteriorSummary,
    data: PresenceData,
    site_indices: Ints,
    loo_indices: Ints,
) -> CrossValidation:
    """Predict the observations `loo_indices` from other sites.

    A site with one observation has its exact leave-one-out prediction in `summary`. Revisited sites are divided into
    at most `MAX_FOLD_COUNT` folds, and the posterior is integrated again without each fold.
    """
    result = CrossValidation(
        summary.loo_probabilities.copy(),
        summary.loo_new_features.copy(),
        data.incidences - data.presences[loo_indices].toarray(),
        np.full(len(loo_indices), data.observation_count - 1),
    )
    revisited_sites = np.unique(site_indices[loo_indices][is_revisited(site_indices)[loo_indices]])
    for fold in range(min(MAX_FOLD_COUNT, len(revisited_sites))):
        is_held_out = np.isin(site_indices, revisited_sites[fold::MAX_FOLD_COUNT])
        rows, training_indices = is_held_out[loo_indices], np.flatnonzero(~is_held_out)
        counts = PooledCounts.from_presences(
            csr_array(data.presences[training_indices]), data.covariates[:, training_indices]
        )
        refit = replace(
            integrator,
            likelihood=replace(integrator.likelihood, counts=counts),
            points=data.covariates[:, loo_indices[rows]],
        )
        result.probabilities[rows], result.new_features[rows] = refit.get_predictions(refit.integrate_mesh(mesh)[0])
        result.training_incidences[rows] = counts.incidences[:-1]
        result.training_sizes[rows] = len(training_indices)
    return result
