"""Invalid input gives a 422 response whose pointer identifies the field."""

import json

import pytest

from tests.routers.test_sample import BETA, FIXED, GAMMA, KERNEL, LINEAR, PLANE

DATA = {"observations": 5, "incidences": [1, 2, 5]}
UNLOCATED = BETA | {"fixed_atoms": [{"mass": 0.5}]}


def make_kernel_body(**fields):
    return {"process": KERNEL | {"kernel": {"decay": 1} | fields}}


def make_beta_body(**fields):
    return {"process": BETA | fields}


def make_truncation_body(process=BETA, **truncation):
    return {"process": process, "truncation": truncation}


CASES = [
    ("sample", {}, "/process"),
    ("sample", {"process": {"mass": 1}}, "/process/kind"),
    ("sample", make_beta_body(kind="dirichlet"), "/process/kind"),
    ("sample", {"process": {"kind": "beta"}}, "/process/mass"),
    ("sample", make_beta_body(mass=True), "/process/mass"),
    ("sample", make_beta_body(mass="10"), "/process/mass"),
    ("sample", make_beta_body(mass=0), "/process/mass"),
    ("sample", make_beta_body(mass=10**400), "/process/mass"),
    ("sample", make_beta_body(mass=float("nan")), "/process/mass"),
    ("sample", make_beta_body(concentration=float("inf")), "/process/concentration"),
    ("sample", make_beta_body(concentration=0.5, discount=-0.5), "/process/concentration"),
    ("sample", make_beta_body(concentration=LINEAR | {"values": [1, 0]}), "/process/concentration/values/1"),
    ("sample", make_beta_body(concentration=LINEAR | {"knots": [1, 1]}), "/process/concentration/knots/1"),
    ("sample", make_beta_body(concentration=LINEAR | {"knots": [0, "1"]}), "/process/concentration/knots/1"),
    (
        "sample",
        make_beta_body(concentration={"kind": "step", "edges": [1], "values": [1]}),
        "/process/concentration/values",
    ),
    ("sample", make_beta_body(scale=2), "/process/scale"),
    ("sample", make_beta_body(**{"a/b": 1}), "/process/a~1b"),
    ("sample", make_beta_body(discount=1), "/process/discount"),
    ("sample", {"process": GAMMA | {"discount": -0.1}}, "/process/discount"),
    ("sample", make_beta_body(base={"kind": "choice", "values": [1]}), "/process/base/kind"),
    ("sample", make_beta_body(base={"kind": "uniform", "low": 1, "high": 1}), "/process/base/high"),
    ("sample", make_beta_body(base=PLANE | {"std": [1, 1, 1]}), "/process/base/std"),
    ("sample", make_beta_body(base=PLANE | {"std": [1, -1]}), "/process/base/std/1"),
    ("sample", make_beta_body(fixed_atoms=[{"mass": 1}]), "/process/fixed_atoms/0/mass"),
    ("sample", make_beta_body(fixed_atoms=[{"mass": 0.1, "at": [1, 2]}]), "/process/fixed_atoms/0/at"),
    ("sample", make_beta_body(fixed_atoms=FIXED, concentration=-0.1, discount=0.5), "/process/concentration"),
    ("sample", {"process": UNLOCATED | {"concentration": LINEAR}}, "/process/fixed_atoms/0/at"),
    ("sample", {"process": UNLOCATED, "times": 1}, "/process/fixed_atoms/0/at"),
    ("moments", {"process": UNLOCATED, "regions": [{"low": 0}]}, "/process/fixed_atoms/0/at"),
    ("sample", make_kernel_body(decay=-1), "/process/kernel/decay"),
    ("sample", make_kernel_body(decay={"kind": "normal", "mean": 99, "std": 1}), "/process/kernel/decay"),
    ("sample", make_kernel_body(centers=PLANE), "/process/kernel/centers"),
    (
        "sample",
        make_kernel_body(centers={"kind": "choice", "values": [1, 2], "probabilities": [1, 1]}),
        "/process/kernel/centers/probabilities",
    ),
    ("sample", {"process": KERNEL | {"covariates": [[1], [1, 2]]}}, "/process/covariates/1"),
    ("sample", {"process": KERNEL | {"covariates": [1, [2]]}}, "/process/covariates/1"),
    ("sample", make_truncation_body(tolerance=0.1, rounds=3), "/truncation/rounds"),
    ("sample", make_truncation_body(rounds=2.5), "/truncation/rounds"),
    ("sample", make_truncation_body(threshold=0.1), "/truncation/threshold"),
    ("sample", make_truncation_body(method="ranked", threshold=1), "/truncation/threshold"),
    ("sample", make_truncation_body(method="finite"), "/truncation/atom_count"),
    ("sample", make_truncation_body(method="finite", atom_count=10), "/truncation/atom_count"),
    ("sample", make_truncation_body(method="ranked", rounds=3), "/truncation/rounds"),
    ("sample", make_truncation_body(method="complete", rounds=3), "/truncation/rounds"),
    ("sample", make_truncation_body(method="complete") | {"include": ["weights"]}, "/include/0"),
    ("truncation", make_truncation_body(KERNEL, method="complete"), "/truncation/method"),
    ("sample", make_beta_body(fixed_atoms=[{"mass": 0.1, "decay": 1}]), "/process/fixed_atoms/0/decay"),
    ("sample", make_beta_body(fixed_atoms=[{"mass": 0.1, "colour": 1}]), "/process/fixed_atoms/0/colour"),
    ("sample", make_beta_body(fixed_atoms=[{"mass": "0.1"}]), "/process/fixed_atoms/0/mass"),
    ("sample", make_beta_body(fixed_atoms=[{"at": 0.1}]), "/process/fixed_atoms/0/mass"),
    (
        "sample",
        {"process": KERNEL | {"fixed_atoms": [{"mass": 0.1, "center": [1, 2]}]}},
        "/process/fixed_atoms/0/center",
    ),
    ("sample", make_truncation_body(risk=0.1), "/truncation/observations"),
    ("sample", make_truncation_body(KERNEL, risk=0.1), "/truncation/risk"),
    ("sample", make_truncation_body(method="stick_breaking", risk=0.1, observations=3), "/truncation/risk"),
    ("sample", make_truncation_body(GAMMA, method="stick_breaking"), "/truncation/method"),
    ("sample", make_truncation_body(BETA | {"discount": 0.1}, method="stick_breaking"), "/truncation/method"),
    ("sample", make_truncation_body(rounds=5, terms=2), "/truncation/terms"),
    ("sample", make_truncation_body(GAMMA, terms=2), "/truncation/terms"),
    ("sample", make_beta_body() | {"seed": 2**53}, "/seed"),
    ("sample", make_beta_body() | {"include": ["weights", "term_index"]}, "/include/1"),
    ("sample", make_beta_body() | {"include": ["local_weights"]}, "/include/0"),
    ("sample", make_truncation_body(method="ranked") | {"include": ["round_index"]}, "/include/0"),
    ("sample", make_truncation_body(KERNEL, method="ranked") | {"include": ["local_correlation"]}, "/include/0"),
    ("sample", make_beta_body() | {"times": [1, 0]}, "/times/1"),
    ("sample", make_beta_body(base=PLANE) | {"times": 1}, "/times"),
    ("sample", make_beta_body() | {"regions": [{}, {"low": 1, "high": 0}]}, "/regions/1/high"),
    ("features", make_beta_body(), "/observations"),
    ("features", {"process": KERNEL, "observations": 3}, "/observations"),
    ("components", make_beta_body() | {"terms": 2}, "/terms"),
    ("density", make_beta_body() | {"weights": [0.5, 1]}, "/weights/1"),
    ("density", make_beta_body(discount=0.9) | {"weights": 1e-300, "truncation": {"rounds": 1}}, "/weights/0"),
    ("characteristic", {"process": KERNEL, "u": [1, 2, 3]}, "/u/0"),
    ("fit", {"data": DATA | {"incidences": [1, 6]}}, "/data/incidences/1"),
    ("fit", {"data": DATA | {"incidences": [1.5]}}, "/data/incidences/0"),
    ("fit", {"data": DATA | {"labels": ["a"]}}, "/data/labels"),
    ("posterior", {"process": KERNEL, "data": DATA}, "/process/kind"),
    ("posterior", {"process": GAMMA, "data": DATA}, "/data/totals"),
    ("posterior", {"process": GAMMA, "data": DATA | {"totals": [1, 2.5, 5]}}, "/data/totals/1"),
    ("posterior", make_beta_body(fixed_atoms=FIXED) | {"data": DATA}, "/process/fixed_atoms/1/label"),
    ("posterior", make_beta_body(fixed_atoms=FIXED[:1]) | {"data": DATA}, "/data/labels"),
    ("posterior", make_beta_body() | {"data": DATA | {"labels": ["a", "b", "b"]}}, "/data/labels/1"),
    ("forecast", {"data": DATA, "process": GAMMA}, "/process/kind"),
]


@pytest.mark.parametrize(("route", "body", "pointer"), CASES, ids=[f"{i}{case[2]}" for i, case in enumerate(CASES)])
def test_the_pointer_names_the_field(client, route, body, pointer):
    response = client.post(f"/v1/{route}", content=json.dumps(body))
    assert (response.status_code, response.headers["content-type"]) == (422, "application/problem+json")
    problem = response.json()
    assert [error["pointer"] for error in problem["errors"]] == [pointer]
    assert problem["detail"].startswith(f"{pointer}: ")


@pytest.mark.parametrize(
    ("body", "pointer"),
    [
        (b'{"process": {"kind": "beta", "mass": 1e999}}', "/process/mass"),
        (b"[" * 200_000, ""),
        (b"", ""),
        (b"[1]", ""),
        (b"\xff\xfe{", ""),
        (b'{"process": "\\ud800"}', ""),
    ],
    ids=range(6),
)
def test_malformed_bodies_are_rejected(client, body, pointer):
    response = client.post("/v1/sample", content=body)
    assert (response.status_code, response.json()["errors"][0]["pointer"]) == (422, pointer)


def test_misspelled_field_error_suggests_the_correct_name(post_expecting_error):
    assert "write concentration" in post_expecting_error("sample", **make_beta_body(concentraton=1))["detail"]


@pytest.mark.parametrize("content_type", [None, "application/x-www-form-urlencoded"])
def test_json_is_parsed_regardless_of_content_type(client, content_type):
    body = b"\xef\xbb\xbf" + json.dumps(make_beta_body() | {"truncation": {"rounds": 1e3}}).encode()
    response = client.post(
        "/v1/truncation", content=body, headers={"content-type": content_type} if content_type else {}
    )
    assert response.json()["diagnostics"]["rounds"] == 1000


@pytest.mark.parametrize(
    ("method", "path", "headers", "status"),
    [
        ("GET", "/v1/sample", {}, 405),
        ("POST", "/v1/nothing", {}, 404),
        ("GET", "/assets/..%2Fmain.py", {}, 404),
        ("POST", "/v1/sample?format=xml", {}, 406),
        ("POST", "/v1/moments", {"accept": "text/csv"}, 406),
        ("POST", "/v1/moments", {"content-encoding": "gzip"}, 415),
    ],
)
def test_http_errors_are_problem_documents(client, method, path, headers, status):
    response = client.request(method, path, headers=headers)
    assert (response.status_code, response.json()["status"]) == (status, status)
    assert response.headers["content-type"] == "application/problem+json"
