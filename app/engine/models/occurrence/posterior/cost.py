"""The cost of the posterior under a given prior. The coefficients are measured."""

from app.core.cost import Cost
from app.engine.models.occurrence.posterior.cubature import QMC_SIZES
from app.engine.models.occurrence.posterior.initial_mesh import InitialMesh
from app.engine.models.occurrence.posterior.integrator import Integrator
from app.engine.models.occurrence.posterior.marginals import CDF_GRID_SIZE
from app.engine.processes.base_measure.distributions import Choice

# Refinement stops well before an initial cell has this many subdivisions along one axis.
_MAX_SUBDIVISIONS = 1000.0


def estimate_summary_work(
    integrator: Integrator, initial_mesh: InitialMesh, mark_count: float, fold_count: int
) -> float:
    """Return the work of the summaries and of `fold_count` refits, on a mesh with `mark_count` marks."""
    likelihood = integrator.likelihood
    # Each step of a box kernel is evaluated on the entire grid of a marginal distribution function.
    cdf_work = CDF_GRID_SIZE / 8 if integrator.marks_per_node > 1 else 20 * initial_mesh.continuous_axis_count
    work_per_mark = likelihood.summary_work_per_mark + 2 * likelihood.row_count + cdf_work
    work_per_mark += fold_count * integrator.work_per_mark
    return mark_count * work_per_mark + (1 + fold_count) * likelihood.setup_work


def estimate_posterior_cost(
    integrator: Integrator, initial_mesh: InitialMesh, loo_count: int, fold_count: int, max_work: float
) -> Cost:
    """Return the cost with `loo_count` leave-one-out predictions. An adaptive integral may use all of `max_work`."""
    likelihood, counts = integrator.likelihood, integrator.likelihood.counts
    point_count, row_count = integrator.points.shape[1], likelihood.row_count
    axis_count, is_smooth = initial_mesh.continuous_axis_count, initial_mesh.kernel.shape.is_smooth

    initial_mark_count, cell_count = initial_mesh.mark_count, float(initial_mesh.cell_count)
    chunk_size = max(integrator.chunk_size, initial_mesh.marks_per_cell)
    if initial_mesh.needs_qmc:
        initial_mark_count, chunk_size, cell_count = QMC_SIZES[0], integrator.chunk_size, QMC_SIZES[-1]
    elif initial_mesh.needs_refinement:
        affordable_count = max(cell_count, max_work / integrator.work_per_mark / initial_mesh.marks_per_cell / 2)
        cell_count = min(affordable_count, cell_count * _MAX_SUBDIVISIONS**axis_count)
    else:
        chunk_size = min(chunk_size, initial_mark_count)

    factors = (initial_mesh.centers, initial_mesh.decays)
    discrete_value_count = sum(factor.points.size for factor in factors if isinstance(factor, Choice))
    kernel_values = point_count * min(4 / integrator.marks_per_node, 1)
    values_per_mark = 6 * (row_count + kernel_values + counts.location_count) + 3 * CDF_GRID_SIZE * bool(axis_count)
    prediction_values = (40 if initial_mesh.needs_qmc else 5) * point_count + 12 * loo_count
    cdf_values = 2 * (discrete_value_count + (QMC_SIZES[0] if initial_mesh.needs_qmc else CDF_GRID_SIZE) * axis_count)
    box_table_values = 0 if is_smooth else 4 * counts.observation_count
    value_count = (
        chunk_size * values_per_mark
        + row_count * (prediction_values + cdf_values + box_table_values)
        + 6 * len(likelihood.weight_rule) * (row_count + counts.observation_count)
        + 4 * cell_count * (initial_mesh.dimension + 2)
    )
    memory = 8 * value_count + 24 * counts.presence_counts.size + (8e6 if is_smooth else 1e6)
    min_work = initial_mark_count * integrator.work_per_mark
    min_work += estimate_summary_work(integrator, initial_mesh, initial_mark_count, fold_count)
    return Cost(max(min_work, max_work * initial_mesh.needs_refinement), memory, point_count * row_count)
