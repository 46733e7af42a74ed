"""Exact moments of a process's mass on regions, from the cumulants of its Lévy measure (Campbell's theorem)."""

from dataclasses import dataclass

import numpy as np

from app.core.arrays import Floats, Real
from app.core.cost import Cost
from app.engine.numerics.quadrature import compute_max_relative_difference
from app.engine.processes.base_measure.measure import CHECK_ORDER, QUADRATURE_ORDER
from app.engine.processes.base_measure.regions import Regions
from app.engine.processes.kernel.local_moments import LocalMoments, estimate_local_moments_cost
from app.engine.processes.process import Process


@dataclass(frozen=True, eq=False)
class Moments:
    """The moments of the mass on each region.

    Attributes:
        cumulants: The first four cumulants, shape (4, n_regions).
        local: For a kernel beta process, the moments at each covariate. They are evaluated one region at a time.
        integration_error: An estimated bound on the relative error; 0 for closed forms.
    """

    cumulants: Floats
    local: LocalMoments | None
    integration_error: float


def estimate_moments_cost(process: Process, region_count: int, *, pairwise: bool) -> Cost:
    """Estimate the cost of `compute_moments`."""
    region_cell_count = region_count * (2 * region_count + len(process.base.cells.min_parameter))
    atom_count = len(process.fixed)
    cost = Cost(
        work=region_count * atom_count * process.dimension / 10,
        memory=24 * region_cell_count + 400 * atom_count,
        value_count=4 * region_count,
    )
    if not process.kernel:
        return cost
    local = estimate_local_moments_cost(process.kernel, process.fixed, region_count, pairwise)
    return Cost(cost.work + local.work, cost.memory + local.memory, cost.value_count + local.value_count)


def compute_moments(process: Process, regions: Regions, *, pairwise: bool) -> Moments:
    """Compute cumulant j of each region's mass: ∫∫ w^j ν(dw, dω) plus the cumulants of its fixed atoms.

    Args:
        process: The process.
        regions: The regions.
        pairwise: For a kernel beta process, whether to compute the covariances between covariates.
    """
    law, base, fixed = process.law, process.base, process.fixed

    def compute_cumulants(parameter: Real) -> Floats:
        return np.stack([law.cumulant(order, parameter) for order in range(1, 5)])

    diffuse_cumulants = base.integrate_over_regions(compute_cumulants, regions, QUADRATURE_ORDER)
    error = 0.0
    if base.needs_quadrature:
        coarse_cumulants = base.integrate_over_regions(compute_cumulants, regions, CHECK_ORDER)
        error = 3 * (compute_max_relative_difference(diffuse_cumulants, coarse_cumulants) + 1e-12)
    atom_cumulants = law.compute_fixed_cumulants(fixed.masses, fixed.parameters)
    cumulants = diffuse_cumulants + fixed.sum_by_region(atom_cumulants, regions)
    if not process.kernel:
        return Moments(cumulants, None, error)
    local = LocalMoments.from_cumulants(process.kernel, fixed, regions, diffuse_cumulants, atom_cumulants, pairwise)
    return Moments(cumulants, local, error + local.compute_max_error())
