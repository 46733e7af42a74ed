import numpy as np
import pytest
from scipy.sparse import csr_array

from app.engine.data.observation_counts import MAX_GROUPS, ObservationCounts, make_class_indicators


def test_grouping_bounds_the_group_count_and_preserves_heterogeneity():
    rng = np.random.default_rng(6)
    efforts = rng.gamma(2, 1 / 2, 200_000)
    uniques, others = rng.poisson(8 * efforts), rng.poisson(300 * efforts)
    groups = ObservationCounts.from_counts(uniques + others, uniques, rng.binomial(others, 0.02))
    assert groups.observations.size <= MAX_GROUPS
    assert groups.uniques @ groups.observations == pytest.approx(uniques.sum())
    assert (groups.uniques_squared_cv, groups.features_squared_cv) == pytest.approx((0.5, 0.5), rel=0.1)


def test_class_covariance_is_that_of_each_observations_counts():
    presences = np.random.default_rng(7).random((13, 80)) < np.linspace(0, 1, 80)
    incidences = presences.sum(axis=0)
    classes = [[1], [2], [3], [4, 5], [6, 7], [8, 9, 10, 11], [12, 13]]
    expected = [presences[:, np.isin(incidences, members)].sum(axis=1) for members in classes]
    groups = ObservationCounts.from_class_counts(csr_array(presences) @ make_class_indicators(incidences, 13))
    np.testing.assert_allclose(groups.class_covariance, np.cov(expected), atol=1e-12)
    assert groups.duplicates @ groups.observations == expected[1].sum()
