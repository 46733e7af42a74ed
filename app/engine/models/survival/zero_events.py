"""Intervals for the times before a group's first event.

There the posterior has no fixed jump, and the default prior is fitted to the group's own low rate, so a credible
interval would be far narrower than any confidence interval for 0 events in n. It is extended to the mid-p beta product
interval (Fay and Brittain 2016), in which one further event has probability ½.
"""

import numpy as np

from app.core.arrays import Floats
from app.engine.data.cohort import Cohort


def widen_before_first_event(quantiles: Floats, probabilities: Floats, cohort: Cohort, times: Floats) -> None:
    """Extend, in place, the `quantiles` of S and of any cumulative incidences where the curve has had no event.

    With Y subjects at risk, the p-quantile of S is at most (2p)^(1/(Y+1)). Medians do not change.

    Args:
        quantiles: Shape (curves, times, probabilities), with S first.
        probabilities: The probability of each quantile, or a uniform variate for each posterior draw.
    """
    survival, incidences = cohort.compute_product_limit(times)
    exponents = (times > cohort.start)[:, None] / (cohort.count_at_risk(times)[:, None] + 1)
    # Past the end of follow-up, the bound stays at its last value.
    exponents[times > cohort.last_time] = 1 / (cohort.count_at_risk(np.array([cohort.last_time]))[0] + 1)
    has_no_event = survival == 1
    upper_limits = np.minimum(2 * probabilities, 1) ** exponents[has_no_event]
    quantiles[0, has_no_event] = np.minimum(quantiles[0, has_no_event], upper_limits)
    for curve, incidence in zip(quantiles[1:], incidences, strict=False):
        has_no_event = incidence == 0
        factors = np.minimum(2 * (1 - probabilities), 1) ** exponents[has_no_event]
        curve[has_no_event] = np.maximum(curve[has_no_event], survival[has_no_event, None] * (1 - factors))
    # The curves are monotone, so a bound at a later time also holds earlier, when fewer may have entered.
    reversed_curves = quantiles[:, ::-1]
    np.maximum.accumulate(reversed_curves[0], out=reversed_curves[0])
    np.minimum.accumulate(reversed_curves[1:], axis=1, out=reversed_curves[1:])
