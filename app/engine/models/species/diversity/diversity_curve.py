"""Estimates and joint draws of one group's Hill numbers and coverage deficits, along increasing sample sizes."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from app.core.arrays import Floats, Ints
from app.core.cancellation import checkpoint
from app.engine.data.frequency_counts import FINE_BIN_WIDTH
from app.engine.data.species_sample import SpeciesSample
from app.engine.models.species.diversity.community import Community
from app.engine.models.species.diversity.coverage_curve import CoverageCurve
from app.engine.models.species.diversity.hill_numbers import convert_to_hill_numbers
from app.engine.models.species.diversity.interpolation import compute_deficit_terms, make_term_function
from app.engine.models.species.diversity.sampling_error import sample_errors
from app.engine.models.species.estimated_predictive import summarize_process
from app.engine.models.species.variates import DRAW_COUNT
from app.engine.numerics.special import TINY

# The delta method fails for high orders in sparse samples, where one more occurrence multiplies a sum many times.
_MAX_LOG_ERROR = 5


@dataclass(frozen=True)
class DiversityCurve:
    """Estimates of the community's expected curves, and draws that represent their joint uncertainty.

    Attributes:
        diversities: Hill numbers; shape (sizes, orders).
        deficits: 1 − coverage; shape (sizes,).
        diversity_draws: Shape (draws, sizes, orders).
        deficit_draws: Shape (draws, sizes).
    """

    diversities: Floats
    deficits: Floats
    diversity_draws: Floats
    deficit_draws: Floats


class _Interpolation(NamedTuple):
    """The curve up to the sample size M, and what its extrapolation needs.

    Attributes:
        diversities: Hill numbers; shape (sizes, orders).
        log_errors: Draws of the errors in the log Hill numbers; shape (draws, sizes, orders).
        deficit_errors: Draws of the errors in the deficits; shape (draws, sizes).
        singleton_shares: The fraction of each sum's slope at M that is due to singletons; shape (orders,).
    """

    diversities: Floats
    log_errors: Floats
    deficit_errors: Floats
    singleton_shares: Floats


def estimate_curve(
    rng: np.random.Generator, sample: SpeciesSample, coverage: CoverageCurve, sizes: Ints, orders: Floats
) -> DiversityCurve:
    """Interpolate up to the sample size M, and extrapolate from there with the forecast.

    Args:
        sizes: Increasing sample sizes, which include M − 1 and M.
    """
    counts, predictive = sample.counts, coverage.predictive
    community = Community.from_counts(counts, summarize_process(predictive))
    is_extrapolated, deficits = sizes > counts.sample_size, coverage.compute_deficits(sizes)
    interpolation = _interpolate(rng, sample, community, sizes[~is_extrapolated], orders)
    deficit_draws = _perturb_proportions(
        deficits[~is_extrapolated], interpolation.deficit_errors, counts.occurrence_count
    )
    checkpoint()

    # The forecast's draws are paired with the sampling errors by rank, because both follow the error in f₁.
    error_order = np.lexsort((rng.random(DRAW_COUNT), interpolation.deficit_errors[:, -1]))
    pairing = np.empty(DRAW_COUNT, dtype=np.int64)
    pairing[error_order] = np.argsort(predictive.unseen.compute_mass(0))
    larger_sizes = sizes[is_extrapolated]
    new_counts = predictive.unseen.compute_new_count(larger_sizes[:, None] - counts.sample_size)
    larger_diversities, larger_draws = _extrapolate(
        interpolation,
        community.compute_hill_numbers(np.r_[counts.sample_size, larger_sizes], orders),
        predictive.compute_point_estimates(new_counts),
        new_counts.T[pairing],
        orders,
    )
    larger_deficit_draws = deficit_draws[:, -1:] * coverage.compute_decay(larger_sizes).T[pairing]

    draws = np.hstack([_apply_log_errors(interpolation.diversities, interpolation.log_errors), larger_draws])
    return DiversityCurve(
        diversities=np.vstack([interpolation.diversities, larger_diversities]),
        deficits=deficits,
        diversity_draws=np.clip(draws, 1, sizes[:, None]) if sample.unit == "individuals" else draws,
        deficit_draws=np.hstack([deficit_draws, larger_deficit_draws]),
    )


def _interpolate(
    rng: np.random.Generator, sample: SpeciesSample, community: Community, sizes: Ints, orders: Floats
) -> _Interpolation:
    counts, compressed = sample.counts, sample.counts.compress(FINE_BIN_WIDTH)
    compute_terms = make_term_function(counts, sizes, orders)
    sums = np.tensordot(compressed.feature_counts, compute_terms(compressed.frequencies), 1)
    # Compression leaves a rounding error, and the observed richness is an integer.
    sums[-1, orders == 0] = counts.feature_count
    # The estimate of the deficit at M is nearly f₁/U, which is the unbiased estimate at M − 1.
    deficit_sizes = np.minimum(sizes, counts.sample_size - 1)

    def compute_all_terms(frequencies: Floats) -> Floats:
        hill_terms = compute_terms(frequencies).reshape(len(frequencies), sums.size)
        return np.hstack([compute_deficit_terms(frequencies, counts, deficit_sizes), hill_terms])

    errors, total_errors = sample_errors(rng, sample, community, compute_all_terms, DRAW_COUNT)
    deficit_errors, sum_errors = errors[:, : sizes.size], errors[:, sizes.size :].reshape(-1, *sums.shape)
    # Every term is divided by the number of occurrences U, which has an error too.
    relative_total_errors = total_errors[:, None] / counts.occurrence_count
    deficits = compressed.feature_counts @ compute_deficit_terms(compressed.frequencies, counts, deficit_sizes)
    is_shannon = orders == 1
    sum_errors = sum_errors - relative_total_errors[..., None] * (orders * sums - is_shannon)
    log_errors = sum_errors / np.where(is_shannon, 1, (1 - orders) * sums)

    singleton_slopes = counts.singleton_count * np.diff(compute_terms(np.ones(1))[0, -2:], axis=0)[0]
    slopes = sums[-1] - sums[-2]
    singleton_shares = np.clip(np.divide(singleton_slopes, slopes, out=np.zeros_like(slopes), where=slopes != 0), 0, 1)
    deficit_errors = deficit_errors - relative_total_errors * deficits
    return _Interpolation(convert_to_hill_numbers(sums, orders), log_errors, deficit_errors, singleton_shares)


def _extrapolate(
    interpolation: _Interpolation, community_curve: Floats, new_counts: Floats, new_count_draws: Floats, orders: Floats
) -> tuple[Floats, Floats]:
    """Return the Hill numbers above M, of shape (sizes, orders), and their draws, of shape (draws, sizes, orders).

    Order 0 increases by the forecast. Another order increases by the same factor as in the estimated community, and
    the singletons' share of that increase has the forecast's relative error.

    Args:
        community_curve: The estimated community's Hill numbers at M and at each size; shape (1 + sizes, orders).
        new_counts: The forecast of new features; shape (sizes,).
        new_count_draws: Shape (draws, sizes).
    """
    observed, is_richness = interpolation.diversities[-1], orders == 0
    factors = np.maximum(community_curve[1:] / community_curve[0], 1)
    diversities = np.where(is_richness, observed + new_counts[:, None], observed * factors)
    # Order 0 is extrapolated separately, so a Hill number could otherwise exceed one of a lower order.
    diversities = np.where(orders[:, None] >= orders, diversities[:, None, :], np.inf).min(axis=-1)

    uncertain_increases = interpolation.singleton_shares * (diversities - observed)
    sensitivities = np.where(is_richness, 1, uncertain_increases / np.maximum(new_counts, TINY)[:, None])
    draws = diversities + sensitivities * (new_count_draws - new_counts)[..., None]
    # The absolute error of the sum of terms at M persists, and the sum is the Hill number to the power 1 − q.
    log_errors = interpolation.log_errors[:, -1:] * (observed / diversities) ** (1 - orders)
    return diversities, _apply_log_errors(draws, log_errors)


def _apply_log_errors(values: Floats, log_errors: Floats) -> Floats:
    return np.asarray(values * np.exp(np.clip(log_errors, -_MAX_LOG_ERROR, _MAX_LOG_ERROR)))


def _perturb_proportions(proportions: Floats, errors: Floats, total: float) -> Floats:
    """Add `errors` on the arcsine scale, which stabilizes the variance of a proportion of `total` items."""
    interior = np.clip(proportions, 0.5 / total, 1 - 0.5 / total)
    angles = np.arcsin(np.sqrt(proportions)) + errors / (2 * np.sqrt(interior * (1 - interior)))
    return np.asarray(np.sin(np.clip(angles, 0, np.pi / 2)) ** 2)
