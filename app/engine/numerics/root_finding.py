"""Bracketed root finding by the Illinois method, a regula falsi with superlinear convergence."""

import math
from collections.abc import Callable

import numpy as np

from app.core.arrays import Array, Bools, Floats, Ints, Real
from app.core.cancellation import checkpoint

# After one endpoint has moved more than this many times in a row, the next step is a bisection.
_MAX_STREAK = 2
_RELATIVE_TOLERANCE = 1e-13


def solve_illinois(
    compute_residuals: Callable[[Array, Ints], Floats],
    brackets: Array,
    residuals: Floats,
    *,
    interpolate: Callable[[Array, Floats], Array],
    is_converged: Callable[[Array], Bools],
    residual_tolerance: Real = None,
) -> Array:
    """Shrink the brackets of several monotone equations at once (Dowell and Jarratt 1971).

    The caller chooses the scale of the search, such as logarithms or integers, with `interpolate`.

    Args:
        compute_residuals: Maps trial points (active,) and the indices of their equations to residuals.
        brackets: (2, equations). The residual is negative in row 0, and not negative in row 1.
        residuals: (2, equations), the residuals at `brackets`.
        interpolate: Maps brackets (2, active) and fractions of the distance from row 0 to row 1 to points strictly
            inside the brackets.
        is_converged: Maps brackets (2, equations) to whether each is narrow enough.
        residual_tolerance: (equations,). A bracket collapses to any point whose absolute residual is within it.

    Returns:
        The final brackets, (2, equations).
    """
    brackets, residuals = brackets.copy(), residuals.copy()
    # The number of consecutive moves of one endpoint: positive for row 1, negative for row 0.
    streaks = np.zeros(brackets.shape[1], dtype=np.int64)
    while len(active := np.flatnonzero(~is_converged(brackets))):
        checkpoint()
        streak = streaks[active]
        below, above = residuals[:, active]
        use_secant = (np.abs(streak) <= _MAX_STREAK) & (below != above)
        fractions = np.divide(below, below - above, out=np.full(len(active), 0.5), where=use_secant)
        points = interpolate(brackets[:, active], fractions)
        new_residuals = compute_residuals(points, active)

        row = np.where(new_residuals < 0, 0, 1)
        direction = 2 * row - 1
        is_repeat = streak * direction > 0
        # The Illinois step: halve the residual of an endpoint that was retained twice in a row.
        residuals[1 - row, active] /= 1 + is_repeat
        brackets[row, active] = points
        residuals[row, active] = new_residuals
        streaks[active] = direction + is_repeat * streak
        if residual_tolerance is not None:
            is_root = np.abs(new_residuals) <= residual_tolerance[active]
            brackets[:, active[is_root]] = points[is_root]
    return brackets


def find_monotone_threshold(
    measure: Callable[[float], float], target: float, start: float, end: float, *, is_integer: bool
) -> float | None:
    """Return the x nearest to `end` with measure(x) ≤ `target`, or None if `start` does not satisfy that.

    The search interpolates log measure(x) against log x, which is exact for a power law.

    Args:
        measure: A non-negative function that does not decrease from `start` to `end`.
        start, end: Positive endpoints of the search, in either order.
        is_integer: Whether x is an integer.
    """

    def compute_residual(x: float) -> float:
        value = measure(x)
        log_ratio = math.log(min(max(value / target, 1e-300), 1e300))
        # Equality satisfies the target, so its residual must be negative.
        return min(log_ratio, -1e-300) if value <= target else log_ratio

    def compute_residuals(points: Array, _: Ints) -> Floats:
        return np.array([compute_residual(points.item())])

    def get_min_step(x: float) -> float:
        return 1 if is_integer else x * _RELATIVE_TOLERANCE

    def interpolate(bracket: Array, fraction: Floats) -> Array:
        passing, failing = bracket[:, 0]
        low, high = sorted((passing, failing))
        x = passing * (failing / passing) ** fraction.item()
        x = max(round(x) if is_integer else x, low + get_min_step(low))
        return np.array([min(x, high - get_min_step(high))], dtype=object)

    def is_converged(bracket: Array) -> Bools:
        low, high = sorted(bracket[:, 0])
        return np.array([high - low <= (1 if is_integer else 2 * get_min_step(high))])

    end_residual = compute_residual(end)
    if end_residual < 0:
        return end
    start_residual = compute_residual(start)
    if not start_residual < 0:
        return None
    # The object dtype keeps Python integers exact beyond 2⁵³.
    bracket = solve_illinois(
        compute_residuals,
        np.array([[start], [end]], dtype=object),
        np.array([[start_residual], [end_residual]]),
        interpolate=interpolate,
        is_converged=is_converged,
    )
    threshold: float = bracket[0, 0]
    return threshold
