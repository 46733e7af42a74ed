"""Request and response models for random draws and feature matrices."""

import json
import secrets
from bisect import bisect_right
from dataclasses import replace
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from app.core.errors import InvalidInputError, UnsupportedError
from app.engine.processes.masses.untruncated_sampler import UntruncatedSampler
from app.engine.processes.sampling.draws import Sampler
from app.engine.processes.sampling.features import FeatureSampler
from app.engine.processes.sampling.outputs import DEFAULT_LISTS, KERNEL_LISTS
from app.engine.processes.truncation.diagnostics import Diagnostics
from app.engine.processes.truncation.resolution import resolve_truncation
from app.engine.processes.truncation.untruncated import Untruncated
from app.schemas.common.base import (
    INTEGRAL_FLOAT,
    MAX_SAFE_INTEGER,
    Count,
    Number,
    ObservationCount,
    ResponseModel,
    one_or_more,
    require_increasing,
)
from app.schemas.common.points import RegionList, build_regions
from app.schemas.process.kinds import ProcessRequest
from app.schemas.process.truncation import DiagnosticsModel, TruncationRequest

MAX_TIMES = 1_000_000

Seed = Annotated[int, Field(ge=0, le=MAX_SAFE_INTEGER), INTEGRAL_FLOAT]
Included = Literal[
    "atoms",
    "weights",
    "log_weights",
    "normalized_weights",
    "round_index",
    "term_index",
    "centers",
    "decays",
    "local_weights",
    "local_correlation",
]
IncludeList = Annotated[list[Included], one_or_more(20, min_length=0)]
Times = Annotated[list[Number], one_or_more(MAX_TIMES)]


def resolve_seed(seed: int | None) -> int:
    """Return `seed`, or a random seed if it is None."""
    # Below 1e15 a seed survives R and spreadsheets, which print 15 digits.
    return secrets.randbelow(10**15) if seed is None else seed


class _SeededRequest(ProcessRequest):
    draws: Count = Field(1, description="The number of draws.")
    seed: Seed | None = Field(None, description="Reproduces a result. Random, and returned, if omitted.")
    first_draw: Annotated[int, Field(ge=0, le=10**15), INTEGRAL_FLOAT] = Field(
        0, description="The index of the first draw, so that several requests can share one seeded job."
    )

    @property
    def draw_indices(self) -> range:
        return range(self.first_draw, self.first_draw + self.draws)


class SampleRequest(_SeededRequest, TruncationRequest):
    include: IncludeList | None = Field(
        None,
        description="The per-atom lists to return: `atoms` and `weights` if omitted, and for kernel beta also "
        "`centers`, `decays` and `local_weights`. An empty list returns masses alone, as method `complete` does.",
    )
    regions: RegionList | None = Field(None, description="Regions whose mass to return.")
    times: Times | None = Field(None, description="Increasing locations at which to return the path.")

    def diagnose(self) -> Diagnostics:
        is_normalized = "normalized_weights" in (self.include or ())
        return resolve_truncation(self.process.build(), replace(self.truncation.build(), is_normalized=is_normalized))

    def build(self, diagnostics: Diagnostics) -> Sampler | UntruncatedSampler:
        """Return the sampler for the requested outputs under the resolved truncation."""
        process = diagnostics.process
        if self.times is not None:
            self._validate_times(self.times)
        regions = None if self.regions is None else build_regions(self.regions, process.dimension)
        times = None if self.times is None else np.array(self.times)
        if isinstance(diagnostics.method, Untruncated):
            if self.include:
                raise UnsupportedError(
                    "/include/0",
                    f"Method complete gives masses and paths, and no {self.include[0]}. Send include: [], or use "
                    "method rounds or ranked.",
                )
            return UntruncatedSampler(process, regions, times)
        default = DEFAULT_LISTS + KERNEL_LISTS if process.kernel else DEFAULT_LISTS
        include = default if self.include is None else tuple(self.include)
        return Sampler(process, diagnostics.method, include, regions, times)

    def _validate_times(self, times: list[float]) -> None:
        require_increasing(times, "/times")
        if times[-1] > 1 and "base" not in self.process.model_fields_set:
            base = {"kind": "uniform", "low": 0, "high": times[-1]}
            raise InvalidInputError(
                f"/times/{bisect_right(times, 1)}",
                "The process has no base, so its atoms lie on 0..1 and every path is flat from 1 on. Give it the "
                f"base {json.dumps(base)}, and as its mass the total over that interval.",
            )


class FeaturesRequest(_SeededRequest):
    observations: ObservationCount | None = Field(
        None, description="The number of rows. Kernel beta has one for each covariate instead."
    )

    def build(self) -> FeatureSampler:
        process = self.process.build()
        if process.kernel and self.observations:
            raise InvalidInputError(
                "/observations", "Kernel beta has one observation for each covariate. Leave this out."
            )
        if not process.kernel and not self.observations:
            raise InvalidInputError("/observations", "The number of rows is required. Add it.")
        return FeatureSampler(process, self.observations or process.covariate_count)


Points = list[float] | list[list[float]]


class _Atoms(ResponseModel):
    atoms: Points = Field([], description="Each atom's location. Fixed atoms come first.")
    weights: list[float] = Field([], description="Each atom's weight.")
    centers: Points = Field([], description="Kernel beta: each atom's centre.")
    decays: list[float] = Field([], description="Kernel beta: each atom's decay.")


class Draw(_Atoms):
    """One draw, with the fields that were requested."""

    total_mass: float = Field(description="The sum of the weights.")
    log_weights: list[float] = Field([], description="Finite even where a weight underflows to 0.")
    normalized_weights: list[float] = Field([], description="Gamma: each weight divided by their sum. They sum to 1.")
    round_index: list[int] = Field([], description="The round k of Wang and Carin (2012); −1 for a fixed atom.")
    term_index: list[int] = Field([], description="The term h within that round; −1 for a fixed atom.")
    region_mass: list[float] = Field([], description="The mass in each region.")
    cumulative_mass: list[float] = Field([], description="The mass at locations up to each time.")
    survival: list[float] = Field([], description="Beta: ∏(1 − weight) over the same atoms.")
    local_weights: list[list[float]] = Field([], description="Covariates × atoms: weight times kernel.")
    local_mass: list[float] = Field([], description="The mass at each covariate.")
    local_region_mass: list[list[float]] = Field([], description="Covariates × regions.")
    local_correlation: list[list[float | None]] = Field(
        [],
        description="The covariates' correlation given this draw's kernels; null where every kernel is 0.",
    )


class FeatureMatrix(_Atoms):
    """A sparse matrix in coordinate form. Each column is an atom."""

    shape: list[int] = Field(description="The numbers of rows and columns.")
    row: list[int] = Field(description="Each non-zero entry's observation, from 0.")
    column: list[int] = Field(description="Each non-zero entry's feature, from 0.")
    value: list[int] = Field([], description="Gamma: each entry's count.")


class _SeededResponse(ResponseModel):
    seed: int = Field(description="The seed, which reproduces these draws.")
    version: str = Field(description="The release that made them.")
    labels: list[str] = Field([], description="The fixed atoms' labels, if any has one; empty for one that has none.")


class SampleResponse(_SeededResponse):
    diagnostics: DiagnosticsModel = Field(description="What the truncation loses.")
    draws: list[Draw] = Field(description="The draws, in order.")


class FeaturesResponse(_SeededResponse):
    draws: list[FeatureMatrix] = Field(description="The matrices, in order.")
