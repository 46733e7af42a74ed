"""Limit checks for draws and feature matrices, and the request changes that they suggest."""

from dataclasses import replace

from app.core.cost import Cost
from app.core.errors import LevyError, UnsupportedError
from app.engine.processes.masses.untruncated_sampler import UntruncatedSampler
from app.engine.processes.process import Process
from app.engine.processes.sampling.draws import Sampler
from app.engine.processes.sampling.features import FeatureSampler
from app.engine.processes.truncation.diagnostics import Diagnostics
from app.engine.processes.truncation.method import TruncationMethod
from app.engine.processes.truncation.resolution import NO_TRUNCATION_HINT, Truncation, coarsen_method
from app.serving.admission import UNRESERVED_MEMORY_BYTES
from app.serving.costs.limit_checks import (
    Changes,
    LimitCheck,
    Reduction,
    check_matrix_size,
    enforce_limits,
    make_count_reduction,
    make_list_reduction,
    make_total_checks,
)
from app.settings import MIB, Settings

MAX_TABLE_COLUMNS = 20_000
# One block of typical size is allowed regardless of the memory setting.
_MIN_MEMORY_LIMIT = 96 * MIB
# Suggestions aim at a convenient download, about 40 MB of JSON, not at the maximum that the limits allow.
_SUGGESTED_VALUE_COUNT = 2e6
_SUGGESTED_ATOM_COUNT = 1e5
# Fractions of the mean mass.
_MAX_USEFUL_LOSS, _NEGLIGIBLE_LOSS = 0.5, 0.05


def check_sample(
    sampler: Sampler | UntruncatedSampler, truncation: Truncation, draws: range, settings: Settings
) -> Cost:
    """Return the cost of the draws with these indices, or raise `LimitExceededError` if it exceeds a limit."""
    if isinstance(sampler, Sampler):
        return _check_truncated_sample(sampler, truncation, draws, settings)
    cost = sampler.estimate_cost(draws)
    work_check = LimitCheck("The work of a draw", sampler.draw_work, settings.max_draw_work)
    enforce_limits(
        [work_check, *_make_single_draw_checks(cost, len(draws), settings)],
        _make_point_reduction(sampler),
        "Ask for fewer regions or times.",
    )
    _enforce_total_limits(cost, _make_draw_reduction(cost, len(draws)), settings)
    return cost


def _check_truncated_sample(sampler: Sampler, truncation: Truncation, draws: range, settings: Settings) -> Cost:
    if "local_correlation" in sampler.include:
        other_outputs = [name for name in sampler.include if name != "local_correlation"]
        hint = "Leave local_correlation out, or use fewer covariates."
        check_matrix_size(sampler.process, settings, {"/include": other_outputs}, hint)
    cost = sampler.estimate_cost(draws)
    preserved_fields = {"observations": truncation.observation_count} if truncation.observation_count else {}

    def reduce_truncation(fraction: float) -> Changes:
        if _is_complete_cheaper(sampler, settings):
            return {"/truncation": {"method": "complete", **preserved_fields}}
        method = _suggest_coarser_method(sampler, fraction, len(draws))
        return {"/truncation": {"method": method.name, **method.size_parameters, **preserved_fields}} if method else {}

    def reduce_draw(fraction: float) -> Changes:
        atoms_dominate = 2 * sampler.values_per_draw < fraction * cost.work / len(draws)
        return (atoms_dominate and reduce_truncation(fraction)) or _make_point_reduction(sampler)(fraction)

    def reduce_response(fraction: float) -> Changes:
        prefers_truncation = sampler.candidate_count > _SUGGESTED_ATOM_COUNT or _is_complete_cheaper(sampler, settings)
        return (prefers_truncation and reduce_truncation(1)) or _make_draw_reduction(cost, len(draws))(fraction)

    work_check = LimitCheck(
        "The work of a draw (candidate atoms × covariates × regions)", sampler.draw_work, settings.max_draw_work
    )
    hint = f"Truncate earlier, or use less mass or shorter lists. {NO_TRUNCATION_HINT}"
    enforce_limits([work_check, *_make_single_draw_checks(cost, len(draws), settings)], reduce_draw, hint)
    _enforce_total_limits(cost, reduce_response, settings)
    return cost


def _suggest_coarser_method(sampler: Sampler, fraction: float, draw_count: int) -> TruncationMethod | None:
    """Return a coarser truncation, given that `fraction` of the candidate atoms fit the limits.

    Prefer a compact download. If that loses most of the mass while the finest size within the limits loses almost none,
    return the finest size instead.
    """
    process, method = sampler.process, sampler.method
    atom_budget = _SUGGESTED_VALUE_COUNT / max(sampler.values_per_atom, 2)
    atom_count = min(
        _SUGGESTED_ATOM_COUNT,
        atom_budget,
        max(atom_budget / draw_count, _SUGGESTED_ATOM_COUNT / 100),
        fraction * sampler.candidate_count,
    )
    compact = coarsen_method(process, method, atom_count)
    if compact and _compute_missing_fraction(process, compact) <= _MAX_USEFUL_LOSS:
        return compact
    finest = coarsen_method(process, method, fraction * sampler.candidate_count)
    if finest is None or _compute_missing_fraction(process, finest) <= _NEGLIGIBLE_LOSS:
        return finest
    return compact or replace(method, size=method.size_range.coarsest)


def _compute_missing_fraction(process: Process, method: TruncationMethod) -> float:
    return Diagnostics(process, method, None).missing_fraction or 0


def _is_complete_cheaper(sampler: Sampler, settings: Settings) -> bool:
    """Return whether method complete can produce the same outputs with less work."""
    if sampler.lists:
        return False
    try:
        complete = UntruncatedSampler(sampler.process, sampler.regions, sampler.times)
        # No memory is reserved for evaluating a suggestion.
        work = complete.draw_work if complete.planning_memory <= UNRESERVED_MEMORY_BYTES else float("inf")
    except LevyError:
        return False
    return work < min(sampler.draw_work, settings.max_draw_work)


def check_table(sampler: Sampler | UntruncatedSampler) -> None:
    """Raise an error unless the outputs fit a table, which has either one row per atom or one row per draw."""
    if isinstance(sampler, UntruncatedSampler):
        _check_column_count(sampler, sampler.values_per_draw)
        return
    if "local_correlation" in sampler.include:
        index = sampler.include.index("local_correlation")
        raise UnsupportedError(f"/include/{index}", "local_correlation does not fit a table. Ask for JSON.")
    for name in ("regions", "times"):
        if sampler.lists and getattr(sampler, name) is not None:
            raise UnsupportedError(
                f"/{name}",
                f"A table with a row for each atom cannot contain the masses of {name}. Send include: [] for a row "
                "for each draw; with the same seed, a second request gives their atoms.",
                {"/include": []},
            )
    _check_column_count(sampler, sampler.values_per_atom or sampler.values_per_draw)


def _check_column_count(sampler: Sampler | UntruncatedSampler, count: int) -> None:
    columns = LimitCheck("The number of columns", count, MAX_TABLE_COLUMNS)
    enforce_limits([columns], _make_point_reduction(sampler), "Ask for JSON, or use a shorter list.")


def check_features(sampler: FeatureSampler, draws: range, settings: Settings) -> Cost:
    """Return the cost of the matrices with these indices, or raise `LimitExceededError` if it exceeds a limit."""
    cost = sampler.estimate_cost(draws)

    def reduce_observations(fraction: float) -> Changes:
        # Kernel beta's rows are its covariates, which belong to the process.
        if sampler.process.kernel or sampler.observation_count * fraction < 1:
            return {}
        return make_count_reduction("/observations", sampler.observation_count)(
            min(fraction, _SUGGESTED_VALUE_COUNT / cost.value_count)
        )

    work_check = LimitCheck(
        "The work of a draw (non-zero entries, allowing for a large atom)", sampler.draw_work, settings.max_draw_work
    )
    hint = "Ask for fewer observations, or use less mass. /v1/forecast counts features without drawing them."
    enforce_limits([work_check, *_make_single_draw_checks(cost, len(draws), settings)], reduce_observations, hint)
    _enforce_total_limits(cost, _make_draw_reduction(cost, len(draws)), settings)
    return cost._replace(memory=cost.memory + sampler.tail_event_memory)


def _make_single_draw_checks(cost: Cost, draw_count: int, settings: Settings) -> list[LimitCheck]:
    memory = LimitCheck("The memory of a draw, in bytes,", cost.memory, max(settings.memory_bytes, _MIN_MEMORY_LIMIT))
    return [memory, *make_total_checks(cost.work / draw_count, cost.value_count / draw_count, settings)]


def _enforce_total_limits(cost: Cost, reduction: Reduction, settings: Settings) -> None:
    hint = "Ask for fewer draws, and get the rest with the same seed and first_draw."
    enforce_limits(make_total_checks(cost.work, cost.value_count, settings), reduction, hint, "/draws")


def _make_draw_reduction(cost: Cost, draw_count: int) -> Reduction:
    return lambda fraction: make_count_reduction("/draws", draw_count)(
        min(fraction, _SUGGESTED_VALUE_COUNT / cost.value_count)
    )


def _make_point_reduction(sampler: Sampler | UntruncatedSampler) -> Reduction:
    """Return a reduction of `times` or `regions`, whichever is longer."""
    lists = {"/times": sampler.times, "/regions": sampler.regions}
    lengths = {pointer: 0 if items is None else len(items) for pointer, items in lists.items()}
    pointer = max(lengths, key=lengths.__getitem__)
    return make_list_reduction(pointer, lengths[pointer]) if lengths[pointer] > 1 else lambda _: {}
