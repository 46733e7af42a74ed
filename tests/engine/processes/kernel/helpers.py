"""Runs the engine on a kernel beta process, and checks results against their reported error."""

import numpy as np

from app.engine.processes.base_measure.regions import Regions
from app.engine.processes.characteristic import Characteristic
from tests.support.factories import build_process, compute_region_moments

KERNEL_KINDS = ["exponential", "gaussian", "box"]
UNIT_SQUARE = {"kind": "uniform", "low": [0, 0], "high": [1, 1]}
CONCENTRATION = 2
# κ₁..κ₄ per unit mass of the beta process with that concentration.
CUMULANTS = np.array([1, 1 / 3, 1 / 6, 1 / 10])


def build_kernel_process(kernel, covariates, **fields):
    spec = {"kind": "kernel_beta", "mass": 1, "concentration": CONCENTRATION}
    return build_process(spec | {"covariates": np.asarray(covariates).tolist(), "kernel": kernel} | fields)


def compute_local_moments(kernel, covariates, pairwise=True, **fields):
    """Return the local moments of the whole space by name, and their relative error."""
    process = build_kernel_process(kernel, covariates, **fields)
    result = compute_region_moments(process, Regions.from_whole_space(1), pairwise=pairwise)
    return next(iter(result.regions))["local"], result.integration_error


def compute_characteristic(kernel, covariates, u, **fields):
    """Return the characteristic function at each row of `u`, and its absolute error."""
    process = build_kernel_process(kernel, covariates, **fields)
    return Characteristic(process, Regions.from_whole_space(1), np.array(u, dtype=float)).compute()


def convert_cumulants(cumulants, covariance=None):
    """Return the expected local moments by name."""
    mean, variance, third, fourth = cumulants
    with np.errstate(all="ignore"):
        std = np.sqrt(variance)
        expected = {
            "mean": mean,
            "variance": variance,
            "skewness": third / variance / std,
            "excess_kurtosis": fourth / variance / variance,
        }
        if covariance is None:
            return expected
        return expected | {"covariance": covariance, "correlation": covariance / np.outer(std, std)}


def convert_kernel_moments(powers, products=None):
    """Return the expected local moments at unit mass, from E[Kₓʲ] and E[Kₓ Kₓ′]."""
    return convert_cumulants(CUMULANTS[:, None] * powers, None if products is None else CUMULANTS[1] * products)


def assert_within_error(local, error, expected, reference_error=1e-9, indices=slice(None)):
    """Check `local` at the covariates `indices` against `expected`, whose relative error is `reference_error`."""
    assert error <= 0.01
    for name, expected_values in expected.items():
        actual = np.ma.filled(local[name], np.nan)[indices]
        is_matrix = actual.ndim == 2
        if is_matrix:
            actual = actual[:, indices]
        is_defined = np.isfinite(actual)
        assert is_defined.all() or expected["variance"].min() < 1e-130, name
        floor = 1e-4 * np.abs(expected_values[is_defined]).max(initial=0) if is_matrix else 0
        tolerance = (error + reference_error) * np.maximum(np.abs(expected_values), floor) + 1e-280
        assert (np.abs(actual - expected_values) <= tolerance)[is_defined].all(), (name, actual, expected_values, error)
