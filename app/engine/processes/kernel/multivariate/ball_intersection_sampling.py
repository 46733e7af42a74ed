"""The probability that the centre lies within 1/ψ of two points, by importance sampling, for high dimensions.

The decay is integrated exactly. For each λ in [0, 1], the intersection of two balls of radius r at distance Δ lies in
the ball of squared radius r² − λ(1−λ)Δ² around (1−λ)x + λx′. The proposal targets the least probable of those balls.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from app.core.arrays import Floats
from app.core.budget import Budget
from app.engine.numerics.sobol import MISSED_POINT_COUNT, REPLICATE_COUNT, iterate_sobol_points
from app.engine.processes.base_measure.distributions import Independent
from app.engine.processes.kernel.cost_model import CHUNK_SIZE
from app.engine.processes.kernel.decay_rules import compute_min_length_scale
from app.engine.processes.kernel.integral import Integral
from app.engine.processes.kernel.marginal_kernel import MarginalKernel
from app.engine.processes.kernel.multivariate.ball_intersection import summarize_replicates
from app.engine.processes.kernel.multivariate.importance_sampling import TiltedProposal

INITIAL_POINT_COUNT = 512


class _EnclosingBall(NamedTuple):
    """The ball at λ = `position`, with its approximate probability and the arguments for sampling near it."""

    probability: float
    position: float
    proposal: TiltedProposal
    log_integrand: Floats


@dataclass
class IntersectionImportanceSampler:
    """Accumulates the estimate for one pair of points. The proposal is large, so it is rebuilt rather than stored.

    Attributes:
        first: Shape (dimension,), as is `second`.
        positions: The candidate values of λ. After the first call, only the selected one.
        totals: The sum of the weighted integrand in each replicate.
        hit_count: The number of points with a positive integrand, over all replicates.
        point_count: The number of points in each replicate.
    """

    marginal_kernel: MarginalKernel
    centers: Independent
    first: Floats
    second: Floats
    positions: tuple[float, ...] = (0, 0.25, 0.5, 0.75, 1)
    totals: Floats = field(default_factory=lambda: np.zeros(REPLICATE_COUNT))
    hit_count: int = 0
    point_count: int = 0

    def double_sample_size(self, budget: Budget) -> Integral:
        """Extend the Sobol sequences to twice their length, and return the estimate as an integral with one entry."""
        candidates = (self._make_enclosing_ball(position, budget) for position in self.positions)
        ball = min(candidates, key=lambda candidate: candidate.probability)
        dimension, shape = len(self.first), self.marginal_kernel.kernel.shape
        point_count = max(2 * self.point_count, INITIAL_POINT_COUNT)
        chunk_size = min(4 * CHUNK_SIZE // dimension, CHUNK_SIZE // 4) // REPLICATE_COUNT
        for uniforms in iterate_sobol_points(dimension + 1, point_count, chunk_size, start=self.point_count):
            flat_uniforms = uniforms.reshape(len(uniforms), -1)
            centers, weights = ball.proposal.sample_centers(ball.log_integrand, flat_uniforms, budget)
            budget.spend(len(weights) * (self.marginal_kernel.cost + dimension))
            max_distance = np.maximum(
                shape.compute_separation(self.first[:, None], centers),
                shape.compute_separation(self.second[:, None], centers),
            )
            values = weights * self.marginal_kernel.evaluate(max_distance)
            self.totals += values.reshape(REPLICATE_COUNT, -1).sum(axis=1)
            self.hit_count += int(np.count_nonzero(values))
        self.positions, self.point_count = (ball.position,), point_count
        bound = ball.probability * min(1, 100 * MISSED_POINT_COUNT / point_count)
        return summarize_replicates(self.totals[:, None] / point_count, np.array([self.hit_count]), np.array([bound]))

    def _make_enclosing_ball(self, position: float, budget: Budget) -> _EnclosingBall:
        offset = self.second - self.first
        length_scale = compute_min_length_scale(self.marginal_kernel.kernel)
        proposal = TiltedProposal.from_point(self.centers, self.first + position * offset, length_scale, budget)
        min_radii = np.sqrt(proposal.mean_squares + position * (1 - position) * (offset @ offset))
        with np.errstate(divide="ignore"):
            log_integrand = np.log(self.marginal_kernel.evaluate(min_radii))
        probability = np.exp(logsumexp(log_integrand + proposal.log_masses)) + np.exp(proposal.log_masses[-1])
        return _EnclosingBall(float(probability), position, proposal, log_integrand)
