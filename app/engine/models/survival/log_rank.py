"""The log-rank test that all groups have the same hazard (Mantel 1966)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from app.core.chunks import iterate_chunks
from app.engine.data.cohort import Cohort

_CHUNK_CELLS = 250_000
# Eigenvalues of the scores' correlation matrix below this are zero.
_RANK_TOLERANCE = 1e-10


class LogRankTest(NamedTuple):
    """With 0 degrees of freedom, no event has two groups at risk: the statistic is then 0 and the p-value 1."""

    statistic: float
    degrees_of_freedom: int
    p_value: float


def compute_log_rank(cohorts: Sequence[Cohort], cause_index: int | None = None) -> LogRankTest:
    """Return (O − E)ᵀ V⁻ (O − E), with the hypergeometric covariance V, for one cause or by default for any event."""
    causes = slice(None) if cause_index is None else slice(cause_index, cause_index + 1)
    group_events = [cohort.event_counts[:, causes].sum(axis=1) for cohort in cohorts]
    times, inverse = np.unique(np.concatenate([cohort.event_times for cohort in cohorts]), return_inverse=True)
    event_counts = np.bincount(inverse, np.concatenate(group_events))
    scores = np.array([events.sum() for events in group_events], float)
    products = np.zeros((len(cohorts), len(cohorts)))
    for chunk in iterate_chunks(len(times), _CHUNK_CELLS / len(cohorts)):
        at_risk = np.array([cohort.count_at_risk(times[chunk]) for cohort in cohorts], float)
        total, events = at_risk.sum(axis=0), event_counts[chunk]
        fractions = at_risk / total
        scores -= fractions @ events
        fractions *= np.sqrt(events * (total - events) / np.maximum(total - 1, 1))
        products += fractions @ fractions.T
    # Each row of V sums to 0, which gives the diagonal without cancellation.
    np.fill_diagonal(products, 0)
    variances = products.sum(axis=1)
    inverse_std = np.divide(1, np.sqrt(variances), out=np.zeros(len(cohorts)), where=variances > 0)
    eigenvalues, eigenvectors = np.linalg.eigh((np.diag(variances) - products) * np.outer(inverse_std, inverse_std))
    is_positive = eigenvalues > _RANK_TOLERANCE
    statistic = float(np.sum(((scores * inverse_std) @ eigenvectors[:, is_positive]) ** 2 / eigenvalues[is_positive]))
    rank = int(is_positive.sum())
    return LogRankTest(statistic, rank, float(chdtrc(rank, statistic)) if rank else 1.0)
