"""The OpenAPI document matches the service, for its own examples and for generated requests."""

import subprocess
import sys

import jsonschema
import pytest

from app.main import app
from tests.support.server import run_server

# Generated requests go up to the limits, so small ones keep this quick.
SMALL_LIMITS = {"max_draw_work": 1e4, "max_request_work": 1e7, "max_answer_numbers": 5e3}

DOCUMENT = app.openapi()
OPERATIONS = {path: methods["post"] for path, methods in DOCUMENT["paths"].items() if "post" in methods}
EXAMPLES = [
    pytest.param(path, example["value"], id=f"{path} {name}")
    for path, operation in OPERATIONS.items()
    for name, example in operation["requestBody"]["content"].get("application/json", {}).get("examples", {}).items()
]


def validate_json(value, content):
    jsonschema.Draft202012Validator(content["schema"] | {"components": DOCUMENT["components"]}).validate(value)


def validate_response(path, response):
    documented = OPERATIONS[path]["responses"][str(response.status_code)]
    validate_json(response.json(), documented["content"][response.headers["content-type"]])


@pytest.mark.parametrize(("path", "body"), EXAMPLES)
def test_example_gives_a_small_response_that_matches_its_schema(client, path, body):
    response = client.post(path, json=body)
    assert response.status_code == 200
    assert len(response.content) < 10_000
    validate_json(body, OPERATIONS[path]["requestBody"]["content"]["application/json"])
    validate_response(path, response)


def test_every_json_route_has_examples_and_every_field_has_a_description():
    assert {example.values[0] for example in EXAMPLES} == OPERATIONS.keys() - {"/v1/tally"}
    for model, schema in DOCUMENT["components"]["schemas"].items():
        for name, field in schema.get("properties", {}).items():
            assert "description" in field or "$ref" in field, f"{model}.{name}"


@pytest.mark.slow
def test_schemathesis_finds_no_failure(tmp_path):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    options = [
        "--checks",
        checks,
        "--phases",
        "fuzzing",
        "--max-examples",
        "40",
        "--seed",
        "1",
        "--suppress-health-check",
        "all",
    ]
    command = [sys.executable, "-c", "from schemathesis.cli import schemathesis; schemathesis()", "run"]
    with run_server(**SMALL_LIMITS) as server:
        result = subprocess.run(
            [*command, f"{server.url}/openapi.json", *options], cwd=tmp_path, capture_output=True, text=True
        )
    assert result.returncode == 0, result.stdout[-5000:]
