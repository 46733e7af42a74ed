"""The occurrence model: an exact posterior under a given prior, and otherwise a stacked ensemble."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from app.core.arrays import Bools, Floats
from app.core.cost import Cost
from app.engine.data.presences import PresenceData
from app.engine.models.occurrence.ensemble.model import StackedEnsemble
from app.engine.models.occurrence.exact_posterior import ExactPosterior
from app.engine.models.occurrence.grid import make_default_points
from app.engine.models.occurrence.prior import KernelBetaPrior
from app.engine.models.occurrence.result import OccurrenceFit
from app.engine.models.occurrence.screening import Screening, detect_outliers, screen_data, unwrap_longitudes

# The cost of one feature's entry in the response.
_WORK_PER_FEATURE = 1000
_BYTES_PER_FEATURE = 3000
# The cost of comparing an observation with its neighbors, which has a further part for each feature.
_WORK_PER_OBSERVATION, _WORK_PER_ENTRY = 1000, 0.3
_BYTES_PER_OBSERVATION, _BYTES_PER_ENTRY = 1500, 1 / 8


@dataclass(frozen=True, eq=False)
class OccurrenceOptions:
    """What to predict, and how.

    Attributes:
        points: The prediction points, shape (dimension, points), or None for the default grid.
        prior: A prior for numeric covariates, or None to fit the ensemble.
        level: The probability of each interval.
        tolerance: With `prior`, the maximum integration error.
        max_work: With `prior`, the limit on the work of an adaptive integral.
    """

    points: Floats | None = None
    prior: KernelBetaPrior | None = None
    level: float = 0.95
    tolerance: float = 1e-4
    max_work: float = 8e8


class _Plan(NamedTuple):
    method: ExactPosterior | StackedEnsemble
    points: Floats
    is_estimated: Bools
    screening: Screening


class OccurrenceModel:
    """Implements `Model[PresenceData, OccurrenceOptions, OccurrenceFit]`."""

    def estimate_cost(self, data: PresenceData, options: OccurrenceOptions) -> Cost:
        """Return the cost of the fit and of its response."""
        plan = _plan_fit(data, options)
        fit_cost = plan.method.estimate_cost()
        dimension, point_count = plan.points.shape
        value_count = point_count * (data.feature_count + dimension + 1)
        work: float = 3 * value_count + _WORK_PER_FEATURE * data.feature_count
        memory: float = (32 + 8 * dimension) * value_count + _BYTES_PER_FEATURE * data.feature_count
        work += data.observation_count * (_WORK_PER_OBSERVATION + _WORK_PER_ENTRY * data.feature_count)
        memory += data.observation_count * (_BYTES_PER_OBSERVATION + _BYTES_PER_ENTRY * data.feature_count)
        return Cost(fit_cost.work + work, fit_cost.memory + memory, value_count)

    def fit(self, data: PresenceData, options: OccurrenceOptions) -> OccurrenceFit:
        """Predict every feature at `options.points`.

        A feature with no presence is one of the unseen features. In the ensemble it gets an equal part of their
        expected number, up to Laplace's 1 / (n + 2). Under a prior, any single unseen atom has probability 0.
        """
        method, points, is_estimated, screening = _plan_fit(data, options)
        estimates = method.fit(options.level)
        probabilities = np.zeros((points.shape[1], data.feature_count))
        if options.prior is None and not is_estimated.all():
            unseen_probabilities = estimates.new_features / np.sum(~is_estimated)
            probabilities += np.minimum(unseen_probabilities, 1 / (screening.data.observation_count + 2))[:, None]
        probabilities[:, is_estimated] = estimates.probabilities
        return OccurrenceFit(points, probabilities, is_estimated, estimates, screening)


def _plan_fit(data: PresenceData, options: OccurrenceOptions) -> _Plan:
    """Select the method. A given prior describes the data as they were sent, so only the ensemble screens them."""
    screening = screen_data(data) if options.prior is None else Screening(data)
    is_estimated = screening.data.incidences > 0
    observed = screening.data.select_features(np.flatnonzero(is_estimated))
    points = options.points
    if options.prior is None:
        ensemble = StackedEnsemble(
            observed, None if points is None else unwrap_longitudes(points, screening.unwrapped_axes)
        )
        return _Plan(ensemble, make_default_points(observed) if points is None else points, is_estimated, screening)

    if points is None:
        points = make_default_points(data.select_observations(np.flatnonzero(~detect_outliers(data.covariates))))
    posterior = ExactPosterior(observed, options.prior, points, options.tolerance, options.max_work)
    return _Plan(posterior, points, is_estimated, screening)
