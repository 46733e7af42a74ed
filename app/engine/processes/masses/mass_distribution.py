"""The distribution of one mass X: by its closed form if it has one, else by a normal limit or Fourier inversion."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from app.core.arrays import Floats
from app.core.budget import Budget
from app.core.errors import UnsupportedError
from app.engine.numerics.special import TINY
from app.engine.processes.laws.law import Law
from app.engine.processes.masses.inversion import MAX_ERROR, ROUNDING_ERROR, FourierInversion, check_accuracy
from app.engine.processes.masses.quantiles import solve_quantiles
from app.engine.processes.masses.transform import ClosedForm, MassComponents, MassTransform

# A quantile must be determined to this relative error, or to `MAX_ERROR` times the largest quantile.
MAX_QUANTILE_ERROR = 0.01
# A mass with a smaller Berry–Esseen bound is treated as normal, because rounding would corrupt the phases of φ.
_MAX_NORMAL_ERROR = 1e-7


class DistributionValues(NamedTuple):
    """P(X ≤ x) and P(X > x) at each point, the quantiles, and a bound on the absolute error of the probabilities."""

    cdf: Floats
    sf: Floats
    quantiles: Floats
    error: float


@dataclass(frozen=True, eq=False)
class MassDistribution:
    """The distribution of the sum of `components`, whose mean has the relative error `mean_error`."""

    law: Law
    components: MassComponents
    mean_error: float
    budget: Budget

    def evaluate(self, points: Floats, probabilities: Floats) -> DistributionValues:
        """Compute both tails at `points`, and the quantiles at `probabilities` in (0, 1).

        Raises:
            UnsupportedError: If a probability's error exceeds `MAX_ERROR`, or a quantile's `MAX_QUANTILE_ERROR`.
        """
        if self._mean == 0:
            cdf = (points >= 0).astype(float)
            return DistributionValues(cdf, 1 - cdf, np.zeros(len(probabilities)), 0.0)
        cdf, sf = self._compute_cdf_and_sf(points)
        quantiles = self._compute_quantiles(probabilities)
        is_numerical = (points > self._closed_form_limit).any() or (probabilities > self._closed_form_probability).any()
        error = self._estimate_numerical_error() if is_numerical else 0.0
        # Removing the noise at most doubles the error.
        check_accuracy(2 * error)
        self._check_quantiles(probabilities, quantiles, error)
        if is_numerical:
            self._remove_noise(points, cdf, sf, error)
        return DistributionValues(cdf, sf, quantiles, self._add_mean_error(points, 2 * error))

    @cached_property
    def transform(self) -> MassTransform:
        return self.law.make_mass_transform(self.components, self.budget)

    @cached_property
    def _absolute_cumulants(self) -> Floats:
        """The sums of |κⱼ| over the components, for j = 1..4."""
        masses, parameters, fixed_masses, fixed_parameters, fixed_counts = self.components
        diffuse = [np.sum(masses * self.law.cumulant(order, parameters)) for order in range(1, 5)]
        fixed = np.abs(self.law.compute_fixed_cumulants(fixed_masses, fixed_parameters)) @ fixed_counts
        return np.asarray(diffuse + fixed)

    @property
    def _mean(self) -> float:
        return float(self._absolute_cumulants[0])

    @property
    def _std(self) -> float:
        return max(math.sqrt(self._absolute_cumulants[1]), 1e-200)

    @cached_property
    def _normal_error(self) -> float:
        """The Berry–Esseen bound, with the fourth cumulant bounding the third absolute moments of the fixed atoms."""
        third, fourth = map(float, self._absolute_cumulants[2:])
        return 0.3 * (third / self._std + math.sqrt(fourth)) / self._std**2 if fourth > 0 else math.inf

    @cached_property
    def _closed_form(self) -> ClosedForm | None:
        return self.law.get_closed_form(self.components)

    @property
    def _closed_form_limit(self) -> float:
        """The largest x at which the CDF is known in closed form. That always includes x = 0."""
        return self._closed_form.max_mass if self._closed_form else 0.0

    @cached_property
    def _closed_form_probability(self) -> float:
        """The CDF at `_closed_form_limit`."""
        if math.isinf(self._closed_form_limit):
            return 1.0
        cdf, _ = self._compute_cdf_and_sf(np.array([self._closed_form_limit]))
        return float(cdf[0])

    @cached_property
    def _zero_probability(self) -> float:
        return math.exp(-self.transform.mean_atom_count)

    @cached_property
    def _inversion(self) -> FourierInversion | None:
        """None if the normal approximation applies."""
        if self._normal_error < _MAX_NORMAL_ERROR:
            return None
        return FourierInversion(self.transform, self._mean, self._std, self.budget)

    def _estimate_numerical_error(self) -> float:
        if self._inversion is None:
            return self._normal_error
        return self._inversion.estimate_error(max(self.mean_error, ROUNDING_ERROR))

    def _compute_cdf_and_sf(self, x: Floats) -> tuple[Floats, Floats]:
        self.budget.spend(5000 + 20 * len(x))
        cdf = np.where(x < 0, 0, self._zero_probability)
        sf = np.where(x < 0, 1, -math.expm1(-self.transform.mean_atom_count))
        is_numerical = x > self._closed_form_limit
        is_closed_form = (x > 0) & ~is_numerical
        if self._closed_form and is_closed_form.any():
            tails = self._closed_form.compute_cdf_and_sf(x[is_closed_form])
            cdf[is_closed_form], sf[is_closed_form] = np.clip(tails, 0, 1)
        if not is_numerical.any():
            return cdf, sf
        if self._inversion:
            cdf[is_numerical] = self._inversion.cdf(x[is_numerical]).clip(self._zero_probability, 1)
            sf[is_numerical] = 1 - cdf[is_numerical]
        else:
            z = (x[is_numerical] - self._mean) / self._std
            cdf[is_numerical], sf[is_numerical] = ndtr(z), ndtr(-z)
        return cdf, sf

    def _compute_quantiles(self, probabilities: Floats) -> Floats:
        """Solve the closed-form range separately, so that it keeps its relative precision and needs no inversion."""
        quantiles = np.zeros(len(probabilities))
        is_numerical = probabilities > self._closed_form_probability
        is_closed_form = ~is_numerical & (probabilities > self._zero_probability)
        for mask, max_mass, tolerance in ((is_closed_form, self._closed_form_limit, 0), (is_numerical, np.inf, 1e-14)):
            if mask.any():
                quantiles[mask] = solve_quantiles(
                    self._compute_cdf_and_sf, probabilities[mask], self._mean, self._std, max_mass, tolerance
                )
        return quantiles

    def _check_quantiles(self, probabilities: Floats, quantiles: Floats, error: float) -> None:
        """Raise `UnsupportedError` if a CDF error of `error` could move a quantile by more than its tolerance."""
        margins = np.maximum(MAX_QUANTILE_ERROR * quantiles, max(MAX_ERROR * quantiles.max(initial=0), TINY))
        # For a concentrated mass, Cantelli's inequality alone bounds the error of the quantile.
        min_tails = np.minimum(probabilities, 1 - probabilities)
        cantelli_bounds = np.abs(quantiles - self._mean) + self._std / np.sqrt(min_tails)
        indices = np.flatnonzero((probabilities > self._closed_form_probability) & (cantelli_bounds > margins))
        if not len(indices):
            return
        low, high, levels = (quantiles - margins)[indices], (quantiles + margins)[indices], probabilities[indices]
        may_be_lower = (self._compute_cdf_and_sf(low)[0] + error > levels) & (low > 0)
        may_be_higher = self._compute_cdf_and_sf(high)[0] - error < levels
        if len(undetermined := indices[may_be_lower | may_be_higher]):
            raise UnsupportedError(
                f"probabilities/{undetermined[0]}",
                f"The distribution function has an error of up to {error:.2g}, and is too flat at probability "
                f"{probabilities[undetermined[0]]} to determine the quantile to {MAX_QUANTILE_ERROR:.0%}. Request a "
                "less extreme probability.",
            )

    def _remove_noise(self, points: Floats, cdf: Floats, sf: Floats, error: float) -> None:
        """Make `cdf` and `sf` monotone in place, and round numerical tail probabilities below `error` to 0."""
        order = points.argsort()
        cdf[order], sf[order] = np.maximum.accumulate(cdf[order]), np.minimum.accumulate(sf[order])
        limit_cdf, limit_sf = self._compute_cdf_and_sf(np.array([self._closed_form_limit]))
        is_numerical = points > self._closed_form_limit
        is_lower_noise, is_upper_noise = is_numerical & (cdf - limit_cdf < error), is_numerical & (sf < error)
        cdf[is_lower_noise], sf[is_lower_noise] = limit_cdf, limit_sf
        cdf[is_upper_noise], sf[is_upper_noise] = 1, 0

    def _add_mean_error(self, points: Floats, error: float) -> float:
        """Return `error` plus the effect of the mean's error on a concentrated mass. An inversion includes it already.

        Raises:
            UnsupportedError: If the total exceeds `MAX_ERROR`.
        """
        if math.isinf(self._closed_form_limit):
            rounding_error = float(np.finfo(np.longdouble).eps)
        elif self._normal_error < _MAX_NORMAL_ERROR:
            is_rounded = np.any(self.law.cumulant(1, self.components.parameters) != 1)
            rounding_error = ROUNDING_ERROR if is_rounded else 0.0
        else:
            return error
        shift = max(self.mean_error, rounding_error) * self._mean
        if shift < 1e-10 * self._std:
            return error
        shift = max(shift, float(np.spacing(self._mean)))
        errors = error + self._compute_cdf_and_sf(points + shift)[0] - self._compute_cdf_and_sf(points - shift)[0]
        if errors.max(initial=0) > MAX_ERROR:
            raise UnsupportedError(
                f"at/{errors.argmax()}",
                f"The mass has mean {self._mean:g} and standard deviation {self._std:g}, so float64 rounding of the "
                f"mean changes the distribution function at this value by more than {MAX_ERROR:g}. Its distribution "
                "is normal: request its moments instead.",
            )
        return float(errors.max(initial=error))
