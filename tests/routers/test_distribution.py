"""/v1/distribution against closed forms in mpmath, against other exact laws, and against draws."""

import csv
import io
from itertools import accumulate
from operator import mul

import mpmath
import numpy as np
import pyarrow as pa
import pytest
from mpmath import mpf
from scipy import special, stats

from tests.support.factories import sample_draws
from tests.support.statistical_assertions import compute_z_limit

LINEAR = {"kind": "linear", "knots": [0, 1], "values": [2, 7]}
ATOMS = [{"mass": 0.6, "at": 0.3}, {"mass": 0.6, "at": 0.4}, {"mass": 0.05, "at": 0.9}]


@pytest.fixture(autouse=True)
def _set_mpmath_precision():
    with mpmath.workdps(60):
        yield


@pytest.fixture
def post_distribution(post_json):
    def post(kind, mass, at=(), probabilities=(), region=None, **fields):
        process = {"kind": kind, "mass": mass} | fields
        query = {"at": [float(x) for x in at], "probabilities": list(probabilities), "regions": [region or {}]}
        response = post_json("distribution", process=process, **query)
        assert response["integration_error"] <= 1e-6
        return response["regions"][0] | {"error": response["integration_error"]}

    return post


def assert_matches_closed_form(result, cdf, exceedance):
    assert result["error"] == 0
    for name, expected in (("cdf", cdf), ("exceedance", exceedance)):
        assert result[name] == pytest.approx([float(value) for value in expected], rel=1e-9, abs=1e-305)


def assert_within_error(result, cdf):
    cdf = np.array(cdf, dtype=float)
    assert np.abs([result["cdf"] - cdf, result["exceedance"] - (1 - cdf)]).max() <= result["error"]


def invert_talbot(transform, x, node_count=36):
    """Invert a Laplace transform on the fixed contour of Abate and Valkó (2004)."""
    radius = 2 * node_count / (5 * mpf(x))
    total = mpmath.exp(radius * x) * transform(radius) / 2
    for angle in (mpmath.pi * k / node_count for k in range(1, node_count)):
        cotangent = mpmath.cot(angle)
        z = radius * angle * (cotangent + 1j)
        total += mpmath.exp(z * x) * transform(z) * (1 + 1j * (angle + (angle * cotangent - 1) * cotangent))
    return total.real * radius / node_count


def compute_gamma_tails(shape, x):
    """Return the CDF and survival function. At large shapes mpmath's series fail, so integrate the smaller tail."""
    shape, x = mpf(shape), mpf(x)
    if shape < 1e3:
        return mpmath.gammainc(shape, 0, x, regularized=True), mpmath.gammainc(shape, x, regularized=True)
    step = mpmath.sign(x - shape + 0.5) / (abs(1 - shape / x) + shape**-0.5)
    integral = mpmath.fp.quad(
        lambda t: float(mpmath.exp((shape - 1) * mpmath.log1p(t * step / x) - t * step)), [0, 3, 12, 50]
    )
    tail = abs(step) * integral * mpmath.exp((shape - 1) * mpmath.log(x) - x - mpmath.loggamma(shape))
    return (tail, 1 - tail) if step < 0 else (1 - tail, tail)


@pytest.mark.parametrize("shape", [1e-40, 0.003, 2.5, 400, 9e4, 2e5, 1e9])
def test_gamma_including_far_tails(post_distribution, shape):
    levels = [1e-250, 1e-12, 0.3, 1 - 1e-12]
    quantiles = post_distribution("gamma", shape, probabilities=levels, scale=0.3)["quantiles"]
    at = [x for x in quantiles if x] + [0.3 * (shape + 30 * shape**0.5 + 100)] + [1e-300] * (shape < 3)
    result = post_distribution("gamma", shape, at, scale=0.3)
    assert_matches_closed_form(result, *zip(*(compute_gamma_tails(shape, mpf(x) / 0.3) for x in at), strict=True))
    for level, x in zip(levels, quantiles, strict=True):
        low, high = (
            compute_gamma_tails(shape, max(x, 2.3e-308) / mpf(0.3) * (1 + offset))[0] for offset in (-1e-9, 1e-9)
        )
        assert (low <= level or x == 0) and level <= high  # noqa: PT018


@pytest.mark.parametrize(("mass", "scale"), [(1e-12, 1), (0.01, 4), (3, 0.3), (1e6, 2)])
def test_inverse_gaussian_including_far_tails(post_distribution, mass, scale):
    levels = [1e-200, 0.2, 0.9, 1 - 1e-14]
    at = post_distribution("gamma", mass, probabilities=levels, scale=scale, discount=0.5)["quantiles"]
    at.append(at[-1] + 60 * scale)
    mean, shape = mass * mpmath.sqrt(scale), 2 * mpf(mass) ** 2
    roots = [(mpmath.sqrt(shape / x) * (x / mean - 1), mpmath.sqrt(shape / x) * (x / mean + 1)) for x in at]
    terms = [(a, mpmath.exp(2 * shape / mean) * mpmath.ncdf(-b)) for a, b in roots]
    cdf, exceedance = (
        [mpmath.ncdf(a) + reflected for a, reflected in terms],
        [mpmath.ncdf(-a) - reflected for a, reflected in terms],
    )
    assert_matches_closed_form(post_distribution("gamma", mass, at, scale=scale, discount=0.5), cdf, exceedance)
    assert [*cdf[:3], exceedance[3]] == pytest.approx([*levels[:3], 1 - levels[3]], rel=1e-9, abs=0)


@pytest.mark.parametrize("mass", [1e-12, 0.05, 1, 2.5, 40])
def test_dickman_on_both_sides_of_its_first_singularity(post_distribution, mass):
    mass = mpf(mass)
    constant = mpmath.exp(-mpmath.euler * mass) / mpmath.gamma(mass + 1)
    cdf_below_one = [constant * x**mass for x in (1e-5, 0.5, 1)]
    assert_matches_closed_form(
        post_distribution("beta", float(mass), [1e-5, 0.5, 1]), cdf_below_one, [1 - value for value in cdf_below_one]
    )
    # On 1..2, from x F′(x) = γ (F(x) − F(x − 1)).
    at = [1 + 1e-9, 1.3, 2]
    cdf_above_one = [constant * x**mass * (1 - mass * mpmath.betainc(mass + 1, 0, 0, 1 - 1 / mpf(x))) for x in at]
    assert_within_error(post_distribution("beta", float(mass), at), cdf_above_one)


def test_regions_and_fixed_atoms_keep_closed_forms(post_distribution):
    step = {"kind": "step", "edges": [0.5], "values": [2, 9]}
    result = post_distribution("gamma", 4, [1e-9, 300], region={"high": 0.5}, scale=step, fixed_atoms=ATOMS)
    assert_matches_closed_form(result, *zip(*(compute_gamma_tails(3.2, x / 2) for x in (1e-9, 300)), strict=True))
    single_atom = [{"mass": 0.25, "at": 7}]
    result = post_distribution(
        "beta", 1, [1e-30, 0.999, 2], region={"low": 5}, concentration=4, fixed_atoms=single_atom
    )
    assert_matches_closed_form(result, [3e-30, 1 - 1e-9, 1], [1, (1 - 0.999) ** 3, 0])
    empty = post_distribution("beta", 1, [-1, 0, 1], [0.5], region={"low": 5})
    assert empty == {"cdf": [0, 1, 1], "exceedance": [1, 0, 0], "quantiles": [0], "error": 0}


@pytest.mark.parametrize("mass", [1e-3, 0.3, 4])
def test_finitely_many_uniform_atoms(post_distribution, mass):
    def compute_irwin_hall_cdf(n, x):
        return sum(
            (-1) ** k * mpmath.binomial(n, k) * mpf(x - k) ** n for k in range(min(n, int(x)) + 1)
        ) / mpmath.factorial(n)

    at, counts = [0, 1e-200, 0.3, 1, 2 - 1e-7, 2, 5.5], stats.poisson(2 * mass)
    result = post_distribution("beta", mass, at, [np.exp(-2 * mass) * 0.999], concentration=2, discount=-1)
    assert_within_error(result, [sum(counts.pmf(n) * compute_irwin_hall_cdf(n, x) for n in range(50)) for x in at])
    assert result["cdf"][0] == pytest.approx(np.exp(-2 * mass), rel=1e-12)
    assert result["quantiles"] == [0]


@pytest.mark.parametrize(("mass", "concentration"), [(1, 1e-12), (3, 1e-45), (200, 1e-20)])
def test_a_vanishing_concentration_is_a_poisson_count(post_distribution, mass, concentration):
    """At n itself, the n atoms' total distance from 1 exceeds the sum of the small atoms with probability n/(n + γ)."""
    count = stats.poisson(mass)
    result = post_distribution("beta", mass, [mass - 0.5, mass, mass + 1e-9], concentration=concentration)
    assert_within_error(result, count.cdf(mass - 1) + count.pmf(mass) * np.array([0, 0.5, 1]))


@pytest.mark.parametrize(
    ("kind", "mass", "parameter", "discount"),
    [
        ("gamma", 0.001, 1, 0.001),
        ("gamma", 2, 3, 0.3),
        ("gamma", 0.2, 1, 0.6),
        ("beta", 0.01, 3, 0),
        ("beta", 0.5, 0.2, 0.4),
    ],
)
def test_against_talbot_inversion(post_distribution, kind, mass, parameter, discount):
    s, strength, at = mpf(discount or 1e-25), mpf(parameter) + discount, [1e-200, 0.1, 0.7][discount > 0.01 :]

    def exponent(z):
        if kind == "gamma":
            return ((1 / mpf(parameter) + z) ** s - mpf(parameter) ** -s) / s
        # Below 1, the CDF is independent of the Lévy density above 1, so transform its Taylor series.
        series = 1 + sum(accumulate(((k - s) * (k + 1 - strength) / (k + 1) / z for k in range(40)), mul))
        return (mpmath.gamma(strength + 1 - s) / mpmath.gamma(strength) * z**s * series - (strength - s)) / s

    at = at[:-1] if kind == "beta" else at
    expected = [invert_talbot(lambda z: mpmath.exp(-mass * exponent(z)) / z, x) for x in at]
    fields = {"scale" if kind == "gamma" else "concentration": parameter, "discount": discount}
    assert_within_error(post_distribution(kind, mass, at, **fields), expected)


def test_a_linear_scale_against_talbot_inversion(post_distribution):
    def transform(z):
        antiderivatives = [(1 + scale * z) * mpmath.log(1 + scale * z) / z - scale for scale in (2, 4.5)]
        return (
            mpmath.exp(-3 * (antiderivatives[1] - antiderivatives[0]) / 5)
            * (1 + 3.5 * z) ** -0.6
            * (1 + 4 * z) ** -0.6
            / z
        )

    result = post_distribution("gamma", 3, [0.1, 6, 70], region={"high": 0.5}, scale=LINEAR, fixed_atoms=ATOMS)
    assert_within_error(result, [invert_talbot(transform, x) for x in (0.1, 6, 70)])


@pytest.mark.parametrize("mass", [1e9, 1e12, 1e15, 1e40])
def test_huge_masses_follow_their_edgeworth_series(post_distribution, mass):
    at = mass + np.array([-2, 0, 1]) * np.sqrt(mass / 2)
    z, skewness = (at - mass) / np.sqrt(mass / 2), (1 / 3) / (0.5**1.5 * np.sqrt(mass))
    result = post_distribution("beta", mass, at)
    expected = stats.norm.cdf(z) - skewness / 6 * (z * z - 1) * stats.norm.pdf(z)
    assert result["cdf"] == pytest.approx(expected, abs=result["error"] + 0.1 / mass)


@pytest.mark.parametrize(
    "fields",
    [
        {"kind": "beta", "mass": 2, "concentration": LINEAR, "discount": 0.3, "fixed_atoms": ATOMS},
        {"kind": "beta", "mass": 5, "concentration": 0.05, "fixed_atoms": ATOMS},
        {"kind": "beta", "mass": 30, "concentration": 1, "discount": 0.9999},
        {"kind": "beta", "mass": 8, "concentration": 320, "discount": -300},
        {"kind": "beta", "mass": 8, "concentration": LINEAR | {"values": [200, 300]}, "discount": -100},
        {"kind": "beta", "mass": 500, "concentration": 0.01},
        {"kind": "gamma", "mass": 0.2, "scale": LINEAR, "discount": 0.8, "fixed_atoms": ATOMS},
    ],
    ids=str,
)
def test_against_draws(post_json, fields):
    levels, regions = np.array([0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99]), [{"low": 0.1, "high": 0.8}]
    (result,) = post_json("distribution", process=fields, probabilities=levels.tolist(), regions=regions)["regions"]
    (masses,) = sample_draws(50_000, process=fields, regions=regions, truncation={"method": "complete"})["region_mass"]
    limit = compute_z_limit(2 * len(levels)) * np.sqrt(levels * (1 - levels) / len(masses))
    assert ((masses[:, None] < np.multiply(result["quantiles"], 1 - 1e-14)).mean(axis=0) < levels + limit).all()
    assert ((masses[:, None] <= result["quantiles"]).mean(axis=0) > levels - limit).all()


@pytest.mark.parametrize("mass", [1e-47, 1e-20])
def test_a_tiny_mass_near_discount_one_is_a_landau_peak(post_distribution, mass):
    """A stable law of index near 1, whose tempering lies far beyond its peak."""
    gap, levels = 2.0**-23, [0.1, 0.5, 0.9]
    result = post_distribution("gamma", mass, probabilities=levels, discount=1 - gap)["quantiles"]
    scaled_differences = np.diff(result) / (gap * mass * np.pi / 2)
    assert scaled_differences == pytest.approx(np.diff(stats.landau.ppf(levels)), rel=1e-4)


def test_kernel_beta_returns_the_distribution_of_its_weights(post_distribution):
    kernel = {"covariates": [0, 1], "kernel": {"decay": 3}}
    assert post_distribution("kernel_beta", 2, [0.5, 3], [0.9], **kernel) == post_distribution(
        "beta", 2, [0.5, 3], [0.9]
    )


def test_tails_are_monotone_and_free_of_noise(post_distribution):
    result = post_distribution("beta", 10, np.linspace(60, -1, 300), concentration=5)
    assert (np.diff(result["cdf"]) <= 0).all()
    assert (result["exceedance"][0], result["cdf"][-10]) == (0, 0)


def test_tables_match_the_json_response(client):
    body = {
        "process": {"kind": "gamma", "mass": 2},
        "at": [1],
        "probabilities": [0.1, 0.9],
        "regions": [{}, {"low": 0.5}],
    }
    first, second = client.post("/v1/distribution", json=body).json()["regions"]
    table = pa.ipc.open_stream(client.post("/v1/distribution?format=arrow", json=body).content).read_all().to_pydict()
    assert table["region"] == [0, 1, 0, 0, 1, 1]
    assert table["cdf"] == first["cdf"] + second["cdf"] + [None] * 4
    assert table["quantile"] == [None] * 2 + first["quantiles"] + second["quantiles"]
    rows = list(csv.DictReader(io.StringIO(client.post("/v1/distribution?format=csv", json=body).text)))
    assert {name: [float(row[name]) if row[name] else None for row in rows] for name in table} == table


@pytest.mark.parametrize(
    ("fields", "query", "pointer"),
    [
        ({}, {}, "/at"),
        ({}, {"probabilities": [0.5, 1]}, "/probabilities/1"),
        ({"concentration": 3}, {"probabilities": [0.5, 1 - 1e-14]}, "/probabilities/1"),
        ({"fixed_atoms": [{"mass": 0.5}]}, {"at": [1], "regions": [{"low": 0.5}]}, "/process/fixed_atoms/0/at"),
        ({"mass": 1e30}, {"at": [1, 3e29], "regions": [{"high": 0.3}]}, "/at/1"),
        ({"mass": 1e6, "concentration": 1e-9}, {"at": [1e6]}, "/process/concentration"),
        ({"discount": 1 - 1e-11}, {"at": [2]}, "/process"),
    ],
)
def test_invalid_and_inaccurate_requests_name_their_field(post_expecting_error, fields, query, pointer):
    problem = post_expecting_error("distribution", process={"kind": "beta", "mass": 2} | fields, **query)
    assert problem["errors"][0]["pointer"] == pointer


@pytest.mark.parametrize(("concentration", "discount"), [(0.1, 0), (0.4, 0.5), (0.9, -0.6)])
def test_the_cdf_with_all_singularities_integrates_to_the_laplace_transform(post_distribution, concentration, discount):
    """E e^(−X) = ∫ e^(−x) F(x) dx, by a tanh-sinh rule between integers."""
    steps = np.arange(-75, 76) / 24
    fractions = special.expit(np.pi * np.sinh(steps))
    at, weights = np.add.outer(np.arange(14), fractions), np.pi * np.cosh(steps) * fractions * (1 - fractions) / 24
    result = post_distribution(
        "beta", 0.8, at.ravel(), concentration=concentration, discount=discount, fixed_atoms=ATOMS[1:]
    )
    expected = mpmath.exp(-0.8 * mpmath.hyp2f2(1, 1 - discount, 2, 1 + concentration, -1))
    expected *= mpmath.fprod(mpmath.hyp1f1(concentration * atom["mass"], concentration, -1) for atom in ATOMS[1:])
    integral = (np.exp(-at) * np.reshape(result["exceedance"], at.shape) * weights).sum()
    assert 1 - integral == pytest.approx(float(expected), abs=1e-10)
