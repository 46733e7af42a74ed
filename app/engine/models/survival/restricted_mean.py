"""The posterior mean and standard deviation of the restricted mean survival time (RMST), ∫ S up to a horizon.

With M = E S and v = Var S / M², Cov(S(s), S(t)) = v(s) M(s) M(t) for s ≤ t. So the RMST has mean ∫ M and variance
2 ∫ v(s) M(s) R(s) ds, where R(s) is the integral of M after s; this form has no cancellation. Both integrands have
closed forms, and panels are short enough for Gauss–Legendre quadrature to reach rounding error.
"""

import numpy as np
from numpy.polynomial.legendre import legint, legvander

from app.core.arrays import Floats
from app.core.chunks import iterate_chunks
from app.engine.models.survival.posterior import HazardPosterior
from app.engine.numerics.quadrature import make_legendre_rule

_ORDER = 10
_PANELS_PER_CHUNK = 4096
# M decreases by at most a factor of e over a panel, until it underflows.
_HAZARD_LEVELS = np.arange(1.0, 750)
# Panels are graded towards time 0, where t^shape is singular, down to this many bisections below all other panels.
_GRADING_DEPTH = 40
# A smaller calibration weight shows that the sample is too small or too skewed for its moments to be corrected.
_MIN_CALIBRATION_WEIGHT = 0.25


def _make_tail_integration_matrix() -> Floats:
    """Return the matrix that maps a function's values at the nodes on [0, 1] to its integrals from each node to 1."""
    nodes = 2 * make_legendre_rule(0.0, 1.0, _ORDER).nodes - 1
    antiderivatives = legvander(nodes, _ORDER) @ legint(np.eye(_ORDER), lbnd=1)
    return np.asarray(-antiderivatives @ np.linalg.inv(legvander(nodes, _ORDER - 1)) / 2).T


_TAIL_INTEGRATION_MATRIX = _make_tail_integration_matrix()


def compute_rmst_moments(posterior: HazardPosterior, horizon: float) -> tuple[float, float]:
    """Return the mean and standard deviation of ∫ S from the posterior's start to `horizon`."""
    panels = _split_into_panels(posterior.split_intervals(np.empty(0), horizon))
    panel_count = len(panels.ends)
    tail_area = variance = 0.0
    # Backwards in time, since R(s) needs the later panels. The first interval has length 0.
    for chunk in iterate_chunks(panel_count - 1, _PANELS_PER_CHUNK):
        index = np.arange(panel_count - chunk.stop, panel_count - chunk.start)
        nodes, weights = make_legendre_rule(panels.starts[index], panels.ends[index], _ORDER)
        concentration = panels.concentration[index, None]
        increments = panels.baseline.compute_cumulative_hazard(nodes) - panels.baseline_at_starts[index, None]
        mass = panels.prior_concentration[index, None] / concentration * np.maximum(increments, 0)
        log_mean = panels.log_mean[index - 1, None] - mass
        log_ratio = panels.log_moment_ratio[index - 1, None] + mass / (concentration + 1)
        mean = np.exp(log_mean)

        panel_areas = np.sum(weights * mean, axis=1)
        tail_areas = np.append(tail_area, panel_areas[::-1]).cumsum()[::-1]
        widths = weights.sum(axis=1, keepdims=True)
        areas_after_nodes = tail_areas[1:, None] + widths * (mean @ _TAIL_INTEGRATION_MATRIX)
        # v M = E S² / M − M, and E S² ≤ M.
        variance_over_mean = np.exp(np.minimum(log_mean + log_ratio, 0)) * -np.expm1(-log_ratio)
        variance += 2 * np.vdot(weights * variance_over_mean, areas_after_nodes)
        tail_area = tail_areas[0]
    return float(tail_area), float(np.sqrt(max(variance, 0)))


def compute_calibrated_quantiles(samples: Floats, mean: float, std: float, quantile_count: int) -> Floats:
    """Return the quantiles at probabilities (i + ½)/`quantile_count` of samples whose exact moments are known.

    The first two moments are control variates: samples get the linear weights under which their mean and standard
    deviation are exact (Hesterberg and Nelson 1998).
    """
    samples = np.sort(samples)
    weights = np.ones(len(samples))
    if 0 < np.abs(samples - mean).max() < len(samples) * std:
        scores = (samples - mean) / std
        controls = np.array([scores, scores**2 - 1])
        errors = controls.mean(axis=1)
        centered = controls - errors[:, None]
        calibrated = 1 - np.linalg.lstsq(centered @ centered.T / len(samples), errors)[0] @ centered
        if calibrated.min() >= _MIN_CALIBRATION_WEIGHT:
            weights = calibrated
    totals = weights.cumsum()
    return samples[totals.searchsorted((np.arange(quantile_count) + 0.5) / quantile_count * totals[-1])]


def _split_into_panels(posterior: HazardPosterior) -> HazardPosterior:
    """Split the intervals so that M is smooth on each."""
    horizon = posterior.ends[-1]
    if horizon == 0:
        return posterior
    crossing_times = posterior.find_crossing_times(posterior.mass, _HAZARD_LEVELS)
    early_ends = np.append(posterior.ends[:2], crossing_times)
    depth = np.log2(horizon) - np.log2(early_ends[early_ends > 0].min()) + _GRADING_DEPTH
    log2_step = 1 / max(2, posterior.baseline.shape)
    graded_times = horizon * np.exp2(-np.arange(log2_step, depth, log2_step))
    return posterior.split_intervals(np.append(crossing_times, graded_times))
