"""Fits the stack on cross-validated terms, and predicts with it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from app.core.arrays import Array, Floats, Ints
from app.core.chunks import iterate_chunks
from app.engine.models.occurrence.ensemble import sample_sizes
from app.engine.models.occurrence.ensemble.bandwidth import Bandwidths
from app.engine.models.occurrence.ensemble.base_learners import BaseLearners, compute_baseline_terms
from app.engine.models.occurrence.ensemble.empirical_bayes import ProcessPredictions
from app.engine.models.occurrence.ensemble.model_averaging import compute_candidate_weights, predict_candidates
from app.engine.models.occurrence.ensemble.new_feature_rate import predict_new_feature_count
from app.engine.models.occurrence.ensemble.stacking import compute_expit
from app.engine.models.occurrence.ensemble.stacking_weights import StackingWeights, fit_stacking_weights
from app.engine.models.occurrence.ensemble.targets import Targets
from app.engine.models.occurrence.ensemble.training_set import TrainingSet
from app.engine.models.occurrence.scoring import compute_feature_gains, compute_log_loss
from app.engine.models.occurrence.subsampling import select_features

# The loss reduction, in nats, that model averaging can show by coincidence.
_AVERAGING_OPTIMISM = 1.0


class StackPredictions(NamedTuple):
    """Predictions at the targets that are not validated observations.

    Attributes:
        probabilities: Shape (points, features).
        baseline_probabilities: The calibrated frequency of each feature.
        covariate_model_weight: As in `StackingWeights`.
        gain: The cross-validated gain of all features together.
        feature_gains: Each feature's cross-validated gain over its calibrated frequency.
    """

    probabilities: Floats
    new_features: Floats
    baseline_probabilities: Floats
    covariate_model_weight: float
    gain: float
    feature_gains: Floats


class _Outcomes(NamedTuple):
    """The `presences` (validated observations, features), and their weights in the fit and in the gain."""

    presences: Array
    fit_weights: Array
    gain_weights: Array


class _FeatureValidation(NamedTuple):
    """The cross-validation of some features. Model averaging lowers the stack's loss by `averaging_reduction`."""

    candidate_weights: Floats
    gains: Floats
    averaging_reduction: float
    baseline_loss: float


def predict_with_stack(
    training: TrainingSet, bandwidths: Bandwidths, targets: Targets, process: ProcessPredictions
) -> StackPredictions:
    """Fit the stacking weights on the validated `targets`, and predict at the others.

    Args:
        process: The predictions of the kernel beta process at all `targets`.
    """
    data, loo_indices, loo_count = training.data, targets.loo_indices, len(targets.loo_indices)
    learners = BaseLearners.from_training_set(training, bandwidths)
    richness = learners.compute_local_richness(targets)

    def compute_terms(rows: slice, feature_indices: Ints) -> Array:
        process_probabilities = process.probabilities[rows][:, feature_indices]
        return learners.compute_terms(
            feature_indices, targets[rows], process_probabilities, richness.wide_features[rows]
        )

    sample = select_features(data.incidences, sample_sizes.MAX_STACKING_ENTRIES // loo_count)
    first_rows = slice(sample_sizes.TARGET_CHUNK_SIZE)
    # If the sample's terms at all targets fit in memory, they also serve as the first chunk of the predictions.
    is_sample_reused = len(sample) * len(targets[first_rows]) <= sample_sizes.MAX_REUSED_ENTRIES
    terms = compute_terms(first_rows if is_sample_reused else slice(loo_count), sample)
    weights = _fit_weights(training, bandwidths, loo_indices, sample, np.ascontiguousarray(terms[:, :loo_count]))

    probabilities = np.empty(process.probabilities.shape)
    feature_gains = np.empty(data.feature_count)
    averaging_reduction, baseline_loss = 0.0, 0.0
    chunk_size = sample_sizes.get_feature_chunk_size(data.observation_count, len(targets))
    for feature_indices in _iterate_feature_chunks(
        data.feature_count, chunk_size, sample if is_sample_reused else None
    ):
        for rows in iterate_chunks(len(targets), sample_sizes.TARGET_CHUNK_SIZE):
            if feature_indices is not sample or rows.start:
                terms = compute_terms(rows, feature_indices)
            candidates = predict_candidates(weights.coefficients, terms)
            # All validated observations are in the first chunk.
            if rows.start == 0:
                outcomes = _get_outcomes(training, loo_indices, feature_indices)
                baseline = _predict_baseline(weights, terms[:, :loo_count])
                validation = _validate_features(candidates[:, :loo_count], baseline, outcomes)
                feature_gains[feature_indices] = validation.gains
                averaging_reduction += validation.averaging_reduction
                baseline_loss += validation.baseline_loss
            probabilities[rows, feature_indices] = np.sum(validation.candidate_weights[:, None] * candidates, axis=0)

    baseline_terms = compute_baseline_terms(training.weights @ data.presences, training.weights.sum())
    return StackPredictions(
        probabilities=probabilities[loo_count:],
        new_features=predict_new_feature_count(training, loo_indices, process.new_features, richness),
        baseline_probabilities=_predict_baseline(weights, baseline_terms),
        covariate_model_weight=weights.covariate_model_weight,
        gain=weights.gain + (max(averaging_reduction - _AVERAGING_OPTIMISM, 0) / baseline_loss if baseline_loss else 0),
        feature_gains=feature_gains,
    )


def _iterate_feature_chunks(feature_count: int, chunk_size: int, first_chunk: Ints | None) -> Iterator[Ints]:
    """Yield `first_chunk`, if it is given, and then the indices of all other features."""
    remaining = np.arange(feature_count)
    if first_chunk is not None:
        yield first_chunk
        remaining = np.setdiff1d(remaining, first_chunk)
    for chunk in iterate_chunks(len(remaining), chunk_size):
        yield remaining[chunk]


def _validate_features(candidates: Array, baseline: Floats, outcomes: _Outcomes) -> _FeatureValidation:
    presences, _, loss_weights = outcomes
    candidate_weights = compute_candidate_weights(candidates, presences, loss_weights)
    averaged = np.sum(candidate_weights[:, None] * candidates, axis=0)
    loss, stack_loss, baseline_loss = (
        float(np.vdot(loss_weights, compute_log_loss(predictions, presences)))
        for predictions in (averaged, candidates[0], baseline)
    )
    gains = compute_feature_gains(averaged, baseline, presences, loss_weights)
    return _FeatureValidation(candidate_weights, gains, stack_loss - loss, baseline_loss)


def _fit_weights(
    training: TrainingSet, bandwidths: Bandwidths, loo_indices: Ints, feature_indices: Ints, terms: Array
) -> StackingWeights:
    presences, fit_weights, gain_weights = _get_outcomes(training, loo_indices, feature_indices)
    sites, optimism = training.site_indices[loo_indices], bandwidths.relative_optimism
    weights = fit_stacking_weights(terms, presences, fit_weights, sites, optimism)
    if np.array_equal(fit_weights, gain_weights):
        return weights
    return weights._replace(gain=fit_stacking_weights(terms, presences, gain_weights, sites, optimism).gain)


def _get_outcomes(training: TrainingSet, loo_indices: Ints, feature_indices: Ints) -> _Outcomes:
    presences = training.data.presences[:, feature_indices].astype(np.float32).toarray()
    incidences, totals = training.sum_other_sites(presences, loo_indices, len(loo_indices))
    fit_weights = ((incidences > 0) * training.weights[loo_indices, None]).astype(np.float32)
    # Smoothing sharpens the prediction of a feature that is always present, which is no gain from the covariates.
    return _Outcomes(presences[loo_indices], fit_weights, fit_weights * (incidences < totals - 1e-7))


def _predict_baseline(weights: StackingWeights, terms: Array) -> Floats:
    coefficients = weights.baseline_coefficients
    return compute_expit(np.tensordot(coefficients, terms[: len(coefficients)], 1))
