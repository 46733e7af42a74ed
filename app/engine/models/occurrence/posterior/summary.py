"""Posterior summaries on a mesh: each feature's parameters, and leave-one-out predictions."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from app.core.arrays import Floats, Ints
from app.core.chunks import iterate_chunks
from app.engine.models.occurrence.posterior.integrator import Integrator
from app.engine.models.occurrence.posterior.marginals import MarginalAccumulator
from app.engine.models.occurrence.posterior.mesh import Mesh
from app.engine.summaries.estimate import Estimate, get_central_probabilities


class AtomEstimates(NamedTuple):
    """The parameters of each feature. `center` has shape (dimension, features), and the others (features,)."""

    center: Estimate
    decay: Estimate
    weight: Estimate


@dataclass(frozen=True, eq=False)
class PosteriorSummary:
    """The result of `summarize_posterior`.

    Attributes:
        loo_probabilities: Shape (validated observations, features). An entry is undefined if no other observation
            has the feature.
        loo_new_features: The expected number of features of each validated observation that no other one has.
    """

    atoms: AtomEstimates
    loo_probabilities: Floats
    loo_new_features: Floats


def summarize_posterior(
    integrator: Integrator, mesh: Mesh, log_evidence: Floats, loo_indices: Ints, loo_presences: Floats, level: float
) -> PosteriorSummary:
    """Compute marginal quantiles and exact leave-one-out predictions in one pass over `mesh`.

    Removing an observation divides the posterior by that observation's factor. So the leave-one-out probability is
    1 / E[1/p] for a presence, and 1 − 1 / E[1/(1 − p)] for an absence (Gelfand, Dey and Chang 1992).

    Args:
        log_evidence: The log integral of each row over `mesh`.
        loo_indices: The observations to leave out in turn.
        loo_presences: Their rows of the presence matrix, shape (len(loo_indices), features).
        level: The probability of each credible interval.
    """
    likelihood, feature_count = integrator.likelihood, loo_presences.shape[1]
    locations, inverse_indices = np.unique(likelihood.counts.location_indices[loo_indices], return_inverse=True)
    marginals = [MarginalAccumulator.from_mesh(mesh, axis, feature_count) for axis in range(len(mesh.discrete_values))]
    weight_masses = np.zeros((likelihood.row_count, len(likelihood.weight_rule)))
    odds, reciprocals = np.zeros((2, len(locations), likelihood.row_count))
    for cells, rule in mesh.iterate_rules(integrator.chunk_size):
        integrals, sums = likelihood.compute_posterior_sums(rule, log_evidence, locations)
        weight_masses += sums.weight_masses
        odds += sums.odds
        reciprocals += sums.reciprocals
        if feature_count:
            log_masses = integrals.log_likelihoods + rule.log_weights - log_evidence[:, None]
            masses = np.exp(log_masses[:-1].clip(-200, 0))
            for marginal in marginals:
                marginal.add_masses(cells, rule, masses)

    probabilities = get_central_probabilities(level)
    *center, decay = (marginal.compute_quantiles(probabilities) for marginal in marginals)
    weight = likelihood.weight_rule.compute_quantiles(weight_masses[:-1], probabilities)
    atoms = AtomEstimates(Estimate(*np.stack(center, axis=1)), Estimate(*decay), Estimate(*weight))

    if_present = 1 / np.maximum(reciprocals[:, :-1], 1)
    if_absent = 1 - 1 / (1 + odds[:, :-1])
    loo_probabilities = np.empty(loo_presences.shape)
    for chunk in iterate_chunks(len(loo_indices), 1e6 / likelihood.row_count):
        rows = inverse_indices[chunk]
        loo_probabilities[chunk] = np.where(loo_presences[chunk] > 0, if_present[rows], if_absent[rows])
    return PosteriorSummary(atoms, loo_probabilities, integrator.mass * odds[inverse_indices, -1])
