"""The prior on which observations use which factors, and its posterior updates."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.random import Generator
from scipy.special import log_expit, logit

from app.core.arrays import Bools, Floats
from app.core.chunks import iterate_chunks
from app.engine.numerics.variates import sample_beta_logits
from app.engine.processes.kernel.kernel import KERNEL_SHAPES

KERNEL_KIND = "gaussian"
# The prior of log ψ is uniform on this range, in units in which the covariates have a total variance of 1.
LOG_DECAY_RANGE = (-6.0, 6.0)
# The mass γ has an exponential prior with this rate.
MASS_RATE = 0.2
_PROPOSALS_PER_SWEEP = 3


@dataclass(frozen=True, eq=False)
class UsagePrior:
    """The atoms of a beta process, or with `covariates` of a kernel beta process.

    Attributes:
        weight_logits: logit πₖ, (factors,).
        covariates: (coordinates, observations), with a total variance of 1.
        centers: (coordinates, factors), uniform a priori on the covariates' bounding box.
        log_decays: log ψₖ, (factors,).
    """

    weight_logits: Floats
    mass: float
    covariates: Floats | None
    centers: Floats
    log_decays: Floats

    @classmethod
    def from_indicators(cls, is_used: Bools, covariates: Floats | None) -> Self:
        """Start from the frequency of each factor, and the mean and variance of the covariates where it is used."""
        frequencies = (is_used.sum(axis=0) + 0.5) / (len(is_used) + 1)
        if covariates is None:
            return cls(logit(frequencies), frequencies.sum(), None, np.zeros((0, len(frequencies))), 0 * frequencies)
        weights = (is_used + 1e-9) / (is_used + 1e-9).sum(axis=0)
        centers = covariates @ weights
        variances = np.maximum((covariates**2 @ weights - centers**2).sum(axis=0), 0.02)
        # The decay that narrows a normal distribution of covariates to the variance where the factor is used.
        decays = np.maximum(len(covariates) / 2 * (1 / variances - 1), 0.01)
        weight_logits = logit(np.minimum(frequencies / variances ** (len(covariates) / 2), 0.95))
        return cls(weight_logits, frequencies.sum(), covariates, centers, np.log(decays).clip(*LOG_DECAY_RANGE))

    def compute_log_probabilities(self, rows: slice) -> Floats:
        """Return log P(zᵢₖ = 1), (factors, observations), or (factors, 1) without covariates."""
        log_weights = np.minimum(log_expit(self.weight_logits), -1e-6)[:, None]
        if self.covariates is None:
            return np.asarray(log_weights)
        shape = KERNEL_SHAPES[KERNEL_KIND]
        separations = shape.compute_separation(self.covariates[:, None, rows], self.centers[:, :, None])
        return np.asarray(log_weights - separations * np.exp(self.log_decays)[:, None])

    def compute_logits(self, rows: slice) -> Floats:
        """Return logit P(zᵢₖ = 1), in the shape of `compute_log_probabilities`."""
        log_probabilities = self.compute_log_probabilities(rows)
        return np.asarray(log_probabilities - np.log(-np.expm1(log_probabilities)))

    def resample(self, is_used: Bools, rng: Generator) -> UsagePrior:
        """Draw the atoms and the mass, given the indicators z, (observations, factors)."""
        row_count, factor_count = is_used.shape
        if not factor_count:
            return self
        use_counts = is_used.sum(axis=0)
        if self.covariates is None:
            shapes = self.mass / factor_count + use_counts, 1.0 + row_count - use_counts
            updated = replace(self, weight_logits=sample_beta_logits(rng, *shapes, factor_count))
        else:
            updated = self._run_metropolis(self.covariates, is_used, rng)
        rate = MASS_RATE - log_expit(updated.weight_logits).mean()
        return replace(updated, mass=float(rng.gamma(1 + factor_count, 1 / rate)))

    def _run_metropolis(self, covariates: Floats, is_used: Bools, rng: Generator) -> UsagePrior:
        """Take random-walk steps of mixed sizes in (logit π, center, log ψ), for all factors at once."""
        current, factor_count = self, is_used.shape[1]
        log_density = current._compute_log_density(covariates, is_used)
        for _ in range(_PROPOSALS_PER_SWEEP):
            step_sizes = np.exp(rng.uniform(-3.5, 0.5, (3, factor_count)))
            proposal = replace(
                current,
                weight_logits=current.weight_logits + step_sizes[0] * rng.standard_normal(factor_count),
                log_decays=current.log_decays + step_sizes[1] * rng.standard_normal(factor_count),
                centers=current.centers + step_sizes[2] / 3 * rng.standard_normal(current.centers.shape),
            )
            proposal_density = proposal._compute_log_density(covariates, is_used)
            is_accepted = proposal_density > log_density - rng.standard_exponential(factor_count)
            log_density = np.where(is_accepted, proposal_density, log_density)
            current = replace(
                current,
                weight_logits=np.where(is_accepted, proposal.weight_logits, current.weight_logits),
                log_decays=np.where(is_accepted, proposal.log_decays, current.log_decays),
                centers=np.where(is_accepted, proposal.centers, current.centers),
            )
        return current

    def _compute_log_density(self, covariates: Floats, is_used: Bools) -> Floats:
        """Return each atom's unnormalized log posterior in the coordinates of the random walk, (factors,)."""
        factor_count = is_used.shape[1]
        log_density = self.mass / factor_count * log_expit(self.weight_logits) + log_expit(-self.weight_logits)
        for rows in iterate_chunks(len(is_used), 2048):
            log_probabilities = self.compute_log_probabilities(rows)
            log_complements = np.log(-np.expm1(log_probabilities.astype(np.float32)))
            log_density += np.where(is_used[rows].T, log_probabilities, log_complements).sum(axis=1)
        low, high = covariates.min(axis=1, keepdims=True), covariates.max(axis=1, keepdims=True)
        is_supported = ((low - 1e-9 <= self.centers) & (self.centers <= high + 1e-9)).all(axis=0)
        is_supported &= (LOG_DECAY_RANGE[0] <= self.log_decays) & (self.log_decays <= LOG_DECAY_RANGE[1])
        return np.asarray(np.where(is_supported, log_density, -np.inf))
