"""Random kernels, centres, decays and dimensions against dense quadrature.

KERNEL_SEEDS=300:420 selects other seeds. An `UnsupportedError` then counts as a failure, like an inaccurate result.
"""

import os

import numpy as np
import pytest

from tests.engine.processes.kernel.helpers import (
    KERNEL_KINDS,
    assert_within_error,
    compute_characteristic,
    compute_local_moments,
    convert_kernel_moments,
)
from tests.engine.processes.kernel.quadrature_reference import ReferenceIntegrator, make_scipy_distribution

SEEDS = range(*map(int, os.environ.get("KERNEL_SEEDS", "9:20").split(":")))
# Some other seeds need a reference of higher order.
REFERENCE_ORDER = 7 if "KERNEL_SEEDS" in os.environ else 5


def sample_log_uniform(rng, low, high, size=None):
    return np.exp(rng.uniform(np.log(low), np.log(high), size)).tolist()


def sample_piecewise_spec(rng, start, scale):
    weights = rng.dirichlet(np.ones(4)) * [1, rng.integers(2), 1, 1]
    edges = start + scale * np.append(0, rng.random(4).cumsum())
    return {"kind": "piecewise", "edges": edges.tolist(), "probabilities": (weights / weights.sum()).tolist()}


def sample_center_spec(rng, dimension):
    if dimension > 2:
        return {"kind": "normal", "mean": rng.normal(size=dimension).tolist(), "std": sample_log_uniform(rng, 0.3, 3)}
    scales = sample_log_uniform(rng, 0.3, 3, dimension)
    options = [
        {"kind": "uniform", "low": -0.2, "high": scales},
        {"kind": "normal", "mean": 0.5, "std": scales},
        {"kind": "gamma", "shape": sample_log_uniform(rng, 0.5, 30, dimension), "scale": scales},
        {"kind": "power", "exponent": sample_log_uniform(rng, 0.5, 10, dimension), "high": scales},
        sample_piecewise_spec(rng, -1, 1),
    ]
    return options[rng.integers(5 if dimension == 1 else 4)]


def sample_decay_spec(rng, scale):
    options = [
        {"kind": "choice", "values": [scale * rng.choice([0, 0.02, 0.4]), scale], "probabilities": [0.1, 0.9]},
        {"kind": "uniform", "low": scale * rng.choice([0, 0.5]), "high": scale},
        {"kind": "gamma", "shape": (shape := sample_log_uniform(rng, 0.5, 50)), "scale": scale / shape},
        {"kind": "power", "exponent": sample_log_uniform(rng, 0.5, 10), "high": scale},
        sample_piecewise_spec(rng, 0.1 * scale, scale),
    ]
    return scale if rng.random() < 0.4 else options[rng.integers(5)]


def sample_case(rng, kind):
    """Return a kernel and two covariates about one length scale apart, in the bulk or in a tail of the centres."""
    dimension = rng.choice([1, 2, 2, 2, 3, 5, 10, 30, 100])
    centers = sample_center_spec(rng, dimension)
    axes = [make_scipy_distribution(centers, axis) for axis in range(dimension)]
    length_scale = np.mean([axis.std() for axis in axes]) * sample_log_uniform(rng, 1e-3 if dimension < 6 else 0.3, 5)
    if kind == "box":
        length_scale *= np.sqrt(dimension)
    first = np.array([axis.ppf(rng.random()) for axis in axes])
    if rng.random() < 0.3:
        first[0] = axes[0].ppf(rng.choice([1e-5, 1 - 1e-5])) + rng.normal() * length_scale
    second = first + rng.normal(size=dimension) / np.sqrt(dimension) * length_scale * sample_log_uniform(rng, 0.05, 4)
    decay = sample_decay_spec(rng, length_scale ** (-2 if kind == "gaussian" else -1))
    return {"kind": kind, "centers": centers, "decay": decay}, np.array([first, second])


@pytest.mark.parametrize("seed", SEEDS)
def test_results_are_within_their_reported_error(seed):
    rng = np.random.default_rng(seed)
    kernel, covariates = sample_case(rng, KERNEL_KINDS[seed % 3])
    reference = ReferenceIntegrator(kernel, covariates, order=REFERENCE_ORDER)
    expected = convert_kernel_moments(*reference.compute_kernel_moments())
    assert_within_error(*compute_local_moments(kernel, covariates), expected, reference_error=1e-4)
    if kernel["kind"] == "box" or not reference.decays.distribution:
        u = rng.normal(0, 2, 2)
        exponent = reference.compute_levy_exponent(u)
        # At this mass the characteristic function is far from both 0 and 1.
        mass = min(sample_log_uniform(rng, 0.3, 3) / (abs(exponent) + 1e-300), 1e50)
        (value,), error = compute_characteristic(kernel, covariates, [u], mass=mass)
        assert error <= 0.01
        assert value == pytest.approx(np.exp(mass * exponent), abs=error + 1e-4)
