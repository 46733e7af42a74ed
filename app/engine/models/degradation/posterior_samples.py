"""Represents the model average by equally weighted parameter samples."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import logit, ndtri, softmax
from scipy.stats.qmc import Sobol

from app.core.arrays import Floats, Ints
from app.engine.models.degradation.candidates import Candidate, fit_basic_model, select_subsample
from app.engine.models.degradation.histories import Histories
from app.engine.models.degradation.model_specs import LARGE_ENTRY_COUNT, FixedParameters, MapFit
from app.engine.models.degradation.parameters import Parameters
from app.engine.models.degradation.sample_sizes import POPULATION_SAMPLE_COUNT
from app.engine.models.degradation.scaling import ScaledData
from app.engine.models.degradation.variance_calibration import INFLATION_GRID, compute_inflation_posterior
from app.engine.numerics.qmc import make_latin_hypercube

# With more entries the posterior is closer to the proposal distribution, so fewer proposals are needed.
_PROPOSAL_COUNT_RANGE = (64, 256)
_PROPOSAL_ENTRY_BUDGET = 40_000
_MIN_IMPORTANCE_SAMPLING_WEIGHT = 0.2
# Proposals are logistic, slightly wider than the Laplace approximation, because the posterior has heavier tails.
_PROPOSAL_SCALE = 0.7
# Enough for any number of samples and coordinates.
_SOBOL_POINTS = Sobol(32, scramble=False).random(512)


class PosteriorSamples(NamedTuple):
    """One model's parameter samples, the histories that it conditions on, and the variance inflation, (2, samples)."""

    parameters: Parameters
    histories: Histories
    inflation: Floats


def sample_posterior(
    candidates: list[Candidate], sample_count: int
) -> tuple[list[PosteriorSamples], list[PosteriorSamples]]:
    """Divide samples between the models by weight.

    Returns:
        `sample_count` samples for the units' forecasts, and `POPULATION_SAMPLE_COUNT` with a new unit's history.
    """
    weights = np.array([candidate.weight for candidate in candidates])
    counts = np.bincount(_resample(weights, sample_count), minlength=len(weights))
    population_counts = np.bincount(_resample(weights * (counts > 0), POPULATION_SAMPLE_COUNT), minlength=len(weights))
    components: list[PosteriorSamples] = []
    population: list[PosteriorSamples] = []
    for index in np.flatnonzero(counts):
        weight, fit, fitted_histories, histories = candidates[index]
        sample_parameters = _make_sampler(fit, fitted_histories, weight)
        # Each sample draws the virtual ages, and given those a unit's first reading is evidence of its rate.
        histories = replace(histories, start_variance=histories.start_variance * (histories.virtual_age == 0))
        inflation_probabilities = None
        if fit.parameters.extension:
            inflation_probabilities = compute_inflation_posterior(
                fitted_histories, fit.parameters, saturates=fit.spec.saturates
            )
        for samples, count, conditioning in (
            (components, int(counts[index]), histories),
            (population, int(population_counts[index]), histories.select_units(np.array([len(histories.lengths) - 1]))),
        ):
            inflation = np.zeros((2, count))
            if inflation_probabilities is not None:
                inflation = INFLATION_GRID[:, _resample(inflation_probabilities, count)]
            if count:
                age_scores = ndtri(make_latin_hypercube(count, 2)[::-1, 1])
                parameters = replace(sample_parameters(count), age_scores=age_scores)
                samples.append(PosteriorSamples(parameters, conditioning, inflation))
    return components, population


def sample_pilot_posterior(data: ScaledData, fixed: FixedParameters, sample_count: int) -> Parameters:
    """Return posterior samples of the basic model given a subsample, at a fraction of the cost of the average."""
    subsample = select_subsample(data.histories)
    return _make_sampler(fit_basic_model(data, fixed, subsample), subsample, 1)(sample_count)


def _make_sampler(fit: MapFit, histories: Histories, model_weight: float) -> Callable[[int], Parameters]:
    """Return a function that gives any number of posterior samples.

    It uses truncated importance sampling from antithetic Latin hypercube points. It uses the Laplace approximation
    itself on a large table, for a model of little weight, and for the extended model without Paris's law. That is
    fitted to short histories, where importance sampling gives long forecasts a Monte Carlo error of 10% or more.
    """
    spec, laplace = fit
    dimension = len(laplace.mode)

    def sample_laplace(count: int) -> Parameters:
        scores = ndtri(_make_sobol_hypercube(count, dimension))
        return spec.make_parameters(laplace.mode + scores @ laplace.covariance_sqrt.T)

    is_short_extended = spec.knot_times is not None and not spec.has_paris_law
    if len(histories) > LARGE_ENTRY_COUNT or model_weight < _MIN_IMPORTANCE_SAMPLING_WEIGHT or is_short_extended:
        return sample_laplace
    min_count, max_count = _PROPOSAL_COUNT_RANGE
    proposal_count = max(int(model_weight * min(max_count, _PROPOSAL_ENTRY_BUDGET // len(histories))), min_count)
    half = _make_sobol_hypercube(proposal_count // 2, dimension)
    uniforms = np.vstack([half, 1 - half])
    deviations = _PROPOSAL_SCALE * logit(uniforms) @ laplace.covariance_sqrt.T
    stretches = _compute_stretches(fit, deviations)
    points = laplace.mode + stretches * deviations
    log_weights = spec.log_posterior(histories, points) + np.log(stretches / (uniforms * (1 - uniforms))).sum(axis=1)
    # Truncating the largest weights keeps a few proposals from dominating when the proposal distribution fits badly.
    max_log_weight = np.sort(log_weights)[-int(np.sqrt(proposal_count) / 4)]
    weights = softmax(np.minimum(log_weights, max_log_weight))
    if "noise" in spec.names:
        # This stratifies the samples by the noise, which determines the life of a unit that is near the limit.
        order = np.argsort(points[:, spec.names.index("noise")])
        points, weights = points[order], weights[order]

    def resample_proposals(count: int) -> Parameters:
        samples = points[_resample(weights, count)]
        return spec.make_parameters(samples + (weights @ points - samples.mean(axis=0)))

    return resample_proposals


def _make_sobol_hypercube(point_count: int, dimension: int) -> Floats:
    """Return a midpoint Latin hypercube in the rank order of Sobol points, (point_count, dimension).

    With a few hundred points, the columns of `make_latin_hypercube` are correlated enough to narrow a B10 interval by
    an eighth.
    """
    ranks = _SOBOL_POINTS[:point_count, :dimension].argsort(axis=0).argsort(axis=0)
    return (ranks + 0.5) / point_count


def _compute_stretches(fit: MapFit, deviations: Floats) -> Floats:
    """Return factors for the proposals' deviations from the mode, (proposals, coordinates).

    The standard error of the mean rate and of a stress coefficient grows with the unit spread, which gives them the
    tails of a Student t distribution. The factors follow that dependence, which the Laplace approximation lacks.
    """
    names, mode = fit.spec.names, fit.parameters
    stretches = np.ones_like(deviations)
    if "unit_spread" in names:
        spread_fraction = mode.unit_spread**2 / (mode.unit_spread**2 + 1 / mode.shape)
        variance_ratio = 1 + spread_fraction * np.expm1(2 * deviations[:, names.index("unit_spread")].clip(-1, 1))
        is_location = [name.startswith(("mean_wear", "stress_time")) for name in names]
        stretches[:, is_location] = np.sqrt(variance_ratio)[:, None]
    return stretches


def _resample(weights: Floats, count: int) -> Ints:
    """Return `count` indices by systematic resampling at midpoints."""
    return np.asarray(np.searchsorted(np.cumsum(weights), (np.arange(count) + 0.5) / count * weights.sum()))
