"""The terms of a beta mass that have many atoms, each replaced by one moment-matched variate."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.special import expit

from app.core.arrays import Array, Bools, Floats, Ints
from app.core.cancellation import checkpoint
from app.engine.numerics.variates import sample_beta_logits
from app.engine.processes.masses.beta_approximation import Term, TermApproximation
from app.engine.processes.masses.mass_sampler import MassDraws, MassSampler
from app.engine.processes.masses.tempered import TemperedStableSampler, repeat_parameter, sample_poisson_floats


@dataclass(frozen=True, eq=False)
class AggregatedTerm:
    """One term of some components. Its hazard is max(slope · mass + offset, mass)."""

    component_indices: Ints
    sampler: MassSampler
    hazard_slopes: Floats
    hazard_offsets: Floats

    def sample_masses(self, rng: Generator, draw_count: int, *, with_hazards: bool) -> MassDraws:
        """Return the term's sums, of shape (its components, draws)."""
        weights = self.sampler.sample_masses(rng, draw_count).weights
        if not with_hazards:
            return MassDraws(weights)
        hazards = weights * self.hazard_slopes[:, None]
        if self.hazard_offsets.any():
            hazards = np.maximum(hazards + self.hazard_offsets[:, None], weights)
        return MassDraws(weights, hazards)


def iterate_aggregated_terms(terms: list[Term], approximations: Array, needs_hazard: Bools) -> Iterator[AggregatedTerm]:
    """Yield one sampler for each term and kind of variate that some component uses.

    Args:
        terms: The result of `compute_large_terms`, with arrays of shape (components,).
        approximations: `TermApproximation` values, of shape (terms, components).
        needs_hazard: Whether each component's hazard must be accurate.
    """
    for term, approximation in zip(terms, approximations, strict=True):
        matches_discount = approximation == TermApproximation.MATCH_DISCOUNT
        cases: list[tuple[Bools, Callable[[Term], MassSampler]]] = [
            (matches_discount & (term.discount < 0), CompoundPoissonBeta),
            (matches_discount & (term.discount >= 0), match_discount),
            (approximation == TermApproximation.MATCH_SKEWNESS, match_skewness),
        ]
        for mask, make_sampler in cases:
            if len(indices := np.flatnonzero(mask & (term.mean > 0))):
                checkpoint()
                selected = Term(*(column[indices] for column in term))
                yield AggregatedTerm(indices, make_sampler(selected), *fit_hazard_line(selected, needs_hazard[indices]))


def fit_hazard_line(term: Term, needs_hazard: Bools) -> tuple[Floats, Floats]:
    """Return the slopes and offsets that match the hazard's mean and, for a concentrated mass, its variance."""
    shape, shape_sum = 1 - term.discount, 1 / term.scale
    # With h = −log(1 − π), h/π = Σ πᵏ/(k + 1) and (h/π)² = Σ 2 Hₖ₊₁ πᵏ/(k + 2), where H is the harmonic number.
    mean_ratio, variance_ratio = np.ones(len(needs_hazard)), np.ones(len(needs_hazard))
    harmonic_number, moment = 1.0, needs_hazard.astype(float)
    for k in range(1, 200):
        # E[πᵏ] for the size-biased weight.
        moment = moment * (shape + (k - 1)) / (shape_sum + (k - 1))
        if moment.max() < 1e-12:
            break
        harmonic_number += 1 / (k + 1)
        mean_ratio += moment / (k + 1)
        square_biased_moment = moment * (shape + k) / (shape_sum + k) / (shape / shape_sum)
        variance_ratio += square_biased_moment * 2 * harmonic_number / (k + 2)
    slopes = np.where(term.is_concentrated, np.sqrt(variance_ratio), mean_ratio)
    return slopes, term.mean * (mean_ratio - slopes)


def match_discount(term: Term) -> TemperedStableSampler:
    """Return the tempered stable sampler with the term's mean, variance and discount."""
    return TemperedStableSampler(term.discount, term.mean / term.scale, term.scale)


def match_skewness(term: Term) -> TemperedStableSampler:
    """Return the tempered stable sampler with the term's first three cumulants.

    Its size-biased weight is the gamma variable with the mean and variance of the term's.
    """
    shape = 1 - term.discount
    discount = 1 - shape * (1 + (shape + 1) / term.strength)
    scale = shape * term.scale / (1 - discount)
    return TemperedStableSampler(discount, term.mean / scale, scale)


@dataclass(frozen=True, eq=False)
class CompoundPoissonBeta:
    """Samples N atoms as N times one beta variate with the mean and variance of their average: exact for N ≤ 1."""

    term: Term

    @property
    def variate_count(self) -> float:
        return 4 * len(self.term.mean)

    def sample_masses(self, rng: Generator, draw_count: int) -> MassDraws:
        term = self.term
        rates = repeat_parameter(term.mean_atom_count, draw_count)
        masses = sample_poisson_floats(rng, rates, len(term.mean) * draw_count)
        nonzero = np.flatnonzero(masses)
        atom_counts, components = masses[nonzero], nonzero // draw_count
        alpha, beta = -term.discount[components], term.strength[components]
        shape_factor = atom_counts + (atom_counts - 1) / (alpha + beta)
        masses[nonzero] *= expit(sample_beta_logits(rng, alpha * shape_factor, beta * shape_factor, len(nonzero)))
        return MassDraws(masses.reshape(-1, draw_count))
