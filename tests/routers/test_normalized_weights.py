"""`normalized_weights` through the sample route."""

import io

import pyarrow as pa
import pyarrow.csv
import pytest

PROCESS = {"kind": "gamma", "mass": 0.1, "fixed_atoms": [{"mass": 0.01, "label": "oak"}]}
BODY = {"process": PROCESS, "include": ["atoms", "normalized_weights"], "draws": 200, "seed": 1}


def test_every_format_has_the_same_weights(client, post_json):
    expected = [draw["normalized_weights"] for draw in post_json("sample", **BODY)["draws"]]
    assert [sum(weights) for weights in expected] == pytest.approx([1] * 200, abs=1e-14)
    content = {
        name: client.post(f"/v1/sample?format={name}", json=BODY).content for name in ("csv", "arrow", "arrow_lists")
    }
    assert pa.ipc.open_stream(content["arrow_lists"]).read_all()["normalized_weights"].to_pylist() == expected
    for table in (pyarrow.csv.read_csv(io.BytesIO(content["csv"])), pa.ipc.open_stream(content["arrow"]).read_all()):
        assert table["normalized_weight"].to_pylist() == [weight for weights in expected for weight in weights]


def test_draw_is_independent_of_the_range_and_of_other_outputs(post_json):
    expected = post_json("sample", **BODY)["draws"][150]["normalized_weights"]
    fields = {"include": ["normalized_weights", "log_weights"], "first_draw": 150, "draws": 1, "regions": [{}]}
    assert post_json("sample", **BODY | fields)["draws"][0]["normalized_weights"] == expected


@pytest.mark.parametrize(
    ("fields", "index", "cause"),
    [
        ({"process": {"kind": "beta", "mass": 1}}, 0, "gamma process"),
        ({"truncation": {"method": "ranked"}}, 0, "atom_count"),
        ({"truncation": {"rounds": 5, "terms": 2}}, 0, "without terms"),
        ({"truncation": {"method": "complete"}}, 0, "Method complete"),
        ({"include": ["normalized_weights", "round_index"]}, 1, "cannot be combined"),
    ],
)
def test_unsupported_combinations_are_rejected(post_expecting_error, fields, index, cause):
    problem = post_expecting_error("sample", **BODY | {"include": ["normalized_weights"]} | fields)
    assert problem["errors"][0]["pointer"] == f"/include/{index}"
    assert cause in problem["detail"]


def test_suggestion_for_too_many_atoms_is_accepted(post_json, post_expecting_error):
    body = BODY | {"process": {"kind": "gamma", "mass": 1e-9, "discount": 0.58}, "draws": 1}
    (draw,) = post_json("sample", **post_expecting_error("sample", **body)["suggestion"])["draws"]
    assert sum(draw["normalized_weights"]) == pytest.approx(1)
