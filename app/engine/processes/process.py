"""A completely random measure: a weight law on a base measure, with fixed atoms and an optional kernel."""

from dataclasses import dataclass

import numpy as np

from app.core.arrays import Floats
from app.core.chunks import iterate_chunks
from app.core.errors import UnsupportedError
from app.engine.processes.base_measure.measure import BaseMeasure
from app.engine.processes.base_measure.regions import Regions
from app.engine.processes.kernel.kernel import Kernel
from app.engine.processes.laws.law import Law


@dataclass(frozen=True, eq=False)
class FixedAtoms:
    """The atoms of the base measure. Each has a random weight in every draw.

    Attributes:
        masses: The base mass of each atom, shape (n_atoms,).
        locations: Shape (dimension, n_atoms); NaN for an atom whose location is random.
        parameters: The concentration c or scale θ at each atom, shape (n_atoms,).
        labels: The label of each atom, or None.
        centers: Kernel centres, shape (center_dimension, n_atoms); NaN if random, and empty without a kernel.
        decays: Kernel decays, shape (n_atoms,); NaN if random, and empty without a kernel.
    """

    masses: Floats
    locations: Floats
    parameters: Floats
    labels: tuple[str | None, ...]
    centers: Floats
    decays: Floats

    def __len__(self) -> int:
        return len(self.masses)

    @property
    def label_list(self) -> list[str] | None:
        """The labels, with "" for an unlabelled atom; None if no atom has a label."""
        return [label or "" for label in self.labels] if any(self.labels) else None

    def require_locations(self, purpose: str) -> None:
        """Raise `UnsupportedError` if any atom has no location. `purpose` names what requires it."""
        unlocated = np.flatnonzero(np.isnan(self.locations[0]))
        if len(unlocated):
            raise UnsupportedError(
                f"fixed_atoms/{unlocated[0]}/at",
                f"This fixed atom has no location, which is required for {purpose}. Give every fixed atom an `at`.",
            )

    def require_locations_for(self, regions: Regions | None) -> None:
        """Require locations if any region is bounded."""
        if regions is not None and regions.is_bounded:
            self.require_locations("regions")

    def sum_by_region(self, terms: Floats, regions: Regions) -> Floats:
        """Sum `terms`, shape (n_quantities, n_atoms), over each region, giving shape (n_quantities, n_regions)."""
        total = np.zeros((len(terms), len(regions)))
        for chunk in iterate_chunks(len(self), 1024):
            total += terms[:, chunk] @ regions.contains(self.locations[:, chunk]).T
        return total


@dataclass(frozen=True, eq=False)
class Process:
    """A beta or gamma process or, if `kernel` is given, a kernel beta process."""

    law: Law
    base: BaseMeasure
    fixed: FixedAtoms
    kernel: Kernel | None = None

    @property
    def dimension(self) -> int:
        """The dimension of the locations."""
        return self.base.distribution.dimension

    @property
    def center_dimension(self) -> int:
        """The dimension of the kernel centres, or 0 without a kernel."""
        return self.kernel.centers.dimension if self.kernel else 0

    @property
    def max_dimension(self) -> int:
        """The larger of the two dimensions, which determines the memory per atom."""
        return max(self.dimension, self.center_dimension)

    @property
    def covariate_count(self) -> int:
        return len(self.kernel) if self.kernel else 0
