"""Splines of the plain process's Lévy exponent and fixed-atom characteristic functions, in the scalar argument t."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.interpolate import BSpline, make_interp_spline

from app.core.arrays import Array, Floats, Ints
from app.core.chunks import iterate_chunks
from app.engine.processes.kernel.cost_model import CHUNK_SIZE
from app.engine.processes.kernel.integral import Integral

# Weights lie in [0, 1], so the functions of t are band-limited to frequency 1. This spline is then accurate to 1e-12.
_GRID_STEP = 0.15
_DEGREE = 7
SPLINE_ERROR = 1e-12
# The cost of one spline evaluation, in kernel evaluations.
SPLINE_COST = 24


def make_argument_grid(u: Floats) -> Floats:
    """Return a uniform grid that covers every t = ⟨u, K⟩ with 0 ≤ K ≤ 1, for `u` of shape (arguments, covariates)."""
    low = np.minimum(u, 0).sum(axis=1).min()
    high = np.maximum(u, 0).sum(axis=1).max()
    return np.arange(low - 1, high + 1, _GRID_STEP)


class Factor(NamedTuple):
    """The characteristic function of one group of atoms, at each argument.

    Attributes:
        error: An absolute bound.
        unclipped_error: The error of the log times the maximum modulus. Unlike `error`, it is not capped by the
            modulus, so it measures the progress of an estimate that is still inaccurate.
    """

    value: Array
    error: Floats
    unclipped_error: Floats


@dataclass(frozen=True, eq=False)
class ExponentTable:
    """Functions of t. Function 0 is the Lévy exponent per unit mass. Each other is E[exp(itπ)] − 1 for a fixed atom.

    Attributes:
        spline: Interpolates the functions, with the exponent divided by t so that it keeps relative precision at 0.
        mass: The total mass of the base measure.
        atom_counts: The number of fixed atoms that have each function after the first.
    """

    spline: BSpline
    mass: float
    atom_counts: Ints

    @classmethod
    def from_values(cls, grid: Floats, values: Array, mass: float, atom_counts: Ints) -> ExponentTable:
        """Interpolate `values` of shape (grid, functions), whose first column is the exponent divided by t."""
        function_count = values.shape[1]
        chunk_count = 1 + values.size // (8 * CHUNK_SIZE)
        splines = [
            make_interp_spline(grid, values[:, columns], k=_DEGREE, check_finite=False)
            for columns in iterate_chunks(function_count, math.ceil(function_count / chunk_count))
        ]
        coefficients = np.ascontiguousarray(np.hstack([spline.c for spline in splines]))
        return cls(BSpline.construct_fast(splines[0].t, coefficients, _DEGREE), mass, atom_counts)

    def __len__(self) -> int:
        return 1 + len(self.atom_counts)

    @property
    def slopes(self) -> Floats:
        """The derivative of each function's imaginary part at t = 0. That of the real part is 0."""
        return np.append(self.spline(0.0)[0], self.spline(0.0, nu=1)[1:]).imag

    def evaluate(self, t: Floats) -> Array:
        """Return all functions at `t`, along a new last axis."""
        values: Array = self.spline(t)
        values[..., 0] *= t
        return values

    def evaluate_columns(self, t: Floats, function_indices: Ints) -> Array:
        """Evaluate each column of `t`, of shape (arguments, atoms), in the fixed-atom function of that atom."""
        basis = self.spline.design_matrix(t.ravel(), self.spline.t, _DEGREE)
        rows, weights = basis.indices.reshape(*t.shape, -1), basis.data.reshape(*t.shape, -1)
        return np.asarray((weights * self.spline.c[rows, function_indices[:, None]]).sum(axis=2))

    def select_atoms(self, function_indices: Ints, mass: float) -> ExponentTable:
        """Return the table of a process with this `mass`, and one fixed atom for each of `function_indices`."""
        unique_indices, atom_counts = np.unique(function_indices, return_counts=True)
        coefficients = self.spline.c.take(np.append(0, unique_indices), axis=1)
        spline = BSpline.construct_fast(self.spline.t, coefficients, _DEGREE)
        return replace(self, spline=spline, mass=mass, atom_counts=atom_counts)

    def compute_factor(self, means: Integral) -> Factor:
        """Return exp(mass · E[f₀]) ∏ₖ (1 + E[fₖ])^countₖ.

        Args:
            means: E[f(⟨u, K⟩)], of shape (arguments, functions). The real and imaginary parts of its error bound
                those of its value separately.
        """
        exponent, exponent_error = means.value[:, 0], means.error[:, 0]
        atom_values, atom_errors = 1 + means.value[:, 1:], np.abs(means.error[:, 1:])
        value = np.exp(self.mass * (np.minimum(exponent.real, 0) + 1j * exponent.imag))
        value *= np.prod(atom_values**self.atom_counts, axis=1)
        atom_moduli = np.minimum(np.abs(atom_values) + atom_errors + SPLINE_ERROR, 1)
        max_modulus = np.exp(self.mass * np.minimum(exponent.real + exponent_error.real, 0))
        max_modulus *= np.prod(atom_moduli**self.atom_counts, axis=1)
        log_error = self.mass * np.abs(exponent_error) + (atom_errors + SPLINE_ERROR) / atom_moduli @ self.atom_counts
        unclipped_error = max_modulus * log_error
        return Factor(value, np.minimum(unclipped_error, max_modulus + np.abs(value)), unclipped_error)
