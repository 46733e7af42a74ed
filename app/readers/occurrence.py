"""Reads the `data` of an occurrence request from an upload."""

from typing import Any, Protocol

from app.core.arrays import Array
from app.core.errors import InvalidInputError
from app.readers import read_presences
from app.readers.errors import quote_list, quote_text
from app.readers.options import Form


class CovariateForm(Form, Protocol):
    covariate_column: list[str]
    categorical_column: list[str]
    covariates_file: bytes | None


def read_occurrence_data(form: CovariateForm, max_bytes: int) -> dict[str, Any]:
    """Read the presences, and the covariates from the same table or from `covariates_file`."""
    if not form.covariate_column and not form.covariates_file:
        raise InvalidInputError(
            "/covariate_column", "No covariate is given. Set `covariate_column`, or upload a `covariates_file`."
        )
    presences = read_presences(form, max_bytes, form.covariate_column, form.covariates_file)
    covariates = _convert_to_levels(
        presences.covariates, presences.source["covariate_columns"], form.categorical_column
    )
    return {
        "observations": presences.observation_count,
        "labels": presences.labels,
        "row": presences.row,
        "column": presences.column,
        "covariates": covariates[:, 0] if covariates.shape[1] == 1 else covariates,
        "source": presences.source,
    }


def _convert_to_levels(covariates: Array, names: list[str], categorical_names: list[str]) -> Array:
    """Write the numbers of each covariate in `categorical_names` as strings."""
    indices = {name.casefold(): index for index, name in enumerate(names)}
    for name in categorical_names:
        if (index := indices.get(name.casefold())) is None:
            raise InvalidInputError(
                "/categorical_column",
                f"{quote_text(name)} is not one of the covariates, {quote_list(names)}. Add it to `covariate_column`.",
            )
        covariates = covariates.astype(object)
        covariates[:, index] = [value if isinstance(value, str) else f"{value:.15g}" for value in covariates[:, index]]
    return covariates
