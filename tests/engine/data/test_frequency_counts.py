from math import comb

import numpy as np
import pytest
from scipy.special import gammaln

from app.core.errors import InvalidInputError
from app.engine.data.frequency_counts import FINE_BIN_WIDTH, FrequencyCounts


@pytest.mark.parametrize("sample_size", [7, 300, 10**9])
def test_detection_probabilities_are_hypergeometric(sample_size):
    frequencies, subsample_sizes = [1, 2, 5, sample_size // 2, sample_size - 1, sample_size], [0, 1, 3, 7]
    counts = FrequencyCounts.from_frequencies(sample_size, np.array(frequencies))
    expected = [
        [(comb(sample_size, t) - comb(sample_size - r, t)) / comb(sample_size, t) for r in sorted(frequencies)]
        for t in subsample_sizes
    ]
    np.testing.assert_allclose(counts.compute_detection_probabilities(np.array(subsample_sizes)), expected, rtol=1e-10)


def test_compression_bounds_the_length_and_preserves_smooth_sums():
    sample_size = 10**9
    rare = np.geomspace(1, sample_size / 2, 100_000).astype(np.int64)
    frequencies = np.r_[rare, sample_size + 1 - rare]
    compressed = FrequencyCounts.from_frequencies(sample_size, frequencies).compress(FINE_BIN_WIDTH)
    assert compressed.frequencies.size <= 560
    assert compressed.feature_count == frequencies.size
    np.testing.assert_allclose(compressed.get_rare_counts(12), np.bincount(np.minimum(frequencies, 13))[1:13])
    for function in (np.log, np.reciprocal, lambda r: gammaln(r + 0.5), lambda r: 1 / (sample_size + 1 - r)):
        expected = function(1.0 * frequencies).sum()
        assert function(compressed.frequencies) @ compressed.feature_counts == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(
    ("frequencies", "feature_counts", "message"),
    [
        ([1, 2], [3], "equal length"),
        ([0, 1], [3, 3], "between 1 and 5"),
        ([1, 6], [3, 3], "between 1 and 5"),
        ([2, 1], [3, 3], "increase"),
        ([1, 2], [3, -1], "non-negative"),
        ([1, 2], [3, np.nan], "finite"),
    ],
)
def test_invalid_counts_are_rejected(frequencies, feature_counts, message):
    with pytest.raises(InvalidInputError, match=message):
        FrequencyCounts(5, np.array(frequencies), np.array(feature_counts))
