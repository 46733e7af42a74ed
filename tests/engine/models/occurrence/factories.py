"""Simulated data and requests for the occurrence model."""

import numpy as np

from app.engine.models.occurrence.model import OccurrenceModel
from app.schemas.occurrence.request import OccurrenceRequest


def make_request_data(presences, covariates):
    row, column = np.nonzero(presences)
    return {
        "observations": len(presences),
        "row": row.tolist(),
        "column": column.tolist(),
        "labels": [f"f{index}" for index in range(presences.shape[1])],
        "covariates": covariates if isinstance(covariates, list) else np.asarray(covariates).tolist(),
    }


def make_request(presences, covariates, at=None, **fields):
    at = at.tolist() if isinstance(at, np.ndarray) else at
    return OccurrenceRequest.model_validate({"data": make_request_data(presences, covariates), "at": at} | fields)


def build_inputs(presences, covariates, at=None, max_work=8e8, **fields):
    """Return the model's data and options."""
    request = make_request(presences, covariates, at, **fields)
    data = request.data.build()
    return data, request.build_options(data, max_work)


def fit_occurrence(presences, covariates, at=None, **fields):
    return OccurrenceModel().fit(*build_inputs(presences, covariates, at, **fields))


def make_prior(kind="exponential", centers=None, decay=2.0, **fields):
    return {"kind": "kernel_beta", "mass": 3, "kernel": {"kind": kind, "centers": centers, "decay": decay}} | fields


def simulate_community(seed, observation_count, feature_count, curvatures):
    """Return presences, covariates and true probabilities from Gaussian logit curves, which is not the fitted model."""
    rng = np.random.default_rng(seed)
    covariates = rng.normal(size=(observation_count, len(curvatures)))
    offsets = covariates[:, None] - rng.normal(0, 1.2, (feature_count, len(curvatures)))
    probabilities = 1 / (1 + np.exp(offsets**2 @ curvatures - rng.normal(0, 1.5, feature_count)))
    presences = rng.random(probabilities.shape) < probabilities
    is_observed = presences[: observation_count // 2].any(axis=0)
    return presences[:, is_observed], covariates, probabilities[:, is_observed]
