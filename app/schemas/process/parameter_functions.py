"""Request models for a parameter that is a constant or a function of location."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from app.core.errors import InvalidInputError
from app.core.limits import MAX_MAGNITUDE, MIN_MAGNITUDE
from app.engine.processes.base_measure.parameter_function import PiecewiseLinearFunction
from app.schemas.common.base import NUMBER_OR_OBJECT, Number, RequestModel, one_or_more, require_increasing

MAX_PIECES = 1000

Edges = Annotated[list[Number], one_or_more(MAX_PIECES, min_length=0)]
Numbers = Annotated[list[Number], one_or_more(MAX_PIECES + 1)]


class StepFunction(RequestModel):
    kind: Literal["step"] = Field(description="Constant between edges of the first coordinate.")
    edges: Edges = Field(
        description="Locations of the steps, in increasing order. An edge belongs to the piece on its left."
    )
    values: Numbers = Field(description="One more than there are edges.")

    def build(self, pointer: str) -> PiecewiseLinearFunction:
        require_increasing(self.edges, f"{pointer}/edges")
        if len(self.values) != len(self.edges) + 1:
            raise InvalidInputError(
                f"{pointer}/values", f"Give {len(self.edges) + 1} values, one more than there are edges."
            )
        return PiecewiseLinearFunction.from_steps(np.array(self.edges, dtype=float), np.array(self.values))


class LinearFunction(RequestModel):
    kind: Literal["linear"] = Field(description="Linear between knots of the first coordinate, and constant beyond.")
    knots: Numbers = Field(description="The locations of `values`, in increasing order.")
    values: Numbers = Field(description="One for each knot.")

    def build(self, pointer: str) -> PiecewiseLinearFunction:
        require_increasing(self.knots, f"{pointer}/knots")
        if len(self.values) != len(self.knots):
            raise InvalidInputError(f"{pointer}/values", f"Give {len(self.knots)} values, one for each knot.")
        return PiecewiseLinearFunction.from_knots(np.array(self.knots), np.array(self.values))


Parameter = Annotated[Number | Annotated[StepFunction | LinearFunction, Field(discriminator="kind")], NUMBER_OR_OBJECT]


def build_parameter_function(parameter: Parameter, shift: float, name: str) -> PiecewiseLinearFunction:
    """Return the process's parameter `name` as a function, after validating the range of parameter + `shift`."""
    pointer = f"/process/{name}"
    if isinstance(parameter, RequestModel):
        function = parameter.build(pointer)
        values = {f"{pointer}/values/{index}": value for index, value in enumerate(parameter.values)}
    else:
        function = PiecewiseLinearFunction.from_constant(parameter)
        values = {pointer: parameter}
    for value_pointer, value in values.items():
        if not MIN_MAGNITUDE <= value + shift <= MAX_MAGNITUDE:
            quantity = f"{name} + discount" if shift else name
            raise InvalidInputError(
                value_pointer, f"{quantity} is {value + shift:g}, and must lie in 1e-50..1e50. Raise the {name}."
            )
    return function
