"""The posterior of the degradation model: the model average of the typical units, and any atypical component."""

import numpy as np

from app.core.arrays import Floats
from app.core.progress import report_progress
from app.engine.models.degradation.candidates import average_models, estimate_subsample_inclusion
from app.engine.models.degradation.classification import Classification
from app.engine.models.degradation.maximum_likelihood import fit_maximum_likelihood
from app.engine.models.degradation.model_specs import LARGE_ENTRY_COUNT, FixedParameters
from app.engine.models.degradation.posterior_samples import sample_posterior
from app.engine.models.degradation.predictive import PosteriorPredictive
from app.engine.models.degradation.rate_mixture import MixturePredictive


class Posterior:
    """Posterior samples, and the predictive distributions that they give.

    Attributes:
        fit: The maximum likelihood estimate of the basic model.
        wear_unit: The change in the reading for a wear of 1 in the predictive distributions.
        is_atypical: For each history, whether it belongs to the atypical component.
        typical, predictive: The predictive distribution without that component, and with it.
    """

    def __init__(self, classification: Classification, fixed: FixedParameters, sample_count: int) -> None:
        prepared, mixture, typical, comparison = classification
        data = prepared.scaled
        report_progress("fitting the basic model", 0.5)
        average = average_models(typical, comparison)
        self.fit = fit_maximum_likelihood(typical, fixed, average.basic_modes)
        self.inclusion = average.inclusion
        # A large table assumes both variance components, which an estimate of 0 would contradict.
        for index, name in enumerate(("unit_spread", "noise")):
            if len(typical.histories) > LARGE_ENTRY_COUNT and getattr(self.fit, name) == 0 < self.inclusion[index]:
                probability = estimate_subsample_inclusion(typical, average.basic_modes[0])[index]
                self.inclusion = self.inclusion._replace(**{name: probability})

        report_progress("sampling the posterior", 0.7)
        components, self._population_samples = sample_posterior(average.candidates, sample_count)
        self.wear_unit = typical.wear_unit
        self.is_atypical = mixture.is_atypical if mixture else np.zeros(len(data.time_units), dtype=bool)
        self.typical = PosteriorPredictive(components, data.histories.last_times, typical.failure_wear)
        self.predictive = MixturePredictive(self.typical, data, mixture) if mixture else self.typical
        self._population = PosteriorPredictive(self._population_samples, np.zeros(1), typical.failure_wear[-1:])
        self._prepared = prepared

    def compute_population_cdf(self, ages: Floats) -> Floats:
        """Return the fraction of new units that has failed at scaled `ages` under each sample, (cases, samples)."""
        cdf = self._population.compute_population_cdf(ages)
        return self.predictive.mix_population_cdf(cdf, ages) if isinstance(self.predictive, MixturePredictive) else cdf

    def sample_stress_coefficients(self) -> Floats:
        """Return the coefficients of the unstandardized stresses, (stresses, samples)."""
        batches = [samples.parameters.stress_effects for samples in self._population_samples]
        residuals = [effects.time for effects in batches if effects] or [np.zeros((0, 1))]
        standardized = self._prepared.scaled.pilot_coefficients[:, None] + np.hstack(residuals)
        return np.asarray(standardized / self._prepared.design.std[:, None])
