"""The error in the estimated rate of new features that a beta process omits (docs/methods/forecasting.md)."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from app.core.arrays import Floats
from app.engine.data.frequency_counts import FrequencyCounts
from app.engine.data.species_sample import SpeciesSample
from app.engine.models.species.likelihood import compute_log_expected_spectrum
from app.engine.models.species.posterior import ParameterPosterior

# The misspecification that remains in a log rate however well the model fits.
_MIN_SCALE = 0.02
# M² times the relative variance from types of observation that a sample of size M does not contain.
_UNSAMPLED_TYPE_VARIANCE = 30
# The squared coefficient of variation that is assumed without `by_observation`, divided by √M.
_DEFAULT_SQUARED_CV = 0.25
# If every presence is unique, a 95% interval extends to 2.7 times the forecast: one observation may equal the rest.
_OUTLIER_VARIANCE = 0.2
# An outlying observation is unlikely if feature counts have a squared coefficient of variation below this.
_HOMOGENEOUS_SQUARED_CV = 0.03
# Goodness of fit is tested on frequencies up to this one, whose χ² seldom exceeds the critical value.
_MAX_TESTED_FREQUENCY, _CRITICAL_CHI_SQUARE = 4, 8.0


@dataclass(frozen=True)
class RateError:
    """A two-piece Student error in the log rate. An outlying observation in the sample makes the estimate too high,
    and one that the sample lacks makes it too low, so the two sides have different scales.

    Attributes:
        location: The median, which corrects for a few observations that contain most of the uniques.
        squared_cv: v, the squared coefficient of variation of the observations' rates of new features.
    """

    lower_scale: float
    upper_scale: float
    location: float = 0.0
    squared_cv: float = 0.0

    @classmethod
    def from_sample(cls, sample: SpeciesSample, posterior: ParameterPosterior) -> Self:
        """Estimate the scales from the lack of fit and from the heterogeneity of the observations."""
        counts, groups, size = sample.counts, sample.by_observation, sample.counts.sample_size
        base_variance = _MIN_SCALE**2 + _estimate_lack_of_fit(counts, posterior) ** 2
        if sample.unit == "individuals":
            return cls(np.sqrt(base_variance), np.sqrt(base_variance))
        squared_cv = _DEFAULT_SQUARED_CV * size**0.5 if groups is None else groups.uniques_squared_cv
        sampling_variance = np.log1p(squared_cv / size)
        outlier_variance = _OUTLIER_VARIANCE * (counts.singleton_count / counts.occurrence_count) ** 2
        lower_variance = sampling_variance
        upper_variance = outlier_variance + np.log1p(_UNSAMPLED_TYPE_VARIANCE / size**2)
        if groups is None:
            lower_variance += outlier_variance
        else:
            upper_variance *= groups.features_squared_cv / (groups.features_squared_cv + _HOMOGENEOUS_SQUARED_CV)
        return cls(
            lower_scale=np.sqrt(base_variance + lower_variance),
            upper_scale=np.sqrt(base_variance + upper_variance),
            location=0 if groups is None else -sampling_variance,
            squared_cv=squared_cv,
        )

    def transform(self, student_variates: Floats) -> Floats:
        """Return multiplicative errors of the rate, from standard Student variates."""
        scales = np.where(student_variates < 0, self.lower_scale, self.upper_scale)
        return np.asarray(np.exp(self.location + scales * student_variates))


def _estimate_lack_of_fit(counts: FrequencyCounts, posterior: ParameterPosterior) -> float:
    """Return log(1 + e), where e is the relative error of the fitted rare counts in excess of Poisson noise."""
    frequencies = np.arange(1, min(counts.sample_size, _MAX_TESTED_FREQUENCY) + 1)
    log_spectrum = compute_log_expected_spectrum(
        posterior.discount, posterior.strength, 0, counts.sample_size, frequencies[:, None]
    )
    expected = (posterior.mass * np.exp(log_spectrum)) @ posterior.weights + 1
    chi_square = ((counts.get_rare_counts(frequencies.size) + 1 - expected) ** 2 / expected).sum()
    return float(np.log1p(np.sqrt(max(chi_square - _CRITICAL_CHI_SQUARE, 0) / expected.sum())))
