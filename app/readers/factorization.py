"""Reads a matrix to factorize, and any table of known factors."""

from typing import Any

import numpy as np

from app.core.errors import LevyError, TableParseError
from app.readers.errors import quote_list
from app.readers.matrix import read_matrix
from app.readers.options import Form

_WIDE_LAYOUTS = ("observations_in_rows", "observations_in_columns")


def read_factorization_request(form: Form, max_bytes: int) -> dict[str, Any]:
    """Return the request's `data` and `source`, and its known loadings if the form has a `loadings_file`."""
    data = read_matrix(form, max_bytes)
    fields = {"source": data.pop("source"), "data": data}
    if (content := dict(form)["loadings_file"]) is not None:
        fields |= _read_loadings(type(form), content, data["labels"], max_bytes)
    return fields


def _read_loadings(form_type: Any, content: bytes, labels: list[str], max_bytes: int) -> dict[str, Any]:
    """Read a table of factors in the orientation in which it has most of the data's `labels`."""
    tables, errors = [], []
    for layout in _WIDE_LAYOUTS:
        try:
            tables.append(read_matrix(form_type(file=content, layout=layout), max_bytes))
        except LevyError as error:
            errors.append(error)
    tables.sort(key=lambda table: -len(set(labels).intersection(table["labels"])))
    if not tables or set(labels).isdisjoint(tables[0]["labels"]):
        cause = errors[0].detail if errors else f"Name the features as the data do: {quote_list(labels, 3)}."
        raise TableParseError("/loadings_file", f"This table has no loadings for the data's features. {cause}")
    table = tables[0]
    if (is_missing := np.isnan(table["matrix"]).any(axis=0)).any():
        label = table["labels"][is_missing.argmax()]
        raise TableParseError("/loadings_file", f"A loading of {label!r} is blank. Give a number, such as 0.")
    fields = {"loadings": table["matrix"], "loading_labels": table["labels"]}
    return fields | ({"factor_names": names} if (names := table["observation_names"]) else {})
