"""Sequences of increasingly accurate integrals over H × Q, with error estimates."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from app.core.budget import Budget
from app.engine.models.occurrence.posterior.error_indicators import mark_cells
from app.engine.models.occurrence.posterior.initial_mesh import InitialMesh
from app.engine.models.occurrence.posterior.integrator import EVIDENCE_ERROR_WEIGHT, Integrator, MeshIntegrals
from app.engine.models.occurrence.posterior.mesh import Mesh
from app.engine.numerics.sobol import REPLICATE_COUNT, estimate_replicate_error
from app.engine.processes.kernel.kernel import Kernel
from app.engine.processes.kernel.qmc_marks import sample_marks_qmc

# The number of uniform refinements in search of a box that covers all presences of a feature.
_MAX_SEARCH_ITERATIONS = 3
QMC_SIZES = [REPLICATE_COUNT << exponent for exponent in (9, 11, 13, 15)]


class CubatureIteration(NamedTuple):
    """The result on one mesh.

    Attributes:
        error: A conservative estimate of the largest error.
        change: A less conservative estimate, from which the rate of convergence is extrapolated.
        total_mark_count: The number of marks in all iterations so far.
        next_mark_count: The number of marks in the next iteration.
    """

    mesh: Mesh
    integrals: MeshIntegrals
    error: float
    change: float
    total_mark_count: float
    next_mark_count: float


def iterate_adaptive_cubature(integrator: Integrator, initial_mesh: InitialMesh) -> Iterator[CubatureIteration]:
    """Bisect the cells with the largest error indicators in each iteration. An exact mesh gives one iteration."""
    mesh = replace(initial_mesh, is_coarse=True).build()
    previous, _ = integrator.integrate_mesh(mesh)
    total_mark_count = mesh.mark_count
    if not mesh.intervals:
        yield CubatureIteration(mesh, previous, 0.0, 0.0, total_mark_count, 0)
        return
    mesh, change, search_count = initial_mesh.build(), np.inf, 0
    for iteration in count():
        integrals, cell_errors = integrator.integrate_mesh(mesh, previous)
        difference = integrator.compute_max_difference(integrals, previous)
        previous_change, change = change, difference if iteration else np.inf
        # One small change may be coincidental. The indicators give a second, usually loose, bound if the pilot is good.
        error = min(max(change, previous_change / 8), 3 * cell_errors.sum() + difference / 50)
        is_marked = mark_cells(cell_errors)
        if integrals.has_zero_evidence.any():
            search_count += 1
            error = np.inf if search_count <= _MAX_SEARCH_ITERATIONS else 0
            is_marked[:] = True
        refined_mesh = mesh.bisect_cells(is_marked)
        total_mark_count += mesh.mark_count
        yield CubatureIteration(
            mesh, integrals, float(error), float(min(change, error)), total_mark_count, refined_mesh.mark_count
        )
        mesh, previous = refined_mesh, integrals


def iterate_qmc(integrator: Integrator, initial_mesh: InitialMesh) -> Iterator[CubatureIteration]:
    """Integrate by randomized Sobol sequences of growing size. The variance of the replicates gives the error."""
    for size, next_size in zip(QMC_SIZES, [*QMC_SIZES[1:], np.inf], strict=True):
        mesh = _sample_qmc_mesh(initial_mesh, size)
        replicate_indices = np.split(np.arange(size), REPLICATE_COUNT)
        replicates = [integrator.integrate_mesh(mesh[indices])[0] for indices in replicate_indices]
        log_evidences, predictions = map(np.array, zip(*replicates, strict=True))
        log_evidence = np.append(logsumexp(log_evidences[:, :-1], axis=0), 0)
        evidence_fractions = np.exp(log_evidences - log_evidence)
        integrals = MeshIntegrals(log_evidence, (predictions * evidence_fractions[:, None, :]).sum(axis=0))

        predictions[:, :, -1] *= REPLICATE_COUNT
        differences = np.array([integrator.compute_differences(integrals, replicate) for replicate in predictions])
        prediction_std = np.sqrt(np.sum(differences**2, axis=0).max() / (REPLICATE_COUNT - 1))
        # Replicates that all miss a narrow kernel agree on a probability of 0, but not on the evidence.
        evidence_std = np.std(evidence_fractions, axis=0).max() * REPLICATE_COUNT * EVIDENCE_ERROR_WEIGHT
        error = float(estimate_replicate_error(np.maximum(prediction_std, evidence_std)))
        if integrals.has_zero_evidence.any():
            error = np.inf
        # The sizes grow by a factor of 4, so their sum is at most 4/3 of the last.
        yield CubatureIteration(mesh, integrals, error, error, 4 / 3 * size, next_size)


def _sample_qmc_mesh(initial_mesh: InitialMesh, size: int) -> Mesh:
    """Return a mesh of `size` equally weighted marks, in which each replicate is contiguous."""
    kernel = Kernel(initial_mesh.kernel.shape, initial_mesh.locations, initial_mesh.centers, initial_mesh.decays)
    replicates = zip(*sample_marks_qmc(kernel, size // REPLICATE_COUNT, Budget()), strict=True)
    values = np.hstack([marks.to_rows() for chunks in replicates for marks in chunks])
    return Mesh(initial_mesh.kernel, initial_mesh.locations, values, np.full(size, -np.log(size)), {}, None)
