"""Outlying points, the antimeridian, and a table that is sent twice."""

import numpy as np
import pytest

from app.engine.models.occurrence.screening import detect_outliers
from tests.engine.models.occurrence.factories import fit_occurrence, make_prior, simulate_community


@pytest.fixture(scope="module")
def survey():
    presences, covariates, _ = simulate_community(1, 80, 30, [0.7, 0.7])
    return presences, covariates, fit_occurrence(presences, covariates)


@pytest.mark.parametrize("strays", [[[0, 0]], [[0, 0]] * 8, [[55, -3], [-3, -55]], [[-9999, 55]]])
def test_stray_points_change_neither_the_grid_nor_the_predictions(survey, strays):
    presences, covariates, expected = survey
    positions = np.vstack([covariates / 30 + [-3, 55], strays])
    fit = fit_occurrence(np.vstack([presences, presences[: len(strays)]]), positions)
    assert fit.screening.outlier_indices == tuple(range(80, 80 + len(strays)))
    assert pytest.approx(expected.points.T / 30 + [-3, 55]) == fit.points.T
    assert fit.probabilities == pytest.approx(expected.probabilities, abs=1e-4)


def test_a_stray_point_does_not_stretch_the_grid_of_a_given_prior():
    covariates = [*range(100, 120), -9999]
    assert fit_occurrence(np.tri(21, 3), covariates, prior=make_prior()).points.min() == 100


@pytest.mark.parametrize(("distribution", "max_count"), [("uniform", 0), ("normal", 0), ("lognormal", 12)])
def test_clean_samples_rarely_have_outliers(distribution, max_count):
    samples = getattr(np.random.default_rng(2), distribution)(size=(200, 1, 50))
    assert sum(detect_outliers(sample).any() for sample in samples) <= max_count


def test_an_extreme_dose_and_a_remote_region_are_not_outliers():
    assert not detect_outliers(np.repeat([[0.0, 1, 2, 3, 4, 5, 10, 1000]], 20, axis=1)).any()
    assert not detect_outliers(np.append(np.arange(90.0), 5000 + np.arange(10))[None]).any()


def test_a_survey_across_the_antimeridian_is_the_same_as_elsewhere(survey):
    presences, covariates, expected = survey

    def move_to_antimeridian(points):
        return np.column_stack([(points[:, 0] + 360) % 360 - 180, points[:, 1] - 17])

    positions = move_to_antimeridian(covariates)
    on_grid = fit_occurrence(presences, positions)
    at_points = fit_occurrence(presences, positions, move_to_antimeridian(expected.points.T))
    assert on_grid.points[0] == pytest.approx(expected.points[0] + 180)
    assert on_grid.probabilities == pytest.approx(expected.probabilities, abs=1e-4)
    assert at_points.probabilities == pytest.approx(expected.probabilities, abs=1e-4)


@pytest.mark.parametrize(("low", "high"), [(-180, 180), (-170, -100), (-500, 500)])
def test_other_covariates_are_not_unwrapped(survey, low, high):
    assert not fit_occurrence(survey[0], np.linspace(low, high, 80), [0]).screening.unwrapped_axes


def test_a_table_that_is_sent_twice_gives_the_same_result(survey):
    presences, covariates, expected = survey
    fit = fit_occurrence(np.tile(presences, (2, 1)), np.tile(covariates, (2, 1)))
    assert (fit.screening.copy_count, fit.estimates.gain) == (2, expected.estimates.gain)
    assert np.array_equal(fit.probabilities, expected.probabilities)
