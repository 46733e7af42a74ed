"""Matrices in any container give the result of plain JSON, as arrays or as labelled frames."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse

from levy_client import Refused
from levy_client.bodies import encode_json
from levy_client.factorization import encode_request

LOADINGS = pd.DataFrame(
    [[0.5, 0.4, 0.1, 0, 0], [0, 0, 0.2, 0.3, 0.5]], index=["wet", "dry"], columns=["oak", "ash", "elm", "yew", "box"]
)
_RNG = np.random.default_rng(1)
COUNTS = _RNG.poisson(_RNG.gamma(0.7, 150, (16, 2)) @ LOADINGS.to_numpy())
FRAME = pd.DataFrame(COUNTS, index=[f"plot {index}" for index in range(16)], columns=LOADINGS.columns)
OPTIONS = {"seed": 1, "max_factors": 4, "include": ["fitted"]}


def encode_data(matrix, **fields):
    return json.loads(encode_json(encode_request({"data": matrix} | fields)))["data"]


@pytest.mark.parametrize(
    "matrix",
    [
        [[1, float("nan")], [0, 3]],
        np.array([[1, np.nan], [0, 3]], dtype=np.float32),
        np.ma.array([[1, -9], [0, 3]], mask=[[0, 1], [0, 0]]),
        sparse.csr_matrix([[1, np.nan], [0, 3]]),
        pd.DataFrame({"a": [1, 0], "b": [pd.NA, 3]}, dtype="Int64"),
        pa.table({"a": [1, 0], "b": [None, 3]}),
    ],
    ids=lambda matrix: type(matrix).__name__,
)
def test_missing_entries_are_sent_as_null(matrix):
    assert encode_data(matrix)["matrix"] == [[1, None], [0, 3]]


def test_sparse_matrix_keeps_its_shape_sums_duplicates_and_is_not_modified():
    matrix = sparse.coo_array(([1, 2, 5], ([0, 0, 1], [1, 1, 0])), shape=(3, 4))
    data = encode_data(matrix, labels=list("abcd"))
    assert data == {"observations": 3, "labels": list("abcd"), "row": [0, 1], "column": [1, 0], "value": [3, 5]}
    assert len(encode_data(matrix)["labels"]) == 4
    assert matrix.nnz == 3


def test_large_dense_count_matrix_with_few_nonzeros_is_sent_as_triplets():
    assert encode_data(3 * np.eye(1000))["value"] == [3] * 1000
    assert "matrix" in encode_request({"data": 0.5 * np.eye(1000)})["data"]


def test_text_column_or_vector_is_rejected_with_a_remedy(levy):
    with pytest.raises(TypeError, match="row labels to the index"):
        levy.factorization(FRAME.reset_index())
    with pytest.raises(ValueError, match=r"shape \(5,\)"):
        levy.factorization(COUNTS[0])
    with pytest.raises(Refused, match="/data/matrix/0/1"):
        levy.factorization(np.array([[1, np.inf], [0, 3]]))


def test_array_gives_arrays_and_frame_gives_frames(levy, post_json):
    expected = post_json("factorization", data={"matrix": COUNTS.tolist()}, **OPTIONS)
    arrays, frames = levy.factorization(COUNTS, **OPTIONS), levy.factorization(data=FRAME, **OPTIONS)
    for name in ("loadings", "scores", "fitted"):
        assert isinstance(arrays[name], np.ndarray)
        assert arrays[name].tolist() == frames[name].to_numpy().tolist() == expected[name]
    assert frames["loadings"].columns.equals(FRAME.columns)
    assert frames["scores"].index.equals(FRAME.index)
    assert frames["scores"].columns.equals(frames["loadings"].index)
    assert np.abs(frames["fitted"] - FRAME).sum(axis=None) < 0.15 * COUNTS.sum()


def test_known_loadings_are_matched_by_label_for_every_kind_of_input(levy):
    options = {"loadings": LOADINGS[LOADINGS.columns[::-1]], "seed": 1}
    results = [
        levy.factorization(FRAME, **options),
        levy.factorization(sparse.csr_array(COUNTS), labels=FRAME.columns, **options),
        levy.factorization(file=FRAME.rename_axis("plot"), layout="observations_in_rows", **options),
        levy.factorization(COUNTS, loadings=pd.DataFrame(LOADINGS.to_numpy(), LOADINGS.index), seed=1),
    ]
    for result in results:
        assert result["scores"].columns.tolist() == ["wet", "dry"]
        np.testing.assert_allclose(result["loadings"], LOADINGS, atol=1e-9)
        assert np.abs(result["scores"].to_numpy() @ LOADINGS.to_numpy() - COUNTS).sum() < 0.15 * COUNTS.sum()
    assert results[2]["scores"].index.equals(FRAME.index)


def test_missing_entries_are_imputed_and_the_completed_table_has_the_labels(levy):
    frame = FRAME.astype(float)
    frame.iloc[3, 1] = np.nan
    imputed = levy.factorization(frame, loadings=LOADINGS, seed=1)["imputed"]
    assert (imputed["row"].tolist(), imputed["column"].tolist()) == ([3], [1])
    table = levy.factorization(frame, loadings=LOADINGS, seed=1, table="completed")
    assert table[0].to_pylist() == FRAME.index.tolist()
    assert table["ash"][3].as_py() == imputed["estimate"][0]


def test_gaussian_fit_labels_each_features_noise_and_offset(levy):
    result = levy.factorization(np.log1p(FRAME), max_factors=4, seed=1)
    assert result["likelihood"] == "gaussian"
    assert result["noise"].index.equals(FRAME.columns)
    assert result["offsets"].index.equals(FRAME.columns)
