"""Named tables, warnings and array uploads, on a route that is defined here."""

import csv
import io
import json
from typing import Annotated

import numpy as np
import pyarrow as pa
import pytest
from fastapi import APIRouter
from fastapi.testclient import TestClient
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from app.encoders.tables import CategoricalColumn
from app.factory import create_app
from app.schemas.common.base import ACCEPTS_ARRAY, Number, RequestModel, ResponseModel, bounded_list
from app.schemas.common.table_form import TableForm
from app.serving.jobs import Job, RequestContext, make_document_job
from app.serving.operations import operation
from app.serving.uploads import Upload
from app.serving.warnings_header import MAX_HEADER_BYTES, format_warnings_header
from app.settings import Settings

LABELS = ["plain", 'a,"b"\r\nc', "=1+1", "Åsa 橡", "7"]
WARNINGS = ["Row 3: Åsa\r\nSet-Cookie: x \x7f 橡 🌳"]

type Values = Annotated[list[Number], bounded_list(3), ACCEPTS_ARRAY]


class Group(RequestModel):
    values: Values
    matrix: Values | None = None
    counts: list[int] | None = None


class EchoRequest(RequestModel):
    groups: list[Group]
    warnings: list[str] | None = None


def read_groups(form, max_bytes):
    group = {"values": np.arange(5.0), "matrix": sparse.csr_array([[0, 2], [0, 0]]), "counts": np.arange(2)}
    return {"groups": [group], "source": {"warnings": ["From the file."]}}


TABLES = {
    "long": lambda request, document: {"label": CategoricalColumn(LABELS, np.arange(len(LABELS)))},
    "wide": lambda request, document: {label: np.arange(2) for label in LABELS},
}
UPLOAD = Upload(TableForm, read_groups, fills_request=True, array_fields={"values", "matrix"})
FILES = {"file": ("table.csv", b"a,b\n1,2\n")}
BODY = {"groups": [{"values": [1]}]}
router = APIRouter()


@operation(router, "/v1/echo", ResponseModel, tables=TABLES, upload=UPLOAD)
def echo_types(request: EchoRequest, context: RequestContext) -> Job:
    types = {name: type(value).__name__ for name, value in request.groups[0]}
    return make_document_job(context, lambda: {"types": types, "warnings": request.warnings})


@pytest.fixture(scope="module")
def echo_client():
    app = create_app(Settings())
    app.include_router(router)
    return TestClient(app)


def parse_csv(response):
    return list(csv.reader(io.StringIO(response.text, newline="")))


def test_first_table_is_the_default(echo_client):
    response = echo_client.post("/v1/echo?format=csv", json=BODY)
    assert response.text.startswith("label\n")
    assert "levy-warnings" not in response.headers


def test_headings_are_quoted_and_are_not_formulas(echo_client):
    rows = parse_csv(echo_client.post("/v1/echo?format=csv&table=wide", json=BODY))
    assert rows == [["plain", 'a,"b"\r\nc', "'=1+1", "Åsa 橡", "7"], ["0"] * 5, ["1"] * 5]
    response = echo_client.post("/v1/echo?format=arrow&table=wide", json=BODY)
    assert pa.ipc.open_stream(response.content).schema.names == LABELS


def test_unknown_table_error_lists_the_tables(echo_client):
    response = echo_client.post("/v1/echo?format=csv&table=tall", json=BODY)
    assert response.status_code == 422
    assert "'tall'" in response.json()["detail"]
    assert "long, wide" in response.json()["detail"]
    assert echo_client.post("/v1/moments?table=long", json={}).json()["detail"].startswith("table:")


def test_openapi_lists_the_tables(echo_client):
    parameters = echo_client.get("/openapi.json").json()["paths"]["/v1/echo"]["post"]["parameters"]
    assert {parameter["name"]: parameter["schema"]["enum"] for parameter in parameters}["table"] == ["long", "wide"]


@pytest.mark.parametrize("format_name", ["csv", "arrow"])
def test_tables_carry_source_and_model_warnings(echo_client, format_name):
    form = {"request": json.dumps({"warnings": WARNINGS})}
    response = echo_client.post(f"/v1/echo?format={format_name}", files=FILES, data=form)
    expected = ["From the file.", *WARNINGS]
    assert json.loads(response.headers["levy-warnings"]) == expected
    if format_name == "csv":
        assert len(parse_csv(response)) == 1 + len(LABELS)
    else:
        assert json.loads(pa.ipc.open_stream(response.content).schema.metadata[b"levy"]) == {"warnings": expected}


@given(st.lists(st.tuples(st.text(min_size=1, max_size=5), st.integers(1, 900)), min_size=1, max_size=12))
def test_warnings_header_is_bounded_printable_and_counts_omissions(repeated_texts):
    warnings = [text * count for text, count in repeated_texts]
    header = format_warnings_header(warnings)
    assert len(header) <= MAX_HEADER_BYTES
    assert header.isascii()
    assert header.isprintable()
    items = json.loads(header)
    if items[-1].startswith("Warnings omitted"):
        assert f": {len(warnings) - len(items) + 1}." in items.pop()
    else:
        assert len(items) == len(warnings)
    assert items[:-1] == warnings[: len(items) - 1]
    assert warnings[len(items) - 1].startswith(items[-1].removesuffix("..."))


def test_reader_fills_request_fields_with_arrays_where_the_model_accepts_them(echo_client):
    document = echo_client.post("/v1/echo", files=FILES, data={"return_data": "true"}).json()
    assert document["types"] == {"values": "ndarray", "matrix": "csr_array", "counts": "list"}
    triplets = {"observations": 2, "row": [0], "column": [1], "value": [2]}
    assert document["data"] == {"groups": [{"values": [0, 1, 2, 3, 4], "counts": [0, 1]} | triplets]}


def test_json_lists_of_an_array_field_are_validated(echo_client):
    response = echo_client.post("/v1/echo", json={"groups": [{"values": [1, "x"]}]})
    assert response.json()["errors"][0]["pointer"] == "/groups/0/values/1"


def test_request_field_cannot_repeat_an_uploaded_field(echo_client):
    response = echo_client.post("/v1/echo", files=FILES, data={"request": json.dumps(BODY)})
    assert response.json()["errors"][0]["pointer"] == "/request/groups"
