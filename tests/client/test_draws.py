"""Arrays from the client equal the numbers of the JSON response."""

import pickle

import numpy as np
import pytest
from scipy import sparse

from levy_client import Ragged

BETA = {"kind": "beta", "mass": 2, "concentration": 3}
LABELLED = BETA | {"fixed_atoms": [{"mass": 0.01, "label": "oak", "at": 0.5}, {"mass": 0.5, "at": 0.2}]}
PLANE = {"kind": "uniform", "low": [0, 0], "high": [1, 1]}
KERNEL = BETA | {
    "kind": "kernel_beta",
    "base": PLANE,
    "covariates": [[0, 0], [1, 0], [0, 9]],
    "kernel": {"kind": "box", "decay": 0.7, "centers": PLANE},
}
FEW = {"truncation": {"rounds": 2}}
REQUESTS = {
    "masses alone": {"process": BETA, "include": [], "draws": 3000},
    "empty draws": {"process": BETA | {"mass": 0.2}} | FEW,
    "no atoms": {"process": BETA | {"mass": 1e-30}} | FEW,
    "atoms beside regions and times": {"process": LABELLED, "regions": [{"high": 0.3}, {}], "times": [0.1, 0.4, 1]},
    "no weights": {"process": BETA, "include": ["round_index"], "first_draw": 17},
    "kernel": {"process": KERNEL, "regions": [{}, {"high": [0.5, 0.5]}]} | FEW,
    "null correlations": {"process": KERNEL, "include": ["local_correlation"]} | FEW,
}


@pytest.mark.parametrize("fields", REQUESTS.values(), ids=REQUESTS)
def test_draws_equal_the_json_response(levy, post_json, fields):
    fields = {"draws": 40, "seed": 3} | fields
    draws, document = levy.sample(**fields), post_json("sample", **fields)
    assert (draws.seed, draws.diagnostics, draws.labels) == (3, document["diagnostics"], document.get("labels", []))
    assert len(draws) == fields["draws"]
    for index, draw in enumerate(document["draws"]):
        for name, values in draw.items():
            expected = np.array(values, float).T if name == "local_weights" else np.array(values, float)
            np.testing.assert_array_equal(np.ravel(getattr(draws, name)[index]), expected.ravel())
            assert not expected.size or np.shape(getattr(draws, name)[index]) == expected.shape


@pytest.mark.parametrize("discount", [0.8, -1])
def test_largest_atoms_are_a_matrix(levy, discount):
    truncation = {"method": "ranked", "atom_count": 30}
    draws = levy.sample(process=BETA | {"discount": discount}, truncation=truncation, draws=50)
    assert draws.weights.shape == draws.atoms.shape == (50, 30)
    assert (np.diff(draws.weights) <= 0).all()
    np.testing.assert_allclose(draws.weights.sum(axis=1), draws.total_mass)


def test_ragged_supports_indexing_slicing_and_padding():
    lists = Ragged(np.array([1.0, 2, 3]), np.array([0, 2, 2, 3]))
    assert [list(items) for items in lists] == [[1, 2], [], [3]]
    assert [list(items) for items in lists[::-2]] == [[3], [1, 2]]
    assert list(lists[np.int64(-1)]) == [3]
    assert lists.padded(-1).tolist() == [[1, 2], [-1, -1], [3, -1]]


def test_frame_has_a_row_for_each_atom_or_each_draw(levy):
    draws = levy.sample(process=LABELLED, draws=3, first_draw=5, regions=[{}, {"low": 0.4}], **FEW)
    atoms, masses = draws.to_frame(), draws.to_frame("draws")
    assert masses.columns.tolist() == ["draw", "total_mass", "region_mass_0", "region_mass_1"]
    assert masses["draw"].tolist() == atoms[atoms["label"] == "oak"]["draw"].tolist() == [5, 6, 7]
    np.testing.assert_allclose(atoms[atoms["atoms"] > 0.4].groupby("draw")["weights"].sum(), masses["region_mass_1"])


def test_draws_are_writable_picklable_and_list_their_fields(levy):
    draws = levy.sample(process=BETA, include=[], draws=4)
    draws.total_mass[0] = 7
    assert pickle.loads(pickle.dumps(draws)).total_mass.tolist() == draws.total_mass.tolist()
    with pytest.raises(AttributeError, match="They have total_mass"):
        _ = draws.weights


@pytest.mark.parametrize("process", [LABELLED, {"kind": "gamma", "mass": 3, "scale": 2}, BETA | {"mass": 1e-30}])
def test_feature_matrices_are_sparse_arrays(levy, post_json, process):
    fields = {"process": process, "observations": 6, "draws": 5, "seed": 1}
    matrices, document = levy.features(**fields), post_json("features", **fields)["draws"]
    for matrix, weights, expected in zip(matrices, matrices.weights, document, strict=True):
        dense = np.zeros(expected["shape"])
        dense[expected["row"], expected["column"]] = expected.get("value", 1)
        assert isinstance(matrix, sparse.sparray)
        np.testing.assert_array_equal(matrix.toarray(), dense, strict=False)
        assert (list(matrix.shape), weights.tolist()) == (expected["shape"], expected["weights"])
    assert len(matrices.to_frame()) == sum(matrix.nnz for matrix in matrices)
    assert len(matrices.to_frame("atoms")) == sum(matrix.shape[1] for matrix in matrices)
