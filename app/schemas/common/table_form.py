"""The fields that every form with a table shares."""

from typing import Annotated, Any, get_origin

from pydantic import ConfigDict, Field, WithJsonSchema, model_validator

from app.schemas.common.base import Label, RequestModel, bounded_list
from app.schemas.common.table_source import DecimalMark

# Client generators recognise a file by `format`, which OpenAPI 3.1 no longer requires.
File = Annotated[bytes, WithJsonSchema({"type": "string", "format": "binary"})]
Names = Annotated[list[Label], bounded_list(1000, min_length=0)]


def optional(**options: Any) -> Any:
    """Declare an optional field. Its example is empty, so that the API page does not override detection."""
    return Field(None, examples=[""], **options)


def repeated(**options: Any) -> Any:
    """Declare a field that may be sent any number of times."""
    return Field([], examples=[[]], **options)


class TableForm(RequestModel):
    """A table, and how to read it. Names of columns match without regard to padding or letter case."""

    # Every value of a form arrives as text.
    model_config = ConfigDict(strict=False)

    file: File = Field(
        description="CSV, TSV or text, plain, gzipped or in a zip archive; xlsx, xls or ods; Parquet or Arrow IPC; "
        "SPSS, Stata or SAS."
    )
    member: Label | None = optional(description="The file to read in a zip archive that holds several tables.")
    sheet: Label | None = optional(description="The sheet to read, where several hold cells.")
    encoding: Label | None = optional(description="A codec's name, such as `shift_jis`, if it is not recognised.")
    header_row: int | None = optional(
        ge=0, le=10_000, description="The row of column names, from 1, where it is in doubt; 0 if there is none."
    )
    decimal_mark: DecimalMark | None = optional(
        description="The decimal separator. Needed where no cell shows what a number such as 1,234 means."
    )
    where: Annotated[list[Label], bounded_list(100, min_length=0)] = repeated(
        description="Read only the rows that satisfy a condition such as `year=1990`, with `=`, `!=`, `<`, `<=`, "
        "`>` or `>=`. Repeat it for each condition; several `=` on one column are alternatives."
    )

    @model_validator(mode="before")
    @classmethod
    def _normalize_fields(cls, fields: Any) -> Any:
        """Drop the empty fields that browsers send, and wrap a list field that was sent once."""
        if not isinstance(fields, dict):
            return fields
        normalized = {}
        for name, value in fields.items():
            field = cls.model_fields.get(name)
            if field and get_origin(field.annotation) is list:
                normalized[name] = [item for item in (value if isinstance(value, list) else [value]) if item != ""]
            elif not field or name == "file" or value not in ("", b""):
                normalized[name] = value
        return normalized
