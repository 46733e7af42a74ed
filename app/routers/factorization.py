"""Latent factors of a matrix."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from fastapi import APIRouter

from app.core.arrays import Floats
from app.core.errors import LimitExceededError
from app.encoders.tables import CategoricalColumn, Columns
from app.engine.data.matrix import MAX_STORED_ENTRIES
from app.engine.models.factorization.model import FactorizationModel
from app.readers.factorization import read_factorization_request
from app.schemas.factorization.form import FactorizationForm
from app.schemas.factorization.request import FactorizationRequest
from app.schemas.factorization.response import FactorizationResponse, serialize_result
from app.serving.jobs import Document, Job, RequestContext
from app.serving.model_jobs import LimitHint, make_model_job
from app.serving.operations import operation
from app.serving.uploads import Upload

router = APIRouter(tags=["Data"])

_DATA = {
    "matrix": [[52, 31, 2, 0], [40, 26, 0, 1], [1, 0, 33, 61], [0, 2, 20, 45], [27, 14, 18, None], [24, 17, 9, 22]],
    "labels": ["oak", "hazel", "birch", "pine"],
}
_EXAMPLES = {
    "Counts with a missing entry": {"data": _DATA, "seed": 1},
    "Known factors": {"data": _DATA, "loadings": [[0.6, 0.4, 0, 0], [0, 0, 0.3, 0.7]], "seed": 1},
}
_LIMIT_HINT = LimitHint("data", "Send fewer observations or features, or lower max_factors.")


def _build_matrix_table(
    heading: str, row_names: Sequence[str] | None, headings: Sequence[str], matrix: Floats
) -> Columns:
    """Return the columns of `matrix`, after a column of `row_names` whose `heading` is made distinct."""
    columns = dict(zip(headings, matrix.T, strict=True))
    if row_names is None:
        return columns
    while heading in columns:
        heading += "_"
    return {heading: CategoricalColumn(row_names, np.arange(len(row_names))), **columns}


def _get_factor_names(document: Document) -> list[str]:
    return [factor["name"] for factor in document["factors"]]


def _build_loadings_table(request: FactorizationRequest, document: Document) -> Columns:
    return _build_matrix_table("factor", _get_factor_names(document), document["labels"], document["loadings"])


def _build_scores_table(request: FactorizationRequest, document: Document) -> Columns:
    names = document.get("observation_names") or [str(row) for row in range(len(document["scores"]))]
    return _build_matrix_table("observation", names, _get_factor_names(document), document["scores"])


def _build_completed_table(request: FactorizationRequest, document: Document) -> Columns:
    data, _ = request.inputs
    if (entry_count := data.shape[0] * data.shape[1]) > MAX_STORED_ENTRIES:
        detail = f"The completed table would have {entry_count:,} entries, and the limit is {MAX_STORED_ENTRIES:,}."
        raise LimitExceededError("data", f"{detail} Sparse data have no missing entry: request another table.")
    completed, imputed = data.to_dense().copy(), document["imputed"]
    completed[imputed["row"], imputed["column"]] = imputed["estimate"]
    return _build_matrix_table("observation", data.observation_names, data.labels, completed)


@operation(
    router,
    "/v1/factorization",
    FactorizationResponse,
    _EXAMPLES,
    tables={"loadings": _build_loadings_table, "scores": _build_scores_table, "completed": _build_completed_table},
    upload=Upload(FactorizationForm, read_factorization_request, fills_request=True, array_fields={"matrix"}),
)
def factorize_matrix(request: FactorizationRequest, context: RequestContext) -> Job:
    """Which latent factors explain this matrix?

    The factors of a matrix and their number, each observation's scores, and the missing entries with intervals.
    Counts are negative binomial with a gamma process prior. Real values are Gaussian with a beta process prior, or
    with covariates a kernel beta process.
    """
    data, options = request.build()
    serialize = partial(serialize_result, request, data, options)
    return make_model_job(
        context, FactorizationModel(), data, options, serialize=serialize, limit_hint=_LIMIT_HINT, seed=options.seed
    )
