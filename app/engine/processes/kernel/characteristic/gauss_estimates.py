"""Estimates of a factor by successively finer Gauss rules, for discrete or one-dimensional centres."""

from collections.abc import Iterable, Iterator
from itertools import count, islice

import numpy as np

from app.engine.processes.base_measure.distributions import Choice
from app.engine.processes.kernel.characteristic.exponent_table import SPLINE_ERROR, Factor
from app.engine.processes.kernel.characteristic.integrand import CharacteristicIntegrand
from app.engine.processes.kernel.decay_rules import compute_min_length_scale, iterate_decay_rules
from app.engine.processes.kernel.integral import Integral
from app.engine.processes.kernel.mark_rules import (
    WeightedMarks,
    get_continuous_box_decays,
    iterate_box_rules,
    iterate_gauss_rules,
)
from app.engine.processes.kernel.univariate.center_rules import estimate_node_rounding_error

_MAX_LEVELS = 12
# Two rules that both fail to resolve an oscillation are unlikely to agree this closely. Above it, errors are inflated.
_ASYMPTOTIC_ERROR = 1e-5


def iterate_gauss_estimates(integrand: CharacteristicIntegrand) -> Iterator[Factor]:
    """Yield an estimate for each level after the first, with its error from the previous level, or one exact value."""
    kernel, table = integrand.kernel, integrand.table
    is_discrete = isinstance(kernel.centers, Choice)
    relative_rounding = SPLINE_ERROR
    if not is_discrete:
        relative_rounding += estimate_node_rounding_error(kernel.covariates, compute_min_length_scale(kernel))
    previous_means = previous_change = None
    for rules, is_exact in islice(_iterate_levels(integrand), _MAX_LEVELS):
        # The nodes of a continuous rule are already sorted.
        sorted_rules = (marks.sort_by_center() if is_discrete else marks for marks in rules)
        sums = np.asarray(sum(integrand.sum_over_marks(marks)[0] for marks in sorted_rules))
        means, argument_bounds = sums[:, :-2], sums[:, -1:].real
        rounding_error = (1 + 1j) * relative_rounding * argument_bounds
        if is_exact:
            yield table.compute_factor(Integral(means, np.broadcast_to(rounding_error, means.shape)))
            return
        if previous_means is not None:
            difference = means - previous_means
            change = np.abs(difference.real) + 1j * np.abs(difference.imag)
            factor = table.compute_factor(Integral(means, rounding_error + 2 * change))
            if factor.error.max() > _ASYMPTOTIC_ERROR:
                earlier_change = change if previous_change is None else previous_change
                factor = table.compute_factor(Integral(means, rounding_error + 4 * change + earlier_change / 4))
            yield factor
            previous_change = change
        previous_means = means


def _iterate_levels(integrand: CharacteristicIntegrand) -> Iterator[tuple[Iterable[WeightedMarks], bool]]:
    """Yield the rule over the marks at each level, in chunks, and whether it is exact."""
    kernel, budget = integrand.kernel, integrand.budget
    is_discrete = isinstance(kernel.centers, Choice)
    if decays := get_continuous_box_decays(kernel):
        for level in count():
            yield iterate_box_rules(kernel, decays, level, budget), is_discrete
    else:
        has_exact_center_rule = is_discrete or not kernel.shape.is_smooth
        for level, (rule, error) in enumerate(iterate_decay_rules(kernel, budget)):
            yield iterate_gauss_rules(kernel, rule, level, budget), error == 0 and has_exact_center_rule
