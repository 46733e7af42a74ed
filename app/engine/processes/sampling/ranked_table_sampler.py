"""Exact sampling of many atoms in order of descending weight, without a sort.

This is the method of Ferguson and Klass (1972) applied to a piecewise constant majorant of the intensity, followed by
thinning, which preserves the order. The majorant is divided into slots of equal mass, so its tail integral is inverted
by a table lookup. The result is the exact Poisson process for any choice of slots.

Arrival times are in fixed point: from the highest bits, the draw, the slot, and the fraction of the slot. Integer sums
have no rounding error, and NumPy computes cumulative ones seven times as fast as in floating point.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator

from app.core.arrays import Array, Floats, Ints
from app.core.cancellation import checkpoint
from app.engine.numerics.variates import sample_bytes
from app.engine.processes.sampling.batch import Batch, merge_batches
from app.engine.processes.sampling.intensity import Intensity
from app.engine.processes.sampling.slots import Slots, make_slots

# More slots reduce the number of rejections, but increase construction time and cache misses.
_SLOT_BITS = 14
# With this many candidates per draw, a block has at most 2¹² draws, which leaves 52 bits for the time within a draw.
_MIN_RATE = 64
# Below this acceptance rate, sorting is as fast.
_MIN_ACCEPTANCE_RATE = 0.9
_MIN_TIME = np.iinfo(np.int64).min


@dataclass(frozen=True, eq=False)
class RankedTableSampler:
    """A sampler of the weights of an `Intensity` whose parameter is constant.

    Attributes:
        slots: The slots, in order of descending weight.
        slot_mass: The majorant's integral over any one slot, per unit of base mass.
        min_acceptance: A lower bound on the acceptance probability in each slot, shape (n_slots,).
    """

    slots: Slots
    slot_mass: float
    min_acceptance: Floats

    @classmethod
    def from_intensity(cls, intensity: Intensity) -> RankedTableSampler | None:
        """Build the table, or return None if the parameter varies or the table would be inefficient."""
        if (slots := make_slots(intensity, 2**_SLOT_BITS)) is None:
            return None
        lower_bounds, upper_bounds = slots.compute_density_bounds()
        slot_mass = float(upper_bounds.max())
        if intensity.base.mass * slot_mass * 2**_SLOT_BITS < _MIN_RATE:
            return None
        min_acceptance = lower_bounds / slot_mass
        return cls(slots, slot_mass, min_acceptance) if min_acceptance.mean() > _MIN_ACCEPTANCE_RATE else None

    @property
    def rate(self) -> float:
        """The expected number of candidates in one draw."""
        return self.slots.intensity.base.mass * self.slot_mass * len(self.min_acceptance)

    def sample(self, rng: Generator, draw_count: int) -> Batch:
        """Sample all atoms of `draw_count` draws, as consecutive intervals of one Poisson process of arrivals."""
        draw_bits = 64 - draw_count.bit_length()
        # Given their count, arrivals are normalized sums of exponential spacings.
        spacings = rng.standard_exponential(rng.poisson(self.rate * draw_count) + 1)
        # The last factor offsets the rounding error of the sum, so that no arrival is past the last draw.
        scale = draw_count * 2.0**draw_bits / spacings.sum() * (1 - 2**-49)
        arrivals = _accumulate_spacings(spacings[:-1], scale, _MIN_TIME)
        offsets = arrivals.searchsorted(_MIN_TIME + (np.arange(draw_count) << draw_bits))
        return self._thin_arrivals(rng, np.diff(offsets, append=len(arrivals)), arrivals, draw_bits)

    def sample_largest(self, rng: Generator, draw_count: int, atom_count: int) -> Batch:
        """Sample the `atom_count` largest atoms of each draw. The intensity must almost surely have that many."""
        # Three spare bits keep the surplus arrivals, which are discarded, from overflowing.
        draw_bits = 60
        last_arrivals = np.zeros(draw_count, np.int64)
        missing_counts = np.full(draw_count, atom_count)
        batches = []
        while len(draws := missing_counts.nonzero()[0]):
            width = int(missing_counts.max()) + self._surplus_count
            spacings = rng.standard_exponential((len(draws), width))
            arrivals = _accumulate_spacings(spacings, 2.0**draw_bits / self.rate, last_arrivals[draws, None])
            last_arrivals[draws] = arrivals[:, -1]
            atoms = self._thin_arrivals(rng, width * (missing_counts > 0), arrivals.ravel(), draw_bits)
            batches.append(atoms.truncate_draws(missing_counts))
            missing_counts -= batches[-1].counts
        return merge_batches(batches)

    @cached_property
    def _surplus_count(self) -> int:
        """A number of rejections that few draws exceed."""
        mean = self.rate * float(1 - self.min_acceptance.mean())
        return math.ceil(mean + 4 * math.sqrt(mean) + 1)

    @cached_property
    def _squeeze(self) -> Array:
        """A candidate whose random byte is below its slot's value is accepted untested; shape (n_slots,)."""
        return np.clip(256 * self.min_acceptance, 0, 255).astype(np.uint8)

    @cached_property
    def _weight_changes(self) -> Floats:
        return np.diff(self.slots.edge_weights)

    def _thin_arrivals(self, rng: Generator, counts: Ints, arrivals: Ints, draw_bits: int) -> Batch:
        """Return the weights of the accepted candidates.

        Args:
            rng: The random generator.
            counts: The number of candidates in each draw, shape (n_draws,).
            arrivals: Their times, shape (n_candidates,), which are overwritten.
            draw_bits: The base-2 logarithm of the duration of a draw.
        """
        checkpoint()
        fraction_bits = draw_bits - _SLOT_BITS
        slot_duration = 2**fraction_bits
        slot_index = arrivals >> fraction_bits
        slot_index &= 2**_SLOT_BITS - 1
        times_in_slot = np.bitwise_and(arrivals, slot_duration - 1, out=arrivals).astype(float)

        # The first byte of a uniform variate accepts about 99% of the candidates.
        random_bytes = sample_bytes(rng, len(arrivals))
        (undecided,) = (random_bytes >= self._squeeze.take(slot_index)).nonzero()
        uniforms = (random_bytes.take(undecided) + rng.random(len(undecided))) / 256
        density = self.slots.density(slot_index.take(undecided), times_in_slot.take(undecided) / slot_duration)
        rejected = undecided[uniforms * self.slot_mass >= density]

        checkpoint()
        weights = times_in_slot
        # Every index is in range, and NumPy's loop for mode "wrap" is a fifth faster than the one that checks.
        weights *= (self._weight_changes / slot_duration).take(slot_index, mode="wrap")
        weights += self.slots.edge_weights.take(slot_index, mode="wrap")
        return Batch(counts, {"weights": weights}).delete_items(rejected)


def _accumulate_spacings(spacings: Floats, scale: float, start: Ints | int) -> Ints:
    """Return `start` plus the cumulative sums of `scale` · `spacings` along the last axis, in fixed point."""
    arrivals = np.empty(spacings.shape, np.int64)
    np.multiply(spacings, scale, out=arrivals, casting="unsafe")
    arrivals[..., :1] += start
    return arrivals.cumsum(axis=-1, out=arrivals)
