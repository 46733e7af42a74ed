"""A presence–absence matrix, with covariates for each observation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from app.core.arrays import Floats, Ints
from app.core.errors import InvalidInputError

# The limit on the number of levels of a categorical covariate.
MAX_LEVEL_COUNT = 50


@dataclass(frozen=True, eq=False)
class PresenceData:
    """Validated presences and covariates.

    Attributes:
        presences: Shape (observations, features). Every stored entry is 1.
        covariates: Finite values with shape (dimension, observations).
        labels: The name of each feature.
        levels: The names of the levels of each categorical covariate, by its axis. Its values are indices into them.
    """

    presences: csr_array
    covariates: Floats
    labels: Sequence[str]
    levels: Mapping[int, Sequence[str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.covariates.ndim != 2 or self.covariates.shape[1] != self.observation_count or not self.covariates.size:
            raise InvalidInputError(
                "covariates",
                f"`covariates` has shape {self.covariates.shape}, but must have at least one row, and one column for "
                f"each of the {self.observation_count} observations.",
            )
        if not np.isfinite(self.covariates).all():
            index = np.isfinite(self.covariates).all(axis=0).argmin()
            raise InvalidInputError(f"covariates/{index}", f"Observation {index} has a covariate that is not finite.")
        if len(self.labels) != self.feature_count:
            raise InvalidInputError(
                "labels", f"`labels` has {len(self.labels)} entries, but there are {self.feature_count} features."
            )
        if (self.presences.data != 1).any():
            raise InvalidInputError("presences", "Every stored entry of `presences` must be 1.")
        for axis, names in self.levels.items():
            if len(names) > MAX_LEVEL_COUNT:
                raise InvalidInputError(
                    "covariates",
                    f"Covariate {axis} is categorical with {len(names):,} levels, and the limit is {MAX_LEVEL_COUNT}. "
                    "Merge rare levels, or send numbers without quotes.",
                )
            if not np.isin(self.covariates[axis], np.arange(len(names))).all():
                raise InvalidInputError(
                    "covariates", f"Covariate {axis} is categorical, so its values must be indices below {len(names)}."
                )

    @classmethod
    def from_indices(
        cls,
        rows: Ints,
        columns: Ints,
        covariates: Floats,
        labels: Sequence[str],
        levels: Mapping[int, Sequence[str]] | None = None,
    ) -> Self:
        """Build the data from each presence's observation and feature index. A repeated pair is one presence."""
        presences = csr_array((np.ones(len(rows)), (rows, columns)), shape=(covariates.shape[1], len(labels)))
        presences.data[:] = 1
        return cls(presences, covariates, labels, levels or {})

    @property
    def observation_count(self) -> int:
        return int(self.presences.shape[0])

    @property
    def feature_count(self) -> int:
        return int(self.presences.shape[1])

    @property
    def dimension(self) -> int:
        return len(self.covariates)

    @cached_property
    def incidences(self) -> Floats:
        """The number of observations that contain each feature."""
        return np.asarray(self.presences.sum(axis=0), dtype=float)

    @property
    def numeric_axes(self) -> list[int]:
        """The covariates that are not categorical."""
        return [axis for axis in range(self.dimension) if axis not in self.levels]

    def select_observations(self, indices: Ints) -> Self:
        """Return the data with only the observations at `indices`."""
        return replace(self, presences=csr_array(self.presences[indices]), covariates=self.covariates[:, indices])

    def select_features(self, indices: Ints) -> Self:
        """Return the data with only the features at `indices`."""
        labels = [self.labels[index] for index in indices]
        return replace(self, presences=csr_array(self.presences[:, indices]), labels=labels)
