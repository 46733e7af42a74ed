"""Labels outliers, renewals and atypical units, alternating with the fit (iterated conditional modes; Besag 1986)."""

from typing import NamedTuple, Self

import numpy as np

from app.engine.data.inspections import Inspections
from app.engine.models.degradation.candidates import Comparison, compare_models
from app.engine.models.degradation.maximum_likelihood import MIN_ENTRY_COUNT
from app.engine.models.degradation.options import WearOptions
from app.engine.models.degradation.preparation import PreparedData, prepare_data, prepare_screened_data
from app.engine.models.degradation.rate_mixture import RateMixture, fit_rate_mixture
from app.engine.models.degradation.scaling import ScaledData
from app.engine.models.degradation.screening.contamination import OutlierDistribution
from app.engine.models.degradation.screening.diagnostics import Label, find_missed_label
from app.engine.models.degradation.screening.labels import Screening

# This bounds the work, since each label that the screening missed costs one more fit.
_MAX_ADDED_LABELS = 3


class Classification(NamedTuple):
    """The labeled data, the atypical units if there are any, the data of the others, and the models of those."""

    prepared: PreparedData
    mixture: RateMixture | None
    typical: ScaledData
    comparison: Comparison

    @classmethod
    def from_prepared(cls, prepared: PreparedData, options: WearOptions, previous: Comparison | None = None) -> Self:
        mixture = fit_rate_mixture(prepared.scaled, options.fixed)
        typical = mixture.typical if mixture else prepared.scaled
        return cls(prepared, mixture, typical, compare_models(typical, options.fixed, previous))


def classify_and_fit(data: Inspections, options: WearOptions) -> Classification:
    """Start from the screening's labels, and add those that the fitted model makes probable, one at a time."""
    result = Classification.from_prepared(prepare_data(data, options), options)
    for _ in range(_MAX_ADDED_LABELS if options.screen_readings else 0):
        if (label := _find_missed_label(data, result)) is None:
            break
        screening = _add_label(result.prepared, label)
        prepared = prepare_screened_data(data, options, result.prepared.direction, screening)
        result = Classification.from_prepared(prepared, options, result.comparison)
    return result


def _find_missed_label(data: Inspections, current: Classification) -> Label | None:
    histories = current.comparison.histories
    if len(histories) <= MIN_ENTRY_COUNT:
        return None
    readings = current.prepared.cycles.reading[histories.source]
    log_densities = OutlierDistribution.from_readings(data.reading).log_density(readings)
    log_densities += np.log(abs(current.typical.wear_unit))
    # Replicates confirm each other.
    log_densities[histories.replicate_count > 1] = -np.inf
    return find_missed_label(histories, current.comparison.best_fit, log_densities)


def _add_label(prepared: PreparedData, label: Label) -> Screening:
    screening, cycles, entry = prepared.screening, prepared.cycles, label.entry
    rows = cycles.rows[cycles.row_offsets[entry] : cycles.row_offsets[entry + 1]]
    is_outlier, is_renewal = screening.is_outlier.copy(), screening.is_renewal.copy()
    if label.is_renewal:
        is_renewal[rows[0]] = True
    else:
        is_outlier[rows] = True
    return Screening(screening.order, is_outlier, is_renewal)
