"""Predictions in a gap of the covariates, and far outside their range."""

import numpy as np
import pytest
from scipy.special import expit

from tests.engine.models.occurrence.factories import fit_occurrence, simulate_community


def test_a_gap_has_many_new_features_and_few_known_ones():
    rng = np.random.default_rng(1)
    covariates = rng.uniform(0, 500, 120) + 1500 * (np.arange(120) % 2)
    optima, points = rng.uniform(-200, 2200, 120), np.array([250, 1000, 1750])

    def compute_probabilities(values):
        return expit(1 - np.square((values[:, None] - optima) / 90))

    presences = rng.random((120, 120)) < compute_probabilities(covariates)
    is_observed, truth = presences.any(axis=0), compute_probabilities(points)
    fit = fit_occurrence(presences[:, is_observed], covariates, points)
    assert fit.estimates.new_features == pytest.approx(truth[:, ~is_observed].sum(axis=1), rel=0.4, abs=0.3)
    assert fit.probabilities[1].max() < 0.1


def test_a_gap_in_an_uninformative_covariate_changes_nothing():
    rng = np.random.default_rng(2)
    presences = rng.random((120, 80)) < expit(rng.normal(-3, 1.5, 80))
    covariates = rng.uniform(0, 500, 120) + 1500 * (np.arange(120) % 2)
    fit = fit_occurrence(presences, covariates, [250, 1000, 1e6])
    assert fit.estimates.new_features.max() < 0.3
    assert np.ptp(fit.probabilities, axis=0).max() < 0.03


@pytest.mark.parametrize("curvatures", [[1.0], [0.7, 0.7]])
def test_far_from_the_data_probabilities_are_the_frequencies(curvatures):
    presences, covariates, _ = simulate_community(3, 120, 40, curvatures)
    fit = fit_occurrence(presences, covariates, np.outer([-1e9, -15, 15, 1e9], np.ones(len(curvatures))))
    assert fit.probabilities == pytest.approx(np.tile(presences.mean(axis=0), (4, 1)), abs=0.03)
    assert (fit.estimates.new_features < presences.sum(axis=1).mean()).all()
