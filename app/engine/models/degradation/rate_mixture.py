"""A two-component mixture for the units' rates, which separates atypical units such as an unused spare.

A typical unit's mean rate has the basic model's predictive distribution, a scaled beta prime. An atypical unit's log
rate is uniform over a wide range. Units are assigned by iterated conditional modes (Besag 1986), and the degradation
model is fitted to the typical ones: a single gamma distribution that spanned both would describe no unit.
"""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import betaincinv, betaln, logsumexp, ndtr, ndtri

from app.core.arrays import Bools, Floats, Ints, Real
from app.engine.models.degradation.filter_update import FilterState
from app.engine.models.degradation.histories import Histories
from app.engine.models.degradation.model_specs import FixedParameters
from app.engine.models.degradation.parameters import Parameters
from app.engine.models.degradation.posterior_samples import PosteriorSamples, sample_pilot_posterior
from app.engine.models.degradation.predictive import PosteriorPredictive, PredictiveDistribution
from app.engine.models.degradation.sample_sizes import POPULATION_SAMPLE_COUNT
from app.engine.models.degradation.scaling import ScaledData
from app.engine.numerics.qmc import make_latin_hypercube

_ATYPICAL_PROBABILITY = 0.01
# An atypical rate differs from the median by a factor in this range. A larger factor counts as the upper end.
_FACTOR_RANGE = (3, 1000)
# A rate is classified at the end of this confidence interval, in standard errors, that is nearer to the median.
_Z_SCORE = 2
_MAX_ITERATIONS = 4
# A shorter history borrows the noise of the typical units.
_MIN_LENGTH_FOR_NOISE = 8


class _RateEstimates(NamedTuple):
    """Each unit's least-squares coefficient of wear on t^exponent, which applies from the age `start_time`."""

    rate: Floats
    standard_error: Floats
    noise: Floats
    start_time: Floats

    @classmethod
    def from_data(cls, data: ScaledData, exponent: float, min_noise: Real = 0) -> Self:
        """Fit through the origin, or with an intercept for a unit that is far slower after its first reading."""
        through_origin = cls._fit(data, exponent, min_noise, has_intercept=False)
        with_intercept = cls._fit(data, exponent, min_noise, has_intercept=True)
        is_stalled = _FACTOR_RANGE[0] * with_intercept.bounds[1] < through_origin.bounds[1]
        return cls(*np.where(is_stalled & (data.histories.lengths > 2), with_intercept, through_origin))

    @classmethod
    def _fit(cls, data: ScaledData, exponent: float, min_noise: Real, *, has_intercept: bool) -> Self:
        histories = data.histories

        def sum_by_unit(values: Floats) -> Floats:
            return np.bincount(histories.unit, values, len(histories.lengths)).astype(float)

        growth = histories.time**exponent
        growth_increments = growth - histories.previous_time**exponent
        if has_intercept:
            growth = growth - sum_by_unit(growth)[histories.unit] / histories.lengths[histories.unit]
        sum_squares = sum_by_unit(growth**2) + 1e-100
        rate = sum_by_unit(growth * histories.wear) / sum_squares
        # This is the noise if it alone causes the variation between increments.
        is_used = histories.step >= has_intercept
        residuals = is_used * (histories.increments - rate[histories.unit] * growth_increments)
        degrees_of_freedom = np.maximum(histories.lengths - 1 - has_intercept, 0.5)
        noise = np.maximum(np.sqrt(sum_by_unit(residuals**2) / (2 * degrees_of_freedom)), min_noise)
        # Neither the error of a start nor the rounding of a flat reading averages out.
        start_term = histories.start_noise_ratio * (noise * sum_by_unit(growth)) ** 2
        rounding_term = (data.max_rounding_error * sum_by_unit(np.abs(growth))) ** 2
        standard_error = np.sqrt(noise**2 * sum_squares + start_term + rounding_term) / sum_squares
        start_time = sum_by_unit(~is_used * histories.time)
        return cls(rate, standard_error, np.hypot(noise, data.max_rounding_error), start_time)

    @property
    def bounds(self) -> tuple[Floats, Floats]:
        margin = _Z_SCORE * self.standard_error
        return self.rate - margin, np.maximum(self.rate, 0) + margin


class RateMixture(NamedTuple):
    """Which histories are atypical, the data without them, and posterior samples of the basic model of those data."""

    is_atypical: Bools
    typical: ScaledData
    parameters: Parameters


def fit_rate_mixture(data: ScaledData, fixed: FixedParameters) -> RateMixture | None:
    """Assign the units to the components, or return None if all are typical."""
    if fixed.unit_spread is not None:
        return None
    is_atypical = _initialize_assignments(data, fixed.exponent or _estimate_exponent(data.histories))
    for _ in range(_MAX_ITERATIONS):
        times = data.histories.time[~is_atypical[data.histories.unit]]
        if not is_atypical.any() or len(times) < 3 or np.ptp(times) == 0:
            return None
        typical = data.exclude_units(is_atypical)
        mixture = RateMixture(is_atypical, typical, sample_pilot_posterior(typical, fixed, POPULATION_SAMPLE_COUNT))
        is_atypical = is_atypical.copy()
        is_atypical[mixture.is_atypical] = _compute_log_odds(data, mixture) > 0
        if (is_atypical == mixture.is_atypical).all():
            break
    return mixture


def _estimate_exponent(histories: Histories) -> float:
    """Return the slope of log wear against log time, between the medians of the early and the late entries."""
    is_positive = histories.wear > 0
    logs = np.log([histories.time[is_positive], histories.wear[is_positive]])
    is_late = logs[0] > logs[0].mean()
    if is_late.all() or not is_late.any():
        return 1
    time_change, wear_change = np.median(logs[:, is_late], axis=1) - np.median(logs[:, ~is_late], axis=1)
    return float(np.clip(wear_change / time_change, 0.25, 4))


def _initialize_assignments(data: ScaledData, exponent: float) -> Bools:
    """Mark the outliers of the log rates by their median absolute deviation. Most tables have none, and need no fit."""
    rates, has_entries = _RateEstimates.from_data(data, exponent), data.histories.lengths > 0
    lower, upper = rates.bounds
    if not (lower > 0).any():
        return np.zeros_like(has_entries)
    log_rates = np.log(rates.rate[lower > 0])
    median = np.median(log_rates)
    std = np.median(np.abs(log_rates - median)) / ndtri(0.75)
    radius = max(np.log(_FACTOR_RANGE[0]), -ndtri(_ATYPICAL_PROBABILITY / 2) * std)
    return np.asarray(has_entries & ((upper < np.exp(median - radius)) | (lower > np.exp(median + radius))))


def _compute_log_odds(data: ScaledData, mixture: RateMixture) -> Floats:
    """Return the posterior log odds of the atypical component, for the units that are assigned to it."""
    units, parameters = np.flatnonzero(mixture.is_atypical), mixture.parameters
    wear_ratio = data.wear_unit / mixture.typical.wear_unit
    exponent = float(np.median(parameters.exponent))
    rates = _RateEstimates.from_data(data, exponent, np.median(parameters.noise) / wear_ratio)
    start_time, end_time = rates.start_time[units, None], data.histories.last_times[units, None]
    increment = parameters.compute_increment(data.histories, units, start_time, end_time)
    shape, scale = increment.shape, parameters.scale / increment.factor
    expected_wear = shape * scale
    median = np.median(expected_wear, axis=1, keepdims=True)
    lower, upper = (
        wear_ratio * rate[units, None] * (end_time**exponent - start_time**exponent) for rate in rates.bounds
    )
    wear = np.clip(np.clip(median, lower, upper), median / _FACTOR_RANGE[1], median * _FACTOR_RANGE[1])

    # x = wear/(δ · scale) is beta prime, and this is the density of log x.
    delta = parameters.unit_spread**-2
    log_x = np.log(wear / (delta * scale))
    log_densities = shape * log_x - (shape + delta) * np.logaddexp(0, log_x) - betaln(shape, delta)
    typical = logsumexp(log_densities, axis=1) - np.log(len(parameters))
    atypical = -np.log(2 * np.log(_FACTOR_RANGE[1] / _FACTOR_RANGE[0]))
    is_in_range = np.abs(np.log(wear / median))[:, 0] > np.log(_FACTOR_RANGE[0])
    return np.where(is_in_range, np.log(_ATYPICAL_PROBABILITY) + atypical - typical, -np.inf)


class MixturePredictive(PredictiveDistribution):
    """An atypical unit keeps its rate. With k of them among n, a new unit is atypical with probability k/(n + 1)."""

    def __init__(self, typical: PosteriorPredictive, data: ScaledData, mixture: RateMixture) -> None:
        has_entries = data.histories.lengths > 0
        self._counts = mixture.is_atypical.sum(), (has_entries & ~mixture.is_atypical).sum() + 1
        self._weights = np.where(has_entries, mixture.is_atypical, self._counts[0] / sum(self._counts))
        self._units = np.flatnonzero(self._weights)
        parameters = replace(mixture.parameters, noise=np.zeros(len(mixture.parameters)), stress_effects=None)
        histories = data.histories.clear_units(has_entries).select_units(self._units)
        self._typical = typical
        self._atypical = PosteriorPredictive(
            [PosteriorSamples(parameters, histories, np.zeros((2, len(parameters))))],
            data.histories.last_times[self._units],
            data.failure_wear[self._units] * data.wear_unit / mixture.typical.wear_unit,
            [_build_atypical_states(data, mixture, self._units)],
        )

    def approximate_lives(self, units: Ints) -> Floats:
        return self._typical.approximate_lives(units)

    def compute_failure_probability(self, units: Ints, horizon: Floats) -> Floats:
        probabilities = self._typical.compute_failure_probability(units, horizon)
        is_mixed = self._weights[units] > 0
        units, horizon = units[is_mixed], horizon[is_mixed]
        atypical = self._atypical.compute_failure_probability(self._units.searchsorted(units), horizon)
        probabilities[is_mixed] += self._weights[units] * (atypical - probabilities[is_mixed])
        return probabilities

    def compute_reading_quantiles(
        self, units: Ints, horizon: Floats, probabilities: Floats, point_count: int
    ) -> Floats:
        quantiles = self._typical.compute_reading_quantiles(units, horizon, probabilities, point_count)
        mixed = np.flatnonzero(self._weights[units])
        units, horizon = units[mixed], horizon[mixed]
        for (cases, atypical), (_, typical) in zip(
            self._atypical.iterate_draws(self._units.searchsorted(units), horizon, point_count),
            self._typical.iterate_draws(units, horizon, point_count),
            strict=True,
        ):
            weight = self._weights[units[cases], None]
            weights = np.repeat(np.hstack([weight, 1 - weight]), point_count, axis=1)
            quantiles[:, mixed[cases]] = np.quantile(
                np.hstack([atypical, typical]), probabilities, axis=1, weights=weights, method="inverted_cdf"
            )
        return quantiles

    def mix_population_cdf(self, typical_cdf: Floats, ages: Floats) -> Floats:
        """Add the atypical component to the population's failure fractions, with a beta posterior for its weight.

        Args:
            typical_cdf: The typical component's fractions at `ages`, (cases, samples).
        """
        weights = betaincinv(*self._counts, make_latin_hypercube(typical_cdf.shape[1], 3)[:, 2])
        return np.asarray(typical_cdf + weights * (self._atypical.compute_population_cdf(ages) - typical_cdf))


def _build_atypical_states(data: ScaledData, mixture: RateMixture, units: Ints) -> FilterState:
    """Give each sample one quantile of the unit's rate. For a unit with no entries, each takes an atypical unit."""
    histories, parameters = data.histories, mixture.parameters
    exponent, wear_ratio = float(np.median(parameters.exponent)), data.wear_unit / mixture.typical.wear_unit
    min_noise = np.median(parameters.noise) / wear_ratio * (histories.lengths < _MIN_LENGTH_FOR_NOISE)
    rates = _RateEstimates.from_data(data, exponent, min_noise)
    atypical = np.flatnonzero(mixture.is_atypical)
    donors = atypical[np.argsort(rates.rate[atypical])][np.arange(len(parameters)) * len(atypical) // len(parameters)]
    has_entries = histories.lengths[units, None] > 0
    sources = np.where(has_entries, units[:, None], donors)
    last = (histories.offsets + histories.lengths - 1)[sources]

    # The rate is normal, truncated at 0.
    rate, standard_error = np.maximum(rates.rate[sources], 0), rates.standard_error[sources]
    uniforms = make_latin_hypercube(len(parameters), 2)[:, 1]
    rate = rate - standard_error * ndtri(uniforms * ndtr(rate / standard_error))
    shape = parameters.shape * histories.time[last] ** parameters.exponent
    state = FilterState(*np.zeros((len(FilterState._fields), *sources.shape)))
    state.known_wear[:] = has_entries * wear_ratio * histories.wear[last]
    # The errors of the last reading and of the forecast one.
    state.wear_variance[:] = has_entries * 2 * (wear_ratio * rates.noise[sources]) ** 2
    state.scale[:] = wear_ratio * rate * histories.time[last] ** exponent / shape
    state.rate_variance[:] = 1 / shape
    return state
