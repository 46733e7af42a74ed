"""The interface of an atom sampler, and the steps that add fixed atoms, locations and kernel marks."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.random import Generator

from app.engine.numerics.variates import AtomColumns
from app.engine.processes.kernel.kernel import Kernel
from app.engine.processes.process import FixedAtoms, Process
from app.engine.processes.sampling.batch import Batch


class AtomSource(Protocol):
    """A sampler of the diffuse atoms of a draw."""

    @property
    def candidate_count(self) -> float:
        """The expected number of atoms in one draw, before thinning."""

    def sample(self, rng: Generator, draw_count: int, location_rng: Generator | None) -> list[Batch]:
        """Sample batches whose union is `draw_count` draws. Each has a `weights` column.

        If `location_rng` is given and weights depend on location, the batches also have the columns `atoms` (the
        locations) and `parameter`. The weights do not depend on whether it is given.
        """


@dataclass(frozen=True)
class FixedCountSource:
    """`candidate_count` atoms in every draw, with independent weights from `sample_weights(rng, count)`."""

    candidate_count: int
    sample_weights: Callable[[Generator, int], AtomColumns]

    def sample(self, rng: Generator, draw_count: int, location_rng: Generator | None) -> list[Batch]:
        counts = np.full(draw_count, self.candidate_count)
        return [Batch(counts, self.sample_weights(rng, draw_count * self.candidate_count))]


def sample_fixed_atoms(process: Process, rng: Generator, draw_count: int) -> Batch:
    """Sample the weights of the fixed atoms in `draw_count` draws."""
    fixed = process.fixed
    counts = np.full(draw_count, len(fixed))
    masses, parameters = (np.tile(values, draw_count) for values in (fixed.masses, fixed.parameters))
    return Batch(counts, process.law.sample_fixed_weights(rng, masses, parameters, len(masses)))


def add_locations(batch: Batch, process: Process, rng: Generator) -> Batch:
    """Add independent locations from the base distribution, unless the atoms already have locations."""
    if "atoms" in batch.columns:
        return batch
    return batch.assign_columns(atoms=process.base.distribution.sample(rng, batch.item_count))


def squeeze_scalar_points(batch: Batch, process: Process) -> Batch:
    """Drop the coordinate axis of the point columns whose distribution is not vector-valued."""
    spaces = {"atoms": process.base.distribution, "centers": process.kernel and process.kernel.centers}
    scalar_names = [
        name for name, space in spaces.items() if name in batch.columns and space and not space.is_vector_valued
    ]
    return batch.assign_columns(**{name: batch[name][0] for name in scalar_names})


def add_fixed_locations(batch: Batch, process: Process, rng: Generator) -> Batch:
    """Add locations to a batch of fixed atoms, sampling those that are unspecified."""
    atoms = np.tile(process.fixed.locations, len(batch.counts))
    unlocated = np.isnan(atoms[0]).nonzero()[0]
    atoms[:, unlocated] = process.base.distribution.sample(rng, len(unlocated))
    return batch.assign_columns(atoms=atoms)


def add_marks(batch: Batch, kernel: Kernel, fixed: FixedAtoms, rng: Generator) -> Batch:
    """Add a kernel centre and decay to each atom. Fixed atoms, which come first in a draw, keep specified ones."""
    marks = kernel.sample_marks(rng, batch.item_count)
    for name, specified in (("centers", fixed.centers), ("decays", fixed.decays[None])):
        specified_indices = np.flatnonzero(~np.isnan(specified[0]))
        np.atleast_2d(marks[name])[:, batch.offsets[:-1, None] + specified_indices] = specified[
            :, None, specified_indices
        ]
    return batch.assign_columns(**marks)
