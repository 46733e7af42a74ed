"""The N largest atoms. test_truncation_methods.py checks their density and diagnostics at typical sizes."""

import math

import numpy as np
import pytest
from mpmath import mp
from scipy import stats

from app.engine.processes.truncation.resolution import Criterion, Truncation, resolve_truncation
from tests.support import levy_reference as reference
from tests.support.factories import build_process, sample_draws
from tests.support.statistical_assertions import assert_mean, assert_uniform

BETA = {"kind": "beta", "mass": 3, "concentration": 2}
LINEAR = {"kind": "linear", "knots": [0, 1], "values": [1, 8]}
STEP = {"kind": "step", "edges": [0.3], "values": [9, 1]}


def sample_largest_atoms(process, count, draws, include=("weights",)):
    samples = sample_draws(
        draws, process=process, truncation={"method": "ranked", "atom_count": count}, include=list(include)
    )
    assert (samples["counts"] == count).all()
    return [samples[name].reshape(draws, count) for name in include]


def diagnose_truncation(process, count, observation_count=None):
    return resolve_truncation(
        build_process(process),
        Truncation("ranked", Criterion("atom_count", count), observation_count=observation_count),
    )


@pytest.mark.parametrize(
    ("process", "count"),
    [
        (BETA, 1),
        (BETA | {"discount": 0.83}, 40),
        (BETA | {"discount": 0.99, "concentration": -0.5}, 5),
        (BETA | {"concentration": LINEAR, "discount": 0.5}, 10),
        (BETA | {"mass": 1e12, "concentration": 50}, 5),
        (BETA | {"mass": 1e9, "concentration": 50, "discount": -4}, 5),
        ({"kind": "gamma", "mass": 1e20, "discount": 0.3}, 3),
        ({"kind": "gamma", "mass": 2, "scale": STEP}, 12),
    ],
)
def test_tail_counts_at_the_weights_are_poisson_arrival_times(process, count):
    (weights,) = sample_largest_atoms(process, count, 400_000 // count)
    hazards = weights if process["kind"] == "gamma" else -np.log1p(-weights)
    arrivals = reference.make_tail_count_function(process)(hazards.ravel()).reshape(weights.shape)
    assert_uniform(stats.expon.cdf(np.diff(arrivals, prepend=0).ravel()))
    # In the draws where it is smallest, the last atom comes from the lower interval.
    assert_mean(arrivals[:, -1] > stats.gamma.isf(0.003, count), 0.003)


@pytest.mark.parametrize(("mass", "count"), [(1, 1000), (1e-3, 4), (1e-40, 2)])
def test_logs_are_exact_where_weights_underflow(mass, count):
    """With c = 1 the kth weight is exp(−Γₖ / mass)."""
    process = {"kind": "beta", "mass": mass}
    logs, weights = sample_largest_atoms(process, count, 200_000 // count, ("log_weights", "weights"))
    assert_uniform(stats.expon.cdf(np.diff(-mass * logs, prepend=0).ravel()))
    assert weights.min() == 0
    assert np.array_equal(weights, sample_largest_atoms(process, count, len(weights), ("weights", "atoms"))[0])


@pytest.mark.parametrize(
    ("mass", "count"), [(3, 1), (3, 20), (0.01, 7), (1, 600), (1e6, 10**6), (1e9, 10**9), (1e30, 2)]
)
def test_the_loss_has_its_closed_form_at_concentration_1(mass, count):
    """The weights are running products of Beta(mass, 1) variates, whose first two moments are p and q."""
    with mp.workdps(500):
        gamma = mp.mpf(mass)
        p, q = gamma / (gamma + 1), gamma / (gamma + 2)
        squares = q * (1 - q**count) / (1 - q)
        products = gamma * (squares - q * (p**count - q**count) / (p - q))
        variance = squares + 2 * products - (gamma * (1 - p**count)) ** 2
        expected = [float(gamma * p**count), float(gamma / 2 - variance)]
    diagnostics = diagnose_truncation({"kind": "beta", "mass": mass}, count)
    assert [diagnostics.missing_mass, diagnostics.missing_variance] == pytest.approx(
        expected, rel=1e-9 if count < 1e6 else 1e-6, abs=0
    )


@pytest.mark.parametrize("process", [BETA, BETA | {"concentration": STEP}, BETA | {"discount": -0.6}])
def test_the_risk_is_that_of_the_atoms_after_the_nth(process):
    (weights,) = sample_largest_atoms(process, 150, 10_000)
    assert_mean(1 - np.prod(1 - weights[:, 6:], axis=1) ** 3, diagnose_truncation(process, 6, observation_count=3).risk)


@pytest.mark.parametrize("concentration", [4, STEP | {"values": [4, 3]}, LINEAR | {"values": [4, 3]}])
def test_finite_process_is_padded_with_zero_weights(concentration):
    process = BETA | {"discount": -2, "concentration": concentration}
    weights, logs, atoms = sample_largest_atoms(process, 40, 5000, ("weights", "log_weights", "atoms"))
    assert_mean((weights > 0).sum(axis=1), sum(3 * c / 2 * p for c, p in reference.make_parameter_nodes(process)))
    assert (np.diff(weights) <= 0).all()
    np.testing.assert_allclose(np.exp(logs), weights, rtol=1e-6)
    assert ((atoms > 0) & (atoms <= 1)).all()


def test_cost_depends_on_atom_count_and_not_on_mass():
    for process in (BETA | {"mass": 1e15, "concentration": 100}, BETA | {"discount": 0.999}):
        source = diagnose_truncation(process, 1000).method.make_source()
        assert source.candidate_count < 1500 + math.log(process["mass"])
