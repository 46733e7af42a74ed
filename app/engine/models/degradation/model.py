"""The degradation model: the life and the future readings of each unit, and of a new unit."""

from dataclasses import dataclass

import numpy as np

from app.core.arrays import Bools, Floats
from app.core.cost import Cost
from app.core.progress import report_progress
from app.engine.data.inspections import Inspections
from app.engine.models.degradation.candidates import SUBSAMPLE_ENTRY_COUNT, InclusionProbabilities
from app.engine.models.degradation.classification import classify_and_fit
from app.engine.models.degradation.maximum_likelihood import DegradationFit
from app.engine.models.degradation.model_specs import LARGE_ENTRY_COUNT
from app.engine.models.degradation.options import DEFAULT_TIME_COUNT, WearOptions
from app.engine.models.degradation.population import sample_failure_fractions, sample_life_quantiles
from app.engine.models.degradation.posterior import Posterior
from app.engine.models.degradation.preparation import PreparedData
from app.engine.models.degradation.sample_sizes import CHUNK_SIZE, MonteCarloSizes
from app.engine.models.degradation.scaling import MAX_HISTORY_LENGTH
from app.engine.models.degradation.unit_forecasts import UnitForecaster
from app.engine.summaries.estimate import Estimate, get_central_probabilities

# The default times end at the upper bound of a new unit's life, clipped to these multiples of the greatest age.
_DEFAULT_END_RANGE = (1.25, 10)


@dataclass(frozen=True)
class WearResult:
    """The fit and the forecasts, in the units of the data.

    Attributes:
        starts, failed, atypical, remaining_life, failure_time: One entry for each unit, and a last for a new unit.
        reading, failure_probability: (units + 1, times).
        failure_fraction: The fraction of new units that has failed by each time.
        life_quantiles: The age by which each requested fraction of new units has failed.
        stress_coefficients: The coefficient of each stress.
    """

    data: PreparedData
    fit: DegradationFit
    inclusion: InclusionProbabilities
    times: Floats
    starts: Floats
    failed: Bools
    atypical: Bools
    remaining_life: Estimate
    failure_time: Estimate
    reading: Estimate
    failure_probability: Floats
    failure_fraction: Estimate
    life_quantiles: Estimate
    stress_coefficients: Estimate


class DegradationModel:
    """A gamma process of wear with random effects and measurement error, averaged over candidate models."""

    def estimate_cost(self, data: Inspections, options: WearOptions) -> Cost:
        sample_count, point_count = MonteCarloSizes.from_unit_count(data.unit_count, options.level)
        row_counts = np.bincount(data.unit)
        lengths = np.minimum(row_counts, MAX_HISTORY_LENGTH)
        row_count, entry_count, unit_count = len(data.unit), int(lengths.sum()), data.unit_count + 1
        cell_count = unit_count * (DEFAULT_TIME_COUNT if options.times is None else len(options.times))
        density_count = (
            1600 * min(entry_count, SUBSAMPLE_ENTRY_COUNT)
            + 300 * min(entry_count, LARGE_ENTRY_COUNT)
            + (80 + sample_count) * entry_count
        )
        # The filter and the screening are sequential within a unit, and each step has a fixed overhead.
        fit_work = (12 * density_count + 140_000 * lengths.max()) * (1 + len(options.stresses) / 3)
        screening_work = 150 * row_count + 1200 * row_counts.max()
        forecast_work = sample_count * (1000 * unit_count + 25 * cell_count) + point_count * cell_count
        float_count = max(400 * point_count, 44 * CHUNK_SIZE) + 30 * (sample_count * unit_count + cell_count)
        return Cost(
            work=float(fit_work + screening_work + forecast_work),
            memory=float(8 * (float_count + 110 * row_count) + 4000 * unit_count),
            value_count=4 * cell_count + 10 * unit_count + 2 * row_count,
        )

    def fit(self, data: Inspections, options: WearOptions) -> WearResult:
        report_progress("screening readings and comparing models", 0)
        classification = classify_and_fit(data, options)
        prepared = classification.prepared
        sizes = MonteCarloSizes.from_unit_count(len(prepared.cycles.unit), options.level)
        posterior = Posterior(classification, options.fixed, sizes.sample_count)
        report_progress("forecasting", 0.8)
        forecaster = UnitForecaster(prepared, options, posterior.predictive, posterior.wear_unit, sizes)
        remaining_life = forecaster.forecast_remaining_life()
        times = options.times
        if times is None:
            times = _choose_times(prepared, options, posterior, remaining_life[2, -1])
        reading = forecaster.forecast_readings(times)
        time_unit = prepared.scaled.time_units[-1]
        fractions = sample_failure_fractions(posterior.compute_population_cdf, times / time_unit)
        median_life = float(np.clip(remaining_life[0, -1] / time_unit, 1e-9, 1e9))
        quantiles = sample_life_quantiles(
            posterior.compute_population_cdf, np.array(options.life_quantiles), median_life
        )
        return WearResult(
            data=prepared,
            fit=posterior.fit,
            inclusion=posterior.inclusion,
            times=times,
            starts=forecaster.starts,
            failed=forecaster.failed,
            atypical=posterior.is_atypical[forecaster.histories],
            remaining_life=Estimate(*remaining_life),
            failure_time=Estimate(*forecaster.compute_failure_times(remaining_life)),
            reading=Estimate(*reading),
            failure_probability=forecaster.forecast_failure_probability(times, reading[0]),
            failure_fraction=Estimate.from_draws(fractions, options.level, axis=1),
            life_quantiles=Estimate.from_draws(time_unit * quantiles, options.level, axis=1),
            stress_coefficients=Estimate.from_draws(posterior.sample_stress_coefficients(), options.level, axis=1),
        )


def _choose_times(prepared: PreparedData, options: WearOptions, posterior: Posterior, upper_bound: float) -> Floats:
    """Return evenly spaced times that end near `upper_bound`, that of a new unit's life."""
    time_unit = prepared.scaled.time_units[-1]
    if posterior.is_atypical.any():
        # An atypical unit's life would extend the times far beyond the lives of the others.
        probability = get_central_probabilities(options.level)[2:]
        upper_bound = time_unit * posterior.typical.compute_life_quantiles(np.array([-1]), probability)[0]
    # Under stress, the ages of the tested units are comparable to a new unit's only on the common time scale.
    max_age = time_unit * prepared.scaled.histories.time.max() if options.stresses else prepared.cycles.time.max()
    min_end = 0 if options.stresses and upper_bound else _DEFAULT_END_RANGE[0] * max_age
    end = np.clip(upper_bound, min_end, _DEFAULT_END_RANGE[1] * max_age)
    return np.linspace(0, end, DEFAULT_TIME_COUNT + 1)[1:]
