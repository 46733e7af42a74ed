"""Feature matrices against the laws of the Indian buffet and of the gamma–Poisson process."""

import math

import numpy as np
import pytest
from scipy import stats

from app.engine.processes.sampling import feature_entries
from tests.engine.processes.test_truncation_methods import PROCESSES
from tests.support import levy_reference as reference
from tests.support.factories import sample_features
from tests.support.statistical_assertions import assert_counts, assert_mean, assert_uniform

ROW_COUNT, DRAW_COUNT = 6, 60_000


def get_feature_indices(samples):
    column_counts = samples["shape"][1]
    return (np.cumsum(column_counts) - column_counts)[samples["draw_index"]] + samples["column"]


@pytest.fixture(params=["by trials", "by gaps"])
def _each_entry_sampler(request, monkeypatch):
    if request.param == "by gaps":
        monkeypatch.setattr(feature_entries, "_MAX_DENSE_ROW_COUNT", 0)


@pytest.mark.parametrize("name", [name for name in PROCESSES if "large" not in name])
def test_each_row_pattern_has_its_exact_rate(name):
    """Features that occur in exactly a given set of m rows have the rate ∫ (1 − e^(−t))^m e^(−t (M − m)) ν."""
    spec = PROCESSES[name]
    samples = sample_features(DRAW_COUNT, process=spec, observations=ROW_COUNT)
    patterns = np.bincount(get_feature_indices(samples), 2.0 ** samples["row"]).astype(int)
    rates = [0] + [
        reference.integrate_process(
            spec,
            lambda parameter, t, m=m: (
                (-math.expm1(-t)) ** m * math.exp(-t * (ROW_COUNT - m)) * reference.levy_density(spec, parameter, t)
            ),
        )
        for m in range(1, ROW_COUNT + 1)
    ]
    assert len(patterns) == len(samples["weights"])
    assert_counts(
        np.bincount(patterns, minlength=2**ROW_COUNT), [DRAW_COUNT * rates[p.bit_count()] for p in range(2**ROW_COUNT)]
    )


@pytest.mark.parametrize("name", ["beta 0 small", "beta -1 step", "gamma 0.6 small"])
@pytest.mark.usefixtures("_each_entry_sampler")
def test_both_entry_samplers_give_exact_pattern_rates(name):
    test_each_row_pattern_has_its_exact_rate(name)


def test_a_row_of_counts_is_negative_binomial():
    samples = sample_features(DRAW_COUNT, process={"kind": "gamma", "mass": 2.5, "scale": 3}, observations=3)
    for row in range(3):
        sums = np.bincount(samples["draw_index"], samples["value"] * (samples["row"] == row), DRAW_COUNT).astype(int)
        assert_counts(np.bincount(sums, minlength=90), DRAW_COUNT * stats.nbinom.pmf(np.arange(90), 2.5, 1 / 4))


def test_weights_match_entries_and_ties_are_ordered_randomly():
    samples = sample_features(20_000, process={"kind": "beta", "mass": 20, "concentration": 0.8}, observations=4)
    incidences, column_counts = np.bincount(get_feature_indices(samples)), samples["shape"][1]
    assert_uniform(stats.beta.cdf(samples["weights"], incidences, 0.8 + 4 - incidences))
    assert_uniform(stats.beta.cdf(samples["weights"][np.cumsum(column_counts) - column_counts], 1, 0.8))


@pytest.mark.parametrize("extra", [{"kind": "beta"}, {"kind": "gamma"}, {"kind": "kernel_beta"}])
def test_fixed_atoms_have_the_first_columns_and_the_rest_follow_first_appearance(extra):
    spec = {"mass": 4, "fixed_atoms": [{"mass": 1e-9, "at": 7}, {"mass": 0.5, "at": 8}]} | extra
    rows = {"observations": 30}
    if extra["kind"] == "kernel_beta":
        spec, rows = spec | {"covariates": list(range(30)), "kernel": {"decay": 0.2}}, {}
    samples = sample_features(300, process=spec, **rows)
    first_row = np.full(len(samples["weights"]), 30)
    np.minimum.at(first_row, get_feature_indices(samples), samples["row"])
    ends = np.cumsum(samples["shape"][1])[:-1]
    for appearances, atoms in zip(np.split(first_row, ends), np.split(samples["atoms"], ends), strict=True):
        assert (list(atoms[:2]), appearances[0]) == ([7, 8], 30)
        assert list(appearances[2:]) == sorted(row for row in appearances[2:] if row < 30)


@pytest.mark.slow
def test_entries_in_a_million_rows_are_uniform_and_unique():
    samples = sample_features(1, process={"kind": "beta", "mass": 2, "concentration": 3}, observations=10**6)
    cells = samples["column"] * 10**6 + samples["row"]
    assert len(np.unique(cells)) == len(cells)
    assert_uniform((samples["row"] + 0.5) / 10**6)
    counts, weights = np.bincount(samples["column"]), samples["weights"]
    common = weights > 1e-4
    assert_mean(((counts - 1e6 * weights) / np.sqrt(1e6 * weights * (1 - weights)))[common], 0)


@pytest.mark.usefixtures("_each_entry_sampler")
def test_a_fixed_atom_is_bernoulli_in_every_row():
    spec = {"kind": "beta", "mass": 1e-50, "concentration": 0.01, "fixed_atoms": [{"mass": 0.3}]}
    samples = sample_features(DRAW_COUNT, process=spec, observations=5)
    assert_counts(np.bincount(samples["counts"]), DRAW_COUNT * stats.betabinom.pmf(range(6), 5, 0.003, 0.007))
