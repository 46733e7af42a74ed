"""The options of a survival analysis, and the defaults that depend on the data."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from app.core.arrays import Bools, Floats
from app.core.errors import InvalidInputError
from app.engine.data.cohort import Cohort
from app.engine.data.design_matrix import Design
from app.engine.data.names import format_names
from app.engine.models.survival.follow_up import Window, select_window
from app.engine.models.survival.prior import HazardPrior, WeibullBaseline
from app.engine.processes.base_measure.parameter_function import PiecewiseLinearFunction

DEFAULT_TIME_COUNT = 200
_MIN_DEFAULT_DRAWS, _MAX_DEFAULT_DRAWS = 1000, 4000
# The Monte Carlo variance of a bound is proportional to 1 / (events × draws), so more events need fewer draws.
_EVENTS_TIMES_DRAWS = 4e7
# Past this, float64 cannot distinguish the times over which S decreases.
_MAX_BASELINE_HAZARD = 1e9


@dataclass(frozen=True, eq=False)
class SurvivalOptions:
    """What to estimate, and under which prior.

    Attributes:
        baseline: The prior mean for every group. If None, each group has the exponential fitted to its own data.
        times: The increasing times of the curves.
        horizon: The end of the restricted mean.
        reference_index: The group with which the others are compared.
        design: The regression's columns, or None for no regression.
        profiles: The design matrix rows of the subjects to predict.
    """

    baseline: WeibullBaseline | None
    concentration: PiecewiseLinearFunction
    times: Floats
    horizon: float
    reference_index: int
    design: Design | None
    profiles: Sequence[Floats]
    level: float
    draw_count: int
    seed: int

    def make_prior(self, cohort: Cohort) -> HazardPrior:
        """Return the prior of one group, which depends on no other group's data."""
        return HazardPrior(self.baseline or WeibullBaseline.from_cohort(cohort), self.concentration)


def find_small_groups(cohorts: Sequence[Cohort]) -> Bools:
    """Return which groups are too small, next to the largest, to set a default for the others.

    A group is small if it has under 5 subjects or under 5% of the largest group's, unless it has at least 30 or at
    least half of the largest group's.
    """
    sizes = np.array([cohort.subject_count for cohort in cohorts])
    return np.asarray(sizes < min(max(5, 0.05 * sizes.max()), 30, sizes.max() / 2))


def select_default_times(cohorts: Sequence[Cohort]) -> Floats:
    """Return the start and the observed times, evenly thinned to `DEFAULT_TIME_COUNT`."""
    times: Floats = np.unique(np.concatenate([[cohorts[0].start], *(cohort.exits.times for cohort in cohorts)]))
    return np.unique(times.take(np.linspace(0, len(times) - 1, DEFAULT_TIME_COUNT).round().astype(int)))


def select_default_start(cohorts: Sequence[Cohort]) -> float:
    """Return the start of the window in which the groups that are not small have uninterrupted risk sets."""
    return _select_default_window(cohorts).start


def select_default_horizon(cohorts: Sequence[Cohort]) -> float:
    """Return the last time at which every group that is not small is under uninterrupted follow-up."""
    last_time = min(cohort.last_time for cohort in compress(cohorts, ~find_small_groups(cohorts)))
    return min(last_time, _select_default_window(cohorts).end)


def _select_default_window(cohorts: Sequence[Cohort]) -> Window:
    return select_window(list(compress(cohorts, ~find_small_groups(cohorts)))) or Window(cohorts[0].start, np.inf)


def select_default_draw_count(cohorts: Sequence[Cohort]) -> int:
    """Return 4,000, or as few as 1,000 where every group has over 10,000 events and so a narrow interval."""
    min_event_count = max(min(cohort.event_count for cohort in cohorts), 1)
    return int(np.clip(round(_EVENTS_TIMES_DRAWS / min_event_count, -2), _MIN_DEFAULT_DRAWS, _MAX_DEFAULT_DRAWS))


def select_reference_index(cohorts: Sequence[Cohort], name: str | None) -> int:
    """Return the index of the named group, or by default of the first group that is not small."""
    if name is None:
        return int(find_small_groups(cohorts).argmin())
    names = [cohort.name for cohort in cohorts]
    if name not in names:
        raise InvalidInputError("reference_group", f"There is no group {name!r}. Use one of {format_names(names)}.")
    return names.index(name)


def validate_baseline(cohorts: Sequence[Cohort], baseline: WeibullBaseline | None) -> None:
    """Reject a `baseline` that contradicts the data, or its absence where a group has no data to fit one."""
    last_time = max(cohort.last_time for cohort in cohorts)
    if baseline is None:
        require_nonempty_groups(cohorts)
    elif baseline.compute_cumulative_hazard(last_time) > _MAX_BASELINE_HAZARD:
        raise InvalidInputError(
            "guess",
            f"`guess` gives practically zero probability of surviving to {last_time:g}, as a subject did. "
            "Give its scale in the unit of the data's times, or a smaller shape.",
        )


def require_nonempty_groups(cohorts: Sequence[Cohort]) -> None:
    """Reject a group that has no subject at risk."""
    if empty := [cohort.name for cohort in cohorts if not cohort.subject_count]:
        detail = (
            f"No subject of group {format_names(empty)} is at risk after {cohorts[0].start:g}, so it has no curve. "
            "Remove its rows, or check their `entry` and `given_survival_to`."
        )
        raise InvalidInputError("group", detail)
