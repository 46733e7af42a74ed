"""The interface of a truncation method."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property, partial
from typing import ClassVar, NamedTuple

from app.core.arrays import Floats, Real
from app.engine.processes.base_measure.measure import BaseMeasure
from app.engine.processes.laws.law import Law
from app.engine.processes.sampling.atom_sources import AtomSource

MAX_ROUNDS = 10**15


class SizeRange(NamedTuple):
    """The valid sizes of a method.

    Attributes:
        field: The name of the size parameter.
        coarsest: The size that retains the fewest atoms.
        finest: The size that retains the most atoms.
        is_integer: Whether sizes are integers.
    """

    field: str
    coarsest: float
    finest: float
    is_integer: bool


ROUND_COUNT_RANGE = SizeRange("rounds", 1, MAX_ROUNDS, is_integer=True)


@dataclass(frozen=True)
class TruncationMethod(ABC):
    """A finite approximation of the diffuse part of a process, at one `size`.

    Methods that take `parameter`, the law's internal parameter, are per unit of base mass and broadcast.
    """

    law: Law
    base: BaseMeasure
    size: float

    name: ClassVar[str]
    size_range: ClassVar[SizeRange]
    # Whether the atoms are a subset of the process's atoms, as opposed to an approximation in distribution.
    truncates: ClassVar[bool] = True
    # Whether the method requires discount 0 and a parameter that does not vary with location.
    requires_homogeneous_undiscounted: ClassVar[bool] = False
    # Whether every draw has `size` atoms. Such a method cannot be sized by a target.
    has_fixed_count: ClassVar[bool] = False
    has_risk: ClassVar[bool] = True
    has_density: ClassVar[bool] = True
    # Whether atoms are sorted by descending weight, and therefore have unequal variances.
    is_ordered: ClassVar[bool] = False
    # For a gamma law, whether every draw retains its largest atoms however small its total mass is.
    supports_normalization: ClassVar[bool] = False
    # The per-atom index lists that the method can return.
    index_columns: ClassVar[tuple[str, ...]] = ()

    @property
    def size_parameters(self) -> dict[str, float]:
        """The values that define this size, by parameter name."""
        return {self.size_range.field: int(self.size) if self.size_range.is_integer else self.size}

    @cached_property
    def expected_atom_count(self) -> float:
        """The cached result of `compute_expected_atom_count`."""
        return self.compute_expected_atom_count()

    def validate_size(self) -> None:  # noqa: B027
        """Raise an error if the size is in range but invalid for this process."""

    @abstractmethod
    def compute_expected_atom_count(self) -> float:
        """Return the expected number of retained atoms in one draw, over the entire base measure."""

    @abstractmethod
    def compute_missing_fraction(self, order: int, parameter: Real) -> Real:
        """Return the fraction of the total mass's mean (order 1) or variance (order 2) that is lost."""

    def compute_dropped_feature_count(self, observation_count: int, parameter: Real) -> Real:
        """Return the expected number of dropped atoms that the observations contain. Requires `has_risk`."""
        raise NotImplementedError

    def compute_risk(self, observation_count: int) -> float:
        """Return the probability that the observations contain any dropped atom. Requires `has_risk`."""
        mean_count = self.base.compute_mean(partial(self.compute_dropped_feature_count, observation_count))
        return -math.expm1(-self.base.mass * mean_count)

    def density(self, weight: Real, parameter: Real) -> Real:
        """Return the Lévy density of the retained atoms, before `compute_rank_factor`. Requires `has_density`."""
        raise NotImplementedError

    def compute_rank_factor(self, weights: Floats) -> Real:
        """Return the factor on `density` of a method whose retention depends on the other atoms of the draw."""
        return 1.0

    @abstractmethod
    def make_source(self) -> AtomSource:
        """Return a sampler of the retained atoms. If `is_ordered`, it returns a single batch, in that order."""
