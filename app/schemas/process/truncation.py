"""Request and response models for truncations and their diagnostics."""

from typing import Annotated, Literal

from pydantic import Field

from app.core.errors import InvalidInputError
from app.engine.processes.truncation.diagnostics import Diagnostics
from app.engine.processes.truncation.resolution import (
    SIZE_FIELDS,
    TARGET_DIAGNOSTICS,
    Criterion,
    Truncation,
    resolve_truncation,
)
from app.schemas.common.base import Count, ObservationCount, Positive, RequestModel, ResponseModel
from app.schemas.process.kinds import ProcessRequest

MethodName = Literal["rounds", "ranked", "stick_breaking", "finite", "finite_ibp", "complete"]
Fraction = Annotated[float, Field(gt=0, lt=1)]


class TruncationModel(RequestModel):
    """Where to truncate the infinite series. Give at most one target or size; the default is tolerance 1e-6."""

    method: MethodName = Field(
        "rounds", description="How the process is approximated. `complete` drops nothing, and gives no atoms."
    )
    tolerance: Fraction | None = Field(None, description="Target: the maximum fraction of the mean mass to lose.")
    risk: Fraction | None = Field(None, description="Target: the maximum risk that any observation has a dropped atom.")
    risk_bound: Fraction | None = Field(None, description="Target: the maximum of the upper bound on that risk.")
    expected_atoms: Positive | None = Field(None, description="Target: the maximum expected atom count of a draw.")
    rounds: Count | None = Field(None, description="Size of `rounds` and `stick_breaking`: the number of rounds kept.")
    threshold: Positive | None = Field(None, description="Size of `ranked`: weights above it are kept.")
    atom_count: Count | None = Field(
        None, description="Size of `ranked`, which then keeps the N largest atoms, and of the finite methods."
    )
    terms: Count | None = Field(None, description="Gamma, with `rounds` of at most 1e6: keep the terms h up to this.")
    observations: ObservationCount | None = Field(
        None,
        description="M, the number of observations for the risks. Kernel beta: the covariate count by default.",
    )

    def build(self) -> Truncation:
        criteria = [
            Criterion(name, value)
            for name in (*TARGET_DIAGNOSTICS, *SIZE_FIELDS)
            if (value := getattr(self, name)) is not None
        ]
        if len(criteria) > 1:
            fields = " and ".join(criterion.field for criterion in criteria)
            raise InvalidInputError(
                f"/truncation/{criteria[1].field}",
                f"A truncation takes one target or size, not {fields}. Keep one.",
            )
        return Truncation(self.method, criteria[0] if criteria else Truncation.criterion, self.terms, self.observations)


_DEFAULT_TRUNCATION = TruncationModel()


class DiagnosticsModel(ResponseModel):
    """What the approximation of the diffuse part keeps and loses. Null where a field does not apply.

    For rounds with `normalized_weights`, `missing_mass`, `missing_fraction` and `risk` are upper bounds.
    """

    method: MethodName = Field(description="The method used.")
    rounds: int | None = Field(description="The number of rounds kept.")
    terms: int | None = Field(description="The last term kept in each round.")
    threshold: float | None = Field(description="Weights above this are kept.")
    atom_count: int | None = Field(description="The number of atoms in every draw, where that is fixed.")
    observations: int | None = Field(description="M, the number of observations for the risks.")
    expected_atoms: float | None = Field(description="The expected number of atoms in one draw; null for `complete`.")
    missing_mass: float = Field(description="The exact mean of the total mass minus that of the approximation.")
    missing_variance: float = Field(description="The exact variance of the total mass minus that of the approximation.")
    missing_fraction: float | None = Field(description="`missing_mass` divided by the exact mean.")
    risk: float | None = Field(description="The exact probability that any of M observations has a dropped atom.")
    risk_bound: float | None = Field(description="An upper bound on it, 1 − exp(−M · missing_mass).")


class TruncationRequest(ProcessRequest):
    truncation: TruncationModel = Field(default_factory=lambda: _DEFAULT_TRUNCATION, description="How to truncate.")

    def diagnose(self) -> Diagnostics:
        """Build the process, resolve its truncation and return the diagnostics."""
        return resolve_truncation(self.process.build(), self.truncation.build())


class TruncationResponse(ResponseModel):
    diagnostics: DiagnosticsModel = Field(description="Of the method that was requested.")
    alternatives: list[DiagnosticsModel] = Field(description="Of each other method that can meet the same target.")


def serialize_diagnostics(diagnostics: Diagnostics) -> dict[str, object]:
    """Return the fields of `DiagnosticsModel`."""
    return {
        "method": diagnostics.method.name,
        **dict.fromkeys(("rounds", "terms", "threshold", "atom_count")),
        **diagnostics.method.size_parameters,
        "observations": diagnostics.observation_count,
        "expected_atoms": diagnostics.expected_atoms,
        "missing_mass": diagnostics.missing_mass,
        "missing_variance": diagnostics.missing_variance,
        "missing_fraction": diagnostics.missing_fraction,
        "risk": diagnostics.risk,
        "risk_bound": diagnostics.risk_bound,
    }


def describe_truncation(diagnostics: Diagnostics) -> str:
    """Describe what a truncation keeps and loses, as the predicate of a sentence."""
    name = diagnostics.method.name
    if diagnostics.expected_atoms is None:
        return f"uses method {name}, which loses nothing"
    return (
        f"uses method {name} with about {round(diagnostics.expected_atoms):,.9g} atoms a draw, which loses "
        f"{100 * diagnostics.mean_loss.fraction:.3g}% of the mass and "
        f"{100 * diagnostics.variance_loss.fraction:.3g}% of its variance"
    )
