"""The lengths of the chains for a given matrix, and their cost."""

from typing import NamedTuple

import numpy as np

from app.core.cost import Cost
from app.engine.data.matrix import DataMatrix
from app.engine.models.factorization.options import FactorizationOptions

# A small matrix gets longer chains, up to this work in all: 8 s on one core.
_TARGET_WORK = 4e8
# The sweeps of one run, which has a compact and an overcomplete stage, at the typical work of a sweep.
_MIN_RUN_SWEEPS = 70
# Long chains reduce the Monte Carlo error of imputed entries. The factors need fewer sweeps.
_MAX_RUN_SWEEPS, _MAX_COMPLETE_RUN_SWEEPS = 250, 100
_MAX_PILOT_ROWS = 10_000
_MAX_RESTARTS = 4
_TYPICAL_USE_COUNT = 14


class ChainPlan(NamedTuple):
    """The runs of a fit.

    Attributes:
        run_work: The limit of each restart, in units of `Cost.work`.
        overcomplete_count: The number of factors in a run's second stage.
        pilot_row_fraction: The fraction of the observations that the pilot run uses.
    """

    restart_count: int
    run_work: float
    overcomplete_count: int
    pilot_row_fraction: float


def estimate_sweep_work(shape: tuple[int, ...], factor_count: int, use_count: float, dimension: int) -> float:
    """Return the work of one sweep, if an observation uses `use_count` factors. The coefficients are measured."""
    row_count, column_count = shape
    indicators = factor_count * (70 + 45 * dimension + 0.25 * column_count) + use_count * column_count
    joint_scores = 1500 + use_count * column_count * (2.5 + 0.08 * use_count) + 12 * use_count**2
    loadings = column_count * (16 + 0.02 * factor_count**2)
    overhead = 4e5 + 2e4 * factor_count + column_count * (1.5e4 + 20 * factor_count**2)
    return (row_count * (indicators + joint_scores / 2 + loadings) + overhead) / 20


def make_plan(data: DataMatrix, options: FactorizationOptions) -> ChainPlan:
    """Return the longest chains within the target work, or else the shortest."""
    row_count, column_count = data.shape
    factor_count = min(options.max_factors, 2 * column_count + 8, row_count // 4)
    if options.loadings is not None:
        factor_count = len(options.loadings)
    dimension = 0 if data.covariates is None else len(data.covariates)
    sweep_work = estimate_sweep_work(data.shape, factor_count, min(factor_count, _TYPICAL_USE_COUNT), dimension)
    affordable_sweeps = _TARGET_WORK / sweep_work
    restart_count = int(np.clip(affordable_sweeps / (2 * _MIN_RUN_SWEEPS) - 1, 2, _MAX_RESTARTS))
    max_sweeps = _MAX_RUN_SWEEPS if data.missing_count else _MAX_COMPLETE_RUN_SWEEPS
    run_sweeps = float(np.clip(affordable_sweeps / (restart_count + 1), _MIN_RUN_SWEEPS, max_sweeps))
    return ChainPlan(restart_count, run_sweeps * sweep_work, factor_count, min(1, _MAX_PILOT_ROWS / row_count))


def estimate_cost(data: DataMatrix, options: FactorizationOptions) -> Cost:
    """Return the work, memory and response size of a fit."""
    plan = make_plan(data, options)
    row_count, column_count = data.shape
    entry_count = row_count * column_count
    decomposition_work = entry_count * (10 + min(data.shape) / 5)
    factor_values = plan.overcomplete_count * (row_count + column_count)
    return Cost(
        work=(plan.restart_count + plan.pilot_row_fraction) * (plan.run_work + decomposition_work),
        memory=130 * entry_count + 110 * factor_values + 150 * data.missing_count + 5e7,
        value_count=factor_values + 6 * data.missing_count,
    )
