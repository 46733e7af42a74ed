"""The options of a table of observations and features."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from app.readers.delimited.conditions import split_condition
from app.readers.delimited.table import Table
from app.readers.options import TableOptions
from app.readers.survey.source_formats import SourceFormat


@dataclass(frozen=True)
class SurveyOptions(TableOptions):
    """The fields of `TallyForm`, followed by what the route and the file add.

    Attributes:
        covariates: Columns, or rows, that the route reads as covariates.
        covariate_conditions: The values of `where` that apply to `covariates_file`.
        is_numeric_matrix: Whether cells are real numbers, so that they may be negative or missing.
        uses_amounts: Whether the route may use the amounts, and not only presence and absence.
        compares_groups: Whether the route reads every list of a table, each as a group.
        events: A Darwin Core archive's table of sampling events, if these are the observations.
    """

    layout: str | None = None
    observation_column: Sequence[str] = ()
    feature_column: Sequence[str] = ()
    value_column: str | None = None
    first_column_is_names: bool | None = None
    ignore: Sequence[str] = ()
    keep: Sequence[str] = ()
    presence_mark: Sequence[str] = ()
    absence_mark: Sequence[str] = ()
    keep_empty_observations: bool | None = None
    observations: int | None = None
    exact_names: bool | None = None

    group_column: str | None = None
    covariates: Sequence[str] = ()
    covariate_conditions: Sequence[str] = ()
    is_numeric_matrix: bool = False
    uses_amounts: bool = True
    compares_groups: bool = False
    source_format: SourceFormat = field(default_factory=SourceFormat)
    events: Table | None = None

    @property
    def annotation_names(self) -> list[str]:
        """The columns, or rows, that describe the observations and are therefore no features."""
        return [*self.covariates, *filter(None, [self.group_column])]

    @property
    def event_conditions(self) -> list[str]:
        """The values of `where` that apply to `events`. A column number always means the records' table."""
        if (events := self.events) is None:
            return []
        names = {text: split_condition(text, events.has_column).column_name for text in self.where}
        return [text for text, name in names.items() if not name.startswith("#") and events.has_column(name)]
