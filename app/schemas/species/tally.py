"""The form that comes with a table of observations and features, and what is read from it."""

from typing import Annotated

from pydantic import Field

from app.core.limits import MAX_OBSERVATIONS
from app.schemas.common.base import Label, ResponseModel, bounded_list
from app.schemas.common.table_form import Names, TableForm, optional, repeated
from app.schemas.common.table_source import Layout, TableSource
from app.schemas.species.observation_counts import ObservationGroups

_Count = Annotated[int, Field(json_schema_extra={"format": "int64"})]
_Key = Annotated[list[Label], bounded_list(20, min_length=0)]


class TallyForm(TableForm):
    """A table of observations and features, and how to read it."""

    layout: Layout | None = optional(
        description="Whether an observation (a plot, a sample) is a row or a column. `long` has a row for each record "
        "of a feature in an observation. `abundances` has each feature's count, and `frequencies` its incidence under "
        "the number of observations. `spectrum` has each frequency and the number of features with it. Not needed for "
        "VCF, MAF, mothur, QIIME, MetaPhlAn, Kraken, Bracken, Kaiju, Darwin Core, GBIF or eBird."
    )
    observation_column: _Key = repeated(
        description="The column that names observations, for `long` or `observations_in_rows`. Repeat it where "
        "several make one name."
    )
    feature_column: _Key = repeated(
        description="The column that names features, for the other layouts and `long`. Repeat it where several make "
        "one name."
    )
    value_column: Label | None = optional(
        description="The column of amounts, for `long`, a list or `spectrum`. Without it, a long row counts 1, "
        "unless one column has a heading such as `count` or `cover`."
    )
    first_column_is_names: bool | None = optional(
        description="Whether the first column of a wide table holds names or data. Needed where it holds distinct "
        "whole numbers."
    )
    ignore: Names = repeated(description="A column, or a row of a wide table, that is not data. Repeat it for each.")
    keep: Names = repeated(
        description="A name that is data, though it looks like a total, a variable or a note; or a number such "
        "as 999 that is not a missing-value code."
    )
    presence_mark: Names = repeated(description="A cell that means present, besides `+`, `x`, `r`, `2a` and the like.")
    absence_mark: Names = repeated(description="A cell that means absent, besides 0, a blank, `.` and the like.")
    keep_empty_observations: bool | None = optional(
        description="For `long`: whether an observation counts, with no feature, if `where` removes all its rows or "
        "only `covariates_file` lists it. Needed where the file does not settle it."
    )
    exact_names: bool | None = optional(
        description="Whether names that differ only in how they are written, as Oak and oak do, are distinct (true) or "
        "merged (false). Needed where the file has such names."
    )
    observations: int | None = optional(
        ge=1, le=MAX_OBSERVATIONS, description="For `spectrum`: the sample size. Without it, the unit is individuals."
    )


class TallySpectrum(ResponseModel):
    frequencies: list[_Count] = Field(description="Each frequency r that occurs, in increasing order.")
    feature_counts: list[_Count] = Field(description="The number of features with each frequency.")


class TallyData(ResponseModel):
    """Counts by feature; or for the layout `spectrum`, only `spectrum` and any `observations`."""

    observations: int | None = Field(None, description="The number of observations, those with no feature included.")
    spectrum: TallySpectrum | None = Field(None, description="The frequency spectrum, if one was uploaded.")
    labels: list[str] | None = Field(None, description="The features' names, in their order in the file.")
    incidences: list[_Count] | None = Field(
        None, description="For each feature, the number of observations in which it is present."
    )
    totals: list[float] | None = Field(
        None, description="For each feature, its sum over the observations. Left out if some presence has no amount."
    )
    by_observation: ObservationGroups | None = Field(
        None,
        description="Each observation's numbers of features, uniques and duplicates. Left out for a list.",
    )
    source: TableSource


class TallyResponse(ResponseModel):
    """A valid body for `fit` and `forecast`."""

    data: TallyData
