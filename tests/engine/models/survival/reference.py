"""Small cases, and their posterior moments by Bayes' rule from the prior's Lévy density alone."""

from functools import cache
from itertools import pairwise

import mpmath
import numpy as np

from app.engine.data.design_matrix import Factor
from app.engine.data.lifetimes import Lifetimes
from app.engine.models.survival.posterior import HazardPosterior
from app.engine.models.survival.prior import HazardPrior, WeibullBaseline
from app.engine.processes.base_measure.parameter_function import PiecewiseLinearFunction

# Rows of entry, time and event: events at time 0, ties small and large, and censoring tied with an event.
TIED = [
    (-np.inf, time, event) for time, event in [(0, 1), (2, 1), (2, 1), (2, 0), *[(3, 1)] * 10, (4, 0), (6, 1), (7, 0)]
]
# No subject is at risk before 1, nor from 3 to 5, and the last row never is.
GAPS = [(1, 2, 1), (1, 3, 0), (1.5, 3, 0), (5, 6, 1), (5, 8, 1), (7, 7, 1)]


def make_constant_prior(concentration, scale=6.0, shape=1.0):
    return HazardPrior(WeibullBaseline(scale, shape), PiecewiseLinearFunction.from_constant(concentration))


def make_step_prior(edges, values, scale=6.0, shape=1.0):
    return HazardPrior(
        WeibullBaseline(scale, shape),
        PiecewiseLinearFunction.from_steps(np.array(edges, float), np.array(values, float)),
    )


CASES = {
    "ties": (TIED, make_constant_prior(1), 0),
    "gaps, falling hazard": (GAPS, make_constant_prior(2.5, shape=0.5), 0),
    "steps, rising hazard": (TIED, make_step_prior([2, 4.5], [0.3, 80, 3], shape=2.5), 0),
    "a later start": (GAPS, make_constant_prior(0.5), 2),
    "no event": ([(-np.inf, 4, 0)], make_constant_prior(4), 0),
    "high concentration": (GAPS, make_constant_prior(300, shape=1.5), 0),
    "low concentration": (GAPS, make_constant_prior(0.01), 0),
}


def make_cohort(rows, start=0):
    entry, time, event = np.array(rows, float).T
    # One more subject, in another group, so that a case may have none at risk.
    group = Factor(np.append(np.zeros(len(rows), int), 1), ["all", "other"])
    columns = np.append(time, start + 1), np.append(event, 0), np.append(entry, 0), np.ones(len(rows) + 1)
    return Lifetimes(*columns, group, start=start).cohorts[0]


def make_posterior(rows, prior, start, times):
    return HazardPosterior.from_cohort(make_cohort(rows, start), prior, 1e4).split_intervals(np.array(times, float))


@cache
def _integrate_levy_density(concentration, events, survivors):
    """∫ π^events (1−π)^survivors ν(dπ); with no events, ∫ (1 − (1−π)^survivors) ν(dπ). Here 1 − π = e^(−x)."""

    def integrand(x):
        weight, survivor_likelihood = -mpmath.expm1(-x), mpmath.exp(-survivors * x)
        likelihood = weight**events * survivor_likelihood if events else -mpmath.expm1(-survivors * x)
        return likelihood * concentration / weight * mpmath.exp(-concentration * x)

    return float(mpmath.quad(integrand, [0, 0.01, 0.1, 1, 10, 100, 1000, mpmath.inf]))


def compute_reference_moment(rows, prior, start, *times):
    """E ∏ S(t) over `times`: the probability of the data and of one more survivor to each, over that of the data."""
    breakpoints = {
        start,
        *times,
        *prior.concentration.edges,
        *(breakpoint_time for row in rows for breakpoint_time in row[:2]),
    }
    ends = sorted(breakpoint_time for breakpoint_time in breakpoints if start <= breakpoint_time <= max(times))
    ratio = 1.0
    for left, right in pairwise(ends if start else [0, *ends]):
        concentration = float(prior.concentration.starts[np.sum(prior.concentration.edges < right)])
        at_risk = sum(entry < right <= time for entry, time, _ in rows)
        events = sum(entry < right == time and event for entry, time, event in rows)
        more = sum(time >= right for time in times)
        baseline_increment = (right / prior.baseline.scale) ** prior.baseline.shape - (
            left / prior.baseline.scale
        ) ** prior.baseline.shape
        augmented, observed = (_integrate_levy_density(concentration, 0, at_risk + extra) for extra in (more, 0))
        ratio *= np.exp(-baseline_increment * (augmented - observed))
        if events:
            augmented, observed = (
                _integrate_levy_density(concentration, events, at_risk - events + extra) for extra in (more, 0)
            )
            ratio *= augmented / observed
    return ratio


def make_table():
    """Return the `data` of 60 subjects, with ties, late entry, two causes, two groups and two covariates."""
    index = np.arange(60)
    entry = index * 7 % 5 * (index % 3 == 0)
    cause = np.array([None, "first", "first", "second", "first"])[(3 * index + index // 11) % 5].tolist()
    return {
        "entry": entry.tolist(),
        "time": (entry + 1 + index * 11 % 13 + 3 * (index % 2) + (16 - index * 13 % 17) // 2).tolist(),
        "event": [label is not None for label in cause],
        "cause": cause,
        "group": list("pq" * 30),
        "covariates": {"x": (index * 13 % 17 / 4).tolist(), "z": ["abc"[(i * i + i // 7) % 3] for i in index]},
    }
