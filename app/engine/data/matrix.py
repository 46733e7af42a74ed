"""A matrix of observations by features, dense with missing entries or sparse."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from app.core.arrays import Bools, Floats, Ints
from app.core.errors import InvalidInputError, LimitExceededError
from app.core.limits import MAX_MAGNITUDE

MAX_ROWS = 1_000_000
MAX_COLUMNS = 100_000
MAX_STORED_ENTRIES = 20_000_000


@dataclass(frozen=True, eq=False)
class DataMatrix:
    """The input of a factorization.

    Attributes:
        values: (observations, features). In a dense array, NaN is a missing entry. In a sparse one, an entry that
            is not stored is 0, and none is missing.
        labels: The name of each feature.
        observation_names: The name of each observation, if the data have them.
        covariates: (coordinates, observations), if the data have them.
    """

    values: Floats | csr_array
    labels: Sequence[str]
    observation_names: Sequence[str] | None = None
    covariates: Floats | None = None

    def __post_init__(self) -> None:
        if self.values.ndim != 2 or 0 in self.values.shape:
            raise InvalidInputError("matrix", f"The matrix has shape {self.values.shape}. Give rows of numbers.")
        row_count, column_count = self.shape
        for quantity, size, limit in (
            ("rows", row_count, MAX_ROWS),
            ("columns", column_count, MAX_COLUMNS),
            ("stored entries", self.stored_values.size, MAX_STORED_ENTRIES),
        ):
            if size > limit:
                detail = f"The matrix has {size:,} {quantity}, and the limit is {limit:,}. Send a subset."
                raise LimitExceededError("matrix", detail)
        _require_length("labels", len(self.labels), column_count, "column")
        if self.observation_names is not None:
            _require_length("observation_names", len(self.observation_names), row_count, "row")
        if self.covariates is not None:
            _require_length("covariates", self.covariates.shape[1], row_count, "row")
            if not np.isfinite(self.covariates).all():
                row = int(np.isfinite(self.covariates).all(axis=0).argmin())
                raise InvalidInputError("covariates", f"{self.describe_row(row)} has no covariate. Give it one.")
        self.reject_entries(np.abs(self.stored_values) > MAX_MAGNITUDE, f"The limit is ±{MAX_MAGNITUDE:g}. Rescale it.")

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of observations and of features."""
        return int(self.values.shape[0]), int(self.values.shape[1])

    @property
    def stored_values(self) -> Floats:
        """Every entry of a dense matrix, or the stored entries of a sparse one, in row-major order."""
        return np.asarray(self.values.data if isinstance(self.values, csr_array) else self.values.ravel())

    @cached_property
    def is_non_count(self) -> Bools:
        """Whether each of `stored_values` is negative or fractional."""
        values = self.stored_values
        return np.asarray((values < 0) | (values > np.floor(values)))

    @cached_property
    def missing_count(self) -> int:
        """The number of missing entries."""
        return int(self.count_missing_by_column().sum())

    def count_missing_by_column(self) -> Ints:
        """Return the number of missing entries of each feature."""
        if isinstance(self.values, csr_array):
            return np.zeros(self.shape[1], np.int64)
        return np.asarray(np.isnan(self.values).sum(axis=0))

    def to_dense(self) -> Floats:
        """Return `values` as a dense array."""
        return np.asarray(self.values.toarray() if isinstance(self.values, csr_array) else self.values)

    def describe_row(self, row: int) -> str:
        """Return the index and the name of an observation, to start an error message."""
        return f"Row {row}" + (f" ({self.observation_names[row]!r})" if self.observation_names else "")

    def describe_entry(self, row: int, column: int) -> str:
        """Return the indices and the names of an entry, to start an error message."""
        return f"{self.describe_row(row)}, column {column} ({self.labels[column]!r})"

    def reject_entries(self, is_invalid: Bools, advice: str) -> None:
        """Raise an error that names the row and column of the first of `stored_values` that `is_invalid`."""
        if not is_invalid.any():
            return
        index = int(is_invalid.argmax())
        if isinstance(self.values, csr_array):
            row = int(self.values.indptr.searchsorted(index, side="right")) - 1
            column, field = int(self.values.indices[index]), "value"
        else:
            row, column = divmod(index, self.shape[1])
            field = f"matrix/{row}/{column}"
        entry = self.describe_entry(row, column)
        raise InvalidInputError(field, f"{entry} is {self.stored_values[index]:.15g}. {advice}")


def _require_length(field: str, length: int, expected: int, axis_name: str) -> None:
    if length != expected:
        raise InvalidInputError(field, f"`{field}` has {length} items. Give {expected}, one for each {axis_name}.")
