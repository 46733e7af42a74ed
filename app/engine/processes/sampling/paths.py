"""Sample paths of draws whose locations are times."""

import numpy as np

from app.core.arrays import Floats
from app.engine.numerics.categorical import GuideTable
from app.engine.numerics.variates import AtomColumns
from app.engine.processes.sampling.batch import Batch


def compute_paths(atoms: Batch, times: Floats, *, survival: bool) -> AtomColumns:
    """Compute Σ π and, if `survival` is true, ∏ (1−π) over the atoms at locations ≤ t.

    The cost is linear in the number of atoms plus the number of times.

    Args:
        atoms: Atoms with the columns `atoms` and `weights`.
        times: Increasing times t, shape (n_times,).
        survival: Whether to compute the product.

    Returns:
        `cumulative_mass` and optionally `survival`, each of shape (n_times, n_draws).
    """
    bins_per_draw = len(times) + 1
    bin_count = bins_per_draw * len(atoms.counts)
    bin_index = GuideTable(times, atoms.item_count).search(atoms["atoms"][0])
    bin_index += np.arange(0, bin_count, bins_per_draw).repeat(atoms.counts)

    def accumulate_values(values: Floats) -> Floats:
        increments = np.bincount(bin_index, values, bin_count).reshape(-1, bins_per_draw)
        return increments[:, :-1].cumsum(axis=1, dtype=float).T

    columns = {"cumulative_mass": accumulate_values(atoms["weights"])}
    if survival:
        with np.errstate(divide="ignore"):
            columns["survival"] = np.exp(accumulate_values(np.log1p(-atoms["weights"])))
    return columns
