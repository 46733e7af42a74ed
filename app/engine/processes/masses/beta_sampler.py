"""Samples the masses of a beta process as aggregated terms plus individual atoms. See `beta_approximation`."""

import numpy as np
from numpy.random import Generator

from app.core.arrays import Bools, Floats, Ints
from app.core.cancellation import checkpoint
from app.core.errors import LimitExceededError
from app.engine.numerics.special import log_pochhammer
from app.engine.processes.masses.beta_approximation import SamplingPlan, compute_large_terms, select_plan
from app.engine.processes.masses.beta_atoms import IndividualAtoms
from app.engine.processes.masses.beta_moment_matching import AggregatedTerm, iterate_aggregated_terms
from app.engine.processes.masses.mass_sampler import BaseMeasureComponents, MassDraws

MAX_GROUP_COUNT = 4000
# Components share one proposal for their individual atoms if the logs of their density constants are this close.
_PROPOSAL_BIN_WIDTH = 0.35


class BetaMassSampler:
    """A `MassSampler` for the beta process, with exact means and variances and a CDF error below 1e-4.

    Args:
        components: Their parameters are the strengths, concentration + discount.
        needs_hazard: Whether each component's hazard must be accurate. If None, no hazards are sampled.
    """

    def __init__(self, discount: float, components: BaseMeasureComponents, needs_hazard: Bools | None) -> None:
        _, masses, strengths = components
        self._component_count = len(masses)
        self._with_hazards = needs_hazard is not None
        if needs_hazard is None:
            needs_hazard = np.zeros(len(masses), dtype=bool)
        trial_counts = np.zeros(len(masses))
        approximations = np.zeros((3, len(masses)), dtype=np.int8)
        self._atom_groups: list[IndividualAtoms] = []
        for plan, indices in _group_by_plan(discount, _compute_effective_masses(components), strengths, needs_hazard):
            trial_counts[indices] = plan.trial_count
            approximations[:, indices] = np.array(plan.approximations)[:, None]
            atoms = IndividualAtoms.from_components(discount, plan, indices, masses[indices], strengths[indices])
            if atoms.rates.any():
                self._atom_groups.append(atoms)
        terms = compute_large_terms(discount, masses, strengths, trial_counts)
        self._aggregated_terms = list(iterate_aggregated_terms(terms, approximations, needs_hazard))

    @property
    def variate_count(self) -> float:
        individual_count = sum(4 * atoms.rates.sum() + len(atoms.component_indices) for atoms in self._atom_groups)
        aggregated_count = sum(term.sampler.variate_count for term in self._aggregated_terms)
        return float(individual_count + aggregated_count) * (1.5 if self._with_hazards else 1)

    def sample_masses(self, rng: Generator, draw_count: int) -> MassDraws:
        shape = (self._component_count, draw_count)
        totals = MassDraws(np.zeros(shape), np.zeros(shape) if self._with_hazards else None)
        summands: list[AggregatedTerm | IndividualAtoms] = [*self._aggregated_terms, *self._atom_groups]
        for summand in summands:
            checkpoint()
            draws = summand.sample_masses(rng, draw_count, with_hazards=self._with_hazards)
            covers_all = len(summand.component_indices) == self._component_count
            rows = slice(None) if covers_all else summand.component_indices
            totals.weights[rows] += draws.weights
            if totals.hazards is not None and draws.hazards is not None:
                totals.hazards[rows] += draws.hazards
        return totals


def _compute_effective_masses(components: BaseMeasureComponents) -> Floats:
    """Return the mass for which each component is planned.

    A component is reported only in its cell's sum, where others of similar strength also damp its error. They
    contribute in proportion to their variance at low frequencies, and to their density of small atoms at high ones.
    """
    cell_indices, masses, strengths = components
    if np.diff(cell_indices).all():
        return masses
    # The complex key is the pair (cell, strength to within a factor of 8).
    _, bins = np.unique(cell_indices + 1j * (np.log2(strengths) // 3), return_inverse=True)
    by_variance, by_density = (
        np.bincount(bins, masses * weight)[bins] / weight for weight in (1 / (strengths + 1), strengths)
    )
    return np.asarray(np.maximum(masses, 0.7 * np.minimum(by_variance, by_density)))


def _group_by_plan(
    discount: float, masses: Floats, strengths: Floats, needs_hazard: Bools
) -> list[tuple[SamplingPlan, Ints]]:
    """Return the plan and sorted indices of each group of components that can share a proposal.

    Plans are selected for the mass and strength rounded down to a logarithmic grid, so that they can be cached.
    """
    strength_bins = np.floor(4 * np.log2(strengths))
    # Below this mass the plan no longer changes.
    min_log_mass = -16 - np.maximum(strength_bins / 4, 0)
    mass_bins = np.floor(2 * np.maximum(np.log2(masses), min_log_mass))
    proposal_bins = (log_pochhammer(strengths, 1 - discount) + np.log(strengths)) // _PROPOSAL_BIN_WIDTH
    keys = np.stack([needs_hazard, mass_bins, strength_bins, proposal_bins])
    order = np.lexsort(keys)
    starts = np.flatnonzero(np.diff(keys[:, order], prepend=np.nan).any(axis=0))
    if len(starts) > MAX_GROUP_COUNT:
        raise LimitExceededError(
            "concentration",
            f"The cells between these times or regions have {len(starts):,} widely different combinations of "
            f"concentration and mass, and the limit is {MAX_GROUP_COUNT:,}. Give fewer times or regions, or narrow "
            "the range of the concentration.",
        )
    groups: dict[tuple[SamplingPlan, float], list[Ints]] = {}
    for indices in np.split(order, starts)[1:]:
        checkpoint()
        hazards, mass_bin, strength_bin, proposal_bin = keys[:, indices[0]].tolist()
        plan = select_plan(discount, 2 ** (mass_bin / 2), 2 ** (strength_bin / 4), hazards=bool(hazards))
        groups.setdefault((plan, proposal_bin), []).append(indices)
    return [(plan, np.sort(np.concatenate(indices))) for (plan, _), indices in groups.items()]
