"""A client that openapi-python-client generates from the document can call every route."""

import importlib
import io
import json
import subprocess
import sys

import pytest

from tests.serving.test_openapi import DOCUMENT, EXAMPLES, OPERATIONS
from tests.support.uploads import UPLOADS

pytestmark = pytest.mark.slow

PACKAGE = "generated_levy"


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    """Yield an importer of the generated package's modules. It fails if the generator skips anything."""
    directory = tmp_path_factory.mktemp("client")
    (directory / "openapi.json").write_text(json.dumps(DOCUMENT))
    (directory / "config.json").write_text('{"post_hooks": []}')
    options = f"--path openapi.json --config config.json --meta none --output-path {PACKAGE} --fail-on-warning"
    command = [sys.executable, "-m", "openapi_python_client", "generate", *options.split()]
    result = subprocess.run(command, cwd=directory, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(directory)
        yield lambda module: importlib.import_module(f"{PACKAGE}.{module}")


def call_route(generated, server, path, **arguments):
    (operation,) = DOCUMENT["paths"][path].values()
    route = generated(f"api.{operation['tags'][0].lower().replace(' ', '_')}.{operation['operationId']}")
    with generated("client").Client(server.url) as client:
        return route.sync_detailed(client=client, **arguments)


def get_body_model(generated, path, media_type):
    reference = OPERATIONS[path]["requestBody"]["content"][media_type]["schema"]["$ref"]
    return getattr(generated("models"), reference.rpartition("/")[2])


@pytest.mark.parametrize(("path", "body"), EXAMPLES)
def test_example_round_trips_through_the_generated_models(generated, server, client, path, body):
    if hasattr(model := get_body_model(generated, path, "application/json"), "seed"):
        body = body | {"seed": 1}
    response = call_route(generated, server, path, body=model.from_dict(body))
    assert response.status_code == 200, response.content
    assert response.parsed.to_dict() == client.post(path, json=body).json()


@pytest.mark.parametrize("file_name", ["table.csv", None])
@pytest.mark.parametrize("route", UPLOADS)
def test_form_uploads_a_file(generated, server, route, file_name):
    (table, fields), path = UPLOADS[route], f"/v1/{route}"
    model = get_body_model(generated, path, "multipart/form-data")
    # A generated model takes a repeatable field as a list, even if it is sent once.
    schemas = DOCUMENT["components"]["schemas"][model.__name__]["properties"]
    lists = {
        name: [value]
        for name, value in fields.items()
        if schemas[name].get("type") == "array" and isinstance(value, str)
    }
    form = model.from_dict(fields | lists | {"file": b""})
    form.file = generated("types").File(io.BytesIO(table.read_bytes()), file_name)
    response = call_route(generated, server, path, body=form)
    assert response.status_code == 200, response.content
    assert response.parsed.to_dict() == json.loads(response.content)


def test_every_form_has_an_upload_fixture():
    forms = {path for path, post in OPERATIONS.items() if "multipart/form-data" in post["requestBody"]["content"]}
    assert forms == {f"/v1/{route}" for route in UPLOADS}


def test_service_routes_and_errors_are_parsed(generated, server):
    assert call_route(generated, server, "/health").parsed.status == "ok"
    assert "levy_requests_total" in call_route(generated, server, "/metrics").parsed
    body = {"process": {"kind": "beta", "mass": 10}, "draws": 10**9}
    request = get_body_model(generated, "/v1/sample", "application/json").from_dict(body)
    assert call_route(generated, server, "/v1/sample", body=request).parsed.suggestion["draws"] < 10**9
