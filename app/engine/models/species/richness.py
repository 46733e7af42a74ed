"""Estimates of richness, the total number of features."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from app.engine.data.frequency_counts import FrequencyCounts
from app.engine.models.species.predictive import PosteriorPredictive
from app.engine.summaries.estimate import Estimate


@dataclass(frozen=True)
class Richness:
    """A quantile of `total` that has no finite value is infinite. `chao` is None without data."""

    probability_finite: float
    total: Estimate
    chao: float | None


def estimate_richness(
    predictive: PosteriorPredictive[Any],
    counts: FrequencyCounts,
    observed_count: int,
    level: float,
    *,
    is_truncated: bool,
) -> Richness:
    """Return the predictive distribution of the richness.

    If the beta process probably has infinitely many features, only the truncation bounds their number, so no upper
    bound is reported. Without a truncation, no quantile is.

    Args:
        observed_count: The number of features in the sample or among the fixed atoms.
        is_truncated: Whether every draw has finitely many features.
    """
    is_probably_finite = predictive.probability_finite >= 0.5
    median = low = high = np.inf
    if is_probably_finite or is_truncated:
        median, low, high = observed_count + np.array(predictive.predict_unseen_count(level))
    chao = min(compute_chao_bound(counts), observed_count + predictive.max_unseen_count) if counts.sample_size else None
    return Richness(predictive.probability_finite, Estimate(median, low, high if is_probably_finite else np.inf), chao)


def compute_chao_bound(counts: FrequencyCounts) -> float:
    """Return S + (1 − 1/M) f₁² / 2f₂, with f₁(f₁ − 1)/2 in place of the ratio if f₂ = 0 (Chao 1984, 1987)."""
    singletons, doubletons = counts.get_rare_counts(2)
    ratio = singletons**2 / (2 * doubletons) if doubletons else singletons * (singletons - 1) / 2
    return float(counts.feature_count + (1 - 1 / counts.sample_size) * ratio)
