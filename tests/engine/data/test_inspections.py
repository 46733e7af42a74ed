import numpy as np
import pytest

from app.core.errors import InvalidInputError
from app.engine.data.inspections import Inspections

VALID = {"unit_names": ["a", "b"], "unit": [0, 0, 1], "time": [1, 2, 1], "reading": [1, 2, 3]}


def test_integer_columns_become_floats():
    data = Inspections(**VALID)
    assert (data.time.dtype, data.reading.dtype) == (float, float)


@pytest.mark.parametrize(
    ("changes", "field"),
    [
        ({"unit": [0.0, 0.0, 1.0]}, "unit"),
        ({"unit": [0, 0, 2]}, "unit"),
        ({"unit": [0, 0, 0]}, "unit"),
        ({"time": [1, 2]}, "time"),
        ({"time": [1, -2, 1]}, "time/1"),
        ({"reading": [1, 2, np.nan]}, "reading/2"),
        ({"stress": {"load": [1, 1]}}, "stress/load"),
        ({"stress": {"load": [1, 2, 3]}}, "data"),
    ],
)
def test_invalid_columns_are_rejected(changes, field):
    with pytest.raises(InvalidInputError) as caught:
        Inspections(**VALID | changes)
    assert caught.value.field == field
