"""The characteristic function of a generalized gamma process's mass."""

from dataclasses import dataclass

import numpy as np

from app.core.arrays import Array, Floats
from app.core.budget import Budget
from app.core.chunks import iterate_chunks
from app.engine.numerics.quadrature import merge_duplicate_nodes
from app.engine.processes.masses.transform import Frequencies, MassComponents, MassTransform

_CHUNK_SIZE = 32768


@dataclass(frozen=True, eq=False)
class GammaTransform(MassTransform):
    """log φ(u) = −Σ mass · θ^(−σ) ((1 − iuθ)^σ − 1)/σ, for scale θ and discount σ. A fixed atom has σ = 0."""

    discount: float
    components: MassComponents
    budget: Budget

    def compute_log(self, frequencies: Frequencies) -> Array:
        masses, scales, fixed_masses, fixed_scales, fixed_counts = self.components
        diffuse = self._sum_exponents(self.discount, masses * scales**-self.discount, scales, frequencies)
        # Fixed atoms with the same scale sum to one gamma variable.
        unique_scales, shapes = merge_duplicate_nodes(fixed_scales, fixed_masses * fixed_counts)
        return diffuse + self._sum_exponents(0, shapes, unique_scales, frequencies)

    def _sum_exponents(self, discount: float, intensities: Floats, scales: Floats, frequencies: Frequencies) -> Array:
        total = np.zeros(len(frequencies.u), dtype=complex)
        for chunk in iterate_chunks(len(scales), 1 + _CHUNK_SIZE // len(total)):
            x = np.outer(scales[chunk], frequencies.u)
            self.budget.spend(3 * x.size)
            log_base = np.log1p(x * x) / 2 + frequencies.log_excess - 1j * np.arctan(x)
            total -= intensities[chunk] @ complex_power_integral(discount, log_base)
        return total


def complex_power_integral(exponent: float, log_end: Array) -> Array:
    """Return (exp(exponent · log_end) − 1) / exponent, capped below overflow, where the transform is already 0."""
    if abs(exponent) < 1e-100:
        return log_end
    log_power = exponent * log_end
    capped = np.minimum(log_power.real, 450 + np.log(abs(exponent))) + 1j * log_power.imag
    return np.asarray(np.expm1(capped) / exponent)
