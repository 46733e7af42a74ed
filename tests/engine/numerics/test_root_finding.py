import numpy as np
import pytest

from app.engine.numerics.root_finding import find_monotone_threshold, solve_illinois


def test_illinois_solves_several_equations_faster_than_bisection():
    targets = np.array([0.001, 2.0, 700.0])
    evaluated = []

    def compute_residuals(points, indices):
        evaluated.append(points)
        return points**3 - targets[indices]

    brackets = np.array([[0.0] * 3, [10.0] * 3])
    result = solve_illinois(
        compute_residuals,
        brackets,
        brackets**3 - targets,
        interpolate=lambda ends, fractions: ends[0] + fractions * (ends[1] - ends[0]),
        is_converged=lambda ends: ends[0] == ends[1],
        residual_tolerance=1e-13 * targets,
    )
    assert result[0] == pytest.approx(np.cbrt(targets), rel=1e-12)
    assert len(evaluated) < 40


@pytest.mark.parametrize(
    ("target", "is_integer", "expected"), [(0.01, True, 10), (0.009, True, 11), (0.02, False, 50**0.5)]
)
def test_the_threshold_is_the_passing_point_nearest_to_the_end(target, is_integer, expected):
    threshold = find_monotone_threshold(lambda x: 1 / x**2, target, 10**6, 1, is_integer=is_integer)
    assert threshold == pytest.approx(expected, rel=1e-12)


def test_there_is_no_threshold_if_the_start_fails():
    assert find_monotone_threshold(lambda x: 1 / x**2, 1e-13, 10**6, 1, is_integer=True) is None
