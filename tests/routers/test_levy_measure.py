"""The truncation, moments, components, density and characteristic routes."""

import math

import pytest

from tests.routers.test_sample import BETA, GAMMA, KERNEL, LINEAR, PLANE
from tests.support import levy_reference as reference

STEP = {"kind": "step", "edges": [0.5], "values": [1, 8]}
PROCESSES = [BETA, GAMMA, BETA | {"discount": 0.3, "concentration": LINEAR}, GAMMA | {"discount": 0.3, "scale": STEP}]
TARGETS = [("tolerance", 1e-4), ("risk", 0.01), ("risk_bound", 0.01), ("expected_atoms", 500)]


@pytest.mark.parametrize("process", PROCESSES)
@pytest.mark.parametrize(("target", "value"), TARGETS)
def test_every_method_has_the_extreme_size_that_meets_the_target(post_json, process, target, value):
    response = post_json("truncation", process=process, truncation={target: value, "observations": 100})
    name, step = "missing_fraction" if target == "tolerance" else target, 1 if target == "expected_atoms" else -1
    methods = [result["method"] for result in response["alternatives"]]
    assert methods == ["ranked"] + ["stick_breaking"] * (process == BETA and target != "risk")
    for result in [response["diagnostics"], *response["alternatives"]]:
        assert result[name] <= value
        if result["rounds"] == 10**15 or result["threshold"] == 1e-50:
            continue
        size = (
            {"rounds": result["rounds"] + step}
            if result["rounds"]
            else {"threshold": result["threshold"] * (1 - step * 1e-8)}
        )
        adjacent = post_json(
            "truncation", process=process, truncation={"method": result["method"], "observations": 100} | size
        )
        assert adjacent["diagnostics"][name] > value
        assert adjacent["alternatives"] == []


def test_the_papers_comparison_with_stick_breaking(post_json):
    response = post_json("truncation", process=BETA, truncation={"expected_atoms": 300})
    ranked, stick_breaking = (result["missing_fraction"] for result in response["alternatives"])
    assert ranked < response["diagnostics"]["missing_fraction"] < math.exp(-300 / 50) * 1.11 < stick_breaking
    assert stick_breaking == pytest.approx((5 / 6) ** 30, rel=1e-13)


def test_the_risk_of_one_observation_equals_its_bound(post_json):
    result = post_json("truncation", process=BETA, truncation={"rounds": 10**12, "observations": 1})["diagnostics"]
    assert result["risk"] == pytest.approx(result["risk_bound"], rel=1e-13, abs=0)
    assert result["risk"] == pytest.approx(5e-11, rel=1e-9, abs=0)


def test_kernel_beta_counts_its_covariates_as_observations(post_json):
    result = post_json("truncation", process=KERNEL)["diagnostics"]
    assert (result["observations"], result["risk"]) == (3, None)
    assert result["risk_bound"] == pytest.approx(-math.expm1(-3e-5))


def test_moments_on_regions(post_json):
    process = GAMMA | {"base": PLANE, "scale": STEP | {"edges": 0}, "fixed_atoms": [{"mass": 2, "at": [0, 9]}]}
    response = post_json("moments", process=process, regions=[{"high": [0, 5]}, {"low": [0, 5]}, {}, {"low": [99, 0]}])
    assert [region["mean"] for region in response["regions"]] == pytest.approx([0.75, 6, 15.5, 0])
    assert response["regions"][3] == {"mean": 0, "variance": 0, "skewness": None, "excess_kurtosis": None}
    assert response["integration_error"] == 0


def test_pairwise_matrices_are_optional_and_null_outside_kernel_support(post_json):
    process = KERNEL | {"kernel": {"kind": "box", "decay": 1.5, "centers": {"kind": "choice", "values": 0}}}
    response = post_json("moments", process=process)
    assert response["regions"][0]["local"]["correlation"] == [[1, 1, None], [1, 1, None], [None] * 3]
    assert response["integration_error"] == 0
    assert "covariance" not in post_json("moments", process=process, pairwise=False)["regions"][0]["local"]


@pytest.mark.parametrize("process", PROCESSES)
def test_components_match_quadrature_and_sum_to_the_moments(post_json, process):
    region, is_gamma = {"low": 0.2, "high": 0.7}, process["kind"] == "gamma"
    (exact,) = post_json("moments", process=process, regions=[region])["regions"]
    for terms in [None, 3][: 1 + is_gamma]:
        response = post_json("components", process=process, rounds=4, terms=terms, region=region)
        rows = response["components"]
        assert [(row["round_index"], row["term_index"]) for row in rows] == [
            (k + is_gamma, h) for k in range(4) for h in (range(1, 4) if terms else [None])
        ]
        for name in ("mean", "variance"):
            assert sum(row[name] for row in rows) + response["remainder"][name] == pytest.approx(exact[name], rel=1e-11)
        truncation = {"method": "rounds", "rounds": 4} | ({"terms": 3} if terms else {})
        atoms = reference.integrate_process(
            process,
            lambda parameter, t, truncation=truncation: reference.retained_density(process, truncation, parameter, t),
            locations=(0.2, 0.7),
        )
        assert sum(row["rate"] for row in rows) == pytest.approx(atoms, rel=1e-9)


def test_the_finite_density_tends_to_the_indian_buffet(post_json):
    scaled_errors = []
    for count in (10**5, 10**7, 10**10):
        result = post_json(
            "density", process=BETA, truncation={"method": "finite_ibp", "atom_count": count}, weights=0.1
        )
        scaled_errors.append(abs(result["approximate"][0] / result["exact"][0] - 1) * count)
    assert result["exact"] == pytest.approx([50 * 0.9**4 / 0.1])
    assert scaled_errors[1] > 1
    assert scaled_errors == pytest.approx([scaled_errors[1]] * 3, rel=0.05)
    assert (
        post_json("density", process=BETA, truncation={"method": "stick_breaking"}, weights=0.1)["approximate"] is None
    )


def test_characteristic_on_a_region(post_json):
    response = post_json("characteristic", process=GAMMA, region={"high": 0.5}, u=0.7)
    assert complex(response["real"][0], response["imag"][0]) == pytest.approx((1 - 1.4j) ** -1.5, abs=1e-14)
    assert response["integration_error"] == 0
