"""Types and checks that the columns of every route's `data` share."""

from collections import Counter
from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import Field, WithJsonSchema

from app.core.arrays import Ints
from app.core.errors import InvalidInputError, LimitExceededError
from app.core.limits import MAX_LABEL_LENGTH
from app.schemas.common.base import RequestModel

# The label of a group or a unit. A number is converted to text.
Name = Annotated[
    str,
    Field(strict=False, coerce_numbers_to_str=True, max_length=MAX_LABEL_LENGTH),
    WithJsonSchema({"anyOf": [{"type": "string", "maxLength": MAX_LABEL_LENGTH}, {"type": "number"}]}),
]
# Validated as floats, in bulk: a validator call for each of a million integers would block other requests.
Index = Annotated[float, Field(ge=0, le=1e9, json_schema_extra={"type": "integer"})]


def require_equal_lengths(data: RequestModel, reference_field: str, *other_fields: str) -> None:
    """Raise an error if any of `other_fields` is given, and differs in length from `reference_field`."""
    length = len(getattr(data, reference_field))
    for name in other_fields:
        values = getattr(data, name)
        if values is not None and len(values) != length:
            detail = f"There are {len(values)}. Give {length}, as many as `{reference_field}` has."
            raise InvalidInputError(f"/data/{name}", detail)


def encode_labels(labels: Sequence[str], field: str, max_count: int, remedy: str) -> tuple[list[str], Ints]:
    """Return the distinct labels in order of first appearance, and each row's index into them.

    Raises:
        LimitExceededError: If `data.<field>` has more than `max_count` distinct labels.
    """
    indices = {label: index for index, label in enumerate(dict.fromkeys(labels))}
    if len(indices) > max_count:
        detail = f"There are {len(indices):,} {field}s, and the limit is {max_count:,}. {remedy}"
        raise LimitExceededError(f"/data/{field}", detail)
    return list(indices), np.fromiter(map(indices.__getitem__, labels), np.int64, len(labels))


def require_distinct(labels: list[str], all_labels: list[str]) -> None:
    """Raise an error if one of `labels`, a subset of the request's `all_labels`, is empty or repeated."""
    distinct_labels = set(labels)
    if len(distinct_labels) < len(labels) or "" in distinct_labels:
        invalid_label = "" if "" in distinct_labels else Counter(labels).most_common(1)[0][0]
        pointer = f"/data/labels/{all_labels.index(invalid_label)}"
        raise InvalidInputError(pointer, "This label is empty or repeated. Give each feature a distinct label.")


def parse_indices(values: list[float], field: str, count: int) -> Ints:
    """Convert the `Index` values of `data.<field>` to integers, which must be below `count`."""
    indices = np.array(values)
    is_invalid = (indices % 1 != 0) | (indices >= count)
    if is_invalid.any():
        position = int(is_invalid.argmax())
        raise InvalidInputError(
            f"/data/{field}/{position}",
            f"`{field}` has the value {indices[position]:.15g}. Give a zero-based integer index below {count}.",
        )
    return indices.astype(np.int64)
