import numpy as np
import pytest
from scipy import stats
from scipy.special import gammaln

from app.engine.numerics.laplace import Derivatives, maximize_newton, maximize_with_finite_differences

MEAN = np.array([1.0, -2.0])
COVARIANCE = np.array([[2.0, 0.9], [0.9, 0.5]])


def make_log_gamma_objective(shapes):
    """The unnormalized log density of log X, for independent X ~ Gamma(shape). The mode is log(shape)."""

    def objective(point):
        value = (shapes * point - np.exp(point)).sum()
        return Derivatives(value, shapes - np.exp(point), -np.exp(point)[..., None] * np.eye(point.shape[-1]))

    return objective


def test_backtracking_recovers_from_an_overshoot():
    shapes = np.array([50.0, 200.0])
    result = maximize_newton(make_log_gamma_objective(shapes), np.zeros(2), tolerance=1e-12)
    assert result.converged
    assert result.mode == pytest.approx(np.log(shapes))
    assert result.covariance == pytest.approx(np.diag(1 / shapes), rel=1e-5)
    # The error of Stirling's formula is 1/(12 · shape).
    assert result.log_evidence == pytest.approx((gammaln(shapes) - 1 / (12 * shapes)).sum(), abs=1e-5)


def test_leading_axes_are_independent_problems():
    shapes = np.array([[2.0, 3.0], [40.0, 0.5], [1.0, 9.0]])
    result = maximize_newton(
        make_log_gamma_objective(shapes), np.zeros((3, 2)), tolerance=1e-12, limit_step=lambda step: step.clip(-1, 1)
    )
    assert result.mode == pytest.approx(np.log(shapes), abs=1e-9)
    assert np.diagonal(result.covariance_sqrt, axis1=1, axis2=2) == pytest.approx(shapes**-0.5, rel=1e-5)


def test_iteration_limit_is_reported():
    result = maximize_newton(make_log_gamma_objective(np.ones(1)), np.array([20.0]), tolerance=1e-9, max_iterations=3)
    assert not result.converged
    assert result.mode == pytest.approx([18])


def test_start_outside_the_domain_is_reported():
    result = maximize_newton(lambda point: Derivatives(np.nan, point, -np.eye(1)), np.zeros(1), tolerance=1e-9)
    assert not result.converged
    assert result.log_density == -np.inf


def test_finite_differences_are_exact_for_a_normal_density():
    log_density = stats.multivariate_normal(MEAN, COVARIANCE).logpdf
    result = maximize_with_finite_differences(log_density, np.array([6.0, 3.0]), tolerance=1e-8, max_std=10)
    assert result.mode == pytest.approx(MEAN)
    assert result.covariance_sqrt @ result.covariance_sqrt == pytest.approx(COVARIANCE)
    assert result.log_evidence == pytest.approx(0, abs=1e-6)


def test_finite_differences_handle_convex_and_flat_directions():
    result = maximize_with_finite_differences(
        lambda points: stats.cauchy.logpdf(points[:, 0]), np.array([5.0, 1.0]), tolerance=1e-8, max_std=3
    )
    assert result.mode == pytest.approx([0, 1], abs=1e-3)
    assert np.diag(result.covariance) == pytest.approx([0.5, 9], rel=1e-2)
