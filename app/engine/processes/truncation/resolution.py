"""Selection of a truncation method and its size from a specification."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from app.core.errors import InvalidInputError, LevyError, LimitExceededError, UnsupportedError
from app.engine.numerics.root_finding import find_monotone_threshold
from app.engine.processes.process import Process
from app.engine.processes.truncation.diagnostics import Diagnostics
from app.engine.processes.truncation.gamma_terms import GammaTerms
from app.engine.processes.truncation.method import TruncationMethod
from app.engine.processes.truncation.normalized_rounds import NormalizedGammaRounds
from app.engine.processes.truncation.registry import find_method, get_methods
from app.engine.processes.truncation.rounds import GammaRounds
from app.engine.processes.truncation.untruncated import Untruncated

# The `Diagnostics` property on which each target is an upper bound.
TARGET_DIAGNOSTICS = {
    "tolerance": "missing_fraction",
    "risk": "risk",
    "risk_bound": "risk_bound",
    "expected_atoms": "expected_atoms",
}
SIZE_FIELDS = ("rounds", "threshold", "atom_count")
MAX_ROUNDS_WITH_TERMS = 10**6
NO_TRUNCATION_HINT = (
    "Method complete (masses and paths), the distribution of a mass and feature matrices need no truncation, and "
    "method ranked with atom_count gives the largest atoms at any discount."
)


class Criterion(NamedTuple):
    """A target (a key of `TARGET_DIAGNOSTICS`) or an explicit size (one of `SIZE_FIELDS`), with its value."""

    field: str
    value: float


@dataclass(frozen=True)
class Truncation:
    """The specification of a truncation.

    Attributes:
        method: The name of the method.
        criterion: What determines its size.
        term_count: For gamma rounds, the last retained term H.
        observation_count: The number of observations to which risks refer. It defaults to a kernel's covariate count.
        is_normalized: Whether the weights will be divided by their sum, which changes how gamma rounds are counted.
    """

    method: str = "rounds"
    criterion: Criterion = Criterion("tolerance", 1e-6)  # noqa: RUF009
    term_count: int | None = None
    observation_count: int | None = None
    is_normalized: bool = False


def resolve_truncation(process: Process, truncation: Truncation) -> Diagnostics:
    """Return the specified method at its size, as the `method` of its diagnostics."""
    is_complete = truncation.method == Untruncated.name
    method_type = Untruncated if is_complete else find_method(process, truncation.method, truncation.criterion.field)
    if truncation.is_normalized and method_type is GammaRounds and truncation.term_count is None:
        method_type = NormalizedGammaRounds
    observation_count = truncation.observation_count or process.covariate_count or None
    criterion = truncation.criterion
    if truncation.term_count is not None:
        method: TruncationMethod = _make_with_terms(process, method_type, criterion, truncation.term_count)
    elif is_complete:
        method = _make_untruncated(process, criterion)
    elif criterion.field in TARGET_DIAGNOSTICS and not method_type.has_fixed_count:
        method = _make_with_target(process, method_type, criterion, observation_count)
    else:
        method = _make_with_size(process, method_type, criterion)
    return Diagnostics(process, method, observation_count)


def find_alternatives(process: Process, truncation: Truncation) -> list[Diagnostics]:
    """Return the diagnostics of every other method that can meet the same target."""
    alternatives = []
    for method_type in get_methods(process) if truncation.criterion.field in TARGET_DIAGNOSTICS else ():
        if method_type.name != truncation.method and not method_type.has_fixed_count:
            with suppress(LevyError):
                alternatives.append(resolve_truncation(process, replace(truncation, method=method_type.name)))
    return alternatives


def coarsen_method(process: Process, method: TruncationMethod, max_candidate_count: float) -> TruncationMethod | None:
    """Return `method` at its finest size within `max_candidate_count`, or None if no coarser size is valid."""

    def compute_candidate_count(size: float) -> float:
        return replace(method, size=size).make_source().candidate_count + len(process.fixed)

    size = find_monotone_threshold(
        compute_candidate_count,
        max_candidate_count,
        method.size_range.coarsest,
        method.size,
        is_integer=method.size_range.is_integer,
    )
    if size is None or size == method.size or (not method.truncates and size <= process.base.mass):
        return None
    return replace(method, size=size)


def _make_untruncated(process: Process, criterion: Criterion) -> Untruncated:
    """Return method complete, which meets every target on the truncation error."""
    if process.kernel:
        raise UnsupportedError(
            "method", "Method complete has no atoms to which a kernel could apply. Use rounds or ranked."
        )
    if criterion.field in (*SIZE_FIELDS, "expected_atoms"):
        raise InvalidInputError(
            criterion.field, f"Method complete drops nothing and has no size. Leave {criterion.field} out."
        )
    return Untruncated(process.law, process.base, math.inf)


def _make_with_size(process: Process, method_type: type[TruncationMethod], criterion: Criterion) -> TruncationMethod:
    size_range = method_type.size_range
    if criterion.field != size_range.field:
        fields = " or ".join(other.size_range.field for other in get_methods(process) if other.name == method_type.name)
        description = f"{fields}, and takes no target" if method_type.has_fixed_count else f"{fields}, or by a target"
        field = size_range.field if method_type.has_fixed_count else criterion.field
        raise InvalidInputError(field, f"Method {method_type.name} is sized by {description}. Give {fields}.")
    if criterion.value >= process.law.weight_bound and not size_range.is_integer:
        raise InvalidInputError(
            criterion.field,
            f"threshold is {criterion.value:g}, and weights lie below {process.law.weight_bound:g}. Lower it.",
        )
    method = method_type(process.law, process.base, criterion.value)
    method.validate_size()
    return method


def _make_with_terms(
    process: Process, method_type: type[TruncationMethod], criterion: Criterion, term_count: int
) -> GammaTerms:
    if method_type is not GammaRounds:
        raise UnsupportedError("terms", "Only the rounds of a gamma process have terms. Leave terms out.")
    if criterion.field != "rounds":
        raise InvalidInputError("terms", "terms needs a number of rounds, not a target. Give rounds as well.")
    if criterion.value > MAX_ROUNDS_WITH_TERMS:
        raise LimitExceededError(
            "rounds",
            f"With terms, the limit is {MAX_ROUNDS_WITH_TERMS:,} rounds. Give fewer, or leave terms out.",
            {"rounds": MAX_ROUNDS_WITH_TERMS},
        )
    return GammaTerms(process.law, process.base, criterion.value, term_count)


def _make_with_target(
    process: Process, method_type: type[TruncationMethod], criterion: Criterion, observation_count: int | None
) -> TruncationMethod:
    """Return the finest size within `expected_atoms`, or the coarsest size that meets any other target."""

    def compute_diagnostic(size: float) -> float:
        diagnostics = Diagnostics(process, method_type(process.law, process.base, size), observation_count)
        value: float | None = getattr(diagnostics, TARGET_DIAGNOSTICS[criterion.field])
        if value is not None:
            return value
        if observation_count is None:
            raise InvalidInputError(
                "observations", f"{criterion.field} refers to a number of observations. Give observations."
            )
        raise UnsupportedError(
            "risk",
            "The exact risk is not known for stick breaking or for a kernel beta process. Use risk_bound.",
            {"risk": None, "risk_bound": criterion.value},
        )

    size_range = method_type.size_range
    # The search starts from the size at which the diagnostic is smallest.
    if criterion.field == "expected_atoms":
        start, end = size_range.coarsest, size_range.finest
    else:
        start, end = size_range.finest, size_range.coarsest
    size = find_monotone_threshold(compute_diagnostic, criterion.value, start, end, is_integer=size_range.is_integer)
    if size is None:
        raise LimitExceededError(
            criterion.field,
            f"Method {method_type.name} cannot reduce {criterion.field} to {criterion.value:g}: at its limit, "
            f"{size_range.field} {start:g}, the value is {compute_diagnostic(start):.6g}. Raise {criterion.field}, or "
            f"try another method. {NO_TRUNCATION_HINT}",
            {criterion.field: None, size_range.field: start},
        )
    return method_type(process.law, process.base, size)
