"""How an uploaded table was read."""

from typing import Any, Literal

from pydantic import Field

from app.schemas.common.base import ResponseModel

Layout = Literal["observations_in_rows", "observations_in_columns", "long", "frequencies", "abundances", "spectrum"]
DecimalMark = Literal[".", ","]
FileFormat = Literal[
    "text", "gzip", "zip", "xlsx", "xlsb", "xls", "ods", "parquet", "arrow", "sav", "dta", "sas7bdat", "xpt"
]


class TableOutline(ResponseModel):
    """What a file holds, as far as it was read. Lists stop at 300 names."""

    members: list[str] | None = Field(None, description="The files in a zip archive.")
    sheets: list[str] | None = Field(None, description="The sheets of a workbook.")
    columns: list[str] | None = Field(None, description="Each column's name, or its number if it has no name.")
    row_names: list[str] | None = Field(None, description="The first few cells of the first column.")
    first_observations: list[str] | None = Field(None, description="The first few observations' names.")
    first_features: list[str] | None = Field(None, description="The first few features' names.")


class SkippedRow(ResponseModel):
    row: int = Field(description="Its number in the file, from 1.")
    text: str = Field(description="The start of its text.")


class LeftOut(ResponseModel):
    name: str = Field(description="The name of the row or column. Send it as `keep` if it is data.")
    reason: Literal["text", "variable", "summary", "note", "rank", "placeholder", "missing"] = Field(
        description="It holds remarks; a variable such as depth; a total or other summary; a note; a rank above or "
        "below species; a placeholder such as Unassigned; or only missing values."
    )


class TableSource(TableOutline):
    """How the file was read, and what was skipped. A field that does not apply is left out."""

    format: FileFormat = Field(description="The file format, detected from the content.")
    member: str | None = Field(None, description="The file of a zip archive that was read.")
    sheet: str | None = Field(None, description="The sheet of a workbook that was read.")
    encoding: str | None = Field(None, description="The encoding of a text file.")
    delimiter: str | None = Field(None, description="The cell delimiter of a text file.")
    decimal_mark: DecimalMark = Field(description="The decimal mark with which numbers were read.")
    header_row: int = Field(description="The row that names the columns, from 1; 0 if the file has none.")
    rows: int = Field(description="The number of rows that were read.")
    blank_rows: int = Field(description="The number of blank rows, which were skipped.")
    filtered_rows: int | None = Field(None, description="The number of rows that fail `where`.")
    skipped_rows: list[SkippedRow] = Field(description="Titles, notes and other rows that are not data.")
    warnings: list[str] = Field(description="Interpretations of the file that may be unintended.")

    recognised: str | None = Field(None, description="The tool or standard whose format was recognised.")
    layout: Layout | None = Field(None, description="The layout that was read.")
    name_column: str | None = Field(None, description="The column of row names; its number if it has no name.")
    observation_columns: list[str] | None = Field(None, description="For `long`: the columns that name observations.")
    feature_columns: list[str] | None = Field(None, description="For `long`: the columns that name features.")
    value_column: str | None = Field(None, description="The column of amounts.")
    group_column: str | None = Field(None, description="The column that divides stacked lists into groups.")
    covariate_columns: list[str] | None = Field(None, description="The covariates, in the order of coordinates.")
    date_covariates: list[str] | None = Field(
        None, description="The covariates that are dates, converted to days since 1970-01-01."
    )
    ignored_columns: list[str] | None = Field(None, description="Columns that were not read as data.")
    left_out: list[LeftOut] | None = Field(None, description="Rows and columns that were found not to be data.")
    rows_without_feature: int | None = Field(None, description="Long rows that give an observation only.")
    rows_without_observation: int | None = Field(None, description="Long rows skipped for naming no observation.")
    absent_rows: int | None = Field(None, description="Long rows that record an absence.")
    absent_features: int | None = Field(None, description="The number of features left out because they never occur.")


class DataResponse(ResponseModel):
    """The response of a route that takes `data`."""

    source: TableSource | None = Field(None, description="How the table was read, if one was uploaded.")
    data: dict[str, Any] | None = Field(None, description="With `return_data`: the data as they were read.")
