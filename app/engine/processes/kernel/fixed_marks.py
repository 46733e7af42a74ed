"""Groups the fixed atoms by the distribution of their marks. An atom may fix its centre, its decay, both or neither."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from app.core.arrays import Floats, Ints
from app.engine.processes.base_measure.distributions import Choice, Distribution
from app.engine.processes.kernel.kernel import Kernel
from app.engine.processes.kernel.marks import Marks


@dataclass(frozen=True, eq=False)
class DeterministicMarks(Marks):
    """The marks of the fixed atoms whose centre and decay are both known, with their indices among all fixed atoms."""

    atom_indices: Ints

    def evaluate_kernel(self, kernel: Kernel) -> Floats:
        """Return K in shape (covariates, atoms)."""
        return kernel.shape.evaluate(kernel.compute_separations(self.centers), self.decays)


class FixedMarks(NamedTuple):
    """The fixed atoms, as deterministic ones and groups with i.i.d. random marks.

    Group 0 has the marks H × Q of the diffuse part, and may contain no fixed atom.

    Attributes:
        random_indices: The indices of the atoms that have a random centre or decay.
        group_indices: The group of each of those atoms.
        group_marks: Shape (groups, 1 + dimension): the decay and then the centre, with inf for a random one.
    """

    deterministic: DeterministicMarks
    random_indices: Ints
    group_indices: Ints
    group_marks: Floats

    @classmethod
    def from_atoms(cls, kernel: Kernel, centers: Floats, decays: Floats) -> FixedMarks:
        """Group atoms by `centers` of shape (dimension, atoms) and `decays` of shape (atoms,). NaN means random."""
        default_marks = np.concatenate([_get_constant_value(kernel.decays), _get_constant_value(kernel.centers)])
        if not len(decays):
            no_indices = np.zeros(0, dtype=np.int64)
            return cls(DeterministicMarks(centers, decays, no_indices), no_indices, no_indices, default_marks.T)
        marks = np.vstack([decays, centers])
        marks = np.where(np.isnan(marks), default_marks, marks)
        # With decay 0 the kernel is 1 for every centre, so the centre can be fixed arbitrarily.
        marks[1:, marks[0] == 0] = 0
        is_known = np.isfinite(marks).all(axis=0)
        deterministic = DeterministicMarks(marks[1:, is_known], marks[0, is_known], np.flatnonzero(is_known))

        random_indices = np.flatnonzero(~is_known)
        random_marks = marks[:, random_indices]
        non_default = np.flatnonzero((random_marks != default_marks).any(axis=0))
        non_default = non_default[np.lexsort(random_marks[:, non_default])]
        sorted_marks = np.hstack([default_marks, random_marks[:, non_default]])
        starts_group = (sorted_marks[:, 1:] != sorted_marks[:, :-1]).any(axis=0)
        group_indices = np.zeros(len(random_indices), dtype=np.int64)
        group_indices[non_default] = starts_group.cumsum()
        return cls(deterministic, random_indices, group_indices, sorted_marks[:, np.append(True, starts_group)].T)

    @property
    def group_count(self) -> int:
        return len(self.group_marks)

    def get_group(self, kernel: Kernel, index: int) -> tuple[Kernel, Ints]:
        """Return `kernel` with the mark distribution of group `index`, and the indices of the group's atoms."""
        decay, center = self.group_marks[index, :1, None], self.group_marks[index, 1:, None]
        group_kernel = replace(
            kernel,
            centers=kernel.centers if np.isinf(center[0]) else Choice.from_equal_weights(center),
            decays=kernel.decays if np.isinf(decay[0]) else Choice.from_equal_weights(decay),
        )
        return group_kernel, self.random_indices[self.group_indices == index]


def _get_constant_value(distribution: Distribution) -> Floats:
    """Return the value of a point mass in shape (dimension, 1), or inf for any other distribution."""
    if isinstance(distribution, Choice) and len(distribution.probabilities) == 1:
        return distribution.points
    return np.full((distribution.dimension, 1), np.inf)
