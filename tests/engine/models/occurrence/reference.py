"""The posterior by brute-force quadrature on SciPy's distributions and rules, independent of the engine."""

import numpy as np
from scipy.special import roots_jacobi

KERNELS = {
    "exponential": lambda distance, decay: np.exp(-decay * distance),
    "gaussian": lambda distance, decay: np.exp(-decay * distance**2),
    "box": lambda distance, decay: 1.0 * (decay * distance <= 1),
}


def make_panel_rule(distribution, breakpoints=(), panel_count=30, order=4):
    """Return nodes and probabilities from a Gauss rule between quantiles and `breakpoints`."""
    tails = np.geomspace(1e-9, 1 / panel_count, 12)
    edges = [np.linspace(0, 1, panel_count + 1), tails, 1 - tails, distribution.cdf(breakpoints)]
    edges = np.unique(np.concatenate(edges).round(14))
    nodes, weights = np.polynomial.legendre.leggauss(order)
    half_widths = np.diff(edges)[:, None] / 2
    return distribution.ppf(edges[:-1, None] + half_widths * (nodes + 1)).ravel(), (half_widths * weights).ravel()


def make_product_rule(*rules):
    """Return marks with shape (axes, marks), and their probabilities."""
    nodes, weights = (np.meshgrid(*arrays, indexing="ij") for arrays in zip(*rules, strict=True))
    return np.reshape(nodes, (len(rules), -1)), np.prod(weights, axis=0).ravel()


def compute_posterior(presences, covariates, at, kind, marks, mark_probabilities, concentration=1.0, discount=0.0):
    """Return probabilities (points, features), new features per unit of mass, and the posterior (features, marks)."""
    nodes, masses = roots_jacobi(len(presences) // 2 + 2, concentration + discount - 1, -discount)

    def evaluate_kernel(points):
        offsets = np.reshape(points, (len(points), -1, 1)) - marks[:-1]
        return KERNELS[kind](np.linalg.norm(offsets, axis=1), marks[-1])

    observed_kernel, target_kernel = evaluate_kernel(covariates), evaluate_kernel(at)
    integrals, first_moments, unseen = 0, 0, 0
    for weight, mass in zip((nodes + 1) / 2, masses / masses.sum(), strict=True):
        p = weight * observed_kernel
        likelihoods = np.array([np.where(column[:, None], p, 1 - p).prod(axis=0) for column in presences.T])
        integrals = integrals + likelihoods * mass / weight
        first_moments = first_moments + likelihoods * mass
        unseen = unseen + (1 - p).prod(axis=0) * mass
    evidence = integrals @ mark_probabilities
    probabilities = (target_kernel * mark_probabilities) @ first_moments.T / evidence
    new_features = target_kernel @ (unseen * mark_probabilities)
    return probabilities, new_features, integrals * mark_probabilities / evidence[:, None]
