"""Gibbs updates of the factor model, vectorized over observations. Missing entries are integrated out."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from app.core.arrays import Array, Bools, Floats
from app.core.cancellation import checkpoint
from app.core.chunks import iterate_chunks
from app.engine.models.factorization.gaussian.usage import UsagePrior

# Gamma priors, as shape and rate, of the noise precisions τⱼ and of the score precisions 1 / vₖ.
NOISE_PRIOR = (1.0, 0.002)
SCORE_PRECISION_PRIOR = (1.0, 1.0)
# μₖ ~ Normal(0, this × vₖ). With a mean far from 0, a factor is a cluster rather than a direction.
SCORE_MEAN_VARIANCE = 4.0
OFFSET_VARIANCE = 100.0
_CHUNK_ENTRIES = 1 << 17


@dataclass(eq=False)
class GibbsChain:
    """The data and the current state of one chain.

    Attributes:
        values: Standardized data with 0 for missing entries, (observations, features).
        scores: zᵢₖ sᵢₖ, (observations, factors).
        is_used: zᵢₖ, (observations, factors).
        loadings: dₖⱼ, (factors, features).
        offsets, noise_precisions: mⱼ and τⱼ, (features,).
        score_means, score_variances: μₖ and vₖ, (factors,).
    """

    values: Floats
    is_observed: Bools
    rng: Generator
    scores: Floats
    is_used: Bools
    loadings: Floats
    offsets: Floats
    noise_precisions: Floats
    score_means: Floats
    score_variances: Floats
    usage: UsagePrior
    has_fixed_loadings: bool = False

    def sweep(self, *, samples_indicators: bool = True, samples_jointly: bool = True) -> None:
        """Update every variable once."""
        if samples_indicators:
            self.sample_indicators()
            self.usage = self.usage.resample(self.is_used, self.rng)
        if samples_jointly:
            self.sample_scores()
        self.sample_loadings()
        self.sample_noise()
        self.sample_score_prior()

    def iterate_row_chunks(self) -> Iterator[slice]:
        """Yield slices of observations whose temporary arrays fit the processor's cache."""
        return iterate_chunks(
            len(self.values), max(256, _CHUNK_ENTRIES / max(self.values.shape[1], len(self.loadings)))
        )

    def compute_residuals(self, rows: slice = slice(None)) -> Floats:
        """Return the data minus the current fit, with 0 at missing entries."""
        residuals: Floats = self.values[rows] - self.offsets - self.scores[rows] @ self.loadings
        residuals *= self.is_observed[rows]
        return residuals

    def sample_indicators(self) -> None:
        """Draw (zᵢₖ, sᵢₖ) for one factor after another, with sᵢₖ integrated out of the draw of zᵢₖ."""
        loadings = self.loadings.astype(np.float32)
        weighted = loadings * self.noise_precisions.astype(np.float32)
        prior_means = self.score_means[:, None].astype(np.float32)
        prior_precisions = 1 / self.score_variances[:, None].astype(np.float32)
        prior_shifts = prior_means * prior_precisions
        for rows in self.iterate_row_chunks():
            residuals, mask = self.compute_residuals(rows).astype(np.float32), self.is_observed[rows].astype(np.float32)
            old_scores = self.scores[rows].T.astype(np.float32, order="C")
            data_precisions = (weighted * loadings) @ mask.T
            precisions = data_precisions + prior_precisions
            shifts = data_precisions * old_scores + prior_shifts
            # z = 1 if the squared shift exceeds this, which compares the posterior logit with a logistic variate.
            penalties = np.log(precisions / prior_precisions) + prior_means * prior_shifts
            logits = self.usage.compute_logits(rows).astype(np.float32)
            thresholds = precisions * (penalties + 2 * (_sample_logistic(self.rng, precisions.shape) - logits))
            perturbations = np.sqrt(precisions) * self.rng.standard_normal(precisions.shape, np.float32)
            new_scores = np.empty_like(precisions)
            for k, loading in enumerate(loadings):
                shift = residuals @ weighted[k] + shifts[k]
                new_scores[k] = (shift * shift > thresholds[k]) * (shift + perturbations[k]) / precisions[k]
                changes = new_scores[k] - old_scores[k]
                changed = (changes != 0).nonzero()[0]
                updates = mask.take(changed, axis=0)
                updates *= loading
                updates *= changes[changed, None]
                residuals[changed] = residuals.take(changed, axis=0) - updates
            self.scores[rows] = new_scores.T
        self.is_used = self.scores != 0

    def sample_scores(self, *, adds_noise: bool = True) -> None:
        """Draw the scores of each observation's factors jointly. Without noise, set them to their conditional mean.

        Single-factor updates mix slowly where the noise is small and the loadings are correlated.
        """
        use_counts = self.is_used.sum(axis=1)
        order = use_counts.argsort(kind="stable")[np.count_nonzero(use_counts == 0) :]
        root_precisions = np.sqrt(self.noise_precisions)
        whitened_loadings = self.loadings * root_precisions
        self.scores = np.zeros(self.scores.shape)
        for chunk in iterate_chunks(len(order), max(8, 4 * _CHUNK_ENTRIES / max(self.loadings.size, 1))):
            rows = order[chunk]
            # Each row's factors come first, padded with unused ones, which the mask decouples.
            factors = np.argsort(~self.is_used[rows], axis=1, kind="stable")[:, : use_counts[rows[-1]]]
            is_used = np.take_along_axis(self.is_used[rows], factors, axis=1)
            design = whitened_loadings[factors]
            design *= self.is_observed[rows, None]
            design[~is_used] = 0
            targets = (self.values[rows] - self.offsets) * root_precisions
            prior_means, prior_variances = self.score_means[factors], self.score_variances[factors]
            if adds_noise:
                # Perturbing the data and the prior mean turns the posterior mode into a draw.
                targets += self.rng.standard_normal(targets.shape)
                prior_means = prior_means + np.sqrt(prior_variances) * self.rng.standard_normal(factors.shape)
            precisions = design @ design.mT
            diagonal = np.arange(factors.shape[1])
            precisions[:, diagonal, diagonal] += 1 / prior_variances
            shifts = np.matvec(design, targets) + prior_means / prior_variances
            self.scores[rows[:, None], factors] = np.linalg.solve(precisions, shifts[..., None])[..., 0] * is_used

    def sample_loadings(self) -> None:
        """Draw each feature's offset and loadings jointly, as a Bayesian regression on the scores."""
        row_count, column_count = self.values.shape
        design, targets = np.ones((row_count, 1)), self.values
        if self.has_fixed_loadings:
            targets = (targets - self.scores @ self.loadings) * self.is_observed
        else:
            design = np.hstack([design, self.scores])
        prior_precisions = np.full(design.shape[1], float(column_count))
        prior_precisions[0] = 1 / OFFSET_VARIANCE
        projections = targets.T @ design
        coefficients = np.empty(projections.shape)
        for columns in iterate_chunks(column_count, 4 * _CHUNK_ENTRIES / design.shape[1] ** 2):
            grams = sum(
                _compute_grams(design[rows], self.is_observed[rows, columns]) for rows in self.iterate_row_chunks()
            )
            noise_precisions = self.noise_precisions[columns, None]
            precisions = grams * noise_precisions[..., None] + np.diag(prior_precisions)
            noise = np.matvec(np.linalg.cholesky(precisions), self.rng.standard_normal(precisions.shape[:2]))
            shifts = projections[columns] * noise_precisions + noise
            coefficients[columns] = np.linalg.solve(precisions, shifts[..., None])[..., 0]
        self.offsets = coefficients[:, 0]
        if not self.has_fixed_loadings:
            self.loadings = np.ascontiguousarray(coefficients[:, 1:].T)

    def sample_noise(self) -> None:
        """Draw the noise precisions from their gamma conditionals."""
        rates = np.full(self.values.shape[1], NOISE_PRIOR[1])
        for rows in self.iterate_row_chunks():
            residuals = self.compute_residuals(rows)
            rates += np.einsum("ij,ij->j", residuals, residuals) / 2
        self.noise_precisions = self.rng.gamma(NOISE_PRIOR[0] + self.is_observed.sum(axis=0) / 2) / rates

    def sample_score_prior(self) -> None:
        """Draw (μₖ, vₖ) from their normal-inverse-gamma conditional."""
        use_counts, sums = self.is_used.sum(axis=0), self.scores.sum(axis=0)
        weights = use_counts + 1 / SCORE_MEAN_VARIANCE
        squares = np.einsum("ik,ik->k", self.scores, self.scores) - sums**2 / weights
        shapes, rates = SCORE_PRECISION_PRIOR[0] + use_counts / 2, SCORE_PRECISION_PRIOR[1] + squares / 2
        self.score_variances = rates / self.rng.gamma(shapes)
        self.score_means = self.rng.normal(sums / weights, np.sqrt(self.score_variances / weights))


def _sample_logistic(rng: Generator, shape: tuple[int, ...]) -> Array:
    """Return standard logistic variates in float32, which `Generator.logistic` does not offer."""
    uniforms = rng.random(shape, np.float32)
    # The uniforms are multiples of 2⁻²⁴, and may be 0.
    return np.asarray(np.log((uniforms + 2.0**-24) / (1 - uniforms)))


def _compute_grams(design: Floats, is_observed: Bools) -> Floats:
    """Return the Gram matrix of each feature's observed rows of `design`, (features, coefficients, coefficients).

    Each is computed from the observed rows or from the missing ones, whichever are fewer.
    """
    checkpoint()
    grams = np.tile(design.T @ design, (is_observed.shape[1], 1, 1))
    observed_counts = is_observed.sum(axis=0)
    for column in np.flatnonzero(observed_counts < len(design)):
        if observed_counts[column] < len(design) / 2:
            observed = design.compress(is_observed[:, column], axis=0)
            grams[column] = observed.T @ observed
        else:
            missing = design.compress(~is_observed[:, column], axis=0)
            grams[column] -= missing.T @ missing
    return grams
