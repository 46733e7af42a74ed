"""Request and response models for the components of the decomposition and for Lévy densities."""

from typing import Annotated

import numpy as np
from pydantic import Field

from app.core.arrays import Floats
from app.core.errors import InvalidInputError
from app.core.limits import MAX_MAGNITUDE
from app.engine.processes.process import Process
from app.engine.processes.round_components import Decomposition
from app.engine.processes.truncation.resolution import Criterion, Truncation, resolve_truncation
from app.engine.processes.truncation.rounds import Component, Rounds
from app.schemas.common.base import Count, ResponseModel, one_or_more
from app.schemas.common.points import Region
from app.schemas.process.kinds import ProcessRequest
from app.schemas.process.truncation import TruncationRequest

MAX_ARGUMENTS = 100_000

Weights = Annotated[list[Annotated[float, Field(gt=0, le=MAX_MAGNITUDE)]], one_or_more(MAX_ARGUMENTS)]


class ComponentsRequest(ProcessRequest):
    rounds: Count = Field(20, description="How many rounds to list.")
    terms: Count | None = Field(None, description="Gamma: list each term h up to this, instead of entire rounds.")
    region: Region = Field(default_factory=Region, description="The entire space if omitted.")

    def build_method(self, process: Process) -> Rounds:
        """Return the truncation that retains exactly the listed components."""
        method = resolve_truncation(process, Truncation("rounds", Criterion("rounds", self.rounds), self.terms)).method
        assert isinstance(method, Rounds)
        return method


class MeanAndVariance(ResponseModel):
    mean: float = Field(description="The mean of this component's mass.")
    variance: float = Field(description="Its variance.")


class ComponentRow(MeanAndVariance):
    round_index: int = Field(description="The round k of Wang and Carin (2012): from 0 for beta, and from 1 for gamma.")
    term_index: int | None = Field(description="The term h within that round; null for an entire round.")
    rate: float = Field(description="The expected number of atoms.")


class ComponentsResponse(ResponseModel):
    components: list[ComponentRow] = Field(description="The components of the diffuse mass.")
    remainder: MeanAndVariance = Field(description="Everything that is not listed.")


def serialize_decomposition(decomposition: Decomposition) -> dict[str, object]:
    """Return the fields of `ComponentsResponse`. The rows are generated as they are encoded."""
    round_indices = decomposition.round_index.tolist()
    term_indices = (
        [None] * len(round_indices) if decomposition.term_index is None else decomposition.term_index.tolist()
    )
    columns = [round_indices, term_indices, *(column.tolist() for column in decomposition.components)]
    names = ("round_index", "term_index", *Component._fields)
    return {
        "components": (dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)),
        "remainder": {"mean": decomposition.remainder_mean, "variance": decomposition.remainder_variance},
    }


class DensityRequest(TruncationRequest):
    weights: Weights = Field(description="Where to evaluate the densities: above 0, and below 1 for beta kinds.")

    def build_weights(self, process: Process) -> Floats:
        """Return the weights, validated against the support of the process's law."""
        weights = np.array(self.weights)
        if weights.max() >= process.law.weight_bound:
            raise InvalidInputError(
                f"/weights/{weights.argmax()}",
                f"The weight is {weights.max():g}, and beta weights lie strictly between 0 and 1. Give a smaller one.",
            )
        return weights


class DensityResponse(ResponseModel):
    exact: list[float] = Field(description="The Lévy density at each weight, integrated over locations.")
    approximate: list[float] | None = Field(description="That of the approximation; null for stick breaking.")
