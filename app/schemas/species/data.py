"""The `data` of a request: counts by feature, as `/v1/tally` returns them."""

from functools import cached_property
from itertools import compress
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from app.core.arrays import Bools, Floats, Ints
from app.core.errors import InvalidInputError, LimitExceededError, UnsupportedError
from app.core.limits import MAX_FEATURES, MAX_OBSERVATIONS
from app.engine.data.frequency_counts import FrequencyCounts
from app.engine.data.species_sample import SamplingUnit, SpeciesSample
from app.schemas.common.base import Label, NonNegative, ObservationCount, RequestModel, one_or_more
from app.schemas.common.data_columns import require_distinct, require_equal_lengths
from app.schemas.species.observation_counts import ObservationGroups
from app.schemas.species.spectrum import IntegerCounts, Spectrum, validate_items

Totals = Annotated[list[NonNegative], one_or_more(MAX_FEATURES, 0)]
Labels = Annotated[list[Label], one_or_more(MAX_FEATURES, 0)]


class SpeciesData(RequestModel):
    """Counts for each feature, as `/v1/tally` returns them, or their `spectrum`. Counts of 0 are dropped."""

    observations: ObservationCount = Field(
        1, description="The number of observations, including those with no feature. Required with `incidences`."
    )
    incidences: IntegerCounts | None = Field(
        None, description="For each feature, the number of observations in which it is present."
    )
    labels: Labels | None = Field(None, description="The features' names.")
    totals: Totals | None = Field(None, description="Each feature's sum over the observations.")
    spectrum: Spectrum | None = Field(
        None,
        description="The number of features with each frequency, in place of `incidences`, `totals` and `labels`. "
        "Without `observations`, the frequencies are counts of individuals.",
    )
    by_observation: ObservationGroups | None = Field(
        None,
        description="The distribution of rare features over the observations. It makes a forecast's intervals "
        "reflect the heterogeneity of the observations.",
    )
    source: dict[str, Any] | None = Field(None, description="How the table was read. Ignored.")

    @property
    def default_unit(self) -> SamplingUnit:
        if self.spectrum is not None:
            return "observations" if self._has_observations else "individuals"
        is_abundance = self.totals is not None and (self.incidences is None or self.observations == 1)
        return "individuals" if is_abundance else "observations"

    def build_sample(self, unit: SamplingUnit) -> SpeciesSample:
        """Return the frequency counts of the incidences, or of the abundances if `unit` is `individuals`."""
        if self.spectrum is not None:
            counts = self._build_spectrum_counts(self.spectrum, unit)
        elif unit == "observations":
            counts = FrequencyCounts.from_frequencies(self.observations, self.get_observed_incidences())
        else:
            totals = self.get_observed_totals(
                "The unit `individuals`", "For other amounts, use the unit `observations`."
            )
            _validate_individual_count("/data/totals", totals.sum(), "use the unit `observations`")
            counts = FrequencyCounts.from_frequencies(int(totals.sum()), totals)
        if unit == "individuals" or self.by_observation is None:
            return SpeciesSample(counts, unit)
        return SpeciesSample(counts, unit, self.by_observation.build_counts(counts))

    def get_observed_incidences(self) -> Ints:
        """Return the incidence of each feature whose count is positive."""
        self._reject_spectrum()
        if self.incidences is not None:
            return self._validated_incidences[self._is_observed].astype(np.int64)
        if self.observations > 1:
            raise InvalidInputError(
                "/data/incidences", "Totals do not give the number of observations with each feature. Add incidences."
            )
        return np.ones(np.count_nonzero(self._is_observed), dtype=np.int64)

    def get_observed_totals(self, purpose: str, alternative: str) -> Floats:
        """Return the positive totals, which must be integers.

        Args:
            purpose: The subject of an error message: what requires the totals.
            alternative: The last sentence of an error message.
        """
        self._reject_spectrum()
        if self.totals is None:
            raise InvalidInputError(
                "/data/totals", f"{purpose} needs each feature's total count. Add totals. {alternative}"
            )
        is_observed, totals = self._is_observed, np.array(self.totals)
        min_totals = 0 if self.incidences is None else self._validated_incidences
        requirement = f"{purpose} needs integer counts, each at least the feature's incidence. {alternative}"
        validate_items("totals", totals, (totals % 1 == 0) & (totals >= min_totals), requirement)
        return totals[is_observed]

    def get_observed_labels(self) -> list[str]:
        """Return the label of each feature whose count is positive. The default is its index in the request."""
        self._reject_spectrum()
        if self.labels is None:
            return [f"feature_{index}" for index in np.flatnonzero(self._is_observed).tolist()]
        labels = list(compress(self.labels, self._is_observed.tolist()))
        require_distinct(labels, self.labels)
        return labels

    def _reject_spectrum(self) -> None:
        if self.spectrum is not None:
            raise UnsupportedError(
                "/data/spectrum",
                "A posterior has a fixed atom for each feature, and a spectrum does not identify features. Send "
                "incidences or totals, or send the spectrum with the process to /v1/forecast.",
            )

    def _build_spectrum_counts(self, spectrum: Spectrum, unit: SamplingUnit) -> FrequencyCounts:
        for name in ("incidences", "totals", "labels"):
            if getattr(self, name) is not None:
                raise InvalidInputError(f"/data/{name}", f"spectrum replaces {name}. Omit one of them.")
        if unit == "observations":
            if not self._has_observations:
                raise InvalidInputError(
                    "/data/observations",
                    "This request needs a spectrum of incidences. Add observations, the sample size.",
                )
            return FrequencyCounts(self.observations, *spectrum.get_observed_counts(self.observations))
        frequencies, feature_counts = spectrum.get_observed_counts(None)
        individual_count = frequencies.astype(float) @ feature_counts
        if self._has_observations and self.observations != individual_count:
            raise InvalidInputError(
                "/data/observations",
                f"observations is {self.observations}, but as abundances the spectrum sums to {individual_count:.15g} "
                "individuals. Omit observations for abundances, or omit unit for incidences.",
            )
        _validate_individual_count("/data/spectrum", individual_count, "add observations if these are incidences")
        return FrequencyCounts(int(individual_count), frequencies, feature_counts)

    @property
    def _has_observations(self) -> bool:
        return "observations" in self.model_fields_set

    @cached_property
    def _validated_incidences(self) -> Floats:
        if not self._has_observations:
            raise InvalidInputError(
                "/data/observations", "Incidences need the number of observations. Add observations."
            )
        incidences: Floats = np.array(self.incidences)
        requirement = (
            f"An incidence is the number of observations with a feature: an integer from 0 to {self.observations}."
        )
        validate_items("incidences", incidences, (incidences % 1 == 0) & (incidences <= self.observations), requirement)
        return incidences

    @cached_property
    def _is_observed(self) -> Bools:
        """Whether each feature's count is positive. Computing it validates that the lists are consistent."""
        if self.incidences is None and self.totals is None:
            raise InvalidInputError(
                "/data/incidences", "The data have no features. Add incidences, totals or spectrum."
            )
        counts = np.array(self.totals) if self.incidences is None else self._validated_incidences
        require_equal_lengths(self, "totals" if self.incidences is None else "incidences", "labels", "totals")
        if self.incidences is not None and self.totals is not None:
            totals = np.array(self.totals)
            requirement = "A total must be 0 exactly where the incidence is 0."
            validate_items("totals", totals, (totals > 0) == (counts > 0), requirement)
        return counts > 0


class DataRequest(RequestModel):
    data: SpeciesData = Field(description="The observations.")


def _validate_individual_count(pointer: str, individual_count: float, alternative: str) -> None:
    if individual_count > MAX_OBSERVATIONS:
        raise LimitExceededError(
            pointer,
            f"There are {individual_count:.5g} individuals, and the limit is {MAX_OBSERVATIONS:g}. "
            f"Send a random subsample of them, or {alternative}.",
        )
