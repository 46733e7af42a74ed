"""Harrell's concordance, and the test of proportional hazards."""

import numpy as np
from scipy.special import chdtrc

from app.core.arrays import Floats
from app.core.cancellation import checkpoint
from app.engine.models.survival.regression.coefficients import CoefficientPosterior
from app.engine.models.survival.regression.partial_likelihood import RiskSets

# Linear predictors that agree to this many decimals are tied.
_TIE_DECIMALS = 10
_MIN_SCORE_VARIANCE = 1e-9


def compute_proportional_hazards_p_values(posterior: CoefficientPosterior) -> Floats:
    """Return each term's p-value for the score test of θ = 0 in β(t) = β + θ g(t), or infinity if it is undefined.

    The score is Σ g(t) r(t) over the Schoenfeld residuals r, with g(t) one minus the Kaplan–Meier estimate just before
    t (Grambsch and Therneau 1994). This is R's `cox.zph(fit, terms = FALSE)`.
    """
    likelihood, sets = posterior.likelihood, posterior.likelihood.risk_sets
    survival = np.cumprod(1 - sets.event_counts / sets.sum_over_risk_sets(sets.counts))
    transform = 1 - np.append(1, survival)[:-1]
    transform /= transform.max(initial=0) or 1
    scores, cross_information = likelihood.compute_derivatives(transform)
    _, information = likelihood.compute_derivatives(transform**2)
    variances = (information - cross_information @ posterior.covariance @ cross_information).diagonal()
    is_defined = variances > _MIN_SCORE_VARIANCE
    p_values: Floats = chdtrc(1, scores**2 / np.where(is_defined, variances, 1))
    p_values[~is_defined] = np.inf
    return p_values


def count_concordant_pairs(risk_sets: RiskSets, linear_predictor: Floats) -> tuple[float, float]:
    """Return the number of concordant pairs, with ties in the predictor counting ½, and the number of comparable pairs.

    An event is comparable with each subject then at risk who does not have the event at the same time, and the pair
    is concordant if the event's predictor is the larger. The counts are range queries on a wavelet matrix (Claude and
    Navarro 2012), which takes one vectorized pass for each bit of the predictors' ranks.
    """
    ranks = np.unique(linear_predictor.round(_TIE_DECIMALS), return_inverse=True)[1].astype(np.int32)
    event_rows, late_rows = risk_sets.event_rows, risk_sets.late_rows
    # The event at time index j is compared with the items whose key exceeds j. A late entry cancels its row.
    exit_keys = risk_sets.exit_index.copy()
    exit_keys[event_rows] -= 1
    keys = np.append(exit_keys, risk_sets.entry_index[late_rows])
    order = np.argsort(keys, kind="stable")
    item_ranks = np.append(ranks, ranks[late_rows])[order]
    item_weights = np.append(risk_sets.counts, -risk_sets.counts[late_rows])[order]
    query_ranks, query_weights = ranks[event_rows], risk_sets.counts[event_rows]
    starts = keys[order].searchsorted(risk_sets.event_time_index, "right")
    stops = np.full(len(starts), len(keys))

    totals = np.zeros(len(keys) + 1)
    np.cumsum(item_weights, out=totals[1:])
    comparable = float(query_weights @ (totals[stops] - totals[starts]))
    concordant = 0.0
    zeros_before = np.zeros(len(keys) + 1, np.int64)
    for bit in reversed(range(int(ranks.max()).bit_length())):
        checkpoint()
        is_zero = item_ranks & (1 << bit) == 0
        np.cumsum(is_zero, out=zeros_before[1:])
        partition = np.append(np.flatnonzero(is_zero), np.flatnonzero(~is_zero))
        item_ranks, item_weights = item_ranks.take(partition), item_weights.take(partition)
        zero_count = zeros_before[-1]
        np.cumsum(item_weights[:zero_count], out=totals[1 : zero_count + 1])
        zero_starts, zero_stops = zeros_before.take(starts), zeros_before.take(stops)
        query_bits = (query_ranks >> bit) & 1
        concordant += float((query_weights * query_bits) @ (totals.take(zero_stops) - totals.take(zero_starts)))
        # A query follows the items that share its bit. Arithmetic is faster than np.where on random bits.
        starts = zero_starts + query_bits * (zero_count + starts - 2 * zero_starts)
        stops = zero_stops + query_bits * (zero_count + stops - 2 * zero_stops)
    np.cumsum(item_weights, out=totals[1:])
    tied = float(query_weights @ (totals[stops] - totals[starts]))
    return concordant + tied / 2, comparable
