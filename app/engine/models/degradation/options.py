"""The options of the degradation model."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from app.core.arrays import Floats
from app.engine.models.degradation.acceleration import Stress
from app.engine.models.degradation.model_specs import FixedParameters

DEFAULT_TIME_COUNT = 20
DEFAULT_LIFE_QUANTILES = (0.1, 0.5)


@dataclass(frozen=True)
class WearOptions:
    """What to forecast, and what to assume.

    Attributes:
        limit: The reading at which a unit fails.
        start: The reading of a new unit, or None to take it from the data.
        times: The increasing ages to forecast, or None for `DEFAULT_TIME_COUNT` that span a new unit's life.
        level: The probability of each interval.
        stresses: The model and the use value of each stress in the data.
        life_quantiles: The fractions of new units whose failure ages are estimated.
        screen_readings: Whether outliers and renewals are detected.
    """

    limit: float
    start: float | None = None
    times: Floats | None = None
    fixed: FixedParameters = field(default_factory=FixedParameters)
    level: float = 0.95
    stresses: Mapping[str, Stress] = field(default_factory=dict)
    life_quantiles: tuple[float, ...] = DEFAULT_LIFE_QUANTILES
    screen_readings: bool = True
