"""The data of a species sampling model."""

from dataclasses import dataclass
from typing import Literal

from app.core.arrays import Floats
from app.core.errors import InvalidInputError, NonIdentifiableError
from app.engine.data.frequency_counts import FrequencyCounts
from app.engine.data.observation_counts import ObservationCounts

type SamplingUnit = Literal["observations", "individuals"]


@dataclass(frozen=True)
class SpeciesSample:
    """Incidence data (unit `observations`) or abundance data (unit `individuals`).

    An individual is treated as an observation with one feature, so a feature's abundance is its frequency.

    Attributes:
        counts: The frequency counts.
        unit: What `counts.sample_size` counts.
        by_observation: For incidence data, the distribution of rare features over the observations, if known.
    """

    counts: FrequencyCounts
    unit: SamplingUnit = "observations"
    by_observation: ObservationCounts | None = None

    def __post_init__(self) -> None:
        if self.unit == "individuals" and self.counts.occurrence_count != self.counts.sample_size:
            raise InvalidInputError(
                "totals",
                f"The abundances sum to {self.counts.occurrence_count:.15g}, but sample_size is "
                f"{self.counts.sample_size}. For individuals they must be equal.",
            )

    @property
    def class_covariance(self) -> Floats | None:
        """As in `ObservationCounts`, if it is known."""
        return None if self.by_observation is None else self.by_observation.class_covariance

    def find_identifiability_error(self) -> NonIdentifiableError | None:
        """Return the error to raise if the data carry no information on how often features recur."""
        counts, is_abundance = self.counts, self.unit == "individuals"
        if counts.sample_size == 0 and not is_abundance:
            return NonIdentifiableError("data", "There are no data to forecast from. Add data, or give a `process`.")
        if counts.feature_count == 0:
            return NonIdentifiableError(
                "totals" if is_abundance else "incidences",
                "No feature was observed, so none can be forecast. Add observations, or give a `process`.",
            )
        if is_abundance and counts.feature_count == counts.sample_size:
            return NonIdentifiableError(
                "totals",
                "Every total is 1, as in a list of presences, so the number of unseen features is not identifiable. "
                "Give counts of individuals, several observations, or a `process`.",
            )
        if counts.sample_size == 1:
            return NonIdentifiableError(
                "observations",
                "One observation's presences do not identify the number of unseen features. "
                "Add observations, give counts of individuals in totals, or give a `process`.",
            )
        return None
