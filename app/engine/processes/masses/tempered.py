"""Exact tempered stable variates, at a cost that is bounded over all parameters.

The Lévy density is A y^(−1−σ) exp(−y) / Γ(1−σ), with intensity A and discount σ. The mean is A and the variance A(1−σ).

For σ > 0, Kanter's (1975) representation of the stable law gives Y = A ζ(U) T^(−r), with r = (1−σ)/σ. After tempering,
the density of (U, T) is ∝ ζ exp(−Λ(ζ − 1) − ζ [Λ(1−σ) φ(log T) + A φ(−r log T)]), where Λ = A/σ and φ(x) = eˣ − 1 − x.
It is sampled by rejection, as in Devroye (2009) and Qu, Dassios and Zhao (2021).
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from app.core.arrays import Bools, Floats, Ints, Real
from app.core.chunks import iterate_chunks
from app.engine.numerics.variates import sample_gamma_weights, take_parameter
from app.engine.processes.masses.mass_sampler import MassDraws

# A smaller discount gives the same variates as discount 0 in float64.
_NEGLIGIBLE_DISCOUNT = 1e-20
# Above this rate, the gamma CDF is within 1e-5 of the Poisson CDF.
_MAX_POISSON_RATE = 1e9
# Arrays of this size stay in the CPU cache through the rejection steps.
_CHUNK_SIZE = 16384
# −log(sin u / u) = Σ cₙ u²ⁿ. These terms are accurate to rounding below `_SMALL_ANGLE`.
_LOG_SINC_SERIES = (1 / 6, 1 / 180, 1 / 2835, 1 / 37800)
_SMALL_ANGLE = 0.02

# The arguments are the generator, σ, A and the number of variates. σ and A are scalars or have one entry per variate.
type _Sampler = Callable[[Generator, Real, Real, int], Floats]
# The same, returning proposals and whether each is accepted.
type _Proposer = Callable[[Generator, Real, Real, int], tuple[Floats, Bools]]


class _RadialProposal(NamedTuple):
    """Proposals for T.

    Attributes:
        factor: T^(−r).
        energy: The bracketed term of the density, Λ(1−σ) φ(log T) + A φ(−r log T).
        rejection_exponent: Minus the log of the acceptance probability at ζ = 1.
    """

    factor: Floats
    energy: Floats
    rejection_exponent: Floats


@dataclass(frozen=True, eq=False)
class TemperedStableSampler:
    """A `MassSampler` of scale · Y. Each array has shape (components,), and a discount may be any number below 1."""

    discounts: Floats
    intensities: Floats
    scales: Floats

    @property
    def variate_count(self) -> float:
        return len(self.intensities) + 3 * float(np.count_nonzero(self.discounts))

    def sample_masses(self, rng: Generator, draw_count: int) -> MassDraws:
        masses = np.empty((len(self.intensities), draw_count))
        for sample, components in self._samplers:
            for chunk in iterate_chunks(len(components), _CHUNK_SIZE // draw_count):
                rows = components[chunk]
                discount = repeat_parameter(self.discounts[rows], draw_count)
                intensity = repeat_parameter(self.intensities[rows], draw_count)
                masses[rows] = sample(rng, discount, intensity, len(rows) * draw_count).reshape(-1, draw_count)
        masses *= self.scales[:, None]
        return MassDraws(masses)

    @cached_property
    def _samplers(self) -> list[tuple[_Sampler, Ints]]:
        """Each algorithm in use, with its components. A component takes the first case that applies."""
        discount, intensity = self.discounts, self.intensities
        is_gamma = np.abs(discount) < _NEGLIGIBLE_DISCOUNT
        cases: list[tuple[Bools, _Sampler]] = [
            (is_gamma & (intensity >= 1), _sample_gamma),
            (is_gamma, _sample_small_shape_gamma),
            (discount < 0, _sample_compound_poisson_gamma),
            (intensity <= 1.5 * discount, partial(_sample_by_rejection, _propose_stable)),
        ]
        # The half-normal envelope of U has less area than the uniform one above this precision.
        is_peaked = (intensity - discount) * (1 - discount) > 1 / (2 * np.pi)
        angle_cases = (is_peaked, _propose_normal_angle), (~is_peaked, _propose_uniform_angle)
        radial_cases = (discount <= 0.5, _propose_gamma_factor), (discount > 0.5, _propose_gamma_time)
        for angle_mask, propose_angle in angle_cases:
            for radial_mask, propose_radial in radial_cases:
                propose = partial(_propose_tempered, propose_angle, propose_radial)
                cases.append((angle_mask & radial_mask, partial(_sample_by_rejection, propose)))
        case_indices = np.argmax([mask for mask, _ in cases], axis=0)
        return [(cases[index][1], np.flatnonzero(case_indices == index)) for index in np.unique(case_indices)]


def repeat_parameter(values: Floats, draw_count: int) -> Real:
    """Repeat each value `draw_count` times, or return a scalar if all are equal, which NumPy samples faster."""
    return values[0] if (values == values[0]).all() else values.repeat(draw_count)


def sample_poisson_floats(rng: Generator, rate: Real, count: int) -> Floats:
    """Sample Poisson counts as floats, at any rate. Above `_MAX_POISSON_RATE` they are gamma variates."""
    counts = rng.poisson(np.minimum(rate, _MAX_POISSON_RATE), count).astype(float)
    if np.max(rate) <= _MAX_POISSON_RATE:
        return counts
    return np.where(rate > _MAX_POISSON_RATE, rng.standard_gamma(rate, count), counts)


def _sample_gamma(rng: Generator, _discount: Real, intensity: Real, count: int) -> Floats:
    return np.asarray(rng.standard_gamma(intensity, count))


def _sample_small_shape_gamma(rng: Generator, _discount: Real, intensity: Real, count: int) -> Floats:
    return sample_gamma_weights(rng, intensity, 0.0, count)["weights"]


def _sample_compound_poisson_gamma(rng: Generator, discount: Real, intensity: Real, count: int) -> Floats:
    """For σ < 0, sum a Poisson(A/|σ|) number of Gamma(|σ|) jumps."""
    return np.asarray(rng.standard_gamma(-discount * sample_poisson_floats(rng, intensity / -discount, count)))


def _sample_by_rejection(propose: _Proposer, rng: Generator, discount: Real, intensity: Real, count: int) -> Floats:
    with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
        values, is_filled = propose(rng, discount, intensity, count)
        pending = np.flatnonzero(~is_filled)
        while len(pending):
            # The overhead of a call equals hundreds of proposals, so the last few variates get several each.
            indices = pending.repeat(min(1 + 256 // len(pending), 8))
            parameters = take_parameter(discount, indices), take_parameter(intensity, indices)
            proposals, is_accepted = propose(rng, *parameters, len(indices))
            accepted = np.flatnonzero(is_accepted)
            values[indices[accepted]] = proposals[accepted]
            is_filled[indices[accepted]] = True
            pending = pending[~is_filled[pending]]
    return values


def _propose_stable(rng: Generator, discount: Real, intensity: Real, count: int) -> tuple[Floats, Bools]:
    """Propose untempered variates and accept each with probability exp(−Y). The acceptance rate is exp(−Λ)."""
    r = (1 - discount) / discount
    log_time = np.log(rng.standard_exponential(count) / (intensity * r))
    values = intensity * np.exp(log_zolotarev(discount, np.pi * rng.random(count)) / discount - r * log_time)
    return values, values < rng.standard_exponential(count)


def _propose_tempered(
    propose_angle: Callable[[Generator, Real, int], tuple[Floats, Real]],
    propose_radial: Callable[[Generator, Real, Real, int], _RadialProposal],
    rng: Generator,
    discount: Real,
    intensity: Real,
    count: int,
) -> tuple[Floats, Bools]:
    """Propose U and T independently, for Λ > 1. Then ζ ≥ 1, and ζ exp(−Λ(ζ−1)) ≤ exp(−(Λ−1) σ(1−σ) U²/2)."""
    angle, log_envelope = propose_angle(rng, (intensity - discount) * (1 - discount), count)
    factor, energy, rejection_exponent = propose_radial(rng, discount, intensity, count)
    log_zeta = log_zolotarev(discount, angle)
    zeta_minus_one = np.expm1(log_zeta)
    rejection_exponent += zeta_minus_one * (intensity / discount + energy) - log_zeta + log_envelope
    is_accepted = (rejection_exponent < rng.standard_exponential(count)) & (angle < np.pi)
    return intensity * (1 + zeta_minus_one) * factor, is_accepted


def _propose_uniform_angle(rng: Generator, _precision: Real, count: int) -> tuple[Floats, Real]:
    """Return U uniform on (0, π), and the log of its envelope."""
    return np.pi * rng.random(count), 0.0


def _propose_normal_angle(rng: Generator, precision: Real, count: int) -> tuple[Floats, Real]:
    """Return a half-normal U, and the log of its envelope."""
    z = np.abs(rng.standard_normal(count))
    return z / np.sqrt(precision), -0.5 * z * z


def _propose_gamma_factor(rng: Generator, discount: Real, intensity: Real, count: int) -> _RadialProposal:
    """Propose T^(−r) from a gamma distribution, which is efficient for σ ≤ ½."""
    r = (1 - discount) / discount
    if np.min(intensity) >= 1:
        factor = rng.standard_gamma(intensity, count) / intensity
        log_factor = np.log(factor)
    else:
        # The factor may underflow, so sample its log, as Gamma(A) = Gamma(A + 1) · Uniform^(1/A).
        log_factor = np.log(rng.standard_gamma(intensity + 1, count) / intensity)
        log_factor -= rng.standard_exponential(count) / intensity
        factor = np.exp(log_factor)
    time_shape, log_time = intensity * r, log_factor / -r
    energy = time_shape * _compute_exp_remainder(log_time) + intensity * (factor - 1 - log_factor)
    rejection_exponent = (time_shape + 1) * _compute_exp_remainder(log_time - np.log1p(1 / time_shape))
    return _RadialProposal(factor, energy, rejection_exponent)


def _propose_gamma_time(rng: Generator, discount: Real, intensity: Real, count: int) -> _RadialProposal:
    """Propose T from a gamma distribution, which is efficient for σ > ½."""
    r = (1 - discount) / discount
    time_shape = intensity * r
    time = rng.standard_gamma(time_shape + 1, count) / time_shape
    log_time = np.log(time)
    rejection_exponent = intensity * _compute_exp_remainder(-r * log_time)
    energy = time_shape * (time - 1 - log_time) + rejection_exponent
    return _RadialProposal(np.exp(-r * log_time), energy, rejection_exponent)


def _compute_exp_remainder(x: Floats) -> Floats:
    """Return φ(x) = eˣ − 1 − x."""
    return np.asarray(np.expm1(x) - x)


def log_zolotarev(discount: Real, angle: Floats) -> Floats:
    """Return log ζ(u) to full relative precision, where ζ(u) = sinc(σu)^σ sinc((1−σ)u)^(1−σ) / sinc(u)."""
    # ζ is symmetric in σ and 1 − σ.
    s = np.minimum(discount, 1 - discount)
    # One half-angle tangent gives both the sine and the cosine, and is cheaper than either.
    tangent, scaled_tangent = np.tan(angle / 2), np.tan(s / 2 * angle)
    scaled_sine = 2 * scaled_tangent / (1 + scaled_tangent * scaled_tangent)
    # sin((1−s)u) / sin(u) − 1.
    sine_ratio_minus_one = -scaled_sine * (scaled_tangent + (1 - tangent * tangent) / (2 * tangent))
    log_complement_ratio = np.log1p(sine_ratio_minus_one) - np.log1p(-s)
    log_scaled_ratio = np.log(scaled_sine * (1 + tangent * tangent) / (2 * s * tangent))
    logs: Floats = (1 - s) * log_complement_ratio + s * log_scaled_ratio
    small = np.flatnonzero(angle < _SMALL_ANGLE)
    s, squares = take_parameter(s, small), angle[small] ** 2
    logs[small] = sum(
        coefficient * squares**n * (-np.expm1((2 * n + 1) * np.log1p(-s)) - s ** (2 * n + 1))
        for n, coefficient in enumerate(_LOG_SINC_SERIES, 1)
    )
    return logs
