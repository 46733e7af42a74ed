"""The credible level of a request, and the schemas of estimates with intervals."""

from typing import Annotated

from pydantic import Field

from app.schemas.common.base import ResponseModel

DEFAULT_LEVEL = 0.95
Level = Annotated[float, Field(gt=0, lt=1, description="The probability of each central interval.")]


class NumberEstimate(ResponseModel):
    """A median and a central interval at `level`. An infinite bound is null."""

    estimate: float | None = Field(description="The median.")
    low: float | None = Field(description="The interval's lower bound.")
    high: float | None = Field(description="The interval's upper bound.")


class ListEstimate(ResponseModel):
    """Medians and central intervals at `level`, one for each time or item. An infinite bound is null."""

    estimate: list[float | None] = Field(description="The medians.")
    low: list[float | None] = Field(description="The intervals' lower bounds.")
    high: list[float | None] = Field(description="The intervals' upper bounds.")
