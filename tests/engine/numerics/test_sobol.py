"""The points are Sobol's, and evenly spread."""

import numpy as np

from app.engine.numerics.sobol import compute_direction_numbers, iterate_sobol_points


def test_direction_numbers_follow_sobols_recurrence():
    # The polynomials x + 1 and x² + x + 1, by hand from the starts (1) and (1, 3).
    assert compute_direction_numbers(3)[:, :6].tolist() == [[1] * 6, [1, 3, 5, 15, 17, 51], [1, 3, 3, 9, 29, 23]]


def test_each_replicate_has_one_point_in_each_cell():
    points = np.concatenate(list(iterate_sobol_points(12, 1024, chunk_size=100)), axis=2)
    assert (np.sort((1024 * points).astype(int)) == np.arange(1024)).all()
    rows, columns = (32 * points[:2]).astype(int)
    assert (np.sort(32 * rows + columns) == np.arange(1024)).all()
