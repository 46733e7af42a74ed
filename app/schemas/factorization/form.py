"""The form that comes with a table to factorize."""

from app.schemas.common.table_form import File, Names, optional, repeated
from app.schemas.species.tally import TallyForm


class FactorizationForm(TallyForm):
    """A table of observations and features, in which a blank or NA is a missing entry."""

    covariate_column: Names = repeated(description="A column of covariates. Repeat the field for each.")
    loadings_file: File | None = optional(
        description="A table of known factors, such as a signature catalogue, with features in its rows or in its "
        "columns. They are matched to the features of `file` by label."
    )
