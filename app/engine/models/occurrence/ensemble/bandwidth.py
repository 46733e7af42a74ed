"""Bandwidth selection: one inverse bandwidth per axis, by the cross-validated log loss of a kernel smoother."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import block_diag
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

from app.core.arrays import Floats, Ints
from app.core.chunks import iterate_chunks
from app.engine.models.occurrence.ensemble import sample_sizes
from app.engine.models.occurrence.ensemble.frequency import estimate_frequencies
from app.engine.models.occurrence.ensemble.standardization import AxisLayout, compute_distances
from app.engine.models.occurrence.ensemble.training_set import TrainingSet
from app.engine.models.occurrence.scoring import compute_log_loss, estimate_optimism, sum_by_site
from app.engine.models.occurrence.subsampling import sample_indices, select_features

# A hierarchical normal prior on the log rates, with variance components for all axes, each covariate and each axis.
_PRIOR_LOG_RATE = 0.5
_COMMON_VARIANCE = 5.0
_COVARIATE_VARIANCE = 0.5
_AXIS_VARIANCE = 0.25
_LOG_SHRINKAGE_VARIANCE = 1.0
_MAX_ABS_LOG_PARAMETER = 6.0
# At this rate per standard deviation, a neighborhood is a small part of the data.
_MIN_LOCAL_RATE = 4.0


@dataclass(frozen=True, eq=False)
class Bandwidths:
    """The parameters of the smoother (Σ wᵢzᵢ + shrinkage · frequency) / (Σ wᵢ + shrinkage), with wᵢ = exp(−dᵢ).

    Attributes:
        rates: The inverse bandwidths. With the rate of each axis, dᵢ = ‖rate · (x − xᵢ)‖.
        relative_optimism: The optimism due to selecting these parameters, as a fraction of the loss.
    """

    layout: AxisLayout
    rates: Floats
    shrinkage: float
    relative_optimism: float

    @property
    def covariate_rates(self) -> Floats:
        """The rate of each covariate. That of a numeric one combines its score and its rank."""
        return np.sqrt(np.bincount(self.layout.covariate_indices, self.rates**2))

    def scale_coordinates(self, coordinates: Floats) -> Floats:
        """Multiply `coordinates` (axes, points) by the rates."""
        return self.rates[self.layout.parameter_indices, None] * coordinates

    def make_local(self) -> Bandwidths:
        """Return bandwidths that are narrow enough to follow richness, which may vary where no one feature does."""
        factor = max(_MIN_LOCAL_RATE / float(np.linalg.norm(self.rates)), 1)
        return replace(self, rates=self.rates * factor, shrinkage=1.0)


class SmootherLoss(NamedTuple):
    """A cross-validated loss.

    Attributes:
        gradients: Shape (validated observations, parameters).
        information: The Fisher information, or zeros if it was not requested.
    """

    loss: float
    gradients: Floats
    information: Floats


def select_bandwidths(training: TrainingSet, layout: AxisLayout) -> Bandwidths:
    """Minimize the penalized cross-validated log loss."""
    data = training.data.select_features(select_features(training.data.incidences, sample_sizes.MAX_BANDWIDTH_FEATURES))
    loo_indices = sample_indices(data.observation_count, sample_sizes.MAX_BANDWIDTH_OBSERVATIONS)
    problem = SmootherProblem.from_training_set(replace(training, data=data), layout, loo_indices)
    prior_mean = np.append(np.full(len(layout.covariate_indices), _PRIOR_LOG_RATE), 0)
    prior_precision = _make_prior_precision(layout.covariate_indices)
    # The first step of L-BFGS-B is as long as the gradient, so the objective is scaled to keep that near 1.
    scale = max(np.sqrt(data.presences[loo_indices].sum()), 1)

    def evaluate_objective(log_parameters: Floats) -> tuple[float, Floats]:
        loss, gradients, _ = problem.compute_loss(log_parameters)
        penalty_gradient = prior_precision @ (log_parameters - prior_mean)
        penalty = penalty_gradient @ (log_parameters - prior_mean) / 2
        return (loss + penalty) / scale, (gradients.sum(axis=0) + penalty_gradient) / scale

    log_parameters = minimize(
        evaluate_objective,
        prior_mean,
        jac=True,
        method="L-BFGS-B",
        bounds=[(-_MAX_ABS_LOG_PARAMETER, _MAX_ABS_LOG_PARAMETER)] * len(prior_mean),
        options={"maxfun": sample_sizes.MAX_BANDWIDTH_EVALUATIONS, "ftol": 1e-5},
    ).x
    optimum = problem.compute_loss(log_parameters, with_information=True)
    optimism = estimate_optimism(
        sum_by_site(optimum.gradients, training.site_indices[loo_indices]), optimum.information + prior_precision
    )
    parameters = np.exp(log_parameters)
    return Bandwidths(layout, parameters[:-1], float(parameters[-1]), optimism / (optimum.loss or 1))


def _make_prior_precision(covariate_indices: Ints) -> Floats:
    is_same_covariate = covariate_indices[:, None] == covariate_indices
    covariance = (
        _COMMON_VARIANCE + _COVARIATE_VARIANCE * is_same_covariate + _AXIS_VARIANCE * np.eye(len(is_same_covariate))
    )
    return np.asarray(np.linalg.inv(block_diag(covariance, _LOG_SHRINKAGE_VARIANCE)))


@dataclass(frozen=True, eq=False)
class SmootherProblem:
    """The prediction of the observations `loo_indices`, each from the other sites.

    Attributes:
        presences: Dense, shape (observations, features).
        frequencies: The frequencies at the other sites, shape (validated observations, features).
        loss_weights: The weight of each outcome. It is 0 for a feature that no other site has.
    """

    training: TrainingSet
    layout: AxisLayout
    loo_indices: Ints
    presences: Floats
    frequencies: Floats
    loss_weights: Floats

    @classmethod
    def from_training_set(cls, training: TrainingSet, layout: AxisLayout, loo_indices: Ints) -> Self:
        presences = training.data.presences.toarray()
        incidences, totals = training.sum_other_sites(presences, loo_indices, len(loo_indices))
        loss_weights = (incidences > 0) * training.weights[loo_indices, None]
        frequencies = estimate_frequencies(incidences, totals)
        return cls(training, layout, loo_indices, presences, frequencies, loss_weights)

    def compute_loss(self, log_parameters: Floats, *, with_information: bool = False) -> SmootherLoss:
        """Return the log loss of the smoother, given the logs of its rates and then the log of its shrinkage."""
        training, presences, parameter_indices = self.training, self.presences, self.layout.parameter_indices
        points = np.exp(log_parameters[parameter_indices, None]) * training.coordinates
        shrinkage = np.exp(log_parameters[-1])
        loss = 0.0
        gradients = np.empty((len(self.loo_indices), len(log_parameters)))
        information = np.zeros((len(log_parameters), len(log_parameters)))
        for chunk in iterate_chunks(len(self.loo_indices), max(16, 60_000 / points.shape[1])):
            indices = self.loo_indices[chunk]
            outcomes, frequencies = presences[indices], self.frequencies[chunk]
            distances = compute_distances(points[:, indices], points)
            weights = training.mask_own_sites(np.exp(-np.minimum(distances, 100)) * training.weights, indices)
            totals = weights.sum(axis=1, keepdims=True) + shrinkage
            probabilities = (weights @ presences + shrinkage * frequencies) / totals
            loss += np.vdot(self.loss_weights[chunk], compute_log_loss(probabilities, outcomes))

            precisions = self.loss_weights[chunk] / (probabilities * (1 - probabilities))
            numerator_gradients = precisions * (probabilities - outcomes) / totals
            weight_gradients = numerator_gradients @ presences.T
            weight_gradients -= (numerator_gradients * probabilities).sum(axis=1, keepdims=True)
            # The derivative of exp(−d) in a log rate is −exp(−d) · Δ² / d, where Δ is the distance along its axes.
            weights /= -np.maximum(distances, 1e-12)
            jacobian = []
            for parameter in range(len(log_parameters) - 1):
                values = points[parameter_indices == parameter].T
                derivatives = weights * cdist(values[indices], values, "sqeuclidean")
                gradients[chunk, parameter] = np.vecdot(derivatives, weight_gradients)
                if with_information:
                    jacobian.append(derivatives @ presences - derivatives.sum(axis=1, keepdims=True) * probabilities)
            gradients[chunk, -1] = shrinkage * np.vecdot(numerator_gradients, frequencies - probabilities)
            if with_information:
                jacobian.append(shrinkage * (frequencies - probabilities))
                whitened = np.stack(jacobian) * np.sqrt(precisions) / totals
                information += np.tensordot(whitened, whitened, ((1, 2), (1, 2)))
        return SmootherLoss(loss, gradients, information)
