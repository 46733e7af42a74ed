"""Exact sampling of many atoms at little more than one random word each, in the manner of a ziggurat.

The intensity is split into a piecewise constant minorant and a small residual. The minorant is divided into slots of
equal mass, so one random word selects a slot and a position in it without a rejection test. The residual is sampled
by thinning under the boxes' upper bounds. The superposition is the exact Poisson process for any box size.

It is written here because SciPy's samplers approximate the CDF, and do not sample jointly with a location.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator

from app.core.arrays import Floats, Ints, Real
from app.core.cancellation import checkpoint
from app.engine.numerics.categorical import CategoricalSampler
from app.engine.numerics.variates import AtomColumns, sample_poisson
from app.engine.processes.sampling.batch import Batch
from app.engine.processes.sampling.intensity import Boxes, Intensity

# Powers of two. More slots reduce the residual, but increase construction time and cache misses.
_SLOT_COUNT = 16384
_VARYING_SLOT_COUNT = 65536
_WORD_RANGE = 2.0**64
# Above this ratio of residual to minorant, the envelopes are as fast.
_MAX_RESIDUAL_RATIO = 0.4
# Far above the rate at which the boxes' masses would underflow.
_MIN_RATE = 1e-100


@dataclass(frozen=True, eq=False)
class TableSampler:
    """A sampler for an `Intensity`. Arrays have shape (n_cells · n_intervals,), in row-major order.

    Within a box, the odds are a function of a uniform u on (−1/2, 1/2); see `_convert_to_odds_ratio`.

    Attributes:
        intensity: The intensity to sample.
        boxes: Its bounds.
        slot_counts: The number of slots in each box.
        minorant_rate: The expected number of atoms under the minorant in one draw.
        minorant: The minorant's density in u, per unit of mass.
        residual_bounds: Upper bounds on the residual's density in u, per unit of mass.
        residual_sampler: Samples boxes in proportion to their rates of residual candidates.
    """

    intensity: Intensity
    boxes: Boxes
    slot_counts: Ints
    minorant_rate: float
    minorant: Floats
    residual_bounds: Floats
    residual_sampler: CategoricalSampler

    @classmethod
    def from_intensity(cls, intensity: Intensity) -> TableSampler | None:
        """Build the table, or return None if the intensity has no sufficiently tight bounds."""
        slot_count = _VARYING_SLOT_COUNT if intensity.base.parameter_function.varies else _SLOT_COUNT
        if (boxes := intensity.make_boxes(slot_count)) is None:
            return None
        masses = boxes.masses.repeat(len(boxes.midpoints))
        lower_bounds = boxes.lower_bounds.ravel() * _compute_jacobian(boxes, 0)
        upper_bounds = boxes.upper_bounds.ravel() * _compute_jacobian(boxes, 0.5)
        lower_rate = masses @ lower_bounds
        if not _MIN_RATE < masses @ upper_bounds < (1 + _MAX_RESIDUAL_RATIO) * lower_rate:
            return None
        slot_counts, slot_fraction = _allocate_slots(masses * lower_bounds / lower_rate, slot_count)
        minorant = slot_counts * (slot_fraction * lower_rate) / np.where(slot_counts, masses, 1)
        residual_bounds = np.maximum(upper_bounds - minorant, 0)
        return cls(
            intensity=intensity,
            boxes=boxes,
            slot_counts=slot_counts,
            minorant_rate=slot_count * slot_fraction * lower_rate,
            minorant=minorant,
            residual_bounds=residual_bounds,
            residual_sampler=CategoricalSampler(masses * residual_bounds, 4 * slot_count),
        )

    def sample(self, rng: Generator, draw_count: int, location_rng: Generator | None) -> Batch:
        """Sample the atoms of `draw_count` draws. The arguments are those of `AtomSource.sample`."""
        residual = self._sample_residual(rng, draw_count)
        residual_draw_index = np.sort(rng.integers(draw_count, size=len(residual["weights"])))
        counts = sample_poisson(rng, self.minorant_rate, draw_count)
        # Each draw's residual atoms overwrite extra items at its end.
        residual_indices = counts.cumsum().take(residual_draw_index) + np.arange(len(residual_draw_index))
        counts += np.bincount(residual_draw_index, minlength=draw_count)

        checkpoint()
        # The low bits select the slot. Their effect on the position within it is at the level of rounding.
        words = rng.bit_generator.random_raw(int(counts.sum())).view(np.int64)
        odds = self._convert_to_odds_ratio(words.astype(float), _WORD_RANGE)
        slot_index = np.bitwise_and(words, len(self._slot_odds) - 1, out=words)
        checkpoint()
        odds *= self._slot_odds.take(slot_index)
        columns = {"weights": self.intensity.law.observation.convert_odds_to_weights(odds)}
        if location_rng and self.boxes.cells:
            checkpoint()
            cell_index = self._slot_cells.take(slot_index)
            columns["atoms"], columns["parameter"] = self.boxes.cells.sample_locations(location_rng, cell_index)
        for name, column in columns.items():
            column[..., residual_indices] = residual[name]
        return Batch(counts, columns)

    def _sample_residual(self, rng: Generator, draw_count: int) -> AtomColumns:
        """Sample the atoms above the minorant, pooled over all draws."""
        candidate_count = rng.poisson(draw_count * self.residual_sampler.total_weight)
        box_index = self.residual_sampler.sample(rng, candidate_count)
        uniforms = rng.random(candidate_count) - 0.5
        odds = self._convert_to_odds_ratio(uniforms.copy(), 1) * self._box_odds.take(box_index)
        columns: AtomColumns = {}
        if cells := self.boxes.cells:
            columns["atoms"], columns["parameter"] = cells.sample_locations(rng, box_index // len(self.boxes.midpoints))
        parameter = columns.get("parameter", self.intensity.base.parameter_function.minimum)
        checkpoint()
        density = np.exp(self.intensity.log_density(odds, parameter))
        residual = density * _compute_jacobian(self.boxes, uniforms) - self.minorant.take(box_index)
        (accepted,) = (rng.random(candidate_count) * self.residual_bounds.take(box_index) < residual).nonzero()
        columns["weights"] = self.intensity.law.observation.convert_odds_to_weights(odds)
        return {name: column.take(accepted, axis=-1) for name, column in columns.items()}

    def _convert_to_odds_ratio(self, uniforms: Floats, length: float) -> Floats:
        """Convert uniforms on ±`length`/2, in place, to odds relative to those at a box's midpoint.

        With u = uniform / length, the map (1 + ρu)/(1 − ρu) approximates e^(width · u) with a single division.
        """
        pole = length / _compute_rho(self.boxes)
        np.subtract(pole, uniforms, out=uniforms)
        np.divide(2 * pole, uniforms, out=uniforms)
        return np.subtract(uniforms, 1, out=uniforms)

    @cached_property
    def _box_odds(self) -> Floats:
        return np.tile(np.exp(self.boxes.midpoints), len(self.boxes.lower_bounds))

    @cached_property
    def _slot_odds(self) -> Floats:
        return self._box_odds.repeat(self.slot_counts)

    @cached_property
    def _slot_cells(self) -> Ints:
        slots_per_cell = self.slot_counts.reshape(self.boxes.lower_bounds.shape).sum(axis=1)
        return np.arange(len(slots_per_cell)).repeat(slots_per_cell)


def _compute_rho(boxes: Boxes) -> float:
    """Return the ρ for which u = ±1/2 maps exactly to the edges of a box."""
    return 2 * math.tanh(boxes.width / 4)


def _compute_jacobian(boxes: Boxes, uniforms: Real) -> Real:
    """Return dx/du, where x is the log odds."""
    rho = _compute_rho(boxes)
    return 2 * rho / (1 - (rho * uniforms) ** 2)


def _allocate_slots(fractions: Floats, slot_count: int) -> tuple[Ints, float]:
    """Allocate exactly `slot_count` equal slots so that no box's slots exceed its fraction of the total rate.

    Returns:
        The number of slots in each box, and the fraction of the total rate in one slot.
    """
    slots_per_unit = float(slot_count)
    while (cumulative_counts := (fractions * slots_per_unit).astype(np.int64).cumsum())[-1] < slot_count:
        slots_per_unit += slot_count - cumulative_counts[-1] + 16
    return np.diff(np.minimum(cumulative_counts, slot_count), prepend=0), 1 / slots_per_unit
