"""Builders of table files, and shortcuts for reading them as `/v1/tally` does."""

import io
import zipfile

import openpyxl
import pytest

from app.core.errors import LevyError
from app.readers.counts import read_counts
from app.schemas.species.tally import TallyForm

LONG_KEYS = {"observation_column": "plot", "feature_column": "species"}


def tally_table(table, layout="observations_in_rows", max_bytes=1 << 28, **fields):
    """Tally text or bytes. The long layout reads the columns plot and species, and a field of None is omitted."""
    content = table.encode() if isinstance(table, str) else table
    fields = {"file": content, "layout": layout} | (LONG_KEYS if layout == "long" else {}) | fields
    return read_counts(TallyForm(**{name: value for name, value in fields.items() if value is not None}), max_bytes)


def read_totals(*arguments, **fields):
    """Return the number of observations, and each feature's incidence and total."""
    data = tally_table(*arguments, **fields)
    counts = zip(data["incidences"].tolist(), data["totals"].tolist(), strict=True)
    return data["observations"], dict(zip(data["labels"], counts, strict=True))


def read_incidences(table, **fields):
    """Return the number of observations, and each feature's incidence. No field has a default."""
    data = tally_table(table, **{"layout": None, "observation_column": None, "feature_column": None} | fields)
    return data["observations"], dict(zip(data["labels"], data["incidences"].tolist(), strict=True))


def follow_remedies(table, message, **fields):
    """Expect an error that matches `message`, and return `read_incidences` for each remedy; None if it fails too."""
    with pytest.raises(LevyError, match=message) as error:
        read_incidences(table, **fields)
    results = []
    for remedy in error.value.members.get("remedies", ()):
        appended = {name: fields.get(name, []) + value for name, value in remedy.items() if name in ("where", "ignore")}
        try:
            results.append(read_incidences(table, **fields | remedy | appended))
        except LevyError:
            results.append(None)
    return results


def make_workbook(**sheets):
    """Build an xlsx file from sheets given as rows, or as cells by reference. Names starting with hidden are hidden."""
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, content in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name.startswith("hidden") else "visible"
        if isinstance(content, dict):
            for reference, value in content.items():
                sheet[reference] = value
        else:
            for row in content:
                sheet.append(row)
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def make_zip(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()
