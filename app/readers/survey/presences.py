"""The sparse matrix of observations and features to which every layout is reduced."""

from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from app.core.arrays import Bools, Floats, Ints
from app.core.cancellation import checkpoint
from app.core.errors import TableParseError
from app.core.limits import MAX_MAGNITUDE
from app.readers.errors import quote_text
from app.readers.limits import PREVIEW_LENGTH
from app.readers.survey.events import Events
from app.readers.survey.keys import reindex_selection


@dataclass
class Presences:
    """The features that occur in a table, and where.

    Attributes:
        incidences: For each feature, the number of observations in which it is present.
        totals: For each feature, its sum; None if some presence has no amount.
        matrix: A CSR array of amounts, observations × features; None for a list of frequencies.
        names: The observations' names; None if they are only numbered.
        observation_indices: The observation, or -1, of each row read, or of each column if observations are columns.
        events: A Darwin Core archive's sampling events, and the observation of each.
        filtered_names: The observations that `where` dropped, if the table may omit observations that have no
            feature, as a long table does unless it has a row for one. Otherwise None.
    """

    observation_count: int
    labels: list[str]
    incidences: Ints
    totals: Floats | None
    source: dict[str, Any]
    matrix: Any = None
    names: list[str] | None = None
    observation_indices: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    events: tuple[Events, Ints] | None = None
    filtered_names: list[str] | None = None
    covariates: Any = None
    keeps_absent_features: bool = False

    @classmethod
    def from_matrix(
        cls,
        matrix: Any,
        names: list[str] | None,
        labels: list[str],
        observation_indices: Ints,
        source: dict[str, Any],
        *,
        has_amounts: bool,
        keeps_absent_features: bool = False,
    ) -> Self:
        """Count the features of a CSR array that stores no zero and no duplicate, and complete `source`."""
        totals = np.ones(matrix.shape[0]) @ matrix
        if (totals > MAX_MAGNITUDE).any():
            label = quote_text(labels[(totals > MAX_MAGNITUDE).argmax()])
            raise TableParseError("/file", f"The total of {label} is above {MAX_MAGNITUDE:g}. Use a larger unit.")
        incidences = np.zeros(len(labels), np.int64)
        # `bincount` would copy the indices.
        np.add.at(incidences, matrix.indices, 1)
        presences = cls(
            matrix.shape[0],
            labels,
            incidences,
            totals if has_amounts else None,
            source,
            matrix,
            names,
            observation_indices,
            keeps_absent_features=keeps_absent_features,
        )
        source["absent_features"] = 0
        if not keeps_absent_features:
            presences._remove_absent_features()
        presences._update_previews()
        return presences

    @property
    def observation_names(self) -> list[str]:
        """`names`, or else the observations' numbers from 1."""
        return self.names or [str(index + 1) for index in range(self.observation_count)]

    @property
    def row(self) -> Ints:
        """The observation of each presence."""
        return np.repeat(np.arange(self.observation_count), np.diff(self.matrix.indptr))

    @property
    def column(self) -> Ints:
        """The feature of each presence."""
        return np.asarray(self.matrix.indices, np.int64)

    @property
    def outline(self) -> dict[str, object]:
        """The previews, for the `table` member of a problem document."""
        return {name: self.source[name] for name in ("first_observations", "first_features")}

    def count_features_by_observation(self, class_indicators: csr_array) -> csr_array:
        """Count each observation's features in each class. `class_indicators` has shape (features, classes)."""
        checkpoint()
        matrix = self.matrix
        presences = csr_array((np.ones(matrix.nnz, np.int32), matrix.indices, matrix.indptr), matrix.shape)
        return csr_array(presences @ class_indicators)

    def select_observations(self, is_selected: Bools) -> None:
        """Keep only the selected observations, and remove the features that none of them has."""
        if is_selected.all():
            return
        self.names = list(compress(self.observation_names, is_selected.tolist()))
        self.observation_count = len(self.names)
        self.matrix = self.matrix[is_selected]
        self.incidences = np.bincount(self.matrix.indices, minlength=len(self.labels))
        if self.totals is not None:
            self.totals = np.ones(self.observation_count) @ self.matrix
        self.observation_indices = reindex_selection(self.observation_indices, is_selected)
        if self.events:
            self.events = (self.events[0], reindex_selection(self.events[1], is_selected))
        if not self.keeps_absent_features:
            self._remove_absent_features()
        self._update_previews()

    def append_empty_observations(self, names: list[str]) -> None:
        """Add observations that have no feature."""
        self.names = [*self.observation_names, *names]
        self.observation_count = len(self.names)
        self.matrix.resize(self.observation_count, len(self.labels))
        self._update_previews()

    def extract_group(self, is_member: Bools) -> Presences:
        """Return the presences of some observations, leaving these unchanged."""
        group = replace(self, source=dict(self.source), observation_indices=np.zeros(0, np.int64), events=None)
        group.select_observations(is_member)
        return group

    def _remove_absent_features(self) -> None:
        occurs = self.incidences > 0
        if not occurs.all():
            self.source["absent_features"] += int(np.count_nonzero(~occurs))
            self.matrix = self.matrix[:, occurs]
            self.labels = list(compress(self.labels, occurs.tolist()))
            self.incidences = self.incidences[occurs]
            self.totals = None if self.totals is None else self.totals[occurs]

    def _update_previews(self) -> None:
        numbers = [str(index + 1) for index in range(min(self.observation_count, PREVIEW_LENGTH))]
        self.source["first_observations"] = (self.names or numbers)[:PREVIEW_LENGTH]
        self.source["first_features"] = self.labels[:PREVIEW_LENGTH]
