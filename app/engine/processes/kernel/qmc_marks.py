"""Quasi-Monte Carlo samples of the marks, by inverse transform of Sobol points."""

from collections.abc import Iterator

import numpy as np

from app.core.arrays import Floats
from app.core.budget import Budget
from app.engine.numerics.sobol import REPLICATE_COUNT, iterate_sobol_points
from app.engine.processes.base_measure.distributions import Choice, Distribution
from app.engine.processes.base_measure.univariate import Gamma
from app.engine.processes.kernel.cost_model import CHUNK_SIZE, STEP_COST
from app.engine.processes.kernel.kernel import Kernel
from app.engine.processes.kernel.mark_rules import WeightedMarks


def sample_marks_qmc(kernel: Kernel, count: int, budget: Budget) -> Iterator[list[WeightedMarks]]:
    """Sample `count` marks of weight 1/count from H × Q for each replicate.

    Yields:
        One chunk of marks for each of the `REPLICATE_COUNT` replicates.
    """
    dimension = kernel.centers.dimension + 1
    point_cost = estimate_quantile_cost(kernel.centers) + estimate_quantile_cost(kernel.decays)
    for chunk in iterate_sobol_points(dimension, count, 4 * CHUNK_SIZE // (REPLICATE_COUNT * dimension)):
        replicates = []
        for uniforms in chunk.swapaxes(0, 1):
            budget.spend(STEP_COST * (1 + dimension / 10) + uniforms.shape[1] * point_cost)
            centers = _transform_uniforms(kernel.centers, uniforms[:-1])
            decays = _transform_uniforms(kernel.decays, uniforms[-1:])[0]
            replicates.append(WeightedMarks(centers, decays, np.full(len(decays), 1 / count)))
        yield replicates


def estimate_quantile_cost(distribution: Distribution) -> float:
    """Return the cost of one inverse transform, in kernel evaluations. SciPy's gamma quantile is iterative."""
    if isinstance(distribution, Choice):
        return 20 + distribution.dimension
    return sum(300 if isinstance(marginal, Gamma) else 8 for marginal in distribution.coordinates)


def _transform_uniforms(distribution: Distribution, uniforms: Floats) -> Floats:
    """Map uniforms of shape (dimension, points) to points of `distribution`."""
    if isinstance(distribution, Choice):
        return distribution.points[:, distribution.probabilities.cumsum()[:-1].searchsorted(uniforms[0])]
    return np.stack([marginal.quantile(row) for marginal, row in zip(distribution.coordinates, uniforms, strict=True)])
