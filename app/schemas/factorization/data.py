"""The `data` of a factorization request: a dense matrix, or the non-zero entries of a sparse one."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field
from scipy.sparse import csr_array

from app.core.arrays import Floats
from app.core.errors import InvalidInputError
from app.engine.data.matrix import MAX_COLUMNS, MAX_ROWS, MAX_STORED_ENTRIES, DataMatrix
from app.schemas.common.base import (
    ACCEPTS_ARRAY,
    INTEGRAL_FLOAT,
    Label,
    Number,
    RequestModel,
    bounded_list,
    is_sparse_array,
    one_or_more,
)
from app.schemas.common.data_columns import Index, Name, parse_indices, require_distinct, require_equal_lengths
from app.schemas.common.points import build_points
from app.schemas.process.kernel import Covariates

Labels = Annotated[list[Label], one_or_more(MAX_COLUMNS)]
_Row = Annotated[list[Number | None], bounded_list(MAX_COLUMNS)]
_Indices = Annotated[list[Index], one_or_more(MAX_STORED_ENTRIES)]
_SPARSE_FIELDS = ("observations", "row", "column", "value")


class MatrixData(RequestModel):
    """Either `matrix`, or `observations`, `row`, `column` and `value`."""

    matrix: Annotated[Annotated[list[_Row], bounded_list(MAX_ROWS)] | None, ACCEPTS_ARRAY] = Field(
        None, description="Observations × features, with null for a missing entry."
    )
    observations: Annotated[int, Field(ge=1, le=MAX_ROWS), INTEGRAL_FLOAT] | None = Field(
        None, description="For sparse data: the number of observations, those with no entry included."
    )
    row: _Indices | None = Field(None, description="For each non-zero entry, its observation, from 0.")
    column: _Indices | None = Field(None, description="For each non-zero entry, its feature, from 0.")
    value: Annotated[list[Number], one_or_more(MAX_STORED_ENTRIES)] | None = Field(
        None, description="The non-zero entries. Those with the same row and column are summed."
    )
    labels: Labels | None = Field(None, description="The name of each feature.")
    observation_names: Annotated[list[Name], one_or_more(MAX_ROWS)] | None = Field(
        None, description="The name of each observation, for tables and error messages."
    )
    covariates: Covariates | None = Field(None, description="For each observation, a number or a list of numbers.")

    def build(self) -> DataMatrix:
        """Return the engine's matrix. Without `labels`, features are named by their index."""
        values = self._build_sparse_values() if self.matrix is None else self._build_matrix_values(self.matrix)
        labels = self.labels or [f"feature_{column}" for column in range(values.shape[1])]
        require_distinct(labels, labels)
        covariates = None if self.covariates is None else build_points(self.covariates, "/data/covariates")
        return DataMatrix(values, labels, self.observation_names, covariates)

    def _build_matrix_values(self, matrix: Any) -> Floats | csr_array:
        for name in _SPARSE_FIELDS:
            if getattr(self, name) is not None:
                raise InvalidInputError(f"/data/{name}", f"`{name}` is for sparse data. Remove it, or remove `matrix`.")
        return csr_array(matrix, dtype=float) if is_sparse_array(matrix) else stack_rows(matrix, "/data/matrix")

    def _build_sparse_values(self) -> csr_array:
        if self.observations is None or self.row is None or self.column is None or self.value is None:
            absent = [name for name in _SPARSE_FIELDS if getattr(self, name) is None]
            field = "matrix" if len(absent) == len(_SPARSE_FIELDS) else absent[0]
            detail = "This field is missing. Give `matrix`, or all of `observations`, `row`, `column` and `value`."
            raise InvalidInputError(f"/data/{field}", detail)
        require_equal_lengths(self, "row", "column", "value")
        rows = parse_indices(self.row, "row", self.observations)
        columns = parse_indices(self.column, "column", len(self.labels) if self.labels else MAX_COLUMNS)
        column_count = len(self.labels) if self.labels else int(columns.max()) + 1
        values = csr_array((np.array(self.value), (rows, columns)), shape=(self.observations, column_count))
        values.eliminate_zeros()
        return values


def stack_rows(rows: Any, pointer: str) -> Floats:
    """Convert lists of equal length to a matrix, with NaN for None. An array passes unchanged."""
    if isinstance(rows, list):
        for index, row in enumerate(rows):
            if len(row) != len(rows[0]):
                detail = f"Row {index} has {len(row)} entries. Give {len(rows[0])}, as row 0 has."
                raise InvalidInputError(f"{pointer}/{index}", detail)
    return np.asarray(rows, dtype=float)
