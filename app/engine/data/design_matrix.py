"""Numeric and categorical covariates, and their encoding as the centered, scaled columns of a design matrix."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from app.core.arrays import Floats, Ints, Real
from app.core.cancellation import checkpoint
from app.core.chunks import iterate_chunks
from app.core.errors import InvalidInputError, LimitExceededError, NonIdentifiableError
from app.core.limits import MIN_MAGNITUDE
from app.engine.data.names import format_names

MAX_TERMS = 300
_CHUNK_CELLS = 100_000
# A column is collinear if the earlier columns leave less than this fraction of its variance unexplained.
_MIN_RESIDUAL_VARIANCE = 1e-9
# A column whose range is below this fraction of its magnitude varies only by rounding error.
_MIN_RELATIVE_RANGE = 1e-13


class Factor(NamedTuple):
    """A categorical covariate. `codes` has each row's index in `levels`, shape (rows,)."""

    codes: Ints
    levels: Sequence[str]


type Covariates = Mapping[str, Floats | Factor]


class Term(NamedTuple):
    """One column, (x − center) / scale. x is the covariate, or for a factor the indicator of `level`."""

    covariate: str
    level: str | None
    center: float
    scale: float

    @property
    def name(self) -> str:
        return self.covariate if self.level is None else f"{self.covariate}={self.level}"

    def standardize(self, values: Real) -> Real:
        """Return (values − center) / scale."""
        return (values - self.center) / self.scale


@dataclass(frozen=True, eq=False)
class Design:
    """The columns of a design matrix, with treatment contrasts for factors.

    A covariate with two values is scaled by their difference, and any other by half its standard deviation.

    Attributes:
        levels: For each factor, the levels that occur, with the reference level first.
    """

    terms: Sequence[Term]
    levels: Mapping[str, Sequence[str]]

    @classmethod
    def from_covariates(cls, covariates: Covariates, counts: Ints, reference_levels: Mapping[str, str]) -> Design:
        """Choose the columns, and reject a constant covariate.

        Args:
            counts: Each row's frequency weight, shape (rows,). Rows with weight 0 are ignored.
            reference_levels: The reference level of any factor; by default its first level that occurs.
        """
        terms: list[Term] = []
        levels: dict[str, Sequence[str]] = {}
        rows = slice(None) if counts.all() else counts > 0
        weights = counts[rows] / counts.sum()
        for name in reference_levels:
            if not isinstance(covariates.get(name), Factor):
                detail = f"{name!r} is not a categorical covariate. Check its spelling, or list it in `categorical`."
                raise InvalidInputError("reference_levels", detail)
        for name, values in covariates.items():
            checkpoint()
            if isinstance(values, Factor):
                frequencies = dict(zip(values.levels, np.bincount(values.codes[rows], weights).tolist(), strict=False))
                levels[name] = _order_levels(name, frequencies, reference_levels.get(name))
                terms += [Term(name, level, frequencies[level], 1.0) for level in levels[name][1:]]
            else:
                terms.append(_make_numeric_term(name, values[rows], weights))
            if len(terms) > MAX_TERMS:
                detail = (
                    f"With {name!r} the regression has {len(terms):,} coefficients, and the limit is {MAX_TERMS}. "
                    "Merge some levels, or send fewer covariates."
                )
                raise LimitExceededError("covariates", detail)
        return cls(terms, levels)

    def build_matrix(self, covariates: Covariates, rows: Ints) -> Floats:
        """Return the design matrix of the given rows, shape (rows, terms), and reject collinear columns."""
        matrix = np.empty((len(rows), len(self.terms)))
        # Reading the covariates in storage order and scattering whole rows is faster than gathering each column.
        positions = np.argsort(rows)
        for chunk in iterate_chunks(len(rows), _CHUNK_CELLS / len(self.terms)):
            chunk_rows = rows[positions[chunk]]
            columns = [term.standardize(_select_values(term, covariates, chunk_rows)) for term in self.terms]
            matrix[positions[chunk]] = np.transpose(columns)
        self._reject_collinear_columns(matrix)
        return matrix

    def encode_profile(self, profile: Mapping[str, float | str], field: str) -> Floats:
        """Return the design matrix row, shape (terms,), for one value of every covariate. Errors name `field`."""
        names = list(dict.fromkeys(term.covariate for term in self.terms))
        if unknown := [name for name in profile if name not in names]:
            raise InvalidInputError(field, f"{unknown[0]!r} is not a covariate. Use {format_names(names)}.")
        if missing := [name for name in names if name not in profile]:
            raise InvalidInputError(field, f"This profile has no value for {format_names(missing)}. Give one for each.")
        for name, value in profile.items():
            if name in self.levels and format_level(value) not in self.levels[name]:
                detail = f"{name!r} has no level {format_level(value)!r}. Use one of {format_names(self.levels[name])}."
                raise InvalidInputError(field, detail)
            if name not in self.levels and isinstance(value, str):
                raise InvalidInputError(field, f"{name!r} is numeric, and this profile has {value!r}. Give a number.")
        values = [
            profile[term.covariate] if term.level is None else format_level(profile[term.covariate]) == term.level
            for term in self.terms
        ]
        return np.array([term.standardize(value) for term, value in zip(self.terms, values, strict=True)])

    def _reject_collinear_columns(self, matrix: Floats) -> None:
        """Regress each column on the earlier ones, by Gaussian elimination on the correlation matrix."""
        means = np.ones(len(matrix)) @ matrix / len(matrix)
        covariance = matrix.T @ matrix / len(matrix) - np.outer(means, means)
        std = np.sqrt(covariance.diagonal())
        correlation = covariance / np.outer(std, std)
        residual = correlation.copy()
        for index, term in enumerate(self.terms):
            if residual[index, index] < _MIN_RESIDUAL_VARIANCE:
                slopes = np.linalg.solve(correlation[:index, :index], correlation[:index, index])
                others = [self.terms[other].name for other in np.flatnonzero(np.abs(slopes) > 1e-4).tolist()]
                detail = (
                    f"{term.name!r} is collinear with {format_names(others)}, so their effects cannot be separated. "
                    f"Remove the covariate {term.covariate!r}."
                )
                raise NonIdentifiableError("covariates", detail)
            residual -= np.outer(residual[index], residual[index] / residual[index, index])


def validate_covariates(covariates: Covariates, row_count: int) -> None:
    """Reject a covariate with the wrong length, a non-finite value or an unknown level code."""
    for name, covariate in covariates.items():
        values = covariate.codes if isinstance(covariate, Factor) else covariate
        if np.shape(values) != (row_count,):
            detail = f"Covariate {name!r} has {np.size(values):,} values. Give {row_count:,}, one for each row."
            raise InvalidInputError("covariates", detail)
        is_factor = isinstance(covariate, Factor)
        is_valid = (values >= 0) & (values < len(covariate[1])) if is_factor else np.isfinite(values)
        if not is_valid.all():
            detail = f"Covariate {name!r} is missing at index {is_valid.argmin()}. Impute it, or remove that row."
            raise InvalidInputError("covariates", detail)


def format_level(value: float | str) -> str:
    """Return the name of a factor level. 2, 2.0 and "2" are the same level."""
    return value if isinstance(value, str) else repr(float(value)).removesuffix(".0")


def _order_levels(name: str, frequencies: Mapping[str, float], reference: str | None) -> list[str]:
    levels = [level for level, frequency in frequencies.items() if frequency]
    if len(levels) == 1:
        raise _make_constant_error(name, levels[0])
    if reference is not None and reference not in levels:
        detail = f"{name!r} has no level {reference!r}. Use one of {format_names(levels)}."
        raise InvalidInputError("reference_levels", detail)
    return sorted(levels, key=lambda level: level != reference)


def _make_numeric_term(name: str, values: Floats, weights: Floats) -> Term:
    low, high = float(values.min()), float(values.max())
    if high - low <= max(_MIN_RELATIVE_RANGE * max(abs(low), abs(high)), MIN_MAGNITUDE):
        raise _make_constant_error(name, format_level(low))
    center = float(weights @ values)
    if np.all((values == low) | (values == high)):
        return Term(name, None, center, high - low)
    relative_variance = weights @ np.square((values - center) / (high - low))
    return Term(name, None, center, (high - low) * float(np.sqrt(relative_variance)) / 2)


def _make_constant_error(name: str, value: str) -> NonIdentifiableError:
    detail = f"Covariate {name!r} is constant ({value}) in the rows analyzed, so it has no estimable effect. Remove it."
    return NonIdentifiableError("covariates", detail)


def _select_values(term: Term, covariates: Covariates, rows: Ints) -> Real:
    covariate = covariates[term.covariate]
    if isinstance(covariate, Factor):
        return covariate.codes[rows] == covariate.levels.index(term.level)
    return covariate[rows]
