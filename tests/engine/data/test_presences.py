"""`PresenceData` validates itself."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array

from app.core.errors import InvalidInputError
from app.engine.data.presences import PresenceData

DATA = PresenceData.from_indices(np.array([0, 0, 1]), np.array([0, 0, 1]), np.array([[0.0, 2.0]]), ["oak", "ash"])


def test_a_repeated_pair_is_one_presence():
    assert DATA.incidences.tolist() == [1, 1]


@pytest.mark.parametrize(
    ("changes", "field"),
    [
        ({"covariates": np.zeros((1, 3))}, "covariates"),
        ({"covariates": np.array([[0, np.nan]])}, "covariates/1"),
        ({"labels": ["oak"]}, "labels"),
        ({"presences": csr_array(2 * np.eye(2))}, "presences"),
        ({"levels": {0: ["dry", "wet"]}}, "covariates"),
        ({"levels": {0: [str(level) for level in range(51)]}}, "covariates"),
    ],
)
def test_invalid_data_are_rejected(changes, field):
    with pytest.raises(InvalidInputError) as error:
        replace(DATA, **changes)
    assert error.value.field == field
