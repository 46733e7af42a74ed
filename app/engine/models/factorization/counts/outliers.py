"""Entries that the search can explain only by a factor of their own, as it does a typo or a missing-value code."""

from dataclasses import replace

import numpy as np

from app.core.arrays import Ints
from app.engine.models.factorization.counts.search import FactorSearch
from app.engine.models.factorization.counts.variational import VariationalState

# A factor is real if it has more than this fraction of the counts of a second observation.
_MAX_OTHER_PROPORTION = 0.25


def remove_outliers(search: FactorSearch, state: VariationalState) -> tuple[FactorSearch, VariationalState, Ints]:
    """Delete each factor that is mostly one entry, set that entry to the other factors' prediction, and refit.

    Returns:
        The search on the corrected counts, its fit, and the row and column of each corrected entry, (entries, 2).
    """
    scores, loadings = state.scores.mean, state.loadings.mean
    peak_rows, peak_columns = scores.argmax(axis=0), loadings.argmax(axis=1)
    is_outlier = scores.max(axis=0) * loadings.max(axis=1) > scores.sum(axis=0) / 2
    is_outlier &= np.sum(scores > _MAX_OTHER_PROPORTION * search.counts.totals, axis=0) <= 1
    is_outlier &= search.counts.values[peak_rows, peak_columns] > 0
    if is_outlier.all() or not is_outlier.any():
        return search, state, np.zeros((0, 2), np.int64)

    rows, columns = peak_rows[is_outlier], peak_columns[is_outlier]
    values = search.counts.values.copy()
    # Rounding up keeps every observation's total positive.
    values[rows, columns] = np.floor(np.vecdot(scores[rows] * ~is_outlier, loadings[:, columns].T)) + 1
    search = replace(search, counts=search.counts.replace_values(values))
    state = search.refine_loadings(search.fit_scores(loadings[~is_outlier], state.dispersion))
    return search, state, np.column_stack([rows, columns])
