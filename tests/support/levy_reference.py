"""Reference values from numerical integration of the Lévy density. No code is shared with the engine."""

import json
import math
from functools import cache
from itertools import pairwise

import numpy as np
from mpmath import fp
from scipy.integrate import solve_ivp
from scipy.interpolate import CubicSpline
from scipy.special import pdtr


def make_parameter_nodes(process, low=0.0, high=1.0):
    """Return (parameter value, probability) pairs on `low`..`high`, for a base that is uniform on [0, 1]."""
    parameter = process.get("concentration", process.get("scale", 1))
    if not isinstance(parameter, dict):
        return [(parameter, high - low)]
    edges = parameter.get("edges", parameter.get("knots"))
    pieces = list(pairwise([low, *(x for x in edges if low < x < high), high]))
    if parameter["kind"] == "step":
        return [(parameter["values"][np.searchsorted(edges, right)], right - left) for left, right in pieces]
    nodes, weights = np.polynomial.legendre.leggauss(12)
    return [
        (float(np.interp(left + (right - left) * (x + 1) / 2, edges, parameter["values"])), (right - left) * w / 2)
        for left, right in pieces
        for x, w in zip(nodes, weights, strict=True)
    ]


def hazard_to_weight(process, hazard):
    return hazard if process["kind"] == "gamma" else -math.expm1(-hazard)


def weight_to_hazard(process, weight):
    return weight if process["kind"] == "gamma" else -math.log1p(-weight) if weight < 1 else math.inf


def levy_density(process, parameter, hazard):
    """Return the density in the hazard, which is the weight for gamma and −log(1 − weight) for beta."""
    discount, weight = process.get("discount", 0), hazard_to_weight(process, hazard)
    if process["kind"] == "gamma":
        return process["mass"] / math.gamma(1 - discount) * weight ** (-1 - discount) * math.exp(-weight / parameter)
    constant = math.gamma(1 + parameter) / (math.gamma(1 - discount) * math.gamma(parameter + discount))
    return process["mass"] * constant * weight ** (-1 - discount) * math.exp(-hazard * (parameter + discount))


def make_tail_count_function(process):
    """Return the function that maps a hazard to the expected number of atoms above it."""
    return _make_tail_count_function(json.dumps(process))


@cache
def _make_tail_count_function(process_json):
    process = json.loads(process_json)
    nodes = make_parameter_nodes(process)

    def compute_derivative(x, _):
        return [
            -math.exp(x) * sum(probability * levy_density(process, value, math.exp(x)) for value, probability in nodes)
        ]

    def detect_count_limit(_, count):
        return count[0] - 1e4

    detect_count_limit.terminal = True
    min_log_hazard = -231 / max(1, -2 * process.get("discount", 0))
    solution = solve_ivp(
        compute_derivative,
        (8, min_log_hazard),
        [0],
        "DOP853",
        dense_output=True,
        events=detect_count_limit,
        rtol=1e-13,
        atol=1e-13,
        max_step=1,
    )
    logs = np.arange(solution.t[-1], 8, 0.002)
    spline = CubicSpline(logs, solution.sol(logs)[0])
    return lambda hazard: abs(spline(np.maximum(np.log(hazard), logs[0])))


@cache
def _compute_rank_probability(process_json, count, hazard):
    """Return the probability that fewer than `count` atoms have a larger hazard."""
    return float(pdtr(count - 1, _make_tail_count_function(process_json)(hazard)))


def retained_density(process, truncation, parameter, hazard):
    """Return the approximation's Lévy density in the hazard, from the definition of each method."""
    method, mass, weight = truncation["method"], process["mass"], hazard_to_weight(process, hazard)
    discount = process.get("discount", 0)
    if method == "ranked" and "atom_count" in truncation:
        probability = _compute_rank_probability(json.dumps(process), truncation["atom_count"], hazard)
        return levy_density(process, parameter, hazard) * probability
    if method == "ranked":
        return levy_density(process, parameter, hazard) * (weight > truncation["threshold"])
    if method == "rounds" and "terms" in truncation:
        return sum(
            compute_term_rate(process, parameter, k, h) * _gamma_pdf(weight, h - discount, parameter / (k + 1))
            for k in range(1, truncation["rounds"] + 1)
            for h in range(1, truncation["terms"] + 1)
        )
    if method == "rounds":
        step = hazard / parameter if process["kind"] == "gamma" else hazard
        return levy_density(process, parameter, hazard) * -math.expm1(-truncation["rounds"] * step)
    count = truncation["atom_count"]
    if process["kind"] == "gamma":
        return count * _gamma_pdf(weight, mass / count, parameter)
    a, b = parameter * mass / count, parameter * (1 - mass / count if method == "finite" else 1)
    return count * weight ** (a - 1) * math.exp(-b * hazard) / fp.beta(a, b)


def compute_term_rate(process, scale, k, h):
    discount = process.get("discount", 0)
    return (
        process["mass"]
        * scale**-discount
        * math.gamma(h - discount)
        / (math.gamma(1 - discount) * math.factorial(h) * (k + 1) ** (h - discount))
    )


def _gamma_pdf(x, shape, scale):
    return x ** (shape - 1) * math.exp(-x / scale) / (math.gamma(shape) * scale**shape)


def integrate_process(process, function, weights=(0, math.inf), locations=(0.0, 1.0), discontinuity=None, degree=5):
    """Integrate function(parameter, hazard) over ranges of weight and location, splitting at weight `discontinuity`."""
    start, end = (min(max(weight_to_hazard(process, weight), 1e-100), 2e3) for weight in weights)
    breakpoints = [
        1e-30,
        1e-9,
        1e-4,
        1e-2,
        0.3,
        3,
        30,
        *([weight_to_hazard(process, discontinuity)] if discontinuity else []),
    ]
    points = [math.log(x) for x in sorted({start, end, *(x for x in breakpoints if start < x < end)})]
    return sum(
        probability
        * fp.quad(lambda y, value=parameter: math.exp(y) * function(value, math.exp(y)), points, maxdegree=degree)
        for parameter, probability in make_parameter_nodes(process, *locations)
    )
