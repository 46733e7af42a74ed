"""Accuracy and coverage probability of /v1/forecast on real surveys, forecast from random subsamples.

    python -m benchmarks.forecast DIRECTORY [--repeats 100] [--fraction 0.25] [--seed 0]

DIRECTORY has a file NAME.csv or NAME.csv.gz for each survey, with the columns observation, feature and count.
An observation with no feature has one row with a blank feature.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from threadpoolctl import threadpool_limits

from app.core.arrays import Array
from app.engine.data.frequency_counts import FrequencyCounts
from app.engine.data.species_sample import SpeciesSample
from app.engine.models.species.estimated_predictive import build_estimated_predictive
from app.engine.models.species.richness import compute_chao_bound
from benchmarks.communities import make_abundance_sample, make_incidence_sample

LEVEL = 0.95


def list_surveys(directory: Path) -> list[Path]:
    """Return the files NAME.csv and NAME.csv.gz, or exit if there is none."""
    paths = [path for path in sorted(directory.iterdir()) if path.suffixes in ([".csv"], [".csv", ".gz"])]
    if not paths:
        raise SystemExit(f"{directory} has no .csv or .csv.gz file.")
    return paths


def read_survey(path: Path) -> Array:
    """Return a sparse matrix of counts; shape (observations, features)."""
    table = pd.read_csv(path)
    rows, observations = pd.factorize(table["observation"])
    columns, features = pd.factorize(table["feature"])
    has_feature = columns >= 0
    counts = table["count"].to_numpy()[has_feature].astype(np.int64)
    return csr_array((counts, (rows[has_feature], columns[has_feature])), shape=(len(observations), len(features)))


def extrapolate_chao(counts: FrequencyCounts, additional_size: int) -> float:
    """Return f₀ (1 − (1 − f₁/(f₁ + M f₀))^m), the extrapolation of Chao et al. (2014), for either unit."""
    unseen_count, singletons = compute_chao_bound(counts) - counts.feature_count, counts.singleton_count
    if not unseen_count:
        return 0.0
    return unseen_count * (1 - (1 - singletons / (singletons + counts.sample_size * unseen_count)) ** additional_size)


def compute_interval_score(low: float, high: float, truth: float) -> float:
    """Return the width plus a penalty for a miss (Gneiting and Raftery 2007)."""
    return high - low + 2 / (1 - LEVEL) * max(low - truth, truth - high, 0)


def score_forecast(sample: SpeciesSample, additional_size: int, new_frequencies: Array) -> dict[str, float]:
    """Compare a forecast with `new_frequencies`, the future frequency of each feature that `sample` lacks."""
    predictive, truth = build_estimated_predictive(sample), np.count_nonzero(new_frequencies)
    (mean,), (_, (low,), (high,)) = predictive.predict_new_features(np.array([additional_size]), LEVEL)
    scores = {
        "covered": float(low <= truth <= high),
        "error": abs(mean - truth),
        "Chao's error": abs(extrapolate_chao(sample.counts, additional_size) - truth),
        "interval score": compute_interval_score(low, high, truth),
    }
    frequencies = np.array([1, 2])
    _, (_, lows, highs) = predictive.predict_spectrum(np.full(2, additional_size), frequencies, LEVEL)
    for frequency, low, high in zip(frequencies, lows, highs, strict=True):
        scores[f"covered, r = {frequency}"] = float(low <= np.count_nonzero(new_frequencies == frequency) <= high)
    return scores


def draw_subsamples(
    rng: np.random.Generator, counts: Array, fraction: float
) -> Iterator[tuple[str, SpeciesSample, int, Array]]:
    """Yield a design's name, a subsample, the remaining size, and the frequencies of the features that it lacks."""
    observation_count, totals, incidences = counts.shape[0], counts.sum(axis=0), (counts > 0).sum(axis=0)
    size = max(round(fraction * observation_count), 2)
    presences = counts[rng.permutation(observation_count)[:size]] > 0
    sample, new_frequencies = make_incidence_sample(presences), incidences[presences.sum(axis=0) == 0]
    yield "tally", sample, observation_count - size, new_frequencies
    yield "incidences alone", SpeciesSample(sample.counts), observation_count - size, new_frequencies
    if counts.max() > 1:
        subtotals = rng.multivariate_hypergeometric(totals, round(fraction * totals.sum()))
        yield "individuals", make_abundance_sample(subtotals), totals.sum() - subtotals.sum(), totals[subtotals == 0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--repeats", type=int, default=100, help="random subsamples of each survey")
    parser.add_argument("--fraction", type=float, default=0.25, help="the fraction of a survey in a subsample")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    paths = list_surveys(arguments.directory)
    rng = np.random.default_rng(arguments.seed)
    results = pd.DataFrame(
        {"design": design, "survey": path.name.partition(".")[0]} | score_forecast(sample, size, new_frequencies)
        for path, counts in zip(paths, map(read_survey, paths), strict=True)
        for _ in range(arguments.repeats)
        for design, sample, size, new_frequencies in draw_subsamples(rng, counts, arguments.fraction)
        if sample.find_identifiability_error() is None
    )
    for design, rows in results.groupby("design", sort=False):
        means = rows.groupby("survey").mean(numeric_only=True)
        error_ratio = np.exp(np.log(means["error"] / means["Chao's error"]).mean())
        print(f"From {design}:\n{means.round(2).to_string()}")
        print(means.filter(like="covered").agg(["mean", "min"]).round(3).to_string())
        print(f"Error over Chao's, in the geometric mean: {error_ratio:.2f}\n")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
