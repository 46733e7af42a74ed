"""Beta characteristic functions against their hypergeometric series, on both sides of every change of method."""

import mpmath
import numpy as np
import pytest

from app.core.budget import Budget
from app.engine.processes.laws.beta import BetaLaw
from app.engine.processes.masses.transform import Frequencies, MassComponents

EMPTY, ONE = np.empty(0), np.ones(1)
FREQUENCIES = [1e-3, 127, 128, 200, 600]
STRENGTHS = [1e-9, 0.3, 7, 39, 41, 260, 1e4]


def compute_log_transform(discount, components, u):
    transform = BetaLaw(discount).make_mass_transform(components, Budget())
    frequencies = Frequencies(ONE * u, np.zeros(1))
    if u < transform.split_frequency:
        return transform.compute_log(frequencies)[0]
    return transform.compute_split(frequencies).log_evaluate(np.exp(1j * u))[0]


@pytest.mark.parametrize("discount", [0, 1e-9, 0.5, 1 - 1e-6, -0.2, -39, -41, -300])
def test_a_diffuse_component_matches_2f2(discount):
    for strength in STRENGTHS:
        with mpmath.workdps(30):
            shape = 1 - mpmath.mpf(discount)
            expected = [complex(1j * u * mpmath.hyp2f2(1, shape, 2, shape + strength, 1j * u)) for u in FREQUENCIES]
        actual = [
            compute_log_transform(discount, MassComponents(ONE, ONE * strength, EMPTY, EMPTY, EMPTY), u)
            for u in FREQUENCIES
        ]
        assert actual == pytest.approx(expected, rel=1e-12, abs=0)


@pytest.mark.parametrize("alpha", [1e-3, 2, 39, 41, 300])
def test_a_fixed_atom_matches_1f1(alpha):
    for strength in STRENGTHS:
        mean, concentration = alpha / (alpha + strength), alpha + strength
        with mpmath.workdps(30):
            expected = [
                complex(mpmath.hyp1f1(mpmath.mpf(mean) * concentration, concentration, 1j * u)) for u in FREQUENCIES
            ]
        components = MassComponents(EMPTY, EMPTY, ONE * mean, ONE * concentration, ONE)
        assert np.exp([compute_log_transform(0, components, u) for u in FREQUENCIES]) == pytest.approx(
            expected, abs=1e-12
        )
