"""Integration of the likelihood and of the predictive probabilities over one mesh."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from app.core.arrays import Bools, Floats
from app.engine.models.occurrence.posterior.error_indicators import estimate_cell_errors
from app.engine.models.occurrence.posterior.kernel_sums import make_kernel_operator
from app.engine.models.occurrence.posterior.likelihood import Likelihood
from app.engine.models.occurrence.posterior.mesh import Mesh

# A finite substitute for log 0, so that differences are defined.
_LOG_ZERO = -1e300
# The error of an expected number of new features is absolute below this value, and relative above it.
_MIN_RELATIVE_COUNT = 1.0
# The evidence is not reported, so its relative error is down-weighted by this factor.
EVIDENCE_ERROR_WEIGHT = 0.1
_FLOAT64_CHUNK_VALUES = 100_000
_FLOAT32_CHUNK_VALUES = 300_000


class MeshIntegrals(NamedTuple):
    """The integrals over H × Q.

    Attributes:
        log_evidence: The log marginal likelihood of each row, or 0 for the unseen atoms.
        predictions: E[πK] with shape (points, rows). For the unseen atoms it is ∫ πK ∏(1 − pₙ) per unit of mass.
    """

    log_evidence: Floats
    predictions: Floats

    @property
    def has_zero_evidence(self) -> Bools:
        return self.log_evidence <= _LOG_ZERO


@dataclass(frozen=True, eq=False)
class Integrator:
    """Integrates over meshes, for the prediction `points` (dimension, points) and a prior of total `mass`."""

    likelihood: Likelihood
    points: Floats
    mass: float
    marks_per_node: int = 1

    @property
    def _points_per_mark(self) -> float:
        """The marks of one node share the evaluation of the kernel at a point."""
        return int(self.points.shape[1]) / self.marks_per_node

    @property
    def chunk_size(self) -> float:
        """The number of marks per chunk. The minimum amortizes the update of the (points, rows) sums."""
        likelihood = self.likelihood
        values_per_mark = (
            likelihood.row_count + self._points_per_mark + likelihood.counts.location_count + 100 / self.marks_per_node
        )
        return max((_FLOAT32_CHUNK_VALUES if likelihood.uses_float32 else _FLOAT64_CHUNK_VALUES) / values_per_mark, 64)

    @property
    def work_per_mark(self) -> float:
        row_count = self.likelihood.row_count
        if self.marks_per_node == 1:
            work_per_point = (0.5 + row_count / 400) / (1 + self.likelihood.uses_float32)
        else:
            work_per_point = 13 + row_count / 10
        return self.likelihood.work_per_mark + self._points_per_mark * work_per_point + 0.6 * row_count + 10

    def integrate_mesh(self, mesh: Mesh, pilot: MeshIntegrals | None = None) -> tuple[MeshIntegrals, Floats]:
        """Accumulate the integrals over chunks of cells, by a running log-sum-exp.

        Args:
            pilot: An earlier estimate, which normalizes the error indicators.

        Returns:
            The integrals, and the error indicators with shape (continuous axes, cells), which are empty without
            `pilot`.
        """
        row_count, point_count = self.likelihood.row_count, self.points.shape[1]
        log_evidence = np.append(np.full(row_count - 1, _LOG_ZERO), 0)
        predictions = np.zeros((point_count, row_count))
        cell_errors = []
        for cells, rule in mesh.iterate_rules(self.chunk_size):
            log_masses, weight_terms = self.likelihood.integrate_weights(rule)
            log_masses += rule.log_weights
            maxima = np.maximum(log_masses.max(axis=1, initial=_LOG_ZERO), log_evidence)
            log_masses -= maxima[:, None]
            masses, previous_masses = _exponentiate_in_place(log_masses), np.exp(log_evidence - maxima)
            totals = np.append((previous_masses + masses.sum(axis=1))[:-1], 1)
            log_evidence = maxima + np.log(totals)

            operator = make_kernel_operator(rule, self.points, use_float32=self.likelihood.uses_float32)
            weight_terms *= masses
            predictions *= previous_masses
            predictions += operator.sum_marks(weight_terms)
            predictions /= totals
            if pilot is None:
                continue

            # The indicators use three kinds of integrand: each feature's evidence, the envelope of the features'
            # probabilities, and the number of new features.
            normalizers = (_exponentiate_in_place(np.minimum(log_evidence - pilot.log_evidence, 0)) / totals)[:, None]
            weight_terms *= normalizers
            evidence_terms = (rule.sum_by_node(masses) * normalizers)[:-1]
            envelope = weight_terms[:-1].max(axis=0, initial=0)
            coefficients = np.column_stack([np.ones(point_count), 1 / self._get_new_feature_scale(pilot)])
            prediction_terms = operator.sum_by_node(coefficients, np.array([envelope, weight_terms[-1]]))
            evidence_errors = estimate_cell_errors(cells, evidence_terms)
            cell_errors.append(np.maximum(evidence_errors, estimate_cell_errors(cells, prediction_terms)))
        return MeshIntegrals(log_evidence, predictions), np.hstack(cell_errors or [np.empty(0)])

    def get_predictions(self, integrals: MeshIntegrals) -> tuple[Floats, Floats]:
        """Return the probabilities (points, features) and the expected number of new features at each point."""
        return integrals.predictions[:, :-1].clip(max=1), self.mass * integrals.predictions[:, -1]

    def compute_differences(self, integrals: MeshIntegrals, predictions: Floats) -> Floats:
        """Return the differences from other `predictions`: absolute, but relative for more than one new feature."""
        differences = np.abs(integrals.predictions - predictions)
        differences[:, -1] /= self._get_new_feature_scale(integrals)
        return differences

    def compute_max_difference(self, integrals: MeshIntegrals, other: MeshIntegrals) -> float:
        """Return the largest difference in a prediction or in a down-weighted log evidence."""
        evidence_difference = np.abs(integrals.log_evidence - other.log_evidence).max()
        prediction_difference = self.compute_differences(integrals, other.predictions).max()
        return float(max(prediction_difference, EVIDENCE_ERROR_WEIGHT * evidence_difference))

    def _get_new_feature_scale(self, integrals: MeshIntegrals) -> Floats:
        return np.asarray(np.maximum(integrals.predictions[:, -1], _MIN_RELATIVE_COUNT / self.mass))


def _exponentiate_in_place(logs: Floats) -> Floats:
    """Return exp(logs), flushing small values to 0 because subnormal numbers are slow."""
    is_significant = logs > -200
    np.exp(np.maximum(logs, -200, out=logs), out=logs)
    logs *= is_significant
    return logs
