"""The stacked ensemble: find the sites and bandwidths, cross-validate the base learners, and combine them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from app.core.arrays import Floats, Ints
from app.core.cost import Cost
from app.core.errors import NonIdentifiableError
from app.core.progress import report_progress
from app.engine.data.presences import PresenceData
from app.engine.models.occurrence.ensemble import sample_sizes
from app.engine.models.occurrence.ensemble.bandwidth import Bandwidths, select_bandwidths
from app.engine.models.occurrence.ensemble.cost import estimate_ensemble_cost
from app.engine.models.occurrence.ensemble.curve_summary import summarize_curves
from app.engine.models.occurrence.ensemble.empirical_bayes import ProcessFit, fit_kernel_beta_process
from app.engine.models.occurrence.ensemble.extrapolation import Extrapolation, compute_nearest_distances
from app.engine.models.occurrence.ensemble.revisits import compute_revisit_probabilities
from app.engine.models.occurrence.ensemble.stack import StackPredictions, predict_with_stack
from app.engine.models.occurrence.ensemble.standardization import CovariateScaler
from app.engine.models.occurrence.ensemble.targets import Targets
from app.engine.models.occurrence.ensemble.training_set import TrainingSet
from app.engine.models.occurrence.grid import make_default_points
from app.engine.models.occurrence.result import OccurrenceEstimates
from app.engine.models.occurrence.sites import detect_sites
from app.engine.models.occurrence.subsampling import sample_indices

# The length scale of a constant or categorical covariate, which removes it from the kernel.
_INFINITE_SCALE = 1e50


class _SiteModel(NamedTuple):
    """The sites and their bandwidths. `site_rates` are the factors of the scores with which the sites were found."""

    training: TrainingSet
    bandwidths: Bandwidths
    site_rates: Floats


@dataclass(frozen=True, eq=False)
class StackedEnsemble:
    """Predictions at `points` (dimension, points), or on the default grid. Every feature must have a presence."""

    data: PresenceData
    points: Floats | None

    def estimate_cost(self) -> Cost:
        """Return the cost of `fit`."""
        return estimate_ensemble_cost(
            self.data, self._grid.shape[1], 0 if self.points is None else self.points.shape[1]
        )

    def fit(self, level: float) -> OccurrenceEstimates:
        """Fit the ensemble, with intervals of probability `level` for the features' parameters."""
        data, grid = self.data, self._grid
        if not data.feature_count:
            raise NonIdentifiableError("row", "The data have no presence, so no model can be fitted. Give a `prior`.")
        report_progress("bandwidths", 0)
        site_model = self._select_sites_and_bandwidths()
        training, bandwidths, _ = site_model

        report_progress("process", 0.15)
        # The features are summarized on the default grid, so that their estimates do not depend on `points`.
        points = grid if self.points is None else np.hstack([grid, self.points])
        process = self._fit_process(training, bandwidths, points, level)

        report_progress("stacking", 0.4)
        stack = predict_with_stack(training, bandwidths, self._make_targets(points), process.predict_new_sites())
        probabilities, new_features = self._correct_extrapolation(training, bandwidths, points, stack)

        report_progress("revisits", 0.7)
        weights = self._compute_revisit_weights(site_model)
        if len(rows := np.flatnonzero(weights)):
            revisits = self._predict_revisits(process, points, rows)
            probabilities[rows] += weights[rows, None] * (revisits.probabilities - probabilities[rows])
            new_features[rows] += weights[rows] * (revisits.new_features - new_features[rows])

        atoms = summarize_curves(probabilities[: grid.shape[1]], grid, process.prior.kernel, process.atoms, data.levels)
        if self.points is not None:
            probabilities, new_features = probabilities[grid.shape[1] :], new_features[grid.shape[1] :]
        return OccurrenceEstimates(
            process.prior,
            probabilities,
            new_features,
            atoms,
            stack.gain,
            stack.feature_gains,
            training.site_count,
        )

    @cached_property
    def _grid(self) -> Floats:
        return make_default_points(self.data)

    @cached_property
    def _scaler(self) -> CovariateScaler:
        return CovariateScaler.from_data(self.data)

    @cached_property
    def _coordinates(self) -> Floats:
        return self._scaler.compute_coordinates(self.data.covariates)

    @cached_property
    def _loo_indices(self) -> Ints:
        count = self.data.observation_count
        return sample_indices(count, sample_sizes.get_validation_size(count, self.data.feature_count))

    def _make_targets(self, points: Floats) -> Targets:
        coordinates = [self._coordinates[:, self._loo_indices], self._scaler.compute_coordinates(points)]
        return Targets(np.hstack(coordinates), self._loo_indices)

    def _fit_bandwidths(self, site_indices: Ints) -> tuple[TrainingSet, Bandwidths]:
        training = TrainingSet.from_sites(self.data, self._coordinates, site_indices)
        return training, select_bandwidths(training, self._scaler.layout)

    def _select_sites_and_bandwidths(self) -> _SiteModel:
        """Find sites among the scores, and then again with the selected rates.

        The second search finds the visits that differ in a covariate such as the year, but share their position.
        """
        scores = self._scaler.compute_scores(self.data.covariates)
        training, bandwidths = self._fit_bandwidths(detect_sites(scores, self.data.presences))
        rates = bandwidths.covariate_rates[:, None]
        if len(self.data.numeric_axes) > 1:
            site_indices = detect_sites(scores * rates, self.data.presences)
            if site_indices.max() + 1 <= sample_sizes.MAX_SITE_RATIO * training.site_count:
                return _SiteModel(*self._fit_bandwidths(site_indices), rates)
        return _SiteModel(training, bandwidths, np.ones_like(rates))

    def _fit_process(self, training: TrainingSet, bandwidths: Bandwidths, points: Floats, level: float) -> ProcessFit:
        scaled_covariates = self._scaler.compute_scores(self.data.covariates) * bandwidths.covariate_rates[:, None]
        scales = _compute_length_scales(self._scaler, bandwidths)
        return fit_kernel_beta_process(training, scaled_covariates, scales, points, self._loo_indices, level)

    def _correct_extrapolation(
        self, training: TrainingSet, bandwidths: Bandwidths, points: Floats, stack: StackPredictions
    ) -> tuple[Floats, Floats]:
        """Return the probabilities and the numbers of new features, allowing for the distance to the data."""
        rates = bandwidths.covariate_rates[:, None]
        observed_points = self._scaler.compute_scores(self.data.covariates) * rates
        extrapolation = Extrapolation.from_buffers(training, observed_points)
        distances = compute_nearest_distances(self._scaler.compute_scores(points) * rates, observed_points)
        weights = extrapolation.compute_ensemble_weights(distances)[:, None]
        turnover = stack.covariate_model_weight * extrapolation.compute_turnover(distances)
        retained = (1 - turnover[:, None]) * stack.probabilities
        probabilities = weights * retained + (1 - weights) * stack.baseline_probabilities
        mean_richness = np.average(self.data.presences.sum(axis=1), weights=training.weights)
        return probabilities, (1 - turnover) * stack.new_features + turnover * mean_richness

    def _compute_revisit_weights(self, site_model: _SiteModel) -> Floats:
        """Return the probability that each point is a further visit to an observed site. Grid points are new sites."""
        weights = np.zeros(self._grid.shape[1] + (0 if self.points is None else self.points.shape[1]))
        site_indices = site_model.training.site_indices
        has_revisits = site_model.training.site_count <= sample_sizes.MAX_SITE_RATIO * len(site_indices)
        if has_revisits and self.points is not None:
            points, observed_points = (
                self._scaler.compute_scores(values) * site_model.site_rates
                for values in (self.points, self.data.covariates)
            )
            weights[self._grid.shape[1] :] = compute_revisit_probabilities(points, observed_points, site_indices)
        return weights

    def _predict_revisits(self, process: ProcessFit, points: Floats, rows: Ints) -> StackPredictions:
        """Predict at `points[:, rows]` with a second stack, which is cross-validated one observation at a time."""
        training, bandwidths = self._fit_bandwidths(np.arange(self.data.observation_count))
        targets = self._make_targets(points[:, rows])
        return predict_with_stack(training, bandwidths, targets, process.predict_revisits(rows))


def _compute_length_scales(scaler: CovariateScaler, bandwidths: Bandwidths) -> Floats:
    """Return the bandwidths in the covariates' units, normalized to a geometric mean of 1."""
    lengths = scaler.std[:, 0] / bandwidths.covariate_rates
    varies = np.isfinite(lengths)
    if not varies.any():
        return np.ones(len(lengths))
    return np.where(varies, lengths / np.exp(np.log(lengths[varies]).mean()), _INFINITE_SCALE)
