"""The likelihood under an exponential or a Gaussian kernel, computed for all features by one matrix product."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from app.core.arrays import Array, Floats, Ints
from app.core.chunks import iterate_chunks
from app.engine.models.occurrence.posterior.likelihood import Likelihood, PosteriorSums, WeightIntegrals
from app.engine.models.occurrence.posterior.mark_rules import MarkRule

_FLOAT64_BLOCK_SIZE = 200_000
_FLOAT32_BLOCK_SIZE = 600_000
# Lower bounds on logs, because subnormal numbers are many times slower. The smallest integrand times the largest 1/π
# or 1/(1 − π), and the smallest scale times the largest 1/K, are still negligible.
_MIN_LOG_JOINT = -200
_MIN_LOG_SCALE = -350
_MIN_LOG_KERNEL = -300
# The product of two factors with this log is still a normal float32.
MIN_FLOAT32_LOG = -40
_FLOAT32_WORK_RATIO = 0.4


class IntegrandBlock(NamedTuple):
    """The integrand `joint` · exp(`log_scales`) for the marks in `chunk`.

    Attributes:
        joint: Shape (rows, marks, nodes of π), with a maximum of 1 along the last axis.
        log_scales: Shape (rows, marks).
        exponents: −log K, shape (locations, marks).
        absence_probabilities: 1 − πK, shape (locations, marks, nodes of π).
    """

    chunk: slice
    joint: Floats
    log_scales: Floats
    exponents: Floats
    absence_probabilities: Floats


@dataclass(frozen=True, eq=False)
class SmoothLikelihood(Likelihood):
    """With `is_single_precision`, `integrate_weights` has a rounding error that grows with the observation count."""

    is_single_precision: bool = False

    @property
    def uses_float32(self) -> bool:
        return self.is_single_precision

    @property
    def work_per_mark(self) -> float:
        return self._float64_work_per_mark * (_FLOAT32_WORK_RATIO if self.uses_float32 else 1)

    @property
    def summary_work_per_mark(self) -> float:
        return 2 * self._float64_work_per_mark

    @property
    def _float64_work_per_mark(self) -> float:
        product_work = self.counts.presence_counts.size / (450 if self.counts.is_dense else 45)
        return float(len(self.weight_rule) * (self.counts.location_count / 7 + self.row_count / 5 + product_work))

    def iterate_blocks(self, rule: MarkRule, *, use_float32: bool = False) -> Iterator[IntegrandBlock]:
        """Yield the integrand for consecutive chunks of the marks of `rule`."""
        dtype, min_log = (np.float32, MIN_FLOAT32_LOG) if use_float32 else (np.float64, _MIN_LOG_JOINT)
        block_size = _FLOAT32_BLOCK_SIZE if use_float32 else _FLOAT64_BLOCK_SIZE
        counts, weight_rule = self.counts, self.weight_rule
        log_coefficients = np.maximum([weight_rule.log_weights, weight_rule.log_complements], min_log)
        coefficients = np.exp(log_coefficients, dtype=dtype)
        presence_terms: Array = self.compute_log_presence_terms(counts.incidences)
        offsets = presence_terms.max(axis=1, keepdims=True)
        presence_terms = (presence_terms - offsets).astype(dtype)[:, :, None]
        observation_counts, presence_counts = (
            counts.observation_counts.astype(dtype),
            counts.presence_counts.astype(dtype),
        )
        absence_counts = observation_counts - presence_counts if counts.is_dense else None

        chunk_size = block_size / len(weight_rule) / (counts.location_count + self.row_count)
        for chunk in iterate_chunks(len(rule), chunk_size):
            marks = rule.nodes[chunk]
            exponents = rule.kernel.compute_separations(counts.locations, marks.centers) * marks.decays
            # 1 − πK is computed as π(1 − K) + (1 − π), which has no cancellation.
            factors = np.ones((counts.location_count, 2, len(marks)), dtype)
            factors[:, 0] = -np.expm1(-exponents)
            absence_probabilities = coefficients.T @ factors
            log_absences = np.log(absence_probabilities).reshape(counts.location_count, -1)
            if absence_counts is None:
                joint = presence_counts @ log_absences
                np.subtract(observation_counts @ log_absences, joint, out=joint)
            else:
                joint = absence_counts @ log_absences
            joint = joint.reshape(self.row_count, len(weight_rule), -1)
            joint += presence_terms
            maxima = joint.max(axis=1)
            joint -= maxima[:, None, :]
            np.exp(np.maximum(joint, min_log, out=joint), out=joint)
            log_scales = maxima + offsets - counts.presence_counts @ exponents
            yield IntegrandBlock(chunk, joint.mT, log_scales, exponents, absence_probabilities.mT)

    def integrate_weights(self, rule: MarkRule) -> WeightIntegrals:
        blocks = self.iterate_blocks(rule, use_float32=self.uses_float32)
        return _concatenate_integrals([self._integrate_block(block) for block in blocks])

    def compute_posterior_sums(
        self, rule: MarkRule, log_evidence: Floats, loo_locations: Ints
    ) -> tuple[WeightIntegrals, PosteriorSums]:
        weights = np.exp(self.weight_rule.log_weights)
        integrals = []
        weight_masses = np.zeros((self.row_count, len(weights)))
        odds = np.zeros((len(loo_locations), self.row_count))
        reciprocal_weights = np.empty((self.row_count, len(rule)))
        exponents = np.empty((len(loo_locations), len(rule)))
        for block in self.iterate_blocks(rule):
            integrals.append(self._integrate_block(block))
            log_scales = block.log_scales + rule.log_weights[block.chunk] - log_evidence[:, None]
            scales = np.exp(np.maximum(log_scales, _MIN_LOG_SCALE))
            reciprocal_weights[:, block.chunk] = block.joint @ (1 / weights) * scales
            exponents[:, block.chunk] = block.exponents[loo_locations]
            weight_masses += (scales[:, None, :] @ block.joint)[:, 0]

            # The odds are π · K / (1 − πK). The row of the unseen atoms already has its factor π.
            weighted_posterior = np.multiply(block.joint, scales[:, :, None], out=block.joint)
            weighted_posterior[:-1] *= weights
            kernel_values = np.exp(-np.minimum(block.exponents[loo_locations], 40))
            ratios = kernel_values[:, :, None] / block.absence_probabilities[loo_locations]
            odds += ratios.mT.reshape(len(loo_locations), -1) @ weighted_posterior.mT.reshape(self.row_count, -1).T
        reciprocals = np.exp(np.minimum(exponents, -_MIN_LOG_KERNEL)) @ reciprocal_weights.T
        return _concatenate_integrals(integrals), PosteriorSums(weight_masses, odds, reciprocals)

    def _integrate_block(self, block: IntegrandBlock) -> WeightIntegrals:
        weights = np.exp(self.weight_rule.log_weights)
        powers = np.array([np.ones_like(weights), weights])
        if block.joint.dtype == np.float32:
            powers = np.maximum(powers, np.exp(MIN_FLOAT32_LOG), dtype=np.float32)
        masses, mean_weights = (powers @ block.joint.mT).swapaxes(0, 1).astype(float)
        mean_weights /= masses
        mean_weights[-1] = 1
        return WeightIntegrals(np.log(masses) + block.log_scales, mean_weights)


def _concatenate_integrals(chunks: list[WeightIntegrals]) -> WeightIntegrals:
    return WeightIntegrals(*map(np.hstack, zip(*chunks, strict=True)))
