"""Moments of the exponential kernel, as a scale mixture of gaussian kernels integrated by the trapezoid rule.

exp(−ψd) = ∫ ψ/√(4πt) · exp(−ψ²/4t) · exp(−td²) d(log t).

For two covariates at distance Δ, substitute t = τ/(1−λ) and t′ = τ/λ. With G the Gauss transform of H,

E[Kₓ Kₓ′] = ∬ ψ²/(4πτ) · exp(−ψ²/4τ − τΔ²) · √(λ(1−λ)) · G(λx + (1−λ)x′, τ/(λ(1−λ))) d(log τ) d(logit λ).

The grids are uniform in s and v, where log τ = s + exp(s − s₀) and logit λ = sinh v. These substitutions make the
tails decay double exponentially.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from app.core.arrays import Floats, Ints
from app.core.budget import Budget
from app.core.chunks import iterate_chunks
from app.engine.numerics.quadrature import QuadratureRule
from app.engine.processes.base_measure.distributions import Independent
from app.engine.processes.kernel.cost_model import CHUNK_SIZE, STEP_COST
from app.engine.processes.kernel.decay_rules import compute_max_separation
from app.engine.processes.kernel.integral import UNDERFLOW, Integral, RefinementScheme, estimate_trapezoid_error
from app.engine.processes.kernel.marginal_kernel import MarginalKernel
from app.engine.processes.kernel.multivariate.covariate_pairs import CovariatePairs, estimate_products_qmc
from app.engine.processes.kernel.multivariate.gauss_transform import compute_gauss_transform, estimate_transform_cost

# At level 0: the step in s for powers, and the numbers of nodes in s and v for products.
_S_STEP = 0.5
_S_NODE_COUNT = 22
_V_NODE_COUNT = 19
# The integrand is below about 1e-10 of its maximum beyond these values of s − s₀ and |v|.
_MAX_S_OFFSET = 3.8
_MAX_V = 4.5


@dataclass(frozen=True, eq=False)
class ExponentialIntegrator:
    """Provides the refinement schemes of the exponential kernel."""

    marginal_kernel: MarginalKernel
    centers: Independent
    budget: Budget

    @cached_property
    def _decays(self) -> QuadratureRule:
        """The rule for Q. ψ = 0 has no such mixture, so it is raised to where the kernel is still 1 to rounding."""
        min_decay = 1e-14 / compute_max_separation(self.marginal_kernel.kernel)
        nodes, weights = self.marginal_kernel.decays
        return QuadratureRule(np.maximum(nodes, min_decay), weights)

    @cached_property
    def _tail_start(self) -> float:
        """s₀: beyond this log rate the integrand is a slowly decaying tail, so the nodes may spread out."""
        return float(2 * np.log(4 * self._decays.nodes.max()) + 1)

    def make_power_schemes(self) -> list[RefinementScheme]:
        """Return the scheme for E[Kₓʲ]. Each level halves the step."""
        start = 2 * np.log(self._decays.nodes.min()) - np.log(3000)
        stop = self._tail_start + _MAX_S_OFFSET

        def estimate_powers(entries: Ints, level: int) -> Integral:
            step = _S_STEP / 2**level
            rates, log_widths = self._compute_rates(np.arange(start, stop, step), step)
            mixing_densities = np.stack([self._compute_mixing_density(rates / j**2, 1) for j in range(1, 5)])
            weights = mixing_densities * log_widths / np.sqrt(np.pi)
            transform = self._compute_transform(self.marginal_kernel.kernel.covariates[:, entries], rates, level)
            terms = weights[:, None] * transform.value
            return Integral(terms.sum(axis=2), estimate_trapezoid_error(terms) + weights @ transform.error.T)

        return [RefinementScheme(estimate_powers, int((stop - start) / _S_STEP), growth=2, level_count=8)]

    def make_product_schemes(self, pairs: CovariatePairs) -> list[RefinementScheme]:
        """Return the scheme for E[Kₓ Kₓ′]. Each level doubles the nodes in both variables."""

        def estimate_products(entries: Ints, level: int) -> Integral:
            s_range = self._compute_s_range(pairs, entries)
            v_range = np.outer([-_MAX_V, _MAX_V], np.ones(len(entries)))
            # Covariates far from the centres give a narrow peak, so coarse grids locate it first.
            for _ in range(min(level, 2)):
                s_terms, v_terms, _ = self._integrate_grid(pairs, entries, s_range, v_range, 0)
                s_range, v_range = _shrink_range(s_range, s_terms), _shrink_range(v_range, v_terms)
            s_terms, v_terms, error = self._integrate_grid(pairs, entries, s_range, v_range, level)
            for terms in (s_terms, v_terms):
                error += estimate_trapezoid_error(terms) + terms[:, 0] + terms[:, -1]
            return Integral(s_terms.sum(axis=1), error)

        return [RefinementScheme(estimate_products, _S_NODE_COUNT * _V_NODE_COUNT, growth=4, level_count=6)]

    def initialize_products(self, pairs: CovariatePairs, tolerance: float) -> None:
        """Estimate all products from shared Sobol points, while that is cheaper than the scheme."""
        pair_cost = _S_NODE_COUNT * _V_NODE_COUNT * (estimate_transform_cost(self.centers) + 4)
        if len(self._decays.nodes) > 1:
            pair_cost *= 4
        # By the triangle inequality, Kₓ Kₓ′ ≤ exp(−ψΔ).
        upper_bounds = pairs.compute_upper_bounds(self.marginal_kernel, 1.0, self.budget)
        estimate_products_qmc(self.marginal_kernel, pairs, upper_bounds, pair_cost, tolerance, self.budget)

    def _compute_s_range(self, pairs: CovariatePairs, entries: Ints) -> Floats:
        """Return the limits of integration in s, of shape (2, entries)."""
        min_decay, max_decay = self._decays.nodes.min(), self._decays.nodes.max()
        distances = np.maximum(pairs.separations[entries], 1e-12 / max_decay)
        max_exponent = np.minimum(20 + min_decay * distances - np.log(pairs.floor[entries] + UNDERFLOW), 760)
        start = 2 * np.log(min_decay) - np.log(4 * max_exponent)
        stop = np.log(max_decay * distances + 30) - 2 * np.log(distances)
        return np.stack([start, np.clip(stop, start + 1, self._tail_start + _MAX_S_OFFSET)])

    def _integrate_grid(
        self, pairs: CovariatePairs, entries: Ints, s_range: Floats, v_range: Floats, level: int
    ) -> tuple[Floats, Floats, Floats]:
        """Evaluate the product's integrand on a grid for each entry.

        Returns:
            The terms summed over v, of shape (entries, s nodes); the terms summed over s, of shape (entries, v nodes);
            and the error due to G, of shape (entries,).
        """
        s = np.linspace(s_range[0], s_range[1], _S_NODE_COUNT * 2**level, axis=1)
        v = np.linspace(v_range[0], v_range[1], _V_NODE_COUNT * 2**level, axis=1)
        rates, log_widths = self._compute_rates(s, s[:, 1:2] - s[:, :1])
        distance_factors = np.exp(-rates * pairs.separations[entries, None] ** 2)
        s_weights = self._compute_mixing_density(rates, 2) * distance_factors * log_widths / np.pi
        s_weights *= v[:, 1:2] - v[:, :1]
        first, second = pairs.get_points(entries)
        s_terms, v_terms, error = np.zeros(s.shape), np.empty(v.shape), np.zeros(len(entries))
        chunk_count = 1 + v.shape[1] * rates.size // (2 * CHUNK_SIZE)
        for chunk in iterate_chunks(v.shape[1], np.ceil(v.shape[1] / chunk_count)):
            logits = np.sinh(v[:, chunk])
            fraction, complement = expit(logits), expit(-logits)
            points = (first[..., None] * fraction + second[..., None] * complement).reshape(len(first), -1)
            point_rates = (rates[:, None] / (fraction * complement)[..., None]).reshape(logits.size, -1)
            transform = self._compute_transform(points, point_rates, level)
            weights = s_weights[:, None] * (np.sqrt(fraction * complement) * np.cosh(v[:, chunk]))[..., None]
            terms = weights * transform.value.reshape(weights.shape)
            s_terms += terms.sum(axis=1)
            v_terms[:, chunk] = terms.sum(axis=2)
            error += (weights * transform.error.reshape(weights.shape)).sum(axis=(1, 2))
        return s_terms, v_terms, error

    def _compute_rates(self, s: Floats, step: Floats | float) -> tuple[Floats, Floats]:
        """Return the rates at the nodes `s`, and the width of each node on the scale of the log rate."""
        stretch = np.exp(s - self._tail_start)
        return np.exp(s + stretch), step * (1 + stretch)

    def _compute_mixing_density(self, rates: Floats, power: int) -> Floats:
        """Return E[y^power exp(−y²)] over Q, with y = ψ/(2√rate)."""
        total, scale = np.zeros(rates.shape), 0.5 / np.sqrt(rates)
        for decay, weight in zip(*self._decays, strict=True):
            self.budget.spend(STEP_COST / 8 + 2 * rates.size)
            y = np.minimum(decay * scale, 30)
            total += weight * y**power * np.exp(-y * y)
        return total

    def _compute_transform(self, points: Floats, rates: Floats, level: int) -> Integral:
        self.budget.spend(3 * points.shape[1] * rates.shape[-1])
        length_scale = 0.25 / self._decays.nodes.max()
        return compute_gauss_transform(self.centers, points, rates, length_scale, level, self.budget)


def _shrink_range(limits: Floats, terms: Floats) -> Floats:
    """Shrink `limits`, of shape (2, entries), to the grid nodes with significant `terms`, plus one on each side."""
    is_significant = terms >= 1e-12 * terms.max(axis=1, keepdims=True)
    step_count = terms.shape[1] - 1
    first = is_significant.argmax(axis=1)
    last = step_count - is_significant[:, ::-1].argmax(axis=1)
    indices = np.clip([first - 1, last + 1], 0, step_count)
    return np.asarray(limits[0] + (limits[1] - limits[0]) * indices / step_count)
