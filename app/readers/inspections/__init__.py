"""Reads a table of inspection readings, in the long layout or either wide one."""

from typing import Any

from app.engine.data.inspections import MAX_READING_COUNT
from app.readers import read_table
from app.readers.errors import attach_table_outline
from app.readers.inspections.long_layout import read_long_table
from app.readers.inspections.records import InspectionsForm
from app.readers.inspections.wide_layouts import find_wide_layout, read_times_in_columns, read_units_in_columns

__all__ = ["read_inspections"]


def read_inspections(form: InspectionsForm, max_bytes: int) -> dict[str, Any]:
    """Return the members of the request's `data`, and `source`."""
    headings = [form.unit_column, form.time_column, form.reading_column, *form.stress_column]
    table = read_table(form, max_bytes, headings, max_rows=MAX_READING_COUNT)
    with attach_table_outline(table.header.outline):
        if form.layout is None and (error := find_wide_layout(table, form)):
            raise error
        readers = {"units_in_columns": read_units_in_columns, "times_in_columns": read_times_in_columns}
        records = readers.get(form.layout or "long", read_long_table)(table, form)
        if form.single_unit:
            records = records._replace(unit=None)
        return records.build_data(table.describe_source())
