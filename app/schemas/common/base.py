"""The base models and field types of every schema."""

from collections.abc import Callable, Iterable, Sequence
from typing import Annotated, Any, get_args

import numpy as np
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    GetCoreSchemaHandler,
    GetPydanticSchema,
    Tag,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)
from pydantic_core import CoreSchema

from app.core.cancellation import checkpoint
from app.core.errors import InvalidInputError
from app.core.limits import MAX_LABEL_LENGTH, MAX_MAGNITUDE, MAX_OBSERVATIONS, MIN_MAGNITUDE

MAX_SAFE_INTEGER = 2**53 - 1
_MAX_FIELD_COUNT = 64
_CHECKPOINT_LIST_LENGTH = 50_000


class RequestModel(BaseModel):
    """An object in a request. It is strict, so `true` and "1" are not numbers, and it rejects NaN and infinity."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False, frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _validate_field_count(cls, fields: Any) -> Any:
        return validate_field_count(fields, cls.model_fields)


def validate_field_count(fields: Any, known_names: Iterable[str]) -> Any:
    """Reject an object with very many fields at once: pydantic would build an error for each unknown one."""
    if isinstance(fields, dict) and len(fields) > _MAX_FIELD_COUNT:
        raise ValueError(f"{len(fields)} fields are too many; send only {', '.join(known_names)}")
    return fields


class ResponseModel(BaseModel):
    """An object in a response. These models only document: the encoders write directly from arrays."""

    model_config = ConfigDict(extra="forbid")


def _convert_integral_float(value: object) -> object:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _wrap_in_list(value: object) -> object:
    if not isinstance(value, list):
        return [value]
    if len(value) > _CHECKPOINT_LIST_LENGTH:
        # Validating the list will hold the GIL.
        checkpoint()
    return value


def bounded_list(max_length: int, min_length: int = 1) -> Any:
    """Annotate a list with bounds on its length. Validation stops at the first invalid item, so the error is small."""
    return Field(min_length=min_length, max_length=max_length, fail_fast=True)


# JSON has one number type, so 1e6 and 3.0 are integers. It goes last: Annotated[int, Field(ge=1), INTEGRAL_FLOAT].
INTEGRAL_FLOAT = BeforeValidator(_convert_integral_float)
Number = Annotated[float, Field(ge=-MAX_MAGNITUDE, le=MAX_MAGNITUDE)]
NonNegative = Annotated[float, Field(ge=0, le=MAX_MAGNITUDE)]
Positive = Annotated[float, Field(ge=MIN_MAGNITUDE, le=MAX_MAGNITUDE)]
Label = Annotated[str, Field(max_length=MAX_LABEL_LENGTH)]
ObservationCount = Annotated[int, Field(ge=1, le=MAX_OBSERVATIONS), INTEGRAL_FLOAT]
Count = Annotated[int, Field(ge=1, le=10**15), INTEGRAL_FLOAT]


def is_sparse_array(value: object) -> bool:
    """Return whether `value` is a SciPy sparse array, without importing `scipy.sparse`."""
    return hasattr(value, "tocoo")


def _pass_array_through(value: object, validate: ValidatorFunctionWrapHandler) -> object:
    return value if isinstance(value, np.ndarray) or is_sparse_array(value) else validate(value)


# Lets a reader's array stand for a list, unvalidated: the engine's data class checks its size and values.
# JSON cannot contain an array, so it is validated as usual. It goes last: Annotated[list[Number], ..., ACCEPTS_ARRAY].
ACCEPTS_ARRAY = WrapValidator(_pass_array_through)


def one_or_more(max_length: int, min_length: int = 1) -> GetPydanticSchema:
    """Annotate a bounded list for which a single item may stand, as R clients send it."""

    def build_schema(source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        bounded: Any = Annotated[source, bounded_list(max_length, min_length)]
        validator = BeforeValidator(_wrap_in_list, json_schema_input_type=bounded | get_args(source)[0])
        return handler.generate_schema(Annotated[bounded, validator])

    return GetPydanticSchema(build_schema)


def make_binary_union(is_second: Callable[[Any], bool]) -> GetPydanticSchema:
    """Annotate a union of two types that `is_second` discriminates, so that an invalid value gets a single error."""

    def build_schema(source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        first, second = get_args(source)
        branches: Any = Annotated[first, Tag("first form")] | Annotated[second, Tag("second form")]
        discriminator = Discriminator(lambda value: "second form" if is_second(value) else "first form")
        return handler.generate_schema(Annotated[branches, discriminator])

    return GetPydanticSchema(build_schema)


def is_nested(value: object) -> bool:
    """Return whether `value` is a list whose first item is a list."""
    return isinstance(value, list) and bool(value) and isinstance(value[0], list)


NUMBER_OR_LIST = make_binary_union(lambda value: isinstance(value, list))
NUMBER_OR_OBJECT = make_binary_union(lambda value: isinstance(value, dict | RequestModel))
FLAT_OR_NESTED = make_binary_union(is_nested)


def require_increasing(values: Sequence[float], pointer: str) -> None:
    """Raise an error at the first of `values` that does not exceed its predecessor."""
    invalid_indices = 1 + np.flatnonzero(np.diff(values) <= 0)
    if len(invalid_indices):
        detail = "These numbers must increase. Sort them and remove duplicates."
        raise InvalidInputError(f"{pointer}/{invalid_indices[0]}", detail)
