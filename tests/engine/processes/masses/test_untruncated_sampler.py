"""Method `complete`: moments of masses, regions and paths against quadrature of the Lévy density."""

import numpy as np
import pytest
from scipy import stats

from app.core.errors import LimitExceededError
from app.engine.processes.base_measure.regions import Regions
from app.engine.processes.masses.partition import build_partition
from app.engine.processes.masses.untruncated_sampler import UntruncatedSampler
from tests.support import levy_reference as reference
from tests.support.factories import build_process, concatenate_chunks
from tests.support.statistical_assertions import assert_mean, assert_uniform

LINEAR = {"kind": "linear", "knots": [0, 0.5, 1], "values": [9, 3.5, 6]}
STEP = {"kind": "step", "edges": [0.3], "values": [3.2, 20]}
PROCESSES = [
    *({"kind": "beta", "mass": m, "concentration": c} for m, c in [(0.3, 1), (4, 5), (60, 1), (4, 0.1), (2, 150)]),
    *({"kind": "beta", "mass": 6, "concentration": 4, "discount": s} for s in (-3, -0.4, 0.5, 0.8)),
    *({"kind": "beta", "mass": 3, "concentration": c, "discount": s} for c in (LINEAR, STEP) for s in (-3, 0.3)),
    *({"kind": "gamma", "mass": 3, "scale": c, "discount": s} for c in (0.5, LINEAR, STEP) for s in (0, 0.6)),
]


def make_regions(low, high):
    return Regions(np.array(low, dtype=float, ndmin=2), np.array(high, dtype=float, ndmin=2))


def sample_masses(spec, draws, regions=None, times=None):
    sampler = UntruncatedSampler(build_process(spec), regions, None if times is None else np.array(times))
    indices = draws if isinstance(draws, range) else range(draws)
    return concatenate_chunks(task() for task in sampler.iterate_tasks(1, indices))


def integrate_levy_measure(spec, function, locations):
    def integrand(location, hazard):
        return function(reference.hazard_to_weight(spec, hazard), hazard) * reference.levy_density(
            spec, location, hazard
        )

    return reference.integrate_process(spec, integrand, locations=locations)


@pytest.mark.parametrize("spec", PROCESSES, ids=str)
def test_regions_and_paths_have_the_exact_moments(spec):
    draws = sample_masses(spec, 20_000, make_regions([0.1, 0.4], [0.7, 1]), times=[0.1, 0.7])
    first, second = draws["region_mass"]
    means = [integrate_levy_measure(spec, lambda w, _: w, bounds) for bounds in ((0.1, 0.7), (0.4, 1))]
    assert_mean(draws["region_mass"].T, means)
    assert_mean((first - means[0]) ** 2, integrate_levy_measure(spec, lambda w, _: w * w, (0.1, 0.7)))
    assert_mean((first - means[0]) * (second - means[1]), integrate_levy_measure(spec, lambda w, _: w * w, (0.4, 0.7)))
    assert np.diff(draws["cumulative_mass"], axis=0)[0] == pytest.approx(first, abs=1e-12)
    assert (draws["cumulative_mass"][1] <= draws["total_mass"]).all()
    if spec["kind"] == "beta":
        assert (draws["survival"] <= np.exp(-draws["cumulative_mass"]) * (1 + 1e-14)).all()
        assert (draws["survival"] >= 1 - draws["cumulative_mass"]).all()
        for power in np.array([1, 3]) / spec["mass"]:
            exponent = integrate_levy_measure(spec, lambda _, t, n=power: -np.expm1(-n * t), (0, 0.7))
            assert_mean(draws["survival"][1] ** power, np.exp(-exponent))


def test_small_masses_keep_their_precision_next_to_large_ones():
    draws = sample_masses({"kind": "gamma", "mass": 20}, 20_000, make_regions([0, 0.9, 0.9], [0.9, 0.901, 0.9]))
    assert_uniform(stats.gamma(0.02).cdf(draws["region_mass"][1]))
    assert not draws["region_mass"][2].any()


@pytest.mark.parametrize("scale", [2, LINEAR])
def test_multivariate_partition_reproduces_the_intersections_of_regions(scale):
    corners = np.sort(np.random.default_rng(2).uniform(-0.3, 1.3, (2, 3, 12)), axis=0)
    atoms = [{"mass": 2, "at": [0.5, 0.5, 0.5]}, {"mass": 1, "at": [0.2, 0.6, 0.4]}]
    base = {"kind": "uniform", "low": [0, 0, 0], "high": 1}
    process = build_process({"kind": "gamma", "mass": 5, "scale": scale, "base": base, "fixed_atoms": atoms})
    components, diffuse, order, fixed = build_partition(process, Regions(*corners), None)
    membership = diffuse.region_sums.compute_sums(np.eye(len(components.cell_indices)))
    low, high = (
        combine.outer(corner, corner).diagonal(axis1=0, axis2=2)
        for combine, corner in zip((np.maximum, np.minimum), corners, strict=True)
    )
    intersections = Regions(low.reshape(-1, 3).T, np.maximum(low, high).reshape(-1, 3).T)
    expected = process.base.integrate_over_regions(lambda scales: scales[None] ** 2, intersections).reshape(12, 12)
    assert (membership * components.masses * components.parameters**2) @ membership.T == pytest.approx(
        expected, rel=1e-8
    )
    assert components.masses.sum() == pytest.approx(5, rel=1e-8)
    assert (
        fixed.region_sums.compute_sums(np.eye(2)) == Regions(*corners).contains(process.fixed.locations[:, order])
    ).all()


def test_regions_that_overlap_in_too_many_ways_exceed_the_limit():
    low = np.where(np.eye(40), 0.5, -np.inf)
    process = build_process({"kind": "gamma", "mass": 1, "base": {"kind": "uniform", "low": [0] * 40, "high": 1}})
    with pytest.raises(LimitExceededError, match="overlap"):
        build_partition(process, Regions(low, np.full((40, 40), np.inf)), None)


def test_fixed_atoms_jump_at_their_locations():
    atoms = [{"mass": 0.6, "at": 0.8}, {"mass": 0.25, "at": 0.5}]
    spec = {"kind": "beta", "mass": 1e-30, "concentration": 4, "fixed_atoms": atoms}
    draws = sample_masses(spec, 20_000, make_regions([0.5], [0.8]), times=[0.4, 0.5, 0.8])
    assert (draws["cumulative_mass"][0] < 1e-20).all()
    assert_uniform(stats.beta(1, 3).cdf(draws["cumulative_mass"][1]))
    assert_uniform(stats.beta(2.4, 1.6).cdf(draws["region_mass"][0]))
    assert draws["survival"][2] == pytest.approx((1 - draws["cumulative_mass"][1]) * (1 - draws["region_mass"][0]))


@pytest.mark.parametrize("spec", [PROCESSES[1], PROCESSES[-3]], ids=str)
def test_a_draw_does_not_depend_on_the_others(spec):
    all_draws, single_draw = (
        sample_masses(spec, draws, make_regions([0.2], [0.6]), [0.5, 0.9]) for draws in (range(3000), range(701, 702))
    )
    assert all((all_draws[name][..., 701:702] == single_draw[name]).all() for name in all_draws)


@pytest.mark.parametrize("mass", [1e-3, 1, 30, 1e3, 1e6, 1e12])
def test_the_work_stays_bounded(mass):
    beta = [{"concentration": b - s, "discount": s} for b in (1e-9, 0.1, 1, 1e4) for s in (0, 0.9, 1 - 1e-4, 1 - 1e-12)]
    assert (
        max(UntruncatedSampler(build_process({"kind": "beta", "mass": mass} | fields)).draw_work for fields in beta)
        < 1000
    )
