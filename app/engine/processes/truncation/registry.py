"""The truncation methods of each law. Validation, the list of alternatives and the tests all read this table."""

from app.core.errors import UnsupportedError
from app.engine.processes.laws.beta import BetaLaw
from app.engine.processes.laws.gamma import GammaLaw
from app.engine.processes.laws.law import Law
from app.engine.processes.process import Process
from app.engine.processes.truncation.finite import FiniteBeta, FiniteGamma, FiniteIbp
from app.engine.processes.truncation.largest_atoms import LargestAtoms
from app.engine.processes.truncation.method import TruncationMethod
from app.engine.processes.truncation.rounds import BetaRounds, GammaRounds
from app.engine.processes.truncation.stick_breaking import StickBreaking
from app.engine.processes.truncation.weight_threshold import BoundedWeightThreshold, WeightThreshold

METHODS: dict[type[Law], tuple[type[TruncationMethod], ...]] = {
    BetaLaw: (BetaRounds, BoundedWeightThreshold, LargestAtoms, StickBreaking, FiniteBeta, FiniteIbp),
    GammaLaw: (GammaRounds, WeightThreshold, LargestAtoms, FiniteGamma),
}


def get_methods(process: Process) -> list[type[TruncationMethod]]:
    """Return the methods that support `process`."""
    is_homogeneous_undiscounted = process.law.discount == 0 and not process.base.parameter_function.varies
    return [
        method
        for method in METHODS[type(process.law)]
        if is_homogeneous_undiscounted or not method.requires_homogeneous_undiscounted
    ]


def find_method(process: Process, name: str, field: str) -> type[TruncationMethod]:
    """Return the method called `name` whose size parameter is `field`, or else the first one with that name.

    Raises:
        UnsupportedError: No method with that name supports `process`.
    """
    supported = get_methods(process)
    if matching := [method for method in supported if method.name == name]:
        return next((method for method in matching if method.size_range.field == field), matching[0])
    if any(method.name == name for method in METHODS[type(process.law)]):
        reason = "needs discount 0 and a parameter that does not vary with location"
    else:
        reason = f"does not support a {process.law.name} process"
    substitute = next((method for method in supported if method.size_range.field == field), supported[0])
    names = dict.fromkeys(method.name for method in supported)
    raise UnsupportedError("method", f"Method {name} {reason}. Use {' or '.join(names)}.", {"method": substitute.name})
