"""A kernel with one length scale per coordinate."""

from dataclasses import dataclass

import numpy as np

from app.core.arrays import Floats
from app.engine.processes.kernel.kernel import KernelShape
from app.engine.processes.kernel.marks import Marks


@dataclass(frozen=True, eq=False)
class AnisotropicKernel:
    """A kernel of the distance d = ‖(x − x*) / scales‖, where `scales` has shape (dimension,)."""

    shape: KernelShape
    scales: Floats

    def compute_separations(self, points: Floats, centers: Floats) -> Floats:
        """Return d^power with shape (points, centers).

        Args:
            points: Shape (k, points). Only the first k coordinates are used, and k may be 0.
            centers: Shape (k, centers).
        """
        if not len(points):
            return np.zeros((points.shape[1], centers.shape[1]))
        scales = self.scales[: len(points), None]
        return self.shape.compute_separation((points / scales)[:, :, None], (centers / scales)[:, None, :])

    def evaluate(self, points: Floats, marks: Marks) -> Floats:
        """Return K(x; x*, ψ) with shape (points, marks)."""
        return self.shape.evaluate(self.compute_separations(points, marks.centers), marks.decays)

    def compute_covering_range(self, points: Floats, marks: Marks, axis: int) -> tuple[Floats, Floats]:
        """Return the range of one mark axis over which a box kernel covers each point, with the other axes fixed.

        Args:
            points: Shape (dimension, points).
            axis: The decay axis, or the last coordinate of the center.

        Returns:
            The lower and upper bounds, which broadcast to (points, marks).
        """
        if axis == len(points):
            max_decays = 1 / np.maximum(self.compute_separations(points, marks.centers), 1e-200)
            return np.zeros((1, len(marks))), max_decays
        radii = 1 / np.maximum(marks.decays, 1e-140)
        offsets = self.compute_separations(points[:axis], marks.centers[:axis])
        half_chords = np.sqrt(np.maximum(radii**2 - offsets**2, 0)) * self.scales[axis]
        return points[axis, :, None] - half_chords, points[axis, :, None] + half_chords
