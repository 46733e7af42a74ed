"""Stored responses for examples/plots.csv remain valid input. Format 1 is release 0.1's, and format 2 is 0.3's."""

import json
from pathlib import Path

import pytest


@pytest.fixture(params=["format_1", "format_2"])
def stored(request):
    directory = Path(__file__).parent / request.param
    return {name: json.loads((directory / f"{name}.json").read_text()) for name in ("tally", "fit", "posterior")}


def test_stored_tally_gives_the_stored_fit(post_json, stored):
    fit = post_json("fit", **stored["tally"])
    assert fit["log_likelihood"] == pytest.approx(stored["fit"]["log_likelihood"])
    for name, interval in fit["intervals"].items():
        assert interval["low"] < interval["estimate"] == pytest.approx(stored["fit"]["process"][name], rel=1e-3)
        if "intervals" in stored["fit"]:
            assert interval == pytest.approx(stored["fit"]["intervals"][name], rel=1e-3)


def test_stored_tally_is_forecast_with_all_its_fields(post_json, stored):
    data = stored["tally"]["data"]
    forecast = post_json("forecast", **stored["tally"])
    assert (forecast["sample_size"], forecast["seen"]) == (data["observations"], len(data["labels"]))
    assert post_json("forecast", **stored["tally"], unit="individuals")["sample_size"] == sum(data["totals"])
    incidences_only = post_json("forecast", data={name: data[name] for name in ("observations", "incidences")})
    assert (forecast != incidences_only) == ("by_observation" in data)


def test_stored_fit_is_accepted_by_forecast_and_sample(post_json, post_expecting_error, stored):
    tally, fit = stored["tally"], stored["fit"]
    assert post_json("forecast", **tally, **fit) == post_json("forecast", **tally)
    assert post_json("sample", **fit, truncation={"rounds": 3})["draws"]
    if "covariance" in fit:
        assert post_json("forecast", **fit)["basis"] == "fit"
    else:
        assert "Send it with the data" in post_expecting_error("forecast", **fit)["detail"]


def test_stored_posterior_equals_the_current_posterior(post_json, stored):
    current = post_json("posterior", **stored["tally"], **stored["fit"])
    atoms = stored["posterior"]["process"]["fixed_atoms"]
    assert current["process"]["fixed_atoms"] == [atom | {"mass": pytest.approx(atom["mass"])} for atom in atoms]
    expected = post_json("moments", **current)["regions"][0]
    assert post_json("moments", **stored["posterior"])["regions"][0] == pytest.approx(expected)


def test_stored_posterior_keeps_every_atom_as_a_prior(post_json, stored):
    posterior = stored["posterior"]
    labels = [atom["label"] for atom in posterior["process"]["fixed_atoms"]]
    assert labels == stored["tally"]["data"]["labels"]
    updated = post_json("posterior", **posterior, **stored["tally"])["process"]
    assert [atom["label"] for atom in updated["fixed_atoms"]] == labels
    assert updated.get("base") == posterior["process"].get("base")
    assert post_json("sample", **posterior, truncation={"rounds": 3})["labels"] == labels
    assert post_json("features", **posterior, observations=2)["labels"] == labels
    assert post_json("forecast", **posterior)["seen"] == len(labels)
