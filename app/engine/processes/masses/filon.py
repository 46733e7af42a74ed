"""∫ exp(−iu(x − n)) Aₙ(u) du/u by Filon's method.

Each amplitude Aₙ is fitted once by piecewise Legendre series, whose oscillatory integrals are then exact at any x.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from app.core.arrays import Array, Floats, Ints
from app.core.budget import Budget
from app.core.chunks import iterate_chunks

_ORDER = 24
# The absolute error of one panel, and the magnitude below which a panel is dropped.
PANEL_TOLERANCE = 1e-14
# On a panel whose ends have at most this ratio, 1/u is fitted to that tolerance.
MAX_PANEL_RATIO = 2.4
PANEL_NODES, _PANEL_WEIGHTS = np.polynomial.legendre.leggauss(_ORDER)
# The maps between Legendre coefficients and values at the nodes, which act on row vectors.
_SERIES_TO_VALUES = np.polynomial.legendre.legvander(PANEL_NODES, _ORDER - 1).T
_VALUES_TO_SERIES = (_SERIES_TO_VALUES * _PANEL_WEIGHTS * (np.arange(_ORDER)[:, None] + 0.5)).T
# Offsets from a panel's centre. The phase slope measured at each one unwraps the phase at the next.
_PHASE_PROBES = np.array([0, 1e-11, 1e-7, 1e-3])
_SAMPLE_POINTS = np.append(PANEL_NODES, _PHASE_PROBES)
# The upward recurrence for spherical Bessel functions is sufficiently stable from this argument on.
_MIN_BESSEL_ARGUMENT = 8.0
_CHUNK_SIZE = 8192
# The relative error of a phase, which is the exponential of a log of up to 700.
_PHASE_ROUNDING_ERROR = 1e-12
# Charged for each stored panel, so that the budget also bounds the memory.
_STORAGE_WORK = 1500


class Panels(NamedTuple):
    """Fitted panels. On each, Aₙ(u) · half_width/u = exp(i · phase_slope · (u − center)) times a Legendre series.

    Attributes:
        integer_shifts: n.
        errors: The error bound of each panel's integral.
        coefficients: Shape (panels, order).
    """

    centers: Floats
    half_widths: Floats
    phase_slopes: Floats
    integer_shifts: Floats
    errors: Floats
    coefficients: Array

    @classmethod
    def from_chunks(cls, chunks: list[Panels]) -> Panels:
        """Concatenate `chunks`, of which there may be none."""
        empty = [*np.empty((5, 0)), np.empty((0, _ORDER), dtype=complex)]
        return cls(*map(np.concatenate, zip(empty, *chunks, strict=True)))

    def take(self, index: Array | slice) -> Panels:
        """Return the panels that `index` selects."""
        return Panels(*(column[index] for column in self))

    @property
    def phase_sensitivity(self) -> float:
        """The approximate change in the integral per unit of relative error in all phases."""
        return float(2 * np.abs(self.phase_slopes * self.centers * self.coefficients[:, 0]).sum())

    def integrate(self, x: Floats, frequency_unit: float, budget: Budget) -> Floats:
        """Return the imaginary part of the integral at each `x`, for panels in the variable u / `frequency_unit`."""
        panel_count = len(self.centers)
        totals = np.zeros(len(x))
        for points in iterate_chunks(len(x), 1 + _CHUNK_SIZE // max(panel_count, 1)):
            for panels in iterate_chunks(panel_count, _CHUNK_SIZE):
                totals[points] += self.take(panels)._integrate_chunk(x[points], frequency_unit, budget)
        return totals

    def _integrate_chunk(self, x: Floats, frequency_unit: float, budget: Budget) -> Floats:
        offsets = (x[:, None] - self.integer_shifts) * frequency_unit
        with np.errstate(over="ignore"):
            # The angular frequency of the oscillation, with the panel mapped to [−1, 1].
            omega = (offsets - self.phase_slopes) * self.half_widths
        magnitude = np.abs(omega)
        totals = np.zeros(len(x))
        # A panel with ω above 10/PANEL_TOLERANCE contributes less than the tolerance.
        for mask, integrate_series, work_per_panel in (
            (magnitude < PANEL_TOLERANCE, _integrate_constant_term, 3),
            ((magnitude >= PANEL_TOLERANCE) & (magnitude < _MIN_BESSEL_ARGUMENT), _integrate_by_quadrature, 40),
            ((magnitude >= _MIN_BESSEL_ARGUMENT) & (magnitude < 10 / PANEL_TOLERANCE), _integrate_by_bessel, 15),
        ):
            points, panels = mask.nonzero()
            budget.spend(magnitude.size / 4 + work_per_panel * (len(points) + 200))
            if len(points):
                integrals = integrate_series(self.coefficients, panels, omega[mask])
                phases = np.exp(-1j * offsets[mask] * self.centers[panels])
                totals += np.bincount(points, (integrals * phases).imag, len(x))
        return totals


def _integrate_constant_term(coefficients: Array, panels: Ints, _omega: Floats) -> Array:
    return np.asarray(2 * coefficients[panels, 0])


def _integrate_by_quadrature(coefficients: Array, panels: Ints, omega: Floats) -> Array:
    values = coefficients[panels] @ _SERIES_TO_VALUES
    values *= np.exp(-1j * np.outer(omega, PANEL_NODES))
    return np.asarray(values @ _PANEL_WEIGHTS)


def _integrate_by_bessel(coefficients: Array, panels: Ints, omega: Floats) -> Array:
    """Use ∫ Pₖ(t) exp(−iωt) dt = 2 (−i)ᵏ jₖ(ω) on [−1, 1]. One recurrence gives the jₖ of all orders."""
    bessel, inverse = np.empty((_ORDER, len(omega))), 1 / omega
    bessel[0] = np.sin(omega) * inverse
    bessel[1] = (bessel[0] - np.cos(omega)) * inverse
    for k in range(1, _ORDER - 1):
        bessel[k + 1] = (2 * k + 1) * inverse * bessel[k] - bessel[k - 1]
    return np.asarray((coefficients[panels] * bessel.T) @ (2 * (-1j) ** np.arange(_ORDER)))


def fit_panels(
    compute_amplitudes: Callable[[Floats], Array],
    integer_shifts: Floats,
    low: Floats,
    high: Floats,
    budget: Budget,
    tolerance: float = PANEL_TOLERANCE,
) -> Panels:
    """Bisect the panels from `low` to `high` until every amplitude is fitted to `tolerance` on each.

    Args:
        compute_amplitudes: Maps frequencies of shape (points,) to Aₙ(u), of shape (shifts, points).
        integer_shifts: The values of n.
    """
    chunks = []
    batch_size = max(1, _CHUNK_SIZE // (len(integer_shifts) * len(_SAMPLE_POINTS)))
    min_high = high.min(initial=np.inf)
    while len(low):
        batch_low, batch_high = low[:batch_size], high[:batch_size]
        centers, half_widths = batch_low / 2 + batch_high / 2, (batch_high - batch_low) / 2
        points = centers[:, None] + half_widths[:, None] * _SAMPLE_POINTS
        budget.spend(10_000 + 6 * len(integer_shifts) * points.size)
        amplitudes = compute_amplitudes(points.ravel()).reshape(len(integer_shifts), *points.shape)
        # The offsets of the rounded points, because a steep phase amplifies their rounding error.
        offsets = points - centers[:, None]
        slopes = _estimate_phase_slopes(amplitudes[..., _ORDER:], offsets[:, _ORDER:], half_widths)
        values = amplitudes[..., :_ORDER] * np.exp(-1j * slopes[..., None] * offsets[:, :_ORDER])
        values *= half_widths[:, None] / points[:, :_ORDER]
        coefficients, magnitudes = values @ _VALUES_TO_SERIES, np.abs(values).max(axis=-1)

        errors = np.abs(coefficients[..., -3:]).sum(axis=-1)
        # Coefficients that have stopped decaying far below the values have reached the rounding error. On a wide panel
        # a weak oscillation looks the same, so the threshold is stricter there.
        has_plateau = errors > np.abs(coefficients[..., -9:-6]).sum(axis=-1) / 8
        relative_noise = np.where(half_widths < centers / 50, 1e-7, 1e-12) + _PHASE_ROUNDING_ERROR * np.abs(
            slopes * centers
        )
        is_at_rounding = has_plateau & (errors < relative_noise * magnitudes.max(axis=0))
        is_done = ((errors < 4 * tolerance) | is_at_rounding).all(axis=0)
        is_done |= half_widths < 1e-12 * np.maximum(centers, min_high)

        shifts, panels = kept = (is_done & (magnitudes > tolerance)).nonzero()
        budget.spend(_STORAGE_WORK * len(panels))
        geometry = centers[panels], half_widths[panels]
        chunks.append(Panels(*geometry, slopes[kept], integer_shifts[shifts], 2 * errors[kept], coefficients[kept]))
        # Processing the halves first keeps the queue short.
        low = np.concatenate([batch_low[~is_done], centers[~is_done], low[batch_size:]])
        high = np.concatenate([centers[~is_done], batch_high[~is_done], high[batch_size:]])
    return Panels.from_chunks(chunks)


def _estimate_phase_slopes(amplitudes: Array, offsets: Floats, half_widths: Floats) -> Floats:
    """Return the derivative of the phase at each panel's centre, or 0 where the series can represent the phase."""
    slopes = np.zeros(amplitudes.shape[:-1])
    for probe in range(1, len(_PHASE_PROBES)):
        offset = offsets[:, probe]
        residual = np.angle(amplitudes[..., probe] * amplitudes[..., 0].conj() * np.exp(-1j * slopes * offset))
        slopes += np.divide(residual, offset, out=np.zeros(residual.shape), where=offset > 0)
    return np.where(np.abs(slopes) * half_widths > 2, slopes, 0)
