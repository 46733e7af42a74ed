"""Hill numbers of several groups at a common coverage or sample size, and their differences."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from app.core.arrays import Floats, Ints, Real
from app.core.errors import InvalidInputError, LimitExceededError, NonIdentifiableError
from app.core.progress import report_progress
from app.engine.data.names import format_names
from app.engine.data.species_sample import SpeciesSample
from app.engine.models.species.diversity.coverage_curve import MAX_STANDARDIZED_SIZE, CoverageCurve
from app.engine.models.species.diversity.diversity_curve import DiversityCurve, estimate_curve
from app.engine.models.species.estimated_predictive import build_estimated_predictive
from app.engine.summaries.contrasts import Contrast, compute_contrast
from app.engine.summaries.estimate import Estimate

# The plotted sizes, as fractions of the sample size and of the extrapolated range. Curves are steepest at small sizes.
_INTERPOLATION_FRACTIONS = np.linspace(0, 1, 16) ** 2
_EXTRAPOLATION_FRACTIONS = np.linspace(0, 1, 7)[1:]
# A draw may reach the common coverage at these multiples of the estimated size.
_SEARCH_MULTIPLES = np.array([0.5, 0.85, 1.15, 2, 5, 25])
MAX_CURVE_SIZES = _INTERPOLATION_FRACTIONS.size + _EXTRAPOLATION_FRACTIONS.size + _SEARCH_MULTIPLES.size + 3
_MIN_DEFICIT = 1e-13
# A Hill number of an order nearer to 1 would lose its digits in sum^(1/(1−q)).
_SHANNON_TOLERANCE = 1e-6
# Forecasts were validated on real surveys up to this multiple of the sample size.
_MAX_VALIDATED_MULTIPLE = 4


class Group(NamedTuple):
    name: str
    sample: SpeciesSample


@dataclass(frozen=True)
class DiversityOptions:
    """The Hill numbers to compare. With neither `coverage` nor `sample_size`, the data determine a coverage.

    Attributes:
        orders: Orders q ≥ 0; shape (orders,).
        reference_index: The group that the others are compared with.
    """

    orders: Floats
    level: float
    seed: int
    coverage: float | None = None
    sample_size: int | None = None
    reference_index: int = 0


@dataclass(frozen=True)
class GroupDiversity:
    """One group's results.

    Attributes:
        coverage: The coverage of the sample itself.
        observed: The sample's Hill numbers; shape (orders,).
        standardized_size: The sample size at which the group is compared.
        diversity: Hill numbers at `standardized_size`; shape (orders,).
        curve_diversity: Hill numbers at `curve_sizes`; shape (sizes, orders).
    """

    coverage: float
    observed: Floats
    standardized_size: float
    diversity: Estimate
    curve_sizes: Ints
    curve_coverages: Floats
    curve_diversity: Estimate


@dataclass(frozen=True)
class DiversityComparison:
    """`coverage` is None at a common sample size. `contrasts` maps each group index but the reference's."""

    coverage: float | None
    groups: list[GroupDiversity]
    contrasts: dict[int, Contrast]
    warnings: list[str]


def validate_groups(groups: Sequence[Group]) -> None:
    """Raise an error that names the first group that cannot be compared."""
    for index, (name, sample) in enumerate(groups):
        counts, first = sample.counts, groups[0]
        if sample.unit != first.sample.unit:
            raise InvalidInputError(
                f"groups/{index}/data",
                f"Group {name!r} counts {sample.unit}, but group {first.name!r} counts {first.sample.unit}, and Hill "
                "numbers of different units are not comparable. Give every group the same kind of data, or set unit.",
            )
        if counts.feature_count == 0:
            cause = "has no features. Omit it"
        elif sample.unit == "individuals" and counts.feature_count == counts.sample_size:
            cause = "has only counts of 1, as in a list of presences. Give its counts of individuals, or omit it"
        elif counts.sample_size == 1:
            cause = "has one observation. Add observations, give counts of individuals in totals, or omit it"
        else:
            continue
        error = NonIdentifiableError(
            f"groups/{index}/data", f"No coverage can be estimated for group {name!r}, which {cause}."
        )
        error.members["group"] = name
        raise error


def compare_diversity(groups: Sequence[Group], options: DiversityOptions) -> DiversityComparison:
    """Standardize each group, and compare it with the reference group. The groups are independent samples."""
    validate_groups(groups)
    coverage_curves = []
    for index, group in enumerate(groups):
        report_progress("forecasts", 0.3 * index / len(groups))
        coverage_curves.append(CoverageCurve(group.sample.counts, build_estimated_predictive(group.sample)))
    deficit = _select_deficit(coverage_curves, options)
    sizes = [
        options.sample_size or _find_standardized_size(group, curve, deficit or 0.0)
        for group, curve in zip(groups, coverage_curves, strict=True)
    ]
    results, draws = [], []
    for index, rng in enumerate(np.random.default_rng(options.seed).spawn(len(groups))):
        report_progress("curves", 0.3 + 0.7 * index / len(groups))
        result, group_draws = _standardize(
            rng, groups[index].sample, coverage_curves[index], sizes[index], deficit, options
        )
        results.append(result)
        draws.append(group_draws)
    contrasts, reference = {}, options.reference_index
    for index in range(len(groups)):
        if index != reference:
            interval, probability = compute_contrast(draws[index], draws[reference], options.level)
            difference = results[index].diversity.estimate - results[reference].diversity.estimate
            contrasts[index] = Contrast(_replace_estimate(interval, difference), probability)
    coverage = None if deficit is None else options.coverage or 1 - deficit
    return DiversityComparison(coverage, results, contrasts, list(_describe_assumptions(groups, sizes)))


def _describe_assumptions(groups: Sequence[Group], standardized_sizes: Sequence[float]) -> Iterator[str]:
    """Yield warnings about the groups whose results depend on more than the usual assumptions."""
    if names := [name for name, sample in groups if sample.counts.singleton_count == 0]:
        yield (
            f"No feature was observed exactly once in {format_names(names)}, so the estimated coverage is 1. If rare "
            "features were removed, as by denoising, the results describe only the remaining ones."
        )
    if names := [
        name
        for (name, sample), size in zip(groups, standardized_sizes, strict=True)
        if size > _MAX_VALIDATED_MULTIPLE * sample.counts.sample_size
    ]:
        yield (
            f"The standardized size is more than {_MAX_VALIDATED_MULTIPLE} times the sample size of "
            f"{format_names(names)}, where order 0 depends mostly on the model. Give a lower coverage or sample_size."
        )
    if names := [name for name, sample in groups if sample.unit == "observations" and sample.class_covariance is None]:
        yield (
            f"The incidences of {format_names(names)} do not show which features occur together, so the intervals "
            "assume the dependence of a typical survey. To have it estimated, send the table or its tally."
        )


def _select_deficit(curves: list[CoverageCurve], options: DiversityOptions) -> float | None:
    """Return 1 − the common coverage, by default the largest that every group reaches by twice its size."""
    if options.sample_size is not None:
        return None
    if options.coverage is not None:
        return 1 - options.coverage
    return max(float(curve.compute_deficits(np.array([2 * curve.counts.sample_size]))[0]) for curve in curves)


def _find_standardized_size(group: Group, curve: CoverageCurve, deficit: float) -> float:
    size = curve.find_size(deficit)
    if size is None:
        raise LimitExceededError(
            "coverage",
            f"Group {group.name!r} would need more than {MAX_STANDARDIZED_SIZE:g} {group.sample.unit} to reach a "
            f"coverage of {1 - deficit:.15g}. Give a lower coverage, or omit it.",
        )
    # If every feature is in every unit, the Hill numbers are the same at all sizes.
    if size == 1 and 0 < (max_deficit := curve.compute_deficits(np.array([1]))[0]) < deficit:
        raise InvalidInputError(
            "coverage",
            f"One unit of group {group.name!r} already has a coverage of {1 - max_deficit:.6g}, so no sample size has "
            f"a coverage of {1 - deficit:.6g}. Give a higher coverage, or a sample_size.",
        )
    return size


def _standardize(
    rng: np.random.Generator,
    sample: SpeciesSample,
    coverage: CoverageCurve,
    size: float,
    deficit: float | None,
    options: DiversityOptions,
) -> tuple[GroupDiversity, Floats]:
    """Return a group's results at the standardized `size`, and draws of its Hill numbers of shape (draws, orders)."""
    sample_size, neighbors = sample.counts.sample_size, [np.floor(size), np.ceil(size)]
    extrapolated_range = max(2 * sample_size, neighbors[1]) - sample_size
    plotted_sizes = _round_sizes(
        sample_size * _INTERPOLATION_FRACTIONS, sample_size + extrapolated_range * _EXTRAPOLATION_FRACTIONS, round(size)
    )
    sizes = _round_sizes(plotted_sizes, sample_size - 1, neighbors, [] if deficit is None else size * _SEARCH_MULTIPLES)
    orders = np.where(abs(options.orders - 1) < _SHANNON_TOLERANCE, 1.0, options.orders)
    curve = estimate_curve(rng, sample, coverage, sizes, orders)

    estimates = np.array([np.interp(size, sizes, values) for values in curve.diversities.T])
    if deficit is None:
        draws = curve.diversity_draws[:, np.searchsorted(sizes, size)].copy()
    else:
        draws = _evaluate_draws_at_deficit(curve, deficit)
    plotted = np.searchsorted(sizes, plotted_sizes)
    curve_intervals = Estimate.from_draws(curve.diversity_draws[:, plotted], options.level)
    result = GroupDiversity(
        coverage=1 - coverage.current_deficit,
        observed=curve.diversities[np.searchsorted(sizes, sample_size)],
        standardized_size=size,
        diversity=_replace_estimate(Estimate.from_draws(draws, options.level), estimates),
        curve_sizes=plotted_sizes,
        curve_coverages=1 - curve.deficits[plotted],
        curve_diversity=_replace_estimate(curve_intervals, curve.diversities[plotted]),
    )
    return result, draws


def _evaluate_draws_at_deficit(curve: DiversityCurve, deficit: float) -> Floats:
    """Return each draw's Hill numbers where its own deficit first falls to `deficit`, or at the largest size."""
    log_odds = logit(np.clip(curve.deficit_draws, _MIN_DEFICIT, 1 - _MIN_DEFICIT))
    target = logit(np.clip(deficit, _MIN_DEFICIT, 1 - _MIN_DEFICIT))
    is_reached = log_odds <= target
    upper = np.where(is_reached.any(axis=1), is_reached.argmax(axis=1), is_reached.shape[1] - 1)
    rows, lower = np.arange(len(upper)), np.maximum(upper - 1, 0)
    decrease = log_odds[rows, lower] - log_odds[rows, upper]
    fractions = np.clip((log_odds[rows, lower] - target) / np.maximum(decrease, _MIN_DEFICIT), 0, 1)[:, None]
    return np.asarray(
        curve.diversity_draws[rows, lower] ** (1 - fractions) * curve.diversity_draws[rows, upper] ** fractions
    )


def _round_sizes(*sizes: Real) -> Ints:
    """Return the distinct positive integers nearest to all `sizes`, in increasing order."""
    return np.unique(np.maximum(np.round(np.hstack(sizes)), 1).astype(np.int64))


def _replace_estimate(interval: Estimate, estimate: Floats) -> Estimate:
    """Return the interval with the point estimate in place of its median, extended if necessary to contain it."""
    return Estimate(estimate, np.minimum(interval.low, estimate), np.maximum(interval.high, estimate))
