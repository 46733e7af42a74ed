"""Local error indicators for the cells of a mesh, and Dörfler (1996) marking."""

import numpy as np
from numpy.polynomial.legendre import legvander

from app.core.arrays import Bools, Floats
from app.engine.models.occurrence.posterior.mesh import LOBATTO_NODES, LOBATTO_ORDER, Mesh

# The marked cells have this fraction of the total indicator, so the change after bisection approximates the error.
_MARKED_ERROR_FRACTION = 0.9
_LEGENDRE_POLYNOMIALS = legvander(2 * LOBATTO_NODES - 1, 4).T[[2, 4]]


def estimate_cell_errors(cells: Mesh, terms: Floats) -> Floats:
    """Return a₄² / max(a₂, a₄) from the absolute Legendre coefficients aₖ, maximized over the integrands.

    Args:
        terms: The weighted values of the integrands, shape (integrands, nodes).

    Returns:
        Shape (continuous axes, cells).
    """
    errors = []
    for position in range(len(cells.intervals)):
        marginals = cells.sum_other_axes(terms, position).reshape(-1, LOBATTO_ORDER)
        second, fourth = (
            np.abs(marginals @ polynomial).reshape(len(terms), len(cells)) for polynomial in _LEGENDRE_POLYNOMIALS
        )
        indicators = fourth**2 / np.maximum(np.maximum(second, fourth), 1e-300)
        errors.append(indicators.max(axis=0, initial=0))
    return np.stack(errors)


def mark_cells(errors: Floats) -> Bools:
    """Return a mask of the largest `errors`. It has at least one entry per six cells, which bounds the iterations."""
    descending = np.sort(errors, axis=None)[::-1]
    last_index = descending.cumsum().searchsorted(_MARKED_ERROR_FRACTION * descending.sum())
    return np.asarray(errors >= descending[max(last_index, errors.shape[1] // 6)])
