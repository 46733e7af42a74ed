"""One run of the sampler: a compact stage, then an overcomplete one, each with its posterior averages."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from app.core.arrays import Bools, Floats
from app.engine.models.factorization.gaussian import initialization
from app.engine.models.factorization.gaussian.plan import ChainPlan, estimate_sweep_work
from app.engine.models.factorization.gaussian.sampler import GibbsChain

# The fractions of a run's work by which each stage ends.
_GROWTH_END, _COMPACT_END = 0.2, 0.35
_MIN_GROWTH_SWEEPS, _MIN_SWEEPS, _MAX_SWEEPS = 10, 10, 300
_BURN_IN_FRACTION = 0.4
_AVERAGED_FIELDS = ("is_used", "loadings", "offsets", "noise_precisions", "score_means", "score_variances")


class Prediction(NamedTuple):
    """The first two moments of the posterior predictive distribution of some entries, (entries,)."""

    mean: Floats
    mean_square: Floats

    @property
    def std(self) -> Floats:
        return np.sqrt(np.maximum(self.mean_square - self.mean**2, 1e-12))


def mix_predictions(predictions: list[Prediction], weights: list[float]) -> Prediction:
    """Return the moments of a mixture."""
    return Prediction(*np.tensordot(np.divide(weights, sum(weights)), np.array(predictions), 1))


class Stage(NamedTuple):
    """The posterior of one stage. `point_estimate` has posterior means, and the factors that are probably used."""

    point_estimate: GibbsChain
    prediction: Prediction


@dataclass(frozen=True, eq=False)
class StandardizedProblem:
    """The input of a run.

    Attributes:
        values: Standardized data, with 0 at missing entries, (observations, features).
        is_observed: The entries to fit.
        is_target: The entries to predict.
        covariates: Standardized covariates, (coordinates, observations).
        loadings: Known loadings of the standardized features.
    """

    values: Floats
    is_observed: Bools
    is_target: Bools
    covariates: Floats | None
    loadings: Floats | None
    max_factors: int

    def select_rows(self, is_selected: Bools) -> StandardizedProblem:
        """Return the problem of these observations."""
        return replace(
            self,
            values=self.values[is_selected],
            is_observed=self.is_observed[is_selected],
            is_target=self.is_target[is_selected],
            covariates=None if self.covariates is None else self.covariates[:, is_selected],
        )


def run_stages(
    problem: StandardizedProblem,
    plan: ChainPlan,
    rng: Generator,
    report: Callable[[float], None],
    *,
    overcomplete: bool,
) -> list[Stage]:
    """Return the compact stage and, if `overcomplete` and there is room for more factors, the second stage."""
    chain = initialization.make_empty_chain(problem.values, problem.is_observed, problem.covariates, rng)
    run = _Run(chain, problem.is_target, plan.run_work, report)
    if problem.loadings is not None:
        initialization.set_known_factors(chain, problem.loadings)
        return [run.sample_stage(1.0)]
    initialization.grow_factors(chain, problem.max_factors, run.take_growth_sweep)
    if not overcomplete or len(chain.loadings) >= plan.overcomplete_count:
        return [run.sample_stage(1.0)]
    compact = run.sample_stage(_COMPACT_END)
    initialization.add_sparse_factors(chain, plan.overcomplete_count)
    return [compact, run.sample_stage(1.0)]


@dataclass(eq=False)
class _Run:
    chain: GibbsChain
    is_target: Bools
    work_limit: float
    report: Callable[[float], None]
    work: float = 0.0
    sweep_count: int = 0

    def take_growth_sweep(self) -> bool:
        """Sweep with every factor in use. Return whether the work allows another."""
        self.chain.sweep(samples_indicators=False)
        self._count_sweep()
        return self.sweep_count < _MIN_GROWTH_SWEEPS or self.work < _GROWTH_END * self.work_limit

    def sample_stage(self, end_fraction: float) -> Stage:
        """Sweep until `end_fraction` of the work is done, and average the sweeps after the burn-in."""
        chain, first_sweep, start_work = self.chain, self.sweep_count, self.work
        stage_work = max(end_fraction * self.work_limit - start_work, 1.0)
        sums = dict.fromkeys(_AVERAGED_FIELDS, np.float64(0))
        moments = np.zeros((2, np.count_nonzero(self.is_target)))
        target_indices = np.flatnonzero(self.is_target)
        target_columns = target_indices % self.is_target.shape[1]
        fraction, kept_count = 0.0, 0
        while fraction < 1:
            chain.sweep(samples_jointly=self.sweep_count % 2 == 0)
            self._count_sweep()
            sweep_count = self.sweep_count - first_sweep
            fraction = np.clip(
                (self.work - start_work) / stage_work, sweep_count / _MAX_SWEEPS, sweep_count / _MIN_SWEEPS
            )
            if fraction > _BURN_IN_FRACTION:
                kept_count += 1
                sums = {name: total + getattr(chain, name) for name, total in sums.items()}
                if len(target_columns):
                    means = (chain.scores @ chain.loadings).take(target_indices) + chain.offsets[target_columns]
                    moments[0] += means
                    moments[1] += means**2 + (1 / chain.noise_precisions)[target_columns]
        averages = {name: np.asarray(total / kept_count) for name, total in sums.items()}
        point_estimate = replace(chain, **averages | {"is_used": averages["is_used"] > 0.5})  # type: ignore[arg-type]
        return Stage(point_estimate, Prediction(*moments / kept_count))

    def _count_sweep(self) -> None:
        chain = self.chain
        use_count = np.count_nonzero(chain.is_used) / len(chain.values)
        self.work += estimate_sweep_work(chain.values.shape, len(chain.loadings), use_count, len(chain.usage.centers))
        self.sweep_count += 1
        self.report(self.work / self.work_limit)
