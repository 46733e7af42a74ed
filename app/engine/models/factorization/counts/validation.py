"""Checks that the negative binomial likelihood applies to a request."""

import numpy as np
from scipy.sparse import csr_array

from app.core.errors import InvalidInputError, NonIdentifiableError, UnsupportedError
from app.engine.data.matrix import DataMatrix
from app.engine.models.factorization.options import FactorizationOptions

MAX_COUNT = 1e12
# With fewer rows or columns, a column may be a total or an index by chance.
_MIN_CHECKED_SIZE = 8


def validate_counts(data: DataMatrix, options: FactorizationOptions) -> None:
    """Raise an error unless the negative binomial likelihood applies to `data` and `options`."""
    data.reject_entries(
        data.is_non_count, 'A count is a non-negative integer. Correct it, or set likelihood "gaussian".'
    )
    data.reject_entries(data.stored_values > MAX_COUNT, f"The limit for a count is {MAX_COUNT:g}. Check its unit.")
    if data.covariates is not None:
        raise UnsupportedError("covariates", 'Counts take no covariates. Remove them, or set likelihood "gaussian".')
    if not (data.stored_values > 0).any():
        raise NonIdentifiableError("matrix", "No entry is positive, so there is no factor. Send a matrix with counts.")
    _reject_derived_columns(data)
    if options.loadings is not None:
        is_invalid = (options.loadings < 0).any(axis=1) | ~options.loadings.any(axis=1)
        if is_invalid.any():
            detail = "This factor has a negative loading, or no positive one. Give a distribution over the features."
            raise InvalidInputError(f"loadings/{is_invalid.argmax()}", detail)
    elif (is_unobserved := data.count_missing_by_column() == data.shape[0]).any():
        column = int(is_unobserved.argmax())
        detail = f"Column {column} ({data.labels[column]!r}) has no observed entry. Remove it, or give 0 for no counts."
        raise NonIdentifiableError("matrix", detail)


def _reject_derived_columns(data: DataMatrix) -> None:
    """Reject a column that numbers the rows, or that is the sum of the other columns."""
    if isinstance(values := data.values, csr_array) or min(data.shape) < _MIN_CHECKED_SIZE:
        return
    is_total = (2 * np.nan_to_num(values) == np.nansum(values, axis=1, keepdims=True)).all(axis=0)
    is_index = (np.diff(values, axis=0) == 1).all(axis=0)
    for is_derived, description in (is_total, "is the sum of the other columns"), (is_index, "numbers the rows"):
        if is_derived.any():
            column = int(is_derived.argmax())
            detail = f"Column {column} ({data.labels[column]!r}) {description}, so it is not a count. Remove it."
            raise InvalidInputError("matrix", detail)
