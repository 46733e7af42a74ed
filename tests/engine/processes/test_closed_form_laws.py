"""Draws against distributions that are known in closed form."""

import math

import numpy as np
import pytest
from scipy import special, stats

from app.engine.processes.truncation.rounds import Rounds
from tests.support import levy_reference as reference
from tests.support.factories import sample_draws
from tests.support.statistical_assertions import assert_counts, assert_mean, assert_uniform

NEGLIGIBLE_TRUNCATION = {"tolerance": 1e-9}


@pytest.mark.parametrize(
    "truncation",
    [NEGLIGIBLE_TRUNCATION, NEGLIGIBLE_TRUNCATION | {"method": "ranked"}, {"method": "finite", "atom_count": 40}],
)
def test_gamma_total_is_gamma(truncation):
    process = {"kind": "gamma", "mass": 1.5, "scale": 2}
    totals = sample_draws(200_000, process=process, truncation=truncation, include=[])["total_mass"]
    assert_uniform(stats.gamma.cdf(totals, 1.5, scale=2))


def test_generalized_gamma_total_at_one_half_is_inverse_gaussian():
    process = {"kind": "gamma", "mass": 0.5, "discount": 0.5}
    totals = sample_draws(20_000, process=process, truncation={"tolerance": 1e-3}, include=[])["total_mass"]
    # The dropped mass is nearly constant, at 1e-3 of the mean.
    assert_uniform(stats.invgauss.cdf(totals + 5e-4, mu=1, scale=0.5))


@pytest.mark.parametrize("method", ["rounds", "ranked", "stick_breaking"])
def test_beta_total_at_concentration_one_is_dickman(method):
    mass, truncation = 1.3, NEGLIGIBLE_TRUNCATION | {"method": method}
    totals = sample_draws(300_000, process={"kind": "beta", "mass": mass}, truncation=truncation, include=[])[
        "total_mass"
    ]
    assert_mean(totals <= 1, math.exp(-np.euler_gamma * mass) / math.gamma(mass + 1))
    assert_uniform(totals[totals <= 1] ** mass)


def assert_beta_rounds_match(concentration, discount, rounds=5, draws=100_000):
    process = {"kind": "beta", "mass": 3, "concentration": concentration, "discount": discount}
    samples = sample_draws(draws, process=process, truncation={"rounds": rounds}, include=["weights", "round_index"])
    k, index = np.arange(rounds + 1), samples["round_index"]
    rates = 3 * special.poch(concentration + discount, k) / special.poch(concentration + 1, k) * (k < rounds)
    assert_counts(np.bincount(index, minlength=rounds + 1), draws * rates)
    uniforms = stats.beta.cdf(samples["weights"], 1 - discount, concentration + discount + index)
    for round_index in range(rounds):
        assert_uniform(uniforms[index == round_index])


@pytest.mark.parametrize(("concentration", "discount"), [(0.5, 0), (5, 0), (1e6, 0), (0.1, 0.4), (2, -0.5), (40, -3)])
def test_each_beta_round_has_its_count_and_weight_law(concentration, discount):
    assert_beta_rounds_match(concentration, discount)


def test_round_check_detects_an_index_off_by_one(monkeypatch):
    original = Rounds.sample_round_index
    monkeypatch.setattr(Rounds, "sample_round_index", lambda *arguments: original(*arguments) + 1)
    with pytest.raises(AssertionError):
        assert_beta_rounds_match(5, 0)


@pytest.mark.parametrize("perturbation", [{"concentration": 6}, {"concentration": 5.1}, {"mass": 3.03}])
def test_round_check_detects_slightly_biased_weights(monkeypatch, perturbation):
    """Concentration 6 gives round k the weights of round k + 1."""
    original = sample_draws
    monkeypatch.setitem(
        globals(),
        "sample_draws",
        lambda draws, process, **body: original(draws, process=process | perturbation, **body),
    )
    with pytest.raises(AssertionError):
        assert_beta_rounds_match(5, 0, draws=200_000)


@pytest.mark.parametrize(("discount", "terms"), [(0, None), (0.4, None), (0, 2)])
def test_each_gamma_term_has_its_count_and_weight_law(discount, terms):
    process, draws = {"kind": "gamma", "mass": 3, "scale": 2, "discount": discount}, 100_000
    include = ["weights", "round_index", "term_index"]
    samples = sample_draws(draws, process=process, truncation={"rounds": 4, "terms": terms}, include=include)
    k, h = samples["round_index"], samples["term_index"]
    rates = [
        [reference.compute_term_rate(process, 2, i, j) * (j <= (terms or j)) for j in range(1, 40)] for i in range(1, 5)
    ]
    assert_counts(np.histogram2d(k, h, [np.arange(1, 6), np.arange(1, 41)])[0], draws * np.array(rates))
    assert_uniform(stats.gamma.cdf(samples["weights"], h - discount, scale=2 / (k + 1)))


def test_round_indices_are_exact_up_to_a_trillion():
    process = {"kind": "beta", "mass": 10, "concentration": 5}
    samples = sample_draws(300, process=process, truncation={"rounds": 10**12}, include=["weights", "round_index"])
    edges = np.append(0, 10 ** np.arange(13))
    assert_counts(np.histogram(samples["round_index"], edges)[0], 300 * 50 * np.diff(special.digamma(5 + edges)))
    assert_uniform(-np.expm1((5 + samples["round_index"]) * np.log1p(-samples["weights"])))


@pytest.mark.parametrize(
    ("process", "truncation", "shape"),
    [
        ({"kind": "beta", "mass": 0.001}, {"method": "finite_ibp", "atom_count": 10}, 1e-4),
        ({"kind": "gamma", "mass": 0.001}, {"method": "finite", "atom_count": 10}, 1e-4),
        ({"kind": "beta", "mass": 10, "discount": 0.9999, "concentration": 1e-4}, {"rounds": 1}, 1e-4),
        ({"kind": "gamma", "mass": 10, "discount": 0.9999}, {"rounds": 1}, 1e-4),
    ],
)
def test_log_weights_are_exact_under_underflow(process, truncation, shape):
    samples = sample_draws(5000, process=process, truncation=truncation, include=["weights", "log_weights"])
    assert np.mean(samples["weights"] == 0) > 0.9
    np.testing.assert_allclose(np.exp(samples["log_weights"]), samples["weights"], rtol=1e-11, atol=1e-300)
    assert_uniform(np.exp(shape * samples["log_weights"]))


def test_stick_breaking_has_the_weights_of_its_definition():
    rng, c, rounds = np.random.default_rng(3), 2.5, 4
    sticks = rng.beta(1, c, (200_000, rounds))
    pieces = sticks * np.cumprod(1 - sticks, axis=1) / (1 - sticks)
    process = {"kind": "beta", "mass": 2, "concentration": c}
    samples = sample_draws(30_000, process=process, truncation={"method": "stick_breaking", "rounds": rounds})
    reference_weights = pieces[np.arange(len(pieces)), rng.integers(rounds, size=len(pieces))]
    assert stats.ks_2samp(samples["weights"], reference_weights).pvalue > 1e-6


@pytest.mark.parametrize("kind", ["beta", "gamma"])
def test_fixed_atoms_come_first_and_follow_their_distribution(kind):
    step = {"kind": "step", "edges": [0.5], "values": [2, 7]}
    atoms = [{"mass": 0.6, "at": 0.5}, {"mass": 0.05, "at": 3}]
    process = {"kind": kind, "mass": 1, "scale" if kind == "gamma" else "concentration": step, "fixed_atoms": atoms}
    samples = sample_draws(
        50_000, process=process, truncation={"rounds": 2}, include=["atoms", "weights", "round_index"]
    )
    starts = np.cumsum(samples["counts"]) - samples["counts"]
    assert np.sum(samples["round_index"] == -1) == 100_000
    for index, (atom, parameter) in enumerate(zip(atoms, (2, 7), strict=True)):
        q = atom["mass"]
        distribution = (
            stats.gamma(q, scale=parameter) if kind == "gamma" else stats.beta(parameter * q, parameter * (1 - q))
        )
        assert set(samples["atoms"][starts + index]) == {atom["at"]}
        assert_uniform(distribution.cdf(samples["weights"][starts + index]))


BASES = [
    ({"kind": "uniform", "low": -2, "high": 3}, stats.uniform(-2, 5)),
    ({"kind": "normal", "mean": 1, "std": 2}, stats.norm(1, 2)),
    ({"kind": "exponential", "scale": 2}, stats.expon(scale=2)),
    ({"kind": "gamma", "shape": 0.4, "scale": 3}, stats.gamma(0.4, scale=3)),
]


@pytest.mark.parametrize(("base", "distribution"), BASES)
@pytest.mark.parametrize("concentration", [2, {"kind": "linear", "knots": [0, 1, 2.5], "values": [0.2, 9, 1]}])
def test_round_zero_locations_follow_the_base_for_any_concentration(base, distribution, concentration):
    process = {"kind": "beta", "mass": 5, "base": base, "concentration": concentration}
    samples = sample_draws(20_000, process=process, truncation={"rounds": 1})
    assert_uniform(distribution.cdf(samples["atoms"]))
    c = np.interp(samples["atoms"], concentration["knots"], concentration["values"]) if concentration != 2 else 2
    assert_uniform(stats.beta.cdf(samples["weights"], 1, c))
