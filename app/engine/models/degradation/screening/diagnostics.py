"""Case-deletion diagnostics, which find the outliers and renewals that the fitted model makes probable.

A hypothesis's posterior odds are its prior odds times the ratio of the maximum posterior densities with and without it.
That needs a refit, because one bad reading in a small table inflates the fitted variances until it looks ordinary. One
Newton step from the fit (Cook 1986) selects the hypotheses that are worth a refit.
"""

from typing import NamedTuple

import numpy as np

from app.core.arrays import Bools, Floats, Ints
from app.engine.models.degradation.histories import Histories
from app.engine.models.degradation.model_specs import MapFit
from app.engine.models.degradation.screening.contamination import OUTLIER_PROBABILITY, RENEWAL_PROBABILITY

# With a lower bound, real readings that the model fits poorly would be labeled in some tables and not in similar ones.
_MIN_LOG_ODDS = np.log(5)
_SHORTLIST_LENGTH = 3
# One step understates the gain of a refit by up to about this factor, and by more in a table of under 50 entries.
_REFIT_GAIN_FACTOR = 4.5
# An entry hardly moves the forecasts if that step gains less than this for each entry of the table.
_MIN_INFLUENCE = 0.003


class Label(NamedTuple):
    """An entry of the `Cycles` that is an outlier, or else the first after a renewal."""

    entry: int
    is_renewal: bool


def find_missed_label(histories: Histories, fit: MapFit, outlier_log_densities: Floats) -> Label | None:
    """Return a probable outlier or renewal that influences the fit, or None.

    Args:
        histories: Those to which `fit` was fitted.
        outlier_log_densities: The log density of each entry's wear as an outlier, (entries,).
    """
    outlier_terms = np.log(OUTLIER_PROBABILITY) + outlier_log_densities
    scores = fit.compute_entry_scores(histories)
    surprises = _approximate_log_odds(fit, -scores, outlier_terms, len(histories))
    shortlist = np.argsort(-surprises)[:_SHORTLIST_LENGTH]
    shortlist = shortlist[surprises[shortlist] > np.log(OUTLIER_PROBABILITY)]

    # An entry may be improbable because its predecessor is wrong. A cycle keeps the entry that gave it its age.
    outliers = np.union1d(shortlist, shortlist[histories.step[shortlist] > 0] - 1)
    unit = histories.unit[outliers]
    outliers = outliers[(histories.lengths[unit] > 1) & (histories.time[outliers] != histories.virtual_age[unit])]
    renewals = shortlist[_is_possible_renewal(histories, shortlist)]
    entries = np.append(outliers, renewals)
    # After a renewal, the wear is uniform up to that of the previous reading.
    terms = np.append(outlier_terms[outliers], np.log(RENEWAL_PROBABILITY / histories.previous_wear[renewals]))
    changes = np.vstack([_compute_deletion_changes(histories, fit, scores, outliers), -scores[renewals]])
    log_odds = _approximate_log_odds(fit, changes, terms, len(histories))
    for index in np.argsort(-log_odds)[: np.count_nonzero(log_odds > _MIN_LOG_ODDS)]:
        entry, is_renewal = entries[index], bool(index >= len(outliers))
        # A refit can only raise the odds.
        if (
            changes[index, 0] + terms[index] > _MIN_LOG_ODDS
            or _refit_without_entry(histories, fit, entry, is_renewal=is_renewal) + terms[index] > _MIN_LOG_ODDS
        ):
            return Label(int(histories.source[entry]), is_renewal)
    return None


def _approximate_log_odds(fit: MapFit, changes: Floats, terms: Floats, entry_count: int) -> Floats:
    """Return generous log odds from changes in the log likelihood and in its gradient, (cases, 1 + coordinates)."""
    gradients = changes[:, 1:]
    gains = np.vecdot(gradients @ fit.laplace.covariance, gradients) / 2
    factor = _REFIT_GAIN_FACTOR * max(50 / entry_count, 1)
    log_odds: Floats = changes[:, 0] + terms + factor * gains
    log_odds[~(gains > _MIN_INFLUENCE * entry_count)] = -np.inf
    return log_odds


def _refit_without_entry(histories: Histories, fit: MapFit, entry: int, *, is_renewal: bool) -> float:
    """Return the increase in the maximum log posterior. The entries after a renewal are omitted from both fits."""
    indices = np.arange(len(histories))
    is_kept = ~(is_renewal & (histories.unit == histories.unit[entry]) & (indices > entry))
    before = fit.laplace.log_density if is_kept.all() else fit.maximize_log_posterior(histories.select_entries(is_kept))
    return fit.maximize_log_posterior(histories.select_entries(is_kept & (indices != entry))) - before


def _compute_deletion_changes(histories: Histories, fit: MapFit, scores: Floats, entries: Ints) -> Floats:
    """Return the change in the sum of `scores` from deleting each of `entries`."""
    units = histories.unit[entries]
    changes = -((histories.unit == units[:, None]) @ scores)
    if len(entries):
        copies = histories.select_units(units)
        copies = copies.select_entries(copies.step != histories.step[entries][copies.unit])
        np.add.at(changes, copies.unit, fit.compute_entry_scores(copies))
    return np.asarray(changes)


def _is_possible_renewal(histories: Histories, entries: Ints) -> Bools:
    """Test whether each entry shows no increase, and a wear that its unit had by twice the interval's length."""
    is_possible = []
    for entry in entries:
        earlier = slice(entry - histories.step[entry], entry + 1)
        duration = histories.time[entry] - histories.previous_time[entry]
        max_wear = np.interp(2 * duration, histories.previous_time[earlier], histories.previous_wear[earlier])
        is_possible.append(bool(0 < histories.wear[entry] <= min(max_wear, histories.previous_wear[entry])))
    return np.array(is_possible, dtype=bool)
