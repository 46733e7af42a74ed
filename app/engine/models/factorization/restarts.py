"""Independent restarts of a fit: their random streams, their progress, and the matching of their factors."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from numpy.random import Generator
from scipy.optimize import linear_sum_assignment

from app.core.arrays import Array, Floats, Ints
from app.core.parallel import run_tasks
from app.core.progress import report_progress
from app.engine.processes.sampling.blocks import Block, Stream

# Matched factors of two restarts are estimates of one factor if their cosine distance is below this fraction of
# the distance to the nearest other factor.
_DUPLICATE_DISTANCE_RATIO = 1 / 3
_SURPLUS_RATIO = 1.15
# Matched factors above the first similarity are versions of one factor, and above the second they are the same.
_VERSION_SIMILARITY, _SAME_FACTOR_SIMILARITY = 0.8, 0.99

type ProgressReporter = Callable[[float], None]


def make_generator(seed: int, index: int) -> Generator:
    """Return random stream `index` of `seed`. Stream 0 is for the final fit, and restarts use the following ones."""
    return Block(seed, index, 1, range(1)).get_stream(Stream.WEIGHTS)


def run_restarts[T](
    fit: Callable[[Generator, ProgressReporter], T], seed: int, indices: range, progress_range: tuple[float, float]
) -> list[T]:
    """Run the restarts with these `indices`, on idle cores if there are any. The number of cores changes no result.

    Args:
        fit: Takes a random stream, and a function to which it reports its own completed fraction.
        progress_range: The completed fraction of the whole fit before and after these restarts.
    """
    fractions = dict.fromkeys(indices, 0.0)

    def report_restart(index: int, fraction: float) -> None:
        fractions[index] = min(fraction, 1)
        report_progress("restarts", float(np.interp(sum(fractions.values()), (0, len(indices)), progress_range)))

    return run_tasks([partial(fit, make_generator(seed, 1 + i), partial(report_restart, i)) for i in indices])


def compute_similarities(loadings: Array, other_loadings: Array) -> Floats:
    """Return the absolute cosine between each row of `loadings` and each row of `other_loadings`."""
    norms = np.outer(np.linalg.norm(loadings, axis=1), np.linalg.norm(other_loadings, axis=1))
    return np.asarray(np.abs(loadings @ other_loadings.T) / np.maximum(norms, 1e-30), dtype=float)


def match_factors(loadings: Array, other_loadings: Array) -> tuple[Ints, Ints, Floats]:
    """Match rows one to one. Return the indices and the similarity of each match."""
    similarities = compute_similarities(loadings, other_loadings)
    # The power keeps one close match from being traded for two poor ones.
    rows, other_rows = linear_sum_assignment(similarities**8, maximize=True)
    return rows, other_rows, similarities[rows, other_rows]


def have_same_factors(loadings: Array, other_loadings: Array) -> bool:
    """Return whether two restarts found equally many factors, and each has a close match."""
    if len(loadings) != len(other_loadings):
        return False
    return bool((match_factors(loadings, other_loadings)[2] > _SAME_FACTOR_SIMILARITY).all())


def merge_restarts(restart_loadings: Sequence[Array]) -> tuple[Floats, int]:
    """Return the factors that several restarts found, followed by some that only one did, and the number of the first.

    The latter exclude a restart's own version of a reproduced factor. The most stable of them are included, until
    there are slightly more factors than in a typical restart. Loadings are non-negative, and each row sums to 1.
    """
    reproduced = _average_reproduced_factors(restart_loadings)
    unmatched = []
    for loadings in restart_loadings:
        _, rows, similarities = match_factors(reproduced, loadings)
        unmatched.append(np.delete(loadings, rows[similarities > _VERSION_SIMILARITY], axis=0))
    candidates = np.vstack(unmatched)
    typical_count = np.median([len(loadings) for loadings in restart_loadings])
    added_count = max(0, int(_SURPLUS_RATIO * typical_count) + 1 - len(reproduced))
    added = np.argsort(-compute_stability(candidates, restart_loadings), kind="stable")[:added_count]
    return np.vstack([reproduced, candidates[added]]), len(reproduced)


def _average_reproduced_factors(restart_loadings: Sequence[Array]) -> Floats:
    """Return the mean of each group of near-duplicates from two or more restarts."""
    sums = np.array(restart_loadings[0], dtype=float)
    for loadings in restart_loadings[1:]:
        rows, other_rows, similarities = match_factors(sums, loadings)
        nearest_distances = 1 - (compute_similarities(loadings, loadings) - np.eye(len(loadings))).max(axis=1)
        is_duplicate = 1 - similarities < _DUPLICATE_DISTANCE_RATIO * nearest_distances[other_rows]
        sums[rows[is_duplicate]] += loadings[other_rows[is_duplicate]]
        sums = np.vstack([sums, np.delete(loadings, other_rows[is_duplicate], axis=0)])
    # Each restart's loadings sum to 1, so a row's sum counts the restarts that found it.
    restart_counts = sums.sum(axis=1, keepdims=True)
    return np.asarray((sums / restart_counts)[restart_counts[:, 0] > 1.5])


def compute_stability(loadings: Array, restart_loadings: Sequence[Array]) -> Floats:
    """Return each factor's mean similarity to its match in each restart. A restart with no match counts 0."""
    totals = np.zeros(len(loadings))
    for other_loadings in restart_loadings:
        rows, _, similarities = match_factors(loadings, other_loadings)
        totals[rows] += np.minimum(similarities, 1)
    return totals / len(restart_loadings)
