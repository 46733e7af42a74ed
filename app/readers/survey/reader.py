"""Opens a table of observations and features, and dispatches on its format and layout."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from app.core.errors import InvalidInputError
from app.readers.containers.text import TextSource
from app.readers.containers.uploads import open_upload
from app.readers.delimited.conditions import split_condition
from app.readers.delimited.table import Table
from app.readers.errors import attach_table_outline
from app.readers.options import Form, TableOptions
from app.readers.survey.covariates import read_covariates
from app.readers.survey.layouts import LIST_LAYOUTS, resolve_layout
from app.readers.survey.long import read_long
from app.readers.survey.options import SurveyOptions
from app.readers.survey.presences import Presences
from app.readers.survey.source_formats import SOURCE_FORMATS
from app.readers.survey.vcf import VariantCalls, open_vcf, read_variant_calls
from app.readers.survey.wide import read_list, read_wide


@dataclass(frozen=True)
class Survey:
    """An opened table whose layout is resolved. Each instance is read once."""

    source: TextSource
    table: Table
    options: SurveyOptions
    is_vcf: bool = False

    @classmethod
    def from_source(cls, source: TextSource, options: SurveyOptions, *, has_covariates_file: bool = False) -> Self:
        """Find the header and resolve the layout.

        With `has_covariates_file`, conditions on columns that this table lacks become `covariate_conditions`.
        """
        vcf_table = None if source.schema else open_vcf(source, options)
        requested = [*options.observation_column, *options.feature_column]
        if options.value_column and options.layout != "frequencies":
            requested.append(options.value_column)
        format_headings = [candidate.headings for candidate in SOURCE_FORMATS if not candidate.heading_pattern]
        table = vcf_table or Table(source, options, [requested, *format_headings])
        events = Table(source.events, TableOptions(b"", decimal_mark=options.decimal_mark)) if source.events else None

        def has_column(name: str) -> bool:
            return table.has_column(name) or bool(events and events.has_column(name))

        with attach_table_outline(table.header.outline):
            if has_covariates_file:
                where = [text for text in options.where if has_column(split_condition(text, has_column).column_name)]
                others = [text for text in options.where if text not in where]
                options = replace(options, where=where, covariate_conditions=others)
            if vcf_table:
                return cls(source, table, options, is_vcf=True)
            return cls(source, table, resolve_layout(table, replace(options, events=events)))

    def read_variant_calls(self) -> VariantCalls:
        """Read a VCF, without building a matrix."""
        with attach_table_outline(self.table.header.outline):
            return read_variant_calls(self.source, self.table, self.options)

    def read_presences(self, covariates_file: bytes | None = None, max_bytes: int = 0) -> Presences:
        """Read the presences, and any covariates. `max_bytes` limits the decompressed `covariates_file`."""
        table, options = self.table, self.options
        with attach_table_outline(table.header.outline):
            presences = self.read_variant_calls().to_presences() if self.is_vcf else self._read_layout()
            if options.covariates or covariates_file:
                with attach_table_outline(presences.outline):
                    presences.covariates = read_covariates(presences, table, options, covariates_file, max_bytes)
        return presences

    def _read_layout(self) -> Presences:
        table, options = self.table, self.options
        if options.layout == "spectrum":
            detail = "A spectrum does not say where each feature occurs. Send the table that it came from."
            raise InvalidInputError("/layout", detail)
        read_layout = (
            read_long if options.layout == "long" else read_list if options.layout in LIST_LAYOUTS else read_wide
        )
        presences = read_layout(table, options)
        recognised = {"recognised": options.source_format.name} if options.source_format.name else {}
        presences.source = table.describe_source() | {"layout": options.layout} | recognised | presences.source
        return presences


def open_survey(options: SurveyOptions, max_bytes: int, *, has_covariates_file: bool = False) -> Survey:
    """Open the uploaded file, whose decompressed size `max_bytes` limits."""
    return Survey.from_source(open_upload(options, max_bytes), options, has_covariates_file=has_covariates_file)


def read_presences(
    form: Form, max_bytes: int, covariate_columns: Sequence[str] = (), covariates_file: bytes | None = None
) -> Presences:
    """Read the form's table. `covariate_columns` are looked for in `covariates_file`, and then in the table itself."""
    options = replace(SurveyOptions.from_form(form), covariates=covariate_columns, uses_amounts=False)
    survey = open_survey(options, max_bytes, has_covariates_file=bool(covariates_file))
    return survey.read_presences(covariates_file, max_bytes)
