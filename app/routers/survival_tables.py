"""The tables of a survival response, for CSV and Arrow."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from app.core.errors import InvalidInputError
from app.encoders.tables import CategoricalColumn, Columns
from app.serving.jobs import Document, TableBuilder

# Consecutive rows of a table. A value is an array with an entry for each row, or one number, text or None for all.
type Block = Mapping[str, Any]


def build_curves_table(_: object, document: Document) -> Columns:
    """Return a row for each group and time."""
    blocks = []
    for group in document["groups"]:
        block = {"group": group["name"], "time": document["times"], "at_risk": group["at_risk"]}
        block |= {"kaplan_meier": group["kaplan_meier"]} | group["survival"] | _get_incidence_columns(group)
        for cause in group["causes"]:
            block[f"incidence_{cause['name']}_aalen_johansen"] = cause["aalen_johansen"]
        if adjusted := group["adjusted"]:
            block |= _add_prefix("adjusted", adjusted["survival"] | _get_incidence_columns(adjusted))
        blocks.append(block)
    return _stack_blocks(blocks)


def build_summary_table(_: object, document: Document) -> Columns:
    """Return a row for each group, with its counts, median and restricted mean."""
    blocks = []
    for group in document["groups"]:
        block = {"group": group["name"], "subjects": group["subjects"], "events": group["events"]}
        block |= {f"events_{cause['name']}": cause["events"] for cause in group["causes"]}
        block |= {"last_time": group["last_time"], "horizon": document["horizon"]} | _get_scalar_columns(group)
        if group["adjusted"]:
            block |= _add_prefix("adjusted", _get_scalar_columns(group["adjusted"]))
        blocks.append(block)
    return _stack_blocks(blocks)


def build_comparisons_table(_: object, document: Document) -> Columns:
    """Return a row for each comparison, quantity and time. For the restricted mean, `time` is the horizon."""
    if not document["comparisons"]:
        raise InvalidInputError("", "The table `comparisons` needs at least two groups. Send `group` or group_column.")
    blocks = []
    for comparison in document["comparisons"]:
        differences = [
            ("restricted_mean", "", document["horizon"], comparison["restricted_mean"]),
            ("median", "", None, comparison["median"]),
            ("survival", "", document["times"], comparison["survival"]),
        ]
        for cause in comparison["causes"]:
            differences.append(
                ("cumulative_incidence", cause["name"], document["times"], cause["cumulative_incidence"])
            )
        groups = {"group": comparison["group"], "against": comparison["against"]}
        for quantity, cause_name, time, difference in differences:
            blocks.append(groups | {"quantity": quantity, "cause": cause_name, "time": time} | difference)
    return _stack_blocks(blocks)


def build_coefficients_table(_: object, document: Document) -> Columns:
    """Return a row for each coefficient and cause."""
    if not (regression := document["regression"]):
        raise InvalidInputError("", "The table `coefficients` needs events, and covariates or 2 to 20 groups.")
    return _stack_blocks(
        {
            "name": coefficient["name"],
            "cause": coefficient.get("cause", ""),
            "hazard_ratio": coefficient["hazard_ratio"]["estimate"],
            "low": coefficient["hazard_ratio"]["low"],
            "high": coefficient["hazard_ratio"]["high"],
            **{name: coefficient[name] for name in ("mean", "std", "probability_above_zero")},
            "proportional_hazards_p_value": test["p_value"],
        }
        for coefficient, test in zip(regression["coefficients"], regression["proportional_hazards"], strict=True)
    )


def build_profiles_table(_: object, document: Document) -> Columns:
    """Return a row for each profile, numbered from 0, and time."""
    if not document["profiles"]:
        raise InvalidInputError("/profiles", "The table `profiles` needs `profiles` in the request.")
    return _stack_blocks(
        {"profile": index, "time": document["times"]} | profile["survival"] | _get_incidence_columns(profile)
        for index, profile in enumerate(document["profiles"])
    )


TABLES: Mapping[str, TableBuilder] = {
    "curves": build_curves_table,
    "summary": build_summary_table,
    "comparisons": build_comparisons_table,
    "coefficients": build_coefficients_table,
    "profiles": build_profiles_table,
}


def _add_prefix(prefix: str, columns: Block) -> dict[str, Any]:
    return {f"{prefix}_{name}": values for name, values in columns.items()}


def _get_incidence_columns(curves: Document) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    for cause in curves["causes"]:
        columns |= _add_prefix(f"incidence_{cause['name']}", cause["cumulative_incidence"])
    return columns


def _get_scalar_columns(curves: Document) -> dict[str, Any]:
    return _add_prefix("median", curves["median"]) | _add_prefix("restricted_mean", curves["restricted_mean"])


def _stack_blocks(blocks: Iterable[Block]) -> Columns:
    """Concatenate blocks that have the same headings. A block has as many rows as its `time`, or else one."""
    blocks = list(blocks)
    lengths = [np.size(block.get("time", 0)) for block in blocks]
    return {heading: _stack_values([block[heading] for block in blocks], lengths) for heading in blocks[0]}


def _stack_values(values: Sequence[Any], lengths: Sequence[int]) -> Any:
    if isinstance(values[0], str):
        return CategoricalColumn(values, np.repeat(np.arange(len(values)), lengths))
    return np.ma.concatenate(
        [
            np.ma.masked_all(length) if value is None else value if np.ndim(value) else np.full(length, value)
            for value, length in zip(values, lengths, strict=True)
        ]
    )
