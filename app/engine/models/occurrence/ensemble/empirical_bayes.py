"""An empirical Bayes fit of a kernel beta process.

The kernel is Gaussian, H is uniform on a space-filling subset of the observed points, and Q is discrete on a fixed
grid of decays. The mass, the concentration, the discount and the probabilities of Q maximize a penalized likelihood.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit, softmax

from app.core.arrays import Floats, Ints
from app.core.limits import MAX_MAGNITUDE
from app.engine.data.presences import PresenceData
from app.engine.models.occurrence.ensemble.sample_sizes import MAX_CENTERS, MAX_PRIOR_FEATURES, get_location_count
from app.engine.models.occurrence.ensemble.training_set import TrainingSet
from app.engine.models.occurrence.posterior.anisotropic_kernel import AnisotropicKernel
from app.engine.models.occurrence.posterior.cross_validation import cross_validate_sites
from app.engine.models.occurrence.posterior.initial_mesh import InitialMesh
from app.engine.models.occurrence.posterior.integrator import Integrator
from app.engine.models.occurrence.posterior.likelihood import PooledCounts
from app.engine.models.occurrence.posterior.smooth_likelihood import SmoothLikelihood
from app.engine.models.occurrence.posterior.summary import AtomEstimates, summarize_posterior
from app.engine.models.occurrence.posterior.weight_rule import WeightRule
from app.engine.models.occurrence.prior import KernelBetaPrior
from app.engine.models.occurrence.subsampling import select_farthest_points, select_features
from app.engine.numerics.quadrature import QuadratureRule
from app.engine.processes.base_measure.distributions import Choice
from app.engine.processes.kernel.kernel import KERNEL_SHAPES

# The length scales of Q, in units of the root-mean-square distance between observations.
LENGTH_SCALES = np.array([np.inf, 1.6, 0.9, 0.5, 0.28, 0.16, 0.09, 0.05])
# The ranges of 1 − σ and of b = c + σ.
_SHAPE_RANGE = np.array([0.2, 10])
_STRENGTH_RANGE = np.array([0.2, 50])
_DECAY_LOGIT_VARIANCE = 4
# The grid of centers and decays is coarse, so the rule over π can be coarse too.
_WEIGHT_NODE_DENSITY = 0.45


class ProcessPredictions(NamedTuple):
    """The `probabilities` (targets, features) and the expected numbers of `new_features` (targets,)."""

    probabilities: Floats
    new_features: Floats


@dataclass(frozen=True, eq=False)
class ProcessFit:
    """The estimated prior and its posterior.

    Attributes:
        at_points: The predictions at the prediction points.
        without_site: The prediction for each validated observation from the other sites.
        without_observation: The prediction for each validated observation from the other observations.
    """

    prior: KernelBetaPrior
    atoms: AtomEstimates
    at_points: ProcessPredictions
    without_site: ProcessPredictions
    without_observation: ProcessPredictions

    def predict_new_sites(self) -> ProcessPredictions:
        """Return `without_site`, followed by the predictions at all points."""
        return ProcessPredictions(*map(np.concatenate, zip(self.without_site, self.at_points, strict=True)))

    def predict_revisits(self, point_indices: Ints) -> ProcessPredictions:
        """Return `without_observation`, followed by the predictions at `point_indices`."""
        at_points = (values[point_indices] for values in self.at_points)
        return ProcessPredictions(*map(np.concatenate, zip(self.without_observation, at_points, strict=True)))


def fit_kernel_beta_process(
    training: TrainingSet, scaled_covariates: Floats, scales: Floats, points: Floats, loo_indices: Ints, level: float
) -> ProcessFit:
    """Estimate the prior, and compute its posterior.

    Args:
        scaled_covariates: The covariates divided by `scales`, up to a shift and a common factor.
        scales: The length scale of each covariate.
        points: The prediction points, shape (dimension, points).
        loo_indices: The observations to cross-validate.
        level: The probability of each credible interval.
    """
    data = training.data
    selected, nearest = select_farthest_points(scaled_covariates, get_location_count(data.observation_count))
    pooled = replace(data, covariates=data.covariates[:, nearest])
    counts = PooledCounts.from_presences(pooled.presences, pooled.covariates)
    rms_distance = np.sqrt(2 * (data.covariates / scales[:, None]).var(axis=1).sum()) if len(selected) > 1 else 0.0
    decays = np.minimum((rms_distance * LENGTH_SCALES) ** -2.0, MAX_MAGNITUDE) if rms_distance else np.zeros(1)
    initial_mesh = InitialMesh(
        kernel=AnisotropicKernel(KERNEL_SHAPES["gaussian"], scales),
        centers=Choice.from_equal_weights(data.covariates[:, selected[:MAX_CENTERS]]),
        decays=Choice.from_equal_weights(decays[None]),
        locations=counts.locations,
        critical_points=points,
    )
    sample = pooled.select_features(select_features(pooled.incidences, MAX_PRIOR_FEATURES))
    prior = _maximize_marginal_likelihood(sample, data.feature_count, initial_mesh)

    weight_rule = prior.make_weight_rule(data.observation_count, _WEIGHT_NODE_DENSITY)
    # The predictions are only an input of the stack, for which single precision suffices.
    log_prior = prior.compute_log_weight_masses(weight_rule)
    likelihood = SmoothLikelihood(counts, weight_rule, log_prior, is_single_precision=True)
    integrator = Integrator(likelihood, points, prior.mass)
    mesh = replace(initial_mesh, decays=prior.decays).build()
    integrals, _ = integrator.integrate_mesh(mesh)
    loo_presences = data.presences[loo_indices].toarray()
    summary = summarize_posterior(integrator, mesh, integrals.log_evidence, loo_indices, loo_presences, level)
    validation = cross_validate_sites(integrator, mesh, summary, pooled, training.site_indices, loo_indices)
    return ProcessFit(
        prior,
        atoms=_add_discretization_error(summary.atoms, data.covariates, prior, decays),
        at_points=ProcessPredictions(*integrator.get_predictions(integrals)),
        without_site=ProcessPredictions(validation.probabilities, validation.new_features),
        without_observation=ProcessPredictions(summary.loo_probabilities, summary.loo_new_features),
    )


def _add_discretization_error(
    atoms: AtomEstimates, covariates: Floats, prior: KernelBetaPrior, decays: Floats
) -> AtomEstimates:
    """Extend the intervals by half a grid step, because true centers and decays lie between the grid values."""
    assert isinstance(prior.centers, Choice)
    center, decay, centers = atoms.center, atoms.decay, prior.centers.points
    squared_distances = np.sort(prior.kernel.compute_separations(centers, centers), axis=1)
    spacing = np.sqrt(np.median(squared_distances[:, min(1, centers.shape[1] - 1)]))
    margins = np.minimum(spacing * prior.kernel.scales, np.ptp(covariates, axis=1))[:, None] / 2
    # A decay is an inverse squared length, so the ratio of adjacent lengths is half a step.
    half_step = LENGTH_SCALES[1] / LENGTH_SCALES[2]
    max_decays = np.maximum(decay.high * half_step, decays[:2].max() / half_step)
    return atoms._replace(
        center=center._replace(low=center.low - margins, high=center.high + margins),
        decay=decay._replace(low=decay.low / half_step, high=max_decays),
    )


def _maximize_marginal_likelihood(
    sample: PresenceData, feature_count: int, initial_mesh: InitialMesh
) -> KernelBetaPrior:
    """Estimate the prior from a `sample` of the `feature_count` features.

    With the mass profiled out, the likelihood is ∏ⱼ (Lⱼ · w) / (D · w). Here w is the prior on the grid of decays and
    weights, Lⱼ is the likelihood of feature j, and D is the detection probability divided by π.
    """
    assert isinstance(initial_mesh.decays, Choice)
    rule = WeightRule.from_parameter_ranges(
        _SHAPE_RANGE, _STRENGTH_RANGE, sample.observation_count, _WEIGHT_NODE_DENSITY
    )
    likelihoods, detection = _tabulate_likelihoods(sample, initial_mesh, rule)
    sufficient_statistics = np.stack([log_expit(rule.logits), log_expit(-rule.logits)])
    # Normal penalties on log(1 − σ), log b and the logits of Q regularize small data sets.
    prior_variances = np.append([1, 1], np.full(len(detection), _DECAY_LOGIT_VARIANCE))

    def evaluate_objective(parameters: Floats) -> tuple[float, Floats]:
        shapes, decay_logits = np.exp(parameters[:2]), parameters[2:]
        grid_prior = softmax(decay_logits[:, None] + shapes @ sufficient_statistics + rule.log_spacings)
        evidences, total = np.tensordot(likelihoods, grid_prior), np.vdot(detection, grid_prior)
        log_likelihood = np.log(evidences).sum() - len(evidences) * np.log(total)
        scores = grid_prior * (np.tensordot(1 / evidences, likelihoods, 1) - len(evidences) * detection / total)
        gradient = np.append(shapes * (sufficient_statistics @ scores.sum(axis=0)), scores.sum(axis=1))
        penalty_gradient = parameters / prior_variances
        return penalty_gradient @ parameters / 2 - log_likelihood, penalty_gradient - gradient

    bounds: Floats = np.vstack([np.log([_SHAPE_RANGE, _STRENGTH_RANGE]), np.tile([-10.0, 10.0], (len(detection), 1))])
    optimum = minimize(evaluate_objective, np.zeros(len(bounds)), jac=True, method="L-BFGS-B", bounds=bounds).x
    shape, strength = np.exp(optimum[:2])
    decays = Choice(initial_mesh.decays.points, softmax(optimum[2:]))
    strengths = QuadratureRule(np.array([strength]), np.ones(1))
    prior = KernelBetaPrior(1.0, 1 - shape, strengths, initial_mesh.kernel, initial_mesh.centers, decays)
    features_per_mass = decays.probabilities @ detection @ np.exp(prior.compute_log_weight_masses(rule))
    return replace(prior, mass=feature_count / float(features_per_mass))


def _tabulate_likelihoods(sample: PresenceData, initial_mesh: InitialMesh, rule: WeightRule) -> tuple[Floats, Floats]:
    """Return Lⱼ (features, decays, nodes of π), up to a factor per feature, and D (decays, nodes), averaged over H."""
    counts = PooledCounts.from_presences(sample.presences, sample.covariates)
    likelihood = SmoothLikelihood(counts, rule, np.zeros(len(rule)))
    mark_rule = initial_mesh.build().make_rule()
    decays, weights = np.unique(mark_rule.nodes.decays), expit(rule.logits)[:, None]
    likelihoods = np.zeros((likelihood.row_count, len(rule), len(decays)))
    detection = np.zeros((len(rule), len(decays)))
    maxima = np.full(likelihood.row_count, -np.inf)
    for block in likelihood.iterate_blocks(mark_rule):
        averaging = (mark_rule.nodes.decays[block.chunk, None] == decays) * len(decays) / len(mark_rule)
        previous_maxima, maxima = maxima, np.maximum(maxima, block.log_scales.max(axis=1))
        likelihoods *= np.exp(previous_maxima - maxima)[:, None, None]
        likelihoods += block.joint.mT @ (np.exp(block.log_scales - maxima[:, None])[:, :, None] * averaging)
        # For a tiny π, 1 − ∏(1 − pₙ) cancels, and its limit is Σ pₙ.
        kernel_sums = counts.observation_counts @ np.exp(-block.exponents)
        miss_probabilities = block.joint[-1].T * np.exp(block.log_scales[-1])
        detection += np.where(weights < 1e-9, kernel_sums, (1 - miss_probabilities) / weights) @ averaging
    return likelihoods[:-1].mT.copy(), detection.T
