"""The predictive distribution under a beta process that the caller supplies: a known one, or an earlier estimate."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from app.core.arrays import Floats
from app.core.errors import LimitExceededError
from app.core.limits import MAX_MAGNITUDE, MIN_MAGNITUDE
from app.engine.data.frequency_counts import FrequencyCounts
from app.engine.models.species.likelihood import BetaParameters
from app.engine.models.species.predictive import PosteriorPredictive
from app.engine.models.species.unseen_features import BetaUnseenFeatures
from app.engine.models.species.variates import get_variates
from app.engine.numerics.special import TINY

# A negative discount above this can make the richness overflow float64.
_MAX_NEGATIVE_DISCOUNT = -1e-150
_MAX_LOG_DEVIATION = 20


class FixedAtomSummary(NamedTuple):
    """The fixed atoms of a known process: their number, their total mass, and how many occur in the data too."""

    atom_count: int = 0
    mass: float = 0.0
    observed_count: int = 0


_NO_FIXED_ATOMS = FixedAtomSummary()


@dataclass(frozen=True)
class SuppliedProcess:
    """A beta process that the caller supplies.

    Attributes:
        is_estimate: Whether `parameters` is a maximum-likelihood estimate. None means that the data decide.
        covariance: The estimate's error covariance, as in `BetaProcessFit`.
    """

    parameters: BetaParameters
    is_estimate: bool | None = None
    covariance: Floats | None = None
    fixed_atoms: FixedAtomSummary = _NO_FIXED_ATOMS


def build_supplied_predictive(
    process: SuppliedProcess, counts: FrequencyCounts, *, is_exact: bool
) -> PosteriorPredictive[BetaUnseenFeatures]:
    """Apply the conjugate update, under which a feature of frequency r has the mean weight (r − σ)/(c + M).

    Args:
        is_exact: Whether to ignore `process.covariance`.
    """
    parameters, atoms, size = process.parameters, process.fixed_atoms, counts.sample_size
    if _MAX_NEGATIVE_DISCOUNT < parameters.discount < 0:
        raise LimitExceededError(
            "discount", f"discount is {parameters.discount:g}, so near 0 that the richness overflows. Use 0."
        )
    if is_exact or process.covariance is None:
        prior = BetaUnseenFeatures(*np.c_[[parameters.mass, parameters.discount, parameters.strength]])
    else:
        prior = _sample_normal_parameters(parameters, process.covariance)
    shape = 1 - prior.discount
    scale = np.maximum(prior.strength + shape + (size - 1), TINY)
    new_count = counts.feature_count - atoms.observed_count
    atom_mass = (prior.strength - prior.discount) * atoms.mass
    observed_mass = (atom_mass + counts.occurrence_count - new_count + new_count * shape) / scale
    return PosteriorPredictive(
        unseen=prior.advance(size),
        observed_mass=observed_mass,
        observed_variance=observed_mass / (scale + 1),
        sample_size=size,
        probability_finite=float(np.mean(prior.discount < 0)),
    )


def _sample_normal_parameters(center: BetaParameters, covariance: Floats) -> BetaUnseenFeatures:
    """Draw a normal (log γ, log(1−σ), log(c+σ)), with `covariance` of shape (3, 3)."""
    variates = get_variates()
    normals = ndtri([variates.model_uniform, variates.rate_uniform, variates.weight_uniform])
    eigenvalues, eigenvectors = np.linalg.eigh(covariance)
    # A fixed parameter must not change even by rounding, or a discount of 0 would become negative.
    is_free = covariance.diagonal() > 0
    covariance_sqrt = eigenvectors * np.sqrt(np.maximum(eigenvalues, 0)) * is_free[:, None]
    deviations = np.clip(covariance_sqrt @ normals, -_MAX_LOG_DEVIATION, _MAX_LOG_DEVIATION)
    mass_factor, shape_factor, strength_factor = np.exp(deviations)
    return BetaUnseenFeatures(
        rate=center.mass * mass_factor,
        discount=center.discount - (1 - center.discount) * (shape_factor - 1),
        strength=np.clip(center.strength * strength_factor, MIN_MAGNITUDE, MAX_MAGNITUDE),
    )
