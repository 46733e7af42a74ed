"""Ridge regressions of each feature on basis functions, with a standard normal prior on the coefficients."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from app.core.arrays import Array, Floats, Ints
from app.core.cancellation import checkpoint
from app.core.chunks import iterate_chunks
from app.engine.models.occurrence.ensemble.bandwidth import Bandwidths
from app.engine.models.occurrence.ensemble.sample_sizes import MAX_KNOTS, MAX_TREND_FUNCTIONS, NEWTON_ITERATIONS
from app.engine.models.occurrence.ensemble.stacking import compute_expit
from app.engine.models.occurrence.ensemble.standardization import compute_distances
from app.engine.models.occurrence.ensemble.targets import Targets
from app.engine.models.occurrence.ensemble.training_set import TrainingSet
from app.engine.models.occurrence.subsampling import select_farthest_points

# The correlation length of the Gaussian process, in bandwidths.
_CORRELATION_LENGTH = 8.0
_INTERCEPT_STD = 3.0
_LEVEL_STD = 1.5
_MAX_LOGIT_STEP = 5

# Maps coordinates (axes, points) to a design matrix (points, functions), whose first column is constant.
type Basis = Callable[[Floats], Floats]


def make_gaussian_process_bases(coordinates: Floats, bandwidths: Bandwidths) -> tuple[Basis, Basis]:
    """Return the Nyström basis of a Gaussian process with exponential covariance, and its leading eigenfunctions."""
    points = bandwidths.scale_coordinates(coordinates)
    knots = points[:, select_farthest_points(points, MAX_KNOTS)[0]]

    def compute_covariances(scaled_points: Floats) -> Floats:
        return np.exp(-np.minimum(compute_distances(scaled_points, knots) / _CORRELATION_LENGTH, 40))

    def make_basis(transform: Floats) -> Basis:
        return lambda coordinates: _add_intercept(
            compute_covariances(bandwidths.scale_coordinates(coordinates)) @ transform
        )

    eigenvalues, eigenvectors = np.linalg.eigh(compute_covariances(knots))
    whitening = (eigenvectors / np.sqrt(np.maximum(eigenvalues, 1e-9)))[:, ::-1]
    return make_basis(np.sqrt(2) * whitening), make_basis(2 * whitening[:, :MAX_TREND_FUNCTIONS])


def make_quadratic_basis(bandwidths: Bandwidths) -> Basis:
    """Return the Gaussian logit model of ter Braak and Looman (1986), with an additive effect for each level."""
    layout, count = bandwidths.layout, bandwidths.layout.numeric_count
    axis_covariates = layout.covariate_indices[layout.parameter_indices]
    relevance = bandwidths.covariate_rates[axis_covariates, None] / bandwidths.covariate_rates.max()
    rates = bandwidths.rates[: 2 * count].reshape(2, count, 1)
    mixing_weights = rates / rates.sum(axis=0)

    def evaluate_basis(coordinates: Floats) -> Floats:
        scores, ranks, indicators = np.split(coordinates, [count, 2 * count])
        values = (mixing_weights[0] * scores + mixing_weights[1] * ranks).clip(-3, 3)
        linear = values * np.sqrt(relevance[:count])
        quadratic = 0.4 * (values**2 - 1) * relevance[:count]
        levels = _LEVEL_STD * indicators * np.sqrt(relevance[2 * count :])
        return _add_intercept(np.vstack([linear, quadratic, levels]).T)

    return evaluate_basis


def _add_intercept(functions: Floats) -> Floats:
    return np.column_stack([np.full(len(functions), _INTERCEPT_STD), functions])


@dataclass(frozen=True, eq=False)
class BasisRegression:
    """A regression on `basis`, for the weighted observations of `training`."""

    basis: Basis
    training: TrainingSet

    @cached_property
    def design(self) -> Floats:
        return self.build_design(self.training.coordinates)

    def build_design(self, coordinates: Floats) -> Floats:
        """Return the design matrix (points, functions) at `coordinates`."""
        design = np.empty((coordinates.shape[1], self.basis(coordinates[:, :1]).shape[1]))
        for chunk in iterate_chunks(len(design), 1000):
            design[chunk] = self.basis(coordinates[:, chunk])
        return design

    def compute_site_influence(
        self, loo_indices: Ints, precisions: Floats, curvatures: Floats, residuals: Floats
    ) -> Floats:
        """Return the decrease in the linear predictor at `loo_indices` if each one's site is left out.

        One Newton step gives X (C⁻¹ − XᵀDX)⁻¹ Xᵀr, where X, D and r are restricted to the site (Pregibon 1981). It is
        exact for least squares. The Woodbury identity makes it cheap for a site with few observations.

        Args:
            precisions: C⁻¹, the posterior precision of the coefficients, shape (features or 1, functions, functions).
            curvatures: D, the weighted variances of the outcomes, shape (observations, features or 1).
            residuals: r, the weighted residuals, shape (observations, features).

        Returns:
            Shape (validated observations, features).
        """
        influence, covariances = np.empty(residuals.shape), np.linalg.inv(precisions)
        for members in self._iterate_sites(loo_indices, 500_000 / max(covariances[:, 0].size, residuals.shape[1])):
            design, (site_count, size) = self.design[members], members.shape
            site_curvatures = curvatures.T[:, members, None]
            site_residuals = residuals.T[:, members, None]
            if size <= design.shape[2]:
                products = (design.reshape(site_count * size, -1) @ covariances).reshape(-1, *design.shape)
                variances = products @ design.mT
                changes = variances @ _solve_stacked(np.eye(size) - site_curvatures * variances, site_residuals)
            else:
                site_information = design.mT @ (site_curvatures * design)
                changes = design @ _solve_stacked(precisions[:, None] - site_information, design.mT @ site_residuals)
            influence[members] = changes[..., 0].transpose(1, 2, 0)
        return influence[loo_indices]

    def _iterate_sites(self, loo_indices: Ints, max_observations: float) -> Iterator[Ints]:
        """Yield the observations, shape (sites, size), of batches of equally large sites among `loo_indices`."""
        site_indices = self.training.site_indices
        order, sizes = site_indices.argsort(kind="stable"), np.bincount(site_indices)
        starts, sites = sizes.cumsum() - sizes, np.unique(site_indices[loo_indices])
        for size in np.unique(sizes[sites]):
            members = order[starts[sites[sizes[sites] == size], None] + np.arange(size)]
            for chunk in iterate_chunks(len(members), max_observations / size):
                yield members[chunk]


def _solve_stacked(matrices: Floats, vectors: Floats) -> Floats:
    """Solve systems (features or 1, sites, n, n) for `vectors` (features, sites, n, 1), factorizing each once."""
    if matrices.shape[-1] == 1:
        return vectors / matrices
    if len(matrices) == 1:
        return np.asarray(np.linalg.solve(matrices, vectors.swapaxes(0, 3)).swapaxes(0, 3))
    return np.asarray(np.linalg.solve(matrices, vectors))


class Kriging(BasisRegression):
    """Least squares. Unlike a smoother, it gives a cluster of observations less weight than their number."""

    @cached_property
    def _precision(self) -> Floats:
        precision = np.eye(self.design.shape[1])
        for chunk in iterate_chunks(len(self.design), 2000):
            precision += self.design[chunk].T @ (self.training.weights[chunk, None] * self.design[chunk])
        return precision

    def predict_means(self, outcomes: Array, targets: Targets) -> Floats:
        """Return predictions (targets, features), which may lie outside [0, 1], from `outcomes` (observations, ·)."""
        indices, weights = targets.loo_indices, self.training.weights[:, None]
        coefficients = np.linalg.solve(self._precision, self.design.T @ (weights * outcomes))
        means = self.build_design(targets.coordinates) @ coefficients
        if len(indices):
            residuals = weights * (outcomes - self.design @ coefficients)
            means[: len(indices)] -= self.compute_site_influence(indices, self._precision[None], weights, residuals)
        return np.asarray(means)


class LogisticRegression(BasisRegression):
    """Logistic regression, cross-validated by one Newton step from the full fit."""

    @cached_property
    def _outer_products(self) -> Array:
        design = (np.sqrt(self.training.weights[:, None]) * self.design).astype(np.float32)
        return (design[:, :, None] * design[:, None, :]).reshape(len(design), -1)

    def predict_logits(self, outcomes: Array, targets: Targets) -> Floats:
        """Return logits (targets, features) from `outcomes` (observations, features)."""
        target_design, indices = self.build_design(targets.coordinates), targets.loo_indices
        weights = self.training.weights[:, None]
        logits = np.empty((len(targets), outcomes.shape[1]))
        for chunk in iterate_chunks(outcomes.shape[1], np.clip(100_000 / len(outcomes), 16, 200)):
            coefficients, precisions = self._fit_coefficients(outcomes[:, chunk])
            logits[:, chunk] = target_design @ coefficients.T
            if len(indices):
                probabilities = compute_expit(self.design @ coefficients.T)
                curvatures = weights * probabilities * (1 - probabilities)
                residuals = weights * (outcomes[:, chunk] - probabilities)
                logits[: len(indices), chunk] -= self.compute_site_influence(indices, precisions, curvatures, residuals)
        return logits

    def _fit_coefficients(self, outcomes: Array) -> tuple[Floats, Floats]:
        """Return the coefficients (features, functions) and their posterior precision matrices."""
        size, weights = self.design.shape[1], self.training.weights
        coefficients = np.zeros((outcomes.shape[1], size))
        coefficients[:, 0] = np.log((weights @ outcomes + 1) / (weights @ (1 - outcomes) + 1)) / _INTERCEPT_STD
        weighted_design = weights[:, None] * self.design
        for _ in range(NEWTON_ITERATIONS):
            checkpoint()
            probabilities = compute_expit(self.design @ coefficients.T)
            variances = (probabilities * (1 - probabilities)).astype(np.float32)
            precisions = (variances.T @ self._outer_products).reshape(-1, size, size) + np.eye(size)
            gradients = (outcomes - probabilities).T @ weighted_design - coefficients
            steps = np.linalg.solve(precisions, gradients[..., None])[..., 0]
            # A full step overshoots for a rare feature with clustered presences.
            logit_changes = np.abs(self.design @ steps.T).max(axis=0)
            coefficients += steps / np.maximum(logit_changes / _MAX_LOGIT_STEP, 1)[:, None]
        return coefficients, precisions
