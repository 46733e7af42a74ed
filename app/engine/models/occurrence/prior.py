"""The parameters of a kernel beta process that presence–absence data depend on."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from app.core.arrays import Floats
from app.core.errors import UnsupportedError
from app.engine.models.occurrence.posterior.anisotropic_kernel import AnisotropicKernel
from app.engine.models.occurrence.posterior.weight_rule import WeightRule
from app.engine.numerics.quadrature import QuadratureRule
from app.engine.processes.base_measure.distributions import Choice, Distribution
from app.engine.processes.process import Process


@dataclass(frozen=True, eq=False)
class KernelBetaPrior:
    """A kernel beta process without fixed atoms.

    Attributes:
        strengths: The distribution of b = concentration + discount over the base measure.
        centers: H.
        decays: Q.
    """

    mass: float
    discount: float
    strengths: QuadratureRule
    kernel: AnisotropicKernel
    centers: Distribution
    decays: Distribution

    @classmethod
    def from_process(cls, process: Process, scales: Floats) -> Self:
        """Convert a kernel beta `process`, whose distances are measured in `scales` (dimension,)."""
        if len(process.fixed):
            raise UnsupportedError(
                "fixed_atoms", "Features cannot be matched to fixed atoms. Remove `fixed_atoms` from the prior."
            )
        assert process.kernel is not None
        return cls(
            mass=process.base.mass,
            discount=process.law.discount,
            strengths=process.base.parameter_rule,
            kernel=AnisotropicKernel(process.kernel.shape, scales),
            centers=_merge_duplicate_values(process.kernel.centers),
            decays=_merge_duplicate_values(process.kernel.decays),
        )

    def make_weight_rule(self, observation_count: int, node_density: float = 1) -> WeightRule:
        """Return a rule over π that resolves the posterior after `observation_count` observations."""
        shapes = np.array([1 - self.discount])
        return WeightRule.from_parameter_ranges(shapes, self.strengths.nodes, observation_count, node_density)

    def compute_log_weight_masses(self, rule: WeightRule) -> Floats:
        """Return the log mass of ρ at each node of `rule`."""
        return rule.compute_log_prior(1 - self.discount, self.strengths)


def _merge_duplicate_values(distribution: Distribution) -> Distribution:
    if not isinstance(distribution, Choice):
        return distribution
    points, inverse_indices = np.unique(distribution.points, axis=1, return_inverse=True)
    return Choice(points, np.bincount(inverse_indices.ravel(), distribution.probabilities).astype(float))
