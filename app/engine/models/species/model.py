"""The species sampling models, as implementations of `app.engine.model.Model`."""

from collections.abc import Sequence

from app.core.cost import Cost
from app.engine.data.species_sample import SpeciesSample
from app.engine.models.species.diversity.comparison import (
    MAX_CURVE_SIZES,
    DiversityComparison,
    DiversityOptions,
    Group,
    compare_diversity,
)
from app.engine.models.species.forecast import ForecastOptions, SpeciesForecast, compute_forecast
from app.engine.models.species.maximum_likelihood import BetaProcessFit, FitOptions, fit_beta_process
from app.engine.models.species.rarefaction import MAX_CURVE_POINTS

# Compression bounds the cost of the posterior grid.
_GRID_BYTES, _GRID_WORK = 6 << 20, 2.5e6
# The exact likelihood and the compression are linear in the number of distinct frequencies.
_BYTES_PER_FREQUENCY, _WORK_PER_FREQUENCY = 32, 30
_BYTES_PER_QUANTITY, _WORK_PER_QUANTITY, _VALUES_PER_QUANTITY = 1500, 4e4, 5
# The draws and their chunks; and the root searches for an effort and for a pool size, as numbers of quantities.
_DRAW_BYTES, _DRAW_WORK, _SEARCH_QUANTITY_COUNT = 4 << 20, 5e5, 50
# Diversity keeps each group's draws of the forecast and of its Hill numbers, and one group's curves at a time.
_BYTES_PER_GROUP, _BYTES_PER_GROUP_ORDER, _CURVE_BYTES_PER_ORDER = 150_000, 12_000, 2 << 20
_WORK_PER_GROUP, _WORK_PER_GROUP_ORDER = 1.5e6, 2.5e5


class MaximumLikelihoodModel:
    """The maximum-likelihood beta process."""

    def estimate_cost(self, data: SpeciesSample, options: FitOptions) -> Cost:
        return _estimate_posterior_cost(data)

    def fit(self, data: SpeciesSample, options: FitOptions) -> BetaProcessFit:
        return fit_beta_process(data, options)


class ForecastModel:
    """The posterior predictive distribution of further sampling."""

    def estimate_cost(self, data: SpeciesSample, options: ForecastOptions) -> Cost:
        posterior_cost = _estimate_posterior_cost(data)
        frequency_count = 0 if options.frequencies is None else len(options.frequencies)
        # Each additional size has its new features, its coverage, and one count for each frequency.
        quantity_count = len(options.additional_sizes) * (2 + frequency_count)
        search_count = (options.target_coverage is not None) + (options.pool_size is not None)
        evaluation_count = quantity_count + _SEARCH_QUANTITY_COUNT * search_count
        return Cost(
            work=posterior_cost.work + _DRAW_WORK + _WORK_PER_QUANTITY * evaluation_count,
            memory=posterior_cost.memory + _DRAW_BYTES + _BYTES_PER_QUANTITY * quantity_count,
            value_count=_VALUES_PER_QUANTITY * quantity_count + 2 * MAX_CURVE_POINTS,
        )

    def fit(self, data: SpeciesSample, options: ForecastOptions) -> SpeciesForecast:
        return compute_forecast(data, options)


class DiversityModel:
    """Hill numbers of several groups at a common coverage or size."""

    def estimate_cost(self, data: Sequence[Group], options: DiversityOptions) -> Cost:
        costs, order_count = [_estimate_posterior_cost(group.sample) for group in data], len(options.orders)
        transient_memory = max(cost.memory for cost in costs) + _DRAW_BYTES + _CURVE_BYTES_PER_ORDER * order_count
        return Cost(
            work=sum(cost.work + _WORK_PER_GROUP + _WORK_PER_GROUP_ORDER * order_count for cost in costs),
            memory=transient_memory + len(data) * (_BYTES_PER_GROUP + _BYTES_PER_GROUP_ORDER * order_count),
            value_count=len(data) * MAX_CURVE_SIZES * (2 + 3 * order_count),
        )

    def fit(self, data: Sequence[Group], options: DiversityOptions) -> DiversityComparison:
        return compare_diversity(data, options)


def _estimate_posterior_cost(sample: SpeciesSample) -> Cost:
    frequency_count = sample.counts.frequencies.size
    return Cost(
        work=_GRID_WORK + _WORK_PER_FREQUENCY * frequency_count,
        memory=_GRID_BYTES + _BYTES_PER_FREQUENCY * frequency_count,
    )
