"""Guide-table search and categorical sampling."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from app.engine.numerics.categorical import GuideTable, sample_categorical
from tests.support.statistical_assertions import assert_counts

NUMBERS = st.floats(-1e50, 1e50) | st.floats(0, 1) | st.integers(0, 9).map(float)


@given(st.lists(NUMBERS, min_size=1), st.lists(NUMBERS), st.integers(0, 10_000))
def test_guide_table_matches_binary_search(edges, others, lookup_count):
    edges = np.sort(edges)
    values = np.concatenate([others, edges, np.nextafter(edges, np.inf), np.nextafter(edges, -np.inf)])
    assert np.array_equal(GuideTable(edges, lookup_count).search(values), edges.searchsorted(values))


def test_frequencies_match_weights_and_exclude_zero_weights():
    weights = np.array([0, 5, 0, 0, 1e-3, 2, 1, 0])
    counts = np.bincount(sample_categorical(np.random.default_rng(1), weights, 2_000_000), minlength=8)
    assert not counts[weights == 0].any()
    assert_counts(counts, 2e6 * weights / weights.sum())
