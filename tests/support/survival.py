"""Runs survival requests without a server, and simulates cohorts whose true curves are known."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from app.engine.models.survival.model import SurvivalModel
from app.schemas.survival.request import SurvivalRequest
from app.schemas.survival.serialization import serialize_result


def fit_survival(seed=1, **fields):
    """Return the response document for the fields of a request. Its lists of numbers are arrays."""
    request = SurvivalRequest(**fields)
    data = request.build_data()
    options = request.build_options(data, seed)
    return serialize_result(request, data, options, SurvivalModel().fit(data, options))


@dataclass(frozen=True)
class CohortDesign:
    """Proportional cause-specific Weibull hazards, with confounded treatment, late entry and times in whole days.

    A subject is a row of (treated, age, stage II, stage III). `coefficients` has shape (causes, 4), and `rates` has
    each cause's baseline cumulative hazard at day 100.
    """

    coefficients: tuple
    rates: tuple

    def sample_subjects(self, rng, size):
        age, stage = rng.normal(size=size), rng.choice(3, size, p=[0.4, 0.35, 0.25])
        treated = rng.random(size) < expit(0.8 * age + 0.5 * (stage - 1))
        return np.column_stack([treated, age, stage == 1, stage == 2])

    def compute_curves(self, subjects, days):
        """Return the subjects' mean survival, then each cause's mean cumulative incidence, shape (1 + causes, days)."""
        rates = self._compute_rates(subjects)
        total = rates.sum(axis=1, keepdims=True)
        survival = np.exp(-total * (np.asarray(days) / 100) ** 1.3)
        return np.vstack([survival.mean(axis=0), (rates / total).T @ (1 - survival) / len(subjects)])

    def sample_cohort(self, rng, size):
        """Return the subjects who survive to their entry, and their request `data`. Half may enter by day 60."""
        subjects = self.sample_subjects(rng, 3 * size)
        rates = self._compute_rates(subjects)
        latent_times = 100 * (rng.exponential(size=rates.shape) / rates) ** (1 / 1.3)
        lifetime, censoring = np.ceil(latent_times.min(axis=1)), rng.integers(61, 301, len(subjects))
        entry = np.maximum(rng.integers(-60, 61, len(subjects)), 0)
        rows = np.flatnonzero(lifetime > entry)[:size]
        is_event, subjects = (lifetime <= censoring)[rows], subjects[rows]
        data = {
            "time": np.minimum(lifetime, censoring)[rows].tolist(),
            "entry": entry[rows].tolist(),
            "cause": np.where(is_event, latent_times[rows].argmin(axis=1).astype(str), None).tolist(),
            "group": np.where(subjects[:, 0], "treated", "control").tolist(),
            "covariates": {
                "age": subjects[:, 1].tolist(),
                "stage": np.array(["I", "II", "III"])[(subjects[:, 2:] @ [1, 2]).astype(int)].tolist(),
            },
        }
        return subjects, data

    @cached_property
    def population(self):
        """Subjects at day 0."""
        return self.sample_subjects(np.random.default_rng(0), 200_000)

    @cached_property
    def entrants(self):
        """Subjects who survive to their entry: the population to which adjusted curves refer."""
        return self.sample_cohort(np.random.default_rng(0), 200_000)[0]

    def _compute_rates(self, subjects):
        return self.rates * np.exp(subjects @ np.transpose(self.coefficients))


ONE_CAUSE = CohortDesign(((-0.5, 0.6, 0.4, 0.8),), (0.7,))
TWO_CAUSES = CohortDesign(((-0.5, 0.6, 0.4, 0.8), (0.2, 0.3, 0.0, -0.4)), (0.4, 0.35))
