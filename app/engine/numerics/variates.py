"""Vectorized random variates that remain accurate at extreme parameters.

Distribution parameters are scalars or arrays of shape (count,), unless stated otherwise.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy.special import gammaln, xlogy

from app.core.arrays import Array, Bools, Floats, Ints, Real
from app.engine.numerics.categorical import sample_categorical
from app.engine.numerics.special import NEGLIGIBLE_EXPONENT, TINY

# Per-atom arrays by name. The last axis of each indexes the atoms.
type AtomColumns = dict[str, Array]

_UNDERFLOW_THRESHOLD = 1e-290
# NumPy's Poisson sampler has the wrong variance above this rate.
MAX_POISSON_RATE = 1e13
# From this count on, a few array operations are faster than NumPy's samplers, which loop over variates.
_MIN_VECTORIZED_COUNT = 2000
# Above this shape, the acceptance test of the logistic proposal loses precision.
_MAX_LOGISTIC_SHAPE = 1e6


def make_weight_columns(weights: Floats, compute_small_logs: Callable[[], Floats]) -> AtomColumns:
    """Return the `weights` column, and a `log_weights` column if any weight has underflowed.

    Args:
        weights: Shape (n_atoms,).
        compute_small_logs: Returns log weights, shape (n_atoms,), which need be accurate only where `weights`
            underflow.
    """
    if weights.min(initial=1) >= _UNDERFLOW_THRESHOLD:
        return {"weights": weights}
    logs = np.where(
        weights < _UNDERFLOW_THRESHOLD, compute_small_logs(), np.log(np.maximum(weights, _UNDERFLOW_THRESHOLD))
    )
    return {"weights": weights, "log_weights": logs}


def get_log_weights(columns: AtomColumns) -> Floats:
    """Return the `log_weights` column, or the logarithm of `weights` if there is none."""
    logs = columns.get("log_weights")
    return np.log(np.maximum(columns["weights"], TINY)) if logs is None else logs


def sample_bytes(rng: Generator, count: int) -> Array:
    """Sample uniform uint8 variates, several times as fast as `rng.bytes`."""
    return rng.bit_generator.random_raw(count // 8 + 1).view(np.uint8)[:count]


def sample_bernoulli(rng: Generator, probabilities: Floats) -> Bools:
    """Sample one Bernoulli variate per element of `probabilities`, which may be overwritten.

    One random byte decides 255 of 256 trials on average; only ties consume a full uniform variate.
    """
    count = len(probabilities)
    if count < _MIN_VECTORIZED_COUNT:
        return rng.random(count) < probabilities
    probabilities *= 256
    probabilities -= sample_bytes(rng, count)
    successes = probabilities > 0
    undecided = np.flatnonzero(successes & (probabilities < 1))
    successes[undecided] = rng.random(len(undecided)) < probabilities[undecided]
    return successes


def _sample_gamma_factors(rng: Generator, shape: Real, count: int) -> tuple[Real, Real]:
    """Sample Gamma(shape) as (g, x), where the variate is g · e^x. x is finite even if e^x underflows."""
    if np.min(shape, initial=1) >= 1:
        return rng.standard_gamma(shape, count), 0.0
    if count >= _MIN_VECTORIZED_COUNT and np.max(shape) < 1:
        return 1.0, _sample_small_shape_log_gamma(rng, shape, count)
    factor, exponent = rng.standard_gamma(shape + 1, count), rng.standard_exponential(count)
    exponent *= -1 / shape
    return factor, exponent


def _sample_small_shape_log_gamma(rng: Generator, shape: Real, count: int) -> Floats:
    """Sample log Gamma(shape) for shape < 1, by algorithm GS of Ahrens and Dieter (1974).

    The envelope is x^(shape − 1) below 1 and e^(−x) above it. At least 71% of the proposals are accepted.
    """
    # This is positive with the probability of the envelope's upper part, and otherwise the log of a uniform variate.
    logs = np.log1p(shape / np.e) - rng.standard_exponential(count)
    (upper,) = (logs > 0).nonzero()
    logs /= shape
    logs[upper] = np.log1p(rng.standard_exponential(len(upper)))
    log_envelope_ratios = np.exp(logs)
    log_envelope_ratios[upper] = (1 - take_parameter(shape, upper)) * logs[upper]
    (rejected,) = (rng.standard_exponential(count) < log_envelope_ratios).nonzero()
    factor, exponent = _sample_gamma_factors(rng, take_parameter(shape, rejected), len(rejected))
    logs[rejected] = np.log(np.maximum(factor, TINY)) + exponent
    return np.asarray(logs)


def take_parameter(parameter: Real, indices: Ints) -> Real:
    """Index a parameter that is an array, or return a scalar one unchanged."""
    return parameter[indices] if np.ndim(parameter) else parameter


def sample_gamma_weights(rng: Generator, shape: Real, log_scale: Real, count: int) -> AtomColumns:
    """Sample Gamma(shape, scale e^log_scale) weights, as the columns of `make_weight_columns`."""
    factor, exponent = _sample_gamma_factors(rng, shape, count)
    exponent = exponent + log_scale
    weights = factor * np.exp(exponent)
    return make_weight_columns(weights, lambda: np.log(np.maximum(factor, TINY)) + exponent)


def sample_beta_logits(rng: Generator, a: Real, b: Real, count: int) -> Floats:
    """Sample log(π / (1−π)) for π ~ Beta(a, b). The result is finite even where π rounds to 0 or 1."""
    if count >= _MIN_VECTORIZED_COUNT and np.ndim(a) == np.ndim(b) == 0 and 1 <= min(a, b) <= _MAX_LOGISTIC_SHAPE:
        return (
            _sample_logits_by_rejection(rng, a, b, count) if a <= b else -_sample_logits_by_rejection(rng, b, a, count)
        )
    factor, exponent = _sample_gamma_ratio(rng, a, b, count)
    return np.asarray(np.log(factor) + exponent)


def _sample_logits_by_rejection(rng: Generator, a: float, b: float, count: int) -> Floats:
    """Sample beta logits for 1 ≤ a ≤ b, with Cheng's (1978) logistic proposal around the mode."""
    uniform = rng.random(count)
    complement = 1 - uniform
    with np.errstate(divide="ignore", invalid="ignore"):
        logits = np.log(uniform / complement)
        logits *= (1 + 2 * (a - 1) * (b - 1) / (a + b - 2 + TINY)) ** -0.5
        log_density = a * logits - (a + b) * np.log1p(a / (a + b) * np.expm1(logits))
        rejected = np.flatnonzero(~sample_bernoulli(rng, np.exp(log_density) / (4 * uniform * complement)))
    logits += np.log(a / b)
    logits[rejected] = sample_beta_logits(rng, a, b, len(rejected))
    return logits


def _sample_gamma_ratio(rng: Generator, a: Real, b: Real, count: int) -> tuple[Real, Real]:
    """Sample the odds of Beta(a, b), Gamma(a) / Gamma(b), in the form of `_sample_gamma_factors`."""
    a_factor, a_exponent = _sample_gamma_factors(rng, a, count)
    b_factor, b_exponent = _sample_gamma_factors(rng, b, count)
    # Adding 1e-200 changes only a variate of exactly 0.
    return (a_factor + 1e-200) / (b_factor + 1e-200), a_exponent - b_exponent


def sample_beta_weights(rng: Generator, a: Real, b: Real, count: int) -> AtomColumns:
    """Sample Beta(a, b) weights, as the columns of `make_weight_columns`."""
    if count >= _MIN_VECTORIZED_COUNT and np.ndim(a) == np.ndim(b) == 0 and a < 1 <= b and b**-a > 0.6:
        return _sample_small_beta_weights(rng, a, b, count)
    factor, exponent = _sample_gamma_ratio(rng, a, b, count)
    # Odds above e^200 give a weight of 1 whatever their factor.
    odds = factor * np.exp(np.minimum(exponent, 200))
    return make_weight_columns(odds / (1 + odds), lambda: np.log(factor) + exponent)


def _sample_small_beta_weights(rng: Generator, a: float, b: float, count: int) -> AtomColumns:
    """Sample Beta(a, b) for a < 1 ≤ b by rejection from Beta(a, 1). The acceptance rate is about b^(−a)."""
    logs = rng.standard_exponential(count)
    logs *= -1 / a
    weights = np.exp(logs)
    with np.errstate(divide="ignore", invalid="ignore"):
        (rejected,) = (rng.standard_exponential(count) < (1 - b) * np.log1p(-weights)).nonzero()
    replacements = sample_beta_weights(rng, a, b, len(rejected))
    weights[rejected] = replacements["weights"]
    if "log_weights" in replacements:
        logs[rejected] = replacements["log_weights"]
    return make_weight_columns(weights, lambda: logs)


def sample_log_power_law(rng: Generator, exponent: float, log_upper: Real, count: int) -> Floats:
    """Sample log s, where s has density ∝ s^(exponent − 1) on [1, e^log_upper], by inversion."""
    logs = rng.random(count)
    if abs(exponent) < NEGLIGIBLE_EXPONENT:
        logs *= log_upper
        return logs
    logs *= np.expm1(exponent * log_upper)
    np.log1p(logs, out=logs)
    logs *= 1 / exponent
    return logs


def sample_poisson(rng: Generator, mean: float, count: int) -> Ints:
    """Sample Poisson variates of one scalar `mean`. Large samples of a small mean invert a table."""
    if count < _MIN_VECTORIZED_COUNT or mean > 100:
        return rng.poisson(mean, count)
    # The probability beyond this table is below 1e-20.
    values = np.arange(int((mean**0.5 + 5) ** 2))
    return sample_categorical(rng, np.exp(xlogy(values, mean) - mean - gammaln(values + 1)), count)


def sample_truncated_geometric(rng: Generator, hazard: Floats, trial_count: int) -> Ints:
    """Sample k in 0..trial_count − 1 with probability ∝ e^(−k · hazard), for each `hazard`.

    This is the index of the first success in `trial_count` trials, conditional on at least one success.
    """
    return np.minimum(
        (trial_count * _sample_first_arrival(rng, hazard * trial_count)).astype(np.int64), trial_count - 1
    )


def sample_zero_truncated_poisson(rng: Generator, rate: Floats) -> Ints:
    """Sample Poisson(rate) conditional on being positive, for each `rate`.

    The variate counts the first arrival of a Poisson process on [0, 1] and the arrivals after it.
    """
    return 1 + rng.poisson(rate * np.maximum(1 - _sample_first_arrival(rng, rate), 0))


def _sample_first_arrival(rng: Generator, rate: Floats) -> Floats:
    """Sample an Exponential(rate) time conditional on being below 1, for each `rate`."""
    negated = -np.maximum(rate, 1e-200)
    arrival: Floats = np.log1p(rng.random(len(rate)) * np.expm1(negated)) / negated
    return arrival
