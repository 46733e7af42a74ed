"""Every law, parameter type and registered method: closed forms against quadrature, and draws against both."""

import math
from functools import cache, partial
from itertools import pairwise
from unittest.mock import patch

import numpy as np
import pytest

from app.engine.processes.base_measure.regions import Regions
from app.engine.processes.levy_density import compute_densities
from app.engine.processes.sampling import poisson_atoms
from app.engine.processes.truncation.largest_atoms import LargestAtoms
from app.engine.processes.truncation.registry import get_methods
from app.engine.processes.truncation.resolution import resolve_truncation
from app.schemas.process.mass_distribution import DistributionRequest
from app.schemas.process.truncation import TruncationModel
from tests.support import levy_reference as reference
from tests.support.factories import build_process, compute_region_moments, sample_draws
from tests.support.statistical_assertions import assert_counts, assert_mean

OBSERVATION_COUNT = 7
ATOM_COUNT = 1_500_000
# The lowest bin is omitted, because a finite method has weights below the range of the reference quadrature.
WEIGHT_EDGES, LOCATION_EDGES = [1e-6, 0.003, 0.03, 0.06, 0.15, 0.4, 0.8, math.inf], [0, 0.3, 0.5, 1]
METHOD_SIZES = {"rounds": 6, "threshold": 0.03, "atom_count": 9}
LAWS = [("beta", s) for s in (0, 0.35, 0.7, -0.4, -1, -2.5)] + [("gamma", s) for s in (0, 0.6)]


def iterate_parameters(offset):
    yield "small", offset + 0.5
    yield "large", offset + 25
    yield "step", {"kind": "step", "edges": [0.3], "values": [offset + 0.6, offset + 18]}
    yield "linear", {"kind": "linear", "knots": [0, 0.5, 1], "values": [offset + 5, offset + 1.5, offset + 3]}


PROCESSES = {
    f"{kind} {discount} {name}": {"kind": kind, "mass": 3, "discount": discount}
    | {"scale" if kind == "gamma" else "concentration": value}
    for kind, discount in LAWS
    for name, value in iterate_parameters(-discount if kind == "beta" else 0)
}


def iterate_truncations(spec):
    for method in get_methods(build_process(spec)):
        truncation = {"method": method.name, method.size_range.field: METHOD_SIZES[method.size_range.field]}
        yield "largest" if method is LargestAtoms else method.name, truncation
        if "term_index" in method.index_columns:
            yield "terms", truncation | {"rounds": 2, "terms": 2}


# The default suite covers every method, parameter type and sign of the discount once. The full grid is slow.
DEFAULT_PROCESSES = {
    "beta 0 small",
    "beta 0.35 step",
    "beta -0.4 large",
    "beta -2.5 small",
    "gamma 0 small",
    "gamma 0.6 linear",
}
CASES = [
    pytest.param(name, truncation, id=f"{name} {label}", marks=() if name in DEFAULT_PROCESSES else pytest.mark.slow)
    for name, spec in PROCESSES.items()
    for label, truncation in iterate_truncations(spec)
]


def diagnose_truncation(spec, truncation):
    return resolve_truncation(
        build_process(spec), TruncationModel(**truncation, observations=OBSERVATION_COUNT).build()
    )


@cache
def compute_reference_cumulant(name, order):
    spec = PROCESSES[name]
    return reference.integrate_process(
        spec,
        lambda parameter, t: reference.hazard_to_weight(spec, t) ** order * reference.levy_density(spec, parameter, t),
    )


@pytest.mark.parametrize("name", PROCESSES)
def test_moments_match_quadrature(name):
    (moments,) = compute_region_moments(
        build_process(PROCESSES[name]), Regions.from_whole_space(1), pairwise=True
    ).regions
    k1, k2, k3, k4 = (compute_reference_cumulant(name, order) for order in range(1, 5))
    assert list(moments.values()) == pytest.approx([k1, k2, k3 / k2**1.5, k4 / k2**2], rel=1e-9)


@pytest.mark.parametrize(("name", "truncation"), [case for case in CASES if "stick" not in case.id])
def test_diagnostics_and_densities_match_quadrature(name, truncation):
    spec, diagnostics = PROCESSES[name], diagnose_truncation(PROCESSES[name], truncation)
    integral = partial(reference.integrate_process, spec, discontinuity=truncation.get("threshold"))
    retained, levy = partial(reference.retained_density, spec, truncation), partial(reference.levy_density, spec)
    mean, square = (
        integral(lambda parameter, t, j=j: reference.hazard_to_weight(spec, t) ** j * retained(parameter, t))
        for j in (1, 2)
    )
    assert diagnostics.missing_mass == pytest.approx(compute_reference_cumulant(name, 1) - mean, rel=1e-9, abs=1e-11)
    if isinstance(diagnostics.method, LargestAtoms):
        assert diagnostics.missing_fraction == pytest.approx(
            1 - mean / compute_reference_cumulant(name, 1), rel=1e-9, abs=1e-11
        )
        assert diagnostics.risk <= diagnostics.risk_bound
    elif diagnostics.method.truncates:
        assert diagnostics.expected_atoms == pytest.approx(integral(retained), rel=1e-9)
        assert diagnostics.missing_variance == pytest.approx(
            compute_reference_cumulant(name, 2) - square, rel=1e-9, abs=1e-11
        )
        assert diagnostics.missing_fraction == pytest.approx(1 - mean / compute_reference_cumulant(name, 1), rel=1e-9)
        dropped_feature_count = integral(
            lambda parameter, t: -math.expm1(-OBSERVATION_COUNT * t) * (levy(parameter, t) - retained(parameter, t))
        )
        assert diagnostics.risk == pytest.approx(-math.expm1(-dropped_feature_count), rel=1e-9)
        assert diagnostics.risk <= diagnostics.risk_bound
    else:
        variance = square - mean**2 / truncation["atom_count"]
        assert diagnostics.missing_variance == pytest.approx(
            compute_reference_cumulant(name, 2) - variance, rel=1e-9, abs=1e-9
        )

    weights = np.array([1e-6, 0.02, 0.4, 0.97])
    for values, density in zip(compute_densities(diagnostics.method, weights), (levy, retained), strict=True):
        hazards = [reference.weight_to_hazard(spec, weight) for weight in weights]
        expected = [
            sum(p * density(parameter, t) for parameter, p in reference.make_parameter_nodes(spec)) for t in hazards
        ]
        assert values * (1 if spec["kind"] == "gamma" else 1 - weights) == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize(("name", "truncation"), CASES)
def test_draws_follow_the_truncated_law(name, truncation):
    """Small blocks use envelopes and large blocks use the table sampler, so each is forced in turn."""
    diagnostics = diagnose_truncation(PROCESSES[name], truncation)
    draws = int(ATOM_COUNT / (diagnostics.expected_atoms + 5))
    has_table_sampler = truncation["method"] in ("rounds", "ranked") and "terms" not in truncation
    for min_item_count in (0, math.inf)[: 1 + has_table_sampler]:
        with patch.object(poisson_atoms, "_MIN_TABLE_ITEMS", min_item_count):
            assert_samples_match(
                name, truncation, diagnostics, sample_draws(draws, process=PROCESSES[name], truncation=truncation)
            )


def assert_samples_match(name, truncation, diagnostics, samples):
    draws = len(samples["counts"])
    mean = compute_reference_cumulant(name, 1) - diagnostics.missing_mass
    assert_mean(samples["total_mass"], mean)
    assert_mean((samples["total_mass"] - mean) ** 2, compute_reference_cumulant(name, 2) - diagnostics.missing_variance)
    assert_mean(samples["counts"], diagnostics.expected_atoms)
    assert_mean(
        (samples["counts"] - diagnostics.expected_atoms) ** 2,
        0 if diagnostics.method.has_fixed_count else diagnostics.expected_atoms,
    )
    totals = np.bincount(samples["draw_index"], samples["weights"], draws)
    np.testing.assert_allclose(totals, samples["total_mass"], rtol=1e-12)
    if diagnostics.method.has_density:
        observed = np.histogram2d(samples["weights"], samples["atoms"], [WEIGHT_EDGES, LOCATION_EDGES])[0]
        assert_counts(observed, draws * compute_binned_rates(name, tuple(truncation.items())))


@cache
def compute_binned_rates(name, truncation):
    spec = PROCESSES[name]
    integral = partial(
        reference.integrate_process, spec, partial(reference.retained_density, spec, dict(truncation)), degree=3
    )
    return np.array([[integral(w, x) for x in pairwise(LOCATION_EDGES)] for w in pairwise(WEIGHT_EDGES)])


@pytest.mark.parametrize("name", PROCESSES)
def test_complete_masses_have_the_exact_moments_and_the_stated_distribution(name):
    spec = PROCESSES[name]
    totals = sample_draws(30_000, process=spec, truncation={"method": "complete"})["total_mass"]
    assert_mean(totals, compute_reference_cumulant(name, 1))
    assert_mean((totals - compute_reference_cumulant(name, 1)) ** 2, compute_reference_cumulant(name, 2))
    thresholds = compute_reference_cumulant(name, 1) + math.sqrt(compute_reference_cumulant(name, 2)) * np.array(
        [-0.8, -0.3, 0.3, 1, 2]
    )
    (cdf,) = DistributionRequest(process=spec, at=thresholds.tolist()).build().evaluate().cdf
    assert_mean(totals[:, None] <= thresholds, cdf)


BASES = [
    ({"kind": "power", "high": 1, "exponent": 2.5}, lambda x: x**2.5),
    (
        {"kind": "piecewise", "edges": [0, 0.4, 1], "probabilities": [0.7, 0.3]},
        lambda x: np.interp(x, [0, 0.4, 1], [0, 0.7, 1]),
    ),
]


@pytest.mark.parametrize(("base", "cdf"), BASES, ids=["power", "piecewise"])
@pytest.mark.parametrize("name", ["beta 0.35 small", "beta 0 step", "gamma 0.6 linear"])
@pytest.mark.parametrize(
    "truncation", [{"rounds": 6}, {"method": "ranked", "atom_count": 9}, {"method": "complete"}], ids=str
)
def test_region_mass_follows_the_base_distribution(name, base, cdf, truncation):
    spec = PROCESSES[name] | {"base": base}
    edges = np.linspace(0, 1, 1001)
    # The mean per unit of mass at each location, from the closed form that `test_moments_match_quadrature` verifies.
    process = build_process(spec)
    means = (
        spec["mass"]
        * np.diff(cdf(edges))
        * process.law.cumulant(1, process.base.parameter_function.evaluate(edges[1:] - 5e-4))
    )
    samples = sample_draws(30_000, process=spec, truncation=truncation, include=[], regions=[{"high": 0.6}])
    missing_mass = diagnose_truncation(spec, truncation).missing_mass
    assert_mean(samples["total_mass"], means.sum() - missing_mass)
    if not missing_mass or not process.base.parameter_function.varies:
        assert_mean(samples["region_mass"][0], means[:600].sum() * (1 - missing_mass / means.sum()))
