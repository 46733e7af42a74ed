"""The beta sampler's CDF error is below 1e-4, by Fourier inversion of the exact transform of its draws."""

import numpy as np
import pytest

from app.engine.processes.masses.beta_approximation import SamplingPlan, TermApproximation, select_plan
from tests.engine.processes.masses.approximation_reference import compute_cdf_error


def sample_parameters(count, seed):
    rng = np.random.default_rng(seed)
    discounts = rng.choice([0, 0, 0.05, 0.3, 0.6, 0.9, 0.99, -0.05, -0.5, -4], count)
    masses, strengths = 10 ** rng.uniform(-2.5, 2.5, count), 10 ** rng.uniform(-1.5, 2, count)
    return np.stack([discounts, masses, strengths], axis=1).round(4).tolist()


@pytest.mark.parametrize(
    ("discount", "mass", "strength"),
    [(0, 0.002, 5), (0.99, 0.0036, 17.7), (0.9, 0.0035, 0.17), *sample_parameters(20, seed=1)],
)
def test_masses_are_within_the_stated_error(discount, mass, strength):
    assert compute_cdf_error(discount, mass, strength, select_plan(discount, mass, strength, hazards=False)) < 1e-4


@pytest.mark.parametrize(
    ("discount", "mass", "strength"),
    [parameters for parameters in sample_parameters(16, seed=2) if 0 <= parameters[0] < 0.7],
)
def test_hazards_are_within_the_stated_error(discount, mass, strength):
    plan = select_plan(discount, mass, strength, hazards=True)
    assert compute_cdf_error(discount, mass, strength, plan, hazards=True) < 1e-4


@pytest.mark.parametrize(
    ("mass", "trial_count", "approximations"),
    [
        (0.002, 2048, (TermApproximation.MATCH_DISCOUNT, TermApproximation.EXACT, TermApproximation.EXACT)),
        (10, 0, (TermApproximation.MATCH_SKEWNESS, TermApproximation.EXACT, TermApproximation.EXACT)),
    ],
)
def test_too_few_trials_exceed_the_stated_error(mass, trial_count, approximations):
    assert compute_cdf_error(0, mass, 1, SamplingPlan(trial_count, approximations)) > 1e-4


if __name__ == "__main__":
    errors = [
        compute_cdf_error(*parameters, select_plan(*parameters, hazards=False))
        for parameters in sample_parameters(200, seed=5)
    ]
    print(f"largest {max(errors):.1e}, median {np.median(errors):.1e}")
