"""The ranked table sampler is exact if its bounds hold, its slots cover the support, and its arrivals are Poisson."""

import math
import os

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy import special, stats

from app.core.errors import LevyError
from app.engine.processes.sampling import ranked_table_sampler
from app.engine.processes.sampling.ranked_table_sampler import RankedTableSampler
from app.engine.processes.sampling.slots import Slots
from tests.engine.processes.sampling.test_table_sampler import log_uniform
from tests.support.factories import build_sampler, sample_draws
from tests.support.statistical_assertions import assert_counts, assert_mean, assert_uniform

GAMMA = {"kind": "gamma", "mass": 10}


@st.composite
def threshold_requests(draw):
    kind = draw(st.sampled_from(["beta", "gamma"]))
    negative = log_uniform(-3, 4).map(lambda size: -size)
    discount = draw(st.just(0) | st.floats(0, 0.95) | (negative if kind == "beta" else st.nothing()))
    parameter = draw(log_uniform(-1.5, 3) | log_uniform(-9, 40))
    process = {"kind": kind, "mass": 1e4, "discount": discount}
    process |= {"scale": parameter} if kind == "gamma" else {"concentration": parameter - discount}
    threshold = draw(log_uniform(-4, -1e-3) | log_uniform(-50, -4))
    return {"process": process, "truncation": {"method": "ranked", "threshold": threshold}}


@pytest.mark.slow
@settings(max_examples=int(os.environ.get("EXAMPLES", 150)))
@given(threshold_requests())
def test_slots_bound_the_density_and_cover_its_support(body):
    try:
        method = build_sampler(**body).method
    except LevyError:
        assume(False)
    table = method.make_source()._table_sampler
    assume(table)
    nodes, weights = np.polynomial.legendre.leggauss(7)
    density = table.slots.density(np.arange(len(table.min_acceptance)), (nodes[:, None] + 1) / 2)
    acceptance = density / table.slot_mass
    assert (acceptance <= 1 + 1e-9).all()
    assert (acceptance >= table.min_acceptance - 1e-9).all()
    atom_count = method.base.mass * density.sum(axis=1) @ weights / 2
    assert atom_count == pytest.approx(method.compute_expected_atom_count(), rel=1e-8)


@pytest.mark.parametrize("atom_count", [None, 1, 100, 100_000])
@pytest.mark.parametrize(
    "process",
    [GAMMA, *({"kind": "beta", "mass": 10, "concentration": 1, "discount": discount} for discount in (0, 0.35))],
    ids=str,
)
def test_typical_requests_accept_nearly_every_candidate(process, atom_count):
    size = {"atom_count": atom_count} if atom_count else {"threshold": 1e-6}
    process = process | {"mass": max(10, (atom_count or 0) / 10)}
    table = build_sampler(process=process, truncation={"method": "ranked"} | size).source._table_sampler
    assert table.min_acceptance.mean() > 0.98


def assert_fine_histogram_matches(draws=50_000):
    """At c = 1/2, the expected number of atoms above w is γ · artanh √(1 − w)."""
    process = {"kind": "beta", "mass": 40, "concentration": 0.5}
    truncation = {"method": "ranked", "threshold": 0.01}
    samples = sample_draws(draws, process=process, truncation=truncation, include=["weights"])
    rate = 40 * math.atanh(math.sqrt(0.99))
    observed = np.histogram(40 * np.arctanh(np.sqrt(1 - samples["weights"])), 4000, (0, rate))[0]
    assert_counts(observed, np.full(4000, draws * rate / 4000))
    assert_mean((samples["counts"] - rate) ** 2, rate)
    assert_mean((samples["counts"][1:] - rate) * (samples["counts"][:-1] - rate), 0)
    assert (np.diff(samples["weights"])[np.diff(samples["draw_index"]) == 0] <= 0).all()


@pytest.fixture
def coarse_slots(monkeypatch):
    """Use 256 slots, so that thinning rejects many candidates."""
    monkeypatch.setattr(ranked_table_sampler, "_SLOT_BITS", 8)
    monkeypatch.setattr(ranked_table_sampler, "_MIN_ACCEPTANCE_RATE", 0)


def test_weights_are_exact():
    assert_fine_histogram_matches()


def test_weights_are_exact_within_coarse_slots(coarse_slots):
    assert_fine_histogram_matches()


def test_histogram_check_detects_slightly_biased_thinning(monkeypatch):
    original = Slots.density
    # The bounds are computed at scalar fractions, and only candidates at an array of them.
    monkeypatch.setattr(
        Slots, "density", lambda self, index, fractions: original(self, index, fractions) * 0.997 ** np.ndim(fractions)
    )
    with pytest.raises(AssertionError):
        assert_fine_histogram_matches(100_000)


@pytest.mark.parametrize("needs_several_passes", [False, True])
def test_largest_atoms_are_the_first_arrivals_of_a_poisson_process(request, monkeypatch, needs_several_passes):
    """The tail integral γ E₁(w) at the kth largest weight is Gamma(k), with independent exponential spacings."""
    if needs_several_passes:
        request.getfixturevalue("coarse_slots")
        monkeypatch.setattr(RankedTableSampler, "_surplus_count", 0)
    table = build_sampler(process=GAMMA, truncation={"method": "ranked", "atom_count": 20}).source._table_sampler
    weights = table.sample_largest(np.random.default_rng(1), 30_000, 20)["weights"].reshape(30_000, 20)
    arrivals = 10 * special.exp1(weights)
    assert_uniform(np.exp(-np.diff(arrivals, prepend=0)).ravel())
    for rank in (1, 20):
        assert_uniform(stats.gamma.cdf(arrivals[:, rank - 1], rank))


def test_weights_have_full_precision():
    weights = sample_draws(20_000, process=GAMMA, truncation={"method": "ranked"}, include=["weights"])["weights"]
    assert len(np.unique(weights)) == len(weights)
    assert_counts(np.bincount(weights.view(np.int64) % 256), np.full(256, len(weights) / 256))


def test_process_with_too_few_atoms_is_padded_in_large_blocks():
    process = {"kind": "beta", "mass": 40, "concentration": 4, "discount": -2}
    samples = sample_draws(5000, process=process, truncation={"method": "ranked", "atom_count": 80})
    assert (samples["counts"] == 80).all()
    # The atom count is Poisson with mean γ c / (−σ).
    positive_counts = (samples["weights"].reshape(5000, 80) > 0).sum(axis=1)
    assert_mean(positive_counts, stats.poisson(80).expect(lambda count: np.minimum(count, 80)))
