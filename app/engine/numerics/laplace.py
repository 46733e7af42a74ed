"""Newton's method for a log density, and the Laplace approximation at its mode."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from app.core.arrays import Floats
from app.core.cancellation import checkpoint

# The finite-difference step, in standard deviations along the axes of the previous Hessian.
_DIFFERENCE_STEP = 0.03
_INITIAL_STD = 0.03
_MAX_COORDINATE_STEP = 1.5
# From this dimension on, a Hessian costs much more than a search among these damped and rescaled steps.
_MIN_SEARCH_DIMENSION = 7
_STEP_DAMPINGS = np.array([0, 3, 15, 100])
_STEP_MULTIPLES = np.array([0.25, 0.5, 1, 1.7])
_BACKTRACKING_FRACTIONS = 0.4 ** np.arange(1, 9)


class Derivatives(NamedTuple):
    """The value of an objective at a point, its gradient (..., d) and its negative definite Hessian (..., d, d).

    Leading axes index independent problems, and `value` is then their sum. A point outside the domain has the value
    −inf or NaN, and its derivatives are not read.
    """

    value: float
    gradient: Floats
    hessian: Floats


class LaplaceApproximation(NamedTuple):
    """The normal distribution that has the mode (..., d) and the negative Hessian (..., d, d) of a log density."""

    mode: Floats
    log_density: float
    precision: Floats
    converged: bool

    @property
    def covariance(self) -> Floats:
        """The inverse of `precision`."""
        return np.linalg.inv(self.precision)

    @property
    def covariance_sqrt(self) -> Floats:
        """The symmetric square root of `covariance`, which does not depend on the eigenvectors' signs or order."""
        eigenvalues, eigenvectors = np.linalg.eigh(self.precision)
        return _compose_symmetric(np.abs(eigenvalues) ** -0.5, eigenvectors)

    @property
    def log_evidence(self) -> float:
        """log ∫ exp(f) ≈ f(mode) + d/2 · log 2π − ½ log det(precision)."""
        log_determinant = np.linalg.slogdet(self.precision).logabsdet.sum()
        return float(self.log_density + (self.mode.size * np.log(2 * np.pi) - log_determinant) / 2)


def maximize_newton(
    objective: Callable[[Floats], Derivatives],
    start: Floats,
    *,
    tolerance: float,
    max_iterations: int = 30,
    limit_step: Callable[[Floats], Floats] | None = None,
    backtrack: Callable[[LaplaceApproximation, Floats], Floats | None] | None = None,
) -> LaplaceApproximation:
    """Maximize a log density by Newton's method with backtracking.

    Args:
        objective: Returns the derivatives at a point.
        start: The initial point, (..., d).
        tolerance: The bound on the predicted increase, gᵀ(−H)⁻¹g / 2, at convergence. That last step is taken
            without another evaluation, so `precision` belongs to the last point that `objective` was given.
        max_iterations: The maximum number of calls of `objective`.
        limit_step: Shortens a Newton step, as a trust region does.
        backtrack: Given the best iterate and a rejected point, returns the next point, or None to stop. The default
            halves the step.

    Returns:
        The best iterate, with `converged` false if `tolerance` was not met. If no point had a finite value, its
        `log_density` is −inf and its `precision` is the identity.

    Raises:
        numpy.linalg.LinAlgError: A Hessian is singular.
    """
    identity = np.broadcast_to(np.eye(start.shape[-1]), (*start.shape, start.shape[-1]))
    best = LaplaceApproximation(start, -np.inf, identity, converged=False)
    point = start
    for _ in range(max_iterations):
        checkpoint()
        value, gradient, hessian = objective(point)
        if not (np.isfinite(value) and value >= best.log_density):
            next_point = (backtrack or _halve_step)(best, point)
            if next_point is None:
                break
            point = next_point
            continue
        precision = -hessian
        step = np.linalg.solve(precision, gradient[..., None])[..., 0]
        predicted_increase = float(np.vdot(gradient, step)) / 2
        if predicted_increase < tolerance:
            return LaplaceApproximation(point + step, float(value) + predicted_increase, precision, converged=True)
        best = LaplaceApproximation(point, float(value), precision, converged=False)
        point = point + (limit_step(step) if limit_step else step)
    return best


def maximize_with_finite_differences(
    log_density: Callable[[Floats], Floats],
    start: Floats,
    *,
    tolerance: float,
    max_std: float,
    initial_axes: Floats | None = None,
) -> LaplaceApproximation:
    """Maximize a log density that has no analytic derivatives, and is cheap only when evaluated in batches.

    The density need not be log-concave: each eigenvalue of the negative Hessian is replaced by its absolute value.

    Args:
        log_density: Maps points (n, d) to values (n,).
        start: The initial point, (d,).
        tolerance: As in `maximize_newton`.
        max_std: The maximum standard deviation of the approximation in any direction.
        initial_axes: A square root (d, d) of an estimate of the covariance, which scales the first differences.
    """
    axes = _INITIAL_STD * np.eye(len(start)) if initial_axes is None else initial_axes

    def backtrack(best: LaplaceApproximation, rejected: Floats) -> Floats | None:
        candidates = best.mode + np.outer(_BACKTRACKING_FRACTIONS, rejected - best.mode)
        values = log_density(candidates)
        return candidates[values.argmax()] if values.max() > best.log_density + tolerance / 100 else None

    differences = _FiniteDifferences(log_density, axes, max_std)
    limit_step = differences.search_step if len(start) >= _MIN_SEARCH_DIMENSION else _clip_step
    return maximize_newton(differences, start, tolerance=tolerance, limit_step=limit_step, backtrack=backtrack)


class _FiniteDifferences:
    """An objective whose derivatives come from one batch of (d + 1)(d + 2)/2 evaluations."""

    def __init__(self, log_density: Callable[[Floats], Floats], axes: Floats, max_std: float) -> None:
        self._log_density = log_density
        self._axes = axes
        self._min_precision = max_std**-2
        self._best_value = -np.inf
        identity = np.eye(len(axes))
        self._rows, self._columns = np.triu_indices(len(axes), 1)
        pairs = identity[self._rows] + identity[self._columns]
        self._stencil = _DIFFERENCE_STEP * np.vstack([np.zeros(len(axes)), identity, -identity, pairs])

    def __call__(self, point: Floats) -> Derivatives:
        size, rows, columns = len(point), self._rows, self._columns
        values = self._log_density(point + self._stencil @ self._axes.T)
        # A point that will be rejected must not change the axes.
        if not np.isfinite(values).all() or values[0] < self._best_value:
            return Derivatives(-np.inf, np.zeros(size), -np.eye(size))
        self._best_value = values[0]

        forward, backward, mixed = np.split(values[1:] - values[0], [size, 2 * size])
        second_differences = np.diag(forward + backward)
        second_differences[rows, columns] = mixed - forward[rows] - forward[columns]
        second_differences[columns, rows] = second_differences[rows, columns]
        inverse_steps = np.linalg.inv(self._axes) / _DIFFERENCE_STEP
        gradient = inverse_steps.T @ (forward - backward) / 2
        eigenvalues, eigenvectors = np.linalg.eigh(inverse_steps.T @ second_differences @ inverse_steps)
        precisions = np.maximum(np.abs(eigenvalues), self._min_precision)
        self._axes = _compose_symmetric(precisions**-0.5, eigenvectors)
        self._last = point, precisions, eigenvectors
        return Derivatives(float(values[0]), gradient, -_compose_symmetric(precisions, eigenvectors))

    def search_step(self, step: Floats) -> Floats:
        """Return the best of several multiples of Levenberg–Marquardt steps from the last accepted point."""
        point, precisions, eigenvectors = self._last
        shrinkage = precisions / (precisions + _STEP_DAMPINGS[:, None])
        damped_steps = [_clip_step(row) for row in (shrinkage * (step @ eigenvectors)) @ eigenvectors.T]
        steps = np.multiply.outer(_STEP_MULTIPLES, damped_steps).reshape(-1, len(step))
        return np.asarray(steps[self._log_density(point + steps).argmax()])


def _compose_symmetric(eigenvalues: Floats, eigenvectors: Floats) -> Floats:
    return np.asarray((eigenvectors * eigenvalues[..., None, :]) @ eigenvectors.mT)


def _halve_step(best: LaplaceApproximation, rejected: Floats) -> Floats | None:
    return (best.mode + rejected) / 2 if np.isfinite(best.log_density) else None


def _clip_step(step: Floats) -> Floats:
    return step / max(1.0, float(np.abs(step).max()) / _MAX_COORDINATE_STEP)
