"""Content negotiation and multipart forms."""

import io
import json

import pandas as pd
import pytest

from app.serving.negotiation import MEDIA_TYPES
from tests.support.uploads import UPLOADS

SAMPLE = {"process": {"kind": "beta", "mass": 1}, "truncation": {"rounds": 2}}
TABLE = b"plot,oak,ash,elm,yew\na,1,0,2,0\nb,1,1,0,0\nc,3,0,0,1\nd,1,1,0,0\n"
FORM = {"files": {"file": ("plots.csv", TABLE)}}
LAYOUT = {"layout": "observations_in_rows"}


@pytest.mark.parametrize(
    ("accept_headers", "expected_format"),
    [
        (["text/html", "text/csv"], "csv"),
        (["text/csv;q=0.2", "application/json;q=0.1"], "csv"),
        (["text/csv;\tq=0, */*;q=0.1"], "json"),
        (["text/csv;\tq=0"], None),
        (["text/csv ; Q=0.000"], None),
        (["text/*, text/csv;q=0"], None),
        (['text/html;note="a, text/csv, b"'], None),
        (['text/csv;note="a;q=0"'], "csv"),
        (['text/csv;charset="UTF-8"'], "csv"),
        (["text/csv;charset=utf-16"], None),
        (["text/csv;q=nan, text/csv;q=7, application/json;q=0.1"], "json"),
        (["text/html, *; q=.2, */*; q=.2"], "json"),
        ([""], "json"),
    ],
)
def test_accept_header_follows_rfc_9110(client, accept_headers, expected_format):
    response = client.post("/v1/sample", json=SAMPLE, headers=[("accept", line) for line in accept_headers])
    assert response.headers["content-type"].split(";")[0] == MEDIA_TYPES.get(
        expected_format, "application/problem+json"
    )


def test_form_truncated_at_any_offset_is_rejected(client):
    request = client.build_request("POST", "/v1/tally", data=LAYOUT | {"ignore": "yew"}, **FORM)
    body, headers = request.read(), {"content-type": request.headers["content-type"]}
    assert client.post("/v1/tally", content=body, headers=headers).json()["data"]["labels"] == ["oak", "ash", "elm"]
    for end in range(1, len(body) - 2, 7):
        assert client.post("/v1/tally", content=body[:end], headers=headers).status_code == 422, body[:end]


def test_upload_response_equals_json_response_plus_source(client, post_json):
    data = client.post("/v1/tally", data=LAYOUT, **FORM).json()["data"]
    document = client.post("/v1/forecast", data=LAYOUT | {"request": '{"more": [5]}'}, **FORM).json()
    assert document.pop("source") == data["source"]
    assert document == post_json("forecast", data=data, more=[5])


def test_upload_response_can_be_csv(client):
    response = client.post("/v1/forecast?format=csv", data=LAYOUT | {"request": '{"more": [5, 9]}'}, **FORM)
    assert pd.read_csv(io.BytesIO(response.content))["more"].tolist() == [5, 9]


@pytest.mark.parametrize(
    ("request_field", "pointer"),
    [("{", "/request"), ("[1]", "/request"), (["{}", "{}"], "/request"), ('{"data": {}}', "/request/data")],
)
def test_invalid_request_field_has_a_pointer(client, request_field, pointer):
    problem = client.post("/v1/forecast", data=LAYOUT | {"request": request_field}, **FORM).json()
    assert (problem["status"], problem["errors"][0]["pointer"]) == (422, pointer)


@pytest.mark.parametrize("route", sorted(UPLOADS.keys() - {"tally"}))
def test_returned_data_reproduce_the_response_as_json(client, post_json, route):
    table, fields = UPLOADS[route]
    options = json.loads(fields.get("request", "{}"))
    form = {"files": {"file": table.read_bytes()}, "data": fields | {"return_data": "True"}}
    document = client.post(f"/v1/{route}", **form).json()
    del document["source"]
    seed = {"seed": document["seed"]} if "seed" in document else {}
    data = document.pop("data")
    # The data of a diversity request are its `groups`, a field of the request itself.
    data_fields = data if route == "diversity" else {"data": data}
    assert post_json(route, **data_fields, **options, **seed) == document
