"""The CDF from the characteristic function: F(x) = ½ − ∫₀^∞ Im[exp(−iux) φ(u)] du/(πu) (Gil-Pelaez 1951).

The integral extends until φ is negligible, however slowly it decays, and its error bound holds for every x. Panels are
in the scaled frequency v = u / _FREQUENCY_UNIT.
"""

import math
from collections.abc import Callable, Iterator
from functools import cached_property, partial

import numpy as np
from scipy.special import pdtrc, sici

from app.core.arrays import Array, Floats
from app.core.budget import Budget
from app.core.chunks import iterate_chunks
from app.core.errors import LimitExceededError, UnsupportedError
from app.engine.processes.masses.filon import MAX_PANEL_RATIO, PANEL_NODES, PANEL_TOLERANCE, Panels, fit_panels
from app.engine.processes.masses.transform import MAX_FREQUENCY, Frequencies, MassTransform, SplitTransform

MAX_SINGULARITY_COUNT = 2500
# The maximum absolute error of any probability.
MAX_ERROR = 1e-6
# The relative rounding error of a mean, and hence of a phase.
ROUNDING_ERROR = 1e-15
# The scaling lets panels reach the frequencies that resolve the smallest float64.
_FREQUENCY_UNIT = 2.0**100
_MAX_SCALED_FREQUENCY = 1e307
# Higher frequencies of a singular term affect only x equal to its integer, and no neighbouring float64.
_MAX_SINGULAR_FREQUENCY = 1e30
_MAX_LOG_FREQUENCY = 1e70
_LOG_NEGLIGIBLE = math.log(PANEL_TOLERANCE)
# The rounding error of the integral at an integer, for the smallest concentrations.
_INTEGER_TOLERANCE = 1e-9
# The error of a transform's own quadrature, plus that of all dropped panels.
_MIN_ERROR = 1e-11

# Maps the edges of consecutive panels to their fits.
type _PanelFitter = Callable[[Floats], Panels]


def check_accuracy(error: float) -> None:
    """Raise `UnsupportedError` if the absolute `error` of a distribution function exceeds `MAX_ERROR`."""
    if error > MAX_ERROR:
        raise UnsupportedError(
            "process",
            f"The density of this mass has a peak so narrow that float64 rounding causes an error of {error:.2g} in "
            f"its distribution function, and the limit is {MAX_ERROR:g}. Move the discount away from 1, or lower the "
            "largest concentration.",
        )


class FourierInversion:
    """The CDF of a mass with the given `transform`, `mean` and standard deviation. Construction fits the panels."""

    def __init__(self, transform: MassTransform, mean: float, std: float, budget: Budget) -> None:
        self._transform, self._mean, self._budget = transform, mean, budget
        # P(X = 0) is subtracted from φ so that φ decays, and is integrated in closed form.
        atom_count = transform.mean_atom_count
        self._zero_probability = math.exp(-atom_count) if atom_count < -_LOG_NEGLIGIBLE else 0.0
        self._integer_error = 0.0
        split = transform.split_frequency / _FREQUENCY_UNIT
        self._first_edge = min(1 / std / _FREQUENCY_UNIT, split / 8)

        def compute_centered_amplitude(v: Floats) -> Array:
            """Subtract the transform of the constant `mean`, which removes the pole of φ(u)/u at 0."""
            values = np.exp(transform.compute_log(_unscale_frequencies(v)))
            return np.asarray(values - np.exp(1j * mean * _FREQUENCY_UNIT * v))[None]

        def compute_unshifted_log(frequencies: Frequencies) -> Array:
            return transform.compute_split(frequencies).log_evaluate(0.0)

        extend = partial(self._extend_panels, min_stop=transform.last_peak_frequency / _FREQUENCY_UNIT)
        chunks = [
            fit_panels(compute_centered_amplitude, np.zeros(1), np.zeros(1), np.array([self._first_edge]), budget)
        ]
        fit_low_frequencies = partial(self._fit_unshifted_term, transform.compute_log)
        chunks += extend(fit_low_frequencies, self._first_edge, min(split, _MAX_SCALED_FREQUENCY))
        if split < _MAX_SCALED_FREQUENCY:
            chunks += extend(partial(self._fit_unshifted_term, compute_unshifted_log), split, _MAX_SCALED_FREQUENCY)
            chunks += extend(self._fit_integer_singularities, split, _MAX_SINGULAR_FREQUENCY / _FREQUENCY_UNIT)
        self._panels = Panels.from_chunks(chunks)

    def estimate_error(self, mean_error: float) -> float:
        """Bound the absolute error of all CDF values so far, if the phases of φ have relative error `mean_error`."""
        sensitivity = self._panels.phase_sensitivity + self._mean * self._first_edge * _FREQUENCY_UNIT
        return _MIN_ERROR + float(self._panels.errors.sum() + self._integer_error) / np.pi + mean_error * sensitivity

    def cdf(self, x: Floats) -> Floats:
        """Return P(X ≤ x) for x > 0."""
        first_edge = self._first_edge * _FREQUENCY_UNIT
        # The two terms that were subtracted from φ are sine integrals.
        constant_term = sici(first_edge * (x - self._mean))[0]
        zero_term = self._zero_probability * (np.pi / 2 - sici(first_edge * x)[0])
        integral = self._panels.integrate(x, _FREQUENCY_UNIT, self._budget)
        for integer in np.intersect1d(x, self._unresolved_integers):
            panels = self._integer_tail_panels.take(self._integer_tail_panels.integer_shifts == integer)
            integral[x == integer] += panels.integrate(np.array([integer]), 1, self._budget)
            self._integer_error = max(self._integer_error, panels.errors.sum() + 30 * _INTEGER_TOLERANCE)
        return np.asarray(0.5 + (constant_term + zero_term - integral) / np.pi)

    @staticmethod
    def _extend_panels(fit: _PanelFitter, start: float, stop: float, min_stop: float) -> Iterator[Panels]:
        """Fit geometrically growing panels in batches, up to `stop` or a negligible last panel beyond `min_stop`."""
        batch_size = 8
        while start < stop:
            remaining_count = math.ceil((math.log(stop) - math.log(start)) / math.log(MAX_PANEL_RATIO))
            batch_size = min(batch_size, max(remaining_count, 1))
            edges = np.minimum(start * MAX_PANEL_RATIO ** np.arange(batch_size + 1.0), stop)
            panels = fit(edges)
            yield panels
            start, batch_size = edges[-1], min(2 * batch_size, 128)
            if start >= min_stop and not (panels.centers > edges[-2]).any():
                return

    def _fit_unshifted_term(self, compute_log: Callable[[Frequencies], Array], edges: Floats) -> Panels:
        """Fit the amplitude exp(compute_log) − P(X = 0), with shift n = 0."""

        def compute_amplitude(v: Floats) -> Array:
            return np.asarray(np.exp(compute_log(_unscale_frequencies(v)))[None] - self._zero_probability)

        if edges[-1] > MAX_ERROR / ROUNDING_ERROR / _FREQUENCY_UNIT / self._mean:
            _check_phase_precision(compute_log(_unscale_frequencies(edges)))
        low, high = self._select_active_panels(lambda frequencies: compute_log(frequencies).real, edges)
        return fit_panels(compute_amplitude, np.zeros(1), low, high, self._budget)

    def _fit_integer_singularities(self, edges: Floats) -> Panels:
        """Fit the coefficient of exp(iun) in the split transform, for each significant n ≥ 1."""
        compute_split = self._transform.compute_split
        split = compute_split(_unscale_frequencies(edges))
        _check_phase_precision(split.log_bound + 1j * split.base.imag)
        may_peak = edges[0] * _FREQUENCY_UNIT < self._transform.last_peak_frequency
        shifts = _select_integer_shifts(split, may_peak=may_peak)
        if not shifts.any():
            return Panels.from_chunks([])

        def compute_amplitudes(v: Floats) -> Array:
            return self._extract_coefficients(compute_split(_unscale_frequencies(v)), shifts)

        low, high = self._select_active_panels(lambda frequencies: compute_split(frequencies).log_bound, edges)
        return fit_panels(compute_amplitudes, shifts[shifts > 0], low, high, self._budget)

    def _select_active_panels(
        self, compute_log_modulus: Callable[[Frequencies], Floats], edges: Floats
    ) -> tuple[Floats, Floats]:
        """Bisect panels until no peak of |φ| fits between nodes, dropping negligible ones. Return their two ends."""
        low, high = edges[:-1], edges[1:]
        active_low, active_high = [], []
        while len(low):
            centers, half_widths = low / 2 + high / 2, (high - low) / 2
            node_spacing = np.diff(PANEL_NODES).max() * _unscale_frequencies(half_widths).u
            # The maximum by which log |φ| between two nodes can exceed its values at them.
            max_overshoot = self._transform.bound_curvature(_unscale_frequencies(low).u) * node_spacing**2 / 8
            is_resolved = max_overshoot <= 4
            active_low.append(low[is_resolved])
            active_high.append(high[is_resolved])
            needs_split = ~is_resolved
            unresolved = np.flatnonzero(needs_split)
            for chunk in iterate_chunks(len(unresolved), 256):
                panels = unresolved[chunk]
                nodes = centers[panels, None] + half_widths[panels, None] * PANEL_NODES
                log_moduli = compute_log_modulus(_unscale_frequencies(nodes.ravel())).reshape(nodes.shape)
                is_negligible = log_moduli.max(axis=1) + max_overshoot[panels] < _LOG_NEGLIGIBLE
                needs_split[panels] = ~is_negligible | (self._zero_probability > 0)
            low = np.append(low[needs_split], centers[needs_split])
            high = np.append(centers[needs_split], high[needs_split])
        return np.concatenate(active_low), np.concatenate(active_high)

    def _extract_coefficients(self, split: SplitTransform, shifts: Floats) -> Array:
        """Return the coefficient of yⁿ for each positive n in `shifts`, by an FFT over the unit circle.

        `shifts` must be consecutive and include every significant power, so that aliasing is negligible.
        """
        self._budget.spend(4 * len(shifts) * len(split.base) * (1 + len(split.factors)))
        roots_of_unity = np.exp(2j * np.pi * np.arange(len(shifts)) / len(shifts))[:, None]
        coefficients = np.fft.fft(np.exp(split.log_evaluate(roots_of_unity)), axis=0, norm="forward")
        return coefficients[shifts[shifts > 0].astype(np.int64) % len(shifts)]

    @cached_property
    def _unresolved_integers(self) -> Floats:
        """The integers whose terms have not decayed by `_MAX_SINGULAR_FREQUENCY`. In float64 the CDF jumps there."""
        is_last = self._panels.centers > _MAX_SINGULAR_FREQUENCY / _FREQUENCY_UNIT / MAX_PANEL_RATIO**2
        return self._panels.integer_shifts[is_last]

    @cached_property
    def _integer_tail_panels(self) -> Panels:
        """The singular terms above `_MAX_SINGULAR_FREQUENCY`, in t = log u. They contribute only at x = n."""
        start = math.log(_MAX_SINGULAR_FREQUENCY)
        chunks = self._extend_panels(self._fit_integer_tails, start, _MAX_LOG_FREQUENCY, min_stop=_MAX_LOG_FREQUENCY)
        return Panels.from_chunks(list(chunks))

    def _fit_integer_tails(self, edges: Floats) -> Panels:
        compute_split = self._transform.compute_split
        shifts = _select_integer_shifts(compute_split(_exponentiate_frequencies(edges)), may_peak=False)
        if not shifts.any():
            return Panels.from_chunks([])

        def compute_amplitudes(t: Floats) -> Array:
            # The imaginary parts decay as 1/t. They are scaled up to stay above the rounding error of the real parts.
            gain = np.maximum(1e-6 * t, 1)
            split = compute_split(_exponentiate_frequencies(t)).map_arrays(lambda z: z.real + 1j * gain * z.imag)
            return np.asarray(1j * self._extract_coefficients(split, shifts).imag * t / gain)

        return fit_panels(
            compute_amplitudes, shifts[shifts > 0], edges[:-1], edges[1:], self._budget, _INTEGER_TOLERANCE
        )


def _check_phase_precision(logs: Array) -> None:
    """Raise early if rounding has made the phase of a significant φ so noisy that no fit could converge."""
    check_accuracy(ROUNDING_ERROR * float(np.max(np.abs(logs.imag) * np.exp(logs.real))))


def _select_integer_shifts(split: SplitTransform, *, may_peak: bool) -> Floats:
    """Return the consecutive n whose coefficients are significant at some frequency, by Poisson tail bounds.

    Args:
        may_peak: Whether |φ| may have peaks between the frequencies of `split`. Its only bound is then 1.
    """
    log_bound = np.zeros(1) if may_peak else split.log_bound
    if log_bound.max() < _LOG_NEGLIGIBLE:
        return np.zeros(1)
    is_first = np.arange(len(split.base)) == 0
    means = split.mean_power[(log_bound > _LOG_NEGLIGIBLE - 4) | is_first]
    min_mean, max_mean = means.min(), means.max()
    first = max(math.floor(min_mean - 8 * math.sqrt(min_mean)), 0)
    last = math.ceil(max_mean + 8 * math.sqrt(max_mean) + 16)
    if last - first > MAX_SINGULARITY_COUNT:
        raise LimitExceededError(
            "concentration",
            f"Nearly every weight is 0 or 1, so the distribution function jumps at {last - first:,} integers, and the "
            f"limit is {MAX_SINGULARITY_COUNT:,}. Treat the mass as a Poisson count, or use method complete.",
        )
    shifts = np.arange(first, last + 1.0)
    is_significant = pdtrc(np.maximum(shifts - 1, 0), max_mean) > PANEL_TOLERANCE / 4 * np.exp(-log_bound.max())
    return shifts[: max(int(np.count_nonzero(is_significant)), 1)]


def _unscale_frequencies(v: Floats) -> Frequencies:
    """Return the frequencies v · `_FREQUENCY_UNIT`."""
    limit = MAX_FREQUENCY / _FREQUENCY_UNIT
    return Frequencies(np.minimum(v, limit) * _FREQUENCY_UNIT, np.log(np.maximum(v / limit, 1)))


def _exponentiate_frequencies(t: Floats) -> Frequencies:
    """Return the frequencies exp(t)."""
    limit = math.log(MAX_FREQUENCY)
    return Frequencies(np.exp(np.minimum(t, limit)), np.maximum(t - limit, 0))
