"""The requested outputs of a draw: per-atom lists, and the masses and paths computed from its atoms."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from app.core.arrays import Array, Floats, Real
from app.core.errors import UnsupportedError
from app.engine.processes.base_measure.regions import Regions
from app.engine.processes.kernel.kernel import Kernel
from app.engine.processes.laws.gamma import GammaLaw
from app.engine.processes.process import Process
from app.engine.processes.sampling.atom_sources import squeeze_scalar_points
from app.engine.processes.sampling.batch import Batch
from app.engine.processes.sampling.blocks import Chunk
from app.engine.processes.sampling.paths import compute_paths
from app.engine.processes.truncation.method import TruncationMethod
from app.engine.processes.truncation.normalized_rounds import NormalizedGammaRounds
from app.engine.summaries.estimate import mask_where

DEFAULT_LISTS = ("atoms", "weights")
KERNEL_LISTS = ("centers", "decays", "local_weights")
INDEX_LISTS = ("round_index", "term_index")


@dataclass(frozen=True, eq=False)
class DrawOutputs:
    """A validated selection of outputs.

    Attributes:
        process: The process.
        method: Its truncation.
        include: The names of the per-atom lists, and optionally `local_correlation`.
        regions: The regions whose masses are returned, if any.
        times: Increasing locations at which paths are evaluated, if any.
    """

    process: Process
    method: TruncationMethod
    include: tuple[str, ...] = DEFAULT_LISTS
    regions: Regions | None = None
    times: Floats | None = None

    def __post_init__(self) -> None:
        process = self.process
        for index, name in enumerate(self.include):
            if requirement := self._find_unmet_requirement(name):
                raise UnsupportedError(f"include/{index}", f"{name} {requirement}. Remove it from include.")
        process.fixed.require_locations_for(self.regions)
        if self.times is not None:
            if process.kernel or process.dimension > 1:
                raise UnsupportedError(
                    "times",
                    "Paths need a one-dimensional base and a beta or gamma process. Use regions instead.",
                )
            process.fixed.require_locations("times")

    def _find_unmet_requirement(self, name: str) -> str | None:
        """Return why output `name` is unavailable, as the predicate of a sentence, or else None."""
        process = self.process
        if name == "normalized_weights" and not isinstance(process.law, GammaLaw):
            return "needs a gamma process"
        if name == "normalized_weights" and not self.method.supports_normalization:
            return (
                "needs method rounds without terms, or an atom_count, because a threshold or a last term can drop "
                "every atom of a draw"
            )
        if name in INDEX_LISTS and isinstance(self.method, NormalizedGammaRounds):
            return "cannot be combined with normalized_weights"
        if name in INDEX_LISTS and name not in self.method.index_columns:
            return "needs method rounds" + (" and a gamma process" if name == "term_index" else "")
        if name in (*KERNEL_LISTS, "local_correlation") and not process.kernel:
            return "needs a kernel beta process"
        if name == "local_correlation" and (
            len(process.fixed) or process.base.parameter_function.varies or self.method.is_ordered
        ):
            return (
                "needs weights of equal variance, which fixed atoms, a varying concentration and method ranked "
                "do not have; the exact moments give the correlation averaged over kernels"
            )
        return None

    @cached_property
    def value_shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape, for one draw, of each output that is not a per-atom list."""
        covariate_count = self.process.covariate_count
        shapes: dict[str, tuple[int, ...]] = {"total_mass": ()}
        if self.regions is not None:
            shapes["region_mass"] = (len(self.regions),)
        if self.times is not None:
            shapes |= dict.fromkeys(self.process.law.observation.paths, (len(self.times),))
        if covariate_count:
            shapes["local_mass"] = (covariate_count,)
        if covariate_count and self.regions is not None:
            shapes["local_region_mass"] = (covariate_count, len(self.regions))
        if "local_correlation" in self.include:
            shapes["local_correlation"] = (covariate_count, covariate_count)
        return shapes

    @cached_property
    def lists(self) -> list[str]:
        """The names of the requested per-atom lists, in response order."""
        return [
            name
            for name in (*DEFAULT_LISTS, "log_weights", "normalized_weights", *INDEX_LISTS, *KERNEL_LISTS)
            if name in self.include
        ]

    @cached_property
    def values_per_draw(self) -> int:
        return sum(map(math.prod, self.value_shapes.values()))

    @property
    def values_per_atom(self) -> int:
        process = self.process
        widths = {
            "atoms": process.dimension,
            "centers": process.center_dimension,
            "local_weights": process.covariate_count,
        }
        return sum(widths.get(name, 1) for name in self.lists)

    @property
    def work_per_atom(self) -> int:
        return max(self.process.covariate_count, 1) * (1 if self.regions is None else len(self.regions))

    @property
    def needs_locations(self) -> bool:
        return "atoms" in self.lists or self.regions is not None or self.times is not None

    def compute_outputs(self, first: int, total_mass: Floats, atoms: Batch | None) -> Chunk:
        """Compute the outputs of consecutive draws.

        Args:
            first: The index of the first draw.
            total_mass: The total mass of each draw, shape (n_draws,).
            atoms: Their atoms, or None if only the total mass is requested.
        """
        values: dict[str, Array] = {"total_mass": total_mass}
        if atoms is None:
            return Chunk(first, len(total_mass), values)
        is_inside = None if self.regions is None else self.regions.contains(atoms["atoms"])
        if is_inside is not None:
            values["region_mass"] = atoms.sum_by_draw(is_inside * atoms["weights"])
        if self.times is not None:
            values |= compute_paths(atoms, self.times, survival="survival" in self.value_shapes)
        if kernel := self.process.kernel:
            local_weights = kernel.shape.evaluate(kernel.compute_separations(atoms["centers"]), atoms["decays"])
            local_weights *= atoms["weights"]
            atoms = atoms.assign_columns(local_weights=local_weights)
            values["local_mass"] = atoms.sum_by_draw(local_weights)
            if is_inside is not None:
                values["local_region_mass"] = atoms.sum_by_draw(local_weights[:, None, :] * is_inside)
            if "local_correlation" in self.include:
                values["local_correlation"] = _compute_local_correlations(kernel, atoms)
        lists = (squeeze_scalar_points(atoms.select_columns(self.lists), self.process),) if self.lists else ()
        return Chunk(first, len(total_mass), values, lists)


def _compute_local_correlations(kernel: Kernel, atoms: Batch) -> Real:
    """Return each draw's correlation matrix given its kernels, shape (n_covariates, n_covariates, n_draws).

    Entries are masked for a covariate at which every kernel is 0.
    """
    draws = (atoms.slice_draws(draw, draw + 1) for draw in range(len(atoms.counts)))
    matrices = np.stack([kernel.compute_correlation(draw["centers"], draw["decays"]) for draw in draws], axis=-1)
    return mask_where(np.isnan(matrices), matrices)
