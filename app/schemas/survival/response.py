"""The response of a survival analysis. `serialization.py` builds it."""

from pydantic import Field

from app.schemas.common.base import ResponseModel
from app.schemas.common.estimate import ListEstimate, NumberEstimate
from app.schemas.common.table_source import DataResponse, TableSource
from app.schemas.survival.request import ExponentialGuess, SurvivalPrior


class SurvivalCurve(ListEstimate):
    """The probability of surviving past each of `times`. Without `prior.guess`, null past all follow-up."""

    mean: list[float | None] = Field(description="The exact posterior mean.")
    std: list[float | None] = Field(description="The exact posterior standard deviation.")
    band_low: list[float | None] = Field(description="The lower bound of a band that is simultaneous over all `times`.")
    band_high: list[float | None] = Field(description="The band's upper bound.")


class RestrictedMean(NumberEstimate):
    """The area under the curve from `given_survival_to` to `horizon`. Null if the horizon is past follow-up."""

    mean: float | None = Field(description="The exact posterior mean.")
    std: float | None = Field(description="The exact posterior standard deviation.")


class CumulativeIncidence(ListEstimate):
    """The probability of an event of this cause by each of `times`. It is null where `survival` is."""

    mean: list[float | None] = Field(description="The exact posterior mean.")


class SurvivalCause(ResponseModel):
    name: str = Field(description="The cause's label.")
    events: int = Field(description="The group's number of events of this cause.")
    aalen_johansen: list[float] = Field(description="The Aalen–Johansen estimate at each of `times`.")
    cumulative_incidence: CumulativeIncidence


class PredictedCause(ResponseModel):
    name: str = Field(description="The cause's label.")
    cumulative_incidence: ListEstimate = Field(description="The probability of this cause by each of `times`.")


class SurvivalPrediction(ResponseModel):
    """Curves from the regression, with the coefficients' uncertainty. Values past follow-up are null."""

    survival: ListEstimate = Field(description="The probability of surviving past each of `times`.")
    median: NumberEstimate = Field(description="The time at which the curve reaches ½.")
    restricted_mean: NumberEstimate = Field(description="The area under the curve up to `horizon`.")
    causes: list[PredictedCause] = Field(description="Empty unless there are several causes.")


class SurvivalGroup(ResponseModel):
    name: str = Field(description="The group's name.")
    subjects: int = Field(description="The number of subjects at risk at some time from `given_survival_to` on.")
    events: int = Field(description="The number of events among them, of any cause.")
    never_at_risk: int = Field(description="Rows excluded because their time is no later than their entry.")
    left_before_start: int = Field(description="Rows excluded because they end by `given_survival_to`.")
    last_time: float = Field(description="The last observed time, which is the end of follow-up.")
    guess: ExponentialGuess | None = Field(description="The group's default prior mean; null if the request has one.")
    at_risk: list[int] = Field(description="At each of `times`, the number of subjects with entry < t ≤ time.")
    kaplan_meier: list[float] = Field(description="The product-limit estimate at each of `times`.")
    survival: SurvivalCurve
    median: NumberEstimate = Field(description="The time at which the curve reaches ½. Null past `last_time`.")
    restricted_mean: RestrictedMean
    causes: list[SurvivalCause] = Field(description="Empty unless there are several causes.")
    adjusted: SurvivalPrediction | None = Field(
        description="With covariates: the curves if all subjects, with their own covariates, were in this group."
    )


class SurvivalDifference(NumberEstimate):
    """`group` minus `against`. A value that depends on times past follow-up is null."""

    probability_above_zero: float | None = Field(description="The posterior probability of a positive difference.")


class CurveDifference(ListEstimate):
    """`group` minus `against`, at each of `times`. Values past either group's follow-up are null."""

    probability_above_zero: list[float | None] = Field(description="The posterior probability that it is positive.")


class CauseDifference(ResponseModel):
    name: str = Field(description="The cause's label.")
    cumulative_incidence: CurveDifference


class SurvivalComparison(ResponseModel):
    """With covariates, these are differences of the `adjusted` values."""

    group: str = Field(description="The group compared.")
    against: str = Field(description="The reference group.")
    restricted_mean: SurvivalDifference
    median: SurvivalDifference
    survival: CurveDifference
    causes: list[CauseDifference] = Field(description="Empty unless there are several causes.")


class ChiSquareTest(ResponseModel):
    statistic: float = Field(description="The chi-square statistic.")
    degrees_of_freedom: int = Field(description="The number of groups that can be compared, minus 1.")
    p_value: float = Field(description="The upper tail probability of the statistic.")


class CauseLogRank(ChiSquareTest):
    name: str = Field(description="The cause whose hazards are compared.")


class LogRank(ChiSquareTest):
    """The unadjusted log-rank test that all groups have the same hazard of any event."""

    causes: list[CauseLogRank] = Field(description="With several causes, the test for each cause-specific hazard.")


class RegressionTerm(ResponseModel):
    name: str = Field(description="A numeric covariate, `covariate=level` or `group=name`.")
    cause: str | None = Field(None, description="The cause whose hazard is modeled, if there are several.")


class HazardCoefficient(RegressionTerm):
    """The effect of one unit of a numeric covariate, or of a level against the reference level."""

    mean: float = Field(description="The posterior mean of the log hazard ratio.")
    std: float = Field(description="Its posterior standard deviation.")
    hazard_ratio: NumberEstimate
    probability_above_zero: float = Field(description="The posterior probability that the hazard ratio exceeds 1.")


class ProportionalHazardsTest(RegressionTerm):
    p_value: float | None = Field(description="Small if the hazard ratio changes over time; null if untestable.")


class HazardRegression(ResponseModel):
    """Cox's model, with the groups and the covariates as terms."""

    coefficients: list[HazardCoefficient] = Field(description="For each cause: the groups, then the covariates.")
    reference_levels: dict[str, str] = Field(description="The reference level of each categorical covariate.")
    concordance: float | None = Field(description="Harrell's C; null if no pair of subjects is comparable.")
    proportional_hazards: list[ProportionalHazardsTest] = Field(
        description="For each coefficient, the score test on its Schoenfeld residuals."
    )


class SurvivalSource(TableSource):
    """How the file was read, including the meaning of each value in its event column."""

    event_values: list[str] = Field(description="The values of the event column that were read as events.")
    censored_values: list[str] = Field(description="The values of the event column that were read as censored.")


class SurvivalResponse(DataResponse):
    source: SurvivalSource | None = Field(None, description="How the table was read, if one was uploaded.")
    times: list[float] = Field(description="The times at which the curves are evaluated.")
    horizon: float = Field(description="The end of the restricted mean.")
    given_survival_to: float = Field(
        description="The start of the curves and the restricted mean, which are conditional on survival to it."
    )
    level: float = Field(description="The posterior probability of each interval and band.")
    prior: SurvivalPrior = Field(description="The request's prior, with defaults. See also each group's `guess`.")
    draws: int = Field(description="The number of posterior draws for each curve.")
    seed: int = Field(description="Reproduces this response.", json_schema_extra={"format": "int64"})
    groups: list[SurvivalGroup] = Field(description="In order of first appearance.")
    comparisons: list[SurvivalComparison] = Field(description="Each other group against the reference group.")
    log_rank: LogRank | None = Field(description="Null for one group.")
    regression: HazardRegression | None = Field(description="With covariates, or with 2 to 20 groups; otherwise null.")
    profiles: list[SurvivalPrediction] = Field(description="One for each of the request's `profiles`.")
    suggested_start: float | None = Field(
        description="If the request's start leaves a risk set empty or exhausted: the `given_survival_to` that avoids "
        "this in every group."
    )
    warnings: list[str] = Field(
        description="Empty or exhausted risk sets, very small groups and non-proportional hazards."
    )
