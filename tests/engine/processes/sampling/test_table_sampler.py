"""The table sampler is exact if its bounds hold and its grid covers the support. Both are checked deterministically."""

import math
import os

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy import special

from app.core.errors import LevyError
from app.engine.processes.sampling import table_sampler
from app.engine.processes.sampling.intensity import Intensity
from app.engine.processes.sampling.table_sampler import TableSampler
from tests.routers.test_sample import BETA, FIXED, GAMMA, LINEAR, PLANE, UNIT
from tests.support.factories import build_sampler, concatenate_chunks, sample_draws
from tests.support.statistical_assertions import assert_counts, assert_mean

BASES = [
    UNIT,
    {"kind": "normal", "mean": 0.2, "std": 0.1},
    {"kind": "gamma", "shape": 0.4, "scale": 2},
    {"kind": "piecewise", "edges": [0, 0.3, 0.5, 1], "probabilities": [1e-9, 0, 1 - 1e-9]},
]


def log_uniform(low, high):
    return st.floats(low, high).map(lambda exponent: 10**exponent)


@st.composite
def sample_requests(draw):
    kind = draw(st.sampled_from(["beta", "gamma"]))
    negative = (log_uniform(-3, 2) | log_uniform(2, 4)).map(lambda size: -size)
    discount = draw(st.just(0) | st.floats(0, 0.95) | (negative if kind == "beta" else st.nothing()))
    first = draw(log_uniform(-1.5, 3) | log_uniform(3, 7) | log_uniform(-9, 40))
    values = [
        first - (kind == "beta") * discount,
        first * draw(log_uniform(0, 1.5) | log_uniform(1, 12)) - (kind == "beta") * discount,
    ]
    shapes = [{"kind": "step", "edges": [0.3]}, {"kind": "linear", "knots": [0.1, 1]}]
    parameter = draw(st.sampled_from([values[0], *(shape | {"values": values} for shape in shapes)]))
    process = {
        "kind": kind,
        "mass": 1,
        "discount": discount,
        "scale" if kind == "gamma" else "concentration": parameter,
    }
    process["base"] = draw(st.sampled_from(BASES))
    rounds = log_uniform(0, 15).map(lambda size: {"rounds": int(size)})
    threshold = (log_uniform(-4, -1e-3) | log_uniform(-50, -4)).map(
        lambda size: {"method": "ranked", "threshold": size}
    )
    return {"process": process, "truncation": draw(rounds | threshold)}


@pytest.mark.slow
@settings(max_examples=int(os.environ.get("EXAMPLES", 300)))
@given(sample_requests())
def test_boxes_bound_the_density_and_cover_its_support(body):
    try:
        method = build_sampler(**body).method
    except LevyError:
        assume(False)
    source = method.make_source()
    intensity = (source.unordered if method.is_ordered else source).intensity
    table = TableSampler.from_intensity(intensity)
    assume(table)
    boxes = table.boxes
    nodes, weights = np.polynomial.legendre.leggauss(7)
    uniforms = np.append(nodes / 2, [-0.5, 0.5])[:, None]
    odds = table._convert_to_odds_ratio(uniforms.copy(), 1) * np.exp(boxes.midpoints)
    minorant, residual_bounds = (
        values.reshape(boxes.lower_bounds.shape) for values in (table.minorant, table.residual_bounds)
    )
    min_parameter = method.base.parameter_function.minimum
    total = 0
    for cell in range(len(boxes.masses)):
        parameters, probabilities = np.array([min_parameter]), np.ones(1)
        if cells := boxes.cells:
            in_cell = cells.cell_index == cell
            parameters = np.append(cells.nodes[in_cell], [cells.min_parameter[cell], cells.max_parameter[cell]])
            probabilities = np.append(cells.weights[in_cell], [0, 0])
        density = np.exp(intensity.log_density(odds, parameters[:, None, None])) * table_sampler._compute_jacobian(
            boxes, uniforms
        )
        # Allow for rounding, and for boxes whose density has underflowed.
        tolerance = 1e-9 * density + 1e-25 * table.minorant_rate / boxes.masses[cell]
        assert (density >= minorant[cell] - tolerance).all()
        assert (density <= minorant[cell] + residual_bounds[cell] + tolerance).all()
        total += probabilities @ density[:, :7].sum(axis=-1) @ weights / 2
    assert total == pytest.approx(method.compute_expected_atom_count(), rel=1e-8)
    assert boxes.masses @ minorant.sum(axis=1) == pytest.approx(table.minorant_rate, rel=1e-12)


@pytest.mark.parametrize("concentration", [5, 0.5, LINEAR])
@pytest.mark.parametrize("discount", [0, 0.35, 0.8, -0.3])
def test_minorant_covers_most_atoms_of_typical_laws(concentration, discount):
    method = build_sampler(
        process=BETA | {"concentration": concentration, "discount": discount}, truncation={"rounds": 999}
    ).method
    fraction = (
        TableSampler.from_intensity(method.make_source().intensity).minorant_rate / method.compute_expected_atom_count()
    )
    assert (0.85 if concentration is LINEAR else 0.94) < fraction < 1


@pytest.mark.parametrize("strengths", [(1e4, 1.3e4), (1e4, 4e4), (3e3, 1e6), (2e5, 3e5)])
@pytest.mark.parametrize("truncation", [{"rounds": 100}, {"method": "ranked", "threshold": 1e-4}], ids=str)
def test_steps_with_separate_sharp_peaks_are_all_sampled(strengths, truncation):
    step = {"kind": "step", "edges": [0.5], "values": [strength + 1e4 for strength in strengths]}
    process = {"kind": "beta", "mass": 1, "discount": -1e4, "concentration": step}
    atoms = build_sampler(process=process, truncation=truncation).method.compute_expected_atom_count()
    assert_counts(sample_draws(2, process=process | {"mass": 3e5 / atoms}, truncation=truncation)["counts"], [3e5, 3e5])


def assert_fine_histogram_matches(atoms=10_000_000):
    """One round of a beta process has Beta(1 − σ, c + σ) weights. The bins are finer than the boxes."""
    process, draws = {"kind": "beta", "mass": 100, "concentration": 3, "discount": 0.4}, atoms // 100
    samples = sample_draws(draws, process=process, truncation={"rounds": 1}, include=["weights"])
    edges = np.linspace(-20, 4, 4001)
    observed = np.histogram(special.logit(samples["weights"]), 4000, (-20, 4))[0]
    assert_counts(observed, atoms * np.diff(special.betainc(0.6, 3.4, special.expit(edges))))
    # The residual atoms must be allocated to draws as in a Poisson process.
    assert_mean((samples["counts"] - 100) ** 2, 100)
    assert_mean((samples["total_mass"] - 15) ** 2, 100 * 0.6 * 1.6 / (4 * 5))


@pytest.mark.parametrize("slots", [512, 16384])
def test_weights_are_exact_within_boxes_of_any_size(monkeypatch, slots):
    monkeypatch.setattr(table_sampler, "_SLOT_COUNT", slots)
    assert build_sampler(process=BETA).source._table_sampler
    assert_fine_histogram_matches()


def test_histogram_check_detects_a_slightly_biased_residual(monkeypatch):
    original = Intensity.log_density
    # Only residual atoms are accepted or rejected against the density.
    monkeypatch.setattr(
        Intensity,
        "log_density",
        lambda self, odds, parameter: original(self, odds, parameter) - 0.004 * (np.ndim(parameter) == 0),
    )
    with pytest.raises(AssertionError):
        assert_fine_histogram_matches()


@pytest.mark.slow
def test_locations_and_weights_agree_within_each_cell():
    process = {"kind": "beta", "mass": 100, "concentration": {"kind": "linear", "knots": [0, 1], "values": [0.5, 12]}}
    samples = sample_draws(50_000, process=process, truncation={"rounds": 1})
    uniforms = -np.expm1((0.5 + 11.5 * samples["atoms"]) * np.log1p(-samples["weights"]))
    observed = np.histogram2d(samples["atoms"], uniforms, (300, 10), [(0, 1)] * 2)[0]
    assert_counts(observed, np.full(observed.shape, 5e6 / 3000))


@pytest.mark.parametrize("truncation", [{}, {"method": "ranked"}, {"method": "ranked", "atom_count": 300}], ids=str)
@pytest.mark.parametrize(
    "process",
    [
        BETA | {"fixed_atoms": FIXED},
        GAMMA | {"mass": 30, "scale": LINEAR, "fixed_atoms": FIXED},
        BETA | {"concentration": LINEAR, "base": PLANE},
        BETA | {"concentration": LINEAR, "mass": 0.05},
        BETA | {"concentration": {"kind": "step", "edges": [0.5], "values": [2, 7]}, "fixed_atoms": FIXED},
    ],
    ids=["fixed atoms", "gamma", "plane", "underflow", "step"],
)
@pytest.mark.parametrize("first", [0, 100_000])
def test_block_is_independent_of_requested_outputs(process, truncation, first):
    def sample_outputs(draw_indices, include=()):
        sampler = build_sampler(process=process, truncation=truncation, include=list(include))
        return concatenate_chunks(task() for task in sampler.iterate_tasks(3, draw_indices))

    draw_indices = range(first, first + 40)
    full = sample_outputs(draw_indices, ["atoms", "weights", *([] if truncation else ["round_index"])])
    for include in ([], ["weights"], ["atoms"], ["log_weights", "atoms"]):
        partial_output = sample_outputs(draw_indices, include)
        assert all(np.array_equal(partial_output[name], full[name]) for name in partial_output.keys() & full.keys())
    assert sample_outputs(range(first + 7, first + 8))["total_mass"] == full["total_mass"][7]
    assert full["total_mass"].sum() == pytest.approx(math.fsum(full["weights"]), rel=1e-12)
