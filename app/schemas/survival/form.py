"""The form that accompanies a table of survival times."""

from typing import Annotated

from pydantic import Field

from app.schemas.common.base import Label, bounded_list
from app.schemas.common.table_form import Names, TableForm, optional, repeated


class SurvivalForm(TableForm):
    """A table with a row for each subject or interval, and which of its columns to read."""

    time_column: Annotated[list[Label], bounded_list(10, 0)] = repeated(
        description="The column of times to the event or to censoring; `time` by default. "
        "If it is repeated, each row takes the first that is not blank."
    )
    event_column: Label = Field(
        "event", description="The column that marks events, as 1/0, true/false, yes/no or dead/alive."
    )
    event_value: Names = repeated(
        description="A value that marks the event, where the column has other codes, such as 1/2. "
        "Repeat it for each; all other values are censored."
    )
    censored_value: Names = repeated(
        description="A value that marks a censored time. Repeat it for each; every other value is a competing cause."
    )
    entry_column: Label | None = optional(description="The column of times after which rows are at risk.")
    start_date_column: Label | None = optional(
        description="The times and entries are dates, counted in days from the date in this column."
    )
    group_column: Label | None = optional(description="The column of groups, such as a trial's arms.")
    count_column: Label | None = optional(description="The column of how many subjects each row stands for.")
    subject_column: Label | None = optional(description="The column of IDs, where a subject has several intervals.")
    covariate_column: Names = repeated(description="A covariate; text is categorical. Repeat it for each.")
    ignore: Names = repeated(
        description="An unread column that is no count, entry time or subject ID, though it resembles one."
    )
    keep: Names = repeated(description="A number that is data, though it resembles a missing-value code, such as 999.")
    exact_groups: bool | None = optional(
        description="Whether groups or levels that differ only in how they are written, as AA and Aa do, are distinct "
        "(true) or merged (false). Needed where the file has such names."
    )
