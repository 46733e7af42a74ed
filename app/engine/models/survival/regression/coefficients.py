"""The posterior of the log hazard ratios: the partial likelihood times independent normal priors.

The Laplace approximation gives the correlations. Where a coefficient's posterior is skewed, as under separation or
with few events, its marginal is the posterior along the line of the other coefficients' conditional means.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.integrate import cumulative_trapezoid
from scipy.interpolate import PchipInterpolator
from scipy.special import ndtr, ndtri

from app.core.arrays import Floats
from app.core.cancellation import checkpoint
from app.core.errors import NonIdentifiableError
from app.engine.data.design_matrix import Design
from app.engine.models.survival.regression.partial_likelihood import PartialLikelihood, RiskSets
from app.engine.numerics.laplace import Derivatives, maximize_newton

# For the columns of `Design`: 5 for a binary contrast, and 10 per standard deviation of any other covariate.
PRIOR_STD = 5.0
# At convergence the last Newton step is below √(2 · tolerance) standard deviations.
_NEWTON_TOLERANCE = 1e-6
_MAX_ITERATIONS = 60
# Marginals are tabulated as quantiles at these standard normal scores.
NORMAL_SCORES = np.linspace(-6, 6, 241)
# A marginal is normal if one standard deviation moves no linear predictor by more than the first number, which
# bounds its skewness, or if the log density at ±2 standard deviations is within the second of a normal's.
_MAX_PREDICTOR_CHANGE, _MAX_LOG_DENSITY_ERROR = 0.1, 0.03
# A skewed marginal is evaluated at about this spacing of the signed root deviance, up to the maximum.
_ROOT_STEP, _MAX_ROOT, _MAX_NODES = 0.8, 5.5, 30


@dataclass(frozen=True, eq=False)
class CoefficientPosterior:
    """A Gaussian copula with tabulated marginals, for the standardized columns.

    Attributes:
        likelihood: The partial likelihood at `mode`, shape (terms,).
        covariance: The inverse of the negative Hessian at the mode, shape (terms, terms).
        quantiles: Each marginal's quantiles at `NORMAL_SCORES`, shape (terms, scores).
    """

    mode: Floats
    covariance: Floats
    quantiles: Floats
    likelihood: PartialLikelihood

    def compute_moments(self) -> tuple[Floats, Floats]:
        """Return the marginal means and standard deviations."""
        weights = np.exp(-(NORMAL_SCORES**2) / 2)
        weights /= weights.sum()
        mean = self.quantiles @ weights
        return mean, np.sqrt((self.quantiles - mean[:, None]) ** 2 @ weights)

    def compute_quantiles(self, probabilities: Floats) -> Floats:
        """Return the marginal quantiles, shape (probabilities, terms)."""
        return np.transpose([np.interp(ndtri(probabilities), NORMAL_SCORES, row) for row in self.quantiles])

    def compute_probability_above_zero(self) -> Floats:
        """Return P(βⱼ > 0) for each term."""
        return np.asarray(ndtr([-np.interp(0, row, NORMAL_SCORES) for row in self.quantiles]))

    def sample(self, rng: Generator, draw_count: int) -> Floats:
        """Return draws of shape (draws, terms). Latin hypercube sampling stratifies the first term exactly."""
        std = np.sqrt(self.covariance.diagonal())
        strata = np.tile(ndtri((np.arange(draw_count) + 0.5) / draw_count), (len(std), 1))
        scores = np.linalg.cholesky(self.covariance / np.outer(std, std)) @ rng.permuted(strata, axis=1)
        return np.transpose([np.interp(z, NORMAL_SCORES, row) for z, row in zip(scores, self.quantiles, strict=True)])


def fit_coefficients(risk_sets: RiskSets, matrix: Floats, design: Design) -> CoefficientPosterior:
    """Find the posterior mode by Newton's method, and tabulate the marginals. `matrix` has shape (rows, terms)."""
    term_count = matrix.shape[1]
    unit_weights = np.ones(len(risk_sets.times))
    last_evaluation: list[tuple[Floats, PartialLikelihood]] = []

    def compute_derivatives(point: Floats) -> Derivatives:
        last_evaluation.clear()
        likelihood = PartialLikelihood(risk_sets, matrix, matrix @ point)
        last_evaluation.append((point, likelihood))
        score, information = likelihood.compute_derivatives(unit_weights)
        value = _compute_log_posterior(likelihood, point) if np.isfinite(information).all() else -np.inf
        return Derivatives(value, score - point / PRIOR_STD**2, -information - np.eye(term_count) / PRIOR_STD**2)

    # A trial step may underflow a risk set's sum. Its value is then not finite, and the step is halved.
    with np.errstate(all="ignore"):
        laplace = maximize_newton(
            compute_derivatives, np.zeros(term_count), tolerance=_NEWTON_TOLERANCE, max_iterations=_MAX_ITERATIONS
        )
        mode, likelihood = last_evaluation[0]
        is_regular = laplace.converged and np.isfinite(likelihood.hazard_moments[1]).all()
        if not is_regular or np.linalg.eigvalsh(laplace.precision)[0] < 0.5 / PRIOR_STD**2:
            name = design.terms[int(np.abs(laplace.mode).argmax())].name
            detail = (
                f"The regression does not converge: {name!r} all but determines the order of the events. "
                "Remove it if it is derived from the outcome, or check it for extreme values."
            )
            raise NonIdentifiableError("covariates", detail)
        covariance = laplace.covariance
        max_magnitude = max(matrix.max(), -matrix.min())
        quantiles = [
            laplace.mode[index] + np.sqrt(row[index]) * _tabulate_marginal(likelihood, mode, row, index, max_magnitude)
            for index, row in enumerate(covariance)
        ]
    return CoefficientPosterior(mode, covariance, np.array(quantiles), likelihood)


def _compute_log_posterior(likelihood: PartialLikelihood, point: Floats) -> float:
    return likelihood.log_likelihood - float(point @ point) / (2 * PRIOR_STD**2)


def _tabulate_marginal(
    likelihood: PartialLikelihood, mode: Floats, covariances: Floats, index: int, max_magnitude: float
) -> Floats:
    """Return the quantiles of term `index` at `NORMAL_SCORES`, in Laplace standard deviations from the mode."""
    direction = covariances / np.sqrt(covariances[index])
    if np.abs(direction).sum() * max_magnitude < _MAX_PREDICTOR_CHANGE:
        return NORMAL_SCORES
    predictor_change = likelihood.matrix @ direction
    peak = _compute_log_posterior(likelihood, mode)

    def compute_root_deviance(distance: float) -> float:
        checkpoint()
        predictor = likelihood.linear_predictor + distance * predictor_change
        shifted = PartialLikelihood(likelihood.risk_sets, likelihood.matrix, predictor)
        decrease = peak - _compute_log_posterior(shifted, mode + distance * direction)
        return float(np.sqrt(2 * max(decrease, 0))) if np.isfinite(decrease) else np.inf

    if all(abs(compute_root_deviance(distance) ** 2 / 2 - 2) < _MAX_LOG_DENSITY_ERROR for distance in (-2, 2)):
        return NORMAL_SCORES
    lower, upper = (_trace_root_deviance(compute_root_deviance, sign) for sign in (-1, 1))
    distances, roots = np.concatenate([-lower[::-1], [[0, 0]], upper]).T
    grid = np.interp(np.linspace(0, len(distances) - 1, 1001), np.arange(len(distances)), distances)
    cdf = cumulative_trapezoid(np.exp(-(PchipInterpolator(distances, roots)(grid) ** 2) / 2), grid, initial=0)
    return np.interp(ndtr(NORMAL_SCORES), cdf / cdf[-1], grid)


def _trace_root_deviance(compute_root: Callable[[float], float], sign: int) -> Floats:
    """Return rows of (distance, √deviance) on one side of the mode, with steps adapted to the slope."""
    nodes: list[tuple[float, float]] = []
    distance, root, step = 0.0, 0.0, _ROOT_STEP
    for _ in range(_MAX_NODES):
        next_root = min(compute_root(sign * (distance + step)), 2 * _MAX_ROOT)
        increase = next_root - root
        if increase > 2 * _ROOT_STEP and step > 0.01:
            step /= 3
            continue
        distance, root = distance + step, next_root
        nodes.append((distance, root))
        if root >= _MAX_ROOT:
            break
        step *= _ROOT_STEP / max(increase, _ROOT_STEP / 3)
    return np.array(nodes)
