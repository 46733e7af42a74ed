"""Posterior samples of a curve and its functionals, their summaries, and differences between two such curves."""

from dataclasses import dataclass, replace

import numpy as np

from app.core.arrays import Floats, Real
from app.engine.models.survival.options import SurvivalOptions
from app.engine.summaries.contrasts import Contrast, compute_contrast
from app.engine.summaries.estimate import Estimate


@dataclass(frozen=True, eq=False)
class CurveSummary:
    """`curves` has arrays of shape (curves, times). An undefined entry is infinite."""

    curves: Estimate
    median: Estimate
    rmst: Estimate


@dataclass(frozen=True, eq=False)
class CurveSamples:
    """Posterior samples, along the last axis of each array.

    Attributes:
        curves: S, then each cause's cumulative incidence if there are several, shape (curves, times, samples).
        last_time: Medians beyond this time are not reached.
        max_time: Beyond this time the curves are determined by neither the data nor a prior from the user.
    """

    curves: Floats
    rmst: Floats
    medians: Floats
    last_time: float
    max_time: float

    def estimate_median(self, level: float) -> Estimate:
        """Summarize the medians. Those beyond `last_time` count as infinite."""
        return Estimate.from_draws(np.where(self.medians > self.last_time, np.inf, self.medians), level)

    def estimate_rmst(self, options: SurvivalOptions) -> Estimate:
        """Summarize the restricted mean, which is undefined if the horizon is beyond `max_time`."""
        return _mask_estimate(Estimate.from_draws(self.rmst, options.level), options.horizon > self.max_time)

    def summarize(self, options: SurvivalOptions) -> CurveSummary:
        """Return medians and intervals, undefined beyond `max_time`."""
        curves = _mask_estimate(Estimate.from_draws(self.curves, options.level, -1), options.times > self.max_time)
        return CurveSummary(curves, self.estimate_median(options.level), self.estimate_rmst(options))

    def permute(self, curve_order: Real, scalar_order: Real) -> CurveSamples:
        """Return the samples of the curves in `curve_order`, and the other samples in `scalar_order`."""
        curves = self.curves.take(curve_order, axis=-1)
        return replace(self, curves=curves, rmst=self.rmst[scalar_order], medians=self.medians[scalar_order])


@dataclass(frozen=True, eq=False)
class GroupComparison:
    """The group at `group_index` minus the reference group. `curves` has arrays of shape (curves, times)."""

    group_index: int
    curves: Contrast
    rmst: Contrast
    median: Contrast


def compare_groups(
    group_index: int, group: CurveSamples, reference: CurveSamples, options: SurvivalOptions
) -> GroupComparison:
    """Return the posterior differences from samples that are paired by index."""
    max_time = min(group.max_time, reference.max_time)
    curves = compute_contrast(group.curves, reference.curves, options.level, axis=-1)
    rmst = compute_contrast(group.rmst, reference.rmst, options.level)
    return GroupComparison(
        group_index,
        _mask_contrast(curves, options.times > max_time),
        _mask_contrast(rmst, options.horizon > max_time),
        _compare_medians(group, reference, options.level),
    )


def _mask_estimate(estimate: Estimate, is_undefined: Real) -> Estimate:
    return Estimate(*np.where(is_undefined, np.inf, estimate))


def _mask_contrast(contrast: Contrast, is_undefined: Real) -> Contrast:
    probability = np.where(is_undefined, np.inf, contrast.probability_above_zero)
    return Contrast(_mask_estimate(contrast.difference, is_undefined), probability)


def _compare_medians(group: CurveSamples, reference: CurveSamples, level: float) -> Contrast:
    """Return the difference in medians, undefined wherever it depends on a median that is not reached."""
    contrast = compute_contrast(group.medians, reference.medians, level)
    unreached = Estimate(*np.isinf(group.estimate_median(level)))
    reference_unreached = Estimate(*np.isinf(reference.estimate_median(level)))
    # The lower bound sets a short median against a long one, and the upper bound the reverse.
    is_undefined = [
        unreached.estimate | reference_unreached.estimate,
        unreached.low | reference_unreached.high,
        unreached.high | reference_unreached.low,
    ]
    # A median that is not reached is known to be the longer one only if follow-up extends past the other.
    is_order_unknown = (
        (unreached.estimate and reference_unreached.estimate)
        or (unreached.estimate and np.median(reference.medians) > group.last_time)
        or (reference_unreached.estimate and np.median(group.medians) > reference.last_time)
    )
    probability = np.inf if is_order_unknown else contrast.probability_above_zero
    return Contrast(_mask_estimate(contrast.difference, is_undefined), probability)
