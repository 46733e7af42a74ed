import numpy as np
import pytest
from scipy import stats

from app.engine.summaries.contrasts import compute_contrast, make_lattice_pairing


@pytest.mark.parametrize(("min_size", "tolerance"), [(600, 0.04), (10_000, 0.008)])
@pytest.mark.parametrize("std", [0.2, 1, 3])
def test_lattice_pairs_give_the_difference_of_independent_normals(min_size, tolerance, std):
    order = make_lattice_pairing(min_size)
    assert sorted(order) == list(range(len(order)))
    scores = stats.norm.ppf((np.arange(len(order)) + 0.5) / len(order))
    contrast = compute_contrast(1 + std * scores, scores[order], 0.95)
    expected = stats.norm(1, np.hypot(1, std))
    assert np.array(contrast.difference) == pytest.approx(
        expected.ppf([0.5, 0.025, 0.975]), abs=tolerance * expected.std()
    )
    assert contrast.probability_above_zero == pytest.approx(expected.sf(0), abs=tolerance / 5)
