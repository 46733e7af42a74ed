import numpy as np
import pytest
from scipy import stats

from app.engine.numerics.intervals import Intervals
from app.engine.processes.base_measure.univariate import Normal

NORMAL = Normal(0.0, 1.0)
BREAKPOINTS = np.array([-31.0, -30.0, -1.0, 0.5, 30.0, 31.0])
FRACTIONS = np.array([[0.01], [0.5], [0.9]])


def test_quantiles_match_the_truncated_normal_in_both_deep_tails():
    low, high = BREAKPOINTS[:-1], BREAKPOINTS[1:]
    expected = stats.truncnorm.ppf(FRACTIONS, low, high)
    for intervals in (Intervals.from_breakpoints(NORMAL, BREAKPOINTS), Intervals.from_bounds(NORMAL, low, high)):
        assert intervals.quantile(FRACTIONS) == pytest.approx(expected, rel=1e-10)


def test_an_interval_below_the_resolution_of_the_cdf_keeps_its_probability():
    intervals = Intervals.from_bounds(NORMAL, np.array([1e-20]), np.array([3e-20]))
    assert intervals.length == pytest.approx([2e-20 * stats.norm.pdf(0)], rel=1e-12, abs=0)
    assert intervals.quantile(0.25) == pytest.approx([1.5e-20], rel=1e-12, abs=0)


def test_the_jacobian_integrates_to_the_probability_of_each_half():
    intervals = Intervals.from_breakpoints(NORMAL, np.array([-np.inf, 0.0, np.inf]), power=3)
    halves = intervals.bisect(is_second=np.array([False, True]), mask=np.array([True, True]))
    nodes, weights = np.polynomial.legendre.leggauss(4)
    probabilities = weights / 2 @ np.exp(halves.log_density((nodes[:, None] + 1) / 2))
    inner_ends = halves.quantile(np.array([1.0, 0.0]))
    assert probabilities == pytest.approx(stats.norm.sf(np.abs(inner_ends)))
    assert halves.compute_fraction_below(*NORMAL.compute_cdf_and_sf(halves.quantile(0.3))) == pytest.approx([0.3, 0.3])
