"""The request model for the fixed atoms of a process."""

from typing import Annotated, Any, Literal, NotRequired, TypedDict

import numpy as np
from pydantic import BeforeValidator, Field, with_config

from app.core.arrays import Floats
from app.core.cancellation import checkpoint
from app.core.errors import InvalidInputError
from app.core.limits import MAX_FEATURES, MIN_MAGNITUDE
from app.engine.processes.base_measure.parameter_function import PiecewiseLinearFunction
from app.engine.processes.kernel.kernel import Kernel
from app.engine.processes.laws.law import Law
from app.engine.processes.process import FixedAtoms
from app.schemas.common.base import Label, NonNegative, Positive, RequestModel, bounded_list, validate_field_count
from app.schemas.common.points import Point


# A posterior has one fixed atom per feature. A TypedDict takes a fraction of a model's time and memory.
@with_config(RequestModel.model_config)
class FixedAtom(TypedDict):
    """An atom of the base measure. It has a random weight in every draw."""

    mass: Annotated[Positive, Field(description="Beta kinds: the mean weight, below 1. Gamma: the weight's shape.")]
    at: NotRequired[
        Annotated[Point | None, Field(description="Its location. Drawn from `base` in each draw if omitted.")]
    ]
    label: NotRequired[Annotated[Label | None, Field(description="Its name.")]]
    center: NotRequired[
        Annotated[Point | None, Field(description="Kernel beta: its centre. Drawn in each draw if omitted.")]
    ]
    decay: NotRequired[
        Annotated[NonNegative | None, Field(description="Kernel beta: its decay. Drawn in each draw if omitted.")]
    ]


def _validate_fields(fields: Any) -> Any:
    """Limit the number of fields. As Python code, this also releases the GIL during validation of a long list."""
    checkpoint()
    return validate_field_count(fields, FixedAtom.__annotations__)


FixedAtomList = Annotated[
    list[Annotated[FixedAtom, BeforeValidator(_validate_fields)]], bounded_list(MAX_FEATURES, min_length=0)
]


def build_fixed_atoms(
    atoms: list[FixedAtom], law: Law, parameter_function: PiecewiseLinearFunction, dimension: int, kernel: Kernel | None
) -> FixedAtoms:
    """Validate the atoms and convert them to arrays. `parameter_function` is the public parameter, without shift."""
    locations = _collect_points(atoms, "at", dimension, "the base has")
    fixed = FixedAtoms(
        masses=np.array([atom["mass"] for atom in atoms]),
        locations=locations,
        parameters=np.zeros(len(atoms)) + parameter_function.evaluate(locations[0]),
        labels=tuple([atom.get("label") for atom in atoms]),
        centers=_collect_points(atoms, "center", kernel.centers.dimension if kernel else 0, "the covariates have"),
        decays=_collect_points(atoms, "decay", int(kernel is not None), "a decay has").ravel(),
    )
    if len(fixed):
        _validate_fixed_atoms(fixed, law, parameter_function)
    return fixed


def _collect_points(
    atoms: list[FixedAtom], name: Literal["at", "center", "decay"], dimension: int, reference: str
) -> Floats:
    """Return field `name` of each atom, shape (dimension, n_atoms), with NaN where it is omitted.

    A `dimension` of 0 means that the process has no such field. `reference` names the source of the dimension in
    errors.
    """
    points = np.full((dimension, len(atoms)), np.nan)
    for index, atom in enumerate(atoms):
        if (point := atom.get(name)) is None:
            continue
        checkpoint()
        length = len(point) if isinstance(point, list) else 1
        if length != dimension:
            mismatch = f"This has {length} coordinates, and {reference} {dimension}. Give one for each."
            no_kernel = f"Only a kernel beta process gives its atoms a {name}. Remove it."
            raise InvalidInputError(f"/process/fixed_atoms/{index}/{name}", mismatch if dimension else no_kernel)
        points[:, index] = point
    return points


def _validate_fixed_atoms(fixed: FixedAtoms, law: Law, parameter_function: PiecewiseLinearFunction) -> None:
    name = law.parameter_name
    if parameter_function.varies:
        fixed.require_locations(f"a {name} that varies")
    if fixed.masses.max() >= law.weight_bound:
        raise InvalidInputError(
            f"/process/fixed_atoms/{fixed.masses.argmax()}/mass",
            f"A fixed atom of a {law.name} process has a mass below {law.weight_bound:g}, its mean weight. Lower it.",
        )
    if fixed.parameters.min() < MIN_MAGNITUDE:
        raise InvalidInputError(
            f"/process/{name}", f"A fixed atom needs a {name} of at least 1e-50 at its location. Raise it."
        )
