"""Simulation-based calibration of the Gibbs sampler (Talts et al. 2018).

Parameters are drawn from the prior and data from the model, so the parameters are a posterior draw. After any
number of correct sweeps they are still one, and the probability integral transform under the prior is uniform.
"""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, logit

from app.engine.models.factorization.gaussian import sampler
from app.engine.models.factorization.gaussian.sampler import GibbsChain
from app.engine.models.factorization.gaussian.usage import LOG_DECAY_RANGE, MASS_RATE, UsagePrior
from tests.support.statistical_assertions import FALSE_ALARM_RATE

pytestmark = pytest.mark.slow

ROW_COUNT, COLUMN_COUNT, FACTOR_COUNT = 8, 3, 2
COVARIATES = np.linspace(-1.5, 1.5, ROW_COUNT)[None]
NOISE_PRIOR = (3.0, 1.0)


def sample_from_prior(rng, covariates):
    mass = rng.exponential(1 / MASS_RATE)
    weights = np.maximum(rng.random(FACTOR_COUNT) ** (FACTOR_COUNT / mass), 1e-300)
    centers, log_decays = rng.uniform(-1.5, 1.5, (1, FACTOR_COUNT)), rng.uniform(*LOG_DECAY_RANGE, FACTOR_COUNT)
    kernel = 1 if covariates is None else np.exp(-np.exp(log_decays) * (covariates.T - centers) ** 2)
    is_used = rng.random((ROW_COUNT, FACTOR_COUNT)) < weights * kernel
    variances = 1 / rng.exponential(size=FACTOR_COUNT)
    means = rng.normal(0, np.sqrt(sampler.SCORE_MEAN_VARIANCE * variances))
    scores = is_used * rng.normal(means, np.sqrt(variances), is_used.shape)
    loadings = rng.normal(0, COLUMN_COUNT**-0.5, (FACTOR_COUNT, COLUMN_COUNT))
    offsets = rng.normal(0, sampler.OFFSET_VARIANCE**0.5, COLUMN_COUNT)
    precisions = rng.gamma(NOISE_PRIOR[0], 1 / NOISE_PRIOR[1], COLUMN_COUNT)
    values = rng.normal(offsets + scores @ loadings, precisions**-0.5)
    is_observed = rng.random(values.shape) < 0.7
    usage = UsagePrior(logit(weights), mass, covariates, centers, log_decays)
    return GibbsChain(
        values * is_observed, is_observed, rng, scores, is_used, loadings, offsets, precisions, means, variances, usage
    )


def transform_to_uniform(chain):
    """Return independent values that are uniform under the joint distribution of parameters and data."""
    standardized_scores = (chain.scores - chain.score_means) / np.sqrt(chain.score_variances)
    probabilities = np.exp(chain.usage.compute_log_probabilities(slice(None)).T) * np.ones(chain.is_used.shape)
    jitter = chain.rng.random(probabilities.shape)
    return {
        "mass": stats.expon.cdf([MASS_RATE * chain.usage.mass]),
        "weights": expit(chain.usage.weight_logits) ** (chain.usage.mass / FACTOR_COUNT),
        "centers": (chain.usage.centers[0] + 1.5) / 3,
        "decays": (chain.usage.log_decays - LOG_DECAY_RANGE[0]) / np.ptp(LOG_DECAY_RANGE),
        "indicators": np.where(chain.is_used, jitter * probabilities, 1 - jitter * (1 - probabilities)).ravel(),
        "scores": stats.norm.cdf(standardized_scores[chain.is_used]),
        "score precisions": stats.expon.cdf(1 / chain.score_variances),
        "loadings": stats.norm.cdf(chain.loadings.ravel() * COLUMN_COUNT**0.5),
        "noise": stats.gamma.cdf(chain.noise_precisions * NOISE_PRIOR[1], NOISE_PRIOR[0]),
        "residuals": stats.norm.cdf((chain.compute_residuals() * chain.noise_precisions**0.5)[chain.is_observed]),
    }


def compute_p_values(covariates):
    rng, samples = np.random.default_rng(1), []
    for _ in range(400):
        chain = sample_from_prior(rng, covariates)
        for sweep in range(6):
            chain.sweep(samples_jointly=sweep % 2 == 0)
        samples.append(transform_to_uniform(chain))
    return {name: stats.kstest(np.concatenate([s[name] for s in samples]), "uniform").pvalue for name in samples[0]}


@pytest.fixture(autouse=True)
def _use_a_moderate_noise_prior(monkeypatch):
    monkeypatch.setattr(sampler, "NOISE_PRIOR", NOISE_PRIOR)


@pytest.mark.parametrize("covariates", [None, COVARIATES], ids=["beta", "kernel beta"])
def test_sweeps_preserve_the_posterior(covariates):
    p_values = compute_p_values(covariates)
    assert min(p_values.values()) > FALSE_ALARM_RATE / len(p_values), p_values


def test_slightly_wrong_odds_are_detected(monkeypatch):
    compute_logits = UsagePrior.compute_logits
    monkeypatch.setattr(UsagePrior, "compute_logits", lambda self, rows: compute_logits(self, rows) + 0.5)
    p_values = compute_p_values(None)
    assert min(p_values.values()) < FALSE_ALARM_RATE / len(p_values)
