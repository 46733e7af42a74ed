"""The extended model's dynamics: a unit's log scale is an Ornstein–Uhlenbeck process plus a linear trend."""

import numpy as np

from app.core.arrays import Floats
from app.engine.models.degradation.filter_update import FilterState
from app.engine.models.degradation.parameters import MIN_VARIANCE, Parameters


def predict_state(state: FilterState, parameters: Parameters, start_time: Floats, end_time: Floats) -> FilterState:
    """Return the state whose scale applies over (start_time, end_time]. The times are (units, 1)."""
    if not (extension := parameters.extension):
        return state
    # The interval's midpoint on the clock 2t/(1 + t), which is bounded so that the variance is too in any forecast.
    clock = start_time / (1 + start_time) + end_time / (1 + end_time)
    elapsed = clock - state.clock
    decay = np.exp(-extension.reversion_rate * elapsed)
    log_relative_scale = decay * np.log(state.scale / parameters.scale) + elapsed * state.trend
    covariance = decay * state.covariance + elapsed * state.trend_variance
    trend_term = elapsed * (decay * state.covariance + covariance)
    innovation_variance = extension.volatility**2 / (2 * extension.reversion_rate) * (1 - decay**2) + MIN_VARIANCE
    return state._replace(
        scale=parameters.scale * np.exp(log_relative_scale),
        rate_variance=decay**2 * state.rate_variance + trend_term + innovation_variance,
        clock=clock,
        covariance=covariance,
    )


def update_trend(state: FilterState, predicted: FilterState) -> None:
    """Update the trend in place by linear Bayes, from the change in the scale (West, Harrison and Migon 1985)."""
    gain = predicted.covariance / predicted.rate_variance
    state.trend[:] += gain * np.log(state.scale / predicted.scale)
    state.trend_variance[:] -= gain**2 * (predicted.rate_variance - state.rate_variance)
    state.covariance[:] = gain * state.rate_variance
