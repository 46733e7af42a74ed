"""The variance function Var x = (1 + c) μ + μ² / r (Lindén and Mäntyniemi 2011), and its estimation.

The term in c is that of individuals that occur in clusters. The term in r is that of a mean that varies by a
random multiplier. With r alone, the clusters of rare features force a small r on the common ones too, whose counts
then carry almost no information about the factors.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import digamma, gammaln

from app.core.arrays import Array, Floats, Real

_MIN_SIZE = 0.01
# At this size the extra coefficient of variation is 1%.
_MAX_SIZE = 1e4
_MAX_CLUSTERING = 1e12
# The prior is proportional to (Var x / μ)^−this at the mean count, like that of twice as many Poisson entries.
# Without it, the dispersion of a matrix with few more entries than parameters is not identified.
_PRIOR_EXPONENT = 4
# Half the 99.9% quantile of χ² with one degree of freedom.
_SIGNIFICANT_LOG_RATIO = 5.4


class Dispersion(NamedTuple):
    """The parameters r (`size`) and c (`clustering`) of the variance function."""

    size: float
    clustering: float = 0.0

    def compute_excess(self, means: Array) -> Array:
        """Return Var x / μ − 1 = c + μ / r, in the precision of `means`."""
        excess = means * (1 / self.size)
        excess += self.clustering + 1e-30
        return excess

    def compute_weights(self, means: Array) -> Array:
        """Return the quasi-likelihood weights v = μ / Var x, in the precision of `means`."""
        weights = means + self.size * (1 + self.clustering)
        return np.asarray(np.divide(self.size, weights, out=weights))

    def compute_log_prior(self, mean_count: float) -> float:
        """Return the unnormalized log prior density."""
        return -_PRIOR_EXPONENT * math.log1p(self.clustering + mean_count / self.size)


POISSON = Dispersion(_MAX_SIZE)


def compute_log_likelihood(counts: Floats, means: Floats, sizes: Real) -> Floats:
    """Return the negative binomial log probability of each count, without the term −log x!."""
    normalizers = gammaln(counts + sizes) - gammaln(sizes)
    return np.asarray(normalizers - counts * np.log1p(sizes / means) - sizes * np.log1p(means / sizes))


class DispersionLikelihood(NamedTuple):
    """The terms of the ELBO that depend on the dispersion, for a sample of entries, (entries,).

    Attributes:
        uncertainty_losses: x log(μ / μ̃), where μ̃ is the product of the geometric means. It is the ELBO's loss from
            posterior uncertainty at a weight of 1, and allows for the fitted means as Cox and Reid (1987) do.
        weights: The relative number of entries of the matrix that each stands for.
        mean_count: The mean of the matrix's positive counts, which sets the scale of the prior.
    """

    counts: Floats
    means: Floats
    uncertainty_losses: Floats
    weights: Floats
    mean_count: float

    def evaluate(self, dispersion: Dispersion) -> tuple[float, Floats]:
        """Return the value, and its gradient in (1 / r, c)."""
        counts, means = self.counts, self.means
        excess = dispersion.compute_excess(means)
        sizes, log_ratios, is_positive = means / excess, np.log1p(excess), counts > 0
        values = -counts * np.log1p(1 / excess) - sizes * log_ratios - self.uncertainty_losses / (1 + excess)
        size_slopes = -log_ratios
        prior_sizes, posterior_sizes = sizes[is_positive], (sizes + counts)[is_positive]
        values[is_positive] += gammaln(posterior_sizes) - gammaln(prior_sizes)
        size_slopes[is_positive] += digamma(posterior_sizes) - digamma(prior_sizes)
        slopes = ((counts - means) / (1 + excess) - sizes * size_slopes) / excess
        slopes += self.uncertainty_losses / (1 + excess) ** 2
        gradient = np.array([(self.weights * means) @ slopes, self.weights @ slopes])
        prior_slope = -_PRIOR_EXPONENT / (1 + dispersion.clustering + self.mean_count / dispersion.size)
        gradient += prior_slope * np.array([self.mean_count, 1])
        return float(self.weights @ values) + dispersion.compute_log_prior(self.mean_count), gradient

    def maximize(self, initial: Dispersion) -> tuple[Dispersion, float]:
        """Return the estimate and its gain over `initial`. The search is in log(1 + mean count / r) and log(1 + c)."""
        scales = np.array([self.mean_count, 1])
        initial_value, weight_sum = self.evaluate(initial)[0], self.weights.sum()

        def convert(point: Floats) -> Dispersion:
            inverse_size, clustering = (np.expm1(point) / scales).tolist()
            return Dispersion(1 / inverse_size, clustering)

        def compute_loss(point: Floats) -> tuple[float, Floats]:
            value, gradient = self.evaluate(convert(point))
            return (initial_value - value) / weight_sum, -gradient * np.exp(point) / scales / weight_sum

        limits = np.array([[1 / _MAX_SIZE, 0], [1 / _MIN_SIZE, _MAX_CLUSTERING]])
        optimum = minimize(
            compute_loss,
            np.log1p(scales * [1 / initial.size, initial.clustering]),
            jac=True,
            method="L-BFGS-B",
            bounds=np.log1p(scales * limits).T,
            options={"gtol": 1e-3, "ftol": 1e-6},
        )
        return convert(optimum.x), float(-optimum.fun * weight_sum)

    def is_overdispersed(self) -> bool:
        """Return whether a likelihood ratio test rejects the Poisson distribution.

        The test omits `uncertainty_losses`, with which mean-field inference overstates the number of parameters.
        """
        unadjusted = self._replace(uncertainty_losses=np.zeros(len(self.counts)))
        return unadjusted.maximize(POISSON)[1] > _SIGNIFICANT_LOG_RATIO
