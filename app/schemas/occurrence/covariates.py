"""Points whose coordinates are numbers, or strings for categorical covariates."""

import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import numpy as np

from app.core.arrays import Floats
from app.core.errors import InvalidInputError
from app.schemas.common.base import (
    FLAT_OR_NESTED,
    Label,
    Number,
    bounded_list,
    is_nested,
    make_binary_union,
    one_or_more,
)
from app.schemas.common.points import MAX_DIMENSION, build_points
from app.schemas.process.kernel import MAX_COVARIATES, Covariates

type Levels = Mapping[int, Sequence[str]]

_DECIMAL_NUMBER = re.compile(r"[+-]?\d*[.,]\d+([eE][+-]?\d+)?")
_MISSING_LEVELS = {"", "NA", "NaN", "nan", "null", "NULL"}
# In fewer observations, a category may have no repeated level.
_MIN_IDENTIFIER_COUNT = 5


def _starts_with_text(points: object) -> bool:
    first = points[0] if isinstance(points, list) and points else points
    return any(isinstance(value, str) for value in (first if isinstance(first, list) else [first]))


_Value = Annotated[Number | Label, make_binary_union(lambda value: isinstance(value, str))]
_TextPoints = Annotated[
    Annotated[list[Label], one_or_more(MAX_COVARIATES)]
    | Annotated[list[Annotated[list[_Value], bounded_list(MAX_DIMENSION)]], bounded_list(MAX_COVARIATES)],
    FLAT_OR_NESTED,
]
# The first point selects the branch, so numeric points need no Python call for each value.
MixedPoints = Annotated[Covariates | _TextPoints, make_binary_union(_starts_with_text)]


def find_levels(points: Sequence[Any], pointer: str) -> Levels:
    """Return the sorted levels of each coordinate that is a string in the first point."""
    if not _starts_with_text(points):
        return {}
    levels = {}
    for axis, values in enumerate(_split_coordinates(points, pointer)):
        if isinstance(values[0], str):
            levels[axis] = sorted({value for value in values if isinstance(value, str)})
            _validate_levels(levels[axis], len(values), axis, pointer)
    return levels


def encode_points(points: Sequence[Any], levels: Levels, pointer: str) -> Floats:
    """Return an array (dimension, points), in which a categorical coordinate is an index into its `levels`."""
    if not levels and not _starts_with_text(points):
        return build_points(points, pointer)
    coordinates = _split_coordinates(points, pointer)
    encoded = np.empty((len(coordinates), len(points)))
    for axis, values in enumerate(coordinates):
        codes = {name: code for code, name in enumerate(levels.get(axis, ()))}
        for index, value in enumerate(values):
            if value not in codes if codes else isinstance(value, str):
                expected = f"one of the levels {list(codes)}" if codes else "a number"
                raise InvalidInputError(f"{pointer}/{index}", f"Covariate {axis} is {value!r}. Give {expected}.")
        encoded[axis] = [codes[value] for value in values] if codes else values
    return encoded


def decode_points(points: Floats, levels: Levels, as_lists: bool) -> Any:
    """Invert `encode_points`. The result is a float array without `levels`, and otherwise an object array."""
    decoded: Any = points.astype(object) if levels else points
    for axis, names in levels.items():
        decoded[axis] = np.array(names, dtype=object)[points[axis].astype(np.int64)]
    return np.ascontiguousarray(decoded.T if as_lists else decoded[0])


def _split_coordinates(points: Sequence[Any], pointer: str) -> list[Sequence[Any]]:
    if not is_nested(points):
        return [points]
    for index, point in enumerate(points):
        if len(point) != len(points[0]):
            raise InvalidInputError(
                f"{pointer}/{index}", f"This point has {len(point)} values. Give {len(points[0])}, as in the first."
            )
    return list(zip(*points, strict=True))


def _validate_levels(names: list[str], value_count: int, axis: int, pointer: str) -> None:
    """Reject strings that are missing values, quoted measurements or identifiers."""
    if missing := _MISSING_LEVELS.intersection(names):
        cause = f"has the missing value {min(missing)!r}. Remove those observations, or name the level"
    elif 2 * sum(bool(_DECIMAL_NUMBER.fullmatch(name)) for name in names) > len(names):
        cause = f"has numbers in quotes, such as {names[0]!r}, and strings are categorical. Remove the quotes"
    elif len(names) == value_count >= _MIN_IDENTIFIER_COUNT:
        cause = "is text with no repeated level, so it cannot predict. Remove it, or send numbers without quotes"
    else:
        return
    raise InvalidInputError(pointer, f"Covariate {axis} {cause}.")
