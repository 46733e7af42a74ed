"""The CSV and Arrow tables of `/v1/forecast` and `/v1/diversity`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from app.core.arrays import Array
from app.encoders.tables import CategoricalColumn, Columns
from app.engine.summaries.estimate import Estimate
from app.serving.jobs import Document


def build_forecast_table(request: object, document: Document) -> Columns:
    """Return one row for each step. Each item of `seen_times` adds columns such as `seen_2_low`."""
    rows = []
    for step in document["forecast"]:
        row = {name: value for name, value in step.items() if name != "seen_times"}
        for count in step.get("seen_times", ()):
            row |= {f"seen_{count['times']}_{name}": count[name] for name in ("mean", *Estimate._fields)}
        rows.append(row)
    return {name: np.array([row[name] for row in rows], int if name == "more" else float) for name in rows[0]}


def build_diversity_table(request: object, document: Document) -> Columns:
    """Return one row for each group and order."""
    groups, orders = document["groups"], document["orders"]
    return {
        "group": _repeat_names([group["name"] for group in groups], len(orders)),
        "order": np.tile(orders, len(groups)),
        **{
            name: np.repeat([group[name] for group in groups], len(orders))
            for name in ("sample_size", "coverage", "standardized_size")
        },
        "observed": np.ravel([group["observed"] for group in groups]),
        **_concatenate_estimates([group["diversity"] for group in groups]),
    }


def build_curves_table(request: object, document: Document) -> Columns:
    """Return one row for each group, order and size."""
    groups, orders = document["groups"], document["orders"]
    curves = [group["curve"] for group in groups]
    return {
        "group": _repeat_names([group["name"] for group in groups], [len(orders) * len(c["sizes"]) for c in curves]),
        "order": np.concatenate([np.repeat(orders, len(curve["sizes"])) for curve in curves]),
        "size": np.concatenate([np.tile(curve["sizes"], len(orders)) for curve in curves]),
        "coverage": np.concatenate([np.tile(curve["coverages"], len(orders)) for curve in curves]),
        **_concatenate_estimates([estimate for curve in curves for estimate in curve["diversity"]]),
    }


def build_comparisons_table(request: object, document: Document) -> Columns:
    """Return one row for each comparison and order."""
    comparisons, orders = document["comparisons"], document["orders"]
    return {
        **{name: _repeat_names([row[name] for row in comparisons], len(orders)) for name in ("group", "against")},
        "order": np.tile(orders, len(comparisons)),
        **_concatenate_estimates([row["difference"] for row in comparisons]),
        "probability_above_zero": np.ravel([row["probability_above_zero"] for row in comparisons]),
    }


def _repeat_names(names: Sequence[str], repeats: int | Sequence[int]) -> CategoricalColumn:
    codes = {name: code for code, name in enumerate(dict.fromkeys(names))}
    return CategoricalColumn(list(codes), np.repeat(np.array([codes[name] for name in names], np.int64), repeats))


def _concatenate_estimates(estimates: Sequence[Mapping[str, Any]]) -> dict[str, Array]:
    return {name: np.concatenate([[], *(estimate[name] for estimate in estimates)]) for name in Estimate._fields}
