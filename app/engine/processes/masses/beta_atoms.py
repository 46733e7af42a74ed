"""The atoms of a beta mass that a sampling plan leaves to be sampled individually."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.random import Generator
from scipy.special import expit

from app.core.arrays import Floats, Ints
from app.engine.numerics.categorical import sample_categorical
from app.engine.numerics.special import log_pochhammer
from app.engine.numerics.variates import sample_beta_logits
from app.engine.processes.masses.beta_approximation import SamplingPlan, TermApproximation
from app.engine.processes.masses.mass_sampler import MassDraws


@dataclass(frozen=True, eq=False)
class IndividualAtoms:
    """The individual atoms of a group of components with one plan.

    They are proposed at the group's minimum strength, and accepted with probability (1 − π)^excess_strength.

    Attributes:
        component_indices: The components of the group.
        rates: The expected number of proposals per draw, for each of those components.
    """

    discount: float
    plan: SamplingPlan
    component_indices: Ints
    min_strength: float
    excess_strengths: Floats
    rates: Floats

    @classmethod
    def from_components(
        cls, discount: float, plan: SamplingPlan, component_indices: Ints, masses: Floats, strengths: Floats
    ) -> IndividualAtoms:
        """Build the sampler. `masses` and `strengths` have one entry for each of `component_indices`."""
        min_strength = float(strengths.min())
        density_ratios = np.exp(log_pochhammer(strengths, 1 - discount) - log_pochhammer(min_strength, 1 - discount))
        rates = masses * density_ratios * _compute_term_rates(discount, min_strength, plan).sum()
        return cls(discount, plan, component_indices, min_strength, strengths - min_strength, rates)

    def sample_masses(self, rng: Generator, draw_count: int, *, with_hazards: bool) -> MassDraws:
        """Return the sums over these atoms, of shape (components of the group, draws)."""
        shape = (len(self.component_indices), draw_count)
        # One Poisson count covers all draws of a component, and each atom is then assigned to a uniform draw.
        components = np.arange(shape[0]).repeat(rng.poisson(self.rates * draw_count))
        atom_count = len(components)
        if atom_count == 0:
            return MassDraws(np.zeros(shape), np.zeros(shape))
        successes = sample_categorical(
            rng, _compute_term_rates(self.discount, self.min_strength, self.plan), atom_count
        )
        failures = self.plan.trial_count - successes
        logits = sample_beta_logits(rng, successes - self.discount, self.min_strength + failures, atom_count)
        flat_indices = components * draw_count + rng.integers(draw_count, size=atom_count)

        def sum_by_draw(values: Floats) -> Floats:
            return np.bincount(flat_indices, values, shape[0] * draw_count).astype(float, copy=False).reshape(shape)

        weights = expit(logits)
        needs_thinning = self.excess_strengths.any()
        if not (with_hazards or needs_thinning):
            return MassDraws(sum_by_draw(weights))
        hazards = np.maximum(logits, 0) + np.log1p(np.exp(-np.abs(logits)))
        if needs_thinning:
            is_accepted = hazards * self.excess_strengths[components] < rng.standard_exponential(atom_count)
            weights, hazards = weights * is_accepted, hazards * is_accepted
        return MassDraws(sum_by_draw(weights), sum_by_draw(hazards) if with_hazards else None)


@lru_cache(maxsize=32)
def _compute_term_rates(discount: float, strength: float, plan: SamplingPlan) -> Floats:
    """Return the expected number of individual atoms per unit mass with 0, 1, ..., R successes.

    A term's mean mass is a beta-binomial probability. Dividing it by the term's mean weight gives its number of atoms.
    """
    trial_count, shape = plan.trial_count, 1 - discount
    successes = np.arange(trial_count + 1.0)
    previous, following = successes[:-1], successes[1:]
    ratios = (trial_count - previous) / following * (shape + previous) / (strength + (trial_count - following))
    log_means = np.append(0, np.log(ratios).cumsum())
    means = np.exp(log_means - log_means.max())
    is_individual = successes > discount
    for term_index, approximation in zip((0, 1, max(trial_count, 2)), plan.approximations, strict=True):
        is_individual &= (successes != term_index) | (approximation == TermApproximation.EXACT)
    numerators = means * (strength + (trial_count - discount)) / means.sum()
    return np.asarray(np.divide(numerators, successes - discount, out=np.zeros(len(successes)), where=is_individual))
