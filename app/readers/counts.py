"""Reads a table into the counts by feature that the species models take."""

from typing import Any

import numpy as np

from app.engine.data.observation_counts import ObservationCounts, make_class_indicators
from app.readers.limits import MAX_EXACT_INTEGER
from app.readers.options import Form
from app.readers.survey import Presences, Survey, open_survey
from app.readers.survey.options import SurveyOptions
from app.readers.survey.spectrum import read_spectrum
from app.readers.survey.vcf import VariantCalls


def read_counts(form: Form, max_bytes: int) -> dict[str, Any]:
    """Return the `data` of `/v1/tally`, with its `source`. Lists are NumPy arrays."""
    return count_survey(open_survey(SurveyOptions.from_form(form), max_bytes))


def count_survey(survey: Survey) -> dict[str, Any]:
    """Read an opened table into `data`, with its `source`."""
    if not survey.is_vcf and survey.options.layout == "spectrum":
        return read_spectrum(survey.table, survey.options)
    features = survey.read_variant_calls() if survey.is_vcf else survey.read_presences()
    return summarize_features(features) | {"source": features.source}


def summarize_features(features: Presences | VariantCalls) -> dict[str, Any]:
    """Return the incidences and totals, and how the features of each frequency are spread over the observations."""
    incidences = features.incidences
    data = {"observations": features.observation_count, "labels": features.labels, "incidences": incidences}
    if (totals := features.totals) is not None:
        are_integers = totals.max(initial=0) < MAX_EXACT_INTEGER and (totals % 1 == 0).all()
        data["totals"] = totals.astype(np.int64) if are_integers else totals
    is_list = isinstance(features, Presences) and features.matrix is None
    if features.observation_count > 1 and not is_list:
        class_indicators = make_class_indicators(incidences, features.observation_count)
        class_counts = features.count_features_by_observation(class_indicators)
        data["by_observation"] = vars(ObservationCounts.from_class_counts(class_counts))
    return data
