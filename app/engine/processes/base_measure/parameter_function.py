"""A parameter as a function of the first coordinate of the location."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from app.core.arrays import Floats, Real


@dataclass(frozen=True, eq=False)
class PiecewiseLinearFunction:
    """A piecewise linear function, possibly discontinuous. The two outer pieces are constant.

    Attributes:
        edges: Increasing breakpoints, shape (n_pieces − 1,). An edge belongs to the piece on its left.
        starts: The value at the left end of each piece, shape (n_pieces,).
        ends: The value at the right end of each piece, shape (n_pieces,).
    """

    edges: Floats
    starts: Floats
    ends: Floats

    @classmethod
    def from_constant(cls, value: float) -> PiecewiseLinearFunction:
        return cls.from_steps(np.empty(0), np.array([value]))

    @classmethod
    def from_steps(cls, edges: Floats, values: Floats) -> PiecewiseLinearFunction:
        """Return the step function with one more element in `values` than in `edges`."""
        return cls(edges, values, values)

    @classmethod
    def from_knots(cls, knots: Floats, values: Floats) -> PiecewiseLinearFunction:
        """Return the linear interpolant of `values` at `knots`, constant beyond the outer knots."""
        return cls(knots, np.append(values[0], values), np.append(values, values[-1]))

    @cached_property
    def minimum(self) -> float:
        return float(self.starts.min())

    @cached_property
    def maximum(self) -> float:
        return float(self.starts.max())

    @property
    def varies(self) -> bool:
        return self.minimum < self.maximum

    def add_constant(self, constant: float) -> PiecewiseLinearFunction:
        return replace(self, starts=self.starts + constant, ends=self.ends + constant)

    def evaluate(self, x: Floats) -> Real:
        """Return the value at each x, or a scalar if the function is constant."""
        return self.evaluate_on_pieces(self.edges.searchsorted(x), x) if self.varies else self.minimum

    def evaluate_on_pieces(self, piece_index: Real, x: Floats) -> Floats:
        """Return the value at each x on the given piece, which decides the side of a discontinuity."""
        values = self.starts[piece_index]
        sloped = np.flatnonzero((self.starts != self.ends)[piece_index])
        piece_index, x = piece_index[sloped], x[sloped]
        left, right = self.edges[piece_index - 1], self.edges[piece_index]
        # A convex combination has no cancellation, so a small value next to a large one stays accurate.
        width = right - left
        values[sloped] = values[sloped] * ((right - x) / width) + self.ends[piece_index] * ((x - left) / width)
        return np.asarray(values)
