"""Over the entire valid range of every parameter, a request gives a finite response or a validation error.

Any floating-point warning fails the test.
"""

import json
import math
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.core.errors import LevyError, LimitExceededError, UnsupportedError
from app.core.limits import MAX_MAGNITUDE, MAX_OBSERVATIONS, MIN_MAGNITUDE
from app.routers import draws, levy_measure, moments, posterior
from app.schemas.process.draws import FeaturesRequest, SampleRequest
from app.schemas.process.levy_measure import ComponentsRequest, DensityRequest
from app.schemas.process.moments import CharacteristicRequest, MomentsRequest
from app.schemas.process.posterior import PosteriorRequest
from app.schemas.process.truncation import TruncationRequest
from app.serving.jobs import RequestContext
from app.serving.planning import plan_request
from app.serving.problems import Problem
from app.settings import Settings

CONTEXT = RequestContext(Settings(max_draw_work=2e4, max_request_work=1e7, max_answer_numbers=1e5), "json")
# Errors that are detected only during computation: an overflow, or an integral that is not accurate enough.
RUNTIME_ERRORS = {
    "density": LimitExceededError,
    "posterior": LimitExceededError,
    "moments": UnsupportedError,
    "characteristic": UnsupportedError,
}
NULLABLE = {"skewness", "excess_kurtosis", "correlation", "local_correlation", "approximate", "term_index"}


def positive_floats(low, high):
    """Generate typical values, both bounds, and every order of magnitude between them."""
    log_uniform = st.floats(math.log(low), math.log(high)).map(lambda x: min(max(math.exp(x), low), high))
    return st.floats(max(low, 0.1), min(high, 10)) | log_uniform | st.sampled_from([low, high])


def json_objects(kind=None, optional=None, **fields):
    return st.fixed_dictionaries(({"kind": st.just(kind)} if kind else {}) | fields, optional=optional or {})


def positive_integers(high):
    return positive_floats(1, high).map(int)


positive = positive_floats(MIN_MAGNITUDE, MAX_MAGNITUDE)
number = st.floats(-2, 2) | st.floats(-MAX_MAGNITUDE, MAX_MAGNITUDE)
fraction = positive_floats(5e-324, 1 - 2**-53)
discount = st.sampled_from([0, 1e-11]) | fraction
increasing = st.lists(number, min_size=2, max_size=2, unique=True).map(sorted)
parameter = st.one_of(
    positive,
    json_objects("step", edges=increasing, values=st.lists(positive, min_size=3, max_size=3)),
    json_objects("linear", knots=increasing, values=st.lists(positive, min_size=2, max_size=2)),
)
nonnegative_law = st.one_of(
    st.tuples(st.just(0) | positive, positive).map(lambda x: {"kind": "uniform", "low": min(x), "high": max(x)}),
    json_objects("exponential", scale=positive),
    json_objects("gamma", shape=positive_floats(MIN_MAGNITUDE, 1e5), scale=positive),
)
location = nonnegative_law | json_objects("normal", mean=number, std=positive)
choice = json_objects("choice", values=st.lists(st.just(0) | positive, min_size=1, max_size=3))
kernel = json_objects(
    kind=None,
    decay=st.just(0) | positive | nonnegative_law | choice,
    optional={"centers": location | choice},
).flatmap(lambda fields: st.sampled_from(["exponential", "gaussian", "box"]).map(lambda kind: fields | {"kind": kind}))


def make_common_fields(fixed_mass):
    atoms = st.lists(json_objects(mass=fixed_mass, at=number, label=st.text(min_size=1, max_size=3)), max_size=2)
    return {"base": location, "fixed_atoms": atoms}


@st.composite
def beta_process(draw, kind, **fields):
    optional = make_common_fields(positive_floats(MIN_MAGNITUDE, 1 - 2**-53))
    spec = draw(json_objects(kind, optional, mass=positive, concentration=parameter, **fields))
    sigma = draw(discount | positive_floats(1e-20, 1e4).map(lambda x: -x))
    strength = spec["concentration"]
    if isinstance(strength, dict):
        return spec | {
            "discount": sigma,
            "concentration": strength | {"values": [v - sigma for v in strength["values"]]},
        }
    return spec | {"discount": sigma, "concentration": strength - sigma}


kernel_free_process = beta_process("beta") | json_objects(
    "gamma", make_common_fields(positive), mass=positive, scale=parameter, discount=discount
)
kernel_beta = beta_process("kernel_beta", covariates=st.lists(number, min_size=2, max_size=2), kernel=kernel)
process = kernel_free_process | kernel_beta
target = st.one_of(
    [json_objects(**{name: fraction}) for name in ("tolerance", "risk", "risk_bound")]
    + [json_objects(expected_atoms=positive)]
)
sized_method = st.one_of(
    st.tuples(st.sampled_from(["rounds", "ranked", "stick_breaking"]), target),
    st.tuples(st.sampled_from(["rounds", "stick_breaking"]), json_objects(rounds=positive_integers(1e15))),
    st.tuples(st.just("rounds"), json_objects(rounds=positive_integers(1e6), terms=positive_integers(1e15))),
    st.tuples(st.just("complete"), st.just({})),
    st.tuples(st.just("ranked"), json_objects(threshold=positive)),
    st.tuples(st.sampled_from(["finite", "finite_ibp", "ranked"]), json_objects(atom_count=positive_integers(1e15))),
)
truncation = st.builds(
    lambda pair, m: {"method": pair[0], "observations": m} | pair[1], sized_method, positive_integers(MAX_OBSERVATIONS)
)
region = increasing.map(lambda ends: {"low": ends[0], "high": ends[1]}) | json_objects(optional={"high": number})
regions = st.lists(region, min_size=1, max_size=2)
include = st.sampled_from(
    [
        ["atoms", "weights", "log_weights"],
        ["round_index"],
        ["term_index"],
        ["normalized_weights"],
        ["local_correlation"],
    ]
)
frequency = number | st.floats(-300, 300)
data = positive_integers(MAX_OBSERVATIONS).map(
    lambda m: {"observations": m, "incidences": [1, m], "totals": [1, m], "labels": ["0", "a"]}
)
seeded = {"seed": st.just(1), "draws": st.just(3)}

ROUTES = {
    "sample": (
        draws.plan_sample,
        SampleRequest,
        json_objects(
            None,
            {"include": include, "regions": regions, "times": increasing},
            process=process,
            truncation=truncation,
            **seeded,
        ),
    ),
    "features": (
        draws.plan_features,
        FeaturesRequest,
        json_objects(process=kernel_free_process, observations=positive_integers(MAX_OBSERVATIONS), **seeded)
        | json_objects(process=kernel_beta, **seeded),
    ),
    "moments": (moments.plan_moments, MomentsRequest, json_objects(None, {"regions": regions}, process=process)),
    "truncation": (
        levy_measure.plan_truncation,
        TruncationRequest,
        json_objects(process=process, truncation=truncation),
    ),
    "components": (
        levy_measure.plan_components,
        ComponentsRequest,
        json_objects(None, {"terms": positive_integers(9), "region": region}, process=kernel_free_process),
    ),
    "density": (
        levy_measure.plan_density,
        DensityRequest,
        json_objects(process=kernel_free_process, truncation=truncation, weights=fraction | positive),
    ),
    "characteristic": (
        moments.plan_characteristic,
        CharacteristicRequest,
        json_objects(process=kernel_free_process, region=region, u=frequency)
        | json_objects(process=kernel_beta, u=st.tuples(frequency, frequency).map(lambda u: [list(u)])),
    ),
    "posterior": (posterior.plan_posterior, PosteriorRequest, json_objects(process=kernel_free_process, data=data)),
}
# Many of these requests are correctly rejected, but rejecting all must fail the test. Typically 25% to 85% are
# accepted. Hypothesis uses constants from the loaded modules, so the fraction depends on the order of the tests.
MIN_ACCEPTED_FRACTION = dict.fromkeys(ROUTES, 0.1) | dict.fromkeys(("moments", "components", "characteristic"), 0.3)


def assert_no_unexpected_null(value, name=""):
    if isinstance(value, dict):
        for key, item in value.items():
            if key not in ("diagnostics", "alternatives"):
                assert_no_unexpected_null(item, key)
    elif isinstance(value, list):
        for item in value:
            assert_no_unexpected_null(item, name)
    else:
        assert value is not None or name in NULLABLE, name
        assert name not in ("weights", "variance", "mass", "rate", "exact") or value >= 0, name


def compute_response(route, body):
    """Return the response, or None if the request is rejected. A suggested request must be accepted."""
    planner, model, _ = ROUTES[route]
    try:
        job = plan_request(model, planner, body, CONTEXT)
    except Problem as problem:
        if "suggestion" not in problem.document:
            return None
        assert problem.document["suggestion"]["process"] == body["process"]  # noqa: PT017
        job = plan_request(model, planner, problem.document["suggestion"], CONTEXT)
    try:
        return json.loads(b"".join(job.chunks))
    except LevyError as error:
        assert isinstance(error, RUNTIME_ERRORS.get(route, ())), error  # noqa: PT017
        return None


def assert_response_is_valid(response, is_kernel):
    assert_no_unexpected_null(response)
    for diagnostics in (
        [response["diagnostics"], *response.get("alternatives", [])] if "diagnostics" in response else []
    ):
        # NaN would be written as null, so each null must have its reason.
        assert (diagnostics["expected_atoms"] is None) == (diagnostics["method"] == "complete")
        assert (diagnostics["missing_fraction"] is None) == diagnostics["method"].startswith("finite")
        assert (diagnostics["risk_bound"] is None) == diagnostics["method"].startswith("finite")
        assert (diagnostics["risk"] is None) == (
            diagnostics["method"] not in ("rounds", "ranked", "complete") or is_kernel
        )
        assert (
            min(diagnostics["expected_atoms"] or 0, diagnostics["missing_mass"], diagnostics["missing_variance"]) >= 0
        )
        assert 0 <= (diagnostics["missing_fraction"] or 0) <= 1 + 1e-12
        assert (diagnostics["risk"] or 0) <= (diagnostics["risk_bound"] or 0) * (1 + 1e-8) + 1e-250


@pytest.mark.parametrize("route", ROUTES)
def test_response_is_finite(route):
    accepted = []

    @settings(max_examples=int(os.environ.get("EXAMPLES", 100)))
    @given(ROUTES[route][2])
    def check_request(body):
        response = compute_response(route, json.loads(json.dumps(body)))
        accepted.append(response is not None)
        if response is not None:
            assert_response_is_valid(response, body["process"]["kind"] == "kernel_beta")

    check_request()
    assert sum(accepted) >= MIN_ACCEPTED_FRACTION[route] * len(accepted)
