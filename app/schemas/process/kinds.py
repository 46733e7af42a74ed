"""Request models for the beta, gamma and kernel beta processes."""

from typing import Annotated, Any, Literal

from pydantic import Field

from app.core.limits import MIN_DISCOUNT
from app.engine.processes.base_measure.measure import BaseMeasure
from app.engine.processes.kernel.kernel import Kernel
from app.engine.processes.laws.beta import BetaLaw
from app.engine.processes.laws.gamma import GammaLaw
from app.engine.processes.laws.law import Law
from app.engine.processes.process import Process
from app.schemas.common.base import Positive, RequestModel
from app.schemas.process.distributions import BaseDistribution, UniformDistribution
from app.schemas.process.fixed_atoms import FixedAtomList, build_fixed_atoms
from app.schemas.process.kernel import Covariates, KernelModel
from app.schemas.process.parameter_functions import Parameter, build_parameter_function

_UNIT_INTERVAL = UniformDistribution(kind="uniform", low=0, high=1)
BetaDiscount = Annotated[float, Field(ge=MIN_DISCOUNT, lt=1)]


class ProcessModel(RequestModel):
    """The fields of every kind. A subclass adds `discount`, a field named `Law.parameter_name`, and `build`."""

    kind: str
    mass: Positive = Field(description="The total mass of the diffuse base measure: γ, or α for gamma.")
    # Client generators cannot read an object as a default, and a factory stays out of the schema.
    base: BaseDistribution = Field(
        default_factory=lambda: _UNIT_INTERVAL,
        description="The distribution of atom locations. Uniform on 0..1 if omitted.",
    )
    fixed_atoms: FixedAtomList = Field([], description="Atoms of the base measure.")

    def _build(self, law: Law, kernel: Kernel | None = None) -> Process:
        parameter_function = build_parameter_function(
            getattr(self, law.parameter_name), law.parameter_shift, law.parameter_name
        )
        base = BaseMeasure(
            self.mass, self.base.build("/process/base"), parameter_function.add_constant(law.parameter_shift)
        )
        fixed = build_fixed_atoms(self.fixed_atoms, law, parameter_function, base.distribution.dimension, kernel)
        return Process(law, base, fixed, kernel)


class BetaWeights(ProcessModel):
    """The parameters of the stable-beta law."""

    concentration: Parameter = Field(1.0, description="c > −discount: a number or a function of location.")
    discount: BetaDiscount = Field(0.0, description="σ < 1. Below 0 there are finitely many atoms.")


class BetaProcess(BetaWeights):
    """Weights between 0 and 1: the probability that an observation has each feature."""

    kind: Literal["beta"] = Field(description="The beta process; with a discount, the stable-beta process.")

    def build(self) -> Process:
        return self._build(BetaLaw(self.discount))


class GammaProcess(ProcessModel):
    """Positive weights: the rate at which an observation counts each feature."""

    kind: Literal["gamma"] = Field(description="The gamma process; with a discount, the generalized gamma process.")
    scale: Parameter = Field(1.0, description="θ > 0: a number or a function of location.")
    discount: float = Field(0.0, ge=0, lt=1, description="0 ≤ σ < 1.")

    def build(self) -> Process:
        return self._build(GammaLaw(self.discount))


class KernelBetaProcess(BetaWeights):
    """A beta process whose weights decay with the distance from each atom's centre to a covariate."""

    kind: Literal["kernel_beta"] = Field(description="The kernel beta process.")
    covariates: Covariates = Field(description="The points at which the process is evaluated: numbers, or equal lists.")
    kernel: KernelModel = Field(description="The kernel, and the distributions of its centres and decays.")

    def build(self) -> Process:
        kernel = self.kernel.build(self.covariates)
        return self._build(BetaLaw(self.discount), kernel)


AnyProcess = Annotated[
    BetaProcess | GammaProcess | KernelBetaProcess, Field(discriminator="kind", description="The process.")
]


class PipedRequest(RequestModel):
    """Accepts the fields that other responses have beside `process`, so that they can be posted unchanged."""

    log_likelihood: float | None = Field(None, description="From a `fit` response that is posted unchanged.")
    intervals: dict[str, Any] | None = Field(None, description="From a `fit` response that is posted unchanged.")
    covariance: list[Any] | None = Field(None, description="From a `fit` response that is posted unchanged.")
    source: dict[str, Any] | None = Field(None, description="From the response to an upload. Ignored.")


class ProcessRequest(PipedRequest):
    process: AnyProcess
