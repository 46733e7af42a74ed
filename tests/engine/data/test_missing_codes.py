import numpy as np
import pytest

from app.engine.data.missing_codes import find_codes_in_amounts, find_codes_in_measurements

AGES = [61, 72, 45, 58, 80, 49, np.nan]


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        (AGES, [999]),
        (AGES, [-9]),
        (AGES, [-99, 9999.9]),
        (AGES, [-3.4028235e38, 65_535]),
        ([0, 1, 1, 0, 1], [9]),
        ([0, 1, 2, 0, 1], [9, 9]),
        ([-4, 3, 12, 7, 0], [-99]),
        ([120, 850, 400], [999, 999]),
    ],
)
def test_a_code_apart_from_the_measurements_is_found(values, codes):
    is_code = find_codes_in_measurements(np.array(values + codes, float))
    assert is_code.tolist() == [False] * len(values) + [True] * len(codes)


@pytest.mark.parametrize(
    "values", [[*AGES, 99], [120, 850, 400, 999], [-9, -4, 0, 3, 8], [0, 1, 2, 0, 1, 9], [1, 2, 9], [999, 999], []]
)
def test_a_code_near_the_measurements_is_a_value(values):
    assert not find_codes_in_measurements(np.array(values, float)).any()


def test_each_variable_is_judged_by_its_own_values():
    matrix = np.array([[6.5, 700, 0], [999, 999, 1], [7.1, 1800, 9], [5.9, 20, 0], [np.nan, 90, 1], [6, 5, 0]])
    assert np.argwhere(find_codes_in_measurements(matrix)).tolist() == [[1, 0]]
    assert np.flatnonzero(find_codes_in_measurements(matrix.ravel(), np.arange(18) % 3)).tolist() == [3]


@pytest.mark.parametrize(
    ("values", "expected"),
    [([0, 3, 40, 999], [3]), ([0, 3, 400, 999], []), ([0, 1, 99], []), ([np.nan, -9, 5, 9999], [1, 3]), ([0, 999], [])],
)
def test_a_code_among_amounts_is_over_ten_times_the_others(values, expected):
    assert np.flatnonzero(find_codes_in_amounts(np.array(values, float))).tolist() == expected
