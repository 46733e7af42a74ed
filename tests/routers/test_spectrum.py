import numpy as np
import pytest
from scipy.special import betaln, gammaln

INCIDENCES = [9, 9, 7, 4, 4, 3, 2, 2, 2, 1, 1, 1, 1, 1]
# Unsorted, with the monomorphic class and an empty class, as site frequency spectra are often written.
SPECTRUM = {"frequencies": [0, 9, 1, 2, 3, 4, 5, 7], "feature_counts": [500, 2, 5, 3, 1, 2, 0, 1]}
KNOWN_PROCESS = {"kind": "beta", "mass": 6, "concentration": 3}


@pytest.mark.parametrize(("route", "fields"), [("fit", {}), ("forecast", {}), ("forecast", {"process": KNOWN_PROCESS})])
def test_spectrum_is_equivalent_to_incidences(post_json, route, fields):
    expected = post_json(route, data={"observations": 10, "incidences": INCIDENCES}, **fields)
    assert post_json(route, data={"observations": 10, "spectrum": SPECTRUM}, **fields) == expected


def test_spectrum_without_observations_is_equivalent_to_totals(post_json):
    expected = post_json("forecast", data={"totals": INCIDENCES})
    assert post_json("forecast", data={"spectrum": SPECTRUM}) == expected
    assert post_json("forecast", data={"observations": 47, "spectrum": SPECTRUM}, unit="individuals") == expected


def test_spectrum_of_46_million_variants_recovers_its_process(post_json):
    size, discount, strength = 100_000, 0.45, 0.8
    r = np.arange(1, size + 1)
    log_binomials = gammaln(size + 1) - gammaln(r + 1) - gammaln(size - r + 1)
    unit_spectrum = np.exp(log_binomials + betaln(r - discount, size - r + strength) - betaln(1 - discount, strength))
    mass = 46e6 / unit_spectrum.sum()
    feature_counts = np.random.default_rng(1).poisson(mass * unit_spectrum)
    data = {"observations": size, "spectrum": {"frequencies": r.tolist(), "feature_counts": feature_counts.tolist()}}

    intervals = post_json("fit", data=data, level=0.999)["intervals"]
    for name, value in {"mass": mass, "concentration": strength - discount, "discount": discount}.items():
        assert intervals[name]["low"] < value < intervals[name]["high"] < intervals[name]["low"] + 0.05 * value

    forecast = post_json("forecast", data=data, more=size)
    rates = np.exp(betaln(1 - discount, strength + np.arange(size, 2 * size)) - betaln(1 - discount, strength))
    assert forecast["seen"] == feature_counts.sum()
    assert forecast["forecast"][0]["new_features"] == pytest.approx(mass * rates.sum(), rel=0.005)


def make_data(frequencies, feature_counts, **fields):
    return {"spectrum": {"frequencies": frequencies, "feature_counts": feature_counts}} | fields


@pytest.mark.parametrize(
    ("route", "body", "pointer", "message"),
    [
        ("forecast", {"data": make_data([1, 2], [5])}, "/data/spectrum/feature_counts", "Give 2"),
        ("forecast", {"data": make_data([0.1, 0.2], [5, 2])}, "/data/spectrum/frequencies/0", "proportion"),
        ("forecast", {"data": make_data([1, 2], [0.7, 0.3])}, "/data/spectrum/feature_counts/0", "proportion"),
        ("forecast", {"data": make_data([2, 1, 2], [5, 9, 5])}, "/data/spectrum/frequencies/2", "repeated"),
        ("forecast", {"data": make_data([1, 9], [5, 2], observations=5)}, "/data/spectrum/frequencies/1", "exceeds"),
        ("forecast", {"data": make_data([1, 2], [1e9, 2], observations=5)}, "/data/spectrum/feature_counts", "limit"),
        ("forecast", {"data": make_data([1, 1000], [5, 2e6])}, "/data/spectrum", "add observations"),
        ("forecast", {"data": make_data([1, 2], [5, 2], totals=[1])}, "/data/totals", "Omit one"),
        (
            "forecast",
            {"data": make_data([1, 2], [5, 2], observations=5), "unit": "individuals"},
            "/data/observations",
            "sums to 9",
        ),
        ("fit", {"data": make_data([1, 2], [5, 2])}, "/data/observations", "Add observations"),
        (
            "posterior",
            {"data": make_data([1, 2], [5, 2], observations=5), "process": KNOWN_PROCESS},
            "/data/spectrum",
            "does not identify features",
        ),
        (
            "posterior",
            {"data": make_data([1, 2], [5, 2]), "process": {"kind": "gamma", "mass": 2}},
            "/data/spectrum",
            "does not identify features",
        ),
    ],
)
def test_invalid_spectrum_is_rejected_with_its_cause(post_expecting_error, route, body, pointer, message):
    (error,) = post_expecting_error(route, **body)["errors"]
    assert error["pointer"] == pointer
    assert message in error["detail"]
