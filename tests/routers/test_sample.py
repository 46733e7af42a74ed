"""The sample and features routes."""

import json
import re

import numpy as np
import pytest

BETA = {"kind": "beta", "mass": 10, "concentration": 5}
GAMMA = {"kind": "gamma", "mass": 3, "scale": 2}
FIXED = [{"mass": 0.6, "at": 0.3, "label": "oak"}, {"mass": 0.2, "at": 0.9}]
KERNEL = BETA | {"kind": "kernel_beta", "covariates": [0, 0.5, 1], "kernel": {"decay": 4}}
UNIT = {"kind": "uniform", "low": 0, "high": 1}
PLANE = {"kind": "normal", "mean": [0, 5], "std": 1}
LINEAR = {"kind": "linear", "knots": [0, 1], "values": [1, 8]}


def test_default_response(post_json):
    response = post_json("sample", process=BETA)
    (draw,) = response["draws"]
    assert set(response) == {"seed", "version", "diagnostics", "draws"}
    assert set(draw) == {"atoms", "weights", "total_mass"}
    assert (response["diagnostics"]["rounds"], response["diagnostics"]["missing_fraction"]) == (4_999_995, 1e-6)
    assert response["diagnostics"]["expected_atoms"] == pytest.approx(695.94, abs=0.01)
    assert len(draw["atoms"]) == len(draw["weights"])
    assert draw["total_mass"] == pytest.approx(sum(draw["weights"]), rel=1e-13)
    assert 0 <= response["seed"] < 10**15
    assert post_json("sample", process=BETA, seed=response["seed"]) == response


@pytest.mark.parametrize(
    ("process", "truncation", "extras"),
    [
        (BETA, {}, {"include": ["weights", "atoms", "log_weights", "round_index"], "times": [0.5]}),
        (GAMMA | {"fixed_atoms": FIXED}, {"rounds": 3, "terms": 2}, {"include": ["weights", "atoms", "term_index"]}),
        (BETA | {"concentration": LINEAR, "discount": 0.2}, {"method": "ranked", "threshold": 0.01}, {"times": 1}),
        (KERNEL | {"fixed_atoms": FIXED}, {"rounds": 9}, {"regions": [{"high": 0.5}]}),
        (BETA | {"base": PLANE, "fixed_atoms": [{"mass": 0.5}]}, {"method": "finite", "atom_count": 300}, {}),
    ],
)
def test_draw_depends_only_on_seed_and_index(post_json, process, truncation, extras):
    body = {"process": process, "truncation": truncation, "seed": 2**53 - 1}
    all_draws = post_json("sample", **body, draws=400)["draws"]
    for first, count in [(0, 1), (1, 7), (57, 200), (399, 1)]:
        subset = post_json("sample", **body, **extras, first_draw=first, draws=count)["draws"]
        for draw, expected in zip(subset, all_draws[first : first + count], strict=True):
            assert {"weights", "atoms", "total_mass"} <= draw.keys() & expected.keys()
            assert all(draw[name] == expected[name] for name in draw.keys() & expected.keys())
    masses = [draw["total_mass"] for draw in post_json("sample", **body, draws=400, include=[])["draws"]]
    assert masses == [draw["total_mass"] for draw in all_draws]
    assert len(set(masses)) > 390


@pytest.mark.parametrize("route", ["sample", "features"])
def test_draws_with_large_indices_are_reproducible(post_json, route):
    body = {"process": GAMMA, "seed": 5} | ({"observations": 20} if route == "features" else {})
    three = post_json(route, **body, first_draw=10**15 - 2, draws=3)["draws"]
    assert post_json(route, **body, first_draw=10**15)["draws"] == three[2:] != three[1:2]


def test_region_masses_and_paths_match_the_atoms(post_json):
    regions, times = [{"low": 0.3}, {"high": 0.3}, {"low": 0.1, "high": 0.9}, {"low": 5}], [-1, 0.3, 0.7, 2]
    response = post_json(
        "sample", process=BETA | {"fixed_atoms": FIXED, "base": UNIT}, draws=3, regions=regions, times=times
    )
    assert response["labels"] == ["oak", ""]
    for draw in response["draws"]:
        atoms, weights = np.array(draw["atoms"]), np.array(draw["weights"])
        inside = [(atoms > region.get("low", -9)) & (atoms <= region.get("high", 9)) for region in regions]
        assert draw["region_mass"] == pytest.approx([weights[mask].sum() for mask in inside], rel=1e-12)
        assert draw["cumulative_mass"] == pytest.approx([weights[atoms <= t].sum() for t in times], rel=1e-12)
        assert draw["survival"] == pytest.approx([np.prod(1 - weights[atoms <= t]) for t in times], rel=1e-11)


def test_ranked_atoms_are_largest_first_after_the_fixed_ones(post_json):
    truncation = {"method": "ranked", "threshold": 0.02}
    for draw in post_json("sample", process=GAMMA | {"fixed_atoms": FIXED}, truncation=truncation, draws=50)["draws"]:
        assert draw["atoms"][:2] == [0.3, 0.9]
        assert draw["weights"][2:] == sorted((weight for weight in draw["weights"][2:] if weight > 0.02), reverse=True)


def test_points_are_lists_where_the_request_has_lists(post_json):
    process = KERNEL | {"base": PLANE, "covariates": [[0], [1]]}
    (draw,) = post_json("sample", process=process, regions=[{"low": [0, 5]}, {}])["draws"]
    atoms, local = np.array(draw["atoms"]), np.array(draw["local_weights"])
    assert (atoms.shape, np.shape(draw["centers"]), local.shape) == ((len(atoms), 2), (len(atoms), 1), (2, len(atoms)))
    quadrant = local[:, (atoms > [0, 5]).all(axis=1)].sum(axis=1)
    assert np.array(draw["local_region_mass"]) == pytest.approx(np.column_stack([quadrant, draw["local_mass"]]))


def test_a_draw_may_have_no_atoms(post_json):
    include = ["atoms", "weights", "local_weights", "local_correlation"]
    (draw,) = post_json("sample", process=KERNEL | {"mass": 1e-50}, include=include)["draws"]
    assert (draw["weights"], draw["local_weights"], draw["total_mass"]) == ([], [[], [], []], 0)
    assert draw["local_correlation"] == [[None] * 3] * 3


def test_draw_spanning_several_chunks_is_complete(post_json):
    process = KERNEL | {"mass": 600, "base": PLANE}
    for draw in post_json("sample", process=process, draws=2)["draws"]:
        assert np.shape(draw["atoms"]) == (len(draw["weights"]), 2)
        assert np.sum(draw["local_weights"], axis=1) == pytest.approx(draw["local_mass"], rel=1e-12)


def test_features_on_a_grid_of_covariates(post_json):
    grid = [[i / 63, j / 63] for i in range(64) for j in range(64)]
    process = KERNEL | {"covariates": grid, "kernel": {"kind": "box", "decay": 5}}
    (draw,) = post_json("features", process=process, seed=1)["draws"]
    distances = np.linalg.norm(np.array(grid)[draw["row"]] - np.array(draw["centers"])[draw["column"]], axis=1)
    assert draw["shape"] == [4096, len(draw["weights"])]
    assert "value" not in draw
    assert 0.19 < distances.max() <= 0.2


def test_fixed_atoms_keep_specified_center_and_decay(post_json):
    atoms = [{"mass": 0.9, "center": 0.25, "decay": 2}, {"mass": 0.9, "center": 7}, {"mass": 0.9, "decay": 0}]
    process = KERNEL | {"fixed_atoms": atoms}
    for route, fields in (("sample", {"truncation": {"rounds": 2}}), ("features", {})):
        draws = post_json(route, process=process, draws=40, seed=1, **fields)["draws"]
        assert all(draw["centers"][:2] == [0.25, 7] and draw["decays"][:4] == [2, 4, 0, 4] for draw in draws)
        assert {draw["centers"][2] for draw in draws} == {0, 0.5, 1}
    # Every kernel value is negligible for a centre at 7.
    assert not any(1 in draw["column"] for draw in draws)
    (draw,) = post_json("sample", process=process)["draws"]
    kernel_values = np.exp(-2 * np.abs(np.array(KERNEL["covariates"]) - 0.25))
    assert np.array(draw["local_weights"])[:, 0] == pytest.approx(draw["weights"][0] * kernel_values)


def test_times_beyond_the_default_base_are_rejected_with_a_valid_hint(post_json, post_expecting_error):
    posterior = post_json("posterior", process=GAMMA, data={"totals": []})["process"]
    for process, method in ((GAMMA, "rounds"), (posterior, "complete")):
        body = {"times": [1, 5, 10], "include": [], "truncation": {"method": method}, "seed": 1}
        problem = post_expecting_error("sample", process=process, **body)
        assert problem["errors"][0]["pointer"] == "/times/1"
        base = json.loads(re.search(r"\{.*\}", problem["detail"])[0])
        (draw,) = post_json("sample", process=process | {"base": base}, **body)["draws"]
        assert (np.diff(draw["cumulative_mass"]) > 0).all()


def test_method_complete_reports_no_loss_and_gives_no_atoms(post_json):
    response = post_json(
        "sample", process=BETA | {"discount": 0.9}, truncation={"method": "complete", "observations": 9}
    )
    assert set(response["draws"][0]) == {"total_mass"}
    losses = dict.fromkeys(("missing_mass", "missing_variance", "missing_fraction", "risk", "risk_bound"), 0)
    assert response["diagnostics"].items() >= (losses | {"method": "complete", "expected_atoms": None}).items()


@pytest.mark.parametrize("concentration", [5, LINEAR, {"kind": "step", "edges": [0.5], "values": [1, 8]}])
def test_largest_atoms_are_independent_of_requested_outputs(post_json, concentration):
    body = {"process": BETA | {"concentration": concentration, "fixed_atoms": FIXED}, "draws": 30, "seed": 1}
    body["truncation"] = {"method": "ranked", "atom_count": 7}
    minimal = post_json("sample", **body, include=["weights"])["draws"]
    full = post_json("sample", **body, include=["atoms", "weights", "log_weights"], times=[0.5])["draws"]
    assert [draw["weights"] for draw in minimal] == [draw["weights"] for draw in full]
    assert all(len(draw["atoms"]) == 9 and (np.diff(draw["weights"][2:]) <= 0).all() for draw in full)
