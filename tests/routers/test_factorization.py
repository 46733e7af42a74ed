import io
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.sparse import coo_array

from app.engine.models.factorization.model import FactorizationModel
from app.schemas.factorization.request import FactorizationRequest
from app.schemas.factorization.response import serialize_result
from tests.support.count_matrices import simulate_counts

COUNTS, LOADINGS, SCORES = simulate_counts(3, (30, 12), total_shape=1, concentration=0.5)
LABELS = [f"taxon {letter}" for letter in "abcdefghijkl"]
TABLE = pd.DataFrame(COUNTS.astype(int), pd.Index([f"plot {row}" for row in range(30)], name="plot"), LABELS)
CATALOGUE = pd.DataFrame(LOADINGS, pd.Index(["wet", "dry", "=shaded"], name="community"), LABELS)
MATRIX = {"matrix": COUNTS.tolist()}
SPARSE = {"observations": 3, "row": [0, 2], "column": [1, 0], "value": [4, 2]}


def upload_table(client, table, query="", files=None, layout="observations_in_rows", **request):
    files = {"file": table.to_csv()} | (files or {})
    fields = {"layout": layout, "request": json.dumps({"seed": 1} | request)}
    return client.post(f"/v1/factorization{query}", files=files, data=fields)


def test_dense_sparse_and_uploaded_counts_give_one_fit_whose_process_can_be_sampled(client, post_json):
    fit = post_json("factorization", data=MATRIX, seed=1, include="fitted")
    assert (fit["likelihood"], fit["factor_count"], fit["truncated"]) == ("negative_binomial", 3, False)
    assert np.array(fit["fitted"]) == pytest.approx(np.array(fit["scores"]) @ fit["loadings"])
    assert [factor["usage"] for factor in fit["factors"]] == (np.array(fit["scores"]) > 0).mean(axis=0).tolist()
    assert len(post_json("sample", process=fit["process"])["draws"]) == 1

    entries = coo_array(COUNTS)
    triplets = {"row": entries.row.tolist(), "column": entries.col.tolist(), "value": entries.data.tolist()}
    assert post_json("factorization", data={"observations": 30} | triplets, seed=1)["loadings"] == fit["loadings"]
    uploaded = upload_table(client, TABLE.T, layout="observations_in_columns").json()
    assert (uploaded["labels"], uploaded["observation_names"]) == (LABELS, list(TABLE.index))
    assert np.array(uploaded["loadings"]) == pytest.approx(np.array(fit["loadings"]), abs=0.01)


@pytest.mark.parametrize("catalogue", [CATALOGUE.iloc[:, ::-1], CATALOGUE.T.iloc[::-1]], ids=["rows", "columns"])
def test_a_catalogue_is_matched_by_label(client, catalogue):
    response = upload_table(client, TABLE, "?format=arrow&table=scores", {"loadings_file": catalogue.to_csv()})
    assert response.status_code == 200, response.text
    scores = pa.ipc.open_stream(response.content).read_pandas().set_index("observation")
    assert (list(scores.index), list(scores.columns)) == (list(TABLE.index), list(CATALOGUE.index))
    assert np.abs(scores.to_numpy() - SCORES).sum() < 0.1 * SCORES.sum()


def test_the_completed_table_keeps_observed_entries(client):
    table = TABLE.astype("Int64")
    table.iloc[4, 7] = pd.NA
    response = upload_table(client, table, "?format=csv&table=completed", loadings=LOADINGS.tolist())
    completed = pd.read_csv(io.StringIO(response.text), index_col=0)
    assert (completed.to_numpy() != COUNTS).sum() <= 1
    expected_count = (SCORES @ LOADINGS)[4, 7]
    assert completed.loc["plot 4", "taxon h"] == pytest.approx(expected_count, abs=1 + 3 * expected_count**0.5)


def test_a_fit_that_reaches_max_factors_says_so(post_json):
    fit = post_json("factorization", data=MATRIX, max_factors=1)
    assert (fit["factor_count"], fit["truncated"]) == (1, True)
    assert "max_factors" in fit["warnings"][0]


def test_factors_on_which_the_restarts_disagree_are_named():
    request = FactorizationRequest.model_validate({"data": MATRIX, "seed": 1})
    data, options = request.build()
    result = replace(FactorizationModel().fit(data, options), stability=np.array([0.5, 0.95, 0.89]))
    (warning,) = serialize_result(request, data, options, result)["warnings"]
    assert "2 of the 3 factors" in warning
    assert ": factor_0, factor_2." in warning


@pytest.mark.parametrize(("column", "cause"), [(COUNTS.sum(axis=1), "sum"), (np.arange(101, 131), "numbers the rows")])
def test_a_total_or_an_index_among_counts_is_rejected(post_expecting_error, column, cause):
    problem = post_expecting_error("factorization", data={"matrix": np.column_stack([COUNTS, column]).tolist()})
    assert "Column 12" in problem["detail"]
    assert cause in problem["detail"]


def test_an_outlier_among_real_values_is_named(post_json):
    values = np.random.default_rng(1).normal(5, 1, (20, 3))
    values[4, 1] = 512.5
    (warning,) = post_json("factorization", data={"matrix": values.tolist()}, max_factors=2, seed=1)["warnings"]
    assert warning.startswith("Row 4, column 1 ('feature_1') is 512.5")


def test_sparse_data_need_not_list_every_feature_of_the_loadings(post_json):
    loadings = {"loadings": [[0, 1, 1], [1, 0, 0]], "loading_labels": ["b", "c", "a"]}
    fit = post_json("factorization", data=SPARSE | {"labels": ["a", "b"]}, **loadings)
    assert (fit["labels"], fit["loadings"]) == (["a", "b", "c"], [[0.5, 0, 0.5], [0, 1, 0]])
    assert (np.array(fit["scores"]) > 0).tolist() == [[False, True], [False, False], [True, False]]


def test_real_values_with_covariates_are_completed_and_give_a_kernel_process(client, post_json):
    rng = np.random.default_rng(1)
    table = pd.DataFrame(rng.normal(size=(24, 1)) * [1, -2, 3] + 0.1 * rng.normal(size=(24, 3)), columns=list("abc"))
    table["depth"], table["constant"] = np.arange(24.0), 7.5
    expected = table.loc[3, "b"]
    table.loc[3, ["b", "constant"]] = np.nan
    fields = {"layout": "observations_in_rows", "covariate_column": "depth", "request": '{"max_factors": 2}'}
    fit = client.post("/v1/factorization", files={"file": table.to_csv(index=False)}, data=fields).json()
    assert (fit["likelihood"], fit["labels"]) == ("gaussian", ["a", "b", "c", "constant"])
    assert fit["imputed"]["estimate"] == [pytest.approx(expected, abs=0.6), 7.5]
    assert 0 <= fit["factors"][0]["center"] <= 23
    assert len(post_json("sample", process=fit["process"])["draws"]) == 1


def test_pure_noise_has_no_factor_in_any_format(client):
    body = {"data": {"matrix": np.random.default_rng(1).normal(size=(20, 4)).tolist()}, "max_factors": 1, "seed": 1}
    fit = client.post("/v1/factorization", json=body).json()
    assert (fit["factor_count"], fit["loadings"], fit["scores"]) == (0, [], [[]] * 20)
    assert client.post("/v1/factorization?format=csv", json=body).text.count("\n") == 1


def test_a_negative_entry_among_counts_is_rejected_by_row_and_column(client):
    table = pd.concat([TABLE, TABLE.rename(index=lambda name: f"{name}b")])
    table.iloc[4, 7] = -3
    problem = upload_table(client, table).json()
    assert "Row 4 ('plot 4'), column 7 ('taxon h') is -3" in problem["detail"]
    assert "gaussian" in problem["detail"]


@pytest.mark.parametrize(
    ("body", "pointer"),
    [
        ({"data": {"matrix": [[1, 2], [3, 0.5]]}, "likelihood": "negative_binomial"}, "/data/matrix/1/1"),
        ({"data": SPARSE | {"value": [4, -2]}, "likelihood": "negative_binomial"}, "/data/value"),
        ({"data": {"matrix": [[1, 2], [3]]}}, "/data/matrix/1"),
        ({"data": {"matrix": [[0, 0]]}}, "/data/matrix"),
        ({"data": {"matrix": [[1, None], [2, None]]}}, "/data/matrix"),
        ({"data": {"matrix": [[1.5, None]] * 9 + [[2.5, 1]]}}, "/data/matrix"),
        ({"data": MATRIX | {"covariates": [1] * 30}, "likelihood": "gaussian"}, "/data/covariates"),
        ({"data": {"matrix": [[1.5, 98], [2.5, 99], [-999, 90], [0.5, 95], [2, 91]]}}, "/data/matrix/2/0"),
        ({"data": {}}, "/data/matrix"),
        ({"data": SPARSE | {"row": [0, 3]}}, "/data/row/1"),
        ({"data": SPARSE | MATRIX}, "/data/observations"),
        ({"data": MATRIX | {"labels": ["a"]}}, "/data/labels"),
        ({"data": MATRIX, "loadings": [[1, 2]]}, "/loadings"),
        ({"data": SPARSE, "loadings": [[1, 2], [0, 0]]}, "/loadings/1"),
        ({"data": SPARSE, "loadings": [[1, 2]], "loading_labels": ["a", "b"]}, "/loading_labels"),
        ({"data": SPARSE | {"observations": 10**6, "column": [0, 99_999]}}, "/data"),
    ],
)
def test_an_error_names_its_field(post_expecting_error, body, pointer):
    assert post_expecting_error("factorization", **body)["errors"][0]["pointer"] == pointer
