"""Requests for a survival analysis."""

from dataclasses import replace
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from app.core.errors import InvalidInputError
from app.core.limits import MIN_MAGNITUDE
from app.engine.data.design_matrix import MAX_TERMS
from app.engine.data.lifetimes import Lifetimes
from app.engine.models.survival.options import (
    SurvivalOptions,
    select_default_draw_count,
    select_default_horizon,
    select_default_start,
    select_default_times,
    select_reference_index,
    validate_baseline,
)
from app.engine.models.survival.prior import WeibullBaseline
from app.engine.models.survival.regression.fit import select_design
from app.engine.processes.base_measure.parameter_function import PiecewiseLinearFunction
from app.schemas.common.base import (
    INTEGRAL_FLOAT,
    NUMBER_OR_OBJECT,
    Label,
    NonNegative,
    Number,
    Positive,
    RequestModel,
    one_or_more,
    require_increasing,
)
from app.schemas.common.data_columns import Name
from app.schemas.common.estimate import DEFAULT_LEVEL, Level
from app.schemas.process.draws import Seed
from app.schemas.process.parameter_functions import StepFunction
from app.schemas.survival.data import SurvivalData

MAX_TIMES = 10_000
MAX_PROFILES = 1000
MAX_DRAWS = 100_000

Profile = Annotated[dict[Label, Number | Label | bool], Field(max_length=MAX_TERMS)]


class ExponentialGuess(RequestModel):
    kind: Literal["exponential"] = Field(description="Survival is exp(−t / mean).")
    mean: Positive = Field(description="The mean time to the event.")

    def build(self) -> WeibullBaseline:
        return WeibullBaseline(self.mean)


class WeibullGuess(RequestModel):
    kind: Literal["weibull"] = Field(description="Survival is exp(−(t / scale)^shape).")
    shape: float = Field(ge=0.05, le=100, description="Above 1 the hazard rises with time, and below 1 it falls.")
    scale: Positive = Field(description="The time by which 63% have had the event.")

    def build(self) -> WeibullBaseline:
        return WeibullBaseline(self.scale, self.shape)


class SurvivalPrior(RequestModel):
    """A beta process on the cumulative hazard, which each group has independently."""

    guess: Annotated[ExponentialGuess | WeibullGuess, Field(discriminator="kind")] | None = Field(
        None, description="The prior mean. By default each group has the exponential fitted to its own data."
    )
    concentration: Annotated[Positive | StepFunction, NUMBER_OR_OBJECT] = Field(
        1.0,
        description="The prior's weight, as an equivalent number of subjects at risk, or a step function of time.",
    )

    def build_concentration(self) -> PiecewiseLinearFunction:
        if not isinstance(self.concentration, StepFunction):
            return PiecewiseLinearFunction.from_constant(self.concentration)
        for index, value in enumerate(self.concentration.values):
            if value < MIN_MAGNITUDE:
                detail = f"This is {value:g}. Give a concentration of at least {MIN_MAGNITUDE:g}."
                raise InvalidInputError(f"/prior/concentration/values/{index}", detail)
        return self.concentration.build("/prior/concentration")


class SurvivalRequest(RequestModel):
    data: SurvivalData = Field(description="The subjects.")
    prior: SurvivalPrior | None = Field(
        None, description="For the unadjusted curves. By default, each group's fitted exponential, with weight 1."
    )
    times: Annotated[list[NonNegative], one_or_more(MAX_TIMES)] | None = Field(
        None, description="Increasing times at which to evaluate the curves. By default, up to 200 observed times."
    )
    horizon: NonNegative | None = Field(
        None,
        description="The end of the restricted mean. By default, the last time at which every group is followed, "
        "apart from very small groups.",
    )
    given_survival_to: NonNegative | None = Field(
        None,
        description="Above 0, all results are conditional on survival past this time. By default 0; but if late entry "
        "leaves a risk set empty or exhausted and there is no `prior.guess`, the curves start after that.",
    )
    reference_group: Name | None = Field(
        None, description="The group with which the others are compared. By default, the first that is not very small."
    )
    categorical: Annotated[list[Label], one_or_more(MAX_TERMS, 0)] | None = Field(
        None, description="Covariates whose numbers are levels."
    )
    reference_levels: dict[Label, Name] | None = Field(
        None,
        max_length=MAX_TERMS,
        description="The reference level of any categorical covariate. By default its first, or its smallest number.",
    )
    profiles: Annotated[list[Profile], one_or_more(MAX_PROFILES, 0)] | None = Field(
        None, description="Subjects to predict: a value for every covariate, and `group` if there are several groups."
    )
    level: Level = DEFAULT_LEVEL
    draws: Annotated[int, Field(ge=1, le=MAX_DRAWS), INTEGRAL_FLOAT] | None = Field(
        None, description="The number of posterior draws for each curve. By default 4,000, or fewer for huge requests."
    )
    seed: Seed | None = Field(None, description="Reproduces a result. By default one is chosen and returned.")

    def build_data(self) -> Lifetimes:
        """Return the validated engine data, with the default start of the curves resolved."""
        start = self.given_survival_to or 0.0
        require_increasing(self.times or [], "/times")
        data = self.data.build(self.categorical or (), start, [*(self.times or ()), self.horizon or start])
        has_default_start = self.given_survival_to is None and not (self.prior and self.prior.guess)
        if has_default_start and (start := select_default_start(data.cohorts)):
            data = replace(data, curve_start=start)
        if self.horizon is not None and self.horizon <= start:
            raise InvalidInputError(
                "/horizon",
                f"`horizon` is {self.horizon:g}, but the restricted mean starts at {start:g}. Give a later `horizon`.",
            )
        return data

    def build_options(self, data: Lifetimes, seed: int) -> SurvivalOptions:
        """Return the options, with the defaults that depend on `data` resolved."""
        cohorts, prior = data.cohorts, self.prior or SurvivalPrior()
        baseline = prior.guess.build() if prior.guess else None
        validate_baseline(cohorts, baseline)
        reference_index = select_reference_index(cohorts, self.reference_group)
        design = select_design(data, reference_index, self.reference_levels or {})
        profiles = []
        for index, profile in enumerate(self.profiles or ()):
            if design is None or not data.covariates:
                raise InvalidInputError("/profiles", "`profiles` need covariates. Send some, or omit `profiles`.")
            profiles.append(design.encode_profile(profile, f"profiles/{index}"))
        return SurvivalOptions(
            baseline,
            prior.build_concentration(),
            times=select_default_times(cohorts) if self.times is None else np.array(self.times),
            horizon=select_default_horizon(cohorts) if self.horizon is None else self.horizon,
            reference_index=reference_index,
            design=design,
            profiles=profiles,
            level=self.level,
            draw_count=self.draws or select_default_draw_count(cohorts),
            seed=seed,
        )
