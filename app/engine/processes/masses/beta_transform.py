"""The characteristic function of a beta process's mass, at any frequency.

Each component needs ∫₀¹ π^(α−1) (1−π)^(β−1) exp(iuπ) dπ. At high frequencies the contour is deformed into two
steepest-descent rays, one from each endpoint, along which the integrand does not oscillate. The ray from 1 carries the
factor exp(iu). For a diffuse component α = −discount and β is the strength.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Protocol

import numpy as np
from scipy import special

from app.core.arrays import Array, Floats
from app.core.budget import Budget
from app.core.chunks import iterate_chunks
from app.engine.numerics.quadrature import QuadratureRule, make_legendre_rule, solve_golub_welsch
from app.engine.numerics.special import log_pochhammer
from app.engine.processes.masses.gamma_transform import complex_power_integral
from app.engine.processes.masses.transform import Frequencies, MassComponents, MassTransform, SplitTransform

# The ray from an endpoint with at least this shape parameter is negligible in float64.
_LARGE_SHAPE = 40.0
# If both shapes are large, the whole integral is negligible once u times the weight's standard deviation exceeds this.
_MAX_STANDARDIZED_FREQUENCY = 13.0
_LOG_NEGLIGIBLE = -40.0
_ATOMS_PER_CHUNK = 256
# The multiple of the law's default quadrature resolution that inversion needs.
_REFINEMENT = 3


class _LowFrequencyLaw(Protocol):
    """The law's characteristic functions by quadrature on the real line, whose cost grows with the frequency."""

    @property
    def discount(self) -> float: ...

    def compute_exponent_slope(self, u: Floats, rule: QuadratureRule, refinement: int) -> Array: ...

    def compute_fixed_characteristic(self, u: Floats, mass: Floats, parameter: Floats, refinement: int) -> Array: ...


class BetaTransform(MassTransform):
    """The transform of `components`, whose parameters are strengths if diffuse and concentrations if fixed."""

    split_frequency = 128.0

    def __init__(self, law: _LowFrequencyLaw, components: MassComponents, budget: Budget) -> None:
        self._law, self._components, self._budget = law, components, budget
        alpha = -law.discount
        masses, strengths, means, concentrations, counts = components
        self._diffuse_variances = masses * (1 + alpha) / (1 + alpha + strengths)
        self._variance = self._diffuse_variances.sum() + counts @ (means * (1 - means) / (concentrations + 1))
        # Nearly equal weights put the mass near a lattice, so |φ| has recurring peaks.
        is_near_lattice = (strengths >= _LARGE_SHAPE) & (alpha > 2)
        peak_frequencies = _MAX_STANDARDIZED_FREQUENCY / _compute_beta_std(max(alpha, 2), strengths)
        self._last_peak_frequencies = np.where(is_near_lattice, peak_frequencies, 0)
        self.last_peak_frequency = max(self.split_frequency, self._last_peak_frequencies.max(initial=0))
        if alpha > 0 and not len(counts):
            self.mean_atom_count = float(masses @ (1 + strengths / max(alpha, 1e-100)))
        # Weights away from 1 damp φ, which limits the mass at which singularities remain significant.
        scaled_frequency = self.split_frequency / (2 + alpha + strengths)
        damping_per_mass = strengths * np.log1p(scaled_frequency**2) * min(1 + alpha, 1)
        diffuse_unit_count = np.minimum(masses, 100 / damping_per_mass) @ (strengths < _LARGE_SHAPE)
        fixed_unit_count = counts @ (concentrations * (1 - means) < 1)
        self.singularity_count = 16 * math.sqrt(diffuse_unit_count + fixed_unit_count)

    def bound_curvature(self, u: Floats) -> Floats:
        lattice_variance = (u[:, None] < self._last_peak_frequencies) @ self._diffuse_variances
        return np.asarray(np.where(u < self.split_frequency, self._variance, lattice_variance))

    def compute_log(self, frequencies: Frequencies) -> Array:
        u = frequencies.u
        masses, strengths, means, concentrations, counts = self._components
        logs = np.zeros(len(u), dtype=complex)
        if len(masses):
            self._budget.spend((40 + u.max()) * (len(u) + 2 * len(masses) + 200))
            logs += u * self._law.compute_exponent_slope(u, QuadratureRule(strengths, masses), _REFINEMENT)
        # Below this level φ is negligible, both at a node and up to the next node, so further factors are skipped.
        log_cutoff = _LOG_NEGLIGIBLE - self._variance * (np.minimum(u, 20) / 8) ** 2
        for chunk in iterate_chunks(len(counts), _ATOMS_PER_CHUNK):
            if not len(active := np.flatnonzero(logs.real > log_cutoff)):
                break
            values = self._law.compute_fixed_characteristic(u[active], means[chunk], concentrations[chunk], _REFINEMENT)
            node_count = 40 + u[active].max()
            self._budget.spend(2 * values.size + node_count * (values.size / 50 + 2 * len(active) + 600))
            logs[active] += _log_clipped(values) @ counts[chunk]
        return logs

    def compute_split(self, frequencies: Frequencies) -> SplitTransform:
        u = frequencies.u
        masses, strengths, means, concentrations, counts = self._components
        base, slope = np.zeros(len(u), dtype=complex), np.zeros(len(u), dtype=complex)
        for mass, strength in zip(masses, strengths, strict=True):
            base += mass * self._compute_diffuse_base(strength, frequencies)
            if strength < _LARGE_SHAPE:
                alpha = -self._law.discount
                log_constant = log_pochhammer(1 + alpha, strength)
                slope += mass * self._integrate_ray(strength, alpha, log_constant, frequencies).conj()
        factors = []
        log_bound = base.real + np.abs(slope)
        log_cutoff = _LOG_NEGLIGIBLE - self.bound_curvature(np.maximum(u / 3, self.split_frequency)) * (u / 8) ** 2
        for mean, concentration, count in zip(means, concentrations, counts, strict=True):
            if not len(active := np.flatnonzero(log_bound > log_cutoff)):
                break
            alpha, beta = concentration * mean, concentration * (1 - mean)
            active_frequencies = frequencies.take(active)
            p, q = np.ones(len(u), dtype=complex), np.zeros(len(u), dtype=complex)
            p[active] = self._compute_fixed_base(alpha, beta, active_frequencies)
            if beta < _LARGE_SHAPE:
                q[active] = self._integrate_ray(beta, alpha, log_pochhammer(alpha, beta), active_frequencies).conj()
                factors.append((p, q, count))
            else:
                base += count * _log_clipped(p)
            log_bound += count * np.log(np.maximum(np.abs(p) + np.abs(q), 1e-300))
        return SplitTransform(base, slope, tuple(factors))

    def _compute_diffuse_base(self, strength: float, frequencies: Frequencies) -> Array:
        """Return log φ per unit mass, excluding the ray from 1."""
        alpha = -self._law.discount
        logs = np.empty(len(frequencies.u), dtype=complex)
        is_direct = frequencies.u < _compute_direct_limit(alpha, strength)
        if is_direct.any():
            u = frequencies.u[is_direct]
            remainder = self._integrate_directly(alpha + 2, strength, u, _compute_taylor_remainder) * u**2
            logs[is_direct] = 1j * u + (1 + alpha) / (1 + alpha + strength) * remainder
        if alpha >= _LARGE_SHAPE:
            # Only minus the expected number of atoms remains.
            logs[~is_direct] = -1 - strength / alpha
        elif not is_direct.all():
            log_rate, correction = self._compute_ray_terms(alpha, strength, frequencies.take(~is_direct))
            leading = complex_power_integral(alpha, _compute_log_gamma_slope(strength, alpha) - log_rate)
            logs[~is_direct] = strength * (leading + (1 + alpha) * (1 + alpha * leading) * correction) - 1
        return logs

    def _compute_fixed_base(self, alpha: float, beta: float, frequencies: Frequencies) -> Array:
        """Return the characteristic function of Beta(α, β), excluding the ray from 1."""
        values = np.zeros(len(frequencies.u), dtype=complex)
        is_direct = frequencies.u < _compute_direct_limit(alpha, beta)
        if is_direct.any():
            u = frequencies.u[is_direct]
            values[is_direct] = 1 + self._integrate_directly(alpha, beta, u, lambda angle: np.expm1(1j * angle))
        if alpha < _LARGE_SHAPE and not is_direct.all():
            log_constant = log_pochhammer(beta, alpha)
            values[~is_direct] = self._integrate_ray(alpha, beta, log_constant, frequencies.take(~is_direct))
        return values

    def _integrate_ray(self, alpha: float, beta: float, log_constant: float, frequencies: Frequencies) -> Array:
        """Return exp(log_constant) / Γ(α) times the integral along the ray from 0.

        Swapping α and β and conjugating gives the ray from 1, without its factor exp(iu).
        """
        log_rate, correction = self._compute_ray_terms(alpha, beta, frequencies)
        return np.asarray(np.exp(log_constant - alpha * log_rate) * (1 + alpha * (alpha + 1) * correction))

    def _compute_ray_terms(self, alpha: float, beta: float, frequencies: Frequencies) -> tuple[Array, Array]:
        """Return log z, and E[(g(t) − 1)/t²] for t ~ Gamma(α + 2).

        With z = β − 1 − iu and π = t/z, the integrand is t^(α−1) exp(−t) g(t), where g is close to 1.
        """
        rate = (beta - 1) - 1j * frequencies.u
        # The limit of (g − 1)/t² at t = 0. Quadrature replaces it where the next term is above the rounding error.
        correction = -(beta - 1) / rate / rate / 2
        next_term = np.abs(correction) * (alpha + 3) ** 3 * np.maximum(np.abs(correction), 1 / np.abs(rate))
        indices = np.flatnonzero(next_term > 1e-17)
        self._budget.spend(3000 + 10 * len(rate) + 150 * len(indices))
        if len(indices):
            t, weights = _make_gamma_rule(alpha + 2)
            contour = t / rate[indices, None]
            correction[indices] = special.expm1((beta - 1) * (special.log1p(-contour) + contour)) @ (weights / t**2)
        return np.log(rate) + frequencies.log_excess, correction

    def _integrate_directly(self, alpha: float, beta: float, u: Floats, function: Callable[[Floats], Array]) -> Array:
        """Return E[function(uW)] by a Gauss rule, for W ~ Beta(α, β) with a standard deviation of order 1/u at most."""
        phase_std = u.max() * _compute_beta_std(alpha, beta)
        min_order = 12 + 40 * min(u.max() / (alpha + beta), 2) + 3 * phase_std + 0.4 * phase_std**2
        # Rounding up lets calls share cached rules.
        order = 16 * math.ceil(min_order / 16)
        self._budget.spend(order * (500 + 3 * len(u)))
        nodes, weights = _make_beta_rule(alpha, beta, order)
        return np.asarray(function(np.outer(u, nodes)) @ weights)


def _compute_direct_limit(alpha: float, beta: float) -> float:
    """Return the frequency below which the contour stays on the real line, where a small log φ keeps its precision."""
    if beta < _LARGE_SHAPE:
        return 0
    if alpha < _LARGE_SHAPE:
        return beta / 2
    return float(_MAX_STANDARDIZED_FREQUENCY / _compute_beta_std(alpha, beta))


def _compute_beta_std(alpha: float, beta: Floats | float) -> Floats:
    return np.asarray(np.sqrt(alpha * beta / (alpha + beta + 1)) / (alpha + beta))


def _log_clipped(values: Array) -> Array:
    """Return the complex log, with the modulus raised to at least 1e-300."""
    return np.asarray(np.log(np.maximum(np.abs(values), 1e-300)) + 1j * np.angle(values))


def _compute_taylor_remainder(angle: Floats) -> Array:
    """Return (exp(iy) − 1 − iy) / y² at y = `angle`."""
    return np.asarray(-2 * (np.sin(angle / 2) / angle) ** 2 + 1j * (np.sin(angle) / angle - 1) / angle)


def _compute_log_gamma_slope(x: float, step: float) -> float:
    """Return log[Γ(1 + x + step) / Γ(1 + x)] / step, for x > 0 and step > −1. It is continuous at step 0."""
    if abs(step) < 0.25:
        nodes, weights = make_legendre_rule(0.0, 1.0, 8)
        return float(special.digamma(1 + x + step * nodes) @ weights)
    return float(log_pochhammer(x + (1 + min(step, 0)), abs(step)) / abs(step))


@lru_cache(maxsize=2048)
def _make_gamma_rule(shape: float) -> QuadratureRule:
    """Return the 24-point Gauss–Laguerre rule of Gamma(shape), with weights that sum to 1."""
    k = np.arange(24, dtype=np.float64)
    return solve_golub_welsch(2 * k + shape, np.sqrt(k[1:] * (k[:-1] + shape)))


@lru_cache(maxsize=2048)
def _make_beta_rule(alpha: float, beta: float, order: int) -> QuadratureRule:
    """Return the Gauss–Jacobi rule of Beta(α, β). The recurrence is in product form, which avoids cancellation."""
    k, total = np.arange(1, order), alpha + beta
    odd = np.append(alpha / total, (alpha + k) / (total + 2 * k) * (total + (k - 1)) / (total + (2 * k - 1)))
    even = np.append(0, k / (total + (2 * k - 1)) * ((beta + (k - 1)) / (total + (2 * k - 2))))
    nodes, weights = solve_golub_welsch(odd + even, np.sqrt(odd[:-1]) * np.sqrt(even[1:]))
    return QuadratureRule(nodes, weights / weights.sum())
