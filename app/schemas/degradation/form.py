"""The form that accompanies a table of inspection readings."""

from typing import Annotated, Literal

from pydantic import Field

from app.schemas.common.base import Label, bounded_list
from app.schemas.common.table_form import Names, TableForm, optional, repeated
from app.schemas.degradation.request import MAX_STRESS_COUNT


class WearForm(TableForm):
    """A table of readings, its layout, and which of its columns to read."""

    layout: Literal["long", "units_in_columns", "times_in_columns"] | None = optional(
        description="`long` has a row for each reading, and is the default. The others have a column of readings for "
        "each unit or for each time, and must be named."
    )
    unit_column: Label | None = optional(
        description="The column of unit names. The default is `unit`. Without that column, a long table is one unit's, "
        "and `times_in_columns` uses the first column."
    )
    single_unit: bool = Field(
        False, description="Whether every reading is of one unit. Readings at one time are then replicates."
    )
    time_column: Label = Field(
        "time", description="The column of ages or dates. Without `time`, `units_in_columns` uses the first column."
    )
    reading_column: Label = Field("reading", description="For `long`: the column of readings. Blank ones are skipped.")
    stress_column: Annotated[list[Label], bounded_list(MAX_STRESS_COUNT, min_length=0)] = repeated(
        description="A column with each unit's stress, such as its temperature. Repeat it for each stress."
    )
    ignore: Names = repeated(description="A column that holds no readings and distinguishes no units.")
