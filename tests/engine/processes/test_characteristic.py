"""Characteristic functions against closed forms, quadrature and simulation."""

import mpmath as mp
import numpy as np
import pytest

from app.engine.processes.base_measure.regions import Regions
from app.engine.processes.characteristic import Characteristic
from tests.support import levy_reference as reference
from tests.support.factories import build_process, sample_draws
from tests.support.statistical_assertions import assert_mean

U = [0, 1e-300, 1e-6, -0.7, 13, 1000]


def make_kernel_spec(kind, centers, decay, covariates=(0.3, -0.2, 0.45, 1.4), **fields):
    kernel = {"kind": kind, "decay": decay} | ({"centers": centers} if centers else {})
    spec = {"kind": "kernel_beta", "mass": 3, "concentration": 2, "covariates": list(covariates), "kernel": kernel}
    return spec | fields


UNIT = {"kind": "uniform", "low": 0, "high": 1}
FIXED = {"fixed_atoms": [{"mass": 0.6, "at": 0.2}, {"mass": 0.3, "at": 0.7}], "mass": 0.3}
KERNEL_SPECS = [
    make_kernel_spec("exponential", UNIT, {"kind": "gamma", "shape": 0.7, "scale": 20}, **FIXED),
    make_kernel_spec("gaussian", None, 4, **FIXED),
    make_kernel_spec("box", {"kind": "normal", "mean": 0.5, "std": 0.3}, UNIT | {"low": 1, "high": 9}, discount=-0.5),
    make_kernel_spec(
        "exponential", {"kind": "exponential", "scale": [1, 2]}, {"kind": "choice", "values": [0, 7]}, [[0, 0], [1, 2]]
    ),
]


def compute_characteristic(spec, u):
    u = np.array(u, dtype=float)
    return Characteristic(build_process(spec), Regions.from_whole_space(1), u.reshape(len(u), -1)).compute()


def compute_beta_exponent(t, c, s=0):
    return 1j * t * mp.hyp2f2(1 - mp.mpf(s), 1, 2, mp.mpf(c) + 1, 1j * t)


@pytest.mark.parametrize(("c", "s"), [(1e-50, 0), (0.01, 0), (5, 0), (1e15, 0), (-0.9, 0.999), (60, -50), (1e49, 0.5)])
@pytest.mark.parametrize("mass", [0.01, 10])
def test_beta_matches_its_hypergeometric_function(mass, c, s):
    values, error = compute_characteristic({"kind": "beta", "mass": mass, "concentration": c, "discount": s}, U)
    with mp.workdps(80):
        exact = [complex(mp.exp(mass * compute_beta_exponent(mp.mpf(t), c, s))) for t in U]
    assert error < 1e-8
    assert values == pytest.approx(exact, abs=error)


@pytest.mark.parametrize("s", [0, 1e-11, 0.6])
def test_gamma_matches_its_laplace_exponent(s):
    values, error = compute_characteristic({"kind": "gamma", "mass": 0.2, "scale": 3, "discount": s}, [*U, 1e9])
    with mp.workdps(80):
        power = mp.mpf(s) or mp.mpf("1e-40")
        exact = [complex(mp.exp(-0.2 * 3**-power * (mp.mpc(1, -3 * t) ** power - 1) / power)) for t in [*U, 1e9]]
    assert error < 1e-8
    assert values == pytest.approx(exact, abs=1e-12 + error)


@pytest.mark.parametrize("kind", ["beta", "gamma"])
def test_varying_parameters_and_fixed_atoms_match_quadrature(kind):
    linear = {"kind": "linear", "knots": [0, 1], "values": [1.5, 2.5] if kind == "beta" else [0.2, 0.3]}
    spec = {"kind": kind, "mass": 2, "discount": 0.2, "scale" if kind == "gamma" else "concentration": linear}
    (value,), error = compute_characteristic(spec | {"fixed_atoms": [{"mass": 0.3, "at": 0.5}] * 2}, [3])
    exponent = reference.integrate_process(
        spec,
        lambda parameter, t: (
            np.expm1(3j * reference.hazard_to_weight(spec, t)) * reference.levy_density(spec, parameter, t)
        ),
    )
    atom = complex(mp.hyp1f1(0.6, 2, 3j)) if kind == "beta" else (1 - 0.75j) ** -0.3
    assert error < 1e-8
    assert value == pytest.approx(np.exp(exponent) * atom**2, abs=1e-9)


def test_kernel_beta_matches_theorem_one():
    spec = make_kernel_spec("exponential", UNIT, 4, [0.2, 0.7], mass=0.5)
    (value,), error = compute_characteristic(spec, [[25, -8]])
    exponent = mp.quad(
        lambda z: compute_beta_exponent(25 * mp.exp(-4 * abs(z - 0.2)) - 8 * mp.exp(-4 * abs(z - 0.7)), 2),
        np.linspace(0, 1, 11),
    )
    assert error < 1e-6
    assert value == pytest.approx(complex(mp.exp(0.5 * exponent)), abs=error)


@pytest.mark.slow
@pytest.mark.parametrize("spec", KERNEL_SPECS)
def test_kernel_beta_matches_simulation(spec):
    u = np.random.default_rng(2).normal(0, 2, (3, len(spec["covariates"])))
    values, error = compute_characteristic(spec, u)
    phases = (u @ sample_draws(100_000, process=spec, truncation={"tolerance": 1e-5}, include=[])["local_mass"]).T
    assert error < (1e-6 if len(spec["covariates"]) > 2 else 1e-3)
    assert_mean(np.hstack([np.cos(phases), np.sin(phases)]), np.append(values.real, values.imag))
