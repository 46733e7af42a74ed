"""The request for a factorization."""

from dataclasses import replace
from functools import cached_property
from typing import Annotated, Literal

import numpy as np
from pydantic import Field
from scipy.sparse import csr_array

from app.core.arrays import Floats
from app.core.errors import InvalidInputError
from app.engine.data.matrix import MAX_COLUMNS, DataMatrix
from app.engine.models.factorization.options import DEFAULT_MAX_FACTORS, FactorizationOptions, choose_likelihood
from app.schemas.common.base import INTEGRAL_FLOAT, Number, RequestModel, bounded_list, one_or_more
from app.schemas.common.data_columns import Name
from app.schemas.common.estimate import DEFAULT_LEVEL, Level
from app.schemas.factorization.data import Labels, MatrixData, stack_rows
from app.schemas.process.draws import Seed, resolve_seed

MAX_FACTORS = 256

_Loadings = Annotated[list[Annotated[list[Number], bounded_list(MAX_COLUMNS)]], bounded_list(MAX_FACTORS)]


class FactorizationRequest(RequestModel):
    data: MatrixData = Field(description="The matrix.")
    likelihood: Literal["negative_binomial", "gaussian"] | None = Field(
        None, description="By default `negative_binomial` if every entry is a non-negative integer, else `gaussian`."
    )
    max_factors: Annotated[int, Field(ge=1, le=MAX_FACTORS), INTEGRAL_FLOAT] = Field(
        DEFAULT_MAX_FACTORS, description="The truncation level. If the fit reaches it, `truncated` is true."
    )
    loadings: _Loadings | None = Field(None, description="Known factors × features. Only `scores` are estimated.")
    loading_labels: Labels | None = Field(
        None, description="The feature of each column of `loadings`. By default they are in the order of the data."
    )
    factor_names: Annotated[list[Name], one_or_more(MAX_FACTORS)] | None = Field(
        None, description="The name of each row of `loadings`."
    )
    include: Annotated[list[Literal["fitted"]], one_or_more(1, 0)] = Field(
        [], description="`fitted` adds the whole fitted matrix."
    )
    seed: Seed | None = Field(None, description="Makes the fit repeatable. By default it is random.")
    level: Level = DEFAULT_LEVEL

    @cached_property
    def inputs(self) -> tuple[DataMatrix, Floats | None]:
        """The engine's matrix, and any known loadings in the order of its features."""
        data = self.data.build()
        if self.loadings is not None:
            return self._align_loadings(data, stack_rows(self.loadings, "/loadings"))
        if self.loading_labels or self.factor_names:
            field = "loading_labels" if self.loading_labels else "factor_names"
            raise InvalidInputError(f"/{field}", f"`{field}` describes `loadings`. Give those too, or remove it.")
        return data, None

    def build(self) -> tuple[DataMatrix, FactorizationOptions]:
        """Return the engine's data and options."""
        data, loadings = self.inputs
        options = FactorizationOptions(
            likelihood=self.likelihood or choose_likelihood(data),
            seed=resolve_seed(self.seed),
            max_factors=self.max_factors,
            loadings=loadings,
            include_fitted="fitted" in self.include,
            level=self.level,
        )
        return data, options

    def _align_loadings(self, data: DataMatrix, loadings: Floats) -> tuple[DataMatrix, Floats]:
        for field, names, expected_count, axis_name in (
            ("factor_names", self.factor_names, loadings.shape[0], "row"),
            ("loading_labels", self.loading_labels, loadings.shape[1], "column"),
        ):
            if names is not None and not len(names) == len(set(names)) == expected_count:
                detail = f"Give {expected_count} distinct names, one for each {axis_name} of `loadings`."
                raise InvalidInputError(f"/{field}", f"There are {len(names)}, {len(set(names))} distinct. {detail}")
        if self.loading_labels is None:
            return data, loadings

        columns = {label: column for column, label in enumerate(self.loading_labels)}
        if unknown_labels := [label for label in data.labels if label not in columns]:
            raise InvalidInputError(
                "/loading_labels",
                f"`loadings` omits {len(unknown_labels)} of the data's features, such as {unknown_labels[0]!r}; its "
                f"first is {self.loading_labels[0]!r}. Spell the labels alike, or remove those features.",
            )
        data_labels = set(data.labels)
        if absent_labels := [label for label in self.loading_labels if label not in data_labels]:
            data = _append_absent_features(data, absent_labels)
        return data, loadings[:, np.array([columns[label] for label in data.labels])]


def _append_absent_features(data: DataMatrix, labels: list[str]) -> DataMatrix:
    """Add columns of zeros to sparse data, which list only what occurs. In dense data, their meaning is unknown."""
    if not isinstance(values := data.values, csr_array):
        raise InvalidInputError(
            "/loading_labels",
            f"`data` omits {len(labels)} of the loadings' features, such as {labels[0]!r}. Add them to the data, as 0 "
            "if they did not occur or as missing if they were not measured.",
        )
    shape = data.shape[0], data.shape[1] + len(labels)
    return replace(
        data, values=csr_array((values.data, values.indices, values.indptr), shape), labels=[*data.labels, *labels]
    )
