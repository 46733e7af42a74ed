"""Site detection, and cross-validation on revisited sites."""

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.special import expit

from app.engine.models.occurrence.sites import detect_sites
from tests.engine.models.occurrence.factories import fit_occurrence, make_prior, simulate_community


def simulate_revisits(seed, plot_count, visit_count, dimension=2, jitter=0.0):
    """Return presences, positions and the true probabilities at a new plot. Position is uninformative."""
    rng = np.random.default_rng(seed)
    plots = np.repeat(np.arange(plot_count), visit_count)
    occupancy = expit(rng.normal(-2.3, 1.2, 100))
    is_occupied = rng.random((plot_count, 100)) < occupancy
    presences = is_occupied[plots] & (rng.random((len(plots), 100)) < 0.8)
    positions = 1000 * rng.random((plot_count, dimension))[plots] + rng.normal(0, jitter, (len(plots), dimension))
    return presences, positions, 0.8 * occupancy


def detect_sites_by_position(points):
    return detect_sites(points, csr_array((points.shape[1], 1)))


@pytest.mark.parametrize(("dimension", "jitter"), [(1, 0), (1, 0.5), (2, 1e-6), (2, 5), (8, 20)])
def test_visits_to_a_plot_are_one_site(dimension, jitter):
    sites = detect_sites_by_position(simulate_revisits(0, 60, 3, dimension, jitter)[1].T).reshape(60, 3)
    assert np.mean(np.ptp(sites, axis=1) == 0) > 0.95
    assert len(np.unique(sites)) >= 30


@pytest.mark.parametrize("dimension", [1, 2, 5])
def test_independent_points_are_separate_sites(dimension):
    points = np.random.default_rng(1).normal(size=(dimension, 300))
    assert len(np.unique(detect_sites_by_position(points))) == 300


@pytest.mark.parametrize("points", [np.indices((12, 9)).reshape(2, -1), np.arange(40)[None] % 2, np.zeros((0, 7))])
def test_grids_and_design_levels_are_not_merged(points):
    assert len(np.unique(detect_sites_by_position(points * 1.0))) == points.shape[1]


@pytest.mark.parametrize(
    ("plot_count", "visit_count", "dimension", "jitter"),
    [(60, 3, 2, 0), (60, 3, 2, 2), (60, 3, 2, 40), (60, 3, 1, 0.05), (12, 10, 2, 0), (5, 12, 2, 0)],
)
def test_an_uninformative_position_has_no_gain_and_unbiased_richness(plot_count, visit_count, dimension, jitter):
    presences, positions, _ = simulate_revisits(2, plot_count, visit_count, dimension, jitter)
    fit = fit_occurrence(presences, positions, 1000 * np.random.default_rng(3).random((200, dimension)))
    assert fit.estimates.gain < 0.04
    richness = fit.probabilities[:, fit.is_estimated].sum(axis=1) + fit.estimates.new_features
    assert richness.mean() == pytest.approx(presences.sum(axis=1).mean(), rel=0.15)


@pytest.mark.parametrize(("dimension", "jitter"), [(1, 5), (2, 20), (2, 40)])
def test_visits_with_large_coordinate_errors_are_linked_by_their_features(dimension, jitter):
    presences, positions, _ = simulate_revisits(8, 60, 3, dimension, jitter)
    sites = detect_sites(positions.T, csr_array(presences * 1.0)).reshape(60, 3)
    assert np.mean(np.ptp(sites, axis=1) == 0) > 0.9
    assert len(np.unique(sites)) >= 50


@pytest.mark.parametrize("curvatures", [[10.0], [8.0, 8.0]])
def test_neighbors_on_a_steep_gradient_are_not_linked(curvatures):
    presences, covariates, _ = simulate_community(9, 100, 1000, curvatures)
    assert len(np.unique(detect_sites(covariates.T, csr_array(presences * 1.0)))) == 100


def test_visits_in_different_years_are_one_site():
    presences, positions, _ = simulate_revisits(4, 60, 3)
    fit = fit_occurrence(presences, np.column_stack([positions, np.tile([2020, 2021, 2022], 60)]))
    assert fit.estimates.site_count <= 60
    assert fit.estimates.gain < 0.03


@pytest.mark.parametrize("jitter", [0, 2])
def test_a_further_visit_is_predicted_from_its_own_site(jitter):
    presences, positions, frequencies = simulate_revisits(5, 50, 4, jitter=jitter)
    is_test = np.arange(200) % 4 == 0
    fit = fit_occurrence(presences[~is_test], positions[~is_test], positions[is_test])
    errors = [np.square(predictions - presences[is_test]).mean() for predictions in (fit.probabilities, frequencies)]
    assert errors[0] < 0.4 * errors[1]


def test_revisits_do_not_hide_a_real_effect():
    presences, covariates, _ = simulate_community(6, 80, 40, [1.0])
    expected = fit_occurrence(presences, covariates).estimates.gain
    indices = np.append(np.arange(80), np.arange(50))
    assert fit_occurrence(presences[indices], covariates[indices]).estimates.gain == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize("jitter", [0, 0.5])
def test_the_gain_of_a_given_prior_leaves_out_whole_sites(jitter):
    presences, positions, _ = simulate_revisits(7, 30, 3, jitter=jitter)
    prior = make_prior("gaussian", decay={"kind": "choice", "values": [0, 1e-5, 1e-3]})
    assert fit_occurrence(presences, positions, positions[:1], prior=prior).estimates.gain < 0.03
