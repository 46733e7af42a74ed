"""The response of the wear route."""

from pydantic import Field

from app.engine.models.degradation.acceleration import AccelerationModel
from app.schemas.common.base import ResponseModel
from app.schemas.common.estimate import ListEstimate, NumberEstimate
from app.schemas.common.table_source import DataResponse
from app.schemas.process.kinds import GammaProcess


class WearFit(ResponseModel):
    """The maximum likelihood estimate of the basic model, at `use_stress`. Wear has the shape mass × t^exponent."""

    mass: float = Field(description="The shape at time 1.")
    exponent: float = Field(description="Above 1 wear accelerates with time, and below 1 it slows.")
    scale: float = Field(description="A typical unit's scale: 1 over the mean of the units' rate parameters.")
    unit_spread: float = Field(description="The coefficient of variation of the rate parameter between units.")
    noise: float = Field(description="The standard deviation of a reading's error.")
    log_likelihood: float = Field(
        description="The log likelihood of the fitted readings after time 0. It is exact with no noise."
    )


class WearEvidence(ResponseModel):
    """Posterior probabilities of the parts of the model."""

    unit_spread: float = Field(description="The probability that units differ in rate, within the basic model.")
    noise: float = Field(description="The probability that readings have errors, within the basic model.")
    extended: float = Field(
        description="The weight in the forecasts of all models but the basic one: with a run-in, an entry age, a rate "
        "that depends on the wear, a changing exponent or drifting rates. Near 1, forecasts differ from those of `fit` "
        "and `process`."
    )
    run_in: float = Field(description="The weight of the models with an initial run-in or offset.")


class WearAcceleration(ResponseModel):
    name: str = Field(description="The name of the stress.")
    model: AccelerationModel = Field(description="The model that was requested.")
    coefficient: NumberEstimate = Field(
        description="c, where the stress x multiplies a unit's age by exp(−c/kT) for `arrhenius` (c is the activation "
        "energy in eV), by x^c for `power`, and by exp(c·x) for `log_linear`."
    )


class LifeQuantile(NumberEstimate):
    """The age by which a fraction of new units has failed, with the uncertainty of the parameters."""

    probability: float = Field(description="The fraction of new units that has failed by this age.")


class DateEstimate(ResponseModel):
    """ISO dates in UTC. One that is never reached, or is after the year 9999, is null."""

    estimate: str | None = Field(description="The median.")
    low: str | None = Field(description="The interval's lower end.")
    high: str | None = Field(description="The interval's upper end.")


class WearHistory(ResponseModel):
    time: list[float] = Field(description="The unit's ages at its inspections.")
    reading: list[float] = Field(description="Its readings, without outliers. Those at one time are averaged.")


class WearUnit(ResponseModel):
    unit: str = Field(description="The unit's name.")
    start: float = Field(description="Its reading at time 0.")
    last_time: float = Field(description="Its age at its last valid reading.")
    last_reading: float = Field(description="That reading.")
    failed: bool = Field(description="Whether that reading is at or past the limit.")
    atypical: bool = Field(
        description="Whether its rate is far outside the others' distribution. If so it is excluded from `fit` and "
        "forecast at its own rate, and a new unit may resemble it."
    )
    renewals: list[float] = Field(description="The times of the first readings after a replacement or repair.")
    outliers: list[float] = Field(description="The times of the readings that were excluded as errors.")
    remaining_life: NumberEstimate = Field(description="From `last_time` until its wear reaches the limit.")
    failure_time: NumberEstimate = Field(
        description="Its age at failure. For a failed unit, `low` and `high` are the inspections on either side."
    )
    failure_date: DateEstimate | None = Field(None, description="`failure_time` as dates, if the times are dates.")
    reading: ListEstimate = Field(
        description="Along `times`, with noise. Up to `last_time` it interpolates the unit's readings, and `low` and "
        "`high` are the adjacent ones."
    )
    failure_probability: list[float] = Field(description="The probability that it has failed by each of `times`.")
    history: WearHistory = Field(description="Its inspections, in order.")


class WearResponse(DataResponse):
    times: list[float] = Field(description="The ages that are forecast.")
    start: float = Field(description="A new unit's reading at time 0.")
    limit: float = Field(description="The reading at which a unit fails.")
    level: float = Field(description="The probability of each interval.")
    fit: WearFit = Field(description="The basic model's parameters.")
    evidence: WearEvidence = Field(description="The posterior probability of each part of the model.")
    acceleration: list[WearAcceleration] = Field(description="The effect of each stress.")
    process: GammaProcess = Field(
        description="A typical unit's wear under `fit`, up to the last of `times`. So that it can be sampled, its "
        "mass is at most 500,000, and its scale keeps the mean."
    )
    life: NumberEstimate = Field(description="A new unit's time to the limit, with a prediction interval.")
    life_quantiles: list[LifeQuantile] = Field(description="B-lives, with credible intervals.")
    reading: ListEstimate = Field(description="A new unit's reading at each of `times`, including measurement error.")
    failure_probability: list[float] = Field(description="The probability that a new unit has failed by each time.")
    failure_probability_low: list[float] = Field(
        description="The lower credible bound of the fraction that has failed."
    )
    failure_probability_high: list[float] = Field(description="Its upper credible bound.")
    units: list[WearUnit] = Field(description="One item for each unit, in order of first appearance.")
    warnings: list[str] = Field(
        description="Readings that were excluded, renewals, and ages or a start that were estimated."
    )
