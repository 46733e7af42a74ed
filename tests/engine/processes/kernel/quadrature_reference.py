"""Reference kernel integrals for two covariates, by dense quadrature with SciPy's distributions and no engine code.

The centres have one or two dimensions. Isotropic normal centres in more dimensions reduce to two: the position along
the line through the covariates, and the distance from that line.
"""

import numpy as np
from scipy import special, stats
from scipy.interpolate import CubicSpline

from tests.engine.processes.kernel.helpers import CONCENTRATION

_GRADED_OFFSETS = np.concatenate([-(3.0 ** np.arange(-9, 0)), [0], 3.0 ** np.arange(-9, 0)])


def make_scipy_distribution(spec, axis=0):
    """Return one coordinate of the distribution that `spec` describes."""
    if spec["kind"] == "piecewise":
        return stats.rv_histogram((spec["probabilities"], spec["edges"]), density=False)
    fields = {name: value[axis] if isinstance(value, list) else value for name, value in spec.items()}
    match spec["kind"]:
        case "uniform":
            return stats.uniform(fields["low"], fields["high"] - fields["low"])
        case "normal":
            return stats.norm(fields["mean"], fields["std"])
        case "exponential" | "gamma":
            return stats.gamma(fields.get("shape", 1), scale=fields["scale"])
        case "power":
            return stats.powerlaw(fields["exponent"], scale=fields["high"])
    raise ValueError(f"Unknown distribution kind {spec['kind']!r}.")


def make_breakpoints(distribution, edges=()):
    """Return sorted points between which the density is smooth."""
    tails = np.append(10.0 ** -np.array([100, 70, 50, 40, 32, 26, 21, 17, 14, 12, 10, 8, 6, 5, 4, 3, 2]), [0.1, 0.3])
    points = np.concatenate([distribution.ppf(tails), distribution.isf(tails), edges, distribution.support()])
    if distribution.support()[0] == 0:
        points = np.append(points, distribution.median() * 4.0 ** -np.arange(30))
    return np.unique(points[np.isfinite(points)])


def make_composite_rule(edges, order):
    """Return Gauss–Legendre nodes and weights for the panels along the last axis of `edges`."""
    nodes, weights = np.polynomial.legendre.leggauss(order)
    low, width = edges[..., :-1, None], np.diff(edges)[..., None]
    shape = (*edges.shape[:-1], -1)
    return (low + width * (nodes + 1) / 2).reshape(shape), (width * weights / 2).reshape(shape)


class ReferenceDecays:
    """Q as weighted values. `kinks` holds the positive decays at which its CDF is not smooth."""

    def __init__(self, spec):
        self.distribution = None
        if not isinstance(spec, dict):
            self.values, self.weights = np.array([spec], dtype=float), np.ones(1)
        elif spec["kind"] == "choice":
            self.values, self.weights = np.array(spec["values"], dtype=float), np.array(spec["probabilities"])
        else:
            self.distribution = make_scipy_distribution(spec)
            self.values, weights = make_composite_rule(make_breakpoints(self.distribution, spec.get("edges", ())), 10)
            self.weights = weights * self.distribution.pdf(self.values)
        kinks = np.array(spec.get("edges", self.distribution.support())) if self.distribution else self.values
        self.kinks = kinks[(kinks > 0) & np.isfinite(kinks)]
        self.scale = self.distribution.median() if self.distribution else self.values.max()

    def compute_laplace_transform(self, s):
        if not self.distribution:
            return np.exp(-np.multiply.outer(s, self.values)) @ self.weights
        log_s = np.linspace(-25, 30, 1500) - np.log(self.scale)
        log_transform = special.logsumexp(np.log(self.weights + 5e-324) - np.outer(np.exp(log_s), self.values), axis=1)
        return np.exp(CubicSpline(log_s, log_transform)(np.log(s + 1e-300).clip(log_s[0], log_s[-1])))

    def cdf(self, decay):
        if self.distribution:
            return self.distribution.cdf(decay)
        return np.greater_equal.outer(decay, self.values) @ self.weights


class ReferenceIntegrator:
    """A rule over the centres, stored as `weights` and the `separations` of each node from the two covariates."""

    def __init__(self, kernel, covariates, order):
        self.kind, self.decays = kernel["kind"], ReferenceDecays(kernel["decay"])
        axes, x = _reduce_dimension(kernel["centers"], np.array(covariates, dtype=float).reshape(2, -1))
        length_scale = self.decays.scale ** (-0.5 if self.kind == "gaussian" else -1)
        steps = length_scale * np.concatenate([2.0 ** np.arange(-8, 1), np.arange(2, 8), 8 * 1.5 ** np.arange(14)])
        offsets = np.concatenate([-steps, [0], steps])
        radii = 1 / self.decays.kinks if self.kind == "box" else np.empty(0)
        breakpoints = [make_breakpoints(axis, kernel["centers"].get("edges", ())) for axis in axes]

        kinks = [x[:, :1] + offsets, x[:, 0].mean() + offsets]
        kinks += [np.add.outer(_find_circle_crossings(x, radius, axes), radius * _GRADED_OFFSETS) for radius in radii]
        first, weights = make_composite_rule(_merge_edges(breakpoints[0], np.concatenate(kinks, axis=None)), order)
        weights, squares = weights * axes[0].pdf(first), (first - x[:, :1]) ** 2
        if len(axes) == 2:
            half_chords = [np.sqrt(np.maximum(radius**2 - squares, 0)) for radius in radii]
            chord_ends = [x[:, 1:] + sign * half_chord for half_chord in half_chords for sign in (-1, 1)]
            bisector = (squares[0] - squares[1] + x[0, 1] ** 2 - x[1, 1] ** 2) / (2 * (x[0, 1] - x[1, 1]) or 1)
            common = _merge_edges(breakpoints[1], (x[:, 1:] + offsets).ravel())
            edges = np.vstack([np.tile(common[:, None], len(first)), *chord_ends, bisector]).T
            second, inner_weights = make_composite_rule(np.sort(edges.clip(common[0], common[-1])), order)
            weights = weights[:, None] * inner_weights * np.nan_to_num(axes[1].pdf(second), posinf=0)
            squares = squares[..., None] + (second - x[:, 1:, None]) ** 2
        self.weights = weights[weights > 0]
        self.separations = squares[:, weights > 0] ** (1 if self.kind == "gaussian" else 0.5)

    def compute_mixed_moment(self, first, second):
        """Return E[Kₓ^first Kₓ′^second]."""
        if self.kind != "box":
            return self.decays.compute_laplace_transform([first, second] @ self.separations) @ self.weights
        max_distance = self.separations[[first > 0, second > 0]].max(axis=0)
        return self.decays.cdf(1 / (max_distance + 1e-300)) @ self.weights

    def compute_kernel_moments(self):
        """Return E[Kₓʲ] in shape (4, 2) and E[Kₓ Kₓ′] in shape (2, 2)."""
        powers = np.array([[self.compute_mixed_moment(j, 0), self.compute_mixed_moment(0, j)] for j in range(1, 5)])
        return powers, np.where(np.eye(2), powers[1], self.compute_mixed_moment(1, 1))

    def compute_levy_exponent(self, u):
        """Return the log characteristic function per unit mass, by its power series, for |u| up to about 10."""
        degrees = np.arange(1, 45)
        coefficients = 1j**degrees / degrees / special.poch(CONCENTRATION + 1, degrees - 1)
        if self.kind != "box":
            series = np.polynomial.Polynomial(np.append(0, coefficients))
            terms = zip(self.decays.values, self.decays.weights, strict=True)
            return sum(weight * series(u @ np.exp(-decay * self.separations)) for decay, weight in terms) @ self.weights
        both = self.compute_mixed_moment(1, 1)
        probabilities = [self.compute_mixed_moment(1, 0) - both, self.compute_mixed_moment(0, 1) - both, both]
        return np.power.outer([*u, sum(u)], degrees) @ coefficients @ probabilities


def _reduce_dimension(centers, x):
    """Return at most two independent coordinates of the centres, and the covariates in those coordinates."""
    dimension = x.shape[1]
    if dimension <= 2:
        return [make_scipy_distribution(centers, axis) for axis in range(dimension)], x
    distance, mean_offset, std = np.linalg.norm(x[1] - x[0]), np.array(centers["mean"]) - x[0], centers["std"]
    axial_mean = mean_offset @ (x[1] - x[0]) / distance
    noncentrality = (mean_offset @ mean_offset - axial_mean**2) / std**2
    radial = _SquareRootDistribution(stats.ncx2(dimension - 1, noncentrality, scale=std**2))
    return [stats.norm(axial_mean, std), radial], np.array([[0, 0], [distance, 0]])


class _SquareRootDistribution:
    """The distribution of √X. Attributes other than `pdf` must be quantile functions."""

    def __init__(self, distribution):
        self.distribution = distribution

    def __getattr__(self, name):
        return lambda *arguments: np.sqrt(getattr(self.distribution, name)(*arguments))

    def pdf(self, y):
        y, inverse = np.unique(y, return_inverse=True)
        return (2 * y * self.distribution.pdf(y * y))[inverse]


def _find_circle_crossings(x, radius, axes):
    """Return the first coordinates at which the two circles end, cross each other, or cross an end of the support."""
    crossings = [x[:, 0] - radius, x[:, 0] + radius]
    if x.shape[1] == 2:
        distance = np.linalg.norm(x[1] - x[0])
        half_width = np.sqrt(max(radius**2 - distance**2 / 4, 0)) * (x[1, 1] - x[0, 1]) / distance
        crossings.append(x[:, 0].mean() + np.array([-half_width, half_width]))
        for end in axes[1].support():
            half_chord = np.sqrt(np.maximum(radius**2 - (x[:, 1] - end) ** 2, 0))
            crossings += [x[:, 0] - half_chord, x[:, 0] + half_chord]
    return np.unique(np.concatenate(crossings))


def _merge_edges(breakpoints, edges):
    return np.unique(np.append(breakpoints, edges).clip(breakpoints[0], breakpoints[-1]))
