"""The size of the search for a given matrix, and its cost."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from app.core.cost import Cost
from app.engine.data.matrix import DataMatrix
from app.engine.models.factorization.counts.search import get_initial_factor_count
from app.engine.models.factorization.counts.storage import estimate_iteration_work, is_sparse_faster
from app.engine.models.factorization.counts.variational import EPOCH_UPDATES
from app.engine.models.factorization.options import FactorizationOptions

# The search shrinks until the whole fit takes about this much work: 19 s on one core.
_TARGET_WORK = 9.5e8
# Numbers of restarts and efforts, in order of preference. With the last, the work grows with the matrix.
_SCHEDULES = ((4, 1.0), (3, 1.0), (3, 0.7), (2, 0.7), (2, 0.5), (2, 0.35))
# Restarts on a larger matrix use a random subsample of this many rows.
_MAX_SEARCH_ROWS = 30_000
# A search that needs more than its typical work may take up to this multiple of it, within the target.
_MAX_WORK_RATIO = 3
# The work of each stage at full effort, in epochs at the initial number of factors.
_RESTART_EPOCHS, _CONSENSUS_EPOCHS, _FINAL_EPOCHS, _SCORE_EPOCHS = 140, 45, 14, 12
# The rows on which intervals for missing entries are calibrated, and the work of three quantiles.
MAX_CALIBRATION_ROWS = 2000
_IMPUTATION_WORK = 600


class SearchPlan(NamedTuple):
    """The stages of a fit. Work is in units of `Cost.work`.

    Attributes:
        effort: Multiplies the length of every stage.
        search_row_count: The number of observations in each restart.
        restart_work: The limit of each restart.
        consensus_work: The limit of the fit that merges the restarts, on all observations.
        final_work: The work of the last updates of loadings and scores.
    """

    restart_count: int
    effort: float
    search_row_count: int
    restart_work: float
    consensus_work: float
    final_work: float

    @property
    def work(self) -> float:
        return self.restart_count * self.restart_work + self.consensus_work + self.final_work


def make_plan(data: DataMatrix, options: FactorizationOptions) -> SearchPlan:
    """Return the most thorough plan within the target work, or else the smallest."""
    row_count, column_count = data.shape
    nonzero_count = int(np.count_nonzero(data.stored_values))
    is_sparse = is_sparse_faster(nonzero_count, data.shape) and not data.missing_count
    known = options.loadings
    factor_count = get_initial_factor_count(row_count, options.max_factors) if known is None else len(known)

    def estimate_epoch_work(rows: int) -> float:
        nonzeros = nonzero_count * rows // row_count if is_sparse else None
        return EPOCH_UPDATES * estimate_iteration_work((rows, column_count), nonzeros, factor_count)

    full_epoch_work = estimate_epoch_work(row_count)
    if known is not None:
        return SearchPlan(0, 1.0, 0, 0.0, _SCORE_EPOCHS * full_epoch_work, _FINAL_EPOCHS * full_epoch_work)
    for restart_count, effort in _SCHEDULES:
        epoch_work = effort * full_epoch_work
        final_work = _FINAL_EPOCHS * epoch_work
        work_ratio = (_TARGET_WORK - final_work) / ((restart_count * _RESTART_EPOCHS + _CONSENSUS_EPOCHS) * epoch_work)
        if work_ratio >= 1:
            epoch_work *= min(work_ratio, _MAX_WORK_RATIO)
            restart_work, consensus_work = _RESTART_EPOCHS * epoch_work, _CONSENSUS_EPOCHS * epoch_work
            return SearchPlan(restart_count, effort, row_count, restart_work, consensus_work, final_work)

    consensus_work = _CONSENSUS_EPOCHS * epoch_work
    search_row_count = min(row_count, _MAX_SEARCH_ROWS)
    restart_work = _RESTART_EPOCHS * effort * estimate_epoch_work(search_row_count)
    return SearchPlan(restart_count, effort, search_row_count, restart_work, consensus_work, final_work)


def estimate_cost(data: DataMatrix, options: FactorizationOptions) -> Cost:
    """Return the work, memory and response size of a fit."""
    plan = make_plan(data, options)
    row_count, column_count = data.shape
    factor_count = options.max_factors if options.loadings is None else len(options.loadings)
    missing_count = data.missing_count
    calibration_work = 2 * plan.final_work * min(1, MAX_CALIBRATION_ROWS / row_count) if missing_count else 0
    work = plan.work + calibration_work + _IMPUTATION_WORK * missing_count

    stays_sparse = isinstance(data.values, csr_array) and is_sparse_faster(data.values.nnz, data.shape)
    entry_bytes = 70 * data.stored_values.size if stays_sparse else 80 * row_count * column_count
    factor_values = factor_count * (row_count + column_count)
    return Cost(work, entry_bytes + 100 * factor_values + 120 * missing_count + 3e7, factor_values + 6 * missing_count)
