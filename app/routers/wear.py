"""Remaining life from inspection readings."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from fastapi import APIRouter

from app.core.arrays import Array
from app.encoders.tables import CategoricalColumn, Columns
from app.engine.models.degradation.model import DegradationModel
from app.readers.inspections import read_inspections
from app.schemas.degradation.form import WearForm
from app.schemas.degradation.request import WearRequest
from app.schemas.degradation.response import WearResponse
from app.schemas.degradation.serialization import serialize_wear
from app.serving.jobs import Document, Job, RequestContext
from app.serving.model_jobs import LimitHint, make_model_job
from app.serving.operations import operation
from app.serving.uploads import Upload

router = APIRouter(tags=["Data"])

_LIMIT_HINT = LimitHint("data", "Request fewer times, or send the units in groups.")
_SUFFIXES = {"estimate": "", "low": "_low", "high": "_high"}
_DATA = {
    "unit": ["a"] * 4 + ["b"] * 4 + ["c"] * 3,
    "time": [250, 500, 750, 1000] * 2 + [250, 500, 750],
    "reading": [0.3, 0.7, 1.5, 2.1, 0.9, 1.9, 2.4, 3.2, 0.8, 1.4, 1.7],
}
_EXAMPLES = {
    "Three units": {"data": _DATA, "limit": 5, "times": [1500, 2000]},
    "The textbook model": {"data": _DATA, "limit": 5, "model": {"exponent": 1, "unit_spread": 0, "noise": 0}},
    "An accelerated test": {
        "data": _DATA | {"stress": {"celsius": [80] * 4 + [100] * 4 + [90] * 3}},
        "limit": 5,
        "acceleration": {"celsius": "arrhenius"},
        "use_stress": {"celsius": 60},
    },
}


def _build_estimate_columns(name: str, estimates: Sequence[Document]) -> dict[str, Array]:
    """Return the three columns of a list of estimates, whose fields are numbers, None or arrays."""
    return {
        name + suffix: np.ma.masked_invalid(np.array([estimate[field] for estimate in estimates], float).ravel())
        for field, suffix in _SUFFIXES.items()
    }


def _build_text_column(values: Sequence[str]) -> CategoricalColumn:
    indices = {label: index for index, label in enumerate(dict.fromkeys(values))}
    return CategoricalColumn(list(indices), np.array([indices[value] for value in values], dtype=np.int64))


def _build_readings_table(_: WearRequest, document: Document) -> Columns:
    """Return a row for each unit and time."""
    units, times = document["units"], document["times"]
    indices = np.repeat(np.arange(len(units)), len(times))
    lives = _build_estimate_columns("remaining_life", [unit["remaining_life"] for unit in units])
    return {
        "unit": CategoricalColumn([unit["unit"] for unit in units], indices),
        "time": np.tile(times, len(units)),
        **_build_estimate_columns("reading", [unit["reading"] for unit in units]),
        "failure_probability": np.concatenate([unit["failure_probability"] for unit in units]),
        **{name: np.array([unit[name] for unit in units])[indices] for name in ("last_time", "last_reading", "failed")},
        **{name: column[indices] for name, column in lives.items()},
    }


def _build_units_table(_: WearRequest, document: Document) -> Columns:
    """Return a row for each unit."""
    units = document["units"]
    columns: dict[str, Array | CategoricalColumn] = {"unit": _build_text_column([unit["unit"] for unit in units])}
    for name in ("start", "last_time", "last_reading", "failed", "atypical"):
        columns[name] = np.array([unit[name] for unit in units])
    columns["renewal_count"] = np.array([len(unit["renewals"]) for unit in units])
    columns["outlier_count"] = np.array([len(unit["outliers"]) for unit in units])
    for name in ("remaining_life", "failure_time"):
        columns |= _build_estimate_columns(name, [unit[name] for unit in units])
    if "failure_date" in units[0]:
        for field, suffix in _SUFFIXES.items():
            columns["failure_date" + suffix] = _build_text_column([unit["failure_date"][field] or "" for unit in units])
    return columns


def _build_new_unit_table(_: WearRequest, document: Document) -> Columns:
    """Return a row for each time, with the new unit's life repeated in each."""
    return {
        "time": document["times"],
        **_build_estimate_columns("reading", [document["reading"]]),
        **{"failure_probability" + suffix: document["failure_probability" + suffix] for suffix in _SUFFIXES.values()},
        **_build_estimate_columns("life", [document["life"]] * len(document["times"])),
    }


def _build_life_quantiles_table(_: WearRequest, document: Document) -> Columns:
    quantiles = document["life_quantiles"]
    probabilities = np.array([quantile["probability"] for quantile in quantiles])
    return {"probability": probabilities, **_build_estimate_columns("life", quantiles)}


def _build_acceleration_table(_: WearRequest, document: Document) -> Columns:
    stresses = document["acceleration"]
    return {
        **{name: _build_text_column([stress[name] for stress in stresses]) for name in ("name", "model")},
        **_build_estimate_columns("coefficient", [stress["coefficient"] for stress in stresses]),
    }


_TABLES = {
    "readings": _build_readings_table,
    "units": _build_units_table,
    "new_unit": _build_new_unit_table,
    "life_quantiles": _build_life_quantiles_table,
    "acceleration": _build_acceleration_table,
}


@operation(router, "/v1/wear", WearResponse, _EXAMPLES, tables=_TABLES, upload=Upload(WearForm, read_inspections))
def forecast_wear(request: WearRequest, context: RequestContext) -> Job:
    """When will it wear out?

    Each unit's remaining life and future readings, and the life of a new unit, from a gamma process that is fitted to
    inspections, with optional acceleration by stress. By default, CSV and Arrow have a row for each unit and time.
    """
    options = request.build_options()
    data, units = request.data.build_inspections()
    serialize = partial(serialize_wear, data=data, options=options, units=units)
    return make_model_job(context, DegradationModel(), data, options, serialize=serialize, limit_hint=_LIMIT_HINT)
