"""The work and memory of a survival analysis, from counts alone. Work is in the units of `Cost`."""

import numpy as np

from app.core.cost import Cost
from app.engine.data.cohort import Cohort
from app.engine.data.lifetimes import Lifetimes
from app.engine.models.survival.group_curves import CURVE_POINTS_PER_DRAW
from app.engine.models.survival.interevent_jumps import MAX_EXPLICIT_UNITS
from app.engine.models.survival.options import SurvivalOptions
from app.engine.models.survival.paths import AGGREGATED_LEVELS
from app.engine.models.survival.regression.standardization import get_tree_depths

# Bounds on the steps that events add, after merging, to a group's paths and to the regression's baseline.
_MAX_PATH_STEPS, _MAX_BASELINE_STEPS = 800, 200
# Per group, per edge of the concentration, and per row.
_GROUP_WORK, _EDGE_WORK, _ROW_WORK = 3e5, 1e4, 80
# Per path: for each requested time, event step, aggregated step, unit of c A₀, and step of each competing cause.
_TIME_WORK, _EVENT_WORK, _AGGREGATE_WORK, _UNIT_WORK, _CAUSE_WORK = 1.2, 1.5, 4.0, 60.0, 5.0
# Per row and cause over all Newton iterations: constant, per term, and per squared term. Then per event and term.
_COX_ROW_WORK, _COX_TERM_WORK, _COX_PRODUCT_WORK, _COX_EVENT_WORK = 60, 8, 0.05, 10
# Tabulating one skewed marginal, and one cluster's step in one draw.
_MARGINAL_WORK, _CLUSTER_WORK = 2e5, 0.5
_FIXED_BYTES, _ROW_BYTES, _DRAW_BYTES, _VALUE_BYTES = 12 << 20, 450, 1400, 40
# The log-rank test is omitted above this work, which takes hundreds of groups and very many event times.
MAX_LOG_RANK_WORK = 1e8


def estimate_survival_cost(data: Lifetimes, options: SurvivalOptions) -> Cost:
    """Return the cost of the whole analysis. Its work is affine in `options.draw_count`."""
    group_count, row_count, time_count = len(data.cohorts), len(data.time), len(options.times)
    curve_count = _count_curves(data)
    value_count = time_count * (group_count * (4 + 12 * curve_count) + 3 * curve_count * len(options.profiles))
    work = (_GROUP_WORK + _EDGE_WORK * len(options.concentration.edges)) * group_count + _ROW_WORK * row_count
    work += options.draw_count * sum(_estimate_path_work(cohort, options, data.cause_count) for cohort in data.cohorts)
    if (log_rank_work := estimate_log_rank_work(data)) <= MAX_LOG_RANK_WORK:
        work += log_rank_work
    memory: float = _FIXED_BYTES * curve_count + (_ROW_BYTES + 50 * data.cause_count) * row_count
    memory += _DRAW_BYTES * options.draw_count + _VALUE_BYTES * value_count
    if group_count > 1:
        # The reference's quantiles, a group's, their differences and a sorted copy, on a lattice up to φ² times larger.
        memory += 4 * 8 * 2.62 * CURVE_POINTS_PER_DRAW * options.draw_count * time_count * curve_count
    regression = _estimate_regression_cost(data, options)
    return Cost(work + regression.work, memory + regression.memory, value_count)


def estimate_log_rank_work(data: Lifetimes) -> float:
    """Return the work of the test for any event and for each cause."""
    group_count, time_count = len(data.cohorts), sum(len(cohort.event_times) for cohort in data.full_cohorts)
    return _count_curves(data) * time_count * group_count * (2 + 0.004 * group_count)


def _count_curves(data: Lifetimes) -> int:
    return 1 if data.cause_count == 1 else 1 + data.cause_count


def _estimate_path_work(cohort: Cohort, options: SurvivalOptions, cause_count: int) -> float:
    baseline, time_count = options.make_prior(cohort).baseline, len(options.times)
    end = max(cohort.last_time, options.horizon, options.times[-1])
    # A path continues past `end` until it reaches its median, which takes a hazard of about 1.
    hazard = float(baseline.compute_cumulative_hazard(end) - baseline.compute_cumulative_hazard(cohort.start)) + 1
    units = float(options.concentration.starts.max()) * hazard
    event_steps = min(len(cohort.event_times), _MAX_PATH_STEPS + time_count)
    step_count = event_steps + time_count + len(options.concentration.edges)
    work = _TIME_WORK * time_count + _EVENT_WORK * event_steps + _UNIT_WORK * min(units, MAX_EXPLICIT_UNITS)
    if units > MAX_EXPLICIT_UNITS:
        step_count += int(np.searchsorted(AGGREGATED_LEVELS, hazard)) + min(len(cohort.exits.times), _MAX_PATH_STEPS)
        work += _AGGREGATE_WORK * step_count
    return work + (_CAUSE_WORK * cause_count * step_count if cause_count > 1 else 0)


def _estimate_regression_cost(data: Lifetimes, options: SurvivalOptions) -> Cost:
    if options.design is None:
        return Cost()
    row_count, term_count, cause_count = len(data.time), len(options.design.terms), data.cause_count
    event_count = sum(cohort.event_count for cohort in data.full_cohorts)
    event_time_count = sum(len(cohort.event_times) for cohort in data.full_cohorts)
    row_work = _COX_ROW_WORK + _COX_TERM_WORK * term_count + _COX_PRODUCT_WORK * term_count**2
    work = cause_count * (row_count * row_work + _MARGINAL_WORK * term_count)
    work += event_count * (_COX_EVENT_WORK + term_count)
    # The design matrix; the risk sets' means, twice with late entry; each cause's vectors; Efron's terms.
    memory = 8.0 * (term_count * (row_count + 2 * event_time_count) + 6 * cause_count * row_count + 8 * event_count)
    if not data.covariates:
        return Cost(work, memory)
    time_count, curve_count = len(options.times), _count_curves(data)
    step_count = min(event_time_count, _MAX_BASELINE_STEPS + time_count) + 1
    coarse_depth, fine_depth = get_tree_depths(cause_count)
    curve_work = curve_count * (2 * step_count + 2 * time_count)
    group_work = curve_work + _CLUSTER_WORK * 2**coarse_depth * step_count * curve_count
    draw_work = cause_count * (3 * step_count + 5 * term_count)
    draw_work += len(data.cohorts) * group_work + len(options.profiles) * curve_work
    draw_values = cause_count * (step_count + 4 * term_count) + 5 * curve_count * time_count
    fine_values = 3 * min(2**fine_depth, row_count) * step_count
    work += options.draw_count * draw_work + len(data.cohorts) * fine_values
    return Cost(work, memory + 8 * (options.draw_count * draw_values + fine_values))
