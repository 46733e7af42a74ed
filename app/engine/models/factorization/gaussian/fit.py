"""The whole fit of a real-valued matrix: standardization, a pilot run with held-out entries, and the restarts."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import expit, ndtr, ndtri

from app.core.arrays import Floats
from app.core.errors import InvalidInputError, NonIdentifiableError
from app.core.progress import report_progress
from app.engine.data.matrix import DataMatrix
from app.engine.data.missing_codes import find_codes_in_measurements
from app.engine.models.factorization import restarts
from app.engine.models.factorization.gaussian.plan import ChainPlan, make_plan
from app.engine.models.factorization.gaussian.runs import Stage, StandardizedProblem, mix_predictions, run_stages
from app.engine.models.factorization.gaussian.sampler import GibbsChain
from app.engine.models.factorization.gaussian.standardization import Standardization
from app.engine.models.factorization.options import FactorizationOptions
from app.engine.models.factorization.result import GaussianFactorization, Imputation

MIN_OBSERVED_COUNT = 5
MAX_COORDINATES = 20
_VALIDATION_FRACTION = 0.1
# A factor that fewer observations use is not reported.
_MIN_USE_COUNT = 2
# The overcomplete factors are reported if they predict better by this many standard errors.
_SIGNIFICANT_Z_SCORE = 2.5
# Below this their weight in predictions is 2%, and they are not sampled.
_NEGLIGIBLE_Z_SCORE = -4
# The normal quantile counts as this many held-out entries in the width of intervals.
_NORMAL_PRIOR_COUNT = 100


class _Validation(NamedTuple):
    """The advantage of the overcomplete stage, in standard errors, and the half-width of intervals, in deviations."""

    z_score: float
    interval_multiplier: float


def validate_real_values(data: DataMatrix, options: FactorizationOptions) -> None:
    """Raise an error unless the Gaussian likelihood applies to `data` and `options`."""
    observed_counts = data.shape[0] - data.count_missing_by_column()
    if observed_counts.min() < MIN_OBSERVED_COUNT:
        column = int(observed_counts.argmin())
        raise NonIdentifiableError(
            "matrix",
            f"Column {column} ({data.labels[column]!r}) has {observed_counts[column]} observed entries, and the "
            f"Gaussian likelihood needs {MIN_OBSERVED_COUNT}. Remove it, or add observations.",
        )
    if isinstance(data.values, np.ndarray):
        advice = "That looks like a missing-value code. Send null for it; if it is a value, change the column's unit."
        data.reject_entries(find_codes_in_measurements(data.values).ravel(), advice)
    if data.covariates is not None:
        if len(data.covariates) > MAX_COORDINATES:
            detail = f"There are {len(data.covariates)} covariates, and the limit is {MAX_COORDINATES}. Send fewer."
            raise InvalidInputError("covariates", detail)
        if (is_constant := np.ptp(data.covariates, axis=1) == 0).any():
            raise InvalidInputError("covariates", f"Covariate {is_constant.argmax()} is constant. Remove it.")
    if options.loadings is not None and (is_zero := ~options.loadings.any(axis=1)).any():
        raise InvalidInputError(f"loadings/{is_zero.argmax()}", "Every loading of this factor is 0. Remove it.")


def fit_real_values(data: DataMatrix, options: FactorizationOptions) -> GaussianFactorization:
    """Fit the model of this package. Missing entries are predicted by averaging over both stages of all restarts."""
    standardization = Standardization.from_data(data)
    problem = standardization.make_problem(data, options)
    plan = make_plan(data, options)
    pilot_fraction = plan.pilot_row_fraction / (plan.restart_count + plan.pilot_row_fraction)
    validation = _run_pilot(problem, plan, restarts.make_generator(options.seed, 0), options.level, pilot_fraction)
    reports_overcomplete = validation.z_score > _SIGNIFICANT_Z_SCORE
    needs_overcomplete = reports_overcomplete or (problem.is_target.any() and validation.z_score > _NEGLIGIBLE_Z_SCORE)

    def run_restart(rng: Generator, report: restarts.ProgressReporter) -> list[Stage]:
        return run_stages(problem, plan, rng, report, overcomplete=bool(needs_overcomplete))

    runs = restarts.run_restarts(run_restart, options.seed, range(plan.restart_count), (pilot_fraction, 1.0))
    prediction = mix_predictions(
        [stage.prediction for stages in runs for stage in stages],
        [weight for stages in runs for weight in _get_stage_weights(stages, validation.z_score)],
    )
    half_widths = validation.interval_multiplier * prediction.std
    imputation = standardization.restore_imputation(data, prediction.mean + np.outer([0, -1, 1], half_widths))
    chains = [stages[-1 if reports_overcomplete else 0].point_estimate for stages in runs]
    return _summarize_factors(chains, standardization, imputation, options)


def _get_stage_weights(stages: list[Stage], z_score: float) -> list[float]:
    """Weight the stages by the probability that each predicts better, with a doubled standard error for caution."""
    return [1.0] if len(stages) == 1 else [float(ndtr(-z_score / 2)), float(ndtr(z_score / 2))]


def _run_pilot(
    problem: StandardizedProblem, plan: ChainPlan, rng: Generator, level: float, progress_fraction: float
) -> _Validation:
    """Run both stages with entries held out, to compare them and to calibrate the intervals."""
    if plan.pilot_row_fraction < 1:
        problem = problem.select_rows(rng.random(len(problem.values)) < plan.pilot_row_fraction)
        plan = plan._replace(run_work=plan.pilot_row_fraction * plan.run_work)
    is_held_out = problem.is_observed & (rng.random(problem.values.shape) < _VALIDATION_FRACTION)
    normal_multiplier = float(ndtri((1 + level) / 2))
    if not is_held_out.any():
        return _Validation(0.0, normal_multiplier)
    training = replace(problem, is_observed=problem.is_observed & ~is_held_out, is_target=is_held_out)
    stages = run_stages(
        training,
        plan,
        rng,
        lambda done: report_progress("validation", progress_fraction * min(done, 1)),
        overcomplete=True,
    )
    truth = problem.values[is_held_out]
    gains = (truth - stages[0].prediction.mean) ** 2 - (truth - stages[-1].prediction.mean) ** 2
    z_score = float(gains.sum() / np.sqrt(gains @ gains + 1e-300))
    prediction = mix_predictions([stage.prediction for stage in stages], _get_stage_weights(stages, z_score))
    multiplier = np.quantile(np.abs(truth - prediction.mean) / prediction.std, level, method="weibull")
    weight = len(truth) / (len(truth) + _NORMAL_PRIOR_COUNT)
    return _Validation(z_score, float(weight * multiplier + (1 - weight) * normal_multiplier))


def _summarize_factors(
    chains: list[GibbsChain], standardization: Standardization, imputation: Imputation, options: FactorizationOptions
) -> GaussianFactorization:
    """Report the restart with the median number of factors, in the data's units. The others give their stability."""
    if options.loadings is None:
        for chain in chains:
            chain.is_used &= chain.is_used.sum(axis=0) >= _MIN_USE_COUNT
    other_chains = sorted(chains, key=lambda chain: np.count_nonzero(chain.is_used.any(axis=0)))
    chain = other_chains.pop((len(chains) - 1) // 2)
    chain.sample_scores(adds_noise=False)
    explained = chain.scores.var(axis=0) * np.sum(chain.loadings**2, axis=1)
    explained_fraction = max(0.0, 1 - np.sum(chain.compute_residuals() ** 2) / np.sum(chain.values**2))
    shares = explained_fraction * explained / max(explained.sum(), 1e-300)

    stability = None
    if options.loadings is not None:
        factors, loadings = np.arange(len(shares)), options.loadings
        scores = chain.scores / np.maximum(np.linalg.norm(standardization.scale_loadings(loadings), axis=1), 1e-300)
    else:
        factors = np.argsort(-shares, kind="stable")[: np.count_nonzero(chain.is_used.any(axis=0))]
        scales = _compute_score_scales(chain)[factors]
        scores = chain.scores[:, factors] / scales + 0.0
        loadings = standardization.restore_loadings(chain.loadings[factors] * scales[:, None])
        stability = restarts.compute_stability(chain.loadings[factors], [other.loadings for other in other_chains])
    marks = standardization.restore_marks(chain.usage, factors)
    offsets = standardization.means + standardization.restore_loadings(chain.offsets)
    noise = standardization.restore_loadings(chain.noise_precisions**-0.5)
    mass = max(float(expit(chain.usage.weight_logits).sum()), 1 / len(scores))
    return GaussianFactorization(
        loadings=loadings,
        scores=scores,
        shares=shares[factors],
        stability=stability,
        imputation=imputation,
        outliers=np.argwhere(standardization.is_outlier),
        offsets=offsets,
        noise=noise,
        mass=mass,
        marks=marks,
    )


def _compute_score_scales(chain: GibbsChain) -> Floats:
    """Return divisors that give used scores a mean square of 1, and make each factor's largest loading positive."""
    mean_squares = np.sum(chain.scores**2, axis=0) / np.maximum(chain.is_used.sum(axis=0), 1)
    largest = np.take_along_axis(chain.loadings, np.abs(chain.loadings).argmax(axis=1, keepdims=True), axis=1)
    return np.asarray(np.copysign(np.sqrt(mean_squares), largest[:, 0]))
