"""Reads a table into a numeric matrix, in which values may be negative, fractional or missing."""

from dataclasses import replace
from typing import Any

import numpy as np

from app.core.errors import InvalidInputError, LimitExceededError
from app.readers.limits import MAX_PRESENCES
from app.readers.options import Form
from app.readers.survey import open_survey
from app.readers.survey.layouts import LIST_LAYOUTS
from app.readers.survey.options import SurveyOptions


def read_matrix(form: Form, max_bytes: int) -> dict[str, Any]:
    """Read every observation and feature, including those that are all zero.

    `form` has the fields of `TallyForm`, `covariate_column`, and optionally `covariates_file`.

    Returns:
        `matrix`, observations × features: a dense array with NaN for missing values, or a CSR array for a long table
        or a VCF that has none. Also `labels`, `observation_names` (None if they have none) and `source`, and
        `covariates`, of shape (observations,) or (observations, dimensions), if the form names any.
    """
    fields = dict(form)
    covariates_file = fields.get("covariates_file")
    options = replace(SurveyOptions.from_form(form), covariates=fields["covariate_column"], is_numeric_matrix=True)
    survey = open_survey(options, max_bytes, has_covariates_file=bool(covariates_file))
    if survey.options.layout in LIST_LAYOUTS:
        raise InvalidInputError("/layout", "A list has one observation. Send a table of observations and features.")
    presences = survey.read_presences(covariates_file, max_bytes)

    matrix = presences.matrix
    is_sparse = (survey.is_vcf or survey.options.layout == "long") and not np.isnan(matrix.data).any()
    if not is_sparse:
        row_count, column_count = matrix.shape
        if row_count * column_count > MAX_PRESENCES:
            detail = (
                f"The matrix has {row_count:,} × {column_count:,} entries, and the limit is {MAX_PRESENCES:,}. "
                "Send its non-zero entries in the long layout, with no missing value."
            )
            raise LimitExceededError("/file", detail)
        matrix = matrix.toarray()
    data = {"matrix": matrix, "labels": presences.labels, "observation_names": presences.names}
    if (covariates := presences.covariates) is not None:
        data["covariates"] = covariates[:, 0] if covariates.shape[1] == 1 else covariates
    return data | {"source": presences.source}
