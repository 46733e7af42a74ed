"""The posterior under a given prior, integrated to a tolerance."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import softmax

from app.core.arrays import Floats
from app.core.cancellation import checkpoint
from app.core.cost import Cost
from app.core.errors import InvalidInputError
from app.engine.data.presences import PresenceData
from app.engine.models.occurrence.posterior.box_likelihood import BoxLikelihood
from app.engine.models.occurrence.posterior.cost import estimate_posterior_cost
from app.engine.models.occurrence.posterior.cross_validation import (
    MAX_FOLD_COUNT,
    CrossValidation,
    cross_validate_sites,
)
from app.engine.models.occurrence.posterior.initial_mesh import InitialMesh
from app.engine.models.occurrence.posterior.integrator import Integrator
from app.engine.models.occurrence.posterior.likelihood import Likelihood, PooledCounts
from app.engine.models.occurrence.posterior.smooth_likelihood import SmoothLikelihood
from app.engine.models.occurrence.posterior.stopping_rule import StoppingRule
from app.engine.models.occurrence.posterior.summary import summarize_posterior
from app.engine.models.occurrence.prior import KernelBetaPrior
from app.engine.models.occurrence.result import OccurrenceEstimates
from app.engine.models.occurrence.scoring import compute_feature_gains, compute_gain, compute_log_loss
from app.engine.models.occurrence.sites import detect_sites, is_revisited
from app.engine.models.occurrence.subsampling import sample_indices

_MAX_LOO_OBSERVATIONS = 300
# Within these limits, float32 rounding errors are about 1e-6.
_MAX_FLOAT32_OBSERVATIONS = 300
_MIN_FLOAT32_TOLERANCE = 5e-5
_MAX_FLOAT32_MASS = 1e6


@dataclass(frozen=True, eq=False)
class ExactPosterior:
    """The posterior predictive at `points` (dimension, points). Every feature of `data` must have a presence.

    Attributes:
        tolerance: The maximum estimated error of a prediction.
        max_work: The limit on the work of an adaptive integral, in the units of `Cost.work`.
    """

    data: PresenceData
    prior: KernelBetaPrior
    points: Floats
    tolerance: float
    max_work: float

    def estimate_cost(self) -> Cost:
        """Return the cost of `fit`."""
        loo_count = min(self.data.observation_count, _MAX_LOO_OBSERVATIONS)
        repeat_count = int(np.sum(self._counts.observation_counts > 1))
        fold_count = min(repeat_count, MAX_FOLD_COUNT)
        return estimate_posterior_cost(self._integrator, self._initial_mesh, loo_count, fold_count, self.max_work)

    def fit(self, level: float) -> OccurrenceEstimates:
        """Integrate the posterior, and summarize it with credible intervals of probability `level`."""
        data, integrator = self.data, self._integrator
        site_indices = detect_sites(data.covariates / self.prior.kernel.scales[:, None], data.presences)
        fold_count = min(len(np.unique(site_indices[is_revisited(site_indices)])), MAX_FOLD_COUNT)
        stopping_rule = StoppingRule(integrator, self._initial_mesh, self.tolerance, self.max_work, fold_count)
        final, for_summary = stopping_rule.run_cubature()
        if final.integrals.has_zero_evidence.any():
            label = data.labels[int(final.integrals.has_zero_evidence.argmax())]
            raise InvalidInputError(
                "kernel",
                f"No box of this prior covers all presences of {label!r}, so the data have probability 0. "
                "Allow a smaller `decay`, or use an exponential or Gaussian kernel.",
            )
        loo_indices = sample_indices(data.observation_count, _MAX_LOO_OBSERVATIONS)
        presences = data.presences[loo_indices].toarray()
        log_evidence = for_summary.integrals.log_evidence
        summary = summarize_posterior(integrator, for_summary.mesh, log_evidence, loo_indices, presences, level)

        validation = cross_validate_sites(integrator, for_summary.mesh, summary, data, site_indices, loo_indices)
        baseline, is_scored = self._predict_baseline(validation), validation.training_incidences > 0
        loss = compute_log_loss(validation.probabilities, presences)[is_scored].sum()
        baseline_loss = compute_log_loss(baseline, presences)[is_scored].sum()
        return OccurrenceEstimates(
            self.prior,
            *integrator.get_predictions(final.integrals),
            atoms=summary.atoms,
            gain=compute_gain(float(loss), float(baseline_loss)),
            feature_gains=compute_feature_gains(validation.probabilities, baseline, presences, is_scored),
            site_count=int(site_indices.max()) + 1,
            integration_error=final.error,
        )

    @cached_property
    def _counts(self) -> PooledCounts:
        return PooledCounts.from_presences(self.data.presences, self.data.covariates)

    @cached_property
    def _initial_mesh(self) -> InitialMesh:
        prior, locations = self.prior, self._counts.locations
        critical_points = [locations, self.points]
        if not prior.kernel.shape.is_smooth:
            critical_points.append(_compute_midranges(self.data))
        return InitialMesh(prior.kernel, prior.centers, prior.decays, locations, np.hstack(critical_points))

    @cached_property
    def _integrator(self) -> Integrator:
        weight_rule = self.prior.make_weight_rule(self.data.observation_count)
        log_prior = self.prior.compute_log_weight_masses(weight_rule)
        likelihood: Likelihood
        if self.prior.kernel.shape.is_smooth:
            is_single_precision = (
                self._initial_mesh.needs_refinement
                and self._counts.is_dense
                and self.data.observation_count <= _MAX_FLOAT32_OBSERVATIONS
                and self.tolerance >= _MIN_FLOAT32_TOLERANCE
                and self.prior.mass <= _MAX_FLOAT32_MASS
            )
            likelihood = SmoothLikelihood(self._counts, weight_rule, log_prior, is_single_precision)
        else:
            likelihood = BoxLikelihood(self._counts, weight_rule, log_prior)
        return Integrator(likelihood, self.points, self.prior.mass, self._initial_mesh.marks_per_node)

    def _predict_baseline(self, validation: CrossValidation) -> Floats:
        """Return the probabilities from the same training observations, under the same prior with decay 0."""
        likelihood, weight_rule = self._integrator.likelihood, self._integrator.likelihood.weight_rule
        probabilities = np.empty(validation.probabilities.shape)
        for size in np.unique(validation.training_sizes):
            checkpoint()
            rows = validation.training_sizes == size
            incidences, inverse_indices = np.unique(validation.training_incidences[rows], return_inverse=True)
            absence_terms = np.outer(size - incidences, weight_rule.log_complements)
            posterior = softmax(likelihood.compute_log_presence_terms(incidences) + absence_terms, axis=1)
            probabilities[rows] = (posterior @ np.exp(weight_rule.log_weights))[inverse_indices]
        return probabilities


def _compute_midranges(data: PresenceData) -> Floats:
    """Return the midrange of each feature's presences, near which the smallest covering box is centered."""
    by_feature = data.presences.tocsc()
    points, starts = data.covariates[:, by_feature.indices], by_feature.indptr[:-1]
    return np.asarray((np.minimum.reduceat(points, starts, axis=1) + np.maximum.reduceat(points, starts, axis=1)) / 2)
