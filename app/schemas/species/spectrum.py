"""`data.spectrum`: frequency counts, whose size does not depend on the number of features."""

from typing import Annotated

import numpy as np
from pydantic import Field

from app.core.arrays import Bools, Floats, Ints
from app.core.errors import InvalidInputError, LimitExceededError
from app.core.limits import MAX_FEATURES, MAX_OBSERVATIONS
from app.schemas.common.base import RequestModel, one_or_more

MAX_SPECTRUM_FEATURES = 10**9

# Validated as floats and then in bulk, because a validator call for each integer would dominate a forecast's time.
IntegerCount = Annotated[float, Field(ge=0, le=float(MAX_OBSERVATIONS), json_schema_extra={"type": "integer"})]
IntegerCounts = Annotated[list[IntegerCount], one_or_more(MAX_FEATURES, 0)]


class Spectrum(RequestModel):
    """`feature_counts[i]` features were each observed `frequencies[i]` times. A frequency of 0 is dropped."""

    frequencies: IntegerCounts = Field(
        description="Distinct values r, in any order: incidences with `observations`, and abundances without it."
    )
    feature_counts: IntegerCounts = Field(description="For each r, the number of features with that frequency.")

    def get_observed_counts(self, observation_count: int | None) -> tuple[Ints, Ints]:
        """Return the positive frequencies in increasing order, and their positive feature counts."""
        frequencies, feature_counts = np.array(self.frequencies), np.array(self.feature_counts)
        if len(feature_counts) != len(frequencies):
            raise InvalidInputError(
                "/data/spectrum/feature_counts",
                f"feature_counts has {len(feature_counts)} items. Give {len(frequencies)}, one for each frequency.",
            )
        validate_items(
            "spectrum/frequencies",
            frequencies,
            frequencies % 1 == 0,
            "A frequency is a number of occurrences, not a proportion. Give an integer.",
        )
        validate_items(
            "spectrum/feature_counts",
            feature_counts,
            feature_counts % 1 == 0,
            "It is a number of features, not a proportion. Give an integer, rounding an expected count.",
        )
        order = np.argsort(frequencies, kind="stable")
        is_first = np.ones(len(order), dtype=bool)
        is_first[order[1:]] = np.diff(frequencies[order]) > 0
        validate_items("spectrum/frequencies", frequencies, is_first, "It is repeated. List each frequency once.")
        is_observed = (frequencies > 0) & (feature_counts > 0)
        if observation_count is not None:
            validate_items(
                "spectrum/frequencies",
                frequencies,
                (frequencies <= observation_count) | ~is_observed,
                f"It exceeds observations, which is {observation_count}. For allele counts, set observations to the "
                "number of chromosomes. For counts of individuals, omit observations.",
            )
        if (total := feature_counts[is_observed].sum()) > MAX_SPECTRUM_FEATURES:
            raise LimitExceededError(
                "/data/spectrum/feature_counts",
                f"There are {total:.5g} features, and the limit is {MAX_SPECTRUM_FEATURES:g}. "
                "Send the spectrum of a subset of them, such as one chromosome.",
            )
        order = order[is_observed[order]]
        return frequencies[order].astype(np.int64), feature_counts[order].astype(np.int64)


def validate_items(path: str, values: Floats, is_valid: Bools, requirement: str) -> None:
    """Raise an error for the first invalid item of the list at `path` within `data`."""
    if not is_valid.all():
        index, name = is_valid.argmin(), path.rpartition("/")[2]
        raise InvalidInputError(f"/data/{path}/{index}", f"{name}[{index}] is {values[index]:.15g}. {requirement}")
