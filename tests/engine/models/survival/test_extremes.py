import tracemalloc

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from app.core.errors import LevyError, NonIdentifiableError
from app.encoders.json_document import require_finite
from app.engine.models.survival.model import SurvivalModel
from app.schemas.survival.request import SurvivalRequest
from tests.support.survival import fit_survival

powers = st.sampled_from([1e-50, 1e-9, 0.01, 1, 7, 40, 1e4, 1e15, 1e50])
breakpoints = st.sampled_from([0, 1e-30, 0.5, 1, 2, 3, 10, 1e3])
steps = st.builds(
    lambda values: {"kind": "step", "edges": [0, 1, 2.5], "values": values}, st.lists(powers, min_size=4, max_size=4)
)
guesses = st.none() | st.fixed_dictionaries(
    {"kind": st.just("weibull"), "shape": st.sampled_from([0.05, 0.6, 1, 3, 100]), "scale": powers}
)


rows = st.tuples(breakpoints, breakpoints, st.sampled_from([None, "x", "y"]), st.sampled_from("ab"), breakpoints)


@pytest.mark.slow
@settings(max_examples=250)
@given(
    rows=st.lists(rows, min_size=1, max_size=12),
    omitted=st.sets(st.sampled_from(["entry", "cause", "covariates"])),
    prior=st.fixed_dictionaries({"guess": guesses, "concentration": powers | steps}),
    times=st.none() | st.sets(breakpoints | powers, min_size=1).map(sorted),
    horizon=st.none() | powers,
    start=st.sampled_from([None, None, 0, 1]),
)
def test_every_accepted_request_has_bounded_cost_and_is_consistent(rows, omitted, prior, times, horizon, start):
    data = dict(zip(("entry", "time", "cause", "group", "x"), map(list, zip(*rows, strict=True)), strict=True))
    data |= {"event": [cause is not None for cause in data["cause"]], "covariates": {"x": data.pop("x")}}
    fields = {"data": data | dict.fromkeys(omitted), "prior": prior, "times": times, "horizon": horizon}
    try:
        request = SurvivalRequest(**fields, given_survival_to=start)
        options = request.build_options(lifetimes := request.build_data(), seed=1)
    except LevyError:
        assume(False)
    assert SurvivalModel().estimate_cost(lifetimes, options).work < 3e8 * lifetimes.cause_count**2
    try:
        response = fit_survival(**fields, given_survival_to=start, draws=60)
    except NonIdentifiableError as error:
        assume("collinear" not in error.detail)
        raise
    require_finite(response)
    for group in response["groups"]:
        curve, area = group["survival"], group["restricted_mean"]
        is_defined = ~np.ma.getmaskarray(curve["mean"])
        assert is_defined.all() or not prior["guess"]
        assert all(np.array_equal(~np.ma.getmaskarray(values), is_defined) for values in curve.values())
        curve = {name: np.asarray(values)[is_defined] for name, values in curve.items()}
        nested = np.array([curve[name] for name in ("band_low", "low", "estimate", "high", "band_high")])
        assert np.all(np.diff(nested, axis=0, prepend=0, append=1) >= 0)
        assert np.all(np.diff(nested, axis=1) <= 0)
        # A median is within one standard deviation of the mean, and that of 60 draws within a few.
        assert np.all(np.abs(curve["estimate"] - curve["mean"]) <= 3 * curve["std"] + 1e-9)
        if group["causes"]:
            total = curve["mean"] + sum(cause["cumulative_incidence"]["mean"][is_defined] for cause in group["causes"])
            assert np.asarray(total) == pytest.approx(1, abs=1e-9)
        if area["estimate"] is None:
            assert options.horizon > group["last_time"] or "later results are null" in str(response["warnings"])
            continue
        assert abs(area["estimate"] - area["mean"]) <= 3 * area["std"] + 1e-4 * area["mean"]
        assert 0 <= area["low"] <= area["high"] <= (options.horizon - response["given_survival_to"]) * (1 + 1e-12)


@pytest.mark.parametrize(
    ("row_count", "group_count", "concentration", "draws", "covariate_count", "cause_count"),
    [
        (200, 2, 1, 4000, 0, 1),
        (5, 1, 25, 4000, 0, 1),
        (500, 1, 1e4, 4000, 0, 1),
        (20, 2, 1, 50_000, 0, 1),
        (200_000, 1, 1, 50, 0, 1),
        (500, 2, 1, 2000, 2, 3),
        (100_000, 2, 1, 50, 20, 1),
    ],
)
def test_memory_stays_within_the_stated_cost(
    row_count, group_count, concentration, draws, covariate_count, cause_count
):
    rng = np.random.default_rng(0)
    entry = rng.random(row_count) ** 4
    data = {
        "time": entry + rng.exponential(size=row_count),
        "entry": entry,
        "cause": np.where(rng.random(row_count) < 0.9, rng.integers(cause_count, size=row_count), None).tolist(),
        "group": (np.arange(row_count) % group_count).tolist(),
        "covariates": {f"x{index}": rng.normal(size=row_count) for index in range(covariate_count)},
    }
    request = SurvivalRequest(data=data, prior={"concentration": concentration}, draws=draws)
    tracemalloc.start()
    try:
        options = request.build_options(lifetimes := request.build_data(), seed=1)
        cost = SurvivalModel().estimate_cost(lifetimes, options)
        SurvivalModel().fit(lifetimes, options)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert cost.memory / 8 < peak < cost.memory
