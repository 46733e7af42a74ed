"""The occurrence request: presences with covariates, prediction points, and an optional prior."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from app.core.arrays import Floats
from app.core.errors import InvalidInputError, LevyError, UnsupportedError
from app.engine.data.presences import PresenceData
from app.engine.models.occurrence.model import OccurrenceOptions
from app.engine.models.occurrence.prior import KernelBetaPrior
from app.engine.processes.laws.beta import BetaLaw
from app.schemas.common.base import Label, ObservationCount, Positive, RequestModel, one_or_more
from app.schemas.common.data_columns import Index, parse_indices, require_distinct, require_equal_lengths
from app.schemas.common.estimate import DEFAULT_LEVEL, Level
from app.schemas.occurrence.covariates import MixedPoints, encode_points, find_levels
from app.schemas.process.kernel import KernelModel
from app.schemas.process.kinds import BetaWeights

MAX_COVARIATE_COUNT = 20
MAX_FEATURES = 100_000
MAX_PRESENCES = 3_000_000

Indices = Annotated[list[Index], one_or_more(MAX_PRESENCES, 0)]


class OccurrenceData(RequestModel):
    """Presences in the format of `/v1/features`, and the covariates of each observation."""

    observations: ObservationCount = Field(description="The number of observations, including empty ones.")
    labels: Annotated[list[Label], one_or_more(MAX_FEATURES, 0)] | None = Field(
        None, description="The name of each feature."
    )
    row: Indices = Field(description="For each presence, the zero-based index of its observation.")
    column: Indices = Field(description="For each presence, the zero-based index of its feature.")
    covariates: MixedPoints = Field(
        description="For each observation, a value or a list of values. A covariate with strings is categorical."
    )

    def build(self) -> PresenceData:
        """Validate the lists against each other, and convert them to arrays."""
        levels = find_levels(self.covariates, "/data/covariates")
        covariates = encode_points(self.covariates, levels, "/data/covariates")
        dimension, point_count = covariates.shape
        if point_count != self.observations:
            raise InvalidInputError(
                "/data/covariates",
                f"`covariates` has {point_count} entries, but `observations` is {self.observations}. "
                "Give one entry for each observation.",
            )
        if dimension > MAX_COVARIATE_COUNT:
            raise InvalidInputError(
                "/data/covariates",
                f"There are {dimension} covariates, and the limit is {MAX_COVARIATE_COUNT}. Keep the most relevant.",
            )
        require_equal_lengths(self, "row", "column")
        rows = parse_indices(self.row, "row", self.observations)
        if self.labels is None:
            columns = parse_indices(self.column, "column", MAX_FEATURES)
            labels = [f"feature_{index}" for index in range(columns.max(initial=-1) + 1)]
        else:
            require_distinct(self.labels, self.labels)
            columns, labels = parse_indices(self.column, "column", len(self.labels)), self.labels
        return PresenceData.from_indices(rows, columns, covariates, labels, levels)


class OccurrencePrior(BetaWeights):
    """A kernel beta process without `covariates`, which come from the data."""

    kind: Literal["kernel_beta"] = Field(description="The kernel beta process.")
    kernel: KernelModel = Field(description="The kernel, and the distributions of its centers and decays.")

    def build(self, covariates: list[Any], scales: Floats) -> KernelBetaPrior:
        """Convert the prior for data with these `covariates`."""
        try:
            process = self._build(BetaLaw(self.discount), self.kernel.build(covariates))
            return KernelBetaPrior.from_process(process, scales)
        except LevyError as error:
            error.field = error.field.replace("/process", "/prior", 1)
            raise


class OccurrenceRequest(RequestModel):
    data: OccurrenceData = Field(description="The observations.")
    at: MixedPoints | None = Field(None, description="The prediction points. By default, a grid over the covariates.")
    prior: OccurrencePrior | None = Field(
        None, description="If given, the response is its exact posterior. Otherwise an ensemble is fitted."
    )
    scales: Annotated[list[Positive], one_or_more(MAX_COVARIATE_COUNT)] | None = Field(
        None, description="With `prior`: the length scale that divides each coordinate in a distance. By default 1."
    )
    tolerance: float = Field(1e-4, ge=1e-5, le=0.1, description="With `prior`: the maximum `integration_error`.")
    level: Level = DEFAULT_LEVEL

    def build_options(self, data: PresenceData, max_work: float) -> OccurrenceOptions:
        """Validate the other fields against `data`. `max_work` limits an adaptive integral."""
        points = None
        if self.at is not None:
            dimension = len(self.at[0]) if isinstance(self.at[0], list) else 1
            if dimension != data.dimension:
                raise InvalidInputError(
                    "/at", f"The points of `at` have {dimension} coordinates. Give {data.dimension}, one per covariate."
                )
            points = encode_points(self.at, data.levels, "/at")
        if self.scales and not self.prior:
            raise InvalidInputError("/scales", "`scales` requires `prior`. Remove `scales` to have them estimated.")
        scales = np.array(self.scales or [1.0] * data.dimension)
        if len(scales) != data.dimension:
            raise InvalidInputError(
                "/scales", f"`scales` has {len(scales)} values. Give {data.dimension}, one per covariate."
            )
        if self.prior and data.levels:
            raise UnsupportedError(
                "/prior", "A kernel needs numeric covariates. Remove `prior`, or the categorical covariates."
            )
        prior = self.prior.build(self.data.covariates, scales) if self.prior else None
        return OccurrenceOptions(points, prior, self.level, self.tolerance, max_work)
