"""Normalized weights against the known distributions of the Dirichlet and normalized generalized gamma processes."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special

from app.schemas.process.draws import SampleRequest
from tests.support.factories import build_sampler, iterate_sampler_chunks, sample_draws
from tests.support.statistical_assertions import assert_counts, assert_mean, assert_uniform

DRAW_COUNT = 30_000
INCLUDE = ["atoms", "weights", "log_weights", "normalized_weights"]
LARGEST = {"method": "ranked", "atom_count": 60}
FINITE = {"method": "finite", "atom_count": 8}
STEP = {"kind": "step", "edges": [0.5], "values": [1, 1000]}
LINEAR = {"kind": "linear", "knots": [0, 1], "values": [1, 8]}


def sample_normalized(truncation=None, draw_count=DRAW_COUNT, **fields):
    process = {"kind": "gamma"} | fields
    return sample_draws(draw_count, process=process, truncation=truncation or {}, include=INCLUDE)


def sum_by_draw(samples, values):
    return np.bincount(samples["draw_index"], values, len(samples["counts"]))


def compute_logit_of_left_half(samples):
    """Return log(P(0, 0.5] / P(0.5, 1]) for each draw."""
    is_left = samples["atoms"] <= 0.5
    left, right = (sum_by_draw(samples, samples["normalized_weights"] * mask) for mask in (is_left, ~is_left))
    return np.log(left + 1e-300) - np.log(right + 1e-300)


def assert_dirichlet_process(samples, mass):
    # P(two draws from a Dirichlet process coincide) = 1/(1 + α), and P(three do) = 2/((1 + α)(2 + α)).
    weights = samples["normalized_weights"]
    assert_mean(sum_by_draw(samples, weights**2), 1 / (1 + mass))
    assert_mean(sum_by_draw(samples, weights**3), 2 / (1 + mass) / (2 + mass))
    # The probability of half of the space is Beta(α/2, α/2).
    edges = np.array([-np.inf, -9, -3, -1, -0.3, 0.5, 2, 6, np.inf])
    probabilities = np.diff(special.betainc(mass / 2, mass / 2, special.expit(edges)))
    assert_counts(np.histogram(compute_logit_of_left_half(samples), edges)[0], len(samples["counts"]) * probabilities)


@pytest.mark.parametrize("truncation", [{}, LARGEST], ids=["rounds", "largest"])
@pytest.mark.parametrize("mass", [0.01, 0.1, 3])
def test_discount_zero_gives_a_dirichlet_process(mass, truncation):
    assert_dirichlet_process(sample_normalized(truncation, mass=mass, scale=7), mass)


def test_dirichlet_check_detects_discarding_the_empty_draws():
    samples = sample_draws(DRAW_COUNT, process={"kind": "gamma", "mass": 0.1})
    is_nonempty = samples["counts"] > 0
    samples["normalized_weights"] = samples["weights"] / samples["total_mass"][samples["draw_index"]]
    samples["draw_index"] = (is_nonempty.cumsum() - 1)[samples["draw_index"]]
    samples["counts"] = samples["counts"][is_nonempty]
    with pytest.raises(AssertionError):
        assert_dirichlet_process(samples, 0.1)


@pytest.mark.parametrize("mass", [1e-30, 0.1, 3])
def test_total_is_gamma_and_independent_of_the_proportions(mass):
    samples = sample_normalized({"tolerance": 1e-12}, mass=mass)
    starts = samples["counts"].cumsum() - samples["counts"]
    first_fraction = samples["normalized_weights"][starts]
    log_total = samples["log_weights"][starts] - np.log(first_fraction)
    if mass < 1e-9:
        assert_uniform(np.exp(mass * log_total))
        return
    uniforms = special.gammainc(mass, np.exp(log_total))
    assert_uniform(uniforms)
    assert_mean((uniforms - 0.5) * first_fraction, 0)


def test_finite_method_gives_a_symmetric_dirichlet_distribution():
    weights = sample_normalized(FINITE, mass=0.004)["normalized_weights"].reshape(-1, 8)
    thresholds = np.array([1e-200, 1e-20, 0.5])
    assert_mean(weights[:, :1] <= thresholds, special.betainc(0.0005, 0.0035, thresholds))


@pytest.mark.parametrize(
    ("mass", "discount", "scale"), [(1e-20, 0.3, 1), (0.2, 0.3, 5), (0.05, 0, STEP), (0.3, 0.2, STEP)]
)
def test_coincidence_probability_matches_quadrature(mass, discount, scale):
    """E[Σ p²] = ∫ u κ₂(u) e^(−L(u)) du, where L is the Laplace exponent and κ₂ = −L''."""
    scales = np.array(scale["values"] if scale is STEP else [scale], dtype=float)

    def compute_integrand(log_u):
        log_tilts = np.logaddexp(-np.log(scales), log_u)
        exponents = log_tilts + np.log(scales)
        laplace = mass * np.mean(scales**-discount * exponents * special.exprel(discount * exponents))
        return mass * (1 - discount) * np.mean(np.exp(2 * log_u + (discount - 2) * log_tilts - laplace))

    expected = integrate.quad(compute_integrand, -40, 900, points=[-7, 0, 7, 50, 150, 200], limit=200)[0]
    samples = sample_normalized({"tolerance": 1e-4}, 20_000, mass=mass, discount=discount, scale=scale)
    assert_mean(sum_by_draw(samples, samples["normalized_weights"] ** 2), expected)


@pytest.mark.parametrize(("discount", "scale"), [(0, 2), (0.5, 2), (0.6, LINEAR)])
def test_diagnostics_match_the_draws_under_a_coarse_truncation(discount, scale):
    body = {"process": {"kind": "gamma", "mass": 0.7, "discount": discount, "scale": scale}, "include": INCLUDE}
    body["truncation"] = {"rounds": 1}
    diagnostics = SampleRequest.model_validate(body).diagnose()
    samples = sample_draws(300_000, **body)
    totals = samples["total_mass"]
    assert_mean(samples["counts"], diagnostics.expected_atoms)
    assert_mean((totals - totals.mean()) ** 2, diagnostics.variance_loss.cumulant - diagnostics.missing_variance)
    assert 0 < diagnostics.mean_loss.cumulant - totals.mean() < diagnostics.missing_mass
    if scale is LINEAR:
        assert_uniform(((1 + 7 * samples["atoms"]) ** 0.4 - 1) / (8**0.4 - 1))


@pytest.mark.parametrize("truncation", [{}, LARGEST], ids=["rounds", "largest"])
def test_fixed_atoms_give_the_posterior_dirichlet_process(truncation):
    samples = sample_normalized(
        truncation, mass=0.002, fixed_atoms=[{"mass": 0.001, "at": 2}, {"mass": 0.003, "at": 3}]
    )
    thresholds = np.array([1e-100, 0.5])
    for location, mass in ((2, 0.001), (3, 0.003)):
        weights = samples["normalized_weights"][samples["atoms"] == location]
        assert_mean(weights[:, None] <= thresholds, special.betainc(mass, 0.006 - mass, thresholds))


@given(
    log_mass=st.floats(-50, 1),
    scale=st.sampled_from([1e-50, 1.0, 1e50, STEP, LINEAR]),
    discount=st.sampled_from([0, 1e-11, 0.4, 1 - 1e-9]),
    truncation=st.sampled_from([{"rounds": 100}, LARGEST, FINITE]),
    fixed_masses=st.lists(st.sampled_from([1e-50, 0.01, 1e50]), max_size=2),
)
def test_weights_sum_to_one_at_any_mass(log_mass, scale, discount, truncation, fixed_masses):
    if truncation is FINITE:
        scale, discount = 1.0, 0
    mass = max(10**log_mass * (1e-50**discount if scale == 1e-50 else 1), 1e-50)
    fixed_atoms = [{"mass": fixed_mass, "at": 0.5} for fixed_mass in fixed_masses]
    samples = sample_normalized(truncation, 5, mass=mass, scale=scale, discount=discount, fixed_atoms=fixed_atoms)
    assert samples["normalized_weights"].min() >= 0
    assert sum_by_draw(samples, samples["normalized_weights"]) == pytest.approx(1, abs=1e-13)
    totals = samples["total_mass"][samples["draw_index"]]
    assert samples["normalized_weights"] * totals == pytest.approx(samples["weights"], rel=1e-9, abs=1e-250)


@pytest.mark.parametrize("fields", [{}, {"scale": LINEAR, "discount": 0.1}, {"fixed_atoms": [{"mass": 1}]}], ids=str)
@pytest.mark.parametrize("include", [["normalized_weights"], INCLUDE])
def test_memory_estimate_bounds_the_peak(fields, include):
    sampler = build_sampler(process={"kind": "gamma", "mass": 2e4} | fields, include=include)
    tracemalloc.start()
    try:
        next(iterate_sampler_chunks(sampler, 1))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < sampler.estimate_cost(range(1)).memory
