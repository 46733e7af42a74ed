"""The request of `/v1/forecast`."""

from typing import Annotated

import numpy as np
from pydantic import Field

from app.core.errors import UnsupportedError
from app.core.limits import MAX_OBSERVATIONS
from app.engine.data.frequency_counts import FrequencyCounts
from app.engine.data.species_sample import SamplingUnit, SpeciesSample
from app.engine.models.species.forecast import ForecastOptions, make_default_sizes
from app.engine.models.species.likelihood import BetaParameters
from app.engine.models.species.supplied_process import FixedAtomSummary, SuppliedProcess
from app.engine.processes.process import FixedAtoms
from app.schemas.common.base import INTEGRAL_FLOAT, Count, ObservationCount, RequestModel, bounded_list, one_or_more
from app.schemas.common.estimate import DEFAULT_LEVEL, Level
from app.schemas.process.kinds import AnyProcess, BetaProcess, PipedRequest
from app.schemas.species.data import SpeciesData

MAX_ADDITIONAL_SIZES = 1000
MAX_TIMES_SEEN = 100

AdditionalSize = Annotated[int, Field(ge=0, le=MAX_OBSERVATIONS), INTEGRAL_FLOAT]
CovarianceRow = Annotated[list[Annotated[float, Field(ge=-1e6, le=1e6)]], bounded_list(3, 3)]


class ForecastRequest(PipedRequest):
    data: SpeciesData | None = Field(None, description="The observations so far. Optional with a `process`.")
    unit: SamplingUnit | None = Field(
        None,
        description="The sampling unit. `individuals` uses abundances, and is the default if the data "
        "are totals alone, one observation with totals, or a spectrum without `observations`.",
    )
    more: Annotated[list[AdditionalSize], one_or_more(MAX_ADDITIONAL_SIZES)] | None = Field(
        None, description="Numbers of further units. The default is 15 steps up to 3 times the sample size."
    )
    level: Level = DEFAULT_LEVEL
    target_coverage: float | None = Field(None, gt=0, lt=1, description="Requests the `effort` that reaches it.")
    times_seen: Annotated[list[ObservationCount], one_or_more(MAX_TIMES_SEEN)] | None = Field(
        None, description="For each r, requests the number of new features that will be observed exactly r times."
    )
    pool_size: Count | None = Field(
        None, description="A known upper bound on the number of features, observed and unseen, such as 20,000 genes."
    )
    process: AnyProcess | None = Field(None, description="A known beta process. By default it is estimated.")
    process_is_known: bool = Field(False, description="Treats `process` as exact even if it is a fit.")
    covariance: Annotated[list[CovarianceRow], bounded_list(3, 3)] | None = Field(
        None, description="Part of a response of `/v1/fit` that is sent unchanged."
    )

    def build_sample(self) -> SpeciesSample:
        if self.data is None:
            sample = SpeciesSample(FrequencyCounts.from_frequencies(0, np.zeros(0)), self.unit or "observations")
        elif self._has_exact_process and self.data.incidences is not None:
            sample = self.data.build_sample(self.unit or "observations")
        else:
            sample = self.data.build_sample(self.unit or self.data.default_unit)
        if self._has_exact_process and sample.unit == "individuals":
            raise UnsupportedError(
                "/process", "A beta process describes presences in observations. Omit process to forecast individuals."
            )
        return sample

    def build_options(self, sample: SpeciesSample) -> ForecastOptions:
        return ForecastOptions(
            additional_sizes=np.array(self.more) if self.more else make_default_sizes(sample.counts.sample_size),
            level=self.level,
            frequencies=None if self.times_seen is None else np.array(self.times_seen),
            target_coverage=self.target_coverage,
            process=self._build_process(),
            pool_size=self.pool_size,
        )

    @property
    def _has_exact_process(self) -> bool:
        """Whether `process` is given as exact, and not as part of a response of `/v1/fit`."""
        is_fit = any(field is not None for field in (self.log_likelihood, self.intervals, self.covariance))
        return self.process is not None and (self.process_is_known or bool(self.process.fixed_atoms) or not is_fit)

    def _build_process(self) -> SuppliedProcess | None:
        if self.process is None:
            return None
        process = self.process.build()
        if not isinstance(self.process, BetaProcess):
            raise UnsupportedError(
                "/process/kind",
                f"kind is {self.process.kind}, but a forecast needs `beta`. Give that, or omit process.",
            )
        if process.base.parameter_function.varies:
            raise UnsupportedError(
                "/process/concentration", "The features of a table have no locations. Give a constant concentration."
            )
        concentration = self.process.concentration
        constant = concentration.values[0] if isinstance(concentration, RequestModel) else concentration
        parameters = BetaParameters(self.process.mass, constant, self.process.discount)
        if len(process.fixed):
            return SuppliedProcess(parameters, is_estimate=False, fixed_atoms=self._summarize_atoms(process.fixed))
        if self._has_exact_process:
            return SuppliedProcess(parameters, is_estimate=False if self.process_is_known else None)
        covariance = None if self.covariance is None else np.array(self.covariance)
        return SuppliedProcess(parameters, is_estimate=True, covariance=covariance)

    def _summarize_atoms(self, atoms: FixedAtoms) -> FixedAtomSummary:
        """Treat fixed atoms as features that were observed before the data, as in a response of `/v1/posterior`."""
        if self.data is not None and (self.data.labels is None or not all(atoms.labels)):
            raise UnsupportedError(
                "/process/fixed_atoms",
                "Fixed atoms are matched to the data's features by label. Label both, or omit data.",
            )
        observed_labels = set() if self.data is None else set(self.data.get_observed_labels())
        return FixedAtomSummary(len(atoms), float(atoms.masses.sum()), len(observed_labels.intersection(atoms.labels)))
