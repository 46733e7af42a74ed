"""The kernel of a kernel beta process."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from app.core.errors import InvalidInputError
from app.engine.processes.base_measure.distributions import Choice, Distribution
from app.engine.processes.kernel.kernel import KERNEL_SHAPES, Kernel
from app.schemas.common.base import (
    FLAT_OR_NESTED,
    NUMBER_OR_OBJECT,
    NonNegative,
    Number,
    RequestModel,
    bounded_list,
    is_nested,
    one_or_more,
)
from app.schemas.common.points import Coordinates, build_points
from app.schemas.process.distributions import AnyDistribution

MAX_COVARIATES = 100_000

Covariates = Annotated[
    Annotated[list[Number], one_or_more(MAX_COVARIATES)] | Annotated[list[Coordinates], bounded_list(MAX_COVARIATES)],
    FLAT_OR_NESTED,
]
Decay = Annotated[NonNegative | AnyDistribution, NUMBER_OR_OBJECT]


class KernelModel(RequestModel):
    """The factor on an atom's weight, as a function of the Euclidean distance d from a covariate to its centre."""

    kind: Literal["exponential", "gaussian", "box"] = Field(
        "exponential", description="e^(−ψd), e^(−ψd²), or 1 where ψd ≤ 1."
    )
    centers: AnyDistribution | None = Field(
        None,
        description="The distribution H of centres. Defaults to the uniform distribution on the covariates, so "
        "that adding a covariate changes the model.",
    )
    decay: Decay = Field(description="ψ ≥ 0: a number, or a one-dimensional distribution Q with no negative values.")

    def build(self, covariates: Covariates) -> Kernel:
        """Return the kernel at `covariates`, which must have the dimension of the centres."""
        points = build_points(covariates, "/process/covariates")
        pointer = "/process/kernel/centers"
        if self.centers:
            centers = self.centers.build(pointer)
        else:
            centers = Choice.from_equal_weights(points, is_nested(covariates))
        if centers.dimension != len(points):
            raise InvalidInputError(
                pointer,
                f"Centres have {centers.dimension} coordinates, and covariates have {len(points)}. "
                "Give each parameter of the distribution as a list with one number per coordinate.",
            )
        return Kernel(KERNEL_SHAPES[self.kind], points, centers, self._build_decays())

    def _build_decays(self) -> Distribution:
        if not isinstance(self.decay, RequestModel):
            return Choice.from_equal_weights(np.array([[self.decay]]))
        pointer = "/process/kernel/decay"
        decays = self.decay.build(pointer)
        if decays.dimension > 1:
            raise InvalidInputError(
                pointer,
                f"The decay distribution has {decays.dimension} coordinates, and must have 1. "
                "Give its parameters as numbers, not lists.",
            )
        min_decay = decays.points.min() if isinstance(decays, Choice) else decays.coordinates[0].quantile(0.0)
        if min_decay < 0:
            raise InvalidInputError(
                pointer,
                f"The decay distribution has values down to {min_decay:g}, and decays must be at least 0. "
                "Use a non-negative distribution, such as gamma.",
            )
        return decays
