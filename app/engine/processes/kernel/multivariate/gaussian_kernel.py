"""Moments of the gaussian kernel, from the Gauss transform G of H.

Given ψ, E[Kₓʲ] = G(x, jψ) and E[Kₓ Kₓ′] = exp(−ψ|x − x′|²/2) · G((x + x′)/2, 2ψ).
"""

from dataclasses import dataclass, replace

import numpy as np

from app.core.arrays import Floats, Ints
from app.core.budget import Budget
from app.engine.numerics.quadrature import QuadratureRule
from app.engine.processes.base_measure.distributions import Independent
from app.engine.processes.kernel.cost_model import RULE_COST
from app.engine.processes.kernel.integral import Integral, RefinementScheme
from app.engine.processes.kernel.marginal_kernel import MarginalKernel
from app.engine.processes.kernel.mark_rules import integrate_products, iterate_gauss_rules
from app.engine.processes.kernel.multivariate.covariate_pairs import CovariatePairs
from app.engine.processes.kernel.multivariate.gauss_transform import (
    compute_gauss_transform,
    estimate_transform_cost,
    has_closed_form,
)


@dataclass(frozen=True, eq=False)
class GaussianIntegrator:
    """Provides the refinement schemes of the gaussian kernel. Each level raises the order of the rules in G."""

    marginal_kernel: MarginalKernel
    centers: Independent
    budget: Budget

    def make_power_schemes(self) -> list[RefinementScheme]:
        """Return the scheme for E[Kₓʲ]."""
        decays, weights = self.marginal_kernel.decays
        rates = np.outer(range(1, 5), decays).ravel()

        def estimate_powers(entries: Ints, level: int) -> Integral:
            transform = self._compute_transform(self.marginal_kernel.kernel.covariates[:, entries], rates, level)
            value, error = ((array.reshape(len(entries), 4, -1) @ weights).T for array in transform)
            return Integral(value, error)

        return [RefinementScheme(estimate_powers, len(rates), growth=2, level_count=4)]

    def make_product_schemes(self, pairs: CovariatePairs) -> list[RefinementScheme]:
        """Return the scheme for E[Kₓ Kₓ′]."""
        decays, decay_weights = self.marginal_kernel.decays

        def estimate_products(entries: Ints, level: int) -> Integral:
            first, second = pairs.get_points(entries)
            weights = decay_weights * np.exp(np.outer(pairs.separations[entries], -decays / 2))
            transform = self._compute_transform((first + second) / 2, 2 * decays, level)
            return Integral((transform.value * weights).sum(axis=1), (transform.error * weights).sum(axis=1))

        return [RefinementScheme(estimate_products, len(decays) + self.centers.dimension, growth=2, level_count=4)]

    def initialize_products(self, pairs: CovariatePairs, tolerance: float) -> None:
        """Estimate all products by one Gram matrix per coordinate, if that is cheaper than the scheme.

        The rule is fixed, so `tolerance` is unused. The error is estimated from the known diagonal.
        """
        kernel, decays, pair_count = self.marginal_kernel.kernel, self.marginal_kernel.decays, len(pairs)
        rule_overhead = 0 if has_closed_form(self.centers) else 20 * pair_count / len(decays.nodes)
        scheme_cost = (pair_count + rule_overhead) * estimate_transform_cost(self.centers)
        if scheme_cost < self.centers.dimension * (2 * RULE_COST + 6 * pair_count):
            return
        with self.budget.attempt(0.6):
            products = np.zeros((len(kernel), len(kernel)))
            for decay, weight in zip(*decays, strict=True):
                products += weight * self._multiply_axis_products(decay)
            diagonal = Integral(pairs.second_moments, np.abs(products.diagonal() - pairs.second_moments))
            relative_error = 4 * diagonal.compute_relative_error() + 1e-8
            value = products[pairs.first_indices, pairs.second_indices]
            pairs.products.update_entries(slice(None), Integral(value, relative_error * value))

    def _multiply_axis_products(self, decay: float) -> Floats:
        """Return E[Kₓ Kₓ′ | ψ = `decay`] as the elementwise product of one matrix per coordinate."""
        kernel = self.marginal_kernel.kernel
        point_mass = QuadratureRule(np.array([decay]), np.ones(1))
        products = np.ones((len(kernel), len(kernel)))
        for axis, x in zip(self.centers.coordinates, kernel.covariates, strict=True):
            axis_kernel = replace(kernel, covariates=np.sort(x)[None], centers=Independent((axis,)))
            ranks = x.argsort().argsort()
            self.budget.spend(products.size)
            rules = iterate_gauss_rules(axis_kernel, point_mass, 0, self.budget)
            products *= integrate_products(axis_kernel, rules, self.budget)[ranks][:, ranks]
        return products

    def _compute_transform(self, points: Floats, rates: Floats, level: int) -> Integral:
        length_scale = self.marginal_kernel.kernel.shape.compute_length_scale(rates.max())
        return compute_gauss_transform(self.centers, points, rates, length_scale, level, self.budget)
