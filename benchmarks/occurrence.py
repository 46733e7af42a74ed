"""Compares /v1/occurrence with a kernel smoother and a random forest, on splits of real surveys.

    python -m benchmarks.occurrence DIRECTORY [--wide TABLE COVARIATE...] [--forest CACHE] [--only NAME...] [--blocks]
    python -m benchmarks.occurrence DIRECTORY --speed NAME

DIRECTORY has NAME.csv.gz, with the columns observation and feature, and NAME.places.csv, with the covariates of each
observation. A --wide table has one row per observation, with its name first. The forest needs scikit-learn.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from scipy.stats import spearmanr
from threadpoolctl import threadpool_limits

from app.engine.data.presences import PresenceData
from app.engine.models.occurrence.grid import make_default_points
from app.engine.models.occurrence.model import OccurrenceModel, OccurrenceOptions
from benchmarks.timing import Client, describe_machine, print_table, run_single_core_server

# The constants of the ensemble were chosen on these surveys, so their results are optimistic.
TUNING_SURVEYS = {"atlantic_amphibians", "kelp_forest", "nemcicky_herbs", "yushan_birds"}


def read_long_survey(directory, name):
    covariates = pd.read_csv(directory / f"{name}.places.csv", index_col=0)
    records = pd.read_csv(directory / f"{name}.csv.gz")
    counts = pd.crosstab(records["observation"], records["feature"]).reindex(covariates.index, fill_value=0)
    return counts.to_numpy() > 0, covariates.to_numpy(dtype=float)


def read_wide_survey(path, *covariate_names):
    table, names = pd.read_csv(path, index_col=0), list(covariate_names)
    return table.drop(columns=names).to_numpy() > 0, table[names].to_numpy(dtype=float)


def build_data(presences, covariates):
    return PresenceData.from_indices(*np.nonzero(presences), covariates.T.copy(), [""] * presences.shape[1])


def fit_ensemble(presences, covariates, points):
    return OccurrenceModel().fit(build_data(presences, covariates), OccurrenceOptions(points.T.copy()))


def compute_log_loss(probabilities, presences):
    return -np.log(np.where(presences, probabilities, 1 - probabilities).clip(1e-6)).sum()


def estimate_frequencies(presences):
    return (presences.sum(axis=0) + 0.5) / (len(presences) + 1)


def predict_with_smoother(presences, covariates, points):
    """Use a Gaussian kernel, with its bandwidth, shrinkage and coordinate scaling selected by leave-one-out."""
    loo_frequencies = (presences.sum(axis=0) - presences + 0.5) / len(presences)
    is_scored = presences.sum(axis=0) > presences
    candidates = []
    for scale in (covariates.std(axis=0), covariates.std(axis=0).max()):
        squares = cdist(covariates / scale, covariates / scale, "sqeuclidean")
        np.fill_diagonal(squares, np.inf)
        for bandwidth in np.geomspace(0.02, 4, 18):
            weights = np.exp(-squares / (2 * bandwidth**2))
            sums, totals = weights @ presences, weights.sum(axis=1, keepdims=True)
            for shrinkage in (0.05, 0.25, 1, 4, 16):
                probabilities = (sums + shrinkage * loo_frequencies) / (totals + shrinkage)
                loss = compute_log_loss(probabilities[is_scored], presences[is_scored])
                candidates.append((loss, scale * bandwidth, shrinkage))
    _, bandwidths, shrinkage = min(candidates, key=lambda candidate: candidate[0])
    weights = np.exp(-cdist(points / bandwidths, covariates / bandwidths, "sqeuclidean") / 2)
    sums = weights @ presences + shrinkage * estimate_frequencies(presences)
    return sums / (weights.sum(axis=1, keepdims=True) + shrinkage)


def predict_with_forest(presences, covariates, points):
    """Use one forest for all features, with slight shrinkage so that no probability is 0."""
    from sklearn.ensemble import RandomForestRegressor

    forest = RandomForestRegressor(100, min_samples_leaf=3, max_features="sqrt", random_state=0)
    return 0.95 * forest.fit(covariates, presences * 1.0).predict(points) + 0.05 * estimate_frequencies(presences)


def split_at_random(rng, covariates):
    return np.array_split(rng.permutation(len(covariates)), 2)


def split_by_block(rng, covariates):
    """Hold out the 35% of the observations that are nearest to a random one."""
    scores = covariates / covariates.std(axis=0)
    distances = np.linalg.norm(scores - scores[rng.integers(len(scores))], axis=1)
    is_test = distances <= np.quantile(distances, 0.35)
    return np.flatnonzero(~is_test), np.flatnonzero(is_test)


def evaluate_split(presences, covariates, split, seed, forest_losses, cache_key):
    """Score the features that occur in the training set."""
    rng = np.random.default_rng(seed)
    training, test = split(rng, covariates)
    is_observed = presences[training].any(axis=0)
    training_presences, outcomes = presences[training][:, is_observed], presences[test][:, is_observed]
    new_counts = presences[test][:, ~is_observed].sum(axis=1)
    inputs = training_presences, covariates[training], covariates[test]
    shuffled = rng.permutation(covariates)
    fit, shuffled_fit = fit_ensemble(*inputs), fit_ensemble(training_presences, shuffled[training], shuffled[test])
    if forest_losses is not None and cache_key not in forest_losses:
        forest_losses[cache_key] = compute_log_loss(predict_with_forest(*inputs), outcomes)
    baseline_loss = compute_log_loss(estimate_frequencies(training_presences), outcomes)
    return {
        "levy": 100 - 100 * compute_log_loss(fit.probabilities, outcomes) / baseline_loss,
        "smoother": 100 - 100 * compute_log_loss(predict_with_smoother(*inputs), outcomes) / baseline_loss,
        "forest": 100 - 100 * (forest_losses or {}).get(cache_key, np.nan) / baseline_loss,
        "gain": 100 * fit.estimates.gain,
        "shuffled": 100 - 100 * compute_log_loss(shuffled_fit.probabilities, outcomes) / baseline_loss,
        "shuffled gain": 100 * shuffled_fit.estimates.gain,
        "new: rank": spearmanr(fit.estimates.new_features, new_counts).statistic if np.ptp(new_counts) else np.nan,
        "new: expected": fit.estimates.new_features.mean(),
        "new: observed": new_counts.mean(),
    }


def compare_methods(surveys, split, split_count, cache_path):
    forest_losses = None
    if cache_path:
        forest_losses = json.loads(cache_path.read_text()) if cache_path.exists() else {}
    results = pd.DataFrame(
        {"survey": name} | evaluate_split(*survey, split, seed, forest_losses, f"{name} {split.__name__} {seed}")
        for name, survey in surveys.items()
        for seed in range(split_count)
    )
    if cache_path:
        cache_path.write_text(json.dumps(forest_losses))
    for is_tuning, rows in results.groupby(results["survey"].isin(TUNING_SURVEYS)):
        means = rows.groupby("survey").mean()
        means.loc["mean"] = means.mean()
        means.insert(2, "ratio", means["levy"] / means["smoother"])
        title = "Used in tuning" if is_tuning else "Held out"
        print(f"\n{title}: % reduction in log loss\n{means.round(2).to_string()}")


def measure_speed(presences, covariates):
    """Print CPU seconds. The larger inputs repeat the features, or the observations with jittered covariates."""
    rng, points = np.random.default_rng(0), make_default_points(build_data(presences, covariates)).T
    repeated = np.tile(covariates, (10, 1))
    jittered = repeated + rng.normal(0, covariates.std(axis=0) / 50, repeated.shape)
    larger_surveys = [(np.tile(presences, (10, 1)), jittered), (np.tile(presences, 10), covariates)]
    rows = []
    for survey in [(presences, covariates)] * 3 + larger_surveys:
        start = time.process_time()
        fit_ensemble(*survey, points)
        rows.append(["engine", *survey[0].shape, time.process_time() - start])
    rows[:3] = [min(rows[:3])]
    row, column = (indices.tolist() for indices in np.nonzero(presences))
    body = {"data": {"observations": len(presences), "row": row, "column": column, "covariates": covariates.tolist()}}
    with run_single_core_server() as server:
        client = Client(server)
        client.send_request("/v1/occurrence", body)
        for format_name in ("json", "arrow", "csv"):
            start = server.get_cpu_seconds()
            client.send_request(f"/v1/occurrence?format={format_name}", body)
            rows.append([format_name, *presences.shape, server.get_cpu_seconds() - start])
    header = ["interface", "observations", "features", "seconds", "ratio"]
    print_table(describe_machine(), header, [[*row, row[-1] / rows[0][-1]] for row in rows])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--wide", nargs="+", action="append", default=[], metavar=("TABLE", "COVARIATE"))
    parser.add_argument("--only", nargs="+", metavar="NAME", help="surveys in the directory; by default all")
    parser.add_argument("--halves", type=int, default=20, help="the number of random splits of each survey")
    parser.add_argument("--blocks", action="store_true", help="hold out a compact block instead of a random half")
    parser.add_argument("--forest", type=Path, metavar="CACHE", help="also run the forest, and cache its losses here")
    parser.add_argument("--speed", metavar="NAME", help="time this survey instead")
    arguments = parser.parse_args()
    if arguments.speed:
        return measure_speed(*read_long_survey(arguments.directory, arguments.speed))
    names = arguments.only or sorted(path.name.split(".")[0] for path in arguments.directory.glob("*.places.csv"))
    surveys = {name: read_long_survey(arguments.directory, name) for name in names}
    surveys |= {Path(table[0]).stem: read_wide_survey(*table) for table in arguments.wide}
    split = split_by_block if arguments.blocks else split_at_random
    return compare_methods(surveys, split, arguments.halves, arguments.forest)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
