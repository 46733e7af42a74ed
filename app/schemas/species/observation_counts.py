"""`data.by_observation`, which `/v1/tally` returns and `/v1/forecast` reads."""

from typing import Annotated

import numpy as np
from pydantic import Field

from app.core.arrays import Floats
from app.core.errors import InvalidInputError
from app.core.limits import MAX_FEATURES
from app.engine.data.frequency_counts import FrequencyCounts
from app.engine.data.observation_counts import ObservationCounts, make_class_bounds
from app.schemas.common.base import ObservationCount, RequestModel, bounded_list, one_or_more

_MAX_GROUPS, _MAX_CLASSES = 100_000, 64
# Accepts means that a client rounded to four decimals, as R's jsonlite does.
_ROUNDING_TOLERANCE = 1e-3

Means = Annotated[list[Annotated[float, Field(ge=0, le=MAX_FEATURES)]], one_or_more(_MAX_GROUPS)]
Covariances = Annotated[
    list[Annotated[float, Field(ge=-(MAX_FEATURES**2), le=MAX_FEATURES**2)]], bounded_list(_MAX_CLASSES)
]


class ObservationGroups(RequestModel):
    """Groups of similar observations, of which `/v1/tally` makes at most 250. Each vector has one item per group."""

    observations: Annotated[list[ObservationCount], one_or_more(_MAX_GROUPS)] = Field(
        description="The number of observations in the group."
    )
    features: Means = Field(description="The mean number of features in one of these observations.")
    uniques: Means = Field(description="The mean number of those that occur in no other observation.")
    duplicates: Means = Field(description="The mean number of those that occur in exactly one other observation.")
    class_covariance: Annotated[list[Covariances], bounded_list(_MAX_CLASSES)] | None = Field(
        None,
        description="The covariance matrix, between observations, of their numbers of features with an incidence of 1, "
        "2, 3, 4–5, 6–7, 8–11, 12–15 and so on. `/v1/diversity` uses it to allow for features that occur together.",
    )

    def build_counts(self, counts: FrequencyCounts) -> ObservationCounts:
        """Return the engine's form of the groups, after checking that their sums agree with `counts`."""
        group_sizes, (singletons, doubletons) = np.array(self.observations), counts.get_rare_counts(2)
        expected_totals = {
            "observations": counts.sample_size,
            "features": counts.occurrence_count,
            "uniques": singletons,
            "duplicates": 2 * doubletons,
        }
        for name, expected_total in expected_totals.items():
            values, pointer = np.array(getattr(self, name)), f"/data/by_observation/{name}"
            if len(values) != len(group_sizes):
                raise InvalidInputError(
                    pointer, f"{name} has {len(values)} items. Give {len(group_sizes)}, one for each group."
                )
            is_mean = name != "observations"
            total = values @ group_sizes if is_mean else values.sum()
            tolerance = _ROUNDING_TOLERANCE * group_sizes.sum() if is_mean else 0
            if abs(total - expected_total) > tolerance:
                raise InvalidInputError(
                    pointer,
                    f"The total of {name} is {total:.15g}, but the rest of the data give {expected_total:.15g}. "
                    "Tally the table again, or omit by_observation.",
                )
        features, uniques, duplicates = map(np.array, (self.features, self.uniques, self.duplicates))
        return ObservationCounts(group_sizes, features, uniques, duplicates, self._build_covariance(counts.sample_size))

    def _build_covariance(self, observation_count: int) -> Floats | None:
        if self.class_covariance is None:
            return None
        class_count = len(make_class_bounds(observation_count))
        if {len(self.class_covariance), *map(len, self.class_covariance)} != {class_count}:
            raise InvalidInputError(
                "/data/by_observation/class_covariance",
                f"For {observation_count} observations, class_covariance must have {class_count} rows of "
                f"{class_count} numbers. Tally the table again, or omit class_covariance.",
            )
        return np.array(self.class_covariance)
