"""The `data` of a survival request."""

from collections.abc import Collection, Sequence
from typing import Annotated, Any

import numpy as np
from pydantic import Field, WithJsonSchema

from app.core.arrays import Array, Floats
from app.core.cancellation import checkpoint
from app.core.errors import InvalidInputError, LimitExceededError
from app.core.limits import MAX_LABEL_LENGTH, MAX_MAGNITUDE
from app.engine.data.design_matrix import MAX_TERMS, Factor, format_level
from app.engine.data.lifetimes import MAX_CAUSES, MAX_ROWS, Lifetimes
from app.engine.data.names import format_names
from app.schemas.common.base import ACCEPTS_ARRAY, Label, NonNegative, RequestModel, one_or_more
from app.schemas.common.data_columns import Name, encode_labels

MAX_GROUPS = 1000
_DEFAULT_GROUP = "all"

# These are checked in bulk, since a union would be slow for each of a million rows.
Event = Annotated[
    float, Field(strict=False), WithJsonSchema({"anyOf": [{"type": "integer", "enum": [0, 1]}, {"type": "boolean"}]})
]
SubjectCount = Annotated[float, WithJsonSchema({"type": "integer", "minimum": 0})]
CovariateValue = Annotated[
    object, WithJsonSchema({"anyOf": [{"type": "number"}, {"type": "string"}, {"type": "boolean"}]})
]
CovariateColumn = Annotated[list[CovariateValue], one_or_more(MAX_ROWS), ACCEPTS_ARRAY]


class SurvivalData(RequestModel):
    """Lists with one item for each row. A row is one subject, unless `count` or `subject` is given."""

    time: Annotated[list[NonNegative], one_or_more(MAX_ROWS), ACCEPTS_ARRAY] = Field(
        description="The time of the event or of censoring."
    )
    event: Annotated[list[Event], one_or_more(MAX_ROWS), ACCEPTS_ARRAY] | None = Field(
        None, description="1 or true for an event; 0 or false for a censored time. Required unless `cause` is given."
    )
    entry: Annotated[list[NonNegative], one_or_more(MAX_ROWS), ACCEPTS_ARRAY] | None = Field(
        None, description="The row is at risk after this time. By default every row is at risk at time 0 too."
    )
    group: Annotated[list[Name], one_or_more(MAX_ROWS)] | None = Field(
        None, description=f"Each group gets a curve. By default there is one group, named `{_DEFAULT_GROUP}`."
    )
    count: Annotated[list[SubjectCount], one_or_more(MAX_ROWS), ACCEPTS_ARRAY] | None = Field(
        None, description="The number of subjects that the row stands for."
    )
    subject: Annotated[list[Name], one_or_more(MAX_ROWS)] | None = Field(
        None, description="Rows of one subject are disjoint intervals (`entry`, `time`], whose covariates may differ."
    )
    cause: Annotated[list[Name | None], one_or_more(MAX_ROWS)] | None = Field(
        None, description="For competing risks: a label for each row with an event, and null for a censored row."
    )
    covariates: dict[Label, CovariateColumn] | None = Field(
        None,
        max_length=MAX_TERMS,
        description="A list for each covariate. Text is categorical, as is any covariate named in `categorical`.",
    )

    def build(self, categorical: Collection[str], start: float, anchor_times: Sequence[float]) -> Lifetimes:
        """Return the validated engine data. The arguments after `categorical` are as in `Lifetimes`."""
        row_count, covariates = len(self.time), self.covariates or {}
        if unknown := [name for name in categorical if name not in covariates]:
            detail = (
                f"{unknown[0]!r} is not a covariate. The covariates are: {format_names(list(covariates)) or 'none'}."
            )
            raise InvalidInputError("/categorical", detail)
        cause = self._encode_causes()
        if self.event is not None:
            event: Array = np.asarray(self.event)
        elif cause:
            event = cause.codes >= 0
        else:
            raise InvalidInputError("/data/event", "This field is required. Give 1 for an event, and 0 if censored.")
        count: Array = np.ones(row_count) if self.count is None else np.asarray(self.count)
        group = Factor(np.zeros(row_count, np.int64), [_DEFAULT_GROUP])
        return Lifetimes(
            np.asarray(self.time),
            event,
            entry=np.full(row_count, -np.inf) if self.entry is None else np.asarray(self.entry),
            count=count,
            group=_encode_factor(self.group, "group", MAX_GROUPS) if self.group else group,
            cause=cause,
            subject=_encode_factor(self.subject, "subject", MAX_ROWS) if self.subject else None,
            covariates={
                name: _encode_covariate(name, values, is_categorical=name in categorical)
                for name, values in covariates.items()
            },
            start=start,
            anchor_times=anchor_times,
        )

    def _encode_causes(self) -> Factor | None:
        if self.cause is None:
            return None
        labeled = _encode_factor([label for label in self.cause if label is not None], "cause", MAX_CAUSES)
        codes = np.full(len(self.cause), -1)
        codes[[label is not None for label in self.cause]] = labeled.codes
        if "" in labeled.levels:
            raise InvalidInputError(
                f"/data/cause/{self.cause.index('')}", "This label is empty. Give null if censored."
            )
        return Factor(codes, labeled.levels)


def _encode_factor(labels: Sequence[str], field: str, max_count: int) -> Factor:
    levels, codes = encode_labels(labels, field, max_count, "Merge some, or send fewer.")
    return Factor(codes, levels)


def _encode_covariate(name: str, values: list[Any] | Array, *, is_categorical: bool) -> Floats | Factor:
    """Return numbers or a factor. Numeric levels are sorted, and text levels are in order of first appearance."""
    checkpoint()
    pointer = "/data/covariates/" + name.replace("~", "~0").replace("/", "~1")

    def reject(index: int, problem: str) -> InvalidInputError:
        return InvalidInputError(f"{pointer}/{index}", f"Covariate {name!r} at index {index} {problem}")

    types = {float} if isinstance(values, np.ndarray) and values.dtype == float else set(map(type, values))
    if types - {int, float, bool, str} or (str in types and "" in values):
        index = next(i for i, value in enumerate(values) if not isinstance(value, float | int | str) or value == "")
        raise reject(index, "is missing, or is neither a number nor text. Impute it, or remove that row.")
    if str not in types:
        numbers = np.asarray(values, float)
        if (is_too_large := np.abs(numbers) > MAX_MAGNITUDE).any():
            raise reject(int(is_too_large.argmax()), f"exceeds {MAX_MAGNITUDE:g}. Use a larger unit.")
        if not is_categorical:
            return numbers
        distinct, codes = np.unique(numbers, return_inverse=True)
        _check_level_count(name, pointer, len(distinct))
        return Factor(codes, list(map(format_level, distinct)))
    if len(types) > 1:
        if not is_categorical:
            is_text = np.array([isinstance(value, str) for value in values])
            index = int((is_text != (is_text.mean() > 0.5)).argmax())
            raise reject(index, "mixes text with numbers. Correct it, or name the covariate in `categorical`.")
        values = list(map(format_level, values))
    levels, codes = encode_labels(list(values), "covariates", len(values), "")
    _check_level_count(name, pointer, len(levels))
    if too_long := [index for index, level in enumerate(levels) if len(level) > MAX_LABEL_LENGTH]:
        raise reject(int((codes == too_long[0]).argmax()), f"exceeds {MAX_LABEL_LENGTH:,} characters. Shorten it.")
    return Factor(codes, levels)


def _check_level_count(name: str, pointer: str, level_count: int) -> None:
    if level_count > MAX_TERMS:
        detail = f"Covariate {name!r} has {level_count:,} levels, and the limit is {MAX_TERMS}. Merge some, or omit it."
        raise LimitExceededError(pointer, detail)
