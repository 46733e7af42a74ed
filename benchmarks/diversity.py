"""Coverage probabilities of the intervals of /v1/diversity on simulated communities, and of iNEXT's.

    python -m benchmarks.diversity [--trials 432] [--seed 1] [--level 0.95] [--rscript PATH] [--inext-trials 72]
    python -m benchmarks.diversity --surveys DIRECTORY [--trials 432] [--seed 1] [--level 0.95]

A trial samples two communities of one abundance distribution, with expected coverages from 0.5 to 0.98. PATH is an
Rscript with the package iNEXT, which then analyzes the first trials too.

With --surveys, a trial instead resamples the observations of a real survey, whose features co-occur. DIRECTORY is as
for benchmarks.forecast.
"""

import argparse
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, replace
from io import StringIO
from itertools import cycle, islice, product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from scipy.optimize import brentq
from scipy.special import entr
from threadpoolctl import threadpool_limits

from app.core.arrays import Array, Floats
from app.engine.models.species.diversity.comparison import DiversityOptions, Group, compare_diversity
from benchmarks.communities import ABUNDANCE_DISTRIBUTIONS, SAMPLING_SCHEMES, Design, make_design, make_incidence_sample
from benchmarks.forecast import list_surveys, read_survey

ORDERS = np.array([0.0, 1.0, 2.0])
STANDARDS = ("half the size", "twice the size", "coverage")

_R_PROGRAM = """
suppressMessages(library(iNEXT))
set.seed(1)
for (line in readLines("stdin")) {
  fields <- strsplit(line, " ")[[1]]
  values <- as.numeric(fields[-(1:2)])
  result <- suppressWarnings(estimateD(
    list(a = values[-(1:2)]), q = c(0, 1, 2), datatype = fields[1], base = fields[2],
    level = values[1], conf = values[2]
  ))
  cat(result$qD, result$qD.LCL, result$qD.UCL, "\\n")
}
"""


@dataclass(frozen=True)
class Trial:
    """Two samples, the options of their comparison, and the true Hill numbers, of shape (2, orders)."""

    labels: dict[str, str]
    groups: list[Group]
    options: DiversityOptions
    truths: Floats


def compute_true_diversity(design: Design, size: int) -> Floats:
    """Return the Hill numbers of orders 0, 1 and 2 for the expected frequency counts of `size` units."""
    weights = design.probabilities
    total, means = size * weights.sum(), size * weights
    # Above a mean of 60, a second-order expansion gives the entropy term to five digits.
    counts, is_rare = np.arange(150)[:, None], means < 60
    rare_entropy = np.sum(stats.binom.pmf(counts, size, weights[is_rare]) * entr(counts / total))
    common_entropy = np.sum((entr(means / total) - (1 - weights) / (2 * total))[~is_rare])
    simpson = np.sum(means * (1 - weights) + means**2) / total**2
    return np.array([np.sum(1 - (1 - weights) ** size), np.exp(rare_entropy + common_entropy), 1 / simpson])


def compute_true_diversity_at_coverage(design: Design, coverage: float) -> Floats:
    """Return the Hill numbers at the size whose expected coverage is `coverage`, interpolated between integers."""
    size = max(brentq(lambda size: design.compute_expected_coverage(size) - coverage, 0, 1e10), 1)
    lower, upper = (compute_true_diversity(design, int(size) + step) for step in (0, 1))
    return lower + size % 1 * (upper - lower)


def make_trials(rng: np.random.Generator, level: float = 0.95) -> Iterator[Trial]:
    """Yield trials that rotate through the abundance distributions, sampling schemes and standards."""
    for distribution, scheme, standard in cycle(product(ABUNDANCE_DISTRIBUTIONS, SAMPLING_SCHEMES, STANDARDS)):
        designs: list[Design] = []
        deficit = 0.5 * 25 ** -rng.random()
        while len(designs) < 2:
            if design := make_design(rng, distribution, 1 - deficit, scheme):
                designs.append(design)
            else:
                deficit /= 2
        groups = [
            Group(str(index), design.simulate(rng, design.sample_size)[0]) for index, design in enumerate(designs)
        ]
        seed = int(rng.integers(2**32))
        if standard == "coverage":
            multiple = 4 ** rng.random() / 2
            coverage = min(design.compute_expected_coverage(multiple * design.sample_size) for design in designs)
            options = DiversityOptions(ORDERS, level, seed, coverage=coverage)
            truths = [compute_true_diversity_at_coverage(design, coverage) for design in designs]
        else:
            min_size = min(design.sample_size for design in designs)
            size = min_size // 2 if standard == "half the size" else 2 * min_size
            options = DiversityOptions(ORDERS, level, seed, sample_size=size)
            truths = [compute_true_diversity(design, size) for design in designs]
        labels = {"distribution": distribution, "scheme": scheme, "standard": standard}
        yield Trial(labels, groups, options, np.array(truths))


def make_survey_trials(rng: np.random.Generator, name: str, presences: Array, level: float) -> Iterator[Trial]:
    """Yield trials with two samples of 10 to 50 observations, drawn with replacement from a real survey."""
    observation_count = presences.shape[0]
    size = int(np.clip(observation_count // 4, 10, 50))
    with np.errstate(divide="ignore"):
        design = Design(-np.log1p(-presences.sum(axis=0) / observation_count), size, "observations")
    coverage = design.compute_expected_coverage(size)
    standards = [
        ({"sample_size": size // 2}, compute_true_diversity(design, size // 2)),
        ({"sample_size": 2 * size}, compute_true_diversity(design, 2 * size)),
        ({"coverage": coverage}, compute_true_diversity_at_coverage(design, coverage)),
    ]
    for standard, (fields, truth) in cycle(zip(STANDARDS, standards, strict=True)):
        groups = [
            Group(str(index), make_incidence_sample(presences[rng.integers(observation_count, size=size)]))
            for index in range(2)
        ]
        options = DiversityOptions(ORDERS, level, int(rng.integers(2**32)), **fields)
        yield Trial({"survey": name, "standard": standard}, groups, options, np.array([truth, truth]))


def remove_observation_counts(trial: Trial) -> Trial:
    """Return the trial as if only the incidences had been sent."""
    return replace(trial, groups=[Group(name, replace(sample, by_observation=None)) for name, sample in trial.groups])


def score_trial(trial: Trial) -> dict[str, float]:
    """Return, for each order, the fraction of the values' intervals that cover, and whether the difference's does."""
    comparison = compare_diversity(trial.groups, trial.options)
    _, low, high = np.transpose([group.diversity for group in comparison.groups], (1, 0, 2))
    difference, true_difference = comparison.contrasts[1].difference, trial.truths[1] - trial.truths[0]
    covers_difference = (difference.low <= true_difference) & (true_difference <= difference.high)
    return _score_values(low, high, trial.truths) | {
        f"difference {order}": float(covers) for order, covers in enumerate(covers_difference)
    }


def score_inext(rscript: str, trials: list[Trial]) -> list[dict[str, float]]:
    """Score the intervals of iNEXT's `estimateD`, with its default of 50 bootstrap replicates."""
    lines = []
    for trial in trials:
        options = trial.options
        standard = ("size", options.sample_size) if options.coverage is None else ("coverage", options.coverage)
        for _, sample in trial.groups:
            counts = sample.counts
            frequencies = np.repeat(counts.frequencies, counts.feature_counts).tolist()
            data_type = "abundance" if sample.unit == "individuals" else "incidence_freq"
            data = frequencies if sample.unit == "individuals" else [counts.sample_size, *frequencies]
            lines.append(" ".join(map(str, [data_type, *standard, options.level, *data])) + "\n")
    output = subprocess.run(
        [rscript, "-e", _R_PROGRAM], input="".join(lines), text=True, stdout=subprocess.PIPE, check=True
    )
    results = np.genfromtxt(StringIO(output.stdout)).reshape(len(trials), 2, 3, len(ORDERS))
    return [
        _score_values(result[:, 1], result[:, 2], trial.truths) for trial, result in zip(trials, results, strict=True)
    ]


def _score_values(low: Floats, high: Floats, truths: Floats) -> dict[str, float]:
    coverages, widths = np.mean((low <= truths) & (truths <= high), axis=0), np.mean((high - low) / truths, axis=0)
    return {f"value {order}": value for order, value in enumerate(coverages)} | {
        f"width {order}": value for order, value in enumerate(widths)
    }


def print_scores(trials: list[Trial]) -> pd.DataFrame:
    """Print the mean scores for each label, and return the scores of every trial."""
    results = pd.DataFrame(trial.labels | score_trial(trial) for trial in trials)
    for factor in trials[0].labels:
        print(results.groupby(factor, sort=False).mean(numeric_only=True).round(3).to_string(), end="\n\n")
    print(results.mean(numeric_only=True).round(3).to_string(), flush=True)
    return results


def print_survey_scores(rng: np.random.Generator, paths: list[Path], trial_count: int, level: float) -> None:
    """Print the scores from tables and from incidences alone, dividing the trials among the surveys."""
    surveys = {path.name.partition(".")[0]: read_survey(path) > 0 for path in paths}
    trials = [
        trial
        for name, presences in surveys.items()
        for trial in islice(make_survey_trials(rng, name, presences, level), trial_count // len(surveys))
    ]
    print("From tables:")
    print_scores(trials)
    print("\nFrom incidences alone:")
    print_scores(list(map(remove_observation_counts, trials)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--trials", type=int, default=432)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--level", type=float, default=0.95)
    parser.add_argument("--rscript")
    parser.add_argument("--inext-trials", type=int, default=72)
    parser.add_argument("--surveys", type=Path, metavar="DIRECTORY")
    arguments = parser.parse_args()
    rng = np.random.default_rng(arguments.seed)
    if arguments.surveys:
        print_survey_scores(rng, list_surveys(arguments.surveys), arguments.trials, arguments.level)
        return
    trials = list(islice(make_trials(rng, arguments.level), arguments.trials))
    results = print_scores(trials)
    if arguments.rscript:
        inext = pd.DataFrame(score_inext(arguments.rscript, trials[: arguments.inext_trials]))
        shared = results[: len(inext)]
        for name, scores in {"/v1/diversity": shared[inext.columns], "iNEXT": inext}.items():
            print(f"\n{name}, on the first {len(inext)} trials:")
            print(scores.groupby(shared["standard"], sort=False).mean().round(3).to_string())


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
