"""The exact distribution of the beta sampler's draws, which gives its error without simulation."""

from dataclasses import replace

import numpy as np
from scipy import special, stats

from app.core.budget import Budget
from app.engine.processes.laws.beta import BetaLaw
from app.engine.processes.masses.beta_approximation import Term, TermApproximation, compute_large_terms
from app.engine.processes.masses.beta_moment_matching import fit_hazard_line, match_discount, match_skewness
from app.engine.processes.masses.gamma_transform import complex_power_integral
from app.engine.processes.masses.inversion import FourierInversion
from app.engine.processes.masses.tempered import TemperedStableSampler
from app.engine.processes.masses.transform import MassComponents, MassTransform, SplitTransform

EMPTY, ONE = np.empty(0), np.ones(1)


def make_weight_transform(term):
    components = MassComponents(ONE * term.mean, ONE * term.strength, EMPTY, EMPTY, EMPTY)
    return BetaLaw(term.discount).make_mass_transform(components, Budget())


class HazardTransform(MassTransform):
    """The transform of Σ −log(1−π). Its log is minus the expected number of features in −iu observations."""

    def __init__(self, term):
        self.term = term

    def compute_log(self, frequencies):
        shape, strength = -self.term.discount or 1e-12, self.term.strength
        nodes, weights = np.polynomial.legendre.leggauss(40)
        # Means of the digamma function replace differences of log Γ, which would cancel.
        start, end = (
            special.psi(np.add.outer(x + 1, shape * (nodes + 1) / 2)) @ weights / 2
            for x in (strength, strength - 1j * frequencies.u)
        )
        leading = complex_power_integral(shape, start - end - frequencies.log_excess)
        remainder = (strength * (1 + shape * leading)) / (strength - 1j * frequencies.u)
        return self.term.mean * (strength * leading - 1 + remainder)


class ApproximateTransform(MassTransform):
    """`exact` with some terms replaced. A replacement is (the term's transform, a tempered stable sampler, a shift)."""

    def __init__(self, exact, replacements):
        self.exact, self.replacements = exact, replacements
        self.removed = [transform for transform, _, _ in replacements]
        self.split_frequency, self.last_peak_frequency = exact.split_frequency, exact.last_peak_frequency
        self.bound_curvature = exact.bound_curvature

    def _compute_replacement_log(self, frequencies):
        total = 0
        for _, sampler, shift in self.replacements:
            log_base = special.log1p(-1j * frequencies.u * sampler.scales) + frequencies.log_excess
            exponent = sampler.intensities * complex_power_integral(sampler.discounts, log_base)
            total = total + (1j * frequencies.u * shift - exponent)
        return total

    def compute_log(self, frequencies):
        removed = sum(transform.compute_log(frequencies) for transform in self.removed)
        return self.exact.compute_log(frequencies) - removed + self._compute_replacement_log(frequencies)

    def compute_split(self, frequencies):
        exact = self.exact.compute_split(frequencies)
        removed = [transform.compute_split(frequencies) for transform in self.removed]
        base = exact.base - sum(split.base for split in removed) + self._compute_replacement_log(frequencies)
        return SplitTransform(base, exact.slope - sum(split.slope for split in removed))


def compute_cdf_error(discount, mass, strength, plan, *, hazards=False):
    """Bound the Kolmogorov distance between the exact distribution and that of the plan's draws."""
    make_transform = HazardTransform if hazards else make_weight_transform
    total = Term(mass, discount, strength)
    replacements, compound_error = [], 0
    terms = compute_large_terms(discount, mass, strength, plan.trial_count)
    for arrays, approximation in zip(terms, plan.approximations, strict=True):
        term = Term(*map(float, arrays))
        if approximation == TermApproximation.EXACT or term.mean == 0:
            continue
        if approximation == TermApproximation.MATCH_DISCOUNT and term.discount < 0:
            assert not hazards, "there is no reference for the hazard of a compound Poisson term"
            compound_error += _compute_compound_error(term, total)
            continue
        sampler = match_skewness(term) if approximation == TermApproximation.MATCH_SKEWNESS else match_discount(term)
        (slope,), (shift,) = fit_hazard_line(term, np.array([hazards]))
        replacements.append((make_transform(term), replace(sampler, scales=sampler.scales * slope), shift))
    x, exact = _make_grid(total), make_transform(total)
    difference = _compute_cdf(exact, total, x) - _compute_cdf(ApproximateTransform(exact, replacements), total, x)
    return compound_error + np.abs(difference).max()


def _compute_compound_error(term, total):
    """Return the CDF error of `CompoundPoissonBeta`, convolved on a grid with the distribution of the other terms."""
    step = (total.mean + 6 * _compute_std(total) + 1) / 1500
    x = step * np.arange(1, 1501)
    min_count, max_count = stats.poisson.ppf([1e-9, 1 - 1e-9], term.mean_atom_count)
    counts = np.arange(max(min_count, 1), max_count + 1)[:, None]
    factor = counts + (counts - 1) / (term.strength - term.discount)
    conditional_cdf = special.betainc(-term.discount * factor, term.strength * factor, np.minimum(x / counts, 1))
    cdf = np.exp(-term.mean_atom_count) + stats.poisson.pmf(counts[:, 0], term.mean_atom_count) @ conditional_cdf
    error = cdf - _compute_cdf(make_weight_transform(term), term, x)
    removal = (make_weight_transform(term), TemperedStableSampler(0, 0, 1), 0)
    other_terms = ApproximateTransform(make_weight_transform(total), [removal])
    return np.abs(np.convolve(error, np.diff(_compute_cdf(other_terms, total, x), prepend=0))[: len(x)]).max()


def _compute_std(term):
    return np.sqrt(term.mean * (1 - term.discount) * term.scale)


def _make_grid(term):
    """Return points graded towards 0, the mean, and the singularities at integers."""
    mean, std = term.mean, _compute_std(term)
    offsets = np.geomspace(1e-2 * min((1 - term.discount) * mean, std), 8 * std, 50)
    integer_offsets = np.outer([-1, 1], np.geomspace(1e-12, 0.3, 12)).ravel()
    near_integers = np.unique(np.round([1, 2, mean]))[:, None] + integer_offsets
    near_zero = mean * np.exp(-np.geomspace(1e-3, 650, 80))
    x = np.concatenate([near_zero, mean - offsets, mean + offsets, near_integers], axis=None)
    return x[x > 0]


def _compute_cdf(transform, term, x):
    return FourierInversion(transform, term.mean, _compute_std(term), Budget()).cdf(x)
