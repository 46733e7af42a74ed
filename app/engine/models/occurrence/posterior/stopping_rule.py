"""The stopping rule of the cubature: stop at the tolerance, or as soon as the work limit makes it unreachable."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from app.core.errors import LimitExceededError
from app.core.progress import report_progress
from app.engine.models.occurrence.posterior.cost import estimate_summary_work
from app.engine.models.occurrence.posterior.cubature import CubatureIteration, iterate_adaptive_cubature, iterate_qmc
from app.engine.models.occurrence.posterior.initial_mesh import InitialMesh
from app.engine.models.occurrence.posterior.integrator import Integrator

WORK_LIMIT_HINT = "Give `centers` and `decay` as choices among fewer values, request fewer points, or omit `prior`."
# Error estimates are least reliable on coarse meshes. So while the work is below this fraction of the limit, the
# tolerance is multiplied by the safety factor.
_CHEAP_WORK_FRACTION = 0.05
_SAFETY_FACTOR = 0.05
# Close to the work limit, summaries use an earlier mesh, whose error may be this multiple of the tolerance.
_SUMMARY_TOLERANCE_FACTOR = 100
# Bounds on the extrapolated factor by which one iteration reduces the error.
_MIN_REDUCTION = 3
_MAX_REDUCTION = 30


class CubatureResult(NamedTuple):
    """`final` gives the predictions. `for_summary` is the last iteration that the remaining work can summarize."""

    final: CubatureIteration
    for_summary: CubatureIteration


@dataclass(frozen=True, eq=False)
class StoppingRule:
    """Runs the cubature until its error is at most `tolerance`, within `max_work` units of `Cost.work`."""

    integrator: Integrator
    initial_mesh: InitialMesh
    tolerance: float
    max_work: float
    # The number of refits that follow on the summary mesh.
    fold_count: int

    def run_cubature(self) -> CubatureResult:
        """Refine until convergence.

        Raises:
            LimitExceededError: `tolerance` is not reachable within `max_work`.
        """
        iterate = iterate_qmc if self.initial_mesh.needs_qmc else iterate_adaptive_cubature
        changes: list[float] = []
        candidates: list[CubatureIteration] = []
        for iteration in iterate(self.integrator, self.initial_mesh):
            report_progress("integration", min(self._estimate_work(iteration.total_mark_count, 0) / self.max_work, 1))
            changes.append(iteration.change)
            if iteration.error <= _SUMMARY_TOLERANCE_FACTOR * self.tolerance:
                candidates.append(iteration)
            next_total = iteration.total_mark_count + iteration.next_mark_count
            is_cheap = self._estimate_work(next_total, iteration.next_mark_count) < _CHEAP_WORK_FRACTION * self.max_work
            if iteration.error <= self.tolerance * (_SAFETY_FACTOR if is_cheap else 1):
                return CubatureResult(iteration, self._select_summary_iteration(candidates, iteration.total_mark_count))
            summary_mark_count = candidates[0].mesh.mark_count if candidates else iteration.next_mark_count
            if self._estimate_work(next_total, summary_mark_count) > self.max_work:
                break
            if not is_cheap and self._extrapolate_error(iteration, changes) > self.tolerance:
                break
        raise LimitExceededError(
            "prior",
            f"The integral over centers and decays cannot reach `tolerance` ({self.tolerance:g}) within the work "
            f"limit: its error is {min(iteration.error, 1):.2g}. A larger `tolerance` may pass. {WORK_LIMIT_HINT}",
        )

    def _select_summary_iteration(self, candidates: list[CubatureIteration], mark_count: float) -> CubatureIteration:
        """Return the last candidate that is affordable after integrating `mark_count` marks, or else the first."""
        for candidate in reversed(candidates):
            if self._estimate_work(mark_count, candidate.mesh.mark_count) <= self.max_work:
                return candidate
        return candidates[0]

    def _estimate_work(self, mark_count: float, summary_mark_count: float) -> float:
        summary_work = estimate_summary_work(self.integrator, self.initial_mesh, summary_mark_count, self.fold_count)
        return mark_count * self.integrator.work_per_mark + summary_work

    def _extrapolate_error(self, iteration: CubatureIteration, changes: list[float]) -> float:
        """Return an optimistic estimate of the error at the work limit, assuming geometric growth of the mesh."""
        if not 0 < iteration.change < np.inf:
            return 0
        reductions = [earlier / max(later, 1e-300) for earlier, later in pairwise(changes[-3:]) if later < np.inf]
        reduction = np.clip(max(reductions, default=np.inf), _MIN_REDUCTION, _MAX_REDUCTION)
        growth = max(iteration.next_mark_count / iteration.mesh.mark_count, 1.01)
        remaining_marks = self.max_work / self.integrator.work_per_mark - iteration.total_mark_count
        remaining_iterations = np.log1p(remaining_marks * (growth - 1) / iteration.next_mark_count) / np.log(growth)
        return float(min(iteration.change, 1) * reduction**-remaining_iterations)
