"""The results of the occurrence model."""

from dataclasses import dataclass

from app.core.arrays import Bools, Floats
from app.engine.models.occurrence.posterior.summary import AtomEstimates
from app.engine.models.occurrence.prior import KernelBetaPrior
from app.engine.models.occurrence.screening import Screening


@dataclass(frozen=True, eq=False)
class OccurrenceEstimates:
    """The result of the exact posterior or of the ensemble, for features that have a presence.

    Attributes:
        prior: The given or estimated prior.
        probabilities: Shape (points, features).
        new_features: The expected number of unseen features in an observation at each point.
        gain: The fraction of the cross-validated log loss that the covariates remove.
        feature_gains: The same for each feature, or NaN where cross-validation has no presence or no absence of it.
        site_count: The number of groups of observations that cross-validation leaves out.
        integration_error: With a given prior, the estimated maximum error of a prediction.
    """

    prior: KernelBetaPrior
    probabilities: Floats
    new_features: Floats
    atoms: AtomEstimates
    gain: float
    feature_gains: Floats
    site_count: int
    integration_error: float | None = None


@dataclass(frozen=True, eq=False)
class OccurrenceFit:
    """The result of `OccurrenceModel`.

    Attributes:
        points: The prediction points, shape (dimension, points).
        probabilities: Shape (points, features), for all features.
        is_estimated: Whether each feature is among those of `estimates`.
    """

    points: Floats
    probabilities: Floats
    is_estimated: Bools
    estimates: OccurrenceEstimates
    screening: Screening
