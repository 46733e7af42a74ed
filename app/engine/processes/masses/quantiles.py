"""Inverts a CDF that may increase over hundreds of orders of magnitude, or in jumps."""

import numpy as np

from app.core.arrays import Bools, Floats, Ints
from app.engine.numerics.root_finding import solve_illinois
from app.engine.numerics.special import TINY
from app.engine.processes.masses.transform import TailFunction

# The grid that brackets the quantiles: standard deviations from the mean, and fractions of the mean.
_GRID_Z_SCORES = np.array([-40, -8, -4, -2, -1, 0, 1, 2, 4, 8, 40, 1e3, 1e5, 1e8])
_GRID_MEAN_FRACTIONS = np.exp(-(2.0 ** np.arange(-1, 10)))


def solve_quantiles(
    compute_cdf_and_sf: TailFunction, probabilities: Floats, mean: float, std: float, max_mass: float, tolerance: float
) -> Floats:
    """Return the smallest x with P(X ≤ x) ≥ p for each probability p, or 0 if it is below the smallest normal float64.

    The Illinois method solves for the log of the smaller tail. Its variable is the bit pattern of x as an integer,
    which is nearly linear in log x and lets a bracket shrink to two adjacent floats.

    Args:
        max_mass: An upper bound on the quantiles, which may be inf.
        tolerance: The absolute difference from p at which the search may stop.
    """
    is_upper = probabilities > 0.5
    target_tails = np.where(is_upper, 1 - probabilities, probabilities)

    def compare_tails(cdf: Floats, sf: Floats, equations: Ints) -> Floats:
        """Return the log ratio of the tail to its target, signed so that it increases with x."""
        tails = np.maximum(np.where(is_upper[equations], sf, cdf), 5e-324)
        with np.errstate(over="ignore"):
            log_ratios = np.log(tails / target_tails[equations]).clip(-800, 800)
        return np.where(is_upper[equations], -log_ratios, log_ratios)

    def compute_residuals(bits: Ints, equations: Ints) -> Floats:
        return compare_tails(*compute_cdf_and_sf(bits.view(np.float64)), equations)

    # By Cantelli's inequality, this is above the quantile of every float64 below 1.
    upper_bound = 2 * mean + 2e8 * std
    grid = np.concatenate([[0], mean * _GRID_MEAN_FRACTIONS, mean + std * _GRID_Z_SCORES, [upper_bound]])
    grid = np.unique(grid.clip(TINY, max_mass))
    grid_cdf, grid_sf = compute_cdf_and_sf(grid)
    equations = np.arange(len(probabilities))
    grid_residuals = compare_tails(grid_cdf[:, None], grid_sf[:, None], equations)
    grid_residuals[-1] = np.maximum(grid_residuals[-1], 0)
    upper_indices = (grid_residuals >= 0).argmax(axis=0)
    bracket_indices = np.stack([np.maximum(upper_indices - 1, 0), upper_indices])
    brackets = solve_illinois(
        compute_residuals,
        grid.view(np.int64)[bracket_indices],
        grid_residuals[bracket_indices, equations],
        interpolate=_interpolate_integers,
        is_converged=_are_adjacent,
        residual_tolerance=1e-14 + tolerance / target_tails,
    )
    return np.asarray(np.where(upper_indices > 0, brackets[1].view(np.float64), 0))


def _interpolate_integers(brackets: Ints, fractions: Floats) -> Ints:
    low, high = brackets
    return np.asarray(low + ((high - low) * fractions).astype(np.int64).clip(1, high - low - 1))


def _are_adjacent(brackets: Ints) -> Bools:
    return np.asarray(brackets[1] - brackets[0] <= 1)
