"""Names that differ only in spelling: usually one name typed in two ways, but `Cad` and `cad` are two genes."""

import numpy as np

from app.core.arrays import Ints
from app.readers.delimited.column import Column
from app.readers.errors import attach_remedies, quote_text
from app.readers.values.cells import factorize_cells, make_cells
from app.readers.values.names import fold_spellings


def resolve_spelling_variants(
    column: Column, indices: Ints, names: list[str], is_exact: bool | None, field: str = "exact_names"
) -> tuple[Ints, list[str]]:
    """Return `indices` and `names`, with variants merged under their most frequent spelling unless `is_exact`.

    Args:
        column: The cells of the names.
        indices: Each cell's index into `names`, or -1.
        names: The distinct names.
        is_exact: The value of the form's `field`.
        field: The form field that settles the question.

    Raises:
        TableParseError: There are variants, and `is_exact` is None.
    """
    if is_exact:
        return indices, names
    merged_indices, folded_names = factorize_cells(fold_spellings(make_cells(names)))
    if len(folded_names) == len(names):
        return indices, names
    if is_exact is None:
        first_indices = np.unique(merged_indices, return_index=True)[1]
        variant = int((first_indices[merged_indices] != np.arange(len(names))).argmax())
        first_spelling = names[first_indices[merged_indices[variant]]]
        detail = (
            f"{quote_text(names[variant])} differs from {quote_text(first_spelling)} only in how it is written. "
            f"Set {field} to false to merge such names, or to true to keep them distinct."
        )
        error = column.make_error((indices == variant).argmax(), detail, f"/{field}")
        raise attach_remedies(error, {field: False}, {field: True})
    order = np.argsort(-np.bincount(indices[indices >= 0], minlength=len(names)), kind="stable")
    modal_indices = order[np.unique(merged_indices[order], return_index=True)[1]]
    # The appended entry maps -1 to itself.
    return np.append(merged_indices, np.int32(-1))[indices], [names[index] for index in modal_indices]
