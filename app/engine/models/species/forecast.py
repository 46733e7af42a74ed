"""The forecast of new features, coverage, sampling effort and richness."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from app.core.arrays import Ints
from app.core.errors import InvalidInputError, NonIdentifiableError, UnsupportedError
from app.core.limits import MAX_OBSERVATIONS
from app.engine.data.species_sample import SamplingUnit, SpeciesSample
from app.engine.models.species.estimated_predictive import build_estimated_predictive
from app.engine.models.species.maximum_likelihood import is_maximum_likelihood_estimate
from app.engine.models.species.predictive import CountPrediction, PosteriorPredictive
from app.engine.models.species.rarefaction import RarefactionCurve, compute_rarefaction_curve, make_integer_grid
from app.engine.models.species.richness import Richness, estimate_richness
from app.engine.models.species.supplied_process import SuppliedProcess, build_supplied_predictive
from app.engine.summaries.estimate import Estimate

type ParameterSource = Literal["data", "process", "fit"]

_DEFAULT_STEP_COUNT = 15
_DEFAULT_SIZE_MULTIPLE, _DEFAULT_SIZE_WITHOUT_DATA = 3, 30


@dataclass(frozen=True)
class ForecastOptions:
    """The quantities to forecast.

    Attributes:
        additional_sizes: Numbers m of further sampling units; shape (sizes,).
        level: The probability of each interval.
        frequencies: Values r at which to predict the frequency spectrum of the new features; shape (frequencies,).
        target_coverage: The coverage for which to predict the sampling effort.
        pool_size: A known upper bound on the total number of features.
    """

    additional_sizes: Ints
    level: float
    frequencies: Ints | None = None
    target_coverage: float | None = None
    process: SuppliedProcess | None = None
    pool_size: int | None = None


@dataclass(frozen=True)
class SpeciesForecast:
    """`new_features` and `coverage` have shape (sizes,), and `spectrum` has shape (sizes, frequencies)."""

    unit: SamplingUnit
    source: ParameterSource
    sample_size: int
    observed_feature_count: int
    current_coverage: Estimate
    richness: Richness
    effort: Estimate | None
    new_features: CountPrediction
    coverage: Estimate
    spectrum: CountPrediction | None
    rarefaction: RarefactionCurve


def compute_forecast(sample: SpeciesSample, options: ForecastOptions) -> SpeciesForecast:
    """Return all requested quantities of the posterior predictive distribution."""
    counts, sizes, level = sample.counts, options.additional_sizes, options.level
    source = _select_parameter_source(sample, options.process)
    _validate_pool_size(options.pool_size, counts.feature_count, source)
    observed_count = counts.feature_count
    predictive: PosteriorPredictive[Any]
    if options.process is None or source == "data":
        predictive = build_estimated_predictive(sample, options.pool_size)
    else:
        predictive = build_supplied_predictive(options.process, counts, is_exact=source == "process")
        observed_count += options.process.fixed_atoms.atom_count - options.process.fixed_atoms.observed_count
    coverage = np.array(predictive.predict_coverage(np.r_[0, sizes], level))
    return SpeciesForecast(
        unit=sample.unit,
        source=source,
        sample_size=counts.sample_size,
        observed_feature_count=observed_count,
        current_coverage=Estimate(*coverage[:, 0]),
        richness=estimate_richness(predictive, counts, observed_count, level, is_truncated=source == "data"),
        effort=None if options.target_coverage is None else predictive.predict_effort(options.target_coverage, level),
        new_features=predictive.predict_new_features(sizes, level),
        coverage=Estimate(*coverage[:, 1:]),
        spectrum=None
        if options.frequencies is None
        else _predict_spectra(predictive, sizes, options.frequencies, level),
        rarefaction=compute_rarefaction_curve(counts),
    )


def make_default_sizes(sample_size: int) -> Ints:
    """Return up to 15 evenly spaced additional sizes, the largest being three times `sample_size`."""
    max_size = min(_DEFAULT_SIZE_MULTIPLE * sample_size, MAX_OBSERVATIONS) or _DEFAULT_SIZE_WITHOUT_DATA
    return make_integer_grid(0, max_size, _DEFAULT_STEP_COUNT + 1)[1:]


def _select_parameter_source(sample: SpeciesSample, process: SuppliedProcess | None) -> ParameterSource:
    """Use a known process as it is. Replace an estimate by the posterior from the data, or else by a normal one."""
    if process is not None:
        is_estimate = process.is_estimate
        if is_estimate is None:
            is_estimate = is_maximum_likelihood_estimate(sample.counts, process.parameters)
        if not is_estimate:
            return "process"
    error = sample.find_identifiability_error()
    if error is None:
        return "data"
    if process is None or sample.unit == "individuals":
        raise error
    if process.covariance is None:
        raise NonIdentifiableError(
            "data",
            "This fit has no covariance, so its uncertainty is unknown. Send it with the data that it was fitted to, "
            "or set process_is_known to treat it as exact.",
        )
    return "fit"


def _validate_pool_size(pool_size: int | None, feature_count: int, source: ParameterSource) -> None:
    if pool_size is None:
        return
    if source != "data":
        raise UnsupportedError(
            "pool_size", "A given process determines its own number of features. Omit pool_size, or send data alone."
        )
    if pool_size < feature_count:
        raise InvalidInputError(
            "pool_size",
            f"pool_size is {pool_size}, but the data have {feature_count} features. It bounds the observed and unseen "
            f"features together, so give at least {feature_count}.",
        )


def _predict_spectra(
    predictive: PosteriorPredictive[Any], sizes: Ints, frequencies: Ints, level: float
) -> CountPrediction:
    """Return predictions of shape (sizes, frequencies)."""
    size_grid, frequency_grid = np.meshgrid(sizes, frequencies, indexing="ij")
    mean, quantiles = predictive.predict_spectrum(size_grid.ravel(), frequency_grid.ravel(), level)
    return CountPrediction(mean.reshape(size_grid.shape), Estimate(*np.reshape(quantiles, (3, *size_grid.shape))))
