"""Fits the candidate models, and weights them by their Laplace evidence."""

from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from app.core.arrays import Floats
from app.engine.models.degradation.histories import Histories
from app.engine.models.degradation.model_specs import LARGE_ENTRY_COUNT, FixedParameters, MapFit, ModelSpec
from app.engine.models.degradation.parameters import KNOT_COUNT
from app.engine.models.degradation.scaling import ScaledData

# The alternatives describe the long run. On a denser history they would fit short-range autocorrelation instead.
THINNED_LENGTH = 16
# Models are compared on about this many entries at most.
SUBSAMPLE_ENTRY_COUNT = 2000
# The prior odds that the unit spread is 0, and that the noise is 0.
_ZERO_PRIOR_ODDS = 0.5
# The prior odds of run-in, and of the extension. Those of saturation are 1: wear that slows may do so with age or with
# the wear itself.
_TERM_PRIOR_ODDS = 0.1
# Run-in and saturation make wear concave, so they are no candidates if the basic model has a greater exponent.
_MAX_RUN_IN_EXPONENT = 1.1
_MAX_SATURATION_EXPONENT = 0.9
# Run-in, Paris's law and mean reversion all relate a unit's early wear to its later rate. Shorter histories do not
# separate them, and the posterior has a ridge along which one reading can halve the long forecasts. If such histories
# are concave, the extended model has run-in only.
_MIN_SEPARATING_LENGTH = 8
# Occam's window (Madigan and Raftery 1994): this is subtracted from each model's weight relative to the best, so that
# a negligible model costs no forecast and leaves the average without a jump.
_NEGLIGIBLE_WEIGHT = 0.05


class InclusionProbabilities(NamedTuple):
    """Probabilities of a nonzero unit spread and noise within the basic model, of any other model, and of run-in."""

    unit_spread: float
    noise: float
    extended: float
    run_in: float


class Comparison(NamedTuple):
    """The fits of the candidate models to the same `histories`, with the basic model first."""

    histories: Histories
    fits: list[MapFit]

    @property
    def log_evidences(self) -> Floats:
        """The log of each model's prior odds × evidence."""
        return np.array([fit.laplace.log_evidence + _get_log_prior_odds(fit.spec) for fit in self.fits])

    @property
    def log_evidence(self) -> float:
        """The log evidence of the model average, up to a constant."""
        return float(logsumexp(self.log_evidences))

    @property
    def best_fit(self) -> MapFit:
        return self.fits[self.log_evidences.argmax()]

    def add_model(self, spec: ModelSpec, start: dict[str, float]) -> Comparison:
        """Fit another model from the coordinates `start`. It is omitted if its weight is negligible."""
        min_evidence = self.log_evidences.max() + np.log(_NEGLIGIBLE_WEIGHT) - _get_log_prior_odds(spec)
        fit = spec.fit_map_by_scoring(self.histories, start, min_evidence)
        return Comparison(self.histories, [*self.fits, fit]) if fit else self


class Candidate(NamedTuple):
    """A model's weight and fit, the histories that it was fitted to, and those that its forecasts condition on."""

    weight: float
    fit: MapFit
    fitted_histories: Histories
    histories: Histories


class ModelAverage(NamedTuple):
    """The models of nonzero weight. `basic_modes` start maximum likelihood, with noise and without."""

    candidates: list[Candidate]
    inclusion: InclusionProbabilities
    basic_modes: list[MapFit]


def select_subsample(histories: Histories) -> Histories:
    """Return the entries on which models are compared."""
    return histories.thin_entries(THINNED_LENGTH).subsample_units(SUBSAMPLE_ENTRY_COUNT)


def fit_basic_model(data: ScaledData, fixed: FixedParameters, histories: Histories) -> MapFit:
    """Fit the basic model to `histories`, which are a subset of `data`."""
    noise = None if fixed.noise is None else fixed.noise / abs(data.wear_unit)
    tested = data.histories.stress[:-1]
    spec = ModelSpec(fixed._replace(noise=noise), data.min_noise, np.array([tested.min(axis=0), tested.max(axis=0)]))
    return spec.fit_map(histories)


def compare_models(data: ScaledData, fixed: FixedParameters, previous: Comparison | None = None) -> Comparison:
    """Fit the basic model, its variants with an entry age, run-in or saturation, and the extension of the best.

    With `fixed` parameters, the only variants are those that correct an assumed start or age.

    Args:
        previous: A comparison on nearly the same data, whose run-in fit is the start of this one's.
    """
    histories = select_subsample(data.histories)
    basic = fit_basic_model(data, fixed, histories)
    exponent, largest_wear = basic.parameters.exponent[0], max(float(data.histories.wear.max()), 1)
    comparison = Comparison(histories, [basic])
    if histories.has_unknown_age.any() and fixed.exponent != 1:
        comparison = comparison.add_model(replace(basic.spec, has_entry_age=True), basic.coordinates)
    if (fixed.exponent or exponent < _MAX_RUN_IN_EXPONENT) and (data.start_is_assumed or not fixed.values):
        steady = replace(basic.spec, fixed=basic.spec.fixed._replace(exponent=fixed.exponent or 1), has_run_in=True)
        starts = [fit.coordinates for fit in (previous.fits if previous else []) if fit.spec.names == steady.names]
        # Otherwise the search starts near the basic model, so that it ends at once if there is no run-in.
        comparison = comparison.add_model(steady, starts[0] if starts else basic.coordinates | {"run_in_std": -4})
    if exponent < _MAX_SATURATION_EXPONENT and not fixed.values:
        saturating = replace(basic.spec, saturates=True, max_wear=largest_wear)
        # The search starts with half of the curvature in time, and half in wear.
        start = {"exponent": float(np.log(exponent)) / 2, "size_exponent": 0.5, "headroom": -1}
        comparison = comparison.add_model(saturating, basic.coordinates | start)
    if fixed.values:
        return comparison

    extended = _extend_model(comparison, data)
    return comparison.add_model(extended, comparison.best_fit.coordinates)


def average_models(data: ScaledData, comparison: Comparison) -> ModelAverage:
    """Refit the basic model to all entries, and weight it against the others."""
    histories, subsample = data.histories, comparison.histories
    pilot, *alternatives = comparison.fits
    log_evidences = comparison.log_evidences
    basic = pilot
    if len(histories) > len(subsample):
        basic = _refit_on_all_entries(pilot, histories)
        # The forecasts use the refit, so its excess loss on the subsample counts against the basic model.
        loss = pilot.log_likelihood(subsample) - basic.log_likelihood(subsample)
        log_evidences[0] -= max(0, loss - len(pilot.laplace.mode) / 2)
    weights = np.maximum(np.exp(log_evidences - log_evidences.max()) - _NEGLIGIBLE_WEIGHT, 0)
    weights /= weights.sum()
    thinned = histories.thin_entries(THINNED_LENGTH)
    candidates = [Candidate(weights[0], basic, histories, histories)]
    candidates += [Candidate(*pair, subsample, thinned) for pair in zip(weights[1:], alternatives, strict=True)]

    nested = _fit_nested_models(data, basic)
    inclusion = InclusionProbabilities(
        *_compute_inclusion(nested),
        extended=float(1 - weights[0]),
        run_in=min(float(weights @ [fit.spec.has_run_in for fit in comparison.fits]), 1),
    )
    modes = [fit for names, fit in nested.items() if "unit_spread" not in names]
    return ModelAverage([candidate for candidate in candidates if candidate.weight], inclusion, modes)


def estimate_subsample_inclusion(data: ScaledData, mode: MapFit) -> tuple[float, float]:
    """Return the probabilities of a nonzero unit spread and noise, given a subsample of a large table."""
    subsample = replace(data, histories=data.histories.subsample_units(SUBSAMPLE_ENTRY_COUNT))
    return _compute_inclusion(_fit_nested_models(subsample, mode.spec.fit_map(subsample.histories, mode)))


def _extend_model(comparison: Comparison, data: ScaledData) -> ModelSpec:
    """Return the best model so far with drifting rates, knots in the time exponent, and Paris's law."""
    histories, basic, best = comparison.histories, comparison.fits[0], comparison.best_fit.spec
    is_short = np.median(histories.lengths[histories.lengths > 0]) < _MIN_SEPARATING_LENGTH
    is_concave = basic.parameters.exponent[0] < _MAX_SATURATION_EXPONENT
    has_run_in = bool(best.has_run_in or (is_short and is_concave and not best.saturates))
    # Under stress, knots could match one group's inspections to another's, and give a spuriously precise coefficient.
    knot_count = 0 if histories.stress.size else KNOT_COUNT
    largest_wear = max(float(data.histories.wear.max()), 1)
    return replace(
        best,
        fixed=basic.spec.fixed,
        has_run_in=has_run_in,
        has_paris_law=not (has_run_in and is_short),
        has_reversion=not is_short,
        knot_times=np.quantile(histories.time, np.arange(1, knot_count + 1) / (knot_count + 1)),
        max_wear=best.max_wear or float(np.clip(data.failure_wear.max(), 2 * largest_wear, 10 * largest_wear)),
    )


def _get_log_prior_odds(spec: ModelSpec) -> float:
    return (spec.has_run_in + (spec.knot_times is not None)) * float(np.log(_TERM_PRIOR_ODDS))


def _refit_on_all_entries(fit: MapFit, histories: Histories) -> MapFit:
    """Refit, taking most Newton steps on a subsample if the table is large."""
    if len(histories) > LARGE_ENTRY_COUNT:
        fit = fit.spec.fit_map(histories.subsample_units(LARGE_ENTRY_COUNT), fit)
    return fit.spec.fit_map(histories, fit, tolerance=1)


def _fit_nested_models(data: ScaledData, basic: MapFit) -> dict[tuple[str, ...], MapFit]:
    """Return fits of the basic model by the names of its zero parameters. Both are 0 only if each may be."""
    if len(data.histories) > LARGE_ENTRY_COUNT:
        return {(): basic}
    names = [name for name in ("unit_spread", "noise") if name in basic.spec.names]
    if "noise" in names and data.find_noise_violations(0).any():
        names.remove("noise")
    fits: dict[tuple[str, ...], MapFit] = {(): basic}
    min_evidence = basic.laplace.log_evidence + np.log(_NEGLIGIBLE_WEIGHT)
    for subset in [*combinations(names, 1), *combinations(names, 2)]:
        if len(subset) == 1 or all(fits[name,].laplace.log_evidence > min_evidence for name in subset):
            fits[subset] = basic.spec.fix_at_zero(*subset).fit_map(data.histories, basic, tolerance=2)
    return fits


def _compute_inclusion(nested: dict[tuple[str, ...], MapFit]) -> tuple[float, float]:
    """Return the posterior probabilities of a nonzero unit spread and of a nonzero noise."""
    weights = softmax(
        [fit.laplace.log_evidence + len(names) * np.log(_ZERO_PRIOR_ODDS) for names, fit in nested.items()]
    )
    is_nonzero = [(fit.spec.fixed.unit_spread != 0, fit.spec.fixed.noise != 0) for fit in nested.values()]
    unit_spread, noise = np.minimum(weights @ np.array(is_nonzero), 1).tolist()
    return unit_spread, noise
