"""Direct implementations of the Indian buffet process that share no code with the engine, and Hypothesis strategies."""

import numpy as np
from hypothesis import strategies as st
from scipy.special import betaln, gammaln

from app.engine.data.frequency_counts import FrequencyCounts


def compute_rates(concentration, discount, count):
    """Return r_k for k < count."""
    k = np.arange(count - 1)
    return np.r_[1, np.cumprod((concentration + discount + k) / (concentration + 1 + k))]


def simulate_sequentially(rng, mass, concentration, discount, observation_count):
    """Return incidences: each observation repeats earlier features according to their counts, then adds new ones."""
    incidences = np.zeros(0, dtype=np.int64)
    for k, rate in enumerate(compute_rates(concentration, discount, observation_count)):
        incidences += rng.random(incidences.size) < (incidences - discount) / (concentration + k)
        incidences = np.r_[incidences, np.ones(rng.poisson(mass * rate), dtype=np.int64)]
    return incidences


def simulate_from_weights(rng, mass, concentration, discount, observation_count):
    """Return incidences with the same distribution, from each feature's first observation and its weight."""
    new_counts = rng.poisson(mass * compute_rates(concentration, discount, observation_count))
    first = np.repeat(np.arange(observation_count), new_counts)
    return 1 + rng.binomial(observation_count - 1 - first, rng.beta(1 - discount, concentration + discount + first))


def compute_log_spectrum(observation_count, discount, strength):
    """Return the log of the expected number of features with each incidence (last axis), per unit of mass."""
    k, shape, strength = np.arange(1, observation_count + 1), 1 - discount[..., None], strength[..., None]
    log_binomial = gammaln(observation_count + 1) - gammaln(k + 1) - gammaln(observation_count - k + 1)
    return log_binomial + betaln(k - 1 + shape, observation_count - k + strength) - betaln(shape, strength)


def powers_of_ten(min_exponent, max_exponent):
    return st.floats(min_exponent, max_exponent).map(lambda exponent: 10.0**exponent)


discounts = st.one_of(st.floats(-1e4, 1, exclude_max=True), st.floats(-1, 1, exclude_max=True))


@st.composite
def frequency_counts(draw):
    sample_size = draw(st.one_of(st.integers(1, 10), powers_of_ten(0, 9).map(round)))
    offsets = st.integers(0, min(sample_size - 1, 3))
    frequency = st.one_of(
        offsets.map(lambda k: k + 1), offsets.map(lambda k: sample_size - k), st.integers(1, sample_size)
    )
    frequencies = sorted(draw(st.sets(frequency, max_size=6)))
    feature_counts = [round(draw(powers_of_ten(0, 5.5))) for _ in frequencies]
    return FrequencyCounts(sample_size, np.array(frequencies, dtype=np.int64), np.array(feature_counts, dtype=np.int64))
