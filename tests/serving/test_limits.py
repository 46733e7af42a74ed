"""Requests that exceed a limit are rejected before they start, with a suggestion that is within the limits."""

import gzip
import re

import httpx
import pytest

from tests.routers.test_sample import BETA, GAMMA, KERNEL, LINEAR
from tests.support.server import run_server

EMPTY = BETA | {"mass": 1e-50}
MANY_COVARIATES = KERNEL | {"covariates": list(range(1500))}
ATOMS = [{"mass": 0.1 + i / 1e4, "at": 0.5} for i in range(3000)]
DATA = {"observations": 10, "incidences": [1, 2, 3]}

OVERSIZED = {
    "a concentration of 1e15": ("sample", {"process": BETA | {"concentration": 1e15}}),
    "a heavy discount": ("sample", {"process": BETA | {"discount": 0.9}}),
    "a heavy discount, ranked": ("sample", {"process": GAMMA | {"discount": 0.9}, "truncation": {"method": "ranked"}}),
    "a varying parameter": ("sample", {"process": BETA | {"concentration": LINEAR, "discount": 0.6}}),
    "many sticks": ("sample", {"process": BETA, "truncation": {"method": "stick_breaking", "rounds": 10**15}}),
    "many finite atoms": ("sample", {"process": BETA, "truncation": {"method": "finite", "atom_count": 10**12}}),
    "many terms": ("sample", {"process": GAMMA, "truncation": {"rounds": 10**7, "terms": 3}}),
    "many empty draws": ("sample", {"process": EMPTY, "draws": 10**18, "include": []}),
    "many regions": ("sample", {"process": BETA, "regions": [{}] * 5000}),
    "covariates by regions": ("sample", {"process": MANY_COVARIATES, "regions": [{}] * 1000}),
    "many times": ("sample", {"process": EMPTY, "draws": 10**6, "times": [i / 1e5 for i in range(10**5)]}),
    "a large correlation": ("sample", {"process": MANY_COVARIATES, "include": ["local_correlation"]}),
    "many columns": ("sample?format=csv", {"process": BETA, "include": [], "times": [i / 1e5 for i in range(30_000)]}),
    "an unattainable tolerance": ("truncation", {"process": BETA, "truncation": {"tolerance": 1e-30}}),
    "too few atoms": ("truncation", {"process": BETA, "truncation": {"expected_atoms": 1}}),
    "many observations": ("features", {"process": BETA, "observations": 10**10}),
    "a rare full column": (
        "features",
        {"process": BETA | {"mass": 1e-4, "concentration": 1e-3}, "observations": 10**9},
    ),
    "a large matrix": ("moments", {"process": MANY_COVARIATES}),
    "many matrices": ("moments", {"process": KERNEL | {"covariates": list(range(600))}, "regions": [{}] * 900}),
    "many rows": ("components", {"process": GAMMA, "rounds": 10**9, "terms": 10**6}),
    "many weights": ("density", {"process": BETA, "weights": [0.5] * 200_000}),
    "a large u": ("characteristic", {"process": BETA, "u": [1, 1e9]}),
    "many u": ("characteristic", {"process": BETA | {"concentration": LINEAR}, "u": [1000] * 50_000}),
    "many heavy draws": ("sample", {"process": BETA | {"discount": 0.6}, "draws": 1000}),
    "a distant forecast": ("forecast", {"data": DATA, "more": [1, 10**10]}),
}
STEEP = {"kind": "step", "edges": [0.5], "values": [1, 1e12]}
# Only another process, other data or another question would fit.
IRREDUCIBLE = {
    "a Poisson rate of 1e19": ("sample", {"process": BETA | {"mass": 1e19}}),
    "a mass of 3e9": ("sample", {"process": BETA | {"mass": 3e9}, "regions": [{}] * 3}),
    "a heavy finite mass": (
        "sample",
        {"process": BETA | {"mass": 1e9}, "truncation": {"method": "finite", "atom_count": 10**12}},
    ),
    "fixed atoms by covariates": ("sample", {"process": MANY_COVARIATES | {"fixed_atoms": ATOMS * 3}}),
    "a late first draw": ("sample", {"process": BETA, "first_draw": 10**16}),
    "many coordinates": ("sample", {"process": BETA, "regions": [{"low": [0] * 101}]}),
    "a heavy buffet": ("features", {"process": BETA | {"mass": 1e19}, "observations": 10}),
    "a steep scale": ("features", {"process": GAMMA | {"scale": STEEP}, "observations": 10}),
    "many rows of a kernel": ("features", {"process": MANY_COVARIATES | {"mass": 1e5}}),
    "many edges": (
        "moments",
        {"process": GAMMA | {"scale": STEEP | {"edges": list(range(1500)), "values": [1] * 1501}}},
    ),
    "a distant risk": ("truncation", {"process": BETA, "truncation": {"risk": 0.1, "observations": 10**10}}),
    "one large u": ("characteristic", {"process": BETA, "u": 1e9}),
    "one distant forecast": ("forecast", {"data": DATA, "more": 10**10}),
    "many observations": ("posterior", {"process": BETA, "data": DATA | {"observations": 10**10}}),
}


@pytest.fixture(scope="module")
def strict_client():
    limits = {"max_draw_work": 2e4, "max_request_work": 1e7, "max_answer_numbers": 1e5, "max_observations": 1000}
    with (
        run_server(
            **limits, max_body_bytes=2_000_000, max_decompressed_bytes=3_000_000, max_json_values=300_000
        ) as server,
        httpx.Client(base_url=server.url, timeout=120) as client,
    ):
        yield client


def assert_suggestion_is_accepted(client, route, body):
    problem = client.post(f"/v1/{route}", json=body).json()
    assert (problem["status"], problem["type"]) == (422, "urn:levy-api:limit-exceeded")
    assert "suggestion" in problem, problem["detail"]
    suggestion = problem["suggestion"]
    assert "The suggestion " in problem["detail"]
    for name, requested in body.items():
        if name in ("process", "data"):
            assert suggestion[name] == requested
        elif isinstance(requested, list):
            assert suggestion[name] == requested[: len(suggestion[name])]
    with client.stream("POST", f"/v1/{route}", json=suggestion) as response:
        assert response.status_code == 200, response.read()


@pytest.mark.parametrize("name", OVERSIZED)
def test_suggestion_is_accepted(client, name):
    assert_suggestion_is_accepted(client, *OVERSIZED[name])


# In the others, the process itself exceeds the strict limits.
@pytest.mark.parametrize("name", sorted(OVERSIZED.keys() - {"covariates by regions", "a large correlation", "many u"}))
def test_suggestion_respects_configured_limits(strict_client, name):
    assert_suggestion_is_accepted(strict_client, *OVERSIZED[name])


@pytest.mark.parametrize("name", IRREDUCIBLE)
def test_no_suggestion_changes_the_process_or_data(post_expecting_error, name):
    route, body = IRREDUCIBLE[name]
    problem = post_expecting_error(route, **body)
    assert problem["type"] == "urn:levy-api:limit-exceeded"
    assert "suggestion" not in problem


@pytest.mark.parametrize(
    "process", [BETA | {"discount": 0.6}, GAMMA | {"discount": 0.9}, BETA | {"mass": 1e6, "concentration": 100}]
)
def test_error_states_the_mass_that_the_suggestion_loses(post_expecting_error, post_json, process):
    problem = post_expecting_error("sample", process=process, draws=2)
    suggestion = problem["suggestion"]
    assert (suggestion["process"], suggestion["draws"]) == (process, 2)
    missing_fraction = post_json("truncation", process=process, truncation=suggestion["truncation"])["diagnostics"][
        "missing_fraction"
    ]
    assert float(re.search(r"loses (\S+)% of the mass", problem["detail"])[1]) == pytest.approx(
        100 * missing_fraction, rel=0.006
    )
    assert all(
        alternative in problem["detail"]
        for alternative in ("complete", "atom_count", "feature matrices", "distribution of a mass")
    )


@pytest.mark.parametrize(
    "body",
    [{"process": BETA | {"discount": 0.6}, "draws": n} for n in (1, 500)]
    + [
        {"process": BETA, "draws": 1e9},
        {"process": BETA | {"discount": 0.95}, "draws": 1},
        {"process": BETA | {"mass": 1e6, "concentration": 100}, "draws": 1},
    ],
)
def test_suggestion_has_about_a_million_atoms(post_expecting_error, post_json, body):
    suggestion = post_expecting_error("sample", **body)["suggestion"]
    draws = suggestion.pop("draws")
    atoms = post_json("truncation", **suggestion)["diagnostics"]["expected_atoms"]
    assert 1e4 < draws * atoms < 1.1e6


def test_request_for_masses_is_offered_the_complete_method(post_expecting_error):
    body = {"process": GAMMA | {"mass": 1e5}, "draws": 10_000, "include": [], "times": [0.5, 1]}
    problem = post_expecting_error("sample", **body)
    assert problem["suggestion"] == body | {"truncation": {"method": "complete"}}
    assert "loses nothing" in problem["detail"]


def test_large_posterior_is_accepted_as_a_prior(post_json):
    first = post_json("posterior", process=BETA, data={"observations": 9, "incidences": [2] * 100_001})
    data = {"observations": 1, "incidences": [1, 1], "labels": ["feature_100000", "new"]}
    atoms = post_json("posterior", **first, data=data)["process"]["fixed_atoms"]
    assert [atom["mass"] for atom in atoms[-3:]] == pytest.approx([2 / 15, 3 / 15, 1 / 15])
    assert post_json("moments", **first)["regions"][0]["mean"] == pytest.approx((50 + 200_002) / 14)


def test_out_of_range_list_item_is_removed(post_expecting_error):
    problem = post_expecting_error("characteristic", process=BETA, u=[0.5, 20_000, 1])
    assert problem["suggestion"]["u"] == [0.5, 1]
    assert "keeps 2 of the 3 items of u" in problem["detail"]


def test_million_observations_are_within_the_limits(client):
    response = client.post(
        "/v1/features?format=arrow", json={"process": BETA | {"concentration": 1}, "observations": 10**6, "seed": 1}
    )
    assert response.status_code == 200
    assert len(response.content) > 24 * 10**6


@pytest.mark.parametrize("chunked", [False, True])
def test_oversized_body_is_rejected(strict_client, chunked):
    body = b" " * 2_000_001
    response = strict_client.post("/v1/sample", content=iter([body]) if chunked else body)
    assert (response.status_code, response.json()["type"]) == (413, "urn:levy-api:body-too-large")


def test_body_with_too_many_values_is_rejected_before_parsing(strict_client):
    assert "limit is 300,000" in strict_client.post("/v1/sample", content=b"[]," * 100_000).json()["detail"]


def test_oversized_decompressed_file_is_rejected(strict_client):
    form = {"layout": "observations_in_rows"}
    response = strict_client.post("/v1/tally", files={"file": gzip.compress(b"a,b\n" + b"1,1\n" * 10**6)}, data=form)
    assert response.json()["type"] == "urn:levy-api:limit-exceeded"
