"""Fixed atoms with their own centre or decay, against the moments of a product and against draws."""

import math

import mpmath as mp
import numpy as np
import pytest
from scipy import stats

from app.engine.processes.base_measure.regions import Regions
from tests.engine.processes.kernel.helpers import (
    UNIT_SQUARE,
    assert_within_error,
    compute_characteristic,
    compute_local_moments,
    convert_cumulants,
)
from tests.engine.processes.kernel.quadrature_reference import ReferenceIntegrator
from tests.support.factories import build_process, compute_region_moments, sample_draws
from tests.support.statistical_assertions import assert_mean

COVARIATES = np.array([[0.2, 0.4], [0.5, 0.3]])
DECAYS = {"kind": "choice", "values": [2, 5], "probabilities": [0.3, 0.7]}
ATOM_MARKS = [{}, {"center": [0.3, 0.5]}, {"decay": 3}, {"center": [0.3, 0.5], "decay": 3}, {"decay": 0}]
WEIGHT = stats.beta(1.2, 0.8)


def evaluate_reference_kernel(kind, marks):
    """Return K in shape (2, nodes) and the weights of a rule over the marks that the atom leaves random."""
    values, weights = [], []
    for decay, decay_weight in [(marks["decay"], 1)] if "decay" in marks else [(2, 0.3), (5, 0.7)]:
        if "center" in marks:
            distances = np.linalg.norm(COVARIATES - marks["center"], axis=1)[:, None]
            separations, center_weights = distances ** (2 if kind == "gaussian" else 1), [1.0]
        else:
            reference = ReferenceIntegrator(
                {"kind": kind, "centers": UNIT_SQUARE, "decay": decay or 1}, COVARIATES, order=5
            )
            separations, center_weights = reference.separations, reference.weights
        values.append(decay * separations <= 1 if kind == "box" else np.exp(-decay * separations))
        weights.append(decay_weight * np.array(center_weights))
    return np.hstack(values).astype(float), np.concatenate(weights)


@pytest.mark.parametrize("marks", ATOM_MARKS)
@pytest.mark.parametrize("kind", ["exponential", "gaussian", "box"])
def test_one_atom_has_the_moments_and_characteristic_function_of_a_product(kind, marks):
    kernel = {"kind": kind, "centers": UNIT_SQUARE, "decay": DECAYS}
    fields = {"mass": 1e-50, "fixed_atoms": [{"mass": 0.6} | marks]}
    values, weights = evaluate_reference_kernel(kind, marks)
    m1, m2, m3, m4 = (WEIGHT.moment(j) * values**j @ weights for j in range(1, 5))
    variance = m2 - m1**2
    fourth = m4 - 4 * m1 * m3 + 6 * m1**2 * m2 - 3 * m1**4 - 3 * variance**2
    covariance = WEIGHT.moment(2) * (values * weights) @ values.T - np.outer(m1, m1)
    expected = convert_cumulants([m1, variance, m3 - 3 * m1 * m2 + 2 * m1**3, fourth], covariance)
    assert_within_error(*compute_local_moments(kernel, COVARIATES, **fields), expected, reference_error=1e-5)

    t = np.array([3, -1]) @ values
    series = [1j**j * float(mp.rf(1.2, j) / mp.rf(2, j)) / math.factorial(j) for j in range(30)]
    (value,), error = compute_characteristic(kernel, COVARIATES, [[3, -1]], **fields)
    assert value == pytest.approx(np.polynomial.polynomial.polyval(t, series) @ weights, abs=error + 1e-6)


def test_a_mixture_of_atoms_matches_draws_on_a_region():
    atoms = [
        {"mass": 0.2 + 0.05 * index, "at": (0.3, 0.9)[index % 3 == 2]} | marks
        for index, marks in enumerate(ATOM_MARKS * 2)
    ]
    kernel = {"centers": UNIT_SQUARE, "decay": {"kind": "gamma", "shape": 2, "scale": 2}}
    spec = {"kind": "kernel_beta", "mass": 0.5, "concentration": 2, "covariates": COVARIATES.tolist(), "kernel": kernel}
    spec["fixed_atoms"] = atoms
    halves = Regions(np.array([[-np.inf, 0.5]]), np.array([[0.5, np.inf]]))
    draws = sample_draws(
        100_000, process=spec, truncation={"tolerance": 1e-5}, include=[], regions=[{"high": 0.5}, {"low": 0.5}]
    )
    for index, region in enumerate(compute_region_moments(build_process(spec), halves, pairwise=True).regions):
        local = region["local"]
        deviations = draws["local_region_mass"][:, index].T - local["mean"]
        assert_mean(deviations, 0)
        assert_mean(deviations[:, :, None] * deviations[:, None, :], local["covariance"])
        assert_mean(deviations**3, local["skewness"] * local["variance"] ** 1.5)
    u = [[1.5, -2], [0.5, 0.7]]
    values, _ = compute_characteristic(kernel, COVARIATES, u, mass=0.5, fixed_atoms=atoms)
    phases = (u @ draws["local_mass"]).T
    assert_mean(np.hstack([np.cos(phases), np.sin(phases)]), np.append(values.real, values.imag))


def test_covariances_that_nearly_cancel_are_refined():
    """Balls of radius 0.25 lie inside the cube, so a product is the volume of their intersection."""
    x = np.random.default_rng(0).uniform(0.25, 0.75, (60, 3))
    kernel = {"kind": "box", "decay": 4, "centers": {"kind": "uniform", "low": [0] * 3, "high": 1}}
    local, error = compute_local_moments(kernel, x, mass=0.1, fixed_atoms=[{"mass": 0.6}])
    distances = np.minimum(np.linalg.norm(x[:, None] - x, axis=2), 0.5)
    intersection_volumes = np.pi / 12 * (1 + distances) * (0.5 - distances) ** 2
    covariance = (0.1 / 3 + WEIGHT.moment(2)) * intersection_volumes - (0.6 * intersection_volumes[0, 0]) ** 2
    assert np.abs(covariance).min() < 1e-3 * covariance.max()
    assert_within_error(local, error, {"variance": covariance.diagonal(), "covariance": covariance})
