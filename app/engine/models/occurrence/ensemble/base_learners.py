"""The base learners, as terms of a feature's logit, and the prior means of their stacking coefficients."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from app.core.arrays import Array, Floats, Ints, Real
from app.core.cancellation import checkpoint
from app.engine.models.occurrence.ensemble.bandwidth import Bandwidths
from app.engine.models.occurrence.ensemble.frequency import estimate_frequencies
from app.engine.models.occurrence.ensemble.regressions import (
    Kriging,
    LogisticRegression,
    make_gaussian_process_bases,
    make_quadratic_basis,
)
from app.engine.models.occurrence.ensemble.smoothers import KernelSmoother
from app.engine.models.occurrence.ensemble.targets import Targets
from app.engine.models.occurrence.ensemble.training_set import TrainingSet

# The terms that ignore the covariates.
BASELINE_PRIOR_MEANS = {"frequency": 1.0, "intercept": 0.0, "rarity": 0.0}
COVARIATE_PRIOR_MEANS = {
    "medium": 0.3,
    "wide": 0.0,
    "narrow": 0.0,
    "narrowest": 0.0,
    "similar": 0.1,
    "richness": 0.0,
    "process": 0.15,
    "kriging": 0.1,
    "trend": 0.25,
    "quadratic": 0.1,
}
TERM_NAMES = [*BASELINE_PRIOR_MEANS, *COVARIATE_PRIOR_MEANS]


class LocalRichness(NamedTuple):
    """For each target, the log ratio of a local mean to the global mean, of the feature and unique counts."""

    wide_features: Floats
    wide_uniques: Floats
    medium_features: Floats
    medium_uniques: Floats


@dataclass(frozen=True, eq=False)
class BaseLearners:
    """The smoothers and regressions for one data set."""

    bandwidths: Bandwidths
    smoother: KernelSmoother
    kriging: Kriging
    trend: LogisticRegression
    quadratic: LogisticRegression

    @classmethod
    def from_training_set(cls, training: TrainingSet, bandwidths: Bandwidths) -> Self:
        """Build the learners. They are fitted to each feature when its terms are computed."""
        full_basis, trend_basis = make_gaussian_process_bases(training.coordinates, bandwidths)
        return cls(
            bandwidths,
            KernelSmoother(training),
            Kriging(full_basis, training),
            LogisticRegression(trend_basis, training),
            LogisticRegression(make_quadratic_basis(bandwidths), training),
        )

    def compute_local_richness(self, targets: Targets) -> LocalRichness:
        """Smooth the number of features, and of unique features, per observation."""
        training = self.smoother.training
        counts = np.column_stack([training.data.presences.sum(axis=1), training.unique_counts])
        global_means = estimate_frequencies(*training.sum_other_sites(counts, targets.loo_indices, len(targets)))
        means = self.smoother.compute_means(counts, global_means, targets, self.bandwidths.make_local())
        return LocalRichness(*np.log(means.wide / global_means).T, *np.log(means.medium / global_means).T)

    def compute_terms(self, feature_indices: Ints, targets: Targets, process: Floats, richness: Floats) -> Array:
        """Return the terms in the order of `TERM_NAMES`, with shape (terms, targets, features).

        Args:
            process: The probabilities of the kernel beta process, shape (targets, features).
            richness: `LocalRichness.wide_features`.
        """
        training = self.smoother.training
        outcomes = training.data.presences[:, feature_indices].astype(np.float32).toarray()
        incidences, observation_counts = training.sum_other_sites(outcomes, targets.loo_indices, len(targets))
        frequencies = estimate_frequencies(incidences, observation_counts)
        means = self.smoother.compute_means(outcomes, frequencies, targets, self.bandwidths)
        terms = np.empty((len(TERM_NAMES), *frequencies.shape), dtype=np.float32)
        baseline_terms, covariate_terms = np.split(terms, [len(BASELINE_PRIOR_MEANS)])
        baseline_terms[:] = compute_baseline_terms(incidences, observation_counts)
        baseline, medium = baseline_terms[0], _compute_logit(means.medium)
        # The terms are evaluated one at a time, which bounds the memory in float64.
        formulas: dict[str, Callable[[], Real]] = {
            "medium": lambda: medium - baseline,
            "wide": lambda: _compute_logit(means.wide) - baseline,
            "narrow": lambda: _compute_logit(means.narrow) - medium,
            "narrowest": lambda: _compute_logit(means.narrowest) - medium,
            "similar": lambda: _compute_logit(means.similar) - baseline,
            "richness": lambda: richness[:, None],
            "process": lambda: _compute_logit(0.98 * process + 0.02 * frequencies) - baseline,
            "kriging": lambda: _linearize_logit(self.kriging.predict_means(outcomes, targets), means.medium),
            "trend": lambda: self.trend.predict_logits(outcomes, targets) - baseline,
            "quadratic": lambda: self.quadratic.predict_logits(outcomes, targets) - baseline,
        }
        for term, name in zip(covariate_terms, COVARIATE_PRIOR_MEANS, strict=True):
            checkpoint()
            term[:] = formulas[name]()
        return terms


def compute_baseline_terms(incidences: Floats, observation_counts: Real) -> Floats:
    """Return the terms of `BASELINE_PRIOR_MEANS` along a new first axis."""
    logits = _compute_logit(estimate_frequencies(incidences, observation_counts))
    return np.stack([logits, np.ones_like(logits), 1 / np.maximum(incidences, 1)])


def _compute_logit(probabilities: Floats) -> Floats:
    probabilities = probabilities.clip(1e-9, 1 - 1e-6)
    return np.asarray(np.log(probabilities / (1 - probabilities)))


def _linearize_logit(means: Floats, reference: Floats) -> Floats:
    """Return a damped first-order logit(means) − logit(reference), which is defined for means outside [0, 1]."""
    return (means - reference) / (reference * (1 - reference) + 0.05)
