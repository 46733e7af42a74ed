"""The form fields of an upload with presences and covariates."""

from app.schemas.common.table_form import File, Names, optional, repeated
from app.schemas.species.tally import TallyForm


class OccurrenceForm(TallyForm):
    """A table of observations and features, and the covariates of each observation."""

    covariate_column: Names = repeated(
        description="The name of a covariate, in the table or in `covariates_file`. Repeat the field for each."
    )
    categorical_column: Names = repeated(
        description="A covariate whose numbers are the codes of categories. Text is categorical without this field."
    )
    covariates_file: File | None = optional(
        description="A second table, with a column of the observations' names. "
        "Without `covariate_column`, all its other columns are covariates."
    )
