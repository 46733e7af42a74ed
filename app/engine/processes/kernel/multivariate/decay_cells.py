"""A partition of Q into cells, so that importance sampling can favour the decays that dominate an integral."""

from dataclasses import dataclass

import numpy as np

from app.core.arrays import Floats, Ints
from app.engine.numerics.quadrature import insert_breakpoints, merge_duplicate_nodes
from app.engine.processes.base_measure.distributions import Choice
from app.engine.processes.base_measure.univariate import UnivariateDistribution
from app.engine.processes.kernel.decay_rules import compute_max_separation, get_decay_breakpoints, make_doubling_grid
from app.engine.processes.kernel.kernel import Kernel

# Positive cell probabilities are raised to this, so that rounding in their cumulative sum cannot hide them.
_MIN_CELL_PROBABILITY = 1e-9


@dataclass(frozen=True, eq=False)
class DecayCells:
    """Ascending intervals of decays with their probabilities.

    Attributes:
        distribution: Q if it is continuous. If it is discrete this is None, and each cell is one value.
    """

    low: Floats
    high: Floats
    probabilities: Floats
    distribution: UnivariateDistribution | None

    @classmethod
    def from_kernel(cls, kernel: Kernel) -> DecayCells:
        """Partition Q so that ψ at most doubles within a cell, except where the kernel is nearly constant."""
        if isinstance(kernel.decays, Choice):
            values, probabilities = merge_duplicate_nodes(kernel.decays.points[0], kernel.decays.probabilities)
            return cls(values, values, probabilities, None)
        (distribution,) = kernel.decays.coordinates
        resolution = 1 / compute_max_separation(kernel)
        breakpoints = get_decay_breakpoints(distribution, resolution)
        edges = insert_breakpoints(breakpoints, make_doubling_grid(resolution, breakpoints[-1]))
        probabilities = distribution.compute_interval_probability(edges[:-1], edges[1:])
        is_positive = probabilities > 0
        return cls(edges[:-1][is_positive], edges[1:][is_positive], probabilities[is_positive], distribution)

    def __len__(self) -> int:
        return len(self.low)

    def sample_decays(self, proposal: Floats, uniforms: Floats) -> tuple[Floats, Floats]:
        """Return decays and their importance weights, which both broadcast to shape (rows, points).

        Args:
            proposal: The unnormalized sampling probability of each cell, of shape (rows, cells).
            uniforms: Broadcasts to shape (rows, points).
        """
        row_count = len(proposal)
        if len(self) == 1 and not self.distribution:
            return np.full((row_count, 1), self.low[0]), np.ones((row_count, 1))
        cells, fractions, proposal_probabilities = sample_cells(proposal, np.arange(row_count)[:, None], uniforms)
        widths = (self.high - self.low)[cells]
        decays = self.low[cells] + widths * fractions
        weights = self.probabilities[cells]
        if self.distribution:
            # The density may be infinite at 0, so that cell is sampled by inversion. The others are uniform.
            is_first = self.low[cells] == 0
            decays[is_first] = self.distribution.quantile(fractions[is_first] * self.probabilities[0])
            weights[~is_first] = np.exp(self.distribution.log_density(decays[~is_first])) * widths[~is_first]
        return decays, weights / proposal_probabilities


def sample_cells(proposal: Floats, rows: Ints, uniforms: Floats) -> tuple[Ints, Floats, Floats]:
    """Invert several discrete distributions at once.

    Args:
        proposal: Unnormalized probabilities, of shape (rows, cells). A row of zeros is treated as uniform.
        rows: The row of `proposal` for each of `uniforms`. The two broadcast.

    Returns:
        For each uniform: the index of its cell, its relative position in that cell, and the cell's probability.
    """
    row_count, cell_count = proposal.shape
    proposal = proposal + (proposal.sum(axis=1, keepdims=True) == 0)
    probabilities = proposal / proposal.sum(axis=1, keepdims=True)
    probabilities = np.where(probabilities > 0, np.maximum(probabilities, _MIN_CELL_PROBABILITY), 0)
    cumulative = probabilities.cumsum(axis=1)
    totals = cumulative[:, -1:]
    # Adding the row index makes the flattened CDFs one sorted array.
    stacked_cdf = (cumulative / totals + np.arange(row_count)[:, None]).ravel()
    flat_indices = stacked_cdf.searchsorted(rows + uniforms.clip(1e-10, 1))
    selected_probabilities = (probabilities / totals).ravel()[flat_indices]
    fractions = np.clip(1 - (stacked_cdf[flat_indices] - rows - uniforms) / selected_probabilities, 0, 1)
    return flat_indices - rows * cell_count, fractions, selected_probabilities
