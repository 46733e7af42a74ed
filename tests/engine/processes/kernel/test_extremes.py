"""Parameters over their whole range, in several dimensions: a valid result, or the one expected error."""

import numpy as np
import pytest

from app.core.budget import Budget
from app.core.errors import InvalidInputError, UnsupportedError
from app.engine.processes.kernel import local_moments
from app.engine.processes.kernel.characteristic import product
from tests.engine.processes.kernel.helpers import (
    KERNEL_KINDS,
    build_kernel_process,
    compute_characteristic,
    compute_local_moments,
)

# This seed draws normal centres whose standard deviation is below the float64 resolution of their mean.
INVALID_SEED = 13
SEEDS = [seed for seed in range(25) if seed != INVALID_SEED]
# The seeds that cannot reach 1% within the reduced budget, with the field that their error names.
UNSUPPORTED_MOMENTS = {5: "kernel", 8: "pairwise", 10: "pairwise", 20: "pairwise"}
UNSUPPORTED_CHARACTERISTIC = {10: "u/0", 18: "u/0"}


def sample_magnitude(rng):
    exponents = [rng.uniform(-1, 1), rng.uniform(-8, 8), rng.uniform(-49, 49)]
    return float(10 ** rng.choice(exponents, p=[0.5, 0.3, 0.2]))


def sample_distribution_spec(rng, kind, dimension=None):
    def sample_coordinates(sample_value):
        return [sample_value() for _ in range(dimension)] if dimension else sample_value()

    def sample_magnitude_or_zero():
        return sample_magnitude(rng) * rng.integers(2)

    scales = sample_coordinates(lambda: sample_magnitude(rng))
    shapes = sample_coordinates(lambda: min(sample_magnitude(rng), 1e5))
    fields = {
        "uniform": {"low": 0, "high": scales},
        "normal": {"mean": sample_magnitude_or_zero(), "std": scales},
        "gamma": {"shape": shapes, "scale": scales},
        "power": {"exponent": shapes, "high": scales},
        "choice": {"values": [sample_coordinates(sample_magnitude_or_zero) for _ in range(3)]},
        "piecewise": {"edges": np.cumsum([0, 1, sample_magnitude(rng), 1]).tolist(), "probabilities": [0.5, 0, 0.5]},
    }
    return {"kind": kind} | fields[kind]


def sample_case(seed):
    """Return a kernel, three covariates, further fields of the process, and one argument u."""
    rng = np.random.default_rng(seed)
    dimension, kinds = int(rng.choice([1, 2, 2, 3, 8])), ["uniform", "gamma", "power", "choice"]
    kernel = {"kind": str(rng.choice(KERNEL_KINDS))}
    kernel["centers"] = sample_distribution_spec(rng, str(rng.choice([*kinds, "normal"])), dimension)
    if rng.random() < 0.5:
        kernel["decay"] = sample_magnitude(rng)
    else:
        kernel["decay"] = sample_distribution_spec(rng, str(rng.choice([*kinds, "piecewise"])))
    covariates = rng.normal(size=(3, dimension)) * sample_magnitude(rng) * rng.integers(2, size=(3, 1))
    atoms = [
        {"mass": 0.5},
        {"mass": 0.1, "decay": sample_magnitude(rng)},
        {"mass": 0.1, "center": covariates[0].tolist()},
    ]
    fields = {"mass": sample_magnitude(rng), "fixed_atoms": atoms[: rng.choice([0, 0, 0, 3])]}
    return kernel, covariates, fields, rng.normal(size=(1, 3))


@pytest.fixture(autouse=True)
def _reduce_budget(monkeypatch):
    for module in (local_moments, product):
        monkeypatch.setattr(module, "make_integration_budget", lambda: Budget(6e7, optional=3e6))


@pytest.mark.parametrize("seed", [seed for seed in SEEDS if seed not in UNSUPPORTED_MOMENTS])
def test_moments_are_finite_and_within_their_bounds(seed):
    kernel, covariates, fields, _ = sample_case(seed)
    local, error = compute_local_moments(kernel, covariates, **fields)
    assert error <= 0.01
    assert all(np.ma.filled(np.isfinite(values), True).all() for values in local.values())
    assert local["mean"].min() >= 0
    assert local["variance"].min() >= 0
    # The kernel is at most 1.
    total_mean = fields["mass"] + sum(atom["mass"] for atom in fields["fixed_atoms"])
    assert local["mean"].max() <= total_mean * (1 + error + 1e-12)


@pytest.mark.parametrize("seed", [seed for seed in SEEDS if seed not in UNSUPPORTED_CHARACTERISTIC])
def test_characteristic_function_is_within_the_unit_disc(seed):
    kernel, covariates, fields, u = sample_case(seed)
    (value,), error = compute_characteristic(kernel, covariates, u, **fields)
    assert error <= 0.01
    assert abs(value) <= 1 + error


@pytest.mark.parametrize(("seed", "field"), UNSUPPORTED_MOMENTS.items())
def test_inaccurate_moments_raise_an_error(seed, field):
    kernel, covariates, fields, _ = sample_case(seed)
    with pytest.raises(UnsupportedError) as error:
        compute_local_moments(kernel, covariates, **fields)
    assert error.value.field == field
    if field == "pairwise":
        _, marginal_error = compute_local_moments(kernel, covariates, pairwise=False, **fields)
        assert marginal_error <= 0.01


@pytest.mark.parametrize(("seed", "field"), UNSUPPORTED_CHARACTERISTIC.items())
def test_inaccurate_characteristic_function_raises_an_error(seed, field):
    kernel, covariates, fields, u = sample_case(seed)
    with pytest.raises(UnsupportedError) as error:
        compute_characteristic(kernel, covariates, u, **fields)
    assert error.value.field == field


def test_unresolvable_centers_are_invalid():
    kernel, covariates, fields, _ = sample_case(INVALID_SEED)
    with pytest.raises(InvalidInputError) as error:
        build_kernel_process(kernel, covariates, **fields)
    assert error.value.field == "/process/kernel/centers/std"
