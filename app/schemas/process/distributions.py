"""Request models for the distributions of locations, kernel centres and decays."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from app.core.arrays import Floats
from app.core.errors import InvalidInputError
from app.core.limits import MIN_MAGNITUDE
from app.engine.processes.base_measure import univariate
from app.engine.processes.base_measure.distributions import Choice, Independent
from app.engine.processes.base_measure.piecewise import Piecewise
from app.schemas.common.base import (
    FLAT_OR_NESTED,
    Number,
    RequestModel,
    bounded_list,
    is_nested,
    one_or_more,
    require_increasing,
)
from app.schemas.common.points import Coordinates, Point, PositivePoint, build_points

MAX_CHOICES = 10_000
# Above this, rounding a location to float64 moves its probability by more than 1e-10.
MAX_EXPONENT = 1e6
# Above this shape, SciPy's incomplete gamma function loses precision in the tails.
MAX_SHAPE = 1e5

Values = Annotated[
    Annotated[list[Number], one_or_more(MAX_CHOICES)] | Annotated[list[Coordinates], bounded_list(MAX_CHOICES)],
    FLAT_OR_NESTED,
]
Probabilities = Annotated[list[Annotated[float, Field(ge=0, le=1)]], one_or_more(MAX_CHOICES)]


class _Continuous(RequestModel):
    """List-valued parameters give independent coordinates. A scalar is broadcast to every coordinate."""

    def build(self, pointer: str) -> Independent:
        """Return the distribution. `pointer` is the JSON pointer of this object, for errors."""
        fields = {name: value for name, value in self if name != "kind"}
        lengths = {name: len(value) for name, value in fields.items() if isinstance(value, list)}
        if len(set(lengths.values())) > 1:
            raise InvalidInputError(
                f"{pointer}/{[*lengths][-1]}", f"{' and '.join(lengths)} differ in length. Make them equal."
            )
        dimension = max(lengths.values(), default=1)
        columns = (value if name in lengths else [value] * dimension for name, value in fields.items())
        coordinates = tuple(self._build_marginal(pointer, *parameters) for parameters in zip(*columns, strict=True))
        return Independent(coordinates, is_vector_valued=bool(lengths))

    def _build_marginal(self, pointer: str, *parameters: float) -> univariate.UnivariateDistribution:
        """Return one coordinate's distribution, from its parameters in field order."""
        raise NotImplementedError


def _validate_width(width: float, position: float, pointer: str) -> None:
    if width < max(MIN_MAGNITUDE, 1e-12 * abs(position)):
        raise InvalidInputError(
            pointer,
            f"The width is {width:g}. It must be at least {MIN_MAGNITUDE:g}, and 1e-12 of the distance from 0, for "
            "float64 to resolve the points. Increase it, or shift the origin.",
        )


class UniformDistribution(_Continuous):
    kind: Literal["uniform"] = Field(description="Uniform between two ends.")
    low: Point = Field(description="The lower end.")
    high: Point = Field(description="The upper end.")

    def _build_marginal(self, pointer: str, *parameters: float) -> univariate.UnivariateDistribution:
        low, high = parameters
        if high <= low:
            raise InvalidInputError(f"{pointer}/high", f"high is {high:g}, and must exceed low, {low:g}. Raise it.")
        _validate_width(high - low, low, f"{pointer}/high")
        return univariate.Uniform(low, high)


class NormalDistribution(_Continuous):
    kind: Literal["normal"] = Field(description="Normal.")
    mean: Point = Field(description="The mean.")
    std: PositivePoint = Field(description="The standard deviation.")

    def _build_marginal(self, pointer: str, *parameters: float) -> univariate.UnivariateDistribution:
        mean, std = parameters
        _validate_width(std, mean, f"{pointer}/std")
        return univariate.Normal(mean, std)


class ExponentialDistribution(_Continuous):
    kind: Literal["exponential"] = Field(description="Exponential.")
    scale: PositivePoint = Field(description="The mean.")

    def _build_marginal(self, pointer: str, *parameters: float) -> univariate.UnivariateDistribution:
        return univariate.Gamma(1.0, *parameters)


class GammaDistribution(_Continuous):
    kind: Literal["gamma"] = Field(description="Gamma, with mean shape × scale.")
    shape: PositivePoint = Field(description="The shape, at most 1e5.")
    scale: PositivePoint = Field(description="The scale.")

    def _build_marginal(self, pointer: str, *parameters: float) -> univariate.UnivariateDistribution:
        if parameters[0] > MAX_SHAPE:
            raise InvalidInputError(
                f"{pointer}/shape",
                f"shape is {parameters[0]:g}, and the limit is {MAX_SHAPE:g}. Use a normal distribution.",
            )
        return univariate.Gamma(*parameters)


class PowerDistribution(_Continuous):
    kind: Literal["power"] = Field(description="On 0..high, with the distribution function (x / high)^exponent.")
    high: PositivePoint = Field(description="The upper end.")
    exponent: PositivePoint = Field(description="At most 1e6. Above 1, the density increases towards `high`.")

    def _build_marginal(self, pointer: str, *parameters: float) -> univariate.UnivariateDistribution:
        if parameters[1] > MAX_EXPONENT:
            raise InvalidInputError(
                f"{pointer}/exponent", f"exponent is {parameters[1]:g}, and the limit is {MAX_EXPONENT:g}. Lower it."
            )
        return univariate.Power(*parameters)


class PiecewiseDistribution(RequestModel):
    """A histogram on the line."""

    kind: Literal["piecewise"] = Field(description="Uniform between consecutive edges.")
    edges: Annotated[list[Number], bounded_list(MAX_CHOICES + 1, min_length=2)] = Field(
        description="The edges of the intervals, in increasing order."
    )
    probabilities: Probabilities = Field(description="One for each piece, summing to 1. A piece may have 0.")

    def build(self, pointer: str) -> Independent:
        require_increasing(self.edges, f"{pointer}/edges")
        probabilities = _normalize_probabilities(
            self.probabilities, len(self.edges) - 1, "piece between two edges", pointer
        )
        for piece in np.flatnonzero(probabilities):
            low, high = self.edges[piece : piece + 2]
            _validate_width(high - low, low, f"{pointer}/edges/{piece + 1}")
        return Independent((Piecewise.from_histogram(np.array(self.edges, dtype=float), probabilities),))


class ChoiceDistribution(RequestModel):
    kind: Literal["choice"] = Field(description="One of a list of points.")
    values: Values = Field(description="Numbers, or equally long lists of numbers.")
    probabilities: Probabilities | None = Field(None, description="One for each value, summing to 1. Equal if omitted.")

    def build(self, pointer: str) -> Choice:
        points, is_vector_valued = build_points(self.values, f"{pointer}/values"), is_nested(self.values)
        if self.probabilities is None:
            return Choice.from_equal_weights(points, is_vector_valued)
        probabilities = _normalize_probabilities(self.probabilities, len(self.values), "value", pointer)
        return Choice(points[:, probabilities > 0], probabilities[probabilities > 0], is_vector_valued)


def _normalize_probabilities(values: list[float], count: int, item_name: str, pointer: str) -> Floats:
    probabilities = np.array(values, dtype=float)
    if len(probabilities) != count or abs(probabilities.sum() - 1) > 1e-6:
        raise InvalidInputError(
            f"{pointer}/probabilities",
            f"There are {len(probabilities)} probabilities, summing to {probabilities.sum():.9g}. "
            f"Give {count}, one for each {item_name}, that sum to 1.",
        )
    return np.asarray(probabilities / probabilities.sum())


_AnyContinuous = (
    UniformDistribution
    | NormalDistribution
    | ExponentialDistribution
    | GammaDistribution
    | PowerDistribution
    | PiecewiseDistribution
)
BaseDistribution = Annotated[_AnyContinuous, Field(discriminator="kind")]
AnyDistribution = Annotated[_AnyContinuous | ChoiceDistribution, Field(discriminator="kind")]
