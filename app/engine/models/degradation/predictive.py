"""Posterior predictive distributions of each unit's future readings and remaining life."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import betainc, gammaincc, ndtri

from app.core.arrays import Floats, Ints
from app.core.cancellation import checkpoint
from app.core.chunks import iterate_chunks
from app.engine.models.degradation.cdf_inversion import invert_cdf
from app.engine.models.degradation.filter_update import FilterState
from app.engine.models.degradation.filtering import run_filter
from app.engine.models.degradation.gamma_quantiles import sample_unit_mean_gamma
from app.engine.models.degradation.parameters import MIN_SHAPE
from app.engine.models.degradation.posterior_samples import PosteriorSamples
from app.engine.models.degradation.rate_dynamics import predict_state
from app.engine.models.degradation.sample_sizes import CHUNK_SIZE
from app.engine.models.degradation.variance_calibration import compute_inflation_fraction
from app.engine.numerics.qmc import make_latin_hypercube

# Below this rate variance, `betainc` loses more accuracy than its gamma limit does.
_NEGLIGIBLE_RATE_VARIANCE = 1e-9


class _WearDistribution(NamedTuple):
    """G(wear) = Normal(location, std²) + scale · Gamma(shape) / (Gamma(δ)/δ), with δ = 1/rate_variance.

    The wear has a further normal error of `added_std`. Each field is (cases, samples).
    """

    location: Floats
    std: Floats
    shape: Floats
    scale: Floats
    rate_variance: Floats
    added_std: Floats


class PredictiveDistribution(ABC):
    """Methods take `units` and `horizon`, the time since the unit's last reading. Both are (cases,)."""

    @abstractmethod
    def compute_failure_probability(self, units: Ints, horizon: Floats) -> Floats:
        """Return the probability that the wear has reached the limit, (cases,)."""

    @abstractmethod
    def compute_reading_quantiles(
        self, units: Ints, horizon: Floats, probabilities: Floats, point_count: int
    ) -> Floats:
        """Return quantiles of the wear plus noise, (probabilities, cases), from `point_count` draws."""

    @abstractmethod
    def approximate_lives(self, units: Ints) -> Floats:
        """Return rough positive remaining lives, from which `compute_life_quantiles` starts its search."""

    def compute_life_quantiles(self, units: Ints, probabilities: Floats) -> Floats:
        """Return the horizon at which each case's failure probability equals its entry of `probabilities`."""
        return invert_cdf(
            lambda cases, horizon: self.compute_failure_probability(units[cases], horizon),
            probabilities,
            self.approximate_lives(units),
        )


class PosteriorPredictive(PredictiveDistribution):
    """The average over posterior samples of the gamma process's predictive distribution.

    Args:
        last_times: Each unit's age at its last reading, (units,).
        failure_wear: The wear at which each unit fails, (units,).
        states: For each component, the units' states. By default they are filtered from its histories.
    """

    def __init__(
        self,
        components: list[PosteriorSamples],
        last_times: Floats,
        failure_wear: Floats,
        states: list[FilterState] | None = None,
    ) -> None:
        self._parameters = [component.parameters for component in components]
        self._states = states or [run_filter(histories, parameters).state for parameters, histories, _ in components]
        self._sample_slices = [slice(*ends) for ends in pairwise(accumulate(map(len, self._parameters), initial=0))]
        self._last_times = last_times
        self._last_wear = np.abs(components[0].histories.last_wear)
        self._failure_wear = failure_wear
        self._histories = components[0].histories
        transforms = [batch.transform_wear(failure_wear[:, None] + np.zeros(len(batch))) for batch in self._parameters]
        self._limits = np.hstack([limits for limits, _ in transforms])
        self._limit_slopes = np.hstack([np.broadcast_to(slopes, limits.shape) for limits, slopes in transforms])
        self._noise = np.concatenate([batch.noise for batch in self._parameters])
        self._inflation = np.hstack([component.inflation for component in components])
        self._normal_scores = ndtri(make_latin_hypercube(len(self._noise), 1)[:, 0])

    def approximate_lives(self, units: Ints) -> Floats:
        # The unit's mean rate so far is shrunk toward the typical rate, 1.
        wear, shrinkage = self._last_wear[units], 0.1
        rates = (wear + shrinkage) / (self._last_times[units] + shrinkage)
        return np.asarray(np.maximum(self._failure_wear[units] - wear, 0.01) / rates)

    def compute_failure_probability(self, units: Ints, horizon: Floats) -> Floats:
        wear = self._predict_wear(units, horizon[:, None])
        # Each sample takes one quantile of the normal term.
        std = np.hypot(wear.std, wear.added_std * self._limit_slopes[units])
        distance = self._limits[units] - wear.location - std * self._normal_scores
        return np.asarray(_compute_exceedance(wear, distance).mean(axis=1))

    def compute_population_cdf(self, ages: Floats) -> Floats:
        """Return the fraction of new units that has failed under each sample, (cases, samples).

        The last unit must be new. `ages` is (cases, 1) or (cases, samples).
        """
        wear = self._predict_wear(np.full(len(ages), -1), ages)
        distance = self._limits[-1] - wear.location
        # The normal term is matched by a relative variance of the rate, which is equivalent near the limit.
        extra_variance = (wear.std / np.maximum(distance, wear.std + MIN_SHAPE)) ** 2
        return _compute_exceedance(wear._replace(rate_variance=wear.rate_variance + extra_variance), distance)

    def compute_reading_quantiles(
        self, units: Ints, horizon: Floats, probabilities: Floats, point_count: int
    ) -> Floats:
        index, fraction = np.divmod(probabilities * point_count - 0.5, 1)
        quantiles = np.empty((len(units), len(probabilities)))
        for cases, draws in self.iterate_draws(units, horizon, point_count):
            draws.sort()
            lower, upper = draws[:, index.astype(int)], draws[:, index.astype(int) + 1]
            quantiles[cases] = lower + fraction * (upper - lower)
        return quantiles.T

    def iterate_draws(self, units: Ints, horizon: Floats, point_count: int) -> Iterator[tuple[slice, Floats]]:
        """Yield slices of the cases, with equally weighted draws of their wear plus noise, (cases, point_count)."""
        wear = self._predict_wear(units, horizon[:, None])
        for cases in iterate_chunks(len(units), CHUNK_SIZE // point_count):
            yield cases, self._sample_readings(_WearDistribution(*(field[cases] for field in wear)), point_count)

    def _sample_readings(self, wear: _WearDistribution, point_count: int) -> Floats:
        scores = ndtri(make_latin_hypercube(point_count, 4)[:, 2:])
        state_scores, noise_scores = scores.T.reshape(2, len(self._noise), -1)
        draws = sample_unit_mean_gamma(wear.shape, point_count, column=0)
        draws /= np.maximum(sample_unit_mean_gamma(1 / wear.rate_variance, point_count, column=1), 1e-100)
        draws *= (wear.shape * wear.scale)[..., None]
        draws += wear.location[..., None] + wear.std[..., None] * state_scores
        for batch, samples in zip(self._parameters, self._sample_slices, strict=True):
            if batch.extension:
                draws[:, samples] = batch.inverse_transform_wear(draws[:, samples])
        draws += np.hypot(self._noise, wear.added_std)[..., None] * noise_scores
        return draws.reshape(-1, point_count)

    def _predict_wear(self, units: Ints, horizon: Floats) -> _WearDistribution:
        """`horizon` is (cases, 1), or (cases, samples) for a different one under each sample."""
        checkpoint()
        start_time = self._last_times[units, None]
        distributions = []
        for batch, samples, all_states in zip(self._parameters, self._sample_slices, self._states, strict=True):
            end_time = start_time + (horizon if horizon.shape[1] == 1 else horizon[:, samples])
            state = FilterState(*(field[units] for field in all_states))
            predicted = predict_state(state, batch, start_time, end_time)
            increment = batch.compute_increment(self._histories, units, start_time, end_time)
            # A large `scaled_wear` is a gamma variable with the unit's scale. A small one is the error of a reading.
            gamma_shape = state.scaled_wear**2 / (1 + state.scaled_wear)
            location = state.known_wear + (state.scaled_wear - gamma_shape) * state.scale + increment.run_in_mean
            variance = np.maximum(state.wear_variance - gamma_shape * state.scale**2, 0) + increment.run_in_variance
            fraction = compute_inflation_fraction(start_time, end_time)
            distribution = _WearDistribution(
                location=location / increment.factor,
                std=np.sqrt(variance) / increment.factor,
                shape=np.maximum(increment.shape + gamma_shape * state.scale / predicted.scale, MIN_SHAPE),
                scale=predicted.scale / increment.factor,
                rate_variance=predicted.rate_variance + self._inflation[0, samples] * fraction,
                added_std=np.sqrt(self._inflation[1, samples]) * fraction * self._last_wear[units, None],
            )
            distributions.append(distribution)
        return _WearDistribution(*(np.hstack(fields) for fields in zip(*distributions, strict=True)))


def _compute_exceedance(wear: _WearDistribution, distance: Floats) -> Floats:
    """Return P(the gamma term exceeds `distance`) = I_z(δ, shape), z = 1/(1 + distance/(δ · scale))."""
    distance = np.maximum(distance, 0) / wear.scale
    probabilities = np.empty(distance.shape)
    is_known = wear.rate_variance < _NEGLIGIBLE_RATE_VARIANCE
    probabilities[is_known] = gammaincc(wear.shape[is_known], distance[is_known])
    variance = wear.rate_variance[~is_known]
    probabilities[~is_known] = betainc(1 / variance, wear.shape[~is_known], 1 / (1 + distance[~is_known] * variance))
    return probabilities
