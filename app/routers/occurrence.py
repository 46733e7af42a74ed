"""The occurrence route: each feature's probability as a function of covariates."""

from functools import partial

import numpy as np
from fastapi import APIRouter

from app.core.arrays import Array, Ints
from app.encoders.tables import CategoricalColumn, Columns
from app.engine.models.occurrence.model import OccurrenceModel
from app.engine.models.occurrence.posterior.stopping_rule import WORK_LIMIT_HINT
from app.readers.occurrence import read_occurrence_data
from app.schemas.occurrence.form import OccurrenceForm
from app.schemas.occurrence.request import OccurrenceRequest
from app.schemas.occurrence.response import OccurrenceResponse, serialize_occurrence
from app.serving.jobs import Document, Job, RequestContext
from app.serving.model_jobs import LimitHint, make_model_job
from app.serving.operations import operation
from app.serving.uploads import Upload

router = APIRouter(tags=["Data"])

# Synthetic data: three tree species on eight plots, with elevation as the covariate.
_EXAMPLE_DATA = {
    "observations": 8,
    "labels": ["oak", "birch", "pine"],
    "row": [0, 1, 2, 2, 3, 4, 5, 5, 6, 7],
    "column": [0, 0, 0, 1, 1, 1, 1, 2, 2, 2],
    "covariates": [100, 200, 300, 400, 500, 600, 700, 800],
}
_EXAMPLE_KERNEL = {"kind": "gaussian", "centers": {"kind": "uniform", "low": 0, "high": 900}, "decay": 2e-5}
_EXAMPLES = {
    "An elevation gradient": {"data": _EXAMPLE_DATA, "at": [150, 450, 750]},
    "With a known prior": {
        "data": _EXAMPLE_DATA,
        "at": [150, 450],
        "prior": {"kind": "kernel_beta", "mass": 3, "kernel": _EXAMPLE_KERNEL},
    },
}
# An adaptive integral may use this fraction of the work limit. The remainder is for encoding the response.
_INTEGRATION_WORK_FRACTION = 0.85
_PRIOR_LIMIT_HINT = LimitHint("prior", WORK_LIMIT_HINT)
_ENSEMBLE_LIMIT_HINT = LimitHint("data", "Request fewer points in `at`, or send fewer observations or features.")


def _build_coordinate_column(values: Array, indices: Ints) -> Array | CategoricalColumn:
    if isinstance(values[0], str):
        return CategoricalColumn(values.tolist(), indices)
    return np.asarray(values[indices], dtype=float)


def _build_probability_table(request: OccurrenceRequest, document: Document) -> Columns:
    point_count, feature_count = document["probabilities"].shape
    points = np.asarray(document["at"], dtype=object if isinstance(document["at"], list) else float)
    point_indices = np.repeat(np.arange(point_count), feature_count)
    coordinates = {"at": points} if points.ndim == 1 else {f"at_{axis}": values for axis, values in enumerate(points.T)}
    return {
        **{name: _build_coordinate_column(values, point_indices) for name, values in coordinates.items()},
        "feature": CategoricalColumn(document["labels"], np.tile(np.arange(feature_count), point_count)),
        "probability": document["probabilities"].ravel(),
        "new_features": document["new_features"][point_indices],
    }


@operation(
    router,
    "/v1/occurrence",
    OccurrenceResponse,
    _EXAMPLES,
    tables={"probabilities": _build_probability_table},
    upload=Upload(OccurrenceForm, read_occurrence_data),
)
def plan_occurrence(request: OccurrenceRequest, context: RequestContext) -> Job:
    """Where does each feature occur?

    From presences and covariates, predicts the probability of each feature at new points, and the expected number of
    unseen features. CSV and Arrow have one row for each point and feature.
    """
    data = request.data.build()
    options = request.build_options(data, _INTEGRATION_WORK_FRACTION * context.settings.max_request_work)
    return make_model_job(
        context,
        OccurrenceModel(),
        data,
        options,
        serialize=partial(serialize_occurrence, request, data, options),
        limit_hint=_PRIOR_LIMIT_HINT if request.prior else _ENSEMBLE_LIMIT_HINT,
    )
