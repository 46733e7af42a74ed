"""A new law needs only a `Law`, a row in the method registry and a process model (docs/development)."""

import math
from typing import Literal

import numpy as np
import pytest
from fastapi import APIRouter
from fastapi.testclient import TestClient
from pydantic import create_model
from scipy import stats
from scipy.special import gammainc, poch

from app.engine.numerics.variates import sample_gamma_weights
from app.engine.processes.laws.law import ConjugateUpdate, Law
from app.engine.processes.laws.observations import Poisson
from app.engine.processes.truncation.largest_atoms import LargestAtoms
from app.engine.processes.truncation.registry import METHODS
from app.engine.processes.truncation.rounds import TemperedRounds
from app.engine.processes.truncation.weight_threshold import WeightThreshold
from app.main import create_app
from app.routers import draws, levy_measure, moments, posterior
from app.schemas.common.base import ResponseModel
from app.schemas.process.kinds import ProcessModel
from app.schemas.process.parameter_functions import Parameter
from app.serving.operations import operation
from app.settings import Settings
from tests.support.statistical_assertions import assert_mean, assert_uniform


class InverseGaussianLaw(Law):
    """ν(dp) = p^(−3/2) e^(−λp) dp / √π. Its parameter, the tilt λ, is not a scale and has a new name."""

    name = "inverse Gaussian"
    parameter_name = "tilt"
    observation = Poisson()
    max_frequency = math.inf

    def log_hazard_density(self, hazard, parameter):
        return -1.5 * np.log(hazard) - parameter * hazard - math.log(math.pi) / 2

    def cumulant(self, order, parameter):
        return poch(0.5, order - 1) * parameter ** (0.5 - order)

    def compute_cumulant_fraction_below(self, order, weight, parameter):
        return gammainc(order - 0.5, parameter * weight)

    def compute_amplitude(self, parameter):
        return np.sqrt(parameter)

    def compute_hazard_scale(self, parameter):
        return 1 / parameter

    def compute_feature_count(self, observation_count, parameter):
        return 2 * (np.sqrt(parameter + observation_count) - np.sqrt(parameter))

    def compute_conjugate_update(self, parameter, observation_count, prior_masses, statistics):
        prior = np.append(prior_masses, np.full(len(statistics) - len(prior_masses), -0.5))
        return ConjugateUpdate(1.0, parameter + observation_count, prior + statistics)

    def compute_exponent_slope(self, u, rule, refinement):
        return -self.compute_feature_count(-1j * u[:, None], rule.nodes) @ rule.weights / u

    def compute_fixed_cumulants(self, mass, parameter):
        return np.stack([mass * math.gamma(order) / parameter**order for order in range(1, 5)])

    def compute_fixed_presence(self, mass, parameter):
        return 1 - (1 + 1 / parameter) ** -mass

    def compute_fixed_characteristic(self, u, mass, parameter, refinement):
        return (1 - 1j * u[:, None] / parameter) ** -mass

    def sample_fixed_weights(self, rng, mass, parameter, count):
        return sample_gamma_weights(rng, mass, -np.log(parameter), count)


class InverseGaussianProcess(ProcessModel):
    kind: Literal["inverse_gaussian"]
    tilt: Parameter
    discount: Literal[0.5] = 0.5

    def build(self):
        return self._build(InverseGaussianLaw(self.discount))


PROCESS = {"kind": "inverse_gaussian", "mass": 3, "tilt": 4}
# SciPy's form of the inverse Gaussian law with mean 3/√4 and shape 2 · 3².
TOTAL = stats.invgauss(1.5 / 18, scale=18)


def make_planner_for_new_process(planner):
    """Simulate adding the model to AnyProcess, which a test cannot do to classes that are already built."""

    def plan_request(request, context):
        return planner(request, context)

    base = planner.__annotations__["request"]
    request_model = create_model("Request", __base__=base, process=(InverseGaussianProcess, ...))
    plan_request.__annotations__ = {"request": request_model}
    return plan_request


@pytest.fixture(scope="module")
def client():
    router, app = APIRouter(), create_app(Settings())
    planners = {
        "sample": draws.plan_sample,
        "features": draws.plan_features,
        "moments": moments.plan_moments,
        "characteristic": moments.plan_characteristic,
        "components": levy_measure.plan_components,
        "posterior": posterior.plan_posterior,
    }
    for route, planner in planners.items():
        operation(router, f"/v1/{route}", ResponseModel)(make_planner_for_new_process(planner))
    app.include_router(router, prefix="/new")
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(METHODS, InverseGaussianLaw, (TemperedRounds, WeightThreshold, LargestAtoms))
        yield TestClient(app, base_url="http://127.0.0.1/new")


@pytest.fixture
def post_json(client):
    return lambda route, **body: client.post(f"/v1/{route}", json=body).raise_for_status().json()


@pytest.mark.parametrize(
    "truncation",
    [{"tolerance": 0.01}, {"method": "ranked", "tolerance": 0.01}, {"method": "ranked", "atom_count": 600}],
)
def test_total_mass_is_inverse_gaussian(post_json, truncation):
    response = post_json("sample", process=PROCESS, truncation=truncation, draws=10_000, include=[], seed=1)
    totals = np.array([draw["total_mass"] for draw in response["draws"]])
    assert_uniform(TOTAL.cdf(totals + response["diagnostics"]["missing_mass"]))


def test_moments_characteristic_function_and_components(post_json):
    (moments_document,) = post_json("moments", process=PROCESS)["regions"]
    assert list(moments_document.values()) == pytest.approx(TOTAL.stats("mvsk"))
    assert post_json("characteristic", process=PROCESS, u=2)["real"] == pytest.approx(
        [TOTAL.expect(lambda x: np.cos(2 * x))]
    )
    decomposition = post_json("components", process=PROCESS)
    assert sum(row["variance"] for row in [*decomposition["components"], decomposition["remainder"]]) == pytest.approx(
        TOTAL.var()
    )


def test_posterior_updates_the_tilt_and_is_a_valid_request(post_json):
    data = {"observations": 5, "labels": ["oak", "ash"], "incidences": [3, 1], "totals": [7, 1]}
    response = post_json("posterior", process=PROCESS, data=data)
    atoms = [{"mass": 6.5, "label": "oak"}, {"mass": 0.5, "label": "ash"}]
    assert response == {"process": PROCESS | {"tilt": 9, "discount": 0.5, "fixed_atoms": atoms}}
    assert post_json("posterior", **response, data=data)["process"]["fixed_atoms"][0]["mass"] == 13.5
    matrices = post_json("features", **response, observations=1, draws=5000, seed=1)["draws"]
    assert_mean([sum(matrix["value"]) for matrix in matrices], 3 / 3 + 7 / 9)


def test_error_points_to_the_tilt(client):
    varying = PROCESS | {"tilt": {"kind": "step", "edges": [0.5], "values": [1, 2]}}
    problem = client.post("/v1/posterior", json={"process": varying, "data": {"totals": [1]}}).json()
    assert problem["errors"][0]["pointer"] == "/process/tilt"
