"""The points at which base learners predict, for validation or for the response."""

from dataclasses import dataclass

from app.core.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Targets:
    """Points with `coordinates` (axes, targets).

    The first ones are the observations `loo_indices`, which are each predicted without their own site.
    """

    coordinates: Floats
    loo_indices: Ints

    def __len__(self) -> int:
        return int(self.coordinates.shape[1])

    def __getitem__(self, chunk: slice) -> Targets:
        return Targets(self.coordinates[:, chunk], self.loo_indices[chunk])
