"""Accuracy and CPU time of the count factorization.

python -m benchmarks.factorization signatures COUNTS [TRUTH]      # CSV files with features in rows
python -m benchmarks.factorization surveys TABLE ... [--splits N] # CSV files of counts, with observations in rows
python -m benchmarks.factorization ranks
python -m benchmarks.factorization scaling
python -m benchmarks.factorization restarts                       # needs idle cores
"""

import argparse
import operator
import time
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from sklearn.decomposition import NMF, LatentDirichletAllocation, non_negative_factorization
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from app.core.parallel import task_runner
from app.engine.data.matrix import DataMatrix
from app.engine.models.factorization.model import FactorizationModel
from app.engine.models.factorization.options import FactorizationOptions
from app.engine.models.factorization.restarts import match_factors
from benchmarks.timing import print_table
from tests.support.count_matrices import compute_composite_score, simulate_counts

PEER_RANKS = (2, 4, 8, 16, 32)
MAX_SURVEY_FEATURES = 500


def measure_cpu_time(function, *arguments):
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def fit_counts(counts, seed=1):
    data = DataMatrix(counts, [str(column) for column in range(counts.shape[1])])
    return FactorizationModel().fit(data, FactorizationOptions("negative_binomial", seed))


def benchmark_signatures(counts_path, truth_path=None):
    """Report the composite score for two seeds, and the agreement of their factors."""
    counts = pd.read_csv(counts_path, index_col=0)
    truth = truth_path and pd.read_csv(truth_path, index_col=0).loc[counts.index].to_numpy().T
    fits = [measure_cpu_time(fit_counts, counts.to_numpy(float).T, seed) for seed in (1, 2)]
    rows = []
    for (fit, seconds), (other_fit, _) in permutations(fits):
        factors, _, similarities = match_factors(fit.loadings, other_fit.loadings)
        matched, is_stable = factors[similarities >= 0.9], fit.stability >= 0.9
        score = compute_composite_score(fit.loadings, truth) if truth_path else np.nan
        agreement = [len(matched), fit.shares[matched].sum(), int(is_stable.sum()), int(is_stable[matched].sum())]
        rows.append([len(fit.loadings), score, *agreement, seconds])
    header = ["factors", "score", "matched", "their share", "stable", "stable and matched", "CPU s"]
    print_table(Path(counts_path).name, header, rows)


def benchmark_ranks():
    rows = []
    for factor_count, dispersion in zip((1, 2, 5, 10, 15, 20, 25, 30), (10, None) * 4, strict=True):
        counts, loadings, _ = simulate_counts(factor_count, (500, 96), total_shape=4, dispersion=dispersion, seed=2027)
        fit, seconds = measure_cpu_time(fit_counts, counts)
        rows.append([factor_count, len(fit.loadings), compute_composite_score(fit.loadings, loadings), seconds])
    print_table("Planted ranks, 500 × 96", ["planted", "found", "score", "CPU s"], rows)


def benchmark_scaling():
    rows = []
    for shape, settings in (
        ((1000, 96), {"dispersion": 30}),
        ((10_000, 96), {"dispersion": 30}),
        ((20_000, 2000), {"mean_total": 44, "concentration": 0.05}),
    ):
        counts, loadings, _ = simulate_counts(20, shape, seed=2027, **settings)
        counts = csr_array(counts) if shape[1] > 1000 else counts
        tracemalloc.start()
        fit, seconds = measure_cpu_time(fit_counts, counts)
        peak_megabytes = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        rows.append([str(shape), compute_composite_score(fit.loadings, loadings), seconds, peak_megabytes])
    print_table("20 planted factors", ["shape", "score", "CPU s", "peak MB"], rows)


def benchmark_restarts():
    """Compare restarts in sequence with restarts on four threads, as the server runs them on idle cores."""
    rows = []
    with ThreadPoolExecutor(4) as executor:
        for factor_count, shape in (4, (60, 30)), (20, (1000, 96)):
            counts = simulate_counts(factor_count, shape, dispersion=30, seed=2027).counts
            times = []
            for runner in None, lambda tasks: list(executor.map(operator.call, tasks)):
                start = time.perf_counter()
                with task_runner.set(runner):
                    _, cpu_seconds = measure_cpu_time(fit_counts, counts)
                times.append([time.perf_counter() - start, cpu_seconds])
            rows.append([str(shape), *np.divide(times[1], times[0])])
    print_table("Parallel ÷ sequential restarts", ["shape", "elapsed time", "CPU time"], rows)


def sample_held_out_mask(shape, rng):
    """Hide a random half of the features in a third of the observations."""
    return np.outer(rng.permutation(shape[0]) < shape[0] / 3, rng.permutation(shape[1]) < shape[1] / 2)


def compute_log_loss(fitted, counts, is_held_out):
    """Return the mean over observations of −log p per held-out individual, with 1% of the pooled profile mixed in."""
    rows, columns = is_held_out.any(axis=1), is_held_out.any(axis=0)
    pooled = counts[~rows][:, columns].sum(axis=0) + 0.5
    pooled /= pooled.sum()
    profiles = fitted[rows][:, columns] + 1e-9 * pooled
    profiles /= profiles.sum(axis=1, keepdims=True)
    held_out = counts[rows][:, columns]
    losses, totals = -(held_out * np.log(0.99 * profiles + 0.01 * pooled)).sum(axis=1), held_out.sum(axis=1)
    return float(np.mean(losses[totals > 0] / totals[totals > 0]))


def predict_with_nmf(counts, is_held_out, rank):
    rows, columns = is_held_out.any(axis=1), is_held_out.any(axis=0)
    settings = {"n_components": rank, "beta_loss": "kullback-leibler", "solver": "mu"}
    loadings = NMF(init="nndsvda", random_state=0, **settings).fit(counts[~rows]).components_
    scores, _, _ = non_negative_factorization(counts[:, ~columns], H=loadings[:, ~columns], update_H=False, **settings)
    return scores @ loadings


def predict_with_lda(counts, is_held_out, rank):
    model = LatentDirichletAllocation(rank, max_iter=50, random_state=0).fit(counts[~is_held_out.any(axis=1)])
    return model.transform(counts * ~is_held_out) @ (model.components_ / model.components_.sum(axis=1, keepdims=True))


def search_rank(predict, counts, is_held_out, rng):
    """Choose the rank on a validation split of the complete observations, then refit."""
    training = counts[~is_held_out.any(axis=1)]
    is_validation = sample_held_out_mask(training.shape, rng)
    ranks = [rank for rank in PEER_RANKS if rank <= min(len(training) // 2, training.shape[1])]
    losses = [compute_log_loss(predict(training, is_validation, rank), training, is_validation) for rank in ranks]
    rank = ranks[np.argmin(losses)]
    return predict(counts, is_held_out, rank), rank


def evaluate_split(counts, seed):
    """Return the log loss of the pooled profile, and then the rank, log loss and CPU time of each method."""
    rng = np.random.default_rng(seed)
    is_held_out = sample_held_out_mask(counts.shape, rng)
    fit, seconds = measure_cpu_time(fit_counts, np.where(is_held_out, np.nan, counts))
    predicted = np.zeros(counts.shape)
    predicted[is_held_out] = fit.imputation.means
    row = [compute_log_loss(0 * counts, counts, is_held_out)]
    row += [len(fit.loadings), compute_log_loss(predicted, counts, is_held_out), seconds]
    for predict in predict_with_nmf, predict_with_lda:
        (predicted, rank), seconds = measure_cpu_time(search_rank, predict, counts, is_held_out, rng)
        row += [rank, compute_log_loss(predicted, counts, is_held_out), seconds]
    return row


def benchmark_surveys(paths, split_count):
    rows = []
    for path in paths:
        table = pd.read_csv(path)
        counts = table[table.sum().nlargest(MAX_SURVEY_FEATURES).index].to_numpy(float)
        splits = [evaluate_split(counts, seed) for seed in range(1, split_count + 1)]
        rows.append([Path(path).stem, *np.mean(splits, axis=0)])
    columns = [f"{method} {quantity}" for method in ("levy", "NMF", "LDA") for quantity in ("rank", "loss", "CPU s")]
    print_table("Log loss of held-out counts", ["survey", "pooled loss", *columns], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("command", choices=["signatures", "surveys", "ranks", "scaling", "restarts"])
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("paths", nargs="*")
    arguments = parser.parse_args()
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        match arguments.command:
            case "signatures":
                benchmark_signatures(*arguments.paths)
            case "surveys":
                benchmark_surveys(arguments.paths, arguments.splits)
            case "ranks":
                benchmark_ranks()
            case "scaling":
                benchmark_scaling()
            case "restarts":
                benchmark_restarts()
