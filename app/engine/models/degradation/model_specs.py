"""The candidate models: their free coordinates, their priors and their posterior modes."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np

from app.core.arrays import Floats
from app.engine.models.degradation.filtering import compute_entry_log_densities, run_filter
from app.engine.models.degradation.histories import Histories
from app.engine.models.degradation.parameters import KNOT_COUNT, Extension, Parameters, RunIn, StressEffects
from app.engine.models.degradation.scoring import compute_log_prior, differentiate_terms, maximize_by_scoring
from app.engine.numerics.laplace import LaplaceApproximation, maximize_with_finite_differences

# The mean and standard deviation of each coordinate's normal prior, in the units of `Histories`. The coordinate of a
# positive parameter is its log. `mean_wear` is shape × scale, which the data determine far better than either factor.
_BASIC_PRIORS = {
    "mean_wear": (0, 2),
    "shape": (3.4, 3),
    "exponent": (0, 0.7),
    "unit_spread": (-1.5, 1.3),
    "noise": (-4, 2),
}
_KNOT_NAMES = [f"knot_{index}" for index in range(KNOT_COUNT)]
# `rate_change` is approximately the log of the factor by which the rate changes from wear 0 to wear 1.
_PARIS_PRIORS = {"rate_change": (0, 1.5), "initial_size": (-0.7, 1.5)}
# `headroom` is the distance from the greatest wear in the data to the asymptote, relative to that wear.
_SATURATION_PRIORS = {"size_exponent": (1, 0.5), "headroom": (-2, 1)}
_DYNAMICS_PRIORS = {"volatility": (-1.2, 1), "trend_std": (-1.2, 1)}
_REVERSION_PRIORS = {"reversion_rate": (0, 1.5)}
_KNOT_PRIOR = (0, 0.5)
# These values turn the dynamics off.
_CONSTANT_RATE = {"volatility": 0.0, "reversion_rate": 1e-9, "trend_std": 0.0}
_RUN_IN_PRIORS = {"run_in_mean": (0, 0.5), "run_in_std": (-3, 0.8), "run_in_duration": (-3, 1.2)}
_ENTRY_AGE_PRIORS = {"entry_age": (0, 1.2)}
# These are for each standardized stress. The coefficient in time is relative to its pilot estimate.
_STRESS_PRIORS = {"time": (0, 3), "shape": (0, 1)}
_MAX_POSTERIOR_STD = 3.0
_TOLERANCE = 0.2
_TOLERANCE_PER_ENTRY = 5e-4
# With fewer entries the outer product of scores understates the Hessian, and overstates the log evidence by at least
# about this bias. Newton's method then ends the search.
_MIN_SCORING_ENTRY_COUNT = 400
_SCORING_EVIDENCE_BIAS = 1
# Above this many entries the posterior is treated as normal, and the unit spread and the noise as nonzero.
LARGE_ENTRY_COUNT = 10_000


def get_tolerance(histories: Histories, default: float) -> float:
    """Return the convergence tolerance on the predicted increase in log posterior.

    On a large table the objective is nearly quadratic, so a long last step is accurate.
    """
    return default if len(histories) <= LARGE_ENTRY_COUNT else len(histories) * _TOLERANCE_PER_ENTRY


class FixedParameters(NamedTuple):
    """Values of parameters that are not estimated. None leaves a parameter free."""

    exponent: float | None = None
    unit_spread: float | None = None
    noise: float | None = None

    @property
    def values(self) -> dict[str, float]:
        """The fixed values by name."""
        return {name: value for name, value in self._asdict().items() if value is not None}


@dataclass(frozen=True)
class ModelSpec:
    """A candidate model. With `knot_times` it is the extended model, whose rates also drift.

    Attributes:
        min_noise: Added in quadrature to a free noise.
        stress_range: The least and the greatest standardized stresses in the data, (2, stresses).
        has_entry_age: Whether the units of unknown age had a common positive age at time 0.
        saturates: Whether the rate falls toward 0 at an asymptote beyond `max_wear`, instead of following Paris's law.
        has_paris_law: Whether the rate follows a power of the size, unless it `saturates`.
        has_reversion: Whether a unit's drifting rate reverts toward the typical one.
    """

    fixed: FixedParameters
    min_noise: float
    stress_range: Floats
    has_run_in: bool = False
    has_entry_age: bool = False
    saturates: bool = False
    has_paris_law: bool = False
    has_reversion: bool = False
    knot_times: Floats | None = None
    max_wear: float = 0

    @cached_property
    def _priors(self) -> dict[str, tuple[float, float]]:
        priors: dict[str, tuple[float, float]] = dict(_BASIC_PRIORS)
        if self.saturates:
            priors |= _SATURATION_PRIORS
        elif self.has_paris_law:
            priors |= _PARIS_PRIORS
        if self.knot_times is not None:
            priors |= _DYNAMICS_PRIORS | dict.fromkeys(_KNOT_NAMES[: len(self.knot_times)], _KNOT_PRIOR)
        if self.has_reversion:
            priors |= _REVERSION_PRIORS
        if self.has_run_in:
            priors |= _RUN_IN_PRIORS
        if self.has_entry_age:
            priors |= _ENTRY_AGE_PRIORS
        for kind, prior in _STRESS_PRIORS.items():
            priors |= {f"stress_{kind}_{index}": prior for index in range(self.stress_range.shape[1])}
        return {name: prior for name, prior in priors.items() if name not in self.fixed.values}

    @cached_property
    def names(self) -> list[str]:
        """The names of the free coordinates, with those of the stresses last."""
        return list(self._priors)

    @cached_property
    def prior(self) -> Floats:
        """The means and the standard deviations, (2, coordinates)."""
        return np.array(list(self._priors.values()), dtype=float).T

    def fix_at_zero(self, *names: str) -> Self:
        """Return the nested model in which these parameters are 0."""
        return replace(self, fixed=self.fixed._replace(**dict.fromkeys(names, 0.0)))

    def make_parameters(self, points: Floats) -> Parameters:
        """Convert points (samples, coordinates) to parameters."""
        coordinates = dict(zip(self.names, points.T, strict=True))
        values = {name: np.exp(column) for name, column in coordinates.items()}
        if "noise" in values:
            values["noise"] = np.hypot(values["noise"], self.min_noise)
        if self.has_entry_age and "exponent" in values:
            # The data determine the curvature of the wear, which this keeps nearly constant as the entry age changes.
            values["exponent"] = np.exp(np.clip(coordinates["exponent"] * (1 + values["entry_age"]), -3, 3))
        values |= {name: np.full(len(points), value) for name, value in self.fixed.values.items()}
        run_in = None
        if self.has_run_in:
            run_in = RunIn(coordinates["run_in_mean"], values["run_in_std"], values["run_in_duration"])
        stress_effects = None
        if stress_count := self.stress_range.shape[1]:
            time_coefficients, shape_coefficients = np.split(points.T[-2 * stress_count :], 2)
            stress_effects = StressEffects(time_coefficients, shape_coefficients, self.stress_range)
        # The coordinates describe the wear between times 0 and 1, whatever the entry age.
        entry_age = values.get("entry_age")
        growth = 1 if entry_age is None else (1 + entry_age) ** values["exponent"] - entry_age ** values["exponent"]
        return Parameters(
            shape=values["shape"] / growth,
            scale=values["mean_wear"] / values["shape"],
            exponent=values["exponent"],
            unit_spread=values["unit_spread"],
            noise=values["noise"],
            extension=self._make_extension(coordinates, values),
            run_in=run_in,
            stress_effects=stress_effects,
            entry_age=entry_age,
        )

    def _make_extension(self, coordinates: dict[str, Floats], values: dict[str, Floats]) -> Extension | None:
        if self.saturates:
            size_exponent = coordinates["size_exponent"]
            initial_size = -self.max_wear * (1 + values["headroom"])
        elif self.has_paris_law:
            initial_size = values["initial_size"]
            size_exponent = coordinates["rate_change"] / np.log1p(1 / (initial_size + 0.25))
        elif self.knot_times is not None:
            size_exponent, initial_size = np.zeros_like(values["shape"]), np.ones_like(values["shape"])
        else:
            return None
        knot_times = np.zeros(0) if self.knot_times is None else self.knot_times
        changes = [coordinates[name] for name in _KNOT_NAMES[: len(knot_times)]]
        return Extension(
            size_exponent=size_exponent,
            initial_size=initial_size,
            log_exponent_changes=np.reshape(changes, (len(knot_times), len(initial_size))),
            knot_times=knot_times,
            max_wear=self.max_wear,
            **{name: values.get(name, np.array([default])) for name, default in _CONSTANT_RATE.items()},
        )

    def log_likelihood(self, histories: Histories, points: Floats) -> Floats:
        return run_filter(histories, self.make_parameters(points)).log_likelihood

    def compute_entry_log_densities(self, histories: Histories, points: Floats) -> Floats:
        """Return the terms of the log likelihood, (entries, points)."""
        return compute_entry_log_densities(histories, self.make_parameters(points))

    def log_posterior(self, histories: Histories, points: Floats) -> Floats:
        """Return the log of likelihood × prior, whose integral is the evidence."""
        return self.log_likelihood(histories, points) + compute_log_prior(self.prior, points)

    def fit_map(self, histories: Histories, initial: MapFit | None = None, tolerance: float = _TOLERANCE) -> MapFit:
        """Find the posterior mode by Newton's method, from the coordinates that this model shares with `initial`."""
        laplace = maximize_with_finite_differences(
            partial(self.log_posterior, histories),
            self._get_start(initial.coordinates if initial else {}),
            tolerance=get_tolerance(histories, tolerance),
            max_std=_MAX_POSTERIOR_STD,
            initial_axes=initial.laplace.covariance_sqrt if initial and initial.spec is self else None,
        )
        return MapFit(self, laplace)

    def fit_map_by_scoring(self, histories: Histories, start: dict[str, float], min_evidence: float) -> MapFit | None:
        """Like `fit_map`, but faster for many coordinates. Return None if the log evidence is below the minimum."""
        needs_hessian = len(histories) < _MIN_SCORING_ENTRY_COUNT
        min_evidence += _SCORING_EVIDENCE_BIAS * needs_hessian
        laplace = maximize_by_scoring(
            partial(self.compute_entry_log_densities, histories),
            self.prior,
            self._get_start(start),
            tolerance=_TOLERANCE,
            min_evidence=min_evidence,
        )
        if laplace.log_evidence < min_evidence:
            return None
        return self.fit_map(histories, MapFit(self, laplace)) if needs_hessian else MapFit(self, laplace)

    def _get_start(self, coordinates: dict[str, float]) -> Floats:
        return np.array([coordinates.get(name, mean) for name, mean in zip(self.names, self.prior[0], strict=True)])


class MapFit(NamedTuple):
    """A candidate model, and the Laplace approximation at its maximum a posteriori estimate."""

    spec: ModelSpec
    laplace: LaplaceApproximation

    @property
    def coordinates(self) -> dict[str, float]:
        return dict(zip(self.spec.names, self.laplace.mode, strict=True))

    @property
    def parameters(self) -> Parameters:
        """The mode, as a batch of one sample."""
        return self.spec.make_parameters(self.laplace.mode[None])

    def log_likelihood(self, histories: Histories) -> float:
        return float(run_filter(histories, self.parameters).log_likelihood[0])

    def compute_entry_scores(self, histories: Histories) -> Floats:
        """Return each entry's log density at the mode, followed by its gradient, (entries, 1 + coordinates)."""
        return differentiate_terms(partial(self.spec.compute_entry_log_densities, histories), self.laplace.mode)

    def maximize_log_posterior(self, histories: Histories) -> float:
        """Return the maximum log posterior density given other `histories`, searching from this mode."""
        compute_terms = partial(self.spec.compute_entry_log_densities, histories)
        return maximize_by_scoring(compute_terms, self.spec.prior, self.laplace.mode, tolerance=_TOLERANCE).log_density
