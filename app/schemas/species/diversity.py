"""The request, form and response of `/v1/diversity`."""

from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from app.core.errors import InvalidInputError, LevyError
from app.engine.data.names import format_names
from app.engine.data.species_sample import SamplingUnit
from app.engine.models.species.diversity.comparison import (
    DiversityComparison,
    DiversityOptions,
    Group,
    GroupDiversity,
)
from app.engine.summaries.estimate import Estimate
from app.schemas.common.base import Label, ObservationCount, RequestModel, ResponseModel, bounded_list, one_or_more
from app.schemas.common.data_columns import Name
from app.schemas.common.estimate import DEFAULT_LEVEL, Level
from app.schemas.common.table_form import optional
from app.schemas.common.table_source import DataResponse
from app.schemas.process.draws import Seed
from app.schemas.species.data import SpeciesData
from app.schemas.species.tally import TallyForm

MAX_GROUPS = 1000
MAX_ORDERS, MAX_ORDER = 25, 10


class DiversityForm(TallyForm):
    """A table of observations and features in groups, and how to read it."""

    group_column: Label | None = optional(
        description="The column that names each row's group. Each list of an `abundances` or `frequencies` table is a "
        "group without it."
    )


class DiversityGroup(RequestModel):
    name: Name = Field(description="The group's name, which must be distinct.")
    data: SpeciesData = Field(description="Its sample, as for `/v1/forecast`.")


class DiversityRequest(RequestModel):
    groups: Annotated[list[DiversityGroup], bounded_list(MAX_GROUPS)] = Field(
        description="Independent samples, such as habitats or treatments."
    )
    unit: SamplingUnit | None = Field(
        None, description="The sampling unit of every group. The default follows the data, as in `/v1/forecast`."
    )
    orders: Annotated[list[Annotated[float, Field(ge=0, le=MAX_ORDER)]], one_or_more(MAX_ORDERS)] = Field(
        [0.0, 1.0, 2.0], description="Orders of Hill numbers: 0 is richness, 1 exponential Shannon, 2 inverse Simpson."
    )
    coverage: float | None = Field(
        None,
        gt=0,
        lt=1,
        description="The sample coverage at which groups are compared. The default is the largest that every group "
        "reaches by twice its size.",
    )
    sample_size: ObservationCount | None = Field(None, description="Compares groups at this size, not at a coverage.")
    reference_group: Name | None = Field(None, description="The group that others are compared with; else the first.")
    level: Level = DEFAULT_LEVEL
    seed: Seed | None = Field(None, description="Reproduces the intervals. By default one is chosen and returned.")

    def build_groups(self) -> list[Group]:
        groups: dict[str, Group] = {}
        for index, group in enumerate(self.groups):
            if group.name in groups:
                raise InvalidInputError(
                    f"/groups/{index}/name", f"The name {group.name!r} is repeated. Give each group a distinct name."
                )
            try:
                groups[group.name] = Group(group.name, group.data.build_sample(self.unit or group.data.default_unit))
            except LevyError as error:
                raise type(error)(f"/groups/{index}{error.field}", f"In group {group.name!r}: {error.detail}") from None
        return list(groups.values())

    def build_options(self, seed: int) -> DiversityOptions:
        if self.coverage is not None and self.sample_size is not None:
            raise InvalidInputError("/sample_size", "coverage and sample_size are alternatives. Omit one.")
        names = [group.name for group in self.groups]
        if self.reference_group is not None and self.reference_group not in names:
            raise InvalidInputError(
                "/reference_group", f"No group is named {self.reference_group!r}. Give one of {format_names(names)}."
            )
        reference_index = 0 if self.reference_group is None else names.index(self.reference_group)
        return DiversityOptions(
            np.array(self.orders), self.level, seed, self.coverage, self.sample_size, reference_index
        )


class HillNumberEstimate(ResponseModel):
    """Point estimates and equal-tailed intervals at `level`."""

    estimate: list[float] = Field(description="The point estimates.")
    low: list[float] = Field(description="The intervals' lower bounds.")
    high: list[float] = Field(description="The intervals' upper bounds.")


class DiversityCurve(ResponseModel):
    """Rarefaction and extrapolation, to twice the sample size or to the standardized size."""

    sizes: list[int] = Field(description="Sample sizes.")
    coverages: list[float] = Field(description="The estimated coverage at each size.")
    diversity: list[HillNumberEstimate] = Field(description="For each of `orders`, Hill numbers along `sizes`.")


class GroupDiversityResponse(ResponseModel):
    name: str = Field(description="The group's name.")
    unit: SamplingUnit = Field(description="The unit of its sizes.")
    sample_size: int = Field(description="The number of units in its data.")
    coverage: float = Field(description="The coverage of its data, by the estimator of Chao and Jost.")
    observed: list[float] = Field(description="The Hill numbers of its data, along `orders`.")
    standardized_size: float = Field(description="The sample size at which it is compared.")
    diversity: HillNumberEstimate = Field(description="Its Hill numbers at `standardized_size`, along `orders`.")
    curve: DiversityCurve = Field(description="Its Hill numbers as functions of the size and coverage, for plotting.")


class DiversityContrast(ResponseModel):
    group: str = Field(description="The group's name.")
    against: str = Field(description="The reference group's name.")
    difference: HillNumberEstimate = Field(description="Its Hill numbers minus the reference's, along `orders`.")
    probability_above_zero: list[float] = Field(description="The probability that each difference is positive.")


class DiversityResponse(DataResponse):
    orders: list[float] = Field(description="The orders of the Hill numbers.")
    coverage: float | None = Field(None, description="The common coverage, unless `sample_size` was given.")
    sample_size: int | None = Field(None, description="The common sample size, if it was given.")
    seed: int = Field(description="The seed of the intervals.", json_schema_extra={"format": "int64"})
    groups: list[GroupDiversityResponse] = Field(description="One item for each group.")
    comparisons: list[DiversityContrast] = Field(description="One item for each group except the reference.")
    warnings: list[str] = Field(description="Groups whose results depend on more than the usual assumptions.")


def serialize_comparison(
    groups: Sequence[Group], options: DiversityOptions, comparison: DiversityComparison
) -> dict[str, Any]:
    """Return the JSON document that `DiversityResponse` describes."""
    standard = (
        {"sample_size": options.sample_size} if comparison.coverage is None else {"coverage": comparison.coverage}
    )
    return {
        "orders": options.orders,
        **standard,
        "seed": options.seed,
        "groups": [_serialize_group(group, result) for group, result in zip(groups, comparison.groups, strict=True)],
        "comparisons": [
            {
                "group": groups[index].name,
                "against": groups[options.reference_index].name,
                "difference": contrast.difference.to_dict(),
                "probability_above_zero": contrast.probability_above_zero,
            }
            for index, contrast in comparison.contrasts.items()
        ],
        "warnings": comparison.warnings,
    }


def _serialize_group(group: Group, result: GroupDiversity) -> dict[str, Any]:
    # The axes are (orders, the fields of an estimate, sizes).
    curves = np.ascontiguousarray(np.transpose(result.curve_diversity, (2, 0, 1)))
    return {
        "name": group.name,
        "unit": group.sample.unit,
        "sample_size": group.sample.counts.sample_size,
        "coverage": result.coverage,
        "observed": result.observed,
        "standardized_size": result.standardized_size,
        "diversity": result.diversity.to_dict(),
        "curve": {
            "sizes": result.curve_sizes,
            "coverages": result.curve_coverages,
            "diversity": [Estimate(*curve).to_dict() for curve in curves],
        },
    }
